"""Scores from 0 to 1 in the units that a reader knows: percentages, or a scale's own."""

import math
from typing import Self

from judgeops.calibration.wording import percent
from judgeops.model.scales import Scale
from judgeops.results import Figure, Result


class Units(Result):
    """What the scores 0 and 1 are on a scale of ratings."""

    worst: float
    best: float

    @classmethod
    def of(cls, scale: Scale) -> Self:
        worst, best = sorted(scale.range, reverse=scale.lower_is_better)
        return cls(worst=worst, best=best)

    @property
    def span(self) -> float:
        return abs(self.best - self.worst)

    def level(self, score: Figure) -> Figure:
        return score.rescaled(self.worst, self.best - self.worst)

    def score(self, level: Figure) -> Figure:
        return level.rescaled(self.worst / (self.worst - self.best), 1 / (self.best - self.worst))

    def change(self, difference: Figure) -> Figure:
        return difference.rescaled(0, self.best - self.worst)


def rating_decimals(span: float) -> int:
    """For about three digits of the scale's `span`: 3.85 of 1 to 5, and 71.2 of 0 to 100."""
    return math.ceil(2.3 - math.log10(span))


def rating_text(number: float, span: float, sign: str = "") -> str:
    return f"{number:{sign}z,.{max(rating_decimals(span), 0)}f}"


def level_text(score: float, units: Units | None) -> str:
    if units is None:
        return percent(score, 1)
    return rating_text(units.worst + score * (units.best - units.worst), units.span)


def range_texts(worse: float, better: float, units: Units | None) -> list[str]:
    """Two scores as levels, the smaller number first."""
    is_reversed = units is not None and units.best < units.worst
    return [level_text(score, units) for score in sorted((worse, better), reverse=is_reversed)]


def size_text(size: float, units: Units | None) -> str:
    """A margin, or another difference without a sign."""
    return f"{size * 100:g} points" if units is None else f"{size * units.span:.3g} on the scale"


def change_texts(difference: Figure, units: Units | None) -> list[str]:
    """The value and its limits, signed: in points of a hundred, or on the scale."""
    figure = units.change(difference) if units else difference
    numbers = (number or 0 for number in (figure.value, figure.low, figure.high))
    if units is None:
        return [f"{number * 100:+z.1f}" for number in numbers]
    return [rating_text(number, units.span, sign="+") for number in numbers]


def change_text(difference: Figure, units: Units | None) -> str:
    value, low, high = change_texts(difference, units)
    return f"{value} {'on the scale' if units else 'points'} ({low} to {high})"
