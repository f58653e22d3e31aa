"""How far two sets of estimated scores put the same systems in the same order."""

import numpy as np

from judgeops.results import Figure
from judgeops.stats.correlation import correlation, kendall
from judgeops.stats.grouping import Floats


def rank_correlation(people: Floats, judge: Floats) -> Figure:
    """Kendall's tau-b of the systems' scores, each given as [system, the estimate and its draws].

    A pair is settled if both scores order it the same way in 97.5% of the draws, or opposite ways.
    The limits count every other pair as discordant, and as concordant. A percentile interval would
    lie too low, since noise reorders close systems once in the estimate and again in each draw.

    >>> people = np.array([[0.1] * 41, [0.5] * 41, [0.6] + [0.4, 0.8] * 20])
    >>> tau = rank_correlation(people, np.repeat([[1], [2], [3]], 41, axis=1))
    >>> round(tau.value, 2), round(tau.low, 2), tau.high
    (1.0, 0.33, 1.0)
    """
    if len(people) < 2:
        return Figure.undefined("It needs two systems with a score from people and the judge.")
    value = correlation(kendall, people[:, 0].round(9), judge[:, 0].round(9))
    if np.isnan(value):
        return Figure.undefined("People or the judge give every system the same score.")
    concordant = discordant = 0
    for system in range(1, len(people)):
        product = (people[system, 1:] - people[:system, 1:]) * (
            judge[system, 1:] - judge[:system, 1:]
        )
        concordant += int(((product > 0).mean(axis=1) >= 0.975).sum())
        discordant += int(((product < 0).mean(axis=1) >= 0.975).sum())
    pairs, value = len(people) * (len(people) - 1) / 2, round(value, 12)
    low, high = 2 * concordant / pairs - 1, 1 - 2 * discordant / pairs
    return Figure(value=value, low=min(low, value), high=max(high, value))
