"""Read CSV, TSV and XLSX files as rows of cells, and find the header below any title."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from judgeops import size_limits
from judgeops.errors import InputError, LimitError, listed, quoted
from judgeops.files.table.cells import column_key, is_among, json_value, text_of
from judgeops.files.table.datafile import DataFile, blocks, open_archive, read_member, too_large
from judgeops.model.records import Origin

HEAD_ROWS = 50
_USUAL = frozenset(
    {"id", "itemid", "input", "output", "criterion", "rater", "label", "human", "judge", "verdict"}
)
_DELIMITERS = ",;\t|"
_QUOTED = re.compile(r'"[^"]*(?:""[^"]*)*"')
_EXCEL_HINT = re.compile(rf'"?sep=([{_DELIMITERS}])"?[,;\t]*[\r\n]', re.IGNORECASE)

csv.field_size_limit(max(csv.field_size_limit(), size_limits.ITEM_BYTES))
_FILLED_CELL = re.compile(
    rb"""<(?:\w+:)?c\s(?:[^<>]*\s)?r=["']([A-Z]+)(\d{1,12})["'][^<>]*(?<!/)>"""
)
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s/>]")
_TEXT_USE = re.compile(rb"""\st=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d{1,12})<""")


class Header(NamedTuple):
    """`place` is the row's index. `known` counts its expected names and its other usual names."""

    place: int
    known: tuple[int, int]
    cells: list[str]
    filled: int


def find_header(head: Sequence[Sequence[object]], expect: Collection[str]) -> Header | None:
    """The first row with the most expected names, or else the first over half as wide as any."""
    wanted = {column_key(name) for name in expect}
    rows = []
    for index, row in enumerate(head):
        cells = [text_of(cell) for cell in row[: size_limits.COLUMNS + 1]]
        keys = {column_key(cell) for cell in cells if len(cell) <= size_limits.NAME_LENGTH}
        if filled := sum(map(bool, cells)):
            known = (len(keys & wanted), len(keys & _USUAL - wanted))
            rows.append(Header(index, known, cells, filled))
    if not rows:
        return None
    widest = max(row.filled for row in rows)
    first_wide = next(row for row in rows if 2 * row.filled > widest)
    best = max(rows, key=lambda row: row.known)
    # One matching name is not enough: "human" and "judge" also occur as values.
    convincing = sum(best.known) > 1 or best.known[0] == len(wanted) > 0
    return best if convincing and best.known > first_wide.known else first_wide


def column_names(header: Header, file: str) -> list[str]:
    """The header's names, with one made up for each empty cell before the last name."""
    check_width(len(header.cells), file)
    cells = header.cells[: max(at for at, cell in enumerate(header.cells) if cell) + 1]
    if any("\0" in cell for cell in cells):
        raise InputError(
            f"{file}: this is not text, or it is UTF-16 without a byte-order mark. "
            "Save it as UTF-8, or pass --encoding utf-16-le."
        )
    return [cell or unnamed(at) for at, cell in enumerate(cells)]


def unnamed(index: int) -> str:
    return f"column {index + 1}"


def check_width(columns: int, file: str) -> None:
    if columns > size_limits.COLUMNS:
        raise LimitError(
            f"{file}: this has more than the limit of {size_limits.COLUMNS:,} columns. "
            "Keep one row for each item."
        )


