"""What every template can use: filters, the macros of parts.html as `ui`, the user as `me`, and
the current set's `name`."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import Any

from flask import Flask, Response, g, request
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import generate_csrf
from jinja2 import pass_context
from jinja2.runtime import Context
from markupsafe import Markup
from werkzeug.local import LocalProxy

from judgeops.calibration import wording
from judgeops.gate.results import JudgeStatus
from judgeops.model.identity import digest
from judgeops.model.item_images import images_in
from judgeops.render import drift, html, judges, outline_of
from judgeops.render.cost import cost_outline
from judgeops.render.figures import UNDEFINED, duration
from judgeops.render.outline import TONES
from judgeops.render.raters import agreement_sentence
from judgeops.sets.opening import stored_set
from labeling_ui import controls, navigation, returning
from labeling_ui.content import render_content, render_markdown
from labeling_ui.routing import Link, allow, workspace

_STATIC = Path(__file__).with_name("static")
_STYLESHEETS = {
    "/static/site.css": (html.BASE_CSS, _STATIC / "app.css", _STATIC / "reading.css"),
    "/static/report.css": (html.OUTLINE_CSS, _STATIC / "pages.css"),
}


def install(app: Flask, links: Sequence[Link]) -> None:
    for path in _STYLESHEETS:
        app.add_url_rule(path, f"{Path(path).stem}_css", _stylesheet)
    environment = app.jinja_env
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.filters.update(
        content=render_content,
        digest=digest,
        duration=duration,
        markdown=render_markdown,
        name_options=name_options,
        next_step=next_step,
        number="{:,}".format,
        place=lambda place: place.model_dump(include={"part", "step", "start", "end"}),
        plural=wording.counted,
        rater=wording.rater_name,
        stratum=wording.stratum_name,
        when=when,
        without_status=without_status,
        with_controls=with_controls,
    )
    environment.tests["pictured"] = lambda content: bool(images_in(content))
    environment.globals.update(
        TONES=TONES,
        answer_address=returning.address,
        csrf_field=csrf_field,
        html=outline_html,
        outline_of=outline_of,
        agreement_sentence=agreement_sentence,
        cost_outline=cost_outline,
        definition_of=lambda name: stored_set(workspace(), name).definition,
        render={"drift": drift, "judges": judges},
        main_bar=partial(navigation.main_bar, links),
        stages=partial(navigation.stages, links),
        ui=LocalProxy(cache(lambda: environment.get_template("parts.html").module)),
    )
    app.context_processor(lambda: {"me": g.get("actor")})
    app.context_processor(lambda: {"name": (request.view_args or {}).get("name")})


def csrf_field() -> Markup:
    return Markup('<input type="hidden" name="csrf_token" value="{}">').format(generate_csrf())


@pass_context
def with_controls(context: Context, message: str) -> Markup:
    """A message of the product, with a link to a control in place of each command."""
    return controls.with_controls(message, *_subject(context))


@pass_context
def name_options(context: Context, message: str) -> str:
    return controls.name_options(message, name=context.get("name"))


@pass_context
def next_step(context: Context, status: JudgeStatus) -> Markup:
    """For beside the button of `sets/next_action.html`."""
    return controls.with_controls(_beside_button(context, status), *_subject(context))


@pass_context
def without_status(context: Context, status: JudgeStatus) -> Markup:
    """A finding without the sentence that the name and badge beside it would repeat."""
    finding = status.finding.removeprefix(f"{status.judge} is {status.status}. ")
    finding = finding.removesuffix(f" It is undecided whether {status.judge} is fit.")
    return controls.with_controls(finding, context.get("name"), status.judge)


@pass_context
def outline_html(
    context: Context, *parts: html.Part, step_of: JudgeStatus | None = None, **options: Any
) -> Markup:
    """`step_of` is the result whose next step has its button on the page."""

    def sentence(text: str) -> Markup:
        if step_of is not None:
            text = text.replace(step_of.next_step, _beside_button(context, step_of))
        return controls.with_controls(text, *_subject(context), code=False)

    return html.write(*parts, wording=sentence, **options)


def _beside_button(context: Context, status: JudgeStatus) -> str:
    if status.next_action.kind == "none":
        return status.next_step
    return controls.without_command(status.next_step, context.get("name"))


def _subject(context: Context) -> tuple[str | None, str | None, dict[str, str] | None]:
    """The set and the judge that a page is about, and the labels of a form of its own."""
    return context.get("name"), (request.view_args or {}).get("judge"), context.get("option_labels")


def when(moment: datetime | None) -> Markup:
    return Markup(UNDEFINED) if moment is None else html.time_tag(moment)


@allow("anyone")
def _stylesheet() -> ResponseReturnValue:
    """Several files as one, which saves requests. The rater's screen loads only site.css."""
    css = b"".join(path.read_bytes() for path in _STYLESHEETS[request.path])
    response = Response(css, mimetype="text/css")
    response.cache_control.no_cache = True
    response.add_etag()
    return response.make_conditional(request)
