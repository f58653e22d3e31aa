"""What holds for every input: it is read exactly, or refused with a message."""

import json
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from judgeops.errors import InputError
from judgeops.files.folder.reading import read_folder
from judgeops.files.folder.writing import write_folder
from judgeops.files.importers import run_table
from judgeops.files.mapping.preview import preview
from judgeops.files.options import DEFAULTS, InputFile
from judgeops.files.recognising import Recognised
from judgeops.files.table.csv_writing import write_csv
from judgeops.files.table.reading import read_table
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.sets.sources import open_files
from tests.support.files import SAMPLES, csv_text, read, saved, values, workbook
from tests.support.sets import definition

texts = st.text() | st.text("=+-@'\"\t\r\n ,;|1é\0")
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(-1e9, 1e9) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=5,
)
field_names = texts | st.sampled_from(["id", "Input", "family", "_fields", "System", "answer"])
DOCUMENTS = [json.loads(path.read_bytes()) for path in sorted(SAMPLES.glob("*/*.json"))]


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def read_or_refuse(path):
    for reader in (
        open_files,
        lambda path: preview(Recognised(path, DEFAULTS)),
        lambda path: list(run_table(InputFile(path)) or ()),
    ):
        with suppress(InputError):
            reader(path)


@given(
    st.lists(st.tuples(texts, st.booleans(), st.booleans()), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["", "A title\r\n\r\n"]),
)
def test_any_table_is_read_as_written(rows, delimiter, encoding, title):
    text = title + csv_text([("output", "human", "judge"), *rows], delimiter=delimiter)
    with scratch() as folder:
        contents = read(saved(folder / "g.csv", text.encode(encoding)))
    assert [item.output for item in contents.items] == [row[0] for row in rows]
    assert values(contents.labels) == ["pass" if row[1] else "fail" for row in rows]
    assert values(contents.verdicts) == ["pass" if row[2] else "fail" for row in rows]


@given(st.lists(st.tuples(st.integers(), texts, texts), max_size=5))
def test_written_csv_comes_back_exactly(rows):
    with scratch() as folder:
        with (folder / "t.csv").open("w", encoding="utf-8", newline="") as file:
            write_csv(file, ["id", "=a", "b"], rows)
        table = read_table(folder / "t.csv")
        assert table.columns == ("id", "=a", "b")
        assert [(row.text("id"), *row.cells[1:]) for row in table] == [
            (str(n), *r) for n, *r in rows
        ]


@given(texts, texts, st.dictionaries(field_names, json_values, max_size=4), st.floats(-1e30, 1e30))
def test_a_folder_round_trips(text, note, fields, score):
    items = [Item("1", text, note, reference=text, fields=fields)]
    labels = [Label("1", "correct", "rater-1", "pass", note=note)]
    verdicts = [
        Verdict("1", "correct", "cheap", None, score, rationale=text, details=fields or None)
    ]
    with scratch() as folder:
        write_folder(Contents(definition(description=text), items, labels, verdicts), folder)
        back = read_folder(folder)
        assert (list(back.items), list(back.labels), list(back.verdicts)) == (
            items,
            labels,
            verdicts,
        )
        assert back.definition.description == text


@given(st.sampled_from([b"", b"human,judge\n", b"[{", b"PK\x03\x04", b"\xff\xfe"]), st.binary())
def test_any_bytes_are_read_or_refused(start, rest):
    with scratch() as folder:
        read_or_refuse(saved(folder / "file", start + rest))


@given(st.lists(st.dictionaries(st.sampled_from(["id", "human", "judge", "output"]), json_values)))
def test_any_rows_are_read_or_refused(rows):
    with scratch() as folder:
        read_or_refuse(saved(folder / "file.json", json.dumps(rows)))


@given(st.sampled_from(DOCUMENTS), st.randoms(), json_values)
def test_a_tools_file_with_any_part_replaced_is_read_or_refused(document, random, value):
    def places(parent):
        for key in parent if isinstance(parent, dict) else range(len(parent)):
            yield parent, key
            if isinstance(parent[key], dict | list):
                yield from places(parent[key])

    copy = json.loads(json.dumps(document))
    parent, key = random.choice(list(places(copy)))
    parent[key] = value
    with scratch() as folder:
        read_or_refuse(saved(folder / "file.json", json.dumps(copy)))


@given(st.booleans(), st.integers(0, 10**6), st.integers(0, 255))
def test_a_damaged_archive_is_read_or_refused(is_log, place, byte):
    with scratch() as folder:
        book = workbook(folder / "g.xlsx", Data=[["human", "judge"], [1, 1]])
        data = bytearray((SAMPLES / "inspect" / "desk.eval" if is_log else book).read_bytes())
        data[-1 - place % (1500 if place % 2 else len(data))] = byte
        read_or_refuse(saved(folder / "file", bytes(data)))
