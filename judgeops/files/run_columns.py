"""Give the columns of a run, or of outputs to grade, the usual names that their readers expect."""

from collections.abc import Iterator
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

from judgeops.errors import InputError, listed, quoted
from judgeops.files.items import PARTS, TEXTS, named_like, read_items
from judgeops.files.mapping.answers import binary_answer, is_unresolved, spelling
from judgeops.files.mapping.markup import bare_answer
from judgeops.files.mapping.run_answers import RunAnswers
from judgeops.files.options import InputFile, RunOptions
from judgeops.files.table.cells import column_key, is_among, number_of
from judgeops.files.table.nesting import nested_columns, with_nested
from judgeops.files.table.reading import Table, TableSource, read_table
from judgeops.files.table.totals import refuse_totals
from judgeops.model.records import Item, Origin
from judgeops.remedies import Remedy

_OF_RUNS = {
    **{role: role for role in ("task", "trial", "input", "output", "family", "points")},
    **{"id": "item_id", "rating": "judge_rating", "checks": "check"},
}
_OF_OUTPUTS = {role: role for role in (*PARTS, "task", "trial", "checks")}
"""The usual name of the column that each option names."""
_SAMPLED_ROWS = 200
_MOST_OFFERED = 4


def as_run(table: Table, options: RunOptions) -> Table:
    """Several columns of verdicts become a row for each, with the column as its criterion."""
    named = options.verdict or ("verdict", "score")
    refuse_totals(table, [column for name in named if (column := table.column(name))])
    table = _renamed(table, options, _OF_RUNS)
    columns = list(dict.fromkeys(map(table.require, options.verdict)))
    has_criteria = table.column("criterion")
    if len(columns) > 1 and (has_criteria or options.criterion):
        raise InputError(
            f"{table.name}: each of {listed(columns)} is a criterion, so nothing else may name "
            "one. Give --verdict once, or leave out the criterion."
        )
    if options.criterion and has_criteria:
        raise InputError(f"{table.name}: its rows name their criteria. Leave out --criterion.")
    if not (columns or options.criterion):
        return table
    added = {"criterion": options.criterion} if options.criterion else {}
    cells_of = [added | {"verdict": column} for column in columns] or [added]
    if len(columns) > 1:
        cells_of = [{"criterion": column, "verdict": column} for column in columns]
    kept = [it for it in table.columns if it not in columns and not is_among(it, cells_of[0])]

    def records() -> Iterator[tuple[int, list[Any]]]:
        for row in table:
            shared = list(map(row.value, kept))
            for cells in cells_of:
                own = [row.value(it) if name == "verdict" else it for name, it in cells.items()]
                yield row.origin.row, [*shared, *own]

    return table.reshaped([*kept, *cells_of[0]], records)


def missing_columns(table: Table, *, task: bool, verdict: bool) -> InputError:
    """The error for a run that lacks its `task` or its `verdict`, with the likely columns."""
    table = with_nested(table, nested_columns(table))
    rows = list(islice(table, _SAMPLED_ROWS))
    remedies, options, when = [], {}, []
    if task:
        ids = [it for it in table.columns if column_key(it).endswith(("id", "name", "case"))]
        column = next(iter(ids), None) or named_like("input", table.columns)
        options["task"] = column
        when.append(f"the task is {quoted(column)}" if column else "a column names the task")
    likely = []
    for column in table.columns if verdict else ():
        texts = {bare_answer(row.text(column)) for row in rows}
        answers = [text for text in texts if not is_unresolved(text)]
        is_answer = (binary_answer(it) or 0 <= (number_of(it) or -1) <= 10 for it in answers)
        is_free = column != options.get("task") and not is_among(column, ("task", "trial", "cost"))
        if answers and is_free and all(is_answer):
            likely.append(column)
    for columns in [[it] for it in likely[:_MOST_OFFERED]] + [likely] * (len(likely) > 1):
        which = f"the verdict is {quoted(columns[0])}"
        if len(columns) > 1:
            which = f"each of {listed(columns)} is a criterion"
        remedies.append(
            Remedy(f"If {' and '.join([*when, which])}", options | {"verdict": columns})
        )
    if not remedies:
        when += ["a column has the verdicts"] * verdict
        remedies = [
            Remedy(f"If {' and '.join(when)}", options | dict.fromkeys(["verdict"] * verdict))
        ]
    lacking = " or ".join(["'task'"] * task + ["'verdict'"] * verdict)
    return InputError(
        f"{table.name}: there is no column {lacking}. It has: {listed(table.columns, most=30)}.",
        *remedies,
    )


