"""Generates the demo set, runs its graders and writes the files."""

import argparse
import shutil
from importlib.util import find_spec
from pathlib import Path

from calibration_sets import DEMO
from calibration_sets.build import formats, graders
from calibration_sets.build.items import generate_items
from calibration_sets.build.raters import label_incidents, simulate_labels


def build(folder: Path) -> None:
    """Write the set. Grading comes first, so a failed run leaves the folder as it was."""
    items = generate_items()
    verdicts = {
        "flan-t5-base": graders.grade_by_prompt(items, "google/flan-t5-base"),
        "bart-mnli": graders.grade_by_entailment(items, "facebook/bart-large-mnli"),
        "word-overlap": graders.grade_by_overlap(items),
    }
    upgrade = graders.grade_by_prompt(items, "google/flan-t5-small")
    files = {
        "items.jsonl": formats.items_jsonl(items),
        "labels.csv": formats.labels_csv(simulate_labels(items)),
        "incidents.csv": formats.labels_csv(label_incidents(items)),
        "verdicts.csv": formats.verdicts_csv(verdicts),
        "upgrade.csv": formats.upgrade_csv(upgrade),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8", newline="\n")
    if not folder.samefile(DEMO):
        shutil.copy(DEMO / "set.toml", folder)
    print(f"Wrote {len(items)} items to {folder}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m calibration_sets.build", description=__doc__)
    parser.add_argument("--out", type=Path, default=DEMO, help="default: the bundled folder")
    folder = parser.parse_args().out
    if not (find_spec("torch") and find_spec("transformers")):
        parser.error("the graders need: pip install torch transformers sentencepiece")
    build(folder)


if __name__ == "__main__":
    main()
