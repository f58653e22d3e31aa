"""The answer is the same whatever state the stored index is in."""

import pytest
from sqlalchemy import delete, select, update

from judgeops.access import OPERATOR
from judgeops.backup import back_up, restore
from judgeops.errors import UnavailableError
from judgeops.model.records import Contents, Item
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import stored_set
from judgeops.settings import Settings
from judgeops.store.items import ITEMS
from judgeops.store.search import index, segments
from judgeops.store.search.forgetting import INDEX, forget_items
from judgeops.workspace import Workspace
from tests.support.search import found
from tests.support.sets import definition


@pytest.fixture(autouse=True)
def small_segments(monkeypatch):
    monkeypatch.setattr(index, "SEGMENT_BYTES", 500)
    monkeypatch.setattr(index, "WORTH_SAVING", 200)
    monkeypatch.setattr(index, "_MANY_ITEMS", 50)


def add(workspace, numbers, **fields):
    items = [Item(f"i{n}", f"number {n}", f"rest {n % 7} left", fields=fields) for n in numbers]
    import_contents(workspace, OPERATOR, Contents(definition(strata=[]), items))


def assert_right(workspace, size):
    for _ in range(2):
        assert found(workspace, search='"rest 3"') == [f"i{n}" for n in range(3, size, 7)]
        assert len(found(workspace, search="left")) == size


def spans(workspace):
    return workspace.db.rows(select(INDEX.c.start, INDEX.c.stop).distinct().order_by("start"))


def run(workspace, statement):
    with workspace.db.transaction() as connection:
        connection.execute(statement)


def rewrite(workspace, position):
    with workspace.db.write() as session:
        edit = update(ITEMS).filter_by(position=position).values(body={"output": "gone"})
        session.connection().execute(edit)
        forget_items(session, stored_set(workspace, "tickets").id, [position])


def test_a_missing_partial_damaged_or_outdated_index_changes_no_answer(any_workspace):
    add(any_workspace, range(90))
    assert_right(any_workspace, 90)
    whole = spans(any_workspace)
    assert len(whole) > 2
    second = INDEX.c.start == whole[1].start
    for harm in (
        delete(INDEX),
        delete(INDEX).where(second),
        delete(INDEX).where(second, INDEX.c.bucket > 0),
        delete(INDEX).where(second, INDEX.c.bucket == 0),
        update(INDEX).where(second).values(postings=b"noise"),
        update(INDEX).values(rules="older"),
    ):
        run(any_workspace, harm)
        assert_right(any_workspace, 90)
        assert spans(any_workspace) == whole
    for size in (91, 92, 130):
        add(any_workspace, range(size))
        assert_right(any_workspace, size)


def test_a_stored_index_is_used(workspace, monkeypatch):
    monkeypatch.setattr(index, "WORTH_SAVING", 0)
    add(workspace, range(90))
    assert_right(workspace, 90)
    monkeypatch.delattr(segments, "build")
    assert_right(workspace, 90)


def test_a_large_import_starts_the_index(workspace):
    add(workspace, range(2000))
    assert spans(workspace)[0].start == 0


def test_a_database_that_takes_no_writes_is_searched(workspace, monkeypatch):
    def full(*_):
        raise UnavailableError("disk full")

    add(workspace, range(90))
    monkeypatch.setattr(workspace.db, "insert_rows", full)
    assert_right(workspace, 90)
    assert not spans(workspace)


def test_a_field_that_an_item_gains_is_found(any_workspace):
    add(any_workspace, range(90))
    assert found(any_workspace, search="lisbon") == []
    add(any_workspace, [5, 60], office="Lisbon")
    assert found(any_workspace, search="lisbon") == ["i5", "i60"]


def test_forgetting_removes_only_the_segment_that_had_the_item(any_workspace):
    add(any_workspace, range(90))
    assert_right(any_workspace, 90)
    before = spans(any_workspace)
    rewrite(any_workspace, before[1].start)
    assert spans(any_workspace) == [before[0], *before[2:]]
    assert found(any_workspace, search=f'"number {before[1].start}"') == []
    assert found(any_workspace, search="gone") == [f"i{before[1].start}"]


def test_words_that_are_erased_while_they_are_indexed_are_not_saved(any_workspace, monkeypatch):
    add(any_workspace, range(40))
    build = segments.build

    def erase_meanwhile(words):
        monkeypatch.setattr(segments, "build", build)
        rewrite(any_workspace, 10)
        return build(words)

    monkeypatch.setattr(segments, "build", erase_meanwhile)
    found(any_workspace, search="left")
    assert not spans(any_workspace)
    assert found(any_workspace, search='"number 10"') == []


def test_a_restored_backup_is_searched(any_workspace, tmp_path):
    add(any_workspace, range(90))
    assert_right(any_workspace, 90)
    back_up(any_workspace, OPERATOR, tmp_path / "backup.db")
    with Workspace(Settings(tmp_path / "restored")) as restored:
        restore(restored, OPERATOR, tmp_path / "backup.db")
        assert spans(restored) == spans(any_workspace)
        assert_right(restored, 90)
