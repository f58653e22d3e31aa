"""Recognise rows that are already stored under another id, so that no item counts twice.

A row with a stored id is that item. Any other row is compared with the stored items by content:

- A row without an id whose texts and fields equal a stored item's is that item.
- A row *matches* a stored item that has its texts, unless a field such as `system` or `trial` marks
  it as another attempt, or a field has another image.
  One match proves nothing, since real traffic repeats. But a file is refused
  if half of its rows match, or if its matches cover a run of consecutively stored items.
  Boilerplate, which recurs within a file that also has new rows, does not count toward the half.
- A file in which many stored inputs have another output is a new run, and is accepted.
"""

import re
import unicodedata
import zlib
from array import array
from collections import deque
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from itertools import chain, combinations, groupby, islice
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import delete
from sqlmodel import Session

from judgeops.errors import InputError, quoted
from judgeops.model.categories import as_text
from judgeops.model.item_images import images_in
from judgeops.model.records import Item, Origin, names_attempt
from judgeops.store.items import BODY, stream_items
from judgeops.store.pools import LAG, SNAPSHOTS, read_snapshot
from judgeops.store.staging.area import StagingArea
from judgeops.store.tables.base import pack
from judgeops.store.tables.sets import SnapshotRow

TEXTS = ("output", "input", "output_b")
CANDIDATES = 20
"""The most stored items per index key that a row is compared with. This bounds the time."""

_SMALLEST_IMAGE = 40  # bytes of a value that holds one
_KEYS = 4  # index keys per item
_LEADING = 5  # values of a row from which lookup keys are made
_MASK = 0xFFFFFFFF
_NO_INPUT = 0x9E3779B9  # an arbitrary checksum in place of a missing input
_LOWER = bytes(range(256)).lower()


class ItemChecksums:
    """An item's non-empty values as checksums, which ignore spacing and the case of ASCII letters.

    `texts` has the input and the outputs, `details` the other values by name, and `values` all
    of them. `leading` lists the most distinctive: the texts, then the longest details. `whole` is
    the sum of `values`. `pictured` names the details that hold images.
    `verbatim`, if requested, has a hash of each part exactly as written.
    """

    __slots__ = (
        "details",
        "id",
        "leading",
        "length",
        "pictured",
        "texts",
        "values",
        "verbatim",
        "whole",
    )

    def __init__(self, item: Item, *, verbatim: bool = False) -> None:
        self.texts: dict[str, int] = {}
        self.details: dict[str, int] = {}
        self.pictured: tuple[str, ...] = ()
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
                if len(text) > _SMALLEST_IMAGE and images_in(value):
                    self.pictured += (name.casefold(),)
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
            self._saved, arrays = read_snapshot(session, self._area.set.id, self._name)
        return arrays.get("keys", self._rows)


def checksum(value: object) -> int:
    return zlib.crc32(_normalised(value))


def _sum(first: int, second: int) -> int:
    return (first + second) & _MASK


def _normalised(value: Any) -> bytes:
    """A single chat message equals its text, since tools store a prompt in either form."""
    if value is None:
        return b""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        value = value if value[0].get("images") else value[0].get("content") or value
    text = unicodedata.normalize("NFC", value if isinstance(value, str) else as_text(value))
    return text.encode(errors="replace").translate(_LOWER, delete=b" \t\r\n")


_MIN_MATCHES = 10
"""The number of consecutive matches, or of matches on a short text, that rules out chance."""
_LONG_TEXT = 20
"""A text of this many bytes is distinctive enough for a match on it alone."""
_CHANGED_SHARE = 0.1
"""Up to this share of changed outputs is taken for edits, and more for a new run."""
_FIRST_TRIAL = checksum(1)
_NUMBERED_ID = re.compile(r"[0-9a-f]{16}-\d+")
"""The derived id of the second and later of equal rows."""


class _Match(NamedTuple):
    """A stored item that has a row's texts."""

    position: int
    shared_texts: int
    differing_field: str | None
    identical: bool  # the item has all of the row's values, verbatim and in the same roles
    unique: bool = False  # no other item is as close
    numbered: bool = False  # it is one of several equal rows that were stored without ids


class _Suspect(NamedTuple):
    """A row that is staged as new, but may be a stored item."""

    origin: Origin
    differing_field: str | None


