"""Load a stored set as a pool. A large column is a snapshot array plus the rows added since."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import Select, delete, select
from sqlmodel import Session

from judgeops.model.categories import Categories, Spellings
from judgeops.model.checks import DROPPED, ITEM, KIND, TAGS
from judgeops.model.definition import Criterion
from judgeops.model.identity import digest, fold
from judgeops.model.lineage import Keys, Lineage
from judgeops.model.pool import ByPosition, Pool
from judgeops.model.pool_building import current_verdicts, is_remark
from judgeops.model.records import Item, Label, field_value
from judgeops.model.text_fields import text_field
from judgeops.model.verdicts import VerdictRows, VerdictRowsBuilder, Verdicts
from judgeops.model.versions import JudgeVersion
from judgeops.store.cache import Cache
from judgeops.store.database import Database
from judgeops.store.erasure.erased import erased_items
from judgeops.store.items import (
    ITEMS,
    SAME_AS,
    chunks,
    item_ids_at,
    positions_of,
    row_batches,
    stream_items,
)
from judgeops.store.labels import label_records, label_snapshot, load_labels
from judgeops.store.retired_items import load_retired, retirement_states
from judgeops.store.rounds import load_rounds
from judgeops.store.set_aside import ItemKey, load_seen, set_aside_by_undos, tries_ended
from judgeops.store.sets import (
    StoredSet,
    deleted_judges,
    earlier_rules,
    get_set,
    label_count,
    label_stamp,
    require_same_positions,
)
from judgeops.store.tables.base import Arrays, pack, table, unpack
from judgeops.store.tables.sets import SnapshotRow
from judgeops.store.verdicts import (
    VERDICTS,
    StoredVersion,
    stored_versions,
    verdict_batches,
    verdict_history,
    verdict_records,
)

SNAPSHOTS = table(SnapshotRow)
LAG = 2000
"""A snapshot is written again once this many rows are missing from it."""
_PAGE = 50_000
_LABELS, _LINEAGE = "labels", "lineage"
_LINEAGE_TYPES = {
    "named_key": np.uint64,
    "input_key": np.uint64,
    "batch": np.int32,
    "own_split": np.bool_,
}
_VERDICT_COLUMNS = tuple(column.name for column in fields(VerdictRows))


def load_pool(database: Database, cache: Cache, name_or_id: str | int) -> Pool:
    with database.read(snapshot=True) as session:
        stored = get_set(session, name_or_id)
        labels = label_stamp(session, stored.id)
        by_input = stored.definition.family_by_input
        edits = stored.item_count, stored.undos, stored.label_imports

        def load_keys() -> tuple[Keys, Keys, NDArray[np.int32]]:
            lineage = load_lineage(session, stored)
            return *lineage.keys(by_input=by_input), lineage.batch

        def erased_before(size: int) -> list[int]:
            return [
                at for at in erased_items(session.connection(), stored.id).values() if at < size
            ]

        def load() -> Pool:
            versions = stored_versions(session, stored.id)
            family, split_key, batch = cache.get(
                ("lineage", stored.id), (stored.item_count, stored.undos, by_input), load_keys
            )
            return Pool(
                definition=stored.definition,
                kind="store",
                family=family,
                split_key=split_key,
                batch=batch,
                field_names=stored.field_names,
                labels=cache.get(
                    ("labels", stored.id),
                    (labels, *edits, stored.definition.criteria),
                    lambda: load_labels(
                        session, stored, read_snapshot(session, stored.id, _LABELS)
                    ),
                ),
                versions=[row.version for row in versions.values()],
                rounds=load_rounds(session, stored, cache),
                columns=_StoredColumns(database, cache, stored, versions),
                set_id=stored.id,
                stamp=(stored.revision, labels),
                undos=stored.undos,
                deleted_judges=cache.get(
                    ("deleted", stored.id),
                    stored.revision,
                    lambda: deleted_judges(session, stored.id),
                ),
                retirements=cache.get(
                    ("retired", stored.id),
                    (stored.undos, retirement_states(session, stored.id)),
                    lambda: load_retired(session, stored.id),
                ),
                erased_positions=cache.get(
                    ("erased", stored.id),
                    (*edits, stored.field_edits),
                    lambda: erased_before(stored.item_count),
                ),
                earlier_rules=cache.get(
                    ("rules", stored.id), stored.revision, lambda: earlier_rules(session, stored)
                ),
            )

        def load_after_undos() -> Pool:
            pool = load()
            undos = cache.get(
                ("undos", stored.id), stored.revision, lambda: load_seen(session, stored.id)
            )
            if not undos:
                return pool
            keys: dict[int, ItemKey] = cache.get(("item keys", stored.id), stored.undos, dict)
            positions = set_aside_by_undos(pool, undos, keys).tolist()
            ended = tries_ended(session, stored.id)
            return replace(pool, set_aside_by_undos=positions, tries_ended=ended)

        return cache.get(("pool", stored.id), (stored.revision, labels), load_after_undos)


def with_labels_of(database: Database, pool: Pool, criteria: dict[str, Criterion]) -> Pool:
    """A stored set's pool, with the labels that count under these criteria."""
    definition = pool.definition.model_copy(update={"criteria": criteria})
    with database.read(snapshot=True) as session:
        stored = get_set(session, pool.definition.name)
        require_same_positions(session, stored.id, pool.undos)
        stored = replace(stored, definition=definition, item_count=pool.size)
        labels = load_labels(session, stored, read_snapshot(session, stored.id, _LABELS))
    return replace(pool, definition=definition, labels=labels)


