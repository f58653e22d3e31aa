"""Scores and comparisons as outlines."""

import math
from collections.abc import Iterator, Sequence

from judgeops.calibration.wording import counted, joined, percent
from judgeops.render.outline import Outline, Section
from judgeops.render.terminal import UNDEFINED, figure_text
from judgeops.results import Figure
from judgeops.runs.averages import GRADED
from judgeops.runs.pairing import points
from judgeops.runs.results import Comparison, RunComparison, RunJudge, Score

_MOST_CHECKS = 15
_STATES = {
    "judged": "judged",
    "agent_failure": "failed by the agent",
    "unresolved": "unresolved",
    "missing": "absent",
    "invalid": "in invalid trials",
    "not_applicable": "not applicable",
}


def score_outline(score: Score) -> Outline:
    against = [score.baseline] if score.baseline is not None else []
    states = joined(f"{count:,} {_STATES[state]}" for state, count in score.states.items())
    size = (
        f"{counted(score.tasks, 'task')} in {counted(score.families, 'family', 'families')}, "
        f"{counted(score.trials, 'trial')}, {counted(score.retries, 'retry', 'retries')}. "
        f"Required judgments: {states}."
    )
    return Outline(
        "stale" if score.stale and score.decision != "hold" else score.decision,
        score.finding,
        [
            Section("Also", points=score.reasons[1:]),
            _figures([score]),
            *_comparisons(against),
            _judges([score]),
            _failed(score),
            Section("Notes", points=[size, *_notes([score], against)]),
        ],
    )


def comparison_outline(found: RunComparison) -> Outline:
    candidates = found.scores[1:]
    calls = [
        f"{score.run}: {score.decision}. {' '.join(score.reasons)}"
        for score in candidates
        if found.decision
    ]
    return Outline(
        "stale" if found.stale and found.decision != "hold" else found.decision,
        found.finding,
        [
            Section("Release call", points=calls),
            *_comparisons(found.comparisons),
            _figures(found.scores),
            _judges(found.scores),
            Section("Notes", points=[*found.notes, *_notes(found.scores, found.comparisons)]),
        ],
    )


def _named_figures(score: Score) -> Iterator[tuple[str, Figure | None, bool]]:
    """Each figure with its name, and whether it is a share."""
    yield "Correctness", score.correctness, True
    yield "Provisional (worst to best case)", score.provisional, True
    yield "People would give", score.pass_rate, True
    passes = score.complete_tasks.reason != GRADED
    yield "Complete tasks", score.complete_tasks if passes else None, True
    if score.k > 1 and passes:
        yield f"pass@{score.k}", score.pass_at_k, True
        yield f"pass^{score.k}", score.pass_all_k, True
    for name, figure in score.auxiliary.items():
        yield f"Auxiliary: {name}", figure, True
    yield "Coverage", score.coverage.model_copy(update={"low": None}), True
    yield "Tokens per resolved task", score.costs.tokens_per_resolved_task, False
    yield "Cost per resolved task", score.costs.cost_per_resolved_task, False
    yield "Seconds, median", score.costs.median_seconds, False
    yield "Seconds, 95th percentile", score.costs.p95_seconds, False
    for name, figure in score.costs.counts.items():
        yield f"Mean {name}", figure, False


def _figures(scores: Sequence[Score]) -> Section:
    rows: dict[str, list[str]] = {}
    for column, score in enumerate(scores):
        cells = {
            name: figure_text(figure) if share else _amounts(figure)
            for name, figure, share in _named_figures(score)
            if figure
        }
        if score.spread.deviation is not None:
            ends = (percent(pick(score.spread.trials.values()), 1) for pick in (min, max))
            cells["Lowest and highest trial"] = " to ".join(ends)
            cells["Tasks complete in some trials only"] = f"{score.spread.unsteady_tasks:,}"
        for name, cell in cells.items():
            rows.setdefault(name, [UNDEFINED] * len(scores))[column] = cell
    headers = [score.run for score in scores] if len(scores) > 1 else ["Value"]
    return Section(
        "Figures (95% interval)",
        ["Figure", *headers],
        [[name, *cells] for name, cells in rows.items()],
    )


