"""Which items a person should not see answers to, since they may yet rate them blind."""

from sqlalchemy import select

from judgeops.access import Actor
from judgeops.labelling.queue import QUEUE, rater_mark, refresh_queues
from judgeops.sets.opening import stored_set
from judgeops.store.tables.labelling import FIRST_REFERRED, HAS_SEATS
from judgeops.workspace import Workspace


def to_rate(workspace: Workspace, actor: Actor, name: str) -> list[int]:
    """The positions that an open round may still serve to the actor. On a checklist, those of the
    items' first checks."""
    actor.require("developer", "see a set's items")
    set_id = stored_set(workspace, name).id
    refresh_queues(workspace)
    query = select(QUEUE.c.position).where(
        QUEUE.c.set_id == set_id,
        QUEUE.c.position < FIRST_REFERRED,
        HAS_SEATS,
        ~QUEUE.c.spent.contains(rater_mark(actor.name)),
    )
    return [position for (position,) in workspace.db.rows(query)]
