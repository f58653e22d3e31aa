import doctest
import random

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from judgeops import InputError, _scoring, compare, score
from judgeops.stats.means import expected_best, mean_score
from tests.support.calibration import answer
from tests.support.files import SAMPLES
from tests.support.runs import release, row, run_of, saved, scored

TASK = {"default": {"correctness": ["correct"], "auxiliary": ["style"]}}


def test_the_docstrings_example_runs():
    assert doctest.testmod(_scoring) == (0, 2)


SUITE = """
[tasks]
refund = { correctness = ["amount", "policy"], auxiliary = ["privacy", "tone"] }
summary = { correctness = ["facts", "names", "length"], auxiliary = ["privacy", "tone"] }
travel = { correctness = ["date", "route", "seat", "fare"], auxiliary = ["privacy"] }

[release]
never_violate = ["privacy"]
"""


@pytest.mark.parametrize(
    ("policy", "correctness", "complete"),
    [("fail", (1 / 2 + 1 + 3 / 4) / 3, 1 / 3), ("pass", (1 + 1 + 3 / 4) / 3, 2 / 3)],
)
def test_a_violated_gate_holds_the_release(cli, tmp_path, policy, correctness, complete):
    verdicts = {
        "refund": {"amount": "pass", "policy": policy, "privacy": "pass", "tone": "pass"},
        "summary": dict.fromkeys(["facts", "names", "length", "privacy"], "pass")
        | {"tone": "fail"},
        "travel": {
            "date": "pass",
            "route": "pass",
            "seat": "fail",
            "fare": "pass",
            "privacy": "fail",
        },
    }
    rows = [row(task, verdicts[task][name], name) for task in verdicts for name in verdicts[task]]
    suite = tmp_path / "suite.toml"
    suite.write_text(SUITE, encoding="utf-8")
    result = answer(cli("score", saved(tmp_path / "run.csv", rows), "--suite", suite, "--json"), 1)
    figures = {"correctness": result["correctness"], "complete": result["complete_tasks"]}
    figures |= result["auxiliary"]
    assert {name: figure["value"] for name, figure in figures.items()} == approx(
        {"correctness": correctness, "complete": complete, "tone": 1 / 2, "privacy": 2 / 3}
    )
    first = result["failed_checks"][0]
    assert (result["decision"], first["task"], first["criterion"]) == ("hold", "travel", "privacy")


def test_missing_judgments_leave_only_a_provisional_score(cli, tmp_path):
    rows = run_of(9, 3) + [row(f"missing{n}", "") for n in range(8)]
    result = answer(cli("score", saved(tmp_path / "run.csv", rows), "--json"), 3)
    assert result["correctness"]["value"] is result["complete_tasks"]["value"] is None
    assert [result["provisional"][key] for key in ("value", "low", "high")] == approx(
        [9 / 12, 9 / 20, 17 / 20]
    )
    assert (result["coverage"]["value"], result["decision"]) == (12 / 20, "undecided")


@pytest.mark.parametrize(("k", "some", "every"), [(2, 0.7, 0.1), (5, 1, 0), (6, None, None)])
def test_repeats(k, some, every):
    """Two of five trials are complete: both in one of the ten pairs, and neither in three."""
    trials = ["pass pass", "pass fail", "pass pass", "fail fail", "fail pass"]
    rows = [
        row("refund", verdict, criterion, trial=trial)
        for trial, verdicts in enumerate(trials, 1)
        for criterion, verdict in zip(("amount", "policy"), verdicts.split(), strict=True)
    ]
    result = score(rows, k=k)
    assert (result.correctness.value, result.complete_tasks.value) == approx((0.6, 0.4))
    assert (result.pass_at_k.value, result.pass_all_k.value) == approx((some, every))
    assert result.spread.deviation == approx(np.std([1, 0.5, 1, 0, 0.5], ddof=1))
    assert result.correctness.high - result.correctness.low > 0.7


def test_an_inspect_log_is_a_run_in_either_format():
    """Six samples ran twice under two scorers. One sample crashed, and one grade is unreadable."""
    zipped, plain = (score(SAMPLES / "inspect" / name) for name in ("desk.eval", "desk.json"))
    assert zipped.provisional == plain.provisional
    assert (zipped.tasks, zipped.trials) == (6, 12)
    assert zipped.states == {"invalid": 4, "judged": 18, "unresolved": 2}
    assert [(j.criterion, j.version) for j in zipped.judges] == [
        ("model_graded_fact", "marker-0601")
    ]


