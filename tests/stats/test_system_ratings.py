"""Bradley-Terry, Nash averaging and cycles, against other implementations and worked examples."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from benchmarks.statistics.systems_worlds import tournament
from judgeops.stats.games import Games
from judgeops.stats.system_ratings import (
    bradley_terry,
    maximum_entropy_equilibrium,
    nash_averages,
)
from tests.support.power import assert_covers


def games_of(results, systems=None):
    """`results` has each pair's wins and losses."""
    rows = [(*pair, n < won) for pair, (won, lost) in results.items() for n in range(won + lost)]
    one, other, outcome = np.array(rows).T
    systems = systems or max(map(max, results)) + 1
    return Games.of(systems, one, other, outcome * 1.0, np.ones(len(one)), np.arange(len(one)))


def values(figures):
    return [figure.value for figure in figures]


def random_results(rng, systems):
    return {pair: tuple(rng.integers(1, 12, 2)) for pair in combinations(range(systems), 2)}


@pytest.mark.parametrize("seed", range(3))
def test_bradley_terry_is_the_weighted_logistic_regression_with_ties_as_halves(seed):
    rng = np.random.default_rng(seed)
    one, other = rng.integers(5, size=(2, 200))
    outcome, weight = rng.choice([0, 0.5, 1], 200), rng.uniform(1, 9, 200)
    x = np.eye(5)[one] - np.eye(5)[other]
    fit = LogisticRegression(C=1e12, fit_intercept=False, tol=1e-10).fit(
        np.vstack([x, x]),
        np.repeat([1, 0], 200),
        np.append(weight * outcome, weight * (1 - outcome)),
    )
    ratings = bradley_terry(Games.of(5, one, other, outcome, weight, np.arange(200) // 2))
    assert values(ratings) == pytest.approx(fit.coef_[0] - fit.coef_.mean(), abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_nash_averages_are_those_of_a_linear_programme(seed):
    results, payoffs = random_results(np.random.default_rng(seed), 6), np.zeros((6, 6))
    for (i, j), (won, lost) in results.items():
        payoffs[i, j] = logit((won + 1e-4 * (i + 2) * j) / (won + lost))
    payoffs -= payoffs.T
    mixture = linprog(np.zeros(6), payoffs, np.zeros(6), np.ones((1, 6)), [1]).x
    assert maximum_entropy_equilibrium(payoffs) == pytest.approx(mixture, abs=1e-6)


def test_of_many_equilibria_the_most_even_one_counts():
    """Two unbeaten systems draw. A third beats one of them, so that one gets a quarter at most."""
    payoffs = np.array([[0, 0, 1.0], [0, 0, -3], [-1, 3, 0]])
    assert maximum_entropy_equilibrium(payoffs) == pytest.approx([0.75, 0.25, 0], abs=1e-6)
    assert maximum_entropy_equilibrium(np.zeros((4, 4))) == pytest.approx([0.25] * 4)


@pytest.mark.parametrize("seed", range(4))
def test_entering_a_system_twice_moves_no_nash_average(seed):
    results = random_results(np.random.default_rng(seed), 5)
    del results[1, 3], results[0, 4]
    copy = {(i, 5): results[i, 2] for i in (0, 1)} | {(5, j): results[2, j] for j in (3, 4)}
    (before, mixture), (after, shared) = (
        nash_averages(games_of(r)) for r in (results, results | copy)
    )
    assert values(after) == pytest.approx([*values(before), before[2].value], abs=1e-6)
    assert shared[2] == shared[5] == pytest.approx(mixture[2] / 2)


def test_systems_that_never_met_did_not_draw():
    averages, mixture = nash_averages(games_of({(0, 1): (30, 10), (1, 2): (30, 10)}))
    assert values(averages) == pytest.approx([0, -np.log(3), -np.log(9)], abs=1e-6)
    assert mixture.tolist() == [1, 0, 0]


def test_a_system_that_never_loses_has_no_finite_rating_and_moves_no_other():
    games = games_of({(0, 1): (9, 0), (0, 2): (2, 0), (1, 2): (30, 10)}, systems=4)
    best, second, third, absent = bradley_terry(games)
    assert best.value is None and "won every comparison" in best.reason
    assert second.value - third.value == pytest.approx(np.log(3))
    assert absent.value is None and "no other system" in absent.reason
    assert nash_averages(games)[1].tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(("won", "lost", "shown"), [(40, 10, True), (6, 4, False), (3, 0, False)])
def test_a_cycle_is_shown_only_if_each_of_its_leads_is(won, lost, shown):
    results = {(0, 1): (40, 10), (1, 2): (40, 10), (2, 0): (won, lost), (0, 3): (9, 1)}
    ((cycle, p),) = games_of(results).cycles()
    assert cycle == [0, 1, 2] and (p < 0.05) == shown
    assert games_of(results | {(2, 0): (lost, won)}).cycles() == []


def test_the_intervals_cover_with_families_weights_and_ties():
    rng = np.random.default_rng(0)
    assert_covers(lambda: tournament(rng, (0, 0.2, 1), 90, copies=3, ties=0.3))


@pytest.mark.parametrize("seed", range(4))
def test_a_copy_that_beats_its_original_by_chance_moves_no_other_average(seed):
    results = random_results(np.random.default_rng(seed), 5)
    del results[1, 3], results[0, 4]
    copy = {(i, 5): results[i, 2] for i in (0, 1)} | {(5, j): results[2, j] for j in (3, 4)}
    before, after = (
        values(nash_averages(games_of(r))[0]) for r in (results, results | copy | {(5, 2): (6, 4)})
    )
    assert [after[n] for n in (0, 1, 5, 3, 4)] == pytest.approx(before, abs=1e-4)


def test_an_equilibrium_among_many_systems_is_beaten_by_none():
    payoffs = np.random.default_rng(0).normal(size=(60, 60))
    mixture = maximum_entropy_equilibrium(payoffs - payoffs.T)
    assert mixture.sum() == pytest.approx(1) and ((payoffs - payoffs.T) @ mixture).max() < 1e-7
