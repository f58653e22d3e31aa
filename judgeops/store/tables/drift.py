"""Monitors with their baselines, checks and incidents, and the outbox of their alerts."""

from datetime import datetime
from typing import Any

from sqlalchemy import Index, text
from sqlmodel import Field, SQLModel, UniqueConstraint

from judgeops.model.identity import new_id, now
from judgeops.store.tables.base import Json, SetHistory


class MonitorRow(SQLModel, table=True):
    """`due` is when the next check should start, and `overdue` when its absence is a fault.

    Items before the position `reference_items` are what the calibration describes; those after it
    are recent traffic. Those from `accepted_from` up to it differ from the rest, and an incident
    found the judge fit on them. `reference_labels` holds the positions whose labels are not fresh.
    `objection` says why the judge is not vouched for on the traffic in `objection_scope`,
    although its incident has ended. `outages` counts the latest checks in a row that met an
    outage, `failure` says what could not run at the last check, and `attempts` counts the starts
    of a scheduled check that has not finished. `signatures` holds the served models and
    fingerprints that have been seen, and `reply_ids` digests of the latest canary replies' ids.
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
    """A canary and how the judge answered it; see `drift.canary.Baseline`. The latest counts."""

    __tablename__ = "drift_baselines"

    id: str = Field(default_factory=new_id, primary_key=True)
    monitor_id: str = Field(foreign_key="monitors.id", index=True)
    time: datetime = Field(default_factory=now)
    baseline: dict[str, Any] = Field(sa_type=Json)


class IncidentRow(SQLModel, table=True):
    """A monitor has at most one that has not `ended`.

    Recalibration resumes at `resume`, or, while it waits for people, once the set no longer has
    the `stamp` at which it last looked. `plan` is its own record; see `RecalibrationPlan`.
    `attempts` counts the latest starts in a row that were held up or cut short.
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

    A judge's latest row counts, and one without a `summary` settles it. Each scope of the
    `plan` has the id of its `first_item`, which format 0001 kept in `since`. Monitors do not
    travel, so a copy calls and alerts nobody until a lead gives it one.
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
    knows what is new. The `tested_` columns say which tests drew on the year's false alerts."""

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
    """One alert on its way to one entry of `[alerts]`, which is known here by its name alone.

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
