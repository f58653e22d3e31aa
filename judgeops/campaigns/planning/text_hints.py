"""Cheap traits of each item's text, which may hint at its label."""

import re
from weakref import WeakKeyDictionary

import numpy as np

from judgeops.model.pool import Columns, Pool
from judgeops.model.records import Content, Item
from judgeops.model.transcript.text import last_words
from judgeops.stats.weights import Floats

_CHARACTERS = 1500
_WORD = re.compile(r"\w+")

_known: WeakKeyDictionary[Columns, Floats] = WeakKeyDictionary()


def text_traits(pool: Pool) -> Floats:
    """[trait, item]. Those of a pair are its first output's, less its second's."""
    if pool.columns not in _known or _known[pool.columns].shape[1] != pool.size:
        traits = [_of_item(item) for item in pool.items(range(pool.size))]
        _known[pool.columns] = np.array([ranks(each) for each in np.array(traits).T])
    return _known[pool.columns]


def ranks(values: Floats) -> Floats:
    """From -1.7 to 1.7, so with a standard deviation of 1. Equal values share their mean rank."""
    marks = np.sort(values)[:: len(values) // 512 + 1]
    places = np.searchsorted(marks, values) + np.searchsorted(marks, values, side="right")
    return np.asarray(1.7 * (places / max(len(marks), 1) - 1), dtype=np.float32)


def _of_item(item: Item) -> list[float]:
    wanted = set(_words(item.reference or item.input))
    first = _of_output(item.output, wanted)
    if item.output_b is None:
        return first
    return [a - b for a, b in zip(first, _of_output(item.output_b, wanted), strict=True)]


def _of_output(output: Content | None, wanted: set[str]) -> list[float]:
    """The shared words' part of the wanted ones and of its own, its length, and its variety."""
    words = _words(output)
    own = set(words)
    shared = len(own & wanted)
    return [
        shared / max(len(wanted), 1),
        shared / max(len(own), 1),
        len(words) ** 0.5,
        len(own) / max(len(words), 1),
    ]


def _words(content: Content | None) -> list[str]:
    return _WORD.findall(last_words(content or "")[:_CHARACTERS].casefold())
