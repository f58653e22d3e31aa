"""Open and close assisted reviews.

A review takes tune items whose reference label is settled, and splits them in two halves. Each
rater labels one half with the judge's verdict in view and the other without.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from sqlalchemy import update
from sqlmodel import Session, col, select

from judgeops.access import Actor
from judgeops.calibration.estimates import estimate
from judgeops.campaigns.closing import closed_campaigns, record_closed
from judgeops.errors import InputError, NotFoundError, quoted, shortened
from judgeops.labelling.examples import USES, declared_examples, spoilers
from judgeops.labelling.queue import LEASES, queue_transaction
from judgeops.labelling.refreshing import refresh_queues
from judgeops.model.definition import Name, Spec
from judgeops.model.pool import Pool
from judgeops.model.versions import JudgeVersion
from judgeops.results import Result
from judgeops.sets.opening import open_pool, stored_set
from judgeops.store.items import chunks, positions_of
from judgeops.store.sets import StoredSet, get_set
from judgeops.store.tables.assisted import ReviewRow
from judgeops.validation import validated
from judgeops.workspace import Workspace

WRONG_SHARE = 0.3
"""A good judge is seldom wrong, so its errors are oversampled to this share and weighted back."""
FEWEST_ITEMS = 4


class ReviewOrder(Spec):
    """With `raters`, only they take part. `reasons` shows the judge's reason with its verdict."""

    judge: str | None = None
    criterion: str | None = None
    items: Annotated[int, Field(ge=FEWEST_ITEMS, le=1000)] = 40
    raters: tuple[Name, ...] = ()
    reasons: bool = True
    workload: bool = False
    seed: Annotated[int, Field(ge=0)] | None = None


class Trial(Spec):
    """One item with the verdict as it is shown. It stands for `weight` items of the tune split."""

    item_id: str
    half: Literal[0, 1]
    verdict: str
    reason: str
    weight: Annotated[float, Field(gt=0)]


class Design(Spec):
    judge: str
    version: str
    criterion: str
    raters: tuple[str, ...]
    workload: bool
    trials: tuple[Trial, ...]


@dataclass(frozen=True)
class Review:
    """`trials` are by position."""

    id: str
    number: int
    stored: StoredSet
    time: datetime
    closed: bool
    design: Design
    trials: dict[int, Trial]


class OpenedReview(Result):
    """Raters take part at `path` on the server."""

    number: int
    judge: str
    criterion: str
    items: int
    judge_wrong: int
    path: str = "/assisted"


def open_review(
    workspace: Workspace, actor: Actor, set_name: str, order: ReviewOrder
) -> OpenedReview:
    actor.require("lead", "open an assisted review")
    pool = open_pool(workspace, set_name)
    version = _development_version(pool, order)
    refresh_queues(workspace)
    with workspace.db.exclusive(
        "review", set_name, doing=f"opening a review of the set {set_name!r}"
    ):
        verdicts, reference = (
            pool.verdicts(version).values,
            pool.labels[version.criterion].reference,
        )
        found = estimate(pool, version.criterion, version, "tune")
        weights = dict(zip(found.positions.tolist(), found.weights.tolist(), strict=True))
        settled = np.array([at for at in weights if min(verdicts[at], reference[at]) >= 0], np.intp)
        with workspace.db.read() as session:
            earlier = reviews_of(session, get_set(session, set_name))
            usable = np.setdiff1d(settled, _unusable(session, set_name, earlier, settled))
        if len(usable) < FEWEST_ITEMS:
            raise InputError(
                f"A review needs {FEWEST_ITEMS} or more tune items with a settled label and a "
                f"verdict of {quoted(version.judge)}, and {len(usable)} are free. Label a round of "
                "the tune split first."
            )
        wrong = verdicts != reference
        chosen = _chosen(usable, wrong, order)
        for group in (True, False):
            own = [at for at in chosen if wrong[at] == group]
            whole = sum(weights[at] for at in settled.tolist() if wrong[at] == group)
            part = sum(weights[at] for at in own)
            weights |= {at: weights[at] * whole / part for at in own}
        design = _design(pool, version, order, {at: weights[at] for at in chosen})
        with workspace.db.write() as session:
            row = ReviewRow(
                set_id=pool.set_id or 0, by=actor.name, design=design.model_dump(mode="json")
            )
            session.add(row)
    return OpenedReview(
        number=len(earlier) + 1,
        judge=version.judge,
        criterion=version.criterion,
        items=len(chosen),
        judge_wrong=int(wrong[chosen].sum()),
    )


