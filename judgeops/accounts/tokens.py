"""API tokens. A token acts as its person, with the role that they have at the time."""

from datetime import datetime

from sqlalchemy import delete, func, select

from judgeops import size_limits
from judgeops.access import Actor, Role
from judgeops.accounts.credentials import CREDENTIALS, PEOPLE, issue
from judgeops.accounts.people import changing_people, find_or_add
from judgeops.errors import InputError, NotFoundError, quoted
from judgeops.model.identity import fold
from judgeops.results import Result
from judgeops.workspace import Workspace

_ID_LENGTH = 12
_ID = func.substr(CREDENTIALS.c.hash, 1, _ID_LENGTH)


class Token(Result):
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
    with changing_people(workspace) as session:
        person = find_or_add(session, name, role)
        secret, row = issue(session, person.key, "token", days=None, label=label)
    return NewToken(
        id=row.hash[:_ID_LENGTH],
        name=person.name,
        role=person.role,
        label=label,
        created=row.created,
        token=secret,
    )


def list_tokens(workspace: Workspace, actor: Actor) -> Tokens:
    """Everyone's tokens for a lead, and their own for anyone else."""
    query = (
        select(_ID.label("id"), *PEOPLE.c["name", "role"], *CREDENTIALS.c["label", "created"])
        .join_from(CREDENTIALS, PEOPLE)
        .where(CREDENTIALS.c.kind == "token")
        .order_by(CREDENTIALS.c.created)
    )
    if not actor.has("lead"):
        query = query.where(PEOPLE.c.key == fold(actor.name))
    with workspace.db.read() as session:
        return Tokens(
            tokens=[Token(**row) for row in session.connection().execute(query).mappings()]
        )


def revoke_token(workspace: Workspace, actor: Actor, token_id: str) -> None:
    if token_id not in [token.id for token in list_tokens(workspace, actor).tokens]:
        raise NotFoundError(f"There is no token with the id {quoted(token_id)}.")
    with workspace.db.write() as session:
        session.connection().execute(
            delete(CREDENTIALS).where(CREDENTIALS.c.kind == "token", _ID.in_([token_id]))
        )
