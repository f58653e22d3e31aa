"""One drift check: run the triggers, save their findings with an alert, and follow them up."""

from sqlmodel import Session, col, or_, select

from judgeops.access import Actor
from judgeops.alerts.outbox import Delivery, deliver_now
from judgeops.calibration.wording import counted, joined, percent
from judgeops.drift.answers import Answers, SentVerdict, received
from judgeops.drift.canary import Baseline
from judgeops.drift.failures import MAX_ATTEMPTS, RETRY_AFTER, Failures
from judgeops.drift.findings import judge_changed
from judgeops.drift.incidents import plan_of, record_findings, reopen_imported_incident
from judgeops.drift.recalibration.plan import RecalibrationPlan
from judgeops.drift.recalibration.steps import recalibrate, review_objection
from judgeops.drift.results import CheckRecord, CheckStatus, DriftCheck, Incident
from judgeops.drift.stored_monitor import StoredMonitor
from judgeops.drift.top_ups import grade_fresh_labels, remind, standing_certificate, top_up
from judgeops.drift.triggers.observations import (
    Observations,
    observe_judge,
    observe_labels,
    observe_traffic,
    observe_verdicts,
)
from judgeops.judges.endpoints import can_call
from judgeops.model.identity import now
from judgeops.model.pool import Pool
from judgeops.store.drift_state import note_signatures
from judgeops.store.tables.drift import CheckRow, DeliveryRow, IncidentRow, MonitorRow
from judgeops.workspace import Workspace

_OUTAGES_TO_ALERT = 2


def check_drift(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str | None,
    verdicts: list[SentVerdict] | None = None,
) -> DriftCheck:
    """Check, alert, recalibrate and alert again, without a worker.

    `verdicts` are the canary's, from a team that calls its own judge.
    """
    actor.require("lead", "run a drift check")
    with StoredMonitor.named(workspace, name, judge).locked() as monitor:
        return follow_up(monitor, *run_check(monitor, verdicts))


def run_scheduled_check(workspace: Workspace, monitor_id: str) -> None:
    """For a worker that holds the monitor's lock. The attempt is counted before any call is made,
    so that a check which kills its process is not repeated for ever."""
    monitor = StoredMonitor.by_id(workspace, monitor_id)
    if monitor.row.attempts < MAX_ATTEMPTS:
        monitor.save_now(attempts=monitor.row.attempts + 1)
        run_check(monitor, None)
    else:
        cut_short = f"The check was cut short {MAX_ATTEMPTS} times, as by a crash."
        _save_failure(monitor, Failures([cut_short]))


def run_check(
    monitor: StoredMonitor, sent: list[SentVerdict] | None, renewed: Baseline | None = None
) -> tuple[CheckRecord, str | None]:
    """The check's record, and the cause of any failure or outage. Call with the monitor's lock.

    A `renewed` baseline replaces the monitor's own, but only if the judge answers it.
    """
    uploaded = None
    if sent is not None:  # an error in these goes to the sender, and is no failure of the monitor
        baseline = renewed or monitor.baseline()
        earlier = () if renewed else monitor.earlier_replies  # a renewal reuses the last check's
        uploaded = received(monitor.pool(), baseline.questions, sent, baseline.repeats, earlier)
    failures = Failures()
    with failures.caught("The check"):
        return _check(monitor, uploaded, renewed, failures)
    return _save_failure(monitor, failures), failures.cause


def follow_up(monitor: StoredMonitor, record: CheckRecord, cause: str | None) -> DriftCheck:
    """Do what a worker would do after a check: send the alerts and recalibrate."""
    workspace, incident = monitor.workspace, monitor.open_incident()
    deliver_now(workspace, monitor.row.id)
    if incident:
        cause = recalibrate(monitor.reloaded()) or cause
        deliver_now(workspace, monitor.row.id)
    monitor = monitor.reloaded()
    pending_or_new = or_(
        col(DeliveryRow.next_attempt).is_not(None),
        col(DeliveryRow.delivered) >= record.time,
        DeliveryRow.time >= record.time,
    )
    query = select(DeliveryRow).where(DeliveryRow.monitor_id == monitor.row.id, pending_or_new)
    with workspace.db.read() as session:
        deliveries = session.exec(query.order_by(col(DeliveryRow.time))).all()
        incident = session.get(IncidentRow, incident.id) if incident else None
    if incident and incident.ended and not record.findings:
        record = _after_earlier_incident(record, incident, monitor.row)
    return DriftCheck(
        **dict(record),
        set=monitor.set_name,
        judge=monitor.judge,
        cause=cause,
        incident=Incident.of(incident) if incident else None,
        deliveries=[Delivery.of(row) for row in deliveries],
        due=monitor.row.due,
    )


