"""A graded candidate as a run: a row for each output and criterion."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import JsonValue

from judgeops.errors import shortened
from judgeops.files.table.cells import column_key
from judgeops.judges.calls import orders_of
from judgeops.judges.grading.candidates import Candidate, Grades, trial_fault
from judgeops.judges.judgments import merged_value
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.identity import digest, family_hash, input_hash
from judgeops.model.records import Item
from judgeops.model.versions import JudgeVersion
from judgeops.results import Figure, Result
from judgeops.stats.proportions import clustered_share

Row = dict[str, JsonValue]

_LEFT_OUT = ("context", "evidence", "served_model")
"""In a run, `served_model` would be read as the judge's."""
_LONGEST_FIELD = 10_000
_POINTS = {"pass": 1.0, "fail": 0.0}


class CriterionGrades(Result):
    """`score` is the judge's own pass rate, or its mean step on a scale without `passing`. It is
    not corrected for the judge's errors. `coverage` is the share of outputs with a score."""

    criterion: str
    version: str
    score: Figure
    coverage: float
    unresolved: int


def can_score(criterion: Criterion) -> bool:
    return bool(criterion.passing) or criterion.scale == "ordinal"


def run_rows(
    definition: SetDefinition, candidate: Candidate, version: JudgeVersion, grades: Grades
) -> Iterator[Row]:
    """An evaluation judge's reasons stay out, since a run is a file that gets passed around."""
    criterion, role = definition.criteria[version.criterion], definition.judges[version.judge].role
    for place, item in enumerate(candidate.items):
        answers = [grades.latest.get((place, order), {}) for order in orders_of(criterion)]
        value = merged_value(answer.get("value") for answer in answers)
        row: Row = {
            "task": item.fields["task"],
            "trial": item.fields["trial"],
            "criterion": version.criterion,
            "verdict": _run_verdict(criterion, value),
            "status": trial_fault(item) or (None if value else "grader_error"),
            "judge": version.judge,
            "judge_version": version.id,
            "role": role,
            "rubric": version.rubric,
            "item_id": item.id,
            "family": item.family,
            "input": _input_key(item),
            "content": digest(item.input, item.output),
            "candidate": candidate.hash,
            "started": candidate.started.isoformat(),
            "rationale": answers[0].get("reason") if role == "development" else None,
        }
        yield row | _plain_fields(item, row)


def summary(version: JudgeVersion, rows: Sequence[Row]) -> CriterionGrades:
    """Trials are averaged within a task, and tasks are clustered by family or input. An agent's
    failure scores 0, and an invalid trial is left out."""
    scored = [row for row in rows if row["status"] in (None, "agent_failure")]
    trials = Counter(row["task"] for row in scored)
    inputs_vary = len({row["input"] for row in rows}) > 1
    names = [row["family"] or (row["input"] if inputs_vary else None) for row in scored]
    families = [
        family_hash(str(row["task"]), str(name or ""))
        for row, name in zip(scored, names, strict=True)
    ]
    score = clustered_share(
        [_points(row["verdict"]) for row in scored],
        np.array(families, dtype=np.uint64),
        [1 / trials[row["task"]] for row in scored],
    )
    return CriterionGrades(
        criterion=version.criterion,
        version=version.id,
        score=score if scored else Figure.undefined("no output has a verdict"),
        coverage=len(scored) / len(rows),
        unresolved=sum(row["status"] == "grader_error" for row in rows),
    )


def _input_key(item: Item) -> str | None:
    """Stands for the input in a run, where tasks that share one are a family."""
    key = input_hash(item.input)
    return None if key is None else f"{key:016x}"


def _points(verdict: JsonValue) -> float:
    return verdict if isinstance(verdict, float) else _POINTS.get(str(verdict), 0.0)


def _run_verdict(criterion: Criterion, value: str | None) -> str | float | None:
    if value is None:
        return None
    if criterion.passing:
        return "pass" if value in criterion.passing else "fail"
    return criterion.values.index(value) / (len(criterion.values) - 1)


def _plain_fields(item: Item, row: Row) -> dict[str, Any]:
    """Strata, the system and costs travel with the run. Evidence does not."""
    taken = {*map(column_key, row), *map(column_key, _LEFT_OUT)}
    return {
        name: shortened(value, _LONGEST_FIELD) if isinstance(value, str) else value
        for name, value in item.fields.items()
        if column_key(name) not in taken and not isinstance(value, dict | list)
    }
