"""Cells that hold objects or lists, and the columns inside them, which are named like `a.b.c`."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from judgeops.errors import quoted
from judgeops.files.mapping.answers import is_unresolved
from judgeops.files.table import sheets
from judgeops.files.table.cells import column_key, is_among, json_value
from judgeops.files.table.datafile import embedded_json
from judgeops.files.table.reading import Table
from judgeops.model.records import Origin

_SAMPLED_ROWS = 200
_LONGEST_LITERAL = 100_000
_NUMPY_LIST = re.compile(r"\[\s*(?:'[^']*'|[\w.+-]+)(?:\s+(?:'[^']*'|[\w.+-]+))+\s*\]")
_NUMPY_GAP = re.compile(r"('[^']*'|[\w.+-]+)\s+")
_INDEX = re.compile(r"-?\d{1,9}", re.ASCII)


def structured(cell: Any) -> Any:
    """The list or object that a cell holds as text, as JSON, Python or NumPy writes it. Any other
    cell is returned as it is."""
    value = embedded_json(cell)
    text = value.strip() if isinstance(value, str) else ""
    if text[:1] in ("[", "{") and len(text) < _LONGEST_LITERAL:
        if _NUMPY_LIST.fullmatch(text):
            text = _NUMPY_GAP.sub(r"\1,", text)
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(literal := ast.literal_eval(text), dict | list):
                return json_value(literal)
    return value


def value_at(value: Any, path: str) -> Any:
    """What lies at a path, or None. In a list, a number picks an entry and a name reads all.

    >>> turns = {"turns": [{"text": "Hi"}, {"text": "Hello"}], "judge.v2": '{"score": 1}'}
    >>> [value_at(turns, path) for path in ("turns.-1.text", "turns.text", "judge.v2.score", "x")]
    ['Hello', ['Hi', 'Hello'], 1, None]
    """
    if not path:
        return value
    value = structured(value)
    if isinstance(value, list):
        first, _, rest = path.partition(".")
        if not _INDEX.fullmatch(first):
            return [value_at(entry, path) for entry in value]
        return value_at(value[int(first)], rest) if -len(value) <= int(first) < len(value) else None
    if not isinstance(value, dict):
        return None
    if path in value:
        return value[path]
    keys = {column_key(key): key for key in value}
    for start, rest in _splits(path):
        if column_key(start) in keys:
            return value_at(value[start if start in value else keys[column_key(start)]], rest)
    return None


def nested_columns(table: Table) -> list[str]:
    """The columns that lie inside the cells of the table's first rows."""
    return _leaves(table, table.columns, islice(table.records(), _SAMPLED_ROWS))


def first_filled(table: Table, column: str) -> Any:
    """The cell that shows a column's shape: its first object or list among the first that are
    filled, since a judge may write `error` in place of one, and else its first."""
    if column not in table.shapes:
        cells = (cells[table.index[column]] for _, cells in table.records())
        values = (structured(cell) for cell in cells if cell is not None and cell != "")
        filled = list(islice((value for value in values if value not in ([], {})), _SAMPLED_ROWS))
        table.shapes[column] = next(chain(filter(_has_parts, filled), filled), None)
    return table.shapes[column]


def _has_parts(value: Any) -> bool:
    """Among plain cells, `[4]` is markup."""
    if isinstance(value, list):
        return len(value) > 1 or isinstance(value[0], dict)
    return isinstance(value, dict)


def holds_objects(table: Table, column: str) -> bool:
    value = first_filled(table, column)
    return isinstance(value[0] if isinstance(value, list) else value, dict)


def with_nested(
    table: Table,
    names: Iterable[str],
    *,
    answers: Sequence[str] = (),
    whole: Collection[str] = (),
    opened: Collection[str] = (),
) -> Table:
    """The table with a column for each of `names` that lies inside another column.

    That column gives way to all that it holds, as if the table had been saved flat, and so do
    those in `opened`. One that is needed `whole` stays. `answers` are further names, for which
    a plain cell in place of an object is not dropped: it is the answer.
    """
    paths: dict[str, list[str]] = {column: [] for column in opened}
    for name in (*answers, *names):
        if "." in name and table.column(name) is None:
            outer = ((table.column(start), rest) for start, rest in _splits(name.strip()))
            if found := next(((column, rest) for column, rest in outer if column), None):
                paths.setdefault(found[0], []).append(found[1])
    if not paths:
        return table
    sources: dict[str, tuple[str, int, str]] = {}
    for at, column in enumerate(table.columns):
        inner = []
        if column in paths:
            if column not in whole:
                leaves = _leaves(table, [column], table.records())
                inner = [leaf.removeprefix(f"{column}.") for leaf in leaves]
            named = [path for path in paths[column] if _occurs(table, at, path)]
            inner = [*(path for path in inner if not _lies_in(path, named)), *named]
        for path in inner if inner and column not in whole else ["", *inner]:
            name = f"{column}.{path}" if path else column
            if not (path and name in table.index):
                sources[name] = column, at, path
    sheets.check_width(len(sources), table.name)
    places = [(at, path) for _, at, path in sources.values()]
    outer_places = {at for at, path in places if path}
    answers_in: dict[int, list[int]] = {}
    for place, (name, (_, at, path)) in enumerate(sources.items()):
        if path and is_among(name, answers):
            answers_in.setdefault(at, []).append(place)

    def records() -> Iterator[tuple[int, list[Any]]]:
        for number, cells in table.records():
            outer = {at: structured(cells[at]) for at in outer_places}
            row = [value_at(outer[at], path) if path else cells[at] for at, path in places]
            for at, (place, *others) in answers_in.items():
                if isinstance(outer[at], dict | list):
                    continue
                if not others:
                    row[place] = cells[at]
                elif not is_unresolved(cells[at]):
                    raise Origin(table.name, number).error(
                        f"{quoted(cells[at])} in {quoted(table.columns[at])} is no object or list, "
                        "so it does not say whose answer it is. Write it as the other rows do."
                    )
            yield number, row

    nested = table.reshaped(list(sources), records)
    nested.outer |= {name: column for name, (column, _, path) in sources.items() if path}
    return nested


def _splits(path: str) -> Iterator[tuple[str, str]]:
    """Each start of a path with its rest, longest first, since a name may itself have dots."""
    parts = path.split(".")
    return ((".".join(parts[:at]), ".".join(parts[at:])) for at in range(len(parts), 0, -1))


def _lies_in(path: str, others: Sequence[str]) -> bool:
    return any(f"{column_key(path)}.".startswith(f"{column_key(other)}.") for other in others)


def _occurs(table: Table, at: int, path: str) -> bool:
    values = (value_at(cells[at], path) for _, cells in table.records())
    entries = (entry for it in values for entry in (it if isinstance(it, list) else [it]))
    return any(entry is not None for entry in entries)


def _leaves(
    table: Table, columns: Sequence[str], rows: Iterable[tuple[int, list[Any]]]
) -> list[str]:
    names: dict[str, None] = {}

    def visit(name: str, value: Any) -> None:
        if isinstance(value, dict):
            for key, part in value.items():
                visit(f"{name}.{key}", part)
        elif isinstance(value, list) and all(isinstance(entry, dict) for entry in value):
            for entry in value:
                visit(name, entry)
        elif value is not None:
            names[name] = None

    for _, cells in rows:
        for column in columns:
            visit(column, structured(cells[table.index[column]]))
        sheets.check_width(len(names), table.name)
    return [name for name in names if name not in columns]
