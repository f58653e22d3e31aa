"""People's rating at each level of the judge's."""

import numpy as np

from judgeops.calibration.results import RatingBin, RatingCurve
from judgeops.calibration.subjects import Subject
from judgeops.stats.correlation import Variable
from judgeops.stats.grouping import totals

_FEWEST_ITEMS = 10
"""With fewer, a bin's mean and spread are mostly noise."""
_MOST_BINS = 12


def rating_curve(subject: Subject) -> RatingCurve | None:
    """None unless the scale is ordered and the labels fill a bin."""
    if not subject.scale.ordered or subject.estimates.overall.refusal:
        return None
    positions, weight = subject.estimates.positions, subject.estimates.weights
    people, judge = subject.means[positions], subject.numbers[positions]
    used = ~np.isnan(people + judge) & ~subject.referred[positions]
    people, judge, weight = people[used], judge[used], weight[used]
    if len(people) < _FEWEST_ITEMS:
        return None

    levels = Variable.of(judge)
    so_far, ends, filled = levels.totals(np.ones(len(people))).cumsum(), [], 0.0
    size = _FEWEST_ITEMS
    if len(so_far) > _MOST_BINS:
        size = max(size, int(so_far[-1] // _MOST_BINS))
    while so_far[-1] - filled >= size:
        ends.append(int(np.searchsorted(so_far, filled + size)))
        filled = so_far[ends[-1]]
    place = np.searchsorted(ends[:-1], np.arange(len(so_far)))[
        levels.code
    ]  # the last takes the rest

    total = totals(place, weight)
    judges, means = (totals(place, weight * numbers) / total for numbers in (judge, people))
    spreads = np.sqrt(totals(place, weight * (people - means[place]) ** 2) / total)
    digits = 3 - int(np.log10(np.ptp(subject.scale.range)))
    rows = np.c_[judges, means, spreads].round(digits)
    return RatingCurve(
        judge=subject.name,
        criterion=subject.version.criterion,
        range=subject.scale.range,
        bins=[
            RatingBin(judge=row[0], people=row[1], spread=row[2], labelled=labelled)
            for row, labelled in zip(rows.tolist(), np.bincount(place).tolist(), strict=True)
        ],
    )
