"""Bring the queue up to date when a set's rounds, rubric or imported labels change."""

import time
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select
from sqlmodel import Session

from judgeops.campaigns.closing import closed_campaigns
from judgeops.campaigns.demand import demands
from judgeops.campaigns.standing import standings
from judgeops.labelling.queue import (
    LEASES,
    QUEUE,
    STAMPS,
    UPDATE_ENTRY,
    end_excess_leases,
    end_lease,
    entry_state,
    queue_transaction,
)
from judgeops.model.identity import digest
from judgeops.model.pool import Pool
from judgeops.sets.opening import open_pool
from judgeops.store.rounds import round_infos
from judgeops.store.sets import SETS, StoredSet, get_set
from judgeops.store.tables.base import table
from judgeops.store.tables.labelling import HAS_SEATS, QueueStampRow
from judgeops.store.tables.sets import WithdrawalRow
from judgeops.workspace import Workspace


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
        connection.execute(UPDATE_ENTRY, changed)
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
