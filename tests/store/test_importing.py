import threading
from dataclasses import replace

import numpy as np
import pytest

from judgeops.access import OPERATOR
from judgeops.errors import InputError, NotFoundError
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Contents, Item, Label, Origin, Verdict
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import list_sets, open_pool
from judgeops.store.tables.sets import LabelRow
from judgeops.workspace import Workspace
from tests.support.sets import contents, definition


def verdicts(pool, judge="cheap"):
    return pool.verdicts(pool.version(judge, "correct")).values.tolist()


def add(workspace, **records):
    return import_contents(workspace, OPERATOR, Contents(definition(), **records))


@pytest.mark.parametrize("sizes", [[30], [2500, 7], [7, 2500, 2500]])
def test_a_stored_set_equals_the_same_set_in_memory(any_workspace, sizes):
    for start, size in zip(np.cumsum([0, *sizes]).tolist(), sizes, strict=False):
        import_contents(any_workspace, OPERATOR, contents(size, start))
    total = sum(sizes)
    memory = pool_of(contents(total))
    with Workspace(any_workspace.settings) as fresh:
        stored = open_pool(fresh, "tickets")
        assert verdicts(stored) == verdicts(memory) == [n % 2 for n in range(total)]
        assert stored.labels["correct"].reference.tolist() == [n % 3 == 0 for n in range(total)]
        assert stored.field("topic").codes.tolist() == [n % 5 == 0 for n in range(total)]
        assert stored.family.tolist() == memory.family.tolist()
        assert list(stored.items([total - 1, 0])) == list(memory.items([total - 1, 0]))
        assert stored.positions(["i3", "nothing"]) == {"i3": 3}


def test_importing_twice_changes_nothing(any_workspace):
    import_contents(any_workspace, OPERATOR, contents())
    before = open_pool(any_workspace, "tickets").stamp
    again = import_contents(any_workspace, OPERATOR, contents())
    assert (again.added, again.known) == ({}, {"items": 30, "labels": 30, "verdicts": 60})
    assert open_pool(any_workspace, "tickets").stamp == before


def test_a_correction_supersedes_and_the_old_file_does_not_undo_it(any_workspace):
    import_contents(any_workspace, OPERATOR, contents())
    add(
        any_workspace,
        labels=[Label("i0", "correct", "rater-1", "pass")],
        verdicts=[Verdict("i0", "correct", "cheap", "fail")],
    )
    import_contents(any_workspace, OPERATOR, contents())
    pool = open_pool(any_workspace, "tickets")
    assert (pool.labels["correct"].reference[0], verdicts(pool)[0]) == (0, 1)
    assert len(pool.labels["correct"].value) == 30


def test_a_failed_import_leaves_nothing(any_workspace):
    broken = contents(4500, start=30)
    broken.verdicts.append(Verdict("i30", "correct", "new", "maybe", origin=Origin("v.csv", 9)))
    with pytest.raises(InputError, match=r"v\.csv, row 9: 'maybe'.*Use 'pass', 'fail'"):
        import_contents(any_workspace, OPERATOR, broken)
    assert list_sets(any_workspace, OPERATOR) == []
    with pytest.raises(NotFoundError):
        open_pool(any_workspace, "tickets")

    import_contents(any_workspace, OPERATOR, contents())
    with pytest.raises(InputError):
        import_contents(any_workspace, OPERATOR, broken)
    pool = open_pool(any_workspace, "tickets")
    assert (pool.size, len(verdicts(pool)), set(pool.definition.judges)) == (
        30,
        30,
        {"cheap", "sealed"},
    )


def test_raters_keep_working_through_an_import_and_see_none_of_it(any_workspace):
    import_contents(any_workspace, OPERATOR, contents())
    large, seen = contents(4500, start=30), []

    def rate():
        with Workspace(any_workspace.settings) as other:
            pool = open_pool(other, "tickets")
            rubric = pool.definition.criteria["correct"].rubric
            with other.db.write() as session:
                session.add(
                    LabelRow(
                        set_id=pool.set_id,
                        position=1,
                        criterion="correct",
                        rater="rater-2",
                        value="pass",
                        rubric=rubric,
                    )
                )
            seen.append((pool.size, pool.positions(["i31"])))

    def items():
        yield from large.items
        rater = threading.Thread(target=rate)
        rater.start()
        rater.join()

    import_contents(any_workspace, OPERATOR, replace(large, items=items()))
    assert seen == [(30, {})]
    assert open_pool(any_workspace, "tickets").labels["correct"].raters == ("rater-1", "rater-2")


def test_a_changed_item_is_refused_but_a_new_field_is_added(any_workspace):
    import_contents(any_workspace, OPERATOR, contents(2100))
    with pytest.raises(InputError, match="'i1' whose output is not 'other'"):
        add(any_workspace, items=[Item("i1", output="other")])
    add(any_workspace, items=[Item("i1", fields={"Region": "north", "Topic": " A "})])
    region = open_pool(any_workspace, "tickets").field("region")
    assert (region.names, np.flatnonzero(region.codes).tolist()) == (("", "north"), [1])


def test_every_character_is_kept(any_workspace):
    text = "合格 👍🏽 \0 \x1b[31m \\N '\"\r\n"
    add(
        any_workspace,
        items=[Item("007", text, text, fields={"topic": text})],
        verdicts=[
            Verdict("007", "correct", "cheap", None, rationale=text, details={"reply": text})
        ],
    )
    pool = open_pool(any_workspace, "tickets")
    [(_, [verdict])] = pool.verdict_records(pool.version("cheap", "correct"), [0])
    assert list(pool.items([0])) == [Item("007", text, text, fields={"topic": text})]
    assert (verdict.value, verdict.rationale, verdict.details) == (None, text, {"reply": text})
