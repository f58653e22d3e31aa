"""Make a view a JSON route, whose annotations say how to read its request."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from flask import Response

from labeling_ui import forms
from labeling_ui.routing import Audience, allow


def api(audience: Audience) -> Callable[[Callable[..., Any]], Callable[..., Response]]:
    """A parameter `query` is read from the query string, and `body` from the JSON body.

    This is for routes that serve only the pages. Others belong in `judgeops.operations`.
    """

    def decorate(view: Callable[..., Any]) -> Callable[..., Response]:
        query, body = view.__annotations__.get("query"), view.__annotations__.get("body")

        @allow(audience)
        @wraps(view)
        def respond(**arguments: Any) -> Response:
            if query:
                arguments["query"] = forms.query(query)
            if body:
                arguments["body"] = forms.body(body)
            result = view(**arguments)
            if isinstance(result, Response):
                return result
            text = "{}" if result is None else result.model_dump_json()
            return Response(text, mimetype="application/json")

        vars(respond)["in_openapi"] = True
        return respond

    return decorate
