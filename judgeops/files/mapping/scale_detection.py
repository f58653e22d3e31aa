"""Infer the criterion of a file that has no `set.toml`, from the options and the answers."""

import math
import shlex
from collections.abc import Collection
from typing import Any

from judgeops import size_limits
from judgeops.errors import InputError, LimitError, listed, quoted
from judgeops.files.mapping.answer_columns import (
    Answers,
    are_means,
    check_no_answer_codes,
    unmapped,
)
from judgeops.files.mapping.answers import (
    binary_answer,
    holds_scores,
    is_unresolved,
    pairwise_answer,
    spelling,
)
from judgeops.files.mapping.columns import ColumnMapping
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import number_of
from judgeops.model.definition import Criterion
from judgeops.model.records import Origin
from judgeops.model.scales import SCALES, Binary, Nominal, Ordinal, Pairwise
from judgeops.validation import validated

_LONGEST_RATING = 11
"""The steps from 0 to 10. A longer range is taken for scores."""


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
    stated = _stated_scale(meant, options) or _detected_scale(meant, options)
    values = {spelling(value): value for value in stated.get("values", ())}
    stated["passing"] = [values.get(spelling(value), value) for value in options.passing]
    stated["question"] = options.question or SCALES[stated["scale"]].default_question
    return validated(Criterion, stated, "--scale, --values and --passing")


def scale_answers(mapping: ColumnMapping, answers: dict[str, Answers]) -> list[Answers]:
    """The answers from which a flat table's scale is inferred. Where people give whole ratings, a
    judge's 3.7 is a mean of such ratings, and is evidence for the grades 3 and 4."""
    options = mapping.options
    people = [unmapped(answers[column], options) for column in mapping.humans.values()]
    grades = [number_of(answer) for column in people for answer in column]
    if not any(map(holds_scores, people)) or not all(g is not None and g % 1 == 0 for g in grades):
        return list(answers.values())
    infers_grades = options.scale and SCALES[options.scale].ordered and not options.values
    columns = dict(answers)
    for column in mapping.judges.values():
        raw = unmapped(answers[column], options)
        if are_means(raw):
            columns[column] = {
                grade: origin
                for answer, origin in answers[column].items()
                for grade in (_grades_around(answer) if answer in raw else [answer])
            }
        elif infers_grades and any(0 < (number_of(answer) or 0) < 1 for answer in raw):
            raise next(iter(raw.values())).error(
                f"{quoted(column)} has scores up to 1, and people gave whole ratings. Leave out "
                "--scale, and give each column the score that passes, as --threshold COLUMN=NUMBER."
            )
    return list(columns.values())


def _grades_around(answer: str) -> list[str]:
    number = number_of(answer, decimal_comma=True)
    return [answer] if number is None else [str(math.floor(number)), str(math.ceil(number))]


def _stated_scale(columns: list[dict[str, Origin]], options: ReadOptions) -> dict[str, Any] | None:
    if options.values:
        numeric = all(number_of(value) is not None for value in options.values)
        default = Ordinal if numeric else Nominal
        return {"scale": options.scale or default.name, "values": options.values}
    if options.scale is None:
        return None if options.threshold is None else {"scale": Binary.name}
    scale = SCALES[options.scale]
    if scale.fixed_values:
        return {"scale": scale.name}
    answers = {spelling(answer): answer for column in columns for answer in sorted(column)}
    _check_size(answers, columns)
    if not scale.ordered:
        return {"scale": scale.name, "values": [answers[key] for key in sorted(answers)]}
    if not all(number_of(answer) is not None for answer in answers):
        raise InputError(f"Put the scale in order, lowest first: {_values_option(answers)}.")
    return {"scale": scale.name, "values": _steps(answers) or sorted(answers, key=float)}


def _detected_scale(columns: list[dict[str, Origin]], options: ReadOptions) -> dict[str, Any]:
    """A few invalid answers do not prevent detection, so that the parser can report their rows."""
    answers = {spelling(a): origin for column in columns[::-1] for a, origin in column.items()}
    used = [column for column in columns if column]
    steps = _steps(answers)
    if steps and len(steps) <= _LONGEST_RATING and all(map(holds_scores, used)):
        tops = [max(number_of(answer) or 0 for answer in column) for column in used]
        if options.passing or (len(answers) > 2 and len(used) > 1 and max(tops) - min(tops) <= 1):
            return {"scale": Ordinal.name, "values": steps}
        raise answers[max(answers, key=float)].error(
            f"the answers run from {steps[0]} to {steps[-1]}. Pass --scale ordinal if they are "
            "ratings on one scale, or give the lowest that passes with --threshold."
        )
    if any(map(pairwise_answer, answers)) and not any(map(binary_answer, answers)):
        return {"scale": Pairwise.name}
    numbers = [number_of(answer, decimal_comma=True) is not None for answer in answers]
    if not options.passing and (all(numbers) or any(map(binary_answer, answers))):
        return {"scale": Binary.name}
    _check_size(answers, columns)
    first = min(answers, key=lambda answer: answers[answer].row, default=None)
    if first is None:
        return {"scale": Binary.name}
    raise answers[first].error(
        f"{quoted(first)} is not pass or fail, and the answers are {listed(sorted(answers))}. Say "
        f"what each means, such as --map {shlex.quote(quoted(first)[1:-1] + '=pass')}, or state "
        f"the scale with {_values_option(answers)} and --passing."
    )


def _steps(answers: Collection[str]) -> list[str] | None:
    """Every whole number from the lowest answer to the highest, if all answers are whole."""
    numbers = [number_of(answer) for answer in answers]
    whole = [int(number) for number in numbers if number is not None and number.is_integer()]
    if not whole or len(whole) < len(numbers):
        return None
    if max(whole) - min(whole) >= size_limits.SCALE_VALUES:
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
