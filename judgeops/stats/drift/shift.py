"""Whether the shares of some classes, such as strata or verdicts, differ between two samples."""

from typing import NamedTuple, Self

import numpy as np

from judgeops.stats.grouping import Codes, Floats


class Shares(NamedTuple):
    """The share of each class in a sample, and the sample's effective size."""

    shares: Floats
    size: float

    @classmethod
    def of(cls, codes: Codes, classes: int, family: Codes, weights: Floats | None = None) -> Self:
        """Weighted shares, with Kish's effective sample size (Survey Sampling, 1965).

        The size is (Σ w)² / Σ w², over the families' total weights w. That assumes the worst:
        that all the items of a family are in one class.

        >>> Shares.of(np.array([0, 0, 1, 1]), 2, family=np.array([7, 7, 8, 8]))
        Shares(shares=array([0.5, 0.5]), size=2.0)
        """
        if not len(codes):
            return cls(np.zeros(classes), 0.0)
        totals = np.bincount(np.unique(family, return_inverse=True)[1], weights)
        shares = np.bincount(codes, weights, minlength=classes) / totals.sum()
        return cls(shares, float(totals.sum() ** 2 / (totals**2).sum()))


def shift_p_values(before: Shares, after: Shares) -> Floats:
    """For each class, Fisher's exact test that its share is the same in two independent samples.

    If the class has a of n items before and b of m after, then given a + b, b is hypergeometric.
    The two-sided p-value is twice the smaller tail. Counts are the shares times the effective
    sizes, rounded, so the test is exact only for independent items of equal weight.

    >>> before, after = Shares(np.array([0.92, 0.08]), 50), Shares(np.array([0.78, 0.22]), 50)
    >>> shift_p_values(before, after).round(4)
    array([0.0905, 0.0905])
    """
    from scipy.stats import hypergeom

    n, m = max(round(before.size), 1), max(round(after.size), 1)
    a, b = np.rint(before.shares * n), np.rint(after.shares * m)
    lower, upper = hypergeom.cdf(b, n + m, a + b, m), hypergeom.sf(b - 1, n + m, a + b, m)
    return np.asarray(np.minimum(2 * np.minimum(lower, upper), 1))


def mix_p_value(before: Shares, after: Shares) -> float:
    """The test that no class's share changed: the least of `shift_p_values`, times the number of
    classes (Bonferroni). Two classes are one test, since their shares add up to 1.

    >>> before, after = Shares(np.array([0.92, 0.08]), 50), Shares(np.array([0.78, 0.22]), 50)
    >>> round(mix_p_value(before, after), 4)
    0.0905
    """
    classes = len(before.shares)
    tests = 1 if classes == 2 else classes
    return min(1.0, tests * float(shift_p_values(before, after).min()))


def mix_distance(before: Shares, after: Shares) -> float:
    """The total variation distance, less sampling noise: ½ Σ √max(d² − v, 0).

    It is the share of items that would have to change class to restore the mix. For each class,
    d is the difference in its share, and v = p(1 − p)(1/n + 1/m) is the variance of d at the
    pooled share p. Without v, two small samples of one population would seem far apart.

    >>> before, after = Shares(np.array([0.7, 0.3]), 1000), Shares(np.array([0.4, 0.6]), 1000)
    >>> round(mix_distance(before, after), 3)
    0.299
    """
    n, m = before.size, after.size
    if not n or not m:
        return 0.0
    pooled = (before.shares * n + after.shares * m) / (n + m)
    variance = pooled * (1 - pooled) * (1 / n + 1 / m)
    return float(np.sqrt(np.maximum((after.shares - before.shares) ** 2 - variance, 0)).sum() / 2)
