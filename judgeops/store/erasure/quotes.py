"""Find where other texts quote erased ones, in whole or in part."""

from collections import defaultdict
from collections.abc import Iterable

from judgeops.model.erased import ERASED

Spans = list[tuple[int, int]]

SHORTEST_QUOTE = 32
"""Characters in a row that two texts share. Fewer may be a common phrase."""
_PIECE, _STEP = 20, 12
"""Pieces of this length, this far apart, include one from every run of SHORTEST_QUOTE."""
_PLACES = 4
"""The most places at which one piece is looked up, which bounds the time on repetitive text."""


class Quotes:
    """Of the `erased` texts. What the `kept` texts have too, such as a system prompt or a policy
    that every item holds, is no quote."""

    def __init__(self, erased: Iterable[str], kept: Iterable[str]) -> None:
        self._kept = "\0".join(kept)
        self._places: dict[str, list[tuple[str, int]]] = defaultdict(list)
        for text in dict.fromkeys(erased):
            for start in range(0, len(text) - _PIECE + 1, _STEP):
                if len(places := self._places[text[start : start + _PIECE]]) < _PLACES:
                    places.append((text, start))

    def spans(self, text: str) -> Spans:
        """In order, and apart from each other."""
        spans: Spans = []
        at, places = 0, self._places
        while at <= len(text) - _PIECE:
            found = places.get(text[at : at + _PIECE], ())
            runs = [run for source, start in found if (run := _run(text, at, source, start))]
            if not runs:
                at += 1
                continue
            first, at = max(runs, key=lambda run: run[1] - run[0])
            if text[first:at].strip() not in self._kept:
                if spans and first <= spans[-1][1]:
                    first = min(first, spans.pop()[0])
                spans.append((first, at))
        return spans

    def is_own(self, text: str) -> bool:
        """Whether a whole text tells an erased item from the kept ones."""
        return len(text) >= _PIECE and text not in self._kept


def _run(text: str, at: int, source: str, start: int) -> tuple[int, int] | None:
    """The run around a shared piece, if it is long enough or is all of the source."""
    before, after = 0, _PIECE
    while before < min(at, start) and text[at - before - 1] == source[start - before - 1]:
        before += 1
    most = min(len(text) - at, len(source) - start)
    while after < most and text[at + after] == source[start + after]:
        after += 1
    return (at - before, at + after) if before + after >= min(SHORTEST_QUOTE, len(source)) else None


def cut(text: str, spans: Spans) -> str:
    """
    >>> cut("Ann lives in Leeds.", [(0, 3), (13, 18)])
    '[erased] lives in [erased].'
    """
    for start, stop in reversed(spans):
        text = text[:start] + ERASED + text[stop:]
    return text
