"""Draw rounds, follow their campaigns and raters, and adjudicate."""

import io
from itertools import groupby

from flask import render_template, request, send_file
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field

from judgeops.campaigns import wording
from judgeops.campaigns.drawing import draw_round, forecast_round
from judgeops.campaigns.progress import campaign_progress
from judgeops.campaigns.rounds import MOST_LABELS, RoundOrder, set_closed
from judgeops.errors import InputError
from judgeops.judges.grading import referred_runs
from judgeops.judges.grading.run_files import write_run_csv
from judgeops.labelling.adjudication import Docket, Ruling, docket, rule
from judgeops.labelling.examples import seed_known
from judgeops.labelling.quality import label_quality
from judgeops.model.identity import new_id
from judgeops.model.scales import number_text
from judgeops.operations.campaigns import Seeding
from judgeops.operations.raters import CampaignClosing
from judgeops.operations.referrals import ReferralClosing
from judgeops.sets.opening import stored_set
from labeling_ui import forms
from labeling_ui.api import api
from labeling_ui.content import render_content
from labeling_ui.routing import Link, actor, allow, feature, workspace

blueprint = feature("campaigns", __name__)
LINKS = [
    Link("Campaigns", "campaigns.overview", role="lead", stage="Labels", order=30),
    Link("Agreement", "campaigns.agreement", role="lead", stage="Labels", order=31),
    Link("Adjudication", "campaigns.adjudication", role="lead", stage="Labels", order=32),
]


class DrawForm(RoundOrder):
    labels: int = Field(default=100, ge=1, le=MOST_LABELS)


class DocketQuery(BaseModel):
    ruled: bool = False
    page: int = 1


class RulingForm(Ruling):
    """The button for "cannot tell" sends an empty value. A `number` is typed, and has no button."""

    value: str | None = None
    number: float | None = None


@blueprint.get("/sets/<name>/campaigns")
@allow("lead")
def overview(name: str) -> str:
    progress = campaign_progress(workspace(), actor(), name)
    referrals = referred_runs.list_referrals(workspace(), actor(), name)
    return render_template("campaigns/overview.html", progress=progress, referrals=referrals)


@blueprint.post("/sets/<name>/referrals/<referral>/closing")
@allow("lead")
def close_referral(name: str, referral: str) -> ResponseReturnValue:
    closed = forms.form(ReferralClosing).closed
    referred_runs.close_referral(workspace(), actor(), name, referral, closed)
    return forms.redirect_to(".overview")


@blueprint.get("/sets/<name>/referrals/<referral>/run.csv")
@allow("lead")
def referred_run(name: str, referral: str) -> ResponseReturnValue:
    text = io.StringIO(newline="")
    write_run_csv(text, referred_runs.finished_run(workspace(), actor(), name, referral).run)
    file = io.BytesIO(text.getvalue().encode())
    return send_file(file, "text/csv", as_attachment=True, download_name=f"run-{referral}.csv")


@blueprint.get("/sets/<name>/campaigns/draw")
@allow("lead")
def draw(name: str) -> str:
    """The form, with the forecast for what it holds."""
    definition = stored_set(workspace(), name).definition
    judges = {judge: judge for judge in definition.judges}
    order, forecast, problem = DrawForm(), None, None
    try:
        order = forms.query(DrawForm)
        if "judge" not in request.args and judges:
            order = order.model_copy(update={"judge": next(iter(judges))})
        forecast = forecast_round(workspace(), actor(), name, order)
    except InputError as error:
        problem = str(error)
    is_rated = any(criterion.answer_scale.ordered for criterion in definition.criteria.values())
    return render_template(
        "campaigns/draw.html",
        criteria=list(definition.criteria),
        judges=judges if len(judges) == 1 else judges | {"": "None"},
        order=order,
        forecast=forecast,
        forecast_error=problem,
        has_checklists=definition.has_checklists,
        key=new_id(),
        aims={
            aim: title for aim, title in wording.AIMS.items() if is_rated or aim != "mean-rating"
        },
    )


@blueprint.post("/sets/<name>/campaigns/draw")
@allow("lead")
def record_draw(name: str) -> ResponseReturnValue:
    drawn = draw_round(workspace(), actor(), name, forms.form(RoundOrder))
    return forms.redirect_to(".overview", f"{wording.round_sentence(drawn)} Raters can start now.")


@blueprint.post("/sets/<name>/campaigns/closing")
@allow("lead")
def close(name: str) -> ResponseReturnValue:
    closing = forms.form(CampaignClosing)
    set_closed(workspace(), actor(), name, closing.campaign, closing.closed)
    return forms.redirect_to(".overview")


@blueprint.get("/sets/<name>/agreement")
@allow("lead")
def agreement(name: str) -> str:
    quality = label_quality(workspace(), actor(), name)
    return render_template("campaigns/agreement.html", quality=quality)


@blueprint.post("/sets/<name>/agreement/known")
@allow("lead")
def seed(name: str) -> ResponseReturnValue:
    seeded = seed_known(workspace(), actor(), name, forms.form(Seeding).items)
    return forms.redirect_to(".agreement", f"Known-answer items: {seeded.known}.")


@blueprint.get("/sets/<name>/adjudication")
@allow("lead")
def adjudication(name: str) -> str:
    query = forms.query(DocketQuery)
    queue = docket(workspace(), actor(), name, **query.model_dump(), render=render_content)
    cards = [list(same) for _, same in groupby(queue.disputes, lambda it: (it.position, it.parts))]
    return render_template("campaigns/adjudication.html", docket=queue, cards=cards, query=query)


@blueprint.post("/sets/<name>/adjudication")
@allow("lead")
def record_ruling(name: str) -> ResponseReturnValue:
    ruling, query = forms.form(RulingForm), forms.query(DocketQuery)
    if "value" not in request.form and not ruling.remove:
        if ruling.number is None:
            raise InputError("Choose an answer for the ruling.")
        ruling = ruling.model_copy(update={"value": number_text(ruling.number)})
    rule(workspace(), actor(), name, ruling)
    notice = "The ruling was taken back." if ruling.remove else "The ruling is saved."
    return forms.redirect_to(".adjudication", notice, **query.model_dump(exclude_defaults=True))


@blueprint.get("/api/v1/sets/<name>/disputes")
@api("lead")
def disputes(name: str, query: DocketQuery) -> Docket:
    """The adjudication queue, with labels and notes but no verdicts."""
    return docket(workspace(), actor(), name, **query.model_dump(), render=render_content)
