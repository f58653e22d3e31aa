"""What all providers share: their interface, and reading a verdict from a judge's reply.

A reply counts only if all of it is one JSON object, bare or in a code fence, after any reasoning
block. An object found inside prose may be one that the judge is quoting from the graded text.
Where the chat template opens the reasoning block, the reply has only its closing tag.
"""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from judgeops.files.table.cells import number_of
from judgeops.judges.calls import Attempt
from judgeops.judges.endpoints import Endpoint
from judgeops.judges.prompts import Prompt
from judgeops.judges.providers.images import refused, unusable
from judgeops.judges.providers.replays import ReplayGuard
from judgeops.model.categories import as_text
from judgeops.model.definition import Judge
from judgeops.model.identity import fold
from judgeops.model.scales import Scale

_MAX_LENGTHS = {
    "reply": 20_000,
    "reason": 20_000,
    "detail": 600,
    "served_model": 200,
    "fingerprint": 200,
}
_MIN_KEY_LENGTH = 4
"""A shorter key is a placeholder, and redacting it would garble ordinary text."""

_TAG = "think|thinking|thought|reasoning"
_OPENING = re.compile(
    rf"""\ufeff?\s*+
    (?> <({_TAG})>.*?</\1>
      | (?![{{]|```|<(?:{_TAG})>) .*?</(?:{_TAG})>
    )?+
    \s*+(?P<fence>```(?:json)?)?\s*+""",
    re.S | re.I | re.X,
)
_SEPARATOR = re.compile(r"[\s:,]*")
_DECODER = json.JSONDecoder(strict=False)
_PLACEHOLDER_LOGPROB = -9999
"""What OpenAI sends in place of a log probability that it did not compute."""

Token = tuple[bytes, float]
"""A generated token, with the logarithm of its probability."""


class Provider(ABC):
    """Calls one judge, from any number of threads. `notes` say how requests were adapted.

    With a `replay_guard`, no reply may come from a response cache.
    """

    def __init__(self, endpoint: Endpoint, judge: Judge, home: Path) -> None:
        self.endpoint, self.judge, self.home = endpoint, judge, home
        self.notes: dict[str, str] = {}
        self.replay_guard: ReplayGuard | None = None
        self._key: str | None = None

    def read_key(self) -> None:
        """Only real calls need it. A process that counts or queues calls may lack the key."""
        self._key = self.endpoint.key()

    def refusal(self, prompt: Prompt) -> Attempt | None:
        """The outcome of a call that must not be made, since the judge would miss an image."""
        if not (images := prompt.shown_images):
            return None
        cause = self._cannot_show(len(images)) or unusable(images)
        return refused(cause) if cause else None

    def _cannot_show(self, count: int) -> str | None:
        """Why the judge does not take so many images, if that is known."""
        if self.endpoint.images is False:
            return "The endpoint has `images = false` in config.toml."
        return None

    def attempt(self, prompt: Prompt, previous: Attempt | None = None) -> Attempt:
        """Make one request, after the call's `previous` one. The outcome is ready to store: its
        value does not depend on the order shown, and its texts are bounded and without the key."""
        attempt = self._request(prompt, previous or Attempt())
        scale = prompt.criterion.answer_scale
        if attempt.value is not None and not scale.continuous:
            attempt.value = scale.values_shown(prompt.call.order)[scale.values.index(attempt.value)]
        for name, max_length in _MAX_LENGTHS.items():
            if text := getattr(attempt, name):
                text = self._redacted(text)[:max_length]
                setattr(attempt, name, text.encode(errors="replace").decode())
        return attempt

    @abstractmethod
    def _request(self, prompt: Prompt, previous: Attempt) -> Attempt: ...

    def close(self) -> None:  # noqa: B027
        """Close any connections."""

    def _redacted(self, text: str) -> str:
        key = self._key or ""
        if len(key) >= _MIN_KEY_LENGTH:
            escaped = json.dumps(key)[1:-1]
            for spelling in (key, escaped, escaped.replace("/", "\\/"), quote(key, safe="")):
                text = text.replace(spelling, "[key]")
        return text


