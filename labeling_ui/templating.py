"""What every template can use: filters, the macros of parts.html as `ui`, the user as `me`, and
the current set's `name`."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import cache, partial
from pathlib import Path

from flask import Flask, Response, g, request
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import generate_csrf
from markupsafe import Markup, escape
from werkzeug.local import LocalProxy

from judgeops.calibration import wording
from judgeops.gate.results import JudgeStatus
from judgeops.model.identity import digest
from judgeops.model.item_images import images_in
from judgeops.render import drift, html, judges, outline_of
from judgeops.render.cost import cost_outline
from judgeops.render.figures import UNDEFINED, duration
from judgeops.render.outline import TONES
from judgeops.sets.opening import stored_set
from labeling_ui import navigation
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
        number="{:,}".format,
        place=lambda place: place.model_dump(include={"part", "step", "start", "end"}),
        plural=wording.counted,
        rater=wording.rater_name,
        stratum=wording.stratum_name,
        when=when,
        without_status=without_status,
        with_code=with_code,
        with_controls=with_code,
    )
    environment.tests["pictured"] = lambda content: bool(images_in(content))
    environment.globals.update(
        TONES=TONES,
        csrf_field=csrf_field,
        html=html.write,
        outline_of=outline_of,
        cost_outline=cost_outline,
        unit_of=lambda name: stored_set(workspace(), name).definition.unit,
        render={"drift": drift, "judges": judges},
        main_bar=partial(navigation.main_bar, links),
        stages=partial(navigation.stages, links),
        ui=LocalProxy(cache(lambda: environment.get_template("parts.html").module)),
    )
    app.context_processor(lambda: {"me": g.get("actor")})
    app.context_processor(lambda: {"name": (request.view_args or {}).get("name")})


def csrf_field() -> Markup:
    return Markup('<input type="hidden" name="csrf_token" value="{}">').format(generate_csrf())


def with_code(sentence: str) -> Markup:
    """A message of the product, with its `commands` set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(sentence))))


def without_status(status: JudgeStatus) -> Markup:
    """A finding without the sentence that the name and badge beside it would repeat."""
    finding = status.finding.removeprefix(f"{status.judge} is {status.status}. ")
    return with_code(finding.removesuffix(f" It is undecided whether {status.judge} is fit."))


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
