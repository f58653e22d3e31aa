"""Optional practice items, each followed by the expected answer."""

import numpy as np
from sqlmodel import Session

from judgeops.access import Actor
from judgeops.campaigns.standing import history_at, standing_of
from judgeops.labelling.examples import spoilers, standing_examples
from judgeops.labelling.leases import Lease
from judgeops.labelling.messages import Feedback
from judgeops.labelling.offers import Offer, offer_items
from judgeops.labelling.refreshing import sets_with_work
from judgeops.model.pool import Pool
from judgeops.sets.opening import open_pool
from judgeops.store.sets import get_set
from judgeops.workspace import Workspace

PRACTICE_ITEMS = 4


def start_practice(workspace: Workspace, actor: Actor) -> None:
    """Harmless to repeat. The items are then served in the mode "practice"."""
    for stored in sets_with_work(workspace):
        offers = practice_offers(workspace, stored.name)
        offer_items(workspace, stored.name, actor.name, offers, "practice")


def practice_offers(workspace: Workspace, set_name: str) -> list[Offer]:
    """The lead's choice, or else a few settled items. Only tune items, and none that would give
    away an item still to be rated."""
    pool = open_pool(workspace, set_name)
    with workspace.db.read() as session:
        stored = get_set(session, set_name)
        chosen = standing_examples(session, stored, "practice")
        known = {each.position for each in standing_examples(session, stored, "known")}
        offers = [Offer(each.position, each.criterion) for each in chosen] or _settled(pool)
        unfit = known | spoilers(session, stored.id, (offer.position for offer in offers))
    offers = [each for each in offers if each.position not in unfit]
    offers = [each for each in offers if not pool.holdout[each.position]]
    return offers if chosen else offers[:PRACTICE_ITEMS]


def feedback_on(session: Session, lease: Lease) -> list[Feedback]:
    stored = get_set(session, lease.set_id)
    criteria = stored.definition.criteria
    history = history_at(session.connection(), stored.id, lease.position)
    standing = standing_of(history, criteria)
    notes = {
        each.criterion: each.note
        for each in standing_examples(session, stored, "practice")
        if each.position == lease.position
    }
    return [
        Feedback(
            criterion=name,
            choice=criteria[name].answer_scale.values_shown(lease.order).index(expected),
            note=notes.get(name, ""),
        )
        for name in lease.rubrics
        if (expected := standing[name].reference) is not None
    ]


def surest_items(pool: Pool, criterion: str, most: int) -> list[int]:
    """Tune items with a reference label that nobody disputes, taking each value in turn. Rulings
    come first, then the items on which most raters agree."""
    labels = pool.labels[criterion]
    disputed = labels.position[labels.value != labels.reference[labels.position]]
    sure = (labels.reference >= 0) & ~pool.holdout
    sure[disputed] &= labels.adjudicated[disputed]
    found = np.flatnonzero(sure)
    votes = np.bincount(labels.position, minlength=pool.size)[found]
    found = found[np.lexsort((pool.family[found], -votes, ~labels.adjudicated[found]))]
    turns = np.zeros(len(found), dtype=np.intp)
    for value in np.unique(labels.reference[found]):
        same = labels.reference[found] == value
        turns[same] = np.arange(same.sum())
    return [int(at) for at in found[np.argsort(turns, kind="stable")][:most]]


def _settled(pool: Pool) -> list[Offer]:
    criterion = pool.rounds[-1].info.criteria[0] if pool.rounds else ""
    if criterion not in pool.labels:
        return []
    return [Offer(at, criterion) for at in surest_items(pool, criterion, 25 * PRACTICE_ITEMS)]