def test_promptfoo_results_are_a_run():
    """01 passes, 02 fails, 03 passes one check of two, and 04 and 05 have no verdict."""
    result = score(SAMPLES / "promptfoo" / "results.json")
    assert (result.tasks, result.correctness.value) == (5, None)
    assert result.provisional.value == approx(1.5 / 3)
    assert {check.task for check in result.failed_checks} == {"02", "03"}


def test_checks_are_averaged_then_trials_then_tasks():
    rows = [
        row("a", v, c, trial=t) for t, c, v in ((1, "x", 1), (1, "y", 0), (2, "x", 1), (2, "y", 1))
    ]
    assert score([*rows, row("b", 0, "x")]).correctness.value == 0.375


def test_the_four_kinds_of_trouble_are_told_apart():
    suite = {"default": TASK["default"] | {"not_applicable": ["style"]}}
    rows = [
        *(row("fine", "pass"), row("fine", "pass", "style")),
        *(row("plain", "pass"), row("plain", "not applicable", "style")),
        row("crashed", None, "", status="agent_failure"),
    ]
    found = score(rows, suite)
    assert (found.correctness.value, found.auxiliary["style"].value) == approx((2 / 3, 0.5))
    rows += [row("outage", None, "", status="invalid"), row("lost", 0, status="grader_error")]
    found = score(rows, suite)
    assert found.states == {
        **{"judged": 3, "not_applicable": 1, "agent_failure": 2},
        **{"invalid": 2, "unresolved": 1, "missing": 1},
    }
    assert (found.provisional.low, found.provisional.high) == approx((0.4, 0.8))


def test_an_absent_task_or_trial_blocks_the_complete_score():
    listed = {"tasks": {name: {"correctness": ["correct"]} for name in ("t0", "t1")}}
    for suite in (listed, release(trials=2)):
        assert score(run_of(1), suite).coverage.value == 0.5


def versions(column, *criteria):
    return [
        row(f"t{n}", "pass", each, judge="j", **{column: f"v{n}"})
        for n, each in enumerate(criteria)
    ]


@pytest.mark.parametrize(
    ("rows", "suite", "message"),
    [
        (run_of(1) * 2, None, "already judges"),
        ([row("a", 1), row("a", 1, "Correct ")], None, "already judges"),
        ([row("a", 1, "speed")], TASK, "no criterion 'speed'"),
        (run_of(1), {"tasks": {"x": TASK["default"]}}, "no task 't0'"),
        (run_of(1), release(never_violate=["safety"]), "no task has"),
        ([row("a", 1.2)], None, "out of range"),
        ([row("a", -0.1)], None, "out of range"),
        ([row("a", "great")], None, "map="),
        ([row("a", "", status="timeout")], None, "says what failed"),
        ([row("a", "n/a")], None, "only the suite"),
        ([row("a", 1), row("a", "", "style", status="not_applicable")], TASK, "only the suite"),
        ([row("a", 1, status="agent_failure")], None, "cannot score above 0"),
        ([row("a", 1, judge="j"), row("b", 1, judge="k")], None, "cannot mix"),
        (versions("judge_version", "x", "x"), None, "cannot mix"),
        (versions("version", "x", "y"), None, "cannot mix"),
        (versions("rubric_version", "x", "x"), None, "cannot mix"),
        (versions("served_model", "x", "y"), None, "cannot mix"),
        ([row("a", 1, family="f"), row("a", 1, trial=2, family="g")], None, "one family"),
        (run_of(200), release(trials=10_000), "may be absent"),
        ([row("a", 1, tokens="15.000")], None, "one reading"),
        ([row("a", 1, cost=-1)], None, "0 or more"),
        ([row("a", 1, system="x"), row("a", 1, trial=2, system="y")], None, "--system"),
    ],
)
def test_refusals(rows, suite, message):
    with pytest.raises(InputError, match=message):
        score(rows, suite)


def attempts(*outcomes):
    return [
        row("a", each if each in ("pass", "fail") else None, attempt=n)
        | {"status": None if each in ("pass", "fail") else each}
        for n, each in enumerate(outcomes, start=1)
    ]


