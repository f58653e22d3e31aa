"""Draw rounds and follow their campaigns."""

from flask import flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import Field

from judgeops.campaigns import wording
from judgeops.campaigns.drawing import draw_round, forecast_round
from judgeops.campaigns.progress import campaign_progress
from judgeops.campaigns.rounds import MOST_LABELS, RoundOrder, set_closed
from judgeops.errors import InputError
from judgeops.model.identity import new_id
from judgeops.operations.raters import CampaignClosing
from judgeops.sets.opening import stored_set
from labeling_ui import forms
from labeling_ui.routing import Link, actor, allow, feature, workspace

blueprint = feature("campaigns", __name__)
LINKS = [Link("Campaigns", "campaigns.overview", role="lead", place="set", order=30)]


class DrawForm(RoundOrder):
    labels: int = Field(default=100, ge=1, le=MOST_LABELS)


@blueprint.get("/sets/<name>/campaigns")
@allow("lead")
def overview(name: str) -> str:
    progress = campaign_progress(workspace(), actor(), name)
    return render_template("campaigns/overview.html", name=name, progress=progress)


@blueprint.get("/sets/<name>/campaigns/draw")
@allow("lead")
def draw(name: str) -> str:
    """The form, with the forecast for what it holds."""
    definition = stored_set(workspace(), name).definition
    order, forecast, problem = DrawForm(), None, None
    try:
        order = forms.query(DrawForm)
        if "judge" not in request.args and definition.judges:
            order = order.model_copy(update={"judge": next(iter(definition.judges))})
        forecast = forecast_round(workspace(), actor(), name, order)
    except InputError as error:
        problem = str(error)
    return render_template(
        "campaigns/draw.html",
        name=name,
        definition=definition,
        order=order,
        forecast=forecast,
        forecast_error=problem,
        key=new_id(),
        aims=wording.AIMS,
    )


@blueprint.post("/sets/<name>/campaigns/draw")
@allow("lead")
def record_draw(name: str) -> ResponseReturnValue:
    drawn = draw_round(workspace(), actor(), name, forms.form(RoundOrder))
    flash(f"{wording.round_sentence(drawn)} Raters can start now.")
    return redirect(url_for(".overview", name=name), 303)


@blueprint.post("/sets/<name>/campaigns/closing")
@allow("lead")
def close(name: str) -> ResponseReturnValue:
    closing = forms.form(CampaignClosing)
    set_closed(workspace(), actor(), name, closing.campaign, closing.closed)
    return redirect(url_for(".overview", name=name), 303)
