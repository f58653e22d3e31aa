"""Ask a gateway for a fresh reply, and tell when its response cache answered anyway."""

import re
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from judgeops.judges.prompts import Prompt
from judgeops.model.identity import digest, new_id, now

NO_CACHE_HEADERS = {
    "cache-control": "no-cache, no-store",
    "pragma": "no-cache",
    "cf-aig-skip-cache": "true",
    "helicone-cache-enabled": "false",
    "x-openrouter-cache": "false",
    "x-portkey-cache-force-refresh": "true",
}
LITELLM_HIT = "x-litellm-cache-key"

_CACHE_HEADER = re.compile(r"(?!.*(prompt|prefix))(.*-)?cache(-status)?")
"""Such as `x-cache` and `cf-aig-cache-status`. A cached prompt still gets a new answer."""
_HIT = re.compile(r"(?<![a-z])hit(?![a-z])", re.I)
_CLOCK_SKEW = 300
_MAX_CACHE_AGE = 365 * 86_400
"""An older creation time is a placeholder, such as 0."""


class ReplayGuard:
    """For one use of a judge. `earlier` holds the `reply_ids` of earlier uses."""

    def __init__(self, earlier: Iterable[str] = ()) -> None:
        self._use, self._earlier = new_id(), frozenset(earlier)
        self._prompts: dict[str, str] = {}
        self._ids_are_reused = False
        self._lock = threading.Lock()

    @property
    def reply_ids(self) -> list[str]:
        """Hashes of the replies' ids, unless the server gives different replies the same id."""
        with self._lock:
            return [] if self._ids_are_reused or len(self._prompts) < 2 else list(self._prompts)

    def nonce(self, prompt: Prompt) -> str:
        """Differs between uses and between repeats, but not between items: gateways keep a record
        for each value of the request field that carries it."""
        return digest(self._use, prompt.call.repeat)

    def padding(self, prompt: Prompt) -> bytes:
        """The nonce as white space to follow a JSON body, for a cache that is keyed on bytes."""
        return f"{int(self.nonce(prompt), 16):b}".replace("0", " ").replace("1", "\t").encode()

    def sign_of_replay(
        self, prompt: Prompt, reply: Mapping[str, Any], headers: Mapping[str, str], seconds: float
    ) -> str | None:
        """What shows that a reply, which took `seconds`, came from a cache."""
        repeated = self._is_repeated(prompt, reply)
        for name, value in headers.items():
            if name == LITELLM_HIT or (_CACHE_HEADER.fullmatch(name) and _HIT.search(value)):
                return f"its header {name} says so"
        age = headers.get("age", "")
        if re.fullmatch("[1-9][0-9]{0,9}", age) and int(age) > seconds + 1:
            return f"its header age is {age} s"
        if isinstance(created := reply.get("created"), int | float):
            elapsed = _server_time(headers) - created
            if seconds + _CLOCK_SKEW < elapsed < _MAX_CACHE_AGE:
                return f"it was created {elapsed / 60:,.0f} minutes ago"
        return "it has the id of an earlier reply" if repeated else None

    def _is_repeated(self, prompt: Prompt, reply: Mapping[str, Any]) -> bool:
        """A repeated id shows a replay only if the server gives each prompt a different id. Ollama
        has just 999 ids, so the creation time counts as part of the id."""
        if not reply.get("id"):
            return False
        reply_id = digest(reply["id"], reply.get("created"))
        question = digest(prompt.parts, prompt.call.criterion, prompt.criterion.question)  # no salt
        with self._lock:
            is_known = reply_id in self._prompts
            if self._prompts.setdefault(reply_id, question) != question:
                self._ids_are_reused = True
            ids_are_unique = len(self._prompts) > 1 and not self._ids_are_reused
            return reply_id in self._earlier or (is_known and ids_are_unique)


def _server_time(headers: Mapping[str, str]) -> float:
    """By the server's own clock where it gives one, since this machine's may differ."""
    with suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(headers["date"]).timestamp()
    return now().timestamp()
