"""Whether a figure is within its limit."""

from dataclasses import dataclass
from typing import Literal

Side = Literal["low", "high"]
Position = Literal["met", "open", "broken"]
"""An interval lies within its limit, across it, or beyond it."""

_HIGHER_IS_BETTER = ("kappa", "weighted_kappa", "spearman", "alt_test", "coverage", "rater_alpha")
_ROUNDING = 1e-12
"""A figure that equals its threshold is within it, whatever floating point makes of the two."""


@dataclass(frozen=True, slots=True)
class Limit:
    """A threshold on the figure called `name`: a minimum for coverage and any kind of agreement,
    and a maximum for error rates and probes.

    >>> Limit("kappa", 0.6).allows(0.7), Limit("false_pass", 0.2).allows(0.7)
    (True, False)
    >>> Limit("kappa", 0.6).position(0.5, 0.8)
    'open'
    """

    name: str
    threshold: float

    @property
    def is_minimum(self) -> bool:
        return self.name in _HIGHER_IS_BETTER

    @property
    def demands_perfection(self) -> bool:
        """Whether no sample can meet it. Coverage and the raters that a judge beats are counted."""
        is_counted = self.name in ("coverage", "alt_test")
        return not is_counted and self.threshold == (1 if self.is_minimum else 0)

    @property
    def bad_side(self) -> Side:
        """The end of an interval that is worse for the judge."""
        return "low" if self.is_minimum else "high"

    @property
    def good_side(self) -> Side:
        return "high" if self.is_minimum else "low"

    def margin(self, value: float) -> float:
        """How far `value` lies within the limit. It is negative beyond it."""
        return value - self.threshold if self.is_minimum else self.threshold - value

    def allows(self, value: float | None) -> bool:
        """Whether a value or a bound is within the limit. An undefined one is not."""
        return value is not None and self.margin(value) >= -_ROUNDING

    def worst(self, *values: float) -> float:
        return min(values) if self.is_minimum else max(values)

    def best(self, *values: float) -> float:
        return max(values) if self.is_minimum else min(values)

    def position(self, low: float, high: float) -> Position:
        if self.allows(self.worst(low, high)):
            return "met"
        return "open" if self.allows(self.best(low, high)) else "broken"

    @property
    def at_most_or_least(self) -> str:
        """As in "kappa, at least 0.6"."""
        return "at least" if self.is_minimum else "at most"

    @property
    def over_or_under(self) -> str:
        """For a value beyond the limit, as in "under the limit of 0.6"."""
        return "under" if self.is_minimum else "over"
