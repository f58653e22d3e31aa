"""A set's report and the gate's answer. Opening a page never spends a try of the holdout."""

from functools import partial

from flask import Response, redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel

from judgeops.calibration.report import RUN_AGAIN
from judgeops.calibration.results import JudgeFigures, Report, ReportRequest
from judgeops.errors import ForbiddenError, InputError, TryNeededError
from judgeops.holdout.check import check_set, standings
from judgeops.holdout.compare import compare_set
from judgeops.holdout.ledger import read_ledger, untried
from judgeops.holdout.report import report_set
from judgeops.holdout.visibility import WITHHELD
from judgeops.model.records import Split
from judgeops.render.html import report_page
from judgeops.render.report import report_outline
from judgeops.sets.opening import stored_set
from labeling_ui import forms
from labeling_ui.routing import Link, actor, allow, feature, workspace

blueprint = feature("report", __name__)
LINKS = [Link("Report", "report.show", place="set", order=0)]

_DISAGREEMENTS = 10


class View(BaseModel):
    judge: str | None = None
    split: Split | None = None


class ComparisonForm(BaseModel):
    baseline: str | None = None
    candidate: str | None = None
    split: Split = "tune"


class CheckForm(BaseModel):
    judge: str
    renew: bool = False


@blueprint.get("/sets/<name>")
@allow("developer")
def show(name: str) -> str:
    view, definition = forms.query(View), stored_set(workspace(), name).definition
    report, untried_judges = (
        _report(name, view, _DISAGREEMENTS) if definition.judges else (None, [])
    )
    outline = None
    if report and any(row.labelled for row in report.results):
        outline = report_outline(report, detailed=True, link=partial(_errors_url, name))
    return render_template(
        "sets/report.html",
        name=name,
        view=view,
        definition=definition,
        untried_judges=untried_judges,
        allowance=read_ledger(workspace(), actor(), name).allowance if untried_judges else None,
        why_no_figures=_why_no_figures(report) if report else [],
        standings=[
            standing
            for standing in standings(workspace(), actor(), name)
            if standing.status and view.judge in (None, standing.judge) and view.split != "tune"
        ],
        outline=outline,
    )


@blueprint.route("/sets/<name>/compare", methods=["GET", "POST"])
@allow("developer")
def compare(name: str) -> str:
    """A comparison that costs a try is shown once its page is posted back."""
    pair, definition = forms.query(ComparisonForm), stored_set(workspace(), name).definition
    page = partial(render_template, "sets/comparison.html", pair=pair, judges=[*definition.judges])
    if not (pair.baseline and pair.candidate):
        return page()
    baseline, candidate = map(definition.judge_name, (pair.baseline, pair.candidate))
    request = ReportRequest(split=pair.split)
    try:
        result = compare_set(workspace(), actor(), name, baseline, candidate, request)
    except TryNeededError as cost:
        return page(cost=str(cost))
    except (InputError, ForbiddenError) as error:
        return page(problem=str(error))
    return page(comparison=result)


@blueprint.get("/sets/<name>/report.html")
@allow("developer")
def download(name: str) -> Response:
    page = report_page(_report(name, forms.query(View), None)[0])
    return Response(page, headers={"Content-Disposition": "attachment; filename=report.html"})


@blueprint.post("/sets/<name>/reveal")
@allow("developer")
def reveal(name: str) -> ResponseReturnValue:
    judges = forms.form(ReportRequest).judges
    report_set(workspace(), actor(), name, ReportRequest(judges=judges, disagreements=0))
    return redirect(url_for(".show", name=name, judge=judges[0] if len(judges) == 1 else None), 303)


@blueprint.post("/sets/<name>/check")
@allow("developer")
def check(name: str) -> str:
    form = forms.form(CheckForm)
    result = check_set(workspace(), actor(), name, form.judge, renew=form.renew)
    return render_template("sets/check.html", name=name, check=result)


def _report(name: str, view: View, disagreements: int | None) -> tuple[Report, list[str]]:
    """The report, and the judges not yet tried on the holdout. If there are any, it shows tune."""
    judge = view.judge and stored_set(workspace(), name).definition.judge_name(view.judge)
    untried_judges = [
        other for other in untried(workspace(), actor(), name) if judge in (None, other)
    ]
    request = ReportRequest(
        judges=(judge,) if judge else (),
        split="tune" if untried_judges else view.split,
        disagreements=disagreements,
    )
    return report_set(workspace(), actor(), name, request), untried_judges


def _why_no_figures(report: Report) -> list[str]:
    """The notes that say why a judge with verdicts has no figures."""
    return [note for note in report.notes if note == WITHHELD or note.endswith(RUN_AGAIN)]


def _errors_url(name: str, figures: JudgeFigures, kind: str | None) -> str:
    stratum = [f"{field}={value}" for field, value in figures.stratum.items()]
    return url_for(
        "items.errors",
        name=name,
        judge=figures.judge,
        criterion=figures.criterion,
        stratum=stratum,
        kind=kind,
    )
