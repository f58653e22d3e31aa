"""judgeops, Label Studio and Potato, each on its own server, driven as its own page drives it."""

import http.client
import json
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
from typing import Any
from urllib.parse import urlencode

import orjson

from benchmarks.harness import judgeops, peer_environment
from judgeops.access import OPERATOR
from judgeops.accounts.people import invite
from judgeops.settings import Settings
from judgeops.workspace import Workspace

HOST = "127.0.0.1"
_PASSWORD = "a-benchmark-password"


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
        self._connection.request(method, path, body, {"Cookie": cookies, **self.headers, **headers})
        response = self._connection.getresponse()
        text = response.read().decode()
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


def _found(pattern: str, text: str) -> str:
    if match := re.search(pattern, text):
        return match[1]
    raise http.client.HTTPException(f"The page holds no {pattern}")


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def _running(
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
def own_server(source: Path, folder: Path, drawn: int) -> Iterator[Tool]:
    """`source` is a set's folder, of which a round of `drawn` items is served."""
    env, port = (
        {"JUDGEOPS_HOME": str(folder), "JUDGEOPS_DATABASE_URL": "", "JUDGEOPS_URL": ""},
        _free_port(),
    )
    imported = judgeops("import", source, "--set", "benchmark", env=env)
    judgeops("sample", "benchmark", "--labels", drawn, "--json", env=env)

    def sign_in() -> Client:
        client = Client(port)
        with Workspace(Settings(folder)) as workspace:
            path = invite(workspace, OPERATOR, f"simulated-{uuid.uuid4().hex}", "rater").path
        client.get(path)
        client.headers["X-CSRF-Token"] = _found(
            r'csrf-token" content="([^"]+)', client.get("/rate")
        )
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

    with _running([sys.executable, "-m", "judgeops", "serve", "--port", port], port, folder, env):
        yield Tool(port, sign_in, begin, "/rate", "#item", ["1"], imported.seconds)


def _texts(source: Path) -> Iterator[dict[str, str]]:
    with (source / "items.jsonl").open("rb") as lines:
        for item in map(orjson.loads, lines):
            text = f"{item.pop('input')}\n{item.pop('output')}"
            yield item | {"text": text}


@contextmanager
def potato(source: Path, folder: Path) -> Iterator[Tool]:
    program, port = peer_environment("potato", ["potato-annotation"]) / "potato", _free_port()
    (folder / "data.jsonl").write_bytes(b"\n".join(map(orjson.dumps, _texts(source))))
    question = {
        "annotation_type": "radio",
        "name": "correct",
        "description": "Is the answer correct?",
        "labels": ["pass", "fail"],
        "sequential_key_binding": True,
    }
    config = {
        "annotation_task_name": "benchmark",
        "task_dir": ".",
        "output_annotation_dir": "out",
        "data_files": ["data.jsonl"],
        "item_properties": {"id_key": "id", "text_key": "text"},
        "user_config": {"allow_all_users": True, "users": []},
        "annotation_schemes": [question],
    }
    (folder / "config.yaml").write_text(json.dumps(config))

    def sign_in() -> Client:
        client = Client(port)
        client.form("/register", email=uuid.uuid4().hex, action="signup", **{"pass": _PASSWORD})
        return client

    def begin(client: Client) -> Cycle:
        def shown() -> dict[str, Any]:
            return {
                "instance_id": _found(
                    r'id="instance_id"[^>]*value="([^"]+)', client.get("/annotate")
                )
            }

        item = shown()

        def cycle() -> None:
            answer = {"annotations": {"correct:pass": "pass"}, "span_annotations": []}
            client.post("/updateinstance", item | answer)
            client.post("/annotate", item | {"action": "next_instance"})
            item.update(shown())

        return cycle

    with _running([program, "start", "config.yaml", "--host", HOST, "-p", port], port, folder, {}):
        yield Tool(port, sign_in, begin, "/annotate", "#text-content", ["1", "ArrowRight"])


_STUDIO_OFFLINE = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
}
_STUDIO_VIEW = """<View><Text name="text" value="$text"/><Choices name="correct" toName="text">
<Choice value="pass"/><Choice value="fail"/></Choices></View>"""
_STUDIO_ANSWER = {
    "result": [
        {
            "from_name": "correct",
            "to_name": "text",
            "type": "choices",
            "value": {"choices": ["pass"]},
        }
    ]
}


@contextmanager
def label_studio(source: Path, folder: Path) -> Iterator[Tool]:
    program = peer_environment("label-studio", ["label-studio"]) / "label-studio"
    port = _free_port()

    def sign_in() -> Client:
        client = Client(port)
        token = _found(r'csrfmiddlewaretoken" value="([^"]+)', client.get("/user/signup/"))
        account = {"email": f"{uuid.uuid4().hex}@example.com", "password": _PASSWORD}
        client.form("/user/signup/", csrfmiddlewaretoken=token, how_find_us="Other", **account)
        return client

    def begin(client: Client) -> Cycle:
        def following() -> dict[str, Any]:
            return dict(orjson.loads(client.post("/api/dm/actions?id=next_task&project=1", {})))

        task = following()

        def cycle() -> None:
            client.post(f"/api/tasks/{task['id']}/annotations?project=1", _STUDIO_ANSWER)
            task.update(following())

        return cycle

    command = [program, "start", "--no-browser", "--internal-host", HOST, "--port", port]
    env = _STUDIO_OFFLINE | {"LABEL_STUDIO_BASE_DATA_DIR": str(folder)}
    with _running(command, port, folder, env):
        owner = sign_in()
        owner.post("/api/projects", {"title": "benchmark", "label_config": _STUDIO_VIEW})
        tasks = orjson.dumps([{"data": each} for each in _texts(source)])
        start = time.perf_counter()
        owner.post("/api/projects/1/import", tasks)
        seconds = time.perf_counter() - start
        page, keys = "/projects/1/data?labeling=1", ["1", "Control+Enter"]
        yield Tool(port, sign_in, begin, page, ".lsf-htx-richtext", keys, seconds)
