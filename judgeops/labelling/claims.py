"""Lease the queue's next items to a rater, and count the work that is left."""

import math
import random
import time
from collections import defaultdict
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, exists, func, select, union

from judgeops.access import Actor
from judgeops.errors import ForbiddenError
from judgeops.holdout.visibility import may_label_holdout
from judgeops.labelling.examples import SettledItem, declared_examples
from judgeops.labelling.leases import IS_RATERS, KINDS, ON_ENTRY, Lease, grant
from judgeops.labelling.messages import HAND, Mode, RaterProgress
from judgeops.labelling.picks import claim_second_ratings
from judgeops.labelling.queue import IS_LIVE, LEASES, QUEUE, STAMPS, end_lease, rater_mark
from judgeops.model.definition import SetDefinition
from judgeops.model.evidence import fields_in_prompts
from judgeops.model.identity import digest
from judgeops.store.database import session_on
from judgeops.store.labels import LABELS
from judgeops.store.sets import SETS, all_sets
from judgeops.store.tables.base import table
from judgeops.store.tables.labelling import HAS_SEATS, ConsentRow
from judgeops.workspace import Workspace

KNOWN_SHARE = 0.1
"""While a rater has unseen known-answer items, about this share of their items are such. Second
ratings are mixed in at the same rate, and fill a hand that the queue cannot."""
_SPARE, _RESERVE_SPARE = 2, 8
"""Loading the nth item ahead must leave n times this many free for other raters: the first up to
`HAND` items, and the second beyond. Those beyond are returned once half as many are free."""

_HAS_CONSENTED = exists().where(table(ConsentRow).c.rater == bindparam("who"))
_REVISIONS = (
    select(SETS.c.id, SETS.c.revision, STAMPS.c.revision, _HAS_CONSENTED)
    .outerjoin(STAMPS, STAMPS.c.set_id == SETS.c.id)
    .where(SETS.c.revision > 0)
)
_IS_RATING = LEASES.c.kind == "rating"
_HOLDERS = select(func.count()).where(ON_ENTRY, _IS_RATING, IS_LIVE).scalar_subquery()
_IS_HELD = exists().where(ON_ENTRY, IS_RATERS, IS_LIVE)
_OLD_HANDLE = select(LEASES.c.handle).where(ON_ENTRY, IS_RATERS, _IS_RATING).scalar_subquery()
_MAY_RATE = QUEUE.c.spent.not_like(bindparam("mark")) & (QUEUE.c.holdout <= bindparam("holdout"))
_FREE = (
    select(QUEUE.c.set_id, QUEUE.c.position, QUEUE.c.needs, _HOLDERS.label("holders"), _OLD_HANDLE)
    .where(HAS_SEATS, _MAY_RATE, QUEUE.c.seats > _HOLDERS, ~_IS_HELD)
    .order_by(QUEUE.c.rank)
    .limit(bindparam("most"))
)
_WORK = select(
    func.count(), func.sum(QUEUE.c.seats), func.count().filter(QUEUE.c.seats <= _HOLDERS, ~_IS_HELD)
).where(HAS_SEATS, _MAY_RATE, ~_IS_HELD.where(~_IS_RATING))
_OTHER_RATERS = select(func.count(LEASES.c.rater.distinct())).where(_IS_RATING, IS_LIVE, ~IS_RATERS)
_DONE = select(func.count()).where(
    IS_RATERS, LEASES.c.answered > 0, LEASES.c.kind.in_(bindparam("kinds", expanding=True))
)


class Catalogue(NamedTuple):
    """What raters' requests need of every set, by its id. `known` gives the criteria of each
    known-answer item, by position, and `again` the requests for second ratings. `edition` changes
    with any rubric or field that raters see."""

    definitions: dict[int, SetDefinition]
    known: dict[int, dict[int, list[str]]]
    again: dict[int, list[SettledItem]]
    edition: str


def open_catalogue(
    workspace: Workspace, connection: Connection, rater: str
) -> tuple[Catalogue, bool]:
    """The cached catalogue, and whether a queue is out of date. Its one query checks consent."""
    rows = connection.execute(_REVISIONS, {"who": rater}).all()
    if not all(consented for *_, consented in rows):
        raise ForbiddenError("Read the guidelines and give your consent before you label.")
    revisions = sorted((set_id, revision) for set_id, revision, _, _ in rows)
    stale = any(revision != checked for _, revision, checked, _ in rows)
    catalogue = workspace.columns.get("catalogue", revisions, lambda: _load_catalogue(connection))
    return catalogue, stale


