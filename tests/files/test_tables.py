"""A table as people save it gives the clean file's result, or a message that names the cause."""

import json
import tracemalloc
from collections import deque
from datetime import UTC, datetime

import openpyxl
import pandas as pd
import pytest

from judgeops.errors import InputError
from judgeops.files.table.cells import number_of, time_of
from judgeops.files.table.reading import read_table
from tests.support.files import csv_text, read, saved, values, workbook

HEADER = ["id", "task_type", "output", "human", "judge"]
ROWS = [
    ["007", "NA", 'Café, "crème"; brûlée', "pass", "pass"],
    ["7", "None", "two\nlines", "fail", "pass"],
    ["1e3", "", "=1+1", "", "fail"],
    ["x", "math", "'quoted", "pass", ""],
]
TABLE = [HEADER, *ROWS]
CLEAN = csv_text(TABLE, lineterminator="\n")
DICTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
COLUMNS = {"human": "human", "judge": "judge", "by": "task_type"}


def assert_clean_result(source):
    contents = read(source, **COLUMNS)
    assert [(i.id, i.fields["task_type"] or "", i.output.strip()) for i in contents.items] == [
        tuple(row[:3]) for row in ROWS
    ]
    assert [(each.item_id, each.rater, each.value) for each in contents.labels] == [
        ("007", "human", "pass"),
        ("7", "human", "fail"),
        ("x", "human", "pass"),
    ]
    assert values(contents.verdicts) == ["pass", "pass", "fail", None]
    return contents


def joined(*files):
    """Files that each start with a byte-order mark, joined as `cat` does it."""
    return b"".join(text.encode("utf-8-sig") for text in files)


