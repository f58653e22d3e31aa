"""Whether a judge gives its verdicts in other proportions on one group of items than on another."""

from typing import NamedTuple

import numpy as np

from judgeops.stats.weights import Codes, Floats


class Shares(NamedTuple):
    """The share of each verdict in a group, and how many independent items the group is worth."""

    shares: Floats
    size: float

    @classmethod
    def of(cls, verdicts: Codes, classes: int, family: Codes, weights: Floats) -> "Shares":
        """Each family counts as one observation, so the size is (Σ w)² / Σ w² over the families'
        total weights w (Kish, 1965)."""
        totals = np.bincount(np.unique(family, return_inverse=True)[1], weights)
        shares = np.bincount(verdicts, weights, minlength=classes) / totals.sum()
        return cls(shares, float(totals.sum() ** 2 / (totals**2).sum()))


def shift_p_values(before: Shares, after: Shares) -> Floats:
    """For each verdict, the two-sided p-value of Fisher's exact test that its share is unchanged,
    on counts scaled to the groups' effective sizes."""
    from scipy.stats import hypergeom

    old, new = max(round(before.size), 1), max(round(after.size), 1)
    seen = np.rint(after.shares * new)
    both = np.rint(before.shares * old) + seen
    at_most, at_least = (
        hypergeom.cdf(seen, old + new, both, new),
        hypergeom.sf(seen - 1, old + new, both, new),
    )
    return np.asarray(np.minimum(2 * np.minimum(at_most, at_least), 1))
