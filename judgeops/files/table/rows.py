"""Named columns over numbered rows, whatever they were read from."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any

from judgeops.errors import InputError, listed, quoted
from judgeops.files.mapping.answers import binary_answer
from judgeops.files.table.cells import MISSING_MARKS, column_key, number_of, text_of, time_of
from judgeops.files.table.headers import distinct
from judgeops.model.records import Origin

Records = Iterator[tuple[int, Sequence[Any]]]
"""Each row's number and its cells: one JSON value for each column."""


class Table:
    """Can be read more than once. `typed` is false when an empty string means "no value"."""

    def __init__(
        self,
        name: str,
        columns: Sequence[str],
        records: Callable[[], Records],
        *,
        notes: list[str] | None = None,
        typed: bool = True,
        decimal_comma: bool = False,
    ) -> None:
        names, self._repeated = distinct(columns)
        self.name, self.columns, self.records = name, tuple(names), records
        self.notes = [] if notes is None else notes
        self.typed, self.decimal_comma = typed, decimal_comma
        self.index: dict[str | None, int] = {column: at for at, column in enumerate(names)}

    def __iter__(self) -> Iterator["Row"]:
        for number, cells in self.records():
            yield Row(self, Origin(self.name, number), cells)

    def column(self, *names: str) -> str | None:
        """The first of `names` that the table has, as the table spells it."""
        for name in names:
            key = column_key(name)
            matches = [name]
            if name not in self.index:
                matches = [column for column in self.columns if column_key(column) == key]
            if len(matches) > 1 or (matches and matches[0] in self._repeated):
                raise InputError(
                    f"{self.name}: more than one column is called {quoted(name)}. Rename one."
                )
            if matches:
                return matches[0]
        return None

    def require(self, *names: str) -> str:
        column = self.column(*names)
        if column is None:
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
