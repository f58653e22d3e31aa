"""The simulation tests can fail: their assertions catch the faults that they claim to."""

import random

import pytest

from tests.support.power import assert_covers, assert_error_rate


def share_of_passes(assertion, chance, runs=1000):
    rng, passes = random.Random(0), 0
    for _ in range(runs):
        try:
            assertion(lambda: rng.random() < chance)
            passes += 1
        except AssertionError:
            pass
    return passes / runs


@pytest.mark.parametrize(
    ("assertion", "sound", "faulty"), [(assert_covers, 0.93, 0.85), (assert_error_rate, 0.05, 0.1)]
)
def test_a_faulty_method_fails_and_a_sound_one_passes(assertion, sound, faulty):
    assert share_of_passes(assertion, faulty) <= 0.06
    assert share_of_passes(assertion, sound) >= 0.998
