"""Decide whether rows that equal superseded answers come from an old file or revert on purpose."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import inf
from typing import Any, Generic, NamedTuple, TypeVar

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
        self.deferred: list[Record] = []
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
            self.deferred.append(record)
        return bool(times)

    def are_from_old_file(self, import_size: Callable[[Any], int]) -> bool:
        """`import_size(time)` counts the answers that the import at `time` stored."""
        if not (self.deferred and self._all_current):
            return False
        return self._has_current_row or any(
            rows >= import_size(time) for time, rows in self._rows_by_import.items()
        )


def skipped_note(count: int, kind: str, name: str) -> str:
    return (
        f"Left out {count:,} of the {kind} of {name}, which were corrected after an earlier import "
        "of the same rows. To go back to them, add a column `time` with the present time."
    )
