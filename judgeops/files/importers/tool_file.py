"""What an importer provides: another tool's file as outputs with their labels and verdicts."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict

from judgeops.files.options import InputFile
from judgeops.model.definition import Criterion
from judgeops.model.identity import digest
from judgeops.model.records import Item, LabelKind

WHOLE_OUTPUT = "human"
"""The criterion of a person's rating that does not say which question it answers."""
_NO_EFFECT = re.compile(
    r"api_?key|secret|password|credential|headers|token$|timeout|retries|connections|cache|batch",
    re.IGNORECASE,
)
"""Settings that affect how a call is made, but not its answer. API keys are among them."""


class Stars(int):
    """An answer that is known to be a rating from 1 up."""


class ToolJson(BaseModel):
    """Base class for the parts of a tool's JSON that are read. Other keys are ignored."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True, defer_build=True)


@dataclass(frozen=True, slots=True)
class GraderQuestion:
    """What a grader was asked. `wordings` are other questions that mean the same on these items.
    With `in_reference`, each item's reference holds the rubric that the question points to.
    `show` names the fields that the grader read."""

    text: str
    guidance: str = ""
    wordings: tuple[str, ...] = ()
    in_reference: bool = False
    show: tuple[str, ...] = ()

    def is_asked_by(self, criterion: Criterion) -> bool:
        same_text = criterion.question in (self.text, *self.wordings)
        return same_text and self.guidance in criterion.guidance


@dataclass(slots=True)
class ToolAnswer:
    """A label or a verdict as the tool wrote it. `value` is None if the grader failed.

    `author` is the rater or the model, and None for a rule such as an exact match. `settings` is
    a hash of the grader's settings, and is empty for the defaults. `status` is an operator's
    override, which a run counts instead of the verdict.
    """

    criterion: str
    author: str | None
    value: Any
    score: float | None = None
    text: str = ""
    served_model: str | None = None
    kind: LabelKind = "rating"
    seconds: float | None = None
    time: datetime | None = None
    settings: str = ""
    status: str | None = None

    def cell(self, threshold: float | None) -> Any:
        """With a threshold, partial credit passes or fails by its score."""
        return self.score if threshold is not None and self.value == "partial" else self.value


@dataclass(slots=True)
class GradedOutput:
    """`former_ids` are those under which release 0.1.0 may have stored the item. `family_stated`
    is true if the file names the item's family, and false if it is derived from the task."""

    item: Item
    verdicts: list[ToolAnswer] = field(default_factory=list)
    labels: list[ToolAnswer] = field(default_factory=list)
    error: str | None = None
    usage: dict[str, float | None] = field(default_factory=dict)
    former_ids: tuple[str, ...] = ()
    family_stated: bool = False


@dataclass(slots=True)
class ToolFile:
    """`never_run` holds the attempts that a run planned and did not reach. `same_question` maps a
    criterion to an earlier one that asks another grader the same question. `no_output_error` is
    set if the file does not show what was graded, so that it can only add to stored items."""

    name: str
    outputs: list[GradedOutput]
    notes: list[str] = field(default_factory=list)
    questions: dict[str, GraderQuestion] = field(default_factory=dict)
    never_run: list[GradedOutput] = field(default_factory=list)
    same_question: dict[str, str] = field(default_factory=dict)
    no_output_error: str = ""


@dataclass(frozen=True, slots=True)
class Importer:
    """`description` completes "Read as ...". With `is_run`, the tool is an evaluation harness:
    its items come from `Attempt.item`, and its file can also be scored as a run."""

    description: str
    recognises: Callable[[InputFile], bool]
    read: Callable[[InputFile], ToolFile]
    is_run: bool = False


def settings_hash(settings: dict[str, Any]) -> str:
    """A hash of the settings that affect a grader's verdicts. Empty if there are none."""
    deciding = _deciding(settings)
    return digest(deciding) if deciding else ""


def _deciding(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    parts = {name: _deciding(part) for name, part in value.items() if not _NO_EFFECT.search(name)}
    return {name: part for name, part in parts.items() if part not in (None, "", {}, [])}
