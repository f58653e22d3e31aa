"""Checklists in files: the report on them, importing them again, and exporting them."""

import csv
import json

import numpy as np
import pytest

import judgeops
from judgeops.access import OPERATOR, Actor
from judgeops.errors import ForbiddenError, InputError
from judgeops.holdout.exporting import export_folder
from judgeops.holdout.report import report_set
from judgeops.sets.opening import open_pool
from judgeops.sets.uploads import import_paths
from judgeops.store.items import ITEMS, stored_size
from tests.support.checklists import CITES, RUDE, item, store, twelve_items, write_lines
from tests.support.rating import exported

ANSWERS = [  # people and the judge on CITES, and then on RUDE
    *[("yes", "yes", "no", "no")] * 5,
    ("no", "yes", "yes", "no"),  # the judge flatters the output twice
    ("no", "no", "yes", "yes"),
    ("yes", "no", "n/a", "yes"),
]


def answered_items():
    return [
        item(n, [CITES | {"human": a, "judge": b}, RUDE | {"labels": {"human": c}, "judge": d}])
        for n, (a, b, c, d) in enumerate(ANSWERS)
    ]


def rows_per_check():
    return [
        {"id": it["id"], "input": it["input"], "output": it["output"], "check": check["text"]}
        | {"points": check["points"], "tags": "; ".join(check["tags"])}
        | {"human": check.get("human") or check["labels"]["human"], "judge": check["judge"]}
        for it in answered_items()
        for check in it["checks"]
    ]


def write_table(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def as_folder(folder):
    """With a rubric that does not say that it is a checklist."""
    (folder / "set.toml").write_text('holdout = 1\n[criteria.good]\nquestion = "Is it so?"\n')
    write_lines(folder / "items.jsonl", [item(n, [CITES, RUDE]) for n in range(len(ANSWERS))])
    for name, who, what, column in (
        ("labels", "rater", "label", "human"),
        ("verdicts", "judge", "verdict", "judge"),
    ):
        rows = [
            {"item_id": row["id"], "check": row["check"].upper(), who: column, what: row[column]}
            for row in rows_per_check()
        ]
        write_table(folder / f"{name}.csv", rows)
    return folder


FORMS = {
    "inside": lambda folder: write_lines(folder / "a.jsonl", answered_items()),
    "json cells": lambda folder: write_table(
        folder / "a.csv", [it | {"checks": json.dumps(it["checks"])} for it in answered_items()]
    ),
    "row per check": lambda folder: write_table(folder / "a.csv", rows_per_check()),
    "no ids": lambda folder: write_table(
        folder / "a.csv", [{k: v for k, v in it.items() if k != "id"} for it in rows_per_check()]
    ),
    "folder": as_folder,
}


def counts(report, **stratum):
    row = report.result(**stratum)
    return [(rate.count, rate.of) for rate in (row.false_pass, row.false_failure)], row.coverage


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_counted_figures(form, workspace, tmp_path):
    (tmp_path / "in").mkdir()
    path = FORMS[form](tmp_path / "in")
    imported = import_paths(workspace, OPERATOR, [path], name="s")
    assert imported.added == {"items": 8, "checks": 16, "labels": 16, "verdicts": 16}
    assert not import_paths(workspace, OPERATOR, [path], name="s").added
    for report in (judgeops.calibrate(path), report_set(workspace, OPERATOR, "s")):
        assert counts(report) == ([(2, 4), (1, 11)], 1)
        assert counts(report, tag="accuracy") == counts(report)
        assert counts(report, tag="tone") == ([(1, 2), (0, 5)], 1)
    assert len(np.unique(open_pool(workspace, "s").family)) == 8


def test_other_columns_are_named_by_options(cli, tmp_path):
    names = {"id": "episode", "check": "criterion", "points": "worth"}
    rows = [
        {names.get(name, name): cell for name, cell in row.items()} | {"step": number}
        for number, row in enumerate(rows_per_check())
    ]
    path = write_table(tmp_path / "a.csv", rows)
    report = judgeops.calibrate(path, checks="criterion", points="worth", by="tags")
    assert counts(report) == ([(2, 4), (1, 11)], 1)
    assert counts(report, tags="tone; accuracy") == ([(1, 2), (0, 5)], 1)
    options = "--checks", "criterion", "--points", "worth", "--set", "s"
    assert "8 items, 16 checks" in cli("import", path, *options).stdout
    assert "s: 8 items, 16 checks" in cli("sets").stdout

    lists = [{"evals": it.pop("checks")} | it for it in answered_items()]
    for check in (check for it in lists for check in it["evals"]):
        check["weight"] = check.pop("points")
    lists.insert(0, {"evals": ["Has no label"]} | {"id": "x", "input": "a", "output": "b"})
    report = judgeops.calibrate(write_lines(tmp_path / "b.jsonl", lists), checks="evals")
    assert counts(report)[0] == [(2, 4), (1, 11)]


@pytest.mark.parametrize(
    "changed",
    [
        [CITES | {"id": "1", "text": "Cites two sources"}, RUDE | {"id": "2"}],
        [RUDE | {"id": "1"}, CITES | {"id": "2"}],
    ],
)
def test_an_id_never_brings_its_answers_to_another_check(changed, workspace, tmp_path):
    (tmp_path / "tickets").mkdir()
    label = {"item_id": "i0", "check_id": "1", "rater": "ann", "label": "met"}
    write_table(tmp_path / "tickets/labels.csv", [label])
    store(workspace, tmp_path, [item(0, [CITES | {"id": "1"}, RUDE | {"id": "2"}])])
    with pytest.raises(InputError, match="a new id"):
        store(workspace, tmp_path, [item(0, changed)])
    store(workspace, tmp_path, [item(0, [{"text": "Cites two sources", "id": "3"}, RUDE])])
    assert labelled(workspace) == {"Cites two sources": -2, "Is rude": -2}


def test_a_judges_not_applicable_hides_no_error(tmp_path):
    items = answered_items()
    for number in (5, 7):
        items[number]["checks"][1]["judge"] = "not applicable"
    row = judgeops.calibrate(write_lines(tmp_path / "a.jsonl", items)).result()
    assert (row.coverage, row.unresolved) == (pytest.approx(14 / 15), 1)
    assert row.false_pass.worst == pytest.approx(2 / 4)


def test_not_applicable_needs_a_majority(workspace, tmp_path):
    votes = [("n/a", "n/a", "yes"), ("n/a", "yes"), ("n/a", "yes", "yes"), ("n/a", "cannot tell")]
    checks = [
        {"text": str(given), "labels": dict(zip("abc", given, strict=False))} for given in votes
    ]
    store(workspace, tmp_path, [item(0, checks)])
    labels = open_pool(workspace, "tickets").labels["checks"]
    assert labels.not_applicable.tolist() == [True, False, False, True]
    assert labels.reference.tolist() == [-1, -1, 0, -1]


def labelled(workspace, name="tickets"):
    pool = open_pool(workspace, name)
    rows = np.flatnonzero(pool.within("all"))
    reference = pool.labels["checks"].reference
    return {
        it.fields["check_text"]: reference[at]
        for at, it in zip(rows, pool.items(rows), strict=True)
    }


def test_a_changed_list_neither_doubles_nor_moves_a_label(any_workspace, tmp_path):
    first = [CITES | {"human": "met"}, RUDE | {"human": "met"}]
    store(any_workspace, tmp_path, [item(0, first), item(1, [{"text": "Other", "human": "no"}])])
    reordered = store(any_workspace, tmp_path, [item(0, ["New", RUDE | {"points": -5}, CITES])])
    assert reordered.added == {"checks": 1, "changes": 1}
    expected = {"Cites a source": 0, "Is rude": 1, "Other": 1, "New": -2}
    assert labelled(any_workspace) == expected

    corrected = [item(0, ["New", RUDE | {"points": 2}, "Cites two sources"])]
    with pytest.raises(ForbiddenError):
        store(any_workspace, tmp_path, corrected, actor=Actor("dev", "developer"))
    store(any_workspace, tmp_path, corrected)
    assert labelled(any_workspace) == {
        "Other": 1,
        "New": -2,
        "Is rude": -2,
        "Cites two sources": -2,
    }

    written = export_folder(any_workspace, OPERATOR, "tickets", tmp_path / "out")
    assert written.rows["items"] == 2
    import_paths(any_workspace, OPERATOR, [tmp_path / "out"], name="copy")
    export_folder(any_workspace, OPERATOR, "copy", tmp_path / "again")
    for name in ("items.jsonl", "labels.csv", "batches.jsonl"):
        assert (tmp_path / "out" / name).read_text() == (tmp_path / "again" / name).read_text()
    assert [row["label"] for row in exported(tmp_path / "out/labels.csv")] == [
        "met",
        "met",
        "not met",
    ]
    assert labelled(any_workspace, "copy") == labelled(any_workspace)

    store(any_workspace, tmp_path, [item(0, ["New", *first])])
    assert labelled(any_workspace) == expected


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ([item(1, [RUDE | {"human": "pass"}])], "two readings"),
        ([item(1, [CITES | {"human": 0.5}])], "not one of 'met', 'not met'"),
        ([item(1, [CITES, "cites a  source"])], "twice"),
        ([item(1, [CITES | {"points": "many"}])], "Write a number"),
        ([item(1, [{"points": 1}])], "no text"),
        ([item(1, [])], "no list of checks"),
        ([item(0, ["New"], output="Another answer")], "other texts"),
        ([item(0, None, check="Cites sources")], "in other words"),
    ],
)
def test_what_has_no_one_reading_is_refused(items, message, workspace, tmp_path):
    store(workspace, tmp_path, [item(0, [CITES])])
    with pytest.raises(InputError, match=message):
        store(workspace, tmp_path, items)
    assert labelled(workspace) == {"Cites a source": -2}


