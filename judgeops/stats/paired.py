"""Tests of the difference between two runs on the same tasks, clustered by family."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from judgeops.stats.amounts import MIN_FAMILIES, unseen_extreme
from judgeops.stats.means import Clustered
from judgeops.stats.proportions import Z95
from judgeops.stats.sign_flips import sign_flip_p

_DETECTS = Z95 + 0.8416212335729143
"""z(0.975) + z(0.8): the standard errors of an effect that a 5% test finds 80% of the time."""
_FEW_CHANGES = 10
"""With fewer families that changed, the normal approximation fails, as it does for rare events."""
_LOPSIDED = 1 / 3
"""Changes count as skewed if less than this share of them go against the rest. The t
interval covered too rarely on such changes in simulation."""


@dataclass(frozen=True, slots=True)
class PairedTest:
    """Student's paired t test with a cluster-robust standard error, and the sign-flip test.

        SE² = F / (F - 1) · Σ_f (D_f - n_f d̄)² / (Σ n_f)²,  t = d̄ / SE on F - 1 degrees of freedom

    Family f has n_f tasks, whose `differences`, candidate minus baseline from -1 to 1, add up to
    D_f. The F families are assumed independent (Liang and Zeger, 1986).

    >>> test = PairedTest(Clustered.of([0.1, 0.3, -0.1, 0.2, 0.4, 0.3], range(6)))
    >>> round(test.t, 3), round(test.p, 4), round(test.sign_flip_p, 3)
    (2.739, 0.0409, 0.094)
    """

    differences: Clustered

    @property
    def error(self) -> float:
        """The standard error, which is 0 where the families do not vary."""
        totals, sizes = self.differences.totals, self.differences.sizes
        squares = math.fsum((totals - sizes * self.differences.mean).round(12) ** 2)
        return math.sqrt(squares * len(totals) / max(len(totals) - 1, 1)) / float(sizes.sum())

    @property
    def t(self) -> float | None:
        return self.differences.mean / self.error if self.error else None

    @property
    def p(self) -> float:
        """Two-sided: of the t test or, where t is undefined, of the sign-flip test."""
        from scipy.special import stdtr

        if self.t is None:
            return self.sign_flip_p
        return float(2 * stdtr(len(self.differences.totals) - 1, -abs(self.t)))

    @property
    def sign_flip_p(self) -> float:
        return sign_flip_p(self.differences.totals)

    def t_interval(self, alpha: float = 0.05) -> tuple[float, float]:
        """d̄ ± t SE. If SE is 0 it is `Clustered.bounds`, cut at 0 if sign flips reject 0."""
        from scipy.special import stdtrit

        if not self.error:
            low, high = self._bounds(self._largest, alpha)
            if self.sign_flip_p >= alpha:
                return low, high
            return (max(low, 0.0), high) if self.differences.mean > 0 else (low, min(high, 0.0))
        reach = self.error * float(stdtrit(len(self.differences.totals) - 1, 1 - alpha / 2))
        mean, largest = self.differences.mean, self._largest
        return max(mean - reach, -largest), min(mean + reach, largest)

    def interval(self, alpha: float = 0.05) -> tuple[float, float]:
        """The t interval. Given MIN_FAMILIES and skewed changes, it widens to `Clustered.bounds`,
        whose pseudo-families change by `unseen_extreme`, or by 1 if few changed. It never widens
        across 0, so that it agrees with the t test."""
        low, high = self.t_interval(alpha)
        if not (self.error and self._is_skewed):
            return low, high
        totals, sizes, extreme = self.differences.totals, self.differences.sizes, self._largest
        if not self._few_changed:
            extreme = min(unseen_extreme(np.abs(totals), sizes), extreme)
        below, above = self._bounds(extreme, alpha)
        floor, ceiling = (0.0 if low > 0 else -self._largest), (0.0 if high < 0 else self._largest)
        return max(min(low, below), floor), min(max(high, above), ceiling)

    def cautious_interval(self, alpha: float = 0.05) -> tuple[float, float]:
        """For showing that a difference is small. Where few families changed, it also holds all of
        `Clustered.bounds` with pseudo-families at -1 and 1."""
        low, high = self.interval(alpha)
        if not self._few_changed:
            return low, high
        below, above = self._bounds(self._largest, alpha)
        return min(low, below), max(high, above)

    def _bounds(self, extreme: float, alpha: float) -> tuple[float, float]:
        scaled = Clustered(self.differences.totals / extreme, self.differences.sizes)
        below, above = scaled.bounds(-1, alpha)
        return below * extreme, above * extreme

    @property
    def _largest(self) -> float:
        """The largest change there can be: 1, unless a checklist's penalties gave a larger one."""
        return float(np.abs(self.differences.totals / self.differences.sizes).max(initial=1.0))

    @property
    def _few_changed(self) -> bool:
        return bool(np.count_nonzero(self.differences.totals) < _FEW_CHANGES)

    @property
    def _is_skewed(self) -> bool:
        totals = self.differences.totals
        up, down = int((totals > 0).sum()), int((totals < 0).sum())
        lopsided = min(up, down) < _LOPSIDED * (up + down)
        return len(totals) >= MIN_FAMILIES and (self._few_changed or lopsided)


def detectable(deviation: float, tasks: int) -> float:
    """The smallest difference that a two-sided 5% test finds with 80% power, by the normal
    approximation: (z(0.975) + z(0.8)) σ / √n, for n tasks whose differences have the deviation σ.

    >>> round(detectable(0.2, tasks=100), 3)
    0.056
    """
    return _DETECTS * deviation / math.sqrt(tasks)


def tasks_needed(deviation: float, effect: float) -> int:
    """The smallest n at which `effect` is `detectable`.

    >>> tasks_needed(0.2, effect=0.1)
    32
    """
    return math.ceil((_DETECTS * deviation / effect) ** 2)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) adjustment: the k-th smallest of m becomes max_{j ≤ k} (m - j + 1) p_(j),
    or 1. It bounds the chance of any false finding, however the tests depend on each other.

    >>> holm([0.01, 0.04, 0.03])
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [min(float(p), 1.0) for p in adjusted[np.argsort(order)]]
