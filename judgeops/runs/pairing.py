"""Compare one run with a baseline on the tasks that they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from judgeops.calibration.wording import counted, joined
from judgeops.errors import InputError
from judgeops.model.identity import fold
from judgeops.results import Figure
from judgeops.runs.averages import Dimension
from judgeops.runs.calibrated import JudgedCriterion
from judgeops.runs.correcting import WITHHELD, Corrected, Corrector
from judgeops.runs.costs import mean_per_task
from judgeops.runs.results import Comparison, Outcome
from judgeops.runs.settling import SettledRun
from judgeops.stats.means import Clustered
from judgeops.stats.paired import PairedTest, detectable, tasks_needed
from judgeops.stats.run_correction import Share

ALPHA = 0.05
_USUAL_EFFECT = 0.05
_UNEQUAL_ERRORS = (
    "Without labels on both systems' own outputs, it cannot be ruled out that the judge errs "
    "differently on each, which can reverse a difference."
)
_GET_LABELS = "Import both runs' outputs into a set, label a round of them, and compare with --set."


@dataclass(frozen=True, eq=False)
class RunSide(Dimension):
    """One run's correctness, with the judges behind it."""

    sheet: SettledRun
    graded: Sequence[JudgedCriterion]
    corrector: Corrector | None

    @cached_property
    def corrected(self) -> Corrected:
        if self.corrector is None:
            return Corrected(refusal="No calibration set was given.")
        return self.corrector.correct(self.entries, self.graded)

    @cached_property
    def judges(self) -> list[JudgedCriterion]:
        """The models whose verdicts enter correctness."""
        criteria = {entry.criterion for entry in self.entries}
        return [graded for graded in self.graded if graded.criterion in criteria]

    def corrected_on(self, tasks: set[str]) -> Corrected:
        if self.corrector is None or tasks == self.tasks:
            return self.corrected
        return self.corrector.correct([e for e in self.entries if e.task in tasks], self.graded)


