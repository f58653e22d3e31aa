"""Plan a round: its cells, the items drawn from them, and what the labels should achieve."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue
from scipy.special import expit

from judgeops.calibration.cohorts import MAIN, cohorts_of
from judgeops.calibration.decision_rounds import DECISION
from judgeops.calibration.estimates import Estimates, estimate
from judgeops.calibration.sampling_design import CELLS, population
from judgeops.calibration.subjects import Subject, significant_shift
from judgeops.campaigns.planning import aims
from judgeops.campaigns.planning.cells import allocate
from judgeops.campaigns.planning.decision import (
    allocate_for_decision,
    decision_design,
    of_good_judge,
    open_strata,
)
from judgeops.campaigns.planning.far_ends import FarEnds
from judgeops.campaigns.planning.hints import RiskData, guiding_judges, risk_data
from judgeops.campaigns.planning.mean_rating import RatingModel
from judgeops.campaigns.planning.risk import risk_log_odds
from judgeops.campaigns.planning.trust import trust_in_own_errors
from judgeops.campaigns.planning.variance import Bins, variance_model
from judgeops.campaigns.planning.whole_items import checks_in_turn, item_cells
from judgeops.campaigns.rounds import Aim, NothingToDrawError
from judgeops.errors import InputError, quoted
from judgeops.gate.results import LimitCheck
from judgeops.model.categories import Categories
from judgeops.model.definition import Scope
from judgeops.model.pool import NOT_ELIGIBLE, Pool, in_strata
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion
from judgeops.results import Result
from judgeops.stats.allocation import systematic_sample
from judgeops.stats.grouping import Codes, Families, Floats, Mask, crossed, per_cell, totals

_FAMILY_CORRELATION = 0.2
"""Assumed within a family, since a round is planned before labels can estimate it."""
_SHRINKAGE = 0.85
"""Of the log odds, for allocation. Underrating a risk costs more labels than overrating it."""
_MOST_EXCESS, _LASTING_EXCESS = 1.5, 0.8
"""The bound on the ratio of an interval's width to the model's, and its power. A larger ratio is
mostly chance, and the new labels dilute any."""


class Forecast(Result):
    """`widths` are the expected widths of the 95% intervals once every drawn item is labelled."""

    stratum: dict[str, str]
    items: int
    labelled: int
    drawn: int
    widths: dict[str, float]


@dataclass(frozen=True, slots=True)
class RoundPlan:
    """`cells`, `drawn` and `design` make the round. `left` items could have been drawn."""

    cells: NDArray[np.int32]
    drawn: NDArray[np.int32]
    design: dict[str, JsonValue]
    left: int
    forecast: list[Forecast]


def plan_round(
    pool: Pool,
    criteria: Sequence[str],
    version: JudgeVersion | None,
    labels: int,
    *,
    aim: Aim = "strata",
    split: Split = "all",
    seed: int | None = None,
    released: Iterable[int] = (),
    since: int = 0,
    strata: Sequence[Mapping[str, str]] = (),
    scope: Scope = "strata",
    unsettled: Sequence[LimitCheck] = (),
) -> RoundPlan:
    """Draw `labels` items, or all that are left, where they serve the aim on `criteria[0]` best.

    Items of earlier rounds are not drawn unless `released`. See `RoundOrder` for the other options.
    A round for the decision goes where the gate's `unsettled` limits are.
    """
    if labels < 1:
        raise InputError(f"A round needs at least 1 label, not {labels}.")
    within, described = population(pool, split)
    criterion, restricted = criteria[0], bool(since or strata)
    scale = pool.definition.criteria[criterion].answer_scale
    if aim == "mean-rating" and not scale.ordered:
        raise InputError(
            f"{quoted(criterion)} has no ratings to take the mean of. Choose another aim."
        )
    items: Codes = np.flatnonzero(described if split == "holdout" else within)
    items = items[(items >= since) & in_strata(pool, strata)[items]]
    if aim == "decision" and version and not restricted:
        subject = Subject(pool, version, split)
        if significant_shift(subject):  # the gate stays undecided until the new items have labels
            items = items[subject.estimates.unsampled[items]]
    waiting = np.zeros(pool.size, dtype=np.bool_)
    for round_ in pool.rounds:
        waiting[round_.drawn] |= criterion in round_.info.criteria
    waiting[np.fromiter(released, dtype=np.intp)] = False
    has_label = (pool.labels[criterion].reference != MISSING) & within
    if aim == "decision":
        in_open = items[in_strata(pool, open_strata(unsettled))[items]]
        if (within & ~has_label & ~waiting)[in_open].any():
            items = in_open
    labelled = has_label[items]
    taken = labelled | (waiting & within)[items]
    free = within[items] & ~taken
    if not (left := int(free.sum())):
        where = "The set" if split == "all" else f"The {split} split"
        raise NothingToDrawError(
            f"{where} has no item left that is neither labelled nor drawn. "
            "Add items with `judgeops import`."
        )
    if not pool.holdout[within].all():
        # A draw that can reach tune items must reveal nothing of an evaluation judge's verdicts.
        roles = pool.definition.judges
        visible = [it for it in pool.versions if roles[it.judge].role != "evaluation"]
        pool, version = replace(pool, versions=visible), version if version in visible else None

    columns = {name: pool.field(name) for name in pool.definition.strata}
    groups = [{}, *({name: value} for name, column in columns.items() for value in column.names)]
    fields = [Categories(column.names, column.codes[items]) for column in columns.values()]
    families = Families.of(pool.family[items])
    data = risk_data(pool, criterion, version, items, families)
    by_far_ends = aim in aims.BY_STRATUM and aim != "decision" and data.guided and data.pass_fail
    trust = trust_in_own_errors(data, fields) if by_far_ends else 1.0
    codes, ratings = [field.codes for field in fields], None
    if aims.at_mean_rating(aim, scale):
        judges = guiding_judges(pool, criterion, version, items)
        numbers = [scale.unit(judge.numbers[items]) for judge in judges]
        people = scale.unit(pool.labels[criterion].mean[items])
        ratings = RatingModel.fitted(data, people, numbers, codes, pool.family[items])
    log_odds = (
        ratings.log_odds if ratings else risk_log_odds(data, codes, pool.family[items], trust)
    )
    cohort = np.minimum(cohorts_of(pool, criterion, within, described)[items], MAIN + 1)
    in_bin, bins = _bins(fields, cohort, data, log_odds, taken, free)
    design_effects = _design_effects(families, fields)
    model = variance_model(bins, data, design_effects)
    shrunk_risk = 1 / (1 + (1 / bins.risk - 1) ** _SHRINKAGE)
    cautious = variance_model(replace(bins, risk=shrunk_risk), data, design_effects)

    labels, by_stratum = min(labels, left), aim in aims.BY_STRATUM
    priority = aims.width_priorities(aim, model)
    if ratings:
        cell, draws = ratings.allocate(bins, labels, by_stratum)
    elif aim == "decision":
        if not labelled.any():
            build = partial(variance_model, data=data, design_effects=design_effects)
            cautious = of_good_judge(cautious, build, pool.definition, criterion)
        cell, draws = allocate_for_decision(
            cautious, pool.definition, criterion, groups, unsettled, labels, scope == "strata"
        )
    elif by_far_ends:
        ends = FarEnds.of(model)
        weight = priority[[model.figures.index(name) for name in aims.ERROR_RATES]].T
        cell, draws = ends.allocate(weight, labels)
        if version and labelled.any() and not restricted:
            excess = _excess_width(estimate(pool, criterion, version, split), ends, cell, groups)
            cell, draws = ends.allocate(weight * excess**trust, labels)
    else:
        cell, draws = allocate(cautious, priority, labels, by_stratum)
    item_cell, stratum, family = cell[in_bin], bins.stratum[in_bin], pool.family[items]
    cell_count, by_verdict = len(draws), (cell, bins.verdict)
    if pool.definition.has_checklists:
        rate = (draws / np.maximum(totals(cell, bins.free), 1))[item_cell]
        whole = item_cells(pool.first_rows(items), rate, free, cohort, stratum, labels)
        traits = stratum[whole.example], family[whole.example]
        drawn_items = _draw(whole.draws, whole.cell, whole.free, *traits, seed)
        drawn = checks_in_turn(whole.item, drawn_items, free)
        draws = np.bincount(item_cell[drawn], minlength=len(draws))
        # The correction for early stopping reads each check's verdict from its cell.
        parts = [whole.cell[whole.item], *([data.verdict] if aim == "decision" else [])]
        item_cell = crossed(parts, len(items))
        cell_count, by_verdict = int(item_cell.max()) + 1, (item_cell, data.verdict)
    else:
        drawn = _draw(draws, item_cell, free, stratum, family, seed)

    cells = np.full(pool.size, NOT_ELIGIBLE, dtype=np.int32)
    cells[items] = item_cell + np.where(free, 0, cell_count)
    planned, widths = totals(cell, bins.taken) + draws, {}
    if ratings:
        span = np.ptp(scale.range)
        widths["mean_rating"] = span * ratings.widths(bins, cell, planned, design_effects)
    elif data.guided or scale.passing:
        expected = zip(model.figures, model.expected_widths(cell, planned), strict=True)
        widths = {name: of_groups for name, of_groups in expected if name in scale.figures}
    counts = {
        name: bins.tabulate(1.0 * np.bincount(in_bin[part], minlength=len(cell))).sum(axis=1)
        for name, part in {"items": slice(None), "labelled": labelled, "drawn": drawn}.items()
    }
    forecast = [
        Forecast(
            stratum=groups[group],
            **{name: int(count[group]) for name, count in counts.items()},
            widths={
                name: round(float(of_groups[group]), 4)
                for name, of_groups in widths.items()
                if np.isfinite(of_groups[group])
            },
        )
        for group in np.flatnonzero(counts["items"])
    ]
    design: dict[str, JsonValue] = {CELLS: cell_count}
    if aim == "decision" and version and data.guided:
        recorded = decision_design(pool.definition, version, scope, groups, *by_verdict)
        design[DECISION] = recorded.model_dump(mode="json")
    return RoundPlan(cells, items[drawn].astype(np.int32), design, left, forecast)


def _bins(
    fields: list[Categories],
    cohort: Codes,
    data: RiskData,
    log_odds: Floats,
    taken: Mask,
    free: Mask,
) -> tuple[Codes, Bins]:
    """Each item's bin, and the bins."""
    # Within a step of 0.4 in log odds, the best sampling rate varies by at most 22%. Risks are
    # clipped, since a few hundred labels cannot support more extreme ones.
    level = np.rint(2.5 * (np.clip(log_odds, -5, 5) + 5)).astype(np.intp)
    stratum = crossed([field.codes for field in fields], len(level))
    keys = (cohort, stratum, data.column, data.verdict, level)
    in_bin = crossed(keys, len(level))
    example = per_cell(in_bin, np.arange(len(in_bin)))
    size = np.bincount(in_bin).astype(np.float64)
    risk = totals(in_bin, expit(np.clip(log_odds, -7, 7))) / size
    groups, first = [np.zeros_like(example)], 1
    for field in fields:
        groups.append(field.codes[example].astype(np.intp) + first)
        first += len(field.names)
    cohort, stratum, column, verdict, level = (key[example].astype(np.intp) for key in keys)
    shared = np.array(groups), cohort, stratum, column, verdict, level
    counts = totals(in_bin, taken), totals(in_bin, free)
    return in_bin, Bins(data.columns, *shared, size, risk, *counts)


