"""Take an open incident as far as it can go: regrade, ask for labels, decide.

Every step reads what is already stored, so a process may die at any point and another continue.

The gate uses all labels, and older ones can hide a failure on the items that a change affects. So
those get a sequential test of their own, at the try's full error budget. An incident ends as fit
only if both tests pass, so they need not share it (an intersection-union test; Berger, 1982). One
that fails on those items leaves an objection on its monitor, which keeps the judge stale.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from sqlmodel import Session

from judgeops.access import OPERATOR
from judgeops.alerts.channels import alert_id
from judgeops.calibration.results import JudgeComparison, ReportRequest, Stratum
from judgeops.calibration.subjects import Subject, labelled_holdout
from judgeops.campaigns.rounds import record_closed
from judgeops.drift import incidents
from judgeops.drift.evidence import LabelRequests, Waiting, regrade
from judgeops.drift.incidents import RecalibrationPlan, Scope, campaign_of, plan_of
from judgeops.drift.results import Outcome, Stage
from judgeops.drift.selections import current_versions, fresh_items, labelled, withheld_from_alerts
from judgeops.drift.stored_monitor import MAX_ATTEMPTS, RETRY_AFTER, Failures, StoredMonitor
from judgeops.errors import ForbiddenError, InputError, quoted
from judgeops.gate.decision import check_limits
from judgeops.gate.error_budget import ErrorBudget
from judgeops.gate.evidence import GateEvidence
from judgeops.gate.findings import overall_finding
from judgeops.gate.labels_needed import labels_wanted
from judgeops.gate.scope import required, unrepresented_strata
from judgeops.holdout.certificates import accepted_scope
from judgeops.holdout.check import certify
from judgeops.holdout.compare import compare_set
from judgeops.holdout.visibility import MONITOR, safe_reasons
from judgeops.model import definition
from judgeops.model.identity import digest, now
from judgeops.model.limit import Position
from judgeops.model.pool import Pool
from judgeops.stats.grouping import Mask
from judgeops.store.sets import get_set, label_stamp
from judgeops.store.tables.drift import IncidentRow
from judgeops.workspace import Workspace

FIRST_ROUND, LARGEST_ROUND = 40, 500
"""A round at most doubles the labels so far, since the forecast from a few is rough."""
_NO_EVIDENCE = "None of its held-out items has both a fresh label and a verdict."
_HELD_UP = "Recalibration is held up, and tries again. `judgeops drift check` shows the cause."
_ATTEMPTS_TO_ALERT = 2
_OBJECTION_FIELDS = {"kinds", "scopes", "until", "reported"}


class ScopeCheck(NamedTuple):
    """`reasons` name the limits that are broken or still open. `labels_wanted` is the size of the
    next round, or 0 if labels would not help."""

    scope: Scope
    position: Position
    reasons: list[str]
    labels_wanted: int = 0


class _Ending(NamedTuple):
    stage: Stage
    finding: str
    reasons: list[str]
    next_step: str
    objection: bool = False
    unproven: Sequence[Stratum] = ()


def set_stamp(session: Session, set_id: int) -> str:
    """A value that changes when the set gets new items, labels or verdicts."""
    return digest(get_set(session, set_id).revision, label_stamp(session, set_id))


def continue_incident(workspace: Workspace, monitor_id: str) -> None:
    recalibrate(StoredMonitor.by_id(workspace, monitor_id))


def recalibrate(monitor: StoredMonitor) -> str | None:
    """Returns the cause of any failure, which only a lead may see. Call with the monitor's lock."""
    incident = monitor.open_incident()
    if incident is None:
        return None
    with monitor.workspace.db.read() as session:
        stamp = set_stamp(session, monitor.row.set_id)
    failures, waiting = Failures(), None
    with failures.caught("Recalibration"):
        step = _advance(monitor, incident)
        if isinstance(step, _Ending):
            _end(monitor, incident, step)
            return None
        waiting, incident.attempts, incident.resume = step, 0, None
    if waiting is None:
        incident = monitor.open_incident() or incident  # without the failed step's unsaved changes
        incident.resume = now() + RETRY_AFTER if incident.attempts < MAX_ATTEMPTS else None
        waiting = Waiting("recalibrating", _HELD_UP)
    incident.stage, incident.next_step = waiting
    incident.stamp = None if waiting.stage == "recalibrating" else stamp
    with monitor.workspace.db.write() as session:
        session.add(incident)
        if incident.attempts == _ATTEMPTS_TO_ALERT:
            title = "cannot be recalibrated"
            summary = "Recalibration failed twice in a row, so the judge stays stale."
            advice = "`judgeops drift check` tries again, and shows the cause."
            monitor.alert(session, "monitor.failed", title, summary, advice, incident=incident.id)
    return failures.cause


