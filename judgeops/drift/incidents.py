"""Open and end incidents. Each change is saved with its alert, in the caller's transaction."""

from typing import Any

from sqlmodel import Session

from judgeops.drift.exported_incidents import record_doubt
from judgeops.drift.findings import Finding, judge_changed, summary_of
from judgeops.drift.recalibration.plan import RecalibrationPlan, first_step
from judgeops.drift.results import Outcome, Stage
from judgeops.drift.watch import Watch
from judgeops.judges.endpoints import can_call
from judgeops.model.identity import now
from judgeops.model.pool import Pool
from judgeops.store.tables.drift import IncidentRow

_NEWS = {
    "fit": "is fit again",
    "unfit": "is unfit after the change",
    "undecided": "is undecided after the change",
}


def campaign_of(incident: IncidentRow) -> str:
    return f"drift {incident.opened:%Y-%m-%d} {incident.id[:4]}"


def plan_of(watch: Watch, incident: IncidentRow | None) -> RecalibrationPlan:
    """With no incident open, what an objection still asks for."""
    return RecalibrationPlan.model_validate(
        incident.plan if incident else watch.row.objection_scope or {}
    )


def record_findings(
    session: Session,
    watch: Watch,
    pool: Pool,
    incident: IncidentRow | None,
    plan: RecalibrationPlan,
    findings: list[Finding],
) -> None:
    """Open an incident, or add to the open one, and alert on the new findings."""
    earlier = [Finding.model_validate(each) for each in incident.findings] if incident else []
    values: dict[str, Any] = {
        "stage": "recalibrating",
        "summary": summary_of([*findings, *earlier]),
        "next_step": first_step(plan, can_call(pool.definition, watch.judge)),
        "findings": [each.to_dict() for each in (*earlier, *findings)],
        "plan": plan.model_dump(),
        "resume": now(),
        "attempts": 0,
        "acknowledged": None,
        "acknowledged_by": None,
    }
    opened = incident or IncidentRow(monitor_id=watch.row.id, **values)
    session.add(opened.sqlmodel_update(values))
    record_doubt(session, watch, pool, opened, opened.summary)
    session.flush()
    watch.alert(
        session,
        "incident.updated" if incident else "incident.opened",
        f"{opened.id} {len(earlier)}" if incident else opened.id,
        "has changed" if judge_changed(findings) else "needs recalibrating",
        summary=summary_of(findings),
        next_step=f"{opened.next_step} Until then, `judgeops check` answers stale.",
        incident=opened.id,
        findings=[finding.to_dict() for finding in findings],
    )


def end_incident(
    session: Session,
    watch: Watch,
    incident: IncidentRow,
    stage: Stage,
    outcome: Outcome,
    next_step: str,
) -> None:
    incident.stage, incident.next_step, incident.outcome = stage, next_step, outcome.to_dict()
    incident.ended, incident.resume, incident.stamp = now(), None, None
    session.add(incident)
    paired = [outcome.comparison.finding] if outcome.comparison else []
    watch.alert(
        session,
        "incident.ended",
        incident.id,
        _NEWS[stage],
        summary=" ".join([outcome.finding, *paired]),
        next_step=next_step,
        incident=incident.id,
        outcome=stage,
        findings=incident.findings,
    )
