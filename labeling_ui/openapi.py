"""The OpenAPI document, which spectree writes from the annotations of the JSON routes."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from flask import Flask
from pydantic import BaseModel
from spectree import Response, SecurityScheme, SpecTree
from spectree.model_adapter.pydantic_adapter import BaseFile
from spectree.models import SecureType, SecuritySchemeData

from judgeops.remote.statuses import Problem

_PROBLEMS = {
    400: "The request is wrong",
    401: "No valid token",
    403: "The role does not allow it",
    404: "A name or id does not exist",
    409: "It would cost a try of the holdout; to agree, repeat it with ?spend_try=true",
    413: "Beyond a limit",
    429: "Too many requests",
    503: "Unavailable for now; trying again is safe",
}


class Upload(BaseModel):
    file: list[BaseFile]


def openapi_document(app: Flask) -> dict[str, Any]:
    """spectree reads a copy of the routes. Decorating the real ones would build every schema at
    start-up, and replace judgeops's error messages with pydantic's."""
    bearer = SecuritySchemeData(type=SecureType.HTTP, scheme="bearer")
    tree = SpecTree(
        "flask",
        title="judgeops",
        version=version("judgeops"),
        annotations=False,
        security_schemes=[SecurityScheme(name="token", data=bearer)],
        security={"token": []},
        validation_error_status=400,
        naming_strategy=lambda model: model.__name__,
        nested_naming_strategy=lambda _parent, child: child,
    )
    copy = Flask(__name__, static_folder=None)
    for rule in sorted(app.url_map.iter_rules(), key=str):
        view = app.view_functions[rule.endpoint]
        if "in_openapi" in vars(view):
            described = _described(tree, rule.endpoint, view)
            copy.add_url_rule(rule.rule, rule.endpoint, described, methods=rule.methods)
    with copy.app_context():
        document: dict[str, Any] = tree.spec
    for methods in document["paths"].values():
        for operation in methods.values():
            operation["x-role"] = vars(app.view_functions[operation["operationId"]])["audience"]
    return document


def _described(tree: SpecTree, endpoint: str, view: Callable[..., Any]) -> Any:
    types = view.__annotations__
    is_json = isinstance(types["return"], type) and issubclass(types["return"], BaseModel)
    problems = {f"HTTP_{status}": (Problem, meaning) for status, meaning in _PROBLEMS.items()}
    return tree.validate(
        query=types.get("query"),
        json=types.get("body"),
        form=Upload if "files" in types else None,
        resp=Response(HTTP_200=(types["return"] if is_json else None, "Done"), **problems),
        security={} if vars(view)["audience"] == "anyone" else None,
        operation_id=endpoint,
    )(view)
