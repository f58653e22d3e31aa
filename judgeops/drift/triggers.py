"""Run a monitor's triggers and gather what they saw. Saving it is the check's job."""

from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any, Self

from sqlalchemy import func
from sqlmodel import col, select

from judgeops.access import OPERATOR
from judgeops.drift.answers import Answers, SentVerdict, ask, received
from judgeops.drift.baselines import answered
from judgeops.drift.canary import REPEATS, Baseline
from judgeops.drift.findings import Finding
from judgeops.drift.fresh_labels import contradictions, fresh_items, labelled, readings
from judgeops.drift.judge_changes import (
    CanaryResult,
    compare_answers,
    declared_changes,
    served_changes,
)
from judgeops.drift.outputs import compare_traffic, rates_at_mix
from judgeops.drift.regrading import gradable
from judgeops.drift.results import BaselineTaken
from judgeops.drift.traffic import Traffic
from judgeops.drift.watch import Watch
from judgeops.errors import listed
from judgeops.judges.asking import can_call
from judgeops.model.identity import now
from judgeops.model.pool import Pool
from judgeops.model.strata_masks import in_strata
from judgeops.stats.false_alerts import alert_level
from judgeops.store.tables.drift import CheckRow

WINDOWS = (200, 2000)
"""Recent traffic is tested in two spans of at least these sizes: for sudden and slow changes."""


@dataclass
class Seen:
    """`since` is where the items that showed a change of traffic begin."""

    items: int
    fresh_labels: int
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    answers: Answers | None = None
    canary: CanaryResult | None = None
    baseline: tuple[Baseline, BaselineTaken] | None = None
    outage: bool = False
    since: int | None = None
    tested_traffic: bool = False
    tested_labels: bool = False

    @classmethod
    def after_last_check(cls, watch: Watch) -> Self:
        query = select(CheckRow.items, CheckRow.fresh_labels)
        query = query.where(CheckRow.monitor_id == watch.row.id).order_by(col(CheckRow.time).desc())
        with watch.workspace.db.read() as session:
            return cls(*session.exec(query.limit(1)).first() or (watch.row.reference_items, 0))


def watch_judge(
    watch: Watch, pool: Pool, baseline: Baseline, sent: list[SentVerdict] | None, seen: Seen
) -> None:
    """Grade the canary. Where there are no baseline answers yet, these become them."""
    if declared := declared_changes(pool, watch.judge, baseline):
        seen.findings += declared
        return
    repeats = REPEATS if baseline.answers is None else 1
    if sent is not None:
        seen.answers = received(pool, baseline.questions, sent, repeats)
    elif can_call(pool.definition, watch.judge):
        seen.answers = ask(watch.workspace, pool, watch.judge, baseline.questions, repeats)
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
        taken = answered(baseline, seen.answers) if (seen.answers.codes >= 0).any() else None
        seen.baseline, seen.outage = None if seen.findings else taken, taken is None
        return
    earlier = _tests_this_year(watch, CheckRow.tested_canary)
    seen.canary, findings = compare_answers(pool, baseline, seen.answers, earlier)
    seen.findings += findings
    seen.outage = seen.canary.outage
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
    for start in starts:
        findings, notes = compare_traffic(
            pool,
            Traffic.in_pool(pool, watch.row.reference_items, start),
            watch.row.accepted_from,
            partial(rates_at_mix, watch.workspace, OPERATOR, pool, watch.judge),
            mix_level=alert_level("mix", earlier) / len(starts),
            style_level=alert_level("style", earlier) / len(starts),
        )
        if findings := [finding for finding in findings if _can_be_settled(pool, finding)]:
            seen.findings += findings
            seen.since = start
            break
    seen.notes += notes
    seen.items, seen.tested_traffic = pool.size, True


def watch_labels(watch: Watch, pool: Pool, seen: Seen) -> None:
    """Test the fresh labels if there are more of them: those on recent traffic, if it has any."""
    fresh = fresh_items(pool, watch.row.reference_labels) & gradable(pool, watch.judge)
    given = fresh & labelled(pool)
    since = watch.row.reference_items if given[watch.row.reference_items :].any() else 0
    fresh[:since] = False
    read = readings(pool, watch.judge, fresh)
    count = sum(int(each.fresh.counts[:-1, :-1].sum()) for each in read)
    if count and count != seen.fresh_labels:
        level = alert_level("top_up", _tests_this_year(watch, CheckRow.tested_labels))
        if findings := contradictions(read, level):
            seen.findings += findings
            seen.since = since
        seen.tested_labels = True
    seen.fresh_labels = count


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
