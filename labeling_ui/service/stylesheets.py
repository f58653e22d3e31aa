"""The stylesheets that the app shares with the self-contained report."""

from pathlib import Path

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue

from judgeops.render.html import BASE_CSS, OUTLINE_CSS
from labeling_ui.routing import allow

blueprint = Blueprint("stylesheets", __name__)

_STATIC = Path(__file__).parents[1] / "static"
_PARTS = {
    "/static/site.css": (BASE_CSS, _STATIC / "app.css"),
    "/static/report.css": (OUTLINE_CSS, _STATIC / "pages.css"),
}


@blueprint.get("/static/site.css", endpoint="site_css")
@blueprint.get("/static/report.css", endpoint="pages_css")
@allow("anyone")
def stylesheet() -> ResponseReturnValue:
    """Two files as one, which saves a request. The rater's screen loads only site.css."""
    response = Response(b"".join(map(Path.read_bytes, _PARTS[request.path])), mimetype="text/css")
    response.cache_control.no_cache = True
    response.add_etag()
    return response.make_conditional(request)