@dataclass(frozen=True, eq=False)
class Pairing:
    baseline: RunSide
    candidate: RunSide

    @cached_property
    def resolved(self) -> list[str]:
        """The tasks that have a score in both runs."""
        tasks = sorted(self.baseline.scores.keys() & self.candidate.scores.keys())
        if not tasks:
            raise InputError(
                f"{self.baseline.sheet.run.name} and {self.candidate.sheet.run.name} have no "
                "resolved task in common. Compare runs of the same tasks."
            )
        return tasks

    @cached_property
    def test(self) -> PairedTest:
        return self._test(self.baseline.scores, self.candidate.scores, self.resolved)

    @cached_property
    def extremes(self) -> tuple[PairedTest, PairedTest]:
        """The tests if what is unresolved falls against the candidate, and for it."""
        if not (self.baseline.unknown or self.candidate.unknown):
            return self.test, self.test
        shared = sorted(self.baseline.tasks & self.candidate.tasks)
        worst, best = (
            self._test(self.baseline.scores_if(1 - way), self.candidate.scores_if(way), shared)
            for way in (0, 1)
        )
        return worst, best

    @cached_property
    def corrections(self) -> tuple[Corrected, Corrected]:
        shared = self.baseline.tasks & self.candidate.tasks
        return self.baseline.corrected_on(shared), self.candidate.corrected_on(shared)

    @property
    def withheld(self) -> bool:
        """Whether a lead's comparison would rest on evidence that this one may not use."""
        return any(correction.withheld for correction in self.corrections)

    @cached_property
    def corrected(self) -> Share | None:
        """The difference that people would find."""
        before, after = self.corrections
        if self.withheld or before.share is None or after.share is None:
            return None
        return (after.share - before.share).within(-1, 1)

    @cached_property
    def assumes_equal_errors(self) -> bool:
        """Whether a model graded the runs, and no labels show how it errs on each of them. Labels
        on a system that both runs name cannot tell the two apart."""
        before, after = self.corrections
        if self.corrected is None:
            return bool(self.baseline.judges or self.candidate.judges)
        by_one_system = (
            "system" in (evidence, after.evidence.get(criterion))
            and before.systems[criterion] & after.systems.get(criterion, set())
            for criterion, evidence in before.evidence.items()
        )
        return before.borrowed or after.borrowed or any(by_one_system)

    @cached_property
    def caveat(self) -> str:
        """What must be said of the corrected difference, or of its absence."""
        if self.withheld:
            return WITHHELD
        sentences = [self.corrections[0].refusal or self.corrections[1].refusal]
        if self.assumes_equal_errors:
            sentences.append(_UNEQUAL_ERRORS)
        return " ".join(sentences).strip()

    @cached_property
    def changed_judges(self) -> list[str]:
        """The criteria that the two runs had graded by different judges or versions."""
        before, after = self.baseline.sheet.graders, self.candidate.sheet.graders
        return [
            criterion
            for criterion in sorted(before.keys() & after.keys())
            if any(
                len({fold(getattr(each[criterion], part)) for each in (before, after)} - {""}) > 1
                for part in ("judge", "version", "served_model", "rubric")
            )
        ]

    @property
    def p(self) -> float:
        """The p-value that decides: of the corrected difference, else the larger of both tests'."""
        if self.corrected:
            return self.corrected.p
        worst, best = self.extremes
        if worst.differences.mean <= 0 <= best.differences.mean:
            return 1.0
        nearest = worst if worst.differences.mean > 0 else best
        return max(nearest.p, nearest.sign_flip_p)

    def bounds(self, alpha: float) -> tuple[float, float]:
        if self.corrected:
            return self.corrected.bounds(alpha)
        worst, best = self.extremes
        return worst.cautious_interval(alpha)[0], best.cautious_interval(alpha)[1]

    @cached_property
    def gain(self) -> float:
        return self.corrected.value if self.corrected else self.test.differences.mean

    def outcome(self, margin: float | None, adjusted_p: float, alpha: float) -> Outcome:
        """What the difference shows, if it is taken as it is."""
        low, high = self.bounds(alpha)
        if self.withheld:
            return "undecided"
        if self.changed_judges and self.corrected is None:
            return "different_judges"
        if margin and -margin <= low and high <= margin:
            return "equivalent"
        if adjusted_p < ALPHA:
            return "better" if self.gain > 0 else "worse"
        return "too_few_tasks"

    def result(self, margin: float | None, adjusted_p: float, candidates: int) -> Comparison:
        corrected = Figure.undefined(self.caveat)
        if self.corrected:
            corrected = self.corrected.figure(self.caveat or None)
        gain, tasks, alpha = self.gain, len(self.resolved), ALPHA / candidates
        outcome, low = self.outcome(margin, adjusted_p, alpha), self.bounds(alpha)[0]
        deviation, effect = (
            self._error() * tasks**0.5,
            margin or abs(round(gain, 9)) or _USUAL_EFFECT,
        )
        no_worse = self._supports_release() and (outcome == "better" or low >= -(margin or 0))
        assumed = self.assumes_equal_errors and outcome in ("better", "worse", "equivalent")
        found = Comparison(
            baseline=self.baseline.sheet.run.name,
            candidate=self.candidate.sheet.run.name,
            finding="",
            outcome="undecided" if assumed else outcome,
            assumed_outcome=outcome if assumed else None,
            no_worse=no_worse,
            tasks=tasks,
            difference=self._difference(*self.test.t_interval()),
            widened_difference=self._difference(*self.test.interval()),
            corrected_difference=corrected,
            t=self.test.t,
            p=self.test.p,
            sign_flip_p=self.test.sign_flip_p,
            adjusted_p=adjusted_p,
            margin=margin,
            detectable=min(detectable(deviation, tasks), 1.0) if deviation else None,
            effect=effect,
            tasks_needed=tasks_needed(deviation, effect) if deviation else None,
            fixed=self._changed(1),
            broken=self._changed(-1),
            cost_per_point=self._per_point("cost", gain),
            tokens_per_point=self._per_point("tokens", gain),
            notes=self._notes(),
        )
        return found.model_copy(update={"finding": self._finding(found)})

    def _supports_release(self) -> bool:
        """Whether the difference can show that a run is no worse. A release may rest on borrowed
        error rates only if they are those of a fit judge."""
        if self.withheld or (self.changed_judges and self.corrected is None):
            return False
        if any(entry.state == "missing" for entry in self.candidate.entries):
            return False
        if not self.assumes_equal_errors:
            return True
        judges = [*self.baseline.judges, *self.candidate.judges]
        return self.corrected is not None and all(graded.is_fit for graded in judges)

    def _error(self) -> float:
        """The standard error of the gain. Where no task differs from another, what the interval
        implies."""
        if self.corrected:
            low, high = self.corrected.bounds()
            return (high - low) / 3.92
        low, high = self.test.interval()
        return self.test.error or (high - low) / 3.92

    def _finding(self, comparison: Comparison) -> str:
        names = f"{comparison.candidate} against {comparison.baseline}"
        if comparison.outcome == "different_judges":
            return f"{names}: the scores come from different judges. Grade both with the same one."
        raw, corrected = comparison.widened_difference, comparison.corrected_difference
        size = _size(raw)
        if self.assumes_equal_errors:
            size += " by the judge"
        elif self.corrected:
            size += f" by the judge, corrected to {_size(corrected)}"
            if (raw.value or 0) * self.corrected.value < 0:
                size += ", so the judge reverses the ranking"
        conclusions = {
            "better": "It is better.",
            "worse": "It is worse.",
            "equivalent": f"They are equivalent within {(comparison.margin or 0) * 100:g} points.",
            "too_few_tasks": "There are too few tasks to know which is better.",
            "undecided": "Which is better is undecided.",
        }
        sentences = [f"{names}: {size}.", conclusions[comparison.outcome]]
        if self.withheld:
            sentences.append(WITHHELD)
        elif self.assumes_equal_errors:
            sentences.append(_UNEQUAL_ERRORS)
        if comparison.outcome == "too_few_tasks" and self.extremes[0] is not self.test:
            sentences.append("Missing judgments count as if they could fall either way.")
        return " ".join(sentences)

    def _test(
        self, before: dict[str, float], after: dict[str, float], tasks: list[str]
    ) -> PairedTest:
        families = [self.candidate.sheet.families[task] for task in tasks]
        return PairedTest(Clustered.of([after[task] - before[task] for task in tasks], families))

    def _difference(self, low: float, high: float) -> Figure:
        figure = Figure(value=self.test.differences.mean, low=low, high=high, of=len(self.resolved))
        worst, best = self.extremes
        if worst is best:
            return figure
        cases = {"worst": worst.differences.mean, "best": best.differences.mean}
        return figure.model_copy(update=cases | {"reason": "It leaves out unresolved judgments."})

    def _changed(self, way: int) -> list[str]:
        """The largest changes first."""
        before, after = self.baseline.scores, self.candidate.scores
        gains = {task: way * (after[task] - before[task]) for task in self.resolved}
        return sorted((task for task in gains if gains[task] > 1e-9), key=lambda t: -gains[t])

    def _per_point(self, name: str, gain: float) -> float | None:
        if gain <= 1e-9:
            return None
        before, after = (
            mean_per_task(side.sheet, name, self.resolved)
            for side in (self.baseline, self.candidate)
        )
        if before is None or after is None:
            return None
        return (after - before) / (100 * gain)

    def _notes(self) -> list[str]:
        notes = []
        if self.changed_judges:
            notes.append(f"The scores of {joined(self.changed_judges)} come from different judges.")
        if unshared := sorted(self.baseline.tasks ^ self.candidate.tasks):
            notes.append(
                f"Left out, as only one run has them: {counted(len(unshared), 'task')} "
                f"({joined(unshared)})."
            )
        if self.extremes[0] is not self.test:
            notes.append(
                "Some judgments are absent or unresolved. The outcome holds whichever way they "
                "fall."
            )
        if self.caveat:
            notes.append(self.caveat)
        if self.assumes_equal_errors and not self.withheld:
            notes.append(_GET_LABELS)
        return notes


def points(share: float) -> str:
    return f"{share * 100:+z.1f}"


def _size(difference: Figure) -> str:
    ends = (difference.value, difference.low, difference.high)
    value, low, high = (points(end or 0) for end in ends)
    return f"{value} points ({low} to {high})"
