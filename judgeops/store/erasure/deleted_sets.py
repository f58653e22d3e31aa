"""Delete a set's rows, and pass its tries on to any set that gets its holdout."""

import secrets
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Table, delete, func, select, update
from sqlmodel import Session, col

from judgeops.model.definition import SetDefinition
from judgeops.model.identity import digest, new_id
from judgeops.model.records import Item
from judgeops.store.database import Database
from judgeops.store.erasure.columns import in_set
from judgeops.store.erasure.items import own_texts
from judgeops.store.erasure.quotes import SHORTEST_QUOTE
from judgeops.store.erasure.tombstones import TOMBSTONES, joint_hash
from judgeops.store.items import CHUNK, ITEMS
from judgeops.store.search.forgetting import forget_items
from judgeops.store.sets import SETS, StoredSet
from judgeops.store.tables import all_tables
from judgeops.store.tables.base import table
from judgeops.store.tables.changes import ChangeRow
from judgeops.store.tables.erasure import DeletedSetRow
from judgeops.store.verdicts import VERDICTS, VERSIONS

DELETED = table(DeletedSetRow)
History = dict[str, list[dict[str, Any]]]
LEDGER = ("holdout_looks", "holdout_views", "holdout_gradings", "holdout_grants", "holdout_undos")
SKETCH_ITEMS = 2000
_ENOUGH = 5
"""Items in common that rule out a stock reply. In a small import, half of its items do."""
_LARGE = (ITEMS, VERDICTS, VERSIONS)


def unpublish(
    session: Session, stored: StoredSet, tries: History, held_out: Iterable[Item]
) -> None:
    """The set is gone once this is committed. `empty_deleted_sets` deletes the rest.
    `held_out` are labelled items of its holdout, by which it is recognised."""
    connection = session.connection()
    forget_items(session, stored.id)
    key = connection.scalar(select(DELETED.c.key).limit(1)) or secrets.token_hex(16)
    sketch = [sorted(_hashes(key, item, with_input=False)) for item in held_out]
    delete_rows(session, stored.id, but=(SETS, TOMBSTONES, *_LARGE))
    logged = update(table(ChangeRow)).filter_by(set_name=stored.name)
    connection.execute(logged.values(set_deleted=True))
    ids = update(TOMBSTONES).filter_by(set_id=stored.id, kind="item")
    connection.execute(ids.values(subject=""))
    blank: dict[str, Any] = {"definition": {}, "field_names": [], "writer": ""}
    blank |= {"name": f"deleted {new_id()}", "revision": 0, "item_count": 0}
    connection.execute(update(SETS).filter_by(id=stored.id).values(blank))
    session.add(
        DeletedSetRow(set_id=stored.id, name=stored.name, key=key, sketch=sketch, tries=tries)
    )


def delete_rows(session: Session, set_id: int, but: Collection[Table] = ()) -> None:
    for rows in reversed(all_tables().sorted_tables):
        if rows not in but and (owned := in_set(rows, set_id)) is not None:
            session.connection().execute(delete(rows).where(owned))


def empty_deleted_sets(database: Database) -> None:
    """In short transactions, so that other sets' raters go on. It resumes after a kill."""
    for (set_id,) in database.rows(select(DELETED.c.set_id).filter_by(emptied=False)):
        for (key,) in database.rows(select(VERSIONS.c.id).filter_by(set_id=set_id)):
            _delete_in_steps(database, VERDICTS, "sequence", version=key)
        _delete_in_steps(database, ITEMS, "position", set_id=set_id)
        with database.transaction() as connection:
            connection.execute(delete(VERSIONS).filter_by(set_id=set_id))
            connection.execute(update(DELETED).filter_by(set_id=set_id).values(emptied=True))


def _delete_in_steps(database: Database, rows: Table, counter: str, **owner: int) -> None:
    last = database.scalar(select(func.max(rows.c[counter])).select_from(rows).filter_by(**owner))
    for start in reversed(range(0, (last or 0) + 1, 5 * CHUNK)):
        with database.transaction() as connection:
            connection.execute(delete(rows).filter_by(**owner).where(rows.c[counter] >= start))


def _hashes(key: str, item: Item, *, with_input: bool = True) -> set[str]:
    """Of all its texts together, and of each long one. A sketch omits the input alone, since new
    answers to the same questions are a new holdout."""
    texts = own_texts(item)
    alone = texts if with_input or not item.input else texts[1:]
    long = ([text] for text in alone if len(text) >= SHORTEST_QUOTE)
    return {joint_hash(key, each) for each in (texts, *long) if each}


class Inheritance:
    """Watches an import for the holdout items of deleted sets that had tries, or only of those
    that had this `name`."""

    def __init__(self, session: Session, name: str | None = None) -> None:
        query = select(DeletedSetRow).where(func.length(col(DeletedSetRow.sketch)) > len("[]"))
        self._deleted = list(session.scalars(query.filter_by(name=name) if name else query))
        self._keys = {row.key for row in self._deleted}
        self._holders: dict[str, set[tuple[int, int]]] = {}
        for row in self._deleted:
            for number, hashes in enumerate(row.sketch):
                for each in hashes:
                    self._holders.setdefault(each, set()).add((row.set_id, number))
        self._seen, self._found = 0, dict[str, set[tuple[int, int]]]()

    def __bool__(self) -> bool:
        return bool(self._deleted)

    def see(self, item: Item) -> None:
        self._seen += 1
        for key in self._keys:
            if known := _hashes(key, item) & self._holders.keys():
                self._found[min(known)] = self._holders[min(known)]

    def sources(self) -> Iterator[DeletedSetRow]:
        """Once every item has been seen."""
        counts = Counter(
            set_id for holders in self._found.values() for set_id in {it for it, _ in holders}
        )
        for row in self._deleted:
            different = len(set(map(tuple, row.sketch)))
            if counts[row.set_id] >= max(min(_ENOUGH, different, self._seen / 2), 1):
                yield row


def inherited_rows(
    tries: Mapping[str, Sequence[dict[str, Any]]], definition: SetDefinition
) -> Iterator[tuple[str, dict[str, Any]]]:
    """By table. A try on a criterion that the set lacks counts against each that is new."""
    before = {row["criterion"] for rows in tries.values() for row in rows if "criterion" in row}
    renamed = sorted(definition.criteria.keys() - before) or sorted(definition.criteria)
    for name, rows in tries.items():
        for row in rows:
            if row.get("criterion", "") in ("", *definition.criteria):
                yield name, row
                continue
            for number, criterion in enumerate(renamed):
                ids = {key: digest(row[key], criterion) for key in ("id", "attempt") if number}
                yield name, row | ids | {"criterion": criterion}
