"""Sign in with a link, and out again."""

import re

from flask import current_app, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from judgeops.accounts import credentials
from labeling_ui.routing import allow, feature, workspace
from labeling_ui.sessions import end_session, session_holder, start_session

blueprint = feature("accounts", __name__)

_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")


@blueprint.get("/sign-in")
@allow("anyone")
def sign_in() -> str:
    return render_template("accounts/sign_in.html")


@blueprint.get("/join/<secret>")
@allow("anyone")
def invitation(secret: str) -> ResponseReturnValue:
    """A link is used up only when this cookie comes back, which a link preview never sends.

    Whoever is signed in is asked first, so that no other site can swap their account.
    """
    invited = credentials.holder(workspace(), "invitation", secret)
    if invited is None:
        return _refused()
    if signed_in := session_holder(workspace()):
        return render_template("accounts/join.html", invited=invited, signed_in=signed_in)
    session["invitation"] = secret
    return _onward()


@blueprint.post("/join/<secret>")
@allow("anyone")
def join(secret: str) -> ResponseReturnValue:
    return _onward() if start_session(workspace(), secret) else _refused()


@blueprint.post("/sign-out")
@allow("rater")
def sign_out() -> ResponseReturnValue:
    end_session(workspace())
    return redirect(url_for(".sign_in"), 303)


def _onward() -> ResponseReturnValue:
    wanted = request.args.get("next", "")
    return redirect(wanted if _LOCAL_PATH.fullmatch(wanted) else "/", 303)


def _refused() -> ResponseReturnValue:
    current_app.extensions["guard"].count_failed_sign_in()
    return render_template("accounts/spent.html", signed_in=session_holder(workspace())), 403
