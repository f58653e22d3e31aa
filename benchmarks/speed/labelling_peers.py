"""Potato and Label Studio, each on its own server, driven as its own page drives it."""

import json
import shutil
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import orjson

from benchmarks.harness import peer_environment
from benchmarks.speed.labelling_tools import HOST, Client, Cycle, Tool, found, free_port, running

_PASSWORD = "a-benchmark-password"


def _texts(source: Path) -> Iterator[dict[str, str]]:
    with (source / "items.jsonl").open("rb") as lines:
        for item in map(orjson.loads, lines):
            text = f"{item.pop('input')}\n{item.pop('output')}"
            yield item | {"text": text}


@contextmanager
def potato(source: Path, folder: Path) -> Iterator[Tool]:
    program, port = (
        peer_environment("potato", ["potato-annotation==2.12.1"]) / "potato",
        free_port(),
    )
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
                "instance_id": found(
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

    with running([program, "start", "config.yaml", "--host", HOST, "-p", port], port, folder, {}):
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
    program = peer_environment("label-studio", ["label-studio==1.23.2"]) / "label-studio"
    port = free_port()

    def sign_in() -> Client:
        client = Client(port)
        token = found(r'csrfmiddlewaretoken" value="([^"]+)', client.get("/user/signup/"))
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
    # Its first start spends a minute on making an empty database, so that is kept.
    database, empty = folder / "label_studio.sqlite3", program.parents[1] / "empty.sqlite3"
    if empty.exists():
        shutil.copy(empty, database)
    with running(command, port, folder, env):
        if not empty.exists():
            with closing(sqlite3.connect(database)) as made:
                made.execute("VACUUM INTO ?", [str(empty)])
        owner = sign_in()
        owner.post("/api/projects", {"title": "benchmark", "label_config": _STUDIO_VIEW})
        tasks = orjson.dumps([{"data": each} for each in _texts(source)])
        start = time.perf_counter()
        owner.post("/api/projects/1/import", tasks)
        seconds = time.perf_counter() - start
        page, keys = "/projects/1/data?labeling=1", ["1", "Control+Enter"]
        yield Tool(port, sign_in, begin, page, ".lsf-htx-richtext", keys, seconds)
