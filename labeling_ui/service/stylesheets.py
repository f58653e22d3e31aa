"""The stylesheets that the app shares with the self-contained report."""

from pathlib import Path

from flask import Blueprint, Response, request, send_file
from flask.typing import ResponseReturnValue

from judgeops.render.html import BASE_CSS, OUTLINE_CSS
from labeling_ui.routing import allow

blueprint = Blueprint("stylesheets", __name__)

_APP_CSS = Path(__file__).parents[1] / "static" / "app.css"


@blueprint.get("/static/site.css")
@allow("anyone")
def site_css() -> ResponseReturnValue:
    """Two files as one, which saves the rater's screen a request."""
    response = Response(BASE_CSS.read_bytes() + _APP_CSS.read_bytes(), mimetype="text/css")
    response.cache_control.no_cache = True
    response.add_etag()
    return response.make_conditional(request)


@blueprint.get("/static/report.css")
@allow("anyone")
def outline_css() -> Response:
    return send_file(OUTLINE_CSS)
