"""One drift check: run the triggers, save what they found with its alert, and act on it."""

from sqlmodel import Session, col, or_, select

from judgeops.access import Actor
from judgeops.alerts.outbox import Delivery, deliver_now
from judgeops.drift.answers import Answers, SentVerdict, received
from judgeops.drift.canary import REPEATS, Baseline
from judgeops.drift.check_records import failure_sentence, outage_sentence, record_of, settled
from judgeops.drift.exported_incidents import inherited, set_recent_apart
from judgeops.drift.failures import MOST_ATTEMPTS, Failures
from judgeops.drift.findings import judge_changed
from judgeops.drift.incidents import plan_of, record_findings
from judgeops.drift.recalibration.plan import RecalibrationPlan, extended
from judgeops.drift.recalibration.recent_items import in_question
from judgeops.drift.recalibration.steps import RETRY, recalibrate, reconsidered
from judgeops.drift.results import CheckRecord, DriftCheck, Incident
from judgeops.drift.top_ups import grade_fresh_labels, remind, standing_certificate, top_up
from judgeops.drift.triggers.running import (
    Seen,
    watch_judge,
    watch_labels,
    watch_traffic,
    watch_verdicts,
)
from judgeops.drift.watch import Watch
from judgeops.judges.endpoints import can_call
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


def run_scheduled_check(workspace: Workspace, monitor_id: str) -> None:
    """For a worker that holds the monitor's lock. The attempt is counted before any call is made,
    so that a check which kills its process is not repeated for ever."""
    watch = Watch.by_id(workspace, monitor_id)
    if watch.row.attempts < MOST_ATTEMPTS:
        with workspace.db.write() as session:
            watch.save(session, attempts=watch.row.attempts + 1)
        run_check(watch, None)
    else:
        cut_short = f"The check was cut short {MOST_ATTEMPTS} times, as by a crash."
        _save_failure(watch, Failures([cut_short]))


def run_check(
    watch: Watch, sent: list[SentVerdict] | None, renewed: Baseline | None = None
) -> tuple[CheckRecord, str | None]:
    """Call with the monitor's lock. With the record comes the cause of any failure or outage.

    A `renewed` baseline replaces the monitor's own, but only if the judge answers it.
    """
    uploaded = None
    if sent is not None:  # a fault in these is the sender's to mend, and no failure of the monitor
        baseline = renewed or watch.baseline()
        repeats = REPEATS if baseline.answers is None else 1
        earlier = () if renewed else watch.row.reply_ids or ()  # a renewal has just sent them
        uploaded = received(watch.pool(), baseline.questions, sent, repeats, earlier)
    failures = Failures()
    with failures.caught("The check"):
        return _check(watch, uploaded, renewed, failures)
    return _save_failure(watch, failures), failures.cause


def _check(
    watch: Watch, uploaded: Answers | None, renewed: Baseline | None, failures: Failures
) -> tuple[CheckRecord, str | None]:
    pool = watch.pool()
    with failures.caught("Taking up the imported incident"):
        watch = _with_imported_incident(watch, pool)
    baseline, incident = renewed or watch.baseline(), watch.open_incident()
    seen = Seen.after_last_check(watch)
    seen.failures = failures
    plan = plan_of(watch, incident)
    if plan.has_baseline or not plan.regrade:
        watch_judge(watch, pool, baseline, uploaded, seen)
    if not (incident or seen.findings or seen.outage or failures.sentences):
        with failures.caught("Weighing the new labels"):
            pool = grade_fresh_labels(watch, pool)
            watch = reconsidered(watch, pool, seen.notes)
    plan = plan_of(watch, incident)
    seen.reported = plan.reported
    with failures.caught("The test of the traffic"):
        watch_traffic(watch, pool, seen)
    if not (plan.regrade or judge_changed(seen.findings)):
        with failures.caught("The test of the later verdicts"):
            watch_verdicts(watch, pool, seen)
    with failures.caught("The test of the fresh labels"):
        _watch_certificate(watch, pool, incident, plan, seen)
    record = record_of(watch, seen, incident)
    with watch.workspace.db.write() as session:
        untested = not (can_call(pool.definition, watch.judge) or uploaded)
        _save(session, watch, seen, record, owes_verdicts=untested and baseline.answers is not None)
        if seen.findings:
            plan = extended(plan, pool, watch.judge, baseline, seen.findings, seen.since)
            record_findings(session, watch, pool, incident, plan, seen.findings)
        elif incident:
            session.add(incident.sqlmodel_update({"resume": now()}))
    return record, failures.cause or (seen.answers.cause if seen.answers and seen.outage else None)


def _watch_certificate(
    watch: Watch, pool: Pool, incident: IncidentRow | None, plan: RecalibrationPlan, seen: Seen
) -> None:
    certificate = standing_certificate(watch, pool)
    if certificate and not (plan.regrade or judge_changed(seen.findings)):
        watch_labels(watch, pool, seen, in_question(pool, plan))
    if incident or seen.findings or watch.row.objection:
        return
    if certificate:
        with seen.failures.caught("Drawing the top-up"):
            seen.notes += top_up(watch, pool)
        seen.notes += remind(watch, certificate)
    else:
        seen.notes.append("The judge has no certificate. `judgeops check` says whether it is fit.")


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
        record = settled(record, incident, watch.fresh().row)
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


def _save_failure(watch: Watch, failures: Failures) -> CheckRecord:
    """Record a check that came to nothing."""
    seen = Seen.after_last_check(watch)
    seen.failures = failures
    record = record_of(watch, seen, watch.open_incident())
    with watch.workspace.db.write() as session:
        _save(session, watch, seen, record)
    return record


def _save(
    session: Session, watch: Watch, seen: Seen, record: CheckRecord, *, owes_verdicts: bool = False
) -> None:
    """A monitor whose team `owes_verdicts` on the canary becomes overdue in spite of this check."""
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
    failure, due = failure_sentence(seen), watch.options.due_after(record.time)
    changes: dict[str, object] = {"due": due, "attempts": 0, "failure": failure}
    if seen.answers:
        signatures = {*seen.answers.served_models, *seen.answers.fingerprints}
        note_signatures(session, watch.row.set_id, watch.judge, signatures)
        changes["outages"] = watch.row.outages + 1 if seen.outage else 0
        if not seen.outage:
            watch.save_replies(session, seen.answers.reply_ids)
        elif seen.called_judge and not watch.row.outages:
            changes["due"] = min(due, record.time + RETRY)
    if not owes_verdicts:
        changes["overdue"] = watch.options.overdue_after(record.time)
        if not (failure or seen.outage):
            changes["checked"] = record.time
    watch.save(session, **changes)
    advice = "The monitor tries again at its next check. `judgeops drift check` shows the cause."
    if any(sentence not in (watch.row.failure or "") for sentence in seen.failures.sentences):
        summary = f"{failure} A change could go unnoticed."
        news = "could not be checked in full"
        watch.alert(session, "monitor.failed", row.id, news, summary=summary, next_step=advice)
    if changes.get("outages") == _OUTAGES_TO_ALERT:
        summary, news = outage_sentence(seen), "cannot be checked"
        watch.alert(session, "monitor.outage", row.id, news, summary=summary, next_step=advice)
