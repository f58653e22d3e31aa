"""Copy every table from one database to another, of either kind."""

from contextlib import suppress

from sqlalchemy import Table, Text, func, insert, select, text, type_coerce
from sqlmodel import Session

from judgeops.errors import InputError, UnavailableError
from judgeops.store.chunks import row_batches
from judgeops.store.database import Database
from judgeops.store.items import ITEMS
from judgeops.store.labels import LABELS
from judgeops.store.tables import all_tables
from judgeops.store.tables.base import Json
from judgeops.store.verdicts import VERDICTS

_SECRETS = "secrets"
"""Each deployment generates its own, so a backup cannot be used to forge its sessions."""


def copy_tables(source: Database, target: Database) -> dict[str, int]:
    """Copy one moment of `source` into an empty `target`, in one transaction. Counts the rows."""
    tables = [table for table in all_tables().sorted_tables if table.name != _SECRETS]
    with source.read(snapshot=True) as reading, target.write() as writing:
        for table in tables:
            if writing.connection().execute(select(*table.primary_key).limit(1)).first():
                raise InputError(
                    f"The database already holds data (in its table {table.name}), and was left "
                    "untouched. Restore into a new JUDGEOPS_HOME or an empty database."
                )
        counts = {table.name: _copy_rows(table, reading, target, writing) for table in tables}
        if not target.is_sqlite:
            for table in tables:
                _continue_ids(table, writing)
    with suppress(UnavailableError):  # the copy is whole without it
        target.analyze([ITEMS, LABELS, VERDICTS])
    return counts


def _copy_rows(table: Table, reading: Session, target: Database, writing: Session) -> int:
    """Items and verdicts hold only numbers and text, which both databases take as they are."""
    plain = table in (ITEMS, VERDICTS)
    columns = [
        type_coerce(column, Text) if plain and isinstance(column.type, Json) else column
        for column in table.columns
    ]
    query = select(*columns).order_by(*table.primary_key)
    count = 0
    for rows in row_batches(reading.connection(), query):
        if plain:
            target.insert_rows(writing, table, rows)
        else:
            writing.connection().execute(insert(table), [row._asdict() for row in rows])
        count += len(rows)
    return count


def _continue_ids(table: Table, writing: Session) -> None:
    """PostgreSQL does not move a sequence past ids that were inserted by hand."""
    if (column := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(f'"{table.name}"', column.name)
        following = func.coalesce(func.max(column), 0) + 1
        writing.connection().execute(select(func.setval(sequence, following, text("false"))))
