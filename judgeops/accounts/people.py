"""Invite people, change their roles and disable them."""

import time
from datetime import UTC, datetime

from sqlalchemy import select
from sqlmodel import Session

from judgeops.access import OPERATOR, Actor, Role
from judgeops.accounts.address import public_url
from judgeops.accounts.credentials import CREDENTIALS, PEOPLE, end_all, issue
from judgeops.errors import InputError, NotFoundError, quoted
from judgeops.model.definition import Name, Spec
from judgeops.model.identity import fold
from judgeops.results import Result
from judgeops.store.tables.accounts import PersonRow
from judgeops.validation import validated
from judgeops.workspace import Workspace

INVITATION_DAYS = 7
DEVICE_LINK_MINUTES = 15
CHANGING_PEOPLE = "changing the people"
"""The lock that keeps two leads from adding one name, or from disabling each other."""


class Person(Result):
    """`invited` is whether a sign-in link is waiting to be used."""

    name: str
    role: Role
    disabled: bool
    invited: bool
    sessions: int


class People(Result):
    people: list[Person]


class Invitation(Result):
    """A single-use sign-in link. It is shown once, and cannot be looked up later."""

    name: str
    role: Role
    path: str
    url: str
    expires: datetime


class _Named(Spec):
    name: Name


def invite(
    workspace: Workspace, actor: Actor, name: str, role: Role | None, days: float = INVITATION_DAYS
) -> Invitation:
    """Add a person, or give one a new link in place of any unused one. It never changes a role."""
    actor.require("lead", "invite people")
    if not 0 < days <= 365:
        raise InputError(f"A link can last more than 0 and at most 365 days, not {days}.")
    with workspace.db.exclusive("people", doing=CHANGING_PEOPLE), workspace.db.write() as session:
        person = enrolled(session, name, role)
        end_all(session, person.key, "invitation")
        return _invitation(workspace, session, person, days)


def device_link(workspace: Workspace, actor: Actor) -> Invitation:
    """A short-lived link with which the actor signs in on another device."""
    with workspace.db.write() as session:
        person = find_person(session, actor.name)
        return _invitation(workspace, session, person, DEVICE_LINK_MINUTES / (24 * 60))


def list_people(workspace: Workspace, actor: Actor) -> People:
    actor.require("lead", "see the people")
    live = select(CREDENTIALS.c.person, CREDENTIALS.c.kind).where(
        CREDENTIALS.c.expires > time.time()
    )
    held: dict[str, list[str]] = {}
    with workspace.db.read() as session:
        for key, kind in session.connection().execute(live):
            held.setdefault(key, []).append(kind)
        rows = session.connection().execute(select(PEOPLE).order_by(PEOPLE.c.key)).all()
    return People(
        people=[
            Person(
                name=row.name,
                role=row.role,
                disabled=row.disabled,
                invited="invitation" in held.get(row.key, []),
                sessions=held.get(row.key, []).count("session"),
            )
            for row in rows
        ]
    )


def change_person(
    workspace: Workspace,
    actor: Actor,
    name: str,
    *,
    role: Role | None = None,
    disabled: bool | None = None,
) -> None:
    """Disabling ends a person's sessions, links and tokens for good. Their labels stay."""
    actor.require("lead", "change people")
    with workspace.db.exclusive("people", doing=CHANGING_PEOPLE), workspace.db.write() as session:
        person = find_person(session, name)
        disabled = person.disabled if disabled is None else disabled
        _change(session, actor, person, role or person.role, disabled)


def find_person(session: Session, name: str) -> PersonRow:
    person = session.get(PersonRow, fold(name)) if name.isprintable() else None
    if person is None:
        raise NotFoundError(f"Nobody is called {quoted(name)}. To add them, give a role.")
    return person


def enrolled(session: Session, name: str, role: Role | None) -> PersonRow:
    """The active person of this name, who is added if they are new and `role` is given.

    With a role, the caller may mean to add someone. A known name must then have that role and
    spelling, or a stranger could be handed another person's account.
    """
    name = " ".join(validated(_Named, {"name": name}, "").name.split())
    if fold(name) == OPERATOR.name:
        raise InputError(f"{quoted(name)} is the command line's own name. Choose another.")
    if role is not None and session.get(PersonRow, fold(name)) is None:
        session.add(PersonRow(key=fold(name), name=name, role=role))
        session.flush()
    person = find_person(session, name)
    if person.disabled:
        raise InputError(f"{quoted(name)} is disabled. Enable them first.")
    if role is not None and (person.name, person.role) != (name, role):
        raise InputError(
            f"{quoted(person.name)} is a {person.role} already, and names ignore letter "
            "case. For someone else, choose another name. To change that person's role, use the "
            "People page or `judgeops people change`."
        )
    return person


def _change(session: Session, actor: Actor, person: PersonRow, role: str, disabled: bool) -> None:
    if fold(actor.name) == person.key and (disabled or role != person.role):
        raise InputError("You cannot disable yourself or change your own role. Ask another lead.")
    person.role, person.disabled = role, disabled
    if disabled:
        end_all(session, person.key, "invitation", "session", "token")


def _invitation(
    workspace: Workspace, session: Session, person: PersonRow, days: float
) -> Invitation:
    secret, row = issue(session, person.key, "invitation", days=days)
    path = f"/join/{secret}"
    return Invitation(
        name=person.name,
        role=person.role,
        path=path,
        url=public_url(workspace.settings) + path,
        expires=datetime.fromtimestamp(row.expires or 0, UTC),
    )
