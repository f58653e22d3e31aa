"""Label Studio's exports: the full JSON, JSON-MIN and CSV."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from judgeops import size_limits
from judgeops.errors import InputError, listed, quoted
from judgeops.files.importers.graded import Foreign, GradedOutput, Stars, ToolAnswer, ToolFile
from judgeops.files.items import PARTS, ContentIds, ItemColumns, check_size
from judgeops.files.mapping.answers import binary_answer, pairwise_answer
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import number_of, text_of, time_of
from judgeops.files.table.datafile import parse_json
from judgeops.files.table.reading import Row, Table, objects_table
from judgeops.model.records import Item, LabelKind, Origin
from judgeops.validation import validated

_BOOKKEEPING = ("id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time")
_SIDES = {"left": "a", "right": "b", "none": "tie"}
_PAIR_MARKS = (("1", "2"), ("a", "b"), ("left", "right"))
_NOTES = ("note", "notes", "comment", "comments", "reason", "explanation")


class _Result(Foreign):
    from_name: str = ""
    type: str = ""
    value: dict[str, Any] = {}
    origin: str | None = None


class _Prediction(Foreign):
    id: str | None = None
    model_version: str | None = None
    score: float | None = None
    result: list[_Result] = []


class _Annotation(Foreign):
    completed_by: str | dict[str, Any] | None = None
    was_cancelled: bool = False
    ground_truth: bool = False
    lead_time: Any = None
    updated_at: str | None = None
    parent_prediction: str | None = None
    prediction: _Prediction | None = None
    result: list[_Result] = []


class _Task(Foreign):
    data: dict[str, Any]
    annotations: list[_Annotation] = []
    predictions: list[str | _Prediction] = []
    drafts: list[Any] = []


def is_full_export(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else None
    return (
        isinstance(first, dict) and isinstance(first.get("data"), dict) and "annotations" in first
    )


def is_flat_export(table: Table) -> bool:
    return all(table.column(name) for name in ("id", "annotation_id", "annotator"))


def read_full_export(name: str, document: list[Any], options: ReadOptions) -> ToolFile:
    tasks = [validated(_Task, task, f"{name}, row {at}") for at, task in enumerate(document, 1)]
    left_out: Counter[str] = Counter()
    annotated = [
        _in_order([label for one in task.annotations for label in _labels(one, left_out)])
        for task in tasks
    ]
    predicted = [_verdicts(task, left_out) for task in tasks]
    left_out["drafts"] = sum(len(task.drafts) for task in tasks)
    file = _file(name, [task.data for task in tasks], annotated, predicted, options)
    file.notes += [f"Left out {what}: {count:,}." for what, count in left_out.items() if count]
    if assisted := sum(label.kind == "assisted" for labels in annotated for label in labels):
        file.notes.append(f"{assisted:,} labels began as a prediction, and cannot certify a judge.")
    return file


def read_flat_export(table: Table, options: ReadOptions) -> ToolFile:
    """A row for each annotation, in which the task's data and the answers look alike."""
    tasks: dict[str, list[Row]] = {}
    task_id = table.require("id")
    for row in table:
        tasks.setdefault(row.text(task_id), []).append(row)
    own = [c for c in table.columns if c not in map(table.column, _BOOKKEEPING)]
    controls, texts = _controls(table, own, list(tasks.values()), options)
    fields = [column for column in own if column not in (*controls, *texts)]
    data = [{column: rows[0].value(column) for column in fields} for rows in tasks.values()]
    annotator, updated, lead_time = map(table.column, ("annotator", "updated_at", "lead_time"))
    annotated = []
    for rows in tasks.values():
        labels = [
            ToolAnswer(
                *(column, _rater(row.value(annotator)), value),
                text="\n".join(filter(None, map(row.text, texts))),
                seconds=row.number(lead_time),
                time=row.time(updated),
            )
            for row in rows
            for column in controls
            if (value := _flat_value(row.value(column))) not in (None, "")
        ]
        annotated.append(_in_order(labels))
    file = _file(table.name, data, annotated, [[] for _ in data], options)
    for graded, rows in zip(file.outputs, tasks.values(), strict=True):
        graded.item.origin = rows[0].origin
    note = f"Read {listed(controls)} as the raters' answers. To choose other columns, use --human."
    file.notes += [*table.notes, note]
    return file


