"""Finish an erasure: take what the tables no longer have out of the database's files."""

import shutil

from sqlalchemy import delete, select
from sqlmodel import Session

from judgeops.backup import RESTORE_PREFIX
from judgeops.curation.results import Change
from judgeops.errors import UnavailableError
from judgeops.progress import task
from judgeops.store.erasure.deleted_sets import empty_deleted_sets
from judgeops.store.erasure.purge import purge_files
from judgeops.store.tables.base import table
from judgeops.store.tables.erasure import PurgeRow
from judgeops.workspace import Workspace

PURGE_LOCK, _SUBJECT = "purge", "files"
_PENDING = table(PurgeRow)
_COPIES = "Exports and backups that were made earlier still have it. Delete or replace them."
_POSTGRES = (
    "PostgreSQL's write-ahead log, its archives and base backups keep it until they expire, and "
    "SQL cannot reach them. Ask the database's operator."
)


def request_purge(session: Session) -> None:
    """Call this in the transaction that erases, so that a kill leaves the purge due."""
    session.add(PurgeRow())


def due_purges(session: Session) -> list[str]:
    return [_SUBJECT] if session.scalar(select(_PENDING.c.id).limit(1)) else []


def purge(workspace: Workspace, _subject: str = _SUBJECT) -> None:
    """Hold PURGE_LOCK. It is safe to repeat."""
    database = workspace.db
    if pending := [row.id for row in database.rows(select(_PENDING.c.id))]:
        empty_deleted_sets(database)
        for left_by_a_kill in workspace.settings.home.glob(f"{RESTORE_PREFIX}*"):
            shutil.rmtree(left_by_a_kill, ignore_errors=True)
        purge_files(database)
        with database.transaction() as connection:
            connection.execute(delete(_PENDING).where(_PENDING.c.id.in_(pending)))


def finish_purges(workspace: Workspace) -> None:
    lock = workspace.db.exclusive(PURGE_LOCK, _SUBJECT, doing="rewriting the database's files")
    with task("Rewriting the database's files"), lock:
        purge(workspace)


def purged(workspace: Workspace, change: Change) -> Change:
    """Purge after a change that was made. Its notes then say what is left for the operator."""
    if not change.done:
        return change
    notes = [_COPIES] if workspace.db.is_sqlite else [_COPIES, _POSTGRES]
    try:
        finish_purges(workspace)
    except UnavailableError as error:
        unfinished = (
            f"It is gone from the tables, but not yet from the database's files. {error} A running "
            "server keeps trying, and `judgeops purge` tries now."
        )
        notes.insert(0, unfinished)
    return change.model_copy(update={"notes": [*change.notes, *notes]})
