"""Score runs and compare them. Only a stored set in their `Terms` needs a database."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from judgeops.calibration.units import Units, level_text, range_texts
from judgeops.calibration.wording import percent
from judgeops.errors import InputError
from judgeops.model.runs import Run, Suite
from judgeops.results import Figure
from judgeops.runs import release
from judgeops.runs.averages import Averages, costs_of
from judgeops.runs.checklists import points_of, put_back_checks, set_aside_notes
from judgeops.runs.comparison import RunPair, ScoredRun
from judgeops.runs.correction import Corrector, families_in_set
from judgeops.runs.error_rates import SMALL_SHARE
from judgeops.runs.graders import Calibration, model_graders
from judgeops.runs.groups import task_groups
from judgeops.runs.judgments import CheckedRun, RequiredJudgment, check_runs
from judgeops.runs.ratings import with_scores
from judgeops.runs.results import Comparison, RunComparison, RunRating, Score, SuiteUsed
from judgeops.stats.means import expected_best, pass_all, pass_at
from judgeops.stats.paired import holm

_RERUN = "It is one of several candidates. Run the winner again on fresh tasks before it ships."


@dataclass(frozen=True)
class Terms:
    """How runs are scored. `registered` is when the suite's hash was registered, if it was.
    `k` defaults to the fewest trials of any task, and `margin` to the suite's. `by` is a field
    whose groups of tasks are compared."""

    suite: Suite | None = None
    registered: datetime | None = None
    calibration: Calibration | None = None
    k: int | None = None
    margin: float | None = None
    by: str | None = None

    def __post_init__(self) -> None:
        if self.k is not None and self.k < 1:
            raise InputError(f"k is {self.k}, and must be 1 or more.")
        if self.margin is not None and not 0 <= self.margin <= 1:
            raise InputError(f"The margin is {self.margin}. Give a share: 0.02 is 2 points.")
        if self.suite and self.margin is not None:
            raise InputError("With a suite, state the margin there, as `margin` under [release].")

    @property
    def rules(self) -> Suite:
        return self.suite or Suite()


def score_run(run: Run, terms: Terms, baseline: Run | None = None) -> Score:
    """A run's figures and its release call."""
    if baseline:
        before, after = compare_runs(baseline, [run], terms).scores
        return after.model_copy(update={"baseline_score": before})
    return _score(_scored_runs([run], terms)[0], terms)


def compare_runs(baseline: Run, candidates: Sequence[Run], terms: Terms) -> RunComparison:
    """Each candidate against the baseline, allowing for how many there are."""
    if not candidates:
        raise InputError("Give a baseline and at least one candidate.")
    before, *afters = _scored_runs([baseline, *candidates], terms)
    pairs = [RunPair(before, after) for after in afters]
    margin = terms.suite.release.margin if terms.suite else terms.margin
    comparisons, scores = [], []
    for pair, adjusted_p in zip(pairs, holm([pair.p for pair in pairs]), strict=True):
        comparison = pair.result(margin, adjusted_p, len(pairs))
        score = _score(pair.candidate, terms, comparison, pair.withheld, len(pairs))
        scores.append(score)
        decision = score.decision if terms.suite else None
        comparisons.append(comparison.model_copy(update={"decision": decision}))
    index = max(range(len(pairs)), key=lambda n: (scores[n].decision != "hold", pairs[n].gain))
    best = comparisons[index]
    is_ahead = pairs[index].gain > 0 and best.outcome not in ("different_judges", "undecided")
    notes = []
    if is_ahead and len(pairs) > 1:
        comparisons[index] = best.model_copy(update={"rerun": True})
        rate = sum(before.resolved.scores.values()) / len(before.resolved.scores)
        note = f"Run {best.candidate} again on fresh tasks: "
        note += "the best of several looks better than it is."
        if not best.units:
            note += (
                f" Of {len(pairs)} systems that all pass {percent(rate, 1)}, the best would report "
                f"{percent(expected_best(rate, best.tasks, len(pairs)), 1)} on this many tasks."
            )
        notes.append(note)
    scores.insert(0, _score(before, terms))
    return RunComparison(
        finding=" ".join([best.finding, *_scope_notes(before, afters[index])]),
        comparisons=comparisons,
        winner=best.candidate if is_ahead else None,
        scores=scores,
        stale=any(score.stale for score in scores),
        decision=best.decision,
        notes=notes,
    )


