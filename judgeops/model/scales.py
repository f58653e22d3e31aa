"""What each kind of scale means, for readers of files, raters, judges and reports.

Other code asks `criterion.answer_scale` for a behaviour or a capability, and never compares the
scale's name. To add a scale, subclass `Scale` and list the class in `SCALES`.
"""

import json
import math
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import pairwise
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

WIDE_SHARE = 0.25
"""Two ratings are far apart beyond this share of the range: more than one grade of five."""
BANDS = 5
"""The classes of a numeric scale. On a range of 1 to 5, each whole number has its own."""

NOT_APPLICABLE = "not applicable"
"""The answer that takes a check out of the figures. Its code is UNRESOLVED."""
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


def number_text(number: float) -> str:
    """The shortest text that reads back as exactly this number: 3, not 3.0."""
    return repr(float(number) + 0.0).removesuffix(".0")


def _number(text: str | None) -> float:
    try:
        return float(text or "nan")
    except ValueError:
        return math.nan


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

    def unit(self, numbers: ArrayLike) -> Floats:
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
        return _nearest_step(np.interp(np.asarray(numbers), np.take(self.numbers, order), order))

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


_RATING_FIGURES = ("spearman", "kendall", "pearson", "mae", "bias")


class _Ratings(Scale):
    """Ordered answers, which combine into their centre and not into the commonest one.

    Where some answers pass, each rater's is folded to pass or fail first. The majority decides,
    and the reference label is the class on its side that is nearest to the centre. An even split
    is unresolved.
    """

    ordered = True

    @property
    def points(self) -> tuple[float, ...]:
        return super().points or tuple(self.unit(self.numbers).tolist())

    def _centres(self, item: NDArray[np.integer], codes: Codes, numbers: Floats) -> Codes:
        """Each item's central class."""
        raise NotImplementedError

    def references(self, item: NDArray[np.integer], codes: Codes, numbers: Floats) -> Codes:
        centres = self._centres(item, codes, numbers)
        if not self.passing:
            return centres
        passes, steps = np.array(self.passes), np.arange(len(self.values))
        lead = np.bincount(item, np.where(passes, 1, -1)[codes])
        distance = np.abs(steps[:, None] - steps)
        nearest = np.array([(distance + len(steps) * far).argmin(1) for far in (passes, ~passes)])
        on_side = nearest[(lead > 0).astype(np.intp), centres]
        return np.where(lead == 0, UNRESOLVED, on_side).astype(np.int8)

    def combine(self, answers: Answers) -> str | None:
        code = _combined(self, tuple(sorted(filter(None, answers))))
        return self.values[code] if code >= 0 else None

    def _far_apart(self, one: str, other: str) -> bool:
        """Whether two answers are more than a near miss."""
        raise NotImplementedError

    def disputed(self, answers: Answers) -> bool:
        """A wide gap between the answers, or a split that leaves the item without a label."""
        given = sorted(filter(None, answers), key=lambda answer: self.choice_of(answer, None))
        wide = any(self._far_apart(*neighbours) for neighbours in pairwise(given))
        return wide or (len(given) > 1 and self.combine(given) is None)


@lru_cache(maxsize=4096)
def _combined(scale: Scale, answers: tuple[str, ...]) -> int:
    """The code of one item's reference label."""
    if len(answers) < 2:
        return scale.code(answers[0] if answers else None)
    return int(scale.references(np.zeros(len(answers), dtype=np.intp), *scale.read(answers))[0])