def _check(
    monitor: StoredMonitor, uploaded: Answers | None, renewed: Baseline | None, failures: Failures
) -> tuple[CheckRecord, str | None]:
    pool = monitor.pool()
    with failures.caught("Reopening the imported incident"):
        reopen_imported_incident(monitor, pool)
        monitor = monitor.reloaded()
    baseline, incident = renewed or monitor.baseline(), monitor.open_incident()
    observed = Observations.start(monitor, failures)
    plan = plan_of(monitor, incident)
    if plan.has_baseline or not plan.regrade:
        observe_judge(monitor, pool, baseline, uploaded, observed)
    if not (incident or observed.findings or observed.outage or failures.sentences):
        with failures.caught("Taking in the new labels"):
            pool = grade_fresh_labels(monitor, pool)
            monitor = review_objection(monitor, pool, observed.notes)
    plan = plan_of(monitor, incident)
    observed.reported = plan.reported
    with failures.caught("The test of the traffic"):
        observe_traffic(monitor, pool, observed)
    if not (plan.regrade or judge_changed(observed.findings)):
        with failures.caught("The test of the later verdicts"):
            observe_verdicts(monitor, pool, observed)
    with failures.caught("The test of the fresh labels"):
        _check_certificate(monitor, pool, incident, plan, observed)
    record = _record(monitor, observed, incident)
    canary_possible = can_call(pool.definition, monitor.judge) or uploaded
    canary_missed = baseline.answers is not None and not canary_possible
    with monitor.workspace.db.write() as session:
        _save(session, monitor, observed, record, canary_missed=canary_missed)
        if observed.findings:
            plan = plan.extended(pool, monitor.judge, baseline, observed.findings, observed.since)
            record_findings(session, monitor, pool, incident, plan, observed.findings)
        elif incident:
            session.add(incident.sqlmodel_update({"resume": now()}))
    outage_cause = observed.answers.cause if observed.answers and observed.outage else None
    return record, failures.cause or outage_cause


def _check_certificate(
    monitor: StoredMonitor,
    pool: Pool,
    incident: IncidentRow | None,
    plan: RecalibrationPlan,
    observed: Observations,
) -> None:
    certificate = standing_certificate(monitor, pool)
    if certificate and not (plan.regrade or judge_changed(observed.findings)):
        observe_labels(monitor, pool, observed, excluded=plan.items_in_scope(pool))
    if incident or observed.findings or monitor.row.objection:
        return
    if certificate:
        with observed.failures.caught("Drawing the top-up"):
            observed.notes += top_up(monitor, pool)
        observed.notes += remind(monitor, certificate)
    else:
        observed.notes.append(
            "The judge has no certificate. `judgeops check` says whether it is fit."
        )


def _record(
    monitor: StoredMonitor, observed: Observations, incident: IncidentRow | None
) -> CheckRecord:
    status: CheckStatus = "drifted"
    reasons = [finding.summary for finding in observed.findings]
    problems, canary, taken = [], observed.canary, observed.baseline_taken
    if observed.failures.summary:
        problems.append(observed.failures.summary)
    if observed.outage:
        problems.append(_outage_sentence(observed))
    if observed.findings:
        finding = reasons[0]
    elif incident or monitor.row.objection:
        reasons = [incident.summary if incident else str(monitor.row.objection)]
        finding = "An earlier change is still unsettled."
    elif problems:
        status = "failed" if observed.failures.sentences else "outage"
        finding, reasons, problems = problems[0], problems, []
    elif canary:
        status = "clear"
        finding = (
            f"No change: {canary.changed} of {canary.answered} canary verdicts differ from "
            f"the baseline, and repeat noise explains about {canary.expected:.0f}."
        )
    elif taken:
        status = "baseline"
        finding = (
            f"The baseline is taken: {counted(taken.questions, 'canary verdict')}, three times "
            f"each. Two repeats disagree {percent(taken.flip_rate, 1)} of the time."
        )
    else:
        status = "clear"
        finding = "No change in the traffic or the labels. The judge itself was not tested."
    return CheckRecord(
        status=status,
        finding=finding,
        reasons=reasons,
        time=now(),
        findings=observed.findings,
        canary=canary,
        baseline=taken,
        notes=[*problems, *observed.notes],
    )


