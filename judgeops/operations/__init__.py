"""The table of operations. `judgeops.Client` and the HTTP API are both made from it.

An entry is a function `op(workspace, actor, ...)` with an `@operation` line, in any module of
this package. Its signature is its contract: a parameter for each variable of the path, then
`query` (the query string) or `body` (the JSON body) annotated with a pydantic model, and the type
of its result. Its docstring is published in the OpenAPI document.

A command imports only the module that it needs. Modules that a CI job uses against a server import
the database inside their functions, so that the job does not wait for it to load.
"""

import importlib
import inspect
import pkgutil
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel

from judgeops.access import Role
from judgeops.validation import validated

API_PREFIX = "/api/v1"
PATH_VARIABLE = re.compile(r"<(\w+)>")

Method = Literal["GET", "POST"]
Returned = TypeVar("Returned")
Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Operation(Generic[Returned]):
    """`role` is the lowest that the server admits. The code that does the work checks it again.

    With `spends_try`, a caller who cannot be asked is taken to agree to a try of the holdout.
    """

    function: Callable[..., Returned]
    method: Method
    path: str
    role: Role
    spends_try: bool

    @property
    def result_type(self) -> Any:
        return self.function.__annotations__["return"]

    @cached_property
    def signature(self) -> inspect.Signature:
        """How Python calls it: the path's variables in order, then the request's fields by name."""
        parameter = inspect.Parameter
        parameters = [
            parameter(variable, parameter.POSITIONAL_OR_KEYWORD)
            for variable in PATH_VARIABLE.findall(self.path)
        ]
        for model in self._request_types.values():
            for name, field in model.model_fields.items():
                default = parameter.empty if field.is_required() else field.default
                parameters.append(parameter(name, parameter.KEYWORD_ONLY, default=default))
        return inspect.Signature(parameters, return_annotation=self.result_type)

    @property
    def manual(self) -> str:
        """The docstring, and a line on each of the request's fields."""
        lines = [inspect.getdoc(self.function) or "", ""]
        for model in self._request_types.values():
            for name, field in model.model_fields.items():
                kind = re.sub(r"\b(\w+\.)+", "", inspect.formatannotation(field.annotation))
                kind = re.sub(r"Annotated\[(.+?), \w+\(.*\)\]", r"\1", kind)
                lines.append(f"{name}: {kind}. {field.description or ''}".rstrip())
        return "\n".join(lines).strip()

    def bind(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Turn arguments that fit `signature` into those of `function`, with a valid request."""
        fields = self.signature.bind(*args, **kwargs).arguments
        arguments = {name: fields.pop(name) for name in PATH_VARIABLE.findall(self.path)}
        for name, model in self._request_types.items():
            arguments[name] = validated(model, fields, "")
        return arguments

    @property
    def _request_types(self) -> dict[str, type[BaseModel]]:
        annotations = self.function.__annotations__
        return {name: annotations[name] for name in ("query", "body") if name in annotations}


def operation(
    method: Method, path: str, role: Role, *, spends_try: bool = False
) -> Callable[[Callable[..., Returned]], Operation[Returned]]:
    """Make a function an entry of the table. `path` follows API_PREFIX."""
    return lambda function: Operation(function, method, path, role, spends_try)


@cache
def all_operations() -> dict[str, Operation[Any]]:
    """Every entry, by its function's name."""
    table: dict[str, Operation[Any]] = {}
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        for name, entry in vars(importlib.import_module(module.name)).items():
            if isinstance(entry, Operation) and table.setdefault(name, entry) is not entry:
                raise TypeError(f"Two operations are called {name}.")
    return table
