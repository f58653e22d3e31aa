"""A run's uncorrected figures: its average scores, and what it cost."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from math import fsum
from operator import attrgetter
from statistics import fmean, stdev

import numpy as np

from judgeops.calibration.wording import counted
from judgeops.files.table.cells import column_key
from judgeops.model.runs import Judgment
from judgeops.results import Figure
from judgeops.runs.judgments import CheckedRun, RequiredJudgment
from judgeops.runs.results import Costs, Spread
from judgeops.stats.amounts import Amounts
from judgeops.stats.grouping import Floats
from judgeops.stats.means import mean_score

PARTIAL_SCORES = "The verdicts are scores, not passes. Say what passes with `--threshold`."
_NOT_A_COUNT = re.compile(r"(id|seed|system|candidate|score|input|output|reference|^unnamed.*|^)$")


class TaskScores:
    """The mean of each of a task's `trials`, and the mean of those in `scores`."""

    def __init__(self, trials: dict[str, dict[str, float]]) -> None:
        self.trials = trials
        self.scores = {task: fmean(means.values()) for task, means in trials.items()}

    def complete(self, task: str) -> int:
        """How many of the task's trials failed no check."""
        return list(self.trials[task].values()).count(1)


class Averages:
    """Judgments averaged within a trial, then within a task. Those that are unresolved are left
    out of `resolved`, and count as 0 in `worst` and as 1 in `best`."""

    def __init__(self, judgments: Sequence[RequiredJudgment], families: Mapping[str, int]) -> None:
        self.judgments, self._families = judgments, families
        self.unresolved = sum(judgment.score is None for judgment in judgments)
        self.resolved = self.worst = self.best = TaskScores(_trial_means(judgments, None))
        if open_tasks := {judgment.task for judgment in judgments if judgment.score is None}:
            affected = [judgment for judgment in judgments if judgment.task in open_tasks]
            self.worst = TaskScores(self.resolved.trials | _trial_means(affected, 0))
            self.best = TaskScores(self.resolved.trials | _trial_means(affected, 1))

    @cached_property
    def mostly_partial(self) -> bool:
        """Whether most scores lie between fail and pass, or a rating without a pass mark does, so
        that "complete" has no meaning."""
        partial = [judgment for judgment in self.judgments if judgment.score not in (None, 0, 1)]
        is_rated = any(judgment.row and judgment.row.rating for judgment in partial)
        return is_rated or 2 * len(partial) > len(self.judgments) - self.unresolved

    def over_tasks(self, values: Mapping[str, float]) -> Figure:
        if not values:
            return Figure.undefined("No judgment is resolved.")
        return mean_score(list(values.values()), [self._families[task] for task in values])

    @cached_property
    def mean(self) -> Figure:
        """The mean of the resolved judgments, with its worst and best case if some are not."""
        if not self.judgments:
            return Figure.undefined("It applies to no trial.")
        figure = self.over_tasks(self.resolved.scores)
        if not self.unresolved:
            return figure
        worst, best = fmean(self.worst.scores.values()), fmean(self.best.scores.values())
        left_out = counted(self.unresolved, "unresolved judgment")
        reason = figure.reason or f"It leaves out {left_out}."
        return figure.model_copy(update={"worst": worst, "best": best, "reason": reason})

    def completion(self, rate: Callable[[int, int, int], float], k: int, missing: str) -> Figure:
        """The mean `rate`, pass@k or pass^k. With judgments `missing`, only its extremes."""
        trials = self.worst.trials
        if self.mostly_partial:
            return Figure.undefined(PARTIAL_SCORES)
        if short := sum(len(scores) < k for scores in trials.values()):
            return Figure.undefined(f"{counted(short, 'task has', 'tasks have')} under {k} trials.")

        def mean_rate(case: TaskScores) -> Figure:
            return self.over_tasks({t: rate(k, len(trials[t]), case.complete(t)) for t in trials})

        if not missing:
            return mean_rate(self.resolved)
        worst, best = mean_rate(self.worst).value, mean_rate(self.best).value
        return Figure(value=None, low=None, high=None, reason=missing, worst=worst, best=best)

    def spread(self) -> Spread:
        """Trials are compared on the tasks that have all of them."""
        tasks = {} if self.unresolved else self.resolved.trials
        names = sorted(set().union(*tasks.values()), key=lambda name: (len(name), name))
        full = [trials for trials in tasks.values() if len(trials) == len(names)]
        means = {name: fmean([trials[name] for trials in full]) for name in names if full}
        return Spread(
            trials=means,
            deviation=stdev(means.values()) if len(means) > 1 else None,
            unsteady_tasks=sum(0 < self.resolved.complete(t) < len(tasks[t]) for t in tasks),
            reason=None if len(means) > 1 else "It needs two or more resolved trials of each task.",
        )


