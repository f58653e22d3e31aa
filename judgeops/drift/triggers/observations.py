"""Run a monitor's triggers, each at its significance level, and gather the results."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any

from sqlalchemy import func
from sqlmodel import select

from judgeops.calibration.wording import command
from judgeops.drift.answers import Answers, answered_baseline, ask
from judgeops.drift.canary import REPEATS, Baseline
from judgeops.drift.findings import Finding, Kind, RatesAtMix
from judgeops.drift.results import MIN_ANSWERED, CanaryResult
from judgeops.drift.selections import current_versions, fresh_items, gradable, labelled
from judgeops.drift.stored_monitor import Failures, StoredMonitor
from judgeops.drift.triggers.fresh_labels import CONTRADICTED, contradictions, fresh_figures
from judgeops.drift.triggers.judge_changes import compare_answers, declared_changes, served_changes
from judgeops.drift.triggers.traffic import (
    Mix,
    Traffic,
    changed_styles,
    moved_mixes,
    new_strata,
    rates_at_mix,
    shifted_verdicts,
    style_not_compared,
)
from judgeops.errors import ForbiddenError, UnavailableError, listed
from judgeops.holdout.visibility import MONITOR
from judgeops.model.identity import now
from judgeops.model.pool import Pool, in_strata
from judgeops.stats.drift.false_alerts import alert_level
from judgeops.stats.grouping import Mask
from judgeops.store.tables.drift import CheckRow

_WINDOWS = (200, 2000)
"""Recent traffic is tested in windows of at least these sizes, for sudden and for slow changes."""


class Observations:
    """What one check has observed so far.

    `items` and `fresh_labels` count what the monitor has tested, in this check or earlier ones.
    `findings` leaves out those whose keys are already `reported`. For each kind of change in the
    traffic, `since` is the position where it begins. `baseline` is a new one for the check to save.
    `canary_missed` means that a team sent no verdicts, so its monitor can still go overdue.
    """

    def __init__(self, monitor: StoredMonitor, failures: Failures) -> None:
        self.monitor, self.failures = monitor, failures
        last = monitor.latest(CheckRow)
        self.items = last.items if last else monitor.row.reference_items
        self.fresh_labels = last.fresh_labels if last else 0
        self.reported: Sequence[str] = ()
        self.findings: list[Finding] = []
        self.since: dict[Kind, int] = {}
        self.notes: list[str] = []
        self.answers: Answers | None = None
        self.canary: CanaryResult | None = None
        self.baseline: Baseline | None = None
        self.called_judge = self.outage = self.canary_missed = False
        self.tested_traffic = self.tested_labels = False

    def test_judge(self, pool: Pool, baseline: Baseline, uploaded: Answers | None) -> None:
        """Grade the canary, unless the set already shows that the judge has changed."""
        with self.failures.caught("The test of the judge's identity"):
            self.findings += declared_changes(pool, self.monitor.judge, baseline)
        if self.findings:
            return
        with self.failures.caught("The canary"):
            self.answers = uploaded
            if not uploaded and pool.definition.can_call(self.monitor.judge):
                self.called_judge = True
                repeats = baseline.repeats if baseline.salted else REPEATS
                self.answers = ask(self.monitor, pool, baseline.questions, repeats)
            if self.answers:
                self._test_canary(pool, baseline, self.answers)
                return
            times, words = "", "drift check"
            if baseline.answers is None:
                times, words = f" {REPEATS} times", "drift baseline"
            name, judge = pool.definition.name, self.monitor.judge
            send = command(words, name, judge=judge, verdicts="FILE")
            self.notes.append(
                "The canary was not graded, since judgeops does not call this judge, so a silent "
                "change in it would not show. Get it with "
                f"{command('drift canary', name, judge=judge)}, grade it{times}, and hand in the "
                f"result with {send}."
            )

    def _test_canary(self, pool: Pool, baseline: Baseline, answers: Answers) -> None:
        """If the baseline has no answers yet, these become its answers."""
        judge = self.monitor.judge
        self.findings += served_changes(pool, judge, baseline, answers)
        if baseline.answers is None:
            answered = answered_baseline(baseline, answers)
            self.outage = answered is None
            self.baseline = None if self.findings else answered
            return
        earlier = self._tests_this_year(CheckRow.tested_canary)
        self.canary, findings = compare_answers(pool, baseline, answers, earlier)
        self.findings += findings
        usable = self.canary.answered
        if not self.findings:
            usable -= answers.unidentified  # a replayed reply can hide a change, but not show one
            if answers.codes.shape[1] == REPEATS:  # these replace an unsalted baseline
                self.baseline = answered_baseline(baseline, answers)
        self.outage = usable < MIN_ANSWERED * self.canary.questions
        asked = {question.criterion for question in baseline.questions}
        if unasked := [name for name in current_versions(pool, judge) if name not in asked]:
            self.notes.append(
                f"The canary has no question on {listed(unasked)}, so a change there alone would "
                "not show. `judgeops drift baseline` chooses a new one."
            )

    def test_traffic(self, pool: Pool) -> None:
        """Test the strata and the style, if items have arrived since they were last tested."""
        row = self.monitor.row
        if pool.size <= max(self.items, row.reference_items):
            return

        def rates(field: str, mix: Mix) -> list[RatesAtMix]:
            try:
                return rates_at_mix(self.monitor.workspace, MONITOR, pool, row.judge, field, mix)
            except (ForbiddenError, UnavailableError):  # no try is left, or the judge is running
                return []

        earlier = self._tests_this_year(CheckRow.tested_traffic)
        starts, findings_before = self._window_starts(pool), len(self.findings)
        self.tested_traffic = True
        for start in starts:
            traffic = Traffic(pool, row.reference_items, row.accepted_from, start)
            if not len(traffic.recent):  # all of it has been retired
                continue
            with self.failures.caught("The search for new strata"):
                unseen = new_strata(pool, traffic)
                self._add((finding for finding in unseen if _reaches_gate(pool, finding)), start)
            with self.failures.caught("The test of the task mix"):
                level = alert_level("mix", earlier) / len(starts)
                self._add(moved_mixes(traffic, level, rates), start)
            with self.failures.caught("The test of the style"):
                styles = changed_styles(traffic, alert_level("style", earlier) / len(starts))
                self._add(styles or (), start)
                if styles is None and start == starts[-1]:
                    self.notes.append(style_not_compared(traffic))
            if len(self.findings) > findings_before:
                break
        if not self.failures.sentences:  # otherwise the next check tests these items again
            self.items = pool.size

    def test_verdicts(self, pool: Pool) -> None:
        """Every check does this, since verdicts can arrive at any time, even on earlier items."""
        starts = list(dict.fromkeys([*self._window_starts(pool), 0]))
        level = alert_level("verdict_shift", self._tests_this_year())
        if shifted := shifted_verdicts(pool, self.monitor.judge, starts, level):
            finding, since = shifted
            self._add([finding], since)

    def test_labels(self, pool: Pool, excluded: Mask) -> None:
        """Test the fresh labels if their number has changed: only those on recent traffic, if it
        has any. Labels on the `excluded` items are left to a recalibration."""
        row = self.monitor.row
        fresh = fresh_items(pool, row.reference_labels) & gradable(pool, row.judge) & ~excluded
        since = row.reference_items if (fresh & labelled(pool))[row.reference_items :].any() else 0
        fresh[:since] = False
        figures = fresh_figures(pool, row.judge, fresh)
        count = sum(figure.labels_with_verdicts for figure in figures)
        if count and count != self.fresh_labels:
            level = alert_level("top_up", self._tests_this_year(CheckRow.tested_labels))
            if findings := contradictions(figures, level):
                try:
                    self.monitor.look(pool)
                except (ForbiddenError, UnavailableError):  # the figures cannot be shown now
                    findings = [Finding(kind="top_up", summary=CONTRADICTED)]
            self._add(findings, since)
            self.tested_labels = True
        self.fresh_labels = count

    def _add(self, findings: Iterable[Finding], since: int) -> None:
        for finding in findings:
            if finding.key not in self.reported:
                self.findings.append(finding)
                self.since[finding.kind] = since

    def _window_starts(self, pool: Pool) -> list[int]:
        """Each is where a check left off, since the end of a sorted file is no fair sample."""
        first, last_tested = self.monitor.row.reference_items, func.max(CheckRow.items)
        starts = [self._of_checks(last_tested, CheckRow.items <= pool.size - n) for n in _WINDOWS]
        return sorted({max(start, first) for start in starts}, reverse=True)

    def _tests_this_year(self, *tested: Any) -> int:
        return self._of_checks(func.count(), CheckRow.time > now() - timedelta(days=365), *tested)

    def _of_checks(self, aggregate: Any, *conditions: Any) -> int:
        query = select(aggregate).where(CheckRow.monitor_id == self.monitor.row.id, *conditions)
        return self.monitor.workspace.db.scalar(query) or 0


def _reaches_gate(pool: Pool, new_stratum: Finding) -> bool:
    """A new stratum is reported once it has a holdout item, since the gate reads only those."""
    held_out = pool.holdout & in_strata(pool, [new_stratum.stratum])
    return bool(held_out.any() or not pool.holdout.any())
