"""Plan a round: its cells, the items drawn from them, and what the labels should achieve."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue
from scipy.special import expit

from judgeops.calibration.decision_rounds import DECISION
from judgeops.calibration.estimates import Estimates, estimate
from judgeops.campaigns.planning import aims
from judgeops.campaigns.planning.cells import allocate
from judgeops.campaigns.planning.decision import (
    allocate_for_decision,
    decision_design,
    of_good_judge,
)
from judgeops.campaigns.planning.eligible import Eligible, eligible_items
from judgeops.campaigns.planning.far_ends import FarEnds
from judgeops.campaigns.planning.hints import RiskData, guiding_judges, risk_data
from judgeops.campaigns.planning.mean_rating import RatingModel
from judgeops.campaigns.planning.risk import risk_log_odds
from judgeops.campaigns.planning.trust import trust_in_own_errors
from judgeops.campaigns.planning.variance import Bins, variance_model
from judgeops.campaigns.planning.whole_items import checks_in_turn, item_cells
from judgeops.campaigns.rounds import Aim
from judgeops.errors import InputError, quoted
from judgeops.gate.results import LimitCheck
from judgeops.model.categories import Categories
from judgeops.model.definition import Scope
from judgeops.model.pool import CELLS, NOT_ELIGIBLE, Pool
from judgeops.model.records import Split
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
    criterion = criteria[0]
    if aim == "mean-rating" and not pool.definition.criteria[criterion].answer_scale.ordered:
        raise InputError(
            f"{quoted(criterion)} has no ratings to take the mean of. Choose another aim."
        )
    eligible = eligible_items(
        pool,
        criterion,
        version,
        aim=aim,
        split=split,
        released=released,
        since=since,
        strata=strata,
        unsettled=unsettled,
    )
    if eligible.reaches_tune:
        # Such a draw must reveal nothing of an evaluation judge's verdicts.
        roles = pool.definition.judges
        visible = [it for it in pool.versions if roles[it.judge].role != "evaluation"]
        pool, version = replace(pool, versions=visible), version if version in visible else None

    planner = _Planner(pool, criterion, version, aim, eligible)
    left = int(eligible.free.sum())
    labels = min(labels, left)
    cell, draws = planner.allocate(labels, scope, unsettled, None if since or strata else split)
    item_cell, cell_count = cell[planner.in_bin], len(draws)
    by_verdict = cell, planner.bins.verdict
    if pool.definition.has_checklists:
        item_cell, drawn = planner.draw_whole_items(cell, draws, labels, seed)
        draws = np.bincount(cell[planner.in_bin[drawn]], minlength=len(draws))
        cell_count, by_verdict = int(item_cell.max()) + 1, (item_cell, planner.data.verdict)
    else:
        drawn = _draw(draws, item_cell, eligible.free, planner.stratum, planner.family, seed)

    cells = np.full(pool.size, NOT_ELIGIBLE, dtype=np.int32)
    cells[eligible.items] = item_cell + np.where(eligible.free, 0, cell_count)
    design: dict[str, JsonValue] = {CELLS: cell_count}
    if aim == "decision" and version and planner.data.guided:
        recorded = decision_design(pool.definition, version, scope, planner.groups, *by_verdict)
        design[DECISION] = recorded.model_dump(mode="json")
    forecast = planner.forecast(cell, draws, drawn)
    return RoundPlan(cells, eligible.items[drawn].astype(np.int32), design, left, forecast)


class _Planner:
    """A model of the eligible items' labels, in `bins` of items that are alike to it.

    `in_bin`, `stratum` and `family` are per eligible item. In the methods, `cell` is per bin,
    `draws` is per cell, and `drawn` indexes the eligible items.
    """

    def __init__(
        self, pool: Pool, criterion: str, version: JudgeVersion | None, aim: Aim, eligible: Eligible
    ) -> None:
        self.pool, self.criterion, self.version = pool, criterion, version
        self.aim, self.eligible = aim, eligible
        self.scale, items = pool.definition.criteria[criterion].answer_scale, eligible.items
        columns = {name: pool.field(name) for name in pool.definition.strata}
        self.groups: list[dict[str, str]] = [{}]
        self.groups += [{name: value} for name, column in columns.items() for value in column.names]
        fields = [Categories(column.names, column.codes[items]) for column in columns.values()]
        self.family = pool.family[items]
        families = Families.of(self.family)
        self.data = data = risk_data(pool, criterion, version, items, families)
        self.by_far_ends = (
            aim in aims.BY_STRATUM and aim != "decision" and data.guided and data.pass_fail
        )
        self.trust = trust_in_own_errors(data, fields) if self.by_far_ends else 1.0
        codes = [field.codes for field in fields]
        self.ratings: RatingModel | None = None
        if aims.at_mean_rating(aim, self.scale):
            judges = guiding_judges(pool, criterion, version, items)
            numbers = [self.scale.as_score(judge.numbers[items]) for judge in judges]
            people = self.scale.as_score(pool.labels[criterion].mean[items])
            self.ratings = RatingModel.fitted(data, people, numbers, codes, self.family)
        if self.ratings:
            log_odds = self.ratings.log_odds
        else:
            log_odds = risk_log_odds(data, codes, self.family, self.trust)
        self.in_bin, self.bins = _bins(fields, eligible, data, log_odds)
        self.stratum = self.bins.stratum[self.in_bin]
        self.design_effects = _design_effects(families, fields)
        self.model = variance_model(self.bins, data, self.design_effects)

    def allocate(
        self, labels: int, scope: Scope, unsettled: Sequence[LimitCheck], whole_split: Split | None
    ) -> tuple[Codes, Codes]:
        """`cell` and `draws`. `whole_split` is None if the round is restricted to a part of it."""
        by_stratum = self.aim in aims.BY_STRATUM
        if self.ratings:
            return self.ratings.allocate(self.bins, labels, by_stratum)
        if self.by_far_ends:
            return self._allocate_by_far_ends(labels, whole_split)
        build = partial(variance_model, data=self.data, design_effects=self.design_effects)
        shrunk_risk = 1 / (1 + (1 / self.bins.risk - 1) ** _SHRINKAGE)
        cautious = build(replace(self.bins, risk=shrunk_risk))
        if self.aim != "decision":
            priority = aims.width_priorities(self.aim, self.model)
            return allocate(cautious, priority, labels, by_stratum)
        definition, criterion = self.pool.definition, self.criterion
        if not self.eligible.labelled.any():
            cautious = of_good_judge(cautious, build, definition, criterion)
        return allocate_for_decision(
            cautious, definition, criterion, self.groups, unsettled, labels, scope == "strata"
        )

    def _allocate_by_far_ends(self, labels: int, whole_split: Split | None) -> tuple[Codes, Codes]:
        ends, priority = FarEnds.of(self.model), aims.width_priorities(self.aim, self.model)
        weight = priority[[self.model.figures.index(name) for name in aims.ERROR_RATES]].T
        cell, draws = ends.allocate(weight, labels)
        if self.version and self.eligible.labelled.any() and whole_split:
            estimates = estimate(self.pool, self.criterion, self.version, whole_split)
            excess = _excess_width(estimates, ends, cell, self.groups)
            return ends.allocate(weight * excess**self.trust, labels)
        return cell, draws

    def draw_whole_items(
        self, cell: Codes, draws: Codes, checks: int, seed: int | None
    ) -> tuple[Codes, Codes]:
        """Each check's cell among those of whole items, and `drawn`."""
        items, free, cohort = self.eligible.items, self.eligible.free, self.eligible.cohort
        rate = (draws / np.maximum(totals(cell, self.bins.free), 1))[cell[self.in_bin]]
        whole = item_cells(self.pool.first_rows(items), rate, free, cohort, self.stratum, checks)
        traits = self.stratum[whole.example], self.family[whole.example]
        drawn_items = _draw(whole.draws, whole.cell, whole.free, *traits, seed)
        # The correction for early stopping reads each check's verdict from its cell.
        parts = [whole.cell[whole.item], *([self.data.verdict] if self.aim == "decision" else [])]
        return crossed(parts, len(items)), checks_in_turn(whole.item, drawn_items, free)

    def forecast(self, cell: Codes, draws: Codes, drawn: Codes) -> list[Forecast]:
        bins, model, scale = self.bins, self.model, self.scale
        planned, widths = totals(cell, bins.taken) + draws, {}
        if self.ratings:
            of_scale = self.ratings.widths(bins, cell, planned, self.design_effects)
            widths["mean_rating"] = np.ptp(scale.range) * of_scale
        elif self.data.guided or scale.passing:
            expected = zip(model.figures, model.expected_widths(cell, planned), strict=True)
            widths = {name: of_groups for name, of_groups in expected if name in scale.figures}
        in_bin, labelled = self.in_bin, self.eligible.labelled
        parts = {"items": in_bin, "labelled": in_bin[labelled], "drawn": in_bin[drawn]}
        counts = {
            name: bins.tabulate(1.0 * np.bincount(part, minlength=len(cell))).sum(axis=1)
            for name, part in parts.items()
        }
        return [
            Forecast(
                stratum=self.groups[group],
                **{name: int(count[group]) for name, count in counts.items()},
                widths={
                    name: round(float(of_groups[group]), 4)
                    for name, of_groups in widths.items()
                    if np.isfinite(of_groups[group])
                },
            )
            for group in np.flatnonzero(counts["items"])
        ]


def _bins(
    fields: list[Categories], eligible: Eligible, data: RiskData, log_odds: Floats
) -> tuple[Codes, Bins]:
    """Each item's bin, and the bins."""
    # Within a step of 0.4 in log odds, the best sampling rate varies by at most 22%. Risks are
    # clipped, since a few hundred labels cannot support more extreme ones.
    level = np.rint(2.5 * (np.clip(log_odds, -5, 5) + 5)).astype(np.intp)
    stratum = crossed([field.codes for field in fields], len(level))
    keys = (eligible.cohort, stratum, data.column, data.verdict, level)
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
    counts = totals(in_bin, eligible.taken), totals(in_bin, eligible.free)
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
