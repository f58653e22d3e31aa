"""One drift check: run the triggers, save their findings with an alert, and follow them up."""

from datetime import timedelta
from typing import Any

from sqlmodel import Session, col, or_, select

from judgeops.access import OPERATOR, Actor
from judgeops.alerts.outbox import Delivery, deliver_now
from judgeops.calibration.wording import counted, joined, percent
from judgeops.drift.answers import Answers, SentVerdict, received
from judgeops.drift.canary import Baseline
from judgeops.drift.evidence import grade_fresh_labels, top_up
from judgeops.drift.findings import judge_changed
from judgeops.drift.incidents import plan_of, record_findings, reopen_imported_incident
from judgeops.drift.recalibration import recalibrate, review_objection
from judgeops.drift.results import BaselineTaken, CheckRecord, CheckStatus, DriftCheck, Incident
from judgeops.drift.selections import current_versions
from judgeops.drift.stored_monitor import MAX_ATTEMPTS, RETRY_AFTER, Failures, StoredMonitor
from judgeops.drift.triggers.observations import Observations
from judgeops.errors import quoted
from judgeops.gate.next_step import renewal
from judgeops.gate.results import Certificate
from judgeops.holdout.certificates import current_certificate
from judgeops.model.identity import now
from judgeops.model.pool import Pool
from judgeops.pulling.pull import pull, require_pulled
from judgeops.stats.drift.canary import flip_rate
from judgeops.store.drift_state import note_signatures
from judgeops.store.tables.drift import CheckRow, DeliveryRow, IncidentRow
from judgeops.workspace import Workspace

_NO_CERTIFICATE = "The judge has no certificate. `judgeops check` says whether it is fit."
_OUTAGES_TO_ALERT = 2
REMINDER = timedelta(days=14)
"""This long before a certificate expires, one alert asks for its renewal."""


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
        monitor.reload()
        cause = recalibrate(monitor) or cause
        deliver_now(workspace, monitor.row.id)
    monitor.reload()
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
        update: dict[str, Any] = {"finding": f"An earlier change left the judge {incident.stage}."}
        if incident.stage == "fit":
            status = "outage" if monitor.row.outages else "clear"
            update |= {"status": "failed" if monitor.row.failure else status, "reasons": []}
        record = record.model_copy(update=update)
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
    pulled = _pull_sources(monitor, failures)
    pool = monitor.pool()
    with failures.caught("Reopening the imported incident"):
        reopen_imported_incident(monitor, pool)
        monitor.reload()
    baseline, incident = renewed or monitor.baseline(), monitor.open_incident()

    observed = Observations(monitor, failures)
    observed.notes += pulled
    plan = plan_of(monitor, incident)
    if plan.has_baseline or not plan.regrade:
        observed.test_judge(pool, baseline, uploaded)
    if not (incident or observed.findings or observed.outage or failures.sentences):
        with failures.caught("Taking in the new labels"):
            pool = grade_fresh_labels(monitor, pool)
            observed.notes += review_objection(monitor, pool)
            monitor.reload()

    plan = plan_of(monitor, incident)
    observed.reported = plan.reported
    with failures.caught("The test of the traffic"):
        observed.test_traffic(pool)
    same_judge = not (plan.regrade or judge_changed(observed.findings))
    if same_judge:
        with failures.caught("The test of the later verdicts"):
            observed.test_verdicts(pool)
    with failures.caught("The test of the fresh labels"):
        certificate = _standing_certificate(monitor, pool)
        if certificate and same_judge:
            observed.test_labels(pool, excluded=plan.items_in_scope(pool))
        settled = not (incident or observed.findings or monitor.row.objection)
        if settled and certificate:
            with failures.caught("Drawing the top-up"):
                observed.notes += top_up(monitor, pool)
            observed.notes += _remind(monitor, certificate)
        elif settled:
            observed.notes.append(_NO_CERTIFICATE)

    record = _record(observed, incident)
    canary_possible = pool.definition.can_call(monitor.judge) or uploaded
    observed.canary_missed = baseline.answers is not None and not canary_possible
    with monitor.workspace.db.write() as session:
        _save(session, observed, record)
        if observed.findings:
            plan.add_findings(pool, observed.findings, observed.since)
            if judge_changed(observed.findings):
                reconfigured = any(finding.kind == "configuration" for finding in observed.findings)
                plan.add_regrade(pool, monitor.judge, baseline, reconfigured)
            record_findings(session, monitor, pool, incident, plan, observed.findings)
        elif incident:
            session.add(incident.sqlmodel_update({"resume": now()}))
    outage_cause = observed.answers.cause if observed.answers and observed.outage else None
    return record, failures.cause or outage_cause


