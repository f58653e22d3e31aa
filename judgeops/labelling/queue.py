"""The queue of drawn items and referred outputs: its lock, and how it follows a set's changes."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, bindparam, func, insert, select, text, update
from sqlmodel import Session

from judgeops.campaigns.item_checks import by_item, labels_by_key
from judgeops.campaigns.item_labels import ItemLabels, labels_by_item
from judgeops.campaigns.referrals import referral_demands, referrals_of
from judgeops.campaigns.rounds import Demand, item_demands
from judgeops.model.identity import digest
from judgeops.model.pool import Pool
from judgeops.sets.opening import open_pool
from judgeops.store.database import session_on
from judgeops.store.erasure.erased import erased_outputs
from judgeops.store.retired_items import retirement_states
from judgeops.store.rounds import closed_campaigns, round_infos
from judgeops.store.sets import SETS, StoredSet, get_set, withdrawn_raters
from judgeops.store.tables.base import table
from judgeops.store.tables.labelling import (
    FIRST_REFERRED,
    HAS_SEATS,
    LeaseRow,
    QueueRow,
    QueueStampRow,
)
from judgeops.workspace import Workspace

QUEUE, STAMPS, LEASES = table(QueueRow), table(QueueStampRow), table(LeaseRow)

# The timeout frees the lock when its holder hangs or loses the network without closing.
_POSTGRES_LOCK = text(
    "SELECT set_config('idle_in_transaction_session_timeout', '60s', true), "
    f"pg_advisory_xact_lock({int(digest('queue')[:15], 16)})"
)
UPDATE_ENTRY = update(QUEUE).filter_by(set_id=bindparam("in_set"), position=bindparam("at"))
UPDATE_LEASE = update(LEASES).filter_by(handle=bindparam("lease"))
IS_LIVE = LEASES.c.expires > bindparam("clock")
_LIVE_IN_SET = select(LEASES).where(IS_LIVE).filter_by(set_id=bindparam("in_set"), kind="rating")
_LIVE_ON_ITEM = _LIVE_IN_SET.filter_by(position=bindparam("at")).order_by(LEASES.c.turn)


@contextmanager
def queue_connection(workspace: Workspace) -> Iterator[Connection]:
    """Serialise writers of labels and leases across processes, so that no seat is given twice."""
    with workspace.db.transaction() as connection:
        if not workspace.db.is_sqlite:
            connection.execute(_POSTGRES_LOCK)
        yield connection


@contextmanager
def queue_transaction(workspace: Workspace) -> Iterator[Session]:
    """`queue_connection`, with a session."""
    with queue_connection(workspace) as connection, session_on(connection) as session:
        yield session


def rater_mark(rater: str) -> str:
    """A rater's entry in `QueueRow.spent`. It needs no escaping, and none contains another."""
    return f".{digest(rater)}"


def entry_state(wanted: Mapping[str, int], closed: bool, item: ItemLabels) -> dict[str, Any]:
    """The columns of a queue entry that follow from its item's labels."""
    needs: dict[str, list[Any]] = {
        name: [seats, item[name].barred()]
        for name, raters in wanted.items()
        if not closed and (seats := item[name].seats(raters))
    }
    barred = [set(raters) for _, raters in needs.values()]
    return {
        "needs": needs,
        "seats": max((seats for seats, _ in needs.values()), default=0),
        "spent": "".join(map(rater_mark, sorted(set.intersection(*barred)))) if needs else "",
    }


def end_excess_leases(
    connection: Connection, set_id: int, position: int, seats: int, clock: float
) -> None:
    """End an item's newest leases, so that it has no more than it has open seats."""
    leases = connection.execute(_LIVE_ON_ITEM, {"in_set": set_id, "at": position, "clock": clock})
    for lease in leases.all()[seats:]:
        end_lease(connection, lease.handle)


def end_lease(connection: Connection, handle: str) -> None:
    connection.execute(UPDATE_LEASE, {"lease": handle, "expires": 0})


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
        set_ids = session.connection().scalars(select(QUEUE.c.set_id).where(HAS_SEATS).distinct())
        return [get_set(session, set_id) for set_id in sorted(set_ids)]


