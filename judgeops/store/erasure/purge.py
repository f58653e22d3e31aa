"""Rewrite the database's files, so that they hold only what the tables do."""

import time
from collections.abc import Callable

from sqlalchemy import Connection, Table, select, text, true

from judgeops.errors import UnavailableError
from judgeops.store.database import WAIT_SECONDS, Database
from judgeops.store.tables import all_tables

_POLL_SECONDS = 0.2
_OLDER_TRANSACTIONS = text(
    "SELECT count(*) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND ("
    "age(backend_xid) > age(CAST(:since AS xid)) OR (datname = current_database() "
    "AND backend_type = 'client backend' AND age(backend_xmin) > age(CAST(:since AS xid))))"
)
"""A writer in any database of the server holds back every snapshot, and so keeps dead rows."""
_SAMPLED = text(
    "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute "
    "WHERE attrelid = to_regclass(quote_ident(:table)) AND attlen < 0 AND attname IN "
    "(SELECT attname FROM pg_stats WHERE schemaname = current_schema() AND tablename = :table)"
)


def purge_files(database: Database) -> None:
    """Raises UnavailableError if a long read, such as an export, still needs the old rows."""
    if database.is_sqlite:
        _purge_sqlite(database)
    else:
        _purge_postgres(database)


def _purge_sqlite(database: Database) -> None:
    """`secure_delete` would miss what earlier releases freed, and the stale copies of a row that
    splitting a page leaves. VACUUM builds every page anew, and writers wait for it."""

    def log_is_empty() -> bool:
        with database.maintenance() as connection:
            # Writers wait while a checkpoint does, so it must not wait long for a reader.
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {_POLL_SECONDS * 1000:.0f}")
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()

    _wait_until(log_is_empty)
    with database.maintenance() as connection:
        connection.exec_driver_sql("VACUUM")
    _wait_until(log_is_empty)


def _purge_postgres(database: Database) -> None:
    """VACUUM FULL copies a table's live rows to a new file, and those that a snapshot can still
    see. ANALYZE replaces the sample values that the planner keeps."""
    with database.maintenance() as connection:
        _outwait_transactions(connection)
        # Other queries queue behind one that waits for a table.
        connection.exec_driver_sql("SET lock_timeout = '5s'")
        for rows in all_tables().tables.values():
            _drop_samples_if_empty(connection, rows)
            connection.exec_driver_sql(f'VACUUM (FULL, ANALYZE) "{rows.name}"')
        _outwait_transactions(connection)
        connection.exec_driver_sql("VACUUM FULL pg_catalog.pg_statistic")


def _outwait_transactions(connection: Connection) -> None:
    since = connection.scalar(text("SELECT CAST(CAST(pg_current_xact_id() AS xid) AS text)"))
    _wait_until(lambda: not connection.scalar(_OLDER_TRANSACTIONS, {"since": since}))


def _drop_samples_if_empty(connection: Connection, rows: Table) -> None:
    """ANALYZE keeps the old samples of an empty table. Restating a column's type drops them, and
    needs no superuser."""
    if connection.execute(select(true()).select_from(rows).limit(1)).first() is None:
        for column, kind in connection.execute(_SAMPLED, {"table": rows.name}).all():
            connection.exec_driver_sql(f'ALTER TABLE "{rows.name}" ALTER "{column}" TYPE {kind}')


def _wait_until(is_ready: Callable[[], bool]) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while not is_ready():
        if time.monotonic() > deadline:
            raise UnavailableError("Another process is still reading it, as for an export.")
        time.sleep(_POLL_SECONDS)
