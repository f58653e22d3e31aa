"""The pages for judges."""

import json
from functools import partial
from typing import Any

from flask import flash, render_template, request, url_for
from flask.typing import ResponseReturnValue

from calibration_sets import STARTER_CASES
from judgeops.calibration.results import JudgeFigures, ReportRequest
from judgeops.calibration.wording import counted
from judgeops.errors import ConflictError, InputError, shortened
from judgeops.holdout.check import standings
from judgeops.holdout.compare import compare_set
from judgeops.holdout.ledger import untried
from judgeops.holdout.report import report_set
from judgeops.jobs.judge_runs import JudgeRunJob, enqueue_judge_run, judge_runs, stop_run
from judgeops.judges.editing import JudgeSaved, configuration_stamp, endpoint_names, save_judge
from judgeops.judges.history import diff_versions, revert_judge
from judgeops.judges.overview import list_judges
from judgeops.judges.run import run_judge
from judgeops.judges.run_request import RunRequest
from judgeops.model.definition import Judge, JudgeRole
from judgeops.model.spec import Spec
from judgeops.operations.judges import JudgeChanges, VersionPair
from judgeops.operations.judges import save_judge as change_judge
from judgeops.probes.calling import read_cases
from judgeops.probes.probe import probe_set
from judgeops.probes.results import ProbeReport, ProbeRequest
from judgeops.render.judge_versions import error_rate_tables
from judgeops.render.judges import unmeasured_notes
from judgeops.render.outline import as_text
from judgeops.sets.opening import stored_set
from labeling_ui import forms
from labeling_ui.routing import Link, actor, allow, feature, workspace

blueprint = feature("judges", __name__)
LINKS = [Link("Judges", "judges.overview", stage="Improve", order=10)]


class JudgeForm(Spec):
    judge: str
    role: JudgeRole | None = None
    endpoint: str | None = None
    model: str | None = None
    prompt: str = ""
    parameters: str = "{}"
    editing: bool = False
    based_on: str | None = None


class RevertForm(Spec):
    version: str
    based_on: str | None = None


@blueprint.get("/sets/<name>/judges")
@allow("developer")
def overview(name: str, **context: Any) -> str:
    judges = list_judges(workspace(), actor(), name).judges
    return _page("judges/overview.html", name, judges=judges, **context)


@blueprint.get("/sets/<name>/judges/<judge>")
@allow("developer")
def show(name: str, judge: str, **context: Any) -> str:
    (summary,) = list_judges(workspace(), actor(), name, judge).judges
    parameters = summary.configuration.parameters if summary.configuration else {}

    def errors_url(row: JudgeFigures) -> str:
        return url_for("items.errors", name=name, judge=row.judge, criterion=row.criterion)

    definition = stored_set(workspace(), name).definition
    rates = _error_rates(name, summary.name) if summary.versions else []
    return _page(
        "judges/judge.html",
        name,
        parameters=json.dumps(parameters, ensure_ascii=False) if parameters else "",
        judge=summary,
        stamp=summary.configuration and configuration_stamp(summary.configuration),
        rates=error_rate_tables(rates, errors_url if summary.configuration else None),
        jobs=judge_runs(workspace(), actor(), name, judge)[:5],
        criteria={"": "All"} | {key: key for key in definition.criteria_of(summary.name)},
        job_notes=_job_notes,
        **context,
    )


def _error_rates(name: str, judge: str) -> list[JudgeFigures]:
    """Over all items: on tune, and on the holdout if that costs no try."""
    asked = [ReportRequest(judges=(judge,), split="tune", disagreements=0)]
    if judge not in untried(workspace(), actor(), name):
        asked.append(ReportRequest(judges=(judge,), disagreements=0))
    rows = (row for one in asked for row in report_set(workspace(), actor(), name, one).results)
    return list({(r.criterion, r.split): r for r in rows if r.labelled and not r.stratum}.values())


def _job_notes(job: JudgeRunJob) -> list[str]:
    result = job.result or {}
    probes = ProbeReport.model_validate(result).probes if "probes" in result else []
    return [*unmeasured_notes(probes), *result.get("notes", ())]


@blueprint.get("/sets/<name>/judges/<judge>/versions")
@allow("developer")
def versions(name: str, judge: str) -> str:
    """Figures come from the tune split, so it costs no try."""
    pair = forms.query(VersionPair)
    change = diff_versions(workspace(), actor(), name, judge, pair.baseline, pair.candidate)
    (summary,) = list_judges(workspace(), actor(), name, judge).judges
    comparison, why_not = None, "Choose two versions that have been run."
    if change.candidate.id not in (None, change.baseline.id):
        old, new = (f"{summary.name}@{side.id}" for side in (change.baseline, change.candidate))
        on_tune = ReportRequest(split="tune", criteria=(change.criterion,))
        try:
            comparison = compare_set(workspace(), actor(), name, old, new, on_tune)
        except InputError as error:
            why_not = str(error)
    return render_template(
        "judges/versions.html",
        judge=summary,
        stamp=summary.configuration and configuration_stamp(summary.configuration),
        choices={
            row.id: f"{row.id[:8]}, {'current' if row.current else as_text(row.used or 'earlier')}"
            for row in summary.versions
            if row.criterion == change.criterion
        },
        change=change,
        comparison=comparison,
        why_not=why_not,
    )


