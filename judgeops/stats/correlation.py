"""Weighted correlations, with each observation's influence on them.

Each has the form C / √(Vx Vy), where C, Vx and Vy are means over the weighted sample:

    Pearson:   the covariance and the two variances;
    Spearman:  the same, of the centred midranks a(x) = Σ_k p_k sign(x - x_k);
    Kendall:   C = Σ_i Σ_k p_i p_k sign(x_i - x_k) sign(y_i - y_k), and Vx = 1 - Σ p(x)² (tau-b).

With equal shares p they are the usual coefficients. An observation's pseudo-value for one of the
means is that mean plus its influence function there (Hampel, 1974). A reweighted mean of the
pseudo-values is then, to first order, the mean of the reweighted sample, so a bootstrap need not
rank anything again. An observation may have a share of 0, which gives the influence of adding it.
"""

from collections.abc import Callable
from typing import NamedTuple, Self, cast

import numpy as np

from judgeops.stats.confusion import ratio
from judgeops.stats.grouping import Codes, Floats, renumbered, totals

_BINS = 256
"""Kendall's influence is read from a table with at most this many rows and columns. The
coefficient itself is always exact."""


class Variable(NamedTuple):
    """The distinct `values` in ascending order, and each observation's `code` among them."""

    values: Floats
    code: Codes

    @classmethod
    def of(cls, observations: Floats | Codes) -> Self:
        values, code = np.unique(observations, return_inverse=True)
        return cls(cast(Floats, values), code)

    def totals(self, weight: Floats) -> Floats:
        return totals(self.code, weight, len(self.values))


PseudoValues = tuple[Floats, Floats, Floats]
"""For C, Vx and Vy."""


def pearson(x: Variable, y: Variable, share: Floats) -> PseudoValues:
    """The `share`s add up to 1, here and below.

    >>> round(correlation(pearson, np.array([1, 2, 3, 10]), np.array([1, 3, 2, 4])), 3)
    0.822
    """
    dx, dy = ((it.values - it.totals(share) @ it.values)[it.code] for it in (x, y))
    return dx * dy, dx**2, dy**2


def spearman(x: Variable, y: Variable, share: Floats) -> PseudoValues:
    """An observation counts through its own ranks, and by moving those of all the others.

    >>> round(correlation(spearman, np.array([1, 2, 3, 10]), np.array([1, 3, 2, 4])), 3)
    0.8
    """
    x_shares, y_shares = x.totals(share), y.totals(share)
    x_ranks, y_ranks = _below_less_above(x_shares), _below_less_above(y_shares)

    def variance(ranks: Floats, shares: Floats) -> Floats:
        return np.asarray(ranks**2 - 2 * _below_less_above(shares * ranks) - 2 * shares @ ranks**2)

    a, b = x_ranks[x.code], y_ranks[y.code]
    covariance = a * b
    covariance -= 2 * share @ covariance
    covariance -= _below_less_above(x.totals(share * b))[x.code]
    covariance -= _below_less_above(y.totals(share * a))[y.code]
    return covariance, variance(x_ranks, x_shares)[x.code], variance(y_ranks, y_shares)[y.code]


def kendall(x: Variable, y: Variable, share: Floats) -> PseudoValues:
    """A mean over pairs has the pseudo-value 2 m_i - m, where m_i is the mean over i's own pairs.

    >>> round(correlation(kendall, np.array([1, 2, 2, 10]), np.array([1, 3, 2, 4])), 3)
    0.913
    """
    x_shares, y_shares = x.totals(share), y.totals(share)
    rows, columns = _bins(x_shares), _bins(y_shares)
    shape = rows[-1] + 1, columns[-1] + 1
    cell = rows[x.code] * shape[1] + columns[y.code]
    table = totals(cell, share, shape[0] * shape[1]).reshape(shape)
    concordance = _below_less_above(_below_less_above(table).T).T.ravel()[cell]
    binned = exact = share @ concordance
    x_untied, y_untied = 1 - x_shares @ x_shares, 1 - y_shares @ y_shares
    if shape != (len(rows), len(columns)):
        tied_in_both, discordant = _tied_and_discordant(x, y, share)
        exact = x_untied + y_untied - 1 + tied_in_both - 2 * discordant
    return (
        exact + 2 * (concordance - binned),
        (2 * (1 - x_shares) - x_untied)[x.code],
        (2 * (1 - y_shares) - y_untied)[y.code],
    )


Method = Callable[[Variable, Variable, Floats], PseudoValues]


def coefficient(covariance: Floats, x_variance: Floats, y_variance: Floats) -> Floats:
    """C / √(Vx Vy), or NaN if either side has no variance.

    >>> float(coefficient(np.array(1.0), np.array(4.0), np.array(1.0)))
    0.5
    """
    return ratio(covariance, np.sqrt(np.maximum(x_variance * y_variance, 0))).clip(-1, 1)


def correlation(method: Method, x: Floats, y: Floats) -> float:
    """Of observations that weigh alike. It is NaN if either side is constant.

    >>> correlation(kendall, np.array([1, 2, 3]), np.array([5, 5, 5]))
    nan
    """
    if not len(x) or not (np.ptp(x) and np.ptp(y)):
        return np.nan
    share = np.full(len(x), 1 / len(x))
    parts = method(Variable.of(x), Variable.of(y), share)
    return float(coefficient(*(np.asarray(share @ part) for part in parts)))


def _below_less_above(mass: Floats) -> Floats:
    """For each value along the first axis: Σ_k mass_k sign(value - value_k)."""
    up_to = mass.cumsum(axis=0)
    return np.asarray(2 * up_to - mass - up_to[-1])


def _bins(shares: Floats) -> Codes:
    """For each distinct value, a bin of its own, or one of about equal share if there are many."""
    if len(shares) <= _BINS:
        return np.arange(len(shares))
    return renumbered(((shares.cumsum() - shares / 2) * _BINS + 1e-6).astype(np.intp))


def _tied_and_discordant(x: Variable, y: Variable, share: Floats) -> tuple[float, float]:
    """The shares of all ordered pairs that are tied in both variables, and that are discordant.

    In the order of x, a discordant pair is an inversion of y (Knight, 1966). A radix sort from the
    highest bit counts each inversion once, at the first bit in which its two codes differ.
    """
    if len(y.values) > len(x.values):
        x, y = y, x
    pairs = Variable.of(x.code * len(y.values) + y.code)
    code, weight = (pairs.values % len(y.values)).astype(np.int32), pairs.totals(share)
    tied, inversions = float(weight @ weight), 0.0
    for bit in reversed(range(len(y.values).bit_length())):
        is_set, higher = (code >> bit) & 1 == 1, code >> bit + 1
        starts = np.append(0, np.flatnonzero(higher[1:] != higher[:-1]) + 1)
        ones = weight * is_set
        zeros, ones_so_far = weight - ones, ones.cumsum()
        in_earlier_groups = ones_so_far[starts] - ones[starts]
        inversions += zeros @ ones_so_far - np.add.reduceat(zeros, starts) @ in_earlier_groups
        order = np.argsort(is_set, kind="stable")
        code, weight = code[order], weight[order]
    return tied, 2 * inversions
