"""Flags, notes and rulings are never lost, and every flag reaches the lead."""

import html
import re
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import update

from judgeops.access import OPERATOR, Actor
from judgeops.errors import ConflictError
from judgeops.labelling.adjudication import Ruling, docket, rule
from judgeops.labelling.consent import give_consent, withdraw
from judgeops.labelling.examples import (
    declared_examples,
    practice_offers,
    seed_known,
    start_practice,
)
from judgeops.labelling.leases import Offer, offer_items
from judgeops.labelling.queue import LEASES
from judgeops.model.records import Label
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool, stored_set
from judgeops.workspace import Workspace
from tests.support.rating import (
    FAIL,
    PASS,
    Rater,
    add_labels,
    draw,
    id_of,
    stored_labels,
    submission,
    unlabelled,
)
from tests.support.sets import contents
from tests.support.web import client

LEAD = Actor("lead", "lead")


def remark(card, **change):
    return submission(card, None, **change) | {"answers": None}


def flags(workspace, name="tickets"):
    return [
        (f"i{dispute.position}", label.kind, label.note)
        for dispute in docket(workspace, OPERATOR, name).disputes
        for label in dispute.labels
        if label.flagged
    ]


@pytest.mark.parametrize("answered", [False, True])
def test_a_stale_answer_or_undo_keeps_the_flag_and_note(any_workspace, answered):
    unlabelled(any_workspace)
    (item,) = draw(any_workspace, 1)
    rater = Rater(any_workspace)
    card = rater.take()
    said = {"note": "Cut off", "flagged": True}
    rater.send(submission(card, PASS, **said) if answered else remark(card, **said))
    assert flags(any_workspace) == [(item, "rating", "Cut off")]
    rater.answer(card, FAIL, note="", flagged=False)
    labels = stored_labels(any_workspace)
    assert [(label.value, label.note, label.flagged) for label in labels] == [
        ("fail", "Cut off", True)
    ]
    hand = rater.send(submission(card, None) | {"answers": {}}, want=1)
    assert hand.to_dict()["remarks"] == {card.handle: said}
    assert (stored_labels(any_workspace), len(flags(any_workspace))) == ([], 1)
    rater.send(remark(card, flagged=False, seen=said))
    assert flags(any_workspace) == []


def test_notes_from_two_devices_are_both_kept_and_each_can_be_edited(workspace):
    unlabelled(workspace)
    draw(workspace, 1)
    rater = Rater(workspace)
    card = rater.take()
    rater.answer(card, PASS)
    for seen, note, stored in [
        ("", "a phone", "a phone"),
        ("", "a", "a phone\n\na"),
        ("a", "a laptop", "a phone\n\na laptop"),
        ("a phone", "", "a laptop"),
    ]:
        rater.send(remark(card, note=note, seen={"note": seen}))
        assert [(label.value, label.note) for label in stored_labels(workspace)] == [
            ("pass", stored)
        ]


def test_a_flag_on_a_label_that_came_too_late_reaches_the_lead(workspace):
    unlabelled(workspace)
    (item,) = draw(workspace, 1)
    late = Rater(workspace)
    card = late.take()
    with workspace.db.write() as session:
        session.connection().execute(update(LEASES).values(expires=0))
    assert Rater(workspace, "rater-2").work() == [item]
    late.answer(card, PASS, flagged=True, note="Garbled")
    assert flags(workspace) == [(item, "surplus", "Garbled")]


@pytest.mark.parametrize("kind", ["assisted", "practice"])
def test_a_flag_after_a_ruling_reopens_the_item_here_and_in_an_export(
    workspace, cli, tmp_path, kind
):
    unlabelled(workspace)
    add_labels(workspace, [Label("i0", "correct", "sheet", "pass")])
    ruling = Ruling(position=0, value="pass")
    rule(workspace, LEAD, "tickets", ruling)
    rater = Rater(workspace, mode=kind)
    offer_items(workspace, stored_set(workspace, "tickets"), "rater-1", [Offer(0, "correct")], kind)
    rater.answer(rater.take(), FAIL, flagged=True, note="The ruling is wrong")
    assert cli("export", "tickets", tmp_path / "out").exit_code == 0
    assert cli("import", tmp_path / "out", "--set", "copy").exit_code == 0
    assert flags(workspace) == flags(workspace, "copy") == [("i0", kind, "The ruling is wrong")]
    rule(workspace, LEAD, "tickets", ruling)
    assert flags(workspace) == []


def test_a_flag_on_a_known_answer_item_reaches_the_lead(workspace, monkeypatch):
    monkeypatch.setattr("judgeops.labelling.claims.KNOWN_SHARE", 1)
    unlabelled(workspace)
    add_labels(workspace, [Label(f"i{n}", "correct", "sheet", "pass") for n in range(30)])
    seed_known(workspace, OPERATOR, "tickets", 1)
    draw(workspace, 5)
    rater = Rater(workspace)
    card = rater.take()
    rater.answer(card, FAIL, flagged=True)
    assert flags(workspace) == [(id_of(card), "known", "")]


