"""Copy every table from one database to another, of either kind."""

from sqlalchemy import Table, func, insert, select, text
from sqlmodel import Session

from judgeops.errors import InputError
from judgeops.store.database import Database
from judgeops.store.tables import all_tables

_ROWS_AT_ONCE = 500
_SECRETS = "secrets"
"""Each deployment generates its own, so a backup cannot be used to forge its sessions."""


def copy_tables(source: Database, target: Database) -> dict[str, int]:
    """Copy one moment of `source` into an empty `target`, in one transaction. Counts the rows."""
    tables = [table for table in all_tables().sorted_tables if table.name != _SECRETS]
    with source.read(snapshot=True) as reading, target.write() as writing:
        for table in tables:
            if writing.connection().execute(select(table).limit(1)).first():
                raise InputError(
                    f"The database already holds data (in its table {table.name}), and was left "
                    "untouched. Restore into a new JUDGEOPS_HOME or an empty database."
                )
        counts = {table.name: _copy_rows(table, reading, writing) for table in tables}
        if not target.is_sqlite:
            for table in tables:
                _continue_ids(table, writing)
    return counts


def _copy_rows(table: Table, reading: Session, writing: Session) -> int:
    query = select(table).order_by(*table.primary_key).execution_options(yield_per=_ROWS_AT_ONCE)
    count = 0
    for rows in reading.connection().execute(query).mappings().partitions():
        writing.connection().execute(insert(table), [dict(row) for row in rows])
        count += len(rows)
    return count


def _continue_ids(table: Table, writing: Session) -> None:
    """PostgreSQL does not move a sequence past ids that were inserted by hand."""
    if (column := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(f'"{table.name}"', column.name)
        following = func.coalesce(func.max(column), 0) + 1
        writing.connection().execute(select(func.setval(sequence, following, text("false"))))
