"""What the HTTP providers share: one bounded request, adapting it to what the server says, and
what an error means: retry it, leave the item unresolved, or stop the run."""

import json
import math
import re
import threading
import time
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, ClassVar

import httpx
import orjson

from judgeops import size_limits
from judgeops.deadlines import Connection, Reply
from judgeops.errors import InputError
from judgeops.judges.calls import Attempt, Problem
from judgeops.judges.endpoints import Endpoint
from judgeops.judges.prompts import Prompt
from judgeops.judges.providers.base import Provider
from judgeops.judges.providers.cut_prompts import CutDetector
from judgeops.judges.providers.images import ImageTest, refused
from judgeops.judges.providers.replays import LITELLM_HIT, NO_CACHE_HEADERS
from judgeops.model.definition import Judge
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
_ABOUT_IMAGES = re.compile("image|multi.?modal|modalit|\\bvision\\b")
_WINDOW = re.compile(r"(?:maximum context length is|context limit: \d+ \+ \d+ >) (\d{1,9})")
_PROMPT_TOKENS = re.compile(
    r"(at least )?\b(\d{1,9})(?: input tokens| in the messages| of text input| \+ \d+ >)"
)
_RETRY_DELAY = re.compile(r"retrydelay\W+(\d{1,9}(?:\.\d+)?)s")
_MIN_REPLY_TOKENS = 32
"""With room for fewer tokens, a reply could not hold a reason and a verdict."""

MAX_REPLY_BYTES = 16 * size_limits.MIB
REASONING_TOKENS = 16_384
"""The default limit on a reply, for a model that is seen to spend part of it on reasoning."""
_LIMITS = ("max_tokens", "max_completion_tokens")


class ErrorReply:
    """An error reply. `words` joins its codes and message in lower case, for matching."""

    def __init__(self, status: int, body: Any, text: str) -> None:
        """Errors come as objects, as strings, inside arrays, and under a status of 200."""
        body = body[0] if isinstance(body, list) and body else body
        error: Any = text
        if isinstance(body, dict):
            error = body.get("error") or body.get("detail") or body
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
        self.status, self.detail = status, f"HTTP {status}: {message}"
        self.words = " ".join(map(str, [*codes, message])).lower()

    @property
    def may_blame_parameter(self) -> bool:
        about_item = _FILTERED.search(self.words) or _TOO_LONG.search(self.words)
        return self.status in (400, 403, 422, 501) and not about_item

    def blames_images(self, model: str) -> bool:
        """OpenRouter says so with a 404, and llama.cpp with a 500. A model's name says nothing."""
        words = self.words.replace(model.lower(), "")
        is_about_images = _ABOUT_IMAGES.search(words) and not _FILTERED.search(words)
        return self.status in (400, 404, 413, 415, 422, 500, 501) and bool(is_about_images)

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
        limit = 0 if prompt[1] else room
        return Attempt(problem="rejected", detail=self.detail, then="resend", reply_limit=limit)

    def stop(self, advice: str) -> Attempt:
        detail = f"{advice} It said {self.detail}"
        return Attempt(problem="server_error", detail=detail, then="stop")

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
        attempt = Attempt(problem="rejected", detail=self.detail, wait=wait)
        if _FILTERED.search(self.words):
            attempt.problem = "filtered"
        elif is_transient or retry:
            attempt.problem = "rate_limited" if self.status == 429 else "server_error"
        if retry and (wait or 0) <= MAX_WAIT:
            attempt.then = "retry"
        return attempt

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


