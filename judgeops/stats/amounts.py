"""Means, ratios and quantiles of amounts from 0 up, such as costs. They are skewed, and a small
sample usually lacks the large ones, so its own variance understates the uncertainty."""

import math
from dataclasses import dataclass

import numpy as np

from judgeops.results import Figure
from judgeops.stats.bootstrap import Bootstrap, typical_weight
from judgeops.stats.grouping import Codes, Floats, totals
from judgeops.stats.inclusion import effective_size

MIN_FAMILIES = 10
_MIN_ABOVE_ZERO = 5
"""With fewer families than these, or fewer that are above 0, nothing shows the tail's scale."""
_TAIL_FAMILIES = 12
"""With this, 15 lognormal amounts of sigma 1.25 are covered 96% of the time; with 0, 85%."""
_LARGEST_POWER = 1.5
"""It keeps a few families above 0 from giving an upper limit that is of no use."""
_TOO_FEW = "Too few tasks for an interval."
_MOSTLY_ZERO = "Too few tasks have an amount above 0 for an interval."
_CONSTANT = "The amount does not vary, so nothing shows how far it could."


@dataclass(frozen=True, slots=True)
class Amounts:
    """One amount for each trial, and the number of its family. Families are assumed independent.

    >>> amounts = Amounts(np.arange(1.0, 41), np.arange(40))
    >>> amounts.mean().value, amounts.quantile(0.5).low, amounts.quantile(0.5).high
    (20.5, 14.0, 27.0)
    """

    values: Floats
    family: Codes

    def mean(self) -> Figure:
        return self._ratio(np.bincount(self.family).astype(np.float64), pseudo_units=1)

    def per_success(self, successes: Floats) -> Figure:
        """The total over the number of `successes`, which are counted by family and not all 0."""
        return self._ratio(successes, pseudo_units=0)

    def quantile(self, share: float) -> Figure:
        """The sample quantile, between order statistics chosen from the binomial distribution
        (Thompson, 1936). Their n is the effective number of families, as if a family's trials were
        all alike, and rank k is read at the middle of the k-th n-th of the trials. A limit that
        would lie beyond the sample is null."""
        ordered, value = np.sort(self.values), float(np.quantile(self.values, share))
        families = int(effective_size(np.bincount(self.family)) + 1e-9)
        below, above = _limit_rank(families, share), _limit_rank(families, 1 - share)
        low = high = None
        if below:
            low = min(float(ordered[int((below - 0.5) / families * len(ordered))]), value)
        if above:
            high = max(float(ordered[-1 - int((above - 0.5) / families * len(ordered))]), value)
        return Figure(value=value, low=low, high=high, reason=None if below and above else _TOO_FEW)

    def _ratio(self, units: Floats, pseudo_units: float) -> Figure:
        """Σ amounts / Σ units, with the bootstrap's interval and a pseudo-family for each limit.

        The lower limit's has the smallest mean amount seen, and one unit for each trial. The upper
        limit's has `unseen_extreme`, and `pseudo_units` for each trial. With equal amounts,
        `per_success` then has Clopper and Pearson's interval for the share of successes.
        """
        sizes = np.bincount(self.family, minlength=len(units)).astype(np.float64)
        amounts = totals(self.family, self.values, len(units))
        value = math.fsum(amounts) / math.fsum(units)
        if np.count_nonzero(sizes) < MIN_FAMILIES:
            return Figure(value=value, low=None, high=None, reason=_TOO_FEW)
        if np.count_nonzero(amounts) < _MIN_ABOVE_ZERO:
            return Figure(value=value, low=None, high=None, reason=_MOSTLY_ZERO)
        order = np.lexsort((sizes, units, amounts))
        amounts, units, sizes = np.array([amounts, units, sizes])[:, order[sizes[order] > 0]]
        family = np.arange(len(sizes))
        bootstrap = Bootstrap(family)
        amount, unit = bootstrap.total(family, amounts), bootstrap.total(family, units)
        pseudo = bootstrap.pseudo_families(typical_weight(sizes))
        lows = (amount + pseudo * (amounts / sizes).min()) / (unit + pseudo)
        highs = (amount + pseudo * unseen_extreme(amounts, sizes)) / (unit + pseudo * pseudo_units)
        low, high = float(np.quantile(lows[1:], 0.025)), float(np.quantile(highs[1:], 0.975))
        if math.isclose(low, high, rel_tol=1e-5):
            return Figure(value=value, low=None, high=None, reason=_CONSTANT)
        return Figure(value=value, low=min(low, value), high=max(high, value))


def unseen_extreme(amounts: Floats, sizes: Floats) -> float:
    """The mean amount of the upper limit's pseudo-family. This rule was tuned by simulation.

        x_max (x_max / x̄)^min(12 / m, 1.5)

    Of the families above 0, x_max is the largest mean, x̄ the overall mean, and m their effective
    number. The power falls as more families show the tail.

    >>> round(unseen_extreme(np.array([1.0] * 11 + [13]), np.ones(12)), 1)
    84.5
    """
    amounts, sizes = amounts[amounts > 0], sizes[amounts > 0]
    largest, mean = float((amounts / sizes).max()), float(amounts.sum() / sizes.sum())
    power = min(_TAIL_FAMILIES / effective_size(sizes), _LARGEST_POWER)
    return largest * math.pow(largest / mean, power)


def _limit_rank(count: int, share: float) -> int:
    """The largest k with P(Binomial(count, share) < k) ≤ 2.5%."""
    from scipy.special import bdtr

    return int((bdtr(np.arange(count), count, share) <= 0.025).sum())
