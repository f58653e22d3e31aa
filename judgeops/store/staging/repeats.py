"""The same content imported again corrects what is stored, or is refused. It never counts twice.

A row with a stored id is that item. Any other row is compared with the stored items by content:

- A row without an id that agrees with a stored item in its texts and fields is that item.
- A row is a *twin* of a stored item that has its texts, unless a field such as `system` or `trial`
  tells them apart. One twin proves nothing, since traffic repeats itself. But a file is refused if
  twins are half of its rows, or cover a run of items in the order in which they were stored.
  Stock exchanges, which recur within a file that has new rows too, do not count toward the half.
- A file in which many stored inputs have another output is another run, and its twins are new.
"""

import re
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from judgeops.errors import InputError, quoted
from judgeops.model.records import Item, Origin, names_attempt
from judgeops.store.staging.content import CANDIDATES, TEXTS, Content, ContentIndex, checksum

_TELLING = 10
"""So many stored items in a row, or so many that share little more than a word, are no accident."""
_LONG_TEXT = 20
_CHANGED_SHARE = 0.1
"""Up to this share of changed outputs are edits. More are another run."""
_FIRST_TRIAL = checksum(1)
_NUMBERED_ID = re.compile(r"[0-9a-f]{16}-\d+")
"""The id that `files.items.ContentIds` gives the second and later of equal rows."""


class _Twin(NamedTuple):
    """The stored item at `position` has `shared` of a row's texts.

    `differs` names a field in which the two differ. If it `agrees`, the row states only what the
    item has, to the letter and in the same roles. A `sole` twin has no rival that is as close, and
    an `anonymous` one is among several equal rows that were stored without ids.
    """

    position: int
    shared: int
    differs: str | None
    agrees: bool
    sole: bool = False
    anonymous: bool = False


class _Suspect(NamedTuple):
    origin: Origin
    differs: str | None


class Repeats:
    """Compares one file with the set's first `size` items. Call `match` with each chunk of its
    rows, and `finish` after the last."""

    def __init__(self, index: ContentIndex, size: int) -> None:
        self._index, self._size = index, size
        self._claimed: set[int] = set()
        self._recognised: set[int] = set()
        self._contents: set[int] = set()
        self._stock: dict[int, int] = {}
        self._suspects: dict[int, _Suspect] = {}
        self._weak_suspects: dict[int, _Suspect] = {}
        self._new_inputs: dict[int, tuple[Origin, bool]] = {}

    def match(self, items: list[Item], known: Mapping[str, int]) -> dict[str, int]:
        """The positions of those rows that are stored items, given the ones `known` by their id."""
        if not self._size:
            return {}
        for item in items:
            if item.id in known:
                self._claim(item, known[item.id])
        rows = [
            (item, Content(item, verbatim=item.derived_id))
            for item in items
            if item.id not in known
        ]
        if not rows:
            return dict(known)
        self._index.cover(self._size)
        probes = [content.probes() for _, content in rows]
        found = self._index.find(probes, self._claimed)
        stored = self._index.contents(sorted({at for under in found.values() for at in under}))

        def closest(content: Content, keys: list[int]) -> _Twin | None:
            if found.keys().isdisjoint(keys):
                return None
            return _closest(content, self._candidates(keys, found), stored)

        matched: dict[str, int] = {}
        one_text: list[tuple[Item, Content, list[int]]] = []
        sole = 0
        for (item, content), keys in zip(rows, probes, strict=True):
            twin = closest(content, keys)
            if not (twin and item.derived_id and twin.agrees and twin.shared):
                self._note(item, content, twin)
            elif twin.shared > 1:
                matched[item.id] = self._claim(item, twin.position)
            else:
                one_text.append((item, content, keys))
                sole += twin.sole
        # An output alone, such as a stock refusal, identifies an item only among many others.
        for item, content, keys in one_text:
            twin = closest(content, keys)
            if twin and twin.agrees and sole >= max(_TELLING, len(rows) / 2):
                matched[item.id] = self._claim(item, twin.position)
            else:
                self._note(item, content, twin)
        for item, content in rows:
            if item.id not in matched:
                self._index.add(content)
        return dict(known) | matched

    def finish(self) -> None:
        if len(self._weak_suspects) >= _TELLING:
            self._suspects |= self._weak_suspects
        suspects = {at: row for at, row in self._suspects.items() if at not in self._claimed}
        repeated = self._recognised | suspects.keys()
        if not (self._contents and self._is_repeat(repeated)):
            return
        changed = self._changed_outputs()
        if len(changed) > max(1, _CHANGED_SHARE * len(repeated)):
            return
        for position, (origin, derived_id) in changed.items():
            if derived_id:
                suspects[position] = _Suspect(origin, "output")
        # A row that differs is an edit only if the file also has its twin's neighbour.
        doubled = [
            row
            for at, row in suspects.items()
            if row.differs is None or self._size == 1 or {at - 1, at + 1} & repeated
        ]
        if doubled:
            raise _refusal(doubled)

    def _claim(self, item: Item, position: int) -> int:
        if position in self._claimed:
            raise _refusal([_Suspect(item.origin, None)])
        self._claimed.add(position)
        if item.derived_id:
            self._recognised.add(position)
        return position

    def _candidates(self, keys: list[int], found: dict[int, deque[int]]) -> Iterator[int]:
        """Each stored item stands for one row, so claimed ones are passed over."""
        seen = set()
        for key in keys:
            positions = found.get(key)
            while positions and positions[0] in self._claimed:
                positions.popleft()
            for position in islice(positions or (), CANDIDATES):
                if position not in seen and position not in self._claimed:
                    seen.add(position)
                    yield position

    def _note(self, item: Item, content: Content, twin: _Twin | None) -> None:
        """Take note of a row that is staged as a new item."""
        unnamed = item.derived_id or (twin is not None and twin.anonymous)
        key = content.whole if content.values or unnamed else hash(item.id)
        if twin and key in self._contents:
            self._stock[key] = twin.position
        self._contents.add(key)
        if twin is None:
            if "input" in content.texts:
                self._new_inputs.setdefault(content.texts["input"], (item.origin, item.derived_id))
            return
        suspect = _Suspect(item.origin, twin.differs)
        distinctive = twin.shared > 1 or (twin.shared and content.length >= _LONG_TEXT)
        if distinctive or (unnamed and twin.differs is None):
            self._suspects.setdefault(twin.position, suspect)
        elif twin.sole and (twin.shared or twin.differs is None):
            self._weak_suspects.setdefault(twin.position, suspect)

    def _is_repeat(self, positions: Collection[int]) -> bool:
        twins, rows = len(positions), len(self._claimed) + len(self._contents)
        if rows - twins >= _TELLING:
            stock = len({at for at in self._stock.values() if at in positions})
            twins, rows = twins - stock, rows - stock
        if 2 * twins >= rows:
            return True
        ordered, run = sorted(positions), min(_TELLING, self._size)
        return any(
            last - first == run - 1
            for first, last in zip(ordered, ordered[run - 1 :], strict=False)
        )

    def _changed_outputs(self) -> dict[int, tuple[Origin, bool]]:
        """For each input of a row without a twin, a stored item with it that the file lacks."""
        inputs, rows, changed = self._index.inputs, dict(self._new_inputs), {}
        for position in np.flatnonzero(np.isin(inputs, list(rows))).tolist():
            lacking = position not in self._claimed and position not in self._suspects
            if lacking and (row := rows.pop(int(inputs[position]), None)):
                changed[position] = row
        return changed


