"""Real processes: the server's scheduler, workers that share PostgreSQL, and kill -9."""

import signal
import threading
import time
from contextlib import contextmanager
from datetime import timedelta

import httpx
import pytest
from sqlmodel import select

from judgeops.access import OPERATOR
from judgeops.jobs import due
from judgeops.jobs import worker as workers
from judgeops.jobs.due import due_jobs, perform
from judgeops.jobs.judge_runs import enqueue_judge_run, judge_runs
from judgeops.settings import Settings
from judgeops.store.tables.drift import MonitorRow
from judgeops.workspace import Workspace
from tests.support.drift import (
    Mailbox,
    add,
    configure_alert,
    erring,
    label_last_round,
    store_tickets,
    tickets,
    timeline,
    wait_until,
)
from tests.support.judged_sets import DEVELOPER
from tests.support.postgres import private_postgres
from tests.support.web import spawn_server, token

OFTEN = ("--schedule", "*/2 * * * * *")


def holding(answer, after):
    """`answer`, with its calls held from the `after`th on, and events to see and end that."""
    reached, released, calls = threading.Event(), threading.Event(), []

    def held(request):
        calls.append(request)
        if len(calls) > after:
            reached.set()
            released.wait(120)
        return answer(request)

    return held, reached, released


def test_the_server_catches_a_silent_upgrade_and_recalibrates_unattended(
    workspace, home, nq301, server, receiver, cli, spawn
):
    replay, subject = nq301(workspace), ("nq301", "--judge", "vendor")
    with Mailbox() as mailbox:
        configure_alert(home, "mail", apprise=mailbox.url)
        assert cli("judge", "run", *subject).exit_code == 0
        assert cli("check", *subject).exit_code == 1
        assert cli("drift", "baseline", *subject, "--schedule", "*/5 * * * * *").exit_code == 0
        replay.judge = "gpt-4"
        process, url = spawn_server(spawn)
        wait_until(lambda: len(receiver.accepted) == len(mailbox.messages) == 2, 300)
    history = timeline(workspace, "nq301", "vendor")
    assert [check.status for check in history.checks][-2:] == ["drifted", "baseline"]
    assert [incident.stage for incident in history.incidents] == ["fit"]
    assert receiver.types == ["incident.opened", "incident.ended"]
    assert [message["subject"] for message in mailbox.messages] == [
        "judgeops: vendor on nq301 has changed",
        "judgeops: vendor on nq301 is fit again",
    ]
    link = receiver.accepted[0]["data"]["link"]
    assert link.startswith(url)
    assert link in mailbox.messages[0].get_body(["plain"]).get_content()
    page = httpx.get(link, headers={"Authorization": f"Bearer {token(workspace, 'developer')}"})
    assert "Incident ended" in page.text
    assert cli("check", *subject).exit_code == 0
    process.terminate()
    assert process.wait(60) == 0


def test_killing_a_worker_in_a_check_and_in_a_delivery_loses_no_alert(
    workspace, monitored, server, receiver, spawn
):
    monitored(*OFTEN)
    server.answer, checking, release = holding(erring(23, 1), after=20)
    sending, dead = threading.Event(), threading.Event()

    def hang_up(request):
        sending.set()
        dead.wait(120)

    receiver.reply = hang_up
    for moment in (checking, sending):
        worker = spawn("worker")
        assert moment.wait(120)
        worker.send_signal(signal.SIGKILL)
        worker.wait()
        release.set()
    receiver.reply = lambda request: 200
    dead.set()
    spawn("worker")
    wait_until(lambda: len(receiver.accepted) == 2)
    assert receiver.types == ["incident.opened", "incident.ended"]
    assert receiver.ids[0] == receiver.ids[1] != receiver.ids[2]
    assert [incident.stage for incident in timeline(workspace).incidents] == ["fit"]


def test_two_workers_on_postgresql_open_one_incident_and_one_outlives_the_other(
    postgres_url, monkeypatch, monitored, server, receiver, spawn
):
    monkeypatch.setenv("JUDGEOPS_DATABASE_URL", postgres_url)
    with Workspace(Settings.from_environment()) as shared_database:
        monitored(*OFTEN, into=shared_database)
        first = spawn("worker")
        wait_until(lambda: len(timeline(shared_database).checks) > 1)
        before = server.answer
        server.answer, checking, release = holding(before, after=0)
        assert checking.wait(120)
        spawn("worker"), spawn("worker")
        first.send_signal(signal.SIGKILL)
        first.wait()
        checks = len(timeline(shared_database).checks)
        release.set()
        wait_until(lambda: len(timeline(shared_database).checks) > checks + 2)
        server.answer = erring(23, 1)
        wait_until(lambda: len(receiver.accepted) == 2)
        checks = len(timeline(shared_database).checks)
        wait_until(lambda: len(timeline(shared_database).checks) > checks + 1)
        assert [incident.stage for incident in timeline(shared_database).incidents] == ["fit"]
    assert len(receiver.requests) == 2


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_checks_missed_during_downtime_run_once_among_workers_and_survive_a_kill(
    request, database, monkeypatch, monitored, server, spawn
):
    if database == "postgresql":
        monkeypatch.setenv("JUDGEOPS_DATABASE_URL", request.getfixturevalue("postgres_url"))
    with Workspace(Settings.from_environment()) as workspace:
        monitored("--schedule", "0 0 29 2 *", into=workspace)
        with workspace.db.write() as session:
            session.exec(select(MonitorRow)).one().due -= timedelta(days=5000)
        (missed,) = due_jobs(workspace)
        server.answer, checking, release = holding(server.answer, after=0)
        first = spawn("worker")
        assert checking.wait(120)
        perform(workspace, missed)  # gives up, since the worker has it
        for other in (spawn("worker"), spawn("worker")):
            assert "Working on" in other.stdout.readline()
        first.kill()
        first.wait()
        release.set()
        wait_until(lambda: not due_jobs(workspace))
        perform(workspace, missed)
        time.sleep(3)
        assert [check.status for check in timeline(workspace).checks] == ["clear", "baseline"]


