"""Peak memory of what reads texts, on simulated sets whose texts are as long as they may be."""

import os
import random
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
import orjson

from benchmarks.harness import Row, environment, judgeops, scratch
from judgeops.access import OPERATOR
from judgeops.accounts.people import create_token
from judgeops.settings import Settings
from judgeops.size_limits import MIB
from judgeops.workspace import Workspace
from tests.support.judge_server import JudgeServer

TARGET_MEGABYTES = 1000
PLACES = ("output", "context", "rationale")
"""Where a set has its long texts."""

_DEFINITION = """
name = "long"
holdout = 0
strata = ["kind"]

[criteria.correct]
question = "Is the answer correct?"

[judges.live]
endpoint = "local"
model = "simulated"
"""
_COMMANDS = (
    "report {folder} --judge stored",
    "import {folder}",
    "import {folder}",
    "sample long --judge stored --split tune --labels 40",
    "report long --judge stored --json",
    "judge run long --judge live",
    "judge compare long --judge stored --judge live --json",
    "judge probe long --judge live --probe formatting",
    "grade {folder}/items.jsonl --set long --judge live --anyway --out {home}/run.csv",
    "score {home}/run.csv --set long",
    "check long --judge live --run {folder}/items.jsonl",
    "drift baseline long --judge live",
    "drift check long --judge live",
    "assisted open long --judge stored",
    "export long {home}/export",
    "backup {home}/backup.db",
    "restore {home}/backup.db",
)
_REQUESTS: tuple[tuple[str, dict[str, Any] | None], ...] = (
    ("/sets/long?judge=stored", None),
    ("/sets/long/items", None),
    ("/sets/long/items/0", None),
    ("/sets/long/errors?judge=stored", None),
    ("/sets/long/adjudication", None),
    ("/sets/long/campaigns/draw?judge=stored", None),
    ("/api/v1/sets/long/export", None),
    ("/api/v1/rating/exchange", {"want": 40}),
)


def run(quick: bool) -> Iterator[Row]:
    for place in PLACES:
        yield from measure(place, *((24, MIB) if quick else (120, 7 * MIB)))


def measure(place: str, count: int, size: int, database_url: str = "") -> Iterator[Row]:
    with scratch() as root, JudgeServer() as endpoint:
        folder, home = root / "folder", root / "home"
        write_set(folder, place, count, size)
        endpoint.configure(home)
        endpoint.answer = lambda request: _forget(endpoint)
        variables = environment(home, database_url)
        described = f"{count} texts of {size // MIB} MiB as `{place}`"
        for command in _COMMANDS:
            restored = environment(root / "restored") if command.startswith("restore") else None
            words = command.format(folder=folder, home=home).split()
            peak = judgeops(*words, env=restored or variables).megabytes
            yield _row(command.format(folder="FOLDER", home="."), described, peak)
        with Workspace(Settings(home, database_url=database_url or None)) as workspace:
            token = create_token(workspace, OPERATOR, "lead", "lead").token
        for path, body in _REQUESTS:
            yield _row(path, described, _server_peak(variables, token, path, body))


def write_set(folder: Path, place: str, count: int, size: int) -> None:
    """Two thirds of the items are labelled, some with a dispute. The judge errs on half."""
    folder.mkdir()
    (folder / "set.toml").write_text(_DEFINITION)
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(5000)]
    sentences = [" ".join(rng.choices(words, k=12)) + ".\n" for _ in range(size // 70)]
    labels = ["item_id,rater,label"]
    with (
        (folder / "items.jsonl").open("wb") as items,
        (folder / "verdicts.jsonl").open("wb") as verdicts,
    ):
        for n in range(count):
            texts = dict.fromkeys(PLACES, f"Text {n}.")
            texts[place] = "".join(rng.choices(sentences, k=size // 70))[:size]
            verdict = {
                "item_id": str(n),
                "judge": "stored",
                "verdict": ("pass", "fail")[n // 2 % 2],
            }
            verdicts.write(orjson.dumps(verdict | {"rationale": texts.pop("rationale")}) + b"\n")
            item = {"id": str(n), "input": f"Question {n}?", "kind": "a"}
            items.write(orjson.dumps(item | texts) + b"\n")
            if n < count * 2 // 3:
                labels.append(f"{n},simulated-1,{('pass', 'fail')[n % 2]}")
            if n < count // 6:
                labels.append(f"{n},simulated-2,{('fail', 'pass')[n % 2]}")
    (folder / "labels.csv").write_text("\n".join(labels))


def _forget(endpoint: JudgeServer) -> str:
    endpoint.requests.clear()
    return "pass"


def _server_peak(
    variables: dict[str, str], token: str, path: str, body: dict[str, Any] | None
) -> float:
    """Of a new server that answers one request."""
    command = [sys.executable, "-m", "judgeops", "serve", "--port", "0"]
    with subprocess.Popen(
        command, env=os.environ | variables, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert server.stdout
            url = server.stdout.readline().split()[-1]
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=url, headers=headers, timeout=600) as client:
                if body:
                    client.post("/api/v1/rating/consent").raise_for_status()
                with client.stream("POST" if body else "GET", path, json=body) as reply:
                    for _ in reply.raise_for_status().iter_raw():
                        pass
            status = Path(f"/proc/{server.pid}/status").read_text()
            return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024
        finally:
            server.kill()


def _row(work: str, described: str, megabytes: float) -> Row:
    met = megabytes < TARGET_MEGABYTES
    return Row(f"`{work}`, {described}", f"{megabytes:,.0f} MB", target="1 GB", met=met)
