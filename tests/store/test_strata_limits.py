"""No import leaves a set with more strata, or longer names, than a report can show."""

import json

import pytest

from judgeops.access import OPERATOR
from judgeops.errors import LimitError
from judgeops.model.records import Contents, Item
from judgeops.sets.importing import edit_definition, import_contents
from judgeops.sets.opening import open_pool
from tests.support.files import csv_text, saved
from tests.support.sets import contents, definition
from tests.support.web import client


def add(workspace, numbers, **fields):
    items = [
        Item(f"i{n}", f"q{n}", f"a{n}", fields={name: v.format(n) for name, v in fields.items()})
        for n in numbers
    ]
    import_contents(workspace, OPERATOR, Contents(definition(), items))


def test_strata_are_counted_over_all_imports(workspace):
    add(workspace, range(300), topic="t{}")
    add(workspace, range(300, 500), topic="T{}")
    add(workspace, [900], topic=" T7 ")
    with pytest.raises(LimitError, match=r"'t500'.* 500 strata"):
        add(workspace, [500], topic="t{}")
    item = {"id": "x", "input": "q", "output": "a", "topic": "new"}
    reply = client(workspace, "lead").post("/api/v1/sets/tickets/records", json={"items": [item]})
    assert "500 strata" in reply.json["error"]
    assert len(open_pool(workspace, "tickets").field("topic").names) == 500


def test_a_field_cannot_be_declared_later_if_it_has_too_many_values(workspace):
    add(workspace, range(501), topic="a", customer="c{}")
    strata = {"strata": ("topic", "customer")}
    with pytest.raises(LimitError, match="'customer' has 501 different values"):
        edit_definition(workspace, OPERATOR, "tickets", lambda was: was.model_copy(update=strata))


def test_stored_items_cannot_gain_too_many_strata(workspace):
    add(workspace, [1000], topic="a")
    add(workspace, range(600))
    with pytest.raises(LimitError, match="500 strata"):
        add(workspace, range(600), topic="t{}")


@pytest.mark.parametrize("command", ["import", "report"])
def test_a_long_name_is_refused(cli, tmp_path, command):
    rows = [("topic", "human", "judge"), ("x" * 201, 1, 1)]
    refused = cli(command, saved(tmp_path / "g.csv", csv_text(rows)), "--by", "topic")
    assert (refused.exit_code, "200 characters" in refused.output) == (2, True)


@pytest.mark.parametrize("column", ["version", "served_model"])
def test_a_long_name_of_a_version_is_refused(cli, workspace, tmp_path, column):
    import_contents(workspace, OPERATOR, contents(1))
    rows = [("item_id", "judge", "verdict", column), ("i0", "cheap", 1, "x" * 201)]
    refused = cli("import", saved(tmp_path / "v.csv", csv_text(rows)), "--set", "tickets")
    assert (refused.exit_code, "200 characters" in refused.output) == (2, True)


def test_stored_long_names_print_short_stay_distinct_and_export(cli, workspace, tmp_path):
    stored = contents(40)
    for number, item in enumerate(stored.items):
        item.fields = dict.fromkeys(["topic", "system"], "x" * 20_000 + "ab"[number % 2])
    import_contents(workspace, OPERATOR, stored)
    cli("export", "tickets", tmp_path / "out")
    cli("import", tmp_path / "out", "--set", "copy")
    report = cli("report", "copy", "--judge", "cheap", "--split", "all", "--json").stdout
    assert "x" * 201 not in report
    assert [row["items"] for row in json.loads(report)["results"]] == [40, 20, 20]
