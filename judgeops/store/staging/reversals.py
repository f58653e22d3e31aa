"""Tell an old file, which must undo no correction, from a new one that returns to an old answer."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import inf
from typing import Any, Generic, NamedTuple, TypeVar

Record = TypeVar("Record")


class Stored(NamedTuple):
    """One stored answer to the question of a row. `place` rises with each answer that is stored,
    `time` is shared by those of one import, and `same` says whether the row equals it."""

    place: int
    time: Any
    same: bool


class Reversals(Generic[Record]):
    """One rater's or judge version's rows without a time that equal a superseded answer.

    Skipping each of them would leave a blend of two files, so they are decided together. The file
    is old if all its rows stood at one moment, unless it only takes corrections back.
    """

    def __init__(self) -> None:
        self.held: list[Record] = []
        self._moments: list[tuple[float, float]] = [(-inf, inf)]
        self._confirms = False
        self._imports: Counter[Any] = Counter()

    def holds(self, record: Record, answers: Sequence[Stored]) -> bool:
        """Take note of a row, given the stored answers to its question, oldest first."""
        if not answers:
            return False
        changes = [each.place for each in answers[1:]]
        spans = zip(answers, [-inf, *changes], [*changes, inf], strict=True)
        self._moments = [
            (max(start, since), min(end, until))
            for each, since, until in spans
            for start, end in self._moments
            if each.same and max(start, since) < min(end, until)
        ]
        if answers[-1].same:
            self._confirms = True
            return False
        times = {each.time for each in answers if each.same}
        self._imports.update(times)
        self.held += [record] * bool(times)
        return bool(times)

    def are_old(self, imported_at: Callable[[Any], int]) -> bool:
        """`imported_at` counts the answers that the import at a time stored."""
        repeats = (rows >= imported_at(time) for time, rows in self._imports.items())
        return bool(self._moments) and (self._confirms or any(repeats))


def left_out(count: int, kind: str, name: str) -> str:
    return (
        f"Left out {count:,} of the {kind} of {name}, which were corrected after an earlier import "
        "of the same rows. To go back to them, add a column `time` with the present time."
    )
