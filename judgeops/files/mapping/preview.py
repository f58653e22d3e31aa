"""Preview a file: its first rows, and each column's role for the user to confirm or correct."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from judgeops.errors import shortened
from judgeops.files.folder.definitions import read_definition
from judgeops.files.items import TEXTS
from judgeops.files.mapping.answers import binary_answer, is_unresolved, pairwise_answer
from judgeops.files.mapping.columns import ColumnMapping, likely_text_columns
from judgeops.files.mapping.repeated_rows import rater_column
from judgeops.files.options import DEFAULTS, ReadOptions
from judgeops.files.recognising import Kind, Recognised
from judgeops.files.table.cells import column_key, text_of
from judgeops.results import Result

_SHOWN_ROWS = 5
_SHOWN_LENGTH = 200
_SAMPLED_ROWS = 2000
_MOST_STRATA = 50
_HUMAN_WORDS = ("human", "rater", "annotator", "gold", "expert", "truth", "label")
_STRATUM_WORDS = ("type", "category", "topic", "domain", "language", "stratum", "subset")


class Column(Result):
    """`role` is one of an item's `PARTS`, or human, judge, rater, reason, score, note, left_out,
    by, criterion or field."""

    name: str
    role: str


class Preview(Result):
    """`tool` describes another tool's file, and `is_run` is as in its `Importer`."""

    kind: Kind
    tool: str = ""
    is_run: bool = False
    rows: int
    columns: list[Column] = []
    sample: list[list[str]] = []
    notes: list[str] = []


def preview(path: Path, options: ReadOptions = DEFAULTS) -> Preview:
    source = Recognised(path, options)
    if source.kind == "definition":
        return Preview(kind=source.kind, rows=len(read_definition(path).criteria))
    if source.importer and source.tool_file:
        parts, outputs = ("id", *TEXTS), source.tool_file.outputs
        return Preview(
            kind=source.kind,
            tool=source.importer.description,
            is_run=source.importer.is_run,
            rows=len(outputs),
            columns=[Column(name=part, role=part) for part in parts],
            sample=[
                [_short(getattr(o.item, part)) for part in parts] for o in outputs[:_SHOWN_ROWS]
            ],
            notes=source.tool_file.notes,
        )
    table, kind, roles = source.table, source.kind, {}
    records = table.records()
    sample = [list(map(_short, cells)) for _, cells in islice(records, _SAMPLED_ROWS)]
    if kind in ("table", "items"):
        mapping = _suggested(source.mapping, sample)
        roles = _roles(mapping)
        if not mapping.is_items_file():
            kind = "table"
    return Preview(
        kind=kind,
        rows=len(sample) + sum(1 for _ in records),
        columns=[Column(name=name, role=roles.get(name, "field")) for name in table.columns],
        sample=sample[:_SHOWN_ROWS],
        notes=table.notes,
    )


def _suggested(mapping: ColumnMapping, sample: list[list[str]]) -> ColumnMapping:
    """The mapping under the options that the user would probably give. Only a preview may guess,
    because the user sees it before anything is stored."""
    table = mapping.table
    if rater := rater_column(mapping):
        others = [column for column in mapping.humans.values() if column != rater]
        if human := others[0] if others else table.column("label"):
            mapping = mapping.with_options({"rater": rater, "human": (human,)})
    humans, judges, strata = list(mapping.humans.values()), list(mapping.judges.values()), []
    for column in mapping.unassigned():
        key, at = column_key(column), table.index[column]
        answers = {row[at] for row in sample if not is_unresolved(row[at])}
        if len(answers) < 2 or key.removesuffix("score") in map(column_key, judges):
            continue
        if all(map(binary_answer, answers)) or all(map(pairwise_answer, answers)):
            if not any(word in key for word in _HUMAN_WORDS):
                judges.append(column)
            elif not mapping.rater:
                humans.append(column)
        elif key.endswith(_STRATUM_WORDS) and len(answers) <= _MOST_STRATA:
            strata.append(column)
    guesses = {"human": humans, "judge": judges, "by": strata[:1]}
    mapping = mapping.with_options({role: tuple(names) for role, names in guesses.items() if names})
    missing = [part for part in TEXTS if not mapping.parts[part]]
    return mapping.with_options(likely_text_columns(table, missing, mapping.unassigned()))


def _roles(mapping: ColumnMapping) -> dict[str | None, str]:
    """Each column's role. Of a column's two roles, the later one here is shown."""
    columns: dict[str, Iterable[str | None]] = {
        "left_out": mapping.left_out,
        **{part: [column] for part, column in mapping.parts.items()},
        "rater": [mapping.rater],
        "human": mapping.humans.values(),
        "judge": mapping.judges.values(),
        "by": mapping.strata.values(),
        "criterion": [mapping.criterion],
        "reason": mapping.reasons.values(),
        "score": mapping.scores.values(),
        "note": mapping.notes.values(),
    }
    return {column: role for role, names in columns.items() for column in names}


def _short(cell: object) -> str:
    return shortened(text_of(cell), _SHOWN_LENGTH)
