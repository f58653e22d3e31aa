"""Serve a small chat model on one CPU thread, for `python -m benchmarks prompts`.

    pip install torch transformers
    python benchmarks/small_model_server.py HuggingFaceTB/SmolLM2-360M-Instruct 8080

A model of this size writes no reliable JSON, and writing is most of its time. So a judge's reply
is the likeliest verdict with no reason, and a writer's is free text that the server wraps in JSON.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

_MOST_WRITTEN = 150
_OPENING = "Here are the rules for the grader:\n\n"
"""Without it, the model copies its prompt."""


class Model:
    def __init__(self, name: str) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(name)
        self._model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16)
        self._cache, self._cached = DynamicCache(), list[int]()

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def _next_logits(self, tokens: list[int]) -> Any:
        """Only the tokens after those shared with the last call are computed."""
        alike = [old == new for old, new in zip(self._cached, tokens[:-1], strict=False)]
        shared = [*alike, False].index(False)
        if shared < len(self._cached):
            self._cache.crop(shared - len(self._cached))
        self._cached, new = list(tokens), torch.tensor([tokens[shared:]])
        with torch.inference_mode():
            return self._model(new, past_key_values=self._cache, logits_to_keep=1).logits[0, -1]

    def complete(self, request: dict[str, Any]) -> dict[str, Any]:
        schema = request["response_format"]["json_schema"]["schema"]
        values, written = schema["properties"]["verdict"]["enum"], list[int]()
        chat = self._tokenizer.apply_chat_template(
            request["messages"], add_generation_prompt=True, tokenize=False
        )
        if len(values) > 1:
            tokens = self._encode(chat + '{"verdict": "')
            logits = self._next_logits(tokens)
            verdict = max(values, key=lambda value: logits[self._encode(value)[0]])
        else:
            tokens, (verdict,) = self._encode(chat + _OPENING), values
            while len(written) < _MOST_WRITTEN:
                token = int(self._next_logits(tokens + written).argmax())
                if token == self._tokenizer.eos_token_id:
                    break
                written.append(token)
        content = json.dumps({"reason": self._tokenizer.decode(written), "verdict": verdict})
        return {
            "model": request["model"],
            "choices": [{"message": {"content": content}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": len(tokens), "completion_tokens": len(written) + 1},
        }


def serve(name: str, port: str) -> None:
    torch.set_num_threads(1)
    model = Model(name)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(model.complete(request)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body)

    HTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()


if __name__ == "__main__":
    serve(*sys.argv[1:])