def test_a_stale_page_cannot_replace_a_ruling_that_it_has_not_shown(workspace):
    unlabelled(workspace)
    add_labels(workspace, [Label("i0", "correct", value, value) for value in ("pass", "fail")])
    seen = docket(workspace, OPERATOR, "tickets").disputes[0].revision
    for _ in range(2):
        rule(workspace, LEAD, "tickets", Ruling(position=0, value="fail", seen=seen))
    with pytest.raises(ConflictError):
        rule(workspace, OPERATOR, "tickets", Ruling(position=0, value="pass", seen=seen))
    assert [label.value for label in stored_labels(workspace, "adjudication")] == ["fail"]


def test_a_lead_who_withdraws_keeps_their_rulings_and_can_go_on_ruling(any_workspace):
    unlabelled(any_workspace)
    raters = ("lead", "sheet")
    add_labels(
        any_workspace, [Label(it, "correct", by, "pass") for it in ("i0", "i1") for by in raters]
    )
    give_consent(any_workspace, LEAD)
    rule(any_workspace, LEAD, "tickets", Ruling(position=0, value="fail"))
    withdraw(any_workspace, LEAD)
    rule(any_workspace, LEAD, "tickets", Ruling(position=1, value="fail"))
    labels = open_pool(any_workspace, "tickets").labels["correct"]
    assert (labels.raters, labels.reference[:2].tolist()) == (("sheet",), [FAIL, FAIL])
    assert len(stored_labels(any_workspace, "adjudication")) == 2
    assert docket(any_workspace, LEAD, "tickets").counts["ruled"] == 2


def test_an_upgrade_restores_a_withdrawn_leads_rulings_unless_another_lead_has_ruled_since(
    tmp_path, monkeypatch
):
    with tarfile.open(Path(__file__).parents[1] / "store/formats/0001.tar.xz") as archive:
        archive.extractall(tmp_path / "old", filter="data")
    with closing(sqlite3.connect(tmp_path / "old/judgeops.db")) as database, database:
        name, *labelled = database.execute(
            "SELECT name, set_id, criterion, rubric FROM labels JOIN sets ON sets.id = set_id"
        ).fetchone()
        database.execute("INSERT INTO withdrawals (rater, time) VALUES ('gone', '2026-02-01')")
        database.executemany(
            "INSERT INTO labels (set_id, criterion, rubric, position, rater, value, time, kind, "
            "note, flagged, retracted) VALUES (?, ?, ?, ?, ?, ?, ?, 'adjudication', ?, 0, 0)",
            [
                (*labelled, 0, "gone", "fail", "2026-01-01", '""'),
                (*labelled, 1, "gone", "fail", "2026-01-01", '""'),
                (*labelled, 1, "other", "pass", "2026-03-01", '""'),
            ],
        )
    monkeypatch.setenv("JUDGEOPS_HOME", str(tmp_path / "old"))
    with Workspace() as workspace:
        labels = open_pool(workspace, name).labels[labelled[1]]
    assert (labels.reference[:2].tolist(), labels.adjudicated[:2].all()) == ([FAIL, PASS], True)


def test_a_flagged_item_is_neither_served_as_practice_nor_seeded_as_a_known_answer(workspace):
    import_contents(workspace, OPERATOR, contents(30))
    unlabelled(workspace, 1, start=30)
    draw(workspace, 1)
    first, *others = (offer.position for offer in practice_offers(workspace, "tickets"))
    rater = Rater(workspace, "rater-2", mode="practice")
    start_practice(workspace, rater.actor)
    rater.answer(rater.take(), 0, flagged=True)
    offered = [offer.position for offer in practice_offers(workspace, "tickets")]
    assert first not in offered and set(others) < set(offered)
    assert seed_known(workspace, OPERATOR, "tickets", 30).known
    with workspace.db.read() as session:
        known = declared_examples(session, stored_set(workspace, "tickets"), "known")
    assert first not in [example.position for example in known]


def test_a_flag_is_one_card_whatever_the_criteria_and_a_note_alone_is_listed(workspace):
    criteria = {name: {"question": f"Is it {name}?"} for name in ("correct", "kind", "short")}
    unlabelled(workspace, criteria=criteria)
    draw(workspace, 2)
    rater, lead = Rater(workspace), client(workspace, "lead")
    (flagged,) = rater.work(most=1, flagged=True)
    rater.work(note="Oddly worded")
    queue, topic = docket(workspace, OPERATOR, "tickets"), "ab"[int(flagged[1:]) % 5 == 0]
    assert queue.counts["flagged"] == 1
    assert [(it.item_id, it.stratum) for it in queue.disputes] == [(flagged, {"topic": topic})] * 3
    page = lead.get("/sets/tickets/adjudication").text
    assert (page.count('class="reading"'), page.count("Rule: pass")) == (1, 3)
    assert f"<h3>Item {flagged}</h3><small>topic = {topic}</small>" in page
    notes = html.unescape(re.search('href="(.*)">Items with a note', page)[1])
    assert "Oddly worded" in lead.get(notes).text
