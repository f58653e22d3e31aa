"""Renders items, labels and verdicts as the text of a set folder's files."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict

from calibration_sets.build.graders import Verdict
from calibration_sets.build.raters import Label
from calibration_sets.build.scenario import Item

CRITERION = "correct"


def items_jsonl(items: Iterable[Item]) -> str:
    rows = ({k: v for k, v in asdict(item).items() if k != "correct"} for item in items)
    return "".join(json.dumps(row) + "\n" for row in rows)


def labels_csv(labels: Iterable[Label]) -> str:
    return _csv(
        ("item_id", "criterion", "rater", "label", "kind"),
        ((row.item_id, CRITERION, row.rater, _grade(row.passed), row.kind) for row in labels),
    )


def verdicts_csv(by_judge: Mapping[str, Mapping[str, Verdict]]) -> str:
    return _csv(
        ("item_id", "criterion", "judge", "verdict", "score", "rationale"),
        (
            (item_id, CRITERION, judge, _grade(verdict.passed), _score(verdict), verdict.rationale)
            for judge, verdicts in by_judge.items()
            for item_id, verdict in sorted(verdicts.items())
        ),
    )


def upgrade_csv(verdicts: Mapping[str, Verdict]) -> str:
    return _csv(
        ("item_id", "criterion", "verdict", "score"),
        (
            (item_id, CRITERION, _grade(verdict.passed), _score(verdict))
            for item_id, verdict in sorted(verdicts.items())
        ),
    )


def _grade(passed: bool) -> str:
    return "pass" if passed else "fail"


def _score(verdict: Verdict) -> str:
    return "" if verdict.score is None else f"{verdict.score:.4f}"


def _csv(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(rows)
    return text.getvalue()