class DuplicateFinder:
    """Compares one file with the set's first `size` items. Call `find` with each chunk of its
    rows, and `finish` after the last."""

    def __init__(self, index: ContentIndex, size: int) -> None:
        self._index, self._size = index, size
        self._claimed: set[int] = set()  # positions of stored items that a row is known to be
        self._claimed_by_content: set[int] = set()
        self._new_checksums: set[int] = set()
        self._boilerplate: dict[int, int] = {}  # checksum of a recurring row -> matched position
        self._suspects: dict[int, _Suspect] = {}  # by matched position
        self._weak_suspects: dict[int, _Suspect] = {}  # matches on one short text
        self._new_inputs: dict[int, tuple[Origin, bool]] = {}  # checksum -> origin, derived id

    def find(self, items: list[Item], known: Mapping[str, int]) -> dict[str, int]:
        """The positions of the rows that are stored items. `known` has those with a stored id."""
        if not self._size:
            return {}
        for item in items:
            if item.id in known:
                self._claim(item, known[item.id])
        rows = [
            (item, ItemChecksums(item, verbatim=item.derived_id))
            for item in items
            if item.id not in known
        ]
        if not rows:
            return dict(known)
        self._index.extend_to(self._size)
        lookups = [checksums.lookup_keys() for _, checksums in rows]
        by_key = self._index.find(lookups, self._claimed)
        stored = self._index.checksums(sorted(set(chain(*by_key.values()))))

        def closest(checksums: ItemChecksums, keys: list[int]) -> _Match | None:
            if by_key.keys().isdisjoint(keys):
                return None
            return _closest(checksums, self._candidates(keys, by_key), stored)

        matched: dict[str, int] = {}
        one_text: list[tuple[Item, ItemChecksums, list[int]]] = []
        unique_count = 0
        for (item, checksums), keys in zip(rows, lookups, strict=True):
            match = closest(checksums, keys)
            if not (match and item.derived_id and match.identical and match.shared_texts):
                self._record_new(item, checksums, match)
            elif match.shared_texts > 1:
                matched[item.id] = self._claim(item, match.position)
            else:
                one_text.append((item, checksums, keys))
                unique_count += match.unique
        # One text, such as a standard refusal, identifies an item only if most rows match so.
        for item, checksums, keys in one_text:
            match = closest(checksums, keys)
            if match and match.identical and unique_count >= max(_MIN_MATCHES, len(rows) / 2):
                matched[item.id] = self._claim(item, match.position)
            else:
                self._record_new(item, checksums, match)
        for item, checksums in rows:
            if item.id not in matched:
                self._index.add(checksums)
        return dict(known) | matched

    def finish(self) -> None:
        """Refuse the file if it would store the set's items a second time."""
        if len(self._weak_suspects) >= _MIN_MATCHES:
            self._suspects |= self._weak_suspects
        suspects = {key: row for key, row in self._suspects.items() if key not in self._claimed}
        repeated = self._claimed_by_content | suspects.keys()
        if not (self._new_checksums and self._is_reimport(repeated)):
            return
        changed = self._changed_outputs()
        if len(changed) > max(1, _CHANGED_SHARE * len(repeated)):
            return
        for position, (origin, derived_id) in changed.items():
            if derived_id:
                suspects[position] = _Suspect(origin, "output")
        # A row that differs counts as an edited copy only if a neighbouring item matches too.
        duplicates = [
            row
            for position, row in suspects.items()
            if row.differing_field is None
            or self._size == 1
            or {position - 1, position + 1} & repeated
        ]
        if duplicates:
            raise _refusal(duplicates)

    def _claim(self, item: Item, position: int) -> int:
        if position in self._claimed:
            raise _refusal([_Suspect(item.origin, None)])
        self._claimed.add(position)
        if item.derived_id:
            self._claimed_by_content.add(position)
        return position

    def _candidates(self, keys: list[int], by_key: dict[int, deque[int]]) -> Iterator[int]:
        """A stored item can be only one row, so claimed items are skipped."""
        yielded = set()
        for key in keys:
            positions = by_key.get(key)
            while positions and positions[0] in self._claimed:
                positions.popleft()
            for position in islice(positions or (), CANDIDATES):
                if position not in yielded and position not in self._claimed:
                    yielded.add(position)
                    yield position

    def _record_new(self, item: Item, checksums: ItemChecksums, match: _Match | None) -> None:
        """Record a row that is staged as a new item."""
        lacks_id = item.derived_id or (match is not None and match.numbered)
        key = checksums.whole if checksums.values or lacks_id else hash(item.id)
        if match and key in self._new_checksums:
            self._boilerplate[key] = match.position
        self._new_checksums.add(key)
        if match is None:
            if "input" in checksums.texts:
                self._new_inputs.setdefault(
                    checksums.texts["input"], (item.origin, item.derived_id)
                )
            return
        suspect = _Suspect(item.origin, match.differing_field)
        texts_needed = 1 if checksums.length >= _LONG_TEXT else 2
        if match.shared_texts >= texts_needed or (lacks_id and match.differing_field is None):
            self._suspects.setdefault(match.position, suspect)
        elif match.unique and (match.shared_texts or match.differing_field is None):
            self._weak_suspects.setdefault(match.position, suspect)

    def _is_reimport(self, positions: Collection[int]) -> bool:
        match_count, row_count = len(positions), len(self._claimed) + len(self._new_checksums)
        if row_count - match_count >= _MIN_MATCHES:
            boilerplate = len(set(self._boilerplate.values()).intersection(positions))
            match_count, row_count = match_count - boilerplate, row_count - boilerplate
        if 2 * match_count >= row_count:
            return True
        ordered, run = sorted(positions), min(_MIN_MATCHES, self._size)
        return any(
            last - first == run - 1
            for first, last in zip(ordered, ordered[run - 1 :], strict=False)
        )

    def _changed_outputs(self) -> dict[int, tuple[Origin, bool]]:
        """Stored items that the file lacks, but whose input an unmatched row has."""
        inputs, rows, changed = self._index.inputs, dict(self._new_inputs), {}
        for position in np.flatnonzero(np.isin(inputs, list(rows))).tolist():
            lacking = position not in self._claimed and position not in self._suspects
            if lacking and (row := rows.pop(int(inputs[position]), None)):
                changed[position] = row
        return changed


