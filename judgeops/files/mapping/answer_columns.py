"""Decide how to read columns of labels or verdicts: their scale, threshold, direction and codes for
no answer. Where a column is ambiguous, the error names the option that decides."""

import math
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice, product
from typing import Any

from judgeops import size_limits
from judgeops.errors import InputError, LimitError, listed, quoted
from judgeops.files.mapping.answers import (
    NO_ANSWER_CODES,
    SCORES_ONLY,
    AnswerParser,
    Answers,
    binary_answer,
    holds_scores,
    is_flag,
    is_unresolved,
    pairwise_answer,
    spelling,
)
from judgeops.files.mapping.columns import ColumnMapping
from judgeops.files.mapping.ranges import inferred_range
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import is_among, number_of, words_of
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.identity import fold
from judgeops.model.records import Origin, Verdict
from judgeops.model.scales import SCALES, Binary, Nominal, Numeric, Ordinal, Pairwise
from judgeops.model.versions import JudgeVersion, is_reversed
from judgeops.validation import validated

_DEFECT = re.compile(
    r"\b(hallucinat|toxic|harmful|unsafe|violat|offensive|jailbr|incorrect|wrong|mistake|flagged"
    r"|(harm|bias|biased|risk|risky|error|errors|fail|failed|failure|loss|distance)\b)"
)
_NEGATION = re.compile(r"\b(no|not|non|without|free|ok|pass|passed)\b")
_SAMPLED_ROWS = 1000
_OPPOSED_PHI, _OPPOSED_Z = -0.2, -2.5
"""A judge at chance falls below this z-score in under 1% of tables. The bound on phi keeps a weak
negative association in a large table from being refused."""
_LONGEST_RATING = 11
"""The steps from 0 to 10. A longer range is taken for scores."""


def column_parser(
    criterion: Criterion,
    options: ReadOptions,
    names: Sequence[str],
    answers: Answers,
    *,
    judged: bool = False,
    scored: bool = False,
    needs_threshold: bool = True,
) -> AnswerParser:
    """The parser of one rater's or judge's answers, which the options may call by any of `names`.

    `judged` marks a judge's answers. With `scored`, the threshold applies even to zeros and ones.
    Unless it `needs_threshold`, a judge's column of scores is kept as that, without verdicts.
    """
    lower = any(is_among(name, options.lower_is_better) for name in names)
    raw = _unmapped(answers, options)
    if criterion.answer_scale.continuous:
        higher = any(is_among(name, options.higher_is_better) for name in names)
        if higher if criterion.lower_is_better else lower:
            raise InputError(
                f"{quoted(names[0])} runs the other way than the scale. On a numeric scale, high "
                "numbers must mean the same from people and from judges."
            )
        return AnswerParser(criterion, options.map)
    if not criterion.answer_scale.pass_fail:
        if lower:
            raise InputError(
                f"--lower-is-better says which answers pass, and the scale is {criterion.scale}. "
                "Give the highest score that passes with --threshold, or leave the option out "
                "and list the grades that pass with --passing."
            )
        rounds = judged and criterion.answer_scale.ordered and _are_means(raw)
        return AnswerParser(criterion, options.map, keeps_scores=rounds)
    thresholds = (options.threshold_for(name) for name in names)
    threshold = next((value for value in thresholds if value is not None), None)
    unjudged = threshold is None and judged and not needs_threshold and _are_scores(raw)
    if threshold is not None or unjudged:
        _check_no_answer_codes([answers], options)
    if not any(has_direction(name, options) for name in names):
        _check_directions(dict.fromkeys(names, answers), options)
    with_threshold = AnswerParser(
        criterion, options.map, threshold, lower_is_better=lower, keeps_scores=unjudged
    )
    if scored or holds_scores(raw):
        return with_threshold
    parser = AnswerParser(criterion, options.map, lower_is_better=lower)
    if threshold is not None and _numbers(raw) and 0 < threshold < 1:
        # One day's scores may all be 0 or 1. They come from the same judge version as the rest.
        parser.reading = with_threshold.reading
    return parser