SAVED = {
    "clean.csv": CLEAN,
    "semicolons.csv": csv_text(TABLE, delimiter=";"),
    "tabs.tsv": csv_text(TABLE, delimiter="\t"),
    "bars.txt": csv_text(TABLE, delimiter="|"),
    "sep-line.csv": "sep=;\r\n" + csv_text(TABLE, delimiter=";"),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf-16.txt": csv_text(TABLE, delimiter="\t").encode("utf-16"),
    "utf-16-be.csv": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "cp1252.csv": CLEAN.encode("cp1252"),
    "late-cp1252.csv": CLEAN.replace("\n007", "\n" + ",,,,\n" * 60_000 + "007").encode("cp1252"),
    "old-mac.csv": csv_text(TABLE, lineterminator="\r", quoting=1),
    "title.csv": "Judge study, spring\n\n" + CLEAN,
    "wide-title.csv": "Exported,2026,by,the,judge\n,,,,\n" + CLEAN,
    "title-with-commas.csv": "a, b, c, d, e, f\n" + csv_text(TABLE, delimiter=";"),
    "empty-rows.csv": "\n" * 60 + csv_text([HEADER, [], ROWS[0], [" "] * 5, *ROWS[1:], []]),
    "spaces.csv": csv_text([[f" {cell} " for cell in row] for row in TABLE]),
    "space-then-quote.csv": "".join(
        ", ".join(csv_text([[cell or " "]]).strip() for cell in row) + "\n" for row in TABLE
    ),
    "header-case.csv": csv_text([["ID", "Task Type", "Output", "HUMAN", " Judge"], *ROWS]),
    "index-column.csv": pd.DataFrame(DICTS).to_csv(),
    "last-separator.csv": csv_text([HEADER, *([*row, ""] for row in ROWS)]),
    "joined.csv": csv_text([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "joined-with-marks.csv": joined(csv_text([HEADER, *ROWS[:2]]), csv_text([HEADER, *ROWS[2:]])),
    "joined-quoted.csv": joined(*(csv_text([HEADER, row], quoting=1) for row in ROWS)),
    "joined-utf-16.csv": b"".join(csv_text([HEADER, row]).encode("utf-16") for row in ROWS),
    "joined-with-marks.jsonl": joined(*(json.dumps(row) + "\n" for row in DICTS), ""),
    "joined-with-marks.json": joined(*(json.dumps(row) + "\r\n" for row in DICTS)),
    "lines.jsonl": "\n\n".join(map(json.dumps, DICTS)),
    "lines.json": "\r\n".join(map(json.dumps, DICTS)).encode("utf-16"),
    "array.json": json.dumps(DICTS, indent=2),
    "wrapped.json": json.dumps({"name": "grades", "rows": DICTS}),
    "nan.jsonl": "\n".join(json.dumps({k: v or float("nan") for k, v in d.items()}) for d in DICTS),
    "missing-keys.jsonl": "\n".join(json.dumps({k: v for k, v in d.items() if v}) for d in DICTS),
}


@pytest.mark.parametrize("name", SAVED)
def test_saved_forms_give_the_clean_result(tmp_path, name):
    assert_clean_result(saved(tmp_path / name, SAVED[name]))


def test_rows_in_memory_give_the_clean_result():
    frame = pd.DataFrame(DICTS).replace("", None)
    for source in (DICTS, iter(DICTS), frame, frame.convert_dtypes(), frame.set_index("id")):
        assert_clean_result(source)


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    path = workbook(tmp_path / "g.xlsx", Notes=[["about", "this"]], Data=[["Title"], [], *TABLE])
    book = openpyxl.load_workbook(path)
    book["Data"]["C6"].data_type = "s"
    book.save(path)
    assert "'Data'" in assert_clean_result(path).notes[0]


def test_two_sheets_that_both_fit_need_a_choice(tmp_path):
    header = ["id", "human", "judge"]
    path = workbook(tmp_path / "g.xlsx", May=[header, [3, 1, True]], June=[header, [4, 0, False]])
    with pytest.raises(InputError, match=r"--sheet.*'May', 'June'"):
        read(path)
    contents = read(path, sheet="june")
    assert (contents.items[0].id, values(contents.labels)) == ("4", ["fail"])


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    path = workbook(
        tmp_path / "g.xlsx", Data=[["type", "human", "judge"], ["a", 1, 1], [None, 0, 1]]
    )
    book = openpyxl.load_workbook(path)
    book["Data"].merge_cells("A2:A3")
    book.save(path)
    assert [item.fields["type"] for item in read(path).items] == ["a", "a"]


def test_what_was_assumed_or_left_out_is_noted(tmp_path):
    notes = read(saved(tmp_path / "g.csv", ("Spring\n" + CLEAN).encode("cp1252"))).notes
    assert len(notes) == 2
    assert "cp1252" in notes[0]
    assert "'Spring'" in notes[1]


def test_a_stated_encoding_is_used(tmp_path):
    path = saved(tmp_path / "g.csv", "output,human,judge\n日本語,1,1\n".encode("shift_jis"))
    assert read(path, encoding="shift_jis").items[0].output == "日本語"
    with pytest.raises(InputError, match="--encoding"):
        read(path, encoding="utf-8")
    with pytest.raises(InputError, match="no encoding 'rot13'"):
        read(path, encoding="rot13")


def test_a_very_long_cell_is_kept_whole(tmp_path):
    text = "é, line\n" * 100_000
    path = saved(tmp_path / "g.csv", csv_text([["output", "human", "judge"], [text, 1, 0]]))
    assert read(path).items[0].output == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,type,human,judge,note\n1,a,pass,pass,\n2,pass,fail,\n", "row 3: the header has 5"),
        ("id,score,human,judge,note\n1,1,pass,pass,\n2,0,1,pass,fail,\n", "row 3: the header has"),
        ("id,output,human,judge\n1,a, b,pass,pass\n", "row 2: 'pass' is beyond the last"),
        (
            'id,output,human,judge\n1,"open,pass,pass\n2,b,pass,fail\n',
            "row 2: a quote is not closed",
        ),
        ("id,human,judge\n1,1,1\n2,0,1\nTotal,1,2\n", "row 4: 'total' looks like a row of totals"),
        ("id,human,judge\n1,pass,pass\n,fail,pass\n", "row 3: the id is empty"),
        ("id,human,human,judge\n1,pass,fail,pass\n", "more than one column is called 'human'"),
        ("id,person,judge\n1,pass,pass\n", "no column 'human'. It has: 'id', 'person', 'judge'"),
        ("id,human,judge\n", "no rows below the header"),
        ("", "the file is empty"),
        ('{"human": 1, "judge": 1}\n{"human": 1,}\n', "row 2: this is not valid JSON"),
        ("id,human,judge\n1,1,1\n".encode("utf-16-le"), "--encoding utf-16-le"),
        (b"\x1f\x8b\x08", "gzip"),
        (b"PK\x03\x04 cut short", "damaged"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as caught:
        read(saved(tmp_path / "grades.csv", text), human="human", judge="judge")
    assert "grades.csv" in str(caught.value)


def test_an_empty_jsonl_file_is_refused_as_empty(tmp_path):
    with pytest.raises(InputError, match="there are no rows"):
        read(saved(tmp_path / "g.jsonl", ""))


def test_a_value_that_reads_like_a_column_name_is_not_the_header(tmp_path):
    table = read_table(saved(tmp_path / "t.csv", "a,b\n1,x\n2,human\n"), expect=("human", "judge"))
    assert (table.columns, len(list(table))) == (("a", "b"), 2)


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *[("0,85", 0.85), ("0,125", 0.125), (" 1.0 ", 1), ("85 %", 0.85), ("−2", -2)],
        *[("1.234,5", 1234.5), ("1,234.5", 1234.5), ("1 234", 1234), ("1,234,567", 1234567)],
        *[("1.234", 1.234), ("1e-3", 0.001), ("1,234", None), ("1_0", None), ("inf", None)],
    ],
)
def test_numbers(text, number):
    assert number_of(text) == number


def test_a_comma_before_three_digits_is_decimal_only_between_semicolons(tmp_path):
    [row] = read_table(saved(tmp_path / "a.csv", "id;cost\nx;1,234\n"))
    assert row.number("cost") == 1.234
    [row] = read_table(saved(tmp_path / "b.csv", 'id,cost\nx,"1,234"\n'))
    with pytest.raises(InputError, match="row 2: '1,234' in the column 'cost'"):
        row.number("cost")


def test_times():
    moment = datetime(2026, 3, 14, 9, 5, tzinfo=UTC)
    spellings = ["2026-03-14T10:05+01:00", "14.3.2026 9:05", "3/14/2026 09:05", moment.timestamp()]
    assert [time_of(each) for each in spellings] == [moment] * 4
    assert time_of("01/02/2026") is None


def test_a_character_that_straddles_the_sample_is_still_utf_8(tmp_path):
    for padding in range(4):
        text = "x" * padding + "😀" * 70_000
        path = saved(tmp_path / "g.csv", f"output,human,judge\n{text},1,1\n")
        assert read(path).items[0].output == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_large_file_whose_first_accent_comes_late_is_streamed(tmp_path, encoding):
    text = "output,human,judge\n" + f"{'x' * 1000},1,1\n" * 20_000 + "café,1,0\n"
    path = saved(tmp_path / "g.csv", text.encode(encoding))
    read_table(saved(tmp_path / "imports-the-library.csv", "a,b\n"))
    tracemalloc.start()
    [(_, last)] = deque(read_table(path).records(), maxlen=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert last[0] == "café"
    assert peak < len(text) / 4


def test_a_large_utf_16_file_is_sampled_between_characters(tmp_path):
    for padding in range(2):
        text = "x" * padding + "😊" * 70_000
        path = saved(tmp_path / "g.csv", f"output,human,judge\n{text},1,1\n".encode("utf-16"))
        assert read(path).items[0].output == text


def test_a_file_that_changes_its_encoding_late_is_refused(tmp_path):
    start = "output,human,judge\ncafé,1,1\n" + "x,1,1\n" * 60_000
    with pytest.raises(InputError, match="part of the file is not utf-8"):
        read(saved(tmp_path / "g.csv", start.encode() + "café,1,0\n".encode("cp1252")))


@pytest.mark.parametrize("rule", [",,,-,-", "---,---,---,:-:,==="])
def test_a_row_of_dashes_below_the_header_is_no_item(tmp_path, rule):
    path = tmp_path / "grades.csv"
    path.write_text(CLEAN.replace("\n", f"\n{rule}\n", 1), encoding="utf-8")
    assert_clean_result(path)
