"""How a judge's rating x follows people's y, both from 0 to 1: the line x = a + b y.

A pass rate's correction assumes that the judge treats an output of a given quality alike in any
run. For ratings that is E[x | y], so the line is fitted this way round and then inverted (the
classical calibration estimator; Eisenhart, 1939). Regressing y on x would pull every run toward the
set's mean. With only 0 and 1, a is the false pass and 1 - a - b the false failure. So a line is
given as those `Rates`, and `by_error_rates` applies it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from judgeops.stats.bootstrap import Bootstrap
from judgeops.stats.grouping import Codes, Floats, Mask, totals
from judgeops.stats.inclusion import effective_size
from judgeops.stats.multipliers import DRAWS, family_keys, random_stream
from judgeops.stats.run_correction import Rates

FEWEST_FAMILIES = 10
"""The effective number below which a slope and its spread cannot both be estimated."""
_TILTS, _TILTED_FAMILIES = np.linspace(-1, 1, 9), 20
"""In standard deviations of y. A tilt of 1 leaves a third of the sample's effective size."""
_MOST_NOISE = 0.5
"""The largest share of y's variance that is put down to the raters' own disagreement."""
_SECOND_RATINGS = 20
"""These give the raters' variance to within about a third. With fewer it counts as unknown."""
_BEND, _UNSEEN_BEND = 0.06, 0.25
"""How far a judge's curve may leave the line, as a standard deviation for each unit of distance:
from the set's mean to the tilted one, and from there to a run that no tilt reaches."""
_FAVOUR = 0.3
"""A judge's errors on whole systems, as a share of those on single outputs, both as standard
deviations. It is about what the six judges of SummEval show."""
_LEAST_VARIANCE = 1e-9


@dataclass(frozen=True, slots=True)
class RatedItems:
    """A weighted sample. `noise` is the variance that its raters add to an item's `people`."""

    people: Floats
    judge: Floats
    noise: Floats
    weight: Floats
    family: Codes

    def take(self, rows: Mask) -> Self:
        return type(self)(*(getattr(self, name)[rows] for name in self.__slots__))


def rater_noise(item: Codes, rater: Codes, rating: Floats, items: int) -> Floats:
    """For each item, the variance s² / k of the mean of its k ratings. NaN if too few have two.

    s² is the pooled variance within items. A rater's constant leniency is taken out of it as far as
    it does not vary between items, as it does not where the same raters rate them all.

    >>> ratings = np.tile([0, 0.2, 1, 0.8], 10)
    >>> rater_noise(np.arange(40) // 2, np.arange(40) % 2, ratings, 20)[:2]
    array([0.01, 0.01])
    """
    count = np.maximum(np.bincount(item, minlength=items), 1)
    if (freedom := int((count - 1).sum())) < _SECOND_RATINGS:
        return np.full(items, np.nan)
    residual = rating - (totals(item, rating, items) / count)[item]
    repeated = np.maximum(totals(rater, count[item] > 1), 1)
    leniency = (totals(rater, residual) / repeated)[rater]
    of_item = totals(item, leniency, items) / count
    unexplained = residual - leniency + of_item[item]
    return np.asarray(unexplained @ unexplained / freedom / count + of_item[count > 1].var())


