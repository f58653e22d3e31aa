"""Whoever read positions before an undo never acts on the items that have taken them."""

import pytest

import judgeops
from judgeops.access import OPERATOR
from judgeops.errors import ConflictError, UnavailableError
from judgeops.labelling import adjudication, examples, picks, queue
from judgeops.labelling.adjudication import Ruling, docket, rule
from judgeops.model.records import Label
from judgeops.sets.opening import open_pool
from tests.support.rating import Rater, add_labels, draw, stored_labels
from tests.support.simulated_traffic import add_traffic


@pytest.fixture
def disputed(any_workspace):
    """Raters disagree on i21, at position 21, which i31 takes once import 1 is undone."""
    for start in (0, 10, 20, 30):
        add_traffic(any_workspace, range(start, start + 10), holdout=0)
    add_labels(any_workspace, [Label("i21", "correct", "bo", "pass")])
    return any_workspace


def undo():
    judgeops.Client().undo_import("tickets", number=1)


def undo_before(monkeypatch, module, name):
    """Another process undoes the import just before this function's next call."""
    function = getattr(module, name)

    def overtaken(*args, **options):
        monkeypatch.setattr(module, name, function)
        undo()
        return function(*args, **options)

    monkeypatch.setattr(module, name, overtaken)


def rule_on(workspace, dispute):
    ruling = Ruling(position=dispute.position, value="pass", seen=dispute.revision)
    rule(workspace, OPERATOR, "tickets", ruling)


def test_a_dispute_that_was_opened_before_takes_no_ruling(disputed):
    (dispute,) = docket(disputed, OPERATOR, "tickets").disputes
    undo()
    with pytest.raises(ConflictError, match="undone after you opened"):
        rule_on(disputed, dispute)
    rule_on(disputed, *docket(disputed, OPERATOR, "tickets").disputes)
    assert [it.item_id for it in stored_labels(disputed, "adjudication")] == ["i21"]


def test_a_ruling_that_an_undo_overtakes_is_refused(disputed, monkeypatch):
    (dispute,) = docket(disputed, OPERATOR, "tickets").disputes
    undo_before(monkeypatch, adjudication, "queue_transaction")
    with pytest.raises(UnavailableError, match="undone"):
        rule_on(disputed, dispute)
    assert not stored_labels(disputed, "adjudication")


def test_a_pick_that_an_undo_overtakes_is_refused(disputed, monkeypatch):
    undo_before(monkeypatch, picks, "queue_transaction")
    with pytest.raises(UnavailableError, match="undone"):
        picks.pick_item(disputed, OPERATOR, "tickets", "i22", "judge")


def test_practice_items_that_an_undo_overtakes_are_not_offered(disputed, monkeypatch):
    add_traffic(disputed, range(40, 80), labelled=False, holdout=0)
    draw(disputed, 20)
    rater = Rater(disputed, "cy", mode="practice")
    undo_before(monkeypatch, examples, "offer_items")
    with pytest.raises(UnavailableError, match="undone"):
        examples.start_practice(disputed, rater.actor)
    assert rater.take() is None


def test_a_queue_is_not_rebuilt_from_the_earlier_positions(any_workspace, monkeypatch):
    workspace = any_workspace
    for start in (0, 100, 200):
        add_traffic(workspace, range(start, start + 40), labelled=False)
    draw(workspace, 30)
    add_labels(workspace, [Label("i200", "correct", "bo", "pass")])  # the queue is now outdated
    pool = open_pool(workspace, "tickets")
    drawn = {item.id for item in pool.items(pool.rounds[0].drawn)} - {"i200"}

    # The queue's rebuild gets the lock after the undo's transaction, and before its own refresh.
    monkeypatch.setattr("judgeops.curation.undoing.refresh_queues", lambda _: None)
    undo_before(monkeypatch, queue, "queue_transaction")
    queue.refresh_queues(workspace)
    assert set(Rater(workspace, "cy").work()) == {key for key in drawn if int(key[1:]) >= 100}
