"""Take an open incident as far as it can go: regrade, ask for labels, decide.

Every step reads what is already stored, so the process may die anywhere and another go on.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from sqlmodel import Session

from judgeops.access import OPERATOR
from judgeops.calibration.requests import ReportRequest
from judgeops.calibration.results import JudgeComparison
from judgeops.calibration.wording import counted
from judgeops.campaigns.closing import record_closed
from judgeops.drift.answers import ask
from judgeops.drift.baselines import answered
from judgeops.drift.canary import REPEATS, choose_questions, new_baseline
from judgeops.drift.exported_incidents import lift_doubt, record_doubt
from judgeops.drift.failures import MOST_ATTEMPTS, Failures
from judgeops.drift.incidents import campaign_of, end_incident, plan_of
from judgeops.drift.recalibration.label_requests import LabelRequests
from judgeops.drift.recalibration.plan import RecalibrationPlan, import_advice
from judgeops.drift.recalibration.recent_items import RecentEvidence, weigh_recent
from judgeops.drift.recalibration.regrading import (
    ENOUGH,
    gradable,
    grade,
    grade_the_rest,
    needed,
    ungraded,
)
from judgeops.drift.results import Outcome, Stage
from judgeops.drift.triggers.fresh_labels import fresh_items, labelled
from judgeops.drift.watch import Watch
from judgeops.errors import ForbiddenError, InputError, UnavailableError, quoted
from judgeops.holdout.check import certify
from judgeops.holdout.compare import compare_set
from judgeops.holdout.visibility import MONITOR, withheld_strata
from judgeops.judges.endpoints import can_call
from judgeops.judges.run import shuffled
from judgeops.model.identity import digest, new_id, now
from judgeops.model.pool import Pool
from judgeops.store.sets import get_set, label_stamp
from judgeops.store.tables.drift import IncidentRow
from judgeops.workspace import Workspace

RETRY = timedelta(minutes=15)
"""How soon work is tried again after an outage."""

_FEWEST_LABELS, _MOST_LABELS = 20, 500
_ATTEMPTS_TO_ALERT = 2
_OBJECTED = {"kinds", "scopes", "until", "reported"}
"""What an objection keeps of its incident's plan."""
_PREVIOUS = "its previous version"


@dataclass(frozen=True)
class _Wait:
    """What an incident waits for."""

    stage: Stage
    next_step: str


@dataclass(frozen=True)
class _End:
    """With an `objection`, the gate's own answer would hide the reason among older labels."""

    stage: Stage
    finding: str
    reasons: list[str]
    next_step: str
    objection: bool = False


_HELD_UP = _Wait(
    "recalibrating",
    "Recalibration is held up, and tries again. `judgeops drift check` shows the cause.",
)


def set_stamp(session: Session, set_id: int) -> str:
    return digest(get_set(session, set_id).revision, label_stamp(session, set_id))


def continue_incident(workspace: Workspace, monitor_id: str) -> None:
    """For a worker that holds the monitor's lock."""
    watch = Watch.by_id(workspace, monitor_id)
    incident = watch.open_incident()
    recalibrate(watch, look=bool(incident and incident.resume))


def recalibrate(watch: Watch, *, look: bool = True) -> str | None:
    """Call with the monitor's lock. Without `look`, a half-labelled round is not put to the gate,
    which pays for each look. The answer is what held it up, which only a lead may see."""
    if (incident := watch.open_incident()) is None:
        return None
    with watch.workspace.db.read() as session:
        stamp = set_stamp(session, watch.row.set_id)
    failures = Failures()
    outcome: _Wait | _End = _HELD_UP
    with failures.caught("Recalibration"):
        labelling = None if look else _still_labelling(watch, incident)
        if labelling is None:
            _count_attempt(watch, incident)
        step = labelling or _regrade(watch, incident) or _decide(watch, incident)
        if isinstance(step, _End):
            _end(watch, incident, step)
            return None
        outcome, incident.attempts = step, 0
    if outcome is _HELD_UP:  # drop whatever the failed step had changed and not saved
        incident = watch.open_incident() or incident
    incident.stage, incident.next_step = outcome.stage, outcome.next_step
    retries = outcome is _HELD_UP and incident.attempts < MOST_ATTEMPTS
    incident.resume = now() + RETRY if retries else None
    incident.stamp = None if outcome.stage == "recalibrating" else stamp
    with watch.workspace.db.write() as session:
        session.add(incident)
        if incident.attempts == _ATTEMPTS_TO_ALERT:
            watch.alert(
                session,
                "monitor.failed",
                new_id(),
                "cannot be recalibrated",
                summary="Recalibration failed twice in a row, so the judge stays stale.",
                next_step="`judgeops drift check` tries again, and shows the cause.",
                incident=incident.id,
            )
    return failures.cause


