"""Pulls that failed. One that succeeds is an import, and keeps its state with that."""

from datetime import datetime

from sqlmodel import Field, SQLModel

from judgeops.model.identity import now
from judgeops.store.tables.base import Json


class PullFailure(SQLModel, table=True):
    """The latest failure of a set's pull from a source. `message` quotes no trace or score."""

    __tablename__ = "pull_failures"

    set_id: int = Field(foreign_key="sets.id", primary_key=True)
    source: str = Field(primary_key=True)
    time: datetime = Field(default_factory=now)
    message: str = Field(sa_type=Json)
