"""Find the step and the words that a mark points at."""

from collections.abc import Iterable, Sequence
from functools import cache

from judgeops.errors import InputError, shortened
from judgeops.model.marks import FIELD, Mark
from judgeops.model.records import Item, field_value
from judgeops.model.transcript.steps import Step, steps_of
from judgeops.results import Result, optional

_WORDS, _OPENING = 600, 120
_OUTPUTS = ("output", "output_b")
_PARTS = ("input", *_OUTPUTS, "reference")


class Place(Result):
    """A mark with the `title` of its step, and its `words`, cut short if long. For a whole step
    those are its opening. They are null if the item has no such place."""

    part: str
    step: int | None = optional()
    start: int | None = optional()
    end: int | None = optional()
    title: str
    words: str | None

    def sentence(self, pair: Sequence[str] = (), *, numbered: bool = True) -> str:
        """See `part_name` for `pair`. A judge is shown no numbers of steps."""
        step = f", step {self.step}" if self.step and numbered else ""
        title = f" ({self.title})" if self.title else ""
        return f"{part_name(self.part, pair)}{step}{title}{self._quotation()}"

    def _quotation(self) -> str:
        if self.words is None:
            return ", at a place that the item does not have"
        if self.start is not None:
            return f": “{self.words}”"
        return f", which begins “{self.words}”" if self.words else ""


def places_of(item: Item, marks: Iterable[Mark]) -> list[Place]:
    @cache
    def steps(part: str) -> dict[int | None, Step]:
        if part.startswith(FIELD):
            content = field_value(item.fields, part.removeprefix(FIELD))
        else:
            content = getattr(item, part) if part in _PARTS else None
        earlier = item.input if part in _OUTPUTS else None
        return {} if content is None else {step.number: step for step in steps_of(content, earlier)}

    return [_place(mark, steps(mark.part).get(mark.step)) for mark in marks]


def _place(mark: Mark, step: Step | None) -> Place:
    if step is None or (mark.end or 0) > len(text := step.text):
        return Place(**dict(mark), title="", words=None)
    if mark.start is None:
        words = shortened(" ".join(text[: 4 * _OPENING].split()), _OPENING)
    else:
        words = shortened(text[mark.start : mark.end], _WORDS)
    return Place(**dict(mark), title=step.title, words=words)


def check_marks(item: Item, marks: Iterable[Mark]) -> None:
    for place in places_of(item, marks):
        if place.words is None:
            raise InputError(
                "A mark points at a place that its item does not have"
                f"{f', in step {place.step}' if place.step else ''}. It needs a `part` of the "
                "item, a `step` only in a transcript, and an `end` within the text."
            )


def part_name(part: str, pair: Sequence[str] = ()) -> str:
    """A part in words. `pair` has the names of a pair's output and output_b."""
    if pair and part in _OUTPUTS:
        return pair[_OUTPUTS.index(part)]
    return part.removeprefix(FIELD).replace("_", " ").capitalize()
