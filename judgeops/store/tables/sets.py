"""Sets with their items, labels, verdicts and rounds.

A long import must not hold the write lock, and must still be all or nothing. So it stages rows in
short transactions beyond `SetRow.item_count` and `VersionRow.verdict_count`, which queries
ignore, and publishes them by raising those counts in one last transaction.
"""

from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, Index, LargeBinary, SmallInteger, UniqueConstraint
from sqlmodel import Field, SQLModel

from judgeops.model.identity import now
from judgeops.model.marks import Mark
from judgeops.store.tables.base import Json, Marks, SetHistory


class SetRow(SQLModel, table=True):
    """`revision` rises with every change but a rater's label, and is 0 until the first import
    ends. `label_imports` rises when labels or rounds arrive by import, and `field_edits` when
    stored items gain a field. `writer` identifies the import that may stage rows.
    `batch_count` is the number that the next import of items gets. `undos` counts the imports
    that were undone, which renumbers rows. Undoing the only one negates `revision`."""

    __tablename__ = "sets"

    id: int = Field(default=None, primary_key=True)
    name: str = Field(unique=True)
    definition: dict[str, Any] = Field(sa_type=Json)
    field_names: list[str] = Field(default_factory=list, sa_type=Json)
    item_count: int = 0
    revision: int = 0
    label_imports: int = 0
    field_edits: int = 0
    writer: str = ""
    created: datetime = Field(default_factory=now)
    batch_count: int = 0
    undos: int = 0


class ItemRow(SQLModel, table=True):
    """`family` and the last three columns are the item's `Lineage`, with hashes as signed
    integers. `body` holds the family's name and the texts."""

    __tablename__ = "items"
    __table_args__ = (UniqueConstraint("set_id", "item_id"),)

    set_id: int = Field(foreign_key="sets.id", primary_key=True)
    position: int = Field(primary_key=True)
    item_id: str
    family: int = Field(sa_type=BigInteger)
    fields: dict[str, Any] = Field(sa_type=Json)
    body: dict[str, Any] = Field(sa_type=Json)
    input_key: int = Field(sa_type=BigInteger)
    batch: int
    own_split: bool


class LabelRow(SQLModel, table=True):
    """Append-only; see `records.Label`. `uid` makes resending a label idempotent.
    `import_number` is that of the import that brought it, if one did."""

    __tablename__ = "labels"
    __table_args__ = (Index(None, "set_id", "position"), Index(None, "set_id", "id"))

    id: int = Field(default=None, primary_key=True)
    set_id: int = Field(foreign_key="sets.id")
    position: int
    criterion: str
    rater: str
    kind: str = "rating"
    value: str | None
    note: str = Field(default="", sa_type=Json)
    flagged: bool = False
    retracted: bool = False
    seconds: float | None = None
    order: str | None = None
    rubric: str
    time: datetime = Field(default_factory=now)
    tie_break: bool = False
    uid: str | None = Field(default=None, unique=True)
    marks: tuple[Mark, ...] = Field(default=(), sa_type=Marks, nullable=True)
    import_number: int | None = None


class WithdrawalRow(SQLModel, table=True):
    """A rater whose labels are excluded from every figure and export."""

    __tablename__ = "withdrawals"

    rater: str = Field(primary_key=True)
    time: datetime = Field(default_factory=now)


class VersionRow(SQLModel, table=True):
    __tablename__ = "judge_versions"
    __table_args__ = (UniqueConstraint("set_id", "version_id"),)

    id: int = Field(default=None, primary_key=True)
    set_id: int = Field(foreign_key="sets.id")
    version_id: str
    version: dict[str, Any] = Field(sa_type=Json)
    verdict_count: int = 0
    created: datetime = Field(default_factory=now)
    used: datetime = Field(default_factory=now)


class VerdictRow(SQLModel, table=True):
    """Append-only; the codes are those of `model.verdicts`. `time` counts microseconds from 1970,
    and `extra` holds the rationale and the details."""

    __tablename__ = "verdicts"
    __table_args__ = (Index(None, "version", "position"), {"sqlite_with_rowid": False})

    version: int = Field(foreign_key="judge_versions.id", primary_key=True)
    sequence: int = Field(primary_key=True)
    position: int
    value: int = Field(sa_type=SmallInteger)
    order: int = Field(sa_type=SmallInteger)
    repeat: int = Field(sa_type=SmallInteger)
    score: float | None
    time: int = Field(sa_type=BigInteger)
    extra: dict[str, Any] | None = Field(sa_type=Json)


class RoundRow(SQLModel, table=True):
    __tablename__ = "rounds"

    set_id: int = Field(foreign_key="sets.id", primary_key=True)
    id: str = Field(primary_key=True)
    info: dict[str, Any] = Field(sa_type=Json)
    arrays: bytes = Field(sa_type=LargeBinary)


class SnapshotRow(SQLModel, table=True):
    """The first `rows` rows of a column as arrays, so that a large pool loads at once. It is a
    cache: what it lacks is read from the tables."""

    __tablename__ = "snapshots"

    set_id: int = Field(foreign_key="sets.id", primary_key=True)
    key: str = Field(primary_key=True)
    rows: int
    arrays: bytes = Field(sa_type=LargeBinary)


class DefinitionChange(SetHistory, table=True):
    """A set's definition before a change, as a record of earlier rubrics and waivers."""

    __tablename__ = "definition_changes"

    by: str
    before: dict[str, Any] = Field(sa_type=Json)
