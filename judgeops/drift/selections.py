"""The versions and items of a pool that a monitor works on."""

from collections.abc import Iterable, Sequence

import numpy as np

from judgeops.calibration.results import Stratum
from judgeops.holdout.visibility import MONITOR, withheld_strata
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion
from judgeops.stats.grouping import Mask


def current_versions(pool: Pool, judge: str) -> dict[str, JudgeVersion]:
    """By criterion, for those that the judge has graded."""
    versions = {criterion: pool.version(judge, criterion) for criterion in pool.definition.criteria}
    return {criterion: version for criterion, version in versions.items() if version}


def labelled(pool: Pool) -> Mask:
    """The items with a label on any criterion."""
    has_label = np.any([labels.reference != MISSING for labels in pool.labels.values()], 0)
    return np.asarray(has_label & ~pool.dropped)


def fresh_items(pool: Pool, reference_labels: Sequence[int]) -> Mask:
    """The items that had no label when the monitor last fixed its reference."""
    fresh = np.ones(pool.size, dtype=np.bool_)
    fresh[list(reference_labels)] = False
    return fresh


def gradable(pool: Pool, judge: str) -> Mask:
    """An evaluation judge grades only the holdout."""
    return pool.within("holdout" if pool.definition.judges[judge].role == "evaluation" else "all")


def ungraded(pool: Pool, judge: str) -> Mask:
    """The items on which a current version has no verdict, or all if the judge has no version.
    It cannot get one on an erased item."""
    versions = current_versions(pool, judge).values()
    if not versions:
        return pool.within("all") & ~pool.erased
    lacking = np.any([pool.verdicts(version).values == MISSING for version in versions], 0)
    return np.asarray(lacking & ~pool.dropped & ~pool.erased)


def withheld_from_alerts(pool: Pool, versions: Iterable[JudgeVersion]) -> list[Stratum]:
    """The strata whose holdout figures a developer may not see, under any of the versions."""
    by_version = (withheld_strata(MONITOR, pool, [version], "holdout") for version in versions)
    return [stratum for strata in by_version for stratum in strata]
