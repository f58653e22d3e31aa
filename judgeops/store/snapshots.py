"""Load a large set's columns quickly, from a saved array plus the rows added since."""

import io
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import numpy as np
import orjson
import zstandard
from numpy.typing import NDArray
from sqlalchemy import Select, delete, select
from sqlmodel import Session

from judgeops.model.categories import Categories, Spellings
from judgeops.model.identity import digest, fold
from judgeops.model.lineage import Lineage
from judgeops.model.records import field_value
from judgeops.model.verdicts import VerdictRows, VerdictRowsBuilder
from judgeops.store.database import Database
from judgeops.store.items import ITEMS, row_batches
from judgeops.store.sets import StoredSet, get_set
from judgeops.store.tables.base import table
from judgeops.store.tables.sets import SnapshotRow
from judgeops.store.verdicts import VERDICTS, StoredVersion, stored_versions

Arrays = dict[str, NDArray[Any]]

SNAPSHOTS = table(SnapshotRow)
LAG = 2000
"""A snapshot is written again once this many rows are missing from it."""
_PAGE = 50_000
_LINEAGE = "lineage"
_LINEAGE_TYPES = {
    "named_key": np.uint64,
    "input_key": np.uint64,
    "batch": np.int32,
    "own_split": np.bool_,
}
_VERDICT_COLUMNS = tuple(column.name for column in fields(VerdictRows))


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
    start, arrays = read_snapshot(session, set_id, _verdicts_key(stored))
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
        systems = [name for name in stored.field_names if fold(name) in ("system", "system_b")]
        for name in {*stored.definition.strata, *systems}:
            if lags(key := _field_key(stored, name), size):
                fresh.append((key, size, _field_arrays(session, stored, name)))
        for version in stored_versions(session, set_id).values():
            if lags(key := _verdicts_key(version), version.count):
                rows = load_verdicts(session, set_id, version)
                arrays = {name: getattr(rows, name) for name in _VERDICT_COLUMNS}
                fresh.append((key, version.count, arrays))
    for key, count, arrays in fresh:
        row = SnapshotRow(set_id=set_id, key=key, rows=count, arrays=pack(arrays))
        with database.write() as session:
            session.connection().execute(
                delete(SNAPSHOTS).where(SNAPSHOTS.c.set_id == set_id, SNAPSHOTS.c.key == key)
            )
            session.add(row)


def _field_arrays(session: Session, stored: StoredSet, name: str) -> Arrays:
    start, arrays = read_snapshot(session, stored.id, _field_key(stored, name))
    spellings = Spellings(orjson.loads(arrays["spellings"].tobytes()) if arrays else ())
    query = select(ITEMS.c.fields).where(ITEMS.c.set_id == stored.id)
    for page in _pages(query, ITEMS.c.position, start, stored.item_count):
        for rows in row_batches(session.connection(), page):
            for (values,) in rows:
                spellings.add(field_value(values, name))
    added = np.asarray(spellings.codes, dtype=np.int32)
    return {
        "spellings": np.frombuffer(orjson.dumps(list(spellings.seen)), dtype=np.uint8),
        "codes": np.concatenate([arrays.get("codes", added[:0]), added])[: stored.item_count],
    }


def _field_key(stored: StoredSet, name: str) -> str:
    return f"field:{digest(fold(name), stored.field_edits)}"


def _verdicts_key(stored: StoredVersion) -> str:
    return f"verdicts:{stored.version.id}"


def read_snapshot(session: Session, set_id: int, key: str) -> tuple[int, Arrays]:
    """The number of rows that a snapshot covers, and its arrays."""
    query = select(SNAPSHOTS).where(SNAPSHOTS.c.set_id == set_id, SNAPSHOTS.c.key == key)
    row = session.connection().execute(query).first()
    return (row.rows, unpack(row.arrays)) if row else (0, {})


def _pages(query: Select[Any], counter: Any, start: int, stop: int) -> Iterator[Select[Any]]:
    for first in range(start, stop, _PAGE):
        yield query.where(counter >= first, counter < min(first + _PAGE, stop)).order_by(counter)


def pack(arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return zstandard.compress(buffer.getvalue(), 1)


def unpack(packed: bytes) -> Arrays:
    with np.load(io.BytesIO(zstandard.decompress(packed)), allow_pickle=False) as archive:
        return dict(archive)
