"""Score runs and compare them. These need no database; `calibration` and `registered` bring one."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from judgeops.calibration.wording import percent
from judgeops.errors import InputError
from judgeops.model.runs import Run, Suite
from judgeops.results import Figure
from judgeops.runs import release
from judgeops.runs.averages import Dimension
from judgeops.runs.calibrated import Calibration, JudgedCriterion, model_graded
from judgeops.runs.correcting import Corrected, Corrector
from judgeops.runs.costs import costs_of
from judgeops.runs.own_labels import related_in
from judgeops.runs.pairing import Pairing, RunSide
from judgeops.runs.results import Comparison, RunComparison, RunJudge, Score, SuiteUsed
from judgeops.runs.settling import RequiredJudgment, SettledRun, settle
from judgeops.stats.means import expected_best
from judgeops.stats.paired import holm


@dataclass(frozen=True)
class Terms:
    """What runs are held to. `registered` is when the suite's hash was registered, if it was.

    `k` defaults to the fewest trials of any task, and `margin` to the suite's.
    """

    suite: Suite | None = None
    registered: datetime | None = None
    calibration: Calibration | None = None
    k: int | None = None
    margin: float | None = None

    def __post_init__(self) -> None:
        if self.k is not None and self.k < 1:
            raise InputError(f"k is {self.k}, and must be 1 or more.")
        if self.margin is not None and not 0 <= self.margin <= 1:
            raise InputError(
                f"The margin is {self.margin}. Give a share, such as 0.02 for 2 points."
            )
        if self.suite and self.margin is not None:
            raise InputError("With a suite, state the margin there, as `margin` under [release].")

    @cached_property
    def rules(self) -> Suite:
        return self.suite or Suite()


def score_run(run: Run, terms: Terms, baseline: Run | None = None) -> Score:
    """A run's figures and its release call."""
    if baseline:
        return compare_runs(baseline, [run], terms).scores[1]
    return _score(_sides([run], terms)[0], terms, None)


def compare_runs(baseline: Run, candidates: Sequence[Run], terms: Terms) -> RunComparison:
    """Each candidate against the baseline, allowing for how many there are."""
    if not candidates:
        raise InputError("Give a baseline and at least one candidate.")
    first, *sides = _sides([baseline, *candidates], terms)
    pairings = [Pairing(first, side) for side in sides]
    margin = terms.rules.release.margin if terms.suite else terms.margin
    found = [
        pairing.result(margin, adjusted, len(pairings))
        for pairing, adjusted in zip(pairings, holm([each.p for each in pairings]), strict=True)
    ]
    scores = [
        _score(pairing.candidate, terms, comparison, withheld=pairing.withheld)
        for pairing, comparison in zip(pairings, found, strict=True)
    ]
    best = max(range(len(found)), key=lambda at: (scores[at].decision != "hold", _gain(found[at])))
    ahead = _gain(found[best]) > 0 and found[best].outcome not in ("different_judges", "undecided")
    notes = []
    if len(found) > 1:
        found[best] = found[best].model_copy(update={"rerun": ahead})
        scores = list(map(_awaiting_rerun, scores))
        if ahead:
            notes.append(_selection_note(first, found[best], len(found)))
    if terms.suite:
        found = [
            each.model_copy(update={"decision": score.decision})
            for each, score in zip(found, scores, strict=True)
        ]
    scores.insert(0, _score(first, terms, None))
    return RunComparison(
        finding=found[best].finding,
        comparisons=found,
        winner=found[best].candidate if ahead else None,
        scores=scores,
        stale=any(score.stale for score in scores),
        decision=found[best].decision,
        notes=notes,
    )


def _sides(runs: Sequence[Run], terms: Terms) -> list[RunSide]:
    related = []
    if terms.calibration:
        pool = terms.calibration.pool
        related = [group for run in runs for group in related_in(pool, run.judgments)]
    sheets = settle(runs, terms.rules, related)
    corrector = Corrector(terms.calibration, sheets) if terms.calibration else None
    sides = []
    for sheet in sheets:
        if not sheet.correctness:
            raise InputError(f"{sheet.run.name}: no correctness criterion applies to any trial.")
        graded = model_graded(sheet, sheets, terms.rules, terms.calibration)
        sides.append(RunSide(sheet.correctness, sheet.families, sheet, graded, corrector))
    return sides


