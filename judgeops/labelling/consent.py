"""A rater agrees to take part, and may withdraw."""

from typing import Literal

from sqlalchemy import delete, select
from sqlmodel import Session

from judgeops.access import Actor
from judgeops.errors import ForbiddenError, NotFoundError, quoted
from judgeops.labelling.queue import LEASES, queue_transaction
from judgeops.results import Result
from judgeops.store.labels import LABELS
from judgeops.store.sets import all_sets, touch
from judgeops.store.tables.base import table
from judgeops.store.tables.labelling import ConsentRow, EnrolmentRow, WorkloadRow
from judgeops.store.tables.sets import WithdrawalRow
from judgeops.workspace import Workspace


class Participation(Result):
    rater: str
    status: Literal["new", "consented", "withdrawn"]


def participation(workspace: Workspace, actor: Actor) -> Participation:
    with workspace.db.read() as session:
        return _participation(session, actor.name)


def give_consent(workspace: Workspace, actor: Actor) -> Participation:
    with queue_transaction(workspace) as session:
        status = _participation(session, actor.name).status
        if status == "withdrawn":
            raise ForbiddenError(
                "You have withdrawn. To take part again, ask a lead to invite you under a new name."
            )
        if status == "new":
            session.add(ConsentRow(rater=actor.name))
    return Participation(rater=actor.name, status="consented")


def withdraw(workspace: Workspace, actor: Actor, rater: str | None = None) -> Participation:
    """The rater's labels leave every figure and export, and their items go back in the queue.
    Rulings stay, and a lead can go on ruling. A lead can withdraw another rater, such as one
    whose labels were imported."""
    rater = actor.name if rater is None else rater
    if rater != actor.name:
        actor.require("lead", "withdraw another rater")
    with queue_transaction(workspace) as session:
        if rater != actor.name and not _has_taken_part(session, rater):
            raise NotFoundError(f"No rater is called {quoted(rater)}.")
        if session.get(WithdrawalRow, rater) is None:
            session.add(WithdrawalRow(rater=rater))
            for rows in (table(ConsentRow), LEASES, table(EnrolmentRow), table(WorkloadRow)):
                session.connection().execute(delete(rows).where(rows.c.rater == rater))
            for stored in all_sets(session):
                touch(session, stored.id)
    return Participation(rater=rater, status="withdrawn")


def _participation(session: Session, rater: str) -> Participation:
    if session.get(WithdrawalRow, rater):
        return Participation(rater=rater, status="withdrawn")
    consented = session.get(ConsentRow, rater)
    return Participation(rater=rater, status="consented" if consented else "new")


def _has_taken_part(session: Session, rater: str) -> bool:
    if "\0" in rater:  # PostgreSQL would refuse the query
        return False
    labelled = select(LABELS.c.id).where(LABELS.c.rater == rater).limit(1)
    return _participation(session, rater).status != "new" or bool(session.scalar(labelled))
