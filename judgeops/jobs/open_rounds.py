"""Ask the gate while raters label a round aimed at its decision, so that the round stops in time.

A look changes nothing unless the round is to stop, and is safe to repeat. So when the next one is
worth its cost is kept in this process's memory, and a new process simply looks once more.
"""

import time
from math import ceil
from typing import NamedTuple

from sqlalchemy import select
from sqlmodel import Session

from judgeops.access import Actor
from judgeops.holdout.check import peek
from judgeops.holdout.stopping import follows_gate, scope_of
from judgeops.labelling.queue import refresh_queues
from judgeops.model.records import RoundInfo
from judgeops.store.rounds import round_infos
from judgeops.store.sets import get_set, label_count
from judgeops.store.tables.base import table
from judgeops.store.tables.labelling import HAS_SEATS, QueueRow
from judgeops.workspace import Workspace

_WATCHER = Actor("judgeops", "lead")
_REST = 20
"""After a look, wait this many times its CPU time, so that looks take at most 5% of one core."""
_SHARE_OF_NEED = 0.2
"""Look again after this share of the labels that the nearest stratum is expected to need."""


class _NextLook(NamedTuple):
    """Not before `clock`, and then once the set has `labels` or has left this `revision`."""

    clock: float
    labels: int
    revision: int


_next_looks: dict[tuple[str, int], _NextLook] = {}
"""By database and set."""


def sets_to_look_at(session: Session) -> list[str]:
    """Of the sets that have work for raters and a round that follows the gate, those now due."""
    with_work = select(table(QueueRow).c.set_id).where(HAS_SEATS).distinct()
    return [
        str(set_id)
        for set_id in session.connection().scalars(with_work).all()
        if any(map(follows_gate, round_infos(session, set_id))) and _is_due(session, set_id)
    ]


def _is_due(session: Session, set_id: int) -> bool:
    due = _next_looks.get(_key(session, set_id))
    if due is None:
        return True
    return time.monotonic() >= due.clock and (
        get_set(session, set_id).revision != due.revision
        or label_count(session, set_id) >= due.labels
    )


def look_at_set(workspace: Workspace, subject: str) -> None:
    """This never costs a try, and issues no certificate: second ratings may be yet to come."""
    set_id, started = int(subject), time.thread_time()
    with workspace.db.read() as session:
        key, stored = _key(session, set_id), get_set(session, set_id)
        labels, rounds = label_count(session, set_id), round_infos(session, set_id)
    needs = []
    try:
        for info in _latest_of_each_question(rounds):
            check = peek(
                workspace, _WATCHER, stored.name, info.judge, info.criteria, scope_of(info)
            )
            needs += [want.labels for want in check.labels_wanted] or [1]
        refresh_queues(workspace)  # here, so that no rater's request has to
    finally:
        clock = time.monotonic() + _REST * (time.thread_time() - started)
        more = ceil(_SHARE_OF_NEED * min(needs, default=1))
        _next_looks[key] = _NextLook(clock, labels + more, stored.revision)


def _latest_of_each_question(rounds: list[RoundInfo]) -> list[RoundInfo]:
    followers = filter(follows_gate, rounds)
    return list({(info.judge, info.criteria, scope_of(info)): info for info in followers}.values())


def _key(session: Session, set_id: int) -> tuple[str, int]:
    return str(session.connection().engine.url), set_id
