"""Read the checks that an item lists, and tell a checklist from a field of the same name."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from judgeops import size_limits
from judgeops.errors import quoted
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import is_among, number_of, text_of
from judgeops.files.table.reading import Table
from judgeops.model.checks import TAG_SEPARATOR, Check
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.evidence import fields_in_prompts
from judgeops.model.records import Origin, field_value
from judgeops.model.scales import Checklist

LISTS: tuple[str, ...] = ("checks", "rubrics")
ONE_CHECK = {
    "check": ("check",),
    "points": ("points", "weight"),
    "tags": ("tags", "tag"),
    "id": ("check_id",),
}
"""The parts of a check, and their usual columns in a table with a row for each item and check."""
_TEXTS = ("text", "criterion", "check", "assertion", "description")
LABEL_KEYS, VERDICT_KEYS = ("labels", "label", "human"), ("verdicts", "verdict", "judge")
KNOWN_KEYS = frozenset(
    (*_TEXTS, *ONE_CHECK["points"], *ONE_CHECK["tags"], "id", "dropped", *LABEL_KEYS, *VERDICT_KEYS)
)
_MOST_POINTS = 1e9

Entry = dict[str, Any]


def entries_of(fields: Mapping[str, object]) -> list[Entry] | None:
    """An item's list of checks, each as an object. None if it has no such list."""
    value = next(filter(None, (field_value(fields, name) for name in LISTS)), None)
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return None
    if not (value and isinstance(value, list) and all(isinstance(v, str | dict) for v in value)):
        return None
    return [{"text": entry} if isinstance(entry, str) else entry for entry in value]


def entry_of_row(fields: Mapping[str, object]) -> Entry | None:
    """The one check of a table's row. None if it has none."""
    entry = {part: _first(fields, names) for part, names in ONE_CHECK.items()}
    return entry if entry["check"] is not None else None


def _first(values: Mapping[str, object], names: Iterable[str]) -> object:
    return next((it for name in names if text_of(it := field_value(values, name))), None)


def text_in(entry: Entry) -> str:
    return text_of(_first(entry, _TEXTS))


def check_of(entry: Entry, origin: Origin) -> Check:
    if not (text := text_in(entry)):
        raise origin.error('a check has no text. Write it like {"text": "Cites a source"}.')
    stated = _first(entry, ONE_CHECK["points"])
    points = 1 if stated is None else number_of(stated)
    if points is None or not abs(points) < _MOST_POINTS:
        raise origin.error(
            f"the check {quoted(text)} has {quoted(text_of(stated))} points. Write a number, "
            "such as 2 or -1.5."
        )
    written = _first(entry, ONE_CHECK["tags"]) or ""
    if not isinstance(written, list):  # a cell may hold a list as JSON or as Python writes it
        written = [tag.strip("[]\"' ") for tag in text_of(written).split(",")]
    tags = {" ".join(tag.split()) for each in written for tag in re.split("[,;]", text_of(each))}
    if len(TAG_SEPARATOR.join(tags)) > size_limits.NAME_LENGTH:
        raise origin.error(
            f"the tags of the check {quoted(text)} are longer than the limit of "
            f"{size_limits.NAME_LENGTH} characters together. Shorten them."
        )
    points = int(points) if points % 1 == 0 else points
    name, dropped = text_of(entry.get("id")), entry.get("dropped") is True
    return Check(text, points, tuple(sorted(tags - {""})), name, dropped)


def answers_in(entry: Entry, keys: tuple[str, ...]) -> Iterator[tuple[str, object]]:
    """Each author and answer under `keys`. An answer alone is by "human" or by "judge"."""
    for key in keys:
        if isinstance(answers := entry.get(key), dict):
            yield from answers.items()
        elif key in entry:
            yield keys[-1], answers


def lists_checks(fields: Mapping[str, object], options: ReadOptions) -> bool:
    """Whether these fields of a file's first item make the file one of checklists."""
    if _ruled_out(options, LISTS):
        return False
    return all(map(text_in, entries_of(fields) or [{}]))


def _ruled_out(options: ReadOptions, columns: Iterable[str]) -> bool:
    is_kept = any(is_among(name, options.keep) for name in columns)
    return is_kept or bool(options.scale) or options.lacks("checks")


def check_columns(table: Table, options: ReadOptions) -> dict[str, str]:
    """The columns that hold a checklist, by their usual names: "checks" for lists, or "check" and
    the other parts of `ONE_CHECK`. It is empty if the table has neither."""
    stated = options.column("checks")
    column = table.require(stated) if stated else table.column(*LISTS, "check")
    if column is None:
        return {}
    if entries_of({"checks": first_fields(table).get(column)}) or is_among(column, LISTS):
        return {"checks": column}
    parts = {names[0]: table.column(*names) for names in ONE_CHECK.values()} | {"check": column}
    if points := options.column("points"):
        parts["points"] = table.require(points)
    return {name: column for name, column in parts.items() if column}


def naming_column(table: Table, options: ReadOptions) -> str | None:
    """The column that says which check a label or a verdict is about."""
    stated = options.column("checks")
    return table.column(*filter(None, [stated]), "check", "check_id")


def holds_answers(table: Table, options: ReadOptions) -> bool:
    """Whether any item's listed checks hold labels or verdicts."""
    column = check_columns(table, options).get("checks")
    lists = (entries_of({"checks": row.value(column)}) or () for row in (table if column else ()))
    return any(entry.keys() & {*LABEL_KEYS, *VERDICT_KEYS} for it in lists for entry in it)


def first_fields(table: Table) -> dict[str, object]:
    return dict(zip(table.columns, next(table.records(), (0, ()))[1], strict=False))


def has_row_per_check(table: Table, options: ReadOptions) -> bool:
    """A column `check` alone may be any field. Points, or ids that repeat, show that it is not."""
    if _ruled_out(options, ["check"]) or not is_among("check", table.columns):
        return False
    if is_among("points", table.columns) or options.column("points"):
        return True
    id_column = table.column(options.column("id") or "id", "item_id")
    first_check: dict[str, str] = {}
    texts = ((row.text(id_column), row.text(table.column("check"))) for row in table)
    return bool(id_column) and any(first_check.setdefault(key, text) != text for key, text in texts)


def as_checklist(definition: SetDefinition) -> SetDefinition:
    """The definition with its only pass-or-fail criterion asked of each check. It stays as it is
    if raters or judges are shown the lists as a field."""
    (name, criterion), *others = definition.criteria.items()
    shown = {*criterion.show, *fields_in_prompts(definition)}
    if others or not criterion.answer_scale.pass_fail or shown.intersection(LISTS):
        return definition
    checklist = Criterion(**dict(criterion) | {"scale": Checklist.name})
    return definition.model_copy(update={"criteria": {name: checklist}})
