"""Write a graded candidate's rows as a run file."""

import json
from collections.abc import Sequence
from pathlib import Path

from judgeops.errors import InputError
from judgeops.files.table.csv_writing import write_csv
from judgeops.judges.grading.run_rows import Row
from judgeops.model.identity import new_id


def check_destination(path: Path, outputs: Path) -> None:
    """Refuse before any call is paid for."""
    if path.resolve() == outputs.resolve():
        raise InputError(f"{path} holds the outputs. Give --out another name.")
    if path.suffix.lower() in (".xlsx", ".tsv", ".eval"):
        raise InputError(f"{path}: a run is written as CSV or JSON. Name it .csv or .jsonl.")


def write_run(path: Path, rows: Sequence[Row]) -> None:
    """The file appears whole or not at all, since half a run would still get a score."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{new_id()}.part")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            if path.suffix.lower() in (".jsonl", ".ndjson"):
                file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
            elif path.suffix.lower() == ".json":
                json.dump(rows, file, ensure_ascii=False, indent=1)
            else:
                columns = list(dict.fromkeys(name for row in rows for name in row))
                write_csv(file, columns, ([row.get(name) for name in columns] for row in rows))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
