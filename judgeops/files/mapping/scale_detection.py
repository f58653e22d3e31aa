"""The criterion of a file that has no `set.toml`: as the options state it, or as is certain."""

import shlex
from collections.abc import Collection
from typing import Any

from judgeops import size_limits
from judgeops.errors import InputError, LimitError, listed, quoted
from judgeops.files.mapping.answers import (
    binary_answer,
    holds_scores,
    is_unresolved,
    pairwise_answer,
    spelling,
)
from judgeops.files.mapping.thresholds import Answers, check_no_answer_codes
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import number_of
from judgeops.model.definition import FIXED_VALUES, Criterion
from judgeops.model.records import Origin
from judgeops.validation import validated

_LONGEST_RATING = 11
_QUESTIONS = {"binary": "Does the output pass?", "pairwise": "Which output is better?"}


def infer_criterion(columns: Collection[Answers], options: ReadOptions) -> Criterion:
    if not options.values and options.threshold is None:
        check_no_answer_codes(columns, options)
    mapping = {spelling(written): meant for written, meant in options.map.items()}
    meant = [
        {
            answer: origin
            for written, origin in column.items()
            if not is_unresolved(answer := mapping.get(spelling(written), written))
        }
        for column in columns
    ]
    stated = _stated_scale(meant, options) or _certain_scale(meant, options)
    values = {spelling(value): value for value in stated.get("values", ())}
    stated["passing"] = [values.get(spelling(value), value) for value in options.passing]
    stated["question"] = options.question or _QUESTIONS.get(stated["scale"], "How is the output?")
    return validated(Criterion, stated, "--scale, --values and --passing")


def _stated_scale(columns: list[dict[str, Origin]], options: ReadOptions) -> dict[str, Any] | None:
    if options.values:
        numeric = all(number_of(value) is not None for value in options.values)
        scale = options.scale or ("ordinal" if numeric else "nominal")
        return {"scale": scale, "values": options.values}
    if options.scale in FIXED_VALUES or (options.scale is None and options.threshold is not None):
        return {"scale": options.scale or "binary"}
    if options.scale is None:
        return None
    answers = {spelling(answer): answer for column in columns for answer in sorted(column)}
    _check_size(answers, columns)
    if options.scale == "nominal":
        return {"scale": "nominal", "values": [answers[key] for key in sorted(answers)]}
    if not all(number_of(answer) is not None for answer in answers):
        raise InputError(f"Put the scale in order, lowest first: {_values_option(answers)}.")
    return {"scale": "ordinal", "values": _steps(answers) or sorted(answers, key=float)}


def _certain_scale(columns: list[dict[str, Origin]], options: ReadOptions) -> dict[str, Any]:
    """A scale with stray answers is still named, so that the parser can point at the stray."""
    answers = {spelling(a): origin for column in columns[::-1] for a, origin in column.items()}
    used = [column for column in columns if column]
    steps = _steps(answers)
    if steps and len(steps) <= _LONGEST_RATING and all(map(holds_scores, used)):
        tops = [max(number_of(answer) or 0 for answer in column) for column in used]
        if options.passing or (len(answers) > 2 and len(used) > 1 and max(tops) - min(tops) <= 1):
            return {"scale": "ordinal", "values": steps}
        raise answers[max(answers, key=float)].error(
            f"the answers run from {steps[0]} to {steps[-1]}. Pass --scale ordinal if they are "
            "ratings on one scale, or give the lowest that passes with --threshold."
        )
    if any(map(pairwise_answer, answers)) and not any(map(binary_answer, answers)):
        return {"scale": "pairwise"}
    numbers = [number_of(answer, decimal_comma=True) is not None for answer in answers]
    if not options.passing and (all(numbers) or any(map(binary_answer, answers))):
        return {"scale": "binary"}
    _check_size(answers, columns)
    first = min(answers, key=lambda answer: answers[answer].row, default=None)
    if first is None:
        return {"scale": "binary"}
    raise answers[first].error(
        f"{quoted(first)} is not pass or fail, and the answers are {listed(sorted(answers))}. Say "
        f"what each means, such as --map {shlex.quote(quoted(first)[1:-1] + '=pass')}, or state "
        f"the scale with {_values_option(answers)} and --passing."
    )


def _steps(answers: Collection[str]) -> list[str] | None:
    """Every whole number from the lowest answer to the highest, if all answers are whole."""
    numbers = [number_of(answer) for answer in answers]
    whole = [int(number) for number in numbers if number is not None and number.is_integer()]
    if (
        not whole
        or len(whole) < len(numbers)
        or max(whole) - min(whole) >= size_limits.SCALE_VALUES
    ):
        return None
    return [str(step) for step in range(min(whole), max(whole) + 1)]


def _check_size(answers: Collection[str], columns: list[dict[str, Origin]]) -> None:
    if len(answers) > size_limits.SCALE_VALUES:
        answer, origin = next(iter(max(columns, key=len).items()))
        raise LimitError(
            f"{origin}: {quoted(answer)} is one of {len(answers):,} different answers, and the "
            f"limit for a scale is {size_limits.SCALE_VALUES}. Check that --human and --judge "
            "name the right columns, and turn scores into pass and fail with --threshold."
        )


def _values_option(answers: Collection[str]) -> str:
    return f"--values {shlex.quote(','.join(quoted(answer)[1:-1] for answer in sorted(answers)))}"
