"""Leases: which items a rater holds, under which handles, and until when."""

import secrets
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, bindparam, insert, select, update

from judgeops.labelling.queue import (
    IS_LIVE,
    LEASES,
    QUEUE,
    UPDATE_LEASE,
    end_lease,
    queue_transaction,
)
from judgeops.model.definition import SetDefinition
from judgeops.store.sets import StoredSet, require_same_positions
from judgeops.workspace import Workspace

LEASE_SECONDS = 15 * 60
_NEVER = 1e11

ON_ENTRY = (LEASES.c.set_id == QUEUE.c.set_id) & (LEASES.c.position == QUEUE.c.position)
IS_RATERS = LEASES.c.rater == bindparam("who")
KINDS = {
    "rating": ("rating", "known", "picked"),
    "practice": ("practice",),
    "assisted": ("assisted",),
}
"""The kinds of lease that each mode serves."""
_LEASES = select(LEASES, QUEUE.c.wanted, QUEUE.c.closed, QUEUE.c.holdout).outerjoin(QUEUE, ON_ENTRY)
_LIVE = _LEASES.where(IS_RATERS, IS_LIVE)
_BY_HANDLE = _LEASES.where(LEASES.c.handle == bindparam("lease"))
_INSERT = insert(LEASES)
_SET_EXPIRY = update(LEASES).where(IS_RATERS, IS_LIVE, LEASES.c.expires < _NEVER)


@dataclass(slots=True)
class Lease:
    """A `LeaseRow`, and then its item's queue entry, if it was drawn. A lease `is_new` when the
    rater has only now been given the item."""

    handle: str
    set_id: int
    position: int
    rater: str
    kind: str
    order: str | None
    rubrics: dict[str, str]
    suggestion: dict[str, Any] | None
    turn: int
    expires: float
    answered: float | None
    wanted: dict[str, int] | None = None
    closed: bool | None = None
    holdout: bool | None = None
    is_new: bool = False


class Offer(NamedTuple):
    """An item for one rater, outside any round, whose label never enters an estimate.
    `suggestion` is a value of the scale to show with its `reason`, or None to show nothing."""

    position: int
    criterion: str
    suggestion: str | None = None
    reason: str = ""


def expiry(kind: str, clock: float) -> float:
    """An assisted review's item never expires, since no other rater waits for it."""
    return _NEVER if kind == "assisted" else clock + LEASE_SECONDS


def set_expiry(connection: Connection, rater: str, clock: float, seconds: float) -> None:
    """Renew or shorten all of a rater's live leases."""
    connection.execute(_SET_EXPIRY, {"who": rater, "clock": clock, "expires": clock + seconds})


def live_leases(connection: Connection, rater: str, clock: float) -> dict[str, Lease]:
    """By handle, in the order in which they were granted."""
    leases = [Lease(*row) for row in connection.execute(_LIVE, {"who": rater, "clock": clock})]
    return {lease.handle: lease for lease in sorted(leases, key=lambda lease: lease.turn)}


def find_lease(connection: Connection, rater: str, handle: str) -> Lease | None:
    row = connection.execute(_BY_HANDLE, {"lease": handle}).first()
    return Lease(*row) if row and row.rater == rater else None


def answered_leases(connection: Connection, rater: str, skip: int, most: int) -> list[Lease]:
    """A rater's finished items, latest first."""
    query = _LEASES.where(IS_RATERS, LEASES.c.answered > 0, LEASES.c.kind.in_(KINDS["rating"]))
    query = query.order_by(LEASES.c.turn.desc()).offset(skip).limit(most)
    return [Lease(*row) for row in connection.execute(query, {"who": rater})]


def answered_in_block(connection: Connection, rater: str) -> list[Lease]:
    """The finished items of a rater's latest block of an assisted review, latest first."""
    query = _LEASES.where(IS_RATERS, LEASES.c.kind == "assisted").order_by(LEASES.c.turn.desc())
    offered = (Lease(*row) for row in connection.execute(query, {"who": rater}).all())
    for _, block in groupby(offered, lambda lease: (lease.set_id, lease.suggestion is None)):
        return [lease for lease in block if lease.answered]
    return []


def grant(
    connection: Connection,
    definition: SetDefinition,
    item: tuple[int, int],
    rater: str,
    criteria: Iterable[str],
    clock: float,
    *,
    kind: str = "rating",
    handle: str | None = None,
    suggestion: Mapping[str, Any] | None = None,
) -> Lease:
    """Lease an item, given by set and position. An earlier lease's `handle` is used again, so
    that a browser which still shows the item finds it unchanged."""
    only = next(iter(definition.criteria.values()))  # of which a check's key asks
    row: dict[str, Any] = {
        "rubrics": {name: definition.criteria.get(name, only).rubric for name in criteria},
        "suggestion": suggestion,
        "turn": time.time_ns(),
        "expires": expiry(kind, clock),
        "answered": None,
    }
    if handle:
        connection.execute(UPDATE_LEASE, {"lease": handle, **row})
        return Lease(*connection.execute(_BY_HANDLE, {"lease": handle}).one())
    row |= {"set_id": item[0], "position": item[1], "rater": rater, "kind": kind}
    row["handle"] = secrets.token_urlsafe(12)
    # The lead's explanation of a practice pair names the responses as the lead saw them.
    row["order"] = "ab" if kind == "practice" else secrets.choice(("ab", "ba"))
    connection.execute(_INSERT, row)
    return Lease(**row, is_new=True)


def offer_items(
    workspace: Workspace,
    stored: StoredSet,
    rater: str,
    offers: Iterable[Offer],
    kind: Literal["practice", "assisted"] = "assisted",
) -> None:
    """The rater gets the items in this order, each once, and is no longer asked to rate them.
    The caller checks who may offer what, and reads `stored` before the offers' positions."""
    with queue_transaction(workspace) as session:
        require_same_positions(session, stored.id, stored.undos)
        connection = session.connection()
        rows = connection.execute(select(LEASES).filter_by(set_id=stored.id, rater=rater)).all()
        handles = {(row.position, row.kind): row.handle for row in rows}
        answered = {row.position for row in rows if row.kind == kind and row.answered}
        for position, criterion, value, reason in offers:
            if position in answered:
                continue
            if handle := handles.get((position, "rating")):
                end_lease(connection, handle)
            handles[position, kind] = grant(
                connection,
                stored.definition,
                (stored.id, position),
                rater,
                [criterion],
                time.time(),
                kind=kind,
                handle=handles.get((position, kind)),
                suggestion=None if value is None else {"value": value, "reason": reason},
            ).handle