def _refresh(workspace: Workspace, set_id: int) -> None:
    """Rebuild a queue if its inputs have changed. New verdicts, for example, leave it as it is."""
    with workspace.db.read(snapshot=True) as session:
        stored = get_set(session, set_id)
        closed = closed_campaigns(session, set_id)
        referred = referral_demands(referrals_of(session, set_id), stored.definition)
        for at in referred.keys() & erased_outputs(session.connection(), set_id):
            referred[at] = Demand(rank=at, closed=True, wanted=referred[at].wanted)
        stamp = _stamp(session, stored, closed, referred)
        built = session.get(QueueStampRow, set_id)
        outdated = stamp and not (built and built.stamp == stamp)
    pool = open_pool(workspace, stored.name) if outdated else None
    with queue_transaction(workspace) as session:
        if session.scalar(select(SETS.c.undos).filter_by(id=set_id)) != stored.undos:
            return  # these positions are out of date, and the undo refreshes the queue
        built = session.get(QueueStampRow, set_id)
        if built and (built.revision >= stored.revision or (not pool and built.stamp != stamp)):
            return  # another request has refreshed it since
        if pool:
            _rebuild(session.connection(), set_id, pool, item_demands(pool, closed) | referred)
        session.merge(QueueStampRow(set_id=set_id, revision=stored.revision, stamp=stamp))


def _stamp(
    session: Session, stored: StoredSet, closed: set[str], referred: Mapping[int, Demand]
) -> str:
    """A hash of the queue's inputs. It is empty for a set that has no queue."""
    if not ((rounds := round_infos(session, stored.id)) or referred):
        return ""
    return digest(
        [(info.id, info.retired, info.stop and info.stop.unserved) for info in rounds],
        sorted(closed),
        *retirement_states(session, stored.id),
        sorted(referred.values()),
        stored.label_imports,
        stored.field_edits,
        stored.definition.holdout,
        {
            name: (it.rubric, it.accepts, it.passing)
            for name, it in stored.definition.criteria.items()
        },
        withdrawn_raters(session),
    )


def _by_whole_item(pool: Pool, demands: Mapping[int, Demand]) -> dict[int, Demand]:
    """One demand for the checks of each item. It asks for the open ones, if there are any."""
    items = {}
    for first, checks in by_item(pool, demands).items():
        closed = all(demands[at].closed for at in checks.values())
        asked = {key: demands[at] for key, at in checks.items() if demands[at].closed == closed}
        wanted = {key: max(demand.wanted.values()) for key, demand in asked.items()}
        items[first] = Demand(min(demand.rank for demand in asked.values()), closed, wanted)
    return items


def _rebuild(
    connection: Connection, set_id: int, pool: Pool, demands: Mapping[int, Demand]
) -> None:
    clock = time.time()
    labels = labels_by_item(connection, set_id, pool.definition.criteria, demands)
    if pool.definition.has_checklists:
        items = _by_whole_item(pool, {at: it for at, it in demands.items() if at < FIRST_REFERRED})
        labels |= {at: labels_by_key(at, it.wanted, labels) for at, it in items.items()}
        demands = {at: it for at, it in demands.items() if at >= FIRST_REFERRED} | items
    rows = connection.execute(select(QUEUE).filter_by(set_id=set_id)).mappings()
    existing = {row["position"]: row for row in rows}
    added, changed = [], {}
    for at, demand in demands.items():
        entry = entry_state(demand.wanted, demand.closed, labels[at])
        # A developer may not label a referred output either, since it may be their own system's.
        entry |= demand._asdict() | {"holdout": at >= FIRST_REFERRED or bool(pool.holdout[at])}
        if at not in existing:
            added.append({"set_id": set_id, "position": at, **entry})
        elif any(existing[at][name] != value for name, value in entry.items()):
            changed[at] = {"in_set": set_id, "at": at, **entry}
    if added:
        connection.execute(insert(QUEUE), added)
    if changed:
        connection.execute(UPDATE_ENTRY, list(changed.values()))
    live = connection.execute(_LIVE_IN_SET, {"in_set": set_id, "clock": clock})
    leases = [lease for lease in live if lease.position in changed]
    for lease in leases:
        # A lease ends if it asks a question that its item no longer needs.
        if not lease.rubrics.keys() <= changed[lease.position]["needs"].keys():
            end_lease(connection, lease.handle)
    for at in {lease.position for lease in leases}:
        end_excess_leases(connection, set_id, at, changed[at]["seats"], clock)
