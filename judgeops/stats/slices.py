"""Test whether slices of a weighted, clustered sample have more errors than the rest of it."""

from typing import TYPE_CHECKING

import numpy as np

from judgeops.stats.grouping import Codes, Floats, Mask

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_GRID = np.linspace(-20, 20, 321)
"""In standard deviations. The log of a gamma variable has a long tail, hence the range."""


def slice_p_values(members: "csr_array", errors: Mask, weights: Floats, families: Codes) -> Floats:
    """For each row of `members[slice, item]`, the one-sided p-value of a higher error rate than
    outside the slice. It is 1 where the rate is not higher.

    With a errors and b other items inside, and c and d outside, Fisher's exact test gives
    P(G_a / G_{b+1} ≤ G_{c+1} / G_d) for gamma variables of those shapes. Here each
    is the gamma with the mean Σ T_f and the variance Σ T_f², where T_f is a family's weight in the
    cell, as in Fay and Feuer's (1997) interval for weighted counts. So m copies of an item count
    once, and with equal weights and no families this is Fisher's test.

    >>> from scipy.sparse import csr_array
    >>> inside, errors = np.arange(20) < 5, np.isin(np.arange(20), (0, 1, 2, 3, 9))
    >>> slice_p_values(csr_array([inside]), errors, np.ones(20), np.arange(20)).round(4).tolist()
    [0.0049]
    """
    from scipy.sparse import csr_array
    from scipy.special import betainc, betaln, digamma, expit, polygamma

    items, family = np.arange(len(errors)), np.unique(families, return_inverse=True)[1]

    def cells(values: Floats) -> tuple[Floats, Floats]:
        """Σ T_f and Σ T_f², each as [inside or outside, slice]."""
        whole = np.bincount(family, values)
        inside = members @ csr_array((values, (items, family)))
        total, squares = inside.sum(axis=1), inside.power(2).sum(axis=1)
        outside = values.sum() - total, whole @ whole - 2 * (inside @ whole) + squares
        return np.array([total, outside[0]]), np.array([squares, outside[1]])

    p_values = np.ones(members.shape[0])
    if errors.all() or not errors.any():
        return p_values
    (a, c), (a_squares, c_squares) = cells(weights * errors)
    (b, d), (b_squares, d_squares) = cells(weights * ~errors)
    higher = (a * d > b * c) & (d > 1e-9 * weights.sum())
    # Fisher's 1 is a further family with the outcome that speaks against the slice. Its size is
    # typical of that side, and its weight of that outcome, since a draw may favour one verdict.
    counts, count_squares = cells(np.ones(len(errors)))
    size = count_squares / np.maximum(counts, 1)
    extra_b = size[0] * np.average(weights[~errors], weights=weights[~errors])
    extra_c = size[1] * np.average(weights[errors], weights=weights[errors])
    means = np.array([a, b + extra_b, c + extra_c, d])[:, higher, None]
    variances = np.array([a_squares, b_squares + extra_b**2, c_squares + extra_c**2, d_squares])
    scales = variances[:, higher, None] / means
    k_a, k_b, k_c, k_d = means / scales

    # Integrate over the log odds outside the slice, whose logistic function is a beta variable.
    spread = np.sqrt(polygamma(1, k_c) + polygamma(1, k_d))
    log_odds = digamma(k_c) - digamma(k_d) + spread * _GRID
    density = np.exp(k_c * log_odds - (k_c + k_d) * np.logaddexp(0, log_odds) - betaln(k_c, k_d))
    shift = np.log(scales[1] * scales[2] / (scales[0] * scales[3]))
    below = betainc(k_a, k_b, expit(log_odds + shift))
    p_values[higher] = (density * below).sum(axis=1) / density.sum(axis=1)
    return p_values
