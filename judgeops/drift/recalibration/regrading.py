"""Get the verdicts that a decision needs, within the monitor's cap on calls."""

from judgeops.access import OPERATOR
from judgeops.calibration.wording import counted
from judgeops.drift.answers import answered_baseline, ask
from judgeops.drift.canary import REPEATS, choose_questions, new_baseline
from judgeops.drift.incidents import plan_of
from judgeops.drift.recalibration.plan import RecalibrationPlan, Waiting
from judgeops.drift.selections import Mask, current_versions, gradable, labelled, ungraded
from judgeops.drift.stored_monitor import StoredMonitor
from judgeops.errors import UnavailableError
from judgeops.judges.endpoints import can_call
from judgeops.judges.run import JudgeRun, run_judge, shuffled
from judgeops.model.pool import Pool
from judgeops.store.tables.drift import IncidentRow

_MOST_UNGRADED = 0.05
"""Recalibration goes on without this share of the verdicts, since some calls may always fail."""


def regrade(monitor: StoredMonitor, incident: IncidentRow) -> Waiting | None:
    """None once the current version has the verdicts that it needs, and a new one its baseline."""
    plan, pool = plan_of(monitor, incident), monitor.pool()
    calls_judge = can_call(pool.definition, monitor.judge)
    if calls_judge:
        if plan.regrade and not plan.has_baseline:
            _take_baseline(monitor, pool, incident)
        waiting = _call_judge(monitor, pool, incident)
    else:
        waiting = _await_verdicts(monitor, pool, plan)
    if waiting or not plan.regrade:
        return waiting
    pool = monitor.pool()
    if calls_judge:  # the baseline was taken before the new versions existed
        taken = monitor.baseline()
        regraded = new_baseline(pool, monitor.judge, taken.questions)
        update = {"versions": regraded.versions, "earlier": regraded.earlier}
        baseline = taken.model_copy(update=update)
    else:
        questions = choose_questions(pool, monitor.judge, monitor.options.canary)
        baseline = new_baseline(pool, monitor.judge, questions)
    incident.plan = incident.plan | {"regrade": False, "tag": None}
    with monitor.workspace.db.write() as session:
        monitor.save_baseline(session, baseline)
        monitor.save(session, outages=0)
        session.add(incident)
    return None


def grade(
    monitor: StoredMonitor,
    pool: Pool,
    items: Mask,
    *,
    tag: str | None = None,
    cap: int | None = None,
    retry_unresolved: bool = False,
) -> JudgeRun:
    """Items that already have a verdict cost no call, so repeating this resumes it."""
    return run_judge(
        monitor.workspace,
        OPERATOR,
        monitor.set_name,
        monitor.judge,
        criteria=list(current_versions(pool, monitor.judge)),
        positions=shuffled(pool, items),
        tag=tag,
        max_calls=cap or monitor.options.max_calls,
        retry_unresolved=retry_unresolved,
        purpose="drift",
    )


def _take_baseline(monitor: StoredMonitor, pool: Pool, incident: IncidentRow) -> None:
    """This comes before the regrade, which may span several checks. A later baseline could come
    from yet another model, which would then keep a certificate that it did not earn."""
    questions = choose_questions(pool, monitor.judge, monitor.options.canary)
    answers = ask(monitor, pool, questions, REPEATS)
    unversioned = new_baseline(pool, monitor.judge, questions).model_copy(
        update={"versions": {}, "served_models": []}
    )
    baseline = answered_baseline(unversioned, answers)
    if baseline is None:
        problem = "The judge left too much of its new baseline without a verdict"
        raise UnavailableError(f"{problem}: {answers.cause}" if answers.cause else f"{problem}.")
    incident.plan = incident.plan | {"has_baseline": True}
    with monitor.workspace.db.write() as session:
        monitor.save_baseline(session, baseline)
        monitor.save_replies(session, answers.reply_ids)
        session.add(incident)


def _call_judge(monitor: StoredMonitor, pool: Pool, incident: IncidentRow) -> Waiting | None:
    """Grade the items that have a label or were drawn for one."""
    plan, cap = plan_of(monitor, incident), monitor.options.max_calls
    allowed, items = gradable(pool, monitor.judge), labelled(pool)
    for round_ in pool.rounds:
        items[round_.drawn] = True
    items &= allowed
    if not items.any():  # a version exists only once it has verdicts
        items[shuffled(pool, allowed)[: monitor.options.canary]] = True
    if not items.any():
        return None
    run = grade(monitor, pool, items, tag=plan.tag, retry_unresolved=plan.retry_unresolved)
    unreadable = run.stopped == "no_verdicts"
    if unreadable != plan.retry_unresolved:
        incident.plan = incident.plan | {"retry_unresolved": unreadable}
        with monitor.workspace.db.write() as session:
            session.add(incident)
    if unreadable:
        raise UnavailableError(f"Regrading stopped: {run.failure}.")
    calls_left = cap - run.calls
    if run.outages and not run.stopped and calls_left > 0:  # so a brief outage costs no coverage
        run = grade(monitor, pool, items, tag=plan.tag, cap=calls_left)
        calls_left -= run.calls
    if run.stopped == "cap" and run.remaining:
        return Waiting(
            "recalibrating",
            f"Regrading reached its cap of {counted(cap, 'call')} with {run.remaining:,} to go, "
            "and goes on at the next check. To finish sooner, raise the cap with "
            "`judgeops drift configure --max-calls`.",
        )
    if run.remaining > _MOST_UNGRADED * run.planned:
        raise UnavailableError(f"The judge left {counted(run.remaining, 'call')} unanswered.")
    _grade_unlabelled(monitor, calls_left)
    return None


def _grade_unlabelled(monitor: StoredMonitor, calls_left: int) -> None:
    """Verdicts on unlabelled items improve the weights, but only if all of them have one. If that
    is beyond the cap, the weights come from the recorded draws and the earlier verdicts."""
    pool = monitor.pool()
    items = gradable(pool, monitor.judge) & ungraded(pool, monitor.judge)
    calls_per_item = sum(len(c.answer_scale.orders) for c in pool.definition.criteria.values())
    if 0 < calls_per_item * items.sum() <= calls_left:
        grade(monitor, pool, items, cap=calls_left)


def _await_verdicts(monitor: StoredMonitor, pool: Pool, plan: RecalibrationPlan) -> Waiting | None:
    """A team that calls its own judge has to import the verdicts."""
    items = labelled(pool) & pool.holdout
    if plan.regrade:
        current = [pool.version(monitor.judge, criterion) for criterion in plan.previous]
        outdated = any(version and not version.matches(pool.definition) for version in current)
        unchanged = {version.id for version in current if version} == set(plan.previous.values())
        if outdated or (current and unchanged):
            return Waiting("importing", plan.first_step(can_call_judge=False))
    else:
        items[: plan.since or 0] = False
    missing = int((items & ungraded(pool, monitor.judge)).sum())
    if missing > _MOST_UNGRADED * items.sum():
        return Waiting(
            "importing",
            f"Import the judge's verdicts on the {counted(missing, 'labelled item')} without one.",
        )
    return None
