"""A trace and its scores, in one form for every tool, and what a tool's reader provides."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from judgeops.pulling.api import SourceApi

ScoreKind = Literal["judge", "person", "code", "api"]
"""Who gave a score. "api" is one that a program sent, and that may come from anyone."""


@dataclass(slots=True)
class Score:
    """`value` is None if there is none, as when a judge failed. `number` is a score that came
    beside a label. `span` is the span that it is about, if it is not about the whole trace.
    `version` tells a judge's prompts apart, and `queue` is an annotation queue."""

    name: str
    kind: ScoreKind
    value: Any
    time: datetime
    number: float | None = None
    text: str = ""
    author: str | None = None
    model: str | None = None
    version: str | None = None
    span: str | None = None
    queue: str | None = None
    is_override: bool = False


@dataclass(slots=True)
class Trace:
    """`id` becomes the item's. `span` is the span whose `input` and `output` are graded. `fields`
    holds its name, tags and metadata."""

    id: str
    trace_id: str
    start: datetime
    finished: bool
    session: str | None
    fields: dict[str, Any]
    span: str | None = None
    input: Any = None
    output: Any = None
    scores: list[Score] = field(default_factory=list)


class Reader(ABC):
    """With a `span_name`, each span of that name is read in place of its trace's root."""

    def __init__(self, api: SourceApi, span_name: str | None) -> None:
        self.api, self.span_name = api, span_name

    @abstractmethod
    def pages(self, since: datetime | None) -> Iterator[list[Trace]]:
        """The traces that started at or after `since`, newest first. One may come twice."""

    @abstractmethod
    def add_scores(self, traces: Sequence[Trace]) -> None:
        """Fill in `scores`, unless the page had them."""

    @abstractmethod
    def add_texts(self, traces: Sequence[Trace]) -> None:
        """Fill in `span`, `input` and `output`, unless the page had them. A trace whose spans have
        not all arrived is not `finished`."""

    def item_id(self, trace_id: str, span_id: str) -> str:
        return f"{trace_id}/{span_id}" if self.span_name else trace_id


def moment(text: str) -> datetime:
    parsed = datetime.fromisoformat(text)
    return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def decoded(value: Any) -> Any:
    """The object, list or string that a tool has written as JSON. Other text stays as it is."""
    if isinstance(value, str) and value.startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def model_in(metadata: Mapping[str, Any] | None) -> str | None:
    """The judge's model, where a score's metadata names it."""
    names = ((metadata or {}).get(key) for key in ("judge_model", "model", "model_name"))
    return next((name for name in names if name and isinstance(name, str)), None)
