"""Watching and stopping a queued run."""

import pytest

from judgeops.access import OPERATOR
from judgeops.accounts.people import change_person, invite
from judgeops.errors import NotFoundError
from judgeops.jobs import judge_runs
from judgeops.jobs.due import due_jobs
from judgeops.jobs.judge_runs import enqueue_judge_run, perform_judge_run, stop_run
from tests.support.judged_sets import DEVELOPER, store_set, stored_verdicts

ONE_AT_A_TIME = {"concurrency": 1}
STOPS = {
    "stop": lambda workspace, job: stop_run(workspace, OPERATOR, "tickets", job),
    "disable": lambda workspace, _: change_person(workspace, OPERATOR, "Developer", disabled=True),
    "demote": lambda workspace, _: change_person(workspace, OPERATOR, "developer", role="rater"),
}


def latest(workspace):
    return judge_runs.judge_runs(workspace, OPERATOR, "tickets")[0]


@pytest.mark.parametrize("stop", STOPS.values(), ids=STOPS)
def test_a_run_shows_its_progress_stops_and_resumes(workspace, server, monkeypatch, stop):
    monkeypatch.setattr(judge_runs, "REPORT_SECONDS", 0)
    store_set(workspace)
    invite(workspace, OPERATOR, "developer", "developer")
    job, seen = enqueue_judge_run(workspace, DEVELOPER, "tickets", "cheap", ONE_AT_A_TIME), []

    def answer(_):
        seen.append(latest(workspace))
        if len(seen) == 10:
            stop(workspace, job)
        return "pass"

    server.answer = answer
    perform_judge_run(workspace, job)
    assert (seen[9].state, seen[9].total) == ("running", 30) and 8 <= seen[9].done <= 9
    kept = len(stored_verdicts(workspace))
    assert latest(workspace).state == "stopped" and 10 <= kept == len(seen) <= 12
    assert due_jobs(workspace) == []
    perform_judge_run(workspace, enqueue_judge_run(workspace, OPERATOR, "tickets", "cheap", {}))
    assert (latest(workspace).state, latest(workspace).result["calls"]) == ("done", 30 - kept)


def test_a_run_that_is_stopped_in_the_queue_makes_no_call(any_workspace, server, cli):
    store_set(any_workspace)
    job = enqueue_judge_run(any_workspace, OPERATOR, "tickets", "cheap", {})
    with pytest.raises(NotFoundError):
        stop_run(any_workspace, DEVELOPER, "tickets", job)
    assert cli("judge", "stop", "tickets", "--judge", "cheap").stdout == "Stopped 1 run.\n"
    perform_judge_run(any_workspace, job)
    assert (latest(any_workspace).state, server.requests) == ("stopped", [])


def test_a_run_that_keeps_ending_its_process_is_given_up(workspace, server, monkeypatch):
    store_set(workspace)
    job = enqueue_judge_run(workspace, OPERATOR, "tickets", "cheap", {})

    def end_the_process(*_, **__):
        raise SystemExit

    monkeypatch.setattr(judge_runs, "run_judge", end_the_process)
    for _ in range(3):
        with pytest.raises(SystemExit):
            perform_judge_run(workspace, job)
    perform_judge_run(workspace, job)
    assert latest(workspace).state == "failed" and "ended 3 times" in latest(workspace).error
    assert due_jobs(workspace) == []
