"""A set that is exported and imported elsewhere is as stale as its source."""

import shutil

import pytest
from sqlmodel import select

from judgeops.jobs.due import due_jobs
from judgeops.store.tables.drift import ExportedIncidentRow, MonitorRow
from judgeops.workspace import Workspace
from tests.support.drift import FLORID, add, erring, label_until_it_ends, tickets


@pytest.fixture
def move(home, cli, tmp_path, monkeypatch):
    """Export the set from one home and import it into another, which the commands then use."""

    def to(name, source=home):
        monkeypatch.setenv("JUDGEOPS_HOME", str(source))
        folder, target = tmp_path / "exported", tmp_path / name
        shutil.rmtree(folder, ignore_errors=True)
        assert cli("export", "tickets", folder).exit_code == 0
        target.mkdir(exist_ok=True)
        shutil.copy(home / "config.toml", target)
        monkeypatch.setenv("JUDGEOPS_HOME", str(target))
        assert cli("import", folder).exit_code == 0
        return target

    return to


def test_an_open_incident_travels_and_starts_nothing(monitored, server, receiver, run, move):
    monitored("--max-calls", 1)
    server.answer = erring(23, 1)
    assert run("drift check")[1]["incident"]["ended"] is None
    calls = len(server.requests)
    move("third", source=move("second"))
    status, gate = run("check")
    assert (status, gate["status"]) == (4, "stale")
    assert "answers differently" in gate["reasons"][0]
    assert run("check", "--renew")[0] == 4
    with Workspace() as copy, copy.db.read() as session:
        assert not due_jobs(copy)
        assert not session.exec(select(MonitorRow)).all()
    assert (len(server.requests), receiver.types) == (calls, ["incident.opened"])
    assert run("drift baseline")[1]["incident"]["stage"] == "fit"
    assert (run("drift check")[0], run("check")[0]) == (0, 0)


def test_a_later_export_brings_the_end_of_the_incident(
    home, workspace, monitored, run, move, monkeypatch
):
    monitored()
    add(workspace, items=tickets(range(200, 400), style=FLORID))
    run("drift check")
    move("second")
    assert run("check")[0] == 4
    monkeypatch.setenv("JUDGEOPS_HOME", str(home))
    assert label_until_it_ends(workspace, run)["stage"] == "fit"
    move("second")
    assert run("check")[0] == 0


def test_a_new_monitor_does_not_clear_a_judge_that_failed_on_recent_traffic(
    workspace, monitored, server, run, move
):
    monitored(size=600, labelled=600)
    honest = server.answer
    server.answer = lambda r: "pass" if "Certainly" in r.part("output") else honest(r)
    add(workspace, items=tickets(range(600, 660), style=FLORID))
    run("drift check")
    assert label_until_it_ends(workspace, run)["stage"] == "unfit"
    move("second")
    assert "unfit on the recent traffic" in run("check")[1]["reasons"][0]
    assert run("drift baseline", "--canary", 20)[1]["incident"]["stage"] == "unfit"
    assert run("check")[0] == 4


def test_a_traffic_incident_exported_in_the_first_format_is_taken_up(
    workspace, monitored, run, move
):
    monitored()
    add(workspace, items=tickets(range(200, 400), style=FLORID))
    run("drift check")
    with workspace.db.write() as session:
        exported = session.exec(select(ExportedIncidentRow)).one()
        exported.since = "i200"
        exported.plan = {"kinds": ["style"], "regrade": False, "strata": [{"topic": "a"}]}
    move("second")
    assert run("check")[0] == 4
    assert run("drift baseline", "--canary", 20)[1]["incident"]["stage"] == "labelling"
    with Workspace() as copy:
        assert label_until_it_ends(copy, run)["stage"] == "fit"
