"""The pages for judges."""

import json
from functools import partial
from typing import Any

from flask import render_template
from flask.typing import ResponseReturnValue

from judgeops.calibration.wording import counted
from judgeops.errors import ConflictError, InputError
from judgeops.holdout.check import standings
from judgeops.jobs.judge_runs import enqueue_judge_run, judge_runs
from judgeops.judges.editing import configuration_stamp, endpoint_names, save_judge
from judgeops.judges.overview import list_judges
from judgeops.judges.run import RunRequest, run_judge
from judgeops.model.definition import JudgeRole, Spec
from judgeops.probes.probe import probe_set
from judgeops.probes.results import ProbeRequest
from labeling_ui import forms
from labeling_ui.routing import Link, actor, allow, feature, workspace

blueprint = feature("judges", __name__)
LINKS = [Link("Judges", "judges.overview", role="developer", place="set", order=40)]


class JudgeForm(Spec):
    judge: str
    role: JudgeRole | None = None
    endpoint: str | None = None
    model: str | None = None
    prompt: str = ""
    parameters: str = "{}"
    editing: bool = False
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
    return _page(
        "judges/judge.html",
        name,
        parameters=json.dumps(parameters, ensure_ascii=False) if parameters else "",
        judge=summary,
        stamp=summary.configuration and configuration_stamp(summary.configuration),
        jobs=judge_runs(workspace(), actor(), name, judge)[:5],
        **context,
    )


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
    request = forms.form(ProbeRequest)
    if request.calls:
        options = request.model_dump(mode="json") | {"job": "probe"}
        enqueue_judge_run(workspace(), actor(), name, judge, options)
        notice = "Probing has started. It continues if you leave this page."
    else:
        notice = probe_set(workspace(), actor(), name, judge, request).finding
    return forms.redirect_to(".show", notice, judge=judge)


def _changes(name: str, form: JudgeForm) -> dict[str, Any]:
    """The form states all parameters, so those that it leaves out are removed."""
    try:
        parameters = {**json.loads(form.parameters)}
    except (ValueError, TypeError, RecursionError):
        raise InputError('Write the parameters as JSON, such as {"temperature": 0.2}.') from None
    judges = {judge.name: judge for judge in list_judges(workspace(), actor(), name).judges}
    stored = judges[form.judge].configuration if form.judge in judges else None
    changes = form.model_dump(include={"role", "endpoint", "model", "prompt"}, exclude_none=True)
    return changes | {"parameters": dict.fromkeys(stored.parameters if stored else ()) | parameters}


def _page(template: str, name: str, **context: Any) -> str:
    statuses = {status.judge: status for status in standings(workspace(), actor(), name)}
    endpoints = endpoint_names(workspace(), actor())
    return render_template(template, statuses=statuses, endpoints=endpoints, **context)
