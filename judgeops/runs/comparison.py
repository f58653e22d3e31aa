"""Compare one run with a baseline on the tasks that they share."""

from collections.abc import Iterator, Sequence, Set
from functools import cached_property

from judgeops.calibration.units import Units, change_text, size_text
from judgeops.calibration.wording import counted, joined
from judgeops.errors import InputError
from judgeops.model.identity import fold
from judgeops.results import Figure
from judgeops.runs.averages import Averages, TaskScores, mean_amount
from judgeops.runs.correction import ASK_A_LEAD, Correction, Corrector
from judgeops.runs.graders import NO_SET, ModelGrader
from judgeops.runs.judgments import CheckedRun, RequiredJudgment
from judgeops.runs.ratings import rating_scales
from judgeops.runs.results import Comparison, Outcome, RunRating
from judgeops.stats.means import Clustered
from judgeops.stats.paired import PairedTest, detectable, tasks_needed
from judgeops.stats.run_correction import CorrectedShare

_ALPHA = 0.05
_DEFAULT_EFFECT = 0.05
"""What `tasks_needed` plans for where there is neither a margin nor a difference."""
_ROUNDING = 1e-9
_UNEQUAL_ERRORS = (
    "Without labels on both systems' own outputs, it cannot be ruled out that the judge errs "
    "differently on each, which can reverse a difference."
)


class ScoredRun(Averages):
    """The averages of a run's correctness criteria, with its model graders and their correction.

    `scales` are those of the criteria that have ratings. Without a pass mark, a rating counts
    by its place on the scale. If all criteria do so on one scale, it gives correctness its `units`.
    """

    def __init__(
        self, checked: CheckedRun, graders: Sequence[ModelGrader], corrector: Corrector | None
    ) -> None:
        judgments = [j for j in checked.required if j.applies and not j.auxiliary]
        super().__init__(judgments, checked.families)
        self.checked, self.graders, self.corrector = checked, graders, corrector
        self.name, self.tasks = checked.run.name, self.worst.scores.keys()
        criteria = {judgment.criterion for judgment in judgments}
        self.correctness_graders = [grader for grader in graders if grader.criterion in criteria]
        self.scales = rating_scales(checked.run, graders)
        self._rated = {name: scale for name, scale in self.scales.items() if not scale.passing}
        units = {Units.of(self._rated[name]) if name in self._rated else None for name in criteria}
        self.units = units.pop() if len(units) == 1 else None

    @cached_property
    def correction(self) -> Correction:
        if self.corrector is None:
            return Correction(refusal=NO_SET)
        return self.corrector.correct(self.judgments, self.graders, self._rated)

    def judgments_on(self, tasks: Set[str]) -> list[RequiredJudgment]:
        return [judgment for judgment in self.judgments if judgment.task in tasks]

    def correction_on(self, tasks: Set[str]) -> Correction:
        if self.corrector is None or tasks == self.tasks:
            return self.correction
        return self.corrector.correct(self.judgments_on(tasks), self.graders, self._rated)

    @cached_property
    def mean_ratings(self) -> dict[str, tuple[Correction, Correction]]:
        """On each of the `scales`, from 0 to 1: by the judge, and as people would give it."""
        tasks = self.checked.families.keys()
        return {name: self._mean_rating(name, tasks) for name in sorted(self.scales)}

    def mean_rating_on(self, criterion: str, tasks: Set[str]) -> tuple[Correction, Correction]:
        if tasks == self.tasks:
            return self.mean_ratings[criterion]
        return self._mean_rating(criterion, tasks)

    def _mean_rating(self, criterion: str, tasks: Set[str]) -> tuple[Correction, Correction]:
        required = (j for j in self.checked.required if j.criterion == criterion and j.applies)
        judgments = [judgment for judgment in required if judgment.task in tasks]
        if self.corrector is None or not judgments:
            unrated = Correction(refusal=f"{criterion} applies to no trial.")
            return unrated, unrated
        judged = self.corrector.correct(judgments, (), self.scales)
        if self.units and judgments == self.judgments:
            return judged, self.correction
        return judged, self.corrector.correct(judgments, self.graders, self.scales)


