"""What the HTTP providers share: one bounded request, and adapting it to what the server says."""

import json
import re
import threading
import time
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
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
from judgeops.judges.providers.failures import ErrorReply
from judgeops.judges.providers.replays import LITELLM_HIT, NO_CACHE_HEADERS
from judgeops.judges.replies import Token, read_reply
from judgeops.model.definition import Judge

MAX_REPLY_BYTES = 16 * size_limits.MIB
REASONING_TOKENS = 16_384
"""The default limit on a reply, for a model that is seen to spend part of it on reasoning."""
_LIMITS = ("max_tokens", "max_completion_tokens")

_FINISHED = ("", "stop", "eos", "eos_token", "end_turn", "stop_sequence")
CUT_SHORT: dict[str, Problem] = {
    "length": "truncated",
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "pause_turn": "truncated",
    "refusal": "refusal",
    "content_filter": "filtered",
    "safety": "filtered",
    "error": "server_error",
}


class HttpProvider(Provider):
    """`OPTIONAL` maps each parameter that judgeops can do without to a pattern that names it in an
    error. `_rejections[name]` counts how many of its forms the server has rejected."""

    OPTIONAL: ClassVar[Mapping[str, str]]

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
        self._lock = threading.Lock()

    @abstractmethod
    def _path(self, base: str) -> str: ...

    @abstractmethod
    def _headers(self) -> dict[str, str]: ...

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

    def _key_headers(self, default: str) -> dict[str, str]:
        name = (self.endpoint.key_header or default).lower()
        if self._key is None:
            return {}
        return {name: f"Bearer {self._key}" if name == "authorization" else self._key}

    def _request(self, prompt: Prompt, previous: Attempt) -> Attempt:
        """A reply counts only if the model read the whole prompt."""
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
            return replace(
                _as_cut(attempt),
                detail=detail,
                then="resend",
                reply_limit=limit,
                unverified=attempt,
            )
        return _as_cut(attempt) if is_cut else attempt

    def _exchange(self, prompt: Prompt, reply_limit: int | None) -> Attempt:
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
            failure = ErrorReply.of(response.status, reply, text)
            replaceable = [name for name in forms if rejections[name] + 1 < len(forms[name])]
            attempt = (
                failure.resend_to_fit(limit)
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
        problem: Problem = (
            "unreachable" if isinstance(error, httpx.ConnectError) else "server_error"
        )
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
        headers = {"content-type": "application/json"} | self._headers()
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


def finished_reply(text: str, finish: object, prompt: Prompt, tokens: list[Token]) -> Attempt:
    """Read a reply only if the model ended it: one that was cut short may still look whole."""
    reason = str(finish or "").lower()
    if reason in _FINISHED:
        return read_reply(text, prompt.criterion.values, tokens)
    problem = CUT_SHORT.get(reason, "unreadable")
    advice = (
        " Raise the judge's max_tokens parameter." if reason in ("length", "max_tokens") else ""
    )
    return Attempt(
        problem=problem,
        detail=f"The reply ended with the reason {reason!r}.{advice}",
        reply=text,
        then="retry" if problem == "server_error" else "done",
    )


def block_text(blocks: list[Any]) -> str:
    """The text among a message's content blocks, without its reasoning or tool calls."""
    return "".join(block["text"] for block in blocks if block.get("type") == "text")


def text_or_none(value: object) -> str | None:
    return value if isinstance(value, str) and value.strip() else None


def token_count(usage: object, *names: str) -> int:
    counts = [usage.get(name) for name in names] if isinstance(usage, dict) else []
    return sum(count for count in counts if type(count) is int and 0 < count < 2**31)


def _parsed(content: bytes) -> Any:
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError:
        return None
