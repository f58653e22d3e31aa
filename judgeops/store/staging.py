"""Add records to a set, all or nothing, without keeping raters waiting; see `tables.sets`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import Table, bindparam, delete, func, insert, select, update
from sqlmodel import Session

from judgeops import limits
from judgeops.access import Actor
from judgeops.errors import UnavailableError, quoted
from judgeops.model.categories import as_text
from judgeops.model.checks import RecordChecker, unknown_item
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import fold, new_id, now
from judgeops.model.memory import check_strata, field_names, round_of
from judgeops.model.pool import Round
from judgeops.model.records import Contents, Draw, Item, Label, Verdict
from judgeops.model.verdicts import ORDER_CODES
from judgeops.store.database import Database
from judgeops.store.history import add_history
from judgeops.store.items import BODY, CHUNK, ITEMS, chunks, item_row, items_at, positions_of
from judgeops.store.labels import LABELS, RECORD_FIELDS
from judgeops.store.rounds import add_round, mark_retired, round_infos
from judgeops.store.sets import SETS, StoredSet
from judgeops.store.snapshots import refresh_snapshots
from judgeops.store.tables.sets import DefinitionChange, SetRow, VersionRow
from judgeops.store.verdicts import (
    VERDICTS,
    VERSIONS,
    microseconds,
    stored_versions,
    verdict_extra,
    verdict_history,
)

Record = TypeVar("Record", Label, Verdict)


@dataclass(slots=True)
class _Growing:
    key: int
    count: int


class Staging:
    """One writer's additions. `added` and `known` count records by kind.

    Use it while holding the set's writer lock. `stored` is None for a set that is being created.
    """

    def __init__(
        self, database: Database, actor: Actor, stored: StoredSet | None, definition: SetDefinition
    ) -> None:
        self.added: Counter[str] = Counter()
        self.known: Counter[str] = Counter()
        self._database, self._token, self._now = database, new_id(), now()
        self._actor, self._creating = actor, stored is None
        with database.write() as session:
            self._set = stored or _unpublished(session, definition)
            own = update(SETS).where(SETS.c.id == self._set.id).values(writer=self._token)
            session.connection().execute(own)
            self._versions = stored_versions(session, self._set.id)
        self._definition = definition
        self._size = self._set.item_count
        self._field_names = set(self._set.field_names)
        self._positions: dict[str, int] = {}
        self._new_fields: list[dict[str, Any]] = []
        self._labels: list[dict[str, Any]] = []
        self._growing: dict[str, _Growing] = {}

    def write(self, contents: Contents) -> None:
        self._discard_staged()
        known_versions = [each.version for each in self._versions.values()]
        checker = RecordChecker(self._definition, [*contents.versions, *known_versions])
        try:
            for items in _item_chunks(contents.items):
                self._stage_items(items, checker)
            for labels in chunks(contents.labels):
                self._collect_labels(labels, checker)
            for verdicts in chunks(contents.verdicts, 5 * CHUNK):
                self._stage_verdicts(verdicts, checker)
            checker.finish()
            rounds = [self._round(draw) for draw in contents.draws]
            check_strata(checker.definition, list(self._field_names), self._size)
            with self._transaction() as session:
                self._publish(session, checker, rounds, contents)
        except Exception:
            with suppress(UnavailableError):  # the next writer discards them otherwise
                self._discard_staged()
            raise
        with suppress(UnavailableError):  # snapshots are only a cache
            refresh_snapshots(self._database, self._set.id)

    @contextmanager
    def _transaction(self) -> Iterator[Session]:
        with self._database.write() as session:
            writer = select(SETS.c.writer).where(SETS.c.id == self._set.id)
            if session.connection().scalar(writer.with_for_update(key_share=True)) != self._token:
                raise UnavailableError(
                    "The connection to the database was lost, and another import took over. "
                    "Nothing was changed. Run this one again."
                )
            yield session

    def _discard_staged(self) -> None:
        """Delete unpublished rows, a few at a time. They remain when a writer is killed."""
        with self._database.read() as session:
            size = session.connection().scalar(
                select(SETS.c.item_count).where(SETS.c.id == self._set.id)
            )
            versions = (
                session.connection()
                .execute(select(VERSIONS).where(VERSIONS.c.set_id == self._set.id))
                .all()
            )
        for row in versions:
            self._trim(VERDICTS, VERDICTS.c.version == row.id, "sequence", row.verdict_count)
        self._trim(ITEMS, ITEMS.c.set_id == self._set.id, "position", size or 0)
        if unused := [row.id for row in versions if not row.verdict_count]:
            with self._transaction() as session:
                session.connection().execute(delete(VERSIONS).where(VERSIONS.c.id.in_(unused)))

    def _trim(self, rows: Table, own: Any, counter: str, published: int) -> None:
        with self._database.read() as session:
            last = session.connection().scalar(select(func.max(rows.c[counter])).where(own))
        for start in reversed(range(published, -1 if last is None else last + 1, CHUNK)):
            with self._transaction() as session:
                session.connection().execute(delete(rows).where(own, rows.c[counter] >= start))

    def _stage_items(self, items: list[Item], checker: RecordChecker) -> None:
        for item in items:
            checker.item(item)
        stored = self._stored_items([item.id for item in items])
        rows = []
        for item in items:
            self._field_names.update(item.fields)
            if item.id in stored:
                self._compare(item, *stored[item.id])
                continue
            self._positions[item.id] = self._size
            rows.append(item_row(self._set.id, self._size, item))
            self._size += 1
        self._insert(ITEMS, rows)

    def _stored_items(self, item_ids: list[str]) -> dict[str, tuple[int, Item]]:
        if not self._set.item_count:
            return {}
        with self._database.read() as session:
            found = positions_of(session, self._set, item_ids)
            items = items_at(session, self._set.id, list(found.values()))
        self._positions |= found
        return {item.id: (found[item.id], item) for item in items}

    def _compare(self, item: Item, position: int, stored: Item) -> None:
        """A stored item may gain fields. It never changes, since its labels describe it."""
        kept = {fold(name): value for name, value in stored.fields.items()}
        pairs = [(name, getattr(item, name), getattr(stored, name)) for name in BODY]
        pairs += [(name, value, kept.get(fold(name), value)) for name, value in item.fields.items()]
        for name, given, was in pairs:
            if given not in (None, "") and _spelling(name, given) != _spelling(name, was):
                raise item.origin.error(
                    f"the set already has an item {quoted(item.id)} whose {name} is not "
                    f"{quoted(given)}. Give a changed item a new id."
                )
        if gained := {name: value for name, value in item.fields.items() if fold(name) not in kept}:
            self._actor.require("lead", "add a field to a stored item")
            self._new_fields.append({"at": position, "fields": stored.fields | gained})
        self.known["items"] += 1

    def _located(self, records: Sequence[Record]) -> list[tuple[int, Record]]:
        self._look_up(record.item_id for record in records)
        for record in records:
            if record.item_id not in self._positions:
                raise unknown_item(record.item_id, record.origin)
        return [(self._positions[record.item_id], record) for record in records]

    def _look_up(self, item_ids: Iterable[str]) -> None:
        if wanted := {item_id for item_id in item_ids if item_id not in self._positions}:
            with self._database.read() as session:
                self._positions |= positions_of(session, self._set, wanted)

    def _collect_labels(self, labels: list[Label], checker: RecordChecker) -> None:
        """Skip a label that was ever stored: an old file must not undo a later correction."""
        located = self._located(labels)
        seen: dict[tuple[object, ...], set[object]] = {}
        query = select(LABELS).where(
            LABELS.c.set_id == self._set.id, LABELS.c.position.in_({at for at, _ in located})
        )
        with self._database.read() as session:
            for row in session.connection().execute(query):
                seen.setdefault(_label_key(row.position, row), set()).add(row.time)
        for position, label in located:
            checker.label(label)
            times = seen.get(_label_key(position, label))
            if times and (label.time is None or label.time in times):
                self.known["labels"] += 1
                continue
            self._labels.append(
                {name: getattr(label, name) for name in RECORD_FIELDS}
                | {
                    "set_id": self._set.id,
                    "position": position,
                    "rubric": label.rubric or self._definition.criteria[label.criterion].rubric,
                    "time": label.time or self._now,
                }
            )

    def _stage_verdicts(self, verdicts: list[Verdict], checker: RecordChecker) -> None:
        by_version: dict[str, list[tuple[int, int, Verdict]]] = {}
        for position, verdict in self._located(verdicts):
            version_id, code = checker.verdict(verdict, position)
            by_version.setdefault(version_id, []).append((position, code, verdict))
        rows, default_time = [], microseconds(self._now)
        for version_id, entries in by_version.items():
            history: dict[int, list[Any]] = {}
            if version_id in self._versions:
                with self._database.read() as session:
                    positions = sorted({position for position, _, _ in entries})
                    history = verdict_history(session, self._versions[version_id], positions)
            for position, code, verdict in entries:
                facts = (code, ORDER_CODES[verdict.order], verdict.repeat, verdict.score)
                time = microseconds(verdict.time) if verdict.time else None
                if position in history and _was_stored(history[position], facts, verdict, time):
                    self.known["verdicts"] += 1
                    continue
                growing = self._growing.get(version_id) or self._grow(version_id, checker)
                stamp = default_time if time is None else time
                rows.append(
                    (growing.key, growing.count, position, *facts, stamp, verdict_extra(verdict))
                )
                growing.count += 1
        self.added["verdicts"] += len(rows)
        self._insert(VERDICTS, rows)

    def _grow(self, version_id: str, checker: RecordChecker) -> _Growing:
        if stored := self._versions.get(version_id):
            growing = _Growing(stored.key, stored.count)
        else:
            version = checker.versions[version_id].model_dump(mode="json", exclude={"used"})
            row = VersionRow(set_id=self._set.id, version_id=version_id, version=version)
            with self._transaction() as session:
                session.add(row)
            growing = _Growing(row.id, 0)
        self._growing[version_id] = growing
        return growing

    def _insert(self, into: Table, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            with self._transaction() as session:
                self._database.insert_rows(session, into, rows)

    def _round(self, draw: Draw) -> Round:
        self._look_up(draw.eligible)
        return round_of(draw, self._positions, self._size)

    def _publish(
        self,
        session: Session,
        checker: RecordChecker,
        rounds: list[Round],
        contents: Contents,
    ) -> None:
        connection, set_id = session.connection(), self._set.id
        self.added["items"] = self._size - self._set.item_count
        self.added["fields"] = len(self._new_fields)
        self.added["labels"] = len(self._labels)
        self.added["history"] = add_history(session, set_id, contents.history)
        if self._new_fields:
            own = (ITEMS.c.set_id == set_id) & (ITEMS.c.position == bindparam("at"))
            connection.execute(update(ITEMS).where(own), self._new_fields)
        if self._labels:
            connection.execute(insert(LABELS), self._labels)
        for version_id, growing in self._growing.items():
            exported = None if version_id in self._versions else checker.versions[version_id].used
            connection.execute(
                update(VERSIONS)
                .where(VERSIONS.c.id == growing.key)
                .values(verdict_count=growing.count, used=exported or self._now)
            )
        retired = {info.id: info.retired for info in round_infos(session, set_id)} if rounds else {}
        for each in rounds:
            if each.info.id not in retired:
                add_round(session, set_id, each)
                self.added["rounds"] += 1
            elif each.info.retired > retired[each.info.id]:
                mark_retired(session, set_id, each.info.id)
        redefined = checker.definition.model_dump() != self._set.definition.model_dump()
        if redefined and not self._creating:
            before = self._set.definition.model_dump(mode="json")
            session.add(DefinitionChange(set_id=set_id, by=self._actor.name, before=before))
            self.added["definitions"] = 1
        if self._creating or self.added.total():
            connection.execute(
                update(SETS)
                .where(SETS.c.id == set_id)
                .values(
                    definition=checker.definition.model_dump(mode="json"),
                    field_names=field_names(self._field_names),
                    item_count=self._size,
                    revision=SETS.c.revision + 1,
                    label_imports=SETS.c.label_imports + int(bool(self._labels or rounds)),
                    field_edits=SETS.c.field_edits + int(bool(self._new_fields)),
                )
            )


def _unpublished(session: Session, definition: SetDefinition) -> StoredSet:
    set_id = session.connection().scalar(select(SETS.c.id).where(SETS.c.name == definition.name))
    if set_id is None:
        row = SetRow(name=definition.name, definition={})
        session.add(row)
        session.flush()
        set_id = row.id
    return StoredSet(set_id, definition.name, definition, (), 0, 0, 0, 0)


def _item_chunks(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Chunks that stay small in memory and quick to write, however long the items are."""
    chunk: list[Item] = []
    size = 0
    for item in items:
        chunk.append(item)
        size += len(str(item.input)) + len(str(item.output))
        if len(chunk) == CHUNK or size > limits.ITEM_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _spelling(name: str, value: object) -> object:
    return value if name in BODY else fold(as_text(value))


def _label_key(position: int, label: Any) -> tuple[object, ...]:
    return (position, *(getattr(label, name) for name in RECORD_FIELDS[:7]))


def _was_stored(
    history: list[Any], facts: tuple[object, ...], verdict: Verdict, time: int | None
) -> bool:
    return any(
        (row.value, row.order, row.repeat, row.score) == facts
        and (row.extra or {}).get("rationale", "") == verdict.rationale
        and time in (None, row.time)
        for row in history
    )
