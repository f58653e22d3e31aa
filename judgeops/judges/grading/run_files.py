"""A graded candidate as a run: its rows, their summary and the file."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from statistics import fmean
from typing import Any, TextIO

import numpy as np
from pydantic import JsonValue
from sqlmodel import col, select

from judgeops.calibration.units import Units
from judgeops.errors import InputError, shortened
from judgeops.files.table.cells import column_key
from judgeops.files.table.csv_writing import write_csv
from judgeops.judges.grading.candidates import Candidate, trial_fault
from judgeops.model.checks import Check, item_id_of, item_of, score_weights
from judgeops.model.combination import BY_PEOPLE, VERDICT_BY
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import digest, family_hash, input_hash, new_id
from judgeops.model.records import Item
from judgeops.model.scales import CHECK_SCALES, NOT_APPLICABLE, Order, Scale
from judgeops.model.text_fields import text_field
from judgeops.model.versions import JudgeVersion
from judgeops.results import Figure, Result, optional
from judgeops.stats.means import mean_score
from judgeops.stats.proportions import clustered_share
from judgeops.store.tables.judges import GradeRow
from judgeops.workspace import Workspace

Row = dict[str, JsonValue]
Grades = dict[tuple[int, Order | None], dict[str, Any]]
"""A version's latest stored answers, by the item's place in the candidate and the order shown."""

_LEFT_OUT = ("context", "evidence", "served_model")
"""In a run, `served_model` would be read as the judge's."""
_MAX_FIELD_LENGTH = 10_000
_POINTS = {"pass": 1.0, "fail": 0.0}


class CriterionGrades(Result):
    """`score` is the judge's own pass rate, or its mean step on a scale without `passing`. It is
    not corrected for the judge's errors. `coverage` is the share of outputs with a score. For a
    mean, `units` are the ratings that 0 and 1 stand for."""

    criterion: str
    version: str
    score: Figure
    coverage: float
    unresolved: int
    units: Units | None = optional()


def stored_grades(
    workspace: Workspace, set_id: int, candidate: Candidate, version: JudgeVersion
) -> tuple[Grades, int]:
    """A version's answers about a candidate, and the number of rows that hold them."""
    query = select(GradeRow).filter_by(set_id=set_id, hash=candidate.hash, version_id=version.id)
    with workspace.db.read() as session:
        rows = session.exec(query.order_by(col(GradeRow.sequence))).all()
    return {(row.item, row.answer["order"]): row.answer for row in rows}, len(rows)


def run_rows(
    definition: SetDefinition,
    candidate: Candidate,
    version: JudgeVersion,
    grades: Grades,
    by_people: Mapping[int, str | None],
) -> Iterator[Row]:
    """`by_people` must answer every referred output, by its place. An evaluation judge's reasons
    stay out, since run files are shared."""
    scale = definition.criteria[version.criterion].answer_scale
    role = definition.judges[version.judge].role
    for place, item in enumerate(candidate.items):
        answers = [grades.get((place, order), {}) for order in scale.orders]
        value = scale.merge_orders(answer.get("value") for answer in answers)
        if referred := any(answer.get("referred") for answer in answers):
            value, answers = by_people[place], [{}]
        number = answers[0].get("number")
        if number is None:
            number = float(scale.read([value])[1][0])
        input_key = input_hash(item.input)  # in a run, tasks that share an input are a family
        row: Row = {
            "task": item.fields["task"],
            "trial": item.fields["trial"],
            "criterion": version.criterion,
            "verdict": _run_verdict(scale, value, number),
            "status": trial_fault(item) or (None if value else "grader_error"),
            "judge": version.judge,
            "judge_version": version.id,
            "role": role,
            "rubric": version.rubric,
            "item_id": item.id,
            "family": item.family,
            "input": None if input_key is None else f"{input_key:016x}",
            "content": digest(item.input, item.output),
            "candidate": candidate.hash,
            "started": candidate.started.isoformat(),
            "rationale": answers[0].get("reason") if role == "development" else None,
        }
        if scale.ordered:
            row["judge_rating"] = number if value else None
        if scale.per_item:
            check = Check.of(item.fields)
            row |= {"item_id": item_id_of(item), "check": check.text, "points": check.points}
            row["verdict"] = CHECK_SCALES[check.is_penalty].said(value)
            item = item_of(item)
        if version.refers:
            row[VERDICT_BY] = BY_PEOPLE if referred else "judge"
        row |= {name: rule.value(item) for name in definition.strata if (rule := text_field(name))}
        yield row | _plain_fields(item, row)


