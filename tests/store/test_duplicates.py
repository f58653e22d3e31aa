"""The same content imported again corrects or is refused, and new content still imports."""

import json
import random
import tarfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from judgeops.access import OPERATOR
from judgeops.errors import InputError
from judgeops.files.options import read_options
from judgeops.sets.opening import open_pool
from judgeops.sets.uploads import import_paths
from judgeops.store.pools import LAG
from tests.support.files import csv_text, saved
from tests.support.web import client

MAPPED = {"input": "query"}


def tickets(numbers, **columns):
    """A function among `columns` gives each row's value, and None leaves the column out."""
    usual = {
        "query": lambda n: f"Where is parcel {n}?",
        "response": lambda n: f"Parcel {n} left the depot on day {n % 28}.",
        "human": lambda n: "pass" if n % 3 else "fail",
        "judge": lambda n: "pass" if n % 4 else "fail",
    }
    chosen = {name: value for name, value in (usual | columns).items() if value is not None}
    return [{name: v(n) if callable(v) else v for name, v in chosen.items()} for n in numbers]


@pytest.fixture
def add(workspace, tmp_path):
    """Import tables into one set, and return how many items it then has."""
    names = count()

    def run(*tables, **options):
        texts = (csv_text([rows[0].keys(), *(row.values() for row in rows)]) for rows in tables)
        paths = [saved(tmp_path / f"{next(names)}.csv", text) for text in texts]
        import_paths(workspace, OPERATOR, paths, name="desk", options=read_options(**options))
        return open_pool(workspace, "desk").size

    return run


def failed_by_people(workspace):
    pool = open_pool(workspace, "desk")
    failed = (pool.labels["correct"].reference == 1).nonzero()[0]
    return sorted(int(item.output.split()[1]) for item in pool.items(failed))


@pytest.mark.parametrize(
    ("columns", "options"),
    [({}, MAPPED), ({}, {"input": "none"}), ({"query": None}, {}), ({"id": str}, MAPPED)],
)
def test_a_reordered_corrected_and_extended_table_corrects(add, workspace, columns, options):
    add(tickets(range(30), **columns), **options)
    rows = tickets(range(36), **columns)
    rows[1]["human"] = "fail"
    random.Random(1).shuffle(rows)
    assert add(rows, **options) == 36
    assert failed_by_people(workspace) == sorted([1, *range(0, 36, 3)])


def test_a_table_without_ids_corrects_items_that_have_them(add, workspace):
    add(tickets(range(6), id=str), **MAPPED)
    assert add(tickets(range(6), human="fail", channel="mail"), **MAPPED) == 6
    assert failed_by_people(workspace) == list(range(6))


@pytest.mark.parametrize("options", [MAPPED, {"input": "none"}])
def test_outputs_that_differ_only_in_case_stay_two_items(add, workspace, options):
    rows = tickets(range(30))
    rows += [rows[0] | {"response": rows[0]["response"].upper(), "human": "pass"}, rows[1]]
    add(rows, **options)
    assert add([row | {"channel": "mail"} for row in reversed(rows)], **options) == 32
    assert open_pool(workspace, "desk").labels["correct"].reference[[0, 30]].tolist() == [1, 0]


def test_rows_that_repeat_within_a_table_each_find_their_own_item(add):
    assert add(tickets([0, 1] * 40), **MAPPED) == 80
    assert add(tickets([1, 0] * 41, channel="mail"), **MAPPED) == 82


@pytest.mark.parametrize("size", [4, 40])
@pytest.mark.parametrize(
    ("first", "first_options", "again", "options"),
    [
        ({}, {"input": "none"}, {}, MAPPED),
        ({}, MAPPED, {}, {"input": "response", "output": "query"}),
        ({}, {"input": "none", "output": "none"}, {}, MAPPED),
        ({}, MAPPED, {}, MAPPED | {"family": "query"}),
        ({}, MAPPED, {"id": str}, MAPPED),
        ({"id": str}, MAPPED, {"id": "x{}".format}, MAPPED),
        ({"id": str, "line": str}, MAPPED, {"id": "x{}".format, "line": "L{}".format}, MAPPED),
        ({"id": str, "query": None}, {}, {"id": "x{}".format, "query": None}, {}),
        ({"query": None, "response": None}, {}, {"query": None, "response": None, "human": 1}, {}),
        ({"query": None, "response": None}, {}, {"query": None, "response": None, "id": str}, {}),
        ({"lang": "en"}, MAPPED, {"lang": lambda n: "de" if n == 2 else "en"}, MAPPED),
        ({}, MAPPED, {"query": "WHERE IS  PARCEL {}?".format}, MAPPED),
    ],
)
def test_the_same_content_is_refused_when_it_cannot_correct(
    add, workspace, size, first, first_options, again, options
):
    add(tickets(range(size), **first), **first_options)
    with pytest.raises(InputError, match="count twice"):
        add(tickets(range(size), **again), **options)
    assert open_pool(workspace, "desk").size == size


