"""Run a monitor's triggers and gather what they saw. Saving it is the check's job."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any, Self

from sqlalchemy import func, true
from sqlmodel import col, select

from judgeops.drift.answers import Answers, ask
from judgeops.drift.baselines import answered
from judgeops.drift.canary import REPEATS, Baseline
from judgeops.drift.failures import Failures
from judgeops.drift.findings import Finding, Kind, RatesAtMix
from judgeops.drift.outputs import mix_findings, rates_at_mix, style_findings, style_not_compared
from judgeops.drift.recalibration.regrading import gradable
from judgeops.drift.results import BaselineTaken
from judgeops.drift.triggers.fresh_labels import (
    CONTRADICTED,
    Mask,
    contradictions,
    fresh_items,
    labelled,
    readings,
)
from judgeops.drift.triggers.judge_changes import (
    ANSWERED,
    CanaryResult,
    compare_answers,
    declared_changes,
    served_changes,
)
from judgeops.drift.triggers.mix import new_strata
from judgeops.drift.triggers.traffic import Traffic
from judgeops.drift.triggers.verdict_shift import shifted_verdicts
from judgeops.drift.watch import Watch
from judgeops.errors import ForbiddenError, UnavailableError, listed
from judgeops.holdout.visibility import MONITOR
from judgeops.judges.endpoints import can_call
from judgeops.model.identity import now
from judgeops.model.pool import Pool, in_strata
from judgeops.stats.false_alerts import alert_level
from judgeops.store.tables.drift import CheckRow

WINDOWS = (200, 2000)
"""Recent traffic is tested in two spans of at least these sizes: for sudden and slow changes."""


@dataclass
class Seen:
    """`findings` leaves out what has been `reported` and is still unsettled. `since` holds, for
    each kind of change in the traffic, where the items that showed it begin."""

    items: int
    fresh_labels: int
    reported: Sequence[str] = ()
    failures: Failures = field(default_factory=Failures)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    answers: Answers | None = None
    canary: CanaryResult | None = None
    baseline: tuple[Baseline, BaselineTaken] | None = None
    called_judge: bool = False
    outage: bool = False
    since: dict[Kind, int] = field(default_factory=dict)
    tested_traffic: bool = False
    tested_labels: bool = False

    @classmethod
    def after_last_check(cls, watch: Watch) -> Self:
        query = select(CheckRow.items, CheckRow.fresh_labels)
        query = query.where(CheckRow.monitor_id == watch.row.id).order_by(col(CheckRow.time).desc())
        with watch.workspace.db.read() as session:
            return cls(*session.exec(query.limit(1)).first() or (watch.row.reference_items, 0))

    def add(self, findings: Iterable[Finding], since: int) -> None:
        """Take in what a trigger found in the items from `since` on."""
        for finding in findings:
            if finding.key not in self.reported:
                self.findings.append(finding)
                self.since[finding.kind] = since


def watch_judge(
    watch: Watch, pool: Pool, baseline: Baseline, uploaded: Answers | None, seen: Seen
) -> None:
    """Grade the canary. Where there are no baseline answers yet, these become them."""
    with seen.failures.caught("The test of the judge's identity"):
        seen.findings += declared_changes(pool, watch.judge, baseline)
    if not seen.findings:
        with seen.failures.caught("The canary"):
            _watch_canary(watch, pool, baseline, uploaded, seen)


def _watch_canary(
    watch: Watch, pool: Pool, baseline: Baseline, uploaded: Answers | None, seen: Seen
) -> None:
    repeats = REPEATS if baseline.answers is None else 1
    if uploaded:
        seen.answers = uploaded
    elif can_call(pool.definition, watch.judge):
        seen.called_judge, replies = True, watch.row.reply_ids or ()
        repeats = repeats if baseline.salted else REPEATS
        seen.answers = ask(watch.workspace, pool, watch.judge, baseline.questions, repeats, replies)
    else:
        wanted = (
            f"{REPEATS} repeats to `drift baseline`" if repeats > 1 else "them to `drift check`"
        )
        seen.notes.append(
            "The canary was not graded, since judgeops does not call this judge, so a silent "
            "change in it would not show. Export it with `judgeops drift canary`, grade it, and "
            f"give {wanted} with --verdicts."
        )
        return
    seen.findings += served_changes(pool, watch.judge, baseline, seen.answers)
    if baseline.answers is None:
        taken = answered(baseline, seen.answers)
        seen.baseline, seen.outage = None if seen.findings else taken, taken is None
        return
    earlier = _tests_this_year(watch, CheckRow.tested_canary)
    seen.canary, findings = compare_answers(pool, baseline, seen.answers, earlier)
    seen.findings += findings
    seen.outage = seen.canary.outage
    if not seen.findings:  # a replay cannot show a change, but can hide one
        known_fresh = seen.canary.answered - seen.answers.unidentified
        seen.outage = known_fresh < ANSWERED * seen.canary.questions
    if repeats > 1 and not seen.findings:
        seen.baseline = answered(baseline, seen.answers)
    asked = {question.criterion for question in baseline.questions}
    graded = [name for name in pool.definition.criteria if pool.version(watch.judge, name)]
    if unasked := [name for name in graded if name not in asked]:
        seen.notes.append(
            f"The canary has no question on {listed(unasked)}, so a change there alone would not "
            "show. `judgeops drift baseline` chooses a new one."
        )


def watch_traffic(watch: Watch, pool: Pool, seen: Seen) -> None:
    """Test the mix and the style, if items have arrived since they were last tested."""
    if pool.size <= max(seen.items, watch.row.reference_items):
        return
    earlier, starts = _tests_this_year(watch, CheckRow.tested_traffic), _window_starts(watch, pool)
    rates = partial(_rates_if_available, watch, pool)
    accepted, count = watch.row.accepted_from, len(seen.findings)
    seen.tested_traffic = True
    for start in starts:
        traffic = Traffic.in_pool(pool, watch.row.reference_items, start)
        with seen.failures.caught("The search for new strata"):
            seen.add(
                (new for new in new_strata(pool, traffic) if _can_be_settled(pool, new)), start
            )
        with seen.failures.caught("The test of the task mix"):
            level = alert_level("mix", earlier) / len(starts)
            seen.add(mix_findings(pool, traffic, accepted, level, rates), start)
        with seen.failures.caught("The test of the style"):
            level = alert_level("style", earlier) / len(starts)
            styles = style_findings(pool, traffic, accepted, level)
            seen.add(styles or (), start)
            if styles is None and start == starts[-1]:
                seen.notes.append(style_not_compared(traffic))
        if len(seen.findings) > count:
            break
    if not seen.failures.sentences:  # else the next check tests these items again
        seen.items = pool.size


def watch_verdicts(watch: Watch, pool: Pool, seen: Seen) -> None:
    """Verdicts may come at any time, also on items from before the baseline. So every check tests
    them, and draws on the year's false alerts."""
    starts = list(dict.fromkeys([*_window_starts(watch, pool), 0]))
    level = alert_level("verdict_shift", _tests_this_year(watch, true()))
    if shifted := shifted_verdicts(pool, watch.judge, starts, level):
        seen.add([shifted[0]], shifted[1])