def close_review(workspace: Workspace, actor: Actor, set_name: str, number: int) -> None:
    """Raters get no more of its items. The answers so far stay in its findings."""
    actor.require("lead", "close an assisted review")
    stored = stored_set(workspace, set_name)
    with queue_transaction(workspace) as session:
        review = next((it for it in reviews_of(session, stored) if it.number == number), None)
        if review is None:
            raise NotFoundError(f"The set has no assisted review {number}.")
        record_closed(session, stored.id, _campaign(review.id), True, actor.name)
        offered = update(LEASES).where(LEASES.c.set_id == stored.id, LEASES.c.kind == "assisted")
        offered = offered.where(LEASES.c.position.in_(review.trials))
        session.connection().execute(offered.values(expires=0))


def reviews_of(session: Session, stored: StoredSet) -> list[Review]:
    """Oldest first."""
    query = select(ReviewRow).where(ReviewRow.set_id == stored.id).order_by(col(ReviewRow.time))
    reviews = []
    for number, row in enumerate(session.exec(query).all(), start=1):
        design = validated(Design, row.design, f"Assisted review {number}")
        positions = positions_of(session, stored, (trial.item_id for trial in design.trials))
        criterion = stored.definition.criteria.get(design.criterion)
        trials = {
            positions[trial.item_id]: trial
            for trial in design.trials
            if trial.item_id in positions and criterion and trial.verdict in criterion.values
        }
        closed = _campaign(row.id) in closed_campaigns(session, stored.id)
        reviews.append(Review(row.id, number, stored, row.time, closed, design, trials))
    return reviews


def _campaign(review_id: str) -> str:
    return f"assisted review {review_id}"


def _development_version(pool: Pool, order: ReviewOrder) -> JudgeVersion:
    criterion = pool.definition.criterion_name(order.criterion)
    judge = order.judge or pool.definition.judge_name(None)
    version = pool.version(judge, criterion)
    if version is None:
        raise InputError(f"{quoted(judge)} has no verdicts on {quoted(criterion)}. Run it first.")
    if pool.definition.judges[version.judge].role == "evaluation":
        raise InputError(
            f"{quoted(version.judge)} is an evaluation judge, whose verdicts are never shown. "
            "Choose a development judge."
        )
    return version


def _unusable(
    session: Session, set_name: str, earlier: list[Review], positions: NDArray[np.intp]
) -> list[int]:
    """Items that raters have met or will meet with their answer, and those that would give away
    an item still to be rated."""
    stored = get_set(session, set_name)
    return [
        *(at for review in earlier for at in review.trials),
        *(each.position for use in USES for each in declared_examples(session, stored, use)),
        *(at for chunk in chunks(positions.tolist()) for at in spoilers(session, stored.id, chunk)),
    ]


def _chosen(usable: NDArray[np.intp], wrong: NDArray[np.bool_], order: ReviewOrder) -> list[int]:
    """The judge's errors first, so that alternate items make two halves of the same make-up."""
    shuffled = np.random.default_rng(order.seed).permutation(usable)
    errors, others = shuffled[wrong[shuffled]], shuffled[~wrong[shuffled]]
    share = max(WRONG_SHARE, len(errors) / len(usable))
    errors = errors[
        : max(min(round(share * order.items), order.items - 1), order.items - len(others))
    ]
    return [*errors.tolist(), *others[: order.items - len(errors)].tolist()]


def _design(
    pool: Pool, version: JudgeVersion, order: ReviewOrder, weights: dict[int, float]
) -> Design:
    criterion, verdicts = pool.definition.criteria[version.criterion], pool.verdicts(version).values
    # A reason about a pair names positions, which the rater sees in another order.
    explained = order.reasons and not criterion.answer_scale.paired
    records = pool.verdict_records(version, weights) if explained else {}
    return Design(
        judge=version.judge,
        version=version.id,
        criterion=version.criterion,
        raters=order.raters,
        workload=order.workload,
        trials=tuple(
            Trial(
                item_id=item.id,
                half=1 if turn % 2 else 0,
                verdict=criterion.values[verdicts[at]],
                reason=shortened(records[at][0].rationale, 20_000) if at in records else "",
                weight=weights[at],
            )
            for turn, (at, item) in enumerate(zip(weights, pool.items(weights), strict=True))
        ),
    )
