"""The rows of one sheet of an XLSX workbook."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from judgeops import size_limits
from judgeops.errors import InputError, LimitError, listed, quoted
from judgeops.files.table.archives import blocks, open_archive, read_member
from judgeops.files.table.cells import column_key, json_value
from judgeops.files.table.headers import HEAD_ROWS, find_header

_FILLED_CELL = re.compile(
    rb"""<(?:\w+:)?c\s(?:[^<>]*\s)?r=["']([A-Z]+)(\d{1,12})["'][^<>]*(?<!/)>"""
)
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s/>]")
_TEXT_USE = re.compile(rb"""\st=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,12})<""")


def sheet_rows(
    path: Path, sheet: str | None, expect: Collection[str], notes: list[str]
) -> list[list[Any]]:
    """The named sheet, else the only one that has the expected columns."""
    _check_size(path)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            name = _sheet_name(workbook, path, sheet, expect)
            if sheet is None and len(workbook.sheet_names) > 1:
                notes.append(f"Read the sheet {quoted(name)} of {path.name}; see --sheet.")
            chosen = workbook.get_sheet_by_name(name, load_merged_cells=True)
            rows, merged = chosen.to_python(skip_empty_area=False), chosen.merged_cell_ranges
    except BaseException as error:
        if not isinstance(error, CalamineError) and type(error).__name__ != "PanicException":
            raise
        raise InputError(f"{path}: this workbook is damaged ({error}). Save it again.") from None
    for row in rows:
        row[:] = map(_cell, row)
    for (top, left), (bottom, right) in merged or ():
        if rows and left == right < len(rows[0]):  # a cell merged downwards belongs to each row
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _cell(value: object) -> Any:
    """A workbook keeps 3 as 3.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else json_value(value)


def _sheet_name(
    workbook: CalamineWorkbook, path: Path, sheet: str | None, expect: Collection[str]
) -> str:
    sheets = [tab for tab in workbook.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
    if sheet is not None:
        for tab in sheets:
            if column_key(tab.name) == column_key(sheet):
                return tab.name
        raise InputError(
            f"{path}: there is no sheet {quoted(sheet)}. It has: {listed(s.name for s in sheets)}."
        )
    names = [tab.name for tab in sheets if tab.visible == SheetVisibleEnum.Visible]
    if len(names) == 1:
        return names[0]
    header_matches = {}
    for name in names:
        head = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=HEAD_ROWS)
        if header := find_header(head, expect):
            header_matches[name] = header.known
    best = [name for name in header_matches if header_matches[name] == max(header_matches.values())]
    if len(best) != 1:
        raise InputError(
            f"{path}: say which sheet to read, with --sheet. It has: {listed(best or names)}."
        )
    return best[0]


def _check_size(path: Path) -> None:
    """Refuse a small file that would fill the memory. The library reads a sheet as a full
    rectangle, and copies a shared string for each cell that uses it."""
    with open_archive(path, in_memory=True) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(
                f"{path}: this archive is not an XLSX workbook. Unpack it, or save it as XLSX."
            )
        lengths = [
            len(text)
            for member in archive.infolist()
            if member.filename.lower().endswith("sharedstrings.xml")
            for text in _SHARED_TEXT.split(read_member(archive, member))[1:]
        ]
        for member in archive.infolist():
            rows, columns, characters = _extent(blocks(archive, member), lengths)
            if characters + member.file_size > size_limits.DOCUMENT_BYTES:
                raise LimitError(
                    f"{path}: a sheet's text expands beyond the limit of "
                    f"{size_limits.DOCUMENT_BYTES // size_limits.MIB} MiB. Save it as CSV."
                )
            if rows * columns > size_limits.SHEET_CELLS:
                raise LimitError(
                    f"{path}: a sheet spans {rows:,} rows and {columns:,} columns, and the limit "
                    f"is {size_limits.SHEET_CELLS:,} cells. Delete stray far cells, or save it "
                    "as CSV."
                )


def _extent(xml: Iterable[bytes], lengths: list[int]) -> tuple[int, int, int]:
    """The last row and column that are filled, and the size of the shared texts in use."""
    rows, characters, last, tail = 0, 0, b"", b""
    for block in xml:
        if cells := _FILLED_CELL.findall(tail + block):
            letters, numbers = zip(*cells, strict=True)
            rows = max(rows, *map(int, set(numbers)))
            last = max({last, *letters}, key=lambda name: (len(name), name))
        characters += sum(
            lengths[at] for at in map(int, _TEXT_USE.findall(block)) if at < len(lengths)
        )
        tail = block[-1024:]
    columns = sum((letter - 64) * 26**place for place, letter in enumerate(last[::-1][:9]))
    return rows, columns, characters
