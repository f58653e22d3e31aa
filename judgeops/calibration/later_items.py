"""Whether a judge's verdicts on items outside the sampled population differ from those inside it.

If they do, the items or the judge have changed, and the figures do not apply to those items.
"""

from dataclasses import dataclass, replace

import numpy as np

from judgeops.calibration.results import Stratum
from judgeops.calibration.sampling_design import classes_of
from judgeops.calibration.subjects import Subject
from judgeops.calibration.wording import counted, percent, where
from judgeops.model.verdicts import MISSING
from judgeops.stats.shift import Shares, shift_p_values
from judgeops.stats.weights import Codes, Floats, Mask

LEAST_SHIFT = 0.05
"""With enough traffic any difference is significant, so a share must also move by this much."""
_LEVEL = 0.001
"""Strict, because a set is checked again each time that traffic arrives."""


@dataclass(frozen=True)
class VerdictShift:
    """The share of one verdict `before`, on the items that the labels were drawn from, and
    `after`, on the later `items`. `p` has Bonferroni's correction for the verdicts and strata."""

    stratum: Stratum
    verdict: str
    before: float
    after: float
    items: int
    p: float

    def sentence(self, judge: str) -> str:
        place = f" {where(self.stratum)}" if self.stratum else ""
        return (
            f"Drift: the verdict of {judge} is {self.verdict} on {percent(self.after)} of the "
            f"{counted(self.items, 'item')}{place} that came without labels, and on "
            f"{percent(self.before)} of those that the labels were drawn from."
        )


def significant_shift(subject: Subject, items: Mask | None = None) -> VerdictShift | None:
    shift = verdict_shift(subject, items)
    return shift if shift and shift.p <= _LEVEL else None


def verdict_shift(subject: Subject, items: Mask | None = None) -> VerdictShift | None:
    """The clearest shift of at least LEAST_SHIFT, over all items or in a stratum, if there is one.

    It compares `items`, by default the unsampled ones, with the rest of what the figures describe.
    """
    pool, estimates, verdicts = subject.pool, subject.estimates, subject.verdicts
    items = estimates.unsampled if items is None else items
    later = np.flatnonzero(items & (verdicts != MISSING))
    if not len(later):
        return None
    earlier, weights = estimates.graded_sample
    earlier, weights = earlier[~items[earlier]], weights[~items[earlier]]
    names = (*subject.criterion.values, "unresolved")

    def shares(positions: Codes, weight: Floats) -> Shares:
        classes = classes_of(verdicts[positions], len(names) - 1)
        return Shares.of(classes, len(names), pool.family[positions], weight)

    shifts, tests = [], 0
    for stratum, (old, new) in pool.by_stratum(pool.definition.strata, earlier, later):
        if not (len(old) and len(new)):
            continue
        before, after = shares(earlier[old], weights[old]), shares(later[new], np.ones(len(new)))
        tests += int(np.count_nonzero(before.shares + after.shares))
        moved = np.flatnonzero(np.abs(after.shares - before.shares) >= LEAST_SHIFT)
        if len(moved):
            p_values = shift_p_values(before, after)
            at = moved[p_values[moved].argmin()]
            was, now = float(before.shares[at]), float(after.shares[at])
            shifts.append(VerdictShift(stratum, names[at], was, now, len(new), float(p_values[at])))
    if not shifts:
        return None
    clearest = min(shifts, key=lambda shift: shift.p)
    return replace(clearest, p=min(clearest.p * tests, 1.0))
