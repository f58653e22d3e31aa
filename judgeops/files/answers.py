"""Read a label or a verdict as a value of its scale. What is not certain is never guessed."""

import shlex
from collections.abc import Iterable, Mapping
from functools import lru_cache

from judgeops import limits
from judgeops.errors import InputError, listed, quoted
from judgeops.files.cells import MISSING_MARKS, number_of, text_of
from judgeops.model.definition import Criterion
from judgeops.model.identity import fold
from judgeops.model.records import Origin

CANNOT_TELL = ("cannot tell", "can't tell", "cant tell", "can’t tell", "unresolved")

_NO_VERDICT = MISSING_MARKS | {*CANNOT_TELL, "error", "timeout"}
_BINARY = {
    **dict.fromkeys(("pass", "passed", "yes", "y", "true", "1", "correct"), "pass"),
    **dict.fromkeys(("fail", "failed", "no", "n", "false", "0", "incorrect"), "fail"),
    # What Excel writes for TRUE and FALSE in German, French, Spanish, Italian and Dutch.
    **dict.fromkeys(("wahr", "vrai", "verdadero", "vero", "waar"), "pass"),
    **dict.fromkeys(("falsch", "faux", "falso", "onwaar"), "fail"),
}
_PAIRWISE = {
    **{f"{word}{side}": side for side in "ab" for word in ("", "model ", "output ", "response ")},
    "tie": "tie",
}


def spelling(cell: object) -> str:
    """The form in which `PASS` equals `pass`, `1,0` equals `1`, and `a_b` equals `a b`."""
    text = text_of(cell)
    return _spelling(text) if len(text) <= limits.NAME_LENGTH else fold(text)


@lru_cache(maxsize=4096)
def _spelling(text: str) -> str:
    number = number_of(text)
    return fold(text.replace("_", " ")) if number is None else text_of(number)


def binary_answer(cell: object) -> str | None:
    return _BINARY.get(spelling(cell))


def pairwise_answer(cell: object) -> str | None:
    return _PAIRWISE.get(spelling(cell))


def is_unresolved(cell: object) -> bool:
    return spelling(cell) in _NO_VERDICT


def holds_scores(cells: Iterable[object]) -> bool:
    """Whether a threshold applies. Zeros and ones alone mean fail and pass, at any threshold."""
    return any(number_of(cell, decimal_comma=True) not in (None, 0, 1) for cell in cells)


class AnswerParser:
    """`mapping` gives other spellings their value. Numbers from `threshold` up are a pass."""

    def __init__(
        self,
        criterion: Criterion,
        mapping: Mapping[str, str] | None = None,
        threshold: float | None = None,
    ) -> None:
        self._criterion = criterion
        self.threshold = threshold if criterion.scale == "binary" else None
        usual = {"binary": _BINARY, "pairwise": _PAIRWISE}.get(criterion.scale, {})
        self._values: dict[str, str | None] = {
            **dict.fromkeys(CANNOT_TELL),
            **usual,
            **{spelling(value): value for value in criterion.values},
        }
        self._mapping = {spelling(written): meant for written, meant in (mapping or {}).items()}
        self._read: dict[str, str | None] = {}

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

    def _parse(self, text: str, origin: Origin, unanswered: frozenset[str]) -> str | None:
        key = spelling(text)
        if key in self._mapping:
            text = self._mapping[key]
        elif self.threshold is not None:
            score = number_of(text, decimal_comma=True)
            if score is not None:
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