def summary(version: JudgeVersion, rows: Sequence[Row], scale: Scale) -> CriterionGrades:
    """Trials are averaged within a task, and tasks are clustered by family or input. An agent's
    failure scores 0, and an invalid trial is left out."""
    scored = [row for row in rows if row["status"] in (None, "agent_failure")]
    trials = Counter(row["task"] for row in scored)
    inputs_vary = len({row["input"] for row in rows}) > 1
    score = clustered_share(
        [_points(row["verdict"]) for row in scored],
        np.array([_family(row, inputs_vary) for row in scored], dtype=np.uint64),
        [1 / trials[row["task"]] for row in scored],
    )
    return CriterionGrades(
        criterion=version.criterion,
        version=version.id,
        score=score if scored else Figure.undefined("no output has a verdict"),
        coverage=len(scored) / len(rows),
        units=Units.of(scale) if scale.ordered and not scale.passing else None,
        unresolved=sum(row["status"] == "grader_error" for row in rows),
    )


def _family(row: Row, inputs_vary: bool) -> int:
    family = row["family"] or (row["input"] if inputs_vary else None)
    return family_hash(str(row["task"]), str(family or ""))


def checklist_summary(version: JudgeVersion, rows: Sequence[Row]) -> CriterionGrades:
    """Each output scores its points earned over its points possible."""
    taken_out = (NOT_APPLICABLE, BY_PEOPLE)  # a judge's "not applicable" counts as "not met"
    asked = [row for row in rows if (row["verdict"], row.get(VERDICT_BY)) != taken_out]
    scored = [row for row in asked if row["status"] in (None, "agent_failure")]
    trials: dict[JsonValue, list[float]] = defaultdict(list)
    for (task, _), of_output in groupby(scored, itemgetter("task", "item_id")):
        checks = [(float(str(row["points"])), row["verdict"]) for row in of_output]
        weights, earned = score_weights([points for points, _ in checks]), 0.0
        for (points, verdict), (weight, deduction) in zip(checks, weights, strict=True):
            if verdict:
                earned += weight * ((verdict == "met") != (points < 0)) - deduction
        if any(points for points, _ in checks):
            trials[task].append(earned)
    inputs_vary = len({row["input"] for row in rows}) > 1
    families = {row["task"]: _family(row, inputs_vary) for row in scored}
    score = Figure.undefined("no output has a verdict")
    if trials:
        keys = np.array([families[task] for task in trials], dtype=np.uint64)
        score = mean_score([round(fmean(scores), 12) for scores in trials.values()], keys)
    return CriterionGrades(
        criterion=version.criterion,
        version=version.id,
        score=score,
        coverage=len(scored) / max(len(asked), 1),
        unresolved=sum(row["status"] == "grader_error" for row in rows),
    )


def _points(verdict: JsonValue) -> float:
    return verdict if isinstance(verdict, float) else _POINTS.get(str(verdict), 0.0)


def _run_verdict(scale: Scale, value: str | None, number: float) -> str | float | None:
    if value is None or scale.points is None:
        return None
    if scale.passing:
        return "pass" if scale.passes[scale.code(value)] else "fail"
    return float(scale.as_score(number))


def _plain_fields(item: Item, row: Row) -> dict[str, Any]:
    """The fields that go into the run, such as strata, the system and costs, but no evidence."""
    taken = {*map(column_key, row), *map(column_key, _LEFT_OUT)}
    return {
        name: shortened(value, _MAX_FIELD_LENGTH) if isinstance(value, str) else value
        for name, value in item.fields.items()
        if column_key(name) not in taken and not isinstance(value, dict | list)
    }


def check_destination(path: Path, outputs: Path) -> None:
    """Refuse a bad destination before any call is made."""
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
                write_run_csv(file, rows)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_run_csv(file: TextIO, rows: Sequence[Row]) -> None:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    write_csv(file, columns, ([row.get(name) for name in columns] for row in rows))
