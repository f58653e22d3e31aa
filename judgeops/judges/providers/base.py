"""What every provider offers."""

import json
from abc import ABC, abstractmethod
from urllib.parse import quote

from judgeops.judges.calls import Attempt
from judgeops.judges.endpoints import Endpoint
from judgeops.judges.prompts import Prompt
from judgeops.judges.providers.replays import ReplayGuard
from judgeops.model.definition import Judge

_LONGEST = {
    "reply": 20_000,
    "reason": 20_000,
    "detail": 600,
    "served_model": 200,
    "fingerprint": 200,
}
_SHORTEST_SECRET = 4


class Provider(ABC):
    """Reaches one judge, from any number of threads. `notes` say how requests were adapted.

    With a `replay_guard`, no reply may come from a response cache.
    """

    def __init__(self, endpoint: Endpoint, judge: Judge) -> None:
        self.endpoint, self.judge = endpoint, judge
        self.notes: dict[str, str] = {}
        self.replay_guard: ReplayGuard | None = None
        self._key: str | None = None

    def read_key(self) -> None:
        """Only before real calls: whoever counts them, or queues them, may not hold the key."""
        self._key = self.endpoint.key()

    def attempt(self, prompt: Prompt, previous: Attempt | None = None) -> Attempt:
        """Make one request, after the call's `previous` one. Its texts come back fit to store:
        bounded, and without the key."""
        attempt = self._request(prompt, previous or Attempt())
        for name, longest in _LONGEST.items():
            if text := getattr(attempt, name):
                text = self._redacted(text)[:longest]
                setattr(attempt, name, text.encode(errors="replace").decode())
        return attempt

    @abstractmethod
    def _request(self, prompt: Prompt, previous: Attempt) -> Attempt: ...

    def close(self) -> None:  # noqa: B027
        """Let go of any connections."""

    def _redacted(self, text: str) -> str:
        key = self._key or ""
        if len(key) >= _SHORTEST_SECRET:
            escaped = json.dumps(key)[1:-1]
            for spelling in (key, escaped, escaped.replace("/", "\\/"), quote(key, safe="")):
                text = text.replace(spelling, "[key]")
        return text