def _count_attempt(watch: Watch, incident: IncidentRow) -> None:
    """Before any call is paid for, so that even work which kills its process is not repeated
    for ever. After the last attempt, only the next check resumes it."""
    incident.attempts += 1
    if incident.attempts >= MOST_ATTEMPTS:
        incident.resume = incident.stamp = None
    with watch.workspace.db.write() as session:
        session.add(incident)


def reconsidered(watch: Watch, pool: Pool, notes: list[str]) -> Watch:
    """Withdraw an objection once later labels show the limits. While it only lacks labels, ask
    for them as traffic arrives, and say so in `notes`."""
    if not watch.row.objection:
        return watch
    plan = plan_of(watch, None)
    unsettled = _unsettled(watch, pool, plan)
    requests = LabelRequests.of(watch, pool, f"recent traffic of {watch.judge}"[:200])
    if more := _more_labels(requests, unsettled):
        notes.append(more.advice())
    with watch.workspace.db.write() as session:
        if any(evidence.reasons for evidence in unsettled):
            watch.save(session, objection_scope=plan.model_dump(include=_OBJECTED))
        else:
            _accept_traffic(session, watch, pool, plan)
    return watch.fresh()


def _still_labelling(watch: Watch, incident: IncidentRow) -> _Wait | None:
    if incident.stage != "labelling":
        return None
    requests = LabelRequests.of(watch, watch.pool(), campaign_of(incident))
    return _labelling(requests) if requests.waiting else None


def _regrade(watch: Watch, incident: IncidentRow) -> _Wait | None:
    """None once the current version has graded what it must, and a new one has its baseline."""
    plan, pool = RecalibrationPlan.model_validate(incident.plan), watch.pool()
    calls_judge = can_call(pool.definition, watch.judge)
    if calls_judge and plan.regrade and not plan.has_baseline:
        _take_baseline(watch, pool, incident)
    wait = _call_judge(watch, pool, incident) if calls_judge else _await_verdicts(watch, pool, plan)
    if wait or not plan.regrade:
        return wait
    pool = watch.pool()
    if calls_judge:
        taken = watch.baseline()
        regraded = new_baseline(pool, watch.judge, taken.questions)
        update = {"versions": regraded.versions, "earlier": regraded.earlier}
        baseline = taken.model_copy(update=update)
    else:
        questions = choose_questions(pool, watch.judge, watch.options.canary)
        baseline = new_baseline(pool, watch.judge, questions)
    incident.plan = incident.plan | {"regrade": False, "tag": None}
    with watch.workspace.db.write() as session:
        watch.save_baseline(session, baseline)
        watch.save(session, outages=0)
        session.add(incident)
    return None


def _take_baseline(watch: Watch, pool: Pool, incident: IncidentRow) -> None:
    """Before the regrade, which may take several checks. A baseline from after it could be yet
    another model's, and would let that model keep a certificate that it did not earn."""
    questions = choose_questions(pool, watch.judge, watch.options.canary)
    earlier_replies = watch.row.reply_ids or ()
    answers = ask(watch.workspace, pool, watch.judge, questions, REPEATS, earlier_replies)
    unversioned = new_baseline(pool, watch.judge, questions).model_copy(
        update={"versions": {}, "served_models": []}
    )
    if (taken := answered(unversioned, answers)) is None:
        problem = "The judge left too much of its new baseline without a verdict"
        raise UnavailableError(f"{problem}: {answers.cause}" if answers.cause else f"{problem}.")
    incident.plan = incident.plan | {"has_baseline": True}
    with watch.workspace.db.write() as session:
        watch.save_baseline(session, taken[0])
        watch.save_replies(session, answers.reply_ids)
        session.add(incident)


