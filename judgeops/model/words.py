"""What a search takes for a word, in a text and in a query alike.

A word is a run of letters and digits, whatever their case and accents. Each punctuation mark and
symbol is a word of its own, and so is each character of a script that is written without spaces.
So a query's term, such as `100%` or `東京`, is a phrase: words that must follow each other.
"""

import re
import string
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np
from numpy.typing import NDArray

Phrase = tuple[bytes, ...]

RULES = f"1/{unicodedata.unidata_version}"
"""Raise the first number when a text's words change, so that stored indexes are built again."""
PUNCTUATION = string.punctuation.encode()
LOWER_CASE = bytes(
    byte if byte > 127 else ord(chr(byte).lower()) if 32 < byte < 127 else 32 for byte in range(256)
)
"""For `bytes.translate`. Control characters become spaces."""

_JOIN = "\b"
"""Takes back the space before it, so that a mark stays with its character."""
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670\ufe00-\ufe0f]")
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\u9fff\U00020000-\U0003ffff]"
)
"""Thai, Lao, Burmese, Korean, Khmer, Japanese and Chinese, in their decomposed forms."""
_CONTINUES = re.compile("[\u1160-\u11ff\u3099\u309a]")
"""A Korean syllable's vowel and final, and the voicing marks of kana."""
_PLAIN = dict(zip("‘’“”‐‑øłđı", "''\"\"--oldi", strict=True)) | {"æ": "ae", "œ": "oe"}
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_MARK = re.escape(PUNCTUATION)
_WORD = re.compile(rb"[%b]|[^ %b]+" % (_MARK, _MARK))
_TERM = re.compile(r'(?<!\S)["“](\s*[^"“”\s][^"“”]*)["”](?!\S)|\S+')


class _Folded(dict[int, str]):
    """For `str.translate`: each character as it is compared."""

    def __missing__(self, code: int) -> str:
        decomposed = unicodedata.normalize("NFKD", chr(code))
        parts = unicodedata.normalize("NFKD", decomposed.casefold())
        self[code] = "".join(map(_folded_part, parts))
        return self[code]


def _folded_part(character: str) -> str:
    category = unicodedata.category(character)
    if character in _PLAIN:
        return _PLAIN[character]
    if category[0] == "Z" or category in ("Cc", "Cs") or character == "\u200b":
        return " "
    if category == "Cf" or (category == "Mn" and _ACCENT.match(character)):
        return ""
    if _CONTINUES.match(character):
        return f"{_JOIN}{character} "
    if character.isascii() or (category[0] in "LMN" and not _UNSPACED.match(character)):
        return character
    return f" {character} "


_FOLDED = _Folded()


def spelled_out(text: str) -> bytes:
    """`text` with all but ASCII folded. `LOWER_CASE` does the rest, for many texts at once."""
    if text.isascii():
        return text.encode()
    return _NOT_ASCII.sub(_folded_run, text).encode()


def _folded_run(run: re.Match[str]) -> str:
    return run[0].translate(_FOLDED).replace(f" {_JOIN}", "")


def words_of(text: str) -> Phrase:
    """
    >>> [word.decode() for word in words_of("Café: 100% 東京")]
    ['cafe', ':', '100', '%', '東', '京']
    """
    return tuple(_WORD.findall(comparable(text)))


def phrases_of(query: str) -> list[Phrase]:
    """What a text must hold: each of the query's terms, which spaces separate unless they are in
    double quotes. Nothing else is syntax. A term without any word is in no text."""
    terms = (match[1] or match[0] for match in _TERM.finditer(query))
    return list(dict.fromkeys(map(words_of, terms)))


def comparable(text: str) -> bytes:
    return spelled_out(text).translate(LOWER_CASE)


def holds(text: bytes, phrase: Phrase) -> bool:
    """Whether a `comparable` text has the phrase."""
    return any(_spans(text, phrase))


def occurrences(text: str, phrase: Phrase, most: int) -> list[tuple[int, int]]:
    """Where the phrase's first occurrences begin and end in `text`."""
    spans = list(islice(_spans(comparable(text), phrase), most))
    if not spans or text.isascii():
        return spans
    ends, (starts, stops) = _byte_ends(text), np.transpose(spans)
    firsts, lasts = np.searchsorted(ends, np.array([starts, stops - 1]), side="right")
    with_accents = np.searchsorted(ends, ends[np.minimum(lasts, len(text) - 1)], side="right")
    return list(zip(firsts.tolist(), with_accents.tolist(), strict=True))


def _spans(text: bytes, phrase: Phrase) -> Iterator[tuple[int, int]]:
    if phrase and all(word in text for word in phrase):
        yield from (match.span() for match in _pattern(phrase).finditer(text))


@lru_cache(maxsize=64)
def _pattern(phrase: Phrase) -> re.Pattern[bytes]:
    letter = rb"[^ %b]" % _MARK
    return re.compile(
        b" *".join(
            re.escape(word)
            if word in PUNCTUATION
            else b"%b(?<!%b.{%d})(?!%b)" % (word, letter, len(word), letter)
            for word in phrase
        )
    )


def _byte_ends(text: str) -> NDArray[np.intp]:
    """For each character, how many bytes of `spelled_out(text)` there are up to its end."""
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    distinct, which = np.unique(codes, return_inverse=True)
    pieces = [_FOLDED[code] if code > 127 else "a" for code in distinct.tolist()]
    lengths = np.array([len(it.replace(f" {_JOIN}", "").encode()) for it in pieces])[which]
    opens = np.array([it.endswith(" ") for it in pieces])[which]
    joined = opens[:-1] & np.array([it.startswith(_JOIN) for it in pieces])[which[1:]]
    lengths[:-1] -= joined
    lengths[1:] -= joined
    return np.cumsum(lengths)