@dataclass(eq=False)
class _StoredColumns:
    """Loads columns on demand. Rows are append-only, and queries stop at the pool's counts, so
    they see the set as it was when the pool was loaded. An undo renumbers rows, and ends that."""

    _database: Database
    _cache: Cache
    _set: StoredSet
    _versions: dict[str, StoredVersion]

    @contextmanager
    def _reading(self) -> Iterator[Session]:
        with self._database.read(snapshot=True) as session:
            require_same_positions(session, self._set.id, self._set.undos)
            yield session

    def field(self, name: str) -> Categories:
        def load() -> Categories:
            with self._reading() as session:
                return load_field(session, self._set, name)

        stamp = (self._set.item_count, self._set.field_edits, self._set.undos)
        return self._cache.get(("field", self._set.id, name), stamp, load)

    def verdicts(self, version: JudgeVersion) -> Verdicts:
        stored = self._versions[version.id]
        scale = self._set.definition.criteria[version.criterion].answer_scale

        def load() -> Verdicts:
            with self._reading() as session:
                rows = load_verdicts(session, self._set.id, stored)
            return Verdicts.of(rows, self._set.item_count, scale)

        stamp = (stored.created, stored.count, self._set.item_count, self._set.undos, scale)
        return self._cache.get(("verdicts", stored.key), stamp, load)

    def items(self, positions: Sequence[int]) -> Iterator[Item]:
        return stream_items(self._reading, self._set.id, positions)

    def remarks(self, positions: Sequence[int]) -> Iterator[tuple[int, Label]]:
        for chunk in chunks(positions):
            with self._reading() as session:
                history = label_records(session, self._set.id, chunk)
            yield from ((position, label) for position, label in history if is_remark(label))

    def positions(self, item_ids: Sequence[str]) -> dict[str, int]:
        with self._reading() as session:
            return positions_of(session, self._set, item_ids)

    def verdict_records(self, version: JudgeVersion, positions: Sequence[int]) -> ByPosition:
        stored, definition = self._versions[version.id], self._set.definition
        with self._reading() as session:
            batches = list(verdict_batches(session, stored, positions))
        for batch in batches:
            with self._reading() as session:
                history = verdict_history(session, stored, batch)
                ids = item_ids_at(session, self._set.id, batch)
            for position, item_id in zip(batch, ids, strict=True):
                records = verdict_records(history[position], item_id, version, definition)
                yield position, current_verdicts(records)


def load_lineage(session: Session, stored: StoredSet) -> Lineage:
    start, arrays = read_snapshot(session, stored.id, _LINEAGE)
    query = select(*ITEMS.c["family", "input_key", "batch", "own_split"])
    query = query.where(ITEMS.c.set_id == stored.id)
    pages = [np.empty((0, 4), dtype=np.int64)]
    for page in _pages(query, ITEMS.c.position, start, stored.item_count):
        pages.append(np.array(list(map(tuple, session.connection().execute(page))), np.int64))
    columns = (
        np.concatenate([arrays.get(name, np.empty(0, dtype)), added.astype(dtype)])
        for (name, dtype), added in zip(_LINEAGE_TYPES.items(), np.vstack(pages).T, strict=True)
    )
    return Lineage(*(column[: stored.item_count] for column in columns))


def load_field(session: Session, stored: StoredSet, name: str) -> Categories:
    arrays = _field_arrays(session, stored, name)
    return Categories.merged(orjson.loads(arrays["spellings"].tobytes()), arrays["codes"])


