"""Time every command, Python function, page and API route on a small and a large simulated set.

Each runs once in this process, so the figures leave out the start of Python. Work that reads
a whole set or file may grow with it. The rest must not, beyond loading the set's arrays.
"""

import os
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass
from unittest.mock import patch

import click

from benchmarks.harness import Row, duration, environment, scratch
from benchmarks.interfaces_inputs import Inputs, empty_database, endpoint, postgres_server
from benchmarks.interfaces_tour import Tour
from judgeops.cli import cli
from judgeops.settings import Settings
from judgeops.workspace import Workspace
from labeling_ui.app import create_app

SMALL = 1000
_SHOWN = 6
_WHOLE = ("import", "export", "backup", "restore", "folder", "table", "rows", "score", "compare")
"""Words in the names of work that has to read every row."""
_ARRAYS_SECONDS = 1.0
"""What other work may gain from the small set to the large one."""
_ENDLESS = ("judgeops serve", "judgeops worker")


@dataclass(frozen=True)
class Growth:
    work: str
    small: float
    large: float
    scale: float

    @property
    def allowed(self) -> float:
        whole = any(word in self.work for word in _WHOLE)
        return self.small * (self.scale if whole else 1) + _ARRAYS_SECONDS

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
    rows = list(_left_out(timed))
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


def _left_out(timed: dict[str, float]) -> Iterator[Row]:
    """Forms are not listed, since each calls the operation of a command or an API route."""
    with scratch() as home, Workspace(Settings(home)) as workspace:
        rules = list(create_app(workspace).url_map.iter_rules())
    routes = [
        f"{method} {rule}"
        for rule in rules
        for method in (rule.methods or set()) & {"GET", "POST"}
        if "filename" not in rule.arguments and (method == "GET" or "/api/" in rule.rule)
    ]
    missing = [
        f"`{name}`"
        for name in (*_commands(cli, "judgeops"), *routes)
        if name not in _ENDLESS and not any(f"{each} ".startswith(f"{name} ") for each in timed)
    ]
    if missing:
        yield Row("Not timed", ", ".join(missing))


def _commands(command: click.Command, name: str) -> Iterator[str]:
    if isinstance(command, click.Group):
        for word, each in command.commands.items():
            yield from _commands(each, f"{name} {word}")
    else:
        yield name
