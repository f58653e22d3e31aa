"""Show how a file is read: what each column holds, and what each answer means."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from judgeops.errors import InputError, shortened
from judgeops.files.checklists.lists import check_columns
from judgeops.files.folder.reading import read_definition
from judgeops.files.items import TEXTS
from judgeops.files.mapping.answer_columns import table_parsers
from judgeops.files.mapping.answers import AnswerParser, holds_scores, is_flag, spelling
from judgeops.files.mapping.columns import ColumnMapping
from judgeops.files.mapping.criteria import table_criterion
from judgeops.files.mapping.flat_table import holds_checklists
from judgeops.files.mapping.guessing import looks_like_answers
from judgeops.files.mapping.remembered import ROLES, Content, column_names
from judgeops.files.recognising import Kind, Recognised
from judgeops.files.table.cells import is_among, text_of
from judgeops.files.table.nesting import nested_columns, value_at, with_nested
from judgeops.files.table.reading import Table
from judgeops.model.definition import SetDefinition
from judgeops.model.records import Origin
from judgeops.model.scales import Checklist
from judgeops.results import Result, optional

NO_ANSWER = "no answer"
_EXAMPLES, _LONGEST_EXAMPLE, _SAMPLED_ROWS = 3, 200, 2000
_MOST_VALUES, _MOST_NESTED = 12, 40


class Value(Result):
    """An answer as it is written. `read_as` is None while the column cannot be read."""

    text: str
    count: int
    read_as: str | None


class Answers(Result):
    """A column of labels or verdicts. `values` has the commonest answers, and any that a map
    explains. `counts` has the cells by what they are read as, unless that is a number in a range.
    It `has_direction` if its numbers, or its yes and no, could be meant either way."""

    values: list[Value]
    distinct: int
    counts: dict[str, int]
    span: tuple[float, float] | None
    has_scores: bool
    has_direction: bool
    threshold: float | None
    lower_is_better: bool


class Column(Result):
    """`role` is one of an item's `PARTS`, or human, judge, rater, reason, score, note, left_out,
    skip, by, criterion, checks, points, of_check or field. `called` is the name that the set gives
    it. A field `may_hold_answers` if its cells look like labels or verdicts."""

    name: str
    role: str
    called: str
    examples: list[str]
    remembered: bool = False
    may_hold_answers: bool = False
    answers: Answers | None = optional()


class FilePreview(Result):
    """`tool` describes another tool's file, and `is_run` is as in its `Importer`. `options` are
    those that it is read with, remembered ones included."""

    file: str
    kind: Kind
    tool: str = ""
    is_run: bool = False
    rows: int
    columns: list[Column] = []
    options: dict[str, Any] = {}


def preview(
    source: Recognised, known: SetDefinition | None = None, remembered: Collection[str] = ()
) -> FilePreview:
    """`known` is the definition of the set that it would join, and `remembered` has the columns
    whose roles that set recalls. Answers that cannot be read are shown as they are written."""
    options = source.options.model_dump(mode="json", exclude_defaults=True)
    shown = FilePreview(file=source.file.path.name, kind=source.kind, rows=0, options=options)
    if source.kind == "definition":
        return shown.model_copy(update={"rows": len(read_definition(source.file.path).criteria)})
    if source.importer and source.tool_file:
        outputs = source.tool_file.outputs
        items = [graded.item for graded in outputs[:_EXAMPLES]]
        columns = [
            Column(
                name=part,
                role=part,
                called=part,
                examples=[_short(getattr(it, part)) for it in items],
            )
            for part in ("id", *TEXTS)
        ]
        tool = {"tool": source.importer.description, "is_run": source.importer.is_run}
        return shown.model_copy(update={"rows": len(outputs), "columns": columns, **tool})

    mapping = None
    if source.kind in ("table", "items"):
        with suppress(InputError):  # the import names the problem
            mapping = source.mapping
    table, roles = (mapping.table, _roles(mapping)) if mapping else _as_stated(source)
    answered = [*mapping.humans.values(), *mapping.judges.values()] if mapping else []
    rows, counts, origins = _counted(table, answered)
    parsers = _parsers(mapping, origins, known) if mapping else {}
    sample = [list(map(_short, cells)) for _, cells in islice(table.records(), _SAMPLED_ROWS)]
    named = mapping.strata | mapping.humans | mapping.judges if mapping else {}
    called, columns = {column: name for name, column in named.items()}, []
    for at, name in enumerate(table.columns):
        texts, role = [row[at] for row in sample if row[at]], roles.get(name, "field")
        answers = None
        if mapping and name in counts:
            answers = _answers(mapping, name, counts[name], origins[name], parsers.get(name))
        is_asked = mapping is not None and role == "field" and not is_among(name, remembered)
        columns.append(
            Column(
                name=name,
                role=role,
                called=called.get(name, name),
                examples=list(dict.fromkeys(texts))[:_EXAMPLES],
                remembered=is_among(name, remembered),
                may_hold_answers=is_asked and looks_like_answers(name, set(texts)),
                answers=answers,
            )
        )
    if mapping:
        columns += islice(_nested(mapping, roles), _MOST_NESTED)
        rows = sum(1 for _ in mapping.source.records()) if table.listed_raters else rows
    return shown.model_copy(update={"rows": rows, "columns": columns})


def _nested(mapping: ColumnMapping, roles: Collection[str | None]) -> Iterator[Column]:
    """The columns inside the fields that hold objects, which an option could name."""
    fields = tuple(f"{column}." for column in mapping.unassigned() if column not in roles)
    names = [name for name in nested_columns(mapping.table) if name.startswith(fields)]
    rows = [
        dict(zip(mapping.table.columns, row.cells, strict=True))
        for row in islice(mapping.table, _EXAMPLES)
    ]
    for name in names:
        texts = filter(None, (_short(value_at(row, name)) for row in rows))
        yield Column(name=name, role="field", called=name, examples=list(dict.fromkeys(texts)))


def _counted(
    table: Table, columns: list[str]
) -> tuple[int, dict[str, Counter[str]], dict[str, dict[str, Origin]]]:
    """The number of rows, and each column's distinct texts with their counts and first rows."""
    counts: dict[str, Counter[str]] = {column: Counter() for column in columns}
    origins: dict[str, dict[str, Origin]] = {column: {} for column in columns}
    rows = 0
    for row in table:
        rows += 1
        for column in columns:
            counts[column][text := row.text(column)] += 1
            origins[column].setdefault(text, row.origin)
    return rows, counts, origins


