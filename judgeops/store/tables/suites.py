"""Pre-registered suites."""

from datetime import datetime
from typing import Any

from sqlmodel import Field, SQLModel

from judgeops.model.identity import now
from judgeops.store.tables.base import Json


class SuiteRow(SQLModel, table=True):
    __tablename__ = "suites"

    hash: str = Field(primary_key=True)
    suite: dict[str, Any] = Field(sa_type=Json)
    by: str
    time: datetime = Field(default_factory=now)