class RunPair:
    """`test` is on the tasks that are `resolved` in both runs. In `worst` every unresolved judgment
    counts against the candidate, and in `best` for it. `corrected` is the difference that people
    would find. If `withheld`, a lead's comparison would use more evidence."""

    def __init__(self, baseline: ScoredRun, candidate: ScoredRun) -> None:
        self.baseline, self.candidate = baseline, candidate
        self.resolved = sorted(baseline.resolved.scores.keys() & candidate.resolved.scores.keys())
        if not self.resolved:
            raise InputError(
                f"{baseline.name} and {candidate.name} have no resolved task in common. "
                "Compare runs of the same tasks."
            )
        self.test = self.worst = self.best = self._test(baseline.resolved, candidate.resolved)
        self.incomplete = bool(baseline.unresolved or candidate.unresolved)
        if self.incomplete:
            self.worst = self._test(baseline.best, candidate.worst)
            self.best = self._test(baseline.worst, candidate.best)

        self.units = candidate.units if candidate.units == baseline.units else None
        self._shared = shared = baseline.tasks & candidate.tasks
        before, after = baseline.correction_on(shared), candidate.correction_on(shared)
        lacks_evidence = before.withheld or after.withheld
        self.withheld = lacks_evidence or before.coarser or after.coarser
        self.refusal = before.refusal or after.refusal
        self.graders = baseline.correctness_graders + candidate.correctness_graders
        self.corrected: CorrectedShare | None = None
        self.gain, self.assumes_equal_errors = self.test.differences.mean, bool(self.graders)
        if before.share and after.share and not lacks_evidence:
            largest = 1 - min(before.lowest, after.lowest)
            self.corrected = (after.share - before.share).within(-largest, largest)
            self.gain = self.corrected.value
            self.assumes_equal_errors = _share_error_rates(before, after)
        self.changed_judges = _changed_judges(baseline.checked, candidate.checked)

    def _test(self, before: TaskScores, after: TaskScores) -> PairedTest:
        tasks = sorted(before.scores.keys() & after.scores.keys())
        differences = [after.scores[task] - before.scores[task] for task in tasks]
        families = [self.candidate.checked.families[task] for task in tasks]
        return PairedTest(Clustered.of(differences, families))

    @property
    def p(self) -> float:
        """The p-value that decides: of the corrected difference, else the larger of both tests'."""
        if self.corrected:
            return self.corrected.p
        if self.worst.differences.mean <= 0 <= self.best.differences.mean:
            return 1.0
        nearest_zero = self.worst if self.worst.differences.mean > 0 else self.best
        return max(nearest_zero.p, nearest_zero.sign_flip_p)

    def _outcome(self, margin: float | None, p: float, alpha: float) -> tuple[Outcome, bool]:
        """The outcome if the judge errs alike on both runs, and whether the candidate is shown to
        be no worse. That may rest on shared error rates only if they are those of a fit judge."""
        if self.withheld:
            return "undecided", False
        if self.changed_judges and not self.corrected:
            return "different_judges", False
        if self.corrected:
            low, high = self.corrected.bounds(alpha)
        else:
            low = self.worst.cautious_interval(alpha)[0]
            high = self.best.cautious_interval(alpha)[1]
        outcome: Outcome = "too_few_tasks"
        if margin and -margin <= low and high <= margin:
            outcome = "equivalent"
        elif p < _ALPHA:
            outcome = "better" if self.gain > 0 else "worse"
        by_fit_judges = self.corrected and all(grader.is_fit for grader in self.graders)
        absent = any(judgment.state == "missing" for judgment in self.candidate.judgments)
        if absent or (self.assumes_equal_errors and not by_fit_judges):
            return outcome, False
        return outcome, outcome == "better" or low >= -(margin or 0)

    def result(self, margin: float | None, adjusted_p: float, candidates: int) -> Comparison:
        outcome, no_worse = self._outcome(margin, adjusted_p, _ALPHA / candidates)
        assumed_outcome = None
        if self.assumes_equal_errors and outcome in ("better", "worse", "equivalent"):
            outcome, assumed_outcome = "undecided", outcome
        caveat = f"{self.refusal} {_UNEQUAL_ERRORS}" if self.assumes_equal_errors else self.refusal
        caveat = ASK_A_LEAD if self.withheld else caveat.strip()
        corrected = Figure.undefined(caveat)
        if self.corrected:
            corrected = self.corrected.figure(caveat or None)
        widened, tasks = self._difference(*self.test.interval()), len(self.resolved)
        deviation = self._standard_error() * tasks**0.5
        effect = margin or abs(round(self.gain, 9)) or _DEFAULT_EFFECT
        return Comparison(
            baseline=self.baseline.name,
            candidate=self.candidate.name,
            finding=self._finding(outcome, widened, corrected, margin),
            outcome=outcome,
            assumed_outcome=assumed_outcome,
            no_worse=no_worse,
            tasks=tasks,
            difference=self._difference(*self.test.t_interval()),
            widened_difference=widened,
            corrected_difference=corrected,
            t=self.test.t,
            p=self.test.p,
            sign_flip_p=self.test.sign_flip_p,
            adjusted_p=adjusted_p,
            margin=margin,
            detectable=min(detectable(deviation, tasks), 1.0) if deviation else None,
            effect=effect,
            tasks_needed=tasks_needed(deviation, effect) if deviation else None,
            fixed=self._improved(self.baseline.resolved, self.candidate.resolved),
            broken=self._improved(self.candidate.resolved, self.baseline.resolved),
            cost_per_point=self._per_point("cost"),
            tokens_per_point=self._per_point("tokens"),
            notes=list(self._notes(caveat)),
            units=self.units,
            ratings=list(self._rating_changes()) or None,
        )

    def _rating_changes(self) -> Iterator[RunRating]:
        for criterion in sorted(self.baseline.scales.keys() & self.candidate.scales.keys()):
            runs, units = (self.baseline, self.candidate), Units.of(self.baseline.scales[criterion])
            (judged, before), (judged_after, after) = (
                run.mean_rating_on(criterion, self._shared) for run in runs
            )
            people = after.minus(before)
            if before.withheld or after.withheld:
                people = Figure.undefined(ASK_A_LEAD)
            elif people.value is not None and _share_error_rates(before, after):
                people = people.model_copy(update={"reason": _UNEQUAL_ERRORS})
            judge, people = units.change(judged_after.minus(judged)), units.change(people)
            yield RunRating(criterion=criterion, units=units, judge=judge, people=people)

    def _standard_error(self) -> float:
        """The t test's, or else the 95% interval's width over 2 z(0.975)."""
        if self.test.error and not self.corrected:
            return self.test.error
        low, high = self.corrected.bounds() if self.corrected else self.test.interval()
        return (high - low) / 3.92

    def _finding(
        self, outcome: Outcome, raw: Figure, corrected: Figure, margin: float | None
    ) -> str:
        names = f"{self.candidate.name} against {self.baseline.name}"
        size = change_text(raw, self.units)
        if outcome == "different_judges":
            return f"{names}: the scores come from different judges. Grade both with the same one."
        if self.assumes_equal_errors:
            size += " by the judge"
        elif self.corrected:
            size += f" by the judge, corrected to {change_text(corrected, self.units)}"
            if self.test.differences.mean * self.gain < 0:
                size += ", so the judge reverses the ranking"
        conclusions = {
            "better": "It is better.",
            "worse": "It is worse.",
            "equivalent": f"They are equivalent within {size_text(margin or 0, self.units)}.",
            "too_few_tasks": "There are too few tasks to know which is better.",
            "undecided": "Which is better is undecided.",
        }
        sentences = [f"{names}: {size}.", conclusions[outcome]]
        if self.withheld:
            sentences.append(ASK_A_LEAD)
        elif self.assumes_equal_errors:
            sentences.append(_UNEQUAL_ERRORS)
        if outcome == "too_few_tasks" and self.incomplete:
            sentences.append("Missing judgments count as if they could fall either way.")
        return " ".join(sentences)

    def _difference(self, low: float, high: float) -> Figure:
        figure = Figure(value=self.test.differences.mean, low=low, high=high, of=len(self.resolved))
        if not self.incomplete:
            return figure
        cases = {"worst": self.worst.differences.mean, "best": self.best.differences.mean}
        return figure.model_copy(update=cases | {"reason": "It leaves out unresolved judgments."})

    def _improved(self, before: TaskScores, after: TaskScores) -> list[str]:
        """The largest gains first."""
        gains = {task: after.scores[task] - before.scores[task] for task in self.resolved}
        return sorted((task for task in gains if gains[task] > _ROUNDING), key=lambda t: -gains[t])

    def _per_point(self, amount: str) -> float | None:
        if self.gain <= _ROUNDING:
            return None
        before = mean_amount(self.baseline.checked, amount, self.resolved)
        after = mean_amount(self.candidate.checked, amount, self.resolved)
        return None if before is None or after is None else (after - before) / (100 * self.gain)

    def _notes(self, caveat: str) -> Iterator[str]:
        if self.changed_judges:
            yield f"The scores of {joined(self.changed_judges)} come from different judges."
        if unshared := sorted(self.baseline.tasks ^ self.candidate.tasks):
            count = counted(len(unshared), "task")
            yield f"Left out, as only one run has them: {count} ({joined(unshared)})."
        if self.incomplete:
            yield "Some judgments are absent or unresolved. The outcome holds however they fall."
        if caveat:
            yield caveat
        if self.assumes_equal_errors and not self.withheld:
            yield "Import both runs' outputs into a set, label a round, and compare with that set."


def _share_error_rates(before: Correction, after: Correction) -> bool:
    """Whether the labels fail to show how the judge errs on each run separately: the rates are
    borrowed, or are those of a system that both runs name."""
    return "borrowed" in (*before.evidence.values(), *after.evidence.values()) or any(
        "system" in (evidence, after.evidence.get(criterion))
        and before.systems[criterion] & after.systems.get(criterion, set())
        for criterion, evidence in before.evidence.items()
    )


def _changed_judges(before: CheckedRun, after: CheckedRun) -> list[str]:
    """The criteria that the two runs had graded by different judges or versions."""
    return [
        criterion
        for criterion in sorted(before.graders.keys() & after.graders.keys())
        if any(
            len({fold(getattr(run.graders[criterion], part)) for run in (before, after)} - {""}) > 1
            for part in ("judge", "version", "served_model", "rubric")
        )
    ]
