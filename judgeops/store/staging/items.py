"""Stage new items. A stored item may gain fields, and never changes, since labels describe it."""

from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import bindparam, update
from sqlmodel import Session

from judgeops import limits
from judgeops.access import Actor
from judgeops.errors import quoted
from judgeops.model.categories import as_text
from judgeops.model.checks import RecordChecker
from judgeops.model.identity import fold
from judgeops.model.records import Item
from judgeops.store.items import BODY, CHUNK, ITEMS, item_row, items_at, positions_of
from judgeops.store.staging.area import Area


class StagedItems:
    """`size` and `field_names` are the set's once these are published."""

    def __init__(
        self, area: Area, actor: Actor, checker: RecordChecker, items: Iterable[Item]
    ) -> None:
        self._area, self._actor = area, actor
        self.size, self.field_names = area.set.item_count, set(area.set.field_names)
        self._gained: list[dict[str, Any]] = []
        for chunk in _chunks(items):
            for item in chunk:
                checker.item(item)
                self.field_names.update(item.fields)
            self._stage(chunk)
        area.added.update(items=self.size - area.set.item_count, fields=len(self._gained))

    def publish(self, session: Session) -> None:
        if self._gained:
            own = (ITEMS.c.set_id == self._area.set.id) & (ITEMS.c.position == bindparam("at"))
            session.connection().execute(update(ITEMS).where(own), self._gained)

    def _stage(self, items: list[Item]) -> None:
        area, stored, rows = self._area, self._stored(items), []
        for item in items:
            if item.id in stored:
                self._compare(item, stored[item.id])
            else:
                area.positions[item.id] = self.size
                rows.append(item_row(area.set.id, self.size, item))
                self.size += 1
        area.insert(ITEMS, rows)

    def _stored(self, items: list[Item]) -> dict[str, Item]:
        area = self._area
        if not area.set.item_count:
            return {}
        with area.database.read() as session:
            found = positions_of(session, area.set, [item.id for item in items])
            area.positions |= found
            return {item.id: item for item in items_at(session, area.set.id, [*found.values()])}

    def _compare(self, item: Item, stored: Item) -> None:
        """The message leaves the stored text out, since the item may be in the holdout."""
        kept = {fold(name): value for name, value in stored.fields.items()}
        pairs = [(name, getattr(item, name), getattr(stored, name)) for name in BODY]
        pairs += [(name, value, kept.get(fold(name), value)) for name, value in item.fields.items()]
        for name, given, was in pairs:
            if given not in (None, "", was) and _spelling(name, given) != _spelling(name, was):
                raise item.origin.error(
                    f"the set already has an item {quoted(item.id)} whose {name} is not "
                    f"{quoted(given)}. Give a changed item a new id."
                )
        if gained := {name: value for name, value in item.fields.items() if fold(name) not in kept}:
            self._actor.require("lead", "add a field to a stored item")
            position = self._area.positions[item.id]
            self._gained.append({"at": position, "fields": stored.fields | gained})
        self._area.known["items"] += 1


def _chunks(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Chunks that stay small in memory and quick to write, however long the items are."""
    chunk: list[Item] = []
    size = 0
    for item in items:
        chunk.append(item)
        size += len(str(item.input)) + len(str(item.output))
        if len(chunk) == 2 * CHUNK or size > limits.ITEM_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _spelling(name: str, value: object) -> object:
    return value if name in BODY else fold(as_text(value))
