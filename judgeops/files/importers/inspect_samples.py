"""One sample of an Inspect log, and what the system was asked and answered in it."""

import json
from collections.abc import Mapping
from string import ascii_uppercase
from typing import Any

from judgeops.files.importers.graded import Foreign
from judgeops.files.table.cells import text_of
from judgeops.model.records import Content

Message = dict[str, Any]

_ATTACHMENT = "attachment://"


class Provenance(Foreign):
    author: str = ""
    reason: str | None = None
    timestamp: str | None = None


class InspectScore(Foreign):
    """An edited score's `history` starts with the scorer's own, unless a person made the score."""

    value: Any = None
    explanation: str | None = None
    reason: str | None = None
    metadata: dict[str, Any] | str | None = None
    provenance: Provenance | None = None
    history: list["InspectScore"] = []

    @property
    def original(self) -> "InspectScore | None":
        """What the scorer gave."""
        if not self.history:
            return self
        first = self.history[0]
        is_edit = first.provenance or first.metadata == "UNCHANGED" or len(self.history) == 1
        return None if is_edit else first

    @property
    def edits(self) -> list["InspectScore"]:
        return self.history[1:] if self.original else self.history

    @property
    def grading(self) -> list[Message]:
        """The prompt that a model grader got, and its reply."""
        grading = self.metadata.get("grading") if isinstance(self.metadata, dict) else None
        return [message for message in as_list(grading) if isinstance(message, dict)]


class _Output(Foreign):
    completion: str = ""
    choices: list[dict[str, Any]] = []


class InspectSample(Foreign):
    id: str
    epoch: int = 1
    input: str | list[Message] = ""
    choices: list[str] | None = None
    target: str | list[str] = ""
    messages: list[Message] = []
    output: _Output = _Output()
    scores: dict[str, InspectScore] | None = None
    metadata: dict[str, Any] | None = None
    error: dict[str, Any] | None = None
    invalidation: Provenance | None = None
    attachments: dict[str, str] = {}
    model_usage: dict[str, dict[str, Any]] = {}
    role_usage: dict[str, dict[str, Any]] = {}
    total_time: float | None = None


def texts(sample: InspectSample) -> tuple[Content, Content]:
    """The input, as the solver put it to the model, and the output: the answer, or every turn
    where there were several. A solver's own system prompt is left out, as it is for the grader."""
    given = sample.input
    if isinstance(given, str):
        given = [{"role": "user", "content": given}]
    given, turns = _chat(given, sample), _chat(sample.messages, sample)
    replies = [at for at, message in enumerate(turns) if message["role"] == "assistant"]
    examples = sum(message["role"] == "assistant" for message in given)
    start = replies[examples] if len(replies) > examples else len(turns)
    opening = [m for m in turns[:start] if m["role"] != "system" or m in given]
    sent = _words(opening, sample)
    if not all(text(message["content"], sample) in sent for message in given):
        opening = given + [message for message in opening if message not in given]
    choices = zip(ascii_uppercase, sample.choices or (), strict=False)
    options = [f"{letter}) {choice}" for letter, choice in choices]
    if not all(option in sent for option in options):
        opening.append({"role": "user", "content": "\n".join(options)})
    opening = opening or given
    is_text = isinstance(sample.input, str) and len(opening) == 1
    if is_text and isinstance(opening[0]["content"], str):
        return opening[0]["content"], _output(turns[start:], sample)
    return opening, _output(turns[start:], sample)


def former_texts(sample: InspectSample) -> tuple[Content, Content]:
    """What release 0.1.0 kept of a sample, from which it made the item's id."""

    def flat(messages: list[Message]) -> list[Message]:
        shaped = _chat(messages, sample)
        for message in shaped:
            error = message.pop("error", "")
            message["content"] = text(message["content"], sample) or error
        return shaped

    given = sample.input if isinstance(sample.input, str) else flat(sample.input)
    roles = [message.get("role") for message in sample.messages]
    if "tool" in roles and "assistant" in roles:
        return given, flat(sample.messages[roles.index("assistant") :])
    return given, answer(sample)


def answer(sample: InspectSample) -> str:
    if sample.output.completion or not sample.output.choices:
        return sample.output.completion
    message = sample.output.choices[0].get("message")
    return text(message.get("content"), sample) if isinstance(message, dict) else ""


def text(content: Any, sample: InspectSample) -> str:
    parts = [
        str(part.get("text", f"[{part.get('type')}]")) if isinstance(part, dict) else str(part)
        for part in as_list(content)
    ]
    return "\n".join(_attached(part, sample.attachments) for part in parts)


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _output(turns: list[Message], sample: InspectSample) -> Content:
    """A grader reads a lone reply without the model's reasoning."""
    final = answer(sample)
    replies = [message for message in turns if message["role"] == "assistant"]
    kinds = {
        part.get("type")
        for message in replies
        for part in as_list(message["content"])
        if isinstance(part, dict)
    }
    has_calls = any("tool_calls" in message for message in replies)
    if len(turns) <= 1 and not has_calls and kinds <= {"text", "reasoning"}:
        return final
    if sample.output.completion and final not in _words(replies[-1:], sample):
        return [*turns, {"role": "assistant", "content": final}]
    return turns


def _words(messages: list[Message], sample: InspectSample) -> str:
    return "\n".join(text(message["content"], sample) for message in messages)


def _chat(messages: list[Message], sample: InspectSample) -> list[Message]:
    """In the usual chat form, without the ids and model names that would unblind a rater."""
    shaped = []
    for message in messages:
        content = message.get("content")
        if all(isinstance(p, str) or _is_plain_text(p) for p in as_list(content)):
            content = text(content, sample)
        turn = {"role": message.get("role"), "content": _attached(content, sample.attachments)}
        if calls := [call for call in as_list(message.get("tool_calls")) if isinstance(call, dict)]:
            turn["tool_calls"] = [_call(call) for call in calls]
        if "tool_call_id" in message:
            turn["tool_call_id"] = message["tool_call_id"]
        if isinstance(failure := message.get("error"), dict):
            turn["error"] = text_of(failure.get("message"))
        shaped.append(turn)
    return shaped


def _is_plain_text(part: Any) -> bool:
    return isinstance(part, dict) and "text" in part and not part.get("citations")


def _call(call: dict[str, Any]) -> dict[str, Any]:
    arguments = json.dumps(call.get("arguments"), ensure_ascii=False)
    function = {"name": call.get("function"), "arguments": arguments}
    return {"id": call.get("id"), "type": "function", "function": function}


def _attached(value: Any, attachments: Mapping[str, str]) -> Any:
    """With each link to an attachment replaced by its content."""
    if isinstance(value, dict):
        return {key: _attached(part, attachments) for key, part in value.items()}
    if isinstance(value, list):
        return [_attached(part, attachments) for part in value]
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    return value
