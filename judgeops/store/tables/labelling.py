"""Raters' consent, the queue of drawn items, and the leases that raters hold on them."""

from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, Double, Index, UniqueConstraint, text
from sqlmodel import Field, SQLModel

from judgeops.model.identity import now
from judgeops.store.tables.base import Json

HAS_SEATS = text("seats > 0")


class ConsentRow(SQLModel, table=True):
    __tablename__ = "consents"

    rater: str = Field(primary_key=True)
    time: datetime = Field(default_factory=now)


class QueueRow(SQLModel, table=True):
    """A drawn item. The queue is derived from rounds and labels, so that a claim reads one index.

    `wanted` is the number of raters by criterion. `needs` has, for each unfinished criterion, the
    number of missing ratings and the raters who cannot give one. `seats` is the largest of those
    numbers, and `spent` identifies the raters who have nothing to add to the item.
    """

    __tablename__ = "queue"
    __table_args__ = (Index(None, "rank", sqlite_where=HAS_SEATS, postgresql_where=HAS_SEATS),)

    set_id: int = Field(foreign_key="sets.id", primary_key=True)
    position: int = Field(primary_key=True)
    rank: int = Field(sa_type=BigInteger)
    holdout: bool
    closed: bool
    wanted: dict[str, int] = Field(sa_type=Json)
    needs: dict[str, Any] = Field(sa_type=Json)
    seats: int
    spent: str


class QueueStampRow(SQLModel, table=True):
    """The revision of a set that its queue was checked against, and a hash of its inputs."""

    __tablename__ = "queue_stamps"

    set_id: int = Field(foreign_key="sets.id", primary_key=True)
    revision: int
    stamp: str


class LeaseRow(SQLModel, table=True):
    """An item reserved for a rater, who knows it only by its random `handle`.

    The lease is live until `expires`, and the row stays so that a late label finds its item.
    `kind` is the kind of label that it yields, and `rubrics` names the criteria to answer with
    their rubric versions. `turn` orders a rater's leases. Times count seconds from 1970.
    """

    __tablename__ = "leases"
    __table_args__ = (
        UniqueConstraint("set_id", "position", "rater", "kind"),
        Index(None, "rater", "expires"),
    )

    handle: str = Field(primary_key=True)
    set_id: int = Field(foreign_key="sets.id")
    position: int
    rater: str
    kind: str
    order: str | None
    rubrics: dict[str, str] = Field(sa_type=Json)
    suggestion: dict[str, Any] | None = Field(sa_type=Json)
    turn: int = Field(sa_type=BigInteger)
    expires: float = Field(sa_type=Double)
    answered: float | None = Field(sa_type=Double)
