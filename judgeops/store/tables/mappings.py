"""How a set's tables were read."""

from typing import Any

from sqlmodel import Field

from judgeops.store.tables.base import Json, SetHistory


class MappingRow(SetHistory, table=True):
    """A `files.mapping.remembered.Mapping`, written with the import that used it. Later rows
    supersede it, column by column. One that is not `for_leads` came from a developer."""

    __tablename__ = "column_mappings"

    for_leads: bool
    mapping: dict[str, Any] = Field(sa_type=Json)
