"""The interval of an observed proportion, and of sums and differences of proportions."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from judgeops.results import Figure
from judgeops.stats.bootstrap import Bootstrap, Side, Tail, percentile_interval, typical_weight
from judgeops.stats.grouping import Codes, Floats, totals
from judgeops.stats.inclusion import effective_size
from judgeops.stats.multipliers import family_keys

Z95 = 1.959963984540054
"""The normal distribution's 97.5% quantile."""
_MOST_MISSED = 0.035
"""On each side, so that a share's interval covers at least 93% of the time. At 0.03 it would be
over 1.15 times as wide as Wilson's on 10 items."""


def proportion_interval(share: float, size: float) -> tuple[float, float]:
    """The 95% interval of a share p of n independent observations: Wilson's (1927).

        (p + z² / 2n ± z √(p (1 - p) / n + z² / 4n²)) / (1 + z² / n)

    With a few events it can miss on one side 16% of the time (Brown, Cai and DasGupta, 2001). So
    a limit moves out to Clopper and Pearson's one-sided 96.5% bound where that lies farther out.
    For whole counts, its coverage is therefore at least 93% at every p and n.

    >>> [round(limit, 3) for limit in proportion_interval(10 / 10, 10)]
    [0.715, 1.0]
    """
    centre, reach = map(float, _wilson(share, size))
    low = min(centre - reach, proportion_tail(share, size, "low").bound(_MOST_MISSED))
    high = max(centre + reach, proportion_tail(share, size, "high").bound(_MOST_MISSED))
    return min(max(low, 0.0), share), max(min(high, 1.0), share)


def wilson_width(share: Floats | float, size: Floats | float) -> Floats:
    """The width of Wilson's interval, by which rounds are planned.

    >>> round(float(wilson_width(0.5, 100)), 3)
    0.192
    """
    return np.asarray(2 * _wilson(share, size)[1])


def proportion_tail(share: float, size: float, side: Side) -> Tail:
    """Clopper and Pearson's bounds for x = p n events: quantiles of Beta(x, n - x + 1) below, and
    of Beta(x + 1, n - x) above. They are exact only for whole counts of independent trials.

    >>> round(proportion_tail(1.0, 10, "low").bound(0.025), 3)
    0.692
    """
    events, others = max(share * size, 1e-12), max((1 - share) * size, 1e-12)
    return Tail(events, others + 1, side) if side == "low" else Tail(events + 1, others, side)


def clustered_share(
    outcomes: ArrayLike, families: ArrayLike, weights: ArrayLike | None = None
) -> Figure:
    """The weighted mean p of outcomes from 0 to 1, with `proportion_interval` at the effective size
    (Korn and Graubard, 1998). Families are assumed independent.

        v = Σ_f (Σ_{i in f} w_i (y_i - p))² / (Σ w)²
        n = 1 + (1 - 1 / m) p (1 - p) / v

    Here m is Kish's effective number of families, and n is at most his effective number of
    observations. If v is 0, n is m. For independent passes and fails, n is their number.
    A few families estimate v poorly, so the one-sided 95% bounds of `Tail.of_mean` apply too.

    >>> round(clustered_share([1] * 10, range(10)).low, 3)
    0.715
    >>> round(clustered_share([1] * 10, [0] * 5 + [1] * 5).low, 3)
    0.187
    """
    outcome = np.asarray(outcomes, dtype=np.float64)
    if not len(outcome):
        return Figure.undefined("there is nothing to count")
    weight = np.ones(len(outcome)) if weights is None else np.asarray(weights, dtype=np.float64)
    family = np.unique(np.asarray(families), return_inverse=True)[1]
    total = math.fsum(weight)
    share = min(math.fsum(weight * outcome) / total, 1.0)
    family_weights = totals(family, weight)
    size = effective_size(family_weights)
    variance = math.fsum(totals(family, weight * (outcome - share)) ** 2) / total**2
    if variance > 1e-18 and size > 1:
        size = min(1 + (1 - 1 / size) * share * (1 - share) / variance, effective_size(weight))
    # Rounding keeps the order of the sums out of the result, and gives a plain count its own n.
    low, high = proportion_interval(share, round(size, 6))
    if len(family_weights) < len(outcome):
        means = totals(family, weight * outcome) / np.maximum(family_weights, 1e-300)
        low = min(low, round(Tail.of_mean(means, family_weights, "low").bound(0.05), 9))
        high = max(high, round(Tail.of_mean(means, family_weights, "high").bound(0.05), 9))
    count = int(outcome.sum()) if np.isin(outcome, (0, 1)).all() else None
    return Figure(value=share, low=low, high=high, count=count, of=len(outcome))


