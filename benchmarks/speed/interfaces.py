"""Time every command, Python function, job and URL rule on a small and a large simulated set.

Each runs once in this process, so the figures leave out the start of Python, except those of
`serve`, `worker` and `demo`. Work that reads a whole set or file may grow with it. The rest must
not, beyond loading the set's arrays.
"""

import os
import re
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass
from unittest.mock import patch

from benchmarks.harness import Row, duration, environment, scratch
from benchmarks.speed.interfaces_inputs import Inputs, empty_database, endpoint, postgres_server
from benchmarks.speed.interfaces_listing import interfaces, unreached
from benchmarks.speed.interfaces_tour import Tour
from judgeops.workspace import Workspace

SMALL = 1000
_SHOWN = 12
_WHOLE = re.compile(
    r"\b(imports?|export|backup|restore|folder|table|rows|score)\b"
    r"|(judgeops[ .]|/api/v1/)compare\b"
    r"|POST /(runs|new-set|uploads/preview|sets/<name>/files)$"
)
"""Finds the names of work that has to read every row of a set or a file."""
_ARRAYS_SECONDS = 1.0
"""What other work may gain from the small set to the large one."""


@dataclass(frozen=True)
class Growth:
    work: str
    small: float
    large: float
    scale: float

    @property
    def allowed(self) -> float:
        return self.small * (self.scale if _WHOLE.search(self.work) else 1) + _ARRAYS_SECONDS

    def row(self, database: str) -> Row:
        return Row(
            f"{database}: `{self.work}`",
            duration(self.large),
            f"{duration(self.small)} on {SMALL:,} items",
            f"under {duration(self.allowed)}",
            self.large < self.allowed,
        )


def run(quick: bool) -> list[Row]:
    small, large = Inputs(SMALL), Inputs(5000 if quick else 100_000)
    small.write()
    large.write()
    timed = _tour(small, "")  # also loads every library
    rows = list(_reach(timed))
    with postgres_server() as postgres:
        for database, server in (("SQLite", ""), ("PostgreSQL", postgres)):
            before, after = _tour(small, server), _tour(large, server)
            found = [Growth(work, before[work], after[work], large.size / SMALL) for work in after]
            rows += _summary(f"{database}, {large.size:,} items", found)
    return rows


def _tour(inputs: Inputs, server: str) -> dict[str, float]:
    with (
        scratch() as home,
        empty_database(server) as database,
        empty_database(server) as spare,
        endpoint(home) as model,
        chdir(inputs.folder),
        patch.dict(os.environ, environment(home, database)),
        Workspace() as workspace,
    ):
        return Tour(workspace, inputs, model).run(spare)


def _summary(database: str, found: list[Growth]) -> Iterator[Row]:
    """The slowest, the nearest to its limit, and any that is beyond it."""
    beyond = [each for each in found if each.large >= each.allowed]
    measured = f"{len(beyond)} of {len(found)}"
    yield Row(f"{database}: work that grows faster than its job", measured, "", "none", not beyond)
    slowest = sorted(found, key=lambda each: -each.large)[:_SHOWN]
    nearest = max(found, key=lambda each: each.large / each.allowed)
    for each in dict.fromkeys([*slowest, nearest, *beyond]):
        yield each.row(database.partition(",")[0])


def _reach(timed: dict[str, float]) -> Iterator[Row]:
    for kind, names in interfaces().items():
        missing = unreached(names, timed)
        measured = f"{len(names) - len(missing)} of {len(names)}"
        if missing:
            measured += ", without " + ", ".join(f"`{name}`" for name in missing)
        yield Row(f"Timed {kind}", measured, "", "all", not missing)
