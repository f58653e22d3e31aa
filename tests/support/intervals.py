"""The interval that a plain share should have, from SciPy."""

from scipy.stats import binomtest


def share_interval(count, size):
    """The smallest that holds Wilson's 95% interval and Clopper and Pearson's 93% one."""
    test = binomtest(int(count), int(size))
    wilson, exact = test.proportion_ci(method="wilson"), test.proportion_ci(0.93, "exact")
    return min(wilson.low, exact.low), max(wilson.high, exact.high)