def review_objection(monitor: StoredMonitor, pool: Pool) -> list[str]:
    """Withdraw an objection once later labels meet the limits. While it only lacks labels, ask
    for them as traffic arrives, and return a note that says so."""
    if not monitor.row.objection:
        return []
    plan = plan_of(monitor, None)
    unsettled = _unsettled_scopes(monitor, pool, plan)
    requests = LabelRequests(monitor, pool, f"recent traffic of {monitor.judge}")
    advice = _request_labels(requests, unsettled)
    with monitor.workspace.db.write() as session:
        if any(check.reasons for check in unsettled):
            monitor.save(session, objection_scope=plan.model_dump(include=_OBJECTION_FIELDS))
        else:
            _accept_traffic(session, monitor, pool, plan)
    return [advice] if advice else []


def _advance(monitor: StoredMonitor, incident: IncidentRow) -> Waiting | _Ending:
    # To save the error budget, only a check or a retry tests a partly labelled round.
    if incident.stage == "labelling" and not incident.resume:
        requests = LabelRequests(monitor, monitor.pool(), campaign_of(incident))
        if requests.waiting:
            return Waiting("labelling", requests.advice(requests.waiting))
    # Count the attempt before any call, so that work which kills its process also runs out of them.
    incident.attempts += 1
    if incident.attempts >= MAX_ATTEMPTS:
        incident.resume = incident.stamp = None
    with monitor.workspace.db.write() as session:
        session.add(incident)
    return regrade(monitor, incident) or _decide(monitor, incident)


def _decide(monitor: StoredMonitor, incident: IncidentRow) -> Waiting | _Ending:
    """Test the changed traffic by itself, and then run the gate."""
    plan, pool = plan_of(monitor, incident), monitor.pool()
    requests = LabelRequests(monitor, pool, campaign_of(incident))
    unsettled = _unsettled_scopes(monitor, pool, plan)
    incident.plan = plan.model_dump()  # with the looks just taken
    if advice := _request_labels(requests, unsettled):
        return Waiting("labelling", advice)
    failing = next((check for check in unsettled if check.reasons), None)
    if failing is None:
        return _run_gate(monitor, pool, requests)
    broken = failing.position == "broken"
    failing.scope.strict = True
    incident.plan = plan.model_dump()
    return _Ending(
        "unfit" if broken else "undecided",
        f"{quoted(monitor.judge)} is {'unfit' if broken else 'not shown to be fit'} on the "
        f"recent traffic. {failing.reasons[0]}",
        failing.reasons,
        "`judgeops check` answers stale until a new version, or labels on more of that "
        "traffic, meet the limits there.",
        objection=True,
    )


