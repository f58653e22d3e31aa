"""Input beyond a limit is refused before it can fill the memory."""

import json
import re
import struct
import tracemalloc
import zipfile

import openpyxl
import pytest

from judgeops import size_limits
from judgeops.errors import InputError, LimitError
from judgeops.files.options import read_options
from judgeops.sets.sources import open_files
from tests.support.files import read, saved, workbook

SHEET = "xl/worksheets/sheet1.xml"


def refusal(source, error=LimitError, **options):
    tracemalloc.start()
    try:
        with pytest.raises(error) as caught:
            read(source, **options)
        assert tracemalloc.get_traced_memory()[1] < 60 * size_limits.MIB
    finally:
        tracemalloc.stop()
    return str(caught.value)


def padded(path, name, mebibytes):
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(name, "w") as member,
    ):
        for _ in range(mebibytes):
            member.write(b" " * size_limits.MIB)
    return path


@pytest.fixture
def book(tmp_path):
    return workbook(tmp_path / "g.xlsx", Data=[["human", "judge"], [1, 1]])


@pytest.mark.parametrize("start", ['{"human": 1, "judge": 1}\n{"output": "', "human,judge\n1,"])
def test_an_endless_line(tmp_path, start):
    path = saved(tmp_path / "g.txt", start + "x" * 70 * size_limits.MIB)
    assert "row 2: this is larger than the limit of 8 MiB" in refusal(path)


def test_an_endless_cell_of_many_lines(tmp_path):
    path = saved(tmp_path / "g.csv", 'human,judge\n1,"' + ("x" * 1023 + "\n") * 9000)
    with pytest.raises(LimitError, match=r"row 2: .* 8 MiB"):
        read(path)


@pytest.mark.parametrize("depth", [size_limits.NESTING_DEPTH + 1, 100_000])
def test_nesting(tmp_path, depth):
    row = '{"human": 1, "judge": 1, "output": ' + "[" * depth + "]" * depth + "}"
    for name, text in (("g.jsonl", row), ("g.json", f"[{row}]")):
        assert "limit of 64 levels" in refusal(saved(tmp_path / name, text))


def test_a_python_value_that_contains_itself():
    loop = []
    loop.append(loop)
    assert "64 levels" in refusal([{"human": 1, "judge": 1, "output": loop}])


def test_columns(tmp_path):
    assert "16,384 columns" in refusal(saved(tmp_path / "g.csv", "a," * 20_000 + "\n1\n"))
    rows = "\n".join(json.dumps({f"key {n}": 1}) for n in range(20_000))
    assert "16,384 columns" in refusal(saved(tmp_path / "g.jsonl", rows))


def test_scale_size():
    rows = [{"human": f"answer {n}", "judge": n / 7} for n in range(5000)]
    assert "limit for a scale is 32" in refusal(rows, scale="nominal")


def test_strata():
    rows = [{"human": 1, "judge": 1, "ticket": n} for n in range(size_limits.STRATA + 1)]
    with pytest.raises(LimitError, match="500 strata"):
        open_files(rows, read_options(by="ticket")).field("ticket")


def test_a_log_that_expands_too_far(tmp_path):
    assert "128 MiB" in refusal(padded(tmp_path / "a.eval", "header.json", 129))


def test_a_workbook_that_expands_too_far(book):
    assert "expands to 100 MiB" in refusal(padded(book, "xl/styles2.xml", 100))


def test_an_archive_that_understates_its_size(book):
    data = bytearray(padded(book, "xl/styles2.xml", 100).read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 1000)
    assert "damaged" in refusal(saved(book, bytes(data)), InputError)


def test_one_far_cell(book):
    opened = openpyxl.load_workbook(book)
    opened["Data"]["XFD1048576"] = "x"
    opened.save(book)
    assert "1,048,576 rows and 16,384 columns" in refusal(book)


def test_one_long_text_shared_by_many_cells(book, tmp_path):
    cells = "".join(f'<row r="{n}"><c r="A{n}" t="s"><v>0</v></c></row>' for n in range(1, 1000))
    with zipfile.ZipFile(book) as old, zipfile.ZipFile(tmp_path / "new.xlsx", "w") as new:
        for name in set(old.namelist()) - {SHEET, "xl/sharedStrings.xml"}:
            new.writestr(name, old.read(name))
        new.writestr(SHEET, re.sub("<row.*</row>", cells, old.read(SHEET).decode()))
        new.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * size_limits.MIB}</t></si></sst>")
    assert "text expands" in refusal(tmp_path / "new.xlsx")