def read_reply(
    text: str, scale: Scale, tokens: Sequence[Token] = (), *, rounds: bool = False
) -> Attempt:
    """For `rounds`, see `read_verdict`."""
    if not text.strip():
        return Attempt(problem="empty", detail="The reply is empty.")
    try:
        reply, start, end = _only_object(text)
        spans = _verdict_spans(text, start, end)
    except (ValueError, RecursionError):
        return _unreadable(text, "The reply is not one JSON object.")
    if len(spans) != 1:
        return _unreadable(text, f"The reply has {len(spans)} verdict fields.")
    fields = {fold(key): value for key, value in reply.items()}
    attempt = read_verdict(fields["verdict"], scale, rounds=rounds)
    if attempt is None:
        problem = "not" if scale.continuous else "none of"
        return _unreadable(text, f"The verdict is {problem} {scale.expected}.")
    probability = _probability(text, spans[0], tokens)
    return replace(
        attempt, reason=as_text(fields.get("reason")), probability=probability, reply=text
    )


def read_verdict(answer: object, scale: Scale, *, rounds: bool = False) -> Attempt | None:
    """The answer on the scale that `answer` spells, whatever its case. With `rounds`, a number
    between two grades is the nearer one, as a mean of repeats is."""
    if not isinstance(answer, str | int | float):
        return None
    answer = scale.replies.get(fold(as_text(answer)), answer)
    spelt = next((value for value in scale.values if fold(value) == fold(as_text(answer))), None)
    if spelt and not scale.continuous:
        return Attempt(value=spelt)
    # Whether 85% is 85 or 0.85 depends on the range, so a reply must not leave that open.
    number = None if "%" in str(answer) else number_of(answer)
    if number is not None and (scale.continuous or rounds) and (value := scale.rounded(number)):
        return Attempt(value=value, number=number)
    return None


def _unreadable(text: str, detail: str) -> Attempt:
    return Attempt(problem="unreadable", detail=detail, reply=text)


def _only_object(text: str) -> tuple[dict[str, Any], int, int]:
    opening = _OPENING.match(text)
    assert opening is not None  # every part of the pattern is optional
    reply, end = _DECODER.raw_decode(text, opening.end())
    if not isinstance(reply, dict) or text[end:].strip() != ("```" if opening["fence"] else ""):
        raise ValueError("not one object")
    return reply, opening.end(), end


def _verdict_spans(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """The spans of the values of the top-level `verdict` keys, in a valid JSON object."""
    spans, offset = [], _skip(text, start + 1)
    while offset < end - 1:
        key, offset = _DECODER.raw_decode(text, offset)
        first = _skip(text, offset)
        _, offset = _DECODER.raw_decode(text, first)
        if fold(key) == "verdict":
            spans.append((first + 1, offset - 1) if text[first] == '"' else (first, offset))
        offset = _skip(text, offset)
    return spans


def _skip(text: str, offset: int) -> int:
    match = _SEPARATOR.match(text, offset)
    return match.end() if match else offset


def _probability(text: str, span: tuple[int, int], tokens: Sequence[Token]) -> float | None:
    """The joint probability of the tokens that spell the verdict, if they can be identified.

    Servers put reasoning before the reply's tokens and an end marker after them, so the reply is
    searched for among them, and must occur exactly once.
    """
    reply = text.strip().encode(errors="replace")
    generated = b"".join(piece for piece, _ in tokens)
    if generated.count(reply) != 1:
        return None
    first, last = (
        generated.find(reply) + len(text[:offset].lstrip().encode(errors="replace"))
        for offset in span
    )
    total, offset = 0.0, 0
    for piece, logprob in tokens:
        if offset < last and offset + len(piece) > first:
            if not _PLACEHOLDER_LOGPROB < logprob <= 1e-6:
                return None
            total += logprob
        offset += len(piece)
    return min(1.0, math.exp(total))
