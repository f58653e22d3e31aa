"""The judge's verdicts on items that no label speaks for differ from those on the others."""

from collections.abc import Sequence

import numpy as np

from judgeops.calibration.later_items import verdict_shift
from judgeops.calibration.subjects import Subject
from judgeops.drift.findings import Finding
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING


def shifted_verdicts(
    pool: Pool, judge: str, starts: Sequence[int], level: float
) -> tuple[Finding, int] | None:
    """The shift in the first span that has one, and where that span's unsampled items begin.
    Each span runs from one of `starts` to the pool's end, and they share `level`."""
    versions = (pool.version(judge, criterion) for criterion in pool.definition.criteria)
    subjects = [Subject(pool, version, "holdout") for version in versions if version]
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
