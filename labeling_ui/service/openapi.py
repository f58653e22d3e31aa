"""The OpenAPI document of every view that `api` marks."""

import inspect
import re
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from flask import Flask
from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema
from werkzeug.routing import Rule

from labeling_ui.api import Operation

Json = dict[str, Any]
References = dict[tuple[Any, JsonSchemaMode], Json]

_VARIABLE = re.compile(r"<(?:(\w+)[^:>]*:)?(\w+)>")
_FILES = {
    "type": "object",
    "required": ["file"],
    "properties": {
        "file": {"type": "array", "minItems": 1, "items": {"type": "string", "format": "binary"}}
    },
}
_PROBLEMS = {
    "400": "The request is wrong",
    "401": "No valid token",
    "403": "The role does not allow it",
    "404": "A name or id does not exist",
    "409": "It would cost a try of the holdout; to agree, repeat it with ?spend_try=true",
    "413": "Beyond a limit",
    "429": "Too many requests",
    "503": "Unavailable for now; trying again is safe",
}


class Problem(BaseModel):
    """What failed, where, and what to try."""

    error: str


def document(app: Flask) -> Json:
    views = {name: view for name, view in app.view_functions.items() if hasattr(view, "operation")}
    shapes = {each for view in views.values() for each in _shapes(vars(view)["operation"])}
    references, schemas = models_json_schema(
        [*shapes, (Problem, "serialization")], ref_template="#/components/schemas/{model}"
    )
    paths: dict[str, Json] = {}
    for rule in sorted(app.url_map.iter_rules(), key=str):
        for method in (rule.methods or set()) - {"HEAD"} if rule.endpoint in views else ():
            described = _operation(rule, views[rule.endpoint], references, schemas["$defs"])
            paths.setdefault(_VARIABLE.sub(r"{\2}", rule.rule), {})[method.lower()] = described
    problem = _content("application/json", references[Problem, "serialization"])
    return {
        "openapi": "3.1.0",
        "info": {"title": "judgeops", "version": version("judgeops")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas["$defs"],
            "responses": {code: {"description": why, **problem} for code, why in _PROBLEMS.items()},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _shapes(operation: Operation) -> Iterator[tuple[type[BaseModel], JsonSchemaMode]]:
    yield from ((each, "validation") for each in (operation.query, operation.body) if each)
    if inspect.isclass(operation.returns) and issubclass(operation.returns, BaseModel):
        yield operation.returns, "serialization"


def _operation(rule: Rule, view: Any, references: References, schemas: Json) -> Json:
    operation: Operation = view.operation
    summary, _, description = (inspect.getdoc(view) or "").partition("\n")
    answer = references.get((operation.returns, "serialization"))
    described: Json = {
        "operationId": rule.endpoint,
        "summary": summary,
        "description": description.strip(),
        "x-role": view.audience,
        "parameters": [
            {
                "name": name,
                "in": "path",
                "required": True,
                "schema": {"type": "integer" if converter == "int" else "string"},
            }
            for converter, name in _VARIABLE.findall(rule.rule)
        ],
        "responses": {
            "200": {
                "description": "Done",
                **(_content("application/json", answer) if answer else _content("*/*", {})),
            },
            **{code: {"$ref": f"#/components/responses/{code}"} for code in _PROBLEMS},
        },
    }
    if view.audience == "anyone":
        described["security"] = []
    if operation.query:
        query = schemas[references[operation.query, "validation"]["$ref"].rpartition("/")[2]]
        described["parameters"] += [
            {
                "name": name,
                "in": "query",
                "required": name in query.get("required", ()),
                "schema": s,
            }
            for name, s in query["properties"].items()
        ]
    if operation.body:
        body = references[operation.body, "validation"]
        described["requestBody"] = _content("application/json", body)
    if operation.upload:
        described["requestBody"] = {"required": True, **_content("multipart/form-data", _FILES)}
    return described


def _content(media_type: str, schema: Json) -> Json:
    return {"content": {media_type: {"schema": schema}}}
