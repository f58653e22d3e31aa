"""The one form of a transcript, which the judge's prompt and the rater's screen both render.

`formats` reads it from each vendor's shape. A renderer shows every block's `title`, its
`text` and its `inner` blocks, and nothing else, so all readers get the same words.
"""

import json
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from judgeops.model.transcript.images import Image

Kind = Literal[
    "text", "reasoning", "refusal", "citation", "call", "result", "error", "media", "other"
]
_MOST_PARALLEL = 1000
"""Bounds the search for a result's call. Earlier calls of a round are found only by id."""


@dataclass(slots=True, eq=False)
class Block:
    """One step of a message. `other` is whatever was not recognised, under its key if it had one.

    `value` is text, or any JSON value as it was given. A result holds what the tool returned in
    `inner`, and media hold their description there and their source, never shown, in `value`.
    Of media, only an `image` is shown.
    A call and its result share a `number`, which is shown instead of the vendor's `call_id`.
    """

    kind: Kind
    value: Any = None
    name: str = ""
    inner: list["Block"] = field(default_factory=list)
    call_id: str = ""
    number: int | None = None
    failed: bool = False
    image: Image | None = None

    @property
    def title(self) -> str:
        tool = f": {self.name}" if self.name else ""
        match self.kind:
            case "text" | "other":
                return self.name
            case "media":
                return self.image.title if self.image else f"{self.name.capitalize()}, not shown"
            case "call":
                return f"Tool call {self.number}{tool}"
            case "result":
                outcome = "Error" if self.failed else "Result"
                call = self.number or self.call_id
                return f"{outcome} of call {call}{tool}" if call else f"{outcome} of a tool{tool}"
        return self.kind.capitalize()

    def text(self, indent: int | None = None) -> str | None:
        if self.value is None or self.kind == "media":
            return None
        return written(self.value, indent)


@dataclass(slots=True)
class Message:
    """`role` is system, developer, user, assistant or tool; else as given, or empty."""

    role: str
    blocks: list[Block]
    name: str = ""

    @property
    def speaker(self) -> str:
        return ": ".join(filter(None, (self.role, self.name)))


def written(value: object, indent: int | None = None) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)


def number_calls(messages: Iterable[Message]) -> None:
    """Number the calls from 1, and give each result the number and the tool of its call."""
    count = 0
    by_id: dict[str, Block] = {}
    waiting: deque[Block] = deque(maxlen=_MOST_PARALLEL)
    round_over = False
    for message in messages:
        for block in message.blocks:
            if block.kind == "call":
                if round_over:
                    waiting.clear()
                count, round_over = count + 1, False
                block.number, by_id[block.call_id] = count, block
                waiting.append(block)
            elif block.kind == "result":
                round_over = True
                call = _call_of(block, waiting)
                if call:
                    waiting.remove(call)
                elif block.call_id:
                    call = by_id.get(block.call_id)
                if call:
                    block.number, block.name = call.number, block.name or call.name
        round_over |= message.role == "user"


def _call_of(result: Block, waiting: deque[Block]) -> Block | None:
    """The first call of the latest round with the result's id, or else with its tool's name.
    A result that has neither is matched only when one call is waiting."""
    if result.call_id:
        return next((call for call in waiting if call.call_id == result.call_id), None)
    if result.name:
        return next((call for call in waiting if call.name == result.name), None)
    return waiting[0] if len(waiting) == 1 else None
