"""Assisted reviews. Their answers are labels of the kind "assisted"."""

from typing import Any

from sqlmodel import Field

from judgeops.store.tables.base import Json, SetHistory


class ReviewRow(SetHistory, table=True):
    """`design` is an `assisted.reviews.Design`."""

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
