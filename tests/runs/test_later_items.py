"""Labels correct only what they could have been drawn from, and nothing counts twice."""

import pytest
from pytest import approx

from judgeops import compare, score
from judgeops.access import OPERATOR
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.sets.importing import import_contents
from tests.support.calibration import GOOD, rows, store
from tests.support.runs import own_run, release, run_of
from tests.support.sets import definition


def traffic(passed, failed, **fields):
    verdicts = ["pass"] * passed + ["fail"] * failed
    return [{"human": None, "judge": verdict, **fields} for verdict in verdicts]


def figures(result):
    [judge] = result.judges
    return result.decision, result.pass_rate, judge.false_pass, judge.evidence, judge.own_labels


def test_unlabelled_traffic_changes_no_correction(workspace):
    """The judge passes 35% of wrong answers, so a run that it passes at 72% passes at 60%."""
    labelled = rows(1200, 300, 40, 105)
    store(workspace, labelled, judges=("sealed",))
    run, suite = run_of(720, 280, judge="sealed", topic="a"), release(min_correctness=0.7)
    baseline = run_of(650, 350, judge="sealed", topic="a")

    def answers():
        [paired] = compare(baseline, run, set="tickets").comparisons
        return figures(score(run, suite, "tickets")), paired

    before = answers()
    assert (before[0][0], before[0][1].value) == ("hold", approx(0.6))
    later = traffic(1400, 1600) + traffic(2, 1, topic="new", system="s")
    store(workspace, later, judges=("sealed",), start=len(labelled))
    assert answers() == before


@pytest.mark.parametrize("own_labels", [0, 100])
def test_nor_does_importing_the_runs_own_outputs(workspace, own_labels):
    labelled = rows(100, 100, 5, 30, topic="b") + rows(50, 50, 5, 15)
    later = traffic(300, 100)
    run = own_run(labelled + later)[len(labelled) - own_labels :]
    store(workspace, labelled)
    before = score(run, set="tickets")
    store(workspace, later, start=len(labelled))
    assert figures(score(run, set="tickets")) == figures(before)


def test_own_labels_do_not_speak_for_outputs_that_came_later(workspace):
    """Of the labelled outputs that the judge passes, 90% are right, since few are wrong at all.
    The later ones are far worse, and its error rates show it."""
    labelled, later = rows(360, 100, 0, 40), traffic(312, 288)
    store(workspace, labelled)
    store(workspace, later, start=len(labelled))
    result = score(own_run(labelled + later), set="tickets")
    right_later = 600 * (312 / 600 - 0.4) / 0.6
    assert result.pass_rate.value == approx((360 + right_later) / 1060)
    assert result.judges[0].evidence == "borrowed"


def test_later_outputs_count_once_they_have_labels(workspace):
    labelled, later = rows(**GOOD), rows(20, 40, 0, 20) + traffic(200, 100)
    store(workspace, labelled)
    store(workspace, later, start=len(labelled))
    result = score(own_run(labelled + later)[len(labelled) :], set="tickets")
    assert (result.judges[0].evidence, result.pass_rate.value) == ("own", approx(120 / 360))


@pytest.mark.parametrize("column", ["Input", "item_id"])
def test_tasks_that_share_an_input_or_an_output_are_one_family(column):
    suite, once = release(min_correctness=0.6), score(run_of(15, 5)).correctness
    copies = [each | {column: f"q{n // 10}"} for n, each in enumerate(run_of(150, 50))]
    result = score(copies, suite)
    assert (result.families, result.decision) == (20, "undecided")
    interval = result.correctness
    assert (interval.low, interval.high) == approx((once.low, once.high), abs=0.01)
    independent = [each | {"family": each["task"]} for each in copies]
    assert score(independent, suite).decision == "ship"


@pytest.mark.parametrize("text", ["", "Write a poem."])
def test_an_empty_input_or_one_that_all_share_relates_nothing(text):
    assert score(run_of(80, 20, input=text)).families == 100


def test_long_inputs_are_compared_in_full():
    run = [each | {"input": "rules " * 500 + str(n % 4)} for n, each in enumerate(run_of(40))]
    assert score(run).families == 4


def test_outputs_that_are_a_family_in_the_set_are_one_in_the_run(workspace):
    table = rows(100, 100, 5, 5)
    items = [Item(f"i{n}", f"question {n // 10}", f"answer {n}") for n in range(200)]
    labels = [Label(f"i{n}", "correct", "ann", each["human"]) for n, each in enumerate(table)]
    verdicts = [Verdict(f"i{n}", "correct", "cheap", each["judge"]) for n, each in enumerate(table)]
    declared = definition(holdout=1.0, strata=[])
    import_contents(workspace, OPERATOR, Contents(declared, items, labels, verdicts))
    result = score(own_run(table), set="tickets")
    assert result.families == 20 and result.pass_rate.low < 0.35
