"""Where a stored set's next labels can come from: its open rounds, and the items left to draw."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.results import Stratum
from judgeops.calibration.subjects import Subject
from judgeops.gate.evidence import CheckedJudge
from judgeops.gate.results import LabelsWanted
from judgeops.model.overlap import Overlap
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING


class OpenRounds(NamedTuple):
    numbers: list[int]
    items: int


def open_rounds(
    candidate: CheckedJudge, places: Sequence[tuple[str, Stratum]]
) -> OpenRounds | None:
    """The rounds that wait for a held-out label in one of `places`, each a criterion and a
    stratum, and how many items they have left in all."""
    pool, numbers, items = candidate.pool, [], set[int]()
    for round_ in pool.rounds:
        if round_.closed or not len(waiting := pool.waiting(round_)):
            continue
        counts = _by_stratum(pool, waiting[pool.holdout[waiting]])
        if any(name in round_.info.criteria and counts[str(stratum)] for name, stratum in places):
            numbers.append(round_.info.number)
            items.update(waiting.tolist())
    return OpenRounds(numbers, pool.count_items(np.fromiter(items, np.intp))) if numbers else None


def awaiting_second_rating(candidate: CheckedJudge) -> int:
    """The held-out items that have one rating, and whose round asks for more."""
    pool, items = candidate.pool, set[int]()
    for name in candidate.criteria:
        labels = pool.labels[name]
        rated_once = np.bincount(labels.position, minlength=pool.size) == 1
        rated_once &= pool.within("holdout") & ~labels.adjudicated
        for round_ in pool.rounds:
            if name in round_.info.criteria and not round_.closed:
                overlap, places = Overlap.of(round_.info), np.flatnonzero(rated_once[round_.drawn])
                turns = pool.turns(round_)[places].tolist()
                items.update(round_.drawn[places][[overlap.raters_at(turn) > 1 for turn in turns]])
    return len(items)


def drawable(candidate: CheckedJudge, criterion: str, *, only_new: bool = False) -> Counter[str]:
    """The held-out items that are neither labelled nor in an open round, by `str(stratum)`.
    `only_new` counts those that no label represents yet."""
    pool = candidate.pool
    free = pool.within("holdout") & ~pool.erased & (pool.labels[criterion].reference == MISSING)
    for round_ in pool.rounds:
        if criterion in round_.info.criteria and not round_.closed:
            free[pool.waiting(round_)] = False
    if only_new:
        version = next(version for version in candidate.versions if version.criterion == criterion)
        free &= Subject(pool, version, "holdout").estimates.unsampled
    return _by_stratum(pool, np.flatnonzero(free))


def round_limit(wanted: Sequence[LabelsWanted], left: Counter[str]) -> int:
    """The most that a round for one criterion should draw. It goes to the wanted strata while they
    have items, and one that runs out is no reason to give the others more than they want."""
    in_strata = [want for want in wanted if want.stratum and left[str(want.stratum)]]
    runs_out = any(left[str(want.stratum)] < want.labels for want in wanted)
    by_field = Counter[tuple[str, ...]]()  # an item serves one stratum of each field
    for want in in_strata or wanted:
        items = left[str(want.stratum)]
        by_field[tuple(want.stratum)] += min(items, want.labels) if runs_out else items
    return max(by_field.values())


def _by_stratum(pool: Pool, positions: NDArray[np.integer]) -> Counter[str]:
    counts = Counter({str({}): len(positions)})
    for name in pool.definition.strata:
        field = pool.field(name)
        for value, items in zip(field.names, np.bincount(field.codes[positions]), strict=False):
            counts[str({name: value})] = int(items)
    return counts
