"""What an uploaded file holds, and a guess at each column's role for the user to correct."""

from collections import Counter
from pathlib import Path

from judgeops.errors import shortened
from judgeops.files.answers import binary_answer, is_unresolved, pairwise_answer
from judgeops.files.cells import column_key, text_of
from judgeops.files.definitions import read_definition
from judgeops.files.options import DEFAULTS, ReadOptions
from judgeops.files.recognising import Kind, recognise
from judgeops.files.roles import Roles, find_roles
from judgeops.files.tables import Table
from judgeops.results import Result

_SAMPLE_ROWS, _COUNTED_ROWS, _SHOWN_VALUES, _LONGEST = 5, 2000, 6, 200
_HUMAN_WORDS = ("human", "rater", "annotator", "gold", "expert", "truth", "label")
_STRATUM_WORDS = ("type", "category", "topic", "domain", "language", "stratum", "subset")


class Column(Result):
    """`role` is id, input, output, output_b, reference, family, human, judge, reason, by or
    field. `values` are the commonest ones."""

    name: str
    role: str
    values: list[str]


class Preview(Result):
    kind: Kind
    rows: int
    columns: list[Column] = []
    sample: list[list[str]] = []
    notes: list[str] = []


def preview(path: Path, options: ReadOptions = DEFAULTS) -> Preview:
    found = recognise(path, options)
    if found.kind == "definition":
        return Preview(kind=found.kind, rows=len(read_definition(path).criteria))
    if found.tool_file is not None:
        items = [each.item for each in found.tool_file.outputs]
        return Preview(
            kind=found.kind,
            rows=len(items),
            columns=[Column(name=name, role=name, values=[]) for name in ("id", "input", "output")],
            sample=[[_short(p) for p in (i.id, i.input, i.output)] for i in items[:_SAMPLE_ROWS]],
            notes=found.tool_file.notes,
        )
    table = found.table
    counts: dict[str, Counter[str]] = {column: Counter() for column in table.columns}
    sample, rows = [], 0
    for rows, (_, cells) in enumerate(table.records(), start=1):
        if rows <= _SAMPLE_ROWS:
            sample.append([_short(cell) for cell in cells])
        for counter, cell in (
            zip(counts.values(), cells, strict=True) if rows <= _COUNTED_ROWS else ()
        ):
            counter[_short(cell)] += 1
    mappable = found.kind in ("table", "items")
    roles = _guessed(table, find_roles(table, options), counts) if mappable else {}
    columns = [
        Column(
            name=name,
            role=roles.get(name, "field"),
            values=[value for value, _ in counter.most_common(_SHOWN_VALUES) if value],
        )
        for name, counter in counts.items()
    ]
    kind = "table" if {"human", "judge"} & set(roles.values()) else found.kind
    return Preview(kind=kind, rows=rows, columns=columns, sample=sample, notes=table.notes)


def _guessed(table: Table, roles: Roles, counts: dict[str, Counter[str]]) -> dict[str, str]:
    """Bolder than an import would be, since the user sees these before anything is stored."""
    known = {column: part for part, column in roles.parts.items() if column}
    named = {"human": roles.humans, "judge": roles.judges, "reason": roles.reasons}
    for role, columns in (named | {"by": roles.strata}).items():
        known |= dict.fromkeys(columns.values(), role)
    for column in table.columns:
        key, answers = column_key(column), [v for v in counts[column] if not is_unresolved(v)]
        if column in known or len(answers) < 2:
            continue
        if all(map(binary_answer, answers)) or all(map(pairwise_answer, answers)):
            known[column] = "human" if any(word in key for word in _HUMAN_WORDS) else "judge"
        elif key.endswith(_STRATUM_WORDS) and len(answers) <= 50 and "by" not in known.values():
            known[column] = "by"
    return known


def _short(cell: object) -> str:
    text = text_of(cell)
    return shortened(text, _LONGEST)
