"""Get what a monitor's decisions need: verdicts within its cap on calls, and labels from raters."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

from judgeops.access import OPERATOR
from judgeops.calibration.results import Stratum
from judgeops.calibration.wording import counted
from judgeops.campaigns.drawing import draw_round
from judgeops.campaigns.rounds import NothingToDrawError, RoundOrder
from judgeops.drift.answers import answered_baseline, ask
from judgeops.drift.canary import REPEATS, new_baseline
from judgeops.drift.incidents import RecalibrationPlan, plan_of
from judgeops.drift.results import Stage
from judgeops.drift.selections import current_versions, fresh_items, gradable, labelled, ungraded
from judgeops.drift.stored_monitor import StoredMonitor
from judgeops.errors import InputError, UnavailableError, quoted
from judgeops.judges.run import run_judge
from judgeops.judges.run_items import shuffled
from judgeops.judges.run_request import JudgeRun
from judgeops.model.definition import Scope
from judgeops.model.identity import digest, now
from judgeops.model.overlap import DEFAULT_OVERLAP
from judgeops.model.pool import Pool
from judgeops.stats.grouping import Mask
from judgeops.store.rounds import closed_campaigns
from judgeops.store.tables.drift import IncidentRow

_MOST_UNGRADED = 0.05
"""Recalibration goes on without this share of the verdicts, since some calls may always fail."""


class Waiting(NamedTuple):
    """Why an incident stays open."""

    stage: Stage
    next_step: str


def regrade(monitor: StoredMonitor, incident: IncidentRow) -> Waiting | None:
    """None once the current version has the verdicts that it needs, and a new one its baseline."""
    plan, pool = plan_of(monitor, incident), monitor.pool()
    calls_judge = pool.definition.can_call(monitor.judge)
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
        baseline = monitor.baseline()
        regraded = new_baseline(pool, monitor.judge, baseline.questions)
        baseline.versions, baseline.earlier = regraded.versions, regraded.earlier
    else:
        baseline = monitor.choose_baseline(pool)
    incident.plan = incident.plan | {"regrade": False, "tag": None}
    with monitor.workspace.db.write() as session:
        monitor.save_baseline(session, baseline)
        monitor.save(session, outages=0)
        session.add(incident)
    return None


def _grade(monitor: StoredMonitor, pool: Pool, items: Mask, cap: int, **options: Any) -> JudgeRun:
    """Items that already have a verdict cost no call, so repeating this resumes it."""
    subject = (monitor.workspace, OPERATOR, monitor.set_name, monitor.judge)
    criteria, positions = list(current_versions(pool, monitor.judge)), shuffled(pool, items)
    return run_judge(
        *subject, criteria=criteria, positions=positions, max_calls=cap, purpose="drift", **options
    )


def grade_fresh_labels(monitor: StoredMonitor, pool: Pool) -> Pool:
    """The pool once the judge has graded the freshly labelled items. Call only while the canary
    is clear, or another model's verdicts would join this version's."""
    items = fresh_items(pool, monitor.row.reference_labels) & labelled(pool)
    items &= gradable(pool, monitor.judge) & ungraded(pool, monitor.judge)
    if not items.any() or not pool.definition.can_call(monitor.judge):
        return pool
    with suppress(InputError, UnavailableError):  # the next check tries again, or reports an outage
        _grade(monitor, pool, items, monitor.options.max_calls)
    return monitor.pool()


def _take_baseline(monitor: StoredMonitor, pool: Pool, incident: IncidentRow) -> None:
    """This comes before the regrade, which may span several checks. A later baseline could come
    from yet another model, which would then keep a certificate that it did not earn."""
    unversioned = monitor.choose_baseline(pool)
    unversioned.versions, unversioned.served_models = {}, []
    answers = ask(monitor, pool, unversioned.questions, REPEATS)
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
    run = _grade(monitor, pool, items, cap, tag=plan.tag, retry_unresolved=plan.retry_unresolved)
    unreadable = run.stopped == "no_verdicts"
    if unreadable != plan.retry_unresolved:
        incident.plan = incident.plan | {"retry_unresolved": unreadable}
        with monitor.workspace.db.write() as session:
            session.add(incident)
    if unreadable:
        raise UnavailableError(f"Regrading stopped: {run.failure}.")
    calls_left = cap - run.calls
    if run.outages and not run.stopped and calls_left > 0:  # so a brief outage costs no coverage
        run = _grade(monitor, pool, items, calls_left, tag=plan.tag)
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
        _grade(monitor, pool, items, calls_left)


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


class LabelRequests:
    """A campaign of the monitor's own. `waiting` counts its drawn items that have no label yet."""

    def __init__(self, monitor: StoredMonitor, pool: Pool, campaign: str) -> None:
        self._monitor, self._campaign = monitor, campaign[:200]  # the longest that a name may be
        self._rounds = [round_ for round_ in pool.rounds if round_.info.campaign == self._campaign]
        self.waiting = sum(len(pool.waiting(round_)) for round_ in self._rounds)

    def ask(
        self,
        labels: int,
        since: int | None = None,
        strata: Sequence[Stratum] = (),
        scope: Scope | None = None,
    ) -> str | None:
        """Draw a round unless one is waiting, and say what waits. None if no item is left to draw.

        The round is drawn from the holdout to settle the gate. With `since`, it measures the items
        from that position on instead, in `strata` if any are named.
        """
        if self.waiting:
            return self.advice(self.waiting)
        definition = self._monitor.pool().definition
        limits = (definition.limits_of(criterion, {}) for criterion in definition.criteria)
        order = RoundOrder(
            overlap=1 if any("alt_test" in names for names in limits) else DEFAULT_OVERLAP,
            labels=labels,
            judge=self._monitor.judge,
            aim="decision" if since is None else "strata",
            scope=scope,
            split="holdout",
            campaign=self._campaign,
            since=since or 0,
            strata=tuple(strata),
            key=digest(self._monitor.row.id, self._campaign, len(self._rounds)),
        )
        try:
            drawn = draw_round(self._monitor.workspace, OPERATOR, self._monitor.set_name, order)
        except NothingToDrawError:
            return None
        return self.advice(drawn.size)

    def advice(self, waiting: int) -> str:
        with self._monitor.workspace.db.read() as session:
            closed = self._campaign in closed_campaigns(session, self._monitor.row.set_id)
        return (
            f"The campaign {quoted(self._campaign)} waits for {counted(waiting, 'label')}"
            f"{', and a lead must reopen it' if closed else ''}. judgeops decides when they are in."
        )


def top_up(monitor: StoredMonitor, pool: Pool) -> list[str]:
    """Draw the top-up if it is due, from recent traffic where there is any."""
    options = monitor.options
    if not options.top_up or now() < monitor.row.topped_up + timedelta(days=options.top_up_days):
        return []
    requests = LabelRequests(monitor, pool, f"top-up of {monitor.judge}")
    advice = requests.ask(options.top_up, monitor.row.reference_items)
    advice = advice or requests.ask(options.top_up, 0)
    if advice is None:
        return ["A top-up of labels is due, and no unlabelled item is left. Import recent traffic."]
    if not requests.waiting:
        monitor.save_now(topped_up=now())
    return [advice]
