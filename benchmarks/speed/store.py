"""Whole commands and a real server on a simulated set of 1,000,000 items, on SQLite.

The set has 3 judges, 20 strata and 10,000 labels. Every command is a new process.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.harness import (
    PUBLIC_SETS,
    WORK,
    Finished,
    Row,
    duration,
    environment,
    judgeops,
    median_seconds,
    scratch,
)
from benchmarks.speed.interfaces_pages import get_routes
from benchmarks.speed.labelling_tools import Client, Cycle, Tool, own_server
from benchmarks.speed.large_set import label_last_round, write_large_set
from judgeops.access import OPERATOR
from judgeops.accounts.people import create_token
from judgeops.settings import Settings
from judgeops.workspace import Workspace
from labeling_ui.server import create_app

SET = "benchmark"
_ROUNDS = 3
_NOT_PAGES = ("/export", "/canary", "/guide")
"""A download of the whole set, and routes that need a monitored judge or an item in hand."""


def run(quick: bool) -> list[Row]:
    size = 20_000 if quick else 1_000_000
    large = write_large_set(WORK / "store" / f"{size}", size, size // 100)
    long = write_large_set(WORK / "store" / f"{size // 10}-long", size // 10, 0, text_bytes=1500)
    (long / "verdicts.csv").unlink(missing_ok=True)
    with scratch() as home:
        rows = [*_starts(home), _long_import(home, long, size // 10)]
    with scratch() as home, own_server(large, home, drawn=10_000 // (1 + quick)) as tool:
        work = f"Import {size:,} items with {3 * size:,} verdicts"
        return [*rows, Row(work, duration(tool.import_seconds)), *_on_large_set(home, tool, long)]


def _starts(home: Path) -> Iterator[Row]:
    command = partial(judgeops, env=environment(home))
    yield _within("`--help`", median_seconds(partial(command, "--help")), 0.3)
    _server_start(home)  # creates the database
    yield _within("Server start", statistics.median(_server_start(home) for _ in range(3)), 2)
    if (public := PUBLIC_SETS / "nq301").exists():
        seconds = median_seconds(partial(command, "report", public), 3)
        yield _within("`report` of the NQ301 folder", seconds, 2)


def _server_start(home: Path) -> float:
    """The time until the first answer."""
    command = [sys.executable, "-m", "judgeops", "serve", "--port", "0"]
    start = time.perf_counter()
    with subprocess.Popen(
        command, env={**os.environ, **environment(home)}, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = next(line for line in server.stdout or () if "Serving on" in line)
            Client(urlsplit(address.split()[-1]).port or 0).get("/health")
            return time.perf_counter() - start
        finally:
            server.kill()


def _long_import(home: Path, folder: Path, size: int) -> Row:
    done = judgeops("import", folder, env=environment(home))
    work = f"Import {size:,} items of 1.5 KB"
    return Row(work, _cost(done), target="under 300 MB", met=done.megabytes < 300)


def _on_large_set(home: Path, tool: Tool, other_set: Path) -> Iterator[Row]:
    env, cycle = environment(home), tool.begin(tool.sign_in())
    with Workspace(Settings(home)) as workspace:
        yield from _figures(env, "")
        yield from _figures(env, ", straight after a new label", cycle)
        drawn = []
        for _ in range(_ROUNDS):
            order = ("--judge", "cheap", "--labels", 300, "--campaign", "more")
            drawn.append(judgeops("sample", SET, *order, env=env))
            label_last_round(workspace, SET)
        slowest = max(drawn, key=lambda each: each.seconds)
        work = f"`sample`, the slowest of {_ROUNDS} rounds"
        yield Row(work, _cost(slowest), target="under 5 s", met=slowest.seconds < 5)
        yield from _figures(env, f", after {_ROUNDS} more rounds and a new label", cycle)
        lead = Client(tool.port)
        token = create_token(workspace, OPERATOR, "lead", "lead").token
        lead.headers["Authorization"] = f"Bearer {token}"
        lead.post("/api/v1/rating/consent", {})
        routes = get_routes(create_app(workspace), workspace, SET)
        pages = {rule: path for rule, path in routes if not rule.endswith(_NOT_PAGES)}
    yield labelling_meanwhile(
        "while a lead's report page is computed", cycle, partial(lead.get, f"/sets/{SET}")
    )
    yield from _pages(lead, pages)
    yield labelling_meanwhile(
        "during an import", cycle, partial(judgeops, "import", other_set, env=env)
    )


def _figures(env: Mapping[str, str], when: str, before: Cycle = lambda: None) -> Iterator[Row]:
    """The report is of all three judges."""
    for command, *options in (("report",), ("check", "--judge", "sealed")):
        before()
        done = judgeops(command, SET, *options, env=env)
        met = done.seconds < 3 and done.megabytes < 1000
        yield Row(f"`{command}`{when}", _cost(done), target="under 3 s and 1 GB", met=met)


def _pages(lead: Client, pages: Mapping[str, str]) -> Iterator[Row]:
    first = {rule: median_seconds(partial(lead.get, path), 1) for rule, path in pages.items()}
    again = {rule: median_seconds(partial(lead.get, path), 3) for rule, path in pages.items()}
    rule = max(first, key=first.__getitem__)
    yield Row(f"Slowest first view, `{rule}`", duration(first[rule]))
    ranked = sorted(again, key=again.__getitem__, reverse=True)
    work = f"Slowest of {len(pages)} pages and routes once current, `{ranked[0]}`"
    yield _within(work, again[ranked[0]], 0.3)
    yield from (_within(f"`{rule}`", again[rule], 0.3) for rule in ranked[1:] if again[rule] >= 0.3)


def labelling_meanwhile(when: str, cycle: Cycle, other_work: Callable[[], object]) -> Row:
    """One rater, who labels 50 items a second for as long as the other work lasts."""
    times: list[float] = []
    with ThreadPoolExecutor(1) as thread:
        working = thread.submit(other_work)
        while not (times and working.done()):
            times.append(median_seconds(cycle, 1))
            time.sleep(0.02)
        working.result()
    measured = f"median {duration(statistics.median(times))}, slowest {duration(max(times))}"
    return Row(f"A rater's label {when}", measured, "", "never 300 ms", max(times) < 0.3)


def _within(work: str, seconds: float, limit: float) -> Row:
    return Row(work, duration(seconds), target=f"under {limit:g} s", met=seconds < limit)


def _cost(done: Finished) -> str:
    return f"{duration(done.seconds)}, {done.megabytes:,.0f} MB"
