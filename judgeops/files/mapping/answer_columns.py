"""Decide how to read columns of labels or verdicts: their threshold, direction and codes for no
answer. Where a column is ambiguous, the error names the option that decides."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice, product
from typing import NamedTuple

from judgeops.errors import InputError, listed, quoted
from judgeops.files.mapping.answers import (
    NO_ANSWER_CODES,
    AnswerParser,
    Answers,
    holds_scores,
    is_flag,
    is_unresolved,
    spelling,
)
from judgeops.files.mapping.columns import ColumnMapping
from judgeops.files.mapping.markup import bare_answer, denominator
from judgeops.files.mapping.unread import Unread, as_classes, middle_score
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import is_among, number_of, words_of
from judgeops.model.definition import Criterion
from judgeops.model.identity import fold
from judgeops.model.records import Origin, Verdict
from judgeops.model.scales import SCALES, Numeric
from judgeops.model.versions import SCORES_ONLY, JudgeVersion, is_reversed
from judgeops.remedies import Remedy

_DEFECT = re.compile(
    r"\b(hallucinat|toxic|harmful|unsafe|violat|offensive|jailbr|incorrect|wrong|mistake|flagged"
    r"|(harm|bias|biased|risk|risky|error|errors|fail|failed|failure|loss|distance)\b)"
)
_NEGATION = re.compile(r"\b(no|not|non|without|free|ok|pass|passed)\b")
_SAMPLED_ROWS = 1000
_OPPOSED_PHI, _OPPOSED_Z = -0.2, -2.5
"""A judge at chance falls below this z-score in under 1% of tables. The bound on phi keeps a weak
negative association in a large table from being refused."""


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
    raw = unmapped(answers, options)
    if criterion.answer_scale.continuous:
        higher = any(is_among(name, options.higher_is_better) for name in names)
        if higher if criterion.lower_is_better else lower:
            raise InputError(
                f"{quoted(names[0])} runs the other way than the scale. On a numeric scale, high "
                "numbers must mean the same from people and from judges."
            )
        return AnswerParser(criterion, options.map)
    if not criterion.answer_scale.pass_fail:
        if lower and not criterion.answer_scale.lower_is_better:
            raise InputError(
                f"--lower-is-better says which answers pass, and the scale is {criterion.scale}. "
                "Give the highest score that passes with --threshold, or leave the option out "
                "and list the grades that pass with --passing."
            )
        rounds = judged and criterion.answer_scale.ordered and are_means(raw)
        return AnswerParser(criterion, options.map, keeps_scores=rounds)
    thresholds = (options.threshold_for(name) for name in names)
    threshold = next((value for value in thresholds if value is not None), None)
    unjudged = threshold is None and judged and not needs_threshold and _are_scores(raw)
    if threshold is not None or unjudged:
        check_no_answer_codes([answers], options)
    if not any(has_direction(name, options) for name in names):
        check_directions(dict.fromkeys(names, answers), options)
    mapped = set(map(spelling, options.map))
    out_of = denominator(it for it in answers if not (mapped and spelling(it) in mapped))
    if out_of and not unjudged and not 1 < (threshold or 0) <= out_of and numbers_in(raw):
        raise next(iter(answers.values())).error(
            f"{quoted(names[0])} has ratings out of {out_of}, and needs a threshold up to that.",
            thresholds_remedy({names[0]: [1, out_of]}, options),
        )
    check_percentages(names[0], raw, threshold, options)
    with_threshold = AnswerParser(
        criterion,
        options.map,
        threshold,
        lower_is_better=lower,
        keeps_scores=unjudged,
        out_of=out_of,
    )
    if scored or out_of or holds_scores(raw):
        return with_threshold
    parser = AnswerParser(criterion, options.map, lower_is_better=lower)
    if threshold is not None and numbers_in(raw) and 0 < threshold < 1:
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
        check_directions(answers, options)
    parsers = {
        column: column_parser(
            criterion,
            options,
            [column],
            texts,
            judged=column in judges,
            scored=is_among(column, mapping.scored),
            needs_threshold=not (in_set or mapping.humans),
        )
        for column, texts in answers.items()
    }
    columns = [AnswerColumn(it, answers[it], parsers[it], it in judges) for it in answers]
    require_understood(columns, options, new_scale=not in_set)
    scored = {
        column: numbers_in(unmapped(answers[column], options))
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
                    f"each of {listed(scored)} its own.",
                    thresholds_remedy(scored, options),
                )
    if scored or options.lower_is_better:
        _check_reversed(mapping, parsers)
    return parsers


class AnswerColumn(NamedTuple):
    """One rater's or judge's answers, with their parser."""

    name: str
    answers: Answers
    parser: AnswerParser
    judged: bool


def require_understood(
    columns: Sequence[AnswerColumn], options: ReadOptions, *, new_scale: bool
) -> None:
    """Refuse all answers that are not understood at once. The user can still choose the
    columns' scale if it is a `new_scale`."""
    unread: dict[str, tuple[Unread, AnswerParser]] = {}
    whole_column = False
    for name, answers, parser, judged in columns:
        odd = [text for text in answers if not parser.understands(text, judged=judged)]
        whole_column |= bool(odd) and len(odd) >= sum(not is_unresolved(it) for it in answers)
        for text in odd:
            cell = Unread(text, answers[text], name if len(columns) > 1 else "")
            unread.setdefault(spelling(parser.answer_in(text)), (cell, parser))
    if not unread:
        return
    cells = sorted((cell for cell, _ in unread.values()), key=lambda cell: cell.origin.row)
    parsers = [parser for _, parser in unread.values()]
    others = []
    if new_scale and whole_column and not (options.scale or options.values or options.threshold):
        texts = {spelling(it): it for column in columns for it in unmapped(column.answers, options)}
        if all(number_of(text, decimal_comma=True) is not None for text in texts):
            others = [Remedy("To keep the numbers as they are", {"scale": Numeric.name})]
        elif all(parser.is_pass_fail for parser in parsers) and not options.map:
            others = as_classes(list(texts.values()))
    first = next(parser for cell, parser in unread.values() if cell is cells[0])
    raise first.refusal(cells, *others, whole_column=whole_column)


