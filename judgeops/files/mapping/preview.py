"""What an uploaded file holds, and a guess at each column's role for the user to correct."""

from collections import Counter
from pathlib import Path

from judgeops.errors import shortened
from judgeops.files.folder.definitions import read_definition
from judgeops.files.items import TEXTS, find_parts
from judgeops.files.mapping.answers import binary_answer, is_unresolved, pairwise_answer
from judgeops.files.mapping.columns import find_roles
from judgeops.files.mapping.rater_rows import rater_column
from judgeops.files.mapping.text_columns import likely_columns
from judgeops.files.options import DEFAULTS, ReadOptions
from judgeops.files.recognising import Kind, Recognised
from judgeops.files.table.cells import column_key, text_of
from judgeops.files.table.reading import Table
from judgeops.results import Result

_SAMPLE_ROWS, _COUNTED_ROWS, _SHOWN_VALUES, _LONGEST = 5, 2000, 6, 200
_HUMAN_WORDS = ("human", "rater", "annotator", "gold", "expert", "truth", "label")
_STRATUM_WORDS = ("type", "category", "topic", "domain", "language", "stratum", "subset")


class Column(Result):
    """`role` is id, input, output, output_b, reference, family, human, judge, rater, reason,
    score, note, left_out, by or field. `values` are the commonest ones."""

    name: str
    role: str
    values: list[str]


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
    found = Recognised(path, options)
    if found.kind == "definition":
        return Preview(kind=found.kind, rows=len(read_definition(path).criteria))
    if found.importer and found.tool_file:
        items = [each.item for each in found.tool_file.outputs]
        return Preview(
            kind=found.kind,
            tool=found.importer.description,
            is_run=found.importer.is_run,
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
    roles = _guessed(table, options, counts) if mappable else {}
    columns = [
        Column(
            name=name,
            role=roles.get(name, "field"),
            values=[value for value, _ in counter.most_common(_SHOWN_VALUES) if value],
        )
        for name, counter in counts.items()
    ]
    usual = find_parts(table) if mappable else {}
    unusual = {"human", "judge", *(part for part in TEXTS if not usual.get(part))}
    kind = "table" if unusual & set(roles.values()) else found.kind
    return Preview(kind=kind, rows=rows, columns=columns, sample=sample, notes=table.notes)


def _guessed(table: Table, options: ReadOptions, counts: dict[str, Counter[str]]) -> dict[str, str]:
    """Each column's role. This guesses the options that a user would give, since they see the
    result before anything is stored. `find_roles` then decides, as it does for an import."""
    roles = find_roles(table, options)
    if rater := rater_column(table, roles):
        humans = [c for c in roles.humans.values() if c != rater] or [table.column("label") or ""]
        if humans[0]:
            options = options.model_copy(update={"rater": rater, "human": tuple(humans)})
            roles = find_roles(table, options)
    guessed = {"human": [*roles.humans.values()], "judge": [*roles.judges.values()], "by": []}
    for column in roles.unassigned(table):
        key, answers = column_key(column), [v for v in counts[column] if not is_unresolved(v)]
        if len(answers) < 2 or key.removesuffix("score") in map(column_key, guessed["judge"]):
            continue
        if all(map(binary_answer, answers)) or all(map(pairwise_answer, answers)):
            if not any(word in key for word in _HUMAN_WORDS):
                guessed["judge"].append(column)
            elif not roles.rater:
                guessed["human"].append(column)
        elif key.endswith(_STRATUM_WORDS) and len(answers) <= 50 and not guessed["by"]:
            guessed["by"].append(column)
    stated = {role: tuple(columns) for role, columns in guessed.items() if columns}
    options = options.model_copy(update=stated)
    roles = find_roles(table, options)
    missing = [part for part in TEXTS if not roles.parts[part]]
    texts = likely_columns(table, missing, roles.unassigned(table))
    roles = find_roles(table, options.model_copy(update=texts))
    shown = dict.fromkeys(roles.answer_columns(), "left_out")
    shown |= {
        column: part for part, column in (roles.parts | {"rater": roles.rater}).items() if column
    }
    named = {"human": roles.humans, "judge": roles.judges, "by": roles.strata}
    for role, columns in (
        named | {"reason": roles.reasons, "score": roles.scores, "note": roles.notes}
    ).items():
        shown |= dict.fromkeys(columns.values(), role)
    return shown


def _short(cell: object) -> str:
    text = text_of(cell)
    return shortened(text, _LONGEST)
