"""Chat completions, as OpenAI, Azure, vLLM, Ollama, llama.cpp and LiteLLM serve them."""

from typing import Any

from judgeops.judges.calls import Attempt
from judgeops.judges.prompts import Prompt
from judgeops.judges.providers.http import (
    CUT_SHORT,
    REASONING_TOKENS,
    HttpProvider,
    block_text,
    finished_reply,
    text_or_none,
    token_count,
)
from judgeops.judges.replies import Token

REPLY_TOKENS = 2048


class OpenAI(HttpProvider):
    OPTIONAL = {
        "logprobs": "logprobs",
        "response_format": "response.?format|json.schema|json.object|structured.output",
        "max_tokens": "max_(completion_)?tokens",
        "temperature": "temperature",
        "user": r"\buser\b",
    }

    def _path(self, base: str) -> str:
        return base.removesuffix("/chat/completions") + "/chat/completions"

    def _headers(self) -> dict[str, str]:
        return self._key_headers("authorization")

    def _body(self, prompt: Prompt) -> dict[str, Any]:
        messages = [
            {"role": "system", "content": prompt.system},
            {"role": "user", "content": prompt.user},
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
            forms["max_tokens"] = [{"max_tokens": REPLY_TOKENS}, renamed, {}]
        return forms

    def _read(self, reply: dict[str, Any], prompt: Prompt) -> Attempt:
        choice = reply["choices"][0]
        message = choice.get("message") or {}
        content = message.get("content") or ""
        text = content if isinstance(content, str) else block_text(content)
        native = str(choice.get("native_finish_reason")).lower()
        finish = native if native in CUT_SHORT else choice.get("finish_reason")
        if refusal := text_or_none(message.get("refusal")):
            attempt = Attempt(problem="refusal", detail="The model refused.", reply=refusal)
        else:
            finish = "error" if choice.get("error") else finish
            attempt = finished_reply(text, finish, prompt, _tokens(choice))
        attempt.fingerprint = text_or_none(reply.get("system_fingerprint"))
        usage = reply.get("usage")
        attempt.input_tokens = token_count(usage, "prompt_tokens")
        if isinstance(usage, dict):
            attempt.cached_tokens = token_count(usage.get("prompt_tokens_details"), "cached_tokens")
        # Gemini leaves its thinking out of completion_tokens, and bills for it.
        beyond_prompt = token_count(usage, "total_tokens") - attempt.input_tokens
        attempt.output_tokens = max(token_count(usage, "completion_tokens"), beyond_prompt)
        return attempt


def _tokens(choice: dict[str, Any]) -> list[Token]:
    """A token's `bytes` are exact where its text is half a character."""
    try:
        return [
            (bytes(list(token.get("bytes") or token["token"].encode())), float(token["logprob"]))
            for token in choice["logprobs"]["content"]
        ]
    except (LookupError, TypeError, ValueError, AttributeError):
        return []
