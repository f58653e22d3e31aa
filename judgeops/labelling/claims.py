"""Fill a rater's hand from the queue, and count the work that is left."""

import random
from typing import Any

from sqlalchemy import Connection, bindparam, exists, func, select

from judgeops.access import Actor
from judgeops.holdout.visibility import may_label_holdout
from judgeops.labelling.catalogue import Catalogue
from judgeops.labelling.leases import Lease, grant
from judgeops.labelling.messages import HAND, RaterProgress
from judgeops.labelling.queue import LEASES, QUEUE, end_lease, rater_mark
from judgeops.store.labels import LABELS
from judgeops.store.tables.labelling import HAS_SEATS

KNOWN_SHARE = 0.1
"""While a rater has unseen known-answer items, about this share of their items are such."""
SPARE = 2
"""Loading the nth item ahead must leave n times this many free for other raters."""
RESERVE_SPARE = 8
"""The same for items beyond the usual hand. They go back once half as many are free."""

_ON_ENTRY = (LEASES.c.set_id == QUEUE.c.set_id) & (LEASES.c.position == QUEUE.c.position)
_IS_LIVE = LEASES.c.expires > bindparam("clock")
_IS_OWN = LEASES.c.rater == bindparam("who")
_IS_RATING = LEASES.c.kind == "rating"
_HOLDERS = select(func.count()).where(_ON_ENTRY, _IS_RATING, _IS_LIVE).scalar_subquery()
_IN_HAND = exists().where(_ON_ENTRY, _IS_OWN, _IS_LIVE)
_SUITS = (
    HAS_SEATS,
    QUEUE.c.spent.not_like(bindparam("mark")),
    QUEUE.c.holdout <= bindparam("holdout"),
)
_FREE = (
    select(
        QUEUE.c.set_id,
        QUEUE.c.position,
        QUEUE.c.needs,
        _HOLDERS.label("holders"),
        select(LEASES.c.handle).where(_ON_ENTRY, _IS_OWN, _IS_RATING).scalar_subquery(),
    )
    .where(*_SUITS, QUEUE.c.seats > _HOLDERS, ~_IN_HAND)
    .order_by(QUEUE.c.rank)
    .limit(bindparam("most"))
)
_WORK = select(
    func.count(), func.sum(QUEUE.c.seats), func.count().filter(QUEUE.c.seats <= _HOLDERS, ~_IN_HAND)
).where(*_SUITS, ~_IN_HAND.where(~_IS_RATING))
_DONE = select(func.count()).where(
    _IS_OWN, LEASES.c.answered > 0, LEASES.c.kind.in_(("rating", "known"))
)
_AT_WORK = select(func.count(LEASES.c.rater.distinct())).where(_IS_RATING, _IS_LIVE, ~_IS_OWN)


def fill_hand(
    connection: Connection,
    catalogue: Catalogue,
    actor: Actor,
    hand: list[Lease],
    want: int,
    clock: float,
) -> None:
    """Call this inside the queue's transaction. Items come in their rounds' order, so that a
    half-finished round is still a random sample."""
    if want <= min(len(hand), HAND):
        return
    size = max(want, len(hand))
    most = size - len(hand) + max(_spare(size - 1), SPARE * HAND)
    free = connection.execute(_FREE, {**_seeker(actor, clock), "most": most}).all()
    _give_back(connection, hand, len(free))
    for index, (set_id, position, needs, holders, handle) in enumerate(free):
        if len(hand) >= want or len(free) - index <= _spare(len(hand)):
            break
        criteria = [
            name
            for name, (seats, barred) in needs.items()
            if seats > holders and actor.name not in barred
        ]
        if not criteria:
            continue
        definition = catalogue.definitions[set_id]
        if catalogue.known[set_id] and random.random() < KNOWN_SHARE:
            hand += _claim_known(connection, catalogue, set_id, actor.name, clock)
        item = (set_id, position)
        hand.append(grant(connection, definition, item, actor.name, criteria, clock, handle=handle))


def _spare(ahead: int) -> int:
    return ahead * (SPARE if ahead < HAND else RESERVE_SPARE)


def _give_back(connection: Connection, hand: list[Lease], free: int) -> None:
    keep = max((free + len(hand)) // (1 + RESERVE_SPARE // 2), HAND)
    for lease in hand[keep:]:
        if lease.kind == "rating":
            end_lease(connection, lease.handle)
            hand.remove(lease)


def progress_of(connection: Connection, actor: Actor, held: int, clock: float) -> RaterProgress:
    seeker = _seeker(actor, clock)
    items, seats, with_others = connection.execute(_WORK, seeker).one()
    raters = 1 + connection.execute(_AT_WORK, seeker).scalar_one()
    share = min(items - with_others, -(-(seats or 0) // raters))
    done = connection.execute(_DONE, seeker).scalar_one()
    return RaterProgress(done=done, left=max(share, held), held=with_others)


def _seeker(actor: Actor, clock: float) -> dict[str, Any]:
    mark = f"%{rater_mark(actor.name)}%"
    return {"who": actor.name, "mark": mark, "holdout": may_label_holdout(actor), "clock": clock}


def _claim_known(
    connection: Connection, catalogue: Catalogue, set_id: int, rater: str, clock: float
) -> list[Lease]:
    """One known-answer item that the rater has never met, and that no campaign still needs."""
    known = catalogue.known[set_id]

    def among(rows: Any, *conditions: Any) -> Any:
        query = select(rows.c.position).where(rows.c.set_id == set_id, rows.c.position.in_(known))
        return query.where(*conditions)

    met = among(LABELS, LABELS.c.rater == rater).union(
        among(LEASES, LEASES.c.rater == rater), among(QUEUE, HAS_SEATS)
    )
    if not (fresh := sorted(known.keys() - set(connection.scalars(met)))):
        return []
    position, definition = random.choice(fresh), catalogue.definitions[set_id]
    item = (set_id, position)
    return [grant(connection, definition, item, rater, known[position], clock, kind="known")]
