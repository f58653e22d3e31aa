"""Ship and better need complete evidence, and do not depend on who asks."""

import csv
import itertools

import pytest
from pytest import approx

from judgeops import compare, score
from judgeops.access import OPERATOR
from judgeops.model.records import Contents, Label
from judgeops.sets.importing import import_contents
from tests.support.calibration import GOOD, answer, rows, store
from tests.support.runs import own_run, release, row, run_of
from tests.support.sets import definition
from tests.support.web import client

CORRECT = {"correctness": ["correct"]}
TERMS = release(min_correctness=0.5, margin=0.1)
SUITES = {
    "terms alone": TERMS,
    "a default": {"default": CORRECT} | TERMS,
    "some tasks": {"tasks": {"t0": CORRECT}, "default": CORRECT} | TERMS,
    "every task": {"tasks": {f"t{n}": CORRECT for n in range(100)}} | TERMS,
}


def asked(workspace, role, path, **body):
    url = f"/api/v1/{path}?spend_try=true"
    reply = client(workspace, role).post(url, json={"set": "tickets"} | body)
    assert reply.status_code == 200, reply.json
    return reply.json


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_half_of_a_baselines_tasks_ship_nothing(suite):
    baseline = run_of(80, 20)
    half = score(run_of(50), suite, baseline=baseline)
    assert (half.decision, half.correctness.value, half.coverage.value) == ("undecided", None, 0.5)
    assert "50 absent" in half.finding
    assert compare(baseline, run_of(50), suite=suite).decision == "undecided"
    assert score(run_of(100), suite, baseline=baseline).decision == "ship"


def test_nor_do_fewer_trials_or_criteria_than_the_baseline_has():
    for more in (run_of(80, 20, trial=2), run_of(80, 20, criterion="tested", trial=1)):
        baseline = run_of(80, 20, trial=1) + more
        assert score(run_of(100, trial=1), TERMS, baseline=baseline).decision == "undecided"


def test_a_gate_must_be_judged_in_every_task():
    suite = release(min_correctness=0.5, never_violate=["safe"])
    assert score([*run_of(100), row("t0", "pass", "safe")], suite).decision == "undecided"
    assert score(run_of(100) + run_of(100, criterion="safe"), suite).decision == "ship"


def test_an_unresolved_baseline_cannot_hide_a_loss():
    baseline = run_of(100)
    assert score(run_of(70, 30), TERMS, baseline=baseline).decision == "hold"
    baseline[70:] = [each | {"verdict": None} for each in baseline[70:]]
    assert score(run_of(70, 30), TERMS, baseline=baseline).decision == "undecided"


def test_a_gain_on_the_tasks_that_were_kept_is_not_better():
    baseline = run_of(0, 30) + run_of(70, prefix="dropped")
    assert compare(baseline, run_of(30)).comparisons[0].outcome == "too_few_tasks"


def test_a_result_is_true_only_for_ship_or_better():
    runs = (run_of(90, 10), run_of(55, 45), run_of(10, 90))
    assert [bool(score(run, TERMS)) for run in runs] == [True, False, False]
    assert [bool(compare(runs[1], run)) for run in runs] == [True, False, False]
    assert [bool(compare(runs[1], run).comparisons[0]) for run in runs] == [True, False, False]
    assert not compare(runs[1], runs[0], suite=release(trials=2))


def test_a_developer_is_not_told_that_the_worse_system_is_better(public_sets, workspace, cli):
    answer(cli("import", public_sets / "nq301", "--json"))
    few, zero = (
        {"rows": list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))}
        for path in sorted((public_sets / "nq301/runs").glob("*-shot.csv"))
    )
    lead, developer = (
        asked(workspace, role, "compare", set="nq301", baseline=few, candidates=[zero])
        for role in ("lead", "developer")
    )
    assert lead["comparisons"][0]["corrected_difference"]["value"] == approx(-14 / 300)
    [paired] = developer["comparisons"]
    assert (paired["outcome"], paired["corrected_difference"]["value"]) == ("undecided", None)
    assert developer["winner"] is None and "Ask a lead" in developer["finding"]


