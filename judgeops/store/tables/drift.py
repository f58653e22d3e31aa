"""Monitors with their baselines, checks and incidents, and the outbox of their alerts."""

from datetime import datetime
from typing import Any

from sqlalchemy import Index, text
from sqlmodel import Field, SQLModel, UniqueConstraint

from judgeops.model.identity import new_id, now
from judgeops.store.tables.base import Json, SetHistory


class MonitorRow(SQLModel, table=True):
    """The drift monitor of one judge on one set.

    - `due`, `overdue`: when the next check should start, and when it counts as missed.
    - `reference_items`: the calibration describes the items before this position. Later ones are
      recent traffic.
    - `accepted_from`: items from here to `reference_items` differ from the earlier ones, and an
      incident found the judge fit on them.
    - `reference_labels`: the positions whose labels do not count as fresh.
    - `objection`: why the judge is still stale on the traffic in `objection_scope`, although its
      incident has ended.
    - `outages`: consecutive checks that met an outage. `failure`: the last check's error.
    - `attempts`: starts of a scheduled check that has not finished.
    - `signatures`: the served models and fingerprints seen so far.
    - `reply_ids`: digests of the ids of the latest canary replies.
    """

    __tablename__ = "monitors"
    __table_args__ = (UniqueConstraint("set_id", "judge"),)

    id: str = Field(default_factory=new_id, primary_key=True)
    set_id: int = Field(foreign_key="sets.id")
    judge: str
    options: dict[str, Any] = Field(sa_type=Json)
    by: str
    created: datetime = Field(default_factory=now)
    paused: bool = False
    due: datetime
    overdue: datetime
    checked: datetime | None = None
    outages: int = 0
    failure: str | None = Field(default=None, sa_type=Json)
    attempts: int = 0
    reply_ids: list[str] | None = Field(default=None, sa_type=Json)
    signatures: list[str] = Field(default_factory=list, sa_type=Json)
    reference_items: int
    accepted_from: int | None = None
    reference_labels: list[int] = Field(sa_type=Json)
    objection: str | None = Field(default=None, sa_type=Json)
    objection_scope: dict[str, Any] | None = Field(default=None, sa_type=Json)
    topped_up: datetime = Field(default_factory=now)
    reminded: datetime | None = None


class BaselineRow(SQLModel, table=True):
    """A canary and how the judge answered it; see `drift.canary.Baseline`. The latest applies."""

    __tablename__ = "drift_baselines"

    id: str = Field(default_factory=new_id, primary_key=True)
    monitor_id: str = Field(foreign_key="monitors.id", index=True)
    time: datetime = Field(default_factory=now)
    baseline: dict[str, Any] = Field(sa_type=Json)


class IncidentRow(SQLModel, table=True):
    """A monitor has at most one that has not `ended`.

    Recalibration resumes at `resume`, or, while it waits for people, once the set no longer has
    the `stamp` that it last saw. `plan` is a `RecalibrationPlan`.
    `attempts` counts consecutive starts that were blocked or interrupted.
    """

    __tablename__ = "drift_incidents"
    __table_args__ = (
        Index(
            "uq_drift_incidents_open",
            "monitor_id",
            unique=True,
            sqlite_where=text("ended IS NULL"),
            postgresql_where=text("ended IS NULL"),
        ),
    )

    id: str = Field(default_factory=new_id, primary_key=True)
    monitor_id: str = Field(foreign_key="monitors.id", index=True)
    opened: datetime = Field(default_factory=now)
    ended: datetime | None = None
    stage: str
    summary: str = Field(sa_type=Json)
    next_step: str = Field(sa_type=Json)
    findings: list[dict[str, Any]] = Field(sa_type=Json)
    plan: dict[str, Any] = Field(sa_type=Json)
    outcome: dict[str, Any] | None = Field(default=None, sa_type=Json)
    resume: datetime | None = None
    stamp: str | None = None
    attempts: int = 0
    acknowledged: datetime | None = None
    acknowledged_by: str | None = None


class ExportedIncidentRow(SetHistory, table=True):
    """An unsettled incident as exports carry it, so that an imported copy also reports stale.

    A judge's latest row counts, and one without a `summary` settles it. Each scope of
    the `plan` has the id of its `first_item`, which format 0001 kept in `since`. Monitors are not
    exported, so a copy makes no calls and sends no alerts until a lead sets one up.
    """

    __tablename__ = "drift_doubts"

    judge: str
    monitor: str
    summary: str | None = Field(default=None, sa_type=Json)
    findings: list[dict[str, Any]] = Field(default_factory=list, sa_type=Json)
    plan: dict[str, Any] = Field(default_factory=dict, sa_type=Json)
    since: str | None = Field(default=None, sa_type=Json)


class CheckRow(SQLModel, table=True):
    """`items` and `fresh_labels` are how many had been tested by then, so that the next check
    knows what is new. The `tested_` columns say which tests used the yearly false-alert budget."""

    __tablename__ = "drift_checks"
    __table_args__ = (Index(None, "monitor_id", "time"),)

    id: str = Field(default_factory=new_id, primary_key=True)
    monitor_id: str = Field(foreign_key="monitors.id")
    time: datetime = Field(default_factory=now)
    status: str
    items: int
    fresh_labels: int
    tested_canary: bool
    tested_traffic: bool
    tested_labels: bool
    result: dict[str, Any] = Field(sa_type=Json)


class DeliveryRow(SQLModel, table=True):
    """One alert for one entry of `[alerts]`, of which only the name is stored.

    It is pending while it has a `next_attempt`.
    """

    __tablename__ = "alert_deliveries"

    alert_id: str = Field(primary_key=True)
    channel: str = Field(primary_key=True)
    monitor_id: str = Field(foreign_key="monitors.id", index=True)
    incident_id: str | None = Field(default=None, foreign_key="drift_incidents.id")
    time: datetime = Field(default_factory=now)
    alert: dict[str, Any] = Field(sa_type=Json)
    attempts: int = 0
    next_attempt: datetime | None = Field(default=None, index=True)
    delivered: datetime | None = None
    problem: str | None = Field(default=None, sa_type=Json)