class HttpProvider(Provider):
    """`OPTIONAL` maps each parameter that judgeops can do without to a pattern that names it in an
    error. `_rejections[name]` counts how many of its forms the server has rejected."""

    OPTIONAL: ClassVar[Mapping[str, str]]
    KEY_HEADER: ClassVar[str]
    HEADERS: ClassVar[dict[str, str]] = {}

    def __init__(self, endpoint: Endpoint, judge: Judge, home: Path) -> None:
        super().__init__(endpoint, judge, home)
        try:
            base = httpx.URL(endpoint.url or "").copy_merge_params(endpoint.query)
            self._url = base.copy_with(path=self._path(base.path.rstrip("/")))
        except httpx.InvalidURL as error:
            raise InputError(f"The endpoint's url is not valid: {error}") from None
        self._tls = httpx.create_ssl_context()
        self._rejections = dict.fromkeys(self.OPTIONAL, 0)
        self._connections: dict[int, Connection] = {}
        self._gateway_switches: dict[str, Any] = {}
        self._cuts, self._is_reasoning_model = CutDetector(), False
        self._image_test = ImageTest()
        self._lock = threading.Lock()

    @abstractmethod
    def _path(self, base: str) -> str: ...

    @abstractmethod
    def _body(self, prompt: Prompt) -> dict[str, Any]:
        """The fields that every request has."""

    @abstractmethod
    def _forms(self, prompt: Prompt) -> dict[str, list[dict[str, Any]]]:
        """For each optional parameter, the ways to send it, best first."""

    @abstractmethod
    def _read(self, reply: dict[str, Any], prompt: Prompt) -> Attempt: ...

    def close(self) -> None:
        for connection in list(self._connections.values()):
            connection.close()

    def _cannot_show(self, count: int) -> str | None:
        return super()._cannot_show(count) or self._image_test.failure(count)

    def _request(self, prompt: Prompt, previous: Attempt) -> Attempt:
        """A reply counts only if the model read the whole prompt."""
        is_untested = self.endpoint.images is None
        if is_untested and (test := self._image_test.step(prompt, self._exchange)):
            return test
        limit = previous.reply_limit
        if unverified := previous.unverified:
            test = self._exchange(self._cuts.lengthened(prompt), limit)
            if not test.input_tokens:
                return replace(test, value=None, problem=test.problem or "server_error")
            if self._cuts.test(prompt, unverified.input_tokens, test.input_tokens):
                unverified = _as_cut(unverified)
            return replace(
                unverified, input_tokens=test.input_tokens, output_tokens=test.output_tokens
            )
        attempt = self._exchange(prompt, limit)
        is_cut = self._cuts.is_cut(prompt, attempt)
        if is_cut is None and attempt.then == "done":
            detail = "The prompt may have been cut, and the request that tests this was not made."
            pending = replace(_as_cut(attempt), detail=detail, unverified=attempt)
            return replace(pending, then="resend", reply_limit=limit)
        return _as_cut(attempt) if is_cut else attempt

    def _exchange(self, prompt: Prompt, reply_limit: int | None = None) -> Attempt:
        """Send one request with the best forms not yet rejected, and classify the response."""
        rejections, forms = dict(self._rejections), self._forms(prompt)
        switches, started = self._gateway_switches, time.monotonic()
        body = self._judge_parameters()
        for name, alternatives in forms.items():
            body |= alternatives[rejections[name]]
        body |= switches | self._body(prompt)
        limit = self._limit_reply(body, reply_limit)
        try:
            response = self._post(body, prompt)
        except httpx.RequestError as error:
            return self._connection_failure(error)
        if response.content is None:
            return Attempt(problem="unreadable", detail="The reply is far too large.")
        text, reply = response.content.decode(errors="replace"), _parsed(response.content)
        if httpx.codes.is_success(response.status) and (attempt := self._answered(reply, prompt)):
            if guard := self.replay_guard:
                seconds = time.monotonic() - started
                if sign := guard.sign_of_replay(prompt, reply, response.headers, seconds):
                    return self._replayed(sign, response, switches)
            if reply_limit is None and self._needs_room_to_reason(attempt, limit):
                self._is_reasoning_model, attempt.then = True, "resend"
                self.notes["reasoning"] = (
                    f"The model used up its reply on reasoning, so the limit was raised to "
                    f"{REASONING_TOKENS:,} tokens."
                )
            attempt.reply = attempt.reply or text
            # LiteLLM hides the model behind its alias, and names the deployment here instead.
            attempt.fingerprint = attempt.fingerprint or response.headers.get("x-litellm-model-id")
        else:
            failure = ErrorReply(response.status, reply, text)
            replaceable = [name for name in forms if rejections[name] + 1 < len(forms[name])]
            attempt = (
                failure.resend_to_fit(limit)
                or self._rejected_images(failure, prompt)
                or self._rejected_parameter(failure, replaceable, rejections)
                or failure.attempt(response.headers)
            )
            attempt.reply = text
        attempt.status = response.status
        return attempt

    def _connection_failure(self, error: httpx.RequestError) -> Attempt:
        if isinstance(error, httpx.ConnectTimeout):
            return Attempt(problem="unreachable", detail="Connecting timed out.", then="retry")
        if isinstance(error, httpx.TimeoutException):
            detail = f"No reply within {self.endpoint.timeout:g} s."
            return Attempt(problem="timeout", detail=detail, then="retry")
        never_connected = isinstance(error, httpx.ConnectError)
        problem: Problem = "unreachable" if never_connected else "server_error"
        return Attempt(problem=problem, detail=f"The connection failed: {error}", then="retry")

    def _limit_reply(self, body: dict[str, Any], requested: int | None) -> int | None:
        """Set the body's limit on the reply's tokens, and return it."""
        name = next((name for name in _LIMITS if isinstance(body.get(name), int)), None)
        if name is None:
            return None
        if requested == 0:
            del body[name]
        elif requested:
            body[name] = requested
        elif self._is_reasoning_model:
            body[name] = REASONING_TOKENS
        return body.get(name)

    def _needs_room_to_reason(self, attempt: Attempt, limit: int | None) -> bool:
        """Whether the default limit was spent on something other than the JSON that was asked for.
        A small model that repeats itself inside the JSON would only go on for longer."""
        is_judges_limit = any(self.judge.parameters.get(name) for name in _LIMITS)
        if attempt.problem != "truncated" or is_judges_limit or limit is None:
            return False
        is_looping = len(attempt.reply) > limit and attempt.reply.lstrip().startswith(("{", "`"))
        return limit < REASONING_TOKENS and attempt.output_tokens >= 0.9 * limit and not is_looping

    def _replayed(self, sign: str, response: Reply, switches: Mapping[str, Any]) -> Attempt:
        """LiteLLM's switch is a field that other servers reject, so it is sent only after a hit."""
        detail = (
            f"A response cache replayed an earlier reply: {sign}. Turn the cache off for this key."
        )
        attempt = Attempt(problem="replayed", detail=detail, status=response.status)
        if LITELLM_HIT in response.headers and not switches:
            self._gateway_switches = {"cache": {"no-cache": True}}
            attempt.then = "resend"
        return attempt

    def _judge_parameters(self) -> dict[str, Any]:
        return {name: value for name, value in self.judge.parameters.items() if value is not None}

    def _answered(self, reply: Any, prompt: Prompt) -> Attempt | None:
        """None if a reply with a good status is an error, or comes from no model at all."""
        if not isinstance(reply, dict) or reply.get("error"):
            return None
        try:
            attempt = self._read(reply, prompt)
        except (LookupError, TypeError, AttributeError):
            return None
        attempt.served_model = text_or_none(reply.get("model"))
        return attempt

    def _rejected_images(self, failure: ErrorReply, prompt: Prompt) -> Attempt | None:
        if prompt.shown_images and failure.blames_images(self.judge.model or ""):
            return refused(f"The server rejected them. It said {failure.detail}")
        return None

    def _rejected_parameter(
        self, failure: ErrorReply, replaceable: list[str], rejections: dict[str, int]
    ) -> Attempt | None:
        """Resend with the next form of an optional parameter that the error names. If it names a
        parameter of the judge's own, stop. `rejections` are the counts when the request was sent.
        """
        if not failure.may_blame_parameter:
            return None
        for name in replaceable:
            if re.search(self.OPTIONAL[name], failure.words):
                with self._lock:
                    self._rejections[name] = max(self._rejections[name], rejections[name] + 1)
                self.notes[name] = f"The server rejected {name}, so the calls went on without it."
                return Attempt(problem="rejected", detail=failure.detail, then="resend")
        for name in self._judge_parameters():
            if re.search(rf"\b{re.escape(name)}\b", failure.words):
                advice = f"The server rejects the judge's parameter {name}. Change or remove it."
                return failure.stop(advice)
        return None

    def _post(self, body: dict[str, Any], prompt: Prompt) -> Reply:
        """One connection per thread: a shared pool rescans its connections for every request."""
        thread = threading.get_ident()
        if thread not in self._connections:
            self._connections[thread] = Connection(self._tls)
        content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
        headers = {"content-type": "application/json"} | self.HEADERS
        if key := self._key:
            key_header = (self.endpoint.key_header or self.KEY_HEADER).lower()
            headers[key_header] = f"Bearer {key}" if key_header == "authorization" else key
        headers |= {name.lower(): value for name, value in self.endpoint.headers.items()}
        if self.replay_guard:
            content += self.replay_guard.padding(prompt)
            headers |= NO_CACHE_HEADERS
        return self._connections[thread].post(
            self._url, content, headers, seconds=self.endpoint.timeout, largest=MAX_REPLY_BYTES
        )


def _as_cut(attempt: Attempt) -> Attempt:
    detail = (
        f"The server read only {attempt.input_tokens:,} tokens of a longer prompt. Give the model "
        "a larger context window, as with OLLAMA_CONTEXT_LENGTH for Ollama, and ask again."
    )
    return replace(
        attempt, value=None, reason="", probability=None, problem="cut_prompt", detail=detail
    )


def text_or_none(value: object) -> str | None:
    return value if isinstance(value, str) and value.strip() else None


def _parsed(content: bytes) -> Any:
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError:
        return None
