"""Back a whole database up to one file while it is in use, and restore it anywhere.

A backup is a SQLite database in the current format, whichever kind it was taken from, so the
ordinary migrations open an old one.
"""

import shutil
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import Table, Text, func, insert, select, text, type_coerce
from sqlmodel import Session

from judgeops.access import Actor
from judgeops.errors import InputError, NotFoundError, UnavailableError
from judgeops.results import Result
from judgeops.store.database import Database, database_url, migrate, stored_format
from judgeops.store.erasure.deleted_sets import empty_deleted_sets
from judgeops.store.items import ITEMS, row_batches
from judgeops.store.labels import LABELS
from judgeops.store.tables import all_tables
from judgeops.store.tables.base import Json
from judgeops.store.verdicts import VERDICTS
from judgeops.workspace import Workspace

RESTORE_PREFIX = ".restore-"


class Copied(Result):
    """`rows` counts what the backup holds, by table."""

    file: str
    rows: dict[str, int]


def back_up(workspace: Workspace, actor: Actor, file: Path) -> Copied:
    """The file is written atomically, and never replaces another."""
    actor.require("lead", "back the database up")
    if not workspace.exists:
        raise NotFoundError(f"There is no database in {workspace.settings.home} to back up.")
    if file.exists():
        raise InputError(f"{file} already exists. Choose a new name for the backup.")
    empty_deleted_sets(workspace.db)
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".backup-") as scratch:
        partial = Path(scratch, "backup.db")
        with closing(Database(database_url(partial))) as copy:
            migrate(copy)
            with copy.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = DELETE")
            rows = _copy_tables(workspace.db, copy)
        partial.chmod(0o600)
        partial.rename(file)
    return Copied(file=str(file), rows=rows)


def restore(workspace: Workspace, actor: Actor, file: Path) -> Copied:
    """Fill an empty database from a backup, all or nothing. The file is not changed."""
    actor.require("lead", "restore a backup")
    workspace.make_home()
    with tempfile.TemporaryDirectory(dir=workspace.settings.home, prefix=RESTORE_PREFIX) as scratch:
        copy = Path(shutil.copyfile(file, Path(scratch, "backup.db")))
        with closing(Database(database_url(copy))) as backup:
            _check_backup(backup, file)
            migrate(backup)
            return Copied(file=str(file), rows=_copy_tables(backup, workspace.db))


def _check_backup(backup: Database, file: Path) -> None:
    with suppress(UnavailableError):
        if backup.scalar(text("PRAGMA quick_check")) == "ok" and stored_format(backup):
            return
    raise InputError(f"{file} is not a whole judgeops backup. Make one with `judgeops backup`.")


def _copy_tables(source: Database, target: Database) -> dict[str, int]:
    """Copy a consistent snapshot of `source` into an empty `target`, and count the rows."""
    # Each deployment generates its own secret, so that a backup cannot forge its sessions.
    tables = [table for table in all_tables().sorted_tables if table.name != "secrets"]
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
                _advance_sequence(table, writing)
    with suppress(UnavailableError):  # the copy is complete without it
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
    for rows in row_batches(reading, query):
        if plain:
            target.insert_rows(writing, table, rows)
        else:
            writing.connection().execute(insert(table), [row._asdict() for row in rows])
        count += len(rows)
    return count


def _advance_sequence(table: Table, writing: Session) -> None:
    """PostgreSQL does not move a sequence past ids that were inserted explicitly."""
    if (column := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(f'"{table.name}"', column.name)
        following = func.coalesce(func.max(column), 0) + 1
        writing.connection().execute(select(func.setval(sequence, following, text("false"))))
