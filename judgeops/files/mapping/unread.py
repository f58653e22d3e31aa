"""One message for all the answers that were not understood, with the options for each reading."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from judgeops.errors import InputError, quoted
from judgeops.files.table.cells import number_of
from judgeops.model.records import Origin
from judgeops.remedies import Remedy

_MOST_LISTED = 40
"""More different texts than this are prose or the wrong column, and nobody would map them."""
_FEWEST_SCORES = 3
_MOST_CLASSES = 12
_NO_ANSWER = re.compile(
    r"[\W_]*|.*(?<![a-z])(error|exception|time[ds]? ?out|invalid|unknown|unsure|skip(ped)?|missing"
    r"|pending|tbd|todo|unparse?able)(?![a-z]).*",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"(\d{1,2}) ?[-–—:=.(] ?[^\W\d]\D*")
_BAD = re.compile(r"\b(not?|un|in|non)|bad|poor|wrong|reject|halluc|toxic|harm", re.IGNORECASE)


class Unread(NamedTuple):
    """A text, with the first cell that has it. `column` is empty if there is only one."""

    text: str
    origin: Origin
    column: str = ""


def unread_error(
    cells: Sequence[Unread], problem: str, remedies: Sequence[Remedy] = ()
) -> InputError:
    """`problem` says what is wrong with the first of the `cells`. The others are listed."""
    first, *others = cells
    if first.column:
        text = quoted(first.text)
        problem = problem.replace(text, f"{text} in {quoted(first.column)}", 1)
    places = list(map(_placed, others[:_MOST_LISTED]))
    if len(others) > _MOST_LISTED:
        places = [*places[:5], f"and {len(others) - 5:,} more"]
    if places:
        problem += f" Also not understood: {', '.join(places)}."
    if not remedies:
        problem += " Check that this is the right column, or correct its cells."
    return first.origin.error(problem, *remedies)


def _placed(cell: Unread) -> str:
    parts = [f"row {cell.origin.row}"] if cell.origin.row else []
    if cell.column:
        parts.append(quoted(cell.column))
    return f"{quoted(cell.text)} ({' of '.join(parts)})" if parts else quoted(cell.text)


def meanings(
    texts: Sequence[str], choices: Sequence[str], *, whole_column: bool = False
) -> list[Remedy]:
    """Ways to map the texts to `choices`. With `whole_column`, a column has no other answers, so
    they cannot all mean "no answer", and two of them are likely to be pass and fail."""
    if not 0 < len(texts) <= _MOST_LISTED:
        return []
    blanks = _no_answers(texts)
    words = sorted((text for text in texts if text not in blanks), key=_sounds_bad)
    remedies = []
    if whole_column and len(words) == 2 and tuple(choices) == ("pass", "fail"):
        for good, bad in (words, words[::-1]):
            when = f"If {quoted(good)} passes and {quoted(bad)} fails"
            remedies.append(Remedy(when, {"map": {good: "pass", bad: "fail"} | blanks}))
        return remedies
    they = "it means" if len(texts) == 1 else "they mean"
    if not (whole_column and words):
        remedies.append(Remedy(f"If {they} no answer", {"map": dict.fromkeys(texts, "unresolved")}))
    when = f"{'Otherwise say' if remedies else 'Say'} what {they}"
    open_map = dict.fromkeys(words) | blanks if words else dict.fromkeys(texts)
    return [*remedies, Remedy(when, {"map": open_map}, (*choices, "unresolved") if choices else ())]


def as_classes(texts: Sequence[str]) -> list[Remedy]:
    """The reading of all of a table's answers as classes in no order."""
    blanks = _no_answers(texts)
    values = sorted((text for text in texts if text not in blanks), key=str.casefold)
    if not 2 <= len(values) <= _MOST_CLASSES or any("," in value for value in values):
        return []
    return [Remedy("If they are classes", _with_blanks({"values": values}, blanks))]


def as_numbers(texts: Sequence[str]) -> list[Remedy]:
    """The reading of a form's choices, such as `4 - Good`, as their numbers."""
    blanks = _no_answers(texts)
    words = [text for text in texts if text not in blanks and number_of(text) is None]
    numbers = {text: match[1] for text in words if (match := _NUMBERED.fullmatch(text))}
    is_scale = any(int(number) > 2 for number in numbers.values())  # `1 - Bad` is no pass
    if not (is_scale and len(numbers) == len(words) <= _MOST_LISTED):
        return []
    text, number = next(iter(numbers.items()))
    return [Remedy(f"If {quoted(text)} means {number}, and so on", {"map": numbers | blanks})]


def as_scores(texts: Sequence[str], *, lower_is_better: bool = False) -> list[Remedy]:
    """The reading of numbers as scores, with a threshold in their middle for the user to change.
    One or two odd numbers may be slips instead."""
    numbers = {text: number_of(text, decimal_comma=True) for text in texts}
    scores = [number for number in numbers.values() if number is not None]
    words = [text for text, number in numbers.items() if number is None]
    if not scores or len(words) > _MOST_LISTED:
        return []
    options = {"threshold": (threshold := middle_score([*scores, 1]))}
    when = f"If scores of {threshold:g} or {'less' if lower_is_better else 'more'} pass"
    blanks = dict.fromkeys(words) | _no_answers(words)
    by_threshold = Remedy(when, _with_blanks(options, blanks))
    if len(scores) >= _FEWEST_SCORES:
        return [by_threshold]
    return [by_threshold, *meanings(texts, ("pass", "fail"))]


def middle_score(scores: Sequence[float]) -> float:
    """0.5 for scores up to 1, and else the first whole number above their middle: 4 of 1 to 5."""
    return 0.5 if 0 < max(scores) <= 1 else math.floor((min(scores) + max(scores)) / 2) + 1.0


def _no_answers(texts: Sequence[str]) -> dict[str, str]:
    return {text: "unresolved" for text in texts if _NO_ANSWER.fullmatch(text[:200])}


def _sounds_bad(text: str) -> bool:
    """This only orders the readings that are offered."""
    return bool(_BAD.search(text))


def _with_blanks(options: dict[str, Any], blanks: dict[str, Any]) -> dict[str, Any]:
    return options | {"map": blanks} if blanks else options
