"""Assisted review's pages and API."""

from contextlib import suppress

from flask import redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel

from judgeops.assisted import blocks
from judgeops.assisted.blocks import Step, Workload
from judgeops.assisted.findings import review_findings
from judgeops.assisted.reviews import ReviewOrder, close_review, open_review
from judgeops.errors import InputError
from judgeops.labelling.consent import participation
from judgeops.operations.assisted import ReviewClosing
from judgeops.sets.opening import stored_set
from labeling_ui import forms
from labeling_ui.api import api
from labeling_ui.routing import actor, allow, feature, workspace

blueprint = feature("assisted", __name__)


class ReviewForm(ReviewOrder):
    """A box that is not ticked sends nothing."""

    reasons: bool = False


class WorkloadForm(BaseModel):
    """Null `scales` skips the form."""

    scales: Workload | None


@blueprint.get("/assisted")
@allow("rater")
def take_part() -> ResponseReturnValue:
    if participation(workspace(), actor()).status != "consented":
        return redirect(url_for("rating.start", mode="assisted", next=request.path))
    return render_template("assisted/step.html", step=blocks.next_step(workspace(), actor()))


@blueprint.post("/assisted/block")
@allow("rater")
def begin() -> ResponseReturnValue:
    blocks.begin_block(workspace(), actor())
    return forms.redirect_to("rating.start", mode="assisted", next=url_for(".take_part"))


@blueprint.post("/assisted/workload")
@allow("rater")
def workload() -> ResponseReturnValue:
    scales = None if "skip" in request.form else forms.form(Workload)
    with suppress(InputError):  # no form is waiting, as after a double click
        blocks.record_workload(workspace(), actor(), scales)
    return forms.redirect_to(".take_part")


@blueprint.get("/sets/<name>/campaigns/assisted")
@allow("lead")
def findings(name: str) -> str:
    definition = stored_set(workspace(), name).definition
    return render_template(
        "assisted/findings.html",
        findings=review_findings(workspace(), actor(), name),
        criteria=list(definition.criteria),
        judges=[judge for judge, spec in definition.judges.items() if spec.role == "development"],
    )


@blueprint.post("/sets/<name>/campaigns/assisted")
@allow("lead")
def open_one(name: str) -> ResponseReturnValue:
    opened = open_review(workspace(), actor(), name, forms.form(ReviewForm))
    notice = f"Review {opened.number} is open, with {opened.items} items."
    return forms.redirect_to(".findings", notice)


@blueprint.post("/sets/<name>/campaigns/assisted/closing")
@allow("lead")
def close_one(name: str) -> ResponseReturnValue:
    close_review(workspace(), actor(), name, forms.form(ReviewClosing).number)
    return forms.redirect_to(".findings")


@blueprint.post("/api/v1/rating/assisted/block")
@api("rater")
def begin_block() -> Step:
    """Take your next block of a review, which an exchange in the mode `assisted` then serves."""
    return blocks.begin_block(workspace(), actor())


@blueprint.post("/api/v1/rating/assisted/workload")
@api("rater")
def record_workload(body: WorkloadForm) -> None:
    """Answer or skip the workload form for the block that you have finished."""
    blocks.record_workload(workspace(), actor(), body.scales)
