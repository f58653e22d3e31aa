"""Infer the range of a numeric scale from a table's numbers, and tell when it has changed."""

import math
from collections.abc import Mapping, Sequence

from judgeops.files.mapping.answers import NO_ANSWER_CODES
from judgeops.model.records import Origin

_USUAL_RANGES = ((0, 1), (-1, 1), (1, 5), (0, 5), (1, 7), (1, 10), (0, 10), (0, 100))
_OTHER_SCALE = 1.8
"""A column that reaches this many times as high as another is on another scale, as 10 is to 5."""
_FEWEST_FOR_A_STRAY = 5
"""With fewer distinct numbers, a gap between them says nothing."""


def inferred_range(columns: Sequence[Mapping[float, Origin]]) -> tuple[float, float]:
    """The narrowest usual range that holds each column's numbers. A stray one, such as 45 among
    ratings from 1 to 5, is left outside, so that the parser names its cell."""
    kept = [_without_strays(sorted(column)) for column in columns]
    low, high = min(column[0] for column in kept), max(column[-1] for column in kept)
    least_top = min(column[-1] for column in kept)
    if least_top > 0 and high > max(1, _OTHER_SCALE * least_top):
        raise next(column[high] for column in columns if high in column).error(
            f"one column reaches {high:g} and another only {least_top:g}. If they are on one "
            "scale, give its range, as --range LOW,HIGH. If not, give each column the score that "
            "passes, as --threshold COLUMN=NUMBER."
        )
    fitting = (ends for ends in _USUAL_RANGES if ends[0] <= low and high <= ends[1])
    return next(fitting, (min(math.floor(low), 0), math.ceil(high)))


def other_scale(
    before: tuple[float, float], today: tuple[float, float], threshold: float, *, fractions: bool
) -> bool:
    """Whether today's lowest and highest score suggest another scale than the one that a threshold
    was given for. `fractions` says whether any of today's is not whole."""
    low, high = min(before[0], threshold), max(before[1], threshold)
    fitting = (ends for ends in _USUAL_RANGES if ends[0] <= low and high <= ends[1])
    bottom, top = next(fitting, (low, high))
    if today[0] < 0 <= bottom or (today[1] > top and (top <= 1 or today[1] > 1.1 * top)):
        return today[0] not in NO_ANSWER_CODES or today[1] > top
    shrunk = today[1] * _OTHER_SCALE < high or (fractions and today[1] <= 1 < high)
    fits_shorter = any(today[1] <= end < top for _, end in _USUAL_RANGES)
    return shrunk and fits_shorter and today[0] < today[1]


def _without_strays(numbers: list[float]) -> list[float]:
    """A stray lies further from all other numbers than they do from each other."""
    if len(numbers) >= _FEWEST_FOR_A_STRAY:
        if numbers[-1] - numbers[-2] > numbers[-2] - numbers[0]:
            return numbers[:-1]
        if numbers[1] - numbers[0] > numbers[-1] - numbers[1] and numbers[0] < 0:
            return numbers[1:]
    return numbers
