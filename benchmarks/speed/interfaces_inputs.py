"""The simulated files, the databases and the model endpoint that the interfaces are timed on."""

import csv
import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import psycopg
import tomli_w
from sqlalchemy import make_url

from benchmarks.harness import WORK
from benchmarks.speed.large_set import write_large_set
from tests.support.judge_server import JudgeServer, Raw
from tests.support.postgres import private_postgres

SET = "simulated"
SUITE = {"default": {"correctness": ["correct"]}}
OUTPUTS = 20


@dataclass(frozen=True)
class Inputs:
    """A set of `size` items. The table has a tenth as many rows, and so has each run."""

    size: int

    @property
    def folder(self) -> Path:
        return WORK / "interfaces" / str(self.size)

    @property
    def drawn(self) -> int:
        """The items of a round."""
        return max(self.size // 100, 60)

    def rows(self, name: str) -> list[dict[str, str]]:
        with (self.folder / name).open(newline="") as file:
            return list(csv.DictReader(file))

    def outputs(self) -> list[dict[str, Any]]:
        """New answers to the set's first tasks. An import would refuse copies of its items."""
        with (self.folder / SET / "items.jsonl").open("rb") as lines:
            items = enumerate(map(orjson.loads, islice(lines, OUTPUTS)))
            return [
                item | {"id": f"new-{n}", "task": f"task-{n}", "trial": 1, "output": f"answer {n}"}
                for n, item in items
            ]

    def write(self) -> None:
        write_large_set(self.folder / SET, self.size, max(self.size // 30, 200))
        rng, count = np.random.default_rng(0), self.size // 10
        good = rng.random(count) < 0.75

        def answers(error: float) -> list[str]:
            return list(np.where(good ^ (rng.random(count) < error), "pass", "fail"))

        strata = [f"type-{n:02}" for n in rng.integers(20, size=count)]
        self._table("table.csv", human=answers(0), a=answers(0.1), b=answers(0.2), kind=strata)
        tasks, trials = zip(*islice(product(range(count), (1, 2)), count), strict=True)
        for name in ("before.csv", "after.csv"):
            self._table(name, task=tasks, trial=trials, verdict=answers(0.1), task_type=strata)
        (self.folder / "suite.toml").write_text(tomli_w.dumps(SUITE))
        (self.folder / "outputs.jsonl").write_bytes(b"\n".join(map(orjson.dumps, self.outputs())))

    def _table(self, name: str, **columns: Any) -> None:
        with (self.folder / name).open("w", newline="") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


@contextmanager
def endpoint(home: Path) -> Iterator[JudgeServer]:
    """A model endpoint and a webhook on loopback, both called `local`, that answer at once."""
    with JudgeServer() as server, JudgeServer(lambda request: Raw(200)) as receiver:
        server.configure(home)
        with (home / "config.toml").open("a") as config:
            config.write(tomli_w.dumps({"alerts": {"local": {"webhook": receiver.url}}}))
        yield server


@contextmanager
def postgres_server() -> Iterator[str]:
    """The server that JUDGEOPS_TEST_POSTGRES names, or else a new one."""
    with ExitStack() as stack:
        yield (
            os.environ.get("JUDGEOPS_TEST_POSTGRES") or stack.enter_context(private_postgres()).url
        )


@contextmanager
def empty_database(server: str) -> Iterator[str]:
    """A new database's URL. With no server it is empty, which means SQLite."""
    if not server:
        yield ""
        return
    name = f"benchmark_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield make_url(server).set(database=name).render_as_string(hide_password=False)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
