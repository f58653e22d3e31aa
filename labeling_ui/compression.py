"""Send scripts minified, and scripts and stylesheets compressed.

Pages and the API's answers are not compressed: they hold secrets beside text that others wrote,
and their compressed size could give those secrets away.
"""

import gzip

from flask import Response, request
from rjsmin import jsmin

_SCRIPTS = ("text/javascript", "application/javascript")


def compress_asset(response: Response) -> Response:
    if response.mimetype not in ("text/css", *_SCRIPTS):
        return response
    response.vary.add("Accept-Encoding")
    if response.status_code != 200:
        return response
    response.direct_passthrough = False
    if response.mimetype in _SCRIPTS:
        response.set_data(jsmin(response.get_data()))
    if request.accept_encodings["gzip"]:
        response.set_data(gzip.compress(response.get_data(), mtime=0))
        response.content_encoding = "gzip"
    if tag := response.get_etag()[0]:
        response.set_etag(tag, weak=True)
    return response
