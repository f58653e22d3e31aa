"""Read CSV, TSV, JSONL, JSON, Parquet, XLSX, a DataFrame or dicts as one kind of table."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from judgeops import size_limits
from judgeops.errors import InputError, listed, quoted
from judgeops.files.mapping.answers import binary_answer
from judgeops.files.table import sheets
from judgeops.files.table.cells import (
    MISSING_MARKS,
    column_key,
    is_among,
    json_value,
    number_of,
    text_of,
    time_of,
)
from judgeops.files.table.csv_writing import ESCAPED, unescape, unescaped_name
from judgeops.files.table.datafile import BYTE_ORDER_MARK, DataFile, check_depth, checked_object
from judgeops.model.records import Origin

TableSource = Any
"""A path, a `DataFile`, a `Table`, a DataFrame, or dicts."""

_Rows = Iterator[tuple[int, list[Any]]]
"""Each row's number and its cells. In a `Table`, there is one JSON value for each column."""
_Reader = Callable[[], _Rows]
_Objects = Callable[[], Iterable[tuple[int, Mapping[Any, Any]]]]


class Table:
    """Can be read more than once. `typed` is false when an empty string means "no value".

    `outer` gives the column that a nested one lay in. `listed_raters` is the column of raters'
    names, if each row of the file became a row for each entry of a list. `shapes` is a cache.
    """

    def __init__(
        self, name: str, columns: Sequence[str], records: _Reader, notes: list[str], *, typed: bool
    ) -> None:
        self.name, self.records, self.notes, self.typed = name, records, notes, typed
        self.decimal_comma = False
        self.outer: dict[str, str] = {}
        self.listed_raters: str | None = None
        self.shapes: dict[str, Any] = {}
        self._uses: Counter[str] = Counter()
        names = []
        for column in columns:  # a name that is repeated gets a number
            self._uses[column] += 1
            names.append(column if self._uses[column] == 1 else f"{column} ({self._uses[column]})")
        self.columns = tuple(names)
        self.index: dict[str | None, int] = {column: at for at, column in enumerate(names)}

    def __iter__(self) -> Iterator["Row"]:
        for number, cells in self.records():
            yield Row(self, Origin(self.name, number), cells)

    def reshaped(self, columns: Sequence[str], records: _Reader) -> "Table":
        """The same file, with other columns or rows."""
        table = Table(self.name, columns, records, self.notes, typed=self.typed)
        table.decimal_comma, table.listed_raters = self.decimal_comma, self.listed_raters
        table.outer = {name: outer for name, outer in self.outer.items() if name in columns}
        table._uses |= self._uses
        return table

    def column(self, *names: str) -> str | None:
        """The first of `names` that the table has, as the table spells it."""
        for name in names:
            key = column_key(name)
            alike = (column for column in self.columns if column_key(column) == key)
            matches = [name] if name in self.index else list(alike)
            if len(matches) > 1 or (matches and self._uses[matches[0]] > 1):
                raise InputError(
                    f"{self.name}: more than one column is called {quoted(name)}. Rename one."
                )
            if matches:
                return matches[0]
        return None

    def require_rows(self) -> None:
        if next(self.records(), None) is None:
            where = " below the header" if self.columns else ""
            raise InputError(f"{self.name}: there are no rows{where}. Add one for each item.")

    def require(self, *names: str) -> str:
        column = self.column(*names)
        if column is None:
            if not self.columns:
                self.require_rows()
            raise InputError(
                f"{self.name}: there is no column {quoted(names[0])}. It has: "
                f"{listed(self.columns, most=30)}. Correct the name, or add the column."
            )
        return column


