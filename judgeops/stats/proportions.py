"""Shares of clustered, weighted observations, and weighted sums of such shares."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from judgeops.results import Figure

Z95 = 1.959963984540054
"""The normal 97.5% quantile: standard errors from an estimate to its 95% limits."""


def clustered_share(
    outcomes: ArrayLike, clusters: ArrayLike, weights: ArrayLike | None = None
) -> Figure:
    """The weighted mean of outcomes from 0 to 1, with Wilson's interval at the effective size.

    That size comes from the spread between clusters. It is never taken to exceed what the weights
    alone allow, and where nothing varies each cluster counts as one observation.
    """
    outcome = np.asarray(outcomes, dtype=np.float64)
    if not len(outcome):
        return Figure.undefined("there is nothing to count")
    weight = np.ones(len(outcome)) if weights is None else np.asarray(weights, dtype=np.float64)
    cluster = np.unique(np.asarray(clusters), return_inverse=True)[1]
    total = math.fsum(weight)
    value = min(math.fsum(weight * outcome) / total, 1.0)
    fewest = total**2 / math.fsum(np.bincount(cluster, weight) ** 2)
    most = total**2 / math.fsum(weight**2)
    variance = math.fsum(np.bincount(cluster, weight * (outcome - value)) ** 2) / total**2
    size = fewest
    if variance > 1e-18 and fewest > 1:
        size = min(value * (1 - value) / variance * (1 - 1 / fewest) + 1, most)
    low, high = _wilson(value, size)
    is_count = bool(np.isin(outcome, (0, 1)).all())
    count = int(outcome.sum()) if is_count else None
    return Figure(value=value, low=low, high=high, count=count, of=len(outcome))


def weighted_sum(terms: Sequence[tuple[float, Figure]], *, independent: bool = True) -> Figure:
    """The sum of figures times their factors, such as a difference of two shares.

    The interval adds the squared distances to each figure's own limits (Zou and Donner's MOVER).
    Unless the figures are `independent`, it adds the distances themselves, as the worst case does.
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
    """How far a signed figure lies from zero."""
    if figure.value is None or figure.low is None or figure.high is None or figure.low >= 0:
        return figure
    low, high = max(figure.low, -figure.high, 0.0), max(-figure.low, figure.high)
    return Figure(value=abs(figure.value), low=low, high=high)


def share_bounds(figure: Figure, level: float) -> tuple[float, float]:
    """Bounds on a `clustered_share`, each wrong with a chance of about `level` at most.

    They are Clopper and Pearson's at the effective size n (Korn and Graubard, 1998), which follows
    from a limit L of Wilson's interval around the share p: n = z² L (1 - L) / (L - p)².
    """
    from scipy.special import betainccinv, betaincinv

    assert figure.value is not None and figure.low is not None and figure.high is not None
    share = figure.value
    far = figure.high if share <= 0.5 else figure.low
    size = Z95**2 * far * (1 - far) / (far - share) ** 2
    low = betaincinv(size * share, size * (1 - share) + 1, level) if share > 0 else 0
    high = betainccinv(size * share + 1, size * (1 - share), level) if share < 1 else 1
    return min(float(low), figure.low), max(float(high), figure.high)


def magnitude_bounds(figure: Figure, level: float) -> tuple[float, float]:
    """Bounds on how far a difference lies from zero, each wrong with a chance of about `level`.

    The 95% interval is stretched from the estimate by z(level) / z(0.025), and never shrunk.
    """
    from scipy.special import ndtri

    assert figure.value is not None and figure.low is not None and figure.high is not None
    stretch = max(-float(ndtri(level)) / Z95, 1)
    low, high = (figure.value + stretch * (end - figure.value) for end in (figure.low, figure.high))
    return max(low, -high, 0.0), min(max(-low, high), 1.0)


def _wilson(share: float, size: float) -> tuple[float, float]:
    centre = share + Z95**2 / (2 * size)
    reach = Z95 * math.sqrt(share * (1 - share) / size + (Z95 / (2 * size)) ** 2)
    low, high = ((centre + sign * reach) / (1 + Z95**2 / size) for sign in (-1, 1))
    return min(max(low, 0.0), share), max(min(high, 1.0), share)
