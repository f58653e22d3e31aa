"""Thin and unlabelled strata widen a corrected pass rate's interval, and do not block it."""

import pytest
from pytest import approx

from benchmarks.statistics.scores import THIN_CASES
from judgeops import compare, score
from judgeops.access import OPERATOR
from judgeops.files.runs import read_run
from judgeops.runs.correction import ASK_A_LEAD
from judgeops.runs.scoring import Terms, compare_runs
from judgeops.runs.stored import stored_terms
from tests.support.calibration import DEVELOPER, rows, store
from tests.support.power import assert_covers
from tests.support.runs import own_run, run_of

LARGE = rows(100, 100, 10, 10)


def unlabelled(count, topic):
    return [{"human": None, "judge": ("pass", "fail")[n % 2], "topic": topic} for n in range(count)]


def tasks(passes, fails, topic="a", **columns):
    return run_of(passes, fails, prefix=topic, judge="cheap", topic=topic, **columns)


def compared(actor, workspace, before, after, name="tickets"):
    terms = stored_terms(workspace, actor, Terms(margin=0.02), name, None)
    return compare_runs(read_run(before), [read_run(after)], terms)


def test_an_unlabelled_stratum_that_the_run_lacks_changes_nothing(workspace):
    store(workspace, LARGE + unlabelled(300, "new"))
    found = score(tasks(70, 30), set="tickets").pass_rate
    assert (found.value, found.reason) == (approx((0.7 - 0.1) / 0.8), None)
    assert found.high - found.low < 0.3


def test_an_unlabelled_stratum_counts_at_its_worst_and_is_named(workspace):
    store(workspace, LARGE + unlabelled(300, "new"))
    found = score(tasks(420, 180) + tasks(400, 0, "new"), set="tickets")
    figure = found.pass_rate
    assert figure.value == approx(0.75) and "40.0%" in figure.reason
    assert figure.low < 0.6 * 0.75 and figure.high > 0.6 * 0.75 + 0.4
    assert "on the 60% of the run" in found.finding
    assert any("topic is new" in note for note in found.notes)
    assert score(tasks(28, 12) + tasks(60, 0, "new"), set="tickets").pass_rate.value is None


def test_unresolved_verdicts_and_a_judge_near_chance_still_block_beyond_a_quarter(workspace):
    store(workspace, LARGE + rows(50, 50, 25, 25, topic="chance"))
    unresolved = [each | {"task": f"u{n}", "verdict": None} for n, each in enumerate(tasks(30, 0))]
    for rest in (unresolved, tasks(15, 15, "chance")):
        assert score(tasks(49, 21) + rest, set="tickets").pass_rate.value is None


def test_a_run_without_strata_allows_for_the_sets_unlabelled_one(workspace):
    store(workspace, LARGE, name="whole")
    store(workspace, LARGE + unlabelled(50, "new"))
    whole, found = (
        score(run_of(700, 300, judge="cheap"), set=name) for name in ("whole", "tickets")
    )
    assert found.pass_rate.value == approx(0.75)
    assert found.pass_rate.low < whole.pass_rate.low and found.pass_rate.high > whole.pass_rate.high
    assert any("'new'" in note for note in found.notes)


def test_own_labels_are_kept_beside_an_unlabelled_stratum(workspace):
    table = rows(150, 50, 10, 20) + unlabelled(100, "new")
    store(workspace, table)
    found = score(own_run(table), set="tickets")
    assert (found.judges[0].evidence, found.pass_rate.value) == ("own", approx(0.75))
    assert found.pass_rate.low < 150 / 300 and found.pass_rate.high > 250 / 300


def test_own_labels_do_not_stand_for_many_small_strata_that_all_lack_labels(workspace):
    table = rows(70, 30, 3, 3) + unlabelled(250, "a")
    table += [row for n in range(15) for row in unlabelled(10, f"t{n}")]
    store(workspace, table)
    figure = score(own_run(table), set="tickets").pass_rate
    assert "30.0%" in figure.reason and figure.high - figure.low > 0.3


def test_tiny_strata_share_their_own_rates_for_every_role(workspace):
    tiny = [row for n in range(12) for row in rows(2, 2, 0, n % 2, topic=f"t{n}")]
    store(workspace, LARGE + tiny)
    runs = tasks(70, 30, "t0"), tasks(85, 15, "t0")
    lead, developer = (compared(actor, workspace, *runs) for actor in (OPERATOR, DEVELOPER))
    assert lead == developer
    assert [each.pass_rate.value for each in lead.scores] == approx([0.45 / 0.75, 0.6 / 0.75])
    assert any("Thin strata are pooled" in note and "t0" in note for note in lead.scores[0].notes)


def test_a_developer_gets_figures_that_cannot_be_subtracted_down_to_a_tiny_stratum(workspace):
    """Both sets have the same total, so a developer must not be able to tell them apart."""
    store(workspace, rows(100, 100, 10, 10) + rows(2, 2, 0, 2, topic="tiny"))
    store(workspace, rows(100, 100, 10, 12) + rows(2, 2, 0, 0, topic="tiny"), name="other")
    runs = tasks(60, 40) + tasks(3, 0, "tiny"), tasks(70, 30) + tasks(3, 0, "tiny")
    one, other = (compared(DEVELOPER, workspace, *runs, name) for name in ("tickets", "other"))
    youden = 1 - 12 / 102 - 10 / 102
    for found in (one, other):
        assert found.scores[1].pass_rate.value == approx((0.7 - 12 / 102) / youden)
        assert found.comparisons[0].corrected_difference.value == approx(0.1 / youden)
        assert found.scores[1].decision == "undecided" and ASK_A_LEAD in found.scores[1].reasons
    assert one.scores[1].pass_rate == other.scores[1].pass_rate
    assert compare(*runs, set="tickets").scores[1].pass_rate.value == approx(0.75)


def test_a_developer_gets_the_first_fields_rates_where_a_cell_is_tiny(workspace):
    table = rows(98, 98, 10, 8, size="long") + rows(2, 2, 0, 2, size="short")
    store(workspace, table + rows(50, 50, topic="b", size="short"), strata=["topic", "size"])
    runs = tasks(60, 40, size="long"), tasks(70, 30, size="long")
    assert compared(DEVELOPER, workspace, *runs).scores[1].pass_rate.value == approx(0.75)


@pytest.mark.parametrize("case", THIN_CASES, ids=lambda case: case.name)
def test_intervals_cover_where_thin_strata_err_differently(case):
    trials = case.trials()
    assert_covers(lambda: next(trials))
