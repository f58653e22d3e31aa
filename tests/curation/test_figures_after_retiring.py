"""Simulated rounds from before a retirement estimate the remaining pool."""

from dataclasses import replace

import numpy as np

from benchmarks.statistics.labels_worlds import CRITERION, Recipe, next_round
from judgeops.calibration.estimates import estimate
from judgeops.model.identity import now
from judgeops.model.retired_items import RetiredItems
from judgeops.stats.removal import outcome_codes, takes_errors
from tests.support.power import assert_covers, assert_error_rate

SIZE, NONE = 2000, np.zeros(0, dtype=np.int32)


def retirement_trial(rng):
    """By figure and design: the estimate, and the truth in the remaining pool and in all of it."""
    world = Recipe().world(rng, SIZE)
    pool = world.pool()
    version, scale = pool.versions[0], pool.labels[CRITERION].scale
    good, passed = (it == scale.code("pass") for it in (world.truth, pool.verdicts(version).values))
    # Old traffic had more bad answers, and the judge passed more of them.
    old = rng.random(SIZE) < np.where(good, 0.3, np.where(passed, 0.7, 0.5))
    retired = [RetiredItems("", now(), "", "", False, np.flatnonzero(old), NONE)]
    rounds = [next_round(pool, rng, "strata", 150)]
    rounds.append(next_round(world.pool(rounds=rounds), rng, "false-pass", 150))
    earlier = replace(world.pool(rounds=rounds), retirements=retired)
    rounds.append(next_round(earlier, rng, "strata", 80))
    assert not old[rounds[-1].drawn].any()
    both = replace(world.pool(rounds=rounds), retirements=retired)

    def truths(among):
        return {
            "false_pass": passed[among & ~good].mean(),
            "false_failure": 1 - passed[among & good].mean(),
            "pass_rate": good[among].mean(),
        }

    return {
        (design, name): (estimate(state, CRITERION, version).overall.figure(name), truth)
        for design, state in (("earlier rounds", earlier), ("and a later one", both))
        for name, truth in truths(~old).items()
    }


def test_estimates_follow_the_remaining_pool_and_intervals_cover():
    rng, errors = np.random.default_rng(5), {}

    def trial():
        found = retirement_trial(rng)
        for key, (figure, truth) in found.items():
            errors.setdefault(key, []).append(figure.value - truth)
        return {key: it.low <= truth <= it.high for key, (it, truth) in found.items()}

    assert_covers(trial)
    for key, misses in errors.items():
        assert abs(np.mean(misses)) < 3.5 * np.std(misses) / np.sqrt(len(misses)), key


def test_a_removal_that_ignores_errors_is_seldom_taken_for_a_choice():
    rng = np.random.default_rng(6)

    def trial():
        verdicts = rng.integers(2, size=300)
        wrong = rng.random(300) < np.where(verdicts, 0.05, 0.25)
        # It may well follow the verdict, as the rounds of one period do.
        leaving = rng.random(300) < np.where(verdicts, 0.2, 0.5)
        return takes_errors([(outcome_codes(verdicts, wrong, verdicts >= 0), leaving)])

    assert_error_rate(trial)
