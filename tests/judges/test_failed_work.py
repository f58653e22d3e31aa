"""Work that gets no verdicts stops early, and is shown as failed with its cause."""

import itertools
import json

import pytest

from judgeops.access import OPERATOR
from judgeops.files.items import read_items
from judgeops.jobs import judge_runs
from judgeops.judges.grading.grade import GradeRequest, grade
from judgeops.judges.run import run_judge
from tests.support.judge_server import Raw, Say
from tests.support.judged_sets import DEVELOPER, calibrate, honest, number, outputs, store_set
from tests.support.web import client

FAILURES = {
    "cut short": Say(text="", finish="length"),
    "no readable verdict": Say(text="Looks fine to me."),
    "content filter": Say("pass", finish="content_filter"),
    "rejects the requests": Raw(400, {"error": {"message": "no"}}),
    "end in an error": Raw(500),
}


@pytest.mark.parametrize("cause", FAILURES)
def test_a_run_that_gets_no_verdicts_stops_early_with_the_cause(workspace, server, cli, cause):
    store_set(workspace, 200)
    server.answer = lambda request: FAILURES[cause]
    result = cli("judge", "run", "tickets", "--judge", "cheap", "--json")
    assert result.exit_code == 2 and cause in json.loads(result.stdout)["finding"]
    assert len({number(request) for request in server.requests}) <= 24 + 8


def test_a_judge_that_breaks_in_mid_run_is_stopped_too(workspace, server):
    store_set(workspace, 200)
    calls = itertools.count()
    server.answer = lambda request: "pass" if next(calls) < 20 else Say(text="")
    result = run_judge(workspace, OPERATOR, "tickets", "cheap")
    assert (result.graded, result.stopped) == (20, "no_verdicts")
    assert "empty" in result.failure and result.calls < 100


def test_a_small_run_fails_as_well_and_still_does_when_repeated(workspace, server, cli):
    store_set(workspace, 4)
    server.answer = lambda request: Say(text="Looks fine to me.")
    assert [cli("judge", "run", "tickets", "--judge", "cheap").exit_code for _ in "12"] == [2, 2]


def test_a_few_hard_items_are_no_failure_however_often_they_are_asked(workspace, server):
    store_set(workspace, 3)
    server.answer = lambda request: "pass" if number(request) == 0 else Say(text="")
    for options in ({"repeats": 30}, {"retry_unresolved": True}):
        result = run_judge(workspace, OPERATOR, "tickets", "cheap", **options)
        assert (result.stopped, result.failure, result.complete) == (None, None, True)


def test_a_developer_gets_the_cause_without_the_servers_words(workspace, server):
    store_set(workspace, 5, holdout=1)
    server.answer = lambda request: Raw(400, {"error": {"message": request.part("output")}})
    result = run_judge(workspace, DEVELOPER, "tickets", "cheap")
    assert "rejects" in result.failure and "answer" not in json.dumps(result.to_dict())


@pytest.mark.parametrize("cause", ["no readable verdict", "end in an error"])
def test_probes_whose_calls_fail_are_failed_and_stop_early(workspace, server, cli, cause):
    store_set(workspace, 200)
    server.answer = honest
    run_judge(workspace, OPERATOR, "tickets", "cheap")
    server.answer, server.requests = lambda request: FAILURES[cause], []
    result = cli("judge", "probe", "tickets", "--judge", "cheap", "--json")
    finding = json.loads(result.stdout)["finding"]
    assert result.exit_code == 2 and finding.startswith("Probing cheap failed") and cause in finding
    assert len({number(request) for request in server.requests}) <= 24 + 8


@pytest.mark.parametrize("count", [10, 200])
def test_a_grading_that_gets_no_verdicts_is_failed(workspace, server, cli, tmp_path, count):
    calibrate(workspace, server)
    server.answer = lambda request: Say(text="", finish="length")
    file = tmp_path / "outputs.jsonl"
    file.write_text("\n".join(map(json.dumps, outputs(count))))
    for _ in range(2):
        server.requests = []
        result = cli("grade", file, "--set", "tickets", "--judge", "sealed", "--json")
        assert result.exit_code == 2 and "failed" in json.loads(result.stdout)["finding"]
        assert len(server.requests) <= 16 + 8


def finished_job(workspace, options):
    job_id = judge_runs.enqueue_judge_run(workspace, OPERATOR, "tickets", "cheap", options)
    judge_runs.perform_judge_run(workspace, job_id)
    return judge_runs.judge_runs(workspace, OPERATOR, "tickets")[0]


@pytest.mark.parametrize("options", [{}, {"job": "probe"}])
def test_a_job_whose_calls_fail_is_failed(workspace, server, options):
    store_set(workspace, 6)
    server.answer = lambda request: Raw(500)
    job = finished_job(workspace, options)
    assert job.state == "failed" and "end in an error" in job.error and job.result["calls"]


def test_a_use_that_a_bad_key_ends_is_logged_as_failed(workspace, server, cli):
    store_set(workspace, 6)
    server.answer = lambda request: Raw(401)
    assert finished_job(workspace, {}).state == "failed"
    assert "calibration failed" in cli("judge", "list", "tickets").stdout


def test_the_page_shows_failed_and_incomplete_jobs_as_such(workspace, server):
    store_set(workspace, 6)
    server.answer = lambda request: Raw(500)
    finished_job(workspace, {"job": "probe"})
    server.answer = lambda request: "pass" if number(request) else Raw(500)
    finished_job(workspace, {})
    page = client(workspace, "lead").get("/sets/tickets/judges/cheap").text
    assert '"badge bad">failed' in page and '"badge warn">incomplete' in page
    assert ">done<" not in page and "no clear weakness" not in page


def test_a_job_that_crashes_is_failed_and_not_left_running(workspace, server, monkeypatch):
    def crash(*_):
        raise MemoryError

    store_set(workspace, 6)
    monkeypatch.setattr("judgeops.judges.endpoint_caller.EndpointCaller.run", crash)
    job = finished_job(workspace, {})
    assert job.state == "failed" and "MemoryError" in job.error


def test_a_capped_grading_that_only_a_fallback_answers_fails_as_a_run_does(workspace, server):
    calibrate(workspace, server)
    server.model = "m-2"
    request = GradeRequest(max_calls=3)
    result = grade(workspace, OPERATOR, "tickets", "sealed", read_items(outputs()), request)
    assert (result.stopped, result.remaining) == ("cap", 20) and result.failure


def test_a_grading_that_runs_out_of_time_has_not_failed_and_resumes(workspace, server):
    calibrate(workspace, server)
    request = GradeRequest(seconds=1e-9)
    paused = grade(workspace, OPERATOR, "tickets", "sealed", read_items(outputs()), request)
    assert (paused.paused, paused.failure, paused.remaining) == (True, None, 20)
    done = grade(workspace, OPERATOR, "tickets", "sealed", paused.candidate, GradeRequest())
    assert (done.paused, done.calls, done.remaining) == (False, 20, 0)