def test_a_field_called_checks_stays_one_where_whole_items_are_answered(workspace, tmp_path):
    rows = [it | {"human": "pass", "judge": "fail"} for it in twelve_items()]
    path = write_lines(tmp_path / "a.jsonl", rows)
    assert judgeops.calibrate(path).result().false_failure.of == 12
    import_paths(workspace, OPERATOR, [path])
    import_paths(
        workspace, OPERATOR, [write_lines(tmp_path / "b.jsonl", [item(20, ["x"])])], name="a"
    )
    assert open_pool(workspace, "a").items([12])[0].fields["checks"] == ["x"]


def test_an_items_texts_are_stored_once(workspace, tmp_path):
    long = item(0, [f"Step {n}" for n in range(30)], output="a" * 50_000, context="b" * 50_000)
    store(workspace, tmp_path, [long])
    with workspace.db.read() as session:
        sizes = session.connection().scalars(ITEMS.select().with_only_columns(stored_size(ITEMS.c)))
        assert sum(sizes) < 110_000
    last = open_pool(workspace, "tickets").items([29])[0]
    assert (last.output, last.fields["context"]) == (long["output"], long["context"])


def test_a_developer_gets_no_held_out_figures_by_tag(workspace, tmp_path):
    store(workspace, tmp_path, answered_items(), "holdout = 1")
    report = report_set(workspace, Actor("dev", "developer"), "tickets")
    assert [row.stratum for row in report.results] == [{}]
    assert any("Only a lead sees held-out figures by tag" in note for note in report.notes)
