"""Average checks within a trial, then trials within a task, then tasks."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from judgeops.calibration.wording import counted
from judgeops.results import Figure
from judgeops.runs.results import Spread
from judgeops.runs.settling import RequiredJudgment
from judgeops.stats.means import mean_score, pass_all, pass_at

Trials = dict[str, dict[str, float]]
"""A value for each task and trial."""

GRADED = "The verdicts are scores, not passes. Say what passes with --threshold."
NOTHING_RESOLVED = "No judgment is resolved."


@dataclass(frozen=True, eq=False)
class Dimension:
    """Correctness, or an auxiliary criterion: the entries that apply, and their averages."""

    entries: Sequence[RequiredJudgment]
    families: Mapping[str, int]

    @cached_property
    def unknown(self) -> int:
        return sum(entry.score is None for entry in self.entries)

    @cached_property
    def trials(self) -> Trials:
        return trial_means(self.entries)

    @cached_property
    def scores(self) -> dict[str, float]:
        """Of the tasks with a resolved entry."""
        return task_means(self.trials)

    @cached_property
    def tasks(self) -> set[str]:
        return {entry.task for entry in self.entries}

    @cached_property
    def is_graded(self) -> bool:
        """Whether most scores lie between fail and pass, so that "complete" has no meaning."""
        partial = sum(entry.score not in (None, 0, 1) for entry in self.entries)
        return 2 * partial > len(self.entries) - self.unknown

    def trials_if(self, unknown: float) -> Trials:
        return trial_means(self.entries, unknown) if self.unknown else self.trials

    def scores_if(self, unknown: float) -> dict[str, float]:
        return task_means(self.trials_if(unknown)) if self.unknown else self.scores

    def over_tasks(self, values: Mapping[str, float]) -> Figure:
        if not values:
            return Figure.undefined(NOTHING_RESOLVED)
        return mean_score(list(values.values()), [self.families[task] for task in values])

    @cached_property
    def mean(self) -> Figure:
        """The mean of the resolved entries, with its best and worst case if some are not."""
        if not self.entries:
            return Figure.undefined("It applies to no trial.")
        figure = self.over_tasks(self.scores)
        if not self.unknown:
            return figure
        worst, best = (_mean(self.scores_if(way).values()) for way in (0, 1))
        reason = figure.reason or f"It leaves out {counted(self.unknown, 'unresolved judgment')}."
        return figure.model_copy(update={"worst": worst, "best": best, "reason": reason})

    def completion(self, k: int, lacking: str) -> tuple[Figure, Figure, Figure]:
        """Complete tasks, pass@k and pass^k. A trial is complete when it fails no check.

        `lacking` says why there is no complete score, if there is none.
        """
        cases = [
            {task: (len(own), complete(own)) for task, own in self.trials_if(way).items()}
            for way in ((0, 1) if lacking else (0,))
        ]

        def figure(rate: Callable[[int, int, int], float], k: int) -> Figure:
            if self.is_graded:
                return Figure.undefined(GRADED)
            if short := sum(trials < k for trials, _ in cases[0].values()):
                tasks = counted(short, "task has", "tasks have")
                return Figure.undefined(f"{tasks} under {k} trials.")
            found = [
                self.over_tasks({task: rate(k, *own) for task, own in each.items()})
                for each in cases
            ]
            ends = {"worst": found[0].value, "best": found[-1].value}
            return Figure.undefined(lacking).model_copy(update=ends) if lacking else found[0]

        once = figure(pass_at, 1)
        return (once, once, once) if k == 1 else (once, figure(pass_at, k), figure(pass_all, k))

    def spread(self) -> Spread:
        """Trials are compared on the tasks that have all of them."""
        trials = {} if self.unknown else self.trials
        names = sorted({name for own in trials.values() for name in own}, key=lambda n: (len(n), n))
        whole = [own for own in trials.values() if len(own) == len(names)]
        means = {name: _mean([own[name] for own in whole]) for name in names if whole}
        return Spread(
            trials=means,
            deviation=statistics.stdev(means.values()) if len(means) > 1 else None,
            unsteady_tasks=sum(0 < complete(own) < len(own) for own in trials.values()),
            reason=None if len(means) > 1 else "It needs two or more resolved trials of each task.",
        )


def trial_means(entries: Iterable[RequiredJudgment], unknown: float | None = None) -> Trials:
    """An unknown score counts as `unknown`, or is left out."""
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        if (score := unknown if entry.score is None else entry.score) is not None:
            scores[entry.task][entry.trial].append(score)
    return {
        task: {trial: _mean(own) for trial, own in trials.items()}
        for task, trials in scores.items()
    }


def task_means(trials: Trials) -> dict[str, float]:
    return {task: _mean(own.values()) for task, own in trials.items()}


def weights_of(entries: Sequence[RequiredJudgment]) -> list[float]:
    """Each entry's share of its task."""
    checks = Counter((entry.task, entry.trial) for entry in entries)
    trials = Counter(task for task, _ in checks)
    return [1 / checks[entry.task, entry.trial] / trials[entry.task] for entry in entries]


def complete(trials: Mapping[str, float]) -> int:
    return sum(score == 1 for score in trials.values())


def _mean(values: Collection[float]) -> float:
    return math.fsum(values) / len(values)