def _trial_means(
    judgments: Sequence[RequiredJudgment], fill: float | None
) -> dict[str, dict[str, float]]:
    """`judgments` are sorted by task and trial. An unresolved one counts as `fill`, if given."""
    means: dict[str, dict[str, float]] = defaultdict(dict)
    for (task, trial), checks in groupby(judgments, attrgetter("task", "trial")):
        earned, possible = [], []
        for check in checks:
            if (score := fill if check.score is None else check.score) is not None:
                earned.append(check.weight * score - check.deduction)
                possible.append(check.weight - check.deduction)
        if any(possible):
            means[task][trial] = fsum(earned) / fsum(possible)
    return dict(means)


def task_shares(judgments: Sequence[RequiredJudgment]) -> Floats:
    """Each judgment's weight in its task's score."""
    keys = [(judgment.task, judgment.trial) for judgment in judgments]
    possible: dict[tuple[str, str], float] = defaultdict(float)
    for key, judgment in zip(keys, judgments, strict=True):
        possible[key] += judgment.weight - judgment.deduction
    trials = Counter(task for task, _ in possible)
    shares = [1 / (possible[task, trial] or 1) / trials[task] for task, trial in keys]
    return np.multiply(shares, [judgment.weight for judgment in judgments])


def costs_of(run: CheckedRun, correctness: Averages, strata: Sequence[str], missing: str) -> Costs:
    """Failed and replaced attempts count too. With judgments `missing`, the number of resolved
    tasks is unknown."""
    counts = _count_columns(run, strata)
    if not counts and not any(row.amounts for row in run.run.judgments):
        return Costs()
    family = np.array([run.families[rows[0].task] for rows in run.executions])
    resolved = np.zeros(max(run.families.values()) + 1)
    for task in correctness.worst.trials:
        resolved[run.families[task]] += correctness.worst.complete(task)
    problem = missing
    if not missing and correctness.mostly_partial:
        problem = PARTIAL_SCORES
    elif not missing and not resolved.any():
        problem = "No task was resolved."

    def figure(amounts: Floats | str, measure: Callable[[Amounts], Figure]) -> Figure:
        if isinstance(amounts, str):
            return Figure.undefined(amounts)
        return measure(Amounts(amounts, family))

    figures = {
        f"{name}_per_resolved_task": figure(problem or amounts, lambda a: a.per_success(resolved))
        for name in ("tokens", "cost")
        if (amounts := _amounts(run, name)) is not None
    }
    if (seconds := _amounts(run, "seconds")) is not None:
        figures["median_seconds"] = figure(seconds, lambda times: times.quantile(0.5))
        figures["p95_seconds"] = figure(seconds, lambda times: times.quantile(0.95))
    return Costs(**figures, counts={name: figure(counts[name], Amounts.mean) for name in counts})


def mean_amount(run: CheckedRun, name: str, tasks: Sequence[str]) -> float | None:
    """What one trial of one of `tasks` costs on average."""
    amounts = _amounts(run, name)
    if amounts is None or isinstance(amounts, str):
        return None
    spent: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for rows, amount in zip(run.executions, amounts.tolist(), strict=True):
        spent[rows[0].task][rows[0].trial] += amount
    return fmean(fmean(spent[task].values()) for task in tasks)


def _amounts(run: CheckedRun, name: str) -> Floats | str | None:
    """Each execution's total, or why these cannot be used. None if the run records none."""
    if all(_amount(row, name) is None for row in run.run.judgments):
        return None
    totals = [{_amount(row, name) for row in rows} - {None} for rows in run.executions]
    if any(len(values) > 1 for values in totals):
        return f"Rows of one trial give different {name}. Put the trial's total on each, or on one."
    if unrecorded := totals.count(set()):
        return f"The {name} of {unrecorded:,} of {len(totals):,} trials are not recorded."
    return np.array([values.pop() for values in totals], dtype=np.float64)


def _amount(row: Judgment, name: str) -> float | None:
    amounts = row.amounts
    if name == "tokens" and name not in amounts and {"input_tokens", "output_tokens"} <= {*amounts}:
        return amounts["input_tokens"] + amounts["output_tokens"]
    return amounts.get(name)


def _count_columns(run: CheckedRun, strata: Sequence[str]) -> dict[str, Floats]:
    """The other columns that hold one whole number for every trial, such as `tool_calls`.
    A number of 13 digits or more is a timestamp or an id."""
    columns: dict[str, Floats] = {}
    for name in sorted(run.run.judgments[0].fields):
        texts = {row.fields[name] for row in run.run.judgments} - {""}
        is_count = all(text.isdecimal() and len(text) < 13 for text in texts)
        key = column_key(name)
        if not is_count or key in map(column_key, strata) or _NOT_A_COUNT.search(key):
            continue
        totals = [{row.fields[name] for row in rows} - {""} for rows in run.executions]
        if all(len(values) == 1 for values in totals):
            columns[name] = np.array([int(values.pop()) for values in totals], dtype=np.float64)
    return columns
