"""An undo brings no erased text back."""

import pytest

import judgeops
from judgeops.access import OPERATOR
from judgeops.model.records import Contents, Item
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool, stored_set
from tests.support.erasure import tables_with
from tests.support.sets import contents, definition

QUESTION = "Please send the parcel to Ottoline Vexworth at 14 Larch Lane"


def personal(**fields):
    return Item("p", QUESTION, "It is on its way", fields={"topic": "a", **fields})


def store(workspace, *items, **settings):
    import_contents(workspace, OPERATOR, Contents(definition(**settings), items))


def test_earlier_settings_and_fields_come_back_without_it(workspace):
    team = judgeops.Client()
    store(workspace, personal(customer="Vexworth"), description=f"Such as: {QUESTION}")
    store(workspace, personal(note="Call Vexworth"), description="Tickets")
    team.erase_items("tickets", items=["p"])
    team.undo_import("tickets")
    assert stored_set(workspace, "tickets").definition.description.startswith("Such as")
    assert not tables_with(workspace, "Vexworth")


@pytest.mark.parametrize("undos", [1, 2])
def test_importing_the_file_again_does_not_bring_it_back(workspace, undos):
    team = judgeops.Client()
    import_contents(workspace, OPERATOR, contents(5))
    store(workspace, personal())
    team.erase_items("tickets", items=["p"])
    for _ in range(undos):  # the second takes the set
        team.undo_import("tickets")
    store(workspace, personal(), Item("q", "Hello", "Hi", fields={"topic": "a"}))
    assert not tables_with(workspace, "Vexworth")


def test_an_erased_item_stays_erased_where_it_moves_to(workspace):
    team = judgeops.Client()
    import_contents(workspace, OPERATOR, contents(5))
    store(workspace, personal())
    import_contents(workspace, OPERATOR, contents(10, start=10))
    team.erase_items("tickets", items=["p"])
    assert open_pool(workspace, "tickets").erased.nonzero()[0].tolist() == [5]
    team.undo_import("tickets", number=1)
    assert open_pool(workspace, "tickets").erased.nonzero()[0].tolist() == [0]
