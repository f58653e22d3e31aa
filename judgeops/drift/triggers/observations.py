"""Run a monitor's triggers, each at its significance level, and gather the results."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Self

from sqlalchemy import func, true
from sqlmodel import col, select

from judgeops.drift.answers import Answers, answered_baseline, ask
from judgeops.drift.canary import REPEATS, Baseline
from judgeops.drift.failures import Failures
from judgeops.drift.findings import Finding, Kind, RatesAtMix
from judgeops.drift.results import MIN_ANSWERED, BaselineTaken, CanaryResult
from judgeops.drift.selections import Mask, current_versions, fresh_items, gradable, labelled
from judgeops.drift.stored_monitor import StoredMonitor
from judgeops.drift.triggers.fresh_labels import CONTRADICTED, contradictions, fresh_figures
from judgeops.drift.triggers.judge_changes import compare_answers, declared_changes, served_changes
from judgeops.drift.triggers.mix import moved_mixes, new_strata, rates_at_mix
from judgeops.drift.triggers.style import changed_styles, style_not_compared
from judgeops.drift.triggers.traffic import Traffic
from judgeops.drift.triggers.verdict_shift import shifted_verdicts
from judgeops.errors import ForbiddenError, UnavailableError, listed
from judgeops.holdout.visibility import MONITOR
from judgeops.judges.endpoints import can_call
from judgeops.model.identity import now
from judgeops.model.pool import Pool, in_strata
from judgeops.stats.canary import flip_rate
from judgeops.stats.false_alerts import alert_level
from judgeops.store.tables.drift import CheckRow

_WINDOWS = (200, 2000)
"""Recent traffic is tested in windows of at least these sizes, for sudden and for slow changes."""


@dataclass
class Observations:
    """What one check has observed so far.

    `items` and `fresh_labels` count what the monitor has tested. `findings` leaves out those whose
    keys are already `reported`. For each kind of change in the traffic, `since` is the position
    where it begins. `baseline` is a new one for the check to save.
    """

    items: int
    fresh_labels: int
    failures: Failures
    reported: Sequence[str] = ()
    findings: list[Finding] = field(default_factory=list)
    since: dict[Kind, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    answers: Answers | None = None
    canary: CanaryResult | None = None
    baseline: Baseline | None = None
    called_judge: bool = False
    outage: bool = False
    tested_traffic: bool = False
    tested_labels: bool = False

    @classmethod
    def start(cls, monitor: StoredMonitor, failures: Failures) -> Self:
        """From where the last check left off."""
        query = select(CheckRow.items, CheckRow.fresh_labels).filter_by(monitor_id=monitor.row.id)
        with monitor.workspace.db.read() as session:
            last = session.exec(query.order_by(col(CheckRow.time).desc()).limit(1)).first()
        items, fresh_labels = last or (monitor.row.reference_items, 0)
        return cls(items, fresh_labels, failures)

    @property
    def baseline_taken(self) -> BaselineTaken | None:
        if self.baseline is None or self.answers is None:
            return None
        codes = self.answers.complete_rows
        return BaselineTaken(
            questions=len(codes), calls=self.answers.calls, flip_rate=flip_rate(codes)
        )

    def add(self, findings: Iterable[Finding], since: int) -> None:
        for finding in findings:
            if finding.key not in self.reported:
                self.findings.append(finding)
                self.since[finding.kind] = since


def observe_judge(
    monitor: StoredMonitor,
    pool: Pool,
    baseline: Baseline,
    uploaded: Answers | None,
    observed: Observations,
) -> None:
    """Grade the canary, unless the set already shows that the judge has changed."""
    with observed.failures.caught("The test of the judge's identity"):
        observed.findings += declared_changes(pool, monitor.judge, baseline)
    if observed.findings:
        return
    with observed.failures.caught("The canary"):
        observed.answers = uploaded
        if not uploaded and can_call(pool.definition, monitor.judge):
            observed.called_judge = True
            repeats = baseline.repeats if baseline.salted else REPEATS
            observed.answers = ask(monitor, pool, baseline.questions, repeats)
        if observed.answers:
            _test_canary(monitor, pool, baseline, observed.answers, observed)
            return
        advice = "them to `drift check`"
        if baseline.answers is None:
            advice = f"{REPEATS} repeats to `drift baseline`"
        observed.notes.append(
            "The canary was not graded, since judgeops does not call this judge, so a silent "
            "change in it would not show. Export it with `judgeops drift canary`, grade it, and "
            f"give {advice} with --verdicts."
        )


def _test_canary(
    monitor: StoredMonitor, pool: Pool, baseline: Baseline, answers: Answers, observed: Observations
) -> None:
    """If the baseline has no answers yet, these become its answers."""
    observed.findings += served_changes(pool, monitor.judge, baseline, answers)
    if baseline.answers is None:
        answered = answered_baseline(baseline, answers)
        observed.outage = answered is None
        observed.baseline = None if observed.findings else answered
        return
    earlier = _tests_this_year(monitor, CheckRow.tested_canary)
    canary, findings = compare_answers(pool, baseline, answers, earlier)
    observed.canary = canary
    observed.findings += findings
    usable = canary.answered
    if not observed.findings:
        usable -= answers.unidentified  # a replayed reply cannot show a change, but can hide one
        if answers.codes.shape[1] == REPEATS:  # these replace an unsalted baseline
            observed.baseline = answered_baseline(baseline, answers)
    observed.outage = usable < MIN_ANSWERED * canary.questions
    asked = {question.criterion for question in baseline.questions}
    if unasked := [name for name in current_versions(pool, monitor.judge) if name not in asked]:
        observed.notes.append(
            f"The canary has no question on {listed(unasked)}, so a change there alone would not "
            "show. `judgeops drift baseline` chooses a new one."
        )


def observe_traffic(monitor: StoredMonitor, pool: Pool, observed: Observations) -> None:
    """Test the strata and the style, if items have arrived since they were last tested."""
    row = monitor.row
    if pool.size <= max(observed.items, row.reference_items):
        return

    def rates(field: str, mix: Mapping[str, float]) -> list[RatesAtMix]:
        try:
            return rates_at_mix(monitor.workspace, MONITOR, pool, monitor.judge, field, mix)
        except (ForbiddenError, UnavailableError):  # no try is left, or a judge run is under way
            return []

    earlier = _tests_this_year(monitor, CheckRow.tested_traffic)
    starts, findings_before = _window_starts(monitor, pool), len(observed.findings)
    observed.tested_traffic = True
    for start in starts:
        traffic = Traffic.in_pool(pool, row.reference_items, row.accepted_from, start)
        with observed.failures.caught("The search for new strata"):
            observed.add(
                (new for new in new_strata(pool, traffic) if _in_holdout(pool, new)), start
            )
        with observed.failures.caught("The test of the task mix"):
            level = alert_level("mix", earlier) / len(starts)
            observed.add(moved_mixes(traffic, level, rates), start)
        with observed.failures.caught("The test of the style"):
            styles = changed_styles(traffic, alert_level("style", earlier) / len(starts))
            observed.add(styles or (), start)
            if styles is None and start == starts[-1]:
                observed.notes.append(style_not_compared(traffic))
        if len(observed.findings) > findings_before:
            break
    if not observed.failures.sentences:  # otherwise the next check tests these items again
        observed.items = pool.size


def observe_verdicts(monitor: StoredMonitor, pool: Pool, observed: Observations) -> None:
    """Verdicts can arrive at any time, even on items from before the baseline, so every check
    tests them."""
    starts = list(dict.fromkeys([*_window_starts(monitor, pool), 0]))
    level = alert_level("verdict_shift", _tests_this_year(monitor, true()))
    if shifted := shifted_verdicts(pool, monitor.judge, starts, level):
        finding, since = shifted
        observed.add([finding], since)


def observe_labels(
    monitor: StoredMonitor, pool: Pool, observed: Observations, excluded: Mask
) -> None:
    """Test the fresh labels if their number has changed: only those on recent traffic, if it has
    any. Labels on the `excluded` items are left to a recalibration."""
    row = monitor.row
    fresh = fresh_items(pool, row.reference_labels) & gradable(pool, monitor.judge) & ~excluded
    since = row.reference_items if (fresh & labelled(pool))[row.reference_items :].any() else 0
    fresh[:since] = False
    figures = fresh_figures(pool, monitor.judge, fresh)
    count = sum(figure.labels_with_verdicts for figure in figures)
    if count and count != observed.fresh_labels:
        level = alert_level("top_up", _tests_this_year(monitor, CheckRow.tested_labels))
        if findings := contradictions(figures, level):
            try:
                monitor.look(pool)
            except (ForbiddenError, UnavailableError):  # the figures cannot be shown now
                findings = [Finding(kind="top_up", summary=CONTRADICTED)]
        observed.add(findings, since)
        observed.tested_labels = True
    observed.fresh_labels = count


def _in_holdout(pool: Pool, new_stratum: Finding) -> bool:
    """A new stratum is reported once it has a holdout item, since only those reach the gate."""
    return not pool.holdout.any() or bool(
        pool.holdout[in_strata(pool, [new_stratum.stratum])].any()
    )


def _window_starts(monitor: StoredMonitor, pool: Pool) -> list[int]:
    """A window starts where a check left off, since the end of a sorted file is no fair sample."""
    first = monitor.row.reference_items
    query = select(func.max(CheckRow.items)).where(CheckRow.monitor_id == monitor.row.id)
    with monitor.workspace.db.read() as session:
        starts = [
            session.exec(query.where(CheckRow.items <= pool.size - n)).one() for n in _WINDOWS
        ]
    return sorted({max(start or first, first) for start in starts}, reverse=True)


def _tests_this_year(monitor: StoredMonitor, tested: Any) -> int:
    recent = CheckRow.time > now() - timedelta(days=365)
    query = select(func.count()).where(CheckRow.monitor_id == monitor.row.id, recent, tested)
    with monitor.workspace.db.read() as session:
        return session.exec(query).one()