class Row:
    """Each getter takes a column as the table spells it. None means an absent column."""

    __slots__ = ("_table", "cells", "origin")

    def __init__(self, table: Table, origin: Origin, cells: Sequence[Any]) -> None:
        self._table, self.origin, self.cells = table, origin, cells

    def value(self, column: str | None) -> Any:
        return None if column is None else self.cells[self._table.index[column]]

    def text(self, column: str | None) -> str:
        return "" if column is None else text_of(self.cells[self._table.index[column]])

    def prose(self, column: str | None) -> str:
        """Free text, with its spaces."""
        value = "" if column is None else self.value(column)
        return value if isinstance(value, str) else text_of(value)

    def number(self, column: str | None) -> float | None:
        if not (text := self._present(column)):
            return None
        if (number := number_of(text, decimal_comma=self._table.decimal_comma)) is None:
            raise self.wrong(column, "an unambiguous number", "Write it like 0.85 or 1234")
        return number

    def integer(self, column: str | None) -> int | None:
        number = self.number(column)
        if number is not None and not number.is_integer():
            raise self.wrong(column, "a whole number", "Write it like 1 or 2")
        return None if number is None else int(number)

    def time(self, column: str | None) -> datetime | None:
        if not (text := self._present(column)):
            return None
        if (moment := time_of(text)) is None:
            fix = "Write it like 2026-01-31 14:05, or rename the column"
            raise self.wrong(column, "an unambiguous time", fix)
        return moment

    def flag(self, column: str | None) -> bool:
        if not (text := self._present(column)):
            return False
        if (answer := binary_answer(text)) is None:
            raise self.wrong(column, "true or false", "Write one of them, or leave it empty")
        return answer == "pass"

    def _present(self, column: str | None) -> str:
        """The cell's text, or "" for a mark such as NA."""
        text = self.text(column)
        return "" if text.casefold() in MISSING_MARKS else text

    def wrong(self, column: str | None, expected: str, fix: str) -> InputError:
        return self.origin.error(
            f"{quoted(self.text(column))} in the column {quoted(column)} is not {expected}. {fix}."
        )


