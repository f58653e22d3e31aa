"""The words that a search found, in their context."""

from collections.abc import Iterator, Sequence

from judgeops.model.words import Phrase, occurrences
from judgeops.results import Result

_CONTEXT, _MOST_MATCHES, _MOST_MARKS = 70, 3, 20
_CUT = "…"


class Match(Result):
    """An excerpt of the part or field `where`. Each of `spans` is the start and the end of words
    that matched, counted in code points of `text`."""

    where: str
    text: str
    spans: list[tuple[int, int]]

    def pieces(self) -> Iterator[tuple[str, bool]]:
        """The text in order, with whether each piece matched."""
        done = 0
        for start, end in self.spans:
            yield from ((self.text[done:start], False), (self.text[start:end], True))
            done = end
        yield self.text[done:], False


def matches_in(texts: Sequence[tuple[str, str]], phrases: Sequence[Phrase]) -> list[Match]:
    """An excerpt around each phrase's first occurrence, unless an earlier excerpt shows it."""
    matches, unseen = [], list(phrases)
    for where, text in texts:
        if not unseen:
            break
        spans = {phrase: occurrences(text, phrase, _MOST_MARKS) for phrase in phrases}
        marks = sorted(span for found in spans.values() for span in found)
        while firsts := [spans[phrase][0] for phrase in unseen if spans[phrase]]:
            start, end = _around(text, *min(firsts))
            matches.append(_excerpt(where, text, start, end, marks))
            unseen = [it for it in unseen if not any(start <= a < b <= end for a, b in spans[it])]
    return matches[:_MOST_MATCHES]


def _around(text: str, start: int, end: int) -> tuple[int, int]:
    """Cut at spaces, where there are any."""
    first, last = max(start - _CONTEXT, 0), min(end + _CONTEXT, len(text))
    if first and (space := text.find(" ", first, start - _CONTEXT // 2)) >= 0:
        first = space + 1
    if last < len(text) and (space := text.rfind(" ", end + _CONTEXT // 2, last)) >= 0:
        last = space
    return first, last


def _excerpt(where: str, text: str, start: int, end: int, marks: list[tuple[int, int]]) -> Match:
    before, after = _CUT * (start > 0), _CUT * (end < len(text))
    spans: list[tuple[int, int]] = []
    for first, last in ((a, b) for a, b in marks if start <= a < b <= end):
        first, last = first - start + len(before), last - start + len(before)
        if spans and first <= spans[-1][1]:
            first, last = spans[-1][0], max(spans.pop()[1], last)
        spans.append((first, last))
    return Match(where=where, text=before + text[start:end] + after, spans=spans)
