"""The record of each import, and the items that were retired from a pool."""

from datetime import datetime
from typing import Any

from sqlalchemy import LargeBinary
from sqlmodel import Field, SQLModel

from judgeops.model.identity import new_id, now
from judgeops.store.tables.base import Json


class ImportRow(SQLModel, table=True):
    """An import that stands. One that added nothing is kept only for its `state`.

    - `number`: counts a set's imports. An undone import keeps its number, and nothing else.
    - `first_item`, `items`: the positions of the items that it added.
    - `added`, `known`: its counts of new and of already stored records, by kind.
    - `changes`: what an undo needs; see `store.imports.ImportChanges`.
    - `arrays`: positions of earlier items: those that it named, and those that gained fields.
    - `state`: what its reader remembers for the next import, such as a cursor.
    - `seen`: whether holdout figures have been shown since.
    """

    __tablename__ = "imports"

    set_id: int = Field(foreign_key="sets.id", primary_key=True)
    number: int = Field(primary_key=True)
    time: datetime
    by: str
    source: str = Field(sa_type=Json)
    first_item: int
    items: int
    added: dict[str, int] = Field(sa_type=Json)
    known: dict[str, int] = Field(sa_type=Json)
    changes: dict[str, Any] = Field(sa_type=Json)
    arrays: bytes = Field(sa_type=LargeBinary)
    state: dict[str, Any] = Field(sa_type=Json)
    seen: bool = False
    undone: bool = False


class RetiredItemsRow(SQLModel, table=True):
    """Items that left the pool together. `arrays` has their positions, and those of the items
    whose labels were set aside for it."""

    __tablename__ = "retired_items"

    set_id: int = Field(foreign_key="sets.id", primary_key=True)
    id: str = Field(default_factory=new_id, primary_key=True)
    time: datetime = Field(default_factory=now)
    by: str
    rule: str = Field(sa_type=Json)
    reinstated: bool = False
    arrays: bytes = Field(sa_type=LargeBinary)
