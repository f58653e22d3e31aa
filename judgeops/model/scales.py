"""What each kind of scale means, for readers of files, raters, judges and reports.

Other code asks `criterion.answer_scale` for a behaviour or a capability, and never compares the
scale's name. To add a scale, subclass `Scale` and list the class in `SCALES`.
"""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

from judgeops import size_limits
from judgeops.errors import listed
from judgeops.model.identity import fold

Order = Literal["ab", "ba"]
"""Which output of a pair is shown first."""
Answers = Iterable[str | None]
"""Values of a scale. None is a rater's "cannot tell", or a judge's unresolved verdict."""

PAIR_TITLES = ("Response 1", "Response 2")
"""What raters call the output that is shown first, and the one shown second."""
FLAGS = {
    **dict.fromkeys(("yes", "y", "true", "1"), "pass"),
    **dict.fromkeys(("no", "n", "false", "0"), "fail"),
    # What Excel writes for TRUE and FALSE in German, French, Spanish, Italian and Dutch.
    **dict.fromkeys(("wahr", "vrai", "verdadero", "vero", "waar"), "pass"),
    **dict.fromkeys(("falsch", "faux", "falso", "onwaar"), "fail"),
}
"""Spellings of yes and no. They do not say which is good, so a user can reverse them."""


@dataclass(frozen=True)
class Scale:
    """A criterion's possible answers, and those of them that count as a pass.

    The defaults are those of unordered classes.
    """

    values: tuple[str, ...]
    passing: tuple[str, ...] = ()

    name: ClassVar[str]
    """As `set.toml` and `--scale` spell it. It is stored, and is part of the rubric's hash."""
    title: ClassVar[str]
    """As a form offers it."""
    instruction: ClassVar[str]
    """Tells a judge how to answer, with `{values}` for the list of values. It is part of the
    default prompt, so changing it changes judges without changing their versions."""

    fixed_values: ClassVar[tuple[str, ...]] = ()
    """Empty if each criterion lists its own."""
    default_passing: ClassVar[tuple[str, ...]] = ()
    default_criterion: ClassVar[str] = "grade"
    default_question: ClassVar[str] = "How is the output?"
    spellings: ClassVar[Mapping[str, str]] = {}
    """Other ways in which files write the values, in lower case and with spaces for `_`."""

    pass_fail: ClassVar[bool] = False
    """Whether the values are "pass" and "fail", so that a Boolean or a threshold can give one."""
    ordered: ClassVar[bool] = False
    """Whether the values run from lowest to highest, so that errors have a size and a sign."""
    paired: ClassVar[bool] = False
    """Whether an answer compares an item's two outputs."""
    orders: ClassVar[tuple[Order | None, ...]] = (None,)
    """A judge is asked once in each. The first shows the item as it is stored."""
    tie: ClassVar[str | None] = None
    """The value that prefers neither output."""
    system_fields: ClassVar[tuple[str, ...]] = ("system",)
    """For each output of an item, the field that names the system which wrote it."""

    alpha_level: ClassVar[Literal["nominal", "ordinal"]] = "nominal"
    """The level of measurement for Krippendorff's alpha."""
    figures: ClassVar[tuple[str, ...]] = (
        "false_pass",
        "false_failure",
        "kappa",
        "agreement",
        "pass_rate",
    )
    """The figures in a judge's report. Without `passing`, the three rates are undefined."""

    def validate(self) -> None:
        """Raise ValueError unless `values` and `passing` suit this kind of scale."""
        if self.fixed_values and self.values != self.fixed_values:
            custom = (f'"{name}"' for name in sorted(SCALES) if not SCALES[name].fixed_values)
            raise ValueError(
                f"a {self.name} scale has the values {listed(self.fixed_values)}; "
                f"for your own, set scale = {' or '.join(custom)}"
            )
        if not 2 <= len(self.values) <= size_limits.SCALE_VALUES:
            raise ValueError(
                f"values must list 2 to {size_limits.SCALE_VALUES} answers, not {len(self.values)}"
            )
        if len({fold(value) for value in self.values}) < len(self.values):
            raise ValueError("values lists an answer twice")
        if unknown := [value for value in self.passing if value not in self.values]:
            raise ValueError(f"passing has {listed(unknown)}; use {listed(self.values)}")
        if set(self.passing) == set(self.values):
            raise ValueError("passing lists every value, so nothing could fail")

    @property
    def passes(self) -> tuple[bool, ...]:
        """For each value, whether it counts as a pass."""
        return tuple(value in self.passing for value in self.values)

    @property
    def measure(self) -> str:
        """What a system's mean `points` is called."""
        return "pass rate" if self.passing else "none"

    @property
    def points(self) -> tuple[float, ...] | None:
        """What each value is worth, from 0 to 1. None if no value is better than another."""
        return tuple(map(float, self.passes)) if self.passing else None

    def combine(self, answers: Answers) -> str | None:
        """Several people's answers as one: the value of more than half of those who could tell."""
        votes = Counter(answer for answer in answers if answer is not None)
        return next((value for value, count in votes.items() if 2 * count > votes.total()), None)

    def reference_label(self, ratings: Answers, rulings: Answers) -> str | None:
        """An item's label: from the leads' rulings if there are any, else from its ratings."""
        return self.combine(tuple(rulings) or ratings)

    def merge_orders(self, verdicts: Answers) -> str | None:
        """One verdict from those of an item's orders. Orders that contradict each other make a
        tie, if the scale has one. An unresolved order leaves the item unresolved."""
        distinct = set(verdicts)
        if None in distinct:
            return None
        return distinct.pop() if len(distinct) == 1 else self.tie

    def values_shown(self, order: str | None) -> tuple[str, ...]:
        """The value to store for each of `choices`, when the item was shown in `order`."""
        return self.values

    @property
    def choices(self) -> tuple[str, ...]:
        """The text of a rater's buttons."""
        return self.values

    @property
    def judge_instruction(self) -> str:
        return self.instruction.format(values=json.dumps(self.values, ensure_ascii=False))


