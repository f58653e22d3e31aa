"""Read a label or a verdict as a value of its scale. What is not certain is never guessed."""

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

CANNOT_TELL = ("cannot tell", "can't tell", "cant tell", "can’t tell", "unresolved")
NO_ANSWER_CODES = (-1, -9, -99, -999, 99, 999, 9999)
"""What graders write in place of a score when they fail."""

_NO_VERDICT = MISSING_MARKS | {*CANNOT_TELL, "error", "timeout"}
_FLAGS = {
    **dict.fromkeys(("yes", "y", "true", "1"), "pass"),
    **dict.fromkeys(("no", "n", "false", "0"), "fail"),
    # What Excel writes for TRUE and FALSE in German, French, Spanish, Italian and Dutch.
    **dict.fromkeys(("wahr", "vrai", "verdadero", "vero", "waar"), "pass"),
    **dict.fromkeys(("falsch", "faux", "falso", "onwaar"), "fail"),
}
_REVERSED_FLAGS = {word: "fail" if value == "pass" else "pass" for word, value in _FLAGS.items()}
_BINARY = {
    **dict.fromkeys(("pass", "passed", "correct"), "pass"),
    **dict.fromkeys(("fail", "failed", "incorrect"), "fail"),
    **_FLAGS,
}
_PAIRWISE = {
    **{f"{word}{side}": side for side in "ab" for word in ("", "model ", "output ", "response ")},
    "tie": "tie",
}


def spelling(cell: object) -> str:
    """The form in which `PASS` equals `pass`, `1,0` equals `1`, and `a_b` equals `a b`."""
    text = text_of(cell)
    return _spelling(text) if len(text) <= size_limits.NAME_LENGTH else fold(text)


@lru_cache(maxsize=4096)
def _spelling(text: str) -> str:
    number = number_of(text)
    return fold(text.replace("_", " ")) if number is None else text_of(number)


def binary_answer(cell: object) -> str | None:
    return _BINARY.get(spelling(cell))


def is_flag(cell: object) -> bool:
    """Whether a cell says yes or no, without saying which of them is good."""
    return spelling(cell) in _FLAGS


def pairwise_answer(cell: object) -> str | None:
    return _PAIRWISE.get(spelling(cell))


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
        self._criterion, self._lower_is_better = criterion, lower_is_better
        self.rounds = rounds and criterion.scale == "ordinal"
        self.threshold = threshold if criterion.scale == "binary" else None
        usual = {"binary": _BINARY, "pairwise": _PAIRWISE}.get(criterion.scale, {})
        self._values: dict[str, str | None] = {
            **dict.fromkeys(CANNOT_TELL),
            **usual,
            **(_REVERSED_FLAGS if lower_is_better else {}),
            **{spelling(value): value for value in criterion.values},
        }
        self._mapping = {spelling(written): meant for written, meant in (mapping or {}).items()}
        self._read: dict[str, str | None] = {}
        self.reading = ", ".join(self._rules())

    def is_missing(self, cell: object) -> bool:
        """Whether a human's cell says "not labelled"."""
        key = spelling(self._mapping.get(spelling(cell), cell))
        return key in MISSING_MARKS and key not in self._values

    def label(self, cell: object, origin: Origin) -> str | None:
        """None is "cannot tell", or a cell for which `is_missing` is true."""
        return self._parse(text_of(cell), origin, MISSING_MARKS)

    def verdict(self, cell: object, origin: Origin) -> str | None:
        """None is unresolved."""
        text = text_of(cell)
        if text in self._read:
            return self._read[text]
        value = self._parse(text, origin, _NO_VERDICT)
        if len(self._read) < 10_000:
            self._read[text] = value
        return value

    def score(self, cell: object) -> float | None:
        """The number that a threshold or rounding turns into a verdict."""
        if (self.threshold is None and not self.rounds) or spelling(cell) in self._mapping:
            return None
        return number_of(cell, decimal_comma=True)

    def _rules(self) -> Iterator[str]:
        """Leaves out mappings that change nothing: a usual meaning, or no answer to no answer."""
        if self.threshold is not None:
            yield f"pass if {'<=' if self._lower_is_better else '>='} {text_of(self.threshold)}"
        elif self._lower_is_better:
            yield "1 and yes fail"
        for written, meant in sorted(self._mapping.items()):
            value = meant if meant in self._criterion.values else self._values.get(spelling(meant))
            is_score = self.threshold is not None and number_of(written) is not None
            is_code = value is None and number_of(written) in NO_ANSWER_CODES
            if value != self._values.get(written) or (is_score and not is_code):
                yield f"{written}={value or 'unresolved'}"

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
        if text in self._criterion.values:
            return text
        meant = spelling(text)
        if meant in self._values:
            return self._values[meant]
        if meant in unanswered:
            return None
        if key in self._mapping:
            raise InputError(
                f"--map turns {quoted(key)} into {quoted(text)}, which is not one of "
                f"{listed([*self._criterion.values, 'unresolved'])}."
            )
        raise origin.error(self._unknown(text))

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

    def _unknown(self, text: str) -> str:
        values = self._criterion.values
        example = shlex.quote(f"{quoted(text)[1:-1]}=VALUE")
        if self._criterion.scale == "binary" and number_of(text, decimal_comma=True) is not None:
            return (
                f"{quoted(text)} is a score, not pass or fail. Give the lowest score that passes, "
                f"such as --threshold 0.5, or map this value with --map {example}."
            )
        return (
            f"{quoted(text)} is not one of {listed(values)}. Correct it, or say what it means "
            f"with --map {example}. Map it to `unresolved` if it is no answer."
        )