@blueprint.post("/sets/<name>/judges/<judge>/revert")
@allow("developer")
def revert(name: str, judge: str) -> ResponseReturnValue:
    form = forms.form(RevertForm)
    try:
        revert_judge(workspace(), actor(), name, judge, form.version, form.based_on)
    except ConflictError:
        return show(name, judge, problem="Not reverted: someone has changed this judge since."), 409
    notice = f"It has the settings of version {form.version[:8]} again."
    return forms.redirect_to(".show", notice, judge=judge)


@blueprint.post("/sets/<name>/judges/<judge>/examples")
@allow("developer")
def renew_examples(name: str, judge: str) -> ResponseReturnValue:
    asked = forms.form(JudgeChanges)
    changes = JudgeChanges(criterion=asked.criterion, examples=asked.examples)
    judge = stored_set(workspace(), name).definition.judge_name(judge)
    return _saved(change_judge.function(workspace(), actor(), name, judge, changes))


@blueprint.post("/sets/<name>/judge-runs/<job>/stop")
@allow("developer")
def stop(name: str, job: str) -> ResponseReturnValue:
    return forms.redirect_to(".show", judge=stop_run(workspace(), actor(), name, job).judge)


@blueprint.post("/sets/<name>/judges")
@allow("developer")
def save(name: str) -> ResponseReturnValue:
    form = forms.form(JudgeForm)
    save_as = partial(save_judge, workspace(), actor(), name, form.judge)
    try:
        saved = save_as(_changes(name, form), must_be_new=not form.editing, based_on=form.based_on)
    except ConflictError as error:
        draft = form.model_copy(update={"based_on": None})
        return show(name, form.judge, conflict=str(error), form=draft), 409
    except InputError as error:
        if form.editing:
            return show(name, form.judge, problem=str(error), form=form), 400
        return overview(name, problem=str(error), form=form), 400
    return _saved(saved)


def _saved(saved: JudgeSaved) -> ResponseReturnValue:
    notice = "Saved as a new version. Run it to see how it does." if saved.new_version else "Saved."
    return forms.redirect_to(".show", notice, judge=saved.judge)


@blueprint.post("/sets/<name>/judges/<judge>/run")
@allow("developer")
def run(name: str, judge: str) -> ResponseReturnValue:
    try:
        options = forms.form(RunRequest).model_dump(mode="json")
        dry_run: dict[str, Any] = options | {"dry_run": True}
        planned = run_judge(workspace(), actor(), name, judge, **dry_run)
        work = f"{counted(planned.calls, 'call')} for {counted(planned.items, 'item')}"
        if options["dry_run"]:
            return show(name, judge, dry_run=f"This run would make {work}.")
        enqueue_judge_run(workspace(), actor(), name, judge, options)
    except InputError as error:
        return show(name, judge, problem=str(error)), 400
    notice = f"Started: {work}. It continues if you leave this page."
    return forms.redirect_to(".show", notice, judge=judge)


@blueprint.post("/sets/<name>/judges/<judge>/probe")
@allow("developer")
def probe(name: str, judge: str) -> ResponseReturnValue:
    asked = forms.form(ProbeRequest)
    _add_cases(name, judge, asked)
    if asked.calls:
        options = asked.model_dump(mode="json") | {"job": "probe"}
        enqueue_judge_run(workspace(), actor(), name, judge, options)
        notice = "Probing has started. It continues if you leave this page."
    else:
        report = probe_set(workspace(), actor(), name, judge, asked)
        flash(report.finding, "good")
        notice = shortened(" ".join(unmeasured_notes(report.probes)), 1500)  # it goes in a cookie
        return forms.redirect_to(".show", notice, "info", judge=judge)
    return forms.redirect_to(".show", notice, judge=judge)


def _add_cases(name: str, judge: str, asked: ProbeRequest) -> None:
    """Keep the form's reviewed cases with the set, where the probing finds them."""
    with forms.uploads("cases", required=False) as paths:
        files = [*paths, STARTER_CASES] if "starter" in request.form else paths
        cases = [case for file in files for case in read_cases(file)]
    if files:
        keep = ProbeRequest(criteria=asked.criteria, probes=("cases",), calls=False)
        probe_set(workspace(), actor(), name, judge, keep, cases)


def _changes(name: str, form: JudgeForm) -> dict[str, Any]:
    """The form states the model and all parameters, so what it leaves out is removed."""
    try:
        parameters = {**json.loads(form.parameters)}
    except (ValueError, TypeError, RecursionError):
        raise InputError('Write the parameters as JSON, such as {"temperature": 0.2}.') from None
    judges = {judge.name: judge for judge in list_judges(workspace(), actor(), name).judges}
    stored = judges[form.judge].configuration if form.judge in judges else None
    changes = form.model_dump(include={"role", "endpoint", "prompt"}, exclude_none=True)
    parameters = dict.fromkeys(stored.parameters if stored else ()) | parameters
    additions = _additions(stored) if stored else {}
    return changes | {"model": form.model, "parameters": parameters, "additions": additions}


def _additions(stored: Judge) -> dict[str, Any]:
    """The judge's additions, with the form's changes to them."""
    additions = {}
    for number, (criterion, added) in enumerate(stored.additions.items()):
        typed = request.form.get(f"instructions-{number}", added.instructions)
        examples = () if f"no-examples-{number}" in request.form else added.examples
        if typed or examples:
            edits = {"instructions": typed.replace("\r\n", "\n"), "examples": examples}
            additions[criterion] = added.model_dump() | edits
    return additions


def _page(template: str, name: str, **context: Any) -> str:
    statuses = {status.judge: status for status in standings(workspace(), actor(), name)}
    endpoints = endpoint_names(workspace(), actor())
    return render_template(template, statuses=statuses, endpoints=endpoints, **context)