class Delimited:
    """A CSV or TSV file. Rows are numbered as a spreadsheet shows them."""

    def __init__(self, file: DataFile, expect: Collection[str]) -> None:
        self._file = file
        hint = _EXCEL_HINT.match(file.head)
        self._first_row = 1 if hint else 0
        self.delimiter = hint[1] if hint else max(_DELIMITERS, key=partial(self._fit, expect))
        # In `a, "b, c"` the quotes count. Elsewhere a cell keeps its leading spaces.
        self._spaced = any(
            cell.startswith(" ") and cell.lstrip(" ").startswith('"') and cell.count('"') in (1, 2)
            for row in self._sample(self.delimiter)
            for cell in row
        )
        self._unquoted = self.delimiter == "\t" and self._is_plain_tsv(expect)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(
            self._file.lines(),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_NONE if self._unquoted else csv.QUOTE_MINIMAL,
            skipinitialspace=self._spaced and not self._unquoted,
            strict=True,
        )
        numbers = count(1)
        try:
            yield from islice(zip(numbers, reader, strict=False), self._first_row, None)
        except csv.Error as error:
            origin = Origin(self._file.name, next(numbers) - 1)
            if "field limit" in str(error):
                raise too_large(origin) from None
            raise origin.error(
                "a quote is not closed where its cell ends. Put the whole cell in quotes, and "
                'write each quote inside it twice ("").'
            ) from None

    def _is_plain_tsv(self, expect: Collection[str]) -> bool:
        """Whether quotes are ordinary text: each line has as many tabs as the header, and a cell
        starts with a quote that does not enclose it. If it is the last, the file was cut short."""
        header = find_header(self._sample("\t"), expect)
        if header is None:
            return False
        has_stray = is_open = False
        for line in islice(self._file.lines(), header.place, None):
            if line.isspace():
                continue
            if line.count("\t") != len(header.cells) - 1:
                return False
            has_stray |= is_open
            if not has_stray and '"' in line:
                cells = line.rstrip("\r\n").split("\t")
                strays = [it for it in cells if it[:1] == '"' and not _QUOTED.fullmatch(it)]
                is_open = strays == cells[-1:] and strays[0].count('"') % 2 == 1
                has_stray = bool(strays) and not is_open
        return has_stray

    def _sample(self, delimiter: str) -> list[list[str]]:
        rows: list[list[str]] = []
        with suppress(csv.Error):
            text = io.StringIO(self._file.head, newline="")
            rows.extend(islice(csv.reader(text, delimiter=delimiter), HEAD_ROWS))
        return rows

    def _fit(self, expect: Collection[str], delimiter: str) -> tuple[object, ...]:
        """A sort key that prefers a delimiter with a known header over rows of the same width."""
        rows = self._sample(delimiter)
        header = find_header(rows, expect)
        if header is None:
            return ((0, 0), False, 0, 0)
        width = len(header.cells)
        below = [row for row in rows[header.place :] if row]
        even = sum(len(row) == width for row in below) / len(below)
        return (header.known, width > 1, round(even, 1), width)


def sheet_rows(
    path: Path, sheet: str | None, expect: Collection[str], notes: list[str]
) -> list[list[Any]]:
    """The named sheet, else the only one that has the expected columns."""
    _check_size(path)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            name = _sheet_name(workbook, path, sheet, expect)
            if sheet is None and len(workbook.sheet_names) > 1:
                notes.append(f"Read the sheet {quoted(name)} of {path.name}; see `--sheet`.")
            chosen = workbook.get_sheet_by_name(name, load_merged_cells=True)
            rows, merged = chosen.to_python(skip_empty_area=False), chosen.merged_cell_ranges
    except BaseException as error:
        if not isinstance(error, CalamineError) and type(error).__name__ != "PanicException":
            raise
        raise InputError(f"{path}: this workbook is damaged ({error}). Save it again.") from None
    for row in rows:  # a workbook keeps 3 as 3.0
        row[:] = (int(c) if isinstance(c, float) and c.is_integer() else json_value(c) for c in row)
    for (top, left), (bottom, right) in merged or ():
        if rows and left == right < len(rows[0]):  # a cell merged downwards belongs to each row
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _sheet_name(
    workbook: CalamineWorkbook, path: Path, sheet: str | None, expect: Collection[str]
) -> str:
    sheets = [tab for tab in workbook.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
    if sheet is not None:
        if named := [tab.name for tab in sheets if is_among(tab.name, [sheet])]:
            return named[0]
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
