"""Keep judges from being called while their name, or their set's, changes."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from sqlmodel import select

from judgeops.drift.stored_monitor import MONITOR_LOCK
from judgeops.store.sets import StoredSet
from judgeops.store.tables.drift import MonitorRow
from judgeops.workspace import Workspace

_WAIT_SECONDS = 2
_WORK = ("judge-run", "prompts", "monitor")
"""The locks of running a judge, trying prompts for it, and setting up its monitor."""


@contextmanager
def idle(workspace: Workspace, stored: StoredSet, judges: Iterable[str]) -> Iterator[None]:
    """Hold the locks of these judges' runs and monitors, or refuse. Work in progress would store
    its replies under a name that is gone. It needs the set's lock, so waiting for it is no use."""
    judges = sorted(judges)
    with workspace.db.read() as session:
        monitors = session.exec(select(MonitorRow).filter_by(set_id=stored.id)).all()
    locks = [((MONITOR_LOCK, row.id), row.judge) for row in monitors if row.judge in judges]
    work = [((kind, stored.name, it), it) for it in judges for kind in _WORK]
    with ExitStack() as held:
        for key, judge in (*locks, *work):
            doing = f"calling {judge!r} on the set {stored.name!r}"
            held.enter_context(workspace.db.exclusive(*key, doing=doing, wait=_WAIT_SECONDS))
        yield


@contextmanager
def not_grading(workspace: Workspace, stored: StoredSet, parts: Iterable[str]) -> Iterator[None]:
    """Hold the locks of the candidates that are stored in these parts, or refuse."""
    with ExitStack() as held:
        for key in sorted({part.partition(".")[0] for part in parts}):
            doing = f"grading {key[:12]} on {stored.name!r}"
            lock = workspace.db.exclusive(
                "grading", stored.name, key, doing=doing, wait=_WAIT_SECONDS
            )
            held.enter_context(lock)
        yield


def with_dependants(stored: StoredSet, judge: str) -> list[str]:
    """A judge, and those that are made from it."""
    definition = stored.definition
    return [name for name in definition.judges if judge in (name, *definition.members_of(name))]
