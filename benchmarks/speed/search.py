"""Search a simulated set of 1,000,000 items through a real server, on both databases.

An item has 40 words, drawn by Zipf's law from 200,000, so that the commonest is in nearly every
item. A tenth of the items also have 12 Chinese characters. A tenth of the labels have a note.
"""

import csv
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import orjson
from sqlalchemy import func, select

from benchmarks.harness import WORK, Row, duration, environment, judgeops, median_seconds, scratch
from benchmarks.speed.labelling_tools import Client, own_server
from benchmarks.speed.large_set import write_large_set
from benchmarks.speed.store import SET, labelling_meanwhile
from judgeops.access import OPERATOR
from judgeops.accounts.people import create_token
from judgeops.sets.opening import stored_set
from judgeops.settings import Settings
from judgeops.store.items import ITEMS, stored_size
from judgeops.store.search.forgetting import INDEX, forget_items
from judgeops.store.search.index import update_index
from judgeops.workspace import Workspace
from tests.support.postgres import private_postgres
from tests.support.web import app_of

_COMMON = ["the", "of", "and", "to", "a", "in", "is", "that", "for", "it"]
_FILTERS = {"stratum": "task_type=type-00", "label": "fail", "judge": "cheap", "verdict": "pass"}
_SEARCHES = {
    "a rare word": {"search": "w150000"},
    "the commonest word": {"search": "the"},
    "no match": {"search": "nowhere"},
    "ten common words": {"search": " ".join(_COMMON)},
    "a phrase of common words": {"search": '"the of the and"'},
    "Chinese": {"search": "一丁"},
    "the last page of a common word": {"search": "the", "page": 100},
    "a stratum": {"stratum": "task_type=type-00"},
    "a label": {"label": "fail"},
    "a verdict": {"verdict": "fail", "split": "tune"},
    "flags": {"flagged": "true"},
    "a note": {"note": "currency"},
    "a phrase with four filters": {"search": '"of the"', "split": "tune", **_FILTERS},
}


def run(quick: bool) -> list[Row]:
    size = 20_000 if quick else 1_000_000
    source = _write_set(WORK / "search" / f"{size}", size)
    with private_postgres() as server:
        return [*_on("SQLite", source, ""), *_on("PostgreSQL", source, server.url)]


def _write_set(folder: Path, size: int) -> Path:
    if (folder / "set.toml").exists():
        return folder
    write_large_set(folder, size, size // 100)
    rng = np.random.default_rng(0)
    words = np.array([*_COMMON, *(f"w{n}" for n in range(200_000))], dtype=object)
    shares = np.cumsum(1 / np.arange(1, len(words) + 1))
    drawn = words[np.searchsorted(shares / shares[-1], rng.random((size, 40)))]
    with (folder / "items.jsonl").open("rb") as plain, (folder / "worded").open("wb") as file:
        for n, (line, row) in enumerate(zip(plain, drawn, strict=True)):
            chinese = "" if n % 10 else "".join(map(chr, 0x4DFF + rng.zipf(1.3, 12) % 3000))
            texts = {
                "input": f"{' '.join(row[:12])}?",
                "output": f"{' '.join(row[12:])}. {chinese}",
            }
            file.write(orjson.dumps(orjson.loads(line) | texts) + b"\n")
    (folder / "worded").replace(folder / "items.jsonl")
    header, *labels = csv.reader((folder / "labels.csv").read_text().splitlines())
    with (folder / "labels.csv").open("w", newline="") as out:
        remarks = (["", ""] if n % 10 else ["Wrong currency", "true"] for n in range(len(labels)))
        csv.writer(out).writerows(
            [[*header, "note", "flagged"], *map(list.__add__, labels, remarks)]
        )
    return folder


def _on(database: str, source: Path, url: str) -> Iterator[Row]:
    with (
        scratch() as home,
        own_server(source, home, drawn=10_000, database_url=url) as tool,
        Workspace(Settings(home, database_url=url or None)) as workspace,
    ):
        lead, stored, db = Client(tool.port), stored_set(workspace, SET), workspace.db
        token = create_token(workspace, OPERATOR, "lead", "lead").token
        lead.headers["Authorization"] = f"Bearer {token}"
        ask, cycle = partial(_ask, lead), tool.begin(tool.sign_in())

        def forget() -> None:
            with db.write() as session:
                forget_items(session, stored.id)

        indexed = (db.scalar(select(func.max(INDEX.c.stop))) or 0) / stored.item_count
        yield Row(f"{database}: import, which indexed {indexed:.0%}", duration(tool.import_seconds))
        first = median_seconds(partial(ask, "/api/v1", {"search": "the"}), 1)
        yield Row(f"{database}: first search after the import", duration(first))
        for name, query in _SEARCHES.items():
            times = [median_seconds(partial(ask, at, query)) for at in ("", "/api/v1")]
            total = orjson.loads(ask("/api/v1", query))["total"]
            measured = f"page {duration(times[0])}, API {duration(times[1])}"
            measured += f" ({duration(_cpu_seconds(workspace, token, query))} of CPU)"
            work = f"{database}: {name}, {total:,} found"
            yield Row(work, measured, target="under 300 ms", met=max(times) < 0.3)
        cycle()
        after = median_seconds(partial(ask, "", _SEARCHES["a phrase with four filters"]), 1)
        work = f"{database}: the last of these, straight after a new label"
        yield Row(work, duration(after), target="under 300 ms", met=after < 0.3)
        done = judgeops("search", SET, "the", env=environment(home, url))
        measured = f"{duration(done.seconds)} ({duration(done.cpu_seconds)} of CPU)"
        yield Row(f"{database}: `judgeops search`", measured)
        sizes = (db.scalar(select(func.sum(stored_size(it.c)))) / 1e6 for it in (INDEX, ITEMS))
        yield Row(f"{database}: size", "index {:,.0f} MB, items {:,.0f} MB".format(*sizes))
        forget()
        start, cpu = time.perf_counter(), time.process_time()
        update_index(db, stored.id, stored.item_count)
        wall, cpu = time.perf_counter() - start, time.process_time() - cpu
        work = f"{database}: the whole index, which the first search after a migration builds"
        yield Row(work, f"{duration(wall)} ({duration(cpu)} of CPU)")
        forget()
        when = f"while a search builds the index, on {database}"
        yield labelling_meanwhile(when, cycle, partial(ask, "", {"search": "the"}))


def _ask(lead: Client, prefix: str, query: dict[str, object]) -> str:
    return lead.get(prefix + _path(query))


def _path(query: dict[str, object]) -> str:
    return f"/sets/{SET}/items?{urlencode({'split': 'all'} | query)}"


def _cpu_seconds(workspace: Workspace, token: str, query: dict[str, object]) -> float:
    """The page's median, made in this process. It leaves out the work of a PostgreSQL server."""
    browser, times = app_of(workspace).test_client(), []
    for _ in range(5):
        start = time.process_time()
        page = browser.get(_path(query), headers={"Authorization": f"Bearer {token}"})
        times.append(time.process_time() - start)
        if page.status_code != 200:
            raise RuntimeError(f"The search failed with {page.status}.")
    return float(np.median(times))
