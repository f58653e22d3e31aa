"""Have two simulated raters, who make no mistakes, label each drawn item of the set `tickets`."""

import csv
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import judgeops


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def label(ticket: dict[str, str]) -> str:
    wanted, given = (re.findall(r"\d+", ticket[part]) for part in ("reference", "answer"))
    return "pass" if wanted == given else "fail"


with judgeops.Client() as client, TemporaryDirectory() as folder:
    client.export("tickets", folder)
    drawn = {row["item_id"] for row in rows(Path(folder, "draws.csv")) if row["drawn"]}
    labels = [
        {"item_id": ticket["id"], "criterion": "correct", "rater": rater, "label": label(ticket)}
        for ticket in rows(Path("tickets.csv"))
        if ticket["id"] in drawn
        for rater in ("simulated-1", "simulated-2")
    ]
    client.import_files(labels, set="tickets")
    print(f"{len(drawn)} items have simulated labels.")
