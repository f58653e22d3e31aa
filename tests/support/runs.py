"""Small runs."""

import csv


def row(task, verdict, criterion="correct", **columns):
    return {"task": task, "criterion": criterion, "verdict": verdict, **columns}


def run_of(passes, fails=0, prefix="t", **columns):
    """One judgment for each task, the passes first."""
    verdicts = ["pass"] * passes + ["fail"] * fails
    return [row(f"{prefix}{n}", verdict, **columns) for n, verdict in enumerate(verdicts)]


def scored(scores, **columns):
    return [row(f"t{n}", float(score), **columns) for n, score in enumerate(scores)]


def release(**terms):
    return {"release": terms}


def saved(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list({name: 0 for each in rows for name in each}))
        writer.writeheader()
        writer.writerows(rows)
    return path
