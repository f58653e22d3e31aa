"""The queue of drawn items, and the lock under which raters take from it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, bindparam, select, text, update
from sqlmodel import Session

from judgeops.campaigns.standing import ItemStanding
from judgeops.model.identity import digest
from judgeops.store.tables.base import table
from judgeops.store.tables.labelling import LeaseRow, QueueRow, QueueStampRow
from judgeops.workspace import Workspace

QUEUE, STAMPS, LEASES = table(QueueRow), table(QueueStampRow), table(LeaseRow)

# The timeout frees the lock when its holder hangs or loses the network without closing.
_POSTGRES_LOCK = text(
    "SELECT set_config('idle_in_transaction_session_timeout', '60s', true), "
    f"pg_advisory_xact_lock({int(digest('queue')[:15], 16)})"
)
_AT = (QUEUE.c.set_id == bindparam("in_set")) & (QUEUE.c.position == bindparam("at"))
UPDATE_ENTRY = update(QUEUE).where(_AT)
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
    connection.execute(UPDATE_ENTRY, {"in_set": set_id, "at": position, **state})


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
