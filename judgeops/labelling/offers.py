"""Items chosen for one rater, outside any round. Their labels never enter an estimate."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, func, select

from judgeops.labelling.leases import grant
from judgeops.labelling.messages import RaterProgress
from judgeops.labelling.queue import LEASES, end_lease, queue_transaction
from judgeops.sets.opening import stored_set
from judgeops.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Offer:
    """`suggestion` is a value of the scale to show with its `reason`, or None to show nothing."""

    position: int
    criterion: str
    suggestion: str | None = None
    reason: str = ""


def offer_items(
    workspace: Workspace,
    set_name: str,
    rater: str,
    offers: Iterable[Offer],
    kind: Literal["practice", "assisted"] = "assisted",
) -> None:
    """The rater gets the items in this order, each once, and is no longer asked to rate them.
    The caller checks who may offer what."""
    stored = stored_set(workspace, set_name)
    with queue_transaction(workspace) as session:
        connection = session.connection()
        own = select(LEASES).where(LEASES.c.set_id == stored.id, LEASES.c.rater == rater)
        rows = connection.execute(own).all()
        leases = {(row.position, row.kind): row.handle for row in rows}
        answered = {row.position for row in rows if row.kind == kind and row.answered}
        for offer in offers:
            if offer.position in answered:
                continue
            if handle := leases.get((offer.position, "rating")):
                end_lease(connection, handle)
            shown = {"value": offer.suggestion, "reason": offer.reason}
            leases[offer.position, kind] = grant(
                connection,
                stored.definition,
                (stored.id, offer.position),
                rater,
                [offer.criterion],
                time.time(),
                kind=kind,
                handle=leases.get((offer.position, kind)),
                suggestion=None if offer.suggestion is None else shown,
            ).handle


def offer_progress(connection: Connection, rater: str, kind: str, left: int) -> RaterProgress:
    done = select(func.count()).where(
        LEASES.c.rater == rater, LEASES.c.kind == kind, LEASES.c.answered > 0
    )
    return RaterProgress(done=connection.execute(done).scalar_one(), left=left, held=0)
