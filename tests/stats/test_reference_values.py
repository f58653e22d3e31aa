"""Worked examples whose answers follow from a textbook formula."""

import numpy as np
import pytest

import judgeops
from judgeops.stats.drift.shift import Shares, mix_p_value


def test_46_of_50_falling_to_39_of_50_could_be_chance():
    def sample(count):
        return Shares.of((np.arange(50) < count).astype(np.int32), 2, np.arange(50))

    assert mix_p_value(sample(46), sample(39)) == pytest.approx(0.0905, abs=5e-5)


@pytest.mark.parametrize(("flips", "read_as"), [(8, 0.0672), (22, 0.0448)])
def test_a_judge_that_flips_verdicts_shrinks_a_gap_of_8_points(flips, read_as):
    def outputs(system, passes):
        for human, other, hundreds in (("pass", "fail", passes), ("fail", "pass", 25 - passes)):
            for n in range(100 * hundreds):
                judge = other if n % 100 < flips else human
                yield {"system": system, "human": human, "judge": judge}

    report = judgeops.calibrate([*outputs("old", 15), *outputs("new", 17)], disagreements=0)
    old, new = sorted(report.rankings[0].systems, key=lambda each: each.people.value)
    assert new.people.value - old.people.value == pytest.approx(0.08)
    assert new.judge.value - old.judge.value == pytest.approx(read_as)
