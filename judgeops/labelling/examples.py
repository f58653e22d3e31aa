"""Settled items that teach or test raters (precedents, practice items and known answers), and those
that were picked from a judge's errors."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from sqlmodel import Session, col, select

from judgeops.access import Actor
from judgeops.campaigns.item_labels import labels_by_item
from judgeops.errors import InputError
from judgeops.labelling.leases import Lease, Offer, offer_items
from judgeops.labelling.messages import Feedback
from judgeops.labelling.questions import questions_of
from judgeops.labelling.queue import QUEUE, queue_transaction, refresh_queues, sets_with_work
from judgeops.model.pool import Pool
from judgeops.results import Result
from judgeops.sets.opening import open_pool
from judgeops.store.erasure.erased import erased_items
from judgeops.store.items import ITEMS, positions_of
from judgeops.store.sets import StoredSet, get_set, touch
from judgeops.store.tables.labelling import HAS_SEATS, ExampleChange
from judgeops.workspace import Workspace

Use = Literal["precedent", "practice", "known"]
USES: tuple[Use, ...] = get_args(Use)
AnyUse = Literal[Use, "judge", "again"]
"""Besides the raters' uses, a tune item can be an example for a "judge", or be rated "again"."""
_PRACTICE_ITEMS, _PRACTICE_CANDIDATES, _MOST_KNOWN = 4, 100, 500


class SettledItem(NamedTuple):
    position: int
    item_id: str
    criterion: str
    value: str
    note: str


class Seeded(Result):
    """The number of known-answer items that the set now has."""

    known: int


def declared_examples(session: Session, stored: StoredSet, use: AnyUse) -> list[SettledItem]:
    """Oldest first."""
    query = select(ExampleChange).filter_by(set_id=stored.id, use=use)
    changes = session.exec(query.order_by(col(ExampleChange.time)))
    latest = {(change.item_id, change.criterion): change for change in changes}
    positions = positions_of(session, stored, {item_id for item_id, _ in latest})
    return [
        SettledItem(positions[item_id], item_id, criterion, change.value, change.note)
        for (item_id, criterion), change in latest.items()
        if not change.removed and item_id in positions and criterion in stored.definition.criteria
    ]


def valid_examples(session: Session, stored: StoredSet, use: AnyUse) -> list[SettledItem]:
    """Those whose answer is still the reference label. A ruling, for one, can change that."""
    examples = declared_examples(session, stored, use)
    positions = [example.position for example in examples]
    labels = labels_by_item(session.connection(), stored.id, stored.definition.criteria, positions)
    return [it for it in examples if labels[it.position][it.criterion].confirms(it.value)]


def record_example(
    session: Session,
    actor: Actor,
    set_id: int,
    use: AnyUse,
    subject: tuple[str, str],
    value: str | None,
    note: str = "",
) -> None:
    """`subject` is an item's id and a criterion. With no `value`, it ceases to be an example."""
    item_id, criterion = subject
    key: dict[str, Any] = {"set_id": set_id, "use": use, "item_id": item_id, "criterion": criterion}
    query = select(ExampleChange).filter_by(**key).order_by(col(ExampleChange.time).desc())
    latest, removed = session.exec(query).first(), value is None
    before = (latest.value, latest.note) if latest and not latest.removed else None
    if before != (None if removed else (value, note)):
        if not removed and item_id in erased_items(session.connection(), set_id):
            raise InputError("This item's text was erased, so it cannot be shown to anyone.")
        session.add(
            ExampleChange(**key, value=value or "", note=note, removed=removed, by=actor.name)
        )
        touch(session, set_id)


def spoilers(session: Session, set_id: int, positions: Iterable[int]) -> set[int]:
    """The items whose answer would give away one of their family that is still to be rated."""
    waiting = ITEMS.alias()
    on_entry = (QUEUE.c.set_id == waiting.c.set_id) & (QUEUE.c.position == waiting.c.position)
    families = select(waiting.c.family).join(QUEUE, on_entry).where(QUEUE.c.set_id == set_id)
    query = select(ITEMS.c.position).where(
        ITEMS.c.set_id == set_id,
        ITEMS.c.position.in_(list(positions)),
        ITEMS.c.family.in_(families.where(HAS_SEATS)),
    )
    return set(session.exec(query))


def start_practice(workspace: Workspace, actor: Actor) -> None:
    """Harmless to repeat. The items are then served in the mode "practice"."""
    for stored in sets_with_work(workspace):
        offers = practice_offers(workspace, stored.name)
        offer_items(workspace, stored, actor.name, offers, "practice")


