"""A rater's pages, and the API behind their screen, which sends items' texts as safe HTML."""

from typing import Annotated, Literal

from flask import redirect, render_template, session
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field

from judgeops.assisted.blocks import next_step
from judgeops.labelling import consent, examples, exchange, guide
from judgeops.labelling.exchange import Earlier, earlier_items
from judgeops.labelling.messages import BATCH, NOTE_LENGTH, RESERVE, Exchange, Hand, Mode
from judgeops.labelling.queue import sets_with_work
from judgeops.model.identity import digest
from judgeops.model.marks import MOST_MARKS
from labeling_ui import forms
from labeling_ui.api import api
from labeling_ui.content import render_content, render_markdown
from labeling_ui.routing import Link, actor, allow, feature, secret, workspace

blueprint = feature("rating", __name__)
LINKS = [Link("Label", "rating.start", role="rater", order=20)]


class Visit(BaseModel):
    """`next` is a path of this server, to go on to after consenting or finishing."""

    mode: Mode = "rating"
    next: Annotated[str, Field(pattern=r"^/(\w[^\\\s]*)?$")] | None = None


class Paging(BaseModel):
    skip: Annotated[int, Field(ge=0, le=10**9)] = 0
    mode: Literal["rating", "assisted"] = "rating"


class GuideQuery(BaseModel):
    guide: int


@blueprint.get("/rate")
@allow("rater")
def start() -> str:
    visit = forms.query(Visit)
    if consent.participation(workspace(), actor()).status != "consented":
        return about(visit)
    return render_template(
        "rating/screen.html",
        visit=visit,
        owner=digest(secret().hex(), actor().name),
        review=visit.mode == "rating" and next_step(workspace(), actor()).task != "none",
        batch=BATCH,
        reserve=RESERVE,
        note_length=NOTE_LENGTH,
        most_marks=MOST_MARKS,
        guides_read=session.get("guides", []),
    )


@blueprint.get("/rate/about")
@allow("rater")
def about(visit: Visit | None = None) -> str:
    sets, guides = sets_with_work(workspace()), guide.open_guides(workspace())
    session["guides"] = [shown.id for shown in guides]
    return render_template(
        "rating/about.html",
        visit=visit or Visit(),
        status=consent.participation(workspace(), actor()).status,
        guides=guides,
        can_practise=any(examples.practice_offers(workspace(), stored.name) for stored in sets),
    )


@blueprint.post("/rate/consent")
@allow("rater")
def agree() -> ResponseReturnValue:
    visit = forms.form(Visit)
    consent.give_consent(workspace(), actor())
    if visit.mode == "practice":
        examples.start_practice(workspace(), actor())
    if visit.next:
        return redirect(visit.next, 303)
    return forms.redirect_to(".start", **visit.model_dump(exclude_defaults=True))


@blueprint.post("/rate/withdraw")
@allow("rater")
def withdraw() -> ResponseReturnValue:
    consent.withdraw(workspace(), actor())
    return forms.redirect_to(".about")


@blueprint.post("/api/v1/rating/consent")
@api("rater")
def give_consent() -> consent.Participation:
    """Agree to take part, which a rater must do before labelling."""
    return consent.give_consent(workspace(), actor())


@blueprint.post("/api/v1/rating/withdrawal")
@api("rater")
def withdraw_self() -> consent.Participation:
    """Withdraw for good. Your labels leave every figure and export."""
    return consent.withdraw(workspace(), actor())


@blueprint.post("/api/v1/rating/exchange")
@api("rater")
def exchange_labels(body: Exchange) -> Hand:
    """Submit labels and take the next items. Sending a label again is harmless."""
    return exchange.exchange(workspace(), actor(), body, render_content)


@blueprint.post("/api/v1/rating/leave")
@api("rater")
def leave() -> None:
    """Release the items assigned to you, a minute from now."""
    exchange.leave(workspace(), actor())


@blueprint.post("/api/v1/rating/practice")
@api("rater")
def start_practice() -> None:
    """Prepare practice items, which an exchange in the mode `practice` then serves."""
    examples.start_practice(workspace(), actor())


@blueprint.get("/api/v1/rating/earlier")
@api("rater")
def earlier(query: Paging) -> Earlier:
    """Your own answers with their items, latest first."""
    return earlier_items(workspace(), actor(), query.skip, render=render_content, mode=query.mode)


@blueprint.get("/api/v1/rating/guide")
@api("rater")
def read_guide(query: GuideQuery) -> guide.Guide:
    """The guidelines and precedents that apply to a card."""
    stored = guide.read_guide(workspace(), actor(), query.guide, render_content)
    return stored.model_copy(update={"guidelines": str(render_markdown(stored.guidelines))})
