"""Scales whose answers are in order: grades, and numbers in a range."""

import math
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from judgeops.model.scales.base import (
    MISSING,
    UNRESOLVED,
    Answers,
    Codes,
    Floats,
    Scale,
    nearest_step,
)

WIDE_SHARE = 0.25
"""Two ratings are far apart beyond this share of the range: more than one grade of five."""
BANDS = 5
"""The classes of a numeric scale. On a range of 1 to 5, each whole number has its own."""
_RATING_FIGURES = ("spearman", "kendall", "pearson", "mae", "bias")


def number_text(number: float) -> str:
    """The shortest text that reads back as exactly this number: 3, not 3.0."""
    return repr(float(number) + 0.0).removesuffix(".0")


def _number(text: str | None) -> float:
    try:
        return float(text or "nan")
    except ValueError:
        return math.nan


class _Ratings(Scale):
    """Ordered answers, which combine into their centre and not into the commonest one.

    Where some answers pass, each rater's is folded to pass or fail first. The majority decides,
    and the reference label is the class on its side that is nearest to the centre. An even split
    is unresolved.
    """

    ordered = True

    @property
    def points(self) -> tuple[float, ...]:
        return super().points or tuple(self.as_score(self.numbers).tolist())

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
        median = nearest_step((below + above) / 2)
        if not self.passing:
            median[above - below > self._near] = UNRESOLVED
        return median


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

    def label(self, code: int, mean: float) -> str | None:
        """A mean that does not end soon is rounded, unless that would change its band."""
        if code < 0:
            return None
        number = float(self._on_its_side(np.int8(code), mean))
        exact, short = (round(number, self._digits + more) for more in (9, 0))
        is_long = exact != round(number, self._digits + 3)
        return number_text(short if is_long and self.code(str(short)) == code else exact)

    @cached_property
    def _digits(self) -> int:
        """The decimals that tell about a thousand steps of the range apart."""
        return 3 - round(math.log10(self.range[1] - self.range[0]))

    def _on_its_side(self, codes: ArrayLike, means: ArrayLike) -> Floats:
        """A mean that lies across the pass mark from the raters' majority moves to their side."""
        if not self.passing:
            return np.asarray(means, dtype=np.float64)
        first = self.passes.index(True)
        mark, step = self.edges[first], 10.0**-self._digits
        just_failing = np.clip(mark + (step if self.lower_is_better else -step), *self.range)
        passes = np.asarray(codes) >= first
        crossed = (passes != (self.nearest(means) >= first)) & (np.asarray(codes) >= 0)
        return np.where(crossed, np.where(passes, mark, just_failing), means)

    def class_name(self, code: int) -> str:
        return " to ".join(map(number_text, sorted(self.edges[code : code + 2])))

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
        return np.asarray(np.ptp(self.as_score(numbers), axis=0).round(12))

    def _far_apart(self, one: str, other: str) -> bool:
        return bool(self._distances([float(one), float(other)]) > WIDE_SHARE)

    def agree(self, one: str | None, other: str | None) -> bool:
        return bool(self.agreeing(*self.read([one, other])))

    def agreeing(self, codes: Codes, numbers: Floats) -> NDArray[np.bool_]:
        """Within half a grade of five, and on the same side of the pass mark."""
        passes = np.array((*self.passes, False, False))[codes]
        near = self._distances(self._on_its_side(codes, numbers)) <= WIDE_SHARE / 2
        return np.asarray((passes[0] == passes[1]) & near)

    def _centres(self, item: NDArray[np.integer], codes: Codes, numbers: Floats) -> Codes:
        return self.nearest(np.bincount(item, numbers) / np.bincount(item))

    def combine(self, answers: Answers) -> str | None:
        """The mean, unless the raters split evenly on pass or fail."""
        given = list(filter(None, answers))
        code = _combined(self, tuple(sorted(given)))
        return self.label(code, math.fsum(map(float, given)) / len(given)) if given else None
