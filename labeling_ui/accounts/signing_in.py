"""Sign in with a link, and out again."""

from flask import current_app, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from judgeops.accounts import credentials
from labeling_ui.guard import end_session, session_holder, start_session
from labeling_ui.returning import LOCAL_PATH
from labeling_ui.routing import allow, feature, workspace

blueprint = feature("accounts", __name__)


@blueprint.get("/sign-in")
@allow("anyone")
def sign_in() -> str:
    return render_template("accounts/sign_in.html")


@blueprint.get("/join/<secret>")
@allow("anyone")
def invitation(secret: str) -> ResponseReturnValue:
    """The link is used up on the next request, with the cookie that a link preview never sends.

    A user who is signed in must confirm, so that another site cannot switch their account.
    """
    invited = credentials.holder(workspace(), "invitation", secret)
    if invited is None:
        return _refused()
    if signed_in := session_holder(workspace()):
        return render_template("accounts/join.html", invited=invited, signed_in=signed_in)
    session["invitation"] = secret
    return _redirect_to_next()


@blueprint.post("/join/<secret>")
@allow("anyone")
def join(secret: str) -> ResponseReturnValue:
    return _redirect_to_next() if start_session(workspace(), secret) else _refused()


@blueprint.post("/sign-out")
@allow("rater")
def sign_out() -> ResponseReturnValue:
    end_session(workspace())
    return redirect(url_for(".sign_in"), 303)


def _redirect_to_next() -> ResponseReturnValue:
    target = request.args.get("next", "")
    return redirect(target if LOCAL_PATH.fullmatch(target) else "/", 303)


def _refused() -> ResponseReturnValue:
    current_app.extensions["guard"].count_failed_sign_in()
    return render_template("accounts/spent.html", signed_in=session_holder(workspace())), 403
