"""What a rater reads besides items: guidelines, precedents and their own earlier answers."""

from judgeops.access import Actor
from judgeops.campaigns.standing import history_at, standing_of
from judgeops.errors import NotFoundError
from judgeops.labelling.cards import (
    Render,
    as_written,
    card_of,
    item_at,
    parts_of,
    question_of,
    values_shown,
)
from judgeops.labelling.catalogue import open_catalogue
from judgeops.labelling.claims import sees_holdout
from judgeops.labelling.examples import spoilers, standing_examples
from judgeops.labelling.leases import answered_leases
from judgeops.labelling.messages import Card, Part, Question
from judgeops.labelling.queue import LEASES, refresh_queues, sets_with_work
from judgeops.results import Result
from judgeops.sets.opening import open_pool
from judgeops.store.sets import StoredSet, get_set
from judgeops.workspace import Workspace


class Precedent(Result):
    """A lead's ruling, for raters to follow."""

    question: str
    parts: list[Part]
    ruling: str
    note: str


class Guide(Result):
    id: int
    guidelines: str
    questions: list[Question]
    precedents: list[Precedent]


class EarlierItem(Result):
    """`choices` are by criterion, and null for "cannot tell"."""

    card: Card
    choices: dict[str, int | None]
    note: str
    flagged: bool
    seconds: float


class Earlier(Result):
    """Latest first."""

    items: list[EarlierItem]


def open_guides(workspace: Workspace) -> list[Guide]:
    """The guides of the sets that need labels, without precedents. Anyone may read them."""
    return [_guide(stored, []) for stored in sets_with_work(workspace)]


def read_guide(
    workspace: Workspace, actor: Actor, guide: int, render: Render = as_written
) -> Guide:
    """A precedent is held back while it would give away an item still to be rated, and a
    developer sees only those of the tune split."""
    refresh_queues(workspace)
    with workspace.db.read() as session:
        own = (LEASES.c.set_id == guide) & (LEASES.c.rater == actor.name)
        if not 0 < guide < 2**31 or not session.scalar(LEASES.select().where(own).limit(1)):
            raise NotFoundError("You have had no item to which this guide applies.")
        stored = get_set(session, guide)
        examples = standing_examples(session, stored, "precedent")
        hidden = spoilers(session, guide, (each.position for each in examples))
    precedents = []
    pool = open_pool(workspace, stored.name) if examples else None
    for each in examples:
        if not pool or each.position in hidden:
            continue
        if pool.holdout[each.position] and not sees_holdout(actor):
            continue
        criterion = stored.definition.criteria[each.criterion]
        order = "ab" if criterion.scale == "pairwise" else None
        choices = question_of(each.criterion, criterion).choices
        precedents.append(
            Precedent(
                question=criterion.question,
                parts=parts_of(pool.items([each.position])[0], stored.definition, order, render),
                ruling=choices[criterion.values.index(each.value)],
                note=each.note,
            )
        )
    return _guide(stored, precedents)


def earlier_items(
    workspace: Workspace, actor: Actor, skip: int = 0, most: int = 10, render: Render = as_written
) -> Earlier:
    """The rater's own answers, to go back to from any device."""
    items = []
    with workspace.db.read() as session:
        connection = session.connection()
        catalogue, _ = open_catalogue(workspace, session, actor.name)
        for lease in answered_leases(connection, actor.name, skip, most):
            if lease.holdout and not sees_holdout(actor):
                continue
            definition = catalogue.definitions[lease.set_id]
            history = history_at(connection, lease.set_id, lease.position)
            own = {
                name: label
                for name, standing in standing_of(history, definition.criteria).items()
                if name in lease.rubrics
                for kind in ("surplus", lease.kind)
                if (label := standing.of(kind).get(actor.name))
            }
            item = item_at(connection, lease.set_id, lease.position)
            items.append(
                EarlierItem(
                    card=card_of(lease, item, definition, render),
                    choices={
                        name: None
                        if label.value is None
                        else values_shown(definition.criteria[name], lease.order).index(label.value)
                        for name, label in own.items()
                    },
                    note=next((label.note for label in own.values()), ""),
                    flagged=any(label.flagged for label in own.values()),
                    seconds=sum(label.seconds or 0 for label in own.values()),
                )
            )
    return Earlier(items=items)


def _guide(stored: StoredSet, precedents: list[Precedent]) -> Guide:
    definition = stored.definition
    return Guide(
        id=stored.id,
        guidelines=definition.guidelines,
        questions=[question_of(name, each) for name, each in definition.criteria.items()],
        precedents=precedents,
    )
