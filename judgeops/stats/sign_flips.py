"""The sign-flip permutation test.

SciPy's `permutation_test` enumerates every flip, so it is exact only to about 20 families. Changes
of equal size, as passes and fails give, add up to a binomial, which keeps this exact for thousands.
"""

import math

import numpy as np

from judgeops.stats.grouping import Floats
from judgeops.stats.multipliers import random_stream

_EXACT_SUMS = 1 << 18
"""Beyond this many different sums, flips are drawn at random."""
_FLIPS = 20_000
"""A p-value of 0.05 then has a Monte Carlo error of 0.0015."""
_LARGEST = 500
"""Only this many different sizes are flipped. The sum of all smaller ones is drawn as a normal."""


def sign_flip_p(totals: Floats) -> float:
    """Fisher's (1935) two-sided randomisation test: P(|Σ s_f D_f| ≥ |Σ D_f|), for random signs s.
    It assumes that with no difference, each family's total D_f is symmetric about 0.

    >>> round(sign_flip_p(np.ones(6)), 5)
    0.03125
    """
    sizes, copies = np.unique(np.abs(totals[totals != 0]), return_counts=True)
    if np.log2(copies + 1).sum() <= math.log2(_EXACT_SUMS):
        sums, chances = _all_sums(sizes, copies.tolist())
    else:
        sums, chances = _random_sums(sizes, copies.tolist())
    p = float(chances[np.abs(sums) >= abs(totals.sum()) - 1e-9].sum())
    return 1.0 if p > 1 - 1e-9 else p


def _all_sums(sizes: Floats, copies: list[int]) -> tuple[Floats, Floats]:
    from scipy.special import betaln

    sums, chances = np.zeros(1), np.ones(1)
    for size, count in zip(sizes, copies, strict=True):
        up = np.arange(count + 1)
        binomial = np.exp(-betaln(up + 1, count - up + 1) - count * math.log(2)) / (count + 1)
        sums = np.add.outer(sums, size * (2 * up - count)).ravel()
        chances = np.outer(chances, binomial).ravel()
    return sums, chances


def _random_sums(sizes: Floats, copies: list[int]) -> tuple[Floats, Floats]:
    """The observed sum counts as one more, so that p is never 0 (Phipson and Smyth, 2010)."""
    rng = random_stream("sign flips")
    sums = rng.normal(0, math.sqrt(sizes[:-_LARGEST] ** 2 @ copies[:-_LARGEST]), _FLIPS)
    for size, count in zip(sizes[-_LARGEST:], copies[-_LARGEST:], strict=True):
        sums += size * (2 * rng.binomial(count, 0.5, _FLIPS) - count)
    return np.append(sums, np.inf), np.full(_FLIPS + 1, 1 / (_FLIPS + 1))
