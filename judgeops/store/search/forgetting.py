"""Take items out of the search index, when their texts or fields change or go."""

from bisect import bisect_left
from collections.abc import Iterable

from sqlalchemy import delete, select, update
from sqlmodel import Session

from judgeops.store.sets import SETS
from judgeops.store.tables.base import table
from judgeops.store.tables.search import SearchRow

INDEX = table(SearchRow)


def forget_items(session: Session, set_id: int, positions: Iterable[int] | None = None) -> None:
    """Call it in the transaction that changes or deletes these items. None means all of the set's.

    It deletes every segment that holds one of them, and raises the set's `field_edits`, so that a
    search which is indexing their old texts does not save them. Later ones index what is stored.
    """
    connection = session.connection()
    edits = update(SETS).filter_by(id=set_id).values(field_edits=SETS.c.field_edits + 1)
    connection.execute(edits)  # first, since on PostgreSQL it waits for a segment being saved
    if positions is None:
        connection.execute(delete(INDEX).filter_by(set_id=set_id))
        return
    ordered = sorted(map(int, positions))
    spans = select(INDEX.c.start, INDEX.c.stop).filter_by(set_id=set_id).distinct()
    holding = [
        start
        for start, stop in connection.execute(spans)
        if bisect_left(ordered, start) < bisect_left(ordered, stop)
    ]
    if holding:
        connection.execute(delete(INDEX).filter_by(set_id=set_id).where(INDEX.c.start.in_(holding)))
