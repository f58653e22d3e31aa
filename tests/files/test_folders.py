"""Set folders: read, imported, exported and read again."""

import csv
import json
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from judgeops.access import OPERATOR
from judgeops.errors import InputError
from judgeops.files.folder.reading import read_folder
from judgeops.files.folder.writing import write_folder
from judgeops.holdout.exporting import exported
from judgeops.model.records import Contents, Draw, Item, Label, RoundInfo, Verdict
from judgeops.model.versions import JudgeVersion
from judgeops.sets.importing import import_contents
from judgeops.sets.sources import open_files
from judgeops.sets.uploads import import_paths
from judgeops.settings import Settings
from judgeops.workspace import Workspace
from tests.support.files import saved, values, workbook
from tests.support.sets import contents, definition

WHEN = datetime(2026, 5, 1, 12, 0, 0, 123456, tzinfo=UTC)
TEXTS = ["=1+1", "'=kept", " @sum", "\tx", "-2+3", "汉字 😀\r\n\u2028\r", ' "a",b ', "\0"]


def rich_set():
    spec = definition(
        criteria={
            "correct": {"question": "Right?\r\n", "limits": {"kappa": 0.3}, "accepts": ["older"]},
            "tone": {"question": "?", "scale": "ordinal", "values": ["-1", "none", "cannot tell"]},
        },
        judges={"cheap": {"model": "m", "parameters": {"seed": None}}, "+odd": {}},
        limits={"strata": {"topic": {"a": {"false_pass": 0.5, "waive": ["kappa"]}}}},
    )
    old, new = (
        JudgeVersion.configured(spec, "cheap", "correct", served_model=name).model_copy(
            update={"used": WHEN.replace(day=day)}
        )
        for day, name in ((1, "m-old"), (2, "m-new"))
    )
    items = [Item(f"i{n}", text, text, fields={"topic": "a"}) for n, text in enumerate(TEXTS)]
    items += [
        Item("=id", [{"role": "user", "content": None}], "", "", "r", "f", {"n": [1, {"x": 1.5}]}),
        Item("007", fields={"id": 7, "Output": "x", "family": None, "answer": "y"}),
    ]

    def label(item, rater, value, criterion="correct", **rest):
        return Label(item, criterion, rater, value, time=WHEN, **rest)

    def verdict(item, version, value, **rest):
        served = {"version": version.id, "served_model": version.served_model, "time": WHEN}
        return Verdict(item, "correct", "cheap", value, **served, **rest)

    labels = [
        label("i0", "rater-2", "pass", superseded=True),
        label("i1", "rater-2", None, retracted=True),
        label("i2", "rater-2", "pass", kind="assisted", order="ba"),
        label("i3", "rater-2", "pass", rubric="dropped"),
        *(label(f"i{n}", "rater-1", "pass", note=text) for n, text in enumerate(TEXTS)),
        label("i0", "rater-2", "fail", flagged=True, seconds=0.1),
        label("i0", "lead", "fail", kind="adjudication", rubric="older"),
        label("=id", "@rater", None),
        *(
            label(f"i{n}", "lead", v, "tone")
            for n, v in enumerate(["-1", "none", "cannot tell", None])
        ),
    ]
    verdicts = [
        verdict("i0", new, None, superseded=True, details={"error": "=timeout"}),
        verdict("i0", old, "fail"),
        *(verdict(f"i{n}", new, "pass", rationale=text) for n, text in enumerate(TEXTS)),
        verdict("=id", new, "fail", score=-1e-07, repeat=2, order="ab"),
    ]
    info = RoundInfo(
        id="r1",
        campaign="c",
        number=1,
        criteria=["correct"],
        judge=None,
        aim="strata",
        split="all",
        time=WHEN,
        design={"cells": ["x", "y"]},
    )
    draw = Draw(info, ["i0", "i1", "i2", "=id"], np.array([0, 0, 0, 1], np.int32), ["=id", "i1"])
    return Contents(spec, items, labels, verdicts, [new, old], [draw])


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def export(workspace, folder):
    with exported(workspace, OPERATOR, "tickets") as stored:
        write_folder(stored, folder)
    return snapshot(folder)


def test_a_folder_gives_back_every_record(tmp_path):
    given = replace(rich_set(), history={"looks": [{"id": "1", "by": "=lead"}]})
    write_folder(given, tmp_path / "out")
    back = read_folder(tmp_path / "out")
    assert back.definition == given.definition
    assert list(back.items) == given.items
    assert sorted(map(repr, (replace(each, origin=None) for each in back.labels))) == sorted(
        repr(replace(each, origin=None)) for each in given.labels
    )
    assert list(back.verdicts) == given.verdicts
    assert {v.id: v.used for v in back.versions} == {v.id: v.used for v in given.versions}
    assert back.history == given.history
    [draw], [was] = back.draws, given.draws
    assert (draw.info, draw.eligible, draw.drawn) == (was.info, was.eligible, was.drawn)
    assert draw.cells.tolist() == [0, 0, 0, 1]


def test_export_import_export_gives_the_same_bytes(any_workspace, tmp_path):
    import_contents(any_workspace, OPERATOR, rich_set())
    first = export(any_workspace, tmp_path / "first")
    assert import_paths(any_workspace, OPERATOR, [tmp_path / "first"]).added == {}
    with Workspace(Settings(tmp_path / "other")) as other:
        import_paths(other, OPERATOR, [tmp_path / "first"])
        assert export(other, tmp_path / "second") == first


