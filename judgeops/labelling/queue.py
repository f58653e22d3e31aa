"""The queue of drawn items, and the lock under which raters take from it."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, insert, select, text, update
from sqlmodel import Session

from judgeops.campaigns.closing import closed_campaigns
from judgeops.campaigns.demand import demands
from judgeops.campaigns.standing import ItemStanding, standings
from judgeops.model.identity import digest
from judgeops.model.pool import Pool
from judgeops.sets.opening import open_pool
from judgeops.store.rounds import round_infos
from judgeops.store.sets import SETS, StoredSet, get_set
from judgeops.store.tables.base import table
from judgeops.store.tables.labelling import HAS_SEATS, LeaseRow, QueueRow, QueueStampRow
from judgeops.store.tables.sets import WithdrawalRow
from judgeops.workspace import Workspace

QUEUE, STAMPS, LEASES = table(QueueRow), table(QueueStampRow), table(LeaseRow)

# The timeout frees the lock when its holder hangs or loses the network without closing.
_POSTGRES_LOCK = text(
    "SELECT set_config('idle_in_transaction_session_timeout', '60s', true), "
    f"pg_advisory_xact_lock({int(digest('queue')[:15], 16)})"
)
_AT = (QUEUE.c.set_id == bindparam("in_set")) & (QUEUE.c.position == bindparam("at"))
_UPDATE = update(QUEUE).where(_AT)
_ENTRY = select(QUEUE.c.wanted, QUEUE.c.closed).where(_AT)
_LIVE = (
    select(LEASES.c.handle)
    .where(LEASES.c.set_id == bindparam("in_set"), LEASES.c.position == bindparam("at"))
    .where(LEASES.c.kind == "rating", LEASES.c.expires > bindparam("clock"))
    .order_by(LEASES.c.turn)
)
UPDATE_LEASE = update(LEASES).where(LEASES.c.handle == bindparam("lease"))


@contextmanager
def queue_transaction(workspace: Workspace) -> Iterator[Session]:
    """Writers of labels and leases take turns, across processes, so that no seat is given twice."""
    with workspace.db.write() as session:
        if not workspace.db.is_sqlite:
            session.connection().execute(_POSTGRES_LOCK)
        yield session


def rater_mark(rater: str) -> str:
    """Stands for a rater in `QueueRow.spent`. It needs no escaping, and none contains another."""
    return f".{digest(rater)}"


def entry_state(wanted: Mapping[str, int], closed: bool, standing: ItemStanding) -> dict[str, Any]:
    """The columns of a queue entry that follow from its item's labels."""
    needs: dict[str, list[Any]] = {
        name: [seats, standing[name].barred()]
        for name, raters in wanted.items()
        if not closed and (seats := standing[name].seats(raters))
    }
    barred = [set(raters) for _, raters in needs.values()]
    return {
        "needs": needs,
        "seats": max((seats for seats, _ in needs.values()), default=0),
        "spent": "".join(map(rater_mark, sorted(set.intersection(*barred)))) if needs else "",
    }


def update_entry(connection: Connection, set_id: int, position: int, state: dict[str, Any]) -> None:
    connection.execute(_UPDATE, {"in_set": set_id, "at": position, **state})


def restate_entry(
    connection: Connection, set_id: int, position: int, standing: ItemStanding, clock: float
) -> None:
    """Bring an item's entry, if it has one, up to date with its labels."""
    if entry := connection.execute(_ENTRY, {"in_set": set_id, "at": position}).first():
        state = entry_state(entry.wanted, entry.closed, standing)
        update_entry(connection, set_id, position, state)
        end_excess_leases(connection, set_id, position, state["seats"], clock)


def end_excess_leases(
    connection: Connection, set_id: int, position: int, seats: int, clock: float
) -> None:
    """Labels and live leases never exceed the overlap. The latest leases give way."""
    live = connection.scalars(_LIVE, {"in_set": set_id, "at": position, "clock": clock}).all()
    for handle in live[seats:]:
        end_lease(connection, handle)


def end_lease(connection: Connection, handle: str) -> None:
    connection.execute(UPDATE_LEASE, {"lease": handle, "expires": 0})


