"""What a run cost, where it records that. An amount is a trial's total, on any of its rows."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from judgeops.model.runs import Judgment
from judgeops.results import Figure
from judgeops.runs.averages import complete, trial_means
from judgeops.runs.results import Costs
from judgeops.runs.settling import Sheet
from judgeops.stats.cells import Floats
from judgeops.stats.figures import interval, ratio
from judgeops.stats.run_correction import Bootstrap


def costs_of(sheet: Sheet, strata: Sequence[str]) -> Costs:
    """Failed and replaced attempts were paid for too, so they count."""
    names = {name for row in sheet.run.judgments for name in row.amounts}
    counts = _count_columns(sheet, strata)
    if not names and not counts:
        return Costs()
    number = {name: at for at, name in enumerate(sorted(set(sheet.families.values())))}
    boot = Bootstrap(len(number))
    family = np.array([number[sheet.families[rows[0].task]] for rows in sheet.executions])

    def per(amounts: Floats | str, units: Floats, nothing: str) -> Figure:
        if isinstance(amounts, str) or not units[0]:
            return Figure.undefined(amounts if isinstance(amounts, str) else nothing)
        draws = ratio(boot.mass(family, amounts), units)
        return _with_interval(float(draws[0]), draws[1:], len(number))

    trials = trial_means(sheet.correctness, 0)
    resolved = boot.mass(
        np.array([number[sheet.families[task]] for task in trials], dtype=np.intp),
        np.array([complete(own) for own in trials.values()], dtype=np.float64),
    )
    found = {
        f"{name}_per_resolved_task": per(amounts, resolved, "No task was resolved.")
        for name in ("tokens", "cost")
        if (amounts := trial_amounts(sheet, name)) is not None
    }
    if (seconds := trial_amounts(sheet, "seconds")) is not None:
        found["median_seconds"] = _quantile(seconds, 0.5, len(number))
        found["p95_seconds"] = _quantile(seconds, 0.95, len(number))
    ran = boot.mass(family, np.ones(len(family)))
    return Costs(**found, counts={name: per(each, ran, "") for name, each in counts.items()})


def trial_amounts(sheet: Sheet, name: str) -> Floats | str | None:
    """The amount of each execution; None if the run has none; else why they cannot be used."""
    given = [{_amount(row, name) for row in rows} - {None} for rows in sheet.executions]
    if not any(given):
        return None
    if any(len(each) > 1 for each in given):
        return f"Rows of one trial give different {name}. Put the trial's total on each, or on one."
    if lacking := sum(not each for each in given):
        return f"The {name} of {lacking:,} of {len(given):,} trials are not recorded."
    return np.array([each.pop() for each in given], dtype=np.float64)


def mean_per_task(sheet: Sheet, name: str, tasks: Sequence[str]) -> float | None:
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


def _count_columns(sheet: Sheet, strata: Sequence[str]) -> dict[str, Floats]:
    """The other columns that hold one whole number for every trial, such as `tool_calls`."""
    found = {}
    for name in sorted(sheet.run.judgments[0].fields):
        if name in strata or name.lower().endswith(("id", "seed", "system", "candidate")):
            continue
        given = [{row.fields[name] for row in rows} - {""} for rows in sheet.executions]
        texts = [text for each in given if len(each) == 1 for text in each]
        if len(texts) == len(given) and all(t.isdecimal() and len(t) < 13 for t in texts):
            found[name] = np.array([int(text) for text in texts], dtype=np.float64)
    return found


def _with_interval(value: float, draws: Floats, families: int) -> Figure:
    if families < 5:
        return Figure(value=value, low=None, high=None, reason="Too few tasks for an interval.")
    return interval(value, draws)


def _quantile(amounts: Floats | str, share: float, families: int) -> Figure:
    """The interval is between order statistics, with each family counted once."""
    if isinstance(amounts, str):
        return Figure.undefined(amounts)
    reach = 1.96 * math.sqrt(share * (1 - share) / families)
    low, high = (
        float(np.quantile(amounts, at, method=way)) if 0 < at < 1 else None
        for at, way in ((share - reach, "lower"), (share + reach, "higher"))
    )
    reason = "Too few tasks for an interval." if None in (low, high) else None
    return Figure(value=float(np.quantile(amounts, share)), low=low, high=high, reason=reason)
