"""A result as rows of plain values, for a DataFrame."""

from collections.abc import Iterator, Mapping
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from judgeops.errors import NotFoundError, listed, quoted
from judgeops.results import Figure

Row = dict[str, Any]

_MAIN_PARTS = {
    "Grading": "criteria",
    "ItemDetail": "",
    "Score": "",
    "Timeline": "checks",
}
"""By the result's class, where its main table is neither `results` nor its first list of records.
The part "" is the result itself, as one row."""


def parts_of(model: type[BaseModel]) -> list[str]:
    """The paths of the lists in a result, such as "rankings" and "rankings.systems"."""
    parts = []
    for name, field in model.model_fields.items():
        if _element(field.annotation) is not None:
            parts.append(name)
        if inner := _model_in(field.annotation):
            parts += [f"{name}.{part}" for part in parts_of(inner)] if inner is not model else []
    return parts


def record_lists(model: type[BaseModel]) -> list[str]:
    return [name for name, field in model.model_fields.items() if _holds_records(field.annotation)]


def table_of(result: BaseModel, part: str | None = None) -> tuple[list[str], list[Row]]:
    """The columns and the rows of one of `parts_of`, by default the main one."""
    model = type(result)
    if part is None:
        lists = record_lists(model)
        main = "results" if "results" in lists else next(iter(lists), "")
        part = _MAIN_PARTS.get(model.__name__, main)
    if part and part not in parts_of(model):
        tables = listed(parts_of(model), 60)
        raise NotFoundError(f"A {model.__name__} has no table {quoted(part)}. It has: {tables}.")
    path = part.split(".") if part else []
    rows = list(_rows(result, path, {}, is_top=True))
    columns = dict.fromkeys(name for row in rows for name in row)
    return list(columns or _declared_columns(model, path)), rows


def _rows(value: Any, path: list[str], outer: Row, *, is_top: bool = False) -> Iterator[Row]:
    """A row of a nested list begins with what names the record that holds it."""
    if not path:
        own = row_of(value)
        yield {name: it for name, it in outer.items() if name not in own} | own
        return
    inner = getattr(value, path[0])
    if not is_top:
        outer = outer | {name: it for name, it in row_of(value).items() if _names(name, it)}
    if isinstance(inner, Mapping):  # records by their names
        for key, record in inner.items():
            yield from _rows(record, path[1:], outer | {path[0]: key})
    elif isinstance(inner, BaseModel):
        yield from _rows(inner, path[1:], outer)
    else:
        for element in inner or ():
            is_record = isinstance(element, BaseModel | Mapping)
            yield from _rows(element if is_record else {path[0]: element}, path[1:], outer)


def _names(column: str, value: object) -> bool:
    return isinstance(value, str) and not column.endswith(("finding", "reason", "note"))


def row_of(record: BaseModel | Mapping[str, Any]) -> Row:
    """A figure is its value under its own name, beside `_low`, `_high` and whatever else it has.
    Other nested names are joined likewise. Lists of records are left to tables of their own."""
    row: Row = {}
    for name, value in _cells(record, ""):
        while name in row:  # users' own names can run together
            name += "_"
        row[name] = value
    return row


def _cells(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    prefix = f"{name}_" if name else ""
    if isinstance(value, BaseModel):
        for key, field in type(value).model_fields.items():
            inner = getattr(value, key)
            if field.exclude or (field.exclude_if and field.exclude_if(inner)):
                continue
            if _holds_records(field.annotation) and not isinstance(inner, str):
                if str in get_args(field.annotation):  # a transcript
                    yield prefix + key, inner
            elif inner is None and _model_in(field.annotation):
                continue
            elif key == "stratum" and isinstance(inner, dict):
                yield prefix + key, ", ".join(map("=".join, inner.items())) or "all"
                yield from _cells(inner, prefix + key)
            else:
                is_value = key == "value" and isinstance(value, Figure) and name
                yield from _cells(inner, name if is_value else prefix + key)
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _cells(inner, f"{prefix}{key}")
    else:
        yield name, list(value) if isinstance(value, tuple) else value


def _declared_columns(model: type[BaseModel] | None, path: list[str]) -> list[str]:
    """So that a table without rows still has its columns."""
    for name in path:
        model = model and _model_in(model.model_fields[name].annotation)
    if model is None:
        return path[-1:]
    return [
        name + suffix
        for name, field in model.model_fields.items()
        if not _holds_records(field.annotation)
        for suffix in (("", "_low", "_high") if field.annotation is Figure else ("",))
    ]


def _element(annotation: Any) -> Any:
    """The type of a list's elements, or None if it is no list."""
    if get_origin(annotation) in (list, tuple):
        return get_args(annotation)[0]
    if get_origin(annotation) is dict:
        return None
    return next(filter(None, map(_element, get_args(annotation))), None)


def _holds_records(annotation: Any) -> bool:
    element = _element(annotation)
    return bool(_model_in(element)) or get_origin(element) is dict


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