def _call_judge(watch: Watch, pool: Pool, incident: IncidentRow) -> _Wait | None:
    """Calls that met an outage are made once more, so that a blip costs no coverage."""
    plan = RecalibrationPlan.model_validate(incident.plan)
    wanted, cap = needed(pool, watch.judge), watch.options.max_calls
    if not wanted.any():  # a version exists only once it has verdicts
        wanted[shuffled(pool, gradable(pool, watch.judge))[: watch.options.canary]] = True
    if not wanted.any():
        return None
    run = grade(watch, pool, wanted, tag=plan.tag, retry_unresolved=plan.retry_unresolved)
    if (unreadable := run.stopped == "no_verdicts") != plan.retry_unresolved:
        incident.plan = incident.plan | {"retry_unresolved": unreadable}
        with watch.workspace.db.write() as session:
            session.add(incident)
    if unreadable:
        raise UnavailableError(f"Regrading stopped: {run.failure}.")
    spent = run.calls
    if run.outages and not run.stopped and spent < cap:
        run = grade(watch, pool, wanted, tag=plan.tag, cap=cap - spent)
        spent += run.calls
    if run.stopped == "cap" and run.remaining:
        return _Wait(
            "recalibrating",
            f"Regrading reached its cap of {counted(cap, 'call')} with {run.remaining:,} to go, "
            "and goes on at the next check. To finish sooner, raise the cap with "
            "`judgeops drift configure --max-calls`.",
        )
    if run.remaining > (1 - ENOUGH) * run.planned:
        raise UnavailableError(f"The judge left {counted(run.remaining, 'call')} unanswered.")
    grade_the_rest(watch, spent)
    return None


def _await_verdicts(watch: Watch, pool: Pool, plan: RecalibrationPlan) -> _Wait | None:
    """A team that calls its own judge imports the verdicts."""
    current = [pool.version(watch.judge, criterion) for criterion in plan.previous]
    outdated = [each and not each.matches(pool.definition) for each in current]
    unchanged = {each.id for each in current if each} == set(plan.previous.values())
    if plan.regrade and (any(outdated) or (current and unchanged)):
        return _Wait("importing", import_advice(plan))
    wanted = labelled(pool) & pool.holdout
    wanted[: 0 if plan.regrade else plan.since or 0] = False
    lacking = int((wanted & ungraded(pool, watch.judge)).sum())
    if lacking > (1 - ENOUGH) * wanted.sum():
        return _Wait(
            "importing",
            f"Import the judge's verdicts on the {counted(lacking, 'labelled item')} without one.",
        )
    return None


def _decide(watch: Watch, incident: IncidentRow) -> _Wait | _End:
    plan, pool = RecalibrationPlan.model_validate(incident.plan), watch.pool()
    requests = LabelRequests.of(watch, pool, campaign_of(incident))
    unsettled = _unsettled(watch, pool, plan)
    incident.plan = plan.model_dump()  # with the looks just taken
    if more := _more_labels(requests, unsettled):
        return _labelling(more)
    if failing := [evidence for evidence in unsettled if evidence.reasons]:
        broken = failing[0].standing == "broken"
        failing[0].scope.strict = True
        incident.plan = plan.model_dump()
        return _End(
            "unfit" if broken else "undecided",
            f"{quoted(watch.judge)} is {'unfit' if broken else 'not shown to be fit'} on the "
            f"recent traffic. {failing[0].reasons[0]}",
            failing[0].reasons,
            "`judgeops check` answers stale until a new version, or labels on more of that "
            "traffic, meet the limits there.",
            objection=True,
        )
    watch.look(pool)  # else the gate would take a lead's try, which has no limit
    check = certify(watch.workspace, OPERATOR, watch.set_name, watch.judge)
    if check.status == "undecided" and (check.labels_needed or requests.waiting):
        size = int(np.clip(check.labels_needed or 0, _FEWEST_LABELS, _MOST_LABELS))
        if more := requests.more(size):
            return _labelling(more)
    stage: Stage = "undecided" if check.status == "stale" else check.status
    if stage == "fit":
        return _End(stage, check.finding, check.reasons, "It is certified, and stays monitored.")
    versions = (pool.version(watch.judge, criterion) for criterion in pool.definition.criteria)
    withheld = [s for v in versions if v for s in withheld_strata(MONITOR, pool, [v], "holdout")]
    if any(
        each.stratum in withheld and each.outcome in ("broken", "open") for each in check.limits
    ):
        return _End(stage, f"{watch.judge} is {stage}.", [], "`judgeops check` says where.")
    return _End(stage, check.finding, check.reasons, check.next_step)


