"""Column types and base classes of the tables."""

import io
from datetime import datetime
from typing import Any

import numpy as np
import orjson
import zstandard
from numpy.typing import NDArray
from sqlalchemy import Dialect, Table, Text, TypeDecorator
from sqlmodel import Field, SQLModel

from judgeops.model.identity import new_id, now
from judgeops.model.marks import Mark, as_records

Arrays = dict[str, NDArray[Any]]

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


class Marks(TypeDecorator[tuple[Mark, ...]]):
    """A label's marks as JSON text, or null if it has none."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: tuple[Mark, ...] | None, dialect: Dialect) -> str | None:
        return orjson.dumps(as_records(value)).decode() if value else None

    def process_result_value(self, value: str | None, dialect: Dialect) -> tuple[Mark, ...]:
        return tuple(map(Mark.model_validate, orjson.loads(value))) if value else ()


def pack(arrays: Arrays) -> bytes:
    """Named arrays as one compressed value of a binary column."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return zstandard.compress(buffer.getvalue(), 1)


def unpack(packed: bytes) -> Arrays:
    with np.load(io.BytesIO(zstandard.decompress(packed)), allow_pickle=False) as archive:
        return dict(archive)


class SetHistory(SQLModel):
    """Base of the tables that a lead's export of a set includes. An import adds the rows that are
    new. Positions differ between databases, so these rows must refer to items by id."""

    set_id: int = Field(foreign_key="sets.id", primary_key=True)
    id: str = Field(default_factory=new_id, primary_key=True)
    time: datetime = Field(default_factory=now)


def table(model: type[SQLModel]) -> Table:
    """A model's table, for Core statements where ORM objects would be too slow."""
    return SQLModel.metadata.tables[str(model.__tablename__)]
