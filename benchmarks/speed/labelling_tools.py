"""A labelling tool on its own server, and judgeops as one."""

import http.client
import os
import re
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import orjson

from benchmarks.harness import environment, judgeops
from judgeops.access import OPERATOR
from judgeops.accounts.people import invite
from judgeops.settings import Settings
from judgeops.workspace import Workspace

HOST = "127.0.0.1"
FAILURES = (http.client.HTTPException, OSError)


class Client:
    """One rater's connection and cookies. It is this plain because it shares the server's cores."""

    def __init__(self, port: int) -> None:
        self.cookies: dict[str, str] = {}
        self.headers: dict[str, str] = {}
        self._connection = http.client.HTTPConnection(HOST, port, timeout=900)

    def get(self, path: str) -> str:
        return self._send("GET", path, None, {})

    def form(self, path: str, **fields: str) -> str:
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        return self._send("POST", path, urlencode(fields).encode(), kind)

    def post(self, path: str, body: object) -> str:
        encoded = body if isinstance(body, bytes) else orjson.dumps(body)
        return self._send("POST", path, encoded, {"Content-Type": "application/json"})

    def _send(self, method: str, path: str, body: bytes | None, headers: dict[str, str]) -> str:
        cookies = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        headers = {"Cookie": cookies, **self.headers, **headers}
        try:
            self._connection.request(method, path, body, headers)
            response = self._connection.getresponse()
            text = response.read().decode()
        except FAILURES:
            self._connection.close()  # or every later request would fail too
            raise
        for cookie in response.headers.get_all("Set-Cookie", []):
            name, _, value = cookie.partition(";")[0].partition("=")
            self.cookies[name] = value
        if response.status >= 400:
            raise http.client.HTTPException(f"{path} answered {response.status}: {text[:200]}")
        return text


Cycle = Callable[[], None]
"""Submit one label and fetch the next item."""


@dataclass(frozen=True)
class Tool:
    """`sign_in` makes a new rater, and `begin` fetches their first item. On the `page`, `keys`
    label the item whose text is in the element `text`."""

    port: int
    sign_in: Callable[[], Client]
    begin: Callable[[Client], Cycle]
    page: str
    text: str
    keys: Sequence[str]
    import_seconds: float = 0


def found(pattern: str, text: str) -> str:
    if match := re.search(pattern, text):
        return match[1]
    raise http.client.HTTPException(f"The page holds no {pattern}")


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def running(
    command: Sequence[object], port: int, folder: Path, env: Mapping[str, str]
) -> Iterator[None]:
    with (folder / "server.log").open("wb") as log:
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, env={**os.environ, **env}, stdout=log, stderr=log
        )
    try:
        while True:
            with socket.socket() as probe:
                if not probe.connect_ex((HOST, port)):
                    break
            if process.poll() is not None:
                raise RuntimeError((folder / "server.log").read_text()[-2000:])
            time.sleep(0.1)
        yield
    finally:
        process.kill()
        process.wait()


@contextmanager
def own_server(source: Path, folder: Path, drawn: int, database_url: str = "") -> Iterator[Tool]:
    """`source` is a set's folder, of which a round of `drawn` items is served. Every cycle
    fetches an item, though the page fetches several at a time."""
    env, port = environment(folder, database_url), free_port()
    imported = judgeops("import", source, "--set", "benchmark", env=env)
    judgeops("sample", "benchmark", "--labels", drawn, "--json", env=env)

    def sign_in() -> Client:
        client = Client(port)
        with Workspace(Settings(folder, database_url=database_url or None)) as workspace:
            path = invite(workspace, OPERATOR, f"simulated-{uuid.uuid4().hex}", "rater").path
        client.get(path)
        client.headers["X-CSRF-Token"] = found(r'csrf-token" content="([^"]+)', client.get("/rate"))
        client.post("/api/v1/rating/consent", {})
        return client

    def begin(client: Client) -> Cycle:
        hand: list[str] = orjson.loads(client.post("/api/v1/rating/exchange", {}))["hand"]

        def cycle() -> None:
            sent = {
                "uid": uuid.uuid4().hex,
                "handle": hand[0],
                "answers": {"correct": {"choice": 0}},
            }
            body = {"submissions": [sent], "have": hand[1:]}
            reply = orjson.loads(client.post("/api/v1/rating/exchange", body))
            if not (reply["saved"] and reply["cards"]):
                raise http.client.HTTPException("The label was refused, or no new item came.")
            hand[:] = reply["hand"]

        return cycle

    with running([sys.executable, "-m", "judgeops", "serve", "--port", port], port, folder, env):
        yield Tool(port, sign_in, begin, "/rate", "#item", ["1"], imported.seconds)
