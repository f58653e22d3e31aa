"""Compare one run with a baseline on the tasks that they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgeops.calibration.wording import counted, joined
from judgeops.errors import InputError
from judgeops.model.identity import fold
from judgeops.results import Figure
from judgeops.runs.averages import Dimension
from judgeops.runs.calibrated import Graded
from judgeops.runs.correcting import Corrected, Corrector
from judgeops.runs.costs import mean_per_task
from judgeops.runs.results import Comparison, Outcome
from judgeops.runs.settling import Sheet
from judgeops.stats.cells import Floats
from judgeops.stats.figures import interval
from judgeops.stats.means import Clustered
from judgeops.stats.paired_tasks import PairedTest, detectable, tasks_needed

ALPHA = 0.05
_USUAL_EFFECT = 0.05
_UNEQUAL_ERRORS = (
    "Without labels on both systems' own outputs, it cannot be ruled out that the judge errs "
    "differently on each, which can reverse a difference."
)


@dataclass(frozen=True, eq=False)
class Side(Dimension):
    """One run's correctness, with the judges behind it."""

    sheet: Sheet
    graded: Sequence[Graded]
    corrector: Corrector | None

    @cached_property
    def corrected(self) -> Corrected:
        if self.corrector is None:
            return Corrected(refusal="No calibration set was given.")
        return self.corrector.correct(self.entries, self.graded)

    def corrected_on(self, tasks: set[str]) -> Corrected:
        if self.corrector is None or tasks == self.tasks:
            return self.corrected
        return self.corrector.correct([e for e in self.entries if e.task in tasks], self.graded)


@dataclass(frozen=True, eq=False)
class Pairing:
    baseline: Side
    candidate: Side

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
    def corrected(self) -> tuple[Floats | None, str]:
        """The corrected difference with its draws, and what must be said of it or its absence."""
        shared = self.baseline.tasks & self.candidate.tasks
        before, after = (side.corrected_on(shared) for side in (self.baseline, self.candidate))
        if before.shares is None or after.shares is None:
            unruled = f" {_UNEQUAL_ERRORS}" * (self.baseline.corrector is None)
            return None, (before.refusal or after.refusal) + unruled
        draws = np.clip(after.shares - before.shares, -1, 1)
        return draws, _UNEQUAL_ERRORS * (before.borrowed or after.borrowed)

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
        if (draws := self.corrected[0]) is not None:
            side = min(np.sum(draws[1:] <= 0), np.sum(draws[1:] >= 0))
            return min(2 * (float(side) + 1) / len(draws), 1.0)
        worst, best = self.extremes
        if worst.differences.mean <= 0 <= best.differences.mean:
            return 1.0
        nearest = worst if worst.differences.mean > 0 else best
        return max(nearest.p, nearest.sign_flip_p)

    def bounds(self, alpha: float) -> tuple[float, float]:
        if (draws := self.corrected[0]) is not None:
            low, high = np.quantile(draws[1:], (alpha / 2, 1 - alpha / 2))
            return float(low), float(high)
        worst, best = self.extremes
        return worst.cautious_interval(alpha)[0], best.cautious_interval(alpha)[1]

    @cached_property
    def gain(self) -> float:
        draws = self.corrected[0]
        return self.test.differences.mean if draws is None else float(draws[0])

    def outcome(self, margin: float | None, adjusted_p: float, alpha: float) -> Outcome:
        low, high = self.bounds(alpha)
        if self.changed_judges and self.corrected[0] is None:
            return "different_judges"
        if margin and -margin <= low and high <= margin:
            return "equivalent"
        if adjusted_p < ALPHA:
            return "better" if self.gain > 0 else "worse"
        return "too_few_tasks"

    def result(self, margin: float | None, adjusted_p: float, candidates: int) -> Comparison:
        draws, caveat = self.corrected
        corrected = Figure.undefined(caveat)
        if draws is not None:
            corrected = interval(draws[0], draws[1:], reason=caveat or None)
        gain, tasks, alpha = self.gain, len(self.resolved), ALPHA / candidates
        outcome, low = self.outcome(margin, adjusted_p, alpha), self.bounds(alpha)[0]
        deviation, effect = (
            self._error() * tasks**0.5,
            margin or abs(round(gain, 9)) or _USUAL_EFFECT,
        )
        left_out = self.baseline.tasks - self.candidate.tasks
        comparable = outcome != "different_judges" and not left_out
        found = Comparison(
            baseline=self.baseline.sheet.run.name,
            candidate=self.candidate.sheet.run.name,
            finding="",
            outcome=outcome,
            no_worse=comparable and (outcome == "better" or low >= -(margin or 0)),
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
        return found.model_copy(update={"finding": _finding(found) + self._warning()})

    def _error(self) -> float:
        """The standard error of the gain. Where no task differs from another, what the interval
        implies."""
        if (draws := self.corrected[0]) is not None:
            return float(np.diff(np.quantile(draws[1:], (0.025, 0.975)))[0]) / 3.92
        low, high = self.test.interval()
        return self.test.error or (high - low) / 3.92

    def _warning(self) -> str:
        """What a reader of the finding alone must know."""
        judged = self.baseline.graded or self.candidate.graded
        if not (judged and self.corrected[1]) or self.changed_judges:
            return ""
        if self.corrected[0] is None:
            return " The judge's mistakes are not allowed for."
        return " This assumes that the judge errs alike on both."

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
                "Some judgments are unresolved. The outcome holds whichever way they fall."
            )
        if self.corrected[1]:
            notes.append(self.corrected[1])
        return notes


def points(share: float) -> str:
    return f"{share * 100:+z.1f}"


def _finding(found: Comparison) -> str:
    raw, corrected = found.widened_difference, found.corrected_difference
    names = f"{found.candidate} against {found.baseline}"
    if found.outcome == "different_judges":
        return f"{names}: the scores come from different judges. Grade both with the same one."
    sizes = [
        f"{points(each.value)} points ({points(each.low)} to {points(each.high)})"
        for each in (raw, corrected)
        if each.value is not None and each.low is not None and each.high is not None
    ]
    size = " by the judge, corrected to ".join(sizes)
    if (raw.value or 0) * (corrected.value or 0) < 0:
        size += ", so the judge reverses the ranking"
    verdicts = {
        "better": "It is better.",
        "worse": "It is worse.",
        "equivalent": f"They are equivalent within {(found.margin or 0) * 100:g} points.",
        "too_few_tasks": "There are too few tasks to know which is better.",
    }
    return f"{names}: {size}. {verdicts[found.outcome]}"
