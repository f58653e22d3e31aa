"""How one column's answers are read: its threshold, its direction and its codes for no answer.

Where a column has two readings, the error names the option that decides.
"""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from judgeops.errors import InputError, listed, quoted
from judgeops.files.mapping.answers import (
    NO_ANSWER_CODES,
    AnswerParser,
    holds_scores,
    is_flag,
    is_reversed,
    is_unresolved,
    spelling,
)
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import column_key, number_of, words_of
from judgeops.model.definition import Criterion
from judgeops.model.identity import fold
from judgeops.model.records import Origin, Verdict
from judgeops.model.versions import JudgeVersion

Answers = Mapping[str, Origin]
"""A column's different answers, each with the row in which it first stands."""

_DEFECT = re.compile(
    r"\b(hallucinat|toxic|harmful|unsafe|violat|offensive|jailbr|incorrect|wrong|mistake|flagged"
    r"|(harm|bias|biased|risk|risky|error|errors|fail|failed|failure|loss|distance)\b)"
)
_NEGATION = re.compile(r"\b(no|not|non|without|free|ok|pass|passed)\b")


def column_parser(
    criterion: Criterion,
    options: ReadOptions,
    names: Sequence[str],
    answers: Answers,
    *,
    judged: bool = False,
    scored: bool = False,
) -> AnswerParser:
    """The parser of one rater's or judge's answers, which the options may call by any of `names`.

    `judged` says that they are a judge's. With `scored`, the threshold applies whatever they are.
    """
    lower = any(_is_among(name, options.lower_is_better) for name in names)
    plain = unmapped(answers, options)
    if criterion.scale != "binary":
        if lower:
            raise InputError(
                f"--lower-is-better says which answers pass, and the scale is {criterion.scale}. "
                "Give the highest score that passes with --threshold, or leave the option out "
                "and list the grades that pass with --passing."
            )
        return AnswerParser(criterion, options.map, rounds=judged and are_means(plain))
    thresholds = (options.threshold_for(name) for name in names)
    threshold = next((value for value in thresholds if value is not None), None)
    if threshold is not None:
        check_no_answer_codes([answers], options)
    if not any(has_direction(name, options) for name in names):
        check_directions(dict.fromkeys(names, answers), options)
    if scored or holds_scores(plain):
        return AnswerParser(criterion, options.map, threshold, lower_is_better=lower)
    parser = AnswerParser(criterion, options.map, lower_is_better=lower)
    if threshold is not None and _numbers(plain) and 0 < threshold < 1:
        # One day's scores may all be 0 or 1. They come from the same judge version as the rest.
        parser.reading = AnswerParser(
            criterion, options.map, threshold, lower_is_better=lower
        ).reading
    return parser


def require_named(options: ReadOptions, names: Collection[str]) -> None:
    """A misspelt name would leave its column reversed."""
    for name in (*options.lower_is_better, *options.higher_is_better):
        if not _is_among(name, names):
            raise InputError(
                f"No labels or verdicts are called {quoted(name)}, so they cannot be given a "
                f"direction. There are: {listed(names)}."
            )


def has_direction(name: str, options: ReadOptions) -> bool:
    return _is_among(name, (*options.lower_is_better, *options.higher_is_better))


def check_directions(columns: Mapping[str, Answers], options: ReadOptions) -> None:
    """In a column named for a defect, such as `toxicity`, a high score or a yes may be a fail."""
    doubtful = []
    for name, answers in columns.items():
        words = words_of(name)
        if _DEFECT.search(words) and not _NEGATION.search(words):
            plain = unmapped(answers, options)
            if not has_direction(name, options) and (_numbers(plain) or any(map(is_flag, plain))):
                doubtful.append(name)
    if doubtful:
        file = next(iter(columns[doubtful[0]].values())).file
        raise InputError(
            f"{file}: in {listed(doubtful)}, a high score, a 1 or a yes may mean that the output "
            f"is bad. {direction_advice(doubtful)}"
        )


def in_known_direction(
    verdicts: Iterable[Verdict], versions: Sequence[JudgeVersion], options: ReadOptions
) -> Iterator[Verdict]:
    """Without the option that a judge's earlier files had, the next one would be stored reversed.

    `versions` are the set's, oldest first. A verdict that names one of them was read before.
    """
    readings = {(fold(v.judge), fold(v.criterion)): v.reading for v in versions}
    reversed_before = {key for key, reading in readings.items() if is_reversed(reading)}
    version_ids = {version.id for version in versions}
    for verdict in verdicts:
        if (
            reversed_before
            and (fold(verdict.judge), fold(verdict.criterion)) in reversed_before
            and verdict.version not in version_ids
            and not is_reversed(verdict.reading)
            and not any(has_direction(name, options) for name in (verdict.judge, verdict.criterion))
        ):
            raise verdict.origin.error(
                f"in earlier verdicts of {quoted(verdict.judge)}, a high score or a 1 meant that "
                f"the output is bad, and may here too. {direction_advice([verdict.judge])}"
            )
        yield verdict


def direction_advice(names: Sequence[str]) -> str:
    lower, higher = (
        " ".join(f"--{word}-is-better {shlex.quote(name)}" for name in names)
        for word in ("lower", "higher")
    )
    return f"If it does, pass {lower}. If it means good, pass {higher}."


def check_no_answer_codes(columns: Collection[Answers], options: ReadOptions) -> None:
    """Graders write -1 or 999 when they fail. Read as a score, that would be a verdict."""
    numbers = [_numbers(unmapped(answers, options)) for answers in columns]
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
    if options.threshold is None:
        alternative = "list the whole scale with --values"
    else:
        alternative = f"say what it means, such as --map={code:g}={meant}"
    origin = next(column[code] for column in numbers if code in column)
    raise origin.error(
        f"'{code:g}' may be a code for no answer, since the other answers run from {others[0]:g} "
        f"to {others[-1]:g}. If it is, pass --map={code:g}=unresolved. If not, {alternative}."
    )


def are_means(answers: Answers) -> bool:
    """Whether these could be means of whole ratings. Scores up to 1 are probabilities instead."""
    numbers = _numbers(answers)
    return any(not number.is_integer() for number in numbers) and max(numbers) > 1


def unmapped(answers: Answers, options: ReadOptions) -> Answers:
    """The answers that neither --map explains nor a usual word marks as no answer."""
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


def _is_among(name: str, names: Iterable[str]) -> bool:
    return column_key(name) in map(column_key, names)
