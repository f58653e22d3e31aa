"""A person's own account, and the lead's page of people."""

from typing import Any

from flask import flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel

from judgeops.access import ROLES, Role
from judgeops.accounts import people
from judgeops.accounts.address import server_settings
from judgeops.errors import ForbiddenError, InputError
from labeling_ui.forms import form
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
    return _account_page()


@blueprint.post("/account/link")
@allow("rater")
def device_link() -> str:
    return _account_page(**_link_context(people.device_link(workspace(), actor())))


@blueprint.post("/account/tokens")
@allow("developer")
def create_token() -> str:
    fields = form(PersonForm)
    created = people.create_token(workspace(), actor(), fields.person, fields.role, fields.label)
    return _account_page(created=created)


@blueprint.post("/account/tokens/<token_id>/revoke")
@allow("developer")
def revoke_token(token_id: str) -> ResponseReturnValue:
    people.revoke_token(workspace(), actor(), token_id)
    flash("The token is revoked.")
    return redirect(url_for(".account"), 303)


@blueprint.get("/people")
@allow("lead")
def everyone() -> str:
    return _people_page()


@blueprint.post("/people")
@allow("lead")
def invite() -> ResponseReturnValue:
    try:
        fields = form(PersonForm)
        invitation = people.invite(workspace(), actor(), fields.person, fields.role)
        return _people_page(**_link_context(invitation))
    except InputError as error:
        return _people_page(problem=str(error)), 400


@blueprint.post("/people/change")
@allow("lead")
def change() -> ResponseReturnValue:
    fields = form(PersonForm)
    people.change_person(
        workspace(), actor(), fields.person, role=fields.role, disabled=fields.disabled
    )
    flash(f"Changed {fields.person}.")
    return redirect(url_for(".everyone"), 303)


def _link_context(invitation: people.Invitation) -> dict[str, Any]:
    """Without a configured address, a link leads to the one that this browser uses."""
    base = server_settings(workspace().settings).url or request.host_url
    return {"invitation": invitation, "link": base.rstrip("/") + invitation.path}


def _account_page(**context: Any) -> str:
    listed = people.list_tokens(workspace(), actor()).tokens
    return render_template("accounts/account.html", tokens=listed, roles=ROLES, **context)


def _people_page(**context: Any) -> str:
    listed = people.list_people(workspace(), actor()).people
    return render_template("accounts/people.html", people=listed, roles=ROLES, **context)
