"""Make a view an operation of the HTTP API, described by its own annotations."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, get_type_hints

from flask import Response
from pydantic import BaseModel

from labeling_ui import forms
from labeling_ui.routing import Audience, allow

PREFIX = "/api/v1"


@dataclass(frozen=True)
class Operation:
    """The shapes of a view's parameters of these names, and of what it returns."""

    query: type[BaseModel] | None
    body: type[BaseModel] | None
    returns: Any
    upload: bool


def api(
    audience: Audience, *, upload: bool = False
) -> Callable[[Callable[..., Any]], Callable[..., Response]]:
    """A parameter `query` is read from the query string, and `body` from the JSON body.

    With `upload`, the view reads multipart files called `file` through `forms.uploads`.
    """

    def decorate(view: Callable[..., Any]) -> Callable[..., Response]:
        hints = get_type_hints(view)
        operation = Operation(hints.get("query"), hints.get("body"), hints.get("return"), upload)

        @allow(audience)
        @wraps(view)
        def respond(**arguments: Any) -> Response:
            if operation.query:
                arguments["query"] = forms.query(operation.query)
            if operation.body:
                arguments["body"] = forms.body(operation.body)
            result = view(**arguments)
            if isinstance(result, Response):
                return result
            text = "{}" if result is None else result.model_dump_json()
            return Response(text, mimetype="application/json")

        vars(respond)["operation"] = operation
        return respond

    return decorate
