"""A set's sources on its Manage page, and the page that previews and sets up a pull."""

from urllib.parse import urlencode

from flask import flash, redirect, render_template, request, url_for
from werkzeug import Response

from judgeops.errors import InputError, UnavailableError
from judgeops.pulling.options import PullOptions
from judgeops.pulling.pull import pull, remembered_options
from judgeops.pulling.results import Pull
from judgeops.pulling.sources import all_sources
from judgeops.pulling.status import list_sources
from judgeops.render.outline import Outline
from judgeops.render.pulling import pull_finding, scores_table
from labeling_ui import forms
from labeling_ui.controls import name_options
from labeling_ui.curation import pull_form
from labeling_ui.curation.pages import data_section
from labeling_ui.routing import actor, allow, feature, workspace

blueprint = feature("pulling", __name__)


@data_section(25)
def section(name: str) -> str:
    try:
        sources, problem = list_sources(workspace(), actor(), name).sources, None
    except InputError as error:  # a mistake in config.toml must not close the whole tab
        sources, problem = [], str(error)
    return render_template("curation/sources.html", sources=sources, unreadable=problem)


@blueprint.post("/sets/<name>/data/pull")
@allow("lead")
def again(name: str) -> Response:
    source = request.form.get("source", "")
    try:
        return _report(pull(workspace(), actor(), name, source))
    except UnavailableError as error:
        return forms.redirect_to("data.show", str(error), "bad")
    except InputError as error:
        flash(_worded(error), "bad")
        return redirect(url_for(".settings", set=name, source=source), 303)


@blueprint.get("/pull")
@allow("lead")
def settings() -> str:
    """The query string holds the form, so a reload and Back are safe. It only previews."""
    form, sources = request.args, list(all_sources(workspace().settings))
    name, source = form.get("set", "").strip(), form.get("source", "")
    is_sent, options, preview, problem = "since" in form, PullOptions(), None, None
    if name and source:
        try:
            if is_sent:
                options = pull_form.sent_options(form)
            else:
                options = remembered_options(workspace(), name, source) or options
            preview = pull(workspace(), actor(), name, source, options, preview=True, reset=is_sent)
            options = preview.options
        except (InputError, UnavailableError) as error:
            problem = _worded(error)
    rows = pull_form.rows_of(options, preview)
    return render_template(
        "curation/pull.html",
        sources=sources,
        set_name=name,
        source=source,
        preview=preview,
        finding=preview and pull_finding(preview),
        scores=preview and Outline(blocks=[scores_table(preview, _name_options)]),
        unread=[*dict.fromkeys(_name_options(it.problem) for it in preview.scores if it.problem)]
        if preview
        else [],
        notes=list(map(_name_options, preview.notes)) if preview else [],
        values=form if is_sent else pull_form.texts_of(options),
        rows=pull_form.sent_rows(form) if is_sent and problem else rows,
        labels=pull_form.LABELS,
        scales=pull_form.SCALE_CHOICES,
        problem=problem,
    )


@blueprint.post("/pull")
@allow("lead")
def submit() -> Response:
    form = request.form
    if form.get("action") == "pull":
        name, source = form.get("set", "").strip(), form.get("source", "")
        try:
            options, sweep = pull_form.sent_options(form), "all" in form
            return _report(
                pull(workspace(), actor(), name, source, options, sweep=sweep, reset=True)
            )
        except (InputError, UnavailableError) as error:
            flash(_worded(error), "bad")
    kept = [(key, it) for key, it in form.items(multi=True) if key not in ("csrf_token", "action")]
    return redirect(f"{url_for('.settings')}?{urlencode(kept)}", 303)


def _report(pulled: Pull) -> Response:
    flash(pull_finding(pulled), "good")
    for note in pulled.notes:
        flash(_name_options(note), "info")
    return redirect(url_for("data.show", name=pulled.set), 303)


def _worded(error: InputError | UnavailableError) -> str:
    if isinstance(error, InputError):
        return _name_options(error.worded(lambda remedy: f" {remedy.flags()}"))
    return str(error)


def _name_options(message: str) -> str:
    return name_options(message, pull_form.LABELS)