def read_outputs(source: TableSource, options: RunOptions, notes: list[str]) -> Iterator[Item]:
    """Outputs to grade. Their `verdict` columns hold the verdicts of judges that a rule combines,
    and a threshold or a direction for a column shows that it is one of them."""
    thresholds = options.threshold if isinstance(options.threshold, dict) else ()
    verdicts = (*options.verdict, *thresholds, *options.lower_is_better, *options.higher_is_better)
    if options.threshold is not None and not verdicts:
        raise InputError(
            "A threshold is for verdicts that come with the outputs.",
            Remedy("Name their column", {"verdict": None}),
        )
    is_path = isinstance(source, str | PathLike)
    expect = [name for role in _OF_OUTPUTS if (name := options.column(role))] or ["id", *TEXTS]
    table = InputFile(Path(source), options, expect).table if is_path else read_table(source)
    refuse_totals(table)
    table = _renamed(table, options.model_copy(update={"verdict": verdicts}), _OF_OUTPUTS)
    _require_texts(table, options)
    if verdicts or options.map:
        table = _with_plain_verdicts(table, list(map(table.require, verdicts)), options)
    is_as_saved = not (verdicts or options.map or any(getattr(options, it) for it in _OF_OUTPUTS))
    # The keys of a JSONL file are read row by row, as in a set's items.
    source = source if is_path and is_as_saved else table
    return read_items(source, encoding=options.encoding, sheet=options.sheet, notes=notes)


def _require_texts(table: Table, options: RunOptions) -> None:
    """Without its input or its output, a judge would grade something else than people saw."""
    missing = [it for it in TEXTS if not (table.column(*PARTS[it]) or options.lacks(it))]
    likely = {part: column for part in missing if (column := named_like(part, table.columns))}
    if table.columns and (likely or "output" in missing):
        when = " and ".join(f"the {part} is {quoted(column)}" for part, column in likely.items())
        asked = {part: likely.get(part) for part in missing if part in (*likely, "output")}
        remedies = [Remedy(f"If {when}" if when else "Name the column to grade", asked)]
        if list(asked) == ["input"]:
            remedies.append(Remedy("If there is no input", {"input": "none"}))
        columns = [*table.columns, *nested_columns(table)]
        raise InputError(
            f"{table.name}: no column has a usual name for the {' or the '.join(sorted(asked))}. "
            f"It has: {listed(columns, most=30)}.",
            *remedies,
        )


def _with_plain_verdicts(table: Table, columns: list[str], options: RunOptions) -> Table:
    written: dict[str, dict[str, Origin]] = {column: {} for column in columns}
    for row in table if columns else ():
        for column, answers in written.items():
            answers.setdefault(row.text(column), row.origin)
    reader = RunAnswers(options, written, decimal_comma=table.decimal_comma)
    meanings = {spelling(text): meant for text, meant in options.map.items()}
    status = table.column("status")

    def records() -> Iterator[tuple[int, list[Any]]]:
        for row in table:
            cells = list(row.cells)
            for column in written:
                cells[table.index[column]] = reader.read(column, row.text(column))[0]
            if status:
                cells[table.index[status]] = meanings.get(
                    spelling(row.text(status)), row.value(status)
                )
            yield row.origin.row, cells

    return table.reshaped(table.columns, records)


def _renamed(table: Table, options: RunOptions, usual: dict[str, str]) -> Table:
    """A column that had a usual name which an option gives to another, or to none, is left out."""
    named = {usual[role]: name for role in usual if (name := options.column(role))}
    lacking = [usual[role] for role in usual if options.lacks(role)]
    whole = [
        column for name in usual.values() if name not in named and (column := table.column(name))
    ]
    table = with_nested(table, named.values(), answers=options.verdict, whole=whole)
    if not (named or lacking):
        return table
    sources = {name: table.require(column) for name, column in named.items()}
    gone = [*named, *lacking, *(other for name in lacking for other in PARTS.get(name, ()))]
    for column in table.columns:
        # A column keeps its usual role when it also names the tasks or the families.
        is_usual = any(is_among(column, names) for names in (usual.values(), *PARTS.values()))
        roles = {name for name, source in sources.items() if source == column and name in named}
        if not is_among(column, gone) and (not roles or (is_usual and roles <= {"task", "family"})):
            sources[column] = column
    places = [table.index[column] for column in sources.values()]

    def records() -> Iterator[tuple[int, list[Any]]]:
        return ((number, [cells[at] for at in places]) for number, cells in table.records())

    return table.reshaped(list(sources), records)
