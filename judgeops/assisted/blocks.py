"""A rater's two blocks of a review, one with the verdicts in view, and their workload forms."""

import random
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field
from sqlmodel import Session, select

from judgeops.access import Actor
from judgeops.assisted.reviews import Review, ReviewItem, reviews_of
from judgeops.campaigns.item_labels import CriterionLabels, labels_by_item
from judgeops.errors import InputError
from judgeops.labelling.claims import open_catalogue
from judgeops.labelling.leases import Offer, offer_items
from judgeops.labelling.queue import queue_transaction
from judgeops.model.identity import digest
from judgeops.model.spec import Spec
from judgeops.results import Result
from judgeops.store.erasure.erased import erased_positions
from judgeops.store.sets import all_sets
from judgeops.store.tables.labelling import EnrolmentRow, WorkloadRow
from judgeops.workspace import Workspace

TlxRating = Annotated[int, Field(ge=0, le=100)]


class Workload(Spec):
    """The six NASA-TLX scales, unweighted. Higher is worse on each, performance included."""

    mental: TlxRating
    physical: TlxRating
    temporal: TlxRating
    performance: TlxRating
    effort: TlxRating
    frustration: TlxRating


class Step(Result):
    """What a rater does next: label the `items` of a block, or fill in its workload form."""

    task: Literal["label", "workload", "none"]
    block: int = 0
    assisted: bool = False
    items: int = 0


@dataclass(frozen=True)
class _Progress:
    """A rater's next `step` in a review, and the items that are `left` in their block."""

    review: Review
    arm: int
    step: Step
    left: dict[int, ReviewItem]


def is_assisted(arm: int, item: ReviewItem) -> bool:
    """Even arms see the verdicts of half 0, and odd arms of half 1. Arms 0 and 1 see them first."""
    return item.half == arm % 2


def next_step(workspace: Workspace, actor: Actor) -> Step:
    with workspace.db.read() as session:
        progress = _progress(session, actor.name)
    return progress.step if progress else Step(task="none")


def begin_block(workspace: Workspace, actor: Actor) -> Step:
    """Enrol the rater if they are new, and offer them their block, in the mode "assisted"."""
    with queue_transaction(workspace) as session:
        open_catalogue(workspace, session.connection(), actor.name)
        progress = _progress(session, actor.name)
        if progress is None or progress.step.task != "label":
            return progress.step if progress else Step(task="none")
        review, criterion = progress.review, progress.review.design.criterion
        if actor.name not in arms_of(session, review):
            key: dict[str, Any] = {"set_id": review.stored.id, "id": digest(review.id, actor.name)}
            session.add(EnrolmentRow(**key, review=review.id, rater=actor.name, arm=progress.arm))
    if progress.step.assisted:
        offers = [Offer(at, criterion, it.verdict, it.reason) for at, it in progress.left.items()]
    else:
        offers = [Offer(position, criterion) for position in progress.left]
    random.shuffle(offers)
    offer_items(workspace, review.stored, actor.name, offers)
    return progress.step


def record_workload(workspace: Workspace, actor: Actor, workload: Workload | None) -> None:
    """For the block that the rater has just finished. None skips the form."""
    with queue_transaction(workspace) as session:
        progress = _progress(session, actor.name)
        if progress is None or progress.step.task != "workload":
            raise InputError("No workload form is waiting for you.")
        session.add(
            WorkloadRow(
                set_id=progress.review.stored.id,
                review=progress.review.id,
                rater=actor.name,
                assisted=progress.step.assisted,
                scales=workload.model_dump() if workload else {},
            )
        )


def arms_of(session: Session, review: Review) -> dict[str, int]:
    query = select(EnrolmentRow).filter_by(set_id=review.stored.id, review=review.id)
    return {row.rater: row.arm for row in session.exec(query)}


def workloads_of(session: Session, review: Review) -> list[WorkloadRow]:
    query = select(WorkloadRow).filter_by(set_id=review.stored.id, review=review.id)
    return list(session.exec(query))


def labels_of(session: Session, review: Review) -> dict[int, CriterionLabels]:
    stored, positions = review.stored, list(review.items)
    labels = labels_by_item(session.connection(), stored.id, stored.definition.criteria, positions)
    return {position: labels[position][review.design.criterion] for position in positions}


def _progress(session: Session, rater: str) -> _Progress | None:
    """In the first open review with work for the rater. They skip the items that they have
    labelled before, since their own label is part of the reference there."""
    for review in (r for stored in all_sets(session) for r in reviews_of(session, stored)):
        if review.closed or (review.design.raters and rater not in review.design.raters):
            continue
        arms, labels = arms_of(session, review), labels_of(session, review)
        # This order balances the halves and the order of the conditions after every second rater.
        arm = arms.get(rater, min((0, 3, 1, 2), key=list(arms.values()).count))
        forms = {row.assisted for row in workloads_of(session, review) if row.rater == rater}
        erased = erased_positions(session.connection(), review.stored.id)
        for block, assisted in enumerate((True, False) if arm < 2 else (False, True), start=1):
            half = [at for at, item in review.items.items() if is_assisted(arm, item) == assisted]
            unseen = (at for at in half if rater not in labels[at].barred())
            left = {at: review.items[at] for at in unseen if at not in erased}
            answered = any(rater in labels[at].of("assisted") for at in half)
            if left or (review.design.workload and answered and assisted not in forms):
                task: Literal["label", "workload"] = "label" if left else "workload"
                step = Step(task=task, block=block, assisted=assisted, items=len(left))
                return _Progress(review, arm, step, left)
    return None