def read_table(
    source: TableSource,
    *,
    expect: Collection[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
) -> Table:
    """`expect` names columns that matter: they mark the header, and no row may stop before one."""
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        source = DataFile(Path(source), encoding)
    if not isinstance(source, DataFile):
        return _frame_table(source) if hasattr(source, "itertuples") else objects_table(source)
    if source.format == "json-lines":
        return _keyed_table(source.name, source.objects, source.notes)
    if source.format == "json":
        return objects_table(_document_rows(source.document), source.name, source.notes)
    if source.format == "parquet":
        from judgeops.files.table import parquet

        columns = [name.strip() for name in parquet.column_names(source.path)]
        sheets.check_width(len(columns), source.name)
        records = partial(parquet.rows, source.path)
        return Table(source.name, columns, records, source.notes, typed=True)
    if source.format == "archive":
        rows = sheets.sheet_rows(source.path, sheet, expect, source.notes)
        return _grid_table(source, lambda: enumerate(rows, start=1), expect)
    text = sheets.Delimited(source, expect)
    table = _grid_table(source, text.rows, expect)
    table.decimal_comma = text.delimiter == ";"
    return table


def objects_table(rows: object, name: str = "the rows", notes: list[str] | None = None) -> Table:
    if isinstance(rows, Mapping | bytes) or not isinstance(rows, Iterable):
        raise InputError(
            f"A {type(rows).__name__} is not a table. Pass a path, a DataFrame or dicts."
        )
    objects = [checked_object(row, Origin(name, number)) for number, row in enumerate(rows, 1)]
    return _keyed_table(name, lambda: enumerate(objects, start=1), notes or [])


def plain_cell(cell: Any, name: str, number: int) -> Any:
    if isinstance(cell, dict | list | tuple):
        check_depth(cell, Origin(name, number))
    return json_value(cell)


def _document_rows(document: Any) -> list[Any]:
    """An array, the one array in a wrapper such as `{"rows": [...]}`, or a single row."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    is_row = any(is_among(key, ("id", "input", "output")) for key in document)
    arrays = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    return arrays[0] if len(arrays) == 1 and not is_row else [document]


def _frame_table(frame: Any) -> Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    name = "the DataFrame"

    def records() -> _Rows:
        for number, cells in enumerate(frame.itertuples(index=False, name=None), start=1):
            values = [plain_cell(cell, name, number) for cell in cells]
            if any(value is not None for value in values):
                yield number, values

    return Table(name, [text_of(column) for column in frame.columns], records, [], typed=False)


def _keyed_table(name: str, objects: _Objects, notes: list[str]) -> Table:
    """Keys that differ from row to row only in case or spacing are one column."""
    columns: list[str] = []
    places: dict[Any, int] = {}
    by_key: dict[str, int] = {}
    for _, row in objects():
        if row.keys() <= places.keys():
            continue
        for key in [key for key in row if key not in places]:
            at = by_key.setdefault(column_key(str(key)), len(columns))
            if at < len(columns) and any(places.get(other) == at for other in row):
                at = len(columns)
            if at == len(columns):
                columns.append(str(key).strip())
                sheets.check_width(len(columns), name)
            places[key] = at

    def records() -> _Rows:
        for number, row in objects():
            cells: list[Any] = [None] * len(columns)
            for key, cell in row.items():
                if cells[places[key]] is not None:
                    origin = Origin(name, number)
                    raise origin.error(f"the key {quoted(key)} comes twice. Keep one.")
                cells[places[key]] = cell if type(cell) is str else plain_cell(cell, name, number)
            if row:
                yield number, cells

    return Table(name, columns, records, notes, typed=True)


def _grid_table(file: DataFile, rows: _Reader, expect: Collection[str]) -> Table:
    head = _head(_non_empty(rows()))
    header = sheets.find_header(head, expect)
    if header is None:
        raise InputError(f"{file.name}: the file is empty. It needs a header row, then its data.")
    if title := " ".join(filter(None, map(text_of, chain.from_iterable(head[: header.place])))):
        note = f"Left out the text above the header of {file.path.name}: {quoted(title)}."
        file.notes.append(note)
    columns, header_row = sheets.column_names(header, file.name), head[header.place]
    keys, wanted = list(map(column_key, columns)), set(map(column_key, expect))
    width, has_escapes = len(columns), keys[-1] == column_key(ESCAPED)
    # In a table with a row for each answer, a row may omit optional cells at its end: a shifted
    # cell would be no valid criterion or answer. With a row for each item, it could go unnoticed.
    needed = [at + 1 for at, key in enumerate(keys) if key in wanted and "criterion" in keys]
    first_row = head[header.place + 1 : header.place + 2]
    fewest = max(needed, default=width - 1 if has_escapes else width)
    widths = range(fewest, max(map(len, [header_row, *first_row])) + 1)
    first = header.place + 1
    # Skip a row that only underlines the header, or says that its columns have no unit.
    if first_row and not has_escapes and not any(text_of(c).strip("-–—=:") for c in first_row[0]):
        first += 1
    # Files that were joined end to end repeat the header, perhaps after a byte-order mark.
    starts = [f"{BYTE_ORDER_MARK}{quote}{header_row[0]}{quote}" for quote in ("", '"')]
    repeats = [header_row, *([start, *header_row[1:]] for start in starts)]

    def records() -> _Rows:
        for number, cells in islice(_non_empty(rows()), first, None):
            if cells in repeats:
                continue
            if len(cells) != width:
                cells = _fitted(cells, columns, widths, Origin(file.name, number))
            if has_escapes:
                if cells[-1]:
                    unescape(cells, text_of(cells[-1]), columns)
                cells = cells[:-1]
            yield number, cells

    names = list(map(unescaped_name, columns[:-1])) if has_escapes else columns
    return Table(file.name, names, records, file.notes, typed=False)


def _head(rows: _Rows) -> list[list[Any]]:
    """The first rows, or fewer if they are large."""
    head, size = [], 0
    for _, cells in islice(rows, sheets.HEAD_ROWS):
        head.append(cells)
        size += len(cells) + sum(len(cell) for cell in cells if isinstance(cell, str))
        if len(head) > 1 and size > size_limits.ITEM_BYTES:
            break
    return head


def _non_empty(rows: _Rows) -> _Rows:
    return (row for row in rows if row[1] and (text_of(row[1][0]) or any(map(text_of, row[1]))))


def _fitted(cells: list[Any], columns: Sequence[str], widths: range, origin: Origin) -> list[Any]:
    """A row of the header's width, unless its cells may have shifted into other columns."""
    if extra := [text for cell in cells[len(columns) :] if (text := text_of(cell))]:
        raise origin.error(
            f"{quoted(extra[0])} is beyond the last column, {quoted(columns[-1])}. Give its "
            "column a name, or put a cell that contains the separator in quotes."
        )
    if len(cells) not in widths:
        raise origin.error(
            f"the header has {len(columns)} cells and the row that starts with "
            f"{quoted(text_of(cells[0]))} has {len(cells)}, so its values may be in the wrong "
            "columns. Give it one cell for each column, or delete it if it is not data."
        )
    return cells[: len(columns)] + [""] * (len(columns) - len(cells))
