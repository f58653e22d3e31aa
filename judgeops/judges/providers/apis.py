"""The HTTP APIs: the request that each takes, and where its reply has the text and the usage."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from judgeops.judges.calls import Attempt, Problem
from judgeops.judges.prompts import Prompt
from judgeops.judges.providers.base import Token, read_reply
from judgeops.judges.providers.http import REASONING_TOKENS, HttpProvider, text_or_none
from judgeops.model.pictures import picture_of
from judgeops.model.transcript.images import Image

_FINISHED = ("", "stop", "eos", "eos_token", "end_turn", "stop_sequence")
_CUT_SHORT: dict[str, Problem] = {
    "length": "truncated",
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "pause_turn": "truncated",
    "refusal": "refusal",
    "content_filter": "filtered",
    "safety": "filtered",
    "error": "server_error",
}


class OpenAI(HttpProvider):
    """Chat completions, as OpenAI, Azure, vLLM, Ollama, llama.cpp and LiteLLM serve them."""

    REPLY_TOKENS = 2048
    KEY_HEADER = "authorization"
    OPTIONAL = {
        "logprobs": "logprobs",
        "response_format": "response.?format|json.schema|json.object|structured.output",
        "max_tokens": "max_(completion_)?tokens",
        "temperature": "temperature",
        "user": r"\buser\b",
    }

    def _path(self, base: str) -> str:
        return base.removesuffix("/chat/completions") + "/chat/completions"

    def _body(self, prompt: Prompt) -> dict[str, Any]:
        def image_part(image: Image) -> dict[str, Any]:
            picture = picture_of(image)
            url = f"data:{picture.media_type};base64,{picture.encoded}"
            return {"type": "image_url", "image_url": {"url": url}}

        messages = [
            {"role": "system", "content": prompt.system},
            {"role": "user", "content": _content(prompt, image_part)},
        ]
        return {"model": self.judge.model, "messages": messages}

    def _judge_parameters(self) -> dict[str, Any]:
        """Without `max_tokens`, which `_forms` sends under the name that the server accepts."""
        parameters = super()._judge_parameters()
        parameters.pop("max_tokens", None)
        return parameters

    def _forms(self, prompt: Prompt) -> dict[str, list[dict[str, Any]]]:
        parameters = self.judge.parameters
        schema = {"name": "verdict", "strict": True, "schema": prompt.schema}
        forms: dict[str, list[dict[str, Any]]] = {
            "logprobs": [{"logprobs": True}, {}],
            "response_format": [
                {"response_format": {"type": "json_schema", "json_schema": schema}},
                {"response_format": {"type": "json_object"}},
                {},
            ],
            "temperature": [{"temperature": 0}, {}],
        }
        if self.replay_guard:
            forms["user"] = [{"user": self.replay_guard.nonce(prompt)}, {}]
        forms = {name: forms[name] for name in forms if name not in parameters}
        if limit := parameters.get("max_tokens"):
            forms["max_tokens"] = [{"max_tokens": limit}, {"max_completion_tokens": limit}]
        elif "max_completion_tokens" not in parameters:
            renamed = {"max_completion_tokens": REASONING_TOKENS}
            forms["max_tokens"] = [{"max_tokens": self.REPLY_TOKENS}, renamed, {}]
        return forms

    def _read(self, reply: dict[str, Any], prompt: Prompt) -> Attempt:
        choice = reply["choices"][0]
        message = choice.get("message") or {}
        content = message.get("content") or ""
        text = content if isinstance(content, str) else _block_text(content)
        native = str(choice.get("native_finish_reason")).lower()
        finish = native if native in _CUT_SHORT else choice.get("finish_reason")
        if refusal := text_or_none(message.get("refusal")):
            attempt = Attempt(problem="refusal", detail="The model refused.", reply=refusal)
        else:
            finish = "error" if choice.get("error") else finish
            attempt = _finished_reply(text, finish, prompt, _tokens(choice))
        attempt.fingerprint = text_or_none(reply.get("system_fingerprint"))
        usage = reply.get("usage")
        attempt.input_tokens = _token_count(usage, "prompt_tokens")
        if isinstance(usage, dict):
            attempt.cached_tokens = _token_count(
                usage.get("prompt_tokens_details"), "cached_tokens"
            )
        # Gemini leaves its thinking out of completion_tokens, and bills for it.
        beyond_prompt = _token_count(usage, "total_tokens") - attempt.input_tokens
        attempt.output_tokens = max(_token_count(usage, "completion_tokens"), beyond_prompt)
        return attempt


def _content(
    prompt: Prompt, image_part: Callable[[Image], dict[str, Any]]
) -> str | list[dict[str, Any]]:
    """Without images it is plain text, which every server takes. Anthropic rejects blank parts."""
    if len(pieces := prompt.pieces) == 1:
        return prompt.user
    return [
        image_part(piece) if isinstance(piece, Image) else {"type": "text", "text": piece}
        for piece in pieces
        if isinstance(piece, Image) or piece.strip()
    ]


def _tokens(choice: dict[str, Any]) -> list[Token]:
    """A token's `bytes` are exact where its text is half a character."""
    try:
        return [
            (bytes(list(token.get("bytes") or token["token"].encode())), float(token["logprob"]))
            for token in choice["logprobs"]["content"]
        ]
    except (LookupError, TypeError, ValueError, AttributeError):
        return []