def test_no_sequence_of_imports_stores_a_row_twice(add, workspace):
    rng = random.Random(7)
    add(tickets(range(20)), **MAPPED)
    seen = 20
    for attempt in range(25):
        ids = rng.choice([None, f"{attempt}-{{}}".format])
        rows = tickets(range(seen + 3), id=ids, human=lambda _: rng.choice(["pass", "fail"]))
        rng.shuffle(rows)
        with suppress(InputError):
            add(
                rows,
                **rng.choice(
                    [MAPPED, MAPPED, {"input": "none"}, {"input": "query", "output": "none"}]
                ),
            )
            seen += 3
        assert open_pool(workspace, "desk").size == seen
    assert seen > 20


def test_an_edited_output_is_not_a_further_item(add):
    add(tickets(range(30)), **MAPPED)
    rows = tickets(range(30))
    rows[7]["response"] += " Sorry."
    with pytest.raises(InputError, match=r"row 9: .* another 'output'"):
        add(rows, **MAPPED)


def test_an_overlap_under_other_ids_is_found_among_many_new_rows(add):
    add(tickets(range(100), id=str), **MAPPED)
    with pytest.raises(InputError, match="this row and 11 more"):
        add(tickets(range(88, 400), id="x{}".format), **MAPPED)


def test_two_files_of_one_import_are_compared(add):
    with pytest.raises(InputError, match="count twice"):
        add(tickets(range(9), id=str), tickets(range(9), id="x{}".format), **MAPPED)


def test_a_table_without_text_is_known_by_a_column_that_was_its_id(add):
    rows = tickets(range(30), query=None, response=None, key="k{}".format, line=str)
    add(rows, id="key")
    with pytest.raises(InputError, match="count twice"):
        add(rows, id="line")


@pytest.mark.parametrize("ids", [True, False])
def test_tomorrows_traffic_imports_though_stock_exchanges_recur(add, ids):
    for day in (1, 2, 3):
        numbers = [*range(100 * day, 100 * day + 20), *[1, 2, 3] * 10]
        rows = tickets(numbers, day=day)
        if ids:
            rows = [row | {"id": f"{day}-{at}", "day": ""} for at, row in enumerate(rows)]
        assert add(rows, **MAPPED) == 50 * day


@pytest.mark.parametrize("column", ["system", "Model", "trial"])
def test_another_system_may_give_the_same_short_answers(add, column):
    for number in (1, 2):
        assert add(tickets(range(20), response="Yes", **{column: number}), **MAPPED) == 20 * number


def test_another_run_is_known_by_its_other_answers(add):
    add(tickets(range(40), id=str, response="Yes"), **MAPPED)
    other = tickets(range(40), id="b{}".format, response=lambda n: "No" if n > 30 else "Yes")
    assert add(other, **MAPPED) == 80


@pytest.mark.parametrize("response", [None, lambda n: ["Yes", "No"][n % 2]])
def test_new_ids_tell_apart_rows_that_say_little(add, response):
    for day in (1, 2):
        numbers = range(40 * day, 40 * day + 40)
        rows = tickets(numbers, id=str, query=None, response=response, topic=lambda n: n % 5)
        assert add(rows) == 40 * day


def test_the_refusals_advice_works(add):
    add(tickets(range(9), id=str), **MAPPED)
    with pytest.raises(InputError, match="column `trial`"):
        add(tickets(range(9), id="x{}".format), **MAPPED)
    assert add(tickets(range(9), id="x{}".format, trial=2), **MAPPED) == 18