@pytest.mark.parametrize("named", [{}, {"system": "agent"}])
@pytest.mark.parametrize("calibration", [None, "tickets"])
def test_error_rates_from_other_outputs_rank_nothing(workspace, calibration, named):
    store(workspace, rows(**GOOD, system="agent"))
    low, high = (run_of(passes, 300 - passes, judge="cheap", **named) for passes in (150, 220))
    for runs, seems in (((low, high), "better"), ((high, low), "worse")):
        result = compare(*runs, set=calibration)
        [paired] = result.comparisons
        assert (paired.outcome, paired.assumed_outcome, result.winner) == ("undecided", seems, None)
        assert "can reverse a difference" in result.finding
    assert score(low, release(margin=0.02), calibration, baseline=high).decision == "hold"


def test_a_model_that_grades_only_an_auxiliary_criterion_blocks_no_ranking():
    suite = {"default": CORRECT | {"auxiliary": ["tone"]}}
    runs = (run_of(n, 100 - n) + run_of(100, criterion="tone", judge="j") for n in (50, 80))
    assert compare(*runs, suite=suite).comparisons[0].outcome == "better"


@pytest.mark.parametrize("judge", ["cheap", "sealed"])
@pytest.mark.parametrize("holdout", [1.0, 0.7])
def test_every_role_gets_the_same_call_or_none(workspace, judge, holdout):
    """The judge is fit overall, but passes most wrong answers of the system `sly`."""
    plain, sly = rows(800, 800, 8, 8, system="plain"), rows(50, 50, 0, 40, system="sly")
    store(workspace, plain + sly, judges=("cheap", "sealed"), holdout=holdout)
    by_id = [
        each | {"task": f"t{n}"} for n, each in enumerate(own_run(plain + sly, judge)[len(plain) :])
    ]
    by_system = run_of(90, 10, judge=judge, system="sly")
    calls = set()
    for run, least in itertools.product((by_id, by_system), (0.7, 0.2)):
        body = {"run": {"rows": run}, "suite": release(min_correctness=least)}
        lead, developer = (
            asked(workspace, role, "score", **body)["decision"] for role in ("lead", "developer")
        )
        assert developer in (lead, "undecided")
        calls.add(lead)
    assert "hold" in calls and ("ship" in calls) == (judge == "sealed")


def test_a_developer_can_ship_outputs_that_the_set_does_not_hold(workspace):
    store(workspace, rows(**GOOD), judges=("sealed",))
    run = [each | {"item_id": each["task"]} for each in run_of(90, 10, judge="sealed")]
    baseline = {"rows": run_of(70, 30, judge="sealed")}
    body = {"run": {"rows": run}, "baseline": baseline, "suite": release(margin=0.02)}
    assert asked(workspace, "developer", "score", **body)["decision"] == "ship"


def test_a_developer_gets_no_error_rates_of_a_handful_of_labels(workspace):
    unlabelled = [{"human": None, "judge": "pass"}] * 50
    store(workspace, rows(2, 2, 0, 1) + unlabelled)
    body = {"run": {"rows": run_of(9, 1, judge="cheap")}}
    lead, developer = (asked(workspace, role, "score", **body) for role in ("lead", "developer"))
    assert lead["judges"][0]["false_pass"]["count"] == 1
    assert developer["judges"][0]["false_pass"]["value"] is None
    assert "Ask a lead" in developer["pass_rate"]["reason"]


def test_verdicts_on_an_earlier_question_correct_nothing(workspace):
    store(workspace, rows(**GOOD))
    reworded = definition(holdout=1.0, criteria={"correct": {"question": "Is it polite?"}})
    labels = [Label(f"i{n}", "correct", "ann", "pass" if n < 150 else "fail") for n in range(300)]
    import_contents(workspace, OPERATOR, Contents(reworded, labels=labels), labels_stand=False)
    result = score(run_of(90, 10, judge="cheap"), TERMS, "tickets")
    assert result.stale and (result.pass_rate.value, result.decision) == (None, "undecided")
