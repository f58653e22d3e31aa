"""Anthropic's Messages API."""

from typing import Any

from judgeops.judges.calls import Attempt
from judgeops.judges.prompts import Prompt
from judgeops.judges.providers.http import HttpProvider, block_text, finished_reply, token_count

API_VERSION = "2023-06-01"
"""The version that accepts a temperature. An endpoint's `headers` can name another."""
REPLY_TOKENS = 4096


class Anthropic(HttpProvider):
    OPTIONAL = {
        "output_config": "output.config|output.format|json.schema|structured.output",
        "temperature": "temperature",
        "metadata": "metadata",
    }

    def _path(self, base: str) -> str:
        return base.removesuffix("/messages").removesuffix("/v1") + "/v1/messages"

    def _headers(self) -> dict[str, str]:
        return {"anthropic-version": API_VERSION} | self._key_headers("x-api-key")

    def _body(self, prompt: Prompt) -> dict[str, Any]:
        return {
            "model": self.judge.model,
            "max_tokens": self.judge.parameters.get("max_tokens") or REPLY_TOKENS,
            "system": prompt.system,
            "messages": [{"role": "user", "content": prompt.user}],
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
        attempt = finished_reply(block_text(reply["content"]), reply.get("stop_reason"), prompt, [])
        usage = reply.get("usage")
        attempt.input_tokens = token_count(
            usage, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"
        )
        attempt.output_tokens = token_count(usage, "output_tokens")
        return attempt