def load_verdicts(session: Session, set_id: int, stored: StoredVersion) -> VerdictRows:
    start, arrays = read_snapshot(session, set_id, verdicts_key(stored))
    empty = VerdictRowsBuilder().rows()
    parts = [VerdictRows(**arrays) if arrays else empty]
    dtypes = [getattr(empty, name).dtype for name in _VERDICT_COLUMNS]
    query = select(*VERDICTS.c[_VERDICT_COLUMNS]).where(VERDICTS.c.version == stored.key)
    for page in _pages(query, VERDICTS.c.sequence, start, stored.count):
        columns = zip(*session.connection().execute(page).all(), strict=True)
        parts.append(VerdictRows(*map(np.array, columns, dtypes)))
    return VerdictRows.joined(parts).take(slice(stored.count))


def refresh_snapshots(database: Database, set_id: int) -> None:
    """Rewrite the snapshots that lag. Call this while holding the set's writer lock."""
    fresh: list[tuple[str, int, Arrays]] = []
    with database.read() as session:
        stored = get_set(session, set_id)
        query = select(SNAPSHOTS.c.key, SNAPSHOTS.c.rows).where(SNAPSHOTS.c.set_id == set_id)
        saved_rows = dict(session.connection().execute(query).all())

        def lags(key: str, rows: int) -> bool:
            return bool(rows - saved_rows.get(key, 0) >= LAG)

        size = stored.item_count
        if lags(_LINEAGE, size):
            lineage = load_lineage(session, stored)
            arrays = {name: getattr(lineage, name) for name in _LINEAGE_TYPES}
            fresh.append((_LINEAGE, size, arrays))
        if lags(_LABELS, label_count(session, set_id)):
            earlier = read_snapshot(session, set_id, _LABELS)
            fresh.append((_LABELS, *label_snapshot(session, stored, earlier)))
        systems = [name for name in stored.field_names if fold(name) in ("system", "system_b")]
        of_checks = (ITEM, TAGS, KIND, DROPPED) if stored.definition.has_checklists else ()
        for name in {*stored.definition.strata, *systems, *of_checks}:
            if lags(key := _field_key(stored, name), size):
                fresh.append((key, size, _field_arrays(session, stored, name)))
        for version in stored_versions(session, set_id).values():
            if lags(key := verdicts_key(version), version.count):
                rows = load_verdicts(session, set_id, version)
                arrays = {name: getattr(rows, name) for name in _VERDICT_COLUMNS}
                fresh.append((key, version.count, arrays))
    for key, count, arrays in fresh:
        row = SnapshotRow(set_id=set_id, key=key, rows=count, arrays=pack(arrays))
        with database.write() as session:
            session.connection().execute(delete(SNAPSHOTS).filter_by(set_id=set_id, key=key))
            session.add(row)


def _field_arrays(session: Session, stored: StoredSet, name: str) -> Arrays:
    start, arrays = read_snapshot(session, stored.id, _field_key(stored, name))
    spellings = Spellings(orjson.loads(arrays["spellings"].tobytes()) if arrays else ())
    rule = text_field(name)
    query = select(ITEMS.c.body if rule else ITEMS.c.fields).where(ITEMS.c.set_id == stored.id)
    for page in _pages(query, ITEMS.c.position, start, stored.item_count):
        for rows in row_batches(session, page):
            for (values,) in rows:
                if rule is None:
                    spellings.add(field_value(values, name))
                elif SAME_AS in values:
                    spellings.codes.append(spellings.codes[-1])
                else:
                    spellings.add(rule.value(Item("", **values)))
    added = np.asarray(spellings.codes, dtype=np.int32)
    return {
        "spellings": np.frombuffer(orjson.dumps(list(spellings.seen)), dtype=np.uint8),
        "codes": np.concatenate([arrays.get("codes", added[:0]), added])[: stored.item_count],
    }


def _field_key(stored: StoredSet, name: str) -> str:
    return f"field:{digest(fold(name), stored.field_edits)}"


def verdicts_key(stored: StoredVersion) -> str:
    return f"verdicts:{stored.version.id}"


def read_snapshot(session: Session, set_id: int, key: str) -> tuple[int, Arrays]:
    """The number of rows that a snapshot covers, and its arrays."""
    query = select(SNAPSHOTS).where(SNAPSHOTS.c.set_id == set_id, SNAPSHOTS.c.key == key)
    row = session.connection().execute(query).first()
    return (row.rows, unpack(row.arrays)) if row else (0, {})


def _pages(query: Select[Any], counter: Any, start: int, stop: int) -> Iterator[Select[Any]]:
    for first in range(start, stop, _PAGE):
        yield query.where(counter >= first, counter < min(first + _PAGE, stop)).order_by(counter)
