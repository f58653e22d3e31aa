import doctest
import sys

import pytest

from judgeops.model.limit import Limit


@pytest.mark.parametrize(
    ("name", "below", "above"),
    [
        ("false_pass", "met", "broken"),
        ("false_failure", "met", "broken"),
        ("probes.length", "met", "broken"),
        ("kappa", "broken", "met"),
        ("coverage", "broken", "met"),
        ("rater_alpha", "broken", "met"),
    ],
)
def test_each_figure_has_its_direction(name, below, above):
    limit = Limit(name, 0.3)
    intervals = [(0.1, 0.2), (0.2, 0.4), (0.4, 0.5)]
    assert [limit.position(*interval) for interval in intervals] == [below, "open", above]
    assert limit.margin(0.5) == pytest.approx(0.2 if above == "met" else -0.2)
    assert limit.allows(0.1 + 0.2) and limit.allows(0.7 - 0.4)
    assert not limit.allows(None)


def test_the_examples_run():
    assert doctest.testmod(sys.modules[Limit.__module__]) == (0, 2)
