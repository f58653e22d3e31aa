"""Share one risk of a wrong answer among many tries and among repeated looks at growing data.

Tries get shares that sum to 1 however many there are. Within a try, risk is spent as labels
arrive, in the manner of Lan and DeMets: a look pays only for what the last one could not have
seen, so looking rarely is cheap and looking after every label is still valid.
"""

from collections.abc import Callable
from math import exp, log, pi, sqrt
from typing import NamedTuple

from scipy.special import ndtr, ndtri, owens_t

LABEL_SCALE = 30
"""Half of a try's risk is released by three times this many labels."""


class Look(NamedTuple):
    """`level` is the one-sided level at which this look may test. `clock` counts every label
    that has come or gone so far."""

    labels: int = 0
    clock: int = 0
    level: float = 0.0


def try_share(earlier: int, together: int = 1) -> float:
    """The share for each of `together` tries that follow `earlier` ones. Alone, the k-th try
    gets 1 / (k (k + 1)): a half, a sixth, a twelfth."""
    return (1 / (earlier + 1) - 1 / (earlier + together + 1)) / together


def next_look(last: Look, labels: int, risk: float) -> Look:
    """The look at `labels` labels that follows `last`, in a sequence that may spend `risk`."""
    if labels == last.labels:
        return last
    clock = last.clock + abs(labels - last.labels)
    budget = risk * (_released(clock) - _released(last.clock))
    if not labels or not last.labels:
        return Look(labels, clock, budget)
    previous, step = -float(ndtri(last.level)), abs(log(labels / last.labels))
    level = _level(lambda boundary: _first_crossing(previous, boundary, step), budget)
    return Look(labels, clock, level)


def level_at_every_look(size: int, risk: float) -> float:
    """The level for a look at `size` observations, if there may have been one at every smaller
    size. It is for evidence whose looks are not recorded."""
    size = max(size, 2)
    budget, step = risk * (_released(size) - _released(size - 1)), log(size / (size - 1))
    return _level(lambda boundary: _first_crossing(boundary, boundary, step), budget)


def _level(crossing: Callable[[float], float], budget: float) -> float:
    """The level of the most lenient boundary whose chance of a first `crossing` is in budget."""
    lenient, strict = 1.0, -float(ndtri(budget))
    for _ in range(24):
        middle = (lenient + strict) / 2
        if crossing(middle) > budget:
            lenient = middle
        else:
            strict = middle
    return float(ndtr(-strict))


def _released(clock: int) -> float:
    return 1 - sqrt(LABEL_SCALE / (clock + LABEL_SCALE))


def _first_crossing(previous: float, boundary: float, step: float) -> float:
    """The chance that a z statistic first crosses at this look, `step` later in log information.

    Being under the last boundary and over this one bounds it, which is tight for looks far
    apart. Siegmund's rate for repeated significance tests is tight for looks close together.
    """
    correlation = exp(-step / 2)
    spread = sqrt(1 - correlation**2)
    lowered = float(ndtr(-boundary) - ndtr(-previous))
    two_looks = lowered / 2 + float(
        owens_t(previous, (boundary - correlation * previous) / (previous * spread))
        + owens_t(boundary, (previous - correlation * boundary) / (boundary * spread))
    )
    half = boundary * sqrt(step) / 2
    overshoot = float((ndtr(half) - 0.5) / half / (half * ndtr(half) + _density(half)))
    many_looks = boundary * _density(boundary) * step / 2 * overshoot + max(lowered, 0)
    return min(two_looks, many_looks)


def _density(z: float) -> float:
    return exp(-z * z / 2) / sqrt(2 * pi)
