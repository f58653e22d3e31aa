"""Read rows in batches of bounded size in bytes, by querying their sizes first."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, LargeBinary, Row, Select, Text, func, literal

from judgeops.model.records import BATCH_ROWS, batches
from judgeops.store.tables.base import Json


def stored_size(columns: Iterable[ColumnElement[Any]]) -> ColumnElement[int]:
    """The length of a row's values in those of `columns` that can be long."""
    size: ColumnElement[int] = literal(0)
    for column in columns:
        if isinstance(column.type, Json | Text | LargeBinary):
            size += func.coalesce(func.length(column), 0)
    return size


def row_batches(
    connection: Connection, query: Select[*tuple[Any, ...]]
) -> Iterator[Sequence[Row[Any]]]:
    """The rows of an ordered query, which must not change while they are read."""
    sizes = query.with_only_columns(stored_size(query.selected_columns), maintain_column_froms=True)
    with (
        connection.execute(sizes.execution_options(yield_per=BATCH_ROWS)) as measured,
        connection.execute(query.execution_options(stream_results=True)) as rows,
    ):
        for batch in batches(measured.scalars(), int):
            yield rows.fetchmany(len(batch))
