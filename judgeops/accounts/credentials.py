"""Invitations, sessions and API tokens, stored only as hashes, and the server's signing key."""

import hashlib
import os
import secrets
import time
from typing import Literal

from sqlalchemy import bindparam, delete, or_, select
from sqlmodel import Session

from judgeops.access import Actor
from judgeops.store.tables.accounts import CredentialRow, PersonRow, SecretRow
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
    """A new secret for the person with this key, and the row that stores its hash."""
    session.connection().execute(delete(CREDENTIALS).where(CREDENTIALS.c.expires < time.time()))
    secret = f"jo_{secrets.token_hex(24)}"
    expires = None if days is None else time.time() + days * DAY
    row = CredentialRow(hash=_hash(secret), kind=kind, person=person, label=label, expires=expires)
    session.add(row)
    return secret, row


def holder(workspace: Workspace, kind: Kind, secret: str) -> Actor | None:
    """The person whom a secret authenticates. Nothing is cached, so revoking acts at once."""
    rows = workspace.db.rows(_HOLDER, _parameters(kind, secret))
    return Actor(rows[0].name, rows[0].role) if rows else None


def sign_in(workspace: Workspace, invitation: str) -> str | None:
    """Exchange an invitation for a session's secret. Only one of two concurrent calls succeeds."""
    with workspace.db.write() as session:
        row = session.connection().execute(_HOLDER, _parameters("invitation", invitation)).first()
        if row is None or not _revoke(session, invitation):
            return None
        return issue(session, row.key, "session", days=SESSION_DAYS)[0]


def sign_out(workspace: Workspace, secret: str) -> None:
    with workspace.db.write() as session:
        _revoke(session, secret)


def revoke_all(session: Session, person: str, *kinds: Kind) -> None:
    statement = delete(CREDENTIALS).filter_by(person=person).where(CREDENTIALS.c.kind.in_(kinds))
    session.connection().execute(statement)


def server_secret(workspace: Workspace) -> str:
    """The key that signs cookies, which all of a team's server processes share. It is generated on
    first use: in a file beside SQLite, or in PostgreSQL, which several machines can reach."""
    with workspace.db.exclusive("secret", doing="generating the secret"):
        if workspace.db.is_sqlite:
            workspace.make_home()
            path = workspace.settings.home / "secret"
            if not path.exists() or not path.stat().st_size:
                with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                    file.write(secrets.token_hex(32))
            return path.read_text()
        with workspace.db.write() as session:
            row = session.get(SecretRow, "server")
            if row is None:
                row = SecretRow(name="server", value=secrets.token_hex(32))
                session.add(row)
            return row.value


def _revoke(session: Session, secret: str) -> bool:
    statement = delete(CREDENTIALS).where(CREDENTIALS.c.hash == _hash(secret))
    return session.connection().execute(statement).rowcount == 1


def _parameters(kind: Kind, secret: str) -> dict[str, object]:
    return {"hash": _hash(secret), "kind": kind, "now": time.time()}


def _hash(secret: str) -> str:
    """A secret has 192 random bits, so a fast, unsalted hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
