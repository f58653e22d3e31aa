"""A table with a row for each rating, in which some raters are judges or there are several
metrics."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from judgeops.errors import InputError, listed, quoted
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import column_key, text_of
from judgeops.files.table.reading import Table
from judgeops.model.identity import fold
from judgeops.remedies import Remedy

_METRIC = re.compile(r"(metric|dimension|aspect)(name|key)?|(score|eval|feedback)?(name|key)")


def metric_column(columns: Iterable[str]) -> str | None:
    """The column that may say which question a row answers. `name` has other uses, so is last."""
    named = [column for column in columns if _METRIC.fullmatch(column_key(column))]
    return min(named, key=lambda column: column_key(column) in ("name", "key"), default=None)


def as_rating_rows(table: Table, options: ReadOptions, remarks: Sequence[str]) -> Table:
    """Only the rows of the metric that `criterion` names, with a column for each `judge` that is
    among the raters. `remarks` are the names of a column that explains each row's answer."""
    rater = options.column("rater")
    if rater is None or (rater := table.column(rater)) is None:
        return table
    metric = metric_column(column for column in table.columns if column != rater)
    if metric and options.criterion:
        table = _of_metric(table, metric, options.criterion)
    if judges := [name for name in options.judge if table.column(name) is None]:
        table = _with_judges_apart(table, rater, judges, options.human, table.column(*remarks))
    return table


def _of_metric(table: Table, column: str, name: str) -> Table:
    metrics, at = {fold(row.text(column)) for row in table}, table.index[column]
    if fold(name) not in metrics or len(metrics) == 1:
        return table
    note = f"Read only the rows whose {quoted(column)} is {quoted(name)}."
    if note not in table.notes:
        table.notes.append(note)
    return table.reshaped(
        table.columns,
        lambda: (row for row in table.records() if fold(text_of(row[1][at])) == fold(name)),
    )


def _with_judges_apart(
    table: Table, rater: str, judges: list[str], humans: Sequence[str], remark: str | None
) -> Table:
    raters = {fold(name): name for name in (row.text(rater) for row in table)}
    for name in judges:
        if fold(name) not in raters:
            raise InputError(
                f"{table.name}: there is no column {quoted(name)}, and no such rater. The columns "
                f"are {listed(table.columns, most=30)}, and the raters {listed(raters.values())}."
            )
    answer = table.require(humans[0]) if len(humans) == 1 else table.column("label")
    if answer is None:
        raise InputError(
            f"{table.name}: {quoted(judges[0])} is one of the raters.",
            Remedy("Name the column of all raters' answers", {"human": None}, table.columns),
        )
    remark = None if remark == answer else remark
    moved = [table.index[column] for column in (answer, remark) if column]
    columns = [f"{answer}_note" if column == remark else column for column in table.columns]
    columns += [name for judge in judges for name in (judge, f"{judge}_reason")[: len(moved)]]
    starts = {fold(it): len(table.columns) + n * len(moved) for n, it in enumerate(judges)}
    who, empty = table.index[rater], [None] * (len(judges) * len(moved))

    def records() -> Iterator[tuple[int, list[Any]]]:
        for number, cells in table.records():
            row = [*cells, *empty]
            if (start := starts.get(fold(text_of(cells[who])))) is not None:
                for place, at in enumerate(moved, start):
                    row[place], row[at] = row[at], None
            yield number, row

    return table.reshaped(columns, records)
