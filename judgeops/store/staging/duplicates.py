"""Recognise rows that are already stored under another id, so that no item counts twice.

A row with a stored id is that item. Any other row is compared with the stored items by content:

- A row without an id whose texts and fields equal a stored item's is that item.
- A row *matches* a stored item that has its texts, unless a field such as `system` or `trial` marks
  it as another attempt. One match proves nothing, since real traffic repeats. But a file is refused
  if half of its rows match, or if its matches cover a run of consecutively stored items.
  Boilerplate, which recurs within a file that also has new rows, does not count toward the half.
- A file in which many stored inputs have another output is a new run, and is accepted.
"""

import re
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from judgeops.errors import InputError, quoted
from judgeops.model.records import Item, Origin, names_attempt
from judgeops.store.staging.content_index import (
    CANDIDATES,
    TEXTS,
    ContentIndex,
    ItemChecksums,
    checksum,
)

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
