"""Take an open incident as far as it can go: regrade, ask for labels, decide.

Every step reads what is already stored, so a process may die at any point and another continue.

The gate uses all labels, and older ones can hide a failure on recent traffic. An incident that
ends with such a failure leaves an objection on its monitor, which keeps the judge stale.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from sqlmodel import Session

from judgeops.access import OPERATOR
from judgeops.calibration.results import JudgeComparison, ReportRequest
from judgeops.campaigns.closing import record_closed
from judgeops.drift.failures import MAX_ATTEMPTS, RETRY_AFTER, Failures
from judgeops.drift.incidents import (
    campaign_of,
    end_incident,
    export_incident,
    export_settlement,
    plan_of,
)
from judgeops.drift.recalibration.label_requests import LabelRequests
from judgeops.drift.recalibration.plan import RecalibrationPlan, Waiting
from judgeops.drift.recalibration.recent_items import LARGEST_ROUND, ScopeCheck, check_scope
from judgeops.drift.recalibration.regrading import regrade
from judgeops.drift.results import Outcome, Stage
from judgeops.drift.selections import current_versions, fresh_items, labelled
from judgeops.drift.stored_monitor import StoredMonitor
from judgeops.errors import ForbiddenError, InputError, quoted
from judgeops.holdout.check import certify
from judgeops.holdout.compare import compare_set
from judgeops.holdout.visibility import MONITOR, withheld_strata
from judgeops.model.identity import digest, new_id, now
from judgeops.model.pool import Pool
from judgeops.store.sets import get_set, label_stamp
from judgeops.store.tables.drift import IncidentRow
from judgeops.workspace import Workspace

_SMALLEST_ROUND = 20
"""Each look spends some of the error budget, so smaller rounds are not worth one."""
_ATTEMPTS_TO_ALERT = 2
_OBJECTION_FIELDS = {"kinds", "scopes", "until", "reported"}


class _Ending(NamedTuple):
    stage: Stage
    finding: str
    reasons: list[str]
    next_step: str
    objection: bool = False


def set_stamp(session: Session, set_id: int) -> str:
    """A value that changes when the set gets new items, labels or verdicts."""
    return digest(get_set(session, set_id).revision, label_stamp(session, set_id))


def continue_incident(workspace: Workspace, monitor_id: str) -> None:
    """For a worker that holds the monitor's lock."""
    monitor = StoredMonitor.by_id(workspace, monitor_id)
    incident = monitor.open_incident()
    recalibrate(monitor, await_round=bool(incident and not incident.resume))


def recalibrate(monitor: StoredMonitor, *, await_round: bool = False) -> str | None:
    """Returns the cause of any failure, which only a lead may see. Call with the monitor's lock.

    With `await_round`, a partly labelled round is not tested, which saves the error budget.
    """
    incident = monitor.open_incident()
    if incident is None:
        return None
    with monitor.workspace.db.read() as session:
        stamp = set_stamp(session, monitor.row.set_id)
    failures, waiting = Failures(), None
    with failures.caught("Recalibration"):
        step = _advance(monitor, incident, await_round)
        if isinstance(step, _Ending):
            _end(monitor, incident, step)
            return None
        waiting, incident.attempts, incident.resume = step, 0, None
    if waiting is None:
        incident = monitor.open_incident() or incident  # without the failed step's unsaved changes
        incident.resume = now() + RETRY_AFTER if incident.attempts < MAX_ATTEMPTS else None
        waiting = Waiting(
            "recalibrating",
            "Recalibration is held up, and tries again. `judgeops drift check` shows the cause.",
        )
    incident.stage, incident.next_step = waiting
    incident.stamp = None if waiting.stage == "recalibrating" else stamp
    with monitor.workspace.db.write() as session:
        session.add(incident)
        if incident.attempts == _ATTEMPTS_TO_ALERT:
            monitor.alert(
                session,
                "monitor.failed",
                new_id(),
                "cannot be recalibrated",
                summary="Recalibration failed twice in a row, so the judge stays stale.",
                next_step="`judgeops drift check` tries again, and shows the cause.",
                incident=incident.id,
            )
    return failures.cause


def review_objection(monitor: StoredMonitor, pool: Pool, notes: list[str]) -> StoredMonitor:
    """Withdraw an objection once later labels meet the limits. While it only lacks labels, ask
    for them as traffic arrives, and say so in `notes`."""
    if not monitor.row.objection:
        return monitor
    plan = plan_of(monitor, None)
    unsettled = _unsettled_scopes(monitor, pool, plan)
    requests = LabelRequests.of(monitor, pool, f"recent traffic of {monitor.judge}")
    if requested := _request_labels(requests, unsettled):
        notes.append(requested.advice())
    with monitor.workspace.db.write() as session:
        if any(check.reasons for check in unsettled):
            monitor.save(session, objection_scope=plan.model_dump(include=_OBJECTION_FIELDS))
        else:
            _accept_traffic(session, monitor, pool, plan)
    return monitor.reloaded()


