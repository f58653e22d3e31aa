"""The Bayesian bootstrap over families (Rubin, 1981), behind every resampled interval.

One draw gives each family f an independent multiplier g_f ~ Exponential(1), and recomputes a
statistic with each observation's weight w_i replaced by g_f w_i. Families are assumed independent.

A bootstrap never draws what it has not seen: ten passes of ten would look certain. So each user
of it adds a pseudo-family of typical weight. Put at the low end of the range for the lower limit
and at the high end for the upper one, it gives a plain proportion Clopper and Pearson's interval.
Put at either end at random, it gives the mid-P interval.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from judgeops.results import Figure
from judgeops.stats.grouping import Codes, Floats, totals
from judgeops.stats.multipliers import DRAWS, multiplier_rows, random_stream, shared_multipliers

Side = Literal["low", "high"]


class Bootstrap:
    """Joint draws of any weighted totals over the families 0, 1, 2...

    Families are ranked by their `keys`. Give `family_keys` of their contents, and the draws depend
    on neither ids nor row order. Bootstraps of different `stream`s are independent.

    >>> total = Bootstrap(np.arange(100)).total(np.arange(100), np.ones(100))
    >>> float(total[0]), round(total[1:].mean()), round(total[1:].std())
    (100.0, 100, 10)
    """

    def __init__(self, keys: Codes, *, stream: str = "labels", draws: int = DRAWS) -> None:
        self._row = multiplier_rows(keys)
        self._multipliers = shared_multipliers(stream, len(keys))[:, :draws]
        self._rng = random_stream(stream, "pseudo-families")
        self.draws = draws

    def totals(
        self, family: Codes, weight: Floats, group: Codes, groups: int
    ) -> NDArray[np.float32]:
        """[group, draw]: Σ g_f w_i over each group's observations."""
        rows = len(self._multipliers)
        by_row = totals(group * rows + self._row[family], weight, groups * rows)
        return np.asarray(by_row.reshape(groups, rows).astype(np.float32) @ self._multipliers)

    def total(self, family: Codes, weight: Floats) -> Floats:
        """Σ w_i as observed, followed by its draws. One formula then gives both for a statistic."""
        if not weight.any():
            return np.zeros(1 + self.draws)
        return np.append(weight.sum(), self.totals(family, weight, 0 * family, 1))

    def summing(self, family: Codes) -> Callable[[Floats], Floats]:
        """For many totals over the same observations: from their weights to the draws."""
        row, multipliers = self._row[family], self._multipliers
        return lambda weight: totals(row, weight, len(multipliers)).astype(np.float32) @ multipliers

    def pseudo_families(self, weight: float, count: float = 1) -> Floats:
        """Like `total`, for `count` new pseudo-families. They add nothing to the estimate."""
        return np.append(0.0, self._rng.gamma(count, weight, self.draws))

    def either_end(self) -> Floats:
        """Like `total`, a share of which nothing is known: 0 in half of the draws, else 1."""
        return np.append(0.5, self._rng.permutation(self.draws) % 2)


def typical_weight(family_weights: Floats) -> float:
    """A pseudo-family's weight, Σ W² / Σ W: that of the family in which a random unit lies.

    >>> typical_weight(np.array([1.0, 3.0]))
    2.5
    """
    return float(family_weights @ family_weights / family_weights.sum())


def percentile_interval(value: float, draws: Floats, **extra: Any) -> Figure:
    """`value` with the central 95% of its finite draws, widened if need be to hold `value`.

    >>> figure = percentile_interval(500, np.arange(1000.0))
    >>> figure.low, figure.high
    (25.0, 974.0)
    """
    ordered = np.sort(draws[np.isfinite(draws)])
    low = high = value = float(value)
    if len(ordered):
        outside = int(0.025 * len(ordered))
        low, high = (round(float(end), 6) for end in ordered[[outside, -1 - outside]])
    return Figure(value=value, low=min(low, value), high=max(high, value), **extra)


@dataclass(frozen=True, slots=True)
class Tail:
    """One-sided bounds at levels too small for 2,000 draws, from a Beta(a, b) on `floor` to 1.

    The Beta has the mean m and variance v of the draws that have the pseudo-family on this side:

        a = m k,  b = (1 - m) k,  where k = m (1 - m) / v - 1

    For x events in n independent trials, those draws are Beta(x + 1, n - x) on the high side, which
    gives Clopper and Pearson's (1934) bound. Anywhere else the bound is approximate.

    >>> round(Tail(0 + 1, 30 - 0, "high").bound(0.05), 4)
    0.095
    """

    a: float
    b: float
    side: Side
    floor: float = 0.0

    @classmethod
    def of_moments(cls, mean: float, variance: float, side: Side, floor: float = 0.0) -> Self:
        share = min(max((mean - floor) / (1 - floor), 1e-12), 1 - 1e-12)
        count = max(share * (1 - share) * (1 - floor) ** 2 / max(variance, 1e-24) - 1, 1e-3)
        return cls(share * count, (1 - share) * count, side, floor)

    @classmethod
    def of_mean(cls, means: Floats, weights: Floats, side: Side, floor: float = 0.0) -> Self:
        """For the weighted mean of families' `means`, with a pseudo-family at this side's end of
        the range (Gaffke, 2005). It needs no draws: with shares a of the weight and means y, they
        have the mean m = Σ a y and a variance close to Σ a² (y - m)² / (1 + Σ a²)."""
        values = np.append(means, floor if side == "low" else 1.0)
        shares = np.append(weights, typical_weight(weights))
        shares /= shares.sum()
        mean = float(shares @ values)
        variance = float(shares**2 @ (values - mean) ** 2 / (1 + shares @ shares))
        return cls.of_moments(mean, variance, side, floor)

    @classmethod
    def fitted(cls, draws: Floats, side: Side, floor: float) -> Self:
        finite = draws[np.isfinite(draws)].astype(np.float64)
        return cls.of_moments(float(finite.mean()), float(finite.var()), side, floor)

    def bound(self, alpha: float) -> float:
        """The one-sided confidence bound at level `alpha`."""
        from scipy.special import betainccinv, betaincinv

        quantile = betaincinv if self.side == "low" else betainccinv
        return self.floor + (1 - self.floor) * float(quantile(self.a, self.b, alpha))

    def beyond(self, limit: float) -> float:
        """The p-value of the hypothesis that the truth is at `limit` or farther to this side."""
        from scipy.special import betainc, betaincc

        share = min(max((limit - self.floor) / (1 - self.floor), 0.0), 1.0)
        return float((betainc if self.side == "low" else betaincc)(self.a, self.b, share))
