"""Whether the items that leave a sample take more of a judge's errors than chance would."""

from collections.abc import Sequence

import numpy as np

from judgeops.stats.grouping import Codes, Mask

LEVEL, LEAST_LEVEL = 0.05, 0.005
"""The tests share LEVEL, but none gets less than LEAST_LEVEL: a missed choice costs more than a
false alarm does."""
UNCOMPARED = -1


def outcome_codes(verdicts: Codes, wrong: Mask, compared: Mask) -> Codes:
    """Each item's verdict and whether it is wrong, as one number.

    >>> outcome_codes(np.array([0, 1, 1]), np.array([True, False, True]), np.array([1, 1, 0]) > 0)
    array([ 1,  2, -1])
    """
    return np.where(compared, 2 * verdicts.astype(np.intp) + wrong, UNCOMPARED)


def takes_errors(samples: Sequence[tuple[Codes, Mask]]) -> bool:
    """Each sample has one judge's `outcome_codes`, and which of those items leave.

    Errors are singled out if half of the leaving items are errors and under a quarter of the rest,
    or by a one-sided exact test of independence given the verdict (Birch, 1964): within each
    verdict, the errors among the leaving items are hypergeometric. Each verdict is tested, and so
    is their sum. Where most items are errors, the labels may have been read the wrong way round,
    so the agreements are tested too.

    >>> outcomes = np.array([1] * 20 + [0] * 180)
    >>> takes_errors([(outcomes, np.arange(200) % 4 == 0)])
    False
    >>> takes_errors([(outcomes, (np.arange(200) < 12) | (np.arange(200) > 170))])
    True
    >>> takes_errors([(outcomes, np.arange(200) == 0)])
    True
    """
    p_values: list[float] = []
    for outcomes, leaves in samples:
        compared = outcomes != UNCOMPARED
        verdict, wrong, leaving = (
            outcomes[compared] // 2,
            outcomes[compared] % 2 > 0,
            leaves[compared],
        )
        if leaving.all() or not leaving.any():
            continue
        for errors in (wrong, ~wrong) if wrong.mean() > 1 / 2 else (wrong,):
            if errors[leaving].mean() >= 1 / 2 and errors[~leaving].mean() < 1 / 4:
                return True
            p_values += _p_values(verdict, errors, leaving)
    return any(p < max(LEVEL / len(p_values), LEAST_LEVEL) for p in p_values)


def _p_values(verdict: Codes, errors: Mask, leaving: Mask) -> list[float]:
    from scipy.stats import hypergeom

    p_values, of_sum, observed = [], np.ones(1), 0
    for value in np.unique(verdict[errors]):
        given = verdict == value
        size, wrong, left = given.sum(), (given & errors).sum(), (given & leaving).sum()
        chances = np.exp(hypergeom.logpmf(np.arange(min(wrong, left) + 1), size, wrong, left))
        taken = int((given & errors & leaving).sum())
        p_values.append(float(chances[taken:].sum()))
        of_sum, observed = np.convolve(of_sum, chances), observed + taken
    return [*p_values, float(of_sum[observed:].sum())] if len(p_values) > 1 else p_values


def phi(first: Mask, second: Mask) -> float:
    """Yule's (1912) correlation of two yes-or-no variables, or 0 if one is constant.

        φ = (p₁₁ - p₁ p₂) / √(p₁ (1 - p₁) p₂ (1 - p₂))

    >>> phi(np.array([True, True, False, False]), np.array([False, False, True, True]))
    -1.0
    """
    if not len(first):
        return 0.0
    one, two = first.mean(), second.mean()
    spread = np.sqrt(one * (1 - one) * two * (1 - two))
    return float(((first & second).mean() - one * two) / spread) if spread else 0.0