def _run_gate(monitor: StoredMonitor, pool: Pool, requests: LabelRequests) -> Waiting | _Ending:
    monitor.look(pool)  # otherwise the gate would use a lead's try, and those are unlimited
    check = certify(monitor.workspace, OPERATOR, monitor.set_name, monitor.judge)
    if check.status == "undecided" and (check.labels_needed or requests.waiting):
        size = min(check.next_round or FIRST_ROUND, LARGEST_ROUND)
        if advice := requests.ask(size, scope=check.scope):
            return Waiting("labelling", advice)
    stage: Stage = "undecided" if check.status == "stale" else check.status
    if stage == "fit":
        step = "It is certified, and stays monitored."
        if check.scope == "strata":
            return _Ending(stage, check.finding, check.reasons, step)
        finding = overall_finding(check.judge, check.unproven)  # nothing on withheld estimates
        return _Ending(stage, finding, check.reasons[:1], step, unproven=check.unproven)
    withheld = withheld_from_alerts(pool, current_versions(pool, monitor.judge).values())
    unmet = [limit for limit in check.limits if limit.outcome in ("broken", "open")]
    if any(limit.stratum in withheld for limit in unmet):
        return _Ending(stage, f"{monitor.judge} is {stage}.", [], "`judgeops check` says where.")
    return _Ending(stage, check.finding, check.reasons, check.next_step)


def _unsettled_scopes(
    monitor: StoredMonitor, pool: Pool, plan: RecalibrationPlan
) -> list[ScopeCheck]:
    """Test each scope, and return those whose limits are not met, with the broken ones first."""
    # A scope whose items have all been undone or retired leaves nothing to test, or to accept.
    plan.scopes = [scope for scope in plan.scopes if (scope.items(pool) & ~pool.retired).any()]
    if not plan.scopes:
        return []
    risks = {version_id: budget.risk for version_id, budget in monitor.look(pool).items()}
    fresh = fresh_items(pool, monitor.row.reference_labels)
    accepted = accepted_scope(monitor.workspace, pool, monitor.judge)
    checks = [
        check_scope(pool, monitor.judge, scope, fresh, risks, accepted) for scope in plan.scopes
    ]
    unsettled = [check for check in checks if check.position != "met"]
    return sorted(unsettled, key=lambda check: check.position != "broken")


def _request_labels(requests: LabelRequests, unsettled: list[ScopeCheck]) -> str | None:
    """Draw a round for the first scope that labels can help, unless a limit is already broken."""
    for check in unsettled:
        if check.position == "broken":
            return None
        wanted, scope = check.labels_wanted, check.scope
        if wanted and (advice := requests.ask(wanted, scope.since, scope.strata)):
            return advice
    return None


def _end(monitor: StoredMonitor, incident: IncidentRow, ending: _Ending) -> None:
    plan, pool, campaign = plan_of(monitor, incident), monitor.pool(), campaign_of(incident)
    comparison = _compare_versions(monitor, pool, plan)
    outcome = Outcome(
        finding=ending.finding,
        reasons=ending.reasons,
        scope=accepted_scope(monitor.workspace, pool, monitor.judge),
        unproven=list(ending.unproven),
        comparison=comparison,
    )
    summary = f"{ending.finding} {comparison.finding}" if comparison else ending.finding
    stage, next_step = ending.stage, ending.next_step
    title = "is fit again" if stage == "fit" else f"is {stage} after the change"
    with monitor.workspace.db.write() as session:
        if any(round_.info.campaign == campaign for round_ in pool.rounds):
            record_closed(session, monitor.row.set_id, campaign, True, OPERATOR.name)
        if ending.objection:
            objection = f"{ending.finding} {next_step}"
            scope = plan.model_dump(include=_OBJECTION_FIELDS)
            monitor.save(session, objection=objection, objection_scope=scope)
            incidents.export_incident(session, monitor, pool, incident, ending.finding)
        else:
            _accept_traffic(session, monitor, pool, plan)
        incident.stage, incident.next_step, incident.outcome = stage, next_step, outcome.to_dict()
        incident.ended, incident.resume, incident.stamp = now(), None, None
        session.add(incident)
        fields = {"incident": incident.id, "outcome": stage, "findings": incident.findings}
        fields["id"] = alert_id("incident.ended", incident.id)
        monitor.alert(session, "incident.ended", title, summary, next_step, **fields)


