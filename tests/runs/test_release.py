import json
import os

import numpy as np
import pytest
from scipy import stats

from benchmarks.statistics.scores import shipped
from judgeops import InputError, score
from judgeops.stats.means import mean_score
from tests.support.calibration import GOOD, answer, rows, store
from tests.support.judge_server import JudgeServer
from tests.support.judged_sets import calibrate, outputs
from tests.support.runs import release, row, run_of, saved

HALF = release(min_correctness=0.5)
GATED = {"default": {"correctness": ["correct"], "auxiliary": ["safe"]}} | release(
    min_correctness=0.5, never_violate=["safe"], max_retries=1
)


@pytest.mark.parametrize(
    ("run", "suite", "decision"),
    [
        (run_of(500), None, "undecided"),
        (run_of(500), release(margin=0.1), "undecided"),
        (run_of(70, 30), HALF, "ship"),
        (run_of(55, 45), HALF, "undecided"),
        (run_of(30, 70), HALF, "hold"),
        (run_of(4), HALF, "undecided"),
        (run_of(100, family="one"), HALF, "undecided"),
        ([*run_of(99), row("late", None)], HALF, "undecided"),
        ([*run_of(10, 89), row("late", None)], HALF, "hold"),
        (run_of(100, judge="gpt", role="evaluation"), HALF, "undecided"),
        (run_of(100, judge="human"), HALF, "ship"),
        (run_of(100, served_model="gpt"), HALF, "undecided"),
        (run_of(100, judge="pytest"), release(min_correctness=0.5, rules=["pytest"]), "ship"),
    ],
)
def test_the_call(run, suite, decision):
    assert score(run, suite).decision == decision


@pytest.mark.parametrize(
    ("last", "decision"),
    [
        ([row("z", 1), row("z", 1, "safe")], "ship"),
        ([row("z", 1), row("z", 0.9, "safe")], "hold"),
        ([row("z", None), row("z", 0, "safe")], "hold"),
        ([row("z", 1), row("z", None, "safe")], "undecided"),
        ([row("z", None, status="agent_failure")], "undecided"),
        (
            [row("z", None, status="invalid"), row("z", 0, "safe")]
            + [row("z", 1, each, attempt=2) for each in ("correct", "safe")],
            "hold",
        ),
    ],
)
def test_a_gate(last, decision):
    assert score(run_of(99) + run_of(99, criterion="safe") + last, GATED).decision == decision


@pytest.mark.parametrize(
    ("passes", "margin", "decision"),
    [(200, 0.05, "ship"), (200, None, "undecided"), (230, None, "ship"), (150, 0.05, "hold")],
)
def test_against_a_baseline(passes, margin, decision):
    found = score(run_of(passes, 300 - passes), release(margin=margin), baseline=run_of(200, 100))
    assert found.decision == decision


def test_leaving_out_the_baselines_judge_does_not_make_a_run_rule_graded():
    assert score(run_of(100), HALF, baseline=run_of(50, 50, judge="gpt")).decision == "undecided"


@pytest.mark.parametrize("size", [1, 2, 3, 5, 8, 13, 30, 100])
def test_a_borderline_run_ships_at_most_once_in_twenty(size):
    passes = np.arange(1, size + 1)
    lows = [mean_score(np.arange(size) < count, np.arange(size)).low for count in passes]
    assert stats.binom.sf(passes - 1, size, lows).max() <= 0.0500001


def test_nor_with_families_or_against_a_baseline():
    assert shipped(40, 0.8, 10, 200) <= 0.05
    assert shipped(30, 0.8, 1, 200, margin=0.05) <= 0.05


def test_a_model_graded_run_ships_only_on_a_fit_evaluation_judge(workspace):
    store(workspace, rows(**GOOD), judges=("cheap", "sealed"))
    sealed, tests = run_of(90, 10, judge="sealed"), run_of(100, criterion="tests")

    def call(run, **more):
        return score(run, HALF, "tickets", **more).decision

    assert call(sealed) == call(sealed + tests) == "ship"
    assert call(run_of(90, 10, judge="cheap")) == "undecided"
    assert call(sealed + run_of(100, criterion="tone", judge="other")) == "undecided"
    partly = [*sealed[:5], *run_of(90, 10)[5:]]
    assert (call(partly), call(partly, judge="sealed")) == ("undecided", "ship")
    assert call(run_of(90, 10), judge="sealed") == "ship"
    assert call(run_of(90, 10) + tests, judge="sealed") == "undecided"
    for run, more in ((run_of(90, 10), {}), (tests, {}), (sealed, {"judge": "cheap"})):
        with pytest.raises(InputError, match="judge"):
            call(run, **more)


def test_naming_a_judge_needs_its_set():
    with pytest.raises(InputError, match="--set"):
        score(run_of(100), HALF, judge="gpt")


def test_a_guessed_or_unfit_judge_ships_nothing(workspace):
    only = {"sealed": {"role": "evaluation"}}
    store(workspace, rows(**GOOD), judges=("sealed",), configured=only)
    assert score(run_of(90, 10), HALF, "tickets").decision == "undecided"
    store(workspace, rows(150, 150, 5, 60), judges=("sealed",), name="weak")
    found = score(run_of(95, 5, judge="sealed"), HALF, "weak")
    assert (found.decision, found.judges[0].status) == ("undecided", "unfit")


def test_register_grade_score_and_ship(any_workspace, home, cli, tmp_path):
    suite, source, run = (tmp_path / name for name in ("suite.toml", "outputs.jsonl", "run.csv"))
    suite.write_text("[release]\nmin_correctness = 0.55\ntrials = 2\n")
    source.write_text("".join(json.dumps(each) + "\n" for each in outputs(120)))
    registered = answer(cli("register", suite, "--json"))
    with JudgeServer(model="m-1") as server:
        server.configure(home)
        calibrate(any_workspace, server)
        answer(
            cli("grade", source, "--set", "tickets", "--judge", "sealed", "--out", run, "--json")
        )
    found = answer(cli("score", run, "--suite", suite, "--set", "tickets", "--json"))
    assert (found["decision"], found["pass_rate"]["value"]) == ("ship", pytest.approx(0.75))
    assert (found["suite"]["hash"], found["suite"]["registered"]) == (registered["hash"], True)
    [judge] = found["judges"]
    assert (judge["judge"], judge["role"], judge["status"]) == ("sealed", "evaluation", "fit")
    assert found["costs"] == {"counts": {}}


def test_a_suite_registered_late_or_changed_is_not_registered(cli, tmp_path):
    suite, run = tmp_path / "suite.toml", saved(tmp_path / "run.csv", run_of(30))
    suite.write_text("[release]\nmin_correctness = 0.5\n")
    os.utime(run, (1e9, 1e9))
    cli("register", suite)
    late = score(run, suite).suite
    assert late.registered_at and not late.registered
    assert score(run, release(min_correctness=0.4)).suite.registered_at is None
