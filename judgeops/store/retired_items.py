"""Read and write the `retired_items` table."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select, update
from sqlmodel import Session

from judgeops.model.retired_items import RetiredItems
from judgeops.store.sets import touch
from judgeops.store.tables.base import pack, table, unpack
from judgeops.store.tables.imports import RetiredItemsRow

RETIRED = table(RetiredItemsRow)
_FACTS = ("id", "time", "by", "rule", "reinstated")


def load_retired(session: Session, set_id: int) -> list[RetiredItems]:
    """Oldest first, with those that were reinstated."""
    query = select(*RETIRED.c[*_FACTS, "arrays"]).filter_by(set_id=set_id).order_by(RETIRED.c.time)
    rows = session.connection().execute(query)
    return [_retired(**row._asdict()) for row in rows]


def _retired(arrays: bytes, **facts: Any) -> RetiredItems:
    facts.update(unpack(arrays))
    return RetiredItems(**facts)


def retirement_states(session: Session, set_id: int) -> list[tuple[str, bool]]:
    """Differs whenever the retired items do."""
    query = select(*RETIRED.c["id", "reinstated"]).filter_by(set_id=set_id).order_by(RETIRED.c.id)
    return [(row.id, row.reinstated) for row in session.connection().execute(query)]


def add_retired(session: Session, set_id: int, retirements: Sequence[RetiredItems]) -> list[str]:
    """Add those that are new, and give their ids."""
    known = dict(retirement_states(session, set_id)) if retirements else {}
    new = [retired for retired in retirements if retired.id not in known]
    for retired in new:
        arrays = pack({"positions": retired.positions, "set_aside": retired.set_aside})
        facts = {name: getattr(retired, name) for name in _FACTS}
        session.add(RetiredItemsRow(set_id=set_id, arrays=arrays, **facts))
    if new:
        touch(session, set_id)
    return [retired.id for retired in new]


def follow_reinstated(session: Session, set_id: int, retirements: Sequence[RetiredItems]) -> int:
    """Reinstate those that a newer export has reinstated, and count them. One that a later
    retirement rests on stays, as it would for `reinstate`."""
    wanted, count = {retired.id for retired in retirements if retired.reinstated}, 0
    standing = (
        [it.id for it in load_retired(session, set_id) if not it.reinstated] if wanted else []
    )
    while standing and standing[-1] in wanted:
        mark_reinstated(session, set_id, standing.pop())
        count += 1
    return count


def mark_reinstated(session: Session, set_id: int, retired_id: str) -> None:
    statement = update(RETIRED).filter_by(set_id=set_id, id=retired_id)
    session.connection().execute(statement.values(reinstated=True))
    touch(session, set_id)
