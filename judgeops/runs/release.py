"""The release call: ship, hold or undecided, and the failed checks that point to the next fix."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from judgeops.calibration.units import size_text
from judgeops.calibration.wording import counted, joined
from judgeops.model.runs import Release
from judgeops.results import Figure
from judgeops.runs.bars import bars_of
from judgeops.runs.comparison import ScoredRun
from judgeops.runs.correction import ASK_A_LEAD
from judgeops.runs.judgments import CheckedRun
from judgeops.runs.results import Comparison, Decision, FailedCheck


def failed_checks(run: CheckedRun, gates: Sequence[str]) -> list[FailedCheck]:
    """Violated gates first, then the criteria that fail in most tasks."""
    reasons: dict[tuple[str, str], list[str]] = defaultdict(list)
    trials: Counter[tuple[str, str]] = Counter()
    for judgment in run.required:
        is_named = judgment.check and judgment.criterion not in gates
        place = judgment.task, judgment.check if is_named else judgment.criterion
        trials[place] += 1
        if judgment.state == "agent_failure":
            reasons[place].append("The agent failed.")
        elif judgment.row and judgment.score is not None and judgment.score < 1:
            is_middling = judgment.row.rating and judgment.score  # only without a pass mark
            if not is_middling or judgment.criterion in gates:
                reasons[place].append(judgment.row.rationale)
    # A gate is violated in an invalid or replaced trial too: the agent did it all the same.
    verdicts = [j.row for j in run.required if j.criterion in gates and j.state == "judged"]
    executed = (row for rows in run.executions for row in rows)
    verdicts += [row for row in executed if row.criterion in gates and row.status == "judged"]
    violated = set()
    for row in verdicts:
        if row and row.score != 1:
            violated.add((row.task, row.criterion))
            reasons.setdefault((row.task, row.criterion), [row.rationale])
    tasks = Counter(criterion for _, criterion in reasons)
    checks = [
        FailedCheck(
            task=task,
            criterion=criterion,
            failed=len(per_trial),
            trials=trials[task, criterion],
            gate=(task, criterion) in violated,
            reason=" ".join(per_trial[0].split()),
        )
        for (task, criterion), per_trial in reasons.items()
    ]
    return sorted(checks, key=lambda c: (not c.gate, -tasks[c.criterion], c.criterion, c.task))


def missing_judgments(run: CheckedRun) -> str:
    """Why the run has no complete score, or nothing if it has one."""
    states = Counter(j.state for j in run.required if j.applies and j.score is None)
    names = {"unresolved": "unresolved", "missing": "absent", "invalid": "in invalid trials"}
    parts = [f"{states[state]:,} {names[state]}" for state in sorted(states)]
    return f"Required judgments are missing: {joined(parts)}." if parts else ""


def decide(
    run: ScoredRun,
    release: Release,
    failed: Sequence[FailedCheck],
    correctness: Figure,
    baseline: Comparison | None,
    *,
    withheld: bool,
) -> tuple[Decision, list[str]]:
    """`correctness` is the corrected figure where a set gives one. If evidence is `withheld`, a
    lead's figures could give another call, so only a violated gate decides."""
    bars = bars_of(run, release, correctness)
    violations: dict[str, list[str]] = defaultdict(list)
    for check in failed:
        if check.gate:
            violations[check.criterion].append(check.task)
    holds = [
        f"The gate {criterion} may never be violated, and {joined(tasks)} violated it."
        for criterion, tasks in violations.items()
    ]
    if not withheld:
        holds += [bar.sentence for bar in bars if bar.is_missed]
    if not withheld and baseline is not None and not baseline.no_worse:
        if baseline.outcome == "worse":
            holds.append(baseline.finding)
        elif baseline.assumed_outcome == "worse":
            holds.append(
                f"The judge ranks the run below {baseline.baseline}, and no labels on both runs' "
                "outputs show otherwise."
            )
    if holds:
        return "hold", holds
    obstacles = list(_obstacles(run, release.never_violate, baseline))
    if withheld and (bars or baseline is not None):
        return "undecided", [*obstacles, ASK_A_LEAD]
    if not obstacles and correctness.value is None:
        obstacles.append(correctness.reason or "")
    met = [bar.sentence for bar in bars] if all(bar.is_met for bar in bars) else []
    unmet = [bar.sentence for bar in bars if not bar.is_met and bar.figure.low is not None]
    if not obstacles:
        obstacles += dict.fromkeys(bar.sentence for bar in bars if bar.figure.value is None)
    if baseline is not None:
        margin = f"a margin of {size_text(baseline.margin or 0, baseline.units)}"
        claim = f"shown to be no worse than {baseline.baseline}, within {margin}."
        if baseline.no_worse:
            met.append(f"The run is {claim}")
        else:
            unmet.append(f"The run is not {claim}")
    elif not bars:
        key = "mean_rating" if run.units else "min_correctness"
        unmet.append(f"To ship, state {key} in a suite, or give a baseline.")
    if not met:
        return "undecided", obstacles + unmet
    return ("undecided", obstacles) if obstacles else ("ship", met)


def _obstacles(run: ScoredRun, gates: Sequence[str], baseline: Comparison | None) -> Iterator[str]:
    """What keeps a run from shipping, however high it scores."""
    if missing := missing_judgments(run.checked):
        yield missing
    elif baseline is not None and baseline.difference.worst is not None and not baseline.no_worse:
        yield f"{baseline.baseline} lacks judgments that could show the run to be worse."
    at_gates = (judgment for judgment in run.checked.required if judgment.criterion in gates)
    if unjudged := [judgment for judgment in at_gates if judgment.state == "agent_failure"]:
        yield (
            f"Nobody judged the gate {unjudged[0].criterion} in {counted(len(unjudged), 'trial')} "
            "where the agent failed. Give it a verdict there too."
        )
    for grader in run.graders:
        name = f"{grader.named.judge}, which graded {grader.criterion},"
        if grader.stale:
            yield grader.stale
        elif grader.calibrated is None:
            yield f"Nothing shows that {name} is a fit evaluation judge. {grader.problem}"
        elif grader.assumed:
            yield (
                f"Some verdicts on {grader.criterion} name no judge. Name it in every row, or say "
                "with `--judge` who gave them."
            )
        elif grader.calibrated.subject.role != "evaluation":
            yield f"{name} is a development judge. A run ships only on a fit evaluation judge."
        elif not grader.is_fit:
            yield f"{name} is not shown to be fit. {grader.calibrated.check.finding}"
