"""Invite people, change their roles, disable them, and manage their API tokens."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from sqlalchemy import delete, func, select
from sqlmodel import Session

from judgeops import size_limits
from judgeops.access import OPERATOR, Actor, Role
from judgeops.accounts.address import public_url
from judgeops.accounts.credentials import CREDENTIALS, PEOPLE, issue, revoke_all
from judgeops.errors import InputError, NotFoundError, quoted
from judgeops.model.identity import fold
from judgeops.model.spec import Name, Spec
from judgeops.results import Result
from judgeops.store.erasure.tombstones import Tombstones
from judgeops.store.tables.accounts import PersonRow
from judgeops.store.tables.base import table
from judgeops.store.tables.sets import WithdrawalRow
from judgeops.validation import validated
from judgeops.workspace import Workspace

INVITATION_DAYS = 7
DEVICE_LINK_MINUTES = 15
_TOKEN_ID_LENGTH = 12
_TOKEN_ID = func.substr(CREDENTIALS.c.hash, 1, _TOKEN_ID_LENGTH)


class Person(Result):
    """`invited` is whether a sign-in link is waiting to be used, and `withdrawn` whether their
    labels were withdrawn."""

    name: str
    role: Role
    disabled: bool
    invited: bool
    sessions: int
    withdrawn: bool = False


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


@contextmanager
def _changing_people(workspace: Workspace) -> Iterator[Session]:
    """A transaction in which two leads cannot add the same name, or disable each other."""
    db = workspace.db
    with db.exclusive("people", doing="changing the people"), db.write() as session:
        yield session


def invite(
    workspace: Workspace, actor: Actor, name: str, role: Role | None, days: float = INVITATION_DAYS
) -> Invitation:
    """Add a person, or give one a new link in place of any unused one. It never changes a role."""
    actor.require("lead", "invite people")
    if not 0 < days <= 365:
        raise InputError(f"A link can last more than 0 and at most 365 days, not {days}.")
    with _changing_people(workspace) as session:
        person = _find_or_add(session, name, role)
        revoke_all(session, person.key, "invitation")
        return _invitation(workspace, session, person, days)


def device_link(workspace: Workspace, actor: Actor) -> Invitation:
    """A short-lived link with which the actor signs in on another device."""
    with workspace.db.write() as session:
        person = _find_person(session, actor.name)
        return _invitation(workspace, session, person, DEVICE_LINK_MINUTES / (24 * 60))


def list_people(workspace: Workspace, actor: Actor) -> People:
    actor.require("lead", "see the people")
    unexpired = select(CREDENTIALS.c.person, CREDENTIALS.c.kind).where(
        CREDENTIALS.c.expires > time.time()
    )
    counts = Counter(map(tuple, workspace.db.rows(unexpired)))
    withdrawn = {row.rater for row in workspace.db.rows(select(table(WithdrawalRow)))}
    people = [
        Person(
            name=row.name,
            role=row.role,
            disabled=row.disabled,
            invited=counts[row.key, "invitation"] > 0,
            sessions=counts[row.key, "session"],
            withdrawn=row.name in withdrawn,
        )
        for row in workspace.db.rows(select(PEOPLE).order_by(PEOPLE.c.key))
    ]
    return People(people=people)


def change_person(
    workspace: Workspace,
    actor: Actor,
    name: str,
    *,
    role: Role | None = None,
    disabled: bool | None = None,
) -> None:
    """Disabling ends a person's sessions, links and tokens permanently. Their labels stay."""
    actor.require("lead", "change people")
    with _changing_people(workspace) as session:
        person = _find_person(session, name)
        if fold(actor.name) == person.key and (disabled or role not in (None, person.role)):
            raise InputError(
                "You cannot disable yourself or change your own role. Ask another lead."
            )
        person.role = role or person.role
        if disabled is not None:
            person.disabled = disabled
        if person.disabled:
            revoke_all(session, person.key, "invitation", "session", "token")


def _find_person(session: Session, name: str) -> PersonRow:
    person = session.get(PersonRow, fold(name)) if name.isprintable() else None
    if person is None:
        raise NotFoundError(f"Nobody is called {quoted(name)}. To add them, give a role.")
    return person


def _find_or_add(session: Session, name: str, role: Role | None) -> PersonRow:
    """The active person of this name, who is added if they are new and `role` is given.

    With a role, the caller may mean to add someone. A known name must then have that role and
    spelling, or a stranger could be given another person's account.
    """
    name = " ".join(validated(_Named, {"name": name}, "").name.split())
    if fold(name) == OPERATOR.name:
        raise InputError(f"{quoted(name)} is the command line's own name. Choose another.")
    if role is not None and session.get(PersonRow, fold(name)) is None:
        if Tombstones(session).person(name):
            raise InputError(
                f"Someone called {quoted(name)} was erased, and imports give that name's labels "
                "their pseudonym. Choose another name."
            )
        session.add(PersonRow(key=fold(name), name=name, role=role))
        session.flush()
    person = _find_person(session, name)
    if person.disabled:
        raise InputError(f"{quoted(name)} is disabled. Enable them first.")
    if role is not None and (person.name, person.role) != (name, role):
        raise InputError(
            f"{quoted(person.name)} is a {person.role} already, and names ignore letter "
            "case. For someone else, choose another name. Change that person's role with "
            "`judgeops people change`."
        )
    return person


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


class Token(Result):
    """A token acts as its person, with the role that they have at the time."""

    id: str
    name: str
    role: Role
    label: str
    created: datetime


class NewToken(Token):
    """`token` is shown once, and cannot be looked up later."""

    token: str


class Tokens(Result):
    tokens: list[Token]


def create_token(
    workspace: Workspace, actor: Actor, name: str, role: Role | None = None, label: str = ""
) -> NewToken:
    """A token for a person. With `role`, a new name such as `ci` is added as a person."""
    actor.require("developer", "create a token")
    if fold(name) != fold(actor.name):
        actor.require("lead", "create a token for someone else")
    if not label.isprintable() or len(label) > size_limits.NAME_LENGTH:
        raise InputError(
            f"Describe the token in up to {size_limits.NAME_LENGTH} printable characters."
        )
    with _changing_people(workspace) as session:
        person = _find_or_add(session, name, role)
        secret, row = issue(session, person.key, "token", days=None, label=label)
    return NewToken(
        id=row.hash[:_TOKEN_ID_LENGTH],
        name=person.name,
        role=person.role,
        label=label,
        created=row.created,
        token=secret,
    )


def list_tokens(workspace: Workspace, actor: Actor) -> Tokens:
    """Everyone's tokens for a lead, and their own for anyone else."""
    query = (
        select(_TOKEN_ID.label("id"), *PEOPLE.c["name", "role"], *CREDENTIALS.c["label", "created"])
        .join_from(CREDENTIALS, PEOPLE)
        .where(CREDENTIALS.c.kind == "token")
        .order_by(CREDENTIALS.c.created)
    )
    if not actor.has("lead"):
        query = query.where(PEOPLE.c.key == fold(actor.name))
    return Tokens(tokens=[Token(**row._asdict()) for row in workspace.db.rows(query)])


def revoke_token(workspace: Workspace, actor: Actor, token_id: str) -> None:
    if token_id not in [token.id for token in list_tokens(workspace, actor).tokens]:
        raise NotFoundError(f"There is no token with the id {quoted(token_id)}.")
    statement = delete(CREDENTIALS).filter_by(kind="token").where(_TOKEN_ID.in_([token_id]))
    with workspace.db.write() as session:
        session.connection().execute(statement)
