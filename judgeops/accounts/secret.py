"""The generated secret that signs cookies, which every server process of a team must share."""

import os
import secrets

from judgeops.store.tables.accounts import SecretRow
from judgeops.workspace import Workspace


def server_secret(workspace: Workspace) -> str:
    """It lies beside a SQLite database, and inside a PostgreSQL one, which spans machines."""
    with workspace.db.exclusive("secret", doing="generating the secret"):
        return _from_file(workspace) if workspace.db.is_sqlite else _from_database(workspace)


def _from_file(workspace: Workspace) -> str:
    workspace.make_home()
    path = workspace.settings.home / "secret"
    if not path.exists() or not path.stat().st_size:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
            file.write(secrets.token_hex(32))
    return path.read_text()


def _from_database(workspace: Workspace) -> str:
    with workspace.db.write() as session:
        row = session.get(SecretRow, "server")
        if row is None:
            session.add(row := SecretRow(name="server", value=secrets.token_hex(32)))
        return row.value