def practice_offers(workspace: Workspace, set_name: str) -> list[Offer]:
    """The lead's choice, or else a few settled items: no holdout item, known answer or spoiler, and
    none with an open flag."""
    pool = open_pool(workspace, set_name)
    criterion = pool.rounds[-1].info.criteria[0] if pool.rounds else ""
    with workspace.db.read() as session:
        stored = get_set(session, set_name)
        chosen = valid_examples(session, stored, "practice")
        offers = [Offer(example.position, example.criterion) for example in chosen]
        if not chosen and criterion in pool.labels:
            offers = [Offer(at, criterion) for at in _surest(pool, criterion, _PRACTICE_CANDIDATES)]
        excluded = {example.position for example in valid_examples(session, stored, "known")}
        excluded |= spoilers(session, stored.id, (offer.position for offer in offers))
        excluded |= _flagged(session, stored, [offer.position for offer in offers])
    offers = [it for it in offers if it.position not in excluded and not pool.holdout[it.position]]
    return offers if chosen else offers[:_PRACTICE_ITEMS]


def _flagged(session: Session, stored: StoredSet, positions: list[int]) -> set[int]:
    items = labels_by_item(session.connection(), stored.id, stored.definition.criteria, positions)
    return {at for at, item in items.items() if any(it.open_flags for it in item.values())}


def practice_feedback(session: Session, lease: Lease) -> list[Feedback]:
    stored, position = get_set(session, lease.set_id), lease.position
    criteria = stored.definition.criteria
    item = labels_by_item(session.connection(), stored.id, criteria, [position])[position]
    examples = valid_examples(session, stored, "practice")
    notes = {
        example.criterion: example.note for example in examples if example.position == position
    }
    feedback, asked = [], questions_of(session.connection(), stored.definition, lease).criteria
    for name in lease.rubrics:
        labels, given = item[name], item[name].of("practice").get(lease.rater)
        if labels.reference is not None:
            choice = asked[name].answer_scale.choice_of(labels.reference, lease.order)
            agrees = labels.confirms(given.value) if given and labels.scale.continuous else None
            note = notes.get(name, "")
            feedback.append(Feedback(criterion=name, choice=choice, note=note, agrees=agrees))
    return feedback


def seed_known(workspace: Workspace, actor: Actor, set_name: str, count: int) -> Seeded:
    """Keep `count` known-answer items, chosen from the unflagged tune items with the surest
    labels."""
    actor.require("lead", "seed known-answer items")
    if not 0 <= count <= _MOST_KNOWN:
        raise InputError(f"A set can have 0 to {_MOST_KNOWN} known-answer items, not {count}.")
    pool = open_pool(workspace, set_name)
    refresh_queues(workspace)
    practised = {offer.position for offer in practice_offers(workspace, set_name)}
    with workspace.db.read() as session:
        stored = get_set(session, set_name)
        before = {(it.item_id, it.criterion) for it in declared_examples(session, stored, "known")}
        candidates = [example.position for example in valid_examples(session, stored, "known")]
        most = count + _PRACTICE_CANDIDATES + len(practised)
        surest = [at for name in pool.labels for at in _surest(pool, name, most)]
        flagged = _flagged(session, stored, surest)
    candidates += [at for at in surest if at not in flagged]
    chosen = list(dict.fromkeys(at for at in candidates if at not in practised))[:count]
    if count and not chosen:
        raise InputError(
            "No tune item has a settled label to spare. Import some labels or rule on a few "
            "disputes first."
        )
    answers = {
        (item.id, name): answer
        for at, item in zip(chosen, pool.items(chosen), strict=True)
        for name, labels in pool.labels.items()
        if (answer := labels.answer(at))
    }
    with queue_transaction(workspace) as session:
        for subject in sorted(before | answers.keys()):
            record_example(session, actor, stored.id, "known", subject, answers.get(subject))
    return Seeded(known=len(chosen))


def _surest(pool: Pool, criterion: str, most: int) -> list[int]:
    """Tune items with a reference label that nobody disputes, taking each value in turn. Rulings
    come first, then the items on which most raters agree."""
    labels = pool.labels[criterion]
    disputed = labels.position[labels.value != labels.reference[labels.position]]
    sure = (labels.reference >= 0) & pool.within("tune") & ~pool.erased
    sure[disputed] &= labels.adjudicated[disputed]
    items = np.flatnonzero(sure)
    votes = np.bincount(labels.position, minlength=pool.size)[items]
    items = items[np.lexsort((pool.family[items], -votes, ~labels.adjudicated[items]))]
    rank_in_value = np.zeros(len(items), dtype=np.intp)
    for value in np.unique(labels.reference[items]):
        same = labels.reference[items] == value
        rank_in_value[same] = np.arange(same.sum())
    return [int(at) for at in items[np.argsort(rank_in_value, kind="stable")][:most]]