def _outage_sentence(observed: Observations) -> str:
    answers, canary = observed.answers, observed.canary
    if answers and canary and not canary.outage:
        return (
            f"{counted(answers.unidentified, 'canary verdict')} came without `response_id`, "
            "so a cache may have replayed them, and nothing can be said about the judge. Give "
            "each reply's id in that column. If the judge has no ids and no cache, give the time "
            "of the grading."
        )
    problems = joined(answers.problems if answers else ()) or "no reply held a verdict"
    answered = f"{canary.answered} of {canary.questions}" if canary else "too few"
    return (
        f"There is an outage: the judge answered {answered} of the canary's calls ({problems}), "
        "so nothing can be said about it."
    )


def _after_earlier_incident(
    record: CheckRecord, incident: IncidentRow, monitor: MonitorRow
) -> CheckRecord:
    """The record of a check that found nothing new, and then ended an earlier incident."""
    update: dict[str, object] = {"finding": f"An earlier change left the judge {incident.stage}."}
    if incident.stage == "fit":
        update |= {"status": "clear", "reasons": []}
        if monitor.failure:
            update["status"] = "failed"
        elif monitor.outages:
            update["status"] = "outage"
    return record.model_copy(update=update)


def _save_failure(monitor: StoredMonitor, failures: Failures) -> CheckRecord:
    observed = Observations.start(monitor, failures)
    record = _record(monitor, observed, monitor.open_incident())
    with monitor.workspace.db.write() as session:
        _save(session, monitor, observed, record, canary_missed=False)
    return record


def _save(
    session: Session,
    monitor: StoredMonitor,
    observed: Observations,
    record: CheckRecord,
    *,
    canary_missed: bool,
) -> None:
    """`canary_missed` means that a team sent no verdicts, so its monitor can still go overdue."""
    row = CheckRow(
        monitor_id=monitor.row.id,
        time=record.time,
        status=record.status,
        items=observed.items,
        fresh_labels=observed.fresh_labels,
        tested_canary=bool(observed.canary and observed.canary.answered),
        tested_traffic=observed.tested_traffic,
        tested_labels=observed.tested_labels,
        result=record.to_dict(),
    )
    session.add(row)
    if observed.baseline:
        monitor.save_baseline(session, observed.baseline)
    failure, due = observed.failures.summary, monitor.options.due_after(record.time)
    changes: dict[str, object] = {"due": due, "attempts": 0, "failure": failure}
    if observed.answers:
        signatures = {*observed.answers.served_models, *observed.answers.fingerprints}
        note_signatures(session, monitor.row.set_id, monitor.judge, signatures)
        changes["outages"] = monitor.row.outages + 1 if observed.outage else 0
        if not observed.outage:
            monitor.save_replies(session, observed.answers.reply_ids)
        elif observed.called_judge and not monitor.row.outages:
            changes["due"] = min(due, record.time + RETRY_AFTER)
    if not canary_missed:
        changes["overdue"] = monitor.options.overdue_after(record.time)
        if not (failure or observed.outage):
            changes["checked"] = record.time
    monitor.save(session, **changes)
    advice = "The monitor tries again at its next check. `judgeops drift check` shows the cause."
    if any(sentence not in (monitor.row.failure or "") for sentence in observed.failures.sentences):
        summary, title = f"{failure} A change could go unnoticed.", "could not be checked in full"
        monitor.alert(session, "monitor.failed", row.id, title, summary=summary, next_step=advice)
    if changes.get("outages") == _OUTAGES_TO_ALERT:
        summary, title = _outage_sentence(observed), "cannot be checked"
        monitor.alert(session, "monitor.outage", row.id, title, summary=summary, next_step=advice)
