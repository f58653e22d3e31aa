"""Where the browser is once it has sent a form. `static/forms.js` is the other half.

An accepted form redirects, and a refused one returns to its page. An answer that no address could
show again, such as the score of files that are not kept, takes the address of its form.
"""

import re
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from flask import flash, g, redirect, request, url_for
from werkzeug import Response

from judgeops.accounts.address import server_settings
from judgeops.errors import shortened
from labeling_ui.routing import workspace

LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")
_LONGEST_MESSAGE = 800
"""It travels in the session's cookie."""


def form_page() -> str | None:
    """The page of this app from which the browser sent the request."""
    own_hosts = (request.host, urlsplit(server_settings(workspace().settings).url or "").netloc)
    sender = re.fullmatch(r"https?://([^/]+)(/.*)", request.referrer or "")
    if sender and sender[1] in own_hosts and LOCAL_PATH.fullmatch(sender[2]):
        return sender[2]
    return None


def back_to_form(message: str) -> Response | None:
    """Show a refusal on the form's page. None if no form of this app led to the request."""
    page = form_page()
    if page is None or "text/html" not in request.headers.get("Accept", ""):
        return None
    if request.method == "GET" and (not request.args or _is_requested(page)):
        return None
    flash(shortened(message, _LONGEST_MESSAGE), "bad")
    return redirect(page, 303)


def _is_requested(page: str) -> bool:
    parts = urlsplit(page)
    query = sorted(parse_qsl(parts.query, keep_blank_values=True))
    return (unquote(parts.path), query) == (request.path, sorted(request.args.items(multi=True)))


def show_at(endpoint: str, /, **values: Any) -> None:
    """The form is accepted, and a reload of its answer opens this page."""
    g.shown_at = url_for(endpoint, **values)


def address() -> str | None:
    """The address that the answer to a POST takes in the browser's history."""
    if request.method != "POST":
        return None
    return g.get("shown_at") or form_page() or "/"