def _file(
    name: str,
    data: list[dict[str, Any]],
    labels: list[list[ToolAnswer]],
    verdicts: list[list[ToolAnswer]],
    options: ReadOptions,
) -> ToolFile:
    """Label Studio renumbers tasks on import, so an item's id comes from the task's own data. It
    is the same whichever keys the options name, so that no task joins a set twice."""
    table = objects_table(name, [row or {"input": ""} for row in data])
    usual = {part: table.column(*names) for part, names in PARTS.items()}
    usual |= {
        "id": table.column("item_id", "id"),
        "output": usual["output"] or table.column("text"),
    }
    stated = usual | {part: table.require(key) for part in PARTS if (key := options.column(part))}
    stated |= {part: None for part in PARTS if options.lacks(part)}
    file, parts = ToolFile(name, [], []), dict(stated)
    values = {text_of(answer.value) for answers in (*labels, *verdicts) for answer in answers}
    compares = {"a", "b"} & set(map(pairwise_answer, values))
    if compares and not (parts["output_b"] or options.output) and (pair := _pair(table)):
        parts["output"], parts["output_b"] = pair
        file.notes.append(
            f"Read {quoted(pair[0])} as the first (left) output and {quoted(pair[1])} as the "
            "second. If Label Studio showed them otherwise, give --output and --output-b."
        )
    if not (parts["output"] or options.lacks("output")):
        file.no_output = (
            f"{name}: the export does not say which key holds what the raters graded. Name it "
            f"with --output. Its tasks have: {listed(table.columns)}."
        )
    items, ids = _items(table, parts), _ids(table, usual | {"id": stated["id"]})
    former_ids = ids if stated == usual else _ids(table, stated)
    for item, item_id, former_id, *answers in zip(
        items, ids, former_ids, verdicts, labels, strict=True
    ):
        item.id, item.derived_id = item_id, not item.id
        file.outputs.append(
            GradedOutput(
                check_size(item),
                answers[0],
                answers[1],
                former_ids=(former_id,),
                family_stated=True,
            )
        )
    return file


def _pair(table: Table) -> tuple[str, str] | None:
    """The only two keys that are named like `answer1` and `answer2`."""
    pairs = [
        (column, second)
        for column in table.columns
        for first_mark, second_mark in _PAIR_MARKS
        if (match := re.fullmatch(rf"(?i)(.*[\W_]|.*(?=\d)|){first_mark}", column))
        and (second := table.column(match[1] + second_mark))
    ]
    return pairs[0] if len(pairs) == 1 else None


def _items(table: Table, parts: Mapping[str, str | None]) -> list[Item]:
    layout = ItemColumns(table.columns, parts, typed=False)
    return [layout.item(cells, Origin(table.name, number)) for number, cells in table.records()]


def _ids(table: Table, parts: Mapping[str, str | None]) -> list[str]:
    made_up = ContentIds()
    return [item.id or made_up.of(item) for item in _items(table, parts)]


def _labels(annotation: _Annotation, left_out: Counter[str]) -> list[ToolAnswer]:
    if annotation.was_cancelled:
        left_out["skipped annotations"] += 1
        return []
    kind: LabelKind = "adjudication" if annotation.ground_truth else "rating"
    prefilled = any((result.origin or "").startswith("prediction") for result in annotation.result)
    if annotation.parent_prediction or prefilled:
        kind = "assisted"
    answers = _answers(annotation.result, _rater(annotation.completed_by), left_out)
    for answer in answers:
        answer.kind = kind
        answer.seconds, answer.time = (
            number_of(annotation.lead_time),
            time_of(annotation.updated_at),
        )
    return answers


