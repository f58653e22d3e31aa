"""The interval of a plain share, by exact enumeration, and the bounds on a stored one."""

import numpy as np
import pytest
from scipy import stats

from judgeops.results import Figure
from judgeops.stats.proportions import clustered_share, proportion_interval, share_bounds


def bounds(figure):
    return share_bounds(figure, lambda tail: tail.bound(0.001))


def limits(size):
    return np.array([proportion_interval(count / size, size) for count in range(size + 1)]).T


def coverage(size, shares):
    low, high = limits(size)
    holds = (low <= shares[:, None]) & (shares[:, None] <= high)
    return (holds * stats.binom.pmf(np.arange(size + 1), size, shares[:, None])).sum(axis=1)


def test_coverage_is_at_least_93_percent_for_every_share():
    """Between two limits coverage rises and then falls, so it is lowest just outside of one."""
    for size in (*range(1, 101), 300):
        low, high = limits(size)
        assert coverage(size, np.append(low[1:] - 1e-9, high[:-1] + 1e-9)).min() >= 0.93, size
    assert coverage(60, np.array([0.7]))[0] >= 0.95


@pytest.mark.parametrize("size", [9, 10, 20, 60, 300])
def test_width_is_within_115_percent_of_wilsons(size):
    for count, width in enumerate(np.ptp(limits(size), axis=0)):
        wilson = stats.binomtest(count, size).proportion_ci(method="wilson")
        assert 1 - 1e-9 <= width / (wilson.high - wilson.low) <= 1.15


@pytest.mark.parametrize(("count", "size"), [(0, 10), (3, 10), (9, 100), (30, 60), (59, 60)])
def test_bounds_on_a_plain_share_are_clopper_and_pearsons_whichever_release_stored_it(count, size):
    test = stats.binomtest(count, size)
    today = clustered_share(np.arange(size) < count, np.arange(size))
    assert bounds(today) == pytest.approx(test.proportion_ci(0.998), abs=1e-6)
    wilson, exact = test.proportion_ci(method="wilson"), test.proportion_ci(0.9)
    low, high = min(wilson.low, exact.low), max(wilson.high, exact.high)
    released = Figure(value=count / size, low=low, high=high, count=count, of=size)
    (low, high), exact = bounds(released), test.proportion_ci(0.998)
    assert -1e-6 <= exact.low - low < 0.02 and -1e-6 <= high - exact.high < 0.02


@pytest.mark.parametrize(("count", "size"), [(0, 10), (3, 10), (9, 100), (30, 60), (59, 60)])
def test_copies_of_each_item_do_not_tighten_the_bounds(count, size):
    copies = clustered_share(np.tile(np.arange(size) < count, 5), np.tile(np.arange(size), 5))
    low, high = bounds(copies)
    exact = stats.binomtest(count, size).proportion_ci(0.998)
    assert low <= exact.low + 1e-6 and high >= exact.high - 1e-6
    assert high - low <= 1.1 * (exact.high - exact.low)