def test_the_main_files_hold_only_what_counts_now(tmp_path):
    write_folder(rich_set(), tmp_path)
    labels = [row for row in rows(tmp_path / "labels.csv") if row["rater"] == "rater-2"]
    assert [(row["item_id"], row["label"]) for row in labels] == [("i0", "fail")]
    verdicts = [row for row in rows(tmp_path / "verdicts.csv") if row["item_id"] == "i0"]
    assert [(row["verdict"], row["served_model"]) for row in verdicts] == [("pass", "m-new")]
    draws = [(float(row["probability"]), row["drawn"]) for row in rows(tmp_path / "draws.csv")]
    assert draws == [(1 / 3, ""), (1 / 3, "2"), (1 / 3, ""), (1, "1")]
    lines = (tmp_path / "items.jsonl").read_text(encoding="utf-8").splitlines()
    assert [json.loads(line)["output"] for line in lines[:8]] == TEXTS


def test_no_exported_cell_is_a_formula(tmp_path):
    write_folder(rich_set(), tmp_path)
    cells = {cell for path in tmp_path.glob("*.csv") for row in rows(path) for cell in row.values()}
    risky = {c for c in cells if c.startswith(("\t", "\r")) or c.strip().startswith(tuple("=+-@"))}
    assert risky == {"-1", "-1e-07"}


def test_a_users_own_apostrophes_and_formulas_are_read_as_written(tmp_path):
    write_folder(contents(2), tmp_path)
    text = "i0,correct,a,1,'=x\ni1,correct,a,0,=y\ni1,correct,b,0\n"
    saved(tmp_path / "labels.csv", "item_id,criterion,rater,label,note\n" + text)
    assert [label.note for label in read_folder(tmp_path).labels] == ["'=x", "=y", ""]


def test_exporting_again_replaces_the_earlier_export_and_nothing_else(tmp_path):
    write_folder(rich_set(), tmp_path)
    saved(tmp_path / "README.md", "mine")
    write_folder(contents(3), tmp_path)
    assert set(snapshot(tmp_path)) == {
        *("README.md", "set.toml", "items.jsonl", "labels.csv", "verdicts.csv", "batches.jsonl")
    }
    assert open_files(tmp_path).size == 3


def test_files_that_no_export_of_the_set_wrote_are_not_overwritten(tmp_path):
    mine = saved(tmp_path / "a" / "labels.csv", "mine")
    write_folder(contents(name="other"), tmp_path / "b")
    for folder in (tmp_path / "a", tmp_path / "b"):
        with pytest.raises(InputError, match="--force"):
            write_folder(contents(), folder)
    assert mine.read_text() == "mine"
    assert write_folder(contents(), tmp_path / "a", replace=True)["labels"] == 30


def test_an_export_that_fails_changes_nothing(tmp_path):
    def full_disk():
        yield Verdict("i0", "correct", "cheap", "pass")
        raise OSError("No space left on device")

    write_folder(contents(), tmp_path / "old")
    before = snapshot(tmp_path / "old")
    for name in ("old", "new"):
        with pytest.raises(OSError, match="No space"):
            write_folder(replace(contents(5), verdicts=full_disk()), tmp_path / name)
    assert snapshot(tmp_path / "old") == before
    assert not (tmp_path / "new").exists()


def test_an_export_cut_short_while_its_files_move_is_no_set_until_repeated(tmp_path, monkeypatch):
    write_folder(contents(), tmp_path)
    move = Path.replace

    def interrupted(path, target):
        if path.name == "labels.csv":
            raise KeyboardInterrupt
        return move(path, target)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Path, "replace", interrupted)
        write_folder(contents(5), tmp_path)
    with pytest.raises(InputError, match="cut short"):
        open_files(tmp_path)
    write_folder(contents(5), tmp_path)
    assert open_files(tmp_path).size == 5


def test_a_set_file_may_be_a_workbook_and_a_misnamed_one_is_noted(tmp_path):
    write_folder(contents(2), tmp_path)
    workbook(tmp_path / "Labels.xlsx", Sheet=[["Item ID", "Rater", "Label"], ["i1", "a", True]])
    with pytest.raises(InputError, match=r"Labels\.xlsx and labels\.csv"):
        read_folder(tmp_path)
    (tmp_path / "labels.csv").rename(tmp_path / "lables.csv")
    back = read_folder(tmp_path)
    assert values(back.labels) == ["pass"]
    assert "'lables.csv'" in back.notes[0]


def test_half_of_a_draw_is_refused_since_the_weights_would_be_wrong(tmp_path):
    write_folder(rich_set(), tmp_path)
    (tmp_path / "rounds.jsonl").unlink()
    with pytest.raises(InputError, match="one is missing"):
        open_files(tmp_path)


@pytest.mark.parametrize(
    ("name", "size"), [("nq301", 1490), ("pandalm", 999), ("llmbar", 419), ("xstest", 2250)]
)
def test_public_sets_are_read_whole(public_sets, name, size):
    pool = open_files(public_sets / name)
    assert (pool.size, pool.notes) == (size, [])