def _verdicts(task: _Task, left_out: Counter[str]) -> list[ToolAnswer]:
    """An export may list a prediction by id only, and spell it out beside an annotation."""
    beside = {each.prediction.id: each.prediction for each in task.annotations if each.prediction}
    latest = {}
    for listed_one in task.predictions:
        prediction = beside.get(listed_one) if isinstance(listed_one, str) else listed_one
        if prediction is None:
            left_out["predictions that the export lists only by id"] += 1
            continue
        for answer in _answers(prediction.result, prediction.model_version or "model", left_out):
            answer.score = number_of(prediction.score)
            latest[answer.criterion, answer.who] = answer
    return list(latest.values())


def _answers(results: list[_Result], who: str, left_out: Counter[str]) -> list[ToolAnswer]:
    written = [each.value.get("text") for each in results if each.type == "textarea"]
    text = "\n".join(
        text_of(line) for lines in written if isinstance(lines, list) for line in lines
    )
    answers = []
    for each in results:
        if (value := _value(each.value)) is not None and "start" not in each.value:
            answers.append(ToolAnswer(each.from_name or "answer", who, value, text=text))
        elif each.type != "textarea":
            left_out["results that are not one choice, rating or number"] += 1
    return answers


def _value(value: Mapping[str, Any]) -> Any:
    choices = value.get("choices")
    if isinstance(choices, list) and choices:
        return "+".join(sorted(map(text_of, choices)))
    if "selected" in value:
        return _SIDES.get(text_of(value["selected"]), value["selected"])
    stars = number_of(value.get("rating"))
    return Stars(stars) if stars and stars.is_integer() else stars or value.get("number")


def _flat_value(cell: Any) -> Any:
    """A single choice is plain text. Every other answer keeps its JSON form."""
    if isinstance(cell, str) and cell.lstrip()[:1] in ("[", "{"):
        with suppress(InputError):
            cell = parse_json(cell, "")
    if isinstance(cell, list) and len(cell) == 1:
        cell = cell[0]
    return _value(cell) if isinstance(cell, dict) else text_of(cell)


def _controls(
    table: Table, columns: list[str], tasks: list[list[Row]], options: ReadOptions
) -> tuple[list[str], list[str]]:
    """The columns of answers, and of raters' notes. A task's data is the same in all its rows,
    and stands there even when nobody annotated it."""
    annotation = table.require("annotation_id")
    rows = [row for task in tasks for row in task]
    values = {c: {text_of(_flat_value(row.value(c))) for row in rows} - {""} for c in columns}
    varying = [c for c in columns if any(len({row.text(c) for row in task}) > 1 for task in tasks)]
    texts = [c for c in varying if c.lower() in _NOTES or len(values[c]) > size_limits.SCALE_VALUES]
    if options.human:
        named = [table.require(name) for name in options.human]
        return named, [column for column in varying if column not in named]
    likely = [
        column
        for column in columns
        if values[column]
        and all(map(binary_answer, values[column]))
        and not any(row.text(column) for row in rows if not row.text(annotation))
    ]
    controls = [column for column in varying if column not in texts]
    if not controls and len(likely) != 1:
        raise InputError(
            f"{table.name}: this Label Studio export does not say which column holds the raters' "
            f"answers. Name it with --human, or export the full JSON. It has: {listed(columns)}."
        )
    return controls or likely, texts


def _rater(who: Any) -> str:
    name = text_of(who.get("email") or who.get("id") if isinstance(who, dict) else who)
    number = number_of(name)
    return name or "annotator" if number is None else f"annotator-{number:.0f}"


def _in_order(labels: list[ToolAnswer]) -> list[ToolAnswer]:
    return sorted(labels, key=lambda label: label.time or datetime.min.replace(tzinfo=UTC))
