"""The ledger of looks at a holdout, and the certificates that it gave."""

from datetime import datetime
from typing import Any

from sqlalchemy import Index
from sqlmodel import Field

from judgeops.store.tables.base import Json, SetHistory


class HoldoutLook(SetHistory, table=True):
    """A judge version's holdout figures were shown. The looks of one try share `attempt`, and
    are numbered from 1. `began` is the time of the first.

    `risk` is what the whole try may spend, and `strata` where each stratum's spending stands.
    `verdicts` seals what was shown, and `sources` names the rounds that gave its labels.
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
    strata: dict[str, list[Any]] = Field(sa_type=Json)
    verdicts: dict[str, Any] = Field(sa_type=Json)
    sources: list[str] = Field(sa_type=Json)


class CertificateRow(SetHistory, table=True):
    """A fit result on one criterion. A later row supersedes it, and one that is `revoked` leaves
    the judge without a certificate. `verdicts` and `labels` seal what it rests on."""

    __tablename__ = "certificates"

    judge: str
    criterion: str
    version: str
    rubric: str
    by: str
    issued: datetime
    expires: datetime
    revoked: bool = False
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
