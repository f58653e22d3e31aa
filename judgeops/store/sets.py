"""Read the `sets` table, and track when a set has changed."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import orjson
from sqlalchemy import func, select, update
from sqlmodel import Session

from judgeops.errors import NotFoundError, listed, quoted
from judgeops.model.definition import SetDefinition, is_name
from judgeops.store.tables.base import table
from judgeops.store.tables.sets import LabelRow, SetRow, WithdrawalRow

SETS = table(SetRow)
_PUBLISHED = select(SETS).where(SETS.c.revision > 0).order_by(SETS.c.name)


@dataclass(frozen=True, slots=True)
class StoredSet:
    """An immutable copy of a set's row; see `SetRow`."""

    id: int
    name: str
    definition: SetDefinition
    field_names: tuple[str, ...]
    item_count: int
    revision: int
    label_imports: int
    field_edits: int
    batch_count: int = 0


def all_sets(session: Session) -> list[StoredSet]:
    return [_stored(row) for row in session.connection().execute(_PUBLISHED)]


def find_set(session: Session, name_or_id: str | int) -> StoredSet | None:
    if isinstance(name_or_id, str) and not is_name(name_or_id):
        return None
    column = SETS.c.name if isinstance(name_or_id, str) else SETS.c.id
    row = session.connection().execute(_PUBLISHED.where(column == name_or_id)).first()
    return _stored(row) if row else None


def get_set(session: Session, name_or_id: str | int) -> StoredSet:
    if stored := find_set(session, name_or_id):
        return stored
    raise NotFoundError(
        f"There is no stored set {quoted(name_or_id)}. "
        f"Stored sets: {listed(other.name for other in all_sets(session))}. "
        "Add one with `judgeops import`."
    )


def touch(session: Session, set_id: int) -> None:
    """Invalidate the set's cached figures. For new labels, `label_stamp` does this."""
    statement = update(SETS).where(SETS.c.id == set_id).values(revision=SETS.c.revision + 1)
    session.connection().execute(statement)


def label_stamp(session: Session, set_id: int) -> tuple[object, ...]:
    """A value that changes when a label is added or a rater withdraws."""
    labels, withdrawals = table(LabelRow), table(WithdrawalRow)
    connection = session.connection()
    count = select(func.count()).where(labels.c.set_id == set_id)
    return (connection.scalar(count), *sorted(connection.scalars(select(withdrawals.c.rater))))


def _stored(row: Any) -> StoredSet:
    return StoredSet(
        row.id,
        row.name,
        _definition(orjson.dumps(row.definition)),
        tuple(row.field_names),
        row.item_count,
        row.revision,
        row.label_imports,
        row.field_edits,
        row.batch_count,
    )


@lru_cache(maxsize=256)
def _definition(stored: bytes) -> SetDefinition:
    return SetDefinition.model_validate(orjson.loads(stored))
