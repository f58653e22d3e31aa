"""Take an open incident as far as it can go: regrade, ask for labels, decide.

Every step reads what is already stored, so the process may die anywhere and another go on.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from sqlmodel import Session

from judgeops.access import OPERATOR
from judgeops.calibration.report_types import JudgeComparison
from judgeops.calibration.requests import ReportRequest
from judgeops.calibration.wording import counted
from judgeops.campaigns.closing import record_closed
from judgeops.drift.answers import ask
from judgeops.drift.baselines import answered
from judgeops.drift.canary import REPEATS, choose_questions, new_baseline
from judgeops.drift.discretion import READER, small_strata
from judgeops.drift.doubts import lift_doubt, record_doubt
from judgeops.drift.fresh_labels import labelled
from judgeops.drift.incidents import campaign_of, end_incident
from judgeops.drift.label_requests import LabelRequests
from judgeops.drift.plans import Plan, import_advice
from judgeops.drift.recent_evidence import weigh_recent
from judgeops.drift.regrading import ENOUGH, gradable, grade, grade_the_rest, needed, ungraded
from judgeops.drift.results import Outcome, Stage
from judgeops.drift.watch import Watch
from judgeops.errors import InputError, UnavailableError, quoted
from judgeops.holdout.check import certify
from judgeops.holdout.compare import compare_set
from judgeops.judges.asking import can_call
from judgeops.judges.planning import shuffled
from judgeops.model.identity import digest, now
from judgeops.model.pool import Pool
from judgeops.store.sets import get_set, label_stamp
from judgeops.store.tables.drift import IncidentRow

RETRY = timedelta(minutes=15)
"""How soon work is tried again after an outage."""

_FEWEST_LABELS, _MOST_LABELS = 20, 500
_PREVIOUS = "its previous version"


@dataclass(frozen=True)
class _Wait:
    """What an incident waits for. With `retry`, that is only time."""

    stage: Stage
    next_step: str
    retry: bool = False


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
    retry=True,
)


def set_stamp(session: Session, set_id: int) -> str:
    return digest(get_set(session, set_id).revision, label_stamp(session, set_id))


def recalibrate(watch: Watch, *, look: bool = True) -> str | None:
    """Call with the monitor's lock. Without `look`, a half-labelled round is not put to the gate,
    which pays for each look. The answer is what held it up, which only a lead may see."""
    if (incident := watch.open_incident()) is None:
        return None
    with watch.workspace.db.read() as session:
        stamp = set_stamp(session, watch.row.set_id)
    cause, step = None, _still_labelling(watch, incident) if not look else None
    try:
        outcome = step or _regrade(watch, incident) or _decide(watch, incident)
    except (InputError, UnavailableError) as error:
        outcome, cause = _HELD_UP, str(error)
    if isinstance(outcome, _End):
        _end(watch, incident, outcome)
        return None
    incident.stage, incident.next_step = outcome.stage, outcome.next_step
    incident.resume = now() + RETRY if outcome.retry else None
    incident.stamp = None if outcome.stage == "recalibrating" else stamp
    with watch.workspace.db.write() as session:
        session.add(incident)
    return cause


def _still_labelling(watch: Watch, incident: IncidentRow) -> _Wait | None:
    if incident.stage != "labelling":
        return None
    requests = LabelRequests.of(watch, watch.pool(), campaign_of(incident))
    return _labelling(requests) if requests.waiting else None


def _regrade(watch: Watch, incident: IncidentRow) -> _Wait | None:
    """None once the current version has graded what it must, and a new one has its baseline."""
    plan, pool = Plan.model_validate(incident.plan), watch.pool()
    calls_judge = can_call(pool.definition, watch.judge)
    if wait := (_call_judge if calls_judge else _await_verdicts)(watch, pool, plan):
        return wait
    if not plan.regrade:
        return None
    pool = watch.pool()
    questions = choose_questions(pool, watch.judge, watch.options.canary)
    baseline = new_baseline(pool, watch.judge, questions)
    if calls_judge:
        taken = answered(baseline, ask(watch.workspace, pool, watch.judge, questions, REPEATS))
        if taken is None:  # a later baseline could be another model's, and hide that change
            raise UnavailableError("The judge left too much of its new baseline unanswered.")
        baseline = taken[0]
    incident.plan = plan.model_copy(update={"regrade": False, "tag": None}).model_dump()
    with watch.workspace.db.write() as session:
        watch.save_baseline(session, baseline)
        session.add(incident)
    return None


def _call_judge(watch: Watch, pool: Pool, plan: Plan) -> _Wait | None:
    """Calls that met an outage are made once more, so that a blip costs no coverage."""
    wanted, cap = needed(pool, watch.judge), watch.options.max_calls
    if not wanted.any():  # a version exists only once it has verdicts
        wanted[shuffled(pool, gradable(pool, watch.judge))[: watch.options.canary]] = True
    if not wanted.any():
        return None
    run = grade(watch, pool, wanted, tag=plan.tag)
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


def _await_verdicts(watch: Watch, pool: Pool, plan: Plan) -> _Wait | None:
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
    plan, pool = Plan.model_validate(incident.plan), watch.pool()
    requests = LabelRequests.of(watch, pool, campaign_of(incident))
    if plan.since is not None:
        evidence = weigh_recent(watch, pool, plan, asked=requests.asked - requests.waiting)
        wanted = (evidence.wanted, plan.since, plan.strata)
        if evidence.standing == "open" and (more := requests.more(*wanted)):
            return _labelling(more)
        if evidence.standing == "broken" or evidence.reasons:
            broken = evidence.standing == "broken"
            return _End(
                "unfit" if broken else "undecided",
                f"{quoted(watch.judge)} is {'unfit' if broken else 'not shown to be fit'} on the "
                f"recent traffic. {evidence.reasons[0]}",
                evidence.reasons,
                "`judgeops check` answers stale until the judge, or more labels, meet the limits "
                "there.",
                objection=True,
            )
    check = certify(watch.workspace, OPERATOR, watch.set_name, watch.judge)
    if check.status == "undecided" and (check.labels_needed or requests.waiting):
        size = int(np.clip(check.labels_needed or 0, _FEWEST_LABELS, _MOST_LABELS))
        if more := requests.more(size):
            return _labelling(more)
    stage: Stage = "undecided" if check.status == "stale" else check.status
    if stage == "fit":
        return _End(stage, check.finding, check.reasons, "It is certified, and stays monitored.")
    withheld = small_strata(pool)
    if any(
        each.stratum in withheld and each.outcome in ("broken", "open") for each in check.limits
    ):
        return _End(stage, f"{watch.judge} is {stage}.", [], "`judgeops check` says where.")
    return _End(stage, check.finding, check.reasons, check.next_step)


def _labelling(requests: LabelRequests) -> _Wait:
    return _Wait("labelling", requests.advice())


def _end(watch: Watch, incident: IncidentRow, end: _End) -> None:
    plan, pool = Plan.model_validate(incident.plan), watch.pool()
    outcome = Outcome(finding=end.finding, reasons=end.reasons, comparison=_paired(watch, plan))
    changes: dict[str, object] = {"objection": None, "objection_scope": None}
    if end.objection:
        scope = plan.model_dump(include={"since", "strata"})
        changes = {"objection": f"{end.finding} {end.next_step}", "objection_scope": scope}
    else:
        changes["reference_labels"] = np.flatnonzero(labelled(pool)).tolist()
        if plan.since and {"mix", "style"} & set(plan.kinds):
            changes |= {"reference_items": plan.until, "accepted_from": plan.since}
    with watch.workspace.db.write() as session:
        if any(each.info.campaign == campaign_of(incident) for each in pool.rounds):
            record_closed(session, watch.row.set_id, campaign_of(incident), True, OPERATOR.name)
        watch.save(session, **changes)
        if end.objection:
            record_doubt(session, watch, pool, incident, end.finding)
        else:
            lift_doubt(session, watch)
        end_incident(session, watch, incident, end.stage, outcome, end.next_step)


def _paired(watch: Watch, plan: Plan) -> JudgeComparison | None:
    """Old against new, without the items and model names that a developer may not see."""
    pool, found = watch.pool(), []
    for criterion, old in plan.previous.items():
        if (new := pool.version(watch.judge, criterion)) and new.id != old:
            versions = (f"{watch.judge}@{old}", f"{watch.judge}@{new.id}")
            request = ReportRequest(criteria=(criterion,))
            with suppress(InputError):  # they have no labelled item in common
                found.append(
                    compare_set(watch.workspace, READER, watch.set_name, *versions, request)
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
