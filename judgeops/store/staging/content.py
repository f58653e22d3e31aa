"""What an item says, whichever roles its columns were given, and an index of a set by that."""

import unicodedata
import zlib
from collections import Counter, deque
from collections.abc import Container, Iterable, Iterator
from itertools import combinations, groupby, islice
from typing import Any

import numpy as np
from sqlalchemy import delete, select

from judgeops.model.categories import as_text
from judgeops.model.records import Item
from judgeops.store.arrays import pack, unpack
from judgeops.store.items import BODY, stream_items
from judgeops.store.snapshots import LAG, SNAPSHOTS
from judgeops.store.staging.area import Area
from judgeops.store.tables.sets import SnapshotRow

TEXTS = ("output", "input", "output_b")
CANDIDATES = 20
"""So many stored items with one key are compared with a row."""

_KEYS, _LEADING, _MASK = 4, 5, 0xFFFFFFFF
_NO_INPUT = 0x9E3779B9
_LOWER = bytes(range(256)).lower()


class Content:
    """An item's non-empty values as checksums, which ignore spacing and the case of ASCII letters.

    `texts` has the input and the outputs, `details` the other values by name, and `values` all
    of them. `leading` lists the values that say most: the texts, then the longest details.
    `verbatim` has a hash of each part as it is written.
    """

    __slots__ = ("details", "id", "leading", "length", "texts", "values", "verbatim")

    def __init__(self, item: Item) -> None:
        texts = {part: text for part in TEXTS if (text := _squeezed(getattr(item, part)))}
        named = item.fields | {"reference": item.reference, "family": item.family}
        details = {name.casefold(): text for name, v in named.items() if (text := _squeezed(v))}
        self.texts = {part: zlib.crc32(text) for part, text in texts.items()}
        self.details = {name: zlib.crc32(text) for name, text in details.items()}
        self.values = {*self.texts.values(), *self.details.values()}
        longest = sorted(details, key=lambda name: -len(details[name]))
        self.leading = [*self.texts.values(), *map(self.details.__getitem__, longest)][:_LEADING]
        self.length = sum(map(len, texts.values()))
        self.verbatim = {hash((part, as_text(v))) for part in BODY if (v := getattr(item, part))}
        self.id = checksum(item.id)

    @property
    def whole(self) -> int:
        return sum(self.values) & _MASK

    def keys(self) -> tuple[int, ...]:
        """The _KEYS keys that a stored item is found by, then the checksum of its input."""
        first, second, third, *_ = *(self.leading or [self.id]), 0, 0
        if "input" in self.texts:
            return self.whole, _sum(first, second), first, first, self.texts["input"]
        return self.whole, _sum(first, second), _sum(first, third), _sum(first, _NO_INPUT), 0

    def probes(self) -> list[int]:
        """The keys that this content could be stored under, the most telling first."""
        pairs = [_sum(first, second) for first, second in combinations(self.leading, 2)]
        singles = self.leading[:1] if self.texts else [*self.leading, self.id]
        alone = [] if "input" in self.texts else singles
        return [self.whole, *pairs, *(_sum(value, _NO_INPUT) for value in singles), *alone]


class ContentIndex:
    """Finds the items that may have a row's content. It is built when first needed and kept as a
    snapshot, so it also covers items that were stored before it existed."""

    def __init__(self, area: Area) -> None:
        self._area, self._name = area, f"content:{area.set.field_edits}"
        self._rows = np.empty((0, _KEYS + 1), dtype=np.uint32)
        self._entries = np.empty(0, dtype=np.uint64)

    @property
    def inputs(self) -> Any:
        """The checksum of each item's input, by position."""
        return self._rows[:, _KEYS]

    def cover(self, size: int) -> None:
        """Index the first `size` items, which may include some that are only staged."""
        if len(self._rows) == size:
            return
        rows = self._rows if len(self._rows) else self._load()
        known, published = len(rows), self._area.set.item_count
        keys = (content.keys() for content in self.contents(range(known, size)))
        self._rows = np.vstack([rows, np.fromiter(keys, dtype=(np.uint32, _KEYS + 1))])
        if published - known >= LAG:
            self._save(published)
        self._entries = self._rows[:, :_KEYS].astype(np.uint64) << np.uint64(32)
        self._entries |= np.arange(size, dtype=np.uint64)[:, None]
        self._entries = self._entries.ravel()
        self._entries.sort()

    def find(self, probes: Iterable[list[int]], skipped: Container[int]) -> dict[int, deque[int]]:
        """The first positions under each key: one for each row that asks, and CANDIDATES more."""
        asked = Counter(key for keys in probes for key in keys)
        keys = np.fromiter(asked, dtype=np.uint64) << np.uint64(32)
        starts = np.searchsorted(self._entries, keys)
        stops = np.searchsorted(self._entries, keys | np.uint64(_MASK), side="right")
        found = {}
        for at in np.flatnonzero(stops > starts).tolist():
            key = int(keys[at]) >> 32
            entries = groupby(self._entries[starts[at] : stops[at]])
            positions = (int(entry) & _MASK for entry, _ in entries)
            free = (position for position in positions if position not in skipped)
            found[key] = deque(islice(free, asked[key] + CANDIDATES))
        return found

    def contents(self, positions: Iterable[int]) -> Iterator[Content]:
        return map(Content, stream_items(self._area.database.read, self._area.set.id, positions))

    def _load(self) -> Any:
        own = SNAPSHOTS.c.set_id == self._area.set.id, SNAPSHOTS.c.key == self._name
        with self._area.database.read() as session:
            packed = session.connection().scalar(select(SNAPSHOTS.c.arrays).where(*own))
        return unpack(packed)["keys"] if packed else self._rows

    def _save(self, size: int) -> None:
        set_id, arrays = self._area.set.id, pack({"keys": self._rows[:size]})
        earlier = SNAPSHOTS.c.set_id == set_id, SNAPSHOTS.c.key.startswith("content:")
        with self._area.transaction() as session:
            session.connection().execute(delete(SNAPSHOTS).where(*earlier))
            session.add(SnapshotRow(set_id=set_id, key=self._name, rows=size, arrays=arrays))


def checksum(value: object) -> int:
    return zlib.crc32(_squeezed(value))


def _sum(first: int, second: int) -> int:
    return (first + second) & _MASK


def _squeezed(value: Any) -> bytes:
    """One chat message equals its text, as one tool stores a prompt and another the message."""
    if value is None:
        return b""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        value = value[0].get("content") or value
    text = unicodedata.normalize("NFC", value if isinstance(value, str) else as_text(value))
    return text.encode(errors="replace").translate(_LOWER, delete=b" \t\r\n")