def test_a_rater_is_not_counted_twice_under_another_name(add, workspace):
    rows = tickets(range(40), human=None, **{"Rater 1": lambda n: n % 2})
    add(rows, **MAPPED)
    add(rows, human="Rater 1", **MAPPED)
    with pytest.raises(InputError, match="'ana' repeats all 40 labels of 'rater_1'"):
        add(tickets(range(40), human=None, ana=lambda n: n % 2), human="ana", **MAPPED)
    assert open_pool(workspace, "desk").labels["correct"].raters == ("rater_1",)
    add([row | {"ana": row["Rater 1"]} for row in rows], human=["Rater 1", "ana"], **MAPPED)
    assert open_pool(workspace, "desk").labels["correct"].raters == ("ana", "rater_1")


def test_a_second_rater_who_agrees_has_a_way_in(add, workspace):
    add(tickets(range(40), id=str), **MAPPED)
    rows = tickets(range(40), id=str)
    with pytest.raises(InputError, match="columns item_id, criterion, rater and label"):
        add([{"id": row["id"], "second": row["human"]} for row in rows], human="second")
    label = {"criterion": "correct", "rater": "second"}
    add([label | {"item_id": row["id"], "label": row["human"]} for row in rows])
    assert open_pool(workspace, "desk").labels["correct"].raters == ("human", "second")


def test_two_raters_may_agree_where_nearly_everything_passes(add, workspace):
    for rater in ("first", "second"):
        add(tickets(range(60), human=None, **{rater: lambda n: n > 3}), human=rater, **MAPPED)
    assert open_pool(workspace, "desk").labels["correct"].raters == ("first", "second")


def test_label_studios_times_tell_a_second_rater_from_a_renamed_one(add, workspace):
    def export(annotator, hour):
        return tickets(
            range(40),
            **{"query": None, "human": None, "judge": None, "annotator": annotator},
            **{"annotation_id": str, "id": str, "item_id": "t{}".format, "lead_time": 2},
            **dict.fromkeys(["created_at", "updated_at"], f"2026-03-02T{hour}:{{:02}}:00Z".format),
            verdict=lambda n: "pass" if n % 3 else "fail",
        )

    add(export("7", 10))
    with pytest.raises(InputError, match="repeats all 40 labels"):
        add(export("8", 10))
    add(export("8", 11))
    [labels] = open_pool(workspace, "desk").labels.values()
    assert len(labels.raters) == 2


def test_traffic_imports_though_most_of_its_different_rows_are_stock_exchanges(add):
    rng = random.Random(3)
    for day in (1, 2, 3):
        numbers = [*range(100 * day, 100 * day + 15), *[*range(20)] * 2]
        rng.shuffle(numbers)
        rows = [row | {"id": f"{day}-{at}"} for at, row in enumerate(tickets(numbers))]
        assert add(rows, **MAPPED) == 55 * day
    with pytest.raises(InputError, match="count twice"):
        add([row | {"id": f"again-{row['id']}"} for row in rows], **MAPPED)


def test_the_api_refuses_a_developer_without_showing_what_is_stored(any_workspace):
    def items(prefix, numbers, region):
        rows = tickets(numbers, human=None, judge=None, query=None, region=region)
        return [
            row | {"id": f"{prefix}{n}", "input": f"{n}?"}
            for n, row in zip(numbers, rows, strict=True)
        ]

    def post(rows):
        return developer.post("/api/v1/sets/desk/records", json={"items": rows})

    criteria = {"correct": {"question": "Right?"}}
    developer = client(any_workspace, "developer")
    developer.post("/api/v1/sets", json={"name": "desk", "criteria": criteria})
    assert post(items("hidden-", range(LAG + 5), "secret")).status_code == 200
    assert post(items("more-", [LAG + 9], "secret")).status_code == 200  # saves the index
    for numbers in (range(10, 14), [LAG + 4, LAG + 9]):
        refusal = post(items("x", numbers, "guess")).json["error"]
        assert "count twice" in refusal
        assert not any(word in refusal for word in ("hidden-", "more-", "secret", "Parcel"))


def test_a_set_that_the_first_release_stored_is_protected(cli, home, tmp_path):
    with tarfile.open(Path(__file__).with_name("formats") / "0001.tar.xz") as archive:
        archive.extractall(home, filter="data")
    lines = (home / "export" / "items.jsonl").read_text(encoding="utf-8").splitlines()
    again = [json.dumps(json.loads(line) | {"id": f"new-{n}"}) for n, line in enumerate(lines)]
    refused = cli("import", saved(tmp_path / "a.jsonl", "\n".join(again)), "--set", "support_ops")
    assert (refused.exit_code, "count twice" in refused.output) == (2, True)
