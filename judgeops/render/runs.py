"""The outlines of a run's score and of a comparison of runs."""

import math
from collections.abc import Iterator, Sequence

from judgeops.calibration.units import Units, change_texts, range_texts
from judgeops.calibration.wording import counted, joined, referral_sentence, value_name
from judgeops.render.figures import UNDEFINED, figure_cell, figure_text, value_text
from judgeops.render.outline import Cell, Outline, Points, Section, Table, Value
from judgeops.render.units import rating_cell
from judgeops.results import Figure
from judgeops.runs.averages import PARTIAL_SCORES
from judgeops.runs.results import Comparison, Groups, RunComparison, RunJudge, RunRating, Score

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
    comparisons = [] if score.baseline is None else [score.baseline]
    states = joined(f"{count:,} {_STATES[state]}" for state, count in score.states.items())
    size = (
        f"{counted(score.tasks, 'task')} in {counted(score.families, 'family', 'families')}, "
        f"{counted(score.trials, 'trial')}, {counted(score.retries, 'retry', 'retries')}. "
        f"Required judgments: {states}."
    )
    blocks = [
        Section("Also", [Points(score.reasons[1:])]),
        _figures([score] if score.baseline_score is None else [score.baseline_score, score]),
        _groups(score),
        *(_comparison(pair, candidates=1) for pair in comparisons),
        Section("Judges", [Points(dict.fromkeys(map(_judge, score.judges)))]),
        _failed_checks(score),
        Section("Notes", [Points([size, *_notes([score], comparisons)])]),
    ]
    return Outline(score.finding, _status(score), blocks=blocks)


def run_comparison_outline(result: RunComparison) -> Outline:
    decided = result.scores[1:] if result.decision else []
    calls = [f"{score.run}: {score.decision}. {' '.join(score.reasons)}" for score in decided]
    judges = (_judge(judge) for score in result.scores for judge in score.judges)
    blocks = [
        Section("Release call", [Points(calls)]),
        *(_comparison(pair, len(result.comparisons)) for pair in result.comparisons),
        _figures(result.scores),
        *(_groups(score, f" in {score.run}") for score in result.scores),
        Section("Judges", [Points(dict.fromkeys(judges))]),
        Section("Notes", [Points([*result.notes, *_notes(result.scores, result.comparisons)])]),
    ]
    return Outline(result.finding, _status(result), blocks=blocks)


def _status(result: Score | RunComparison) -> str | None:
    return "stale" if result.stale and result.decision != "hold" else result.decision


def _shares(score: Score) -> dict[str, Figure | None]:
    shares = {
        "Correctness": score.correctness,
        "Provisional (worst to best case)": score.provisional,
        "People would give": score.pass_rate,
    }
    if score.units:  # `_ratings_of` gives them on the scale
        shares = {}
    elif score.complete_tasks.reason != PARTIAL_SCORES:
        shares["Complete tasks"] = score.complete_tasks
        if score.k > 1:
            shares |= {f"pass@{score.k}": score.pass_at_k, f"pass^{score.k}": score.pass_all_k}
    shares |= {f"Auxiliary: {name}": figure for name, figure in score.auxiliary.items()}
    return shares | {"Coverage": score.coverage.model_copy(update={"low": None})}


def _ratings(ratings: Sequence[RunRating] | None) -> Iterator[tuple[str, Figure, Units]]:
    for rating in ratings or ():
        name = f"Mean {rating.criterion}, {rating.units.worst:g} to {rating.units.best:g}"
        yield f"{name}, by the judge", rating.judge, rating.units
        yield f"{name}, people would give", rating.people, rating.units


def _ratings_of(score: Score) -> Iterator[tuple[str, Figure, Units]]:
    """Correctness comes first if it is the mean of several criteria's ratings."""
    if (units := score.units) and len(score.ratings or ()) > 1:
        for by, mean in (
            ("by the judge", score.correctness),
            ("people would give", score.pass_rate),
        ):
            if mean:
                yield f"Mean rating, {by}", units.level(mean), units
    yield from _ratings(score.ratings)


