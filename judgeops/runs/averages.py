"""Average checks within a trial, then trials within a task, then tasks."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from judgeops.calibration.wording import counted
from judgeops.results import Figure
from judgeops.runs.results import Spread
from judgeops.runs.settling import Entry, Sheet
from judgeops.stats.means import mean_score, pass_all, pass_at

Trials = dict[str, dict[str, float]]
"""A value for each task and trial."""

NOTHING_RESOLVED = "No judgment is resolved."


def trial_means(entries: Iterable[Entry], unknown: float | None = None) -> Trials:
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
    return {task: _mean(list(own.values())) for task, own in trials.items()}


def weights_of(entries: Sequence[Entry]) -> list[float]:
    """Each entry's share of its task."""
    checks = Counter((entry.task, entry.trial) for entry in entries)
    trials = Counter(task for task, _ in checks)
    return [1 / checks[entry.task, entry.trial] / trials[entry.task] for entry in entries]


def over_tasks(values: Mapping[str, float], sheet: Sheet) -> Figure:
    if not values:
        return Figure.undefined(NOTHING_RESOLVED)
    return mean_score(list(values.values()), [sheet.families[task] for task in values])


def dimension(entries: Sequence[Entry], sheet: Sheet) -> Figure:
    """The mean of the resolved entries, with its best and worst case if some are not."""
    if not entries:
        return Figure.undefined("It applies to no trial.")
    figure = over_tasks(task_means(trial_means(entries)), sheet)
    unknown = sum(entry.score is None for entry in entries)
    if not unknown:
        return figure
    worst, best = (_mean(list(task_means(trial_means(entries, way)).values())) for way in (0, 1))
    reason = figure.reason or f"It leaves out {counted(unknown, 'unresolved judgment')}."
    return figure.model_copy(update={"worst": worst, "best": best, "reason": reason})


def completion(sheet: Sheet, k: int, lacking: str) -> tuple[Figure, Figure, Figure]:
    """Complete tasks, pass@k and pass^k. A trial is complete when it fails no correctness check.

    `lacking` says why there is no complete score, if there is none.
    """

    def figure(rate: Callable[[int, int, int], float], k: int) -> Figure:
        if short := [task for task, own in trials[0].items() if len(own) < k]:
            return Figure.undefined(
                f"{counted(len(short), 'task has', 'tasks have')} under {k} trials."
            )
        found = [
            over_tasks(
                {task: rate(k, len(own), complete(own)) for task, own in each.items()}, sheet
            )
            for each in trials
        ]
        if not lacking:
            return found[0]
        cases = {"worst": found[0].value, "best": found[-1].value}
        return Figure.undefined(lacking).model_copy(update=cases)

    trials = [trial_means(sheet.correctness, way) for way in ((0, 1) if lacking else (0,))]
    return figure(pass_at, 1), figure(pass_at, k), figure(pass_all, k)


def complete(trials: Mapping[str, float]) -> int:
    return sum(score == 1 for score in trials.values())


def spread(trials: Trials) -> Spread:
    """Trials are compared on the tasks that have all of them."""
    names = sorted({name for own in trials.values() for name in own}, key=lambda n: (len(n), n))
    whole = [own for own in trials.values() if len(own) == len(names)]
    means = {name: _mean([own[name] for own in whole]) for name in names if whole}
    return Spread(
        trials=means,
        deviation=statistics.stdev(means.values()) if len(means) > 1 else None,
        unsteady_tasks=sum(0 < complete(own) < len(own) for own in trials.values()),
        reason=None if len(means) > 1 else "It needs two or more trials that tasks share.",
    )


def _mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)
