"""Open and close assisted reviews.

A review takes tune items whose reference label is settled, and splits them in two halves. Each
rater labels one half with the judge's verdict in view and the other without.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from sqlalchemy import update
from sqlmodel import Session, col, select

from judgeops.access import Actor
from judgeops.calibration.estimates import estimate
from judgeops.campaigns.rounds import record_closed
from judgeops.errors import InputError, NotFoundError, quoted, shortened
from judgeops.labelling.examples import USES, declared_examples, spoilers
from judgeops.labelling.queue import LEASES, queue_transaction, refresh_queues
from judgeops.model.pool import Pool
from judgeops.model.spec import Name, Spec
from judgeops.model.versions import JudgeVersion
from judgeops.results import Result
from judgeops.sets.opening import open_pool, stored_set
from judgeops.stats.grouping import Codes, Mask
from judgeops.store.items import chunks, positions_of
from judgeops.store.rounds import closed_campaigns
from judgeops.store.sets import StoredSet, get_set
from judgeops.store.tables.labelling import ReviewRow
from judgeops.validation import validated
from judgeops.workspace import Workspace

WRONG_SHARE = 0.3
"""A good judge is seldom wrong, so its errors are oversampled to this share and weighted back."""
FEWEST_ITEMS = 4
"""A right and a wrong verdict for each half."""


class ReviewOrder(Spec):
    """With `raters`, only they take part. `reasons` shows the judge's reason with its verdict."""

    judge: str | None = None
    criterion: str | None = None
    items: Annotated[int, Field(ge=FEWEST_ITEMS, le=1000)] = 40
    raters: tuple[Name, ...] = ()
    reasons: bool = True
    workload: bool = False
    seed: Annotated[int, Field(ge=0)] | None = None


class ReviewItem(Spec):
    """An item with the verdict as it is shown, and its sampling weight in the tune split."""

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
    trials: tuple[ReviewItem, ...]


@dataclass(frozen=True)
class Review:
    """`items` are by their position in the set."""

    id: str
    number: int
    stored: StoredSet
    closed: bool
    design: Design
    items: dict[int, ReviewItem]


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
    with workspace.db.exclusive("review", set_name, doing=f"opening a review of {set_name!r}"):
        verdicts, labels = pool.verdicts(version), pool.labels[version.criterion]
        sample = estimate(pool, version.criterion, version, "tune")
        resolved = np.minimum(verdicts.values, labels.reference) >= 0
        eligible = sample.positions[(resolved & ~pool.erased)[sample.positions]]
        with workspace.db.read() as session:
            stored = get_set(session, set_name)
            earlier = reviews_of(session, stored)
            usable = np.setdiff1d(eligible, _unusable(session, stored, earlier, eligible.tolist()))
        if not (verdicts.values[pool.within("tune")] >= 0).any():
            raise InputError(
                f"{quoted(version.judge)} has no verdict on the tune split to show. Run it there, "
                "or give its scores a threshold."
            )
        if len(usable) < FEWEST_ITEMS:
            raise InputError(
                f"A review needs {FEWEST_ITEMS} or more tune items with a settled label and a "
                f"verdict of {quoted(version.judge)}, and {len(usable)} are free. Label a round of "
                "the tune split first."
            )
        wrong, scale = np.zeros(pool.size, dtype=np.bool_), labels.scale
        for at in eligible.tolist():
            verdict = scale.answer(verdicts.values[at], verdicts.numbers[at])
            wrong[at] = not scale.agree(verdict, labels.answer(at))
        chosen = _choose(usable, wrong, order)
        weights = np.zeros(pool.size)
        weights[sample.positions] = sample.weights
        # Post-stratify, so that right and wrong verdicts have their weight in the tune split.
        in_split, in_review = (np.bincount(wrong[at], weights[at]) for at in (eligible, chosen))
        group = wrong[chosen].astype(np.intp)
        weights[chosen] = weights[chosen] * in_split[group] / in_review[group]
        design = _design(pool, version, order, {at: float(weights[at]) for at in chosen})
        with workspace.db.write() as session:
            design_json = design.model_dump(mode="json")
            session.add(ReviewRow(set_id=stored.id, by=actor.name, design=design_json))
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
        review = {review.number: review for review in reviews_of(session, stored)}.get(number)
        if review is None:
            raise NotFoundError(f"The set has no assisted review {number}.")
        record_closed(session, stored.id, _campaign(review.id), True, actor.name)
        offered = update(LEASES).where(LEASES.c.set_id == stored.id, LEASES.c.kind == "assisted")
        offered = offered.where(LEASES.c.position.in_(review.items))
        session.connection().execute(offered.values(expires=0))


def reviews_of(session: Session, stored: StoredSet) -> list[Review]:
    """Oldest first."""
    query = select(ReviewRow).where(ReviewRow.set_id == stored.id).order_by(col(ReviewRow.time))
    reviews = []
    for number, row in enumerate(session.exec(query).all(), start=1):
        design = validated(Design, row.design, f"Assisted review {number}")
        positions = positions_of(session, stored, (item.item_id for item in design.trials))
        criterion = stored.definition.criteria.get(design.criterion)
        items = {
            positions[item.item_id]: item
            for item in design.trials
            if item.item_id in positions and criterion
            if criterion.answer_scale.code(item.verdict) >= 0
        }
        closed = _campaign(row.id) in closed_campaigns(session, stored.id)
        reviews.append(Review(row.id, number, stored, closed, design, items))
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
    session: Session, stored: StoredSet, earlier: list[Review], positions: list[int]
) -> list[int]:
    """Items whose answer raters have seen or will see, and those that would give away an item
    that is still to be rated."""
    return [
        *(position for review in earlier for position in review.items),
        *(example.position for use in USES for example in declared_examples(session, stored, use)),
        *(at for chunk in chunks(positions) for at in spoilers(session, stored.id, chunk)),
    ]


def _choose(usable: Codes, wrong: Mask, order: ReviewOrder) -> list[int]:
    """The judge's errors first, so that alternate items make two halves of the same make-up."""
    shuffled = np.random.default_rng(order.seed).permutation(usable)
    errors, others = shuffled[wrong[shuffled]], shuffled[~wrong[shuffled]]
    share = max(WRONG_SHARE, len(errors) / len(usable))
    wanted = min(round(share * order.items), order.items - 1)
    errors = errors[: max(wanted, order.items - len(others))]
    return [*errors.tolist(), *others[: order.items - len(errors)].tolist()]


def _design(
    pool: Pool, version: JudgeVersion, order: ReviewOrder, weights: dict[int, float]
) -> Design:
    scale, verdicts = pool.labels[version.criterion].scale, pool.verdicts(version)
    # A reason about a pair names positions, which the rater sees in another order.
    explained = order.reasons and not scale.paired
    records = pool.verdict_records(version, weights if explained else ())
    reasons = {at: shortened(stored[0].rationale, 20_000) for at, stored in records}
    return Design(
        judge=version.judge,
        version=version.id,
        criterion=version.criterion,
        raters=order.raters,
        workload=order.workload,
        trials=tuple(
            ReviewItem(
                item_id=item.id,
                half=1 if turn % 2 else 0,
                verdict=scale.answer(verdicts.values[at], verdicts.numbers[at]) or "",
                reason=reasons.get(at, ""),
                weight=weights[at],
            )
            for turn, (at, item) in enumerate(zip(weights, pool.items(weights), strict=True))
        ),
    )