def _accept_traffic(
    session: Session, monitor: StoredMonitor, pool: Pool, plan: RecalibrationPlan
) -> None:
    """Make the labels so far, and the changed traffic, part of the monitor's reference."""
    labels = np.flatnonzero(labelled(pool)).tolist()
    monitor.save(session, objection=None, objection_scope=None, reference_labels=labels)
    if plan.scopes and {"mix", "style"} & set(plan.kinds):
        latest = max(scope.since for scope in plan.scopes)
        monitor.save(session, reference_items=plan.until, accepted_from=latest)
    incidents.save_for_export(session, monitor)


def _compare_versions(
    monitor: StoredMonitor, pool: Pool, plan: RecalibrationPlan
) -> JudgeComparison | None:
    """Old against new, without the items and model names that a developer may not see."""
    comparisons = []
    for criterion, old_id in plan.previous.items():
        new = pool.version(monitor.judge, criterion)
        if new and new.id != old_id:
            versions = (f"{monitor.judge}@{old_id}", f"{monitor.judge}@{new.id}")
            request = ReportRequest(criteria=(criterion,))
            with suppress(InputError, ForbiddenError):  # no labelled item in common, or no try left
                comparisons.append(
                    compare_set(monitor.workspace, MONITOR, monitor.set_name, *versions, request)
                )
    if not comparisons:
        return None
    old_name = "its previous version"
    finding = " ".join(part.finding.replace(part.baseline, old_name) for part in comparisons)
    merged = {
        "finding": finding.replace(f". {old_name}", f". {old_name.capitalize()}"),
        "results": [row for part in comparisons for row in part.results],
        "orders": [row for part in comparisons for row in part.orders],
        "items": [],
        "baseline": old_name,
    }
    return comparisons[0].model_copy(update=merged)


def check_scope(
    pool: Pool,
    judge: str,
    scope: Scope,
    fresh: Mask,
    risks: Mapping[str, float],
    gate_scope: definition.Scope = "strata",
) -> ScopeCheck:
    """Take one look at a scope's `fresh` holdout items, and record it in the scope, which the
    caller saves. `risks` has the error budget of each current version's try, by version id.

    A change of mix leaves each stratum's error rates as they were. So a scope that is not strict
    needs only one round of labels that breaks no limit, and the gate decides the rest.
    """
    within = scope.items(pool) & fresh & pool.holdout
    fields, evidence, label_counts = pool.definition.strata, GateEvidence(), []
    for criterion, version in current_versions(pool, judge).items():
        label_counts.append(int((labelled_holdout(pool, criterion) & within).sum()))
        if not label_counts[-1] or version.id not in risks:
            return ScopeCheck(scope, "open", [_NO_EVIDENCE] if scope.strict else [], FIRST_ROUND)
        try_key = digest(version.id, risks[version.id])
        budget = ErrorBudget.from_stored(risks[version.id], scope.looks.get(try_key, {}))
        budget = budget.following(pool, criterion, within)
        scope.looks[try_key] = budget.to_stored()
        subject = Subject(pool, version, "holdout", within=within)
        evidence.limits.extend(check_limits(subject, fields, budget))
        evidence.results.extend(subject.rows(fields))
        evidence.unrepresented.extend((criterion, s) for s in unrepresented_strata(subject, fields))
    if broken := safe_reasons(evidence, "broken"):
        scope.shown = None
        return ScopeCheck(scope, "broken", broken)
    evidence = required(pool.definition, evidence, gate_scope)
    labels = min(label_counts, default=0)
    if not scope.strict:
        return ScopeCheck(scope, "met" if labels >= FIRST_ROUND else "open", [], FIRST_ROUND)
    tries_key = digest(sorted(risks.items()))
    still_open = safe_reasons(evidence, "open") if labels else [_NO_EVIDENCE]
    if not still_open or scope.shown == tries_key:  # a later, stricter look undoes no decision
        scope.shown = tries_key
        return ScopeCheck(scope, "met", [])
    needed = labels_wanted(evidence)[1] if labels else FIRST_ROUND
    next_round = max(min(needed, labels, LARGEST_ROUND), FIRST_ROUND) if needed else 0
    return ScopeCheck(scope, "open", still_open, next_round)
