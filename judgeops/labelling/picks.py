"""Tune items picked from a judge's errors: as examples for its prompt, or to be rated again.

A second rating is stored as a label of the kind "picked", which enters no reference label, estimate
or measure of agreement. Looking again only where the judge disagrees can only ever move labels its
way, which is the bias of discrepant analysis.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, get_args

from sqlalchemy import Connection, select
from sqlmodel import Session

from judgeops.access import Actor
from judgeops.campaigns.item_labels import CriterionLabels, history_at, labels_by_item
from judgeops.errors import InputError, NotFoundError, quoted
from judgeops.labelling.examples import (
    SettledItem,
    declared_examples,
    record_example,
    valid_examples,
)
from judgeops.labelling.leases import Lease, grant
from judgeops.labelling.queue import LEASES, QUEUE, queue_transaction
from judgeops.model.definition import SetDefinition
from judgeops.results import Result
from judgeops.sets.opening import open_pool, stored_set
from judgeops.store.sets import StoredSet, all_sets, get_set, require_same_positions
from judgeops.store.tables.labelling import HAS_SEATS
from judgeops.workspace import Workspace

Pick = Literal["judge", "again"]
_FINDINGS: dict[tuple[Pick, bool], str] = {
    ("judge", False): "is now an example, which a judge's prompt gets when the judge is improved",
    ("judge", True): "is no longer an example. Judges that already have it keep it",
    ("again", False): "will go to a rater who has not seen it. Their answer changes no figure",
    ("again", True): "no longer waits for a rater",
}


class Picked(Result):
    set: str
    item_id: str
    criterion: str
    finding: str


def pick_item(
    workspace: Workspace,
    actor: Actor,
    name: str,
    item_id: str,
    use: Pick,
    criterion: str | None = None,
    *,
    undo: bool = False,
) -> Picked:
    """Harmless to repeat. A holdout item is treated as one that does not exist."""
    actor.require("developer", "pick an item")
    pool = open_pool(workspace, name)
    criterion = pool.definition.criterion_name(criterion)
    position = pool.positions([item_id]).get(item_id)
    if position is None or pool.holdout[position]:
        raise NotFoundError("The tune split has no item with this id.")
    with queue_transaction(workspace) as session:
        stored = get_set(session, name)
        require_same_positions(session, stored.id, pool.undos)
        items = labels_by_item(
            session.connection(), stored.id, pool.definition.criteria, [position]
        )
        labels = items[position][criterion]
        if not undo and labels.reference is None:
            raise InputError(f"The item {quoted(item_id)} has no settled label on {criterion}.")
        if not undo and use == "again":
            _check_second_rating(session, stored, position, labels)
        value = None if undo else labels.reference
        record_example(session, actor, stored.id, use, (item_id, criterion), value)
    finding = f"The item {item_id} {_FINDINGS[use, undo]}."
    return Picked(set=name, item_id=item_id, criterion=criterion, finding=finding)


def _check_second_rating(
    session: Session, stored: StoredSet, position: int, labels: CriterionLabels
) -> None:
    if labels.of("picked"):
        raise InputError("This item has been rated again already.")
    if any(it.position == position for it in valid_examples(session, stored, "precedent")):
        raise InputError("Raters can read this item's ruling as a precedent, so none is blind.")


def picks_of(workspace: Workspace, name: str) -> dict[tuple[str, str], list[Pick]]:
    """By item id and criterion."""
    stored, picks = stored_set(workspace, name), defaultdict(list)
    with workspace.db.read() as session:
        for use in get_args(Pick):
            for example in valid_examples(session, stored, use):
                picks[example.item_id, example.criterion].append(use)
    return picks


def sets_with_requests(workspace: Workspace) -> list[StoredSet]:
    """The sets in which an item waits for a second rating."""
    with workspace.db.read() as session:
        requests = ((it, declared_examples(session, it, "again")) for it in all_sets(session))
        connection = session.connection()
        return [it for it, asked in requests if _waiting(connection, it.id, it.definition, asked)]


def _waiting(
    connection: Connection, set_id: int, definition: SetDefinition, requests: Sequence[SettledItem]
) -> list[SettledItem]:
    """Those that lack their second rating, and whose label is still the one that was doubted."""
    items = labels_by_item(connection, set_id, definition.criteria, {r.position for r in requests})
    labelled = ((request, items[request.position][request.criterion]) for request in requests)
    return [
        it for it, labels in labelled if labels.reference == it.value and not labels.of("picked")
    ]


def claim_second_ratings(
    connection: Connection,
    set_id: int,
    definition: SetDefinition,
    requests: Sequence[SettledItem],
    rater: str,
    most: int,
    clock: float,
) -> list[Lease]:
    """Lease items that the rater has never had. One that a campaign still needs must wait, or the
    judge's verdict would decide who is left to rate it there."""
    waiting = _waiting(connection, set_id, definition, requests)
    random.shuffle(waiting)
    granted: list[Lease] = []
    for position in dict.fromkeys(request.position for request in waiting):
        if len(granted) >= most:
            break
        item = {"set_id": set_id, "position": position}
        leases = connection.execute(select(LEASES).filter_by(**item)).all()
        own = {lease.kind: lease.handle for lease in leases if lease.rater == rater}
        history = history_at(connection, set_id, position)
        if not (
            any(lease.kind == "picked" and lease.expires > clock for lease in leases)
            or own.keys() - {"picked", "rating"}
            or any(label.rater == rater and label.kind != "picked" for label in history)
            or connection.execute(select(QUEUE).filter_by(**item).where(HAS_SEATS)).first()
        ):
            criteria = [request.criterion for request in waiting if request.position == position]
            terms = definition, (set_id, position), rater, criteria, clock
            granted.append(grant(connection, *terms, kind="picked", handle=own.get("picked")))
    return granted