def _scored_runs(runs: Sequence[Run], terms: Terms) -> list[ScoredRun]:
    calibration, related = terms.calibration, []
    runs = [with_scores(run, calibration.pool if calibration else None) for run in runs]
    if calibration:
        related = [g for run in runs for g in families_in_set(calibration.pool, run.judgments)]
    checked = check_runs(runs, terms.rules, related)
    corrector = Corrector(calibration.actor, checked[0].families) if calibration else None
    scored = []
    for run in checked:
        graders = model_graders(run, checked, terms.rules, calibration)
        put_back_checks(run, {it.criterion for it in graders}, terms.rules.release.never_violate)
        if not any(it.applies and it.weight and not it.auxiliary for it in run.required):
            raise InputError(f"{run.run.name}: no correctness criterion applies to any trial.")
        scored.append(ScoredRun(run, graders, corrector))
    return scored


def _score(
    run: ScoredRun,
    terms: Terms,
    baseline: Comparison | None = None,
    withheld: bool = False,
    candidates: int = 1,
) -> Score:
    checked, correction, rules = run.checked, run.correction, terms.rules.release
    missing = release.missing_judgments(checked)
    deciding, provisional, pass_rate = run.mean, None, None
    if missing:
        mean = run.mean
        worst, best = (mean.worst, mean.best) if run.unresolved else (mean.value, mean.value)
        cases = {"low": worst, "high": best, "worst": worst, "best": best}
        provisional = Figure(value=mean.value, reason=missing, **cases)
        # Even its best case can fall short, which holds the release.
        high = run.over_tasks(run.best.scores).high
        deciding = Figure(value=None, low=None, high=high, reason=missing)
    if terms.calibration:
        deciding = pass_rate = correction.figure()
    failed = release.failed_checks(checked, rules.never_violate)
    corrections = [correction]
    if rules.mean_rating is not None:
        corrections += [people for _, people in run.mean_ratings.values()]
    withheld = withheld or any(it.withheld or it.coarser for it in corrections)
    decision, reasons = release.decide(run, rules, failed, deciding, baseline, withheld=withheld)
    if decision == "ship" and candidates > 1:
        decision, reasons = "undecided", [_RERUN]
    trials = [len(scores) for scores in run.worst.trials.values()]
    k, complete = terms.k or min(trials), run.completion(pass_at, 1, missing)
    strata = terms.calibration.pool.definition.strata if terms.calibration else ()
    suite_used, suite_notes = _suite_used(checked.run, terms)
    ratings, rating_notes = _ratings(run)
    groups = task_groups(run, terms.by) if terms.by else None
    sentences = [_summary(run, provisional, pass_rate), *([groups.finding] if groups else [])]
    return Score(
        run=run.name,
        decision=decision,
        finding=" ".join([*sentences, reasons[0], *_scope_notes(run)]),
        reasons=reasons,
        stale=any(grader.stale for grader in run.graders),
        correctness=Figure.undefined(missing) if missing else run.mean,
        provisional=provisional,
        coverage=_coverage(checked),
        complete_tasks=complete,
        auxiliary=_auxiliary(checked),
        k=k,
        pass_at_k=complete if k == 1 else run.completion(pass_at, k, missing),
        pass_all_k=complete if k == 1 else run.completion(pass_all, k, missing),
        pass_rate=pass_rate,
        units=run.units,
        ratings=ratings or None,
        by=groups,
        points=points_of(run.judgments),
        spread=run.spread(),
        tasks=len(trials),
        families=len({checked.families[task] for task in run.tasks}),
        trials=sum(trials),
        retries=checked.retries,
        states=dict(sorted(Counter(judgment.state for judgment in checked.required).items())),
        costs=costs_of(checked, run, [*strata, terms.by or ""], missing),
        judges=[
            grader.result(correction.evidence, correction.own_labels) for grader in run.graders
        ],
        failed_checks=failed,
        suite=suite_used,
        baseline=baseline,
        notes=[
            *checked.run.notes,
            *set_aside_notes(checked.required),
            *dict.fromkeys(correction.notes + rating_notes),
            *suite_notes,
        ],
    )


