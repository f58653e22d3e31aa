import csv
import itertools
import json

import pytest

from judgeops.access import OPERATOR
from judgeops.errors import ForbiddenError
from judgeops.files.items import read_items
from judgeops.holdout.ledger import allow_more, read_ledger
from judgeops.judges.grading.candidates import freeze
from judgeops.judges.grading.grade import GradeRequest, grade
from judgeops.judges.overview import list_judges
from judgeops.judges.run import run_judge
from judgeops.sets.opening import open_pool
from tests.support.judge_server import Raw, Say
from tests.support.judged_sets import DEVELOPER, calibrate, honest, number, outputs, store_set


@pytest.fixture
def grade_file(cli, tmp_path):
    def grading(rows, *options, judge="sealed", out="run.csv"):
        source = tmp_path / "outputs.jsonl"
        source.write_text("".join(json.dumps(row) + "\n" for row in rows))
        named = ("--set", "tickets", "--judge", judge, "--out", tmp_path / out)
        result = cli("grade", source, *named, "--json", *options)
        return result.exit_code, json.loads(result.stdout) if result.stdout else result.stderr

    return grading


def run_rows(tmp_path):
    with (tmp_path / "run.csv").open() as file:
        return list(csv.DictReader(file))


def test_a_fit_judge_writes_a_run_that_score_reads(
    any_workspace, server, grade_file, cli, tmp_path
):
    version = calibrate(any_workspace, server)
    status, result = grade_file(outputs())
    assert (status, result["status"], result["calls"], result["candidates_seen"]) == (
        0,
        "fit",
        20,
        1,
    )
    rows = run_rows(tmp_path)
    assert {row["item_id"]: row["verdict"] for row in rows} == {
        f"o{n}": "pass" if n % 4 else "fail" for n in range(20)
    }
    wanted = {"task": "t0", "trial": "1", "criterion": "correct", "judge": "sealed", "topic": "a"}
    assert rows[0].items() >= (wanted | {"role": "evaluation", "family": "f0"}).items()
    assert version in rows[0].values() and "because" not in rows[0].values()
    assert open_pool(any_workspace, "tickets").size == 240
    scored = json.loads(cli("score", tmp_path / "run.csv", "--set", "tickets", "--json").stdout)
    assert scored["correctness"]["value"] == pytest.approx(0.75)


def test_the_same_content_is_one_candidate_and_is_never_graded_twice(workspace, server, grade_file):
    calibrate(workspace, server)
    first = grade_file(outputs())[1]
    server.answer = lambda request: "pass"
    again = grade_file(outputs()[::-1], out="run.jsonl")[1]
    assert (again["candidate"], again["criteria"]) == (first["candidate"], first["criteria"])
    assert (again["calls"], again["reused"], again["candidates_seen"]) == (0, 20, 1)
    other = grade_file([*outputs()[:-1], outputs()[-1] | {"output": "changed"}])[1]
    assert other["candidate"] != first["candidate"] and other["candidates_seen"] == 2
    (judge,) = list_judges(workspace, OPERATOR, "tickets", "sealed").judges
    assert [use.purpose for use in judge.uses] == ["grade"] * 3 + ["calibration"]


@pytest.mark.parametrize(("size", "answer", "status"), [(240, "pass", 1), (12, None, 3)])
def test_a_judge_that_is_not_fit_grades_nothing(
    workspace, server, grade_file, tmp_path, size, answer, status
):
    store_set(workspace, size, holdout=1)
    server.answer = lambda request: answer or honest(request)
    for judge in ("sealed", "cheap"):
        run_judge(workspace, OPERATOR, "tickets", judge)
        assert grade_file(outputs(), judge=judge)[0] == status
    assert len(server.requests) == 2 * size and not (tmp_path / "run.csv").exists()
    assert grade_file(outputs(), "--anyway")[0] == 2
    assert grade_file(outputs(), "--anyway", judge="cheap")[0] == status
    assert run_rows(tmp_path)[0]["rationale"] == "because"


def test_a_changed_judge_or_served_model_is_stale(workspace, server, grade_file, cli, tmp_path):
    calibrate(workspace, server)
    server.model = "m-2"
    status, result = grade_file(outputs())
    assert (status, result["status"]) == (4, "stale") and "'m-2'" in result["finding"]
    server.model = "m-1"
    cli("judge", "add", "tickets", "--judge", "sealed", "--prompt", "Be kind.")
    assert grade_file(outputs())[0] == 4
    # Calls of the first, stopped grading may still arrive, so look for the new prompt.
    assert not [each for each in server.requests if "Be kind." in each.prompt]
    assert not (tmp_path / "run.csv").exists()


def test_a_stopped_grading_leaves_the_rest_unresolved_and_resumes(
    workspace, server, grade_file, tmp_path
):
    calibrate(workspace, server)
    assert grade_file(outputs(), "--dry-run")[1]["calls"] == 20 and not server.requests
    status, result = grade_file(outputs(), "--max-calls", 7)
    assert (status, result["remaining"]) == (3, 13)
    assert sum(not row["verdict"] for row in run_rows(tmp_path)) == 13
    counter = itertools.count()
    server.answer = lambda r: {0: Say(text="hm"), 1: Raw(400)}.get(next(counter), honest(r))
    assert grade_file(outputs())[1]["criteria"][0]["coverage"] == 0.9
    assert grade_file(outputs())[1]["calls"] == 1


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([*outputs(2), outputs(1)[0]], "row 3: the id 'o0' was already used in row 1"),
        ([*outputs(2), outputs(1)[0] | {"id": "x"}], "task 't0' has another trial '1' in row 1"),
        ([{"id": 1, "input": "q", "text": "a"}], "no column has a usual name for the output"),
    ],
)
def test_bad_outputs_are_refused_before_any_call(workspace, server, grade_file, rows, said):
    store_set(workspace)
    status, message = grade_file(rows)
    assert status == 2 and said in message and not server.requests