def _score(
    side: RunSide, terms: Terms, baseline: Comparison | None, *, withheld: bool = False
) -> Score:
    sheet, suite, lacking = side.sheet, terms.rules, release.lacking(side.sheet)
    provisional = _provisional(side.mean, lacking) if lacking else None
    pass_rate = side.corrected.figure if side.corrector else None
    failed = release.failed_checks(sheet, suite)
    deciding = _deciding(side, lacking)
    withheld = withheld or side.corrected.withheld
    decision, reasons = release.decide(
        sheet, suite, side.graded, failed, deciding, baseline, withheld=withheld
    )
    trials = [len(own) for own in side.trials_if(0).values()]
    k = terms.k or min(trials)
    complete, pass_at_k, pass_all_k = side.completion(k, lacking)
    strata = terms.calibration.pool.definition.strata if terms.calibration else ()
    used, suite_notes = _suite_used(sheet, terms)
    return Score(
        run=sheet.run.name,
        decision=decision,
        finding=f"{_summary(side.mean, provisional, side.corrected)} {reasons[0]}",
        reasons=reasons,
        stale=any(each.stale for each in side.graded),
        correctness=Figure.undefined(lacking) if lacking else side.mean,
        provisional=provisional,
        coverage=_coverage(sheet),
        complete_tasks=complete,
        auxiliary=_auxiliary(sheet),
        k=k,
        pass_at_k=pass_at_k,
        pass_all_k=pass_all_k,
        pass_rate=pass_rate,
        spread=side.spread(),
        tasks=len(trials),
        families=len({sheet.families[task] for task in side.tasks}),
        trials=sum(trials),
        retries=sheet.retries,
        states=dict(sorted(Counter(entry.state for entry in sheet.entries).items())),
        costs=costs_of(sheet, side, strata, lacking),
        judges=[_judge(each, side.corrected) for each in side.graded],
        failed_checks=failed,
        suite=used,
        baseline=baseline,
        notes=[*sheet.run.notes, *dict.fromkeys(side.corrected.notes), *suite_notes],
    )


def _deciding(side: RunSide, lacking: str) -> Figure:
    """What the release rests on. With judgments lacking, only its best case is known."""
    if side.corrector:
        return side.corrected.figure
    if not lacking:
        return side.mean
    at_best = side.over_tasks(side.scores_if(1))
    return Figure(value=None, low=None, high=at_best.high, reason=lacking)


def _coverage(sheet: SettledRun) -> Figure:
    required = sum(entry.applies for entry in sheet.entries)
    known = sum(entry.score is not None for entry in sheet.entries)
    share = known / required
    return Figure(value=share, low=share, high=share, count=known, of=required)


def _auxiliary(sheet: SettledRun) -> dict[str, Figure]:
    entries: dict[str, list[RequiredJudgment]] = defaultdict(list)
    for entry in sheet.entries:
        if entry.auxiliary:
            entries[entry.criterion] += [entry] * entry.applies
    return {name: Dimension(entries[name], sheet.families).mean for name in sorted(entries)}


def _judge(graded: JudgedCriterion, corrected: Corrected) -> RunJudge:
    evidence = corrected.evidence.get(graded.criterion)
    labels = corrected.own_labels.get(graded.criterion, 0)
    return graded.described().model_copy(update={"evidence": evidence, "own_labels": labels})


def _provisional(mean: Figure, lacking: str) -> Figure:
    worst, best = (mean.value if case is None else case for case in (mean.worst, mean.best))
    return Figure(value=mean.value, low=worst, high=best, worst=worst, best=best, reason=lacking)


def _summary(mean: Figure, provisional: Figure | None, corrected: Corrected) -> str:
    said = "none resolved" if mean.value is None else percent(mean.value, 1)
    if provisional:
        ends = " and ".join(percent(end or 0, 1) for end in (provisional.low, provisional.high))
        return f"There is no complete score. Provisional correctness: {said}, between {ends}."
    if (pass_rate := corrected.figure.value) is not None:
        people = f"people would give {percent(pass_rate, 1)}"
        if corrected.borrowed:
            people = f"if it errs here as it did on the set, {people}"
        return f"The judge gives {said}; {people}."
    return f"Correctness is {said}."


def _suite_used(sheet: SettledRun, terms: Terms) -> tuple[SuiteUsed | None, list[str]]:
    if terms.suite is None:
        return None, []
    when, started = terms.registered, sheet.run.started
    before = when is not None and started is not None and when <= started
    note = "was not registered before the run"
    if when:
        timing = "but the run does not say when it started"
        if started:
            timing = f"{'before' if before else 'after'} the run's date, {started:%Y-%m-%d %H:%M}"
        note = f"was registered on {when:%Y-%m-%d at %H:%M} UTC, {timing}"
    used = SuiteUsed(hash=terms.suite.hash, registered=before, registered_at=when)
    return used, [f"The suite {used.hash} {note}."]


def _gain(found: Comparison) -> float:
    corrected = found.corrected_difference.value
    return (found.difference.value if corrected is None else corrected) or 0.0


def _awaiting_rerun(score: Score) -> Score:
    if score.decision != "ship":
        return score
    reason = "It is one of several candidates. Run the winner again on fresh tasks before it ships."
    finding = score.finding.removesuffix(score.reasons[0]) + reason
    return score.model_copy(
        update={"decision": "undecided", "reasons": [reason], "finding": finding}
    )


def _selection_note(baseline: RunSide, winner: Comparison, candidates: int) -> str:
    rate = sum(baseline.scores.values()) / len(baseline.scores)
    return (
        f"Run {winner.candidate} again on fresh tasks: the best of several looks better than it "
        f"is. Of {candidates} systems that all pass {percent(rate, 1)}, the best would report "
        f"{percent(expected_best(rate, winner.tasks, candidates), 1)} on this many tasks."
    )