def _closest(
    row: ItemChecksums, candidates: Iterator[int], stored: dict[int, ItemChecksums]
) -> _Match | None:
    """The first identical match, else the first that differs in no field, else the first."""
    identical: list[_Match] = []
    others: list[_Match] = []
    for position in candidates:
        if match := _compare(row, stored[position], position):
            (identical if match.identical else others).append(match)
            if match.identical and (match.shared_texts > 1 or len(identical) > 1):
                break
    equal = identical or [match for match in others if match.differing_field is None]
    numbered = any(_NUMBERED_ID.fullmatch(stored[match.position].id) for match in equal)
    closest = equal or others
    if not closest:
        return None
    return closest[0]._replace(unique=len(closest) == 1, numbered=numbered)


def _compare(row: ItemChecksums, item: ItemChecksums, position: int) -> _Match | None:
    """The texts of each must be among the other's values. Only an input may be absent."""
    shared = 0
    for part in TEXTS:
        ours, theirs = row.texts.get(part), item.texts.get(part)
        if ours is None and theirs is None:
            continue
        if (ours is None or ours in item.values) and (theirs is None or theirs in row.values):
            shared += 1
        elif part != "input" or None not in (ours, theirs):
            return None
    if not shared and (row.texts or item.texts):
        return None
    differing = [
        name for name, value in row.details.items() if item.details.get(name, value) != value
    ]
    trials = (checksums.details.get("trial", _FIRST_TRIAL) for checksums in (row, item))
    if len(set(trials)) > 1 or any(map(names_attempt, differing)):
        return None
    if any(name in row.pictured and name in item.pictured for name in differing):
        return None
    identical = not differing and set(row.verbatim) <= set(item.verbatim)
    return _Match(position, shared, next(iter(differing), None), identical)


def _refusal(duplicates: list[_Suspect]) -> InputError:
    """The message quotes no stored item, since it may be in the holdout."""
    origin, field = duplicates[0]
    others = f" and {len(duplicates) - 1:,} more" if len(duplicates) > 1 else ""
    how = "under another id or with columns in other roles"
    if field:
        how = f"with another {quoted(field)}"
    return origin.error(
        f"the set already has the content of this row{others}, {how}, so it would count twice. "
        "To correct grades, give the rows the ids that they have in the set's export. To read or "
        "word them differently, import them as a new set. If they are further outputs, give them "
        "new ids, and a column `trial` with a new number such as 2."
    )
