"""The release call: ship, hold or undecided, and the failed checks that point to the next fix."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from judgeops.calibration.wording import counted, joined, percent
from judgeops.model.runs import Suite
from judgeops.results import Figure
from judgeops.runs.calibrated import JudgedCriterion
from judgeops.runs.correcting import WITHHELD
from judgeops.runs.results import Comparison, Decision, FailedCheck
from judgeops.runs.settling import RequiredJudgment, SettledRun


def failed_checks(sheet: SettledRun, suite: Suite) -> list[FailedCheck]:
    """Violated gates first, then the criteria that fail in most tasks."""
    failures: dict[tuple[str, str], list[RequiredJudgment]] = defaultdict(list)
    trials = Counter((entry.task, entry.criterion) for entry in sheet.entries)
    for entry in sheet.entries:
        if entry.score is not None and entry.score < 1:
            failures[entry.task, entry.criterion].append(entry)
    violated = set()
    for entry in _violating(sheet, suite):
        violated.add((entry.task, entry.criterion))
        failures.setdefault((entry.task, entry.criterion), [entry])
    tasks = Counter(criterion for _, criterion in failures)
    found = [
        FailedCheck(
            task=task,
            criterion=criterion,
            failed=len(own),
            trials=trials[task, criterion],
            gate=(task, criterion) in violated,
            reason=_why(own[0]),
        )
        for (task, criterion), own in failures.items()
    ]
    return sorted(found, key=lambda c: (not c.gate, -tasks[c.criterion], c.criterion, c.task))


def decide(
    sheet: SettledRun,
    suite: Suite,
    graded: Sequence[JudgedCriterion],
    failed: Sequence[FailedCheck],
    correctness: Figure,
    baseline: Comparison | None,
    *,
    withheld: bool,
) -> tuple[Decision, list[str]]:
    """`correctness` is the corrected figure where a set gives one. If evidence is `withheld` from
    the figures, a lead's could lead to another call, so they make none."""
    against = list(_violations(failed))
    if not withheld:
        against += _shortfalls(suite, correctness, baseline)
    if against:
        return "hold", against
    terms = list(_terms(suite, correctness, baseline))
    shown = [sentence for met, sentence in terms if met]
    obstacles = [*_gaps(sheet, suite, baseline), *_judge_obstacles(graded)]
    if withheld and (suite.release.min_correctness is not None or baseline is not None):
        return "undecided", [*obstacles, WITHHELD]
    if not obstacles and correctness.value is None:
        obstacles.append(correctness.reason or "")
    if shown and not obstacles:
        return "ship", shown
    return "undecided", obstacles + ([] if shown else [sentence for _, sentence in terms])


def _shortfalls(suite: Suite, correctness: Figure, baseline: Comparison | None) -> Iterator[str]:
    least = suite.release.min_correctness
    if least is not None and correctness.high is not None and correctness.high < least:
        yield (
            f"Correctness is at most {percent(correctness.high, 1)}, below the required "
            f"{percent(least, 1)}."
        )
    if baseline is None or baseline.no_worse:
        return
    if baseline.outcome == "worse":
        yield baseline.finding
    elif baseline.assumed_outcome == "worse":
        yield (
            f"The judge ranks the run below {baseline.baseline}, and no labels on both runs' "
            "outputs show otherwise."
        )


def _terms(
    suite: Suite, correctness: Figure, baseline: Comparison | None
) -> Iterator[tuple[bool, str]]:
    """Each way to ship, and whether it is met."""
    least = suite.release.min_correctness
    if least is not None and correctness.low is not None:
        met = correctness.low >= least
        said = f"Correctness is at least {percent(correctness.low, 1)}, and {percent(least, 1)}"
        yield met, f"{said} is required." + " More tasks would settle it." * (not met)
    if baseline is not None:
        yield (
            baseline.no_worse,
            f"The run is {'' if baseline.no_worse else 'not '}shown to be no worse than "
            f"{baseline.baseline}, within a margin of {(baseline.margin or 0) * 100:g} points.",
        )
    if least is None and baseline is None:
        yield False, "To ship, state min_correctness in a suite, or give a baseline."


def _violating(sheet: SettledRun, suite: Suite) -> Iterator[RequiredJudgment]:
    """Failed gates, also in a trial that was invalid or replaced: the agent did it all the same."""
    if not (gates := suite.release.never_violate):
        return
    for entry in sheet.entries:
        if entry.criterion in gates and entry.state == "judged" and entry.score != 1:
            yield entry
    for row in (row for rows in sheet.executions for row in rows):
        if row.criterion in gates and row.status == "judged" and row.score != 1:
            yield RequiredJudgment(
                row.task, row.trial, row.criterion, True, "judged", row.score, row
            )


def lacking(sheet: SettledRun) -> str:
    """Why the run has no complete score, or nothing if it has one."""
    states = Counter(e.state for e in sheet.entries if e.applies and e.score is None)
    names = {"unresolved": "unresolved", "missing": "absent", "invalid": "in invalid trials"}
    parts = [f"{states[state]:,} {names[state]}" for state in sorted(states)]
    return f"Required judgments are missing: {joined(parts)}." if parts else ""


def _why(entry: RequiredJudgment) -> str:
    if entry.state == "agent_failure":
        return "The agent failed."
    return " ".join(entry.judgment.rationale.split()) if entry.judgment else ""


def _violations(failed: Sequence[FailedCheck]) -> Iterator[str]:
    tasks: dict[str, list[str]] = defaultdict(list)
    for check in failed:
        if check.gate:
            tasks[check.criterion].append(check.task)
    for criterion, own in tasks.items():
        yield f"The gate {criterion} may never be violated, and {joined(own)} violated it."


def _gaps(sheet: SettledRun, suite: Suite, baseline: Comparison | None) -> Iterator[str]:
    if missing := lacking(sheet):
        yield missing
    elif baseline is not None and baseline.difference.worst is not None and not baseline.no_worse:
        yield f"{baseline.baseline} lacks judgments that could show the run to be worse."
    gates = suite.release.never_violate
    if unseen := [e for e in sheet.entries if e.criterion in gates and e.state == "agent_failure"]:
        yield (
            f"Nobody judged the gate {unseen[0].criterion} in {counted(len(unseen), 'trial')} "
            "where the agent failed. Give it a verdict there too."
        )


def _judge_obstacles(graded: Sequence[JudgedCriterion]) -> Iterator[str]:
    """A model-graded run ships only on a fit evaluation judge."""
    for each in graded:
        name = f"{each.grader.judge}, which graded {each.criterion},"
        if each.stale:
            yield each.stale
        elif each.calibrated is None:
            yield f"Nothing shows that {name} is a fit evaluation judge. {each.problem}"
        elif each.assumed:
            yield (
                f"Some verdicts on {each.criterion} name no judge. Name it in every row, or say "
                "with --judge who gave them."
            )
        elif each.calibrated.subject.role != "evaluation":
            yield f"{name} is a development judge. A run ships only on a fit evaluation judge."
        elif not each.is_fit:
            yield f"{name} is not shown to be fit. {each.calibrated.check.finding}"
