"""A rater's way through a review: two blocks, each followed by an optional workload form."""

import random
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field
from sqlmodel import Session, select

from judgeops.access import Actor
from judgeops.assisted.reviews import Review, Trial, reviews_of
from judgeops.campaigns.standing import standings
from judgeops.errors import InputError
from judgeops.labelling.catalogue import open_catalogue
from judgeops.labelling.offers import Offer, offer_items
from judgeops.labelling.queue import queue_transaction
from judgeops.model.definition import Spec
from judgeops.model.identity import digest
from judgeops.results import Result
from judgeops.store.sets import all_sets
from judgeops.store.tables.assisted import EnrolmentRow, WorkloadRow
from judgeops.workspace import Workspace

ARMS = 4
Scale = Annotated[int, Field(ge=0, le=100)]


class Workload(Spec):
    """The six NASA-TLX scales, unweighted. Higher is worse on each, performance included."""

    mental: Scale
    physical: Scale
    temporal: Scale
    performance: Scale
    effort: Scale
    frustration: Scale


class Step(Result):
    """What a rater does next: label the `items` of a block, or fill in its workload form."""

    task: Literal["label", "workload", "none"]
    block: int = 0
    assisted: bool = False
    items: int = 0


@dataclass(frozen=True)
class _Place:
    review: Review
    arm: int
    step: Step
    trials: dict[int, Trial]


def is_assisted(arm: int, trial: Trial) -> bool:
    return trial.half == arm % 2


def next_step(workspace: Workspace, actor: Actor) -> Step:
    with workspace.db.read() as session:
        place = _place(session, actor.name)
    return place.step if place else Step(task="none")


def begin_block(workspace: Workspace, actor: Actor) -> Step:
    """Enrol the rater if they are new, and hand them their block, in the mode "assisted"."""
    with queue_transaction(workspace) as session:
        open_catalogue(workspace, session, actor.name)
        place = _place(session, actor.name)
        if place is None or place.step.task != "label":
            return place.step if place else Step(task="none")
        review = place.review
        if actor.name not in arms_of(session, review):
            key: dict[str, Any] = {"set_id": review.stored.id, "id": digest(review.id, actor.name)}
            session.add(EnrolmentRow(**key, review=review.id, rater=actor.name, arm=place.arm))
    offers = [
        Offer(
            at, review.design.criterion, *((it.verdict, it.reason) if place.step.assisted else ())
        )
        for at, it in place.trials.items()
    ]
    random.shuffle(offers)
    offer_items(workspace, review.stored.name, actor.name, offers)
    return place.step


def record_workload(workspace: Workspace, actor: Actor, workload: Workload | None) -> None:
    """For the block that the rater has just finished. None skips the form."""
    with queue_transaction(workspace) as session:
        place = _place(session, actor.name)
        if place is None or place.step.task != "workload":
            raise InputError("No workload form is waiting for you.")
        session.add(
            WorkloadRow(
                set_id=place.review.stored.id,
                review=place.review.id,
                rater=actor.name,
                assisted=place.step.assisted,
                scales=workload.model_dump() if workload else {},
            )
        )


def arms_of(session: Session, review: Review) -> dict[str, int]:
    query = select(EnrolmentRow).filter_by(set_id=review.stored.id, review=review.id)
    return {row.rater: row.arm for row in session.exec(query)}


def workloads_of(session: Session, review: Review) -> list[WorkloadRow]:
    query = select(WorkloadRow).filter_by(set_id=review.stored.id, review=review.id)
    return list(session.exec(query))


def _place(session: Session, rater: str) -> _Place | None:
    reviews = (review for stored in all_sets(session) for review in reviews_of(session, stored))
    for review in reviews:
        invited = not review.design.raters or rater in review.design.raters
        if invited and not review.closed and (place := _place_in(session, review, rater)):
            return place
    return None


def _place_in(session: Session, review: Review, rater: str) -> _Place | None:
    """A rater skips the items that they have labelled before: their label is the answer there."""
    arms, stored = arms_of(session, review), review.stored
    # This order balances the halves and the order of the conditions after every second rater.
    arm = arms.get(rater, min((0, 3, 1, 2), key=list(arms.values()).count))
    found = standings(session.connection(), stored.id, stored.definition.criteria, [*review.trials])
    standing = {at: found[at][review.design.criterion] for at in review.trials}
    formed = {row.assisted for row in workloads_of(session, review) if row.rater == rater}
    for block, assisted in enumerate((True, False) if arm < ARMS // 2 else (False, True), start=1):
        own = {at: it for at, it in review.trials.items() if is_assisted(arm, it) == assisted}
        left = {at: it for at, it in own.items() if rater not in standing[at].barred()}
        worked = any(rater in standing[at].of("assisted") for at in own)
        if left or (review.design.workload and worked and assisted not in formed):
            task: Literal["label", "workload"] = "label" if left else "workload"
            step = Step(task=task, block=block, assisted=assisted, items=len(left))
            return _Place(review, arm, step, left)
    return None
