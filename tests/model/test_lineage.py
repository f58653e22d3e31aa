"""Items with the same input are a family, and a stored item never changes its split."""

import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import judgeops
from judgeops.access import OPERATOR
from judgeops.model.identity import family_hash
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Arrival, Contents, Item
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from judgeops.sets.sources import open_files
from judgeops.workspace import Workspace
from tests.support.calibration import rows
from tests.support.sets import definition


def contents(inputs, start=0, **changes):
    items = [Item(f"i{n}", text, f"answer {n}") for n, text in enumerate(inputs, start)]
    return Contents(definition(strata=[], **changes), items)


def groups(keys):
    return sorted(np.flatnonzero(keys == key).tolist() for key in set(keys.tolist()))


def false_pass(inputs, **options):
    table = rows(200, 200, 0, 40)
    table = [row | {"input": inputs(n), "output": f"answer {n}"} for n, row in enumerate(table)]
    report = judgeops.calibrate(table, human="human", judge="judge", **options)
    return report.result().false_pass


def test_answers_to_one_question_count_as_one_cluster():
    independent, shared = false_pass(lambda n: f"q{n}"), false_pass(lambda n: f"q{n // 20}")
    assert shared.value == independent.value == 0.2
    assert shared.high - shared.low > 3 * (independent.high - independent.low)
    assert false_pass(lambda n: "Write a haiku.") == false_pass(lambda n: "") == independent


def test_a_report_says_when_few_inputs_make_its_intervals_wide():
    table = [row | {"input": f"q{n % 2}", "output": n} for n, row in enumerate(rows(50, 50, 2, 2))]
    notes = judgeops.calibrate(table, human="human", judge="judge").notes
    assert any("form only 2 families" in note and "--family none" in note for note in notes)


def test_a_named_family_and_an_empty_input_make_no_family_by_input():
    chat = [{"role": "user", "content": "q"}]
    given = contents(["q", " q\n", "", " ", chat, [dict(reversed(chat[0].items()))], "q", "r"])
    given.items[6].family = "ticket 7"
    assert groups(pool_of(given).family) == [[0, 1], [2], [3], [4, 5], [6], [7]]


def test_a_set_can_say_that_inputs_make_no_families():
    pool = pool_of(contents(["q", "q", "r"], family_by_input=False))
    assert groups(pool.family) == groups(pool.split_key) == [[0], [1], [2]]


def test_an_item_without_relatives_is_split_by_its_id():
    pool = pool_of(contents(["q", "q", "r"]))
    assert pool.split_key[2] == family_hash("i2", None)


@given(st.lists(st.lists(st.sampled_from(["", "p", "q", "r"]), min_size=1, max_size=6), max_size=5))
def test_later_imports_move_no_item_to_another_split(imports):
    items, arrivals, before = [], {}, []
    for batch, inputs in enumerate(imports):
        added = contents(inputs, start=len(items)).items
        items += added
        arrivals |= {item.id: Arrival(batch) for item in added}
        whole = replace(contents([]), items=items, arrivals=arrivals)
        keys = pool_of(whole).split_key.tolist()
        assert keys[: len(before)] == before
        assert pool_of(replace(whole, items=items[::-1])).split_key.tolist() == keys[::-1]
        before = keys


def test_relatives_share_a_split_across_imports_and_exports(any_workspace, cli, tmp_path):
    days = [[f"q{n}" for n in range(40)] + ["q0"], [f"q{n // 2}" for n in range(120)]]
    import_contents(any_workspace, OPERATOR, contents(days[0]))
    first = open_pool(any_workspace, "tickets").holdout
    import_contents(any_workspace, OPERATOR, contents(days[1], start=41))
    pool = open_pool(any_workspace, "tickets")
    assert pool.holdout[:41].tolist() == first.tolist()
    assert groups(pool.split_key) == groups(pool.family) == groups(np.array(days[0] + days[1]))
    assert 0.5 < pool.holdout.mean() < 0.9

    cli("export", "tickets", tmp_path / "out")
    cli("import", tmp_path / "out", "--set", "copy")
    for copy in (open_files(tmp_path / "out"), open_pool(any_workspace, "copy")):
        assert copy.holdout.tolist() == pool.holdout.tolist()


@pytest.mark.parametrize("source", ["database", "export", "files"])
def test_the_first_format_gains_families_and_batches_and_keeps_its_splits(
    source, tmp_path, monkeypatch, cli
):
    """Release 0.1.0 wrote the fixture: 200 labelled answers to 20 questions with no family, on
    which it certified the judge, and then 400 unlabelled items. People fail 80 of the first, and
    the judge passes 8 of those, all on two questions."""
    fixture = Path(__file__).parents[1] / "store" / "formats" / "0001-traffic.tar.xz"
    with tarfile.open(fixture) as archive:
        archive.extractall(tmp_path / "old", filter="data")
    if source == "database":
        monkeypatch.setenv("JUDGEOPS_HOME", str(tmp_path / "old"))
    else:
        export = tmp_path / "old" / "export"
        paths = [export] if source == "export" else sorted(export.iterdir())
        assert cli("import", *paths).exit_code == 0
    pool = open_pool(Workspace(), "desk")
    assert pool.split_key.tolist() == [family_hash(f"i{n}", None) for n in range(600)]
    assert groups(pool.family[:200]) == [list(range(n, n + 10)) for n in range(0, 200, 10)]
    assert judgeops.calibrate("desk", split="all").result().false_pass.value == 8 / 80
    assert judgeops.check("desk").status == "undecided"