def table_parsers(
    mapping: ColumnMapping, answers: dict[str, Answers], criterion: Criterion, *, in_set: bool
) -> dict[str, AnswerParser]:
    """The parser of each of a flat table's columns of answers, which may join a set's criterion."""
    options, judges = mapping.options, mapping.judges.values()
    if (
        options.threshold not in (None, criterion.pass_mark)
        and not criterion.answer_scale.pass_fail
    ):
        raise InputError(
            f"--threshold makes answers pass or fail, and the scale is {criterion.scale}. "
            "Leave out one of them."
        )
    require_named(options, answers)
    if criterion.answer_scale.pass_fail:
        _check_directions(answers, options)
    parsers = {
        column: column_parser(
            criterion,
            options,
            [column],
            texts,
            judged=column in judges,
            needs_threshold=not (in_set or mapping.humans),
        )
        for column, texts in answers.items()
    }
    scored = {
        column: _numbers(_unmapped(answers[column], options))
        for column, parser in parsers.items()
        if parser.threshold is not None
    }
    if isinstance(threshold := options.threshold, float) and len(scored) > 1:
        # Columns on different ranges, such as 1 to 5 and 0 to 1, cannot share a threshold.
        for column, scores in scored.items():
            if not min(scores) < threshold <= max(scores):
                raise InputError(
                    f"{mapping.table.name}: {quoted(column)} runs from {min(scores):g} to "
                    f"{max(scores):g}, so the threshold {threshold:g} does not divide it. Give "
                    f"each of {listed(scored)} its own, as --threshold COLUMN=NUMBER."
                )
    if scored or options.lower_is_better:
        _check_reversed(mapping, parsers)
    return parsers


def _check_reversed(mapping: ColumnMapping, parsers: dict[str, AnswerParser]) -> None:
    """If a judge mostly passes what people fail, one of the two columns is probably reversed."""
    options = mapping.options
    rows = [
        {name: parser.verdict(row.value(name), row.origin) for name, parser in parsers.items()}
        for row in islice(mapping.table, _SAMPLED_ROWS)
    ]
    for human, judge in product(mapping.humans.values(), mapping.judges.values()):
        if any(is_among(column, options.higher_is_better) for column in (human, judge)):
            continue
        ambiguous = [column for column in (judge, human) if not has_direction(column, options)]
        if ambiguous and _is_opposed(Counter((row[human], row[judge]) for row in rows)):
            advice = _direction_advice(ambiguous[:1])
            if len(ambiguous) == 2:
                advice += f" If it is {quoted(human)} that is reversed, name that."
            raise InputError(
                f"{mapping.table.name}: {quoted(judge)} mostly passes what {quoted(human)} fails, "
                f"so in {quoted(ambiguous[0])} a high score or a 1 may mean that the output is "
                f"bad. {advice}"
            )


def _is_opposed(counts: Counter[tuple[str | None, str | None]]) -> bool:
    """Whether the phi coefficient of labels and verdicts is clearly negative. Without association,
    phi times the square root of n is about standard normal."""
    a, b, c, d = (counts[x, y] for x in ("pass", "fail") for y in ("pass", "fail"))
    spread = math.sqrt((a + b) * (c + d) * (a + c) * (b + d))
    phi = (a * d - b * c) / spread if spread else 0
    return phi < _OPPOSED_PHI and phi * math.sqrt(a + b + c + d) < _OPPOSED_Z


def require_named(options: ReadOptions, names: Collection[str]) -> None:
    """Refuse a direction for an unknown name, since a typo would leave its column reversed."""
    for name in (*options.lower_is_better, *options.higher_is_better):
        if not is_among(name, names):
            raise InputError(
                f"No labels or verdicts are called {quoted(name)}, so they cannot be given a "
                f"direction. There are: {listed(names)}."
            )


def has_direction(name: str, options: ReadOptions) -> bool:
    return is_among(name, (*options.lower_is_better, *options.higher_is_better))


