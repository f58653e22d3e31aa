"""Set a monitor up, change it, export its canary, and read its state and history."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sqlmodel import Session, col, select

from judgeops import size_limits
from judgeops.access import Actor
from judgeops.alerts.channels import require_channels
from judgeops.alerts.outbox import Delivery
from judgeops.drift.answers import SentVerdict, received
from judgeops.drift.canary import REPEATS, new_baseline
from judgeops.drift.check import follow_up, run_check
from judgeops.drift.incidents import plan_of
from judgeops.drift.options import MonitorOptions
from judgeops.drift.results import (
    Canary,
    CheckRecord,
    DriftCheck,
    Incident,
    Monitor,
    Monitors,
    MonitorStatus,
    Timeline,
    Version,
)
from judgeops.drift.selections import labelled
from judgeops.drift.stored_monitor import StoredMonitor
from judgeops.errors import InputError, LimitError, NotFoundError, quoted
from judgeops.files.items import item_json
from judgeops.holdout.ledger import stored_id
from judgeops.holdout.visibility import sees_judge
from judgeops.judges.endpoints import endpoint_of
from judgeops.model.identity import now
from judgeops.model.records import item_size
from judgeops.pulling.pull import require_pulled
from judgeops.sets.opening import open_pool, stored_set
from judgeops.store.drift_state import DriftState, drift_state
from judgeops.store.holdout import standing_certificates
from judgeops.store.sets import StoredSet
from judgeops.store.tables.drift import CheckRow, DeliveryRow, IncidentRow, MonitorRow
from judgeops.store.verdicts import stored_versions
from judgeops.validation import validated
from judgeops.workspace import Workspace

_LATEST = 120
"""A timeline holds this many records of each kind."""
_LARGEST_EXPORT = 20 * size_limits.ITEM_BYTES
"""An export is held in memory. The smallest canary always fits."""


def set_up_monitor(
    workspace: Workspace, actor: Actor, name: str, judge: str | None, options: Mapping[str, object]
) -> StoredMonitor:
    """Create the monitor, or change those of its `options` that are given. This calls no judge:
    a new monitor is due at once, and its first check takes the baseline."""
    actor.require("lead", "set up a drift monitor")
    judge = stored_set(workspace, name).definition.judge_name(judge)
    doing = f"setting up the monitor of {judge!r} on the set {name!r}"
    with workspace.db.exclusive("monitor", name, judge, doing=doing):
        with suppress(NotFoundError):
            return _configure(StoredMonitor.named(workspace, name, judge), options)
        chosen = _valid_options(workspace, options)
        for source in chosen.pull:
            require_pulled(workspace, name, source)
        pool = open_pool(workspace, name)
        if not pool.size:
            raise InputError(f"The set {quoted(name)} has no items. Import some first.")
        if pool.definition.can_call(judge):
            for member in pool.definition.members_of(judge):
                endpoint_of(workspace.settings, member, pool.definition.judges[member])
        row = MonitorRow(
            set_id=stored_id(pool),
            judge=judge,
            options=chosen.model_dump(mode="json"),
            by=actor.name,
            due=now(),
            overdue=chosen.overdue_after(now()),
            reference_items=pool.size,
            reference_labels=np.flatnonzero(labelled(pool)).tolist(),
        )
        monitor = StoredMonitor(workspace, name, row)
        baseline = monitor.choose_baseline(pool)
        with workspace.db.write() as session:
            session.add(row)
            session.flush()
            monitor.save_baseline(session, baseline)
    return monitor


def take_baseline(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str | None,
    options: Mapping[str, object],
    verdicts: list[SentVerdict] | None = None,
) -> DriftCheck:
    """Set the monitor up and take its baseline now. If it already has one, a check runs first,
    since replacing the baseline untested could hide a change."""
    with set_up_monitor(workspace, actor, name, judge, options).locked() as monitor:
        pool, baseline, incident = monitor.pool(), monitor.baseline(), monitor.open_incident()
        if verdicts is not None:
            received(pool, baseline.questions, verdicts, REPEATS)
            if incident and plan_of(monitor, incident).regrade:
                problem = "A new baseline has to wait for the new version."
                raise InputError(f"{problem} {incident.next_step}")
        renewing = baseline.answers is not None
        record, cause = run_check(monitor, verdicts)
        if renewing and record.canary and record.status == "clear":
            monitor.reload()
            if verdicts is None:
                renewed = monitor.choose_baseline(pool)
            else:
                renewed = new_baseline(pool, monitor.judge, baseline.questions)
            record, cause = run_check(monitor, verdicts, renewed)
        update: dict[str, object] = {}
        if not require_channels(workspace.settings, monitor.options.alerts):
            update["notes"] = [*record.notes, "No alert is configured, so nobody will be told."]
        if record.status == "clear":
            update["finding"] = "The monitor is set up, and watches the traffic and the labels."
        return follow_up(monitor, record.model_copy(update=update), cause)


def configure_monitor(
    workspace: Workspace, actor: Actor, name: str, judge: str | None, options: Mapping[str, object]
) -> Timeline:
    """Change those of a monitor's options that are given."""
    actor.require("lead", "change a drift monitor")
    _configure(StoredMonitor.named(workspace, name, judge), options)
    return read_timeline(workspace, actor, name, judge)


def set_paused(
    workspace: Workspace, actor: Actor, name: str, judge: str | None, paused: bool = True
) -> Timeline:
    """A paused monitor calls no judge by itself. Its incident stays open; its alerts still go."""
    actor.require("lead", "pause or resume a drift monitor")
    monitor = StoredMonitor.named(workspace, name, judge)
    if paused != monitor.row.paused:
        monitor.save_now(paused=paused, overdue=monitor.options.overdue_after(now()))
    return read_timeline(workspace, actor, name, judge)


