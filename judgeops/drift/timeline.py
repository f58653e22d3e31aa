"""The state of a judge's monitor, and its history: versions, checks, incidents and deliveries."""

from datetime import datetime
from typing import Any, Literal

from sqlmodel import Session, col, select

from judgeops.access import Actor
from judgeops.alerts.outbox import Delivery
from judgeops.drift.options import MonitorOptions
from judgeops.drift.results import CheckRecord, Incident
from judgeops.holdout.visibility import sees_judge
from judgeops.judges.endpoints import can_call
from judgeops.model.definition import JudgeRole
from judgeops.results import Result
from judgeops.sets.opening import stored_set
from judgeops.store.drift_state import DriftState, drift_state
from judgeops.store.sets import StoredSet
from judgeops.store.tables.drift import CheckRow, DeliveryRow, IncidentRow, MonitorRow
from judgeops.store.verdicts import stored_versions
from judgeops.workspace import Workspace

LATEST = 120
"""A timeline holds this many records of each kind."""

MonitorStatus = Literal["unmonitored", "stale", "paused", "overdue", "failed", "outage", "watching"]


class Monitor(Result):
    """`called` says whether judgeops calls the judge itself. `status` is the most serious one."""

    judge: str
    role: JudgeRole
    called: bool
    status: MonitorStatus
    finding: str
    notes: list[str]
    paused: bool
    overdue: bool
    options: MonitorOptions | None
    checked: datetime | None
    due: datetime | None


class Monitors(Result):
    set: str
    monitors: list[Monitor]


class Version(Result):
    """Only a lead sees which model an evaluation judge is."""

    id: str
    criterion: str
    time: datetime
    model: str | None = None
    served_model: str | None = None
    tag: str = ""


class Timeline(Monitor):
    """Each list has its newest first."""

    set: str
    versions: list[Version]
    checks: list[CheckRecord]
    incidents: list[Incident]
    deliveries: list[Delivery]


def list_monitors(workspace: Workspace, actor: Actor, name: str) -> Monitors:
    """Every judge of the set, monitored or not."""
    actor.require("developer", "see drift monitors")
    stored = stored_set(workspace, name)
    with workspace.db.read(snapshot=True) as session:
        monitors = [_monitor(session, stored, judge)[0] for judge in stored.definition.judges]
    return Monitors(set=name, monitors=monitors)


def read_timeline(workspace: Workspace, actor: Actor, name: str, judge: str | None) -> Timeline:
    actor.require("developer", "see a judge's timeline")
    stored = stored_set(workspace, name)
    judge = stored.definition.judge_name(judge)
    with workspace.db.read(snapshot=True) as session:
        monitor, monitor_id = _monitor(session, stored, judge)

        def latest(table: Any, time: Any) -> list[Any]:
            query = select(table).filter_by(monitor_id=monitor_id).order_by(time.desc())
            return list(session.exec(query.limit(LATEST)))

        shown = {"criterion"}
        if sees_judge(actor, stored.definition, judge):
            shown = set(Version.model_fields)
        return Timeline(
            **dict(monitor),
            set=name,
            versions=[
                Version(**saved.version.model_dump(include=shown), id=key, time=saved.created)
                for key, saved in reversed(stored_versions(session, stored.id).items())
                if saved.version.judge == judge
            ][:LATEST],
            checks=[
                CheckRecord.model_validate(row.result) for row in latest(CheckRow, CheckRow.time)
            ],
            incidents=[Incident.of(row) for row in latest(IncidentRow, IncidentRow.opened)],
            deliveries=[Delivery.of(row) for row in latest(DeliveryRow, DeliveryRow.time)],
        )


def _monitor(session: Session, stored: StoredSet, judge: str) -> tuple[Monitor, str]:
    """With the monitor's id, which is empty if there is none."""
    row = session.exec(select(MonitorRow).filter_by(set_id=stored.id, judge=judge)).first()
    state = drift_state(session, stored.id, judge)
    status, finding = _status(state)
    if row and status == "watching":
        query = select(IncidentRow).filter_by(monitor_id=row.id)
        last = session.exec(query.order_by(col(IncidentRow.opened).desc()).limit(1)).first()
        if last and last.ended:
            ended = f"{last.ended:%Y-%m-%d}"
            finding = f"The last incident ended on {ended} with the judge {last.stage}."
    monitor = Monitor(
        judge=judge,
        role=stored.definition.judges[judge].role,
        called=can_call(stored.definition, judge),
        status=status,
        finding=finding,
        notes=[note for note in state.notes if note != finding],
        paused=state.paused,
        overdue=state.overdue,
        options=MonitorOptions.model_validate(row.options) if row else None,
        checked=state.last_checked,
        due=row.due if row and not row.paused else None,
    )
    return monitor, row.id if row else ""


def _status(state: DriftState) -> tuple[MonitorStatus, str]:
    if state.stale_reason:
        return "stale", state.stale_reason
    if not state.monitored:
        return "unmonitored", "No monitor watches this judge, so a change would go unnoticed."
    problems: dict[MonitorStatus, bool] = {
        "overdue": state.overdue,
        "paused": state.paused,
        "failed": state.failed,
        "outage": state.outage,
    }
    for status, applies in problems.items():
        if applies:
            return status, state.notes[0]
    checked = "No incident is open." if state.last_checked else "The first check is on its way."
    return "watching", checked
