"""A lead's ruling becomes an item's reference label. The raters' labels stay."""

import time
from typing import Annotated

from pydantic import Field

from judgeops.access import Actor
from judgeops.campaigns.standing import ItemLabels, StoredLabel, history_at, standing_of
from judgeops.errors import ConflictError, InputError, NotFoundError, listed, quoted
from judgeops.labelling.examples import USES, Use
from judgeops.labelling.messages import NOTE_LENGTH, RaterMessage
from judgeops.labelling.queue import queue_transaction, restate_entry
from judgeops.labelling.seeding import record_example
from judgeops.labelling.submissions import append_labels
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING
from judgeops.sets.opening import open_pool
from judgeops.workspace import Workspace


class Ruling(RaterMessage):
    """`value` null rules that nobody can tell. `uses` makes the item a precedent, a practice item
    or a known-answer item, whose explanation is the `note`. `remove` takes a ruling back.
    With `seen`, the dispute's `revision`, it is refused if a ruling or a flag has come in since."""

    position: Annotated[int, Field(ge=0)]
    criterion: str | None = None
    value: str | None
    note: Annotated[str, Field(max_length=NOTE_LENGTH)] = ""
    uses: tuple[Use, ...] = ()
    remove: bool = False
    seen: int | None = None


def rule(workspace: Workspace, actor: Actor, set_name: str, ruling: Ruling) -> None:
    """Make `ruling` the item's reference label, in place of any earlier ruling."""
    actor.require("lead", "adjudicate")
    pool = open_pool(workspace, set_name)
    name = pool.definition.criterion_name(ruling.criterion)
    _check(pool, name, ruling)
    set_id, criteria = pool.set_id or 0, pool.definition.criteria
    item_id = pool.items([ruling.position])[0].id
    with queue_transaction(workspace) as session:
        connection = session.connection()
        history = history_at(connection, set_id, ruling.position)
        before = standing_of(history, criteria)[name]
        earlier = before.rulings
        labels = [
            label._replace(value=None, retracted=True, note=f"Set aside by {actor.name}.", uid=None)
            for label in earlier.values()
            if ruling.remove or label.rater != actor.name
        ]
        own = earlier.get(actor.name)
        is_repeat = own and (own.value, own.note) == (ruling.value, ruling.note)
        if not ruling.remove and (not is_repeat or before.open_flags):
            facts = (ruling.position, name, actor.name, "adjudication", ruling.value)
            labels.append(StoredLabel(*facts, False, criteria[name].rubric, ruling.note))
        if labels:
            if ruling.seen not in (None, revision(before)):
                raise ConflictError(
                    "This item was ruled on or flagged after you opened it, so nothing was "
                    "changed. Open the adjudication page again, read it, and then rule."
                )
            append_labels(connection, set_id, labels)
        standing = standing_of([*history, *labels], criteria)
        restate_entry(connection, set_id, ruling.position, standing, time.time())
        for use in USES:
            value = ruling.value if use in ruling.uses and not ruling.remove else None
            record_example(session, actor, set_id, use, (item_id, name), value, ruling.note)


def revision(standing: ItemLabels) -> int:
    """Differs once an item has another ruling, or a new flag."""
    return max(
        (label.id for label in (*standing.rulings.values(), *standing.open_flags)), default=0
    )


def _check(pool: Pool, criterion: str, ruling: Ruling) -> None:
    values = pool.definition.criteria[criterion].values
    if ruling.position >= pool.size:
        raise NotFoundError(f"The set has no item at position {ruling.position}.")
    if ruling.remove:
        return
    if ruling.value is not None and ruling.value not in values:
        raise InputError(f"{quoted(ruling.value)} is not an answer. Use {listed(values)}.")
    if pool.labels[criterion].reference[ruling.position] == MISSING:
        raise InputError(
            "Nobody has labelled this item. A ruling on an item picked by hand would bias the "
            "figures, so draw a round instead."
        )
    if ruling.uses and ruling.value is None:
        raise InputError("A ruling that nobody can tell cannot guide raters. Choose an answer.")
    if pool.holdout[ruling.position] and set(ruling.uses) - {"precedent"}:
        raise InputError("Only a tune item can be a practice or known-answer item.")
