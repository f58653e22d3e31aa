"""Which items a run of a judge grades, in what order, and which versions it continues."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from judgeops.errors import InputError, quoted
from judgeops.judges.run_request import RunRequest
from judgeops.model.pool import Pool, Positions
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion


def current_versions(pool: Pool, judge: str) -> dict[str, JudgeVersion]:
    """By criterion, the judge's versions that today's configuration describes."""
    latest = (pool.version(judge, criterion) for criterion in pool.definition.criteria)
    return {v.criterion: v for v in latest if v and v.matches(pool.definition)}


def chosen_items(
    pool: Pool,
    judge: str,
    request: RunRequest,
    positions: Positions | None,
    versions: Mapping[str, JudgeVersion],
) -> tuple[Split, NDArray[np.intp]]:
    criteria = request.criterion_names(pool.definition, judge)
    if positions is not None:
        wanted = np.array(list(dict.fromkeys(map(int, positions))), dtype=np.intp)
        return "all", wanted[~pool.erased[wanted]]
    split = request.split or _default_split(pool, judge, versions.values())
    return split, _items_in(pool, split, criteria if request.labelled else [])


def _default_split(pool: Pool, judge: str, versions: Iterable[JudgeVersion]) -> Split:
    """A development version runs on tune until it has been run on the holdout."""
    if pool.holdout.all() or not pool.holdout.any():
        return "all"
    if pool.definition.judges[judge].role == "evaluation":
        return "holdout"
    graded = (pool.verdicts(version).rows.position for version in versions)
    return "all" if any(pool.holdout[positions].any() for positions in graded) else "tune"


def shuffled(pool: Pool, chosen: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The chosen items' positions, family by family in a stable random order."""
    positions = np.flatnonzero(chosen)
    low_bits = pool.family[positions].astype(np.uint32)  # the high bits decide the split
    return positions[np.argsort(low_bits, kind="stable")]


def _items_in(pool: Pool, split: Split, labelled_on: Sequence[str]) -> NDArray[np.intp]:
    chosen = pool.within(split) & ~pool.erased
    if labelled_on:
        has_label = [pool.labels[criterion].reference != MISSING for criterion in labelled_on]
        chosen = chosen & np.any(has_label, axis=0)
    if not chosen.any():
        what = "labelled items" if labelled_on else "items"
        where = "" if split == "all" else f" in the {split} split"
        raise InputError(f"The set {quoted(pool.definition.name)} has no {what}{where}.")
    return shuffled(pool, chosen)


def current_tag(pool: Pool, judge: str) -> str:
    """The tag of the judge's latest version, unless the judge has been changed since."""
    unchanged = current_versions(pool, judge).values()
    return max(unchanged, key=lambda version: str(version.used)).tag if unchanged else ""