def _costs(score: Score) -> dict[str, Figure | None]:
    return {
        "Tokens per resolved task": score.costs.tokens_per_resolved_task,
        "Cost per resolved task": score.costs.cost_per_resolved_task,
        "Seconds, median": score.costs.median_seconds,
        "Seconds, 95th percentile": score.costs.p95_seconds,
        **{f"Mean {name}": figure for name, figure in score.costs.counts.items()},
    }


def _figures(scores: Sequence[Score]) -> Section:
    rows: dict[str, list[Value]] = {}
    for column, score in enumerate(scores):
        cells: dict[str, Value] = {
            name: rating_cell(mean, units.span) for name, mean, units in _ratings_of(score)
        }
        cells |= {name: figure_cell(share) for name, share in _shares(score).items() if share}
        cells |= {name: _cost_cell(cost) for name, cost in _costs(score).items() if cost}
        if sums := score.points:
            cells["Points earned in all"] = f"{sums.earned:,g} of {sums.possible:,g}"
        if score.spread.deviation is not None:
            trials = score.spread.trials.values()
            lowest, highest = range_texts(min(trials), max(trials), score.units)
            cells["Lowest and highest trial"] = f"{lowest} to {highest}"
            if not score.units:
                cells["Tasks complete in some trials only"] = score.spread.unsteady_tasks
        for name, cell in cells.items():
            rows.setdefault(name, [UNDEFINED] * len(scores))[column] = cell
    headers = [score.run for score in scores] if len(scores) > 1 else ["Value"]
    table = Table("Figures", ["Figure", *headers], [[name, *row] for name, row in rows.items()])
    return Section("Figures (95% interval)", [table])


def _groups(score: Score, place: str = "") -> Section | None:
    if score.by is None:
        return None
    by, units = score.by, score.units

    def level(figure: Figure) -> Cell:
        return rating_cell(units.level(figure), units.span) if units else figure_cell(figure)

    groups: list[dict[str, Value]] = [
        {
            "Group": value_name(group.value),
            "Tasks": group.tasks,
            "Judge's mean rating" if units else "Correctness": level(group.correctness),
            **({"People would give": level(group.pass_rate)} if group.pass_rate else {}),
        }
        for group in by.groups
    ]
    tables = [Table.of(f"Tasks by {by.field}{place}", groups), _gaps(by, units, place)]
    notes = [note for note in by.notes if note not in score.notes]
    return Section(f"By {by.field}{place}", [*tables, Points(notes)])


def _gaps(by: Groups, units: Units | None, place: str) -> Table | None:
    gaps = []
    for gap in by.gaps:
        row: dict[str, Value] = {
            "Groups": f"{value_name(gap.higher)} minus {value_name(gap.lower)}",
            "Gap" if units else "Gap, in points": _difference(gap.difference, units),
        }
        if gap.corrected_difference:
            row["Corrected gap"] = _difference(gap.corrected_difference, units)
        gaps.append(row | {"Shown": "yes" if gap.shown else "no"})
    return Table.of(f"Gaps by {by.field}{place}", gaps) if gaps else None


def _comparison(pair: Comparison, candidates: int) -> Section:
    title = f"{pair.candidate} against {pair.baseline}: {pair.outcome.replace('_', ' ')}"
    if pair.rerun:
        title += ", rerun on fresh tasks"
    table = Table(title, ["Figure", "Value"], list(_tests(pair, candidates)))
    return Section(title, [table, Points(list(_changes(pair)))])


def _tests(pair: Comparison, candidates: int) -> Iterator[tuple[str, Value]]:
    units = pair.units
    name = "Difference in mean rating" if units else "Difference, in points"
    yield name, _difference(pair.widened_difference, units)
    if pair.widened_difference != pair.difference:
        yield "With the t interval", _difference(pair.difference, units)
    corrected = pair.corrected_difference
    if corrected.value is not None and corrected.reason:
        yield "If the judge errs alike on both", _difference(corrected, units)
    else:
        yield "Corrected difference", _difference(corrected, units)
    if not units or len(pair.ratings or ()) > 1:
        for name, change, scale in _ratings(pair.ratings):
            yield name, rating_cell(change, scale.span, sign="+")
    yield "t", value_text(pair.t, share=False)
    yield "p of the t test", f"{pair.p:.3g}"
    yield "p of the sign-flip test", f"{pair.sign_flip_p:.3g}"
    if candidates > 1:
        yield f"p allowing for {candidates} candidates", f"{pair.adjusted_p:.3g}"
    for name, amount in (("Cost", pair.cost_per_point), ("Tokens", pair.tokens_per_point)):
        if amount is not None:
            yield f"{name} per task and point gained", _amount(amount)


