"""The rows beyond a set's published counts, which one import at a time may write."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from sqlalchemy import Table, delete, func, select, update
from sqlmodel import Session

from judgeops.errors import UnavailableError
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import new_id, now
from judgeops.model.pool_building import unknown_item
from judgeops.model.records import Label, Verdict
from judgeops.store.database import Database
from judgeops.store.imports import next_number
from judgeops.store.items import CHUNK, ITEMS, positions_of
from judgeops.store.sets import SETS, StoredSet
from judgeops.store.tables.sets import SetRow
from judgeops.store.verdicts import VERDICTS, VERSIONS

Record = TypeVar("Record", Label, Verdict)


class StagingArea:
    """Create it while holding the set's writer lock. `stored` is None for a set being created.

    `added` and `known` count new and already stored records by kind. `positions` maps the ids of
    the items seen so far to their positions. `number` is the import's, among those of its set.
    """

    def __init__(
        self, database: Database, stored: StoredSet | None, definition: SetDefinition
    ) -> None:
        self.database, self.time, self._token = database, now(), new_id()
        self.added: Counter[str] = Counter()
        self.known: Counter[str] = Counter()
        self.notes: list[str] = []
        self.positions: dict[str, int] = {}
        with database.write() as session:
            self.set = stored or _unpublished(session, definition)
            claim = update(SETS).where(SETS.c.id == self.set.id).values(writer=self._token)
            session.connection().execute(claim)
            self.number = next_number(session, self.set.id)
        self.discard()

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        """A write transaction that fails if another import has since taken the set's lock."""
        with self.database.write() as session:
            writer = select(SETS.c.writer).where(SETS.c.id == self.set.id)
            if session.connection().scalar(writer.with_for_update(key_share=True)) != self._token:
                raise UnavailableError(
                    "The connection to the database was lost, and another import took over. "
                    "Nothing was changed. Run this one again."
                )
            yield session

    def insert(self, into: Table, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            with self.transaction() as session:
                self.database.insert_rows(session, into, rows)

    def look_up(self, item_ids: Iterable[str]) -> dict[str, int]:
        """`positions`, once it has those of these ids that the set has."""
        if wanted := {item_id for item_id in item_ids if item_id not in self.positions}:
            with self.database.read() as session:
                self.positions |= positions_of(session, self.set, wanted)
        return self.positions

    def with_positions(self, records: Sequence[Record]) -> list[tuple[int, Record]]:
        self.look_up(record.item_id for record in records)
        for record in records:
            if record.item_id not in self.positions:
                raise unknown_item(record.item_id, record.origin)
        return [(self.positions[record.item_id], record) for record in records]

    def discard(self) -> None:
        """Delete unpublished rows in batches, including those that a killed import left."""
        size = self.database.scalar(select(SETS.c.item_count).where(SETS.c.id == self.set.id))
        counts = select(VERSIONS.c.id, VERSIONS.c.verdict_count).filter_by(set_id=self.set.id)
        versions = self.database.rows(counts)
        for key, count in versions:
            self._trim(VERDICTS, VERDICTS.c.version == key, "sequence", count)
        self._trim(ITEMS, ITEMS.c.set_id == self.set.id, "position", size or 0)
        if unused := [key for key, count in versions if not count]:
            self._delete(VERSIONS, VERSIONS.c.id.in_(unused))

    def _trim(self, table: Table, condition: Any, counter: str, published: int) -> None:
        last = self.database.scalar(select(func.max(table.c[counter])).where(condition))
        if last is None:
            return
        for start in reversed(range(published, last + 1, CHUNK)):
            self._delete(table, condition & (table.c[counter] >= start))

    def _delete(self, table: Table, condition: Any) -> None:
        with self.transaction() as session:
            session.connection().execute(delete(table).where(condition))


def _unpublished(session: Session, definition: SetDefinition) -> StoredSet:
    set_id = session.connection().scalar(select(SETS.c.id).where(SETS.c.name == definition.name))
    if set_id is None:
        row = SetRow(name=definition.name, definition={})
        session.add(row)
        session.flush()
        set_id = row.id
    edits = select(SETS.c.field_edits).filter_by(id=set_id)  # an undone set keeps its count
    field_edits = session.connection().execute(edits).scalar_one()
    return StoredSet(set_id, definition.name, definition, (), 0, 0, 0, field_edits)