def _pull_sources(monitor: StoredMonitor, failures: Failures) -> list[str]:
    """A pull that fails is a failure of the check, which goes on with what the set has."""
    notes = []
    for source in monitor.options.pull:
        with failures.caught(f"The pull from {quoted(source)}"):
            require_pulled(monitor.workspace, monitor.set_name, source)
            added = pull(monitor.workspace, OPERATOR, monitor.set_name, source).added
            notes.append(
                f"Pulled {counted(added.items, 'new trace')} and "
                f"{counted(added.verdicts, 'verdict')} from {quoted(source)}."
            )
    return notes


def _standing_certificate(monitor: StoredMonitor, pool: Pool) -> Certificate | None:
    """The latest certificate, if it is about the judge's current versions."""
    certificate = current_certificate(monitor.workspace, monitor.set_name, monitor.judge)
    ids = {version.id for version in current_versions(pool, monitor.judge).values()}
    return certificate if certificate and ids.issuperset(certificate.versions.values()) else None


def _remind(monitor: StoredMonitor, certificate: Certificate) -> list[str]:
    if now() < certificate.expires - REMINDER:
        return []
    verb = "expires" if now() < certificate.expires else "expired"
    summary = (
        f"The certificate of {quoted(monitor.judge)} {verb} on {certificate.expires:%Y-%m-%d}, "
        "after which `judgeops check` answers stale."
    )
    if monitor.row.reminded != certificate.expires:
        again = renewal(monitor.pool().definition, monitor.judge, certificate.scope)
        title, next_step = "needs its certificate renewed", f"A lead can renew it with {again}."
        with monitor.workspace.db.write() as session:
            monitor.save(session, reminded=certificate.expires)
            monitor.alert(session, "certificate.expiring", title, summary, next_step)
    return [summary]


def _record(observed: Observations, incident: IncidentRow | None) -> CheckRecord:
    status: CheckStatus = "drifted"
    reasons = [finding.summary for finding in observed.findings]
    problems, canary, taken = [], observed.canary, None
    if observed.baseline and observed.answers:
        codes, calls = observed.answers.complete_rows, observed.answers.calls
        taken = BaselineTaken(questions=len(codes), calls=calls, flip_rate=flip_rate(codes))
    if observed.failures.summary:
        problems.append(observed.failures.summary)
    if observed.outage:
        problems.append(_outage_sentence(observed))
    if observed.findings:
        finding = reasons[0]
    elif incident or observed.monitor.row.objection:
        reasons = [incident.summary if incident else str(observed.monitor.row.objection)]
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


def _save_failure(monitor: StoredMonitor, failures: Failures) -> CheckRecord:
    observed = Observations(monitor, failures)
    record = _record(observed, monitor.open_incident())
    with monitor.workspace.db.write() as session:
        _save(session, observed, record)
    return record


def _save(session: Session, observed: Observations, record: CheckRecord) -> None:
    monitor = observed.monitor
    check = CheckRow(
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
    session.add(check)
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
    if not observed.canary_missed:
        changes["overdue"] = monitor.options.overdue_after(record.time)
        if not (failure or observed.outage):
            changes["checked"] = record.time
    monitor.save(session, **changes)
    advice = "The monitor tries again at its next check. `judgeops drift check` shows the cause."
    if any(sentence not in (monitor.row.failure or "") for sentence in observed.failures.sentences):
        summary = f"{failure} A change could go unnoticed."
        monitor.alert(session, "monitor.failed", "could not be checked in full", summary, advice)
    if changes.get("outages") == _OUTAGES_TO_ALERT:
        summary = _outage_sentence(observed)
        monitor.alert(session, "monitor.outage", "cannot be checked", summary, advice)
