"""What a server's error means: retry it, leave the item unresolved, or stop the run."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from judgeops.judges.calls import Attempt, Problem
from judgeops.model.identity import now

MAX_WAIT = 120
"""A call is given up when the server asks it to wait for more seconds than this."""

_NO_CREDIT = re.compile(
    "insufficient_quota|credit_balance|credit balance is too low|spend_limit_reached|"
    "billing_error|billing_hard_limit|budget_exceeded|api usage limits|"
    "budget limit exceeded|key limit exceeded|quotaid\\W+\\w*perday"
)
_BAD_KEY = re.compile("invalid_api_key|api_key_invalid|api key not valid|authentication_error")
_FILTERED = re.compile(
    "content_filter|content_policy|content management policy|moderation|guardrail|request blocked"
)
_TOO_LONG = re.compile("context.(length|window|size|limit)|prompt is too long")
_WINDOW = re.compile(r"(?:maximum context length is|context limit: \d+ \+ \d+ >) (\d{1,9})")
_PROMPT_TOKENS = re.compile(
    r"(at least )?\b(\d{1,9})(?: input tokens| in the messages| of text input| \+ \d+ >)"
)
_RETRY_DELAY = re.compile(r"retrydelay\W+(\d{1,9}(?:\.\d+)?)s")
_MIN_REPLY_TOKENS = 32
"""With room for fewer tokens, a reply could not hold a reason and a verdict."""


@dataclass(frozen=True, slots=True)
class ErrorReply:
    """An error reply. `words` joins its codes and message in lower case, for matching."""

    status: int
    message: str
    words: str

    @classmethod
    def of(cls, status: int, body: Any, text: str) -> "ErrorReply":
        """Errors come as objects, as strings, inside arrays, and under a status of 200."""
        body = body[0] if isinstance(body, list) and body else body
        error = (
            (body.get("error") or body.get("detail") or body) if isinstance(body, dict) else text
        )
        if isinstance(error, list):  # a validation error, whose `input` would echo the request
            error = " ".join(f"{e.get('loc')} {e.get('msg')}" for e in error if isinstance(e, dict))
        if not isinstance(error, dict):
            error = {"message": error}
        message = str(error.get("message") or text or "(no message)")
        codes = [error.get(name) or "" for name in ("param", "type", "code", "status", "details")]
        if isinstance(metadata := error.get("metadata"), dict):
            # OpenRouter says "Provider returned error", and passes the provider's own message on.
            codes += [metadata.get("error_type") or "", metadata.get("limit_source") or ""]
            if raw := metadata.get("raw"):
                message += f": {raw}"
        if 200 <= status < 300:
            status = int(codes[2]) if re.fullmatch("[45][0-9][0-9]", str(codes[2])) else 500
        return cls(status, message, " ".join(map(str, [*codes, message])).lower())

    @property
    def detail(self) -> str:
        return f"HTTP {self.status}: {self.message}"

    @property
    def may_blame_parameter(self) -> bool:
        about_item = _FILTERED.search(self.words) or _TOO_LONG.search(self.words)
        return self.status in (400, 403, 422, 501) and not about_item

    def resend_to_fit(self, limit: int | None) -> Attempt | None:
        """A resend with a lower limit on the reply, if the prompt itself fits the context window.
        vLLM may say only that the prompt has "at least" some size. With no limit, it works out
        the room itself."""
        window, prompt = _WINDOW.search(self.words), _PROMPT_TOKENS.search(self.words)
        if not (limit and window and prompt):
            return None
        room = int(window[1]) - int(prompt[2])
        if not _MIN_REPLY_TOKENS <= room < limit:
            return None
        reply_limit = 0 if prompt[1] else room
        return Attempt(
            problem="rejected", detail=self.detail, then="resend", reply_limit=reply_limit
        )

    def stop(self, advice: str) -> Attempt:
        return Attempt(
            problem="server_error", detail=f"{advice} It said {self.detail}", then="stop"
        )

    def attempt(self, headers: Mapping[str, str]) -> Attempt:
        wait = retry_after(headers)
        if wait is None and (delay := _RETRY_DELAY.search(self.words)):  # Gemini sends no header
            wait = float(delay[1])
        if self.status == 402 and wait is not None and wait <= MAX_WAIT:
            # OpenRouter: the calls under way have reserved the credit, and will release it.
            return Attempt(problem="rate_limited", detail=self.detail, wait=wait, then="retry")
        if advice := self._fatal_advice():
            return self.stop(advice)
        is_transient = self.status in (408, 409, 429) or self.status >= 500
        retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), is_transient)
        return Attempt(
            problem=self._problem(is_transient or retry),
            detail=self.detail,
            wait=wait,
            then="retry" if retry and (wait or 0) <= MAX_WAIT else "done",
        )

    def _fatal_advice(self) -> str | None:
        if self.status == 402 or _NO_CREDIT.search(self.words):
            return "The account has no credit or quota left. Add some, or use another key."
        refused = self.status == 401 or (self.status == 403 and not _FILTERED.search(self.words))
        if refused or _BAD_KEY.search(self.words):
            return "The server refused the API key. Check the key that key_env names."
        if self.status in (404, 405) or "model_not_found" in self.words:
            return "The server has no such model or address. Check the judge's model, and the url."
        if 300 <= self.status < 400:
            return (
                "The server redirects, and a key is never forwarded. Put the final address in url."
            )
        return None

    def _problem(self, is_transient: bool) -> Problem:
        if _FILTERED.search(self.words):
            return "filtered"
        if not is_transient:
            return "rejected"
        return "rate_limited" if self.status == 429 else "server_error"


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds to wait: `retry-after-ms`, else `Retry-After` as seconds or as a date."""
    for name, unit in (("retry-after-ms", 1e-3), ("retry-after", 1.0)):
        try:
            seconds = float(headers[name]) * unit
        except (KeyError, ValueError):
            continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    try:
        return max((parsedate_to_datetime(headers["retry-after"]) - now()).total_seconds(), 0.0)
    except (KeyError, ValueError, TypeError, OverflowError):
        return None
