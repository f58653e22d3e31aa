import numpy as np
import pytest
from scipy.stats import binom, norm

from judgeops.stats.sequential import Look, next_look, try_share

SCHEDULES = {
    "every label": range(1, 501),
    "rounds": [60, 120, 180, 240, 300, 375, 470, 590],
    "bursts": [n + extra for n in (20, 100, 400, 1500) for extra in range(6)],
}


def levels(schedule, risk):
    look = Look()
    return [(look := next_look(look, labels, risk)).level for labels in schedule]


@pytest.mark.parametrize("schedule", SCHEDULES.values(), ids=SCHEDULES)
def test_a_random_walk_crosses_within_the_risk_and_uses_much_of_it(schedule):
    """With 20,000 walks, a true rate of 5.5% fails with a chance of over 99%."""
    steps = np.sqrt(np.diff(schedule, prepend=0))
    walks = (np.random.default_rng(0).normal(size=(20_000, len(steps))) * steps).cumsum(axis=1)
    crossed = (walks / np.sqrt(schedule) > norm.isf(levels(schedule, 0.05))).any(axis=1)
    assert 0.02 < crossed.mean() <= 0.05


def test_twenty_versions_checked_after_every_label_are_wrongly_fit_at_most_5_percent():
    """By exact enumeration of the error counts of a judge whose error rate is the limit."""
    total = 0
    for earlier in range(20):
        undecided = np.ones(1)
        for labels, level in enumerate(levels(range(1, 501), 0.05 * try_share(earlier)), start=1):
            undecided = np.convolve(undecided, [0.8, 0.2])
            undecided[: int(binom.ppf(level, labels, 0.2))] = 0
        total += 1 - undecided.sum()
    assert 0.01 < total <= 0.05


def test_the_shares_of_any_number_of_tries_sum_to_less_than_one():
    assert sum(map(try_share, range(10_000))) < 1
    assert 3 * try_share(2, together=3) == pytest.approx(sum(map(try_share, (2, 3, 4))))


def test_looking_again_at_the_same_labels_is_free():
    look = next_look(Look(), 200, 0.025)
    assert next_look(look, 200, 0.025) == look
    assert next_look(look, 201, 0.025).level > look.level / 2
