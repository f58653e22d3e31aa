"""Exact values, and quick versions of the benchmark's simulations."""

import doctest
from functools import partial
from itertools import product
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, fisher_exact

from benchmarks.statistics import drift as simulated
from judgeops.drift.answers import Answers
from judgeops.drift.triggers.judge_changes import compare_answers
from judgeops.stats.drift import canary, false_alerts, shift, style_shift
from judgeops.stats.drift.canary import (
    changed_answers,
    flip_rate,
    more_unresolved,
    moved_numbers,
    pick_canary,
)
from judgeops.stats.drift.false_alerts import Trigger, alert_level
from judgeops.stats.drift.shift import Shares, mix_distance, mix_p_value
from tests.support.power import assert_error_rate


@pytest.mark.parametrize("module", [canary, false_alerts, shift, style_shift])
def test_the_examples_run(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


def test_a_tiny_p_value_of_unresolved_answers_is_not_rounded_to_zero():
    test = more_unresolved(np.zeros((200, 3), dtype=bool), np.arange(200) < 60)
    assert test.p == pytest.approx(0.25**60, rel=1e-9, abs=0)


def test_the_odd_one_out_is_binomial_with_a_quarter():
    rows = np.array(
        [[0, 0, 0, 1]] * 7 + [[0, 1, 0, 0]] * 6 + [[0, 0, 1, 1], [1, 1, 1, 1], [0, 1, 2, 0]],
        dtype=np.int8,
    )
    found = changed_answers(rows[:, :3], rows[:, 3])
    assert (found.count, found.expected) == (7, 2)
    assert found.p == pytest.approx(binom.sf(6, 13, 0.25))
    assert flip_rate(rows[7:13, :3]) == pytest.approx(2 / 3)


@given(st.lists(st.lists(st.integers(-1, 1), min_size=4, max_size=4), min_size=1, max_size=3))
def test_both_tests_are_valid_over_every_choice_of_the_new_answer(rows):
    changed, lost = [], []
    for turns in product(range(4), repeat=len(rows)):
        codes = np.array([np.roll(row, by) for row, by in zip(rows, turns, strict=True)], np.int8)
        changed.append(changed_answers(codes[:, :3], codes[:, 3]).p)
        lost.append(more_unresolved(codes[:, :3] < 0, codes[:, 3] < 0).p)
    for values in map(np.array, (changed, lost)):
        assert all(np.mean(values <= level + 1e-12) <= level + 1e-9 for level in set(values))


def test_a_check_every_few_minutes_still_spends_under_five_percent_a_year():
    spent = sum(alert_level(each, n) for each in get_args(Trigger) for n in range(100_000))
    assert 0.049 < spent <= 0.05


@pytest.mark.parametrize(("changed", "alerts"), [(7, False), (8, True)])
def test_the_canary_alerts_just_at_its_level(public_sets, changed, alerts):
    """The level is 0.05 × 0.6 / 732, or 4.1e-5, and p is 6.1e-5 for 7 changes. The discrete tests
    are so conservative that the simulated years would not reveal twice that level."""
    judge = simulated.NoisyJudge("nq301", simulated.Noise(0), np.random.default_rng(0))
    baseline = judge.baseline()
    baseline.answers = [[0, 0, 0]] * len(baseline.questions)
    codes = (np.arange(len(baseline.questions)) < changed).astype(np.int8)[:, None]
    assert bool(compare_answers(judge.pool, baseline, Answers(codes), 0)[1]) == alerts


def test_a_canary_reaches_every_stratum_and_every_difficult_item():
    groups, difficulty = np.repeat([0, 1, 2], [990, 5, 5]), np.zeros(1000)
    difficulty[:30] = 1
    chosen = pick_canary(difficulty, groups, 40, np.random.default_rng(0))
    assert len(set(chosen)) == 40
    assert set(groups[chosen]) == {0, 1, 2}
    assert set(range(30)) <= set(chosen)


def sample(first, second, per_family=1):
    codes = np.repeat([0, 1], [first, second]).astype(np.int32)
    return Shares.of(codes, 2, np.arange(len(codes), dtype=np.uint64) // np.uint64(per_family))


def test_a_mix_is_tested_as_fisher_does_and_sized_by_the_share_that_moved():
    one_sided = fisher_exact([[70, 30], [20, 30]], alternative="greater").pvalue
    assert mix_p_value(sample(70, 30), sample(20, 30)) == pytest.approx(2 * one_sided)
    clustered = mix_p_value(sample(700, 300, 10), sample(200, 300, 10))
    assert clustered == pytest.approx(2 * one_sided)
    slight = sample(70_000, 30_000), sample(67_000, 33_000)
    assert mix_p_value(*slight) < 1e-20
    assert mix_distance(*slight) == pytest.approx(0.03, abs=0.001)


@pytest.mark.parametrize("name", simulated.UPGRADES)
def test_a_real_upgrade_is_caught_at_once_through_noise(public_sets, name):
    assert simulated.caught(name, simulated.Noise(0.03), 40) >= 0.95


def test_few_simulated_years_have_a_false_alert(public_sets):
    """The canary and the top-ups run whole years. Traffic is slow to test, so a few checks spend
    its year's budget."""
    traffic = partial(simulated.traffic_year, checks=2)
    verdicts = partial(simulated.verdicts_year, checks=2)
    triggers = simulated.canary_year, traffic, simulated.top_up_year, verdicts
    assert_error_rate(partial(simulated.year_has_alert, np.random.default_rng(2), *triggers))


def test_a_judge_just_beyond_its_limit_on_changed_traffic_is_rarely_cleared():
    rng = np.random.default_rng(3)
    assert_error_rate(lambda: simulated.cleared_on_recent_traffic(rng, 0.205)[0])
    assert all(simulated.cleared_on_recent_traffic(rng, 0.05)[0] for _ in range(4))


def test_top_ups_catch_a_judge_far_beyond_its_limit():
    rng, far_beyond = np.random.default_rng(2), partial(simulated.top_up_year, false_pass=0.6)
    assert all(simulated.year_has_alert(rng, far_beyond) for _ in range(5))


def test_style_tells_zero_shot_from_retrieval_in_any_row_order(public_sets):
    sides = simulated.from_source("retrieval"), simulated.from_source("llm-zero-shot")
    (finding,) = simulated.style_changes(*sides)
    assert finding.stratum == {"answer_length": "short"}
    assert "end with a full stop more often" in finding.summary
    assert simulated.style_changes(*(side[::-1] for side in sides)) == [finding]


def test_style_is_quiet_on_random_halves_and_on_a_mere_change_of_mix(public_sets):
    assert not any(simulated.style_changes(*simulated.random_halves(seed)) for seed in range(8))
    first, second = simulated.random_halves(0)
    long = [item for item in second if item.fields["answer_length"] == "long"]
    assert not simulated.style_changes(first, long)


def test_the_test_of_numbers_is_exact():
    """Against every choice of which answer to each question is the new one."""
    answers = np.random.default_rng(0).integers(0, 5, (5, 4)) / 4
    p_values = []
    for choice in product(range(4), repeat=5):
        rolled = np.array([np.roll(row, steps) for row, steps in zip(answers, choice, strict=True)])
        p_values.append(moved_numbers(rolled[:, :3], rolled[:, 3]).p)
    for level in (0.02, 0.05, 0.2):
        assert 0 < np.mean(np.array(p_values) <= level) <= level


@pytest.mark.parametrize("change", ["up", "down", "scattered"])
def test_changed_numbers_are_caught_through_noise(change):
    rng = np.random.default_rng(1)
    answers = rng.random((200, 1)) + rng.normal(0, 0.03, (200, 4))
    answers[:, 3] += {"up": 0.03, "down": -0.03, "scattered": rng.normal(0, 0.08, 200)}[change]
    assert moved_numbers(answers[:, :3], answers[:, 3]).p < alert_level("verdicts", 0)
