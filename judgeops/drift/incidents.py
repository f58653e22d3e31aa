"""Open, update and end incidents. Each change is saved with its alert in the caller's transaction.

Monitors are not exported with a set, but unsettled incidents are. So an imported copy also reports
stale, until a monitor of its own settles the incident.
"""

from typing import Any

import numpy as np
from sqlmodel import Session

from judgeops.drift.findings import Finding, judge_changed, summary_of
from judgeops.drift.recalibration.plan import RecalibrationPlan, Scope
from judgeops.drift.results import Outcome, Stage
from judgeops.drift.selections import labelled
from judgeops.drift.stored_monitor import StoredMonitor
from judgeops.judges.endpoints import can_call
from judgeops.model.identity import now
from judgeops.model.pool import Pool
from judgeops.store.drift_state import imported_incident
from judgeops.store.tables.drift import ExportedIncidentRow, IncidentRow
from judgeops.validation import validated


def campaign_of(incident: IncidentRow) -> str:
    return f"drift {incident.opened:%Y-%m-%d} {incident.id[:4]}"


def plan_of(monitor: StoredMonitor, incident: IncidentRow | None) -> RecalibrationPlan:
    """The incident's plan. With no incident, what is left of one that ended in an objection."""
    stored = incident.plan if incident else monitor.row.objection_scope
    return RecalibrationPlan.model_validate(stored or {})


def record_findings(
    session: Session,
    monitor: StoredMonitor,
    pool: Pool,
    incident: IncidentRow | None,
    plan: RecalibrationPlan,
    findings: list[Finding],
) -> None:
    """Open an incident, or add to the open one, and alert on the new findings."""
    earlier = [Finding.model_validate(stored) for stored in incident.findings] if incident else []
    values: dict[str, Any] = {
        "stage": "recalibrating",
        "summary": summary_of([*findings, *earlier]),
        "next_step": plan.first_step(can_call(pool.definition, monitor.judge)),
        "findings": [finding.to_dict() for finding in (*earlier, *findings)],
        "plan": plan.model_dump(),
        "resume": now(),
        "attempts": 0,
        "acknowledged": None,
        "acknowledged_by": None,
    }
    row = incident or IncidentRow(monitor_id=monitor.row.id, **values)
    session.add(row.sqlmodel_update(values))
    export_incident(session, monitor, pool, row, row.summary)
    session.flush()
    monitor.alert(
        session,
        "incident.updated" if incident else "incident.opened",
        f"{row.id} {len(earlier)}" if incident else row.id,
        "has changed" if judge_changed(findings) else "needs recalibrating",
        summary=summary_of(findings),
        next_step=f"{row.next_step} Until then, `judgeops check` answers stale.",
        incident=row.id,
        findings=[finding.to_dict() for finding in findings],
    )


def end_incident(
    session: Session,
    monitor: StoredMonitor,
    incident: IncidentRow,
    stage: Stage,
    outcome: Outcome,
    next_step: str,
) -> None:
    incident.stage, incident.next_step, incident.outcome = stage, next_step, outcome.to_dict()
    incident.ended, incident.resume, incident.stamp = now(), None, None
    session.add(incident)
    summary = outcome.finding
    if outcome.comparison:
        summary += f" {outcome.comparison.finding}"
    monitor.alert(
        session,
        "incident.ended",
        incident.id,
        "is fit again" if stage == "fit" else f"is {stage} after the change",
        summary=summary,
        next_step=next_step,
        incident=incident.id,
        outcome=stage,
        findings=incident.findings,
    )


def export_incident(
    session: Session, monitor: StoredMonitor, pool: Pool, incident: IncidentRow, summary: str
) -> None:
    """Add it to the history that exports carry. A copy numbers its items afresh, so each scope
    also names its first item."""
    plan = plan_of(monitor, incident)
    exported = plan.model_dump(mode="json", exclude={"until", "has_baseline"})
    first_items = pool.items(scope.since for scope in plan.scopes)
    for scope, item in zip(exported["scopes"], first_items, strict=True):
        scope["first_item"] = item.id
    session.add(_exported(monitor, summary=summary, findings=incident.findings, plan=exported))


def export_settlement(session: Session, monitor: StoredMonitor) -> None:
    """Record for exports that the judge has no unsettled incident."""
    session.add(_exported(monitor))


def reopen_imported_incident(monitor: StoredMonitor, pool: Pool) -> None:
    """Open the incident that another monitor left unsettled, if the set came with one."""
    if monitor.open_incident():
        return
    with monitor.workspace.db.read() as session:
        imported = imported_incident(session, monitor.row.set_id, monitor.judge, monitor.row.id)
    if imported is None:
        return
    origin = "The imported drift incident"
    plan = validated(RecalibrationPlan, {**imported.plan, "until": pool.size}, origin)
    first_ids = [str(scope.get("first_item")) for scope in imported.plan.get("scopes", ())]
    if imported.since is not None:  # format 0001 had one scope
        strata = imported.plan.get("strata", [])
        plan.scopes = [validated(Scope, {"since": 0, "strata": strata}, origin)]
        first_ids = [imported.since]
    positions = pool.positions(first_ids)
    for scope, item_id in zip(plan.scopes, first_ids, strict=True):
        scope.since = positions.get(item_id, 0)
    findings = [validated(Finding, stored, origin) for stored in imported.findings]
    with monitor.workspace.db.write() as session:
        if plan.since:  # this monitor came later, so its reference included the changed traffic
            labels = np.flatnonzero(labelled(pool)[: plan.since]).tolist()
            monitor.save(
                session, reference_items=plan.since, reference_labels=labels, accepted_from=None
            )
        record_findings(session, monitor, pool, None, plan, findings)


def _exported(monitor: StoredMonitor, **values: Any) -> ExportedIncidentRow:
    row = monitor.row
    return ExportedIncidentRow(set_id=row.set_id, judge=row.judge, monitor=row.id, **values)
