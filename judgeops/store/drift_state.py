"""What the gate and the metrics need to know about a judge's monitor."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import func, select, update
from sqlmodel import Session, col

from judgeops.errors import quoted
from judgeops.model.identity import now
from judgeops.store.sets import SETS
from judgeops.store.tables.base import table
from judgeops.store.tables.drift import DeliveryRow, ExportedIncidentRow, IncidentRow, MonitorRow

MONITORS, INCIDENTS, DELIVERIES = table(MonitorRow), table(IncidentRow), table(DeliveryRow)

_MAX_SIGNATURES = 500
_STATES = (
    select(
        SETS.c.name,
        MONITORS.c.id.label("monitor"),
        *MONITORS.c["judge", "paused", "overdue", "checked", "outages", "failure", "objection"],
        *INCIDENTS.c["id", "summary", "next_step", "plan"],
    )
    .select_from(MONITORS)
    .join(SETS, SETS.c.id == MONITORS.c.set_id)
    .outerjoin(INCIDENTS, (INCIDENTS.c.monitor_id == MONITORS.c.id) & INCIDENTS.c.ended.is_(None))
    .order_by(SETS.c.name, MONITORS.c.judge)
)


@dataclass(frozen=True, slots=True)
class DriftState:
    """With a `stale_reason`, the judge must not be reported fit. `notes` accompany any result.
    `judge_changed` says that its stored verdicts are known to be out of date."""

    set_name: str
    judge: str
    monitored: bool = False
    paused: bool = False
    incident: str | None = None
    stale_reason: str | None = None
    judge_changed: bool = False
    overdue: bool = False
    outage: bool = False
    failed: bool = False
    notes: tuple[str, ...] = ()
    last_checked: datetime | None = None


def drift_state(session: Session, set_id: int, judge: str) -> DriftState:
    query = _STATES.where(MONITORS.c.set_id == set_id, MONITORS.c.judge == judge)
    if row := session.connection().execute(query).first():
        state = _state(row)
    else:
        name = session.connection().scalar(select(SETS.c.name).where(SETS.c.id == set_id))
        state = DriftState(str(name), judge)
    incident = imported_incident(session, set_id, judge, row.monitor if row else None)
    if incident is None or state.stale_reason:
        return state
    take_up = "`judgeops drift check`" if row else "`judgeops drift baseline`"
    return replace(
        state,
        stale_reason=f"The set was imported with an unsettled drift incident. {incident.summary} "
        f"A lead can take it up here with {take_up}.",
    )


def imported_incident(
    session: Session, set_id: int, judge: str, monitor_id: str | None
) -> ExportedIncidentRow | None:
    """A judge's open incident that was imported with the set, from another monitor."""
    query = select(ExportedIncidentRow).filter_by(set_id=set_id, judge=judge)
    incident = session.scalar(query.order_by(col(ExportedIncidentRow.time).desc()).limit(1))
    return incident if incident and incident.summary and incident.monitor != monitor_id else None


def drift_states(session: Session) -> list[DriftState]:
    return [_state(row) for row in session.connection().execute(_STATES)]


def pending_deliveries(session: Session) -> int:
    query = select(func.count()).where(DELIVERIES.c.next_attempt.is_not(None))
    return session.connection().scalar(query) or 0


def note_signatures(session: Session, set_id: int, judge: str, signatures: Iterable[str]) -> None:
    """Record the served models and fingerprints with which a judge answered. A new one is not
    evidence of drift, so it only brings the monitor's next check forward."""
    this_monitor = (MONITORS.c.set_id == set_id) & (MONITORS.c.judge == judge)
    query = select(MONITORS.c.signatures).where(this_monitor).with_for_update()
    known = session.connection().scalar(query)
    if known is not None and (new := sorted(set(signatures) - set(known))):
        values = {"signatures": [*known, *new][-_MAX_SIGNATURES:], "due": now()}
        session.connection().execute(update(MONITORS).where(this_monitor).values(values))


def accepted_traffic(session: Session, set_id: int, judge: str) -> tuple[int, int | None] | None:
    """A monitor's `reference_items` and `accepted_from`; see `MonitorRow`."""
    query = select(MONITORS.c.reference_items, MONITORS.c.accepted_from)
    row = session.connection().execute(query.filter_by(set_id=set_id, judge=judge)).first()
    return (row[0], row[1]) if row else None


def _state(row: Any) -> DriftState:
    overdue = not row.paused and row.overdue < now()
    monitor = f"The drift monitor of {quoted(row.judge)}"
    notes = []
    if overdue:
        notes.append(
            f"{monitor} is overdue since {row.overdue:%Y-%m-%d %H:%M} UTC, so a change could go "
            "unnoticed. Start `judgeops serve`, or run `judgeops drift check`."
        )
    if row.paused:
        notes.append(f"{monitor} is paused, so a change would go unnoticed.")
    if row.failure:
        notes.append(
            f"{monitor} failed at its last check, so a change could go unnoticed. {row.failure}"
        )
    if row.outages:
        notes.append(
            f"{monitor} met an outage at its last check, and could not tell whether the judge "
            "has changed."
        )
    return DriftState(
        row.name,
        row.judge,
        monitored=True,
        paused=row.paused,
        incident=row.id,
        stale_reason=(
            f"A drift incident is open. {row.summary} {row.next_step}" if row.id else row.objection
        ),
        judge_changed=bool(row.id and row.plan.get("regrade")),
        overdue=overdue,
        outage=row.outages > 0,
        failed=row.failure is not None,
        notes=tuple(notes),
        last_checked=row.checked,
    )
