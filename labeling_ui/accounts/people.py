"""A person's own account, and the lead's page of people."""

from flask import g, render_template, request, session
from flask.typing import ResponseReturnValue
from pydantic import BaseModel

from judgeops.access import ROLES, Role
from judgeops.accounts import people
from judgeops.accounts.address import server_settings
from judgeops.errors import ForbiddenError
from labeling_ui.forms import form, redirect_to
from labeling_ui.routing import Link, actor, allow, feature, workspace

blueprint = feature("people", __name__)
LINKS = [Link("People", "people.everyone", role="lead", order=90)]


class PersonForm(BaseModel):
    person: str
    role: Role | None = None
    disabled: bool | None = None
    label: str = ""


@blueprint.before_request
def _refuse_tokens() -> None:
    if request.method == "POST" and "by_token" in g:
        raise ForbiddenError("A token cannot manage people or tokens. Sign in with a link.")


@blueprint.get("/account")
@allow("rater")
def account() -> str:
    listed = people.list_tokens(workspace(), actor()).tokens
    secrets = {kind: session.pop(kind, None) for kind in ("device_link", "new_token")}
    return render_template("accounts/account.html", tokens=listed, roles=ROLES, **secrets)


@blueprint.post("/account/link")
@allow("rater")
def device_link() -> ResponseReturnValue:
    return _show_once(".account", "device_link", _link(people.device_link(workspace(), actor())))


@blueprint.post("/account/tokens")
@allow("developer")
def create_token() -> ResponseReturnValue:
    fields = form(PersonForm)
    created = people.create_token(workspace(), actor(), fields.person, fields.role, fields.label)
    return _show_once(".account", "new_token", created.model_dump(include={"name", "token"}))


@blueprint.post("/account/tokens/<token_id>/revoke")
@allow("developer")
def revoke_token(token_id: str) -> ResponseReturnValue:
    people.revoke_token(workspace(), actor(), token_id)
    return redirect_to(".account", "The token is revoked.")


@blueprint.get("/people")
@allow("lead")
def everyone() -> str:
    listed, link = people.list_people(workspace(), actor()).people, session.pop("new_link", None)
    return render_template("accounts/people.html", people=listed, roles=ROLES, invitation=link)


@blueprint.post("/people")
@allow("lead")
def invite() -> ResponseReturnValue:
    fields = form(PersonForm)
    invitation = people.invite(workspace(), actor(), fields.person, fields.role)
    return _show_once(".everyone", "new_link", _link(invitation))


@blueprint.post("/people/change")
@allow("lead")
def change() -> ResponseReturnValue:
    fields = form(PersonForm)
    people.change_person(
        workspace(), actor(), fields.person, role=fields.role, disabled=fields.disabled
    )
    return redirect_to(".everyone", f"Changed {fields.person}.")


def _show_once(endpoint: str, kind: str, secret: dict[str, object]) -> ResponseReturnValue:
    """The server stores only a secret's hash, so the cookie carries it across the redirect."""
    session[kind] = secret
    return redirect_to(endpoint)


def _link(invitation: people.Invitation) -> dict[str, object]:
    """Without a configured address, a link leads to the one that this browser uses."""
    base = server_settings(workspace().settings).url or request.host_url
    url = base.rstrip("/") + invitation.path
    return invitation.model_dump(include={"name", "role", "expires"}) | {"url": url}
