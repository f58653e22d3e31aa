"""Means of bounded scores over tasks that come in families."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from judgeops.results import Figure
from judgeops.stats.proportions import clustered_share
from judgeops.stats.weights import Floats


@dataclass(frozen=True, slots=True)
class Clustered:
    """Each family's total and size, in an order that depends on the values alone."""

    totals: Floats
    sizes: Floats

    @classmethod
    def of(cls, values: ArrayLike, families: ArrayLike) -> Self:
        family = np.unique(np.asarray(families), return_inverse=True)[1]
        totals = np.bincount(family, np.asarray(values, dtype=np.float64)).round(12)
        sizes = np.bincount(family).astype(np.float64)
        order = np.lexsort((sizes, totals))
        return cls(totals[order].astype(np.float64), sizes[order])

    @property
    def mean(self) -> float:
        return math.fsum(self.totals) / math.fsum(self.sizes)

    def bounds(self, floor: float = 0.0, alpha: float = 0.05) -> tuple[float, float]:
        """An interval for scores from `floor` to 1 that allows for families not yet seen.

        Each limit adds one phantom family at its end of the range (Gaffke's bound, by a fitted
        Beta), so it is Clopper and Pearson's for passes and fails, and never has zero width.
        """
        from scipy.special import betaincinv

        sizes = np.append(self.sizes, (self.sizes**2).sum() / self.sizes.sum())
        shares = (self.totals / self.sizes - floor) / (1 - floor)
        limits = []
        for end, tail in ((0.0, alpha / 2), (1.0, 1 - alpha / 2)):
            values, weights = np.append(shares, end), sizes / sizes.sum()
            mean, squares = float(weights @ values), float(weights @ weights)
            variance = float(weights**2 @ (values - mean) ** 2) / (1 + squares)
            count = max(mean * (1 - mean) / max(variance, 1e-24) - 1, 1e-3)
            limit = betaincinv(mean * count, (1 - mean) * count, tail) if variance > 1e-24 else end
            limits.append(floor + (1 - floor) * float(limit))
        return min(limits[0], self.mean), max(limits[1], self.mean)


def mean_score(values: ArrayLike, families: ArrayLike) -> Figure:
    """The mean of scores from 0 to 1.

    Passes and fails get Wilson's interval, widened where a limit alone would be wrong more than
    5% of the time, as it is with a handful of families.
    """
    scores = np.asarray(values, dtype=np.float64)
    clustered = Clustered.of(scores, families)
    if not np.isin(scores, (0, 1)).all():
        low, high = clustered.bounds()
        return Figure(value=clustered.mean, low=low, high=high, of=len(scores))
    wilson, (low, high) = clustered_share(scores, families), clustered.bounds(alpha=0.1)
    wider = {"low": min(low, wilson.low or 0), "high": max(high, wilson.high or 0)}
    return wilson.model_copy(update=wider)


def pass_at(k: int, trials: int, passed: int) -> float:
    """The chance that at least one of k of a task's trials passed (Chen et al., 2021)."""
    return 1 - math.comb(trials - passed, k) / math.comb(trials, k)


def pass_all(k: int, trials: int, passed: int) -> float:
    """The chance that all of k of a task's trials passed."""
    return math.comb(passed, k) / math.comb(trials, k)


def expected_best(rate: float, tasks: int, systems: int) -> float:
    """What the best of several systems reports on average, when all have the same pass rate."""
    from scipy.special import bdtr

    return float((1 - bdtr(np.arange(tasks), tasks, rate) ** systems).sum()) / tasks
