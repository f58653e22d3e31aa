"""Read and write the `imports` table: what each import added, and what its reader remembers."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import delete, func, select, update
from sqlmodel import Session, col

from judgeops.store.tables.base import table
from judgeops.store.tables.imports import ImportRow

IMPORTS = table(ImportRow)
NAMED = "named"
"""The key in an import's arrays of the earlier items that it named."""


class VersionChange(BaseModel):
    """A version gained the verdicts from `start` to `stop`, and was last `used` before then."""

    start: int
    stop: int
    used: datetime | None


class FieldChange(BaseModel):
    """Some earlier items gained the fields `added`, and those in `replaced` had other values."""

    added: list[str]
    replaced: dict[str, Any]

    def reverted(self, fields: dict[str, Any]) -> dict[str, Any]:
        kept = (name for name in fields if name not in self.added or name in self.replaced)
        return {name: self.replaced.get(name, fields[name]) for name in kept}


class ImportChanges(BaseModel):
    """`before` and `after` are the definition, if the import changed it. A new set has only
    `after`. The positions of each of `fields` are in the import's arrays, under its index.
    `field_names` are those of its items, and `new` has, by kind, the names of the "fields",
    "criteria" and "judges" that the set did not have. No version that it used is newer than
    `published`."""

    before: dict[str, Any] | None = None
    after: dict[str, Any] | None = None
    versions: dict[str, VersionChange] = {}
    rounds: list[str] = []
    retirements: list[str] = []
    fields: list[FieldChange] = []
    field_names: list[str] = []
    new: dict[str, list[str]] = {}
    batches: int = 0
    published: datetime


def imports_of(session: Session, set_id: int) -> list[ImportRow]:
    """The imports that stand and added something, oldest first."""
    query = select(ImportRow).filter_by(set_id=set_id, undone=False).order_by(col(ImportRow.number))
    return [row for row in session.scalars(query) if row.added]


def import_state(session: Session, set_id: int, key: str) -> Any:
    """What the latest import that stands remembered under `key`, or None."""
    query = select(IMPORTS.c.state).filter_by(set_id=set_id).order_by(IMPORTS.c.number.desc())
    with session.connection().execute(query) as rows:
        return next((state[key] for state in rows.scalars() if key in state), None)


def next_number(session: Session, set_id: int) -> int:
    last = select(func.max(IMPORTS.c.number)).filter_by(set_id=set_id)
    return (session.connection().scalar(last) or 0) + 1


def add_import(session: Session, row: ImportRow) -> None:
    """It replaces the latest row if that added nothing, so that idle pulls do not pile up."""
    latest = IMPORTS.c.set_id == row.set_id, IMPORTS.c.number == row.number - 1
    query = select(*IMPORTS.c["added", "state", "undone"]).where(*latest)
    last = session.connection().execute(query).first()
    if last and not (last.added or last.undone or row.added):
        session.connection().execute(delete(IMPORTS).where(*latest))
        row.number, row.state = row.number - 1, last.state | row.state
    session.add(row)


def mark_seen(session: Session, set_id: int) -> None:
    unseen = update(IMPORTS).filter_by(set_id=set_id, seen=False)
    session.connection().execute(unseen.values(seen=True))


def has_unseen(session: Session, set_id: int) -> bool:
    query = select(IMPORTS.c.number).filter_by(set_id=set_id, seen=False).limit(1)
    return session.connection().scalar(query) is not None
