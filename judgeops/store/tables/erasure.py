"""What is remembered of erased text and of deleted sets."""

from datetime import datetime
from typing import Any

from sqlmodel import Field, SQLModel

from judgeops.model.identity import new_id, now
from judgeops.store.tables.base import Json, SetHistory


class TombstoneRow(SetHistory, table=True):
    """Recognises something erased when it comes again, to any set. It is never deleted.

    `kind` is a `store.tombstones.Kind`, and `subject` an item's id, a referred output's key or a
    person's pseudonym. `hashes` are made with `key`.
    """

    __tablename__ = "tombstones"

    kind: str
    subject: str
    key: str
    hashes: dict[str, Any] = Field(sa_type=Json)


class DeletedSetRow(SQLModel, table=True):
    """A deleted set keeps an empty row in `sets`, so that its id is never used again.

    `tries` has its ledger by table, and `sketch` hashes of its labelled holdout items, made with
    `key`. It is `emptied` once its items and verdicts are gone.
    """

    __tablename__ = "deleted_sets"

    set_id: int = Field(foreign_key="sets.id", primary_key=True)
    name: str
    time: datetime = Field(default_factory=now)
    key: str
    sketch: list[list[str]] = Field(sa_type=Json)
    tries: dict[str, Any] = Field(sa_type=Json)
    emptied: bool = False


class PurgeRow(SQLModel, table=True):
    """The database's files may still hold text that its tables no longer have."""

    __tablename__ = "pending_purges"

    id: str = Field(default_factory=new_id, primary_key=True)
    time: datetime = Field(default_factory=now)
