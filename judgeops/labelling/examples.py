"""Settled items that teach or test raters: precedents, practice items and known answers."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from sqlalchemy import select as core_select
from sqlmodel import Session, col, select

from judgeops.campaigns.standing import standings
from judgeops.labelling.queue import QUEUE
from judgeops.store.items import ITEMS, positions_of
from judgeops.store.sets import StoredSet
from judgeops.store.tables.campaigns import ExampleChange
from judgeops.store.tables.labelling import HAS_SEATS

Use = Literal["precedent", "practice", "known"]
USES: tuple[Use, ...] = get_args(Use)


@dataclass(frozen=True, slots=True)
class Example:
    position: int
    item_id: str
    criterion: str
    value: str
    note: str


def declared_examples(session: Session, stored: StoredSet, use: Use) -> list[Example]:
    """Oldest first."""
    query = select(ExampleChange).where(ExampleChange.set_id == stored.id, ExampleChange.use == use)
    changes = session.exec(query.order_by(col(ExampleChange.time)))
    latest = {(change.item_id, change.criterion): change for change in changes}
    positions = positions_of(session, stored, {item_id for item_id, _ in latest})
    return [
        Example(positions[each.item_id], each.item_id, each.criterion, each.value, each.note)
        for each in latest.values()
        if not each.removed
        and each.item_id in positions
        and each.criterion in stored.definition.criteria
    ]


def standing_examples(session: Session, stored: StoredSet, use: Use) -> list[Example]:
    """Those whose answer is still the reference label. A ruling, a withdrawal or a new rubric
    can change that."""
    examples = declared_examples(session, stored, use)
    positions = [example.position for example in examples]
    standing = standings(session.connection(), stored.id, stored.definition.criteria, positions)
    return [
        each for each in examples if standing[each.position][each.criterion].reference == each.value
    ]


def spoilers(session: Session, set_id: int, positions: Iterable[int]) -> set[int]:
    """Those items whose answer would give away an item still to be rated: their own, or that of
    another item of their family."""
    own = ITEMS.c.set_id == set_id
    waiting = ITEMS.alias()
    families = (
        core_select(waiting.c.family)
        .join(
            QUEUE, (QUEUE.c.set_id == waiting.c.set_id) & (QUEUE.c.position == waiting.c.position)
        )
        .where(QUEUE.c.set_id == set_id, HAS_SEATS)
    )
    query = core_select(ITEMS.c.position).where(own, ITEMS.c.position.in_(list(positions)))
    return set(session.connection().scalars(query.where(ITEMS.c.family.in_(families))))
