import pytest
from scipy.stats import binomtest

import judgeops
from judgeops.access import OPERATOR
from judgeops.holdout.report import report_set
from tests.support.calibration import DEVELOPER, add, rows, store, verdicts_of


def test_a_judge_that_reverses_two_systems_is_caught():
    table = rows(150, 50, 40, 0, system="terse") + rows(120, 80, 0, 50, system="wordy")
    found = judgeops.calibrate(table, human="human", judge="judge")
    (ranking,) = found.rankings
    assert (ranking.same_order, ranking.reversed) == (False, [("terse", "wordy")])
    scores = [(each.people.value, each.judge.value, each.error.value) for each in ranking.systems]
    assert scores == [pytest.approx((0.75, 0.55, -0.2)), pytest.approx((0.6, 0.85, 0.25))]
    assert ranking.systems[1].false_pass.value == pytest.approx(50 / 80)
    assert ranking.finding in found.findings


def test_a_win_rate_counts_both_sides_of_a_pair_and_half_of_each_tie():
    def pairs(count, first, second, human, judge):
        return [{"system": first, "system_b": second, "human": human, "judge": judge}] * count

    table = pairs(30, "x", "y", "a", "a") + pairs(10, "y", "x", "a", "b")
    table += pairs(10, "y", "x", "tie", "tie")
    (ranking,) = judgeops.calibrate(table, human="human", judge="judge").rankings
    first, second = ranking.systems
    assert (first.system, first.items, ranking.same_order) == ("x", 50, True)
    assert (first.people.value, first.judge.value) == pytest.approx((0.7, 0.9))
    assert (second.people.value, second.judge.value) == pytest.approx((0.3, 0.1))


def two_systems(workspace):
    """People, and the evaluation judge, see no gain where the development judge sees 25 points."""
    table = rows(100, 100, system="old") + rows(100, 100, 0, 50, system="new")
    store(workspace, table)
    add(workspace, verdicts=verdicts_of([{"judge": row["human"]} for row in table], "sealed"))


def test_a_gain_that_only_the_development_judge_sees_is_pointed_out(workspace):
    two_systems(workspace)
    findings = report_set(workspace, OPERATOR, "tickets").findings
    assert any("new gains 25.0 points over old" in f and "but not on" in f for f in findings)


def test_a_developer_gets_no_holdout_figures_by_an_undeclared_system(workspace):
    two_systems(workspace)
    found = report_set(workspace, DEVELOPER, "tickets")
    assert found.rankings == []
    assert not any("gains" in each for each in found.findings)


@pytest.mark.parametrize(("flips", "gap"), [(0.08, 0.0672), (0.22, 0.0448)])
def test_a_noisy_judge_shrinks_a_true_gap_of_8_points(flips, gap):
    def system(name, passes):
        sizes = (passes, 2500 - passes)
        return rows(*sizes, *(round(size * flips) for size in sizes), system=name)

    table = system("x", 2000) + system("y", 1800)
    better, worse = judgeops.calibrate(table, human="human", judge="judge").rankings[0].systems
    assert better.people.value - worse.people.value == pytest.approx(0.08)
    assert better.judge.value - worse.judge.value == pytest.approx(gap)


def test_a_pair_shown_in_both_orders_counts_once_in_a_win_rate():
    def win_rate(table):
        found = judgeops.calibrate(table, human="human", judge="judge")
        people = found.rankings[0].systems[0].people
        return people.value, people.low, people.high

    def pairs(first, second, winners):
        sides = {"system": first, "system_b": second}
        return [sides | {"family": n, "human": w, "judge": w} for n, w in enumerate(winners)]

    once = pairs("x", "y", "a" * 70 + "b" * 30)
    twice = once + pairs("y", "x", "b" * 70 + "a" * 30)
    assert win_rate(twice) == pytest.approx(win_rate(once), abs=0.015)
    assert win_rate(twice[::-1]) == win_rate(twice)


@pytest.mark.parametrize("wins", [55, 59, 63, 70])
def test_a_lead_between_two_rivals_may_be_chance_when_the_sign_test_says_so(wins):
    sides = {"system": "x", "system_b": "y", "judge": "b"}
    table = [sides | {"human": winner} for winner in "a" * wins + "b" * (100 - wins)]
    (ranking,) = judgeops.calibrate(table, human="human", judge="judge").rankings
    assert ("may be chance" in ranking.finding) == (binomtest(wins, 100).pvalue > 0.05)


@pytest.mark.parametrize("label", [None, "a"])
def test_a_systems_pairs_against_itself_leave_its_win_rate_alone(label):
    rivals = [{"system": "x", "system_b": "y", "human": w, "judge": w} for w in "aaab" * 25]
    own = [{"system": s, "system_b": s, "human": label, "judge": "a"} for s in "xz" * 50]
    (ranking,) = judgeops.calibrate(rivals + own, human="human", judge="judge").rankings
    assert [(each.system, each.items) for each in ranking.systems] == [("x", 100), ("y", 100)]
    people = ranking.systems[0].people
    wilson = binomtest(75, 100).proportion_ci(method="wilson")
    assert (people.value, people.low, people.high) == pytest.approx((0.75, *wilson), abs=0.02)