@pytest.mark.parametrize(("first", "paid"), [("grader_error", 10), ("invalid", 20)])
def test_a_retry_replaces_a_grader_error_or_an_invalid_trial(first, paid):
    rows = [each | {"tokens": 10} for each in attempts(first, "pass")]
    found = score(rows[::-1], release(max_retries=1))
    assert (found.correctness.value, found.retries, found.trials) == (1, 1, 1)
    assert found.costs.tokens_per_resolved_task.value == paid


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (attempts("fail", "pass"), "may replace only"),
        (attempts("agent_failure", "pass"), "may replace only"),
        (attempts("fail", "invalid", "pass"), "may replace only"),
        ([row("a", None, "", status="agent_failure"), row("a", 1, attempt=2)], "may replace only"),
        (attempts("invalid", "invalid", "invalid", "pass"), "the suite allows 2"),
        (attempts("invalid", "pass")[1:], "Keep every attempt"),
    ],
)
def test_a_retry_replaces_nothing_else(rows, message):
    with pytest.raises(InputError, match=message):
        score(rows, release(max_retries=2))


def test_costs_and_counts():
    rows = [
        each | {"tokens": 260_000, "cost": 1.234, "seconds": n + 1, "tool_calls": n % 2}
        for n, each in enumerate(run_of(31, 9))
    ]
    costs = score(rows).costs
    assert round(costs.tokens_per_resolved_task.value) == 335_484
    assert costs.cost_per_resolved_task.value == approx(1.234 * 40 / 31)
    assert (costs.median_seconds.value, costs.p95_seconds.value) == approx((20.5, 38.05))
    assert {name: each.value for name, each in costs.counts.items()} == {"tool_calls": 0.5}
    pending = score([*rows, row("late", None, tokens=1)]).costs.tokens_per_resolved_task
    assert pending.value is None and "missing" in pending.reason
    assert score(run_of(20, tokens=100)).costs.tokens_per_resolved_task.high > 110


def test_graded_scores_have_no_complete_tasks_without_a_threshold(cli, tmp_path):
    rows = scored([0.8, 0.7, 0.95, 0.4])
    assert score(rows).complete_tasks.value is None
    assert "Complete" not in cli("score", saved(tmp_path / "run.csv", rows)).stdout
    assert score(rows, threshold=0.75).complete_tasks.value == 0.5


def test_a_file_of_several_systems(cli, tmp_path):
    path = saved(tmp_path / "run.csv", run_of(1, 3, System="old") + run_of(3, 1, System="new"))
    assert score(path, system="New").correctness.value == 0.75
    found = answer(cli("compare", path, path, "--system", "old", "--system", "new", "--json"))
    assert (found["comparisons"][0]["difference"]["value"], found["winner"]) == (0.5, "new")


@pytest.mark.parametrize("size", [20, 60, 300])
def test_independent_passes_get_about_wilsons_interval(size):
    for passes in (0, 1, size // 2, size - 2, size):
        found = mean_score(np.arange(size) < passes, np.arange(size))
        wilson = stats.binomtest(passes, size).proportion_ci(method="wilson")
        assert found.low <= wilson.low + 1e-3 and found.high >= wilson.high - 1e-3
        assert found.high - found.low <= 1.15 * (wilson.high - wilson.low)


def test_copies_in_a_family_count_once():
    copies = [each | {"family": n // 10} for n, each in enumerate(run_of(150, 50))]
    found, plain = score(copies).correctness, score(run_of(15, 5)).correctness
    assert (found.low, found.high) == approx((plain.low, plain.high), abs=0.01)


def test_the_best_of_eight_equal_systems():
    assert expected_best(0.7, 25, 8) == approx(0.825, abs=0.001)


def test_the_order_of_rows_changes_nothing():
    rng = random.Random(1)
    runs = [
        [
            row(f"t{n}", rng.choice([1, 1, 0, 0.3]), c, trial=t, family=n // 3, cost=n / 7 + t)
            for n in range(45)
            for t in (1, 2)
            for c in ("correct", "style")
        ]
        for _ in range(2)
    ]
    shuffled = [rng.sample(each, len(each)) for each in runs]
    assert compare(*runs, suite=TASK) == compare(*shuffled, suite=TASK)
