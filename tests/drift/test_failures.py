"""The monitor fails loudly: no open incident, error or crash keeps a change quiet."""

from contextlib import suppress
from datetime import timedelta

import pytest
from sqlmodel import select

from judgeops import size_limits
from judgeops.access import OPERATOR
from judgeops.drift import evidence
from judgeops.drift.check import check_drift
from judgeops.drift.monitors import request_check
from judgeops.drift.triggers import observations
from judgeops.jobs import due
from judgeops.model.identity import now
from judgeops.store.tables.drift import IncidentRow
from tests.support.drift import (
    FLORID,
    add,
    erring,
    label_until_it_ends,
    tickets,
    timeline,
)
from tests.support.judge_server import Raw
from tests.support.web import client


def kinds(alert):
    return [finding["kind"] for finding in alert["findings"]]


def crash(*_):
    raise ZeroDivisionError("question 7")


class Killed(BaseException):
    """No handler sees it, as when the process dies."""


def work_for(workspace, monkeypatch, rounds, after=timedelta(minutes=16)):
    """Do what a worker would, with time enough for any retry between the rounds."""
    for _ in range(rounds):
        with monkeypatch.context() as patch:
            patch.setattr(due, "now", lambda: now() + after)
            for job in due.due_jobs(workspace):
                with suppress(Killed):
                    due.perform(workspace, job)


def test_a_judge_that_breaks_while_an_incident_waits_for_labels_is_reported_once(
    workspace, monitored, server, receiver, run
):
    monitored()
    add(workspace, items=tickets(range(200, 300), topic=lambda n: "refunds"))
    assert run("drift check")[1]["incident"]["stage"] == "labelling"
    server.answer = lambda request: "pass"
    assert [kinds(run("drift check")[1]) for _ in range(2)] == [["behaviour"], []]
    assert receiver.types == ["incident.opened", "incident.updated"]
    assert kinds(receiver.accepted[1]["data"]) == ["behaviour"]
    assert len(set(receiver.ids)) == 2
    assert label_until_it_ends(workspace, run)["stage"] == "unfit"


def test_a_second_change_of_traffic_is_reported_once_and_judged_on_its_own_items(
    workspace, monitored, server, receiver, run
):
    monitored()
    honest = server.answer
    server.answer = lambda r: "pass" if "Certainly" in r.part("output") else honest(r)
    add(workspace, items=tickets(range(200, 500), topic=lambda n: "a"))
    assert kinds(run("drift check")[1]) == ["mix"]
    for start in (500, 700):
        add(workspace, items=tickets(range(start, start + 200), topic=lambda n: "a", style=FLORID))
        run("drift check")
    reported = [kind for alert in receiver.accepted for kind in kinds(alert["data"])]
    assert (reported.count("mix"), reported.count("style")) == (1, 1)
    assert label_until_it_ends(workspace, run)["stage"] == "unfit"


def test_a_set_with_too_many_strata_fails_its_check_and_still_reports_its_judge(
    workspace, monitored, server, receiver, run, monkeypatch
):
    monitored()
    add(workspace, items=tickets(range(200, 210), topic=str))
    monkeypatch.setattr(size_limits, "STRATA", 5)
    for _ in range(2):
        status, check = run("drift check")
        assert (status, check["status"], receiver.types) == (3, "failed", ["monitor.failed"])
    assert "limit is 5 strata" in check["cause"]
    assert timeline(workspace).status == "failed"
    assert "The check failed" in client(workspace, "lead").get("/sets/tickets/drift/cheap").text
    server.answer = lambda request: "pass"
    status, check = run("drift check")
    assert (status, kinds(check), receiver.types[1]) == (4, ["behaviour"], "incident.opened")


def test_a_crash_in_one_trigger_hides_no_other_and_its_items_are_tested_again(
    workspace, monitored, receiver, run, monkeypatch
):
    monitored()
    add(workspace, items=tickets(range(200, 400), topic=lambda n: "a", style=FLORID))
    with monkeypatch.context() as patch:
        patch.setattr(observations, "changed_styles", crash)
        status, check = run("drift check")
    assert (status, kinds(check)) == (4, ["mix"])
    assert sorted(receiver.types) == ["incident.opened", "monitor.failed"]
    assert "question 7" in check["cause"]
    assert "question 7" not in str(receiver.accepted) + timeline(workspace).model_dump_json()
    assert kinds(run("drift check")[1]) == ["style"]


@pytest.mark.parametrize(("error", "canaries"), [(ZeroDivisionError, 1), (Killed, 3)])
def test_a_worker_stops_paying_for_a_check_that_cannot_finish(
    workspace, monitored, server, receiver, monkeypatch, error, canaries
):
    def fail(*_):
        raise error

    monitored("--schedule", "0 0 29 2 *")
    monkeypatch.setattr(observations.Observations, "test_traffic", fail)
    server.requests = []
    request_check(workspace, OPERATOR, "tickets", "cheap")
    work_for(workspace, monkeypatch, 7)
    assert len(server.requests) == 60 * canaries
    assert (timeline(workspace).status, receiver.types) == ("failed", ["monitor.failed"])
    monkeypatch.undo()
    assert check_drift(workspace, OPERATOR, "tickets", "cheap")
    assert timeline(workspace).status == "watching"


def test_a_worker_stops_paying_for_a_recalibration_that_cannot_finish(
    workspace, monitored, server, receiver, run, monkeypatch
):
    monitored("--schedule", "0 0 29 2 *")
    server.answer, server.requests = erring(23, 1), []
    with monkeypatch.context() as patch:
        patch.setattr(evidence, "answered_baseline", crash)
        assert not check_drift(workspace, OPERATOR, "tickets", "cheap")
        work_for(workspace, monkeypatch, 6)
    assert len(server.requests) == 60 + 3 * 180
    assert receiver.types == ["incident.opened", "monitor.failed"]
    assert run("drift check")[1]["incident"]["stage"] == "fit"


def test_a_call_whose_headers_drip_does_not_hold_up_the_finding(
    workspace, home, monitored, server, receiver, run
):
    monitored()
    config = home / "config.toml"
    config.write_text(config.read_text().replace("retries = 0", "retries = 0\ntimeout = 3"))
    replies = iter([Raw(200, drip_headers=0.05)])
    server.answer = lambda request: next(replies, "pass")
    status, check = run("drift check")
    assert (status, check["canary"]["answered"], run("check")[0]) == (4, 59, 1)


def test_a_check_that_could_not_tell_is_no_evidence_for_renewing(workspace, monitored, server, run):
    monitored()
    checked = timeline(workspace).checked
    server.answer = lambda request: Raw(503)
    assert run("drift check")[0] == 3
    assert timeline(workspace).checked == checked


def test_an_incident_stored_in_the_first_format_goes_on(workspace, monitored, run):
    monitored()
    add(workspace, items=tickets(range(200, 400), style=FLORID))
    run("drift check")
    with workspace.db.write() as session:
        plan = {"kinds": ["style"], "since": 200, "until": 400, "strata": [{"topic": "a"}]}
        session.exec(select(IncidentRow)).one().plan = plan
    assert run("drift check")[1]["incident"]["stage"] == "labelling"
    assert label_until_it_ends(workspace, run)["stage"] == "fit"
