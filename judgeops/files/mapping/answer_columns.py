"""A flat table's columns of labels and verdicts, read against each other."""

import math
from collections import Counter
from itertools import islice, product

from judgeops.errors import InputError, listed, quoted
from judgeops.files.mapping.answers import AnswerParser, holds_scores
from judgeops.files.mapping.columns import Roles
from judgeops.files.mapping.thresholds import (
    Answers,
    are_means,
    check_directions,
    column_parser,
    direction_advice,
    has_direction,
    require_named,
    unmapped,
)
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import column_key, number_of
from judgeops.files.table.reading import Table
from judgeops.model.definition import Criterion

Tally = Counter[tuple[str | None, str | None]]
"""How often each label meets each verdict."""

_SAMPLED_ROWS = 1000


def scale_answers(answers: dict[str, Answers], roles: Roles, options: ReadOptions) -> list[Answers]:
    """The answers that the scale is inferred from. Where people give whole ratings, a judge's
    decimals are means of such ratings, and no grades of their own."""
    people = [unmapped(answers[column], options) for column in roles.humans.values()]
    grades = [number_of(answer) for column in people for answer in column]
    if not any(map(holds_scores, people)) or not all(g is not None and g % 1 == 0 for g in grades):
        return list(answers.values())
    columns = dict(answers)
    for column in roles.judges.values():
        plain = unmapped(answers[column], options)
        if are_means(plain):
            columns[column] = {
                step: origin
                for answer, origin in answers[column].items()
                for step in (_steps_around(answer) if answer in plain else [answer])
            }
        elif options.scale == "ordinal" and not options.values and _are_fractions(plain):
            raise next(iter(plain.values())).error(
                f"{quoted(column)} has scores up to 1, and people gave whole ratings. Leave out "
                "--scale, and give each column the score that passes, as --threshold COLUMN=NUMBER."
            )
    return list(columns.values())


def _steps_around(answer: str) -> list[str]:
    number = number_of(answer, decimal_comma=True)
    return [answer] if number is None else [str(math.floor(number)), str(math.ceil(number))]


def _are_fractions(answers: Answers) -> bool:
    return any(0 < (number_of(answer) or 0) < 1 for answer in answers)


def table_parsers(
    table: Table,
    roles: Roles,
    answers: dict[str, Answers],
    criterion: Criterion,
    options: ReadOptions,
) -> dict[str, AnswerParser]:
    if options.threshold is not None and criterion.scale != "binary":
        raise InputError(
            f"--threshold makes answers pass or fail, and the scale is {criterion.scale}. "
            "Leave out one of them."
        )
    require_named(options, answers)
    if criterion.scale == "binary":
        check_directions(answers, options)
    parsers = {
        column: column_parser(
            criterion, options, [column], answers[column], judged=column in roles.judges.values()
        )
        for column in answers
    }
    scored = {
        column: unmapped(answers[column], options)
        for column, parser in parsers.items()
        if parser.threshold is not None
    }
    if isinstance(options.threshold, float) and len(scored) > 1:
        _check_shared_threshold(table, scored, options.threshold)
    if scored or options.lower_is_better:
        _check_reversed(table, roles, parsers, options)
    return parsers


def _check_reversed(
    table: Table, roles: Roles, parsers: dict[str, AnswerParser], options: ReadOptions
) -> None:
    """A judge that clearly passes what people fail is likelier to be misread than that bad."""
    pairs = list(product(roles.humans.values(), roles.judges.values()))
    tallies: dict[tuple[str, str], Tally] = {pair: Counter() for pair in pairs}
    for row in islice(table, _SAMPLED_ROWS):
        answers = {c: parser.verdict(row.value(c), row.origin) for c, parser in parsers.items()}
        for human, judge in pairs:
            tallies[human, judge][answers[human], answers[judge]] += 1
    confirmed = set(map(column_key, options.higher_is_better))
    for (human, judge), tally in tallies.items():
        doubtful = [column for column in (judge, human) if not has_direction(column, options)]
        if doubtful and _is_opposed(tally) and not confirmed & {*map(column_key, (human, judge))}:
            other = (
                f" If it is {quoted(human)} that is reversed, name that." if doubtful[1:] else ""
            )
            raise InputError(
                f"{table.name}: {quoted(judge)} mostly passes what {quoted(human)} fails, so in "
                f"{quoted(doubtful[0])} a high score or a 1 may mean that the output is bad. "
                f"{direction_advice(doubtful[:1])}{other}"
            )


def _is_opposed(tally: Tally) -> bool:
    """Whether the phi coefficient of the 2 x 2 table is below -0.2, and significantly below 0.
    Without association, phi times the square root of n is about standard normal."""
    a, b, c, d = (tally[x, y] for x in ("pass", "fail") for y in ("pass", "fail"))
    spread = math.sqrt((a + b) * (c + d) * (a + c) * (b + d))
    phi = (a * d - b * c) / spread if spread else 0
    return phi < -0.2 and phi * math.sqrt(a + b + c + d) < -2.5


def _check_shared_threshold(table: Table, scored: dict[str, Answers], threshold: float) -> None:
    """Columns on different ranges, such as 1 to 5 and 0 to 1, cannot share a threshold."""
    for column, answers in scored.items():
        scores = [s for a in answers if (s := number_of(a, decimal_comma=True)) is not None]
        if not min(scores) < threshold <= max(scores):
            raise InputError(
                f"{table.name}: {quoted(column)} runs from {min(scores):g} to {max(scores):g}, so "
                f"the threshold {threshold:g} does not divide it. Give each of {listed(scored)} "
                "its own, as --threshold COLUMN=NUMBER."
            )
