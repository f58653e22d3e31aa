"""One drift check: run the triggers, save what they found with its alert, and act on it."""

from datetime import datetime

from sqlmodel import Session, col, or_, select

from judgeops.access import Actor
from judgeops.drift.answers import SentVerdict
from judgeops.drift.canary import Baseline
from judgeops.drift.check_records import outage_sentence, record_of, settled
from judgeops.drift.deliveries import Delivery, deliver_now
from judgeops.drift.doubts import inherited, lift_doubt, set_recent_apart
from judgeops.drift.incidents import plan_of, record_findings
from judgeops.drift.plans import Plan, extended
from judgeops.drift.recalibration import RETRY, recalibrate
from judgeops.drift.recent_evidence import weigh_recent
from judgeops.drift.results import CheckRecord, DriftCheck, Incident
from judgeops.drift.triggers import Seen, watch_judge, watch_labels, watch_traffic
from judgeops.drift.upkeep import grade_fresh_labels, remind, standing_certificate, top_up
from judgeops.drift.watch import Watch
from judgeops.judges.asking import can_call
from judgeops.model.identity import now
from judgeops.model.pool import Pool
from judgeops.store.drift_state import note_signatures
from judgeops.store.tables.drift import CheckRow, DeliveryRow, IncidentRow
from judgeops.workspace import Workspace

_OUTAGES_TO_ALERT = 2


def check_drift(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str | None,
    verdicts: list[SentVerdict] | None = None,
) -> DriftCheck:
    """The whole job, with no server: check, alert, recalibrate, and alert again.

    `verdicts` are the canary's, from a team that calls its own judge.
    """
    actor.require("lead", "run a drift check")
    with Watch.named(workspace, name, judge).locked() as watch:
        return follow_up(watch, *run_check(watch, verdicts))


def check_if_due(workspace: Workspace, monitor_id: str) -> None:
    """For the scheduler. Of several workers that come for one check, the first does it."""
    with Watch.by_id(workspace, monitor_id).locked() as watch:
        if not watch.row.paused and watch.row.due <= now():
            run_check(watch, None)


def continue_incident(workspace: Workspace, monitor_id: str) -> None:
    """For the scheduler, when an incident's time has come or its set has changed."""
    with Watch.by_id(workspace, monitor_id).locked() as watch:
        incident = watch.open_incident()
        recalibrate(watch, look=bool(incident and incident.resume))


def run_check(
    watch: Watch, sent: list[SentVerdict] | None, renewed: Baseline | None = None
) -> tuple[CheckRecord, str | None]:
    """Call with the monitor's lock. With the record comes the cause of any failed calls.

    A `renewed` baseline replaces the monitor's own, but only if the judge answers it.
    """
    pool = watch.pool()
    watch = _with_imported_incident(watch, pool)
    baseline, incident = renewed or watch.baseline(), watch.open_incident()
    plan = Plan.model_validate(incident.plan) if incident else Plan()
    seen = Seen.after_last_check(watch)
    if not plan.regrade:
        watch_judge(watch, pool, baseline, sent, seen)
    if not (incident or seen.findings or seen.outage):
        pool = grade_fresh_labels(watch, pool)
        watch = _reconsidered(watch, pool)
    if not (plan.traffic_changed or watch.row.objection):
        watch_traffic(watch, pool, seen)
    quiet = not (incident or seen.findings or watch.row.objection)
    if quiet and (certificate := standing_certificate(watch, pool)):
        watch_labels(watch, pool, seen)
        if not seen.findings:
            seen.notes += [*top_up(watch, pool), *remind(watch, certificate)]
    elif quiet:
        seen.notes.append("The judge has no certificate. `judgeops check` says whether it is fit.")
    record = record_of(watch, seen, incident)
    with watch.workspace.db.write() as session:
        _save(session, watch, pool, baseline, seen, record)
        if seen.findings:
            plan = plan_of(watch, incident)
            plan = extended(plan, pool, watch.judge, baseline, seen.findings, seen.since)
            record_findings(session, watch, pool, incident, plan, seen.findings)
        elif incident:
            session.add(incident.sqlmodel_update({"resume": now()}))
    return record, seen.answers.cause if seen.answers and seen.outage else None


