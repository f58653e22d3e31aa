"""Labelling: consent, the queue and its leases, decisions about campaigns, and assisted reviews."""

from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, Double, Index, UniqueConstraint, text
from sqlmodel import Field, SQLModel

from judgeops.model.identity import now
from judgeops.store.tables.base import Json, SetHistory

HAS_SEATS = text("seats > 0")
FIRST_REFERRED = 2**30
"""The position of a set's first referred output, far beyond the most items that it can have."""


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


class ReferredOutputRow(SQLModel, table=True):
    """What raters see of an output that a judge referred to them. `key` is a hash of that."""

    __tablename__ = "referred_outputs"

    set_id: int = Field(foreign_key="sets.id", primary_key=True)
    position: int = Field(primary_key=True)
    key: str
    fields: dict[str, Any] = Field(sa_type=Json)
    body: dict[str, Any] = Field(sa_type=Json)


class ReferralRow(SQLModel, table=True):
    """One judge `version` has `graded` some of a candidate's `outputs`, and referred those at
    `places` in it. These have `positions` in the queue, and each needs `raters` raters."""

    __tablename__ = "referrals"

    set_id: int = Field(foreign_key="sets.id", primary_key=True)
    id: str = Field(primary_key=True)
    candidate: str
    version: dict[str, Any] = Field(sa_type=Json)
    criterion: str
    rubric: str
    by: str
    time: datetime = Field(default_factory=now)
    raters: int
    outputs: int
    graded: int
    places: list[int] = Field(sa_type=Json)
    positions: list[int] = Field(default_factory=list, sa_type=Json)
    closed: bool = False


class CampaignChange(SetHistory, table=True):
    """A campaign was closed or reopened; the latest row applies. The campaign is its rounds."""

    __tablename__ = "campaign_changes"

    campaign: str = Field(sa_type=Json)
    closed: bool
    by: str


class ExampleChange(SetHistory, table=True):
    """An item gained or lost a `labelling.examples.AnyUse`, such as that of a precedent.
    The latest row applies, and only while `value` is still the reference label."""

    __tablename__ = "example_changes"

    item_id: str
    criterion: str
    use: str
    value: str
    note: str = Field(default="", sa_type=Json)
    removed: bool = False
    by: str


class ReviewRow(SetHistory, table=True):
    """`design` is an `assisted.reviews.Design`. The answers are labels of the kind "assisted"."""

    __tablename__ = "assisted_reviews"

    by: str
    design: dict[str, Any] = Field(sa_type=Json)


class EnrolmentRow(SetHistory, table=True):
    """`arm`, from 0 to 3, sets which half of the items show verdicts, and which half is first."""

    __tablename__ = "assisted_enrolments"

    review: str
    rater: str
    arm: int


class WorkloadRow(SetHistory, table=True):
    """A rater's NASA-TLX form for one condition. `scales` is empty if they skipped it."""

    __tablename__ = "assisted_workloads"

    review: str
    rater: str
    assisted: bool
    scales: dict[str, int] = Field(sa_type=Json)