def _load_catalogue(connection: Connection) -> Catalogue:
    definitions, again = {}, {}
    known: dict[int, dict[int, list[str]]] = {}
    with session_on(connection) as session:
        for stored in all_sets(session):
            definitions[stored.id], known[stored.id] = stored.definition, defaultdict(list)
            for example in declared_examples(session, stored, "known"):
                known[stored.id][example.position].append(example.criterion)
            if requests := declared_examples(session, stored, "again"):
                again[stored.id] = requests
    rubrics = [
        [criterion.rubric for criterion in d.criteria.values()] for d in definitions.values()
    ]
    fields = list(map(fields_in_prompts, definitions.values()))
    return Catalogue(definitions, known, again, digest(rubrics, fields))


def claim_items(
    connection: Connection,
    catalogue: Catalogue,
    actor: Actor,
    held: list[Lease],
    want: int,
    clock: float,
) -> None:
    """Extend `held` to `want` leases, inside the queue's transaction. Items come in their rounds'
    order, so that a half-finished round is still a random sample."""
    if want <= min(len(held), HAND):
        return
    size = max(want, len(held))
    most = size - len(held) + max(_spare(size - 1), _SPARE * HAND)
    free = connection.execute(_FREE, {**_parameters(actor, clock), "most": most}).all()
    fair_share = (len(free) + len(held)) // (1 + _RESERVE_SPARE // 2)
    for lease in held[max(fair_share, HAND) :]:
        if lease.kind == "rating":
            end_lease(connection, lease.handle)
            held.remove(lease)
    for index, (set_id, position, needs, holders, handle) in enumerate(free):
        if len(held) >= want or len(free) - index <= _spare(len(held)):
            break
        criteria = [
            name
            for name, (seats, barred) in needs.items()
            if seats > holders and actor.name not in barred
        ]
        if not criteria:
            continue
        if catalogue.known[set_id] and random.random() < KNOWN_SHARE:
            held += _claim_known(connection, catalogue, set_id, actor.name, clock)
        definition, item = catalogue.definitions[set_id], (set_id, position)
        held.append(grant(connection, definition, item, actor.name, criteria, clock, handle=handle))
    if actor.role == "rater":  # developers and leads can see these items' verdicts
        for set_id, requests in catalogue.again.items():
            room = max(min(want, HAND) - len(held), int(random.random() < KNOWN_SHARE))
            terms = set_id, catalogue.definitions[set_id], requests, actor.name
            held += claim_second_ratings(connection, *terms, room, clock) if room else []


def rater_progress(connection: Connection, actor: Actor, mode: Mode, held: int) -> RaterProgress:
    done = connection.execute(_DONE, {"who": actor.name, "kinds": KINDS[mode]}).scalar_one()
    if mode != "rating":
        return RaterProgress(done=done, left=held, held=0)
    parameters = _parameters(actor, time.time())
    items, seats, with_others = connection.execute(_WORK, parameters).one()
    raters = 1 + connection.execute(_OTHER_RATERS, parameters).scalar_one()
    share = min(items - with_others, math.ceil((seats or 0) / raters))
    return RaterProgress(done=done, left=max(share, held), held=with_others)


def _spare(ahead: int) -> int:
    return ahead * (_SPARE if ahead < HAND else _RESERVE_SPARE)


def _parameters(actor: Actor, clock: float) -> dict[str, Any]:
    mark = f"%{rater_mark(actor.name)}%"
    return {"who": actor.name, "mark": mark, "holdout": may_label_holdout(actor), "clock": clock}


def _claim_known(
    connection: Connection, catalogue: Catalogue, set_id: int, rater: str, clock: float
) -> list[Lease]:
    """One known-answer item that the rater has never had, and that no campaign still needs."""
    known = catalogue.known[set_id]
    labelled, leased, queued = (
        select(rows.c.position).where(rows.c.set_id == set_id, rows.c.position.in_(known))
        for rows in (LABELS, LEASES, QUEUE)
    )
    used = union(
        labelled.filter_by(rater=rater), leased.filter_by(rater=rater), queued.where(HAS_SEATS)
    )
    if not (unused := sorted(known.keys() - set(connection.scalars(used)))):
        return []
    at, definition = random.choice(unused), catalogue.definitions[set_id]
    return [grant(connection, definition, (set_id, at), rater, known[at], clock, kind="known")]
