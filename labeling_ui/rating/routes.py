"""The API behind the rater's screen. Items' texts are sent as safe HTML."""

from typing import Annotated

from pydantic import BaseModel, Field

from judgeops.labelling import consent, examples, exchange, guide
from judgeops.labelling.exchange import Earlier, earlier_items
from judgeops.labelling.messages import Exchange, Hand
from labeling_ui.api import api
from labeling_ui.content import render_content, render_markdown
from labeling_ui.rating.pages import blueprint
from labeling_ui.routing import actor, workspace


class Paging(BaseModel):
    skip: Annotated[int, Field(ge=0, le=10**9)] = 0


class GuideQuery(BaseModel):
    guide: int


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
    return earlier_items(workspace(), actor(), query.skip, render=render_content)


@blueprint.get("/api/v1/rating/guide")
@api("rater")
def read_guide(query: GuideQuery) -> guide.Guide:
    """The guidelines and precedents that apply to a card."""
    stored = guide.read_guide(workspace(), actor(), query.guide, render_content)
    return stored.model_copy(update={"guidelines": str(render_markdown(stored.guidelines))})