def test_a_judge_from_the_systems_own_family_is_pointed_out(workspace, server, grade_file):
    judges = {"sealed": {"role": "evaluation", "endpoint": "local", "model": "gpt-5"}}
    calibrate(workspace, server, judges=judges)
    notes = grade_file([row | {"system": "gpt-4o agent"} for row in outputs()])[1]["notes"]
    assert "same model family as gpt-4o agent" in notes[0]


def test_a_developer_gets_only_totals_from_an_evaluation_judge(workspace, server):
    calibrate(workspace, server)
    server.answer = lambda r: (
        Say(honest(r), "sealed-why") if number(r) else Raw(400, "secret-model")
    )

    def grading(rows, **request):
        items = read_items(rows)
        return grade(workspace, DEVELOPER, "tickets", "sealed", items, GradeRequest(**request))

    result = grading(outputs())
    assert result.run is None and result.criteria[0].score.count == 15
    assert not any(
        word in json.dumps(result.to_dict()) for word in ("sealed-why", "secret-model", "o1")
    )
    copies = [outputs()[0] | {"id": n, "trial": n} for n in range(20)]
    for rows, request in ((outputs(1), {}), (copies, {}), (outputs(30), {"max_calls": 1})):
        with pytest.raises(ForbiddenError):
            grading(rows, **request)
    as_lead = grade(workspace, OPERATOR, "tickets", "sealed", result.candidate, GradeRequest())
    assert len(as_lead.run) == 20


def test_a_developer_gets_no_totals_that_would_subtract_to_a_single_verdict(any_workspace, server):
    calibrate(any_workspace, server)

    def totals(rows, actor=DEVELOPER):
        graded = grade(any_workspace, actor, "tickets", "sealed", read_items(rows), GradeRequest())
        assert bool(graded.criteria) != ("Only a lead" in graded.finding)
        return graded.criteria

    first = outputs()
    edited = [first[0] | {"output": "right now"}, *first[1:]]
    disguised = [row | {"id": f"x{row['id']}", "output": f" {row['output']}"} for row in edited]
    reweighted = [first[0] | {"task": "alone"}, *first[1:]]
    assert totals(first)
    assert not any(map(totals, (edited, disguised, reweighted, first[1:], outputs(21))))
    assert totals(edited, OPERATOR)[0].score.value == pytest.approx(0.8)
    assert totals(first)
    assert totals([row | {"output": f"{row['output']} again"} for row in first])


def test_chosen_trials_spell_out_no_verdicts_in_a_developers_total(workspace, server):
    """An output's weight is one over its task's trials, so the exact total has each verdict."""
    calibrate(workspace, server)
    tasks = [(task, trial) for task in (1, 2, 3, 5, 7, 11) for trial in range(task)]
    rows = [
        row | {"task": f"t{task}", "trial": trial + 1, "family": f"f{task}"}
        for row, (task, trial) in zip(outputs(29), tasks, strict=True)
    ]
    exact, seen = (
        grade(workspace, actor, "tickets", "sealed", read_items(rows), GradeRequest()).criteria[0]
        for actor in (OPERATOR, DEVELOPER)
    )
    assert seen.score.value == round(exact.score.value, 2) != exact.score.value


def test_a_developers_gradings_with_an_evaluation_judge_run_out(workspace, server):
    calibrate(workspace, server)

    def grading(attempt, actor=DEVELOPER, **request):
        padded = [row | {"output": f"{row['output']} {attempt}"} for row in outputs(10)]
        items = read_items(padded)
        return grade(workspace, actor, "tickets", "sealed", items, GradeRequest(**request))

    assert "9 gradings" in grading("planned", dry_run=True).notes[-1]
    assert all(grading(attempt).criteria for attempt in range(10))
    calls = len(server.requests)
    with pytest.raises(ForbiddenError, match="holdout allow tickets --gradings"):
        grading(10)
    assert grading(9).criteria and len(server.requests) == calls
    assert grading(11, OPERATOR).criteria
    allow_more(workspace, OPERATOR, "tickets", gradings=1)
    assert "0 gradings" in grading(10).notes[-1]


def test_grading_anyway_spends_no_try(workspace, server):
    calibrate(workspace, server, "cheap")
    items = read_items(outputs())
    graded = grade(workspace, DEVELOPER, "tickets", "cheap", items, GradeRequest(anyway=True))
    assert (graded.status, len(graded.run)) == ("undecided", 20)
    assert read_ledger(workspace, OPERATOR, "tickets").entries == []


def test_the_hash_is_the_same_for_a_csv_and_for_json(tmp_path):
    rows = [row | {"cost": 0.5, "note": None} for row in outputs()]
    with (tmp_path / "outputs.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    assert freeze(read_items(tmp_path / "outputs.csv")).hash == freeze(read_items(rows)).hash


def test_a_failed_agent_or_an_invalid_trial_is_not_graded(workspace, server, grade_file, tmp_path):
    calibrate(workspace, server)
    first, second, third, fourth = (row | {"output": "right"} for row in outputs(4))
    retry = second | {"id": "retry", "attempt": 2}
    rows = [
        first | {"status": "Agent failure"},
        second | {"status": "invalid", "attempt": 1},
        retry,
        third,
        fourth,
    ]
    result = grade_file(rows)[1]
    assert (result["calls"], result["criteria"][0]["score"]["value"]) == (3, 0.75)
    assert [row["status"] for row in run_rows(tmp_path)] == ["agent_failure", "invalid", "", "", ""]
