"""Scores and comparisons as outlines."""

from collections.abc import Iterator, Sequence

from judgeops.calibration.wording import counted, joined, percent
from judgeops.reports.outline import Outline, Section
from judgeops.reports.terminal import UNDEFINED, figure_text
from judgeops.results import Figure
from judgeops.runs.pairing import points
from judgeops.runs.results import Comparison, RunComparison, Score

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
    against = [score.baseline] if score.baseline else []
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
    yield "Complete tasks", score.complete_tasks, True
    if score.k > 1:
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
        rows = [
            ("Difference, in points", _difference(each.difference)),
            ("Corrected difference", _difference(each.corrected_difference)),
            ("t", UNDEFINED if each.t is None else f"{each.t:.3f}"),
            ("p of the t test", f"{each.p:.3g}"),
            ("p of the sign-flip test", f"{each.sign_flip_p:.3g}"),
        ]
        if len(found) > 1:
            rows.append((f"p allowing for {len(found)} candidates", f"{each.adjusted_p:.3g}"))
        for name, amount in (("Cost", each.cost_per_point), ("Tokens", each.tokens_per_point)):
            if amount is not None:
                rows.append((f"{name} per task and point gained", _amount(amount)))
        said = [
            f"{way} in {counted(len(tasks), 'task')}: {joined(tasks)}."
            for way, tasks in (("Higher", each.fixed), ("Lower", each.broken))
            if tasks
        ]
        if each.detectable is not None:
            said.append(
                f"{counted(each.tasks, 'task')} can detect {each.detectable * 100:.1f} points; "
                f"{each.effect * 100:.1f} points would take {each.tasks_needed:,}."
            )
        outcome = each.outcome.replace("_", " ") + ", rerun on fresh tasks" * each.rerun
        title = f"{each.candidate} against {each.baseline}: {outcome}"
        yield Section(title, ["Figure", "Value"], rows, said)


def _judges(scores: Sequence[Score]) -> Section:
    evidence = {"own": "own labels", "borrowed": "borrowed rates", None: UNDEFINED}
    rows = [
        (
            judge.criterion,
            judge.judge,
            judge.role or "unknown",
            judge.status or "unchecked",
            evidence[judge.evidence],
            figure_text(judge.false_pass),
            figure_text(judge.false_failure),
        )
        for score in scores
        for judge in score.judges
    ]
    headers = [
        "Criterion",
        "Judge",
        "Role",
        "Fitness",
        "Corrected by",
        "False pass",
        "False failure",
    ]
    return Section("Judges", headers, list(dict.fromkeys(rows)), left=5)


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
    notes = [note for each in (*found, *scores) for note in each.notes]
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
    if figure.low is None or figure.high is None:
        return _amount(figure.value)
    return f"{_amount(figure.value)} ({_amount(figure.low)}–{_amount(figure.high)})"


def _amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
