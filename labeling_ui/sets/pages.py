"""The home page, and a set's report, holdout and items. Opening a page never uses a try."""

from functools import partial

from flask import Response, redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel

from judgeops.calibration.report import RUN_AGAIN
from judgeops.calibration.results import JudgeFigures, Report, ReportRequest
from judgeops.campaigns.costs.forecast import forecast_cost
from judgeops.campaigns.costs.results import CostRequest
from judgeops.errors import ForbiddenError, InputError, TryNeededError
from judgeops.gate.results import JudgeStatus
from judgeops.holdout.certificates import current_certificate
from judgeops.holdout.check import check_set, read_check, standings
from judgeops.holdout.compare import compare_set
from judgeops.holdout.ledger import allow_more, read_ledger, retire_round, untried
from judgeops.holdout.report import report_set
from judgeops.holdout.share import why_fixed
from judgeops.holdout.visibility import WITHHELD
from judgeops.model.definition import Scope
from judgeops.model.records import Split
from judgeops.operations.holdout import Grant
from judgeops.render.html import report_page
from judgeops.render.report import report_outline
from judgeops.sets.opening import open_pool, stored_set, summarise_sets
from labeling_ui import forms
from labeling_ui.returning import show_at
from labeling_ui.routing import Link, actor, allow, feature, workspace

home, report = feature("home", __name__), feature("report", __name__)
holdout, items = feature("holdout", __name__), feature("items", __name__)
LINKS = [
    Link("Sets", "home.index", order=0),
    Link("Report", "report.show", stage="Decide", order=0),
    Link("Items", "items.browse", stage="Data", order=10),
    Link("Holdout", "holdout.show", stage="Decide", order=70),
]

_DISAGREEMENTS = 10


class ReportFilter(BaseModel):
    judge: str | None = None
    split: Split | None = None


class JudgePair(BaseModel):
    baseline: str | None = None
    candidate: str | None = None
    split: Split = "tune"


class CheckQuery(BaseModel):
    judge: str | None = None
    scope: Scope | None = None
    criteria: tuple[str, ...] = ()


class CheckForm(CheckQuery):
    renew: bool = False


@home.get("/")
@allow("rater")
def index() -> ResponseReturnValue:
    if not actor().has("developer"):
        return redirect(url_for("rating.start"))
    sets = summarise_sets(workspace(), actor()).sets
    cards = [(summary, *_statuses(summary.name)) for summary in sets]
    return render_template("sets/home.html", sets=cards)


def _statuses(name: str) -> tuple[list[JudgeStatus], str | None]:
    """The judges' statuses, or an error message, so that one bad set does not break the page."""
    try:
        return standings(workspace(), actor(), name), None
    except InputError as error:
        return [], str(error)


@report.get("/sets/<name>")
@allow("developer")
def show(name: str) -> str:
    view, definition = forms.query(ReportFilter), stored_set(workspace(), name).definition
    outline, why_no_figures, untried_judges = None, [], list[str]()
    if definition.judges:
        result, untried_judges = _report(name, view, _DISAGREEMENTS)
        why_no_figures = [note for note in result.notes if note.endswith((WITHHELD, RUN_AGAIN))]
        if any(row.labelled for row in result.results):
            outline = report_outline(
                result, detailed=True, folded=True, link=partial(_errors_url, name)
            )
    statuses = standings(workspace(), actor(), name)
    checked = [row for row in statuses if row.status and view.judge in (None, row.judge)]
    try:
        cost, why_no_cost = (
            forecast_cost(workspace(), actor(), name, CostRequest(judge=view.judge)),
            None,
        )
    except InputError as error:
        cost, why_no_cost = None, str(error)
    all_holdout = definition.holdout == 1
    return render_template(
        "sets/report.html",
        view=view,
        definition=definition,
        untried_judges=untried_judges,
        allowance=read_ledger(workspace(), actor(), name).allowance if untried_judges else None,
        why_no_figures=why_no_figures,
        may_reduce=all_holdout and not why_fixed(workspace(), open_pool(workspace(), name)),
        statuses=checked if view.split != "tune" else [],
        outline=outline,
        cost=cost,
        why_no_cost=why_no_cost,
    )


