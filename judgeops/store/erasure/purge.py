"""Rewrite the database's files, so that they hold only what the tables do."""

import time
from collections.abc import Callable

from sqlalchemy import text

from judgeops.errors import UnavailableError
from judgeops.store.database import WAIT_SECONDS, Database
from judgeops.store.tables import all_tables

_POLL_SECONDS = 0.2
_OLDER_SNAPSHOTS = text(
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
    "AND pid <> pg_backend_pid() AND backend_type = 'client backend' "
    "AND age(backend_xmin) > age(CAST(:since AS xid))"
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
        since = connection.scalar(text("SELECT CAST(CAST(pg_current_xact_id() AS xid) AS text)"))
        _wait_until(lambda: not connection.scalar(_OLDER_SNAPSHOTS, {"since": since}))
        # Other queries queue behind one that waits for a table.
        connection.exec_driver_sql("SET lock_timeout = '5s'")
        for name in all_tables().tables:
            connection.exec_driver_sql(f'VACUUM (FULL, ANALYZE) "{name}"')
        connection.exec_driver_sql("VACUUM FULL pg_catalog.pg_statistic")


def _wait_until(is_ready: Callable[[], bool]) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while not is_ready():
        if time.monotonic() > deadline:
            raise UnavailableError("Another process is still reading it, as for an export.")
        time.sleep(_POLL_SECONDS)
