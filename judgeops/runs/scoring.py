"""Score runs and compare them. These need no database; `calibration` and `registered` bring one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from judgeops.calibration.wording import percent
from judgeops.errors import InputError
from judgeops.model.runs import Run, Suite
from judgeops.results import Figure
from judgeops.runs import averages, release
from judgeops.runs.calibrated import Calibration, model_graded
from judgeops.runs.correcting import Corrected, Corrector
from judgeops.runs.costs import costs_of
from judgeops.runs.pairing import Pairing, Side
from judgeops.runs.results import Comparison, RunComparison, Score, SuiteUsed
from judgeops.runs.settling import Sheet, settle
from judgeops.stats.means import expected_best
from judgeops.stats.paired_tasks import holm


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
    [side], corrector = _sides([run], terms)
    return _score(side, terms, corrector, None)


def compare_runs(baseline: Run, candidates: Sequence[Run], terms: Terms) -> RunComparison:
    """Each candidate against the baseline, allowing for how many there are."""
    if not candidates:
        raise InputError("Give a baseline and at least one candidate.")
    (first, *sides), corrector = _sides([baseline, *candidates], terms)
    pairings = [Pairing(first, side, corrector) for side in sides]
    margin = terms.rules.release.margin if terms.suite else terms.margin
    found = [
        pairing.result(margin, adjusted, len(pairings))
        for pairing, adjusted in zip(pairings, holm([each.p for each in pairings]), strict=True)
    ]
    scores = [_score(side, terms, corrector, own) for side, own in zip(sides, found, strict=True)]
    best = max(range(len(found)), key=lambda at: (scores[at].decision != "hold", _gain(found[at])))
    notes = []
    if len(found) > 1:
        found[best] = found[best].model_copy(update={"rerun": _gain(found[best]) > 0})
        scores = list(map(_awaiting_rerun, scores))
        notes = [_selection_note(first, found[best], len(found))] * found[best].rerun
    if terms.suite:
        found = [
            each.model_copy(update={"decision": score.decision})
            for each, score in zip(found, scores, strict=True)
        ]
    scores.insert(0, _score(first, terms, corrector, None))
    ahead = _gain(found[best]) > 0 and found[best].outcome != "different_judges"
    return RunComparison(
        finding=found[best].finding,
        comparisons=found,
        winner=found[best].candidate if ahead else None,
        scores=scores,
        stale=any(score.stale for score in scores),
        decision=found[best].decision,
        notes=notes,
    )


def _sides(runs: Sequence[Run], terms: Terms) -> tuple[list[Side], Corrector | None]:
    sheets = settle(runs, terms.rules)
    sides = [Side(sheet, model_graded(sheet, terms.rules, terms.calibration)) for sheet in sheets]
    return sides, Corrector(terms.calibration, sheets) if terms.calibration else None


def _score(
    side: Side, terms: Terms, corrector: Corrector | None, baseline: Comparison | None
) -> Score:
    sheet, suite = side.sheet, terms.rules
    if not side.entries:
        raise InputError(f"{sheet.run.name}: no correctness criterion applies to any trial.")
    lacking, mean = release.lacking(sheet), averages.dimension(side.entries, sheet)
    correctness = Figure.undefined(lacking) if lacking else mean
    provisional = _provisional(mean, lacking) if lacking else None
    corrected = corrector.correct(side.entries, side.graded) if corrector else Corrected()
    pass_rate = corrected.figure if corrector else None
    failed = release.failed_checks(sheet, suite)
    deciding = pass_rate or correctness
    if provisional and not pass_rate:
        at_best = averages.over_tasks(side.scores_if(1), sheet)
        deciding = correctness.model_copy(update={"high": at_best.high})
    decision, reasons = release.decide(sheet, suite, side.graded, failed, deciding, baseline)
    trials = averages.trial_means(side.entries, 0)
    k = terms.k or min(map(len, trials.values()))
    complete, pass_at_k, pass_all_k = averages.completion(sheet, k, lacking)
    applying = [entry for entry in sheet.entries if entry.applies]
    known = sum(entry.score is not None for entry in applying)
    coverage = known / len(applying)
    strata = terms.calibration.pool.definition.strata if terms.calibration else ()
    used, suite_notes = _suite_used(sheet, terms)
    return Score(
        run=sheet.run.name,
        decision=decision,
        finding=f"{_summary(mean, provisional, pass_rate)} {reasons[0]}",
        reasons=reasons,
        stale=any(each.stale for each in side.graded),
        correctness=correctness,
        provisional=provisional,
        coverage=Figure(value=coverage, low=coverage, high=coverage, count=known, of=len(applying)),
        complete_tasks=complete,
        auxiliary={
            name: averages.dimension(
                [e for e in applying if e.auxiliary and e.criterion == name], sheet
            )
            for name in sorted({entry.criterion for entry in sheet.entries if entry.auxiliary})
        },
        k=k,
        pass_at_k=pass_at_k,
        pass_all_k=pass_all_k,
        pass_rate=pass_rate,
        spread=averages.spread(trials if side.whole else {}),
        tasks=len(trials),
        families=len({sheet.families[task] for task in trials}),
        trials=sum(map(len, trials.values())),
        retries=sheet.retries,
        states=dict(sorted(Counter(entry.state for entry in sheet.entries).items())),
        costs=costs_of(sheet, strata),
        judges=[
            each.described().model_copy(
                update={
                    "evidence": corrected.evidence.get(each.criterion),
                    "own_labels": corrected.own_labels.get(each.criterion, 0),
                }
            )
            for each in side.graded
        ],
        failed_checks=failed,
        suite=used,
        baseline=baseline,
        notes=[*sheet.run.notes, *corrected.notes, *suite_notes],
    )


def _provisional(mean: Figure, lacking: str) -> Figure:
    worst, best = (mean.value if case is None else case for case in (mean.worst, mean.best))
    return Figure(value=mean.value, low=worst, high=best, worst=worst, best=best, reason=lacking)


def _summary(mean: Figure, provisional: Figure | None, pass_rate: Figure | None) -> str:
    said = "none resolved" if mean.value is None else percent(mean.value, 1)
    if provisional:
        ends = " and ".join(percent(end or 0, 1) for end in (provisional.low, provisional.high))
        return f"There is no complete score. Provisional correctness: {said}, between {ends}."
    if pass_rate and pass_rate.value is not None:
        return f"The judge gives {said}; people would give {percent(pass_rate.value, 1)}."
    return f"Correctness is {said}."


def _suite_used(sheet: Sheet, terms: Terms) -> tuple[SuiteUsed | None, list[str]]:
    if terms.suite is None:
        return None, []
    when, started = terms.registered, sheet.run.started
    before = when is not None and started is not None and when <= started
    note = "was not registered before the run"
    if when:
        timing = "before the run" if before else "which is after the run was made"
        timing = timing if started else "but the run does not say when it `started`"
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


def _selection_note(baseline: Side, winner: Comparison, candidates: int) -> str:
    rate = sum(baseline.scores.values()) / len(baseline.scores)
    return (
        f"Run {winner.candidate} again on fresh tasks: the best of several looks better than it "
        f"is. Of {candidates} systems that all pass {percent(rate, 1)}, the best would report "
        f"{percent(expected_best(rate, winner.tasks, candidates), 1)} on this many tasks."
    )