@report.route("/sets/<name>/compare", methods=["GET", "POST"])
@allow("developer")
def compare(name: str) -> str:
    """A comparison that would use a try is shown only after a POST confirms it."""
    pair, definition = forms.query(JudgePair), stored_set(workspace(), name).definition
    page = partial(render_template, "sets/comparison.html", pair=pair, judges=[*definition.judges])
    if not (pair.baseline and pair.candidate):
        free = [key for key, judge in definition.judges.items() if judge.role == "development"]
        if len(free) < 2:
            return page()
        pair.baseline, pair.candidate, pair.split = free[0], free[1], "tune"
    baseline, candidate = map(definition.judge_name, (pair.baseline, pair.candidate))
    request = ReportRequest(split=pair.split)
    try:
        result = compare_set(workspace(), actor(), name, baseline, candidate, request)
    except TryNeededError as cost:
        return page(cost=str(cost))
    except (InputError, ForbiddenError) as error:
        return page(problem=str(error))
    return page(comparison=result)


@report.get("/sets/<name>/report.html")
@allow("developer")
def download(name: str) -> Response:
    result, _ = _report(name, forms.query(ReportFilter), None)
    page = report_page(result, standings(workspace(), actor(), name, with_certificates=True))
    return Response(page, headers={"Content-Disposition": "attachment; filename=report.html"})


@report.post("/sets/<name>/reveal")
@allow("developer")
def reveal(name: str) -> ResponseReturnValue:
    asked = forms.form(ReportRequest)
    judges, split = asked.judges, asked.split
    request = ReportRequest(judges=judges, split=split, disagreements=0)
    report_set(workspace(), actor(), name, request)
    return forms.redirect_to(".show", judge=judges[0] if len(judges) == 1 else None, split=split)


@report.get("/sets/<name>/check")
@allow("developer")
def show_check(name: str) -> ResponseReturnValue:
    """The report offers the check that would cost a try."""
    asked = forms.query(CheckQuery)
    result = read_check(workspace(), actor(), name, **asked.model_dump()) if asked.judge else None
    if result is None:
        return forms.redirect_to(".show", judge=asked.judge)
    return render_template("sets/check.html", check=result)


@report.post("/sets/<name>/check")
@allow("developer")
def check(name: str) -> str:
    form = forms.form(CheckForm)
    result = check_set(workspace(), actor(), name, **form.model_dump())
    show_at(".show_check", name=name, judge=result.judge, scope=form.scope, criteria=form.criteria)
    return render_template("sets/check.html", check=result)


def _report(name: str, view: ReportFilter, disagreements: int | None) -> tuple[Report, list[str]]:
    """The report, and the judges not yet tried on the holdout. If there are any, it is on tune."""
    judge = view.judge and stored_set(workspace(), name).definition.judge_name(view.judge)
    all_untried = untried(workspace(), actor(), name)
    untried_judges = [other for other in all_untried if judge in (None, other)]
    request = ReportRequest(
        judges=(judge,) if judge else (),
        split="tune" if untried_judges else view.split,
        disagreements=disagreements,
    )
    return report_set(workspace(), actor(), name, request), untried_judges


def _errors_url(name: str, figures: JudgeFigures, kind: str | None) -> str:
    stratum = [f"{field}={value}" for field, value in figures.stratum.items()]
    judge, criterion = figures.judge, figures.criterion
    return url_for(
        "items.errors", name=name, judge=judge, criterion=criterion, stratum=stratum, kind=kind
    )


@holdout.get("/sets/<name>/holdout", endpoint="show")
@allow("developer")
def show_holdout(name: str) -> str:
    certificates = [
        (status, certificate)
        for status in standings(workspace(), actor(), name)
        if (certificate := current_certificate(workspace(), name, status.judge))
    ]
    ledger = read_ledger(workspace(), actor(), name)
    return render_template("sets/holdout.html", ledger=ledger, certificates=certificates)


@holdout.post("/sets/<name>/holdout/allowance")
@allow("lead")
def grant(name: str) -> ResponseReturnValue:
    ledger = allow_more(workspace(), actor(), name, **forms.form(Grant).model_dump())
    return forms.redirect_to(".show", f"Allowed. {ledger.allowance.sentence()}")


@holdout.post("/sets/<name>/holdout/rounds/<round_id>/retire")
@allow("lead")
def retire(name: str, round_id: str) -> ResponseReturnValue:
    retire_round(workspace(), actor(), name, round_id)
    return forms.redirect_to(".show", "The round's items are now in the tune split.")
