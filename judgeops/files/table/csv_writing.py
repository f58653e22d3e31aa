"""Write CSV that is safe from formula injection and reads back exactly.

A cell that a spreadsheet would evaluate gets a leading apostrophe, and the row's last cell
names its column. A reader removes only those apostrophes, so a user's own stay.
"""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

ESCAPED = "escaped_cells"

_FORMULA = re.compile(r"[\t\r]|(?!-\d+(\.\d+)?\Z)[\s\0\ufeff]*[-=+@＝＋－＠]")


class CsvWriter:
    """Writes the header at once. Open `file` with `newline=""`."""

    def __init__(self, file: TextIO, columns: Sequence[str]) -> None:
        self.rows = 0
        self._file = file
        self._columns = [f"'{name}" if _FORMULA.match(name) else name for name in columns]
        # The csv module quotes a lone carriage return only if the line ending has one.
        self._writer = csv.writer(self, lineterminator="\r\n")
        self._writer.writerow([*self._columns, ESCAPED])

    def add(self, row: Sequence[object]) -> None:
        cells, escaped = list(row), []
        for index, cell in enumerate(cells):
            if cell and isinstance(cell, str) and _FORMULA.match(cell):
                cells[index] = f"'{cell}"
                escaped.append(self._columns[index])
        cells.append("|".join(escaped))
        self._writer.writerow(cells)
        self.rows += 1

    def write(self, line: str) -> None:
        """Called by the csv module with each row."""
        self._file.write(line[:-2] + "\n")


def write_csv(file: TextIO, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = CsvWriter(file, columns)
    for row in rows:
        writer.add(row)


def unescaped_name(column: str) -> str:
    return column[1:] if column[:1] == "'" and _FORMULA.match(column, 1) else column


def unescape(cells: list[Any], escaped: str, columns: Sequence[str]) -> None:
    for index, name in enumerate(columns):
        if f"|{name}|" in f"|{escaped.strip()}|" and isinstance(cells[index], str):
            cells[index] = cells[index].removeprefix("'")