def _refresh(workspace: Workspace, set_id: int) -> None:
    """Follow a change to the set. Most, such as new verdicts, leave the queue as it is."""
    with workspace.db.read(snapshot=True) as session:
        stored = get_set(session, set_id)
        closed = closed_campaigns(session, set_id)
        stamp = _stamp(session, stored, closed)
        shaped_by = _stamped(session.connection(), set_id)
    reshaped = stamp and not (shaped_by and shaped_by.stamp == stamp)
    pool = open_pool(workspace, stored.name) if reshaped else None
    with queue_transaction(workspace) as session:
        connection = session.connection()
        latest = _stamped(connection, set_id)
        if latest and (latest.revision >= stored.revision or (not pool and latest.stamp != stamp)):
            return
        if pool:
            _rebuild(connection, set_id, pool, closed, time.time())
        connection.execute(delete(STAMPS).where(STAMPS.c.set_id == set_id))
        session.add(QueueStampRow(set_id=set_id, revision=stored.revision, stamp=stamp))


def refresh_queues(workspace: Workspace) -> None:
    checked = select(STAMPS.c.revision).where(STAMPS.c.set_id == SETS.c.id).scalar_subquery()
    stale = select(SETS.c.id).where(SETS.c.revision > func.coalesce(checked, 0))
    with workspace.db.read() as session:
        set_ids = session.connection().scalars(stale).all()
    for set_id in set_ids:
        _refresh(workspace, set_id)


def sets_with_work(workspace: Workspace) -> list[StoredSet]:
    refresh_queues(workspace)
    with workspace.db.read() as session:
        waiting = select(QUEUE.c.set_id).where(HAS_SEATS).distinct()
        return [get_set(session, each) for each in sorted(session.connection().scalars(waiting))]


def _stamped(connection: Connection, set_id: int) -> Any:
    return connection.execute(select(STAMPS).where(STAMPS.c.set_id == set_id)).first()


def _stamp(session: Session, stored: StoredSet, closed: set[str]) -> str:
    """Empty for a set without rounds, which has no queue."""
    if not (rounds := round_infos(session, stored.id)):
        return ""
    return digest(
        [(info.id, info.retired) for info in rounds],
        sorted(closed),
        stored.label_imports,
        {name: (each.rubric, each.accepts) for name, each in stored.definition.criteria.items()},
        sorted(session.connection().scalars(select(table(WithdrawalRow).c.rater))),
    )


def _rebuild(
    connection: Connection, set_id: int, pool: Pool, closed: set[str], clock: float
) -> None:
    demanded = demands(pool, closed)
    standing = standings(connection, set_id, pool.definition.criteria, list(demanded))
    rows = connection.execute(select(QUEUE).where(QUEUE.c.set_id == set_id)).mappings()
    kept = {row["position"]: row for row in rows}
    added, changed = [], []
    for at, demand in demanded.items():
        entry: dict[str, Any] = {
            "rank": demand.rank,
            "holdout": bool(pool.holdout[at]),
            "closed": demand.closed,
            "wanted": demand.wanted,
        } | entry_state(demand.wanted, demand.closed, standing[at])
        if at not in kept:
            added.append({"set_id": set_id, "position": at, **entry})
        elif any(kept[at][name] != value for name, value in entry.items()):
            changed.append({"in_set": set_id, "at": at, **entry})
    if added:
        connection.execute(insert(QUEUE), added)
    if changed:
        connection.execute(_UPDATE, changed)
    _end_stale_leases(connection, set_id, {entry["at"]: entry for entry in changed}, clock)


def _end_stale_leases(
    connection: Connection, set_id: int, entries: Mapping[int, Mapping[str, Any]], clock: float
) -> None:
    """A lease that asks a question which its item no longer needs ends, and is given afresh."""
    live = select(LEASES).where(
        LEASES.c.set_id == set_id, LEASES.c.kind == "rating", LEASES.c.expires > clock
    )
    leases = [lease for lease in connection.execute(live) if lease.position in entries]
    for lease in leases:
        if not lease.rubrics.keys() <= entries[lease.position]["needs"].keys():
            end_lease(connection, lease.handle)
    for at in {lease.position for lease in leases}:
        end_excess_leases(connection, set_id, at, entries[at]["seats"], clock)
