"""What a run cost, where it records that. An amount is a trial's total, on any of its rows."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from judgeops.files.table.cells import column_key
from judgeops.model.runs import Judgment
from judgeops.results import Figure
from judgeops.runs.averages import GRADED, Dimension, complete
from judgeops.runs.results import Costs
from judgeops.runs.settling import SettledRun
from judgeops.stats.amounts import Amounts
from judgeops.stats.weights import Floats

_NOT_A_COUNT = re.compile(r"(id|seed|system|candidate|score|input|output|reference|^unnamed.*|^)$")


def costs_of(
    sheet: SettledRun, correctness: Dimension, strata: Sequence[str], lacking: str
) -> Costs:
    """Failed and replaced attempts were paid for too, so they count. While judgments are
    `lacking`, nobody knows how many tasks were resolved."""
    counts = _count_columns(sheet, strata)
    if not counts and not any(row.amounts for row in sheet.run.judgments):
        return Costs()
    family = np.array([sheet.families[rows[0].task] for rows in sheet.executions])
    resolved = _resolved(sheet, correctness)
    problem = lacking or GRADED * correctness.is_graded
    problem = problem or "No task was resolved." * (not resolved.any())

    def figure(amounts: Floats | str, measure: Callable[[Amounts], Figure]) -> Figure:
        if isinstance(amounts, str):
            return Figure.undefined(amounts)
        return measure(Amounts(amounts, family))

    found = {
        f"{name}_per_resolved_task": figure(problem or amounts, lambda a: a.per_success(resolved))
        for name in ("tokens", "cost")
        if (amounts := trial_amounts(sheet, name)) is not None
    }
    if (seconds := trial_amounts(sheet, "seconds")) is not None:
        found["median_seconds"] = figure(seconds, lambda each: each.quantile(0.5))
        found["p95_seconds"] = figure(seconds, lambda each: each.quantile(0.95))
    return Costs(
        **found, counts={name: figure(each, Amounts.mean) for name, each in counts.items()}
    )


def _resolved(sheet: SettledRun, correctness: Dimension) -> Floats:
    """How many trials were complete in each family."""
    resolved = np.zeros(max(sheet.families.values()) + 1)
    for task, trials in correctness.trials_if(0).items():
        resolved[sheet.families[task]] += complete(trials)
    return resolved


def trial_amounts(sheet: SettledRun, name: str) -> Floats | str | None:
    """The amount of each execution; None if the run has none; else why they cannot be used."""
    if all(_amount(row, name) is None for row in sheet.run.judgments):
        return None
    given = [{_amount(row, name) for row in rows} - {None} for rows in sheet.executions]
    if any(len(each) > 1 for each in given):
        return f"Rows of one trial give different {name}. Put the trial's total on each, or on one."
    if lacking := sum(not each for each in given):
        return f"The {name} of {lacking:,} of {len(given):,} trials are not recorded."
    return np.array([each.pop() for each in given], dtype=np.float64)


def mean_per_task(sheet: SettledRun, name: str, tasks: Sequence[str]) -> float | None:
    """What one trial of one of `tasks` costs on average."""
    amounts = trial_amounts(sheet, name)
    if amounts is None or isinstance(amounts, str):
        return None
    spent: dict[str, float] = defaultdict(float)
    trials: dict[str, set[str]] = defaultdict(set)
    for rows, amount in zip(sheet.executions, amounts.tolist(), strict=True):
        spent[rows[0].task] += amount
        trials[rows[0].task].add(rows[0].trial)
    return math.fsum(spent[task] / len(trials[task]) for task in tasks) / len(tasks)


def _amount(row: Judgment, name: str) -> float | None:
    amounts = row.amounts
    if name == "tokens" and name not in amounts and {"input_tokens", "output_tokens"} <= {*amounts}:
        return amounts["input_tokens"] + amounts["output_tokens"]
    return amounts.get(name)


def _count_columns(sheet: SettledRun, strata: Sequence[str]) -> dict[str, Floats]:
    """The other columns that hold one whole number for every trial, such as `tool_calls`."""
    found: dict[str, Floats] = {}
    for name in sorted(sheet.run.judgments[0].fields):
        texts = {row.fields[name] for row in sheet.run.judgments} - {""}
        is_count = all(text.isdecimal() and len(text) < 13 for text in texts)
        key = column_key(name)
        if not is_count or key in map(column_key, strata) or _NOT_A_COUNT.search(key):
            continue
        given = [{row.fields[name] for row in rows} - {""} for rows in sheet.executions]
        if all(len(each) == 1 for each in given):
            found[name] = np.array([int(each.pop()) for each in given], dtype=np.float64)
    return found