def _changes(pair: Comparison) -> Iterator[str]:
    directions = ("better", "worse") if pair.units else ("higher", "lower")
    for direction, tasks in zip(directions, (pair.fixed, pair.broken), strict=True):
        if tasks:
            yield f"Graded {direction} in {counted(len(tasks), 'task')}: {joined(tasks)}."
    if pair.detectable is not None:
        found, effect = (
            f"{size * pair.units.span:.2g}" if pair.units else f"{size * 100:.1f}"
            for size in (pair.detectable, pair.effect)
        )
        unit = "on the scale" if pair.units else "points"
        power = f"{counted(pair.tasks, 'task')} can detect {found} {unit}"
        corrected = pair.corrected_difference.value is not None
        power += ", after correcting for the judge." if corrected else "."
        if pair.outcome == "too_few_tasks":
            power += f" Detecting {effect} would take {pair.tasks_needed:,} tasks."
        yield power


def _judge(judge: RunJudge) -> str:
    role = f"{judge.role} judge" if judge.role else "role unknown"
    status = f"{judge.status} overall" if judge.scope == "overall" else judge.status
    name = f"{judge.criterion}: {judge.judge} ({role}, {status or 'not checked'})."
    if judge.referred:
        name += f" {referral_sentence(judge.judge, judge.referred)}"
        name += " Only its own verdicts are corrected."
    evidence = {
        "own": f" Corrected by {counted(judge.own_labels, 'label')} on the run's own items.",
        "system": " Corrected by error rates on this system's other outputs.",
        "borrowed": " Corrected by borrowed error rates.",
        None: "",
    }
    if judge.false_pass.value is None and judge.false_failure.value is None:
        return name + (evidence[judge.evidence] or " Its error rates are unknown.")
    return (
        f"{name} False pass {figure_text(judge.false_pass)}, false failure "
        f"{figure_text(judge.false_failure)}.{evidence[judge.evidence]}"
    )


def _failed_checks(score: Score) -> Section:
    # A rating short of the best is no failure.
    failed = [check for check in score.failed_checks if check.gate or not score.units]
    checks = failed[:_MOST_CHECKS]
    records = []
    for check in checks:
        criterion = f"{check.criterion} (gate)" if check.gate else check.criterion
        trials = f"{check.failed} of {check.trials}"
        why = {"Why": check.reason} if any(other.reason for other in checks) else {}
        records.append({"Check": criterion, "Task": check.task, "Trials": trials, **why})
    left_out = len(failed) - len(checks)
    more = Points([f"The JSON lists {left_out:,} more."]) if left_out else None
    table = Table.of("Failed checks", records, text_columns=range(4))
    return Section("Failed checks", [table, more])


def _notes(scores: Sequence[Score], comparisons: Sequence[Comparison]) -> list[str]:
    notes = [note for pair in comparisons for note in pair.notes]
    notes += [note for score in scores for note in score.notes]
    notes += [
        f"{name}: {figure.reason}"
        for score in scores
        for name, figure in (
            {name: mean for name, mean, _ in _ratings_of(score)} | _shares(score) | _costs(score)
        ).items()
        if figure and figure.reason and figure.reason not in score.reasons + score.notes
    ]
    return list(dict.fromkeys(notes))


def _difference(figure: Figure, units: Units | None) -> Cell:
    if figure.value is None or figure.low is None or figure.high is None:
        return Cell(UNDEFINED)
    value, low, high = change_texts(figure, units)
    return Cell(value, f"{low} to {high}")


def _cost_cell(figure: Figure) -> Cell:
    if figure.value is None:
        return Cell(UNDEFINED)
    if figure.low is None or figure.high is None or math.isclose(figure.low, figure.high):
        return Cell(_amount(figure.value))
    return Cell(_amount(figure.value), f"{_amount(figure.low)}–{_amount(figure.high)}")


def _amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
