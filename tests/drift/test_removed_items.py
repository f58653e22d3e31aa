"""A monitor after items are undone or retired."""

from sqlmodel import select

import judgeops
from judgeops.drift.stored_monitor import StoredMonitor
from judgeops.store.tables.drift import MonitorRow
from tests.support.drift import add, tickets, true_labels


def canary(workspace):
    monitor = StoredMonitor.named(workspace, "tickets", "cheap")
    baseline = monitor.baseline()
    items = monitor.pool().items(question.position for question in baseline.questions)
    return {item.id: answers for item, answers in zip(items, baseline.answers, strict=True)}


def test_traffic_that_takes_the_place_of_an_undone_import_is_tested(workspace, monitored, run):
    monitored()
    add(workspace, items=tickets(range(200, 600)))
    assert run("drift check")[0] == 0
    judgeops.Client().undo_import("tickets")
    add(workspace, items=tickets(range(200, 400), topic=lambda n: "refunds"))
    assert run("drift check")[1]["findings"][0]["stratum"] == {"topic": "refunds"}


def test_an_incident_ends_when_its_traffic_is_undone(workspace, monitored, run):
    monitored()
    add(workspace, items=tickets(range(200, 400), topic=lambda n: "mistake"))
    assert run("drift check")[0] == 4
    judgeops.Client().undo_import("tickets")
    assert run("drift check")[1]["incident"]["stage"] == "fit"
    assert (run("drift check")[0], run("check")[0]) == (0, 0)


def test_a_canary_keeps_its_other_items_and_their_answers(workspace, monitored, run):
    monitored()
    later = tickets(range(200, 400))
    add(workspace, items=later, labels=true_labels(item.id for item in later))
    run("judge run", "--split", "all")
    run("drift baseline", "--canary", 60)
    before = canary(workspace)
    judgeops.Client().undo_import("tickets", number=1)
    assert canary(workspace) == {key: it for key, it in before.items() if int(key[1:]) >= 200}
    assert run("drift check")[1]["findings"] == []


def test_a_retired_stratum_is_no_longer_expected(workspace, monitored, run):
    monitored(size=400, labelled=400)
    judgeops.Client().retire_items("tickets", where=["topic=b"])
    add(workspace, items=tickets(range(400, 700), topic=lambda n: "a"))
    assert run("drift check")[1]["findings"] == []
    assert run("check", "--renew")[1]["status"] == "fit"
    add(workspace, items=tickets(range(700, 800), topic=lambda n: "b"))
    assert run("drift check")[1]["findings"][0]["kind"] == "new_stratum"


def test_a_monitor_goes_with_its_set(workspace, monitored):
    monitored()
    assert "drift monitor" in " ".join(judgeops.Client().undo_import("tickets").effects)
    with workspace.db.read() as session:
        assert not session.exec(select(MonitorRow)).all()
