"""A search follows an undo, a retirement and an erasure, with a stored index and warm caches."""

import pytest

from judgeops.access import OPERATOR
from judgeops.curation import erasing_items, retiring, undoing
from judgeops.curation.results import ChangeRequest
from judgeops.curation.retire_request import RetireRequest
from judgeops.model.records import Contents, Item, Label
from judgeops.sets.importing import import_contents
from judgeops.store.search import index
from tests.support.search import found, search
from tests.support.sets import definition


@pytest.fixture(autouse=True)
def small_segments(monkeypatch):
    monkeypatch.setattr(index, "SEGMENT_BYTES", 100)
    monkeypatch.setattr(index, "WORTH_SAVING", 0)


def add(workspace, fruit, size):
    """The second item has a flagged label with a note."""
    items = [
        Item(f"{fruit}{n}", f"ask {n}", f"ripe {fruit}", fields={"topic": fruit})
        for n in range(size)
    ]
    label = Label(f"{fruit}1", "correct", "rater-1", "fail", note=f"sour {fruit}", flagged=True)
    import_contents(workspace, OPERATOR, Contents(definition(holdout=0), items, [label]))
    return [item.id for item in items]


def assert_holds(workspace, **ids_by_fruit):
    for fruit, ids in ids_by_fruit.items():
        assert found(workspace, search=f'"ripe {fruit}"') == ids
        assert found(workspace, note=fruit) == ids[1:2]
    seconds = [ids[1] for ids in ids_by_fruit.values() if ids]
    assert found(workspace, flagged=True) == found(workspace, label="fail") == seconds


def test_items_that_an_undo_renumbers_are_found(any_workspace):
    figs, plums, pears = (add(any_workspace, *it) for it in [("fig", 5), ("plum", 9), ("pear", 7)])
    assert_holds(any_workspace, fig=figs, plum=plums, pear=pears)
    undoing.undo_import(any_workspace, OPERATOR, "tickets", 2, ChangeRequest())
    limes = add(any_workspace, "lime", 9)  # the set has its old size again
    assert_holds(any_workspace, fig=figs, plum=[], pear=pears, lime=limes)


def test_retired_items_are_counted_and_listed_on_request(workspace):
    figs, plums = add(workspace, "fig", 5), add(workspace, "plum", 9)
    assert_holds(workspace, fig=figs, plum=plums)
    retiring.retire_items(workspace, OPERATOR, "tickets", RetireRequest(where=["topic=fig"]))
    assert_holds(workspace, fig=[], plum=plums)
    assert search(workspace, search="ripe").retired == 5
    lines = search(workspace, search="ripe", retired=True).items
    assert [(it.id, it.retired) for it in lines] == [(it, it in figs) for it in figs + plums]
    retiring.reinstate_items(workspace, OPERATOR, "tickets", ChangeRequest())
    assert_holds(workspace, fig=figs, plum=plums)


def test_erased_words_are_no_longer_found(any_workspace):
    figs, plums = add(any_workspace, "fig", 5), add(any_workspace, "plum", 9)
    assert_holds(any_workspace, fig=figs, plum=plums)
    erasing_items.erase_items(any_workspace, OPERATOR, "tickets", ["plum1"], ChangeRequest())
    assert found(any_workspace, search="ripe") == [it for it in figs + plums if it != "plum1"]
    assert found(any_workspace, note="sour") == ["fig1"]
    assert found(any_workspace, label="fail") == ["fig1", "plum1"]
