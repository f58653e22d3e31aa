"""A table with a row for each rating: notice one, and find the rows that are about one item."""

import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from judgeops.errors import InputError, listed, quoted
from judgeops.files.mapping.answers import binary_answer, is_unresolved, pairwise_answer
from judgeops.files.mapping.columns import Roles
from judgeops.files.table.cells import column_key, number_of, text_of, time_of
from judgeops.files.table.reading import Table
from judgeops.model.identity import fold
from judgeops.model.records import Verdict, names_attempt

_RATER = re.compile(r"(rater|annotator|reviewer|labell?er|worker|coder|expert|human)(id|name)?")
_TEXTS = ("input", "output", "output_b", "reference")


@dataclass(frozen=True, slots=True)
class Grouping:
    """Each row's item, by number, and its rater. `varying` columns differ within an item."""

    items: list[int]
    raters: list[str]
    varying: list[str]


def rater_column(table: Table, roles: Roles) -> str | None:
    """The column that seems to name raters: items repeat, and it differs between the repeats."""
    named = [column for column in table.columns if _RATER.fullmatch(column_key(column))]
    if len(roles.humans) > 1 or not (roles.humans or named):
        return None
    if not table.column("label"):
        # A column of people's answers, which is often called `human`, names nobody.
        named = [
            column
            for column in named
            if column not in roles.humans.values() or _holds_names(table, column)
        ]
    texts = [roles.parts[part] for part in _TEXTS]
    unnamed = roles.unassigned(table) if all(texts[:2]) else []
    may_repeat = (named or unnamed) and _outputs_repeat(table, roles)
    for key in _item_keys(table, roles) if may_repeat else ():
        items = _numbered(table, key)
        if len(set(items)) >= 0.8 * len(items):
            continue
        for column in dict.fromkeys([*named, *unnamed]):
            if column not in key and _names_raters(table, column, items, roles):
                return column
    for column in named if table.column("label") else ():
        if column in roles.humans.values() and _holds_names(table, column):
            return column
    return None


def check_row_per_item(table: Table, roles: Roles) -> None:
    if column := rater_column(table, roles):
        option = f"--rater {shlex.quote(column)}"
        if not (table.column("label") or set(roles.humans.values()) - {column}):
            option += ", and --human with the column of their answers"
        raise InputError(
            f"{table.name}: this seems to have a row for each rating, with the raters' names in "
            f"{quoted(column)}. If so, pass {option}. If each row is an item of its own, pass "
            "--rater none."
        )


def group_ratings(table: Table, roles: Roles) -> Grouping:
    """Rows are one item if they share its id or, where each row has an id of its own, its text."""
    raters = _one_spelling([row.text(roles.rater) for row in table])
    keys = _item_keys(table, roles)
    groupings = [
        items
        for key in keys
        for items in [_numbered(table, key)]
        if key[0] == roles.parts["id"] or len(set(zip(items, raters, strict=True))) == len(items)
    ]
    if not groupings:
        raise InputError(
            f"{table.name}: nothing tells which rows are about the same item, or a rater has two "
            "rows with the same text. Name the column of item ids with --id. It has: "
            f"{listed(table.columns, most=30)}."
        )
    items = next((items for items in groupings if len(set(items)) < len(items)), groupings[0])
    texts = [column for part in _TEXTS if (column := roles.parts[part])]
    described = [*texts, *roles.strata.values(), *filter(None, [roles.parts["family"]])]
    varying = _varying(table, items, [*described, *roles.unassigned(table)])
    for column in varying:
        if column in described or names_attempt(column):
            raise InputError(
                f"{table.name}: rows with the same id differ in {quoted(column)}, so they are not "
                "ratings of one item. Name the column that identifies an item with --id, or "
                "pass --id none."
            )
    return Grouping(items, raters, varying)


