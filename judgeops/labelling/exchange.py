"""A rater's one request: hand in labels and take the next items, in one short transaction."""

import time
from dataclasses import dataclass, field

from sqlmodel import Session

from judgeops.access import Actor
from judgeops.campaigns.standing import history_at
from judgeops.errors import InputError
from judgeops.holdout.visibility import may_label_holdout
from judgeops.labelling.cards import Render, as_written, card_of, item_at
from judgeops.labelling.catalogue import Catalogue, open_catalogue
from judgeops.labelling.claims import fill_hand, progress_of
from judgeops.labelling.leases import (
    LEASE_SECONDS,
    PARTING_SECONDS,
    Lease,
    live_leases,
    own_lease,
    set_expiry,
)
from judgeops.labelling.messages import Exchange, Feedback, Hand, RaterProgress, Remark
from judgeops.labelling.offers import offer_progress
from judgeops.labelling.practice import feedback_on
from judgeops.labelling.queue import queue_transaction
from judgeops.labelling.refreshing import refresh_queues
from judgeops.labelling.remarks import latest_labels, stored_remark
from judgeops.labelling.submissions import store_submission
from judgeops.model.records import Item, batches, item_size
from judgeops.workspace import Workspace

_KINDS = {"rating": ("rating", "known"), "practice": ("practice",), "assisted": ("assisted",)}


@dataclass(slots=True)
class _Turn:
    """What one transaction did. Cards are rendered from it once the lock is free."""

    catalogue: Catalogue
    saved: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    feedback: dict[str, list[Feedback]] = field(default_factory=dict)
    hand: list[Lease] = field(default_factory=list)
    new: list[tuple[Lease, Item]] = field(default_factory=list)
    remarks: dict[str, Remark] = field(default_factory=dict)
    progress: RaterProgress | None = None


def exchange(
    workspace: Workspace, actor: Actor, request: Exchange, render: Render = as_written
) -> Hand:
    """The labels in `Hand.saved` are durable by the time this returns."""
    with queue_transaction(workspace) as session:
        catalogue, stale = open_catalogue(workspace, session, actor.name)
        turn = None if stale else _take_turn(session, catalogue, actor, request)
    if turn is None:
        refresh_queues(workspace)
        with queue_transaction(workspace) as session:
            catalogue, _ = open_catalogue(workspace, session, actor.name)
            turn = _take_turn(session, catalogue, actor, request)
    if request.mode == "rating" and (request.progress or not turn.hand):
        with workspace.db.read() as session:  # outside the lock, as it counts the whole queue
            turn.progress = progress_of(session.connection(), actor, len(turn.hand), time.time())
    waiting = turn.progress is not None and turn.progress.held + turn.progress.left > 0
    return Hand(
        saved=turn.saved,
        refused=turn.refused,
        hand=[lease.handle for lease in turn.hand],
        cards=[
            card_of(lease, item, turn.catalogue.definitions[lease.set_id], render)
            for lease, item in turn.new
        ],
        remarks=turn.remarks,
        edition=turn.catalogue.edition,
        state="working" if turn.hand else "held" if waiting else "finished",
        feedback=turn.feedback,
        progress=turn.progress,
    )


def leave(workspace: Workspace, actor: Actor) -> None:
    """Let other raters have this one's items soon, unless the page comes back."""
    with queue_transaction(workspace) as session:
        set_expiry(session.connection(), actor.name, time.time(), PARTING_SECONDS)


def _take_turn(session: Session, catalogue: Catalogue, actor: Actor, request: Exchange) -> _Turn:
    connection, clock, turn = session.connection(), time.time(), _Turn(catalogue)
    leases = live_leases(connection, actor.name, clock)
    if not _store_all(session, turn, actor, request, leases, clock):
        leases = live_leases(connection, actor.name, clock)
    turn.hand = [
        lease
        for lease in leases.values()
        if lease.expires > clock
        and lease.kind in _KINDS[request.mode]
        and (may_label_holdout(actor) or not lease.holdout)
    ]
    if any(lease.expires < clock + LEASE_SECONDS * 2 / 3 for lease in turn.hand):
        set_expiry(connection, actor.name, clock, LEASE_SECONDS)
    # A lease that is given afresh may ask other questions than the card that the rater has.
    unchanged = request.edition in (None, catalogue.edition)
    have = {lease.handle for lease in turn.hand if unchanged}.intersection(request.have)
    if request.mode == "rating":
        fill_hand(connection, catalogue, actor, turn.hand, request.want, clock)
    else:
        turn.progress = offer_progress(connection, actor.name, request.mode, len(turn.hand))
    unsent = (
        (lease, item_at(connection, lease.set_id, lease.position))
        for lease in turn.hand[: request.want]
        if lease.handle not in have
    )
    turn.new = next(batches(unsent, lambda card: item_size(card[1])), [])
    for lease, _ in turn.new:
        if not lease.is_first:
            history = history_at(connection, lease.set_id, lease.position)
            if labels := latest_labels(history, lease, lease.rubrics):
                turn.remarks[lease.handle] = stored_remark(labels.values())
    return turn


def _store_all(
    session: Session,
    turn: _Turn,
    actor: Actor,
    request: Exchange,
    leases: dict[str, Lease],
    clock: float,
) -> bool:
    """Store the submissions in order. Returns whether `leases` still shows what is live."""
    connection, current = session.connection(), True
    for submission in request.submissions:
        lease = leases.get(submission.handle) if current else None
        current = lease is not None and bool(submission.answers)
        lease = lease or own_lease(connection, actor.name, submission.handle)
        if lease is None:
            turn.refused[submission.uid] = "The server has no such item for you."
            continue
        try:
            definition = turn.catalogue.definitions[lease.set_id]
            store_submission(connection, definition, lease, submission, clock)
        except InputError as error:
            turn.refused[submission.uid] = str(error)
            continue
        turn.saved.append(submission.uid)
        if lease.kind == "practice" and submission.answers:
            turn.feedback[lease.handle] = feedback_on(session, lease)
    return current
