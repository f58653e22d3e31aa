"""Tests of the difference between two runs on the same tasks, clustered by family."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from judgeops.stats.amounts import FEW_FAMILIES, unseen_extreme
from judgeops.stats.bootstrap import SEED
from judgeops.stats.means import Clustered
from judgeops.stats.proportions import Z95
from judgeops.stats.weights import Floats

_DETECTS = Z95 + 0.8416212335729143
"""Standard errors between no effect and one that a 5% test finds 80% of the time."""
_EXACT_SUMS = 1 << 18
_FLIPS = 20_000
_FEW_CHANGES = 10
_LOPSIDED = 1 / 3
"""Changes are skewed if less than this share of them go against the rest."""


@dataclass(frozen=True, slots=True)
class PairedTest:
    """`differences` are candidate minus baseline, from -1 to 1."""

    differences: Clustered

    @property
    def error(self) -> float:
        """The standard error of the mean difference; 0 where the families do not vary."""
        own, families = self.differences, len(self.differences.totals)
        squares = math.fsum((own.totals - own.sizes * own.mean).round(12) ** 2)
        return math.sqrt(squares * families / max(families - 1, 1)) / float(own.sizes.sum())

    @property
    def t(self) -> float | None:
        return self.differences.mean / self.error if self.error else None

    @property
    def p(self) -> float:
        """Of the t test or, where t is undefined, of the sign-flip test."""
        from scipy.special import stdtr

        if self.t is None:
            return self.sign_flip_p
        return float(2 * stdtr(len(self.differences.totals) - 1, -abs(self.t)))

    @property
    def sign_flip_p(self) -> float:
        """How often swapping the runs within families gives as large a difference."""
        totals = self.differences.totals
        sums, chances = _flipped_sums(np.abs(totals[totals != 0]))
        extreme = float(chances[np.abs(sums) >= abs(totals.sum()) - 1e-9].sum())
        return 1.0 if extreme > 1 - 1e-9 else extreme

    def t_interval(self, alpha: float = 0.05) -> tuple[float, float]:
        """Student's interval, unless no variation would give it no width. Then the sign-flip test
        stands in for the t test, and the interval keeps to the side of 0 that it shows."""
        from scipy.special import stdtrit

        if not self.error:
            low, high = self.differences.bounds(-1, alpha)
            if self.sign_flip_p >= alpha:
                return low, high
            return (max(low, 0.0), high) if self.differences.mean > 0 else (low, min(high, 0.0))
        reach = self.error * float(stdtrit(len(self.differences.totals) - 1, 1 - alpha / 2))
        return max(self.differences.mean - reach, -1), min(self.differences.mean + reach, 1)

    def interval(self, alpha: float = 0.05) -> tuple[float, float]:
        """Student's, widened where the changes are skewed, but not across 0."""
        low, high = self.t_interval(alpha)
        if not (self.error and self._is_skewed):
            return low, high
        below, above = self._bounds_with_unseen(alpha)
        floor, ceiling = (0.0 if low > 0 else -1.0), (0.0 if high < 0 else 1.0)
        return max(min(low, below), floor), min(max(high, above), ceiling)

    def cautious_interval(self, alpha: float = 0.05) -> tuple[float, float]:
        """For showing that a difference is small. Student's is too narrow when few changed."""
        low, high = self.interval(alpha)
        if not self._few_changed:
            return low, high
        wide = self.differences.bounds(-1, alpha)
        return min(low, wide[0]), max(high, wide[1])

    @property
    def _few_changed(self) -> bool:
        return bool(np.count_nonzero(self.differences.totals) < _FEW_CHANGES)

    @property
    def _is_skewed(self) -> bool:
        """Whether few families changed, or most changed one way. A handful cannot show it."""
        totals = self.differences.totals
        up, down = int((totals > 0).sum()), int((totals < 0).sum())
        lopsided = min(up, down) < _LOPSIDED * (up + down)
        return len(totals) >= FEW_FAMILIES and (self._few_changed or lopsided)

    def _bounds_with_unseen(self, alpha: float) -> tuple[float, float]:
        """Allowing for a family that changes by more than any seen. Few changes set no scale."""
        own, extreme = self.differences, 1.0
        if not self._few_changed:
            extreme = min(unseen_extreme(np.abs(own.totals), own.sizes), extreme)
        low, high = Clustered(own.totals / extreme, own.sizes).bounds(-1, alpha)
        return low * extreme, high * extreme


def detectable(deviation: float, tasks: int) -> float:
    """The smallest difference that `tasks` find at 80% power, given their paired deviation."""
    return _DETECTS * deviation / math.sqrt(tasks)


def tasks_needed(deviation: float, effect: float) -> int:
    return math.ceil((_DETECTS * deviation / effect) ** 2)


def holm(p_values: Sequence[float]) -> list[float]:
    """Each p-value, adjusted so that any false finding among them has a chance of at most p."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [min(float(each), 1.0) for each in adjusted[np.argsort(order)]]


def _flipped_sums(sizes: Floats) -> tuple[Floats, Floats]:
    """The sums of `sizes` under random signs, with their chances: exact if few enough differ."""
    from scipy.special import gammaln

    values, copies = np.unique(sizes, return_counts=True)
    sums, chances = np.zeros(1), np.ones(1)
    if np.log2(copies + 1).sum() <= math.log2(_EXACT_SUMS):
        for value, count in zip(values, copies, strict=True):
            up = np.arange(count + 1)
            ways = gammaln(count + 1) - gammaln(up + 1) - gammaln(count - up + 1)
            sums = np.add.outer(sums, value * (2 * up - count)).ravel()
            chances = np.outer(chances, np.exp(ways - count * math.log(2))).ravel()
        return sums, chances
    rng = np.random.default_rng(SEED)
    small, large = slice(0, -500), slice(-500, None)  # the sum of many small terms is normal
    sums = rng.normal(0, math.sqrt(values[small] ** 2 @ copies[small]), _FLIPS)
    for value, count in zip(values[large], copies[large], strict=True):
        sums += value * (2 * rng.binomial(count, 0.5, _FLIPS) - count)
    return np.append(sums, np.inf), np.full(_FLIPS + 1, 1 / (_FLIPS + 1))
