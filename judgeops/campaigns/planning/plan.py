"""Plan a round: its cells, the items drawn from them, and what the labels should achieve."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue
from scipy.special import expit

from judgeops.calibration.cohorts import MAIN, cohorts_of
from judgeops.calibration.estimates import Estimates, estimate
from judgeops.calibration.later_items import significant_shift
from judgeops.calibration.sampling_design import CELLS, population
from judgeops.calibration.subjects import Subject
from judgeops.campaigns.orders import Aim, NothingToDrawError
from judgeops.campaigns.planning.aims import BY_STRATUM, ERROR_RATES, deciding, narrowing
from judgeops.campaigns.planning.forecast import Forecast, expected_widths, forecast_of
from judgeops.campaigns.planning.hints import Hints, evidence_of
from judgeops.campaigns.planning.layout import CellLayout, lay_out, noise
from judgeops.campaigns.planning.risk import risk_logits
from judgeops.campaigns.planning.targets import Bins, Targets, targets_of
from judgeops.errors import InputError
from judgeops.model.pool import NOT_ELIGIBLE, Pool, in_strata
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion
from judgeops.stats.allocation import systematic_sample
from judgeops.stats.weights import Codes, Families, Floats, Mask, crossed, per_cell, totals

__all__ = ["Forecast", "RoundPlan", "plan_round"]

_LIKENESS = 0.2
"""The correlation that the forecast assumes between the items of a family."""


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
) -> RoundPlan:
    """Draw `labels` items, or all that are left, where they serve the aim on `criteria[0]` best.

    Items that earlier rounds drew are left alone, unless they are `released`. `since` limits the
    round to the items from that position on, such as recent traffic, and `strata` to the items in
    any of those.
    """
    if labels < 1:
        raise InputError(f"A round needs at least 1 label, not {labels}.")
    within, described = population(pool, split)
    criterion = criteria[0]
    items: Codes = np.flatnonzero(described if split == "holdout" else within)
    items = items[(items >= since) & in_strata(pool, strata)[items]]
    if aim == "decision" and version and not (since or strata):
        items = _drifted(Subject(pool, version, split), items)
    labelled = ((pool.labels[criterion].reference != MISSING) & within)[items]
    taken = labelled | (_waiting(pool, criterion, released) & within)[items]
    free = within[items] & ~taken
    if not (left := int(free.sum())):
        where = "The set" if split == "all" else f"The {split} split"
        raise NothingToDrawError(
            f"{where} has no item left that is neither labelled nor drawn. "
            "Add items with `judgeops import`."
        )

    if not pool.holdout[within].all():
        pool, version = _without_evaluation_judges(pool, version)
    fields = {name: pool.field(name) for name in pool.definition.strata}
    names = [{}, *({name: value} for name, each in fields.items() for value in each.names)]
    codes = [each.codes[items] for each in fields.values()]
    families = Families.of(pool.family[items])
    evidence = evidence_of(pool, criterion, version, items, families)
    logits = risk_logits(evidence, codes, pool.family[items])
    widths = [len(each.names) for each in fields.values()]
    cohort = np.minimum(cohorts_of(pool, criterion, within, described)[items], MAIN + 1)
    in_bin, bins = _bins(codes, widths, cohort, evidence, logits, taken, free)
    clustering = _clustering(families, codes, widths)
    targets, hedged = (targets_of(each, evidence, clustering) for each in (bins, bins.hedged()))

    care = narrowing(aim, targets)
    if aim == "decision":
        now = _variance_so_far(targets)
        care = deciding(targets, now, pool.definition, criterion, names[: now.shape[1]])
    lay = partial(lay_out, hedged, labels=min(labels, left), by_stratum=aim in BY_STRATUM)
    layout = lay(care)
    widest = aim in BY_STRATUM and aim != "decision"
    if widest and version and labelled.any() and not (since or strata):
        so_far = np.maximum(totals(layout.cell, bins.taken), 0.7)
        seen = _widths_seen(estimate(pool, criterion, version, split), targets, names)
        surprise = np.nan_to_num(seen / expected_widths(hedged, layout.cell, so_far), nan=1)
        layout = lay(care * np.clip(surprise, 0.5, 2) ** 2)
    cell = layout.cell[in_bin]
    drawn = _draw(layout, cell, free, bins.stratum[in_bin], pool.family[items], seed)

    cells = np.full(pool.size, NOT_ELIGIBLE, dtype=np.int32)
    cells[items] = cell + len(layout.draws) * ~free
    counts = [np.bincount(in_bin[each], minlength=len(bins.size)) for each in (labelled, drawn)]
    named = evidence.guided or bool(pool.definition.criteria[criterion].passing)
    forecast = forecast_of(targets, layout, names, counts, targets.figures if named else ())
    return RoundPlan(
        cells, items[drawn].astype(np.int32), {CELLS: len(layout.draws)}, left, forecast
    )


def _drifted(subject: Subject, items: Codes) -> Codes:
    """Unsampled items that have drifted hold the gate open, so labels go to them alone."""
    return items[subject.estimates.unsampled[items]] if significant_shift(subject) else items


def _without_evaluation_judges(
    pool: Pool, version: JudgeVersion | None
) -> tuple[Pool, JudgeVersion | None]:
    """A draw that can reach tune items must tell nothing of these judges' verdicts."""
    judges = pool.definition.judges
    kept = [each for each in pool.versions if judges[each.judge].role != "evaluation"]
    return replace(pool, versions=kept), version if version in kept else None


