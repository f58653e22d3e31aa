"""A rater's mark on the step, or the words, where an item went wrong."""

from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import Field, model_validator

from judgeops.model.spec import Spec

MOST_MARKS = 50
"""Of one rater on one item."""
FIELD = "fields."

_Offset = Annotated[int, Field(ge=0, lt=2**31, strict=True)]


class Mark(Spec):
    """A place in an item. It holds no copy of the item's words.

    `part` is input, output, output_b, reference or fields.NAME. `step` counts a transcript's
    steps from 1, and is null in plain text. `start` and `end` count the code points of that step
    or text from 0, as a slice does, and are null for all of it.
    """

    part: Annotated[str, Field(min_length=1, max_length=1000)]
    step: Annotated[int, Field(ge=1, lt=2**31, strict=True)] | None = None
    start: _Offset | None = None
    end: _Offset | None = None

    @model_validator(mode="after")
    def _has_words(self) -> Self:
        if (self.start is None) != (self.end is None):
            raise ValueError("give both `start` and `end`, or neither")
        if self.start is not None and self.end is not None and self.start >= self.end:
            raise ValueError("`end` must be greater than `start`")
        return self


def in_order(marks: Iterable[Mark]) -> tuple[Mark, ...]:
    """Each once, so that equal marks are stored alike."""
    return tuple(sorted(set(marks), key=lambda it: (it.part, it.step or 0, it.end or 0, str(it))))


def as_records(marks: Iterable[Mark]) -> list[dict[str, object]]:
    return [mark.model_dump(exclude_none=True) for mark in marks]
