"""A rater's requests: submit labels and fetch items in one short transaction, go back, or leave."""

import time
from dataclasses import dataclass, field

from sqlalchemy import Connection
from sqlmodel import Session

from judgeops.access import Actor
from judgeops.campaigns.item_labels import current_labels
from judgeops.errors import InputError
from judgeops.holdout.visibility import may_label_holdout
from judgeops.labelling import leases
from judgeops.labelling.cards import Render, as_written, card_of, item_at
from judgeops.labelling.claims import Catalogue, claim_items, open_catalogue, rater_progress
from judgeops.labelling.examples import practice_feedback
from judgeops.labelling.leases import KINDS, LEASE_SECONDS, Lease
from judgeops.labelling.messages import Card, Choice, Exchange, Feedback, Hand, Mode, StoredRemark
from judgeops.labelling.questions import Questions, questions_of
from judgeops.labelling.queue import queue_connection, refresh_queues
from judgeops.labelling.submissions import latest_labels, store_submission, stored_remark
from judgeops.model.erased import ERASED
from judgeops.model.marks import Mark
from judgeops.model.records import Item, batches, item_size
from judgeops.results import Result, optional
from judgeops.store.database import session_on
from judgeops.store.rounds import round_infos
from judgeops.store.tables.labelling import FIRST_REFERRED
from judgeops.workspace import Workspace


class EarlierItem(Result):
    """`choices` are by criterion, and null for "cannot tell"."""

    card: Card
    choices: dict[str, Choice | None]
    note: str
    flagged: bool
    seconds: float
    flagged_checks: list[str] | None = optional()
    marks: list[Mark] | None = optional()


class Earlier(Result):
    """Latest first."""

    items: list[EarlierItem]


@dataclass(slots=True)
class _Outcome:
    """What one transaction did. Cards are rendered from it once the lock is free."""

    saved: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    feedback: dict[str, list[Feedback]] = field(default_factory=dict)
    held: list[Lease] = field(default_factory=list)
    to_send: list[tuple[Questions, Item]] = field(default_factory=list)
    remarks: dict[str, StoredRemark] = field(default_factory=dict)


def exchange(
    workspace: Workspace, actor: Actor, request: Exchange, render: Render = as_written
) -> Hand:
    """The labels in `Hand.saved` are durable by the time this returns."""
    for refreshed in (False, True):
        with queue_connection(workspace) as connection:
            catalogue, stale = open_catalogue(workspace, connection, actor.name)
            if refreshed or not stale:
                outcome = _submit_and_fetch(connection, catalogue, actor, request)
                break
        refresh_queues(workspace)
    progress = stopped_early = None
    if request.progress or request.mode != "rating" or not outcome.held:
        with workspace.db.read() as session:  # outside the lock, as it counts the whole queue
            progress = rater_progress(session.connection(), actor, request.mode, len(outcome.held))
            if request.mode == "rating" and not outcome.held:
                stopped_early = _stopped_early(session, actor)
    work_remains = progress is not None and progress.held + progress.left > 0
    return Hand(
        saved=outcome.saved,
        refused=outcome.refused,
        hand=[lease.handle for lease in outcome.held],
        cards=[
            card_of(lease, item, catalogue.definitions[lease.set_id], criteria, render)
            for (lease, criteria, _), item in outcome.to_send
        ],
        remarks=outcome.remarks,
        edition=catalogue.edition,
        state="working" if outcome.held else ("held" if work_remains else "finished"),
        feedback=outcome.feedback,
        progress=progress,
        stopped_early=stopped_early,
    )


def _stopped_early(session: Session, actor: Actor) -> bool:
    """Whether the latest round has stopped in the set whose holdout the rater last labelled."""
    latest = leases.answered_leases(session.connection(), actor.name, skip=0, most=1)
    if not (latest and latest[0].holdout and may_label_holdout(actor)):
        return False
    is_drawn = latest[0].position < FIRST_REFERRED
    return is_drawn and round_infos(session, latest[0].set_id)[-1].stop is not None


