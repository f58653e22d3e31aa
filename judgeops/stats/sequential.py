"""Divide one error rate among many tries, and among repeated looks at growing data.

Tries get fixed shares that sum to less than 1 (a weighted Bonferroni correction). Within a try,
the looks follow an alpha-spending function of the number of labels (Lan and DeMets, 1983). The
boundaries use a normal approximation to the test statistic, so they are not exact.
"""

from collections.abc import Callable
from math import exp, log, pi, sqrt
from typing import NamedTuple

from scipy.special import ndtr, ndtri, owens_t

LABEL_SCALE = 30
"""Half of a try's risk is spent by 90 labels, about where a good judge can first be shown fit."""


class Look(NamedTuple):
    """A look at `labels` labels, which is tested at the one-sided `level`. `clock` counts every
    label that has been added or removed so far."""

    labels: int = 0
    clock: int = 0
    level: float = 0.0


def try_share(earlier: int, together: int = 1) -> float:
    """The share of the risk for each of `together` tries that follow `earlier` ones.

    The k-th try gets 1 / (k (k + 1)), and tries that are made together get the mean of theirs.

    >>> [round(try_share(earlier), 3) for earlier in range(3)]
    [0.5, 0.167, 0.083]
    """
    return (1 / (earlier + 1) - 1 / (earlier + together + 1)) / together


def next_look(last: Look, labels: int, risk: float) -> Look:
    """The look at `labels` labels that follows `last`, in a sequence that may spend `risk`.

    Its level is the highest at which the chance of a first rejection here is at most what the
    spending function has added since `last`. Looking again at the same labels spends nothing.

    >>> first = next_look(Look(), 90, 0.05)
    >>> first.level, round(next_look(first, 180, 0.05).level, 4)
    (0.025, 0.011)
    """
    if labels == last.labels:
        return last
    clock = last.clock + abs(labels - last.labels)
    budget = risk * (_spent(clock) - _spent(last.clock))
    if not labels or not last.labels:
        return Look(labels, clock, budget)
    previous, step = -float(ndtri(last.level)), abs(log(labels / last.labels))
    level = _solve_level(lambda boundary: _first_crossing(previous, boundary, step), budget)
    return Look(labels, clock, level)


def level_at_every_look(size: int, risk: float) -> float:
    """The level for a look at `size` observations, if there may have been one at every smaller
    size. It is for evidence whose looks are not recorded.

    >>> round(level_at_every_look(100, 0.05), 4)
    0.0025
    """
    size = max(size, 2)
    budget, step = risk * (_spent(size) - _spent(size - 1)), log(size / (size - 1))
    return _solve_level(lambda boundary: _first_crossing(boundary, boundary, step), budget)


def _spent(labels: int) -> float:
    """The spending function: the share of the risk that may be used by this many labels."""
    return 1 - sqrt(LABEL_SCALE / (labels + LABEL_SCALE))


def _solve_level(crossing: Callable[[float], float], budget: float) -> float:
    """The level of the lowest z boundary whose chance of a first `crossing` is within `budget`.

    It bisects, because importing `scipy.optimize` would add 0.2 s and 24 MB to a check.
    """
    lenient, strict = 1.0, -float(ndtri(budget))  # `strict` ignores earlier looks, so it is safe
    for _ in range(24):
        middle = (lenient + strict) / 2
        if crossing(middle) > budget:
            lenient = middle
        else:
            strict = middle
    return float(ndtr(-strict))


def _first_crossing(previous: float, boundary: float, step: float) -> float:
    """The chance that a z statistic first crosses at this look, `step` later in log information.

    It is the smaller of two values. The bivariate normal probability of being under the `previous`
    boundary and over this one, by Owen's T function, is tight for looks far apart. Siegmund's
    approximation for repeated significance tests is tight for looks close together.
    """
    correlation = exp(-step / 2)
    spread = sqrt(1 - correlation**2)
    level_gain = float(ndtr(-boundary) - ndtr(-previous))
    two_looks = level_gain / 2 + float(
        owens_t(previous, (boundary - correlation * previous) / (previous * spread))
        + owens_t(boundary, (previous - correlation * boundary) / (boundary * spread))
    )
    half = boundary * sqrt(step) / 2
    overshoot = float((ndtr(half) - 0.5) / half / (half * ndtr(half) + _density(half)))
    many_looks = boundary * _density(boundary) * step / 2 * overshoot + max(level_gain, 0)
    return min(two_looks, many_looks)


def _density(z: float) -> float:
    return exp(-z * z / 2) / sqrt(2 * pi)