def _widths_seen(found: Estimates, targets: Targets, names: Sequence[dict[str, str]]) -> Floats:
    """[figure, group]: the error rates' widths today, and NaN for the rest. A stratum that has
    come out wider than the model expects is likely to stay so."""
    widths = np.full(targets.value.shape, np.nan)
    for group, stratum in enumerate(names[: len(widths.T)]):
        each = next((found.by(f).get(value) for f, value in stratum.items()), found.overall)
        for name in ERROR_RATES:
            if each and name in targets.figures and (width := each.width(name)) is not None:
                widths[targets.figures.index(name), group] = width
    return widths


def _waiting(pool: Pool, criterion: str, released: Iterable[int]) -> Mask:
    waiting = np.zeros(pool.size, dtype=np.bool_)
    for each in pool.rounds:
        waiting[each.drawn] |= criterion in each.info.criteria
    waiting[np.fromiter(released, dtype=np.intp)] = False
    return waiting


def _bins(
    strata: Sequence[Codes],
    widths: Sequence[int],
    cohort: Codes,
    evidence: Hints,
    logits: Floats,
    taken: Mask,
    free: Mask,
) -> tuple[Codes, Bins]:
    """Each item's bin, and the bins. `widths` are the numbers of strata of the fields."""
    level = np.rint(2.5 * (np.clip(logits, -5, 5) + 5)).astype(np.intp)
    column, verdict = evidence.column, evidence.verdict
    stratum = crossed(strata, len(column))
    in_bin = crossed((cohort, stratum, column, verdict, level), len(column))
    example = per_cell(in_bin, np.arange(len(in_bin)))
    size = np.bincount(in_bin).astype(np.float64)
    firsts = np.cumsum([1, *widths])
    groups = [0 * example, *(s[example] + n for s, n in zip(strata, firsts, strict=False))]
    return in_bin, Bins(
        np.array(groups),
        cohort[example],
        stratum[example],
        column[example].astype(np.intp),
        verdict[example].astype(np.intp),
        level[example],
        size,
        totals(in_bin, expit(np.clip(logits, -7, 7))) / size,
        totals(in_bin, taken),
        totals(in_bin, free),
    )


def _clustering(families: Families, strata: Sequence[Codes], widths: Sequence[int]) -> Floats:
    """Per group, the factor by which families should raise the variance of the pool itself."""
    everyone, factors = np.arange(len(families.family)), []
    for codes, width in zip([0 * everyone, *strata], [1, *widths], strict=True):
        squares = families.squared_weights(everyone, np.ones(len(everyone)), codes, width)
        family_size = squares / np.maximum(np.bincount(codes, minlength=width), 1)
        factors.append(1 + _LIKENESS * (family_size - 1))
    return np.concatenate(factors)


def _variance_so_far(targets: Targets) -> Floats:
    bins = targets.bins
    cell = crossed((bins.cohort, bins.stratum, bins.column), len(bins.size))
    return targets.variance(noise(bins, cell, totals(cell, bins.taken) + 1, cell))


def _draw(
    layout: CellLayout, cell: Codes, free: Mask, stratum: Codes, family: Codes, seed: int | None
) -> Codes:
    """Equal chances within each cell, spread over strata and families, in random order."""
    rng = np.random.default_rng(seed)
    items = rng.permutation(np.flatnonzero(free))
    odd = 2 * rng.integers(1 << 62, dtype=np.uint64) + np.uint64(1)
    mixed = family[items].astype(np.uint64) * odd
    block = crossed((cell[items], stratum[items]), len(items)).astype(np.uint64)
    order = np.argsort((block << np.uint64(36)) | (mixed >> np.uint64(28)))
    sizes = np.bincount(cell[items], minlength=len(layout.draws))
    return rng.permutation(items[order[systematic_sample(rng, sizes, layout.draws)]])
