"""Intervals of skewed amounts and differences. The runs are simulated, and the truth is exact."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from benchmarks.statistics.scores import UNEVEN, Spending, difference_coverage
from judgeops import compare, score
from judgeops.stats.amounts import Amounts
from tests.support.runs import row, run_of


def alone(values):
    return Amounts(np.asarray(values, dtype=np.float64), np.arange(len(values)))


@pytest.mark.parametrize(
    "case",
    [
        Spending(15, 1.25, resolving=0.95),
        Spending(15, 0.3, resolving=0.1),
        Spending(15, 1.25, trials=UNEVEN),
        Spending(40, 1.0, resolving=0.85, trials=(3,), failure=3),
    ],
    ids=str,
)
def test_costs_counts_and_times_cover_the_truth(case):
    coverage = case.coverage(300)
    assert len(coverage) == 5 and min(coverage.values()) >= 0.93, coverage


@pytest.mark.parametrize(
    ("tasks", "up", "down", "sigma"), [(40, 0.08, 0, 0), (200, 0.02, 0, 0), (15, 0, 1, 1.25)]
)
def test_a_skewed_difference_covers_the_truth(tasks, up, down, sigma):
    assert difference_coverage(tasks, up, down, sigma, 1000) >= 0.93


def test_a_widened_difference_agrees_with_its_outcome():
    found = compare(run_of(50, 50), run_of(56, 44)).comparisons[0]
    assert (found.outcome, found.widened_difference.low >= 0) == ("better", True)
    student = stats.ttest_1samp([1] * 6 + [0] * 94, 0).confidence_interval()
    assert (found.difference.low, found.difference.high) == approx(student)
    assert student.high + 0.005 < found.widened_difference.high < student.high + 0.02


def test_a_mean_of_many_tasks_is_little_wider_than_its_true_error():
    samples = np.random.default_rng(0).lognormal(0, 1, (40, 200))
    widths = [(found := alone(each).mean()).high - found.low for each in samples]
    assert np.median(widths) < 1.2 * 2 * 1.96 * stats.lognorm(1).std() / 200**0.5


def test_equal_costs_get_clopper_and_pearsons_interval_at_any_scale():
    found = score(run_of(31, 9, cost=1e-8)).costs.cost_per_resolved_task
    exact = stats.binomtest(31, 40).proportion_ci()
    assert (1e-8 / found.high, 1e-8 / found.low) == approx(exact, abs=0.015)


@pytest.mark.parametrize("share", [0.5, 0.95])
def test_each_limit_of_a_quantile_errs_at_most_once_in_40(share):
    for size in range(1, 220):
        found, below = alone(range(1, size + 1)).quantile(share), stats.binom.cdf
        assert found.low is None or below(found.low - 1, size, share) <= 0.025
        assert found.high is None or below(found.high - 1, size, share) >= 0.975
        assert (found.high is None) == (share**size > 0.025)


def test_one_large_family_leaves_a_median_without_an_interval():
    rows = [row(f"t{n}", 1, seconds=n, family=min(n, 20)) for n in range(100)]
    found = score(rows).costs.median_seconds
    assert (found.value, found.low, found.high) == (49.5, None, None)


@pytest.mark.parametrize(
    ("values", "reason"),
    [(range(9), "Too few tasks for"), ([0] * 36 + [1] * 4, "above 0"), ([3] * 40, "does not vary")],
)
def test_without_an_honest_interval_the_value_stands_with_a_reason(values, reason):
    found = alone(values).mean()
    assert (found.value, found.low, found.high) == (approx(np.mean(values)), None, None)
    assert reason in found.reason


def test_neither_row_order_nor_task_names_change_costs():
    def costs(names, order):
        rows = [
            row(f"t{name}", n % 3 > 0, trial=t, cost=1.1**n / t, seconds=n + t, steps=n * t % 7)
            for n, name in enumerate(names)
            for t in (1, 2)
        ]
        return score(rows[::order]).costs

    assert costs(range(30), 1) == costs(range(30), -1) == costs(range(30)[::-1], 1)
