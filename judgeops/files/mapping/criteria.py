"""Decide which criterion a table answers, and infer the scale of a new one from its answers."""

import math
from collections.abc import Collection
from typing import Any

from judgeops import size_limits
from judgeops.errors import InputError, LimitError, listed, quoted
from judgeops.files.mapping.answer_columns import (
    are_means,
    check_directions,
    check_no_answer_codes,
    has_direction,
    numbers_in,
    states_classes,
    unmapped,
    without_markup,
)
from judgeops.files.mapping.answers import (
    Answers,
    binary_answer,
    comma_problem,
    has_ambiguous_comma,
    holds_scores,
    is_unresolved,
    pairwise_answer,
    spelling,
)
from judgeops.files.mapping.columns import ColumnMapping
from judgeops.files.mapping.markup import denominator
from judgeops.files.mapping.ranges import inferred_range
from judgeops.files.mapping.unread import middle_score
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import number_of
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.records import Origin
from judgeops.model.scales import SCALES, Binary, Nominal, Numeric, Ordinal, Pairwise
from judgeops.remedies import Remedy
from judgeops.validation import validated

_LONGEST_RATING = 11
"""The steps from 0 to 10. A longer range is taken for scores."""
_MOST_PERCENT = 100


def infer_criterion(columns: Collection[Answers], options: ReadOptions) -> Criterion:
    continuous = SCALES[options.scale].continuous if options.scale else options.states_numbers
    if not (options.values or options.range) and (continuous or options.threshold is None):
        check_no_answer_codes(columns, options)
    mapping = {spelling(written): meant for written, meant in options.map.items()}
    meant = [
        {
            answer: origin
            for written, origin in without_markup(column, options).items()
            if not is_unresolved(answer := mapping.get(spelling(written), written))
        }
        for column in columns
    ]
    for column, answers in zip(columns, meant, strict=True):  # `4/5` shows where the scale ends
        if answers and not states_classes(options) and (top := denominator(column)):
            answers.setdefault(str(top), next(iter(answers.values())))
    if continuous:
        stated = _numeric_scale(meant, options)
    elif options.states_numbers:
        raise InputError("--range and --pass-mark are for --scale numeric. Leave them out.")
    else:
        stated = _stated_scale(meant, options) or _detected_scale(meant, options)
    scale = SCALES[stated["scale"]]
    if options.lower_is_better and scale.ordered and not (scale.continuous or options.values):
        stated["values"] = stated["values"][::-1]
    values = {spelling(value): value for value in stated.get("values", ())}
    stated["passing"] = [values.get(spelling(value), value) for value in options.passing]
    stated["question"] = options.question or scale.default_question
    return validated(
        Criterion, stated, "--range" if "range" in stated else "--scale, --values and --passing"
    )


def table_criterion(
    mapping: ColumnMapping, answers: dict[str, Answers], known: SetDefinition | None
) -> tuple[str, Criterion]:
    """The `known` set's criterion and its name, unless the options name a new one."""
    name, columns = mapping.options.criterion, _scale_answers(mapping, answers)
    if known is None or not (name is None or name.casefold() in map(str.casefold, known.criteria)):
        criterion = infer_criterion(columns, mapping.options)
        scale = criterion.answer_scale
        if scale.continuous or (scale.lower_is_better and mapping.options.lower_is_better):
            _check_shared_direction(mapping, answers)
        return name or scale.default_criterion, criterion
    if answers and name is None and len(known.criteria) > 1:
        raise InputError(
            "Say which criterion the table answers, with --criterion. "
            f"The set has: {listed(known.criteria)}."
        )
    name = known.criterion_name(name) if answers else next(iter(known.criteria))
    criterion, options = known.criteria[name], mapping.options
    restated = (options.range, criterion.range), (options.pass_mark, criterion.pass_mark)
    if any(stated not in (None, stored) for stated, stored in restated):
        raise InputError(
            f"The criterion {quoted(name)} has its own scale. Leave out --range and --pass-mark, "
            "and state them in its set.toml, or name a new criterion with --criterion."
        )
    return name, criterion


def _check_shared_direction(mapping: ColumnMapping, answers: dict[str, Answers]) -> None:
    """An ordered scale runs one way for all columns: the way that people's answers do."""
    options, people = mapping.options, list(mapping.humans.values())
    if not (options.lower_is_better or options.higher_is_better):
        check_directions({name: answers[name] for name in people or answers}, options)
    elif options.lower_is_better and people and not any(has_direction(c, options) for c in people):
        raise InputError(
            "On a scale of numbers all columns run the same way.",
            Remedy(
                f"If low numbers are good in {quoted(people[0])} too",
                {"lower_is_better": people[:1]},
            ),
        )


