"""A positional inverted index of consecutive items, as compressed arrays.

A segment numbers its items' words in order, and keeps the numbers at which each word occurs. A
word is known by a 64-bit hash, whose top bits choose a bucket, so a search reads one bucket for
each of its words. Neither database's own text search is used: they cut words differently, and
take longer to list the items that have a common word than a whole search may.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import zstandard
from numpy.typing import NDArray

from judgeops.model.item_texts import item_texts
from judgeops.model.records import Item
from judgeops.model.words import LOWER_CASE, PUNCTUATION, Phrase, spelled_out

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]
Places = NDArray[np.int32]
Reader = Callable[[int, Iterable[int]], Mapping[int, bytes]]
"""Given a bucket and the first positions of some segments, that bucket of each."""

_BUCKET_BITS = 7
_END_OF_TEXT, _END_OF_ITEM = b"\xff", b"\xfe"
"""Words that no query has, since UTF-8 lacks these bytes."""
_SPACE, _LETTER, _MARK = range(3)
_KINDS = bytes(
    _SPACE if byte == 32 else _MARK if byte in PUNCTUATION or byte >= 0xFE else _LETTER
    for byte in range(256)
)
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_LONG_WORD = 64


def item_words(item: Item) -> bytes:
    return _END_OF_TEXT.join([spelled_out(text) for _, text in item_texts(item)]) + _END_OF_ITEM


def build(items: Sequence[bytes]) -> list[bytes]:
    """The buckets of a segment, from each item's `item_words`."""
    hashes = _hashes(b"".join(items).translate(LOWER_CASE))
    # Sorting values that end in their index is several times faster than a stable argsort. Two
    # words that differ only in those bits are interleaved, and each then has several runs.
    low_bits = np.uint64((1 << len(hashes).bit_length()) - 1)
    keys = hashes & ~low_bits
    keys |= np.arange(len(hashes), dtype=np.uint64)
    keys.sort()
    keys &= low_bits
    hashes, places = hashes[keys.view(np.int64)], keys.astype("<i4")
    firsts = np.flatnonzero(np.r_[True, hashes[1:] != hashes[:-1]])
    steps = np.diff(places, prepend=places[:1])
    steps[firsts] = places[firsts]
    planes = steps.view(np.uint8).reshape(-1, 4).T  # bytes of one weight compress best together
    words, bounds = hashes[firsts], np.r_[firsts, len(hashes)]
    counts = np.diff(bounds).astype("<i4")
    edges = np.searchsorted(words >> np.uint64(64 - _BUCKET_BITS), range(2**_BUCKET_BITS + 1))
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    return [
        compressor.compress(
            int(last - first).to_bytes(8, "little")
            + words[first:last].astype("<u8").tobytes()
            + counts[first:last].tobytes()
            + planes[:, bounds[first] : bounds[last]].tobytes()
        )
        for first, last in pairwise(edges)
    ]


def search(
    read: Reader, wanted: Mapping[int, Mask], phrases: Sequence[Phrase]
) -> tuple[dict[int, Indices], set[int]]:
    """`wanted` marks the items to look in, by their segments' first positions. This gives those
    of each segment that have every phrase, and the segments that are damaged."""
    damaged: set[int] = set()
    decompressor = zstandard.ZstdDecompressor()

    def places_of(word: bytes, starts: Iterable[int]) -> Iterable[tuple[int, Places]]:
        (key,), starts = _hashes(word).tolist(), list(starts)
        buckets = read(key >> 64 - _BUCKET_BITS, starts) if starts else {}
        for start in starts:
            try:
                places = _places(decompressor.decompress(buckets[start]), key)
            except (KeyError, ValueError, zstandard.ZstdError):
                damaged.add(start)
                continue
            if len(places):
                yield start, places

    found = {start: np.flatnonzero(mask) for start, mask in wanted.items() if mask.any()}
    ends: dict[int, Places] = {}
    for phrase in sorted(phrases, key=lambda words: -max(map(len, words))):
        # Longer words are rarer, and a segment is dropped at the first word that it lacks.
        (at, word), *others = sorted(enumerate(phrase), key=lambda pair: -len(pair[1]))
        begins = {start: places - at for start, places in places_of(word, found)}
        for at, word in others:
            begins = {
                start: both
                for start, places in places_of(word, begins)
                if len(both := _followed(begins[start], places, at))
            }
        ends.update(places_of(_END_OF_ITEM, begins.keys() - ends.keys()))
        damaged.update(it for it in begins if len(ends.get(it, ())) != len(wanted[it]))
        found = {
            start: items
            for start, places in begins.items()
            if start not in damaged and len(items := _having(found[start], ends[start], places))
        }
    return found, damaged


def _followed(begins: Places, places: Places, distance: int) -> Places:
    """The `begins` that have one of `places` at that distance after them."""
    at_place = np.zeros(places[-1] + 3, np.bool_)
    at_place[1:][places] = True
    return begins.compress(at_place.take(begins + (distance + 1), mode="clip"))


def _having(items: Indices, ends: Places, places: Places) -> Indices:
    """The `items` that hold one of `places`. The shorter list is looked up in the other."""
    if len(places) < len(items):
        has_one = np.zeros(len(ends), np.bool_)
        has_one[np.searchsorted(ends, places)] = True
        return items.compress(has_one[items])
    last = np.searchsorted(places, ends[items]) - 1
    return items.compress((last >= 0) & ((items == 0) | (places[last] > ends[items - 1])))


def _places(bucket: bytes, key: int) -> Places:
    runs = int.from_bytes(bucket[:8], "little")
    words = np.frombuffer(bucket, "<u8", runs, 8)
    counts = np.frombuffer(bucket, "<i4", runs, 8 + 8 * runs)
    planes = np.frombuffer(bucket, np.uint8, offset=8 + 12 * runs).reshape(4, -1)
    parts = [np.empty(0, np.int32)]
    for run in np.flatnonzero(words == np.uint64(key)).tolist():
        first = counts[:run].sum()
        steps = np.stack(list(planes[:, first : first + counts[run]]), axis=1).view("<i4")
        parts.append(np.cumsum(steps.ravel(), dtype=np.int32))
    return np.concatenate(parts)


def _hashes(text: bytes) -> NDArray[np.uint64]:
    """The hash of each of the text's words, which are those that `words_of` finds."""
    kinds = np.frombuffer(b"\0" + text.translate(_KINDS) + b"\0", np.uint8)
    apart = (kinds[1:] != _LETTER) | (kinds[:-1] != _LETTER)
    starts = np.flatnonzero(apart & (kinds[1:] != _SPACE))
    lengths = np.flatnonzero(apart & (kinds[:-1] != _SPACE)) - starts
    eight_at = np.ndarray(len(text), "<u8", text + bytes(8), strides=(1,))
    hashes = _mixed(eight_at[starts] & _FIRST_BYTES[np.minimum(lengths, 8)])
    longer = np.flatnonzero(lengths > 8)
    for done in range(8, _LONG_WORD, 8):
        more = eight_at[starts[longer] + done] & _FIRST_BYTES[np.minimum(lengths[longer] - done, 8)]
        hashes[longer] = _mixed(hashes[longer] ^ more)
        longer = longer[lengths[longer] > done + 8]
    for word in longer.tolist():
        whole = hashlib.blake2b(text[starts[word] : starts[word] + lengths[word]], digest_size=8)
        hashes[word] = int.from_bytes(whole.digest())
    return hashes


def _mixed(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finaliser, in place. It maps different values to different ones."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    values ^= values >> np.uint64(31)
    return values
