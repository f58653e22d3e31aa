"""Read and write the `items` table, and read any table in batches of bounded size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

import orjson
from sqlalchemy import ColumnElement, LargeBinary, Select, Text, func, literal, select
from sqlmodel import Session

from judgeops import size_limits
from judgeops.errors import LimitError, quoted
from judgeops.model.checks import item_id_of
from judgeops.model.definition import ALWAYS_SHOWN
from judgeops.model.lineage import input_key, named_key
from judgeops.model.records import BATCH_ROWS, Item, Origin, batches
from judgeops.store.sets import StoredSet
from judgeops.store.tables.base import Json, table
from judgeops.store.tables.sets import ItemRow

ITEMS = table(ItemRow)
BODY = ("input", "output", "output_b", "reference", "family")
CHUNK = BATCH_ROWS
SAME_AS = "same_as"
"""The only key in the body of a check that follows another of its item. It holds the position of
the row that has their texts and evidence."""

Element = TypeVar("Element")


def chunks(elements: Iterable[Element], size: int = CHUNK) -> Iterator[list[Element]]:
    remaining = iter(elements)
    while chunk := list(islice(remaining, size)):
        yield chunk


def owned_by(column: ColumnElement[Any], key: int) -> ColumnElement[bool]:
    """`column == key`, with the key hidden from PostgreSQL's planner. For a set or a version
    newer than its statistics, the planner would expect one row, and scan all that have the key."""
    return column == select(literal(key)).scalar_subquery()


def among(column: ColumnElement[Any], positions: Sequence[int]) -> ColumnElement[bool]:
    """`column IN positions`, or the much faster BETWEEN if they are consecutive."""
    first, last = min(positions), max(positions)
    consecutive = len(set(positions)) == last - first + 1
    return column.between(first, last) if consecutive else column.in_(positions)


def encoded(value: object, origin: Origin) -> str:
    try:
        return orjson.dumps(value).decode()
    except orjson.JSONEncodeError as error:
        raise origin.error(f"this cannot be stored as JSON: {error}. Write it as text.") from None


def shares_texts(item: Item, earlier: Item) -> bool:
    """Whether a check can be stored as `SAME_AS` an earlier row."""
    return item_id_of(item) == item_id_of(earlier) and _evidence(item) == _evidence(earlier)


def _evidence(item: Item) -> dict[str, Any]:
    return {name: item.fields[name] for name in ALWAYS_SHOWN if name in item.fields}


def item_row(
    set_id: int, position: int, item: Item, same_as: int | None = None
) -> tuple[object, ...]:
    own = item.fields
    body = {name: value for name in BODY if (value := getattr(item, name)) is not None}
    if same_as is not None:
        own = {name: value for name, value in own.items() if name not in ALWAYS_SHOWN}
        body = {SAME_AS: same_as}
    fields, text = encoded(own, item.origin), encoded(body, item.origin)
    if len(fields) + len(text) > size_limits.ITEM_BYTES:
        raise LimitError(
            f"{item.origin}: the item {quoted(item.id)} is larger than the limit of "
            f"{size_limits.ITEM_BYTES // size_limits.MIB} MiB. Shorten its evidence, or make its "
            "images fewer or smaller."
        )
    family, by_input = _signed(named_key(item)), _signed(input_key(item))
    return set_id, position, item.id, family, fields, text, by_input, *item.arrival


def _signed(key: int) -> int:
    """An unsigned 64-bit hash as the BIGINT with the same bits."""
    return key - (key >> 63 << 64)


def stream_items(
    reading: Callable[[], AbstractContextManager[Session]], set_id: int, positions: Iterable[int]
) -> Iterator[Item]:
    """The items in order, a bounded batch at a time. No session stays open between batches."""
    for chunk in chunks(positions):
        sizes = dict.fromkeys(chunk, 0)
        if len(chunk) > 1:
            with reading() as session:
                sizes = dict(_values_at(session, set_id, chunk, stored_size(ITEMS.c)))
        for batch in batches(chunk, sizes.__getitem__):
            with reading() as session:
                items = items_at(session, set_id, batch)
            yield from items


def items_at(session: Session, set_id: int, positions: Sequence[int]) -> list[Item]:
    """Loads all of them into memory, so prefer `stream_items`."""
    rows = _values_at(session, set_id, positions, *ITEMS.c["item_id", "fields", "body"])
    items, sharing = {}, []
    for position, item_id, fields, body in rows:
        if SAME_AS in body:
            sharing.append((position, item_id, fields, body[SAME_AS]))
        else:
            items[position] = Item(id=item_id, fields=fields, **body)
    if unread := list({first for *_, first in sharing} - items.keys()):
        items |= zip(unread, items_at(session, set_id, unread), strict=True)
    for position, item_id, fields, first in sharing:
        items[position] = replace(items[first], id=item_id, fields=_evidence(items[first]) | fields)
    return [items[position] for position in positions]


def item_ids_at(session: Session, set_id: int, positions: Sequence[int]) -> list[str]:
    ids = dict(_values_at(session, set_id, positions, ITEMS.c.item_id))
    return [ids[position] for position in positions]


def _values_at(
    session: Session, set_id: int, positions: Sequence[int], *columns: ColumnElement[Any]
) -> Iterator[Any]:
    """Rows of a position and its `columns`, in no order."""
    for chunk in chunks(positions):
        query = select(ITEMS.c.position, *columns).where(
            owned_by(ITEMS.c.set_id, set_id), among(ITEMS.c.position, chunk)
        )
        yield from session.connection().execute(query).all()


def positions_of(session: Session, stored: StoredSet, item_ids: Iterable[str]) -> dict[str, int]:
    """The positions of those ids that the set has."""
    positions: dict[str, int] = {}
    for chunk in chunks(item_id for item_id in item_ids if "\0" not in item_id):
        query = select(ITEMS.c.item_id, ITEMS.c.position).where(
            owned_by(ITEMS.c.set_id, stored.id), ITEMS.c.item_id.in_(chunk)
        )
        rows = session.connection().execute(query).all()
        positions |= {
            item_id: position for item_id, position in rows if position < stored.item_count
        }
    return positions


def all_item_ids(session: Session, stored: StoredSet) -> list[str]:
    """Every item's id, by position."""
    published = (ITEMS.c.set_id == stored.id) & (ITEMS.c.position < stored.item_count)
    query = select(ITEMS.c.item_id).where(published).order_by(ITEMS.c.position)
    return list(session.connection().scalars(query).all())


def stored_size(columns: Iterable[ColumnElement[Any]]) -> ColumnElement[int]:
    """The length of a row's values in those of `columns` that can be long."""
    size: ColumnElement[int] = literal(0)
    for column in columns:
        if isinstance(column.type, Json | Text | LargeBinary):
            size += func.coalesce(func.length(column), 0)
    return size


def row_batches(session: Session, query: Select[*tuple[Any, ...]]) -> Iterator[Sequence[Any]]:
    """The rows of an ordered query, which must not change while they are read."""
    sizes = query.with_only_columns(stored_size(query.selected_columns), maintain_column_froms=True)
    connection = session.connection()
    with (
        connection.execute(sizes.execution_options(yield_per=BATCH_ROWS)) as measured,
        connection.execute(query.execution_options(stream_results=True)) as rows,
    ):
        for batch in batches(measured.scalars(), int):
            yield rows.fetchmany(len(batch))