def one_per_item(verdicts: Iterable[Verdict]) -> Iterator[Verdict]:
    """Each of an item's rows may repeat the judge's verdict, or leave it empty."""
    kept: dict[tuple[str, str], Verdict] = {}
    for verdict in verdicts:
        first = kept.setdefault((verdict.item_id, verdict.judge), verdict)
        if first.value is None:
            kept[verdict.item_id, verdict.judge] = verdict
        elif verdict.value not in (None, first.value):
            raise verdict.origin.error(
                f"the judge {quoted(verdict.judge)} gives this item another verdict in row "
                f"{first.origin.row}. Give all of an item's rows the same one."
            )
    yield from kept.values()


def _one_spelling(names: list[str]) -> list[str]:
    """`Ann` and `ann` are one rater, under the commoner spelling."""
    keys = {name: fold(unicodedata.normalize("NFKC", name)) for name in set(names)}
    commonest = {keys[name]: name for name, _ in reversed(Counter(names).most_common())}
    return [commonest[keys[name]] for name in names]


def _item_keys(table: Table, roles: Roles) -> list[list[str]]:
    """The groups of columns that could identify an item, likeliest first."""
    others = [
        column
        for column in (*roles.unassigned(table), *roles.strata.values())
        if column != roles.rater and not _RATER.fullmatch(column_key(column))
    ]
    attempt = [c for c in others if names_attempt(c) or c in roles.strata.values()]
    keys = [[roles.parts["id"], *attempt]] if roles.parts["id"] else []
    if roles.parts["output"]:
        texts = (roles.parts[part] for part in (*_TEXTS, "family"))
        keys.append([*filter(None, texts), *attempt])
    keys += [[column, *attempt] for column in others if column_key(column).endswith("id")]
    return keys


def _outputs_repeat(table: Table, roles: Roles) -> bool:
    """One quick pass that rules out most tables."""
    if not roles.parts["output"]:
        return True
    at = table.index[roles.parts["output"]]
    outputs = [hash(text_of(cells[at])) for _, cells in table.records()]
    return len(set(outputs)) < 0.9 * len(outputs)


def _numbered(table: Table, key: Sequence[str]) -> list[int]:
    places = [table.index[column] for column in key]
    numbers: dict[int, int] = {}
    return [numbers.setdefault(_hash(cells, places), len(numbers)) for _, cells in table.records()]


def _hash(cells: Sequence[Any], places: Iterable[int]) -> int:
    return hash(tuple(text_of(cells[at]) for at in places))


def _varying(table: Table, items: list[int], columns: list[str]) -> list[str]:
    """Only an item's first row has to be filled in."""
    first: dict[tuple[int, str], int] = {}
    varying = set()
    for item, row in zip(items, table, strict=True):
        for column in columns:
            text = row.text(column)
            if first.setdefault((item, column), hash(text)) != hash(text) and text:
                varying.add(column)
    return [column for column in columns if column in varying]


def _names_raters(table: Table, column: str, items: list[int], roles: Roles) -> bool:
    """Its value differs between an item's rows, and the output does not. Unless it is called like
    a rater, the verdicts must not differ either, and it must be filled as a panel fills it: a few
    names, each at most once on an item. Users who ask a common question are not."""
    names = [row.text(column) for row in table]
    pairs = len(set(zip(items, names, strict=True)))
    if pairs < 0.9 * len(items):
        return False
    outputs = [*filter(None, [roles.parts["output"]])]
    if _RATER.fullmatch(column_key(column)):
        return not _varying(table, items, outputs)
    if pairs < len(items) or 2 * len(set(names)) > len(items) or time_of(names[0]):
        return False
    return not _varying(table, items, [*outputs, *roles.judges.values()])


def _holds_names(table: Table, column: str) -> bool:
    names: set[str] = set()
    for text in (row.text(column) for row in table):
        if text not in names and not is_unresolved(text):
            if binary_answer(text) or pairwise_answer(text) or number_of(text) is not None:
                return False
            names.add(text)
    return bool(names)
