"""Who is signed in on this device."""

from flask import session

from judgeops.access import Actor
from judgeops.accounts import credentials
from judgeops.workspace import Workspace


def session_holder(workspace: Workspace) -> Actor | None:
    if "secret" not in session:
        return None
    return credentials.holder(workspace, "session", session["secret"])


def start_session(workspace: Workspace, invitation: str) -> bool:
    """Use up an invitation. False if it is unknown, used or expired."""
    secret = credentials.sign_in(workspace, invitation)
    if secret:
        end_session(workspace)
        session.permanent = True
        session["secret"] = secret
    return secret is not None


def end_session(workspace: Workspace) -> None:
    if "secret" in session:
        credentials.sign_out(workspace, session["secret"])
    session.clear()