class Anthropic(HttpProvider):
    """The Messages API, in the version that accepts a temperature. `headers` can name another."""

    REPLY_TOKENS = 4096
    MANY_IMAGES, SIDE_AMONG_MANY = 20, 2000
    KEY_HEADER = "x-api-key"
    HEADERS = {"anthropic-version": "2023-06-01"}
    OPTIONAL = {
        "output_config": "output.config|output.format|json.schema|structured.output",
        "temperature": "temperature",
        "metadata": "metadata",
    }

    def _path(self, base: str) -> str:
        return base.removesuffix("/messages").removesuffix("/v1") + "/v1/messages"

    def _body(self, prompt: Prompt) -> dict[str, Any]:
        is_many = len(prompt.shown_images) > self.MANY_IMAGES

        def image_part(image: Image) -> dict[str, Any]:
            picture = picture_of(image, self.SIDE_AMONG_MANY) if is_many else picture_of(image)
            source = {"type": "base64", "media_type": picture.media_type, "data": picture.encoded}
            return {"type": "image", "source": source}

        return {
            "model": self.judge.model,
            "max_tokens": self.judge.parameters.get("max_tokens") or self.REPLY_TOKENS,
            "system": prompt.system,
            "messages": [{"role": "user", "content": _content(prompt, image_part)}],
        }

    def _forms(self, prompt: Prompt) -> dict[str, list[dict[str, Any]]]:
        forms: dict[str, list[dict[str, Any]]] = {"temperature": [{"temperature": 0}, {}]}
        if self.replay_guard:
            forms["metadata"] = [{"metadata": {"user_id": self.replay_guard.nonce(prompt)}}, {}]
        forms = {name: forms[name] for name in forms if name not in self.judge.parameters}
        # The judge's own output_config, with its `effort`, shares the field with the schema.
        config = self.judge.parameters.get("output_config", {})
        if isinstance(config, dict) and "format" not in config:
            schema = {"format": {"type": "json_schema", "schema": prompt.schema}}
            forms["output_config"] = [{"output_config": config | schema}, {}]
        return forms

    def _read(self, reply: dict[str, Any], prompt: Prompt) -> Attempt:
        attempt = _finished_reply(
            _block_text(reply["content"]), reply.get("stop_reason"), prompt, []
        )
        usage = reply.get("usage")
        attempt.input_tokens = _token_count(
            usage, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"
        )
        attempt.output_tokens = _token_count(usage, "output_tokens")
        return attempt


def _finished_reply(text: str, finish: object, prompt: Prompt, tokens: list[Token]) -> Attempt:
    """Read a reply only if the model ended it: one that was cut short may still look whole."""
    reason = str(finish or "").lower()
    if reason in _FINISHED:
        return read_reply(text, prompt.criterion.answer_scale, tokens)
    problem = _CUT_SHORT.get(reason, "unreadable")
    detail = f"The reply ended with the reason {reason!r}."
    if reason in ("length", "max_tokens"):
        detail += " Raise the judge's max_tokens parameter."
    attempt = Attempt(problem=problem, detail=detail, reply=text)
    return replace(attempt, then="retry") if problem == "server_error" else attempt


def _block_text(blocks: list[Any]) -> str:
    """The text among a message's content blocks, without its reasoning or tool calls."""
    return "".join(block["text"] for block in blocks if block.get("type") == "text")


def _token_count(usage: object, *names: str) -> int:
    counts = [usage.get(name) for name in names] if isinstance(usage, dict) else []
    return sum(count for count in counts if type(count) is int and 0 < count < 2**31)
