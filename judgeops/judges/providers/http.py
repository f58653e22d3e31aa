"""What the HTTP providers share: one bounded request, and adapting it to what the server says."""

import json
import re
import threading
import time
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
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

LARGEST_REPLY = 16 * size_limits.MIB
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
    """`OPTIONAL` maps each parameter that judgeops can do without to the words that name it in an
    error. `_rejections[name]` counts how many of its forms the server has turned down."""

    OPTIONAL: ClassVar[Mapping[str, str]]

    def __init__(self, endpoint: Endpoint, judge: Judge) -> None:
        super().__init__(endpoint, judge)
        try:
            base = httpx.URL(endpoint.url or "").copy_merge_params(endpoint.query)
            self._url = base.copy_with(path=self._path(base.path.rstrip("/")))
        except httpx.InvalidURL as error:
            raise InputError(f"The endpoint's url is not valid: {error}") from None
        self._tls = httpx.create_ssl_context()
        self._rejections = dict.fromkeys(self.OPTIONAL, 0)
        self._connections: dict[int, Connection] = {}
        self._gateway_switches: dict[str, Any] = {}
        self._cuts, self._reasons = CutDetector(), False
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
        """Whatever a reply says, it stands only if the model read the whole prompt."""
        if doubted := previous.doubted:
            test = self._exchange(self._cuts.lengthened(prompt), previous.room)
            if not test.input_tokens:
                return replace(test, value=None, problem=test.problem or "server_error")
            if self._cuts.test(prompt, doubted.input_tokens, test.input_tokens):
                doubted = _cut(doubted)
            return replace(
                doubted, input_tokens=test.input_tokens, output_tokens=test.output_tokens
            )
        attempt = self._exchange(prompt, previous.room)
        is_cut = self._cuts.is_cut(prompt, attempt)
        if is_cut is None and attempt.then == "done":
            detail = "The count of prompt tokens is doubtful, and has yet to be tested."
            return replace(
                _cut(attempt), detail=detail, then="resend", room=previous.room, doubted=attempt
            )
        return _cut(attempt) if is_cut else attempt

    def _exchange(self, prompt: Prompt, room: int | None) -> Attempt:
        rejections, forms = dict(self._rejections), self._forms(prompt)
        sent = {name: each[rejections[name]] for name, each in forms.items()}
        optional = {key: value for form in sent.values() for key, value in form.items()}
        switches, started = self._gateway_switches, time.monotonic()
        body = self._stated() | optional | switches | self._body(prompt)
        limit = self._limit_reply(body, room)
        try:
            response = self._post(body, prompt)
        except httpx.ConnectTimeout:
            return Attempt(problem="unreachable", detail="Connecting timed out.", then="retry")
        except httpx.TimeoutException:
            detail = f"No reply within {self.endpoint.timeout:g} s."
            return Attempt(problem="timeout", detail=detail, then="retry")
        except httpx.RequestError as error:
            problem: Problem = (
                "unreachable" if isinstance(error, httpx.ConnectError) else "server_error"
            )
            return Attempt(problem=problem, detail=f"The connection failed: {error}", then="retry")
        if response.content is None:
            return Attempt(problem="unreadable", detail="The reply is far too large.")
        text, reply = response.content.decode(errors="replace"), _parsed(response.content)
        if httpx.codes.is_success(response.status) and (attempt := self._answered(reply, prompt)):
            if guard := self.replay_guard:
                seconds = time.monotonic() - started
                if sign := guard.sign_of_replay(prompt, reply, response.headers, seconds):
                    return self._replayed(sign, response, switches)
            if room is None and self._needs_room_to_reason(attempt, limit):
                self._reasons, attempt.then = True, "resend"
                self.notes["reasoning"] = (
                    f"The model used up its reply on reasoning, so the limit was raised to "
                    f"{REASONING_TOKENS:,} tokens."
                )
            attempt.reply = attempt.reply or text
            # LiteLLM hides the model behind its alias, and names the deployment here instead.
            attempt.fingerprint = attempt.fingerprint or response.headers.get("x-litellm-model-id")
        else:
            failure = ErrorReply.of(response.status, reply, text)
            spare = [name for name, each in forms.items() if rejections[name] + 1 < len(each)]
            attempt = (
                failure.resend_to_fit(limit)
                or self._blamed(failure, spare, rejections)
                or failure.attempt(response.headers)
            )
            attempt.reply = text
        attempt.status = response.status
        return attempt

    @property
    def _limit_is_stated(self) -> bool:
        return any(self.judge.parameters.get(name) for name in _LIMITS)

    def _limit_reply(self, body: dict[str, Any], room: int | None) -> int | None:
        """Set the body's limit on the reply's tokens, and return it."""
        name = next((name for name in _LIMITS if isinstance(body.get(name), int)), None)
        if name is None:
            return None
        if room == 0:
            del body[name]
        elif room:
            body[name] = room
        elif self._reasons:
            body[name] = REASONING_TOKENS
        return body.get(name)

    def _needs_room_to_reason(self, attempt: Attempt, limit: int | None) -> bool:
        """Whether our own limit was spent on something other than the JSON that was asked for.
        A small model that repeats itself inside the JSON would only go on for longer."""
        if attempt.problem != "truncated" or self._limit_is_stated or limit is None:
            return False
        rambles = len(attempt.reply) > limit and attempt.reply.lstrip().startswith(("{", "`"))
        return limit < REASONING_TOKENS and attempt.output_tokens >= 0.9 * limit and not rambles

    def _replayed(self, sign: str, response: Reply, switches: Mapping[str, Any]) -> Attempt:
        """LiteLLM's switch is a field that other servers reject, so it is sent once it shows."""
        detail = (
            f"A response cache replayed an earlier reply: {sign}. Turn the cache off for this key."
        )
        attempt = Attempt(problem="replayed", detail=detail, status=response.status)
        if LITELLM_HIT in response.headers and not switches:
            self._gateway_switches = {"cache": {"no-cache": True}}
            attempt.then = "resend"
        return attempt

    def _stated(self) -> dict[str, Any]:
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

    def _blamed(
        self, failure: ErrorReply, spare: list[str], seen: dict[str, int]
    ) -> Attempt | None:
        """Go on without a parameter of ours that the error names, but never without the user's."""
        if not failure.may_blame_parameter:
            return None
        said = f"HTTP {failure.status}: {failure.message}"
        for name in spare:
            if re.search(self.OPTIONAL[name], failure.words):
                with self._lock:
                    self._rejections[name] = max(self._rejections[name], seen[name] + 1)
                self.notes[name] = f"The server rejected {name}, so the calls went on without it."
                return Attempt(problem="rejected", detail=said, then="resend")
        for name in self._stated():
            if re.search(rf"\b{re.escape(name)}\b", failure.words):
                advice = f"The server rejects the judge's parameter {name}. Change or remove it."
                return Attempt(
                    problem="server_error", detail=f"{advice} It said {said}", then="stop"
                )
        return None

    def _post(self, body: dict[str, Any], prompt: Prompt) -> Reply:
        """One connection a thread: a shared pool rescans all its connections for every request."""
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
            self._url, content, headers, seconds=self.endpoint.timeout, largest=LARGEST_REPLY
        )


def _cut(attempt: Attempt) -> Attempt:
    detail = (
        f"The server read only {attempt.input_tokens:,} tokens of a longer prompt. Give the model "
        "a larger context window, as with OLLAMA_CONTEXT_LENGTH for Ollama, and ask again."
    )
    return replace(
        attempt, value=None, reason="", probability=None, problem="cut_prompt", detail=detail
    )


def finished_reply(text: str, finish: object, prompt: Prompt, tokens: list[Token]) -> Attempt:
    """Read a reply only if the model ended it: one that was cut short may still look whole."""
    why = str(finish or "").lower()
    if why in _FINISHED:
        return read_reply(text, prompt.criterion.values, tokens)
    problem = CUT_SHORT.get(why, "unreadable")
    advice = " Raise the judge's max_tokens parameter." if why in ("length", "max_tokens") else ""
    return Attempt(
        problem=problem,
        detail=f"The reply ended with the reason {why!r}.{advice}",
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