def _unsettled(watch: Watch, pool: Pool, plan: RecalibrationPlan) -> list[RecentEvidence]:
    """Look at each scope. The answer has those where the limits do not hold, broken ones first."""
    if not plan.scopes:
        return []
    risks = {version_id: levels.risk for version_id, levels in watch.look(pool).items()}
    fresh = fresh_items(pool, watch.row.reference_labels)
    weighed = (weigh_recent(pool, watch.judge, scope, fresh, risks) for scope in plan.scopes)
    unsettled = [evidence for evidence in weighed if evidence.standing != "holds"]
    return sorted(unsettled, key=lambda evidence: evidence.standing != "broken")


def _more_labels(requests: LabelRequests, unsettled: list[RecentEvidence]) -> LabelRequests | None:
    """A round for the first scope that labels can help, unless a limit is already broken."""
    for evidence in unsettled:
        if evidence.standing == "broken":
            break
        scope = evidence.scope
        if evidence.wanted and (more := requests.more(evidence.wanted, scope.since, scope.strata)):
            return more
    return None


def _labelling(requests: LabelRequests) -> _Wait:
    return _Wait("labelling", requests.advice())


def _end(watch: Watch, incident: IncidentRow, end: _End) -> None:
    plan, pool = RecalibrationPlan.model_validate(incident.plan), watch.pool()
    outcome = Outcome(finding=end.finding, reasons=end.reasons, comparison=_paired(watch, plan))
    with watch.workspace.db.write() as session:
        if any(each.info.campaign == campaign_of(incident) for each in pool.rounds):
            record_closed(session, watch.row.set_id, campaign_of(incident), True, OPERATOR.name)
        if end.objection:
            scope = plan.model_dump(include=_OBJECTED)
            watch.save(session, objection=f"{end.finding} {end.next_step}", objection_scope=scope)
            record_doubt(session, watch, pool, incident, end.finding)
        else:
            _accept_traffic(session, watch, pool, plan)
        end_incident(session, watch, incident, end.stage, outcome, end.next_step)


def _accept_traffic(session: Session, watch: Watch, pool: Pool, plan: RecalibrationPlan) -> None:
    """Make the labels so far, and traffic like that which changed, part of the reference."""
    labels = np.flatnonzero(labelled(pool)).tolist()
    watch.save(session, objection=None, objection_scope=None, reference_labels=labels)
    if plan.scopes and {"mix", "style"} & set(plan.kinds):
        latest = max(scope.since for scope in plan.scopes)
        watch.save(session, reference_items=plan.until, accepted_from=latest)
    lift_doubt(session, watch)


def _paired(watch: Watch, plan: RecalibrationPlan) -> JudgeComparison | None:
    """Old against new, without the items and model names that a developer may not see."""
    pool, found = watch.pool(), []
    for criterion, old in plan.previous.items():
        if (new := pool.version(watch.judge, criterion)) and new.id != old:
            versions = (f"{watch.judge}@{old}", f"{watch.judge}@{new.id}")
            request = ReportRequest(criteria=(criterion,))
            with suppress(InputError, ForbiddenError):  # no labelled item in common, or no try left
                found.append(
                    compare_set(watch.workspace, MONITOR, watch.set_name, *versions, request)
                )
    if not found:
        return None
    joined = {
        "finding": " ".join(each.finding.replace(each.baseline, _PREVIOUS) for each in found),
        "results": [row for each in found for row in each.results],
        "orders": [row for each in found for row in each.orders],
        "items": [],
        "baseline": _PREVIOUS,
    }
    return found[0].model_copy(update=joined)
