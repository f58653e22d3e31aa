"""Which of a set's items and referred outputs are erased."""

from sqlalchemy import Connection, Text, select, type_coerce

from judgeops.store.items import ITEMS, SAME_AS, owned_by
from judgeops.store.tables.base import table
from judgeops.store.tables.erasure import TombstoneRow
from judgeops.store.tables.labelling import ReferredOutputRow

_TOMBSTONES, _OUTPUTS = table(TombstoneRow), table(ReferredOutputRow)
_BODY = type_coerce(ITEMS.c.body, Text)


def erased_items(connection: Connection, set_id: int) -> dict[str, int]:
    """Positions by id. A tombstone from another copy of the set may name an item that still has
    its text here, so the item itself decides."""
    named = select(_TOMBSTONES.c.subject).filter_by(set_id=set_id, kind="item")
    query = select(ITEMS.c.item_id, ITEMS.c.position, ITEMS.c.body).where(
        owned_by(ITEMS.c.set_id, set_id), ITEMS.c.item_id.in_(named)
    )
    has_mark = _BODY.contains('"family":"erased:')
    rows = connection.execute(query.where(has_mark | _BODY.startswith(f'{{"{SAME_AS}"'))).all()
    marked = {position for _, position, body in rows if SAME_AS not in body}
    return {key: at for key, at, body in rows if body.get(SAME_AS, at) in marked}


def erased_outputs(connection: Connection, set_id: int) -> set[int]:
    """Their positions."""
    named = select(_TOMBSTONES.c.subject).filter_by(set_id=set_id, kind="output")
    query = select(_OUTPUTS.c.position).filter_by(set_id=set_id).where(_OUTPUTS.c.key.in_(named))
    return set(connection.scalars(query))


def erased_positions(connection: Connection, set_id: int) -> set[int]:
    return {*erased_items(connection, set_id).values(), *erased_outputs(connection, set_id)}