def _scale_answers(mapping: ColumnMapping, answers: dict[str, Answers]) -> list[Answers]:
    """The answers from which a flat table's scale is inferred. Where people give whole ratings, a
    judge's 3.7 is a mean of such ratings, and is evidence for the grades 3 and 4."""
    options = mapping.options
    people = [unmapped(answers[column], options) for column in mapping.humans.values()]
    grades = [number_of(answer) for column in people for answer in column]
    whole = all(grade is not None and grade % 1 == 0 for grade in grades)
    if options.range or not whole or not any(map(holds_scores, people)):
        return list(answers.values())
    infers_grades = options.scale and SCALES[options.scale].ordered and not options.values
    columns = {column: dict(texts) for column, texts in answers.items()}
    for column in mapping.judges.values():
        raw = unmapped(answers[column], options)
        if are_means(raw):
            columns[column] = {}
            for answer, origin in without_markup(answers[column], options).items():
                mean = number_of(answer, decimal_comma=True) if answer in raw else None
                around = [answer] if mean is None else [math.floor(mean), math.ceil(mean)]
                columns[column] |= dict.fromkeys(map(str, around), origin)
        elif infers_grades and any(0 < (number_of(answer) or 0) < 1 for answer in raw):
            raise next(iter(raw.values())).error(
                f"{quoted(column)} has scores up to 1, and people gave whole ratings. Leave out "
                "--scale, and give each column the score that passes, as --threshold COLUMN=NUMBER."
            )
    return list(columns.values())


def _numeric_scale(columns: list[dict[str, Origin]], options: ReadOptions) -> dict[str, Any]:
    """A single --threshold is the pass mark."""
    if options.values or options.passing:
        raise InputError(
            "These answers are numbers in a range, and not grades. Leave out --values and "
            "--passing, and give the worst number that passes with --pass-mark."
        )
    numbers = [column for column in map(numbers_in, columns) if column]
    if not (options.range or numbers):
        raise InputError("Give the lowest and the highest number, such as --range 0,10.")
    if not options.range and max(abs(n) for column in numbers for n in column) > _MOST_PERCENT:
        # Read as 1.25, an answer of 1,250 would leave a range that seems to rule out thousands.
        for answer, origin in (cell for column in columns for cell in column.items()):
            if has_ambiguous_comma(answer):
                raise origin.error(f"{comma_problem(answer)} Or give --range.")
    threshold = None if isinstance(options.threshold, dict) else options.threshold
    return {
        "scale": Numeric.name,
        "range": options.range or inferred_range(numbers),
        "lower_is_better": bool(options.lower_is_better) or None,
        "pass_mark": threshold if options.pass_mark is None else options.pass_mark,
    }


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
    if scale.ordered:
        answers = {key: answers[key] for key in _without_stray_words(answers)}
    else:
        return {"scale": scale.name, "values": [answers[key] for key in sorted(answers)]}
    if not all(number_of(answer) is not None for answer in answers):
        raise InputError(
            f"The answers are {listed(sorted(answers), most=32)}, and their order is not known.",
            Remedy("Put the scale in order, lowest first", {"values": None}),
        )
    return {"scale": scale.name, "values": _steps(answers) or sorted(answers, key=float)}


def _detected_scale(columns: list[dict[str, Origin]], options: ReadOptions) -> dict[str, Any]:
    """A few invalid answers do not prevent detection, so that the parser can report their rows."""
    answers = {spelling(a): origin for column in columns[::-1] for a, origin in column.items()}
    used = [column for column in columns if column]
    grades = _without_stray_words(answers)
    steps = _steps(grades)
    if steps and len(steps) <= _LONGEST_RATING and all(map(holds_scores, used)):
        tops = [max(number_of(answer) or 0 for answer in column) for column in used]
        if options.passing or (len(steps) > 2 and len(used) > 1 and max(tops) - min(tops) <= 1):
            return {"scale": Ordinal.name, "values": steps}
        threshold = middle_score(list(map(float, steps)))
        side = "less" if options.lower_is_better else "more"
        raise answers[max(grades, key=float)].error(
            f"the answers run from {steps[0]} to {steps[-1]}.",
            Remedy("If they are ratings on one scale", {"scale": Ordinal.name}),
            Remedy(f"If scores of {threshold:g} or {side} pass", {"threshold": threshold}),
        )
    if any(map(pairwise_answer, answers)) and not any(map(binary_answer, answers)):
        return {"scale": Pairwise.name}
    numbers = [number_of(answer, decimal_comma=True) is not None for answer in answers]
    scores = [numbers_in(column) for column in used]
    has_decimals = any(number % 1 for column in scores for number in column)
    if len(used) > 1 and min(map(len, scores)) > 2 and (has_decimals or all(numbers)):
        return _numeric_scale(used, options)
    if not answers or (not options.passing and (all(numbers) or any(map(binary_answer, answers)))):
        return {"scale": Binary.name}
    _check_size(answers, columns)
    if not options.passing:  # the answers are then refused together, with the ways to read them
        return {"scale": Binary.name}
    raise min(answers.values()).error(
        f"the answers are {listed(sorted(answers), most=32)}, and no scale is stated.",
        Remedy("If they are classes", {"scale": Nominal.name}),
        Remedy("If they are grades, lowest first", {"scale": Ordinal.name, "values": None}),
    )


def _without_stray_words(answers: Collection[str]) -> Collection[str]:
    """A word such as `parse error` among twice as many numbers is no grade. It is left off the
    scale, so that the parser names its cell."""
    numbers = [answer for answer in answers if number_of(answer) is not None]
    return numbers if len(numbers) > 2 * (len(answers) - len(numbers)) else answers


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
            "name the right columns. For scores, pass --scale numeric, or turn them into pass "
            "and fail with --threshold."
        )
