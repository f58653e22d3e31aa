"""Read a label or a verdict as a value of its scale. An ambiguous answer is an error."""

import math
import shlex
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from judgeops import size_limits
from judgeops.errors import InputError, listed, quoted
from judgeops.files.table.cells import MISSING_MARKS, number_of, text_of
from judgeops.model.definition import Criterion
from judgeops.model.identity import fold
from judgeops.model.records import Origin
from judgeops.model.scales import FLAGS, Binary, Pairwise

Answers = Mapping[str, Origin]
"""A column's distinct answers, each with the first row that has it."""

CANNOT_TELL = ("cannot tell", "can't tell", "cant tell", "can’t tell", "unresolved")
NO_ANSWER_CODES = (-1, -9, -99, -999, 99, 999, 9999)
"""What graders write in place of a score when they fail."""

_NO_VERDICT = MISSING_MARKS | {*CANNOT_TELL, "error", "timeout"}
_REVERSED_FLAGS = {word: "fail" if value == "pass" else "pass" for word, value in FLAGS.items()}
_CACHED_ANSWERS = 10_000


def spelling(cell: object) -> str:
    """The form in which `PASS` equals `pass`, `1,0` equals `1`, and `a_b` equals `a b`."""
    text = text_of(cell)
    return _spelling(text) if len(text) <= size_limits.NAME_LENGTH else fold(text)


@lru_cache(maxsize=4096)
def _spelling(text: str) -> str:
    number = number_of(text)
    return fold(text.replace("_", " ")) if number is None else text_of(number)


def binary_answer(cell: object) -> str | None:
    return Binary.spellings.get(spelling(cell))


def is_flag(cell: object) -> bool:
    """Whether a cell says yes or no, without saying which of them is good."""
    return spelling(cell) in FLAGS


def pairwise_answer(cell: object) -> str | None:
    return Pairwise.spellings.get(spelling(cell))


def is_unresolved(cell: object) -> bool:
    return spelling(cell) in _NO_VERDICT


def holds_scores(cells: Iterable[object]) -> bool:
    """Whether a threshold applies. Zeros and ones alone mean fail and pass, at any threshold."""
    return any(number_of(cell, decimal_comma=True) not in (None, 0, 1) for cell in cells)


def is_reversed(reading: str) -> bool:
    """Whether a parser's `reading` makes a high score or a 1 a fail."""
    rules = reading.split(", ")
    return rules[0].startswith("pass if <=") or "1 and yes fail" in rules or "1=fail" in rules


class AnswerParser:
    """`mapping` gives other spellings their value. Numbers from `threshold` up are a pass.

    With `lower_is_better`, numbers up to the threshold pass, and yes and 1 fail. With `rounds`, a
    number between two grades is the nearer one. `reading` states the rules that a user chose.
    """

    def __init__(
        self,
        criterion: Criterion,
        mapping: Mapping[str, str] | None = None,
        threshold: float | None = None,
        *,
        lower_is_better: bool = False,
        rounds: bool = False,
    ) -> None:
        self._scale, self._lower_is_better = criterion.answer_scale, lower_is_better
        self.rounds = rounds and self._scale.ordered
        self.threshold = threshold if self._scale.pass_fail else None
        self._values: dict[str, str | None] = {
            **dict.fromkeys(CANNOT_TELL),
            **self._scale.spellings,
            **(_REVERSED_FLAGS if lower_is_better else {}),
            **{spelling(value): value for value in criterion.values},
        }
        self._mapping = {spelling(written): meant for written, meant in (mapping or {}).items()}
        self._labels: dict[str, str | None] = {}
        self._verdicts: dict[str, str | None] = {}
        self.reading = ", ".join(self._rules())

    def is_missing(self, cell: object) -> bool:
        """Whether a rater's cell says "not labelled"."""
        key = spelling(self._mapping.get(spelling(cell), cell))
        return key in MISSING_MARKS and key not in self._values

    def label(self, cell: object, origin: Origin) -> str | None:
        """None is "cannot tell", or a cell for which `is_missing` is true."""
        return self._cached(self._labels, text_of(cell), origin, MISSING_MARKS)

    def verdict(self, cell: object, origin: Origin) -> str | None:
        """None is unresolved."""
        return self._cached(self._verdicts, text_of(cell), origin, _NO_VERDICT)

    def score(self, cell: object) -> float | None:
        """The number that a threshold or rounding turns into a verdict."""
        if (self.threshold is None and not self.rounds) or spelling(cell) in self._mapping:
            return None
        return number_of(cell, decimal_comma=True)

    def _rules(self) -> Iterator[str]:
        """The rules that become part of a judge's version. A mapping that changes nothing is left
        out, so that it makes no new version."""
        if self.threshold is not None:
            yield f"pass if {'<=' if self._lower_is_better else '>='} {text_of(self.threshold)}"
        elif self._lower_is_better:
            yield "1 and yes fail"
        for written, meant in sorted(self._mapping.items()):
            value = meant if meant in self._scale.values else self._values.get(spelling(meant))
            is_score = self.threshold is not None and number_of(written) is not None
            is_code = value is None and number_of(written) in NO_ANSWER_CODES
            if value != self._values.get(written) or (is_score and not is_code):
                yield f"{written}={value or 'unresolved'}"

    def _cached(
        self, cache: dict[str, str | None], text: str, origin: Origin, unanswered: frozenset[str]
    ) -> str | None:
        if text not in cache:
            if len(cache) == _CACHED_ANSWERS:
                cache.clear()
            cache[text] = self._parse(text, origin, unanswered)
        return cache[text]

    def _parse(self, text: str, origin: Origin, unanswered: frozenset[str]) -> str | None:
        key = spelling(text)
        if key in self._mapping:
            text = self._mapping[key]
        elif (score := self.score(text)) is not None:
            if self.threshold is None:
                text = text if key in self._values else self._nearest(text, score, origin)
            elif self._lower_is_better:
                return "pass" if score <= self.threshold else "fail"
            else:
                return "pass" if score >= self.threshold else "fail"
        if text in self._scale.values:
            return text
        meant = spelling(text)
        if meant in self._values:
            return self._values[meant]
        if meant in unanswered:
            return None
        if key in self._mapping:
            raise InputError(
                f"--map turns {quoted(key)} into {quoted(text)}, which is not one of "
                f"{listed([*self._scale.values, 'unresolved'])}."
            )
        example = shlex.quote(f"{quoted(text)[1:-1]}=VALUE")
        if self._scale.pass_fail and number_of(text, decimal_comma=True) is not None:
            raise origin.error(
                f"{quoted(text)} is a score, not pass or fail. Give the lowest score that passes, "
                f"such as --threshold 0.5, or map this value with --map {example}."
            )
        raise origin.error(
            f"{quoted(text)} is not one of {listed(self._scale.values)}. Correct it, or say what "
            f"it means with --map {example}. Map it to `unresolved` if it is no answer."
        )

    def _nearest(self, text: str, score: float, origin: Origin) -> str:
        below, above = str(math.floor(score)), str(math.ceil(score))
        if below not in self._values or above not in self._values:
            return text
        if score % 1 == 0.5:
            grades = [int(key) for key in self._values if key.removeprefix("-").isdecimal()]
            upwards = " ".join(f"--map={n + 0.5}={n + 1}" for n in grades if n + 1 in grades)
            raise origin.error(
                f"{quoted(text)} seems to be a mean of ratings, and is as near to {below} as to "
                f"{above}. Say which way halves go, such as upwards with {upwards}."
            )
        return str(round(score))
