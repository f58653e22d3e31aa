"""The ledger of looks at a holdout, developers' allowances, and certificates."""

from datetime import datetime
from typing import Any

from sqlalchemy import Index
from sqlmodel import Field

from judgeops.store.tables.base import Json, SetHistory


class HoldoutLook(SetHistory, table=True):
    """A judge version's holdout figures were shown. The looks of one try share `attempt`, and
    are numbered from 1. `began` is the time of the first.

    `risk` is the alpha that the whole try may spend, and `strata` each stratum's `Looks`.
    `verdicts` fingerprints the verdicts, and `sources` names the rounds that gave the labels.
    """

    __tablename__ = "holdout_looks"
    __table_args__ = (Index(None, "set_id", "attempt", "number"),)

    attempt: str
    number: int
    began: datetime
    judge: str
    role: str
    criterion: str
    version: str
    by: str
    risk: float
    strata: dict[str, Any] = Field(sa_type=Json)
    verdicts: dict[str, Any] = Field(sa_type=Json)
    sources: list[str] = Field(sa_type=Json)


class ShownLimits(SetHistory, table=True):
    """The limits that a try has shown to be met so far. `labels` fingerprints the labels at that
    time. A later row supersedes."""

    __tablename__ = "shown_limits"

    attempt: str
    labels: dict[str, Any] = Field(sa_type=Json)
    limits: list[dict[str, Any]] = Field(sa_type=Json)


class HoldoutView(SetHistory, table=True):
    """What developers may see of the looks that share `attempt`. A set's views are numbered, and
    a later one supersedes.

    `verdicts` is a fingerprint of the verdicts, and `weights` of those of development judges where
    they decide the labels' weights. `breakdowns` lists the further figures that were shown.
    A `further_try` is a new view under an earlier try's alpha, and a `charged` one used up one of
    the tries that developers, or the drift monitors, are allowed.
    """

    __tablename__ = "holdout_views"

    number: int
    attempt: str
    criterion: str
    by: str
    further_try: bool
    charged: bool
    verdicts: dict[str, Any] = Field(sa_type=Json)
    weights: dict[str, Any] = Field(sa_type=Json)
    breakdowns: dict[str, list[str]] = Field(sa_type=Json)


class HoldoutGrading(SetHistory, table=True):
    """A developer had an evaluation judge's versions grade a candidate."""

    __tablename__ = "holdout_gradings"

    by: str
    candidate: str
    versions: list[str] = Field(sa_type=Json)


class HoldoutGrant(SetHistory, table=True):
    """A lead allowed developers this many more tries and gradings."""

    __tablename__ = "holdout_grants"

    by: str
    tries: int
    gradings: int


class CertificateRow(SetHistory, table=True):
    """A fit result on one criterion. A later row supersedes it, and one that is `revoked` leaves
    the judge without a certificate. `verdicts` and `labels` fingerprint its evidence."""

    __tablename__ = "certificates"

    judge: str
    criterion: str
    version: str
    rubric: str
    by: str
    issued: datetime
    expires: datetime
    revoked: bool = False
    scope: str = "strata"
    label_count: int
    verdicts: dict[str, Any] = Field(sa_type=Json)
    labels: dict[str, Any] = Field(sa_type=Json)
    limits: list[dict[str, Any]] = Field(sa_type=Json)
    results: list[dict[str, Any]] = Field(sa_type=Json)


class Retirement(SetHistory, table=True):
    """Who moved a round from the holdout to tune."""

    __tablename__ = "retirements"

    round: str
    by: str


class HoldoutUndo(SetHistory, table=True):
    """An import was undone, or a judge or a set deleted, after figures had been shown. `seen` is a
    `store.set_aside.SeenItems`. With `ends_tries`, it took held-out labels or their verdicts, so
    the next look is a new try."""

    __tablename__ = "holdout_undos"

    by: str
    ends_tries: bool
    seen: dict[str, Any] = Field(sa_type=Json)
