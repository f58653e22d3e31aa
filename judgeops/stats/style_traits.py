"""Measurable traits of a text's style, each with the words that describe a change in it."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_COMMON_WORDS, _READ = 150, 4000
"""To bound the time, only this many words are traits, and only this many characters are read at
each end of a text."""
_WORD = re.compile(r"[^\W\d_]{1,24}(?:['’][^\W\d_]{1,4})?")


@dataclass(frozen=True, slots=True)
class Trait:
    """A numeric trait has a `unit`, and phrases for `more` and `less` of it. A yes-or-no trait has
    only `more`. The phrases complete "The outputs ..."."""

    more: str
    less: str = ""
    unit: str = ""

    def describe(self, before: NDArray[np.float64], after: NDArray[np.float64]) -> str:
        if self.unit:
            was, now = np.expm1(before).mean(), np.expm1(after).mean()
            phrase = self.more if now > was else self.less
            return f"{phrase} ({_amount(now)} {self.unit} on average, was {_amount(was)})"
        was, now = before.mean(), after.mean()
        return f"{self.more} {'more' if now > was else 'less'} often ({now:.0%}, was {was:.0%})"


def _has(pattern: str) -> Callable[[str], float]:
    compiled = re.compile(pattern, re.MULTILINE)
    return lambda text: compiled.search(text) is not None


def _mean_length(parts: Sequence[Sequence[object]]) -> float:
    return sum(map(len, parts)) / max(len(parts), 1)


_LENGTH = Trait("are longer", "are shorter", "characters")
_TRAITS: dict[Trait, Callable[[str], float]] = {
    Trait("have longer sentences", "have shorter sentences", "words"): lambda text: _mean_length(
        [part.split() for part in re.split(r"[.!?]\s+|\n", text) if part.strip()]
    ),
    Trait("have longer words", "have shorter words", "letters"): lambda text: _mean_length(
        _WORD.findall(text)
    ),
    Trait("have more lines", "have fewer lines", "lines"): lambda text: text.count("\n") + 1,
    Trait("are empty"): lambda text: not text,
    Trait("start with a capital"): lambda text: text[:1].isupper(),
    Trait("are all in lower case"): str.islower,
    Trait("are all in capitals"): str.isupper,
    Trait("end with a full stop"): _has(r"[.。]\Z"),
    Trait("ask a question"): _has(r"[?？]"),
    Trait("use exclamation marks"): _has(r"[!！]"),
    Trait("use commas"): _has(r",\s|，"),
    Trait("use colons"): _has(r":(?:\s|\Z)"),
    Trait("use dashes"): _has(r"[—–]| - "),
    Trait("use brackets"): _has(r"[(\[]"),
    Trait("use quotation marks"): _has(r"[\"“”«»]"),
    Trait("contain numbers"): _has(r"\d"),
    Trait("contain links"): _has(r"https?://"),
    Trait("use lists"): _has(r"^[ \t]{0,8}(?:[-*•]|\d{1,3}[.)])\s"),
    Trait("use headings"): _has(r"^#{1,6}\s"),
    Trait("use bold text"): _has(r"\*\*\S"),
    Trait("use tables"): _has(r"^\|.*\|$"),
    Trait("contain code"): _has(r"`"),
    Trait("contain tags"): _has(r"</?\w{1,30}>"),
    Trait("look like JSON"): _has(r"\A[{\[]\s*[\"{]"),
    Trait("use emoji"): _has("[\u2600-\u27bf\U0001f300-\U0001faff]"),
    Trait("use accents or another script"): _has("[\u00c0-\u1fff\u3040-\ud7af]"),
}


class Excerpt(NamedTuple):
    """All that the traits read of a text, so that long texts need not be kept."""

    length: int
    ends: str

    @classmethod
    def of(cls, text: str) -> Self:
        ends = text.strip()
        if len(ends) > 2 * _READ:
            ends = f"{ends[:_READ]} {ends[-_READ:]}"
        return cls(len(text), ends)


def measure(texts: Sequence[Excerpt]) -> tuple[list[Trait], NDArray[np.float64]]:
    """A row per text and a column per trait, with numeric traits as log(1 + x).

    A word is a trait if a twentieth of the texts use it, and at least five. Findings quote such
    words, so rare ones, which may be private, are left out.

    >>> traits, rows = measure([Excerpt.of("Why?"), Excerpt.of("Yes.")])
    >>> rows[:, traits.index(Trait("ask a question"))]
    array([1., 0.])
    """
    ends = [text.ends for text in texts]
    words = [set(_WORD.findall(text.casefold())) for text in ends]
    texts_using = Counter(word for used in words for word in used)
    common = sorted(
        (word for word, count in texts_using.items() if count >= max(5, len(texts) / 20)),
        key=lambda word: (-texts_using[word], word),
    )[:_COMMON_WORDS]
    traits = [_LENGTH, *_TRAITS, *(Trait(f"say “{word}”") for word in common)]
    rows = np.array(
        [
            [text.length, *(read(end) for read in _TRAITS.values()), *(w in used for w in common)]
            for text, end, used in zip(texts, ends, words, strict=True)
        ],
        dtype=np.float64,
    )
    amounts = [bool(trait.unit) for trait in traits]
    rows[:, amounts] = np.log1p(rows[:, amounts])
    return traits, rows


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 20 else f"{value:.1f}"