class Binary(Scale):
    name = "binary"
    title = "Pass or fail"
    instruction = 'Answer "pass" if the output meets the criterion, and "fail" if it does not.'
    fixed_values = ("pass", "fail")
    default_passing = ("pass",)
    default_criterion = "correct"
    default_question = "Does the output pass?"
    spellings = {
        **dict.fromkeys(("pass", "passed", "correct"), "pass"),
        **dict.fromkeys(("fail", "failed", "incorrect"), "fail"),
        **FLAGS,
    }
    pass_fail = True


class Pairwise(Scale):
    """A stored value names an output, wherever it was shown: "a" is `output`, "b" `output_b`."""

    name = "pairwise"
    title = "The better of two"
    instruction = (
        'Answer "a" if output_a is better on the criterion, "b" if output_b is, and "tie" if '
        "neither is. Their order says nothing about their quality."
    )
    fixed_values = ("a", "b", "tie")
    default_criterion = "preference"
    default_question = "Which output is better?"
    spellings = {
        **dict.fromkeys(("a", "model a", "output a", "response a"), "a"),
        **dict.fromkeys(("b", "model b", "output b", "response b"), "b"),
        "tie": "tie",
    }
    paired = True
    orders = ("ab", "ba")
    tie = "tie"
    system_fields = ("system", "system_b")
    choices = (*(f"{title} is better" for title in PAIR_TITLES), "Tie")
    measure = "win rate"
    points = (1.0, 0.0, 0.5)
    """For the first output. A tie is half a win."""

    def values_shown(self, order: str | None) -> tuple[str, ...]:
        return ("b", "a", "tie") if order == "ba" else self.values


class Ordinal(Scale):
    name = "ordinal"
    title = "Grades in order"
    instruction = "Answer with the step of this ordered scale that fits the output best: {values}."
    ordered = True
    alpha_level = "ordinal"
    figures = (*Scale.figures, "weighted_kappa")

    @property
    def measure(self) -> str:
        return super().measure if self.passing else "mean grade"

    @property
    def points(self) -> tuple[float, ...]:
        """Without `passing`, the grades are evenly spaced."""
        top = len(self.values) - 1
        return super().points or tuple(step / top for step in range(top + 1))


class Nominal(Scale):
    name = "nominal"
    title = "Categories"
    instruction = "Answer with the one category that fits the output best: {values}."


SCALES: dict[str, type[Scale]] = {
    scale.name: scale for scale in (Binary, Pairwise, Ordinal, Nominal)
}
