"""Issue and recognise the secrets that stand for a person. Only their hashes are stored."""

import hashlib
import secrets
import time
from typing import Literal

from sqlalchemy import bindparam, delete, or_, select
from sqlmodel import Session

from judgeops.access import Actor
from judgeops.store.tables.accounts import CredentialRow, PersonRow
from judgeops.store.tables.base import table
from judgeops.workspace import Workspace

Kind = Literal["invitation", "session", "token"]

SESSION_DAYS = 30
DAY = 24 * 60 * 60

CREDENTIALS, PEOPLE = table(CredentialRow), table(PersonRow)
_HOLDER = (
    select(PEOPLE.c.name, PEOPLE.c.role, PEOPLE.c.key)
    .join_from(CREDENTIALS, PEOPLE)
    .where(
        CREDENTIALS.c.hash == bindparam("hash"),
        CREDENTIALS.c.kind == bindparam("kind"),
        or_(CREDENTIALS.c.expires.is_(None), CREDENTIALS.c.expires > bindparam("now")),
        ~PEOPLE.c.disabled,
    )
)


def issue(
    session: Session, person: str, kind: Kind, *, days: float | None, label: str = ""
) -> tuple[str, CredentialRow]:
    """A new secret for the person with this key, and the row that will recognise it."""
    session.connection().execute(delete(CREDENTIALS).where(CREDENTIALS.c.expires < time.time()))
    secret = f"jo_{secrets.token_hex(24)}"
    expires = None if days is None else time.time() + days * DAY
    row = CredentialRow(hash=_hash(secret), kind=kind, person=person, label=label, expires=expires)
    session.add(row)
    return secret, row


def holder(workspace: Workspace, kind: Kind, secret: str) -> Actor | None:
    """Whom a secret stands for now. Nothing is cached, so a revocation holds at once."""
    row = workspace.db.row(_HOLDER, _asking(kind, secret))
    return Actor(row.name, row.role) if row else None


def sign_in(workspace: Workspace, invitation: str) -> str | None:
    """Use up an invitation and return a session's secret. Of two who race, one gets None."""
    with workspace.db.write() as session:
        row = session.connection().execute(_HOLDER, _asking("invitation", invitation)).first()
        if row is None or not _end(session, invitation):
            return None
        return issue(session, row.key, "session", days=SESSION_DAYS)[0]


def sign_out(workspace: Workspace, secret: str) -> None:
    with workspace.db.write() as session:
        _end(session, secret)


def end_all(session: Session, person: str, *kinds: Kind) -> None:
    session.connection().execute(
        delete(CREDENTIALS).where(CREDENTIALS.c.person == person, CREDENTIALS.c.kind.in_(kinds))
    )


def _end(session: Session, secret: str) -> bool:
    statement = delete(CREDENTIALS).where(CREDENTIALS.c.hash == _hash(secret))
    return session.connection().execute(statement).rowcount == 1


def _asking(kind: Kind, secret: str) -> dict[str, object]:
    return {"hash": _hash(secret), "kind": kind, "now": time.time()}


def _hash(secret: str) -> str:
    """A secret has 192 random bits, so a fast, unsalted hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