def _design_effects(families: Families, fields: list[Categories]) -> Floats:
    """Per group, 1 + r (m - 1), where m is the mean size of an item's family within the group."""
    items, sizes = np.arange(len(families.family)), []
    for field in [Categories(("all",), np.zeros(len(items), dtype=np.int32)), *fields]:
        count = len(field.names)
        squares = families.squared_weights(items, np.ones(len(items)), field.codes, count)
        sizes.append(squares / np.maximum(np.bincount(field.codes, minlength=count), 1))
    return np.asarray(1 + _FAMILY_CORRELATION * (np.concatenate(sizes) - 1))


def _excess_width(
    estimates: Estimates, ends: FarEnds, cell: Codes, groups: Sequence[dict[str, str]]
) -> Floats:
    """[group, error rate]: by how much each interval is likely to stay wider than the model's."""
    actual = np.full(ends.size.shape, np.nan)
    for group, stratum in enumerate(groups[: len(actual)]):
        part = next((estimates.by(f).get(value) for f, value in stratum.items()), estimates.overall)
        for column, name in enumerate(aims.ERROR_RATES):
            if part and (width := part.width(name)) is not None:
                actual[group, column] = width
    # An empty cell counts as 0.7 of a label, or it alone would decide the expected width.
    expected = ends.widths(cell, np.maximum(totals(cell, ends.bins.taken), 0.7))
    ratio = np.nan_to_num(actual / np.maximum(expected, 1e-9), nan=1)
    return np.asarray(np.clip(ratio, 1 / _MOST_EXCESS, _MOST_EXCESS) ** _LASTING_EXCESS)


def _draw(
    draws: Codes, cell: Codes, free: Mask, stratum: Codes, family: Codes, seed: int | None
) -> Codes:
    """Equal chances within each cell, spread over strata and families, in random order."""
    rng = np.random.default_rng(seed)
    items = rng.permutation(np.flatnonzero(free))
    # One sort orders by cell and stratum in the high bits, and by a random hash of the family.
    odd = 2 * rng.integers(1 << 62, dtype=np.uint64) + np.uint64(1)
    family_hash = (family[items].astype(np.uint64) * odd) >> np.uint64(28)
    block = crossed((cell[items], stratum[items]), len(items)).astype(np.uint64)
    order = np.argsort((block << np.uint64(36)) | family_hash)
    sizes = np.bincount(cell[items], minlength=len(draws))
    return rng.permutation(items[order[systematic_sample(rng, sizes, draws)]])
