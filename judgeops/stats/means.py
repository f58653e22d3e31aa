"""Means of bounded scores over tasks that come in families, and figures of repeated trials."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from judgeops.results import Figure
from judgeops.stats.bootstrap import Tail
from judgeops.stats.grouping import Floats
from judgeops.stats.proportions import clustered_share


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
        """`Tail.of_mean`'s interval, for scores from `floor` to 1. It never has zero width.

        >>> [round(limit, 2) for limit in Clustered.of([0.5] * 10, range(10)).bounds()]
        [0.37, 0.63]
        """
        means = self.totals / self.sizes
        low = Tail.of_mean(means, self.sizes, "low", floor).bound(alpha / 2)
        high = Tail.of_mean(means, self.sizes, "high", floor).bound(alpha / 2)
        return min(round(low, 9), self.mean), max(round(high, 9), self.mean)


def mean_score(values: ArrayLike, families: ArrayLike) -> Figure:
    """The mean of scores from 0 to 1: `clustered_share` for passes and fails, and otherwise with
    `Clustered.bounds`. Families are assumed independent. Penalties may take a score below 0.

    >>> mean_score([1, 1, 0.5, 0], range(4)).value
    0.625
    """
    scores = np.asarray(values, dtype=np.float64)
    if np.isin(scores, (0, 1)).all():
        return clustered_share(scores, families)
    clustered = Clustered.of(scores, families)
    low, high = clustered.bounds(floor=scores.min(initial=0.0))
    return Figure(value=clustered.mean, low=low, high=high, of=len(scores))


def pass_at(k: int, trials: int, passed: int) -> float:
    """pass@k, the chance that at least one of k trials passes: 1 - C(n - c, k) / C(n, k), for c
    passes in n independent trials. It is unbiased (Chen et al., 2021).

    >>> pass_at(2, trials=4, passed=1)
    0.5
    """
    return 1 - math.comb(trials - passed, k) / math.comb(trials, k)


def pass_all(k: int, trials: int, passed: int) -> float:
    """pass^k, the chance that all of k trials pass: C(c, k) / C(n, k) (Yao et al., 2024).

    >>> pass_all(2, trials=4, passed=3)
    0.5
    """
    return math.comb(passed, k) / math.comb(trials, k)


def expected_best(rate: float, tasks: int, systems: int) -> float:
    """The expected highest score of s independent systems that all have the same pass rate:
    Σ_{k < n} (1 - F(k)^s) / n, where F is the binomial distribution function on n tasks.

    >>> expected_best(0.5, tasks=1, systems=2)
    0.75
    """
    from scipy.special import bdtr

    return float((1 - bdtr(np.arange(tasks), tasks, rate) ** systems).sum()) / tasks
