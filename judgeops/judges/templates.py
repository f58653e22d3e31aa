"""Prompt templates that are safe to render even if they are untrusted.

Jinja's sandbox stops a template from running code, but not from exhausting memory or time. So only
a subset of the language is accepted, in which nothing can grow or repeat except through a filter,
a loop or the output, and each of those is checked against a budget.
"""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from jinja2 import StrictUndefined, TemplateError, meta, nodes, pass_context
from jinja2.filters import do_default
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from judgeops import size_limits
from judgeops.errors import InputError, LimitError, listed, quoted

MAX_TEMPLATE_LENGTH = 200_000
MAX_PROMPT_LENGTH = 2 * size_limits.ITEM_BYTES
MAX_NODES = 1000
CPU_SECONDS = 1.0

_ALLOWED = (
    *(nodes.Output, nodes.TemplateData, nodes.If, nodes.For, nodes.Assign),
    *(nodes.Name, nodes.Const, nodes.Getattr, nodes.Getitem, nodes.Slice, nodes.Neg),
    *(nodes.CondExpr, nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not),
    *(nodes.Filter, nodes.Test, nodes.Keyword, nodes.List, nodes.Tuple),
)
_TESTS = ("defined", "undefined", "none", "string", "number", "mapping")
_DEADLINE, _TIMED_LOOP = "the deadline", "the timed loop"  # no template can spell these names


def _join(values: Iterable[object], separator: str = "") -> str:
    parts = [str(value) for value in values]
    _check_size(len(parts) * len(separator))
    return separator.join(parts)


_FILTERS: dict[str, Callable[..., object]] = {
    "default": do_default,
    "items": lambda mapping: list(dict(mapping).items()),
    "join": _join,
    "length": len,
    "lower": lambda text: str(text).lower(),
    "upper": lambda text: str(text).upper(),
    "trim": lambda text: str(text).strip(),
    "truncate": lambda text, length=255: str(text)[:length],
    "tojson": lambda value: json.dumps(value, ensure_ascii=False),
}


class Template:
    """`names` holds the variables that the template reads."""

    def __init__(self, source: str, variables: Iterable[str]) -> None:
        if len(source) > MAX_TEMPLATE_LENGTH:
            raise LimitError(f"The prompt is longer than {MAX_TEMPLATE_LENGTH:,} characters.")
        environment = _environment()
        try:
            tree = environment.parse(source)
            _restrict(tree)
            self.names = meta.find_undeclared_variables(tree)
            self._template = environment.from_string(tree)
        except (TemplateError, RecursionError, SyntaxError, ValueError, MemoryError) as error:
            line = f", line {error.lineno}" if hasattr(error, "lineno") else ""
            raise InputError(f"The prompt is not a valid template{line}: {error}.") from None
        known = sorted(variables)
        if unknown := sorted(self.names - set(known)):
            raise InputError(
                f"The prompt uses {listed(unknown)}, which it is not given. "
                f"Use {listed(known, 20)}; an item's other fields are under `fields`."
            )

    def render(self, values: Mapping[str, object]) -> str:
        parts, size = [], 0
        try:
            for part in self._template.generate(
                {**values, _DEADLINE: time.thread_time() + CPU_SECONDS}
            ):
                parts.append(part)
                size += len(part)
                _check_size(size)
        except (TemplateError, TypeError, ValueError, LookupError, RecursionError) as error:
            raise InputError(f"The prompt cannot be filled in: {quoted(error, 200)}.") from None
        return "".join(parts)


def _environment() -> ImmutableSandboxedEnvironment:
    environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined, optimized=False)
    environment.globals.clear()
    environment.tests = {name: environment.tests[name] for name in _TESTS}
    environment.filters = {name: _budgeted(function) for name, function in _FILTERS.items()}
    environment.filters[_TIMED_LOOP] = _timed_loop
    return environment


def _restrict(tree: nodes.Template) -> None:
    all_nodes = list(tree.find_all(nodes.Node))
    if len(all_nodes) > MAX_NODES:
        raise LimitError(f"The prompt has more than {MAX_NODES:,} expressions. Simplify it.")
    for node in all_nodes:
        if problem := _forbidden(node):
            raise InputError(
                f"The prompt, line {node.lineno}: {problem} is not allowed. A prompt may use "
                f"variables, if, for, set and the filters {listed(_FILTERS)}."
            )
        if isinstance(node, nodes.For):
            node.iter = nodes.Filter(node.iter, _TIMED_LOOP, [], [], None, None, lineno=node.lineno)
    tree.set_environment(tree.environment)  # type: ignore[arg-type]


def _forbidden(node: nodes.Node) -> str | None:
    if not isinstance(node, _ALLOWED):
        return f"the construct {quoted(type(node).__name__.lower())}"
    if isinstance(node, nodes.Filter) and node.name not in _FILTERS:
        return f"the filter {quoted(node.name)}"
    if isinstance(node, nodes.Getattr) and node.attr.startswith("_"):
        return f"the attribute {quoted(node.attr)}"
    is_list = isinstance(node, nodes.List) or (isinstance(node, nodes.Tuple) and node.ctx == "load")
    if is_list and not all(isinstance(child, nodes.Const) for child in node.iter_child_nodes()):
        return "a list of anything but plain values"
    return None


def _budgeted(function: Callable[..., object]) -> Callable[..., object]:
    @pass_context
    def checked(context: Context, *args: Any, **options: Any) -> object:
        _check_time(context)
        result = function(*args, **options)
        _check_size(len(result) if isinstance(result, str) else 0)
        return result

    return checked


@pass_context
def _timed_loop(context: Context, values: Iterable[object]) -> Iterator[object]:
    if isinstance(values, str):
        raise TypeError("a loop needs a list, not text")
    for value in values:
        _check_time(context)
        yield value


def _check_time(context: Context) -> None:
    if time.thread_time() > context[_DEADLINE]:
        raise LimitError("The prompt takes too long to fill in. Simplify its loops.")


def _check_size(size: int) -> None:
    if size > MAX_PROMPT_LENGTH:
        raise LimitError(f"The prompt grows beyond {MAX_PROMPT_LENGTH:,} characters. Shorten it.")
