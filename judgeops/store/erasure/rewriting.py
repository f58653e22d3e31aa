"""Changes to single values, which are worked out before the write lock is taken."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, select, update


class Rewrite(NamedTuple):
    """`key` is the row's primary key."""

    column: Column[Any]
    key: dict[str, Any]
    before: Any
    after: Any


def rewrites_of(
    connection: Connection,
    column: Column[Any],
    change: Callable[[Any], Any],
    *where: ColumnElement[bool],
) -> Iterator[Rewrite]:
    """One for each value that `change` changes."""
    keys = list(column.table.primary_key)
    query = select(column, *keys).where(column.is_not(None), *where)
    with connection.execute(query.execution_options(yield_per=100)) as rows:
        for before, *key in rows:
            if (after := change(before)) != before:
                named = {it.name: value for it, value in zip(keys, key, strict=True)}
                yield Rewrite(column, named, before, after)


def rewrite(connection: Connection, rewrites: Iterable[Rewrite]) -> None:
    for column, key, _, after in rewrites:
        connection.execute(update(column.table).filter_by(**key).values({column: after}))
