"""Stage new items. A stored item can gain fields but not change, since its labels describe it."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

from sqlalchemy import bindparam, update
from sqlmodel import Session

from judgeops import size_limits
from judgeops.access import Actor
from judgeops.errors import LimitError, quoted
from judgeops.model.categories import as_text, category_name
from judgeops.model.checks import REVISABLE
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import fold
from judgeops.model.lineage import arrivals_in
from judgeops.model.pool_building import RecordChecker
from judgeops.model.records import Arrival, Contents, Item, Origin, batches, field_value, item_size
from judgeops.store.imports import FieldChange
from judgeops.store.items import (
    BODY,
    CHUNK,
    ITEMS,
    item_row,
    positions_of,
    shares_texts,
    stream_items,
)
from judgeops.store.pools import load_field
from judgeops.store.search.forgetting import forget_items
from judgeops.store.staging.area import StagingArea
from judgeops.store.staging.duplicates import ContentIndex, DuplicateFinder
from judgeops.store.staging.images import ImageChecker


class StagedItems:
    """`size`, `field_names` and `batch_count` are the set's, once these items are published.
    `field_changes` has each way in which stored items change, with their positions."""

    def __init__(
        self, area: StagingArea, actor: Actor, checker: RecordChecker, contents: Contents
    ) -> None:
        self._area, self._actor = area, actor
        self.size, self.field_names = area.set.item_count, set(area.set.field_names)
        self.own_field_names: set[str] = set()
        self._field_updates: list[dict[str, Any]] = []
        self.field_changes: dict[str, tuple[FieldChange, list[int]]] = {}
        self._has_checks = checker.definition.has_checklists
        self._with_texts = 0, Item("")  # the latest staged row that has texts of its own
        self._strata = _StrataLimit(area, checker.definition)
        self._index = ContentIndex(area)
        self._images = ImageChecker(checker.definition, exported=bool(contents.arrivals))
        self.batch_count = area.set.batch_count
        arrival_of = arrivals_in(checker.definition, contents)
        for _, file in groupby(contents.items, key=lambda item: item.origin.file):
            duplicates = DuplicateFinder(self._index, self.size)
            for chunk in batches(file, item_size, rows=2 * CHUNK):
                for item in chunk:
                    batch, own_split = arrival_of(item.id)
                    item.arrival = Arrival(area.set.batch_count + batch, own_split)
                    self.batch_count = max(self.batch_count, item.arrival.batch + 1)
                    checker.item(item)
                    self.own_field_names.update(item.fields)
                self._stage(chunk, None if contents.traffic else duplicates)
            duplicates.finish()
        self.field_names |= self.own_field_names
        area.notes.extend(self._images.notes)
        area.added.update(items=self.size - area.set.item_count, fields=len(self._field_updates))

    def publish(self, session: Session) -> None:
        self._index.publish(session)
        if self._field_updates:
            statement = update(ITEMS).filter_by(set_id=self._area.set.id, position=bindparam("at"))
            session.connection().execute(statement, self._field_updates)
            forget_items(session, self._area.set.id, (it["at"] for it in self._field_updates))

    def _stage(self, items: list[Item], duplicates: DuplicateFinder | None) -> None:
        area, rows = self._area, []
        stored = self._known([item.id for item in items])
        self._refuse_stored_without_images([item for item in items if item.id not in stored])
        if duplicates:
            stored = duplicates.find(items, stored)
        area.positions |= stored
        positions = [stored[item.id] for item in items if item.id in stored]
        stored_items = stream_items(area.database.read, area.set.id, positions)
        for item in items:
            if item.id in stored:
                self._compare(item, next(stored_items))
            else:
                self._strata.count(item.fields, item.origin)
                area.positions[item.id] = self.size
                same_as, first = self._with_texts
                if self._has_checks and shares_texts(item, first):
                    rows.append(item_row(area.set.id, self.size, item, same_as))
                else:
                    rows.append(item_row(area.set.id, self.size, item))
                    self._images.item(item)
                    self._with_texts = self.size, item
                self.size += 1
        area.insert(ITEMS, rows)

    def _refuse_stored_without_images(self, items: list[Item]) -> None:
        rows = {item.id_without_images: item for item in items if item.id_without_images}
        if stored := next(iter(self._known(list(rows))), None):
            raise rows[stored].origin.error(
                "the set already has this row without its image, so it would count twice. Import "
                "the file as a new set."
            )

    def _known(self, ids: list[str]) -> dict[str, int]:
        if not (ids and self._area.set.item_count):
            return {}
        with self._area.database.read() as session:
            return positions_of(session, self._area.set, ids)

    def _compare(self, item: Item, stored: Item) -> None:
        """Refuse a changed item. The message omits the stored text, which may be held out."""
        stored_fields = {fold(name): value for name, value in stored.fields.items()}
        revisable = REVISABLE if self._has_checks else ()
        pairs = [(name, getattr(item, name), getattr(stored, name)) for name in BODY]
        pairs += [
            (name, value, stored_fields.get(fold(name), value))
            for name, value in item.fields.items()
            if name not in revisable
        ]
        for name, new, old in pairs:
            if new not in (None, "", old) and _comparable(name, new) != _comparable(name, old):
                raise item.origin.error(
                    f"the set already has an item {quoted(item.id)} whose {name} is not "
                    f"{quoted(new)}. Give a changed item a new id, or import a file that is "
                    "read differently as a new set."
                )
        added = {key: value for key, value in item.fields.items() if fold(key) not in stored_fields}
        if revised := [name for name in revisable if item.fields[name] != stored.fields[name]]:
            self._actor.require("lead", "change a stored item's checks")
            added |= {name: item.fields[name] for name in revised}
        if added:
            self._actor.require("lead", "add a field to a stored item")
            self._strata.count(stored.fields | added, item.origin)
            position = self._area.positions[item.id]
            self._field_updates.append({"at": position, "fields": stored.fields | added})
            names, replaced = [*added], {name: stored.fields[name] for name in revised}
            if (key := repr((names, replaced))) not in self.field_changes:
                self.field_changes[key] = FieldChange(added=names, replaced=replaced), []
            self.field_changes[key][1].append(position)
        self._area.known["items"] += 1


def _comparable(name: str, value: object) -> object:
    return value if name in BODY else fold(as_text(value))


class _StrataLimit:
    """Limits each stratum field's distinct values over all imports, since a set with more could
    be neither reported nor monitored. A field that `definition` newly declares is checked at once.
    """

    def __init__(self, area: StagingArea, definition: SetDefinition) -> None:
        self._area, self._fields = area, definition.strata
        self._names: dict[str, set[str]] = {}
        declared = set(map(fold, area.set.definition.strata))
        for field in self._fields:
            if fold(field) not in declared and len(self._known(field)) > size_limits.STRATA:
                raise LimitError(
                    f"The field {quoted(field)} has {len(self._known(field)):,} different values, "
                    f"and the limit is {size_limits.STRATA} strata. Choose a field that groups "
                    "items."
                )

    def count(self, fields: Mapping[str, object], origin: Origin) -> None:
        """Count the fields of an item that is new, or has gained some."""
        for field in self._fields:
            value, names = as_text(field_value(fields, field)), self._known(field)
            if value in names or (name := fold(category_name(value))) in names:
                continue
            names.add(name)
            if len(names) > size_limits.STRATA:
                where = f"{origin}: with" if origin.file else "With"
                raise LimitError(
                    f"{where} {quoted(value)}, the field {quoted(field)} is beyond the limit of "
                    f"{size_limits.STRATA} strata. Give rare values one name, such as `other`, or "
                    "choose a field that groups items."
                )

    def _known(self, field: str) -> set[str]:
        if field not in self._names:
            with self._area.database.read() as session:
                names = load_field(session, self._area.set, field).names
            self._names[field] = set(map(fold, names))
        return self._names[field]
