"""Index a set's items by content, whichever columns were mapped to input, output and fields."""

import unicodedata
import zlib
from array import array
from collections import deque
from collections.abc import Container, Iterable
from itertools import chain, combinations, groupby, islice
from typing import Any

import numpy as np
from sqlalchemy import delete
from sqlmodel import Session

from judgeops.model.categories import as_text
from judgeops.model.records import Item
from judgeops.store.arrays import pack
from judgeops.store.items import BODY, stream_items
from judgeops.store.snapshots import LAG, SNAPSHOTS, read_snapshot
from judgeops.store.staging.area import StagingArea
from judgeops.store.tables.sets import SnapshotRow

TEXTS = ("output", "input", "output_b")
CANDIDATES = 20
"""The most stored items per index key that a row is compared with. This bounds the time."""

_KEYS = 4  # index keys per item
_LEADING = 5  # values of a row from which lookup keys are made
_MASK = 0xFFFFFFFF
_NO_INPUT = 0x9E3779B9  # an arbitrary checksum in place of a missing input
_LOWER = bytes(range(256)).lower()


class ItemChecksums:
    """An item's non-empty values as checksums, which ignore spacing and the case of ASCII letters.

    `texts` has the input and the outputs, `details` the other values by name, and `values` all
    of them. `leading` lists the most distinctive: the texts, then the longest details. `whole` is
    the sum of `values`. `verbatim`, if requested, has a hash of each part exactly as written.
    """

    __slots__ = ("details", "id", "leading", "length", "texts", "values", "verbatim", "whole")

    def __init__(self, item: Item, *, verbatim: bool = False) -> None:
        self.texts: dict[str, int] = {}
        self.details: dict[str, int] = {}
        self.id, self.length, sized = item.id, 0, []
        for part in TEXTS:
            if (value := getattr(item, part)) and (text := _normalised(value)):
                self.texts[part] = zlib.crc32(text)
                self.length += len(text)
        others = ("reference", item.reference), ("family", item.family)
        for name, value in (*item.fields.items(), *others):
            if value is not None and (text := _normalised(value)):
                self.details[name.casefold()] = crc = zlib.crc32(text)
                sized.append((-len(text), crc))
        self.values = {*self.texts.values(), *self.details.values()}
        self.whole = sum(self.values) & _MASK
        self.leading = [*self.texts.values(), *[crc for _, crc in sorted(sized)]][:_LEADING]
        parts = BODY if verbatim else ()
        self.verbatim = [hash((p, as_text(value))) for p in parts if (value := getattr(item, p))]

    def keys(self) -> tuple[int, ...]:
        """A stored item's index keys, followed by its input's checksum. Keys are sums, so they
        do not depend on which column held which value."""
        leading = self.leading or [checksum(self.id)]
        first, second, third = [*leading, 0, 0][:3]
        if "input" in self.texts:
            return self.whole, _sum(first, second), first, first, self.texts["input"]
        return self.whole, _sum(first, second), _sum(first, third), _sum(first, _NO_INPUT), 0

    def lookup_keys(self) -> list[int]:
        """The keys under which an item with this content could be indexed, most specific first."""
        pairs = [(first + second) & _MASK for first, second in combinations(self.leading, 2)]
        singles = self.leading[:1] if self.texts else [*self.leading, checksum(self.id)]
        alone = [] if "input" in self.texts else singles
        return [self.whole, *pairs, *(_sum(value, _NO_INPUT) for value in singles), *alone]


class ContentIndex:
    """Finds the stored items that may have a row's content. It is built on first use, and saved
    as a snapshot. `_entries` is sorted, with a key in the high 32 bits and a position in the low.
    """

    def __init__(self, area: StagingArea) -> None:
        self._area, self._name = area, f"content:{area.set.field_edits}"
        self._rows = np.empty((0, _KEYS + 1), dtype=np.uint32)
        self._added, self._saved = array("I"), 0
        self._entries = np.empty(0, dtype=np.uint64)

    @property
    def inputs(self) -> Any:
        """The checksum of each item's input, by position."""
        return self._rows[:, _KEYS]

    def extend_to(self, size: int) -> None:
        """Index the first `size` items, which may include some that are only staged."""
        if len(self._entries) == _KEYS * size:
            return
        rows = self._all_rows() if len(self._rows) else self._load()
        items = stream_items(self._area.database.read, self._area.set.id, range(len(rows), size))
        keys = np.fromiter(
            (ItemChecksums(item).keys() for item in items), dtype=(np.uint32, _KEYS + 1)
        )
        self._rows, self._added = np.vstack([rows, keys]), array("I")
        self._entries = self._rows[:, :_KEYS].astype(np.uint64) << np.uint64(32)
        self._entries |= np.arange(size, dtype=np.uint64)[:, None]
        self._entries = self._entries.ravel()
        self._entries.sort()

    def find(self, lookups: Iterable[list[int]], skipped: Container[int]) -> dict[int, deque[int]]:
        """The first positions under each key: one per row that has the key, and CANDIDATES more."""
        wanted, row_counts = np.unique(np.fromiter(chain(*lookups), np.uint64), return_counts=True)
        keys = wanted << np.uint64(32)
        starts = np.searchsorted(self._entries, keys)
        stops = np.searchsorted(self._entries, keys | np.uint64(_MASK), side="right")
        candidates = {}
        for index in np.flatnonzero(stops > starts).tolist():
            entries = groupby(self._entries[starts[index] : stops[index]])
            positions = (int(entry) & _MASK for entry, _ in entries)
            free = (position for position in positions if position not in skipped)
            candidates[int(wanted[index])] = deque(
                islice(free, int(row_counts[index]) + CANDIDATES)
            )
        return candidates

    def checksums(self, positions: list[int]) -> dict[int, ItemChecksums]:
        items = stream_items(self._area.database.read, self._area.set.id, positions)
        return {
            position: ItemChecksums(item, verbatim=True)
            for position, item in zip(positions, items, strict=True)
        }

    def add(self, content: ItemChecksums) -> None:
        """Index the next staged item, to avoid reading it back later."""
        self._added.extend(content.keys())

    def publish(self, session: Session) -> None:
        rows, set_id = self._all_rows(), self._area.set.id
        if len(rows) - self._saved >= LAG:
            earlier = SNAPSHOTS.c.set_id == set_id, SNAPSHOTS.c.key.startswith("content:")
            session.connection().execute(delete(SNAPSHOTS).where(*earlier))
            arrays = pack({"keys": rows})
            session.add(SnapshotRow(set_id=set_id, key=self._name, rows=len(rows), arrays=arrays))

    def _all_rows(self) -> Any:
        return np.vstack([self._rows, np.array(self._added, np.uint32).reshape(-1, _KEYS + 1)])

    def _load(self) -> Any:
        with self._area.database.read() as session:
            _, arrays = read_snapshot(session, self._area.set.id, self._name)
        rows = arrays.get("keys", self._rows)
        self._saved = len(rows)
        return rows


def checksum(value: object) -> int:
    return zlib.crc32(_normalised(value))


def _sum(first: int, second: int) -> int:
    return (first + second) & _MASK


def _normalised(value: Any) -> bytes:
    """A single chat message equals its text, since tools store a prompt in either form."""
    if value is None:
        return b""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        value = value[0].get("content") or value
    text = unicodedata.normalize("NFC", value if isinstance(value, str) else as_text(value))
    return text.encode(errors="replace").translate(_LOWER, delete=b" \t\r\n")
