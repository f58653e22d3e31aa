import numpy as np
import pytest
from pytest import approx
from scipy import stats

from judgeops import InputError, compare
from judgeops.stats.paired import detectable, holm, tasks_needed
from tests.support.calibration import answer
from tests.support.runs import release, row, run_of, saved, scored


def only(*runs, **terms):
    return compare(*runs, **terms).comparisons[0]


def test_six_paired_tasks(cli, tmp_path):
    before, after = [0.5, 0.6, 0.7, 0.4, 0.8, 0.55], [0.6, 0.65, 0.68, 0.48, 0.84, 0.56]
    runs = saved(tmp_path / "old.csv", scored(before)), saved(tmp_path / "new.csv", scored(after))
    [paired] = answer(cli("compare", *runs, "--json"))["comparisons"]
    expected = stats.ttest_rel(after, before)
    difference = [paired["difference"][key] for key in ("value", "low", "high")]
    assert difference == approx([0.26 / 6, *expected.confidence_interval()])
    assert (paired["t"], paired["p"]) == approx((expected.statistic, expected.pvalue))
    # The sum is as large when the negative differences are none, only 0.01 or only 0.02.
    assert paired["sign_flip_p"] == approx(2 * 3 / 2**6)
    assert (paired["outcome"], paired["broken"]) == ("too_few_tasks", ["t2"])
    assert paired["tasks_needed"] > 6 and paired["detectable"] > 0.26 / 6


@pytest.mark.parametrize("size", [4, 12, 60])
def test_it_agrees_with_scipy_on_tasks_and_on_families(size):
    before, after = np.random.default_rng(size).random((2, size, 3)).round(3)
    runs = (
        [each | {"family": n // 3} for n, each in enumerate(scored(scores.ravel()))]
        for scores in (before, after)
    )
    found, expected = only(*runs), stats.ttest_rel(after.mean(1), before.mean(1))
    assert (found.t, found.p) == approx((expected.statistic, expected.pvalue))
    assert (found.difference.low, found.difference.high) == approx(expected.confidence_interval())
    flipped = stats.permutation_test(
        [(after - before).sum(1)], np.mean, permutation_type="samples", rng=0
    )
    assert found.sign_flip_p == approx(flipped.pvalue, abs=1e-9 if size < 14 else 0.03)


def test_identical_runs_are_equivalent_only_with_enough_tasks():
    few, many = (only(run_of(n, n), run_of(n, n), margin=0.05) for n in (3, 100))
    assert (few.p, few.sign_flip_p, few.t, few.outcome) == (1, 1, None, "too_few_tasks")
    assert few.difference.high > 0.3 and few.tasks_needed > 6
    assert many.outcome == "equivalent"


def test_power():
    assert (tasks_needed(0.16, 0.05), detectable(0.16, 48)) == (81, approx(0.0647, abs=5e-5))


def test_better_and_worse_with_the_cost_of_a_point():
    before, after = run_of(50, 50, cost=1), run_of(70, 30, cost=3)
    found = only(before, after)
    assert (found.outcome, len(found.fixed), found.cost_per_point) == ("better", 20, approx(0.1))
    assert found.sign_flip_p == approx(stats.binomtest(20, 20).pvalue)
    assert only(after, before).outcome == "worse"


def test_several_candidates_are_adjusted_and_the_winner_must_run_again():
    assert holm([0.04, 0.01, 0.03]) == approx([0.06, 0.03, 0.06])
    before, lucky = run_of(50, 50), run_of(56, 44)
    assert only(before, lucky).outcome == "better"
    found = compare(before, before, lucky, before, suite=release(margin=0.1))
    assert [each.rerun for each in found.comparisons] == [False, True, False]
    assert found.comparisons[1].adjusted_p == approx(3 * 2 / 2**6)
    assert (found.winner, found.decision) == ("candidate 2", "undecided")


def test_dropping_or_losing_hard_tasks_gains_nothing():
    before = run_of(100, 100)
    assert not only(before, before[:100], margin=0.1).no_worse
    lost = [*before[:50], *(row(each["task"], None) for each in before[50:])]
    assert not only(before, lost, margin=0.1).no_worse
    with pytest.raises(InputError, match="in common"):
        compare(before, run_of(3, prefix="other"))


def test_a_judges_difference_comes_with_its_caveat():
    found = only(run_of(50, 50, judge="j"), run_of(70, 30, judge="j"))
    assert found.corrected_difference.value is None
    assert "cannot be ruled out" in found.corrected_difference.reason
    other = only(run_of(50, 50, judge="j"), run_of(70, 30, judge="k"))
    assert (other.outcome, other.no_worse) == ("different_judges", False)


def test_an_equal_gain_on_every_task_has_an_interval_that_agrees_with_its_outcome():
    lower, higher = scored([0.5] * 30), scored([0.6] * 30)
    gain, loss = only(lower, higher), only(higher, lower)
    assert (gain.outcome, loss.outcome) == ("better", "worse")
    assert loss.difference.high <= 0 <= gain.difference.low < 0.1 < gain.difference.high
