"""Where the two outputs of a pair differ.

What is left unmarked is the same text, in the same order, in both. Lines are compared first, and
then the words of the lines that differ, each by a longest common subsequence. The work is bounded:
beyond the bounds a stretch is marked whole, but for its common start and end.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from rapidfuzz.distance import Indel, Postfix, Prefix

from judgeops.model.identity import digest
from judgeops.model.transcript.steps import Step, all_blocks

Difference = tuple[int | None, int, int]
"""A step's number and a slice of its text. An empty slice says that something else of the step
differs, such as the tool that it calls."""

_LINE = re.compile(r"[^\n]+\n*|\n+")
_WORD = re.compile(r"[^\W\u2e80-\u9fff]+|\s+|.")
"""Chinese and Japanese put no spaces between words, so each character stands alone."""
_MOST_CELLS = 100_000_000
"""The product of the two numbers of lines, or of words, that one comparison may take."""
_MOST_WORDED = 100_000
"""The characters that are compared word by word, in all."""
_CHANCE = 8
"""A match of fewer characters between two changes is taken to be chance, and joins them."""
_LEAST_SHARED = 0.3
"""Of the shorter output. With less in common, nearly everything would be marked."""


class _Change(NamedTuple):
    """A slice of each of two texts."""

    start: int
    end: int
    other_start: int
    other_end: int


def differences(
    first: list[Step], second: list[Step]
) -> tuple[list[Difference], list[Difference]] | None:
    """Those of each output, or None if they have little in common. Swapping the two outputs only
    swaps the results, so neither is treated as the original."""
    sides = _Side(first), _Side(second)
    one, other = sorted(sides, key=lambda side: side.text)
    changes = _changes(one.text, other.text)
    found = {
        one: list(one.located((it.start, it.end) for it in changes)),
        other: list(other.located((it.other_start, it.other_end) for it in changes)),
    }
    shorter = min(one.length, other.length)
    shared = min(side.length - sum(end - start for _, start, end in found[side]) for side in sides)
    if changes and shared <= _LEAST_SHARED * shorter:
        return None
    return found[sides[0]], found[sides[1]]


class _Side:
    """An output as one text, in which each step is a heading, its text and a line break."""

    def __init__(self, steps: list[Step]) -> None:
        self._steps = steps
        pieces = [piece for step in steps for piece in (_heading(step), step.text, "\n")]
        self._starts = [0, *accumulate(map(len, pieces))]
        self.text, self.length = "".join(pieces), sum(map(len, pieces[1::3]))

    def located(self, slices: Iterator[tuple[int, int]]) -> Iterator[Difference]:
        for start, end in slices:
            piece = bisect_right(self._starts, start) - 1
            while start < end and self._starts[piece] < end:
                begins, ends = self._starts[piece : piece + 2]
                number = self._steps[piece // 3].number
                if piece % 3 != 1 and begins < ends:
                    yield number, 0, 0
                elif begins < ends:
                    yield number, max(start, begins) - begins, min(end, ends) - begins
                piece += 1


def _heading(step: Step) -> str:
    """One word for all of a step but its text. Calls' numbers are left out, since one more call
    would make all later ones differ."""
    blocks = list(all_blocks(step.blocks))
    media = [it.image.key if it.image else it.value for it in blocks if it.kind == "media"]
    if step.number is None and not media:
        return ""
    kinds = [(block.kind, block.name, block.failed) for block in blocks]
    return f"{digest(step.message.speaker, repr(kinds), repr(media))}\n"


def _changes(one: str, other: str) -> list[_Change]:
    changes, budget = [], _MOST_WORDED
    for lines in _compared(one, other, _Change(0, len(one), 0, len(other)), _LINE):
        size = lines.end - lines.start + lines.other_end - lines.other_start
        if size <= budget:
            budget -= size
            changes += _compared(one, other, lines, _WORD)
        else:
            changes.append(_trimmed(one, other, lines))
    return changes


def _compared(one: str, other: str, within: _Change, token: re.Pattern[str]) -> list[_Change]:
    ours = token.findall(one, within.start, within.end)
    theirs = token.findall(other, within.other_start, within.other_end)
    if len(ours) * len(theirs) > _MOST_CELLS:
        return [] if ours == theirs else [_trimmed(one, other, within)]
    codes: dict[str, int] = {}
    coded = ([codes.setdefault(it, len(codes)) for it in tokens] for tokens in (ours, theirs))
    at = list(accumulate(map(len, ours), initial=within.start))
    other_at = list(accumulate(map(len, theirs), initial=within.other_start))
    changes: list[_Change] = []
    for tag, start, end, other_start, other_end in Indel.opcodes(*coded).as_list():
        if tag == "equal":
            continue
        change = _Change(at[start], at[end], other_at[other_start], other_at[other_end])
        if changes and change.start - changes[-1].end < _CHANCE:
            changes[-1] = changes[-1]._replace(end=change.end, other_end=change.other_end)
        else:
            changes.append(change)
    return changes


def _trimmed(one: str, other: str, change: _Change) -> _Change:
    start, end, other_start, other_end = change
    ours, theirs = one[start:end], other[other_start:other_end]
    head = Prefix.similarity(ours, theirs)
    tail = Postfix.similarity(ours[head:], theirs[head:])
    return _Change(start + head, end - tail, other_start + head, other_end - tail)
