"""Stage new items. A stored item may gain fields, and never changes, since labels describe it."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from sqlalchemy import bindparam, update
from sqlmodel import Session

from judgeops.access import Actor
from judgeops.errors import quoted
from judgeops.model.categories import as_text
from judgeops.model.chunks import batches, item_size
from judgeops.model.identity import fold
from judgeops.model.record_rules import RecordChecker
from judgeops.model.records import Item
from judgeops.store.items import BODY, CHUNK, ITEMS, item_row, positions_of, stream_items
from judgeops.store.staging.area import Area
from judgeops.store.staging.content import ContentIndex
from judgeops.store.staging.repeats import Repeats
from judgeops.store.staging.strata import StrataLimit


class StagedItems:
    """`size` and `field_names` are the set's once these are published."""

    def __init__(
        self, area: Area, actor: Actor, checker: RecordChecker, items: Iterable[Item]
    ) -> None:
        self._area, self._actor = area, actor
        self.size, self.field_names = area.set.item_count, set(area.set.field_names)
        self._gained: list[dict[str, Any]] = []
        self._strata = StrataLimit(area, checker.definition)
        self._index = ContentIndex(area)
        for _, file in groupby(items, key=lambda item: item.origin.file):
            repeats = Repeats(self._index, self.size)
            for chunk in batches(file, item_size, rows=2 * CHUNK):
                for item in chunk:
                    checker.item(item)
                    self.field_names.update(item.fields)
                self._stage(chunk, repeats)
            repeats.finish()
        area.added.update(items=self.size - area.set.item_count, fields=len(self._gained))

    def publish(self, session: Session) -> None:
        self._index.publish(session)
        if self._gained:
            own = (ITEMS.c.set_id == self._area.set.id) & (ITEMS.c.position == bindparam("at"))
            session.connection().execute(update(ITEMS).where(own), self._gained)

    def _stage(self, items: list[Item], repeats: Repeats) -> None:
        area, rows = self._area, []
        stored = repeats.match(items, self._known(items))
        area.positions |= stored
        before = stream_items(
            area.database.read, area.set.id, [stored[i.id] for i in items if i.id in stored]
        )
        for item in items:
            if item.id in stored:
                self._compare(item, next(before))
            else:
                self._strata.count(item.fields, item.origin)
                area.positions[item.id] = self.size
                rows.append(item_row(area.set.id, self.size, item))
                self.size += 1
        area.insert(ITEMS, rows)

    def _known(self, items: list[Item]) -> dict[str, int]:
        if not self._area.set.item_count:
            return {}
        with self._area.database.read() as session:
            return positions_of(session, self._area.set, [item.id for item in items])

    def _compare(self, item: Item, stored: Item) -> None:
        """The message leaves the stored text out, since the item may be in the holdout."""
        kept = {fold(name): value for name, value in stored.fields.items()}
        pairs = [(name, getattr(item, name), getattr(stored, name)) for name in BODY]
        pairs += [(name, value, kept.get(fold(name), value)) for name, value in item.fields.items()]
        for name, given, was in pairs:
            if given not in (None, "", was) and _spelling(name, given) != _spelling(name, was):
                raise item.origin.error(
                    f"the set already has an item {quoted(item.id)} whose {name} is not "
                    f"{quoted(given)}. Give a changed item a new id, or import a file that is "
                    "read differently as a new set."
                )
        if gained := {name: value for name, value in item.fields.items() if fold(name) not in kept}:
            self._actor.require("lead", "add a field to a stored item")
            self._strata.count(stored.fields | gained, item.origin)
            position = self._area.positions[item.id]
            self._gained.append({"at": position, "fields": stored.fields | gained})
        self._area.known["items"] += 1


def _spelling(name: str, value: object) -> object:
    return value if name in BODY else fold(as_text(value))
