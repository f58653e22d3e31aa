"""Whole commands on a simulated set of 100,000 checks, and key presses on an item with 40."""

import csv
import json
import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.harness import Row, duration, environment, judgeops, scratch
from benchmarks.statistics.checklists import World, run_rows
from judgeops.access import OPERATOR
from judgeops.accounts.people import invite
from judgeops.settings import Settings
from judgeops.workspace import Workspace
from tests.support.web import serving

_CHECKS_PER_ITEM = 4.5
_FRAME_MILLISECONDS = 1000 / 60
_STOPWATCH = """() => {
  window.waits = [];
  addEventListener("keydown", (event) => {
    const painted = new MessageChannel();
    painted.port1.onmessage = () => waits.push(performance.now() - event.timeStamp);
    requestAnimationFrame(() => painted.port2.postMessage(0));
  }, true);
}"""


def write_files(folder: Path, checks: int) -> tuple[Path, Path]:
    """A set in which every tenth item is labelled, and its verdicts as a run."""
    item, points, people, judge = World().checks(
        np.random.default_rng(0), round(checks / _CHECKS_PER_ITEM)
    )
    lists: list[list[dict]] = [[] for _ in range(item[-1] + 1)]
    for number, owner in enumerate(item):
        check = {"text": f"check {number}", "points": int(points[number]), "judge": judge[number]}
        check["tags"] = [f"axis-{number % 5}", f"theme-{owner % 7}"]
        lists[owner].append(check | ({} if owner % 10 else {"human": people[number]}))
    with (folder / "items.jsonl").open("w") as file:
        for number, listed in enumerate(lists):
            texts = {"input": f"Question {number}", "output": f"Answer {number}. " * 60}
            print(json.dumps({"id": f"i{number}", **texts, "checks": listed}), file=file)
    rows = run_rows(item, points, judge, 1, own=False)
    with (folder / "run.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return folder / "items.jsonl", folder / "run.csv"


def key_waits(home: Path, checks: int) -> list[float]:
    """Milliseconds from each key press until the next check has been painted."""
    listed = [f"Explains step {number}, and when to seek urgent care" for number in range(checks)]
    path = home / "long.jsonl"
    path.write_text(json.dumps({"input": "Help?", "output": "Rest. " * 400, "checks": listed}))
    judgeops("import", path, env=environment(home))
    judgeops("sample", "long", "--labels", checks, env=environment(home))
    chromium = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    settings = Settings(home)
    with (
        Workspace(settings) as workspace,
        serving(workspace) as url,
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(url + invite(workspace, OPERATOR, "rater", "rater").path)
        page.get_by_role("button", name="I agree").press("Enter")
        page.wait_for_selector("#asked")
        page.evaluate(_STOPWATCH)
        page.keyboard.type("12" * (checks // 2), delay=400)
        return page.evaluate("() => waits")


def run(quick: bool) -> Iterator[Row]:
    checks = 5_000 if quick else 100_000
    with scratch() as home:
        items, graded = write_files(home, checks)
        for command, *arguments in (
            ("import", items, "--set", "s"),
            ("report", "s"),
            ("check", "s"),
            ("sample", "s", "--labels", 500, "--judge", "judge", "--dry-run"),
            ("score", graded, "--set", "s"),
        ):
            done = judgeops(command, *arguments, env=environment(home))
            measured = f"{duration(done.cpu_seconds)} of CPU, {done.megabytes:,.0f} MB"
            yield Row(f"`{command}` on {checks:,} checks", measured)
        wait = statistics.median(key_waits(home, 40))
        met = wait < _FRAME_MILLISECONDS
        yield Row("Key press to the next of 40 checks", f"{wait:.1f} ms", "", "one frame", met)
