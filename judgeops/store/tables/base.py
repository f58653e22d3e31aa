"""Column types and base classes of the tables."""

from datetime import datetime
from typing import Any

import orjson
from sqlalchemy import Dialect, Table, Text, TypeDecorator
from sqlmodel import Field, SQLModel

from judgeops.model.identity import new_id, now

SQLModel.metadata.naming_convention = {
    "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    "fk": "fk_%(table_name)s_%(column_0_N_name)s",
    "pk": "pk_%(table_name)s",
}


class Json(TypeDecorator[Any]):
    """Any JSON value, kept as text. Users' free text goes here too, since PostgreSQL's text and
    JSON types both refuse the NUL character. Assign a new value: edits in place are not saved."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else orjson.dumps(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else orjson.loads(value)


class SetHistory(SQLModel):
    """Base of the tables that a lead's export of a set includes. An import adds the rows that are
    new. Positions differ between databases, so these rows must refer to items by id."""

    set_id: int = Field(foreign_key="sets.id", primary_key=True)
    id: str = Field(default_factory=new_id, primary_key=True)
    time: datetime = Field(default_factory=now)


def table(model: type[SQLModel]) -> Table:
    """A model's table, for Core statements where ORM objects would be too slow."""
    return SQLModel.metadata.tables[str(model.__tablename__)]