def _closest(row: Content, candidates: Iterator[int], stored: dict[int, Content]) -> _Twin | None:
    """The first twin that agrees, or else that differs in no field, or else the first of all."""
    agreeing: list[_Twin] = []
    others: list[_Twin] = []
    for position in candidates:
        if twin := _twin(row, stored[position], position):
            (agreeing if twin.agrees else others).append(twin)
            if twin.agrees and (twin.shared > 1 or len(agreeing) > 1):
                break
    equal = agreeing or [twin for twin in others if twin.differs is None]
    anonymous = any(_NUMBERED_ID.fullmatch(stored[twin.position].id) for twin in equal)
    closest = equal or others
    return closest[0]._replace(sole=len(closest) == 1, anonymous=anonymous) if closest else None


def _twin(row: Content, item: Content, position: int) -> _Twin | None:
    """Each one's texts have to be among the other's values. Only an input may be left out."""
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
    trials = (content.details.get("trial", _FIRST_TRIAL) for content in (row, item))
    if len(set(trials)) > 1 or any(map(names_attempt, differing)):
        return None
    agrees = not differing and set(row.verbatim) <= set(item.verbatim)
    return _Twin(position, shared, next(iter(differing), None), agrees)


def _refusal(doubled: list[_Suspect]) -> InputError:
    """Says nothing about the stored items, which may be in the holdout."""
    origin, differs = doubled[0]
    others = f" and {len(doubled) - 1:,} more" if len(doubled) > 1 else ""
    how = (
        f"with another {quoted(differs)}"
        if differs
        else "under another id or with columns in other roles"
    )
    return origin.error(
        f"the set already has the content of this row{others}, {how}, so it would count twice. "
        "To correct grades, give the rows the ids that they have in the set's export. To read or "
        "word them differently, import them as a new set. If they are further outputs, give them "
        "new ids, and a column `trial` with a new number such as 2."
    )
