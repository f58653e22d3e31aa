"""The behaviour that every scale has, with the defaults of unordered classes."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from judgeops import size_limits
from judgeops.errors import listed
from judgeops.model.identity import fold

Order = Literal["ab", "ba"]
"""Which output of a pair is shown first."""
Answers = Iterable[str | None]
"""Values of a scale. None is a rater's "cannot tell", or a judge's unresolved verdict."""
Codes = NDArray[np.int8]
Floats = NDArray[np.float64]

UNRESOLVED = -1
"""The code of an answer that is no value of the scale: unreadable, tied or "cannot tell"."""
MISSING = -2
"""The code of an item that nobody was asked about."""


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
    replies: ClassVar[Mapping[str, str]] = {}
    """The same for a judge's reply, which must otherwise be a value."""

    pass_fail: ClassVar[bool] = False
    """Whether the values are "pass" and "fail", so that a Boolean or a threshold can give one."""
    ordered: ClassVar[bool] = False
    """Whether the values run from lowest to highest, so that errors have a size and a sign."""
    continuous: ClassVar[bool] = False
    """Whether an answer is any number in `range`, so that `values` only name bands of it."""
    per_item: ClassVar[bool] = False
    """Whether each item brings its own questions. See `model/checks.py`."""
    unit_name: ClassVar[str] = "item"
    """What one label is about, and so what the figures count."""
    paired: ClassVar[bool] = False
    """Whether an answer compares an item's two outputs."""
    orders: ClassVar[tuple[Order | None, ...]] = (None,)
    """A judge is asked once in each. The first shows the item as it is stored."""
    tie: ClassVar[str | None] = None
    """The value that prefers neither output."""
    system_fields: ClassVar[tuple[str, ...]] = ("system",)
    """For each output of an item, the field that names the system which wrote it."""

    alpha_level: ClassVar[Literal["nominal", "ordinal", "interval"]] = "nominal"
    """The level of measurement for Krippendorff's alpha."""
    figures: ClassVar[tuple[str, ...]] = (
        "false_pass",
        "false_failure",
        "kappa",
        "agreement",
        "pass_rate",
    )
    """The figures in a judge's report. Without `passing`, the three rates are undefined."""
    agreement_figure: ClassVar[Literal["kappa", "weighted_kappa", "spearman"]] = "kappa"
    """The figure of agreement that the gate holds a judge to by default."""

    def validate(self) -> None:
        """Raise ValueError unless `values` and `passing` suit this kind of scale."""
        if self.fixed_values and self.values != self.fixed_values:
            from judgeops.model.scales import SCALES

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

    def takes_answers_of(self, earlier: "Scale") -> bool:
        """Whether answers that were stored on an earlier scale of this kind can still be read."""
        return self.values == earlier.values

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

    @cached_property
    def numbers(self) -> tuple[float, ...]:
        """Each value as a number. All are NaN if no value is better than another."""
        return self.points or (math.nan,) * len(self.values)

    @property
    def range(self) -> tuple[float, float]:
        """The lowest and the highest number."""
        return min(self.numbers), max(self.numbers)

    @property
    def lower_is_better(self) -> bool:
        return False

    def as_score(self, numbers: ArrayLike) -> Floats:
        """Numbers of the scale mapped to 0..1, where 1 is best."""
        low, high = self.range
        share = (np.asarray(numbers, dtype=np.float64) - low) / (high - low)
        return 1 - share if self.lower_is_better else share

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        return {None: UNRESOLVED} | {value: code for code, value in enumerate(self.values)}

    def code(self, answer: str | None) -> int:
        """An answer's index in `values`. It is UNRESOLVED for None, and MISSING for a text that is
        no answer on this scale."""
        return self._codes.get(answer, MISSING)

    def read(self, answers: Sequence[str | None]) -> tuple[Codes, Floats]:
        """Each answer's `code`, and its number."""
        codes = np.array([self.code(answer) for answer in answers], dtype=np.int8)
        return codes, self.numbers_of(codes)

    def numbers_of(self, codes: Codes) -> Floats:
        """NaN for UNRESOLVED and MISSING."""
        return np.array((*self.numbers, math.nan, math.nan))[codes]

    def answer(self, code: int, number: float) -> str | None:
        """The opposite of `read`."""
        return self.values[code] if code >= 0 else None

    def label(self, code: int, mean: float) -> str | None:
        """A reference label as one rater would give it, from its class and the raters' mean."""
        return self.answer(code, mean)

    def class_name(self, code: int) -> str:
        """A class as people read it."""
        return self.values[code]

    def written(self, answer: str) -> str:
        """An answer in the one spelling that is stored."""
        return answer

    def rounded(self, number: float) -> str | None:
        """The answer that a judge's number stands for, or None if it lies off the scale."""
        return None

    def agree(self, one: str | None, other: str | None) -> bool:
        """Whether both are answers, and count as the same one."""
        return one is not None and one == other

    def agreeing(self, codes: Codes, numbers: Floats) -> NDArray[np.bool_]:
        """`agree` for many pairs of answers, which are the two rows of each array."""
        return np.asarray(codes[0] == codes[1])

    def nearest(self, numbers: ArrayLike) -> Codes:
        """The class nearest to each number. Halfway between two, it is every second one (2 or 4 of
        1 to 5), so that halves do not all go one way."""
        order = np.argsort(self.numbers)
        return nearest_step(np.interp(np.asarray(numbers), np.take(self.numbers, order), order))

    @property
    def expected(self) -> str:
        """What an answer can be, for a message that begins with "Use"."""
        return listed(self.values)

    def judge_codes(self, stored: Codes, scores: Floats) -> Codes:
        """The classes of verdicts, from their stored codes and scores."""
        return stored

    def judge_numbers(self, codes: Codes, scores: Floats) -> Floats:
        """The judge's number for each verdict. On unordered classes it is the judge's own score.
        Beside a class, a score counts to single precision, as it does in a fingerprint."""
        return scores.astype(np.float32).astype(np.float64)

    def references(self, item: NDArray[np.integer], codes: Codes, numbers: Floats) -> Codes:
        """`combine` for many items at once. The answers are sorted by `item`, which counts from 0
        without gaps, and none of them is "cannot tell"."""
        counts = np.bincount(item)
        ends = np.cumsum(counts)
        combined, several = codes[ends - 1], counts > 1

        @cache  # many items, but few distinct sets of answers
        def code_of(answers: bytes) -> int:
            return self.code(self.combine(self.values[code] for code in answers))

        given, spans = codes.tobytes(), np.c_[ends - counts, ends][several].tolist()
        combined[several] = [code_of(given[start:end]) for start, end in spans]
        return combined

    def disputed(self, answers: Answers) -> bool:
        """Whether people's answers differ enough for a lead to rule on them."""
        return len(set(answers) - {None}) > 1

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

    def said(self, stored: str | None) -> str | None:
        """A stored value in the words that a rater or a judge gave."""
        return stored

    def values_shown(self, order: str | None) -> tuple[str, ...]:
        """The value to store for each of `choices`, when the item was shown in `order`."""
        return self.values

    def chosen(self, choice: float, order: str | None) -> str | None:
        """The answer that a rater's choice stands for, or None if there is no such choice."""
        return self.values_shown(order)[int(choice)] if choice in range(len(self.values)) else None

    def choice_of(self, answer: str, order: str | None) -> int | float:
        return self.values_shown(order).index(answer)

    def title_of(self, answer: str) -> str:
        """An answer as raters read it."""
        return self.choices[self.values_shown(None).index(answer)]

    @property
    def choices(self) -> tuple[str, ...]:
        """The text of a rater's buttons."""
        return self.values

    @property
    def judge_instruction(self) -> str:
        return self.instruction.format(values=json.dumps(self.values, ensure_ascii=False))


def nearest_step(steps: Floats) -> Codes:
    return (np.round(steps + 1) - 1).astype(np.int8)
