"""Developers read alerts and timelines, so these hold only what a developer may be shown."""

import numpy as np

from judgeops.access import Actor
from judgeops.calibration.report_types import Stratum
from judgeops.holdout.visibility import SMALLEST_STRATUM
from judgeops.model.pool import Pool

READER = Actor("drift monitor", "developer")


def names_models(pool: Pool, judge: str) -> bool:
    """Which model an evaluation judge is stays with the leads."""
    return pool.definition.judges[judge].role != "evaluation"


def small_strata(pool: Pool) -> list[Stratum]:
    """Those with so few held-out items that their figures would give single items away."""
    found = []
    for field in pool.definition.strata:
        strata = pool.field(field)
        sizes = np.bincount(strata.codes[pool.holdout])
        small = np.flatnonzero((sizes > 0) & (sizes < SMALLEST_STRATUM))
        found += [{field: strata.names[code]} for code in small]
    return found