def _comparisons(found: Sequence[Comparison]) -> Iterator[Section]:
    for each in found:
        outcome = each.outcome.replace("_", " ") + ", rerun on fresh tasks" * each.rerun
        title = f"{each.candidate} against {each.baseline}: {outcome}"
        yield Section(title, ["Figure", "Value"], [*_tests(each, len(found))], [*_changes(each)])


def _tests(found: Comparison, candidates: int) -> Iterator[tuple[str, str]]:
    yield "Difference, in points", _difference(found.widened_difference)
    if found.widened_difference != found.difference:
        yield "With the t interval", _difference(found.difference)
    corrected = found.corrected_difference
    if corrected.value is not None and corrected.reason:
        yield "If the judge errs alike on both", _difference(corrected)
    else:
        yield "Corrected difference", _difference(corrected)
    yield "t", UNDEFINED if found.t is None else f"{found.t:.3f}"
    yield "p of the t test", f"{found.p:.3g}"
    yield "p of the sign-flip test", f"{found.sign_flip_p:.3g}"
    if candidates > 1:
        yield f"p allowing for {candidates} candidates", f"{found.adjusted_p:.3g}"
    for name, amount in (("Cost", found.cost_per_point), ("Tokens", found.tokens_per_point)):
        if amount is not None:
            yield f"{name} per task and point gained", _amount(amount)


def _changes(found: Comparison) -> Iterator[str]:
    for way, tasks in (("higher", found.fixed), ("lower", found.broken)):
        if tasks:
            yield f"Graded {way} in {counted(len(tasks), 'task')}: {joined(tasks)}."
    if found.detectable is not None:
        needed = f" Detecting {found.effect * 100:.1f} would take {found.tasks_needed:,} tasks."
        seen = f"{counted(found.tasks, 'task')} can detect {found.detectable * 100:.1f} points."
        yield seen + needed * (found.outcome == "too_few_tasks")


def _judges(scores: Sequence[Score]) -> Section:
    said = (_judge(judge) for score in scores for judge in score.judges)
    return Section("Judges", points=list(dict.fromkeys(said)))


def _judge(judge: RunJudge) -> str:
    role = f"{judge.role} judge" if judge.role else "role unknown"
    said = f"{judge.criterion}: {judge.judge} ({role}, {judge.status or 'not checked'})."
    if judge.false_pass.value is None and judge.false_failure.value is None:
        return f"{said} Its error rates are unknown."
    evidence = {
        "own": f" Corrected by {counted(judge.own_labels, 'label')} on the run's own items.",
        "system": " Corrected by error rates on this system's other outputs.",
        "borrowed": " Corrected by borrowed error rates.",
        None: "",
    }
    return (
        f"{said} False pass {figure_text(judge.false_pass)}, false failure "
        f"{figure_text(judge.false_failure)}.{evidence[judge.evidence]}"
    )


def _failed(score: Score) -> Section:
    shown, more = score.failed_checks[:_MOST_CHECKS], len(score.failed_checks) - _MOST_CHECKS
    why = any(check.reason for check in shown)
    rows = [
        [check.criterion + " (gate)" * check.gate, check.task, f"{check.failed} of {check.trials}"]
        + [check.reason] * why
        for check in shown
    ]
    rest = [f"The JSON lists {more:,} more."] if more > 0 else []
    headers = ["Criterion", "Task", "Trials"] + ["Why"] * why
    return Section("Failed checks", headers, rows, rest, left=len(headers))


def _notes(scores: Sequence[Score], found: Sequence[Comparison]) -> list[str]:
    notes = [note for each in found for note in each.notes]
    notes += [note for score in scores for note in score.notes]
    notes += [
        f"{name}: {figure.reason}"
        for score in scores
        for name, figure, _ in _named_figures(score)
        if figure and figure.reason and figure.reason not in score.reasons
    ]
    return list(dict.fromkeys(notes))


def _difference(figure: Figure) -> str:
    if figure.value is None or figure.low is None or figure.high is None:
        return UNDEFINED
    return f"{points(figure.value)} ({points(figure.low)} to {points(figure.high)})"


def _amounts(figure: Figure) -> str:
    if figure.value is None:
        return UNDEFINED
    if figure.low is None or figure.high is None or math.isclose(figure.low, figure.high):
        return _amount(figure.value)
    return f"{_amount(figure.value)} ({_amount(figure.low)}–{_amount(figure.high)})"


def _amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
