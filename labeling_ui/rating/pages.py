"""A rater's pages: consent, the labelling screen, and withdrawal."""

from typing import Annotated

from flask import redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field

from judgeops.assisted.blocks import next_step
from judgeops.labelling import consent, examples, guide
from judgeops.labelling.messages import BATCH, NOTE_LENGTH, RESERVE, Mode
from judgeops.labelling.queue import sets_with_work
from judgeops.model.identity import digest
from labeling_ui import forms
from labeling_ui.routing import Link, actor, allow, feature, secret, workspace

blueprint = feature("rating", __name__)
LINKS = [Link("Label", "rating.start", role="rater", order=20)]


class Visit(BaseModel):
    """`next` is a path of this server, to go on to after consenting or finishing."""

    mode: Mode = "rating"
    next: Annotated[str, Field(pattern=r"^/(\w[^\\\s]*)?$")] | None = None


@blueprint.get("/rate")
@allow("rater")
def start() -> str:
    visit = forms.query(Visit)
    if consent.participation(workspace(), actor()).status != "consented":
        return _about(visit)
    return render_template(
        "rating/screen.html",
        visit=visit,
        owner=digest(secret().hex(), actor().name),
        review=visit.mode == "rating" and next_step(workspace(), actor()).task != "none",
        batch=BATCH,
        reserve=RESERVE,
        note_length=NOTE_LENGTH,
    )


@blueprint.get("/rate/about")
@allow("rater")
def about() -> str:
    return _about(Visit())


@blueprint.post("/rate/consent")
@allow("rater")
def agree() -> ResponseReturnValue:
    visit = forms.form(Visit)
    consent.give_consent(workspace(), actor())
    if visit.mode == "practice":
        examples.start_practice(workspace(), actor())
    if visit.next:
        return redirect(visit.next, 303)
    return redirect(url_for(".start", **visit.model_dump(exclude_defaults=True)), 303)


@blueprint.post("/rate/withdraw")
@allow("rater")
def withdraw() -> ResponseReturnValue:
    consent.withdraw(workspace(), actor())
    return redirect(url_for(".about"), 303)


def _about(visit: Visit) -> str:
    sets = sets_with_work(workspace())
    return render_template(
        "rating/about.html",
        visit=visit,
        status=consent.participation(workspace(), actor()).status,
        guides=guide.open_guides(workspace()),
        can_practise=any(examples.practice_offers(workspace(), stored.name) for stored in sets),
    )
