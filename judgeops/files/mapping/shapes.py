"""Bring a table whose answers lie in objects or lists into the shape of a flat one."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from judgeops.errors import InputError, listed, quoted
from judgeops.files.table.cells import column_key, text_of
from judgeops.files.table.nesting import first_filled, holds_objects, structured, with_nested
from judgeops.files.table.reading import Table
from judgeops.model.records import Origin
from judgeops.remedies import Remedy

_ANSWER_KEYS = (
    ("label", "verdict", "grade", "rating", "value", "answer", "pass", "passed"),
    ("score",),
)
"""The keys that may hold an object's answer. A score is the answer only if nothing else is."""
_WHO = re.compile(r"(user|rater|annotator|reviewer|worker|labell?er)s?(id|name)?s?")
_NOT_GIVEN = ("discarded", "draft")
"""Argilla exports the responses that were never submitted too."""


def with_plain_answers(table: Table, roles: dict[str, str], rater: str | None) -> Table:
    """`roles` says of each column of answers whether it is "human" or "judge". An object gives way
    to its answer, and a list of people's answers to a row for each, whose `rater` it may name."""
    if objects := [column for column in roles if holds_objects(table, column)]:
        table = _with_objects_opened(table, {column: roles[column] for column in objects})
    lists = [column for column in roles if _is_list(first_filled(table, column))]
    if not lists:
        return table
    humans = [column for column in roles if roles[column] == "human"]
    rated = [column for column in lists if column in humans]
    if len(humans) > 1:
        for column in rated:
            if any(len(_entries(row.value(column))) > 1 for row in table):
                raise InputError(
                    f"{table.name}: {quoted(column)} lists several raters' answers, so it must be "
                    "the only column of people's answers.",
                    Remedy("To read it alone", {"human": [column]}),
                )
        rated = []
    judges = [column for column in roles if column not in humans]
    for column in (column for column in lists if column in judges):
        _check_single_verdicts(table, column, judges)
    table = _with_single_entries(table, [column for column in lists if column not in rated])
    return _row_per_rating(table, rated[0], rater) if rated else table


def _with_objects_opened(table: Table, roles: dict[str, str]) -> Table:
    """The answer inside each object takes the object's name."""
    outer_columns = with_nested(table, (), opened=roles).outer
    names = {}
    for column, role in roles.items():
        inner = [name for name, outer in outer_columns.items() if outer == column]
        found = ([it for it in inner if _last_key(it) in keys] for keys in _ANSWER_KEYS)
        answers = next(filter(None, found), [])
        if len(answers) != 1:
            likely = (answers or inner)[:5]
            raise InputError(
                f"{table.name}: {quoted(column)} holds objects, with {listed(inner)}.",
                *(Remedy(f"If the answer is {quoted(it)}", {role: [it]}) for it in likely),
                *[Remedy("If each is an answer of its own", {role: inner})] * (not answers),
            )
        names[answers[0]] = column
    table = with_nested(table, (), answers=list(names), opened=roles)
    renamed = table.reshaped([names.get(name, name) for name in table.columns], table.records)
    renamed.outer |= {column: column for column in roles}
    return renamed


def _check_single_verdicts(table: Table, column: str, judges: Sequence[str]) -> None:
    lists = {row.origin: _entries(row.value(column)) for row in table}
    if mixed := next((at for at, it in lists.items() if len(set(map(text_of, it))) > 1), None):
        others = [name for name in judges if name != column]
        places = [f"{column}.{at}" for at in range(max(map(len, lists.values())))]
        raise mixed.error(
            f"{quoted(column)} lists verdicts that differ.",
            Remedy("To read each place in the list as a judge", {"judge": [*others, *places]}),
            Remedy("To read only the first", {"judge": [*others, places[0]]}),
        )


def _with_single_entries(table: Table, columns: Sequence[str]) -> Table:
    """A list that holds one answer, however often, is that answer."""
    places = [table.index[column] for column in columns]

    def records() -> Iterator[tuple[int, list[Any]]]:
        for number, cells in table.records():
            row = list(cells)
            for at in places:
                if len(set(map(text_of, entries := _entries(row[at])))) < 2:
                    row[at] = next(iter(entries), None)
            yield number, row

    return table.reshaped(table.columns, records) if places else table


def _row_per_rating(table: Table, column: str, rater: str | None) -> Table:
    """Lists beside the answers, such as Argilla's `NAME.responses.users`, run in step with them."""
    outer = table.outer.get(column)
    beside = [
        other
        for other in table.columns
        if other != column
        and (
            other == rater
            or (outer and table.outer.get(other) == outer)
            or other.startswith((f"{column}.", f"{column}_"))
            or _WHO.fullmatch(column_key(other))
        )
        and _is_list(first_filled(table, other))
    ]
    if rater and rater not in beside:
        raise InputError(
            f"{table.name}: {quoted(column)} lists several answers, and {quoted(rater)} does not "
            "list their raters.",
            Remedy("To tell raters by their place in the list", {"rater": "none"}),
        )
    who = rater or next((it for it in beside if _WHO.fullmatch(_last_key(it, column))), None)
    status = next((it for it in beside if _last_key(it, column) == "status"), None)
    at, places = table.index[column], [table.index[other] for other in beside]

    def records() -> Iterator[tuple[int, list[Any]]]:
        for number, cells in table.records():
            answers = _entries(cells[at])
            lists = {place: _entries(cells[place]) for place in places}
            for name in filter(None, (who, status)):
                if answers and len(lists[table.index[name]]) != len(answers):
                    raise Origin(table.name, number).error(
                        f"the lists in {quoted(column)} and {quoted(name)} differ in length. Give "
                        "each answer one entry in both."
                    )
            for turn, answer in enumerate(answers or [None]):
                row = list(cells)
                for place, entries in lists.items():
                    row[place] = entries[turn] if turn < len(entries) else None
                is_given = not status or text_of(row[table.index[status]]) not in _NOT_GIVEN
                row[at] = answer if is_given else None
                yield number, row if who else [*row, f"{column} {turn + 1}"]

    names = who or f"rater of {column}"
    ratings = table.reshaped(table.columns if who else [*table.columns, names], records)
    ratings.listed_raters = names
    ratings.outer |= dict.fromkeys([column, *beside], outer or column)
    note = f"Read each entry of {quoted(column)} as the answer of a rater"
    note += f" in {quoted(who)}." if who else ", who is known by their place in the list."
    if note not in table.notes:
        table.notes.append(note)
    return ratings


def _last_key(name: str, start: str = "") -> str:
    return column_key(name.removeprefix(start).rpartition(".")[2])


def _is_list(value: Any) -> bool:
    """`[[4]]` is markup, and no list of answers."""
    return isinstance(value, list) and not any(isinstance(entry, list | dict) for entry in value)


def _entries(cell: Any) -> list[Any]:
    value = structured(cell)
    return value if _is_list(value) else [cell] if text_of(cell) else []
