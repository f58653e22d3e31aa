"""A simulated set of any size: 3 judges, 20 uneven strata, and labels on a random part."""

import csv
from pathlib import Path

import numpy as np
import orjson

from judgeops.access import OPERATOR
from judgeops.model.records import Contents, Label
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from judgeops.workspace import Workspace

JUDGES = {"cheap": 0.15, "careful": 0.07, "sealed": 0.05}
"""How often each simulated judge is wrong."""

_DEFINITION = """\
name = "{name}"
strata = ["task_type"]

[criteria.correct]
question = "Is the answer correct?"

[judges.cheap]
[judges.careful]
[judges.sealed]
role = "evaluation"
"""


def write_large_set(folder: Path, size: int, labels: int, text_bytes: int = 120) -> Path:
    """Write the set as a folder, named after it, unless it is already there."""
    if (folder / "set.toml").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(size)
    shares = 1 / np.arange(1, 21)
    strata = rng.choice(20, size, p=shares / shares.sum())
    good = rng.random(size) < 0.75
    words = " ".join(f"word{n}" for n in rng.integers(9999, size=text_bytes + 200))
    with (folder / "items.jsonl").open("wb") as file:
        for n, stratum in enumerate(strata.tolist()):
            item = {
                "id": f"item-{n}",
                "input": f"Task {n}: {words[n % 499 :][: text_bytes // 2]}",
                "output": words[n % 997 :][: text_bytes // 2],
                "family": f"family-{n // 2}",
                "task_type": f"type-{stratum:02}",
            }
            file.write(orjson.dumps(item) + b"\n")
    with (folder / "verdicts.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["item_id", "criterion", "judge", "verdict"])
        for judge, error in JUDGES.items():
            passed = np.where(good ^ (rng.random(size) < error), "pass", "fail").tolist()
            rows.writerows([f"item-{n}", "correct", judge, v] for n, v in enumerate(passed))
    with (folder / "labels.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["item_id", "criterion", "rater", "label"])
        for n in rng.choice(size, labels, replace=False).tolist():
            rows.writerow([f"item-{n}", "correct", "simulated-1", "pass" if good[n] else "fail"])
    (folder / "set.toml").write_text(_DEFINITION.format(name=folder.name))
    return folder


def label_last_round(workspace: Workspace, name: str) -> None:
    """Two simulated raters answer the newest round, each with the verdicts of one judge."""
    pool = open_pool(workspace, name)
    drawn, values = pool.rounds[-1].drawn, pool.definition.criteria["correct"].values
    labels = [
        Label(item.id, "correct", rater, values[code])
        for rater, judge, count in (("simulated-1", "sealed", None), ("simulated-2", "careful", 20))
        for item, code in zip(
            pool.items(drawn[:count]),
            pool.verdicts(pool.versions_of(judge, "correct")[0]).values[drawn],
            strict=False,
        )
    ]
    import_contents(workspace, OPERATOR, Contents(pool.definition, labels=labels, declared=False))
