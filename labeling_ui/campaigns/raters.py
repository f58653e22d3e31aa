"""Agreement, known-answer items and adjudication."""

from typing import Any

from flask import flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel

from judgeops.errors import InputError
from judgeops.labelling.adjudication import Docket, Ruling, docket, rule
from judgeops.labelling.examples import seed_known
from judgeops.labelling.quality import label_quality
from judgeops.operations.campaigns import Seeding
from labeling_ui import forms
from labeling_ui.api import api
from labeling_ui.campaigns.rounds import blueprint
from labeling_ui.content import render_content
from labeling_ui.routing import Link, actor, allow, workspace

LINKS = [
    Link("Agreement", "campaigns.agreement", role="lead", place="set", order=31),
    Link("Adjudication", "campaigns.adjudication", role="lead", place="set", order=32),
]


class DocketQuery(BaseModel):
    ruled: bool = False
    page: int = 1


class RulingForm(Ruling):
    """The button for "cannot tell" sends an empty value."""

    value: str | None = None


@blueprint.get("/sets/<name>/agreement")
@allow("lead")
def agreement(name: str) -> str:
    quality = label_quality(workspace(), actor(), name)
    return render_template("campaigns/agreement.html", name=name, quality=quality)


@blueprint.post("/sets/<name>/agreement/known")
@allow("lead")
def seed(name: str) -> ResponseReturnValue:
    seeded = seed_known(workspace(), actor(), name, forms.form(Seeding).items)
    flash(f"Known-answer items: {seeded.known}.")
    return redirect(url_for(".agreement", name=name), 303)


@blueprint.get("/sets/<name>/adjudication")
@allow("lead")
def adjudication(name: str) -> str:
    query = forms.query(DocketQuery)
    queue = docket(
        workspace(), actor(), name, ruled=query.ruled, page=query.page, render=render_content
    )
    return render_template("campaigns/adjudication.html", name=name, docket=queue, query=query)


@blueprint.post("/sets/<name>/adjudication")
@allow("lead")
def record_ruling(name: str) -> ResponseReturnValue:
    ruling, query = forms.form(RulingForm), forms.query(DocketQuery)
    if "value" not in request.form and not ruling.remove:
        raise InputError("Choose an answer for the ruling.")
    rule(workspace(), actor(), name, ruling)
    flash("The ruling was taken back." if ruling.remove else "The ruling is saved.")
    arguments: dict[str, Any] = query.model_dump(exclude_defaults=True)
    return redirect(url_for(".adjudication", name=name, **arguments), 303)


@blueprint.get("/api/v1/sets/<name>/disputes")
@api("lead")
def disputes(name: str, query: DocketQuery) -> Docket:
    """The adjudication queue, with labels and notes but no verdicts."""
    return docket(workspace(), actor(), name, **query.model_dump(), render=render_content)
