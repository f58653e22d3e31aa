"""Rounds that stop where the labels look good must not flatter the judge."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.statistics.gate import ErrorRates, Replay
from benchmarks.statistics.labels_worlds import CRITERION, verdicts_of
from judgeops.calibration.estimates import estimate
from judgeops.gate.labels_needed import next_round
from judgeops.stats.sequential import Bets
from judgeops.stats.stopping_bias import elasticities


@pytest.mark.parametrize("rate", [0.03, 0.06, 0.1])
def test_weighing_the_errors_removes_the_bias_of_a_sample_that_a_bet_stopped(rate):
    """2,000 samples, each with a look after every ten trials. Their mean has an error of 2%."""
    errors = np.random.default_rng(0).random((2000, 600)) < rate
    looks = np.arange(10, 601, 10)
    won = Bets(0.2, 0.04).lead(errors.cumsum(axis=1)[:, looks - 1], looks) >= 0
    sizes = looks[np.where(won.any(axis=1), won.argmax(axis=1), -1)]
    sample, place = np.nonzero(np.arange(600) < sizes[:, None])
    error = errors[sample, place]
    plain = np.bincount(sample, error) / sizes
    factors = 1 + elasticities(sample, np.ones(len(sample)), error, plain, np.full(2000, 0.2))
    weights = np.minimum(factors, sizes[sample] / (place // 10 * 10 + 10))
    corrected = np.bincount(sample, weights * error) / np.bincount(sample, weights)
    assert plain.mean() < 0.8 * rate
    assert corrected.mean() == pytest.approx(rate, rel=0.08)


@pytest.fixture(scope="module")
def campaigns():
    """Eight judges with 8% false passes in each of 12 strata, labelled as `check` advises. The mean
    of their estimates has a standard error of 0.6 points."""
    found = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        world, rounds = ErrorRates(0.4, 0.08, 0.03, strata=12).world(rng, 12_000), []
        replay = Replay("v0")
        while replay.check(world.pool(rounds=rounds)).status == "undecided":
            rounds.append(replay.draw(world.pool(rounds=rounds), rng, next_round(replay.evidence)))
        found.append((world, rounds))
    return found


def overall(pool, judge=0):
    return estimate(pool, CRITERION, pool.versions[judge], "holdout").overall


def test_the_overall_figure_of_many_stopped_strata_is_not_too_low(campaigns):
    estimates = [overall(world.pool(rounds=rounds)) for world, rounds in campaigns]
    figures = [each.figure("false_pass") for each in estimates]
    plain = [each.uncorrected.figure("false_pass").value for each in estimates]
    assert np.mean(plain) < 0.07 < np.mean([figure.value for figure in figures]) < 0.095
    assert all(figure.low < 0.08 < figure.high for figure in figures)


def test_the_correction_rests_on_what_the_rounds_recorded(campaigns):
    """So neither new limits nor new verdicts of the guide can move another judge's figures."""
    world, rounds = campaigns[0]
    guide = world.columns.judges["v0"]
    before = overall(world.pool(rounds=rounds)).figure("false_pass")
    judges = {"v0": verdicts_of(1 - guide.values), "copy": guide}
    columns, settings = replace(world.columns, judges=judges), {"limits": {"false_pass": 0.5}}
    changed = replace(world, columns=columns, settings=settings).pool(rounds=rounds)
    assert overall(changed, judge=1).figure("false_pass") == before


def test_a_pool_that_ends_fully_labelled_has_its_plain_counts(campaigns):
    world, rounds = campaigns[0]
    passed = world.columns.judges["v0"].values[world.truth == 1] == 0
    figure = overall(world.pool(np.arange(12_000), rounds)).figure("false_pass")
    assert figure.value == pytest.approx(passed.mean())


def test_a_single_round_is_not_corrected(campaigns):
    world, rounds = campaigns[0]
    assert overall(world.pool(rounds=rounds[:1])).posterior.uncorrected is None