def test_a_worker_decides_once_the_labels_are_in(workspace, monitored, receiver, run, spawn):
    monitored()
    add(workspace, items=tickets(range(200, 400), topic=lambda n: "a"))
    assert run("drift check")[1]["incident"]["stage"] == "labelling"
    spawn("worker")

    def label_what_is_asked():
        """A draw with four or more of the judge's nine errors can call for a second round."""
        label_last_round(workspace)
        time.sleep(1)
        return len(receiver.accepted) == 2

    wait_until(label_what_is_asked)
    assert run("check")[0] == 0


@contextmanager
def working_on(workspace, monkeypatch, **kinds):
    """A worker in this process, whose jobs are the given ones. It polls twenty times a second."""
    monkeypatch.setattr(due, "JOBS", kinds)
    monkeypatch.setattr(workers, "_POLL_SECONDS", 0.05)
    monkeypatch.setattr(workers.Worker, "_may_have_jobs", lambda self: True)
    worker = workers.start_in_background(workspace)
    try:
        yield
    finally:
        worker.stop()


def test_a_job_waits_for_a_lock_that_is_briefly_held(workspace, monkeypatch):
    """Otherwise a recalibration that is due at every poll could keep a check from ever running."""
    done = []
    kind = due.JobKind(lambda session: ["m"], "monitor", lambda _, subject: done.append(subject))
    monkeypatch.setattr(due, "JOBS", {"check": kind})
    check = threading.Thread(target=perform, args=(workspace, due.Job("check", "m")))
    with workspace.db.exclusive("monitor", "m", doing="recalibrating"):
        check.start()
        time.sleep(0.3)
        assert not done
    check.join()
    assert done == ["m"]


def test_long_and_failing_jobs_hold_up_no_other_kind_and_never_overlap(workspace, monkeypatch):
    started, failed, checked, release = [], [], [], threading.Event()

    def long_run(_, subject):
        started.append(subject)
        release.wait(120)

    def fail(_, subject):
        failed.append(time.monotonic())
        raise ZeroDivisionError

    with working_on(
        workspace,
        monkeypatch,
        run=due.JobKind(lambda session: list("abcdef"), "run", long_run),
        deliver=due.JobKind(lambda session: ["team"], "channel", fail),
        check=due.JobKind(lambda session: ["m"], "monitor", lambda *_: checked.append(1)),
    ):
        wait_until(lambda: len(checked) > 5 and len(failed) > 1)
        assert sorted(started) == list("abcd")
        assert failed[1] - failed[0] >= 5
        release.set()
        wait_until(lambda: set(started) == set("abcdef"))


def test_a_queued_judge_run_outlives_its_worker(workspace, server, spawn):
    store_tickets(workspace, 60, 0, holdout=0)
    server.answer, midway, release = holding(server.answer, after=30)
    job = enqueue_judge_run(workspace, OPERATOR, "tickets", "cheap", {})
    assert enqueue_judge_run(workspace, OPERATOR, "tickets", "cheap", {}) == job
    worker = spawn("worker")
    assert midway.wait(120)
    wait_until(lambda: timeline(workspace).versions)
    worker.terminate()
    assert worker.wait(60) == 0
    assert "Traceback" not in worker.stdout.read()
    release.set()
    spawn("worker")
    wait_until(lambda: judge_runs(workspace, OPERATOR, "tickets")[0].state == "done")
    result = judge_runs(workspace, OPERATOR, "tickets")[0].result
    assert result["reused"] > 0
    assert result["reused"] + result["graded"] == 60
    assert judge_runs(workspace, DEVELOPER, "tickets") == []


def test_a_worker_outlasts_a_restart_of_postgresql(monkeypatch, monitored, server, receiver, spawn):
    with private_postgres() as postgres:
        monkeypatch.setenv("JUDGEOPS_DATABASE_URL", postgres.url)
        with Workspace(Settings.from_environment()) as workspace:
            monitored(*OFTEN, into=workspace)
            worker = spawn("worker")
            wait_until(lambda: len(timeline(workspace).checks) > 1)
            postgres.stop("immediate")
            server.answer = erring(23, 1)
            postgres.start()
            wait_until(lambda: "incident.ended" in receiver.types)
            assert len(timeline(workspace).incidents) == 1
            worker.terminate()
            assert worker.wait(60) == 0
