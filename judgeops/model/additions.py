"""What a judge's prompt gains for one criterion: instructions, and examples from the tune split."""

from typing import Annotated

from pydantic import Field

from judgeops.model.identity import digest
from judgeops.model.marks import Mark
from judgeops.model.scales import Order
from judgeops.model.spec import Spec

MAX_EXAMPLES = 500
MAX_SHOWN = 16
MAX_INSTRUCTIONS = 20_000
DEFAULT_SHOWN = 4
NOTE_LENGTH = 600


def note_key(note: str) -> str:
    return digest(note.split())


class Example(Spec):
    """An item by its id, with its label and notes as they were when it became an example. The
    notes on a pair describe it in `order`. A `preferred` example is chosen before any other.

    `notes` are the team's own, such as a precedent. `rater_notes` has only each `note_key`, so
    that no copy of a rater's words outlasts their withdrawal. `marks` are where raters found
    that it went wrong.
    """

    item: str
    label: str
    notes: tuple[str, ...] = ()
    rater_notes: tuple[str, ...] = ()
    order: Order = "ab"
    preferred: bool = False
    marks: tuple[Mark, ...] = Field(default=(), exclude_if=lambda marks: not marks)


class Additions(Spec):
    """`instructions` are text, never a template. Each prompt has `shown` of the `examples`."""

    instructions: Annotated[str, Field(max_length=MAX_INSTRUCTIONS)] = ""
    shown: Annotated[int, Field(ge=1, le=MAX_SHOWN)] = DEFAULT_SHOWN
    examples: Annotated[tuple[Example, ...], Field(max_length=MAX_EXAMPLES)] = ()

    def __bool__(self) -> bool:
        return bool(self.instructions or self.examples)