def _parsers(
    mapping: ColumnMapping, origins: dict[str, dict[str, Origin]], known: SetDefinition | None
) -> dict[str, AnswerParser]:
    if known is None and holds_checklists(mapping):
        mapping = mapping.with_options({"scale": Checklist.name})
    try:
        _, criterion = table_criterion(mapping, dict(origins), known)
        return table_parsers(mapping, dict(origins), criterion, in_set=known is not None)
    except InputError:  # the import names the problem
        return {}


def _answers(
    mapping: ColumnMapping,
    column: str,
    counts: Counter[str],
    origins: dict[str, Origin],
    parser: AnswerParser | None,
) -> Answers:
    options, read_as = mapping.options, dict[str, str]()
    if parser:
        read = parser.verdict if column in mapping.judges.values() else parser.label
        with suppress(InputError):
            read_as = {text: read(text, origin) or NO_ANSWER for text, origin in origins.items()}
    totals: Counter[str] = Counter()
    for text, meant in read_as.items() if parser and not parser.continuous else ():
        totals[meant] += counts[text]
    mapped = set(map(spelling, options.map))
    content = Content.of(text for text in counts if spelling(text) not in mapped)
    has_scores = content.fractions or holds_scores(content.span or ())
    return Answers(
        values=[
            Value(text=text, count=count, read_as=read_as.get(text))
            for rank, (text, count) in enumerate(counts.most_common())
            if (rank < _MOST_VALUES and len(text) <= _LONGEST_EXAMPLE) or spelling(text) in mapped
        ],
        distinct=len(counts),
        counts=dict(totals.most_common()),
        span=content.span,
        has_scores=has_scores,
        has_direction=content.span is not None or any(map(is_flag, content.words or ())),
        threshold=parser.threshold if parser else None,
        lower_is_better=is_among(column, options.lower_is_better),
    )


def _as_stated(source: Recognised) -> tuple[Table, dict[str | None, str]]:
    """A table that cannot be read with its options, and the roles that those give."""
    named = {name: role for role in ROLES for name in column_names(source.options, role)}
    table = with_nested(source.table, named)
    return table, {table.column(name): role for name, role in named.items() if role != "keep"}


def _roles(mapping: ColumnMapping) -> dict[str | None, str]:
    """Each column's role. Of a column's two roles, the later one here is shown."""
    checks = check_columns(mapping.table, mapping.options) if holds_checklists(mapping) else {}
    columns: dict[str, Iterable[str | None]] = {
        "left_out": mapping.left_out,
        "skip": mapping.skipped,
        "family": [mapping.parts["family"]],
        "by": mapping.strata.values(),
        "criterion": [mapping.criterion],
        "of_check": checks.values(),
        "checks": [checks.get("checks"), checks.get("check")],
        "points": [checks.get("points")],
        **{part: [column] for part, column in mapping.parts.items() if part != "family"},
        "rater": [mapping.rater],
        "human": mapping.humans.values(),
        "judge": mapping.judges.values(),
        "reason": mapping.reasons.values(),
        "score": mapping.scores.values(),
        "note": mapping.notes.values(),
    }
    return {column: role for role, names in columns.items() for column in names}


def _short(cell: object) -> str:
    return shortened(text_of(cell), _LONGEST_EXAMPLE)
