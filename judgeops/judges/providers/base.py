"""The interface of a provider."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from urllib.parse import quote

from judgeops.judges.calls import Attempt
from judgeops.judges.endpoints import Endpoint
from judgeops.judges.prompts import Prompt
from judgeops.judges.providers.replays import ReplayGuard
from judgeops.model.definition import Judge

_MAX_LENGTHS = {
    "reply": 20_000,
    "reason": 20_000,
    "detail": 600,
    "served_model": 200,
    "fingerprint": 200,
}
_MIN_KEY_LENGTH = 4
"""A shorter key is a placeholder, and redacting it would garble ordinary text."""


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

    def attempt(self, prompt: Prompt, previous: Attempt | None = None) -> Attempt:
        """Make one request, after the call's `previous` one. The outcome is ready to store: its
        value does not depend on the order shown, and its texts are bounded and without the key."""
        attempt = self._request(prompt, previous or Attempt())
        if attempt.value is not None:
            scale = prompt.criterion.answer_scale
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
