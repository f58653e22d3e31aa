"""The log of changes that destroy or hide data, and what is kept of a deleted judge."""

from datetime import datetime

from sqlmodel import Field, SQLModel

from judgeops.model.identity import new_id, now
from judgeops.store.tables.base import Json, SetHistory


class ChangeRow(SQLModel, table=True):
    """It names its set, so that it outlasts the set. A change to a person has none.
    With `set_deleted`, it stays under that name when a later set that has it is renamed."""

    __tablename__ = "change_log"

    id: str = Field(default_factory=new_id, primary_key=True)
    time: datetime = Field(default_factory=now)
    set_name: str | None
    action: str
    by: str
    summary: str = Field(sa_type=Json)
    effects: list[str] = Field(sa_type=Json)
    set_deleted: bool = False


class DeletedJudgeRow(SetHistory, table=True):
    """A `model.deleted_judges.DeletedJudge`."""

    __tablename__ = "deleted_judges"

    judge: str
    role: str
    configurations: list[str] = Field(sa_type=Json)
    verdicts: dict[str, list[str]] = Field(sa_type=Json)
