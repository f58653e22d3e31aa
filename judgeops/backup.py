"""Back a whole database up to one file while it is in use, and restore it anywhere.

A backup is a SQLite database in the current format, whichever kind it was taken from, so the
ordinary migrations open an old one.
"""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from judgeops.access import Actor
from judgeops.errors import InputError, NotFoundError, UnavailableError
from judgeops.results import Result
from judgeops.store.copying import copy_tables
from judgeops.store.database import Database, database_url
from judgeops.store.schema import migrate, stored_format
from judgeops.workspace import Workspace


class Copied(Result):
    """`rows` counts what the backup holds, by table."""

    file: str
    rows: dict[str, int]


def back_up(workspace: Workspace, actor: Actor, file: Path) -> Copied:
    """The file appears whole or not at all, and never replaces another."""
    actor.require("lead", "back the database up")
    if not workspace.exists:
        raise NotFoundError(f"There is no database in {workspace.settings.home} to back up.")
    if file.exists():
        raise InputError(f"{file} already exists. Choose a new name for the backup.")
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".backup-") as scratch:
        partial = Path(scratch, "backup.db")
        with closing(Database(database_url(partial))) as copy:
            migrate(copy)
            with copy.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = DELETE")
            rows = copy_tables(workspace.db, copy)
        partial.chmod(0o600)
        partial.rename(file)
    return Copied(file=str(file), rows=rows)


def restore(workspace: Workspace, actor: Actor, file: Path) -> Copied:
    """Fill an empty database from a backup, all or nothing. The file is not changed."""
    actor.require("lead", "restore a backup")
    workspace.make_home()
    with tempfile.TemporaryDirectory(dir=workspace.settings.home, prefix=".restore-") as scratch:
        copy = Path(shutil.copyfile(file, Path(scratch, "backup.db")))
        with closing(Database(database_url(copy))) as backup:
            _check_backup(backup, file)
            migrate(backup)
            return Copied(file=str(file), rows=copy_tables(backup, workspace.db))


def _check_backup(backup: Database, file: Path) -> None:
    try:
        with backup.read() as session:
            sound = session.connection().exec_driver_sql("PRAGMA quick_check").scalar() == "ok"
        if sound and stored_format(backup):
            return
    except UnavailableError:
        pass
    raise InputError(f"{file} is not a whole judgeops backup. Make one with `judgeops backup`.")
