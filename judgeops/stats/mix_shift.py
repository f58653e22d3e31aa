"""How far the shares of strata have moved between two samples of items."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln


@dataclass(frozen=True, slots=True)
class StratumSample:
    """Each item's stratum code and family."""

    codes: NDArray[np.int32]
    family: NDArray[np.uint64]


@dataclass(frozen=True, slots=True)
class Shift:
    """`moved` is the share of items that would have to change stratum to restore the mix (the
    total variation distance), less what sampling noise adds. `p` tests that nothing moved."""

    before: NDArray[np.float64]
    after: NDArray[np.float64]
    moved: float
    p: float


def mix_shift(reference: StratumSample, recent: StratumSample, strata: int) -> Shift:
    """Fisher's exact test of each stratum's share, on counts shrunk for the families."""
    (before, n), (after, m) = _shares(reference, strata), _shares(recent, strata)
    pooled = (before * n + after * m) / (n + m)
    noise = pooled * (1 - pooled) * (1 / n + 1 / m)
    moved = np.sqrt(np.maximum((after - before) ** 2 - noise, 0)).sum() / 2
    tails = [_fisher(round(a * n), n, round(b * m), m) for a, b in zip(before, after, strict=True)]
    tests = 1 if strata == 2 else strata
    return Shift(before, after, float(moved), min(1.0, 2 * tests * min(tails)))


def _shares(sample: StratumSample, strata: int) -> tuple[NDArray[np.float64], int]:
    """The shares, and how many independent items they are worth if families never mix strata."""
    sizes = np.unique(sample.family, return_counts=True)[1].astype(np.float64)
    shares = np.bincount(sample.codes, minlength=strata) / len(sample.codes)
    return shares, int(sizes.sum() ** 2 // (sizes**2).sum())


def _fisher(a: int, n: int, b: int, m: int) -> float:
    """The smaller tail of b of m against a of n."""
    counts = np.arange(max(0, a + b - n), min(m, a + b) + 1)
    others = a + b - counts
    log = -(
        gammaln(counts + 1)
        + gammaln(m - counts + 1)
        + gammaln(others + 1)
        + gammaln(n - others + 1)
    )
    mass = np.exp(log - log.max())
    return float(min(mass[counts <= b].sum(), mass[counts >= b].sum()) / mass.sum())
