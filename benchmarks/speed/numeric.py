"""`report` and `check` as whole commands, on simulated sets of 1,000,000 items rated 0 to 10."""

import csv
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.harness import WORK, Row, duration, environment, judgeops, scratch

_JUDGE_NOISE = {"cheap": 2.0, "careful": 1.0, "noisy": 3.0}
_RATER_NOISE = 0.8
_TARGET_SECONDS = 3


def write_ratings(path: Path, size: int, labels: int, judges: int, raters: int) -> Path:
    """A table with 20 uneven strata. People give one decimal, and judges four."""
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    rng, shares = np.random.default_rng(size), 1 / np.arange(1, 21)
    quality, labelled = rng.uniform(1, 9, size), rng.permutation(size) < labels

    def rated(noise: float, digits: int) -> np.ndarray:
        return rng.normal(quality, noise).clip(0, 10).round(digits).astype(str)

    columns = {
        "id": np.arange(size),
        "family": np.arange(size) // 2,
        "task_type": rng.choice([f"type-{n:02}" for n in range(20)], size, p=shares / shares.sum()),
    }
    for number in range(raters):
        columns[f"rater_{number}"] = np.where(labelled, rated(_RATER_NOISE, 1), "")
    for judge, noise in list(_JUDGE_NOISE.items())[:judges]:
        columns[judge] = rated(noise, 4)
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(columns)
        rows.writerows(zip(*(column.tolist() for column in columns.values()), strict=True))
    return path


def run(quick: bool) -> Iterator[Row]:
    size = 20_000 if quick else 1_000_000
    for shape, labels, judges, raters in (
        (f"3 judges, {size // 100:,} items rated twice", size // 100, 3, 2),
        ("one judge, every item rated", size, 1, 1),
    ):
        table = write_ratings(
            WORK / "ratings" / f"{size}-{labels}.csv", size, labels, judges, raters
        )
        with scratch() as home:
            env = environment(home)
            named = (f"--judge={judge}" for judge in list(_JUDGE_NOISE)[:judges])
            judgeops("import", table, "--set", "rated", "--by", "task_type", *named, env=env)
            for command, *options in (("report",), ("check", "--judge", "cheap")):
                done = judgeops(command, "rated", *options, env=env)
                work = f"`{command}` on {size:,} numeric items: {shape}"
                row = Row(work, f"{duration(done.cpu_seconds)} of CPU, {done.megabytes:,.0f} MB")
                if command == "report":
                    met = done.cpu_seconds < _TARGET_SECONDS
                    row = replace(row, target=f"under {_TARGET_SECONDS} s", met=met)
                yield row
