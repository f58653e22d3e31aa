"""Read the checks that an item lists, and tell a checklist from a field of the same name."""

import json
import re
from collections.abc import Iterator, Mapping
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
ONE_CHECK = ("check", "points", "tags")
"""The columns of a table with a row for each item and check."""
_TEXTS = ("text", "criterion", "check")
LABEL_KEYS, VERDICT_KEYS = ("labels", "label", "human"), ("verdicts", "verdict", "judge")
KNOWN_KEYS = frozenset((*_TEXTS, "points", "tags", "id", "dropped", *LABEL_KEYS, *VERDICT_KEYS))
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


def text_in(entry: Entry) -> str:
    return next(filter(None, (text_of(entry.get(key)) for key in _TEXTS)), "")


def check_of(entry: Entry, origin: Origin) -> Check:
    if not (text := text_in(entry)):
        raise origin.error('a check has no text. Write it like {"text": "Cites a source"}.')
    points = number_of(entry["points"]) if text_of(entry.get("points")) else 1
    if points is None or not abs(points) < _MOST_POINTS:
        raise origin.error(
            f"the check {quoted(text)} has {quoted(entry['points'])} points. Write a number, "
            "such as 2 or -1.5."
        )
    written = entry.get("tags") or ""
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
    if options.scale or any(is_among(name, options.keep) for name in LISTS):
        return False
    return all(map(text_in, entries_of(fields) or [{}]))


def is_answered(fields: Mapping[str, object]) -> bool:
    """Whether an item's checks hold labels or verdicts."""
    return any(entry.keys() & {*LABEL_KEYS, *VERDICT_KEYS} for entry in entries_of(fields) or ())


def first_fields(table: Table) -> dict[str, object]:
    return dict(zip(table.columns, next(table.records(), (0, ()))[1], strict=False))


def has_row_per_check(table: Table, options: ReadOptions) -> bool:
    """A column `check` alone may be any field. Points, or ids that repeat, show that it is not."""
    if options.scale or is_among("check", options.keep) or not is_among("check", table.columns):
        return False
    if is_among("points", table.columns):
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
