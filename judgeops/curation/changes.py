"""Every change that destroys or hides data: a lead sees its effects first, and it is logged."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from sqlmodel import Session, col, select

from judgeops.access import Actor
from judgeops.curation.results import Action, Change, ChangeLog, ChangeRequest, LoggedChange
from judgeops.errors import ConflictError
from judgeops.model.identity import digest, new_id
from judgeops.store.tables.changes import ChangeRow
from judgeops.workspace import Workspace

Log = Callable[[Session], None]


@dataclass(frozen=True)
class Proposal:
    """A change that has been checked and not yet made.

    The log keeps `summary` and `effects`, so they must hold nothing that the change erases.
    `subject` is any JSON value that tells two changes with the same sentences apart. `apply` calls
    its argument in the transaction that makes the change, and may return notes for the operator.
    """

    summary: str
    effects: Sequence[str]
    apply: Callable[[Log], Sequence[str] | None]
    subject: object = None


def make_change(
    workspace: Workspace,
    actor: Actor,
    action: Action,
    name: str | None,
    propose: Callable[[], Proposal],
    request: ChangeRequest,
) -> Change:
    """Preview or make a change to the set `name`, or to no single set.

    A change holds the set's lock, which imports take too. It is not reentrant.
    """
    actor.require("lead", "undo, retire, erase, delete, rename or move what is stored")
    lock = workspace.db.exclusive("set", name or "", doing=f"writing to the set {name!r}")
    with nullcontext() if request.preview else lock:
        if not request.preview and (made := _already_made(workspace, action, request.stamp)):
            return made
        proposal = propose()
        summary, effects = proposal.summary, list(proposal.effects)
        change = Change(action=action, set=name, summary=summary, effects=effects, done=False)
        seen = digest(change.to_dict(), proposal.subject)
        if request.preview:
            return change.model_copy(update={"stamp": f"{new_id()}-{seen}"})
        if request.stamp is not None and not request.stamp.endswith(f"-{seen}"):
            raise ConflictError(
                "What this affects has changed since it was shown, so nothing was done. "
                "Look at it again."
            )
        row = ChangeRow(
            id=_log_id(request.stamp or new_id()),
            set_name=name,
            action=action,
            by=actor.name,
            summary=summary,
            effects=effects,
        )
        notes = proposal.apply(lambda session: session.add(row))
    return change.model_copy(update={"done": True, "notes": list(notes or ())})


def read_log(workspace: Workspace, actor: Actor, name: str | None = None) -> ChangeLog:
    """The changes to a set, which may have been deleted, or else all changes."""
    actor.require("lead", "read the log of changes")
    query = select(ChangeRow).order_by(col(ChangeRow.time).desc())
    with workspace.db.read() as session:
        rows = session.exec(query.filter_by(set_name=name) if name else query).all()
    return ChangeLog(changes=[_logged(row) for row in rows])


def _already_made(workspace: Workspace, action: Action, stamp: str | None) -> Change | None:
    """A second click, or a request that is sent again, gets the first one's answer."""
    with workspace.db.read() as session:
        row = session.get(ChangeRow, _log_id(stamp)) if stamp else None
    if row is None or row.action != action:
        return None
    return Change(**_logged(row).model_dump(exclude={"time", "by"}), done=True)


def _log_id(stamp: str) -> str:
    """A hash, since the rest of a stamp derives from a `subject` that may have been erased."""
    return digest(stamp)


def _logged(row: ChangeRow) -> LoggedChange:
    return LoggedChange(
        **row.model_dump(exclude={"id", "set_name", "set_deleted"}), set=row.set_name
    )
