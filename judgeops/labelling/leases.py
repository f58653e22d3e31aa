"""Leases: which items a rater holds, under which handles, and until when."""

import secrets
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, insert, select, update

from judgeops.labelling.queue import LEASES, QUEUE, UPDATE_LEASE
from judgeops.model.definition import SetDefinition

LEASE_SECONDS = 15 * 60
PARTING_SECONDS = 60
"""How long items stay with a rater who has left the page, in case it is only being reloaded."""
NEVER = 1e11

_WITH_ENTRY = select(LEASES, QUEUE.c.wanted, QUEUE.c.closed, QUEUE.c.holdout).outerjoin(
    QUEUE, (QUEUE.c.set_id == LEASES.c.set_id) & (QUEUE.c.position == LEASES.c.position)
)
_OWN = LEASES.c.rater == bindparam("who")
_LIVE = _WITH_ENTRY.where(_OWN, LEASES.c.expires > bindparam("clock"))
_BY_HANDLE = _WITH_ENTRY.where(LEASES.c.handle == bindparam("lease"))
_INSERT = insert(LEASES)
_EXPIRY = update(LEASES).where(
    _OWN, LEASES.c.expires > bindparam("clock"), LEASES.c.expires < NEVER
)


@dataclass(slots=True)
class Lease:
    """A `LeaseRow`, and then what the queue knows of its item, if it was drawn. A lease
    `is_first` when the rater has only now been given the item."""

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
    is_first: bool = False


def expiry(kind: str, clock: float) -> float:
    """An assisted review is one rater's alone, so it can wait for them."""
    return NEVER if kind == "assisted" else clock + LEASE_SECONDS


def live_leases(connection: Connection, rater: str, clock: float) -> dict[str, Lease]:
    """By handle, in the order in which they were given."""
    leases = [Lease(*row) for row in connection.execute(_LIVE, {"who": rater, "clock": clock})]
    return {lease.handle: lease for lease in sorted(leases, key=lambda lease: lease.turn)}


def own_lease(connection: Connection, rater: str, handle: str) -> Lease | None:
    row = connection.execute(_BY_HANDLE, {"lease": handle}).first()
    return Lease(*row) if row and row.rater == rater else None


def answered_leases(connection: Connection, rater: str, skip: int, most: int) -> list[Lease]:
    """A rater's finished items, latest first."""
    query = _WITH_ENTRY.where(_OWN, LEASES.c.answered > 0, LEASES.c.kind.in_(("rating", "known")))
    query = query.order_by(LEASES.c.turn.desc()).offset(skip).limit(most)
    return [Lease(*row) for row in connection.execute(query, {"who": rater})]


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
    asked = {name: definition.criteria[name] for name in criteria}
    terms = {
        "rubrics": {name: criterion.rubric for name, criterion in asked.items()},
        "suggestion": suggestion,
        "turn": time.time_ns(),
        "expires": expiry(kind, clock),
        "answered": None,
    }
    if handle:
        connection.execute(UPDATE_LEASE, {"lease": handle, **terms})
        return Lease(*connection.execute(_BY_HANDLE, {"lease": handle}).one())
    row: dict[str, Any] = {
        "handle": secrets.token_urlsafe(12),
        "set_id": item[0],
        "position": item[1],
        "rater": rater,
        "kind": kind,
        # The lead's explanation of a practice pair names the responses as the lead saw them.
        "order": "ab" if kind == "practice" else secrets.choice(("ab", "ba")),
        **terms,
    }
    connection.execute(_INSERT, row)
    return Lease(**row, is_first=True)


def set_expiry(connection: Connection, rater: str, clock: float, seconds: float) -> None:
    """Renew or shorten all of a rater's live leases."""
    connection.execute(_EXPIRY, {"who": rater, "clock": clock, "expires": clock + seconds})