def _advance(monitor: StoredMonitor, incident: IncidentRow, await_round: bool) -> Waiting | _Ending:
    if await_round and incident.stage == "labelling":
        requests = LabelRequests.of(monitor, monitor.pool(), campaign_of(incident))
        if requests.waiting:
            return Waiting("labelling", requests.advice())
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
    requests = LabelRequests.of(monitor, pool, campaign_of(incident))
    unsettled = _unsettled_scopes(monitor, pool, plan)
    incident.plan = plan.model_dump()  # with the looks just taken
    if requested := _request_labels(requests, unsettled):
        return Waiting("labelling", requested.advice())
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
        size = int(np.clip(check.labels_needed or 0, _SMALLEST_ROUND, LARGEST_ROUND))
        if requested := requests.more(size):
            return Waiting("labelling", requested.advice())
    stage: Stage = "undecided" if check.status == "stale" else check.status
    if stage == "fit":
        return _Ending(stage, check.finding, check.reasons, "It is certified, and stays monitored.")
    withheld = [
        stratum
        for version in current_versions(pool, monitor.judge).values()
        for stratum in withheld_strata(MONITOR, pool, [version], "holdout")
    ]
    unmet = [limit for limit in check.limits if limit.outcome in ("broken", "open")]
    if any(limit.stratum in withheld for limit in unmet):
        return _Ending(stage, f"{monitor.judge} is {stage}.", [], "`judgeops check` says where.")
    return _Ending(stage, check.finding, check.reasons, check.next_step)


def _unsettled_scopes(
    monitor: StoredMonitor, pool: Pool, plan: RecalibrationPlan
) -> list[ScopeCheck]:
    """Test each scope, and return those whose limits are not met, with the broken ones first."""
    if not plan.scopes:
        return []
    risks = {version_id: levels.risk for version_id, levels in monitor.look(pool).items()}
    fresh = fresh_items(pool, monitor.row.reference_labels)
    checks = [check_scope(pool, monitor.judge, scope, fresh, risks) for scope in plan.scopes]
    unsettled = [check for check in checks if check.position != "met"]
    return sorted(unsettled, key=lambda check: check.position != "broken")


def _request_labels(requests: LabelRequests, unsettled: list[ScopeCheck]) -> LabelRequests | None:
    """Draw a round for the first scope that labels can help, unless a limit is already broken."""
    for check in unsettled:
        if check.position == "broken":
            return None
        if check.labels_wanted:
            requested = requests.more(check.labels_wanted, check.scope.since, check.scope.strata)
            if requested:
                return requested
    return None


def _end(monitor: StoredMonitor, incident: IncidentRow, ending: _Ending) -> None:
    plan, pool, campaign = plan_of(monitor, incident), monitor.pool(), campaign_of(incident)
    comparison = _compare_versions(monitor, pool, plan)
    outcome = Outcome(finding=ending.finding, reasons=ending.reasons, comparison=comparison)
    with monitor.workspace.db.write() as session:
        if any(round_.info.campaign == campaign for round_ in pool.rounds):
            record_closed(session, monitor.row.set_id, campaign, True, OPERATOR.name)
        if ending.objection:
            objection = f"{ending.finding} {ending.next_step}"
            scope = plan.model_dump(include=_OBJECTION_FIELDS)
            monitor.save(session, objection=objection, objection_scope=scope)
            export_incident(session, monitor, pool, incident, ending.finding)
        else:
            _accept_traffic(session, monitor, pool, plan)
        end_incident(session, monitor, incident, ending.stage, outcome, ending.next_step)


def _accept_traffic(
    session: Session, monitor: StoredMonitor, pool: Pool, plan: RecalibrationPlan
) -> None:
    """Make the labels so far, and the changed traffic, part of the monitor's reference."""
    labels = np.flatnonzero(labelled(pool)).tolist()
    monitor.save(session, objection=None, objection_scope=None, reference_labels=labels)
    if plan.scopes and {"mix", "style"} & set(plan.kinds):
        latest = max(scope.since for scope in plan.scopes)
        monitor.save(session, reference_items=plan.until, accepted_from=latest)
    export_settlement(session, monitor)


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
    merged = {
        "finding": " ".join(part.finding.replace(part.baseline, old_name) for part in comparisons),
        "results": [row for part in comparisons for row in part.results],
        "orders": [row for part in comparisons for row in part.orders],
        "items": [],
        "baseline": old_name,
    }
    return comparisons[0].model_copy(update=merged)
