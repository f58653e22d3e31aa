"""Small runs."""

import csv


def row(task, verdict, criterion="correct", **columns):
    return {"task": task, "criterion": criterion, "verdict": verdict, **columns}


def run_of(passes, fails=0, prefix="t", **columns):
    """One judgment for each task, the passes first."""
    verdicts = ["pass"] * passes + ["fail"] * fails
    return [row(f"{prefix}{n}", verdict, **columns) for n, verdict in enumerate(verdicts)]


def own_run(table, judge="cheap"):
    """The outputs of a table that `calibration.store` stored, as a run."""
    return [
        {"task": f"t{n}", "item_id": f"i{n}", "judge": judge, "verdict": each["judge"]}
        for n, each in enumerate(table)
    ]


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
