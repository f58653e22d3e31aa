"""A loopback server that speaks OpenAI's and Anthropic's formats, and answers as a test says."""

import json
import re
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import tomli_w


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    content: bytes = b""

    @property
    def prompt(self):
        texts = [message["content"] for message in self.body["messages"]]
        return "\n\n".join(filter(None, [self.body.get("system"), *texts]))

    def part(self, name):
        """The text that the prompt delimits as `name`, or None."""
        found = re.search(rf"<({name}-\w+)>\n(.*?)\n</\1>", self.prompt, re.S)
        return found[2] if found else None


@dataclass
class Say:
    """A reply with status 200. `text` replaces the JSON that `verdict` and `reason` make.

    `finish` is in the API's own words. `choice` is merged into OpenAI's first choice, and
    `fields` into the body.
    """

    verdict: str | None = None
    reason: str = "because"
    text: str | None = None
    model: str | None = None
    fingerprint: str | None = None
    finish: str | None = None
    delay: float = 0
    choice: dict = field(default_factory=dict)
    fields: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """Any reply. A `status` of None drops the connection, and `drip` is a pause after each byte.
    With `drip_headers`, the headers never end: a byte of them follows each such pause."""

    status: int | None
    body: object = ""
    headers: dict = field(default_factory=dict)
    drip: float = 0
    drip_headers: float = 0


class JudgeServer:
    """`answer(request)` returns a verdict, a `Say` or a `Raw`. `model` None echoes the request."""

    def __init__(self, answer=lambda request: "pass", *, model=None, fingerprint=None, delay=0):
        self.answer, self.model, self.fingerprint, self.delay = answer, model, fingerprint, delay
        self.requests = []
        self.most_at_once = self._at_once = 0
        self.closed = threading.Event()
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def configure(self, home, name="local", api="openai", **options):
        """Add this server to `config.toml`, with retries that do not keep a test waiting."""
        configure_endpoint(home, name, **{"api": api, "url": self.url, "backoff": 0.001} | options)

    def reply_to(self, request):
        with self._lock:
            self.requests.append(request)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        said = self.answer(request)
        said = Say(said) if isinstance(said, str) else said
        self.closed.wait(self.delay + getattr(said, "delay", 0))
        with self._lock:
            self._at_once -= 1
        if isinstance(said, Raw):
            return said
        return Raw(200, self._body(request, said) | said.fields, said.headers)

    def _body(self, request, said):
        text = said.text
        if text is None:
            text = json.dumps({"reason": said.reason, "verdict": said.verdict})
        model = said.model or self.model or request.body["model"]
        if "/messages" in request.path:
            return {
                "type": "message",
                "model": model,
                "content": [{"type": "text", "text": text}],
                "stop_reason": said.finish or "end_turn",
                "usage": {"input_tokens": 70, "cache_read_input_tokens": 30, "output_tokens": 10},
            }
        message = {"role": "assistant", "content": text}
        return {
            "model": model,
            "system_fingerprint": said.fingerprint or self.fingerprint,
            "choices": [{"message": message, "finish_reason": said.finish or "stop"} | said.choice],
            "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
        }


class ResponseCache:
    """A gateway's cache in front of `answer`. `key(request)` is what it stores a reply under, or
    None to bypass it. A replay has the first reply's id, and the headers in `hit`."""

    def __init__(self, answer, key=lambda request: request.prompt, hit=None):
        self.answer, self.key, self.hit = answer, key, hit or {}
        self._stored = {}

    def __call__(self, request):
        key = self.key(request)
        if key is not None and key in self._stored:
            return replace(self._stored[key], headers=self.hit)
        said = self.answer(request)
        said = Say(said) if isinstance(said, str) else said
        self._stored[key] = replace(said, fields={"id": uuid.uuid4().hex} | said.fields)
        return self._stored[key]


def configure_endpoint(home, name, **options):
    home.mkdir(parents=True, exist_ok=True)
    with (home / "config.toml").open("a") as config:
        config.write("\n" + tomli_w.dumps({"endpoints": {name: options}}))


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # the client gave up, or was killed
            super().handle()

    def do_POST(self):
        owner, size = self.server.owner, int(self.headers["content-length"])
        sent = self.rfile.read(size)
        if len(sent) < size or owner.closed.is_set():
            raise ConnectionAbortedError
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = owner.reply_to(Request(self.path, headers, json.loads(sent), sent))
        if reply.status is None:
            raise ConnectionAbortedError
        body = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        for name, value in ({"content-length": len(body)} | reply.headers).items():
            self.send_header(name, str(value))
        if reply.drip_headers:
            self.flush_headers()
            self.wfile.write(b"x-slow: ")
            while not owner.closed.wait(reply.drip_headers):
                self.wfile.write(b"x")
        self.end_headers()
        for piece in [bytes([byte]) for byte in body] if reply.drip else [body]:
            self.wfile.write(piece)
            owner.closed.wait(reply.drip)

    def log_message(self, *_):
        pass
