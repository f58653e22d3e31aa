"""The judge's verdicts on unsampled items differ from those on the sampled population."""

from collections.abc import Sequence

import numpy as np

from judgeops.calibration.later_items import verdict_shift
from judgeops.calibration.subjects import Subject
from judgeops.drift.findings import Finding
from judgeops.drift.selections import current_versions
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING


def shifted_verdicts(
    pool: Pool, judge: str, starts: Sequence[int], level: float
) -> tuple[Finding, int] | None:
    """The shift in the first window that has one, and where its unsampled items begin.
    Each window runs from one of `starts` to the pool's end, and they share `level`."""
    subjects = [Subject(pool, v, "holdout") for v in current_versions(pool, judge).values()]
    level /= max(len(starts) * len(subjects), 1)
    for start in starts:
        for subject in subjects:
            items = subject.estimates.unsampled & (pool.verdicts(subject.version).values != MISSING)
            items[:start] = False
            shift = verdict_shift(subject, items)
            if shift and shift.p <= level:
                finding = Finding(
                    kind="verdict_shift",
                    summary=shift.sentence(judge),
                    stratum=shift.stratum,
                    size=abs(shift.after - shift.before),
                    p=shift.p,
                    level=level,
                )
                return finding, int(np.flatnonzero(items)[0])
    return None