def share_difference(outcomes: Floats, weights: Floats, families: Codes) -> Figure:
    """The first weighted share less the second, where both are observed on the same families.

    `outcomes` and `weights` are [2, observation]; a weight of 0 leaves an observation out of that
    share. The interval is the bootstrap's, with a pseudo-family at either end for each share.

    >>> outcomes = np.array([[1] * 30 + [0] * 10, [1] * 20 + [0] * 20])
    >>> difference = share_difference(outcomes, np.ones((2, 40)), np.arange(40))
    >>> difference.value, round(difference.low, 1), round(difference.high, 1)
    (0.25, 0.1, 0.4)
    """
    if not weights.any(axis=1).all():
        return Figure.undefined("One of the two conditions has no answers yet.")
    names, family = np.unique(families, return_inverse=True)
    bootstrap = Bootstrap(family_keys(family, len(names), *outcomes, *weights))
    shares = []
    for outcome, weight in zip(outcomes, weights, strict=True):
        pseudo = bootstrap.pseudo_families(typical_weight(totals(family, weight)))
        events = bootstrap.total(family, weight * outcome) + pseudo * bootstrap.either_end()
        shares.append(events / (bootstrap.total(family, weight) + pseudo))
    difference = shares[0] - shares[1]
    return percentile_interval(difference[0], difference[1:])


def weighted_sum(terms: Sequence[tuple[float, Figure]], *, independent: bool = True) -> Figure:
    """Σ c_k θ_k from each figure's own interval, by the MOVER method (Zou and Donner, 2008).

    The distance to each limit is √(Σ d_k²), where d_k is term k's distance to its own limit on
    that side. For figures that are not `independent` it is Σ d_k, the worst case.

    >>> first, second = Figure(value=0.5, low=0.2, high=0.8), Figure(value=0.4, low=0, high=0.8)
    >>> round(weighted_sum([(1, first), (-1, second)]).high, 2)
    0.6
    """
    value, below, above, power = 0.0, 0.0, 0.0, 2 if independent else 1
    for factor, figure in terms:
        if figure.value is None or figure.low is None or figure.high is None:
            return figure
        down, up = sorted(factor * (limit - figure.value) for limit in (figure.low, figure.high))
        value += factor * figure.value
        below, above = below + abs(down) ** power, above + abs(up) ** power
    return Figure(value=value, low=value - below ** (1 / power), high=value + above ** (1 / power))


def magnitude(figure: Figure) -> Figure:
    """The absolute value of a figure, with the image of its interval.

    >>> magnitude(Figure(value=-0.1, low=-0.3, high=0.1)).to_dict()
    {'value': 0.1, 'low': 0.0, 'high': 0.3}
    """
    if figure.value is None or figure.low is None or figure.high is None or figure.low >= 0:
        return figure
    low, high = max(figure.low, -figure.high, 0.0), max(-figure.low, figure.high)
    return Figure(value=abs(figure.value), low=low, high=high)


def share_bounds(figure: Figure, bound: Callable[[Tail], float]) -> tuple[float, float]:
    """Approximate one-sided bounds on a stored `clustered_share`: a test's `bound` at the
    effective size n. That is the number of observations, if it gives the figure's limit L on the
    side of a half. Else it is z² L (1 - L) / (L - p)², which inverts Wilson's formula. L lies at
    least as far out as Wilson's limit, so this never overstates n.

    >>> clean = clustered_share([0] * 50, range(50))
    >>> round(share_bounds(clean, lambda tail: tail.bound(0.01))[1], 3)
    0.088
    """
    assert figure.value is not None and figure.low is not None and figure.high is not None
    share = figure.value
    inner = 1 if share <= 0.5 else 0
    limit = (figure.low, figure.high)[inner]
    size = Z95**2 * limit * (1 - limit) / (limit - share) ** 2
    if figure.of and math.isclose(limit, proportion_interval(share, figure.of)[inner]):
        size = figure.of
    low = bound(proportion_tail(share, size, "low"))
    high = bound(proportion_tail(share, size, "high"))
    return min(low, figure.low), max(high, figure.high)


def magnitude_bounds(figure: Figure, bound: Callable[[Tail], float]) -> tuple[float, float]:
    """Approximate one-sided bounds on the absolute value of a difference of shares: a test's
    `bound` of a tail with the 95% interval's standard error, and never inside that interval.

    >>> difference = Figure(value=0, low=-0.1, high=0.1)
    >>> round(magnitude_bounds(difference, lambda tail: tail.bound(0.001))[1], 3)
    0.157
    """
    assert figure.value is not None and figure.low is not None and figure.high is not None
    value = figure.value

    def beyond(end: float, side: Side) -> float:
        return bound(Tail.of_moments(value, ((end - value) / Z95) ** 2, side, floor=-1.0))

    low = min(beyond(figure.low, "low"), figure.low)
    high = max(beyond(figure.high, "high"), figure.high)
    return max(low, -high, 0.0), min(max(-low, high), 1.0)


def _wilson(share: Floats | float, size: Floats | float) -> tuple[Floats | float, Floats | float]:
    """The centre of Wilson's interval, and half of its width."""
    total = size + Z95**2
    reach = Z95 * (size * share * (1 - share) + Z95**2 / 4) ** 0.5
    return (size * share + Z95**2 / 2) / total, reach / total
