"""Sign in with a link, and out again."""

import re

from flask import current_app, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from judgeops.accounts import credentials
from labeling_ui.routing import allow, feature, workspace

blueprint = feature("accounts", __name__)

_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")


@blueprint.get("/sign-in")
@allow("anyone")
def sign_in() -> str:
    return render_template("accounts/sign_in.html")


@blueprint.get("/join/<secret>")
@allow("anyone")
def invitation(secret: str) -> ResponseReturnValue:
    """Opening a link changes nothing, since link previews and mail scanners open it too."""
    if invited := credentials.holder(workspace(), "invitation", secret):
        return render_template("accounts/join.html", invited=invited)
    return _refused()


@blueprint.post("/join/<secret>")
@allow("anyone")
def join(secret: str) -> ResponseReturnValue:
    started = credentials.sign_in(workspace(), secret)
    if started is None:
        return _refused()
    _end_session()
    session.permanent = True
    session["secret"] = started
    wanted = request.args.get("next", "")
    return redirect(wanted if _LOCAL_PATH.fullmatch(wanted) else "/", 303)


@blueprint.post("/sign-out")
@allow("rater")
def sign_out() -> ResponseReturnValue:
    _end_session()
    return redirect(url_for(".sign_in"), 303)


def _end_session() -> None:
    if "secret" in session:
        credentials.sign_out(workspace(), session["secret"])
    session.clear()


def _refused() -> ResponseReturnValue:
    current_app.extensions["guard"].count_failed_sign_in()
    signed_in = credentials.holder(workspace(), "session", session.get("secret", ""))
    return render_template("accounts/spent.html", signed_in=signed_in), 403
