"""Work that someone asked a worker to do."""

from datetime import datetime
from typing import Any

from sqlmodel import Field, SQLModel

from judgeops.model.identity import new_id, now
from judgeops.store.tables.base import Json


class JudgeRunRow(SQLModel, table=True):
    """A judge run, which is done with the name and role of whoever asked for it."""

    __tablename__ = "judge_run_jobs"

    id: str = Field(default_factory=new_id, primary_key=True)
    set_id: int = Field(foreign_key="sets.id")
    judge: str
    by: str
    role: str
    options: dict[str, Any] = Field(sa_type=Json)
    state: str = Field(default="queued", index=True)
    requested: datetime = Field(default_factory=now)
    result: dict[str, Any] | None = Field(default=None, sa_type=Json)
    error: str | None = Field(default=None, sa_type=Json)