def _ratings(run: ScoredRun) -> tuple[list[RunRating], list[str]]:
    """Each rated criterion's means, and the notes on their corrections."""
    ratings, notes = [], []
    for criterion, (judged, corrected) in run.mean_ratings.items():
        units = Units.of(run.scales[criterion])
        judge, people = units.level(judged.figure()), units.level(corrected.figure())
        ratings.append(RunRating(criterion=criterion, units=units, judge=judge, people=people))
        notes += corrected.notes
    return ratings, notes


def _scope_notes(*runs: ScoredRun) -> list[str]:
    notes = (grader.scope_note for run in runs for grader in run.graders)
    return list(dict.fromkeys(filter(None, notes)))


def _coverage(run: CheckedRun) -> Figure:
    required = sum(judgment.applies for judgment in run.required)
    resolved = sum(judgment.score is not None for judgment in run.required)
    share = resolved / required
    return Figure(value=share, low=share, high=share, count=resolved, of=required)


def _auxiliary(run: CheckedRun) -> dict[str, Figure]:
    by_name: dict[str, list[RequiredJudgment]] = {
        judgment.criterion: [] for judgment in run.required if judgment.auxiliary
    }
    for judgment in run.required:
        if judgment.auxiliary and judgment.applies:
            by_name[judgment.criterion].append(judgment)
    return {name: Averages(by_name[name], run.families).mean for name in sorted(by_name)}


def _summary(run: ScoredRun, provisional: Figure | None, pass_rate: Figure | None) -> str:
    def text(score: float | None) -> str:
        return level_text(score or 0, run.units)

    def ends(figure: Figure) -> list[str]:
        return range_texts(figure.low or 0, figure.high or 0, run.units)

    mean = "none resolved" if run.mean.value is None else text(run.mean.value)
    if provisional:
        between = " and ".join(ends(provisional))
        name = "mean rating" if run.units else "correctness"
        return f"There is no complete score. Provisional {name}: {mean}, between {between}."
    if pass_rate is None or pass_rate.value is None:
        return f"The judge's mean rating is {mean}." if run.units else f"Correctness is {mean}."
    people = f"people would give {text(pass_rate.value)}"
    if run.correction.unknown > SMALL_SHARE:
        low, high = ends(pass_rate)
        known = percent(1 - run.correction.unknown)
        people += f" on the {known} of the run that can be corrected, and {low} to {high} on all"
    elif run.units:
        people += f" ({' to '.join(ends(pass_rate))})"
    if "borrowed" in run.correction.evidence.values():
        people = f"if it errs here as it did on the set, {people}"
    return f"The judge gives {'a mean rating of ' if run.units else ''}{mean}; {people}."


def _suite_used(run: Run, terms: Terms) -> tuple[SuiteUsed | None, list[str]]:
    if terms.suite is None:
        return None, []
    when, started = terms.registered, run.started
    before = when is not None and started is not None and when <= started
    note = "was not registered before the run"
    if when:
        timing = "but the run does not say when it started"
        if started:
            timing = f"{'before' if before else 'after'} the run's date, {started:%Y-%m-%d %H:%M}"
        note = f"was registered on {when:%Y-%m-%d at %H:%M} UTC, {timing}"
    used = SuiteUsed(hash=terms.suite.hash, registered=before, registered_at=when)
    return used, [f"The suite {used.hash} {note}."]
