import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, entropy

from judgeops.stats.confusion import MEASURES
from judgeops.stats.sample_size import (
    BinaryJudge,
    chance_after_pilot,
    chance_shown,
    size_for_chance,
)

LIMITS = {"false_pass": 0.2, "false_failure": 0.15, "kappa": 0.55}


def one(*values):
    return [np.array([value]) for value in values]


@pytest.mark.parametrize("failing", [0.1, 0.3, 0.5, 0.85])
def test_the_nearest_judge_is_the_one_that_a_search_of_all_tables_finds(failing):
    judge = BinaryJudge(*one(failing, 0.04, 0.03))
    passes = failing * 0.04 + (1 - failing) * 0.97
    wrong = failing * 0.04 / passes, (1 - failing) * 0.03 / (1 - passes)
    on_pass, on_fail = np.meshgrid(*[np.geomspace(1e-4, 0.999, 900)] * 2)
    tables = np.zeros((3, 3, *on_pass.shape))
    tables[:2, 0] = passes * (1 - on_pass), passes * on_pass
    tables[:2, 1] = (1 - passes) * on_fail, (1 - passes) * (1 - on_fail)
    even_split = sum(
        entropy(np.array([p, 1 - p])[:, None, None], np.array([q, 1 - q])) / 2
        for p, q in zip(wrong, (on_pass, on_fail), strict=True)
    )
    found = judge.split_information(*one(*LIMITS.values()))
    for row, (name, limit) in enumerate(LIMITS.items()):
        figure = MEASURES[name](tables.reshape(3, 3, -1)).reshape(on_pass.shape)
        beyond = figure <= limit if name == "kappa" else figure >= limit
        assert found[len(found) // 2, row, 0] == pytest.approx(even_split[beyond].min(), rel=0.02)


@given(st.floats(0.001, 0.999), st.floats(0.001, 0.25), st.floats(0.001, 0.25))
def test_the_implied_failing_share_gives_the_verdicts_back(fails, false_pass, false_failure):
    errors = one(false_pass, false_failure, 0.4)
    judge = BinaryJudge.at_most(BinaryJudge.failing_from(np.array([fails]), *errors), *errors)
    assert 1 - judge.passes == pytest.approx(fails)
    assert judge.false_pass <= false_pass and judge.false_failure <= false_failure


@pytest.mark.parametrize("errors", [4, 10, 16, 26])
def test_the_chance_after_a_pilot_is_that_of_its_posterior(errors):
    """Draw the true rate from Jeffreys's posterior, then 200 labels, and apply the test."""
    rng = np.random.default_rng(errors)
    seen = rng.binomial(200, rng.beta(errors + 0.5, 100 - errors + 0.5, 20_000))
    ratio = binom.logpmf(seen, 200, seen / 200) - binom.logpmf(seen, 200, 0.2)
    shown = ((seen < 40) & (ratio > 3.2)).mean()
    chance = chance_after_pilot(*one(errors / 100, 0.2, 100, 200), evidence=3.2)
    assert chance == pytest.approx(shown, abs=0.04)


def test_the_size_for_a_chance_has_that_chance():
    needed = np.array([40.0, 900.0])
    assert chance_shown(size_for_chance(0.9, needed, 4), needed, 4) == pytest.approx(0.9)