def request_check(workspace: Workspace, actor: Actor, name: str, judge: str | None) -> None:
    """Have a worker check at once."""
    actor.require("lead", "run a drift check")
    monitor = StoredMonitor.named(workspace, name, judge)
    if monitor.row.paused:
        raise InputError("The monitor is paused. Resume it first.")
    monitor.save_now(due=now())


def acknowledge(workspace: Workspace, actor: Actor, name: str, judge: str | None) -> Timeline:
    """Say who is dealing with the latest incident, open or ended. Nothing else changes."""
    actor.require("developer", "acknowledge an incident")
    monitor = StoredMonitor.named(workspace, name, judge)
    with workspace.db.read() as session:
        incident = _latest_incident(session, monitor.row.id)
    if incident is None:
        raise NotFoundError("The judge has no incident to acknowledge.")
    if incident.acknowledged is None:
        incident.acknowledged, incident.acknowledged_by = now(), actor.name
        with workspace.db.write() as session:
            session.add(incident)
    return read_timeline(workspace, actor, name, judge)


def export_canary(workspace: Workspace, actor: Actor, name: str, judge: str | None) -> Canary:
    """For leads only: the canary shows where the judge errs, on the holdout too."""
    actor.require("lead", "export the canary")
    monitor = StoredMonitor.named(workspace, name, judge)
    baseline = monitor.baseline()
    criteria = {question.position: question.criterion for question in baseline.questions}
    pool = monitor.pool()
    items = pool.items(criteria)
    if sum(map(item_size, items)) > _LARGEST_EXPORT:
        raise LimitError(
            f"The canary's items have over {_LARGEST_EXPORT // size_limits.MIB} MiB, which is "
            "too much to export. Take a baseline with fewer, using --canary."
        )
    return Canary(
        set=name,
        judge=monitor.judge,
        repeats=baseline.repeats,
        criteria={key: pool.definition.criteria[key] for key in criteria.values()},
        items=[
            item_json(item) | {"criterion": criterion}
            for item, criterion in zip(items, criteria.values(), strict=True)
        ],
    )


def _valid_options(workspace: Workspace, options: Mapping[str, object]) -> MonitorOptions:
    chosen = validated(MonitorOptions, options, "The monitor")
    names = tuple(require_channels(workspace.settings, chosen.alerts))
    return chosen if chosen.alerts is None else chosen.model_copy(update={"alerts": names})


def _configure(monitor: StoredMonitor, options: Mapping[str, object]) -> StoredMonitor:
    old = monitor.options
    new = _valid_options(monitor.workspace, {**monitor.row.options, **options})
    for source in new.pull:
        if source not in old.pull:
            require_pulled(monitor.workspace, monitor.set_name, source)
    changes: dict[str, object] = {"options": new.model_dump(mode="json")}
    if (new.schedule, new.timezone) != (old.schedule, old.timezone):
        last = monitor.row.checked or monitor.row.created
        changes |= {"due": new.due_after(last), "overdue": new.overdue_after(now())}
    monitor.save_now(**changes)
    monitor.reload()
    return monitor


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
            return list(session.exec(query.limit(_LATEST)))

        shown = {"criterion"}
        if sees_judge(actor, stored.definition, judge):
            shown = set(Version.model_fields)
        checks = latest(CheckRow, CheckRow.time)
        return Timeline(
            **dict(monitor),
            set=name,
            versions=[
                Version(**saved.version.model_dump(include=shown), id=key, time=saved.created)
                for key, saved in reversed(stored_versions(session, stored.id).items())
                if saved.version.judge == judge
            ][:_LATEST],
            checks=[CheckRecord.model_validate(row.result) for row in checks],
            incidents=[Incident.of(row) for row in latest(IncidentRow, IncidentRow.opened)],
            deliveries=[Delivery.of(row) for row in latest(DeliveryRow, DeliveryRow.time)],
        )


def _monitor(session: Session, stored: StoredSet, judge: str) -> tuple[Monitor, str]:
    """With the monitor's id, which is empty if there is none."""
    row = session.exec(select(MonitorRow).filter_by(set_id=stored.id, judge=judge)).first()
    state = drift_state(session, stored.id, judge)
    status, finding = _status(state)
    if row and status == "watching":
        last = _latest_incident(session, row.id)
        if last and last.ended:
            finding = f"The last incident ended on {last.ended:%F} with the judge {last.stage}."
            certificates = standing_certificates(session, stored.id, judge)
            if any(certificate.issued > last.ended for certificate in certificates):
                finding += " It has been certified since."
            elif last.stage != "fit":
                status = "unfit" if last.stage == "unfit" else "undecided"
    monitor = Monitor(
        judge=judge,
        role=stored.definition.judges[judge].role,
        called=stored.definition.can_call(judge),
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


def _latest_incident(session: Session, monitor_id: str) -> IncidentRow | None:
    query = select(IncidentRow).filter_by(monitor_id=monitor_id)
    return session.exec(query.order_by(col(IncidentRow.opened).desc()).limit(1)).first()


def _status(state: DriftState) -> tuple[MonitorStatus, str]:
    if state.stale_reason:
        return "stale", state.stale_reason
    if not state.monitored:
        return "unmonitored", "No monitor watches this judge, so a change would go unnoticed."
    for status in ("overdue", "paused", "failed", "outage"):
        if getattr(state, status):
            return status, state.notes[0]
    checked = "No incident is open." if state.last_checked else "The first check is on its way."
    return "watching", checked