def follow_up(watch: Watch, record: CheckRecord, cause: str | None) -> DriftCheck:
    """Do now what the job engine would otherwise do after a check."""
    workspace, incident = watch.workspace, watch.open_incident()
    deliver_now(workspace, watch.row.id)
    if incident:
        cause = recalibrate(watch.fresh()) or cause
        deliver_now(workspace, watch.row.id)
    current = or_(
        col(DeliveryRow.next_attempt).is_not(None),
        col(DeliveryRow.delivered) >= record.time,
        DeliveryRow.time >= record.time,
    )
    query = select(DeliveryRow).where(DeliveryRow.monitor_id == watch.row.id, current)
    with workspace.db.read() as session:
        deliveries = session.exec(query.order_by(col(DeliveryRow.time))).all()
        incident = session.get(IncidentRow, incident.id) if incident else None
    if incident and incident.ended and not record.findings:
        record = settled(record, incident)
    return DriftCheck(
        **dict(record),
        set=watch.set_name,
        judge=watch.judge,
        cause=cause,
        incident=Incident.of(incident) if incident else None,
        deliveries=[Delivery.of(row) for row in deliveries],
        due=watch.fresh().row.due,
    )


def _with_imported_incident(watch: Watch, pool: Pool) -> Watch:
    if watch.open_incident() or (found := inherited(watch, pool)) is None:
        return watch
    plan, findings = found
    with watch.workspace.db.write() as session:
        if plan.since:
            set_recent_apart(session, watch, pool, plan.since)
        record_findings(session, watch, pool, None, plan, findings)
    return watch.fresh()


def _reconsidered(watch: Watch, pool: Pool) -> Watch:
    """An objection is withdrawn once later labels bear the limits out."""
    if (
        not watch.row.objection
        or weigh_recent(watch, pool, plan_of(watch, None)).standing != "holds"
    ):
        return watch
    with watch.workspace.db.write() as session:
        watch.save(session, objection=None, objection_scope=None)
        lift_doubt(session, watch)
    return watch.fresh()


def _save(
    session: Session, watch: Watch, pool: Pool, baseline: Baseline, seen: Seen, record: CheckRecord
) -> None:
    row = CheckRow(
        monitor_id=watch.row.id,
        time=record.time,
        status=record.status,
        items=seen.items,
        fresh_labels=seen.fresh_labels,
        tested_canary=bool(seen.canary and seen.canary.answered),
        tested_traffic=seen.tested_traffic,
        tested_labels=seen.tested_labels,
        result=record.to_dict(),
    )
    session.add(row)
    if seen.baseline:
        watch.save_baseline(session, seen.baseline[0])
    calls_judge = can_call(pool.definition, watch.judge)
    changes: dict[str, datetime | int] = {"due": watch.options.due_after(record.time)}
    if seen.answers:
        signatures = {*seen.answers.served_models, *seen.answers.fingerprints}
        note_signatures(session, watch.row.set_id, watch.judge, signatures)
        changes["outages"] = watch.row.outages + 1 if seen.outage else 0
    if seen.outage and calls_judge and not watch.row.outages:
        changes["due"] = min(watch.options.due_after(record.time), record.time + RETRY)
    if calls_judge or seen.answers or baseline.answers is None:  # else the team owes its verdicts
        changes |= {"checked": record.time, "overdue": watch.options.overdue_after(record.time)}
    watch.save(session, **changes)
    if changes.get("outages") == _OUTAGES_TO_ALERT:
        watch.alert(
            session,
            "monitor.outage",
            row.id,
            "cannot be reached",
            summary=outage_sentence(seen),
            next_step="The monitor keeps trying. `judgeops drift check` shows the cause.",
        )