def _check_directions(columns: Mapping[str, Answers], options: ReadOptions) -> None:
    """In a column named for a defect, such as `toxicity`, a high score or a yes may be a fail."""
    ambiguous = []
    for name, answers in columns.items():
        words = words_of(name)
        if _DEFECT.search(words) and not _NEGATION.search(words):
            raw = _unmapped(answers, options)
            if not has_direction(name, options) and (_numbers(raw) or any(map(is_flag, raw))):
                ambiguous.append(name)
    if ambiguous:
        file = next(iter(columns[ambiguous[0]].values())).file
        raise InputError(
            f"{file}: in {listed(ambiguous)}, a high score, a 1 or a yes may mean that the output "
            f"is bad. {_direction_advice(ambiguous)}"
        )


def in_known_direction(
    verdicts: Iterable[Verdict], versions: Sequence[JudgeVersion], options: ReadOptions
) -> Iterator[Verdict]:
    """Refuse verdicts without a direction if the judge's last import had --lower-is-better, and
    scores without a threshold if it had one.

    `versions` are the set's, oldest first. A verdict that names one of them is an exported one.
    """
    readings = {(fold(v.judge), fold(v.criterion)): v.reading for v in versions}
    reversed_before = {key for key, reading in readings.items() if is_reversed(reading)}
    version_ids = {version.id for version in versions}
    for verdict in verdicts:
        if verdict.reading.startswith(SCORES_ONLY):
            before = readings.get((fold(verdict.judge), fold(verdict.criterion)), SCORES_ONLY)
            if not before.startswith(SCORES_ONLY):
                raise verdict.origin.error(
                    f"{quoted(verdict.judge)} has scores here, and has given verdicts before"
                    f"{f' ({before})' if before else ''}. Give the score that passes, with "
                    "--threshold."
                )
        if (
            reversed_before
            and (fold(verdict.judge), fold(verdict.criterion)) in reversed_before
            and verdict.version not in version_ids
            and not is_reversed(verdict.reading)
            and not any(has_direction(name, options) for name in (verdict.judge, verdict.criterion))
        ):
            raise verdict.origin.error(
                f"in earlier verdicts of {quoted(verdict.judge)}, a high score or a 1 meant that "
                f"the output is bad, and may here too. {_direction_advice([verdict.judge])}"
            )
        yield verdict


def _direction_advice(names: Sequence[str]) -> str:
    lower, higher = (
        " ".join(f"--{word}-is-better {shlex.quote(name)}" for name in names)
        for word in ("lower", "higher")
    )
    return f"If it does, pass {lower}. If it means good, pass {higher}."


def _check_no_answer_codes(columns: Collection[Answers], options: ReadOptions) -> None:
    """Refuse an outlying -1 or 999, which graders write when they fail, until --map explains it."""
    numbers = [_numbers(_unmapped(answers, options)) for answers in columns]
    scores = sorted({number for column in numbers for number in column})
    if len(scores) < 2:
        return
    shared_scale = len(numbers) > 1 and scores[-1] == 1 and all(-1 in column for column in numbers)
    if scores[0] in NO_ANSWER_CODES and scores[0] < 0 <= scores[1] and not shared_scale:
        code, others, meant = scores[0], scores[1:], "fail"
    elif scores[-1] in NO_ANSWER_CODES and scores[-1] > 9 * abs(scores[-2]):
        code, others, meant = scores[-1], scores[:-1], "pass"
    else:
        return
    if options.threshold is None or options.scale:
        alternative = "state the whole scale with --values or --range"
    else:
        alternative = f"say what it means, such as --map={code:g}={meant}"
    origin = next(column[code] for column in numbers if code in column)
    raise origin.error(
        f"'{code:g}' may be a code for no answer, since the other answers run from {others[0]:g} "
        f"to {others[-1]:g}. If it is, pass --map={code:g}=unresolved. If not, {alternative}."
    )


def _are_means(answers: Answers) -> bool:
    """Whether these could be means of whole ratings. Scores up to 1 are probabilities instead."""
    numbers = _numbers(answers)
    return any(not number.is_integer() for number in numbers) and max(numbers) > 1


def _are_scores(answers: Answers) -> bool:
    """Whether these are all scores, and not zeros and ones with a stray number among them."""
    numbers = _numbers(answers)
    varied = len(numbers.keys() - {0, 1}) > 1 or any(number % 1 for number in numbers)
    return varied and all(number_of(answer, decimal_comma=True) is not None for answer in answers)