def _submit_and_fetch(
    connection: Connection, catalogue: Catalogue, actor: Actor, request: Exchange
) -> _Outcome:
    clock, outcome = time.time(), _Outcome()
    live = leases.live_leases(connection, actor.name, clock)
    # An answer on a live lease changes no other lease. Anything else may, so they are read again.
    up_to_date = True
    for submission in request.submissions:
        lease = live.get(submission.handle) if up_to_date else None
        up_to_date = lease is not None and bool(submission.answers)
        lease = lease or leases.find_lease(connection, actor.name, submission.handle)
        try:
            if lease is None:
                raise InputError("The server has no such item for you.")
            definition = catalogue.definitions[lease.set_id]
            store_submission(connection, definition, lease, submission, clock)
        except InputError as error:
            outcome.refused[submission.uid] = str(error)
            continue
        outcome.saved.append(submission.uid)
        if lease.kind == "practice" and submission.answers:
            with session_on(connection) as session:
                outcome.feedback[lease.handle] = practice_feedback(session, lease)
    if not up_to_date:
        live = leases.live_leases(connection, actor.name, clock)

    outcome.held = held = [
        lease
        for lease in live.values()
        if lease.expires > clock
        and lease.kind in KINDS[request.mode]
        and (may_label_holdout(actor) or not lease.holdout)
    ]
    if any(lease.expires < clock + LEASE_SECONDS * 2 / 3 for lease in held):
        leases.set_expiry(connection, actor.name, clock, LEASE_SECONDS)
    # A lease that is granted again may ask other questions than the card that the rater has.
    same_edition = request.edition in (None, catalogue.edition)
    have = {lease.handle for lease in held}.intersection(request.have) if same_edition else ()
    if request.mode == "rating":
        claim_items(connection, catalogue, actor, held, request.want, clock)
    unsent = (
        (
            questions_of(connection, catalogue.definitions[lease.set_id], lease),
            item_at(connection, lease.set_id, lease.position),
        )
        for lease in held[: request.want]
        if lease.handle not in have
    )
    outcome.to_send = next(batches(unsent, lambda card: item_size(card[1])), [])
    for questions, _ in outcome.to_send:
        if not (lease := questions.lease).is_new:
            history = questions.history(connection)
            if labels := latest_labels(history, lease, lease.rubrics):
                outcome.remarks[lease.handle] = stored_remark(questions, labels)
    return outcome


def leave(workspace: Workspace, actor: Actor) -> None:
    """Return the rater's items to the queue in a minute, unless the page is only being reloaded."""
    with queue_connection(workspace) as connection:
        leases.set_expiry(connection, actor.name, time.time(), seconds=60)


def earlier_items(
    workspace: Workspace,
    actor: Actor,
    skip: int = 0,
    most: int = 10,
    render: Render = as_written,
    mode: Mode = "rating",
) -> Earlier:
    """A rater's own earlier answers, to go back to from any device. In a review, only those of the
    present block, since the other was labelled under another condition."""
    items = []
    with workspace.db.read() as session:
        connection = session.connection()
        catalogue, _ = open_catalogue(workspace, connection, actor.name)
        if mode == "assisted":
            answered = leases.answered_in_block(connection, actor.name)[skip : skip + most]
        else:
            answered = leases.answered_leases(connection, actor.name, skip, most)
        for lease in answered:
            if lease.holdout and not may_label_holdout(actor):
                continue
            definition = catalogue.definitions[lease.set_id]
            questions = questions_of(connection, definition, lease)
            history, choices, seconds = questions.history(connection), {}, 0.0
            for name, labels in current_labels(history, questions.criteria).items():
                label = (labels.of("surplus") | labels.of(lease.kind)).get(actor.name)
                if label and name in lease.rubrics:
                    value, scale = label.value, labels.scale
                    choices[name] = None if value is None else scale.choice_of(value, lease.order)
                    seconds += label.seconds or 0
            item = item_at(connection, lease.set_id, lease.position)
            if item.output == ERASED:
                continue
            card = card_of(lease, item, definition, questions.criteria, render)
            latest = latest_labels(history, lease, lease.rubrics)
            remark = stored_remark(questions, latest).model_dump()
            items.append(EarlierItem(card=card, choices=choices, seconds=seconds, **remark))
    return Earlier(items=items)