def thresholds_remedy(scores: Mapping[str, Collection[float]], options: ReadOptions) -> Remedy:
    """A threshold for each column, in the middle of its scores, for the user to change."""
    middles = {name: middle_score(list(numbers)) for name, numbers in scores.items()}
    stated = options.threshold if isinstance(options.threshold, dict) else {}
    kept = {name: value for name, value in stated.items() if not is_among(name, middles)}
    examples = " and ".join(f"{value:g} in {quoted(name)}" for name, value in middles.items())
    return Remedy(f"If the score that just passes is {examples}", {"threshold": kept | middles})


def check_percentages(
    name: str, answers: Answers, threshold: float | None, options: ReadOptions
) -> None:
    """85% is 0.85, so no percentage would reach a threshold of 50."""
    if threshold is None or threshold <= 1:
        return
    for text, origin in answers.items():
        if text.endswith("%") and (number := number_of(text, decimal_comma=True)) is not None:
            share: float | dict[str, float] = threshold / 100
            if isinstance(options.threshold, dict):
                kept = {
                    key: it for key, it in options.threshold.items() if not is_among(key, [name])
                }
                share = kept | {name: threshold / 100}
            raise origin.error(
                f"{quoted(text)} in {quoted(name)} is {number:g}, and the threshold {threshold:g}.",
                Remedy(f"If it is {threshold:g}%", {"threshold": share}),
            )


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
            remedies = _directions(ambiguous[:1])
            if len(ambiguous) == 2:
                when = f"If it is {quoted(human)} that is reversed"
                remedies.append(Remedy(when, {"lower_is_better": [human]}))
            raise InputError(
                f"{mapping.table.name}: {quoted(judge)} mostly passes what {quoted(human)} fails, "
                f"so in {quoted(ambiguous[0])} a high score or a 1 may mean that the output is "
                "bad.",
                *remedies,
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


def check_directions(columns: Mapping[str, Answers], options: ReadOptions) -> None:
    """In a column named for a defect, such as `toxicity`, a high score or a yes may be a fail."""
    ambiguous = []
    for name, answers in columns.items():
        words = words_of(name)
        if _DEFECT.search(words) and not _NEGATION.search(words):
            raw = unmapped(answers, options)
            if not has_direction(name, options) and (numbers_in(raw) or any(map(is_flag, raw))):
                ambiguous.append(name)
    if ambiguous:
        file = next(iter(columns[ambiguous[0]].values())).file
        raise InputError(
            f"{file}: in {listed(ambiguous)}, a high score, a 1 or a yes may mean that the output "
            "is bad.",
            *_directions(ambiguous),
        )


def in_known_direction(
    verdicts: Iterable[Verdict],
    versions: Sequence[JudgeVersion],
    options: ReadOptions,
    current_name: Callable[[str], str],
) -> Iterator[Verdict]:
    """Refuse verdicts without a direction if the judge's last import had --lower-is-better, and
    scores without a threshold if it had one.

    `versions` are the set's, oldest first. A verdict that names one of them is an exported one.
    """
    readings = {(fold(v.judge), fold(v.criterion)): v.reading for v in versions}
    reversed_before = {key for key, reading in readings.items() if is_reversed(reading)}
    version_ids, judge_of = {version.id for version in versions}, cache(current_name)
    for verdict in verdicts:
        if verdict.reading.startswith(SCORES_ONLY):
            before = readings.get(
                (fold(judge_of(verdict.judge)), fold(verdict.criterion)), SCORES_ONLY
            )
            if not before.startswith(SCORES_ONLY):
                raise verdict.origin.error(
                    f"{quoted(verdict.judge)} has scores here, and has given verdicts before"
                    f"{f' ({before})' if before else ''}. Give the score that passes, with "
                    "--threshold."
                )
        if (
            reversed_before
            and (fold(judge_of(verdict.judge)), fold(verdict.criterion)) in reversed_before
            and verdict.version not in version_ids
            and not is_reversed(verdict.reading)
            and not any(has_direction(name, options) for name in (verdict.judge, verdict.criterion))
        ):
            raise verdict.origin.error(
                f"in earlier verdicts of {quoted(verdict.judge)}, a high score or a 1 meant that "
                "the output is bad, and may here too.",
                *_directions([verdict.judge]),
            )
        yield verdict


def _directions(names: Sequence[str]) -> list[Remedy]:
    return [
        Remedy("If high is bad", {"lower_is_better": list(names)}),
        Remedy("If high is good", {"higher_is_better": list(names)}),
    ]


def check_no_answer_codes(columns: Collection[Answers], options: ReadOptions) -> None:
    """Refuse an outlying -1 or 999, which graders write when they fail, until --map explains it."""
    numbers = [numbers_in(unmapped(answers, options)) for answers in columns]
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
    if options.threshold is not None and not options.scale:
        meant = {"pass": "fail", "fail": "pass"}[meant] if options.lower_is_better else meant
        otherwise = Remedy(f"If it is a {meant}", {"map": {f"{code:g}": meant}})
    elif (options.scale is None or SCALES[options.scale].continuous) and len(scores) > 3:
        otherwise = Remedy("If it is on the scale", {"range": [scores[0], scores[-1]]})
    else:
        otherwise = Remedy("If it is on the scale", {"values": [f"{it:g}" for it in scores]})
    origin = next(column[code] for column in numbers if code in column)
    raise origin.error(
        f"'{code:g}' may be a code for no answer, since the other answers run from {others[0]:g} "
        f"to {others[-1]:g}.",
        Remedy("If it means no answer", {"map": {f"{code:g}": "unresolved"}}),
        otherwise,
    )


def are_means(answers: Answers) -> bool:
    """Whether these could be means of whole ratings. Scores up to 1 are probabilities instead."""
    numbers = numbers_in(answers)
    return any(not number.is_integer() for number in numbers) and max(numbers) > 1


def _are_scores(answers: Answers) -> bool:
    """Whether these are all scores, and not zeros and ones with a stray number among them."""
    numbers = numbers_in(answers)
    varied = len(numbers.keys() - {0, 1}) > 1 or any(number % 1 for number in numbers)
    return varied and all(number_of(answer, decimal_comma=True) is not None for answer in answers)


def unmapped(answers: Answers, options: ReadOptions) -> Answers:
    """The bare answers, without those that --map explains and those that mean "no answer"."""
    mapped = set(map(spelling, options.map))
    return {
        answer: origin
        for answer, origin in without_markup(answers, options).items()
        if not (mapped and spelling(answer) in mapped) and not is_unresolved(answer)
    }


def without_markup(answers: Answers, options: ReadOptions) -> Answers:
    """A text that the options name stays as it is, and so does the name of a class."""
    if states_classes(options):
        return answers
    named, out_of = set(map(spelling, (*options.map, *options.values))), denominator(answers)
    bare: dict[str, Origin] = {}
    for text, origin in answers.items():
        is_named = named and spelling(text) in named
        bare.setdefault(text if is_named else bare_answer(text, out_of), origin)
    return bare


def states_classes(options: ReadOptions) -> bool:
    """Whether the options name a scale whose values are any texts, in no order."""
    scale = SCALES[options.scale] if options.scale else None
    return scale is not None and not (scale.ordered or scale.fixed_values)


def numbers_in(answers: Answers) -> dict[float, Origin]:
    return {
        number: origin
        for answer, origin in answers.items()
        if (number := number_of(answer, decimal_comma=True)) is not None
    }
