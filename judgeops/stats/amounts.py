"""Means, ratios and quantiles of amounts from 0 up, such as costs. They are skewed, and a small
sample usually lacks the large ones, so that its own spread understates the doubt."""

import math
from dataclasses import dataclass

import numpy as np

from judgeops.results import Figure
from judgeops.stats.run_correction import Bootstrap
from judgeops.stats.weights import Codes, Floats

FEW_FAMILIES = 10
_FEW_ABOVE_ZERO = 5
_TAIL_FAMILIES = 12
"""With this, 15 lognormal amounts of sigma 1.25 are covered 96% of the time; with 0, 85%."""
_FARTHEST = 1.5
_TOO_FEW = "Too few tasks for an interval."
_MOSTLY_ZERO = "Too few tasks have an amount above 0 for an interval."
_CONSTANT = "The amount does not vary, so nothing shows how far it could."


@dataclass(frozen=True, slots=True)
class Amounts:
    """One amount for each trial, and the number of its family."""

    values: Floats
    family: Codes

    def mean(self) -> Figure:
        return self._ratio(np.bincount(self.family).astype(np.float64), unseen_share=1)

    def per_success(self, successes: Floats) -> Figure:
        """The total over the number of `successes`, which are counted by family and not all 0."""
        return self._ratio(successes, unseen_share=0)

    def quantile(self, share: float) -> Figure:
        """The limits are the binomial order statistics, as if a family's trials were all alike.
        A limit that would lie beyond the sample is null."""
        ordered, value = np.sort(self.values), float(np.quantile(self.values, share))
        families = int(_effective(np.bincount(self.family).astype(np.float64)) + 1e-9)
        below, above = (_outside(families, each) for each in (share, 1 - share))
        low, high = (
            float(side[int((rank - 0.5) / families * len(side))]) if rank else None
            for side, rank in ((ordered, below), (ordered[::-1], above))
        )
        return Figure(
            value=value,
            low=None if low is None else min(low, value),
            high=None if high is None else max(high, value),
            reason=None if below and above else _TOO_FEW,
        )

    def _ratio(self, units: Floats, unseen_share: float) -> Figure:
        """A Bayesian bootstrap of families, with one phantom family for each limit.

        The lower limit's is as cheap as any seen, and every trial in it is a unit. The upper
        limit's is dearer than any seen, and `unseen_share` of its trials are units. With equal
        amounts, that is Clopper and Pearson's interval for the share of successes.
        """
        totals = np.bincount(self.family, self.values, len(units)).astype(np.float64)
        sizes = np.bincount(self.family, minlength=len(units)).astype(np.float64)
        value = math.fsum(totals) / math.fsum(units)
        if np.count_nonzero(sizes) < FEW_FAMILIES:
            return Figure(value=value, low=None, high=None, reason=_TOO_FEW)
        if np.count_nonzero(totals) < _FEW_ABOVE_ZERO:
            return Figure(value=value, low=None, high=None, reason=_MOSTLY_ZERO)
        order = np.lexsort((sizes, units, totals))
        order = order[sizes[order] > 0]
        totals, sizes, units = totals[order], sizes[order], units[order]
        boot, seen = Bootstrap(len(order) + 1), np.arange(len(order))
        spent, gained = boot.mass(seen, totals), boot.mass(seen, units)
        phantom = boot.mass(np.array([len(order)]), np.array([sizes @ sizes / sizes.sum()]))
        lows = (spent + phantom * (totals / sizes).min()) / (gained + phantom)
        highs = (spent + phantom * unseen_extreme(totals, sizes)) / (
            gained + phantom * unseen_share
        )
        low, high = float(np.quantile(lows[1:], 0.025)), float(np.quantile(highs[1:], 0.975))
        if math.isclose(low, high):
            return Figure(value=value, low=None, high=None, reason=_CONSTANT)
        return Figure(value=value, low=min(low, value), high=max(high, value))


def unseen_extreme(totals: Floats, sizes: Floats) -> float:
    """A mean that a family not yet seen may have: the largest seen, times a power of its ratio to
    the mean of those above 0. The power falls as families grow many and show the tail."""
    totals, sizes = totals[totals > 0], sizes[totals > 0]
    largest, mean = float((totals / sizes).max()), float(totals.sum() / sizes.sum())
    return largest * math.pow(largest / mean, min(_TAIL_FAMILIES / _effective(sizes), _FARTHEST))


def _effective(sizes: Floats) -> float:
    """How many families of equal size these are worth, by Kish's rule."""
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def _outside(count: int, share: float) -> int:
    """The largest k such that fewer than k of `count` values lie below their quantile at `share`
    at most 2.5% of the time."""
    from scipy.special import bdtr

    return int((bdtr(np.arange(count), count, share) <= 0.025).sum())
