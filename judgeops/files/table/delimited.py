"""Split text into rows at commas, semicolons, tabs or bars."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import count, islice

from judgeops import size_limits
from judgeops.files.table.datafile import DataFile, too_large
from judgeops.files.table.headers import HEAD_ROWS, find_header
from judgeops.model.records import Origin

_DELIMITERS = ",;\t|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*[\r\n]', re.IGNORECASE)

csv.field_size_limit(max(csv.field_size_limit(), size_limits.ITEM_BYTES))


class Delimited:
    """A CSV or TSV file. Rows are numbered as a spreadsheet shows them."""

    def __init__(self, file: DataFile, expect: Collection[str]) -> None:
        self._file = file
        hint = _EXCEL_HINT.match(file.head)
        stated = hint[1] if hint and hint[1] in _DELIMITERS else None
        self._has_hint = stated is not None
        self.delimiter = stated or max(_DELIMITERS, key=lambda mark: self._fit(mark, expect))
        # In `a, "b, c"` the quotes count. Elsewhere a cell keeps its leading spaces.
        self._spaced = any(
            cell.startswith(" ") and cell.lstrip(" ").startswith('"') and cell.count('"') in (1, 2)
            for row in self._sample(self.delimiter)
            for cell in row
        )

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(
            self._file.lines(), delimiter=self.delimiter, skipinitialspace=self._spaced, strict=True
        )
        numbers = count(1)
        try:
            yield from islice(zip(numbers, reader, strict=False), 1 if self._has_hint else 0, None)
        except csv.Error as error:
            origin = Origin(self._file.name, next(numbers) - 1)
            if "field limit" in str(error):
                raise too_large(origin) from None
            raise origin.error(
                "a quote is not closed where its cell ends. Put the whole cell in quotes, and "
                'write each quote inside it twice ("").'
            ) from None

    def _sample(self, delimiter: str) -> list[list[str]]:
        rows: list[list[str]] = []
        with suppress(csv.Error):
            text = io.StringIO(self._file.head, newline="")
            rows.extend(islice(csv.reader(text, delimiter=delimiter), HEAD_ROWS))
        return rows

    def _fit(self, delimiter: str, expect: Collection[str]) -> tuple[object, ...]:
        """A sort key that prefers a delimiter with a known header over rows of the same width."""
        rows = self._sample(delimiter)
        header = find_header(rows, expect)
        if header is None:
            return ((0, 0), False, 0, 0)
        width = len(header.cells)
        below = [row for row in rows[header.place :] if row]
        even = sum(len(row) == width for row in below) / len(below)
        return (header.known, width > 1, round(even, 1), width)
