"""Label Studio's exports: the full JSON, JSON-MIN and CSV."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from judgeops import size_limits
from judgeops.errors import InputError, listed, quoted
from judgeops.files.importers.tool_file import (
    GradedOutput,
    Importer,
    Stars,
    ToolAnswer,
    ToolFile,
    ToolJson,
)
from judgeops.files.items import PARTS, ContentIds, ItemColumns, check_size, find_parts
from judgeops.files.mapping.answers import binary_answer, pairwise_answer
from judgeops.files.options import InputFile, ReadOptions
from judgeops.files.table.cells import number_of, text_of, time_of
from judgeops.files.table.datafile import embedded_json
from judgeops.files.table.reading import Row, Table, objects_table
from judgeops.model.records import Item, LabelKind
from judgeops.validation import validated

_ByTask = list[list[ToolAnswer]]

_FLAT_COLUMNS = ("id", "annotation_id", "annotator")
_BOOKKEEPING = (*_FLAT_COLUMNS, "created_at", "updated_at", "lead_time")
_SIDES = {"left": "a", "right": "b", "none": "tie"}
_PAIR_MARKS = (("1", "2"), ("a", "b"), ("left", "right"))
_NOTES = ("note", "notes", "comment", "comments", "reason", "explanation")


class _Result(ToolJson):
    from_name: str = ""
    type: str = ""
    value: dict[str, Any] = {}
    origin: str | None = None


class _Prediction(ToolJson):
    id: str | None = None
    model_version: str | None = None
    score: float | None = None
    result: list[_Result] = []


class _Annotation(ToolJson):
    completed_by: str | dict[str, Any] | None = None
    was_cancelled: bool = False
    ground_truth: bool = False
    lead_time: Any = None
    updated_at: str | None = None
    parent_prediction: str | None = None
    prediction: _Prediction | None = None
    result: list[_Result] = []


class _Task(ToolJson):
    data: dict[str, Any]
    annotations: list[_Annotation] = []
    predictions: list[str | _Prediction] = []
    drafts: list[Any] = []


def _is_full_export(source: InputFile) -> bool:
    match source.file.document if source.file.format == "json" else None:
        case [{"data": dict(), "annotations": _}, *_]:
            return True
    return False


def _recognises(source: InputFile) -> bool:
    return _is_full_export(source) or all(map(source.table.column, _FLAT_COLUMNS))


def _read(source: InputFile) -> ToolFile:
    if not _is_full_export(source):
        return _read_flat_export(source.table, source.options)
    name, document = source.file.name, source.file.document
    tasks = [validated(_Task, task, f"{name}, row {at}") for at, task in enumerate(document, 1)]
    left_out: Counter[str] = Counter()
    annotated = [
        [label for annotation in task.annotations for label in _labels(annotation, left_out)]
        for task in tasks
    ]
    predicted = [_verdicts(task, left_out) for task in tasks]
    left_out["drafts"] = sum(len(task.drafts) for task in tasks)
    file = _file(name, [task.data for task in tasks], annotated, predicted, source.options)
    file.notes += [f"Left out {what}: {count:,}." for what, count in left_out.items() if count]
    if assisted := sum(label.kind == "assisted" for labels in annotated for label in labels):
        file.notes.append(f"{assisted:,} labels began as a prediction, and cannot certify a judge.")
    return file


IMPORTER = Importer("a Label Studio export", _recognises, _read)


def _read_flat_export(table: Table, options: ReadOptions) -> ToolFile:
    """CSV and JSON-MIN have a row for each annotation, and do not mark the columns of answers."""
    tasks: dict[str, list[Row]] = {}
    task_id = table.require("id")
    for row in table:
        tasks.setdefault(row.text(task_id), []).append(row)
    columns = [c for c in table.columns if c not in map(table.column, _BOOKKEEPING)]
    controls, note_columns = _controls(table, columns, list(tasks.values()), options)
    fields = [column for column in columns if column not in (*controls, *note_columns)]
    data = [{column: rows[0].value(column) for column in fields} for rows in tasks.values()]
    annotator, updated, lead_time = map(table.column, ("annotator", "updated_at", "lead_time"))

    def labels(row: Row) -> Iterator[ToolAnswer]:
        for column in controls:
            if (value := _flat_value(row.value(column))) not in (None, ""):
                note = "\n".join(filter(None, map(row.text, note_columns)))
                rater = _rater(row.value(annotator))
                seconds, time = row.number(lead_time), row.time(updated)
                yield ToolAnswer(column, rater, value, text=note, seconds=seconds, time=time)

    annotated = [[label for row in rows for label in labels(row)] for rows in tasks.values()]
    file = _file(table.name, data, annotated, [[] for _ in data], options)
    for graded, rows in zip(file.outputs, tasks.values(), strict=True):
        graded.item.origin = rows[0].origin
    note = f"Read {listed(controls)} as the raters' answers. To choose other columns, use --human."
    file.notes += [*table.notes, note]
    return file


def _file(
    name: str, data: list[dict[str, Any]], labels: _ByTask, verdicts: _ByTask, options: ReadOptions
) -> ToolFile:
    """Label Studio renumbers tasks on import, so an item's id comes from the task's own data. It
    is the same whichever keys the options name, so that no task joins a set twice."""
    table = objects_table([row or {"input": ""} for row in data], name)
    usual = find_parts(table) | {"id": table.column("item_id", "id")}
    usual["output"] = usual["output"] or table.column("text")
    stated = usual | {part: table.require(key) for part in PARTS if (key := options.column(part))}
    stated |= {part: None for part in PARTS if options.lacks(part)}
    file, parts = ToolFile(name, []), dict(stated)
    values = {text_of(answer.value) for answers in (*labels, *verdicts) for answer in answers}
    compares = {"a", "b"} & set(map(pairwise_answer, values))
    if compares and not (parts["output_b"] or options.output) and (pair := _pair(table)):
        parts["output"], parts["output_b"] = pair
        file.notes.append(
            f"Read {quoted(pair[0])} as the first (left) output and {quoted(pair[1])} as the "
            "second. If Label Studio swapped them, give --output and --output-b."
        )
    if not (parts["output"] or options.lacks("output")):
        file.no_output_error = (
            f"{name}: the export does not say which key holds what the raters graded. Name it "
            f"with --output. Its tasks have: {listed(table.columns)}."
        )
    ids = _ids(table, usual | {"id": stated["id"]})
    former_ids = ids if stated == usual else _ids(table, stated)
    for at, item in enumerate(_items(table, parts)):
        labels[at].sort(key=lambda label: label.time or datetime.min.replace(tzinfo=UTC))
        item.id, item.derived_id = ids[at], not item.id
        graded = GradedOutput(check_size(item), verdicts[at], labels[at], family_stated=True)
        graded.former_ids = (former_ids[at],)
        file.outputs.append(graded)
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


def _items(table: Table, parts: Mapping[str, str | None]) -> Iterator[Item]:
    layout = ItemColumns(table.columns, parts, typed=False)
    return (layout.item(row.cells, row.origin) for row in table)


def _ids(table: Table, parts: Mapping[str, str | None]) -> list[str]:
    content_ids = ContentIds()
    return [item.id or content_ids.of(item) for item in _items(table, parts)]


def _labels(annotation: _Annotation, left_out: Counter[str]) -> list[ToolAnswer]:
    if annotation.was_cancelled:
        left_out["skipped annotations"] += 1
        return []
    kind: LabelKind = "adjudication" if annotation.ground_truth else "rating"
    prefilled = any((result.origin or "").startswith("prediction") for result in annotation.result)
    if annotation.parent_prediction or prefilled:
        kind = "assisted"
    answers = _answers(annotation.result, _rater(annotation.completed_by), left_out)
    seconds, time = number_of(annotation.lead_time), time_of(annotation.updated_at)
    return [replace(answer, kind=kind, seconds=seconds, time=time) for answer in answers]


def _verdicts(task: _Task, left_out: Counter[str]) -> list[ToolAnswer]:
    """An export may list a prediction by id only, and give it in full with an annotation."""
    by_id = {a.prediction.id: a.prediction for a in task.annotations if a.prediction}
    latest = {}
    for entry in task.predictions:
        prediction = by_id.get(entry) if isinstance(entry, str) else entry
        if prediction is None:
            left_out["predictions that the export lists only by id"] += 1
            continue
        for answer in _answers(prediction.result, prediction.model_version or "model", left_out):
            answer.score = number_of(prediction.score)
            latest[answer.criterion, answer.author] = answer
    return list(latest.values())


def _answers(results: list[_Result], author: str, left_out: Counter[str]) -> list[ToolAnswer]:
    text_areas = [result.value.get("text") for result in results if result.type == "textarea"]
    text = "\n".join(
        text_of(line) for lines in text_areas if isinstance(lines, list) for line in lines
    )
    answers = []
    for result in results:
        if (value := _value(result.value)) is not None and "start" not in result.value:
            answers.append(ToolAnswer(result.from_name or "answer", author, value, text=text))
        elif result.type != "textarea":
            left_out["results that are not one choice, rating or number"] += 1
    return answers


def _value(value: Mapping[str, Any]) -> Any:
    choices = value.get("choices")
    if isinstance(choices, list) and choices:
        return "+".join(sorted(map(text_of, choices)))
    if "selected" in value:
        return _SIDES.get(text_of(value["selected"]), value["selected"])
    stars = number_of(value.get("rating"))
    if not stars:
        return value.get("number")
    return Stars(stars) if stars.is_integer() else stars


def _flat_value(cell: Any) -> Any:
    """A single choice is plain text. Every other answer keeps its JSON form."""
    cell = embedded_json(cell)
    if isinstance(cell, list) and len(cell) == 1:
        cell = cell[0]
    return _value(cell) if isinstance(cell, dict) else text_of(cell)


def _controls(
    table: Table, columns: list[str], tasks: list[list[Row]], options: ReadOptions
) -> tuple[list[str], list[str]]:
    """The columns of answers, and of raters' notes. A task's data is the same in all its rows,
    and is filled in even when nobody annotated it."""
    annotation = table.require("annotation_id")
    rows = [row for task in tasks for row in task]
    values = {c: {text_of(_flat_value(row.value(c))) for row in rows} - {""} for c in columns}
    varying = [c for c in columns if any(len({row.text(c) for row in task}) > 1 for task in tasks)]
    note_columns = [
        c for c in varying if c.lower() in _NOTES or len(values[c]) > size_limits.SCALE_VALUES
    ]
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
    controls = [column for column in varying if column not in note_columns]
    if not controls and len(likely) != 1:
        raise InputError(
            f"{table.name}: this Label Studio export does not say which column holds the raters' "
            f"answers. Name it with --human, or export the full JSON. It has: {listed(columns)}."
        )
    return controls or likely, note_columns


def _rater(author: Any) -> str:
    if isinstance(author, dict):
        author = author.get("email") or author.get("id")
    if (number := number_of(text_of(author))) is not None:
        return f"annotator-{number:.0f}"
    return text_of(author) or "annotator"