def watch_labels(watch: Watch, pool: Pool, seen: Seen, settling: Mask) -> None:
    """Test the fresh labels if there are more of them: those on recent traffic, if it has any.
    The labels on the items that an incident is `settling` are for its recalibration to weigh."""
    fresh = fresh_items(pool, watch.row.reference_labels) & gradable(pool, watch.judge) & ~settling
    given = fresh & labelled(pool)
    since = watch.row.reference_items if given[watch.row.reference_items :].any() else 0
    fresh[:since] = False
    read = readings(pool, watch.judge, fresh)
    count = sum(int(each.fresh.counts[:-1, :-1].sum()) for each in read)
    if count and count != seen.fresh_labels:
        level = alert_level("top_up", _tests_this_year(watch, CheckRow.tested_labels))
        if findings := contradictions(read, level):
            try:
                watch.look(pool)
            except (ForbiddenError, UnavailableError):  # the figures cannot be shown now
                findings = [Finding(kind="top_up", summary=CONTRADICTED)]
        seen.add(findings, since)
        seen.tested_labels = True
    seen.fresh_labels = count


def _rates_if_available(
    watch: Watch, pool: Pool, field: str, mix: Mapping[str, float]
) -> list[RatesAtMix]:
    """A moved mix is reported even while a judge run, or the end of the monitor's tries, keeps
    the holdout's figures from showing."""
    try:
        return rates_at_mix(watch.workspace, MONITOR, pool, watch.judge, field, mix)
    except (ForbiddenError, UnavailableError):
        return []


def _can_be_settled(pool: Pool, finding: Finding) -> bool:
    """A new stratum waits for its first holdout item, since no label elsewhere reaches the gate."""
    if finding.kind != "new_stratum" or not pool.holdout.any():
        return True
    return bool(pool.holdout[in_strata(pool, [finding.stratum])].any())


def _window_starts(watch: Watch, pool: Pool) -> list[int]:
    """A span starts where a check left off, since the end of a sorted file is no fair sample."""
    first = watch.row.reference_items
    query = select(func.max(CheckRow.items)).where(CheckRow.monitor_id == watch.row.id)
    query = query.where(CheckRow.items < pool.size)
    with watch.workspace.db.read() as session:
        found = [session.exec(query.where(CheckRow.items <= pool.size - n)).one() for n in WINDOWS]
    return sorted({max(start or first, first) for start in found}, reverse=True)


def _tests_this_year(watch: Watch, tested: Any) -> int:
    recent = CheckRow.time > now() - timedelta(days=365)
    query = select(func.count()).where(CheckRow.monitor_id == watch.row.id, recent, tested)
    with watch.workspace.db.read() as session:
        return session.exec(query).one()