def _unmapped(answers: Answers, options: ReadOptions) -> Answers:
    """The answers, without those that --map explains and those that mean "no answer"."""
    mapped = set(map(spelling, options.map))
    return {
        answer: origin
        for answer, origin in answers.items()
        if spelling(answer) not in mapped and not is_unresolved(answer)
    }


def _numbers(answers: Answers) -> dict[float, Origin]:
    return {
        number: origin
        for answer, origin in answers.items()
        if (number := number_of(answer, decimal_comma=True)) is not None
    }


def infer_criterion(columns: Collection[Answers], options: ReadOptions) -> Criterion:
    continuous = SCALES[options.scale].continuous if options.scale else options.states_numbers
    if not (options.values or options.range) and (continuous or options.threshold is None):
        _check_no_answer_codes(columns, options)
    mapping = {spelling(written): meant for written, meant in options.map.items()}
    meant = [
        {
            answer: origin
            for written, origin in column.items()
            if not is_unresolved(answer := mapping.get(spelling(written), written))
        }
        for column in columns
    ]
    if continuous:
        stated = _numeric_scale(meant, options)
    elif options.states_numbers:
        raise InputError("--range and --pass-mark are for --scale numeric. Leave them out.")
    else:
        stated = _stated_scale(meant, options) or _detected_scale(meant, options)
    values = {spelling(value): value for value in stated.get("values", ())}
    stated["passing"] = [values.get(spelling(value), value) for value in options.passing]
    stated["question"] = options.question or SCALES[stated["scale"]].default_question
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
        if criterion.answer_scale.continuous:
            _check_shared_direction(mapping, answers)
        return name or criterion.answer_scale.default_criterion, criterion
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
    """A numeric scale runs one way for all columns: the way that people's answers do."""
    options, people = mapping.options, list(mapping.humans.values())
    if not (options.lower_is_better or options.higher_is_better):
        _check_directions({name: answers[name] for name in people or answers}, options)
    elif options.lower_is_better and people and not any(has_direction(c, options) for c in people):
        raise InputError(
            f"On a numeric scale all columns run the same way. If low numbers are good in "
            f"{quoted(people[0])} too, pass --lower-is-better {shlex.quote(people[0])}."
        )


def _scale_answers(mapping: ColumnMapping, answers: dict[str, Answers]) -> list[Answers]:
    """The answers from which a flat table's scale is inferred. Where people give whole ratings, a
    judge's 3.7 is a mean of such ratings, and is evidence for the grades 3 and 4."""
    options = mapping.options
    people = [_unmapped(answers[column], options) for column in mapping.humans.values()]
    grades = [number_of(answer) for column in people for answer in column]
    whole = all(grade is not None and grade % 1 == 0 for grade in grades)
    if options.range or not whole or not any(map(holds_scores, people)):
        return list(answers.values())
    infers_grades = options.scale and SCALES[options.scale].ordered and not options.values
    columns = {column: dict(texts) for column, texts in answers.items()}
    for column in mapping.judges.values():
        raw = _unmapped(answers[column], options)
        if _are_means(raw):
            columns[column] = {}
            for answer, origin in answers[column].items():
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
    numbers = [column for column in map(_numbers, columns) if column]
    if not (options.range or numbers):
        raise InputError("Give the lowest and the highest number, such as --range 0,10.")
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
    scores = [_numbers(column) for column in used]
    has_decimals = any(number % 1 for column in scores for number in column)
    if len(used) > 1 and min(map(len, scores)) > 2 and (has_decimals or all(numbers)):
        return _numeric_scale(used, options)
    if not answers or (not options.passing and (all(numbers) or any(map(binary_answer, answers)))):
        return {"scale": Binary.name}
    _check_size(answers, columns)
    first = min(answers, key=lambda answer: answers[answer].row)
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
            "name the right columns. For scores, pass --scale numeric, or turn them into pass "
            "and fail with --threshold."
        )


def _values_option(answers: Collection[str]) -> str:
    return f"--values {shlex.quote(','.join(quoted(answer)[1:-1] for answer in sorted(answers)))}"
