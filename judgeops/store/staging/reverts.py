"""Decide whether rows that equal superseded answers come from an old file or revert on purpose."""

from collections import Counter
from collections.abc import Sequence
from math import inf
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import Table, func, select

from judgeops.store.staging.area import StagingArea

Record = TypeVar("Record")


class StoredAnswer(NamedTuple):
    """A stored label or verdict that answers the same question as an imported row."""

    sequence: int  # rises with each stored answer
    time: Any  # shared by the answers of one import
    equals_row: bool


class Reverts(Generic[Record]):
    """One rater's or judge version's undated rows that equal a superseded answer.

    They are all skipped or all stored, since deciding row by row would blend two files. The file is
    old if all its rows were current at one moment, unless it consists only of reverts and repeats
    no whole import.
    """

    def __init__(self) -> None:
        self._deferred: list[Record] = []
        # The ranges of `sequence` in which every row so far was the current answer.
        self._all_current: list[tuple[float, float]] = [(-inf, inf)]
        self._has_current_row = False
        self._rows_by_import: Counter[Any] = Counter()

    def defer(self, record: Record, answers: Sequence[StoredAnswer]) -> bool:
        """Record a row, and return whether it is a revert. `answers` are oldest first."""
        if not answers:
            return False
        changes = [answer.sequence for answer in answers[1:]]
        spans = zip(answers, [-inf, *changes], [*changes, inf], strict=True)
        self._all_current = [
            (max(start, since), min(end, until))
            for answer, since, until in spans
            for start, end in self._all_current
            if answer.equals_row and max(start, since) < min(end, until)
        ]
        if answers[-1].equals_row:
            self._has_current_row = True
            return False
        times = {answer.time for answer in answers if answer.equals_row}
        if times:
            self._rows_by_import.update(times)
            self._deferred.append(record)
        return bool(times)

    def resolve(self, area: StagingArea, table: Table, name: str, **source: Any) -> list[Record]:
        """The deferred rows to store. `source` selects the answers of `name` in `table`."""
        import_size = select(func.count()).select_from(table).filter_by(**source)
        repeats_an_import = (
            rows >= area.database.scalar(import_size.where(table.c.time == time))
            for time, rows in self._rows_by_import.items()
        )
        is_old_file = self._all_current and (self._has_current_row or any(repeats_an_import))
        if self._deferred and is_old_file:
            area.known[table.name] += len(self._deferred)
            area.notes.append(
                f"Left out {len(self._deferred):,} of the {table.name} of {name}, which were "
                "corrected after an earlier import of the same rows. To go back to them, add a "
                "column `time` with the present time."
            )
            return []
        return self._deferred