def item_line(items: RatedItems, judged: float) -> Rates | None:
    """The weighted least-squares line near a run to which the judge gives the mean `judged`.

        b = Cov(x, y) / (Var(y) - noise),  through the means of y - θ noise and of x

    A judge's curve may bend, so the weights are tilted by exp(θ y) toward the run, as label shift
    would tilt them, and the draws spread with the run's distance. Raters' noise would flatten the
    line (Fuller, 1987). Where it is unknown, half of the draws take it to be 0 and half as large as
    the correlation allows. None if the labels are too few, or all alike.

    >>> y = np.linspace(0, 1, 50)
    >>> items = RatedItems(y, 0.4 + 0.5 * y, 0 * y, np.ones(50), np.arange(50))
    >>> [round(float(rate[0]), 3) for rate in item_line(items, judged=0.8)]
    [0.4, 0.1]
    """
    family = np.unique(items.family, return_inverse=True)[1]
    y, x = items.people, items.judge
    if len(y) < FEWEST_FAMILIES or effective_size(totals(family, items.weight)) < FEWEST_FAMILIES:
        return None
    variance = float(np.cov(y, aweights=items.weight, ddof=0))
    if variance < _LEAST_VARIANCE:
        return None
    tilted = {tilt: items.weight * np.exp(tilt * (y - y.mean())) for tilt in _TILTS / variance**0.5}
    sizes = {tilt: effective_size(totals(family, weight)) for tilt, weight in tilted.items()}
    usable = [tilt for tilt in tilted if not tilt or sizes[tilt] >= _TILTED_FAMILIES]
    tilt = min(usable, key=lambda tilt: abs(np.average(x, weights=tilted[tilt]) - judged))

    keys = family_keys(family, int(family.max()) + 1, y, x, items.weight)
    bootstrap, weight = Bootstrap(keys), tilted[tilt]
    total = bootstrap.total(family, weight)

    def mean(values: Floats) -> Floats:
        return bootstrap.total(family, weight * values) / total

    mean_y, mean_x = mean(y), mean(x)
    var_y, var_x = (np.maximum(mean(v**2) - mean(v) ** 2, _LEAST_VARIANCE) for v in (y, x))
    covariance = mean(x * y) - mean_x * mean_y
    most_noise = var_y * np.clip(1 - covariance**2 / (var_x * var_y), 0, _MOST_NOISE)

    def line(noise: Floats) -> Floats:
        slope = covariance / (var_y - noise)
        return np.array([mean_x - slope * (mean_y - tilt * noise), slope])

    is_known = not np.isnan(items.noise).any()
    fitted = line(np.minimum(mean(np.nan_to_num(items.noise)), most_noise))
    # As in Student's t: a bootstrap of m families has too little variance, and takes it as known.
    widening = np.sqrt((sizes[tilt] + 1) / _chi_squared("line", sizes[tilt] - 2))
    draws = fitted[:, :1] + (fitted - fitted[:, :1]) * widening
    if not is_known:
        draws += (line(most_noise) - fitted) * (bootstrap.either_end() == 1)
    reach = _BEND * (mean_x[0] - np.average(x, weights=items.weight))
    draws[0] += _normal("bend") * (reach + _UNSEEN_BEND * (judged - mean_x[0]))
    return draws[0], 1 - draws[0] - draws[1]


def system_line(people: Floats, judge: Floats) -> Rates:
    """The least-squares line through k systems' means, whose draws predict one more system.

    A judge may like or dislike a whole system, and may tell systems apart better or worse than
    single outputs. The draws are those of the normal linear model's predictive distribution, which
    is Student's t with k - 2 degrees of freedom.

    >>> y = np.array([0.2, 0.4, 0.6, 0.8])
    >>> [round(float(rate[0]), 3) for rate in system_line(y, 0.4 + 0.5 * y)]
    [0.4, 0.1]
    """
    centred = people - people.mean()
    squares = max(centred @ centred, _LEAST_VARIANCE)
    slope = centred @ judge / squares
    residual = judge - judge.mean() - slope * centred
    deviation = np.sqrt(residual @ residual / _chi_squared("systems", len(people) - 2))
    slopes = slope + deviation * _normal("slope") / squares**0.5
    means = judge.mean() + deviation * _normal("system") * (1 + 1 / len(people)) ** 0.5
    intercepts = means - slopes * people.mean()
    return intercepts, 1 - intercepts - slopes


def with_system_errors(line: Rates, people: Floats, judge: Floats) -> Rates:
    """`line`, with draws that lie as far off it as these k systems' means do (t, k - 1 degrees).

    >>> line = np.zeros(2001), np.zeros(2001)
    >>> float(np.ptp(with_system_errors(line, np.arange(3) / 3, np.arange(3) / 3)[0]))
    0.0
    """
    residual = judge - line[0][0] - (1 - line[0][0] - line[1][0]) * people
    variance = residual @ residual / _chi_squared("systems", len(people) - 1)
    shift = _normal("system") * np.sqrt(variance * (1 + 1 / len(people)))
    return line[0] + shift, line[1] - shift


def with_usual_favour(line: Rates, items: RatedItems) -> Rates:
    """`line`, for a new system where no others show how far the judge errs on a whole one.

    >>> y, exact = np.linspace(0, 1, 50), (np.zeros(2001), np.zeros(2001))
    >>> items = RatedItems(y, y + np.resize([0.1, -0.1], 50), 0 * y, np.ones(50), np.arange(50))
    >>> round(float(with_usual_favour(exact, items)[0].std()), 2)
    0.03
    """
    residual = items.judge - (1 - line[0][0] - line[1][0]) * items.people
    shift = _normal("system") * _FAVOUR * np.cov(residual, aweights=items.weight, ddof=0) ** 0.5
    return line[0] + shift, line[1] - shift


def _normal(stream: str) -> Floats:
    return np.append(0.0, random_stream("judge line", stream).standard_normal(DRAWS))


def _chi_squared(stream: str, freedom: float) -> Floats:
    freedom = round(freedom, 3)
    return np.append(freedom, random_stream("judge line", stream).chisquare(freedom, DRAWS))
