"""Which items a round is planned over, and which of those it may draw."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from judgeops.calibration.cohorts import MAIN, cohorts_of
from judgeops.calibration.sampling_design import population
from judgeops.calibration.subjects import Subject, significant_shift
from judgeops.campaigns.planning.decision import open_strata
from judgeops.campaigns.rounds import Aim, NothingToDrawError
from judgeops.gate.results import LimitCheck
from judgeops.model.pool import Pool, in_strata
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion
from judgeops.stats.grouping import Codes, Mask


@dataclass(frozen=True, slots=True)
class Eligible:
    """`items` are positions, and the other arrays are per item. A `taken` item is `labelled` or
    waits for a label, and a `free` one can be drawn. Any others were retired or erased."""

    items: Codes
    cohort: Codes
    labelled: Mask
    taken: Mask
    free: Mask
    reaches_tune: bool


def eligible_items(
    pool: Pool,
    criterion: str,
    version: JudgeVersion | None,
    *,
    aim: Aim,
    split: Split,
    released: Iterable[int],
    since: int,
    strata: Sequence[Mapping[str, str]],
    unsettled: Sequence[LimitCheck],
) -> Eligible:
    """Raises NothingToDrawError if none is free."""
    within, described = population(pool, split)
    items: Codes = np.flatnonzero(described if split == "holdout" else within)
    items = items[(items >= since) & in_strata(pool, strata)[items]]
    if aim == "decision" and version and not (since or strata):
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
        if (within & ~has_label & ~waiting & ~pool.erased)[in_open].any():
            items = in_open
    labelled = has_label[items]
    taken = labelled | (waiting & within)[items]
    free = (within & ~pool.erased)[items] & ~taken
    if not free.any():
        where = "The set" if split == "all" else f"The {split} split"
        raise NothingToDrawError(
            f"{where} has no item left that is neither labelled nor drawn. "
            "Add items with `judgeops import`."
        )
    cohort = np.minimum(cohorts_of(pool, criterion, within, described)[items], MAIN + 1)
    return Eligible(items, cohort, labelled, taken, free, not pool.holdout[within].all())
