"""Choose the settled items that teach or test raters."""

from typing import Any

from sqlmodel import Session, col, select

from judgeops.access import Actor
from judgeops.errors import InputError
from judgeops.labelling.examples import Use, declared_examples, standing_examples
from judgeops.labelling.practice import practice_offers, surest_items
from judgeops.labelling.queue import queue_transaction
from judgeops.labelling.refreshing import refresh_queues
from judgeops.results import Result
from judgeops.sets.opening import open_pool
from judgeops.store.sets import get_set, touch
from judgeops.store.tables.campaigns import ExampleChange
from judgeops.workspace import Workspace

MOST_KNOWN = 500


class Seeded(Result):
    """The number of known-answer items that the set now has."""

    known: int


def seed_known(workspace: Workspace, actor: Actor, set_name: str, count: int) -> Seeded:
    """Keep `count` known-answer items, chosen from the tune items with the surest labels."""
    actor.require("lead", "seed known-answer items")
    if not 0 <= count <= MOST_KNOWN:
        raise InputError(f"A set can have 0 to {MOST_KNOWN} known-answer items, not {count}.")
    pool = open_pool(workspace, set_name)
    refresh_queues(workspace)
    practised = {offer.position for offer in practice_offers(workspace, set_name)}
    with workspace.db.read() as session:
        stored = get_set(session, set_name)
        before = {
            (each.item_id, each.criterion) for each in declared_examples(session, stored, "known")
        }
        kept = [each.position for each in standing_examples(session, stored, "known")]
    surest = [at for name in pool.labels for at in surest_items(pool, name, count + len(practised))]
    chosen = list(dict.fromkeys(at for at in [*kept, *surest] if at not in practised))[:count]
    if count and not chosen:
        raise InputError(
            "No tune item has a settled label to spare. Import some labels or rule on a few "
            "disputes first."
        )
    answers = {
        (item.id, name): criterion.values[code]
        for at, item in zip(chosen, pool.items(chosen), strict=True)
        for name, criterion in pool.definition.criteria.items()
        if (code := pool.labels[name].reference[at]) >= 0
    }
    with queue_transaction(workspace) as session:
        for subject in sorted(before | answers.keys()):
            record_example(session, actor, stored.id, "known", subject, answers.get(subject))
    return Seeded(known=len(chosen))


def record_example(
    session: Session,
    actor: Actor,
    set_id: int,
    use: Use,
    subject: tuple[str, str],
    value: str | None,
    note: str = "",
) -> None:
    """`subject` is an item's id and a criterion. With no `value`, it ceases to be an example."""
    key: dict[str, Any] = {
        "set_id": set_id,
        "use": use,
        "item_id": subject[0],
        "criterion": subject[1],
    }
    query = select(ExampleChange).filter_by(**key).order_by(col(ExampleChange.time).desc())
    latest = session.exec(query).first()
    was = (latest.value, latest.note) if latest and not latest.removed else None
    if was != (None if value is None else (value, note)):
        session.add(
            ExampleChange(**key, value=value or "", note=note, removed=value is None, by=actor.name)
        )
        touch(session, set_id)