class Ordinal(_Ratings):
    name = "ordinal"
    title = "Grades in order"
    instruction = "Answer with the step of this ordered scale that fits the output best: {values}."
    alpha_level = "ordinal"
    figures = (*Scale.figures, "weighted_kappa", *_RATING_FIGURES)
    agreement_figure = "weighted_kappa"

    @property
    def measure(self) -> str:
        return super().measure if self.passing else "mean grade"

    @cached_property
    def numbers(self) -> tuple[float, ...]:
        """The grades themselves if they are numbers in order, and otherwise 1, 2, ..."""
        stated = [_number(value) for value in self.values]
        steps = np.diff(stated) if all(map(math.isfinite, stated)) else np.zeros(1)
        in_order = (steps > 0).all() or (steps < 0).all()
        return tuple(map(float, stated if in_order else range(1, len(stated) + 1)))

    @property
    def lower_is_better(self) -> bool:
        """The last grade is the best, unless it fails and the first passes."""
        first_is_best = self.passes[0] and not self.passes[-1]
        return first_is_best == (self.numbers[0] < self.numbers[-1])

    def judge_numbers(self, codes: Codes, scores: Floats) -> Floats:
        """The grade, or the score that it was rounded from. Scores that lie elsewhere are something
        else, such as the judge's confidence."""
        grades, (low, high) = self.numbers_of(codes), self.range
        scores = super().judge_numbers(codes, scores).round(6)
        scored = ~np.isnan(scores) & (codes >= 0)
        given = scores[scored]
        error = np.abs(given - grades[scored]) - np.abs(
            given - self.numbers_of(self.nearest(given))
        )
        rounded = ((error < 1e-6) & (low <= given) & (given <= high)).all()
        return np.where(scored & rounded, scores, grades)

    def rounded(self, number: float) -> str | None:
        """Only grades that are numbers have anything between them."""
        low, high = self.range
        inside = low <= number <= high and self.numbers == tuple(map(_number, self.values))
        return self.values[int(self.nearest(number))] if inside else None

    @property
    def _near(self) -> float:
        """The most steps that count as a near miss."""
        return max(1, WIDE_SHARE * (len(self.values) - 1))

    def _far_apart(self, one: str, other: str) -> bool:
        return abs(self.code(one) - self.code(other)) > self._near

    def _centres(self, item: NDArray[np.integer], codes: Codes, numbers: Floats) -> Codes:
        """The median. Where nothing passes or fails, two halves that are far apart have none."""
        counts, classes = np.bincount(item), len(self.values)
        starts, ranked = np.cumsum(counts) - counts, np.sort(item * classes + codes) % classes
        below, above = ranked[starts + (counts - 1) // 2], ranked[starts + counts // 2]
        median = _nearest_step((below + above) / 2)
        if not self.passing:
            median[above - below > self._near] = UNRESOLVED
        return median


def _nearest_step(steps: Floats) -> Codes:
    return (np.round(steps + 1) - 1).astype(np.int8)


@dataclass(frozen=True)
class Numeric(_Ratings):
    """An answer is a number, stored as its `number_text`. The classes are bands of the range, from
    worst to best, and `edges` are their limits. A band includes its worse edge."""

    edges: tuple[float, ...] = ()

    name = "numeric"
    title = "A number in a range"
    instruction = "Answer with {values}. Decimals are allowed."
    default_criterion = "score"
    continuous = True
    alpha_level = "interval"
    agreement_figure = "spearman"
    figures = ("false_pass", "false_failure", "pass_rate", *_RATING_FIGURES)
    choices = ()

    @classmethod
    def over(
        cls, low: float, high: float, *, lower_is_better: bool, pass_mark: float | None
    ) -> "Numeric":
        """Bands of equal width, except that the edge nearest to the pass mark moves onto it."""
        if not 0 < high - low < 1e30:
            raise ValueError(
                "range must give the lowest number and then the highest, as in [0, 10]"
            )
        worst, best = (high, low) if lower_is_better else (low, high)
        digits = 6 - math.floor(math.log10(high - low))  # 1.8, not 1.8000000000000003
        inner = (worst + (best - worst) * step / BANDS for step in range(1, BANDS))
        edges, failing = [worst, *(round(edge, digits) for edge in inner), best], BANDS
        if pass_mark is not None:
            if not low <= pass_mark <= high or pass_mark == worst:
                raise ValueError(
                    f"the pass mark must lie in the range, and {number_text(worst)} must fail"
                )
            failing = min(range(1, BANDS), key=lambda step: abs(edges[step] - pass_mark))
            edges[failing] = pass_mark
        spans, before = list(pairwise(map(number_text, edges))), ">" if lower_is_better else "<"
        bands = [f"{start} to {before}{end}" for start, end in spans[:-1]]
        bands.append(" to ".join(spans[-1]))
        return cls(tuple(bands), tuple(bands[failing:]), tuple(edges))

    def takes_answers_of(self, earlier: Scale) -> bool:
        return self.range[0] <= earlier.range[0] and earlier.range[1] <= self.range[1]

    @property
    def measure(self) -> str:
        return super().measure if self.passing else "mean score"

    @cached_property
    def numbers(self) -> tuple[float, ...]:
        """The middle of each band."""
        return tuple((start + end) / 2 for start, end in pairwise(self.edges))

    @cached_property
    def range(self) -> tuple[float, float]:
        return min(self.edges), max(self.edges)

    @property
    def lower_is_better(self) -> bool:
        return self.edges[0] > self.edges[-1]

    @property
    def expected(self) -> str:
        return "a number from {} to {}".format(*map(number_text, self.range))

    @property
    def judge_instruction(self) -> str:
        ends = f"{number_text(self.edges[0])} is worst and {number_text(self.edges[-1])} is best"
        return self.instruction.format(values=f"{self.expected}, where {ends}")

    def nearest(self, numbers: ArrayLike) -> Codes:
        """The band of each number."""
        sign, edges = self._inner_edges
        return np.asarray(np.searchsorted(edges, sign * np.asarray(numbers), "right"), np.int8)

    @cached_property
    def _inner_edges(self) -> tuple[float, list[float]]:
        """The sign that makes better numbers larger, and the edges between bands times it. They
        give way a little, so that a mean which floating point left just short of one reaches it."""
        sign, slack = -1 if self.lower_is_better else 1, 1e-12 * abs(self.edges[-1] - self.edges[0])
        return sign, [sign * edge - slack for edge in self.edges[1:-1]]

    def code(self, answer: str | None) -> int:
        number, (low, high), (sign, edges) = _number(answer), self.range, self._inner_edges
        if low <= number <= high:
            return bisect(edges, sign * number)
        return UNRESOLVED if answer is None else MISSING

    def read(self, answers: Sequence[str | None]) -> tuple[Codes, Floats]:
        numbers = np.fromiter(map(_number, answers), np.float64, len(answers))
        codes = self._bands(numbers)
        for index in np.flatnonzero(codes < 0).tolist():
            codes[index] = UNRESOLVED if answers[index] is None else MISSING
        return codes, self.judge_numbers(codes, numbers)

    def _bands(self, numbers: Floats) -> Codes:
        low, high = self.range
        inside = (low <= numbers) & (numbers <= high)
        return np.asarray(np.where(inside, self.nearest(numbers), UNRESOLVED), dtype=np.int8)

    def judge_codes(self, stored: Codes, scores: Floats) -> Codes:
        """Derived from the numbers, so that they follow a new pass mark."""
        return self._bands(scores)

    def judge_numbers(self, codes: Codes, scores: Floats) -> Floats:
        return np.where(codes >= 0, scores, np.nan)

    def answer(self, code: int, number: float) -> str | None:
        return number_text(number) if code >= 0 else None

    def written(self, answer: str) -> str:
        return number_text(float(answer)) if self.code(answer) >= 0 else answer

    def rounded(self, number: float) -> str | None:
        return number_text(number) if self.range[0] <= number <= self.range[1] else None

    def chosen(self, choice: float, order: str | None) -> str | None:
        return self.rounded(choice)

    def choice_of(self, answer: str, order: str | None) -> float:
        return float(answer)

    def title_of(self, answer: str) -> str:
        return answer

    def _distances(self, numbers: ArrayLike) -> Floats:
        """Between two rows of numbers, as a share of the range."""
        return np.asarray(np.ptp(self.unit(numbers), axis=0).round(12))

    def _far_apart(self, one: str, other: str) -> bool:
        return bool(self._distances([float(one), float(other)]) > WIDE_SHARE)

    def agree(self, one: str | None, other: str | None) -> bool:
        return bool(self.agreeing(*self.read([one, other])))

    def agreeing(self, codes: Codes, numbers: Floats) -> NDArray[np.bool_]:
        """Within half a grade of five, and on the same side of the pass mark."""
        passes = np.array((*self.passes, False, False))[codes]
        return np.asarray((passes[0] == passes[1]) & (self._distances(numbers) <= WIDE_SHARE / 2))

    def _centres(self, item: NDArray[np.integer], codes: Codes, numbers: Floats) -> Codes:
        return self.nearest(np.bincount(item, numbers) / np.bincount(item))

    def combine(self, answers: Answers) -> str | None:
        """The mean, unless the raters split evenly on pass or fail."""
        given = list(filter(None, answers))
        if super().combine(given) is None:
            return None
        mean = math.fsum(map(float, given)) / len(given)
        return given[0] if len(set(given)) == 1 else number_text(float(f"{mean:.12g}"))


class Nominal(Scale):
    name = "nominal"
    title = "Categories"
    instruction = "Answer with the one category that fits the output best: {values}."


class Checklist(Scale):
    """A stored value says whether an answer is good for the output, so that a false pass flatters
    it on any check. People, judges and files say whether the check is met: see `CheckAnswers`."""

    name = "checklist"
    title = "Each item's own checks"
    instruction = (
        'The criterion is a check on this output. Answer "met" if what it describes is true of the '
        'output, whether that is good or bad, and "not met" if it is not. Answer "not applicable" '
        "only if the check depends on a condition that does not hold here."
    )
    fixed_values = ("pass", "fail")
    default_passing = ("pass",)
    default_criterion = "checks"
    default_question = "Is this check met?"
    spellings = {
        **{word: "met" if value == "pass" else "not met" for word, value in FLAGS.items()},
        **{"met": "met", "not met": "not met", "unmet": "not met"},
        **dict.fromkeys((NOT_APPLICABLE, "n/a", "does not apply"), NOT_APPLICABLE),
    }
    per_item = True
    measure = "pass rate on checks"

    def code(self, answer: str | None) -> int:
        return UNRESOLVED if answer == NOT_APPLICABLE else super().code(answer)


@dataclass(frozen=True)
class CheckAnswers(Scale):
    """How one check of a `Checklist` is put to a rater or a judge."""

    values: tuple[str, ...] = ("met", "not met", NOT_APPLICABLE)
    is_penalty: bool = False

    instruction = Checklist.instruction
    replies = Checklist.spellings
    choices = ("Met", "Not met", "Not applicable")

    def values_shown(self, order: str | None) -> tuple[str, ...]:
        met, not_met = ("fail", "pass") if self.is_penalty else ("pass", "fail")
        return met, not_met, NOT_APPLICABLE

    def said(self, stored: str | None) -> str | None:
        return stored and self.values[self.values_shown(None).index(stored)]


CHECK_SCALES = {is_penalty: CheckAnswers(is_penalty=is_penalty) for is_penalty in (False, True)}
SCALES: dict[str, type[Scale]] = {
    scale.name: scale for scale in (Binary, Pairwise, Ordinal, Numeric, Nominal, Checklist)
}
