"""Tables in which an item has several rows: one for each rating, or accidental copies. Read as
separate items, such rows would make intervals too narrow."""

import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from judgeops.errors import InputError, listed, quoted
from judgeops.files.mapping.answers import binary_answer, is_unresolved, pairwise_answer
from judgeops.files.mapping.columns import ColumnMapping
from judgeops.files.table.cells import column_key, number_of, text_of, time_of
from judgeops.files.table.reading import Table
from judgeops.model.identity import fold
from judgeops.model.records import Verdict, names_attempt

_RATER = re.compile(r"(rater|annotator|reviewer|labell?er|worker|coder|expert|human)(id|name)?")
_TEXTS = ("input", "output", "output_b", "reference")
_LONG_OUTPUT = 20
"""Shorter outputs, such as a class or a number, recur by chance."""
_FEWEST_COPIES, _LEAST_COPIED_SHARE = 10, 0.2
"""Stock answers recur too, but they are few among a table's distinct rows."""
_MOST_ITEMS_PER_ROW = 0.8
"""With more items than this for each row, repeats are taken for coincidence, not for raters."""


def rater_column(mapping: ColumnMapping) -> str | None:
    """The column that seems to name raters: items repeat, and it differs between the repeats."""
    table, humans = mapping.table, mapping.humans.values()
    named = [column for column in table.columns if _RATER.fullmatch(column_key(column))]
    if len(humans) > 1 or not (humans or named):
        return None
    if not table.column("label"):
        # A column of people's answers, which is often called `human`, names nobody.
        named = [c for c in named if c not in humans or _holds_names(table, c)]
    others = []
    if mapping.parts["input"] and mapping.parts["output"]:
        others = [column for column in mapping.unassigned() if not names_attempt(column)]
    may_repeat = (named or others) and _outputs_repeat(mapping)
    for key in _item_keys(mapping) if may_repeat else ():
        items = _numbered(table, key)
        if len(set(items)) >= _MOST_ITEMS_PER_ROW * len(items):
            continue
        for column in dict.fromkeys([*named, *others]):
            if column not in key and _names_raters(mapping, column, items):
                return column
    if not table.column("label"):
        return None
    return next((c for c in named if c in humans and _holds_names(table, c)), None)


def check_row_per_item(mapping: ColumnMapping) -> None:
    table = mapping.table
    if column := rater_column(mapping):
        option = f"--rater {shlex.quote(column)}"
        if not (table.column("label") or set(mapping.humans.values()) - {column}):
            option += ", and --human with the column of their answers"
        raise InputError(
            f"{table.name}: this seems to have a row for each rating, with the raters' names in "
            f"{quoted(column)}. If so, pass {option}. If each row is an item of its own, pass "
            "--rater none."
        )


def group_ratings(mapping: ColumnMapping) -> tuple[list[int], list[str], list[str]]:
    """Each row's item, by number, each row's rater, and the columns that differ within an item.
    Rows are one item if they share its id or, where each row has an id of its own, its text."""
    table = mapping.table
    raters = _one_spelling([row.text(mapping.rater) for row in table])
    groupings = []
    for key in _item_keys(mapping):
        items = _numbered(table, key)
        if key[0] == mapping.parts["id"] or len(set(zip(items, raters, strict=True))) == len(items):
            groupings.append(items)
    if not groupings:
        raise InputError(
            f"{table.name}: nothing tells which rows are about the same item, or a rater has two "
            "rows with the same text. Name the column of item ids with --id. It has: "
            f"{listed(table.columns, most=30)}."
        )
    items = next((items for items in groupings if len(set(items)) < len(items)), groupings[0])
    texts = [column for part in _TEXTS if (column := mapping.parts[part])]
    described = [*texts, *mapping.strata.values(), *filter(None, [mapping.parts["family"]])]
    varying = _varying(table, items, [*described, *mapping.unassigned()])
    for column in varying:
        if column in described or names_attempt(column):
            raise InputError(
                f"{table.name}: rows with the same id differ in {quoted(column)}, so they are not "
                "ratings of one item. Name the column that identifies an item with --id, or "
                "pass --id none."
            )
    return items, raters, varying


def one_per_item(verdicts: Iterable[Verdict]) -> Iterator[Verdict]:
    """Each of an item's rows may repeat the judge's verdict, or leave it empty."""
    by_item: dict[tuple[str, str], Verdict] = {}
    for verdict in verdicts:
        first = by_item.setdefault((verdict.item_id, verdict.judge), verdict)
        if first.value is None:
            by_item[verdict.item_id, verdict.judge] = verdict
        elif verdict.value not in (None, first.value):
            raise verdict.origin.error(
                f"the judge {quoted(verdict.judge)} gives this item another verdict in row "
                f"{first.origin.row}. Give all of an item's rows the same one."
            )
    yield from by_item.values()


def _one_spelling(names: list[str]) -> list[str]:
    """`Ann` and `ann` are one rater, under the commoner spelling."""
    keys = {name: fold(unicodedata.normalize("NFKC", name)) for name in set(names)}
    commonest = {keys[name]: name for name, _ in reversed(Counter(names).most_common())}
    return [commonest[keys[name]] for name in names]


def _item_keys(mapping: ColumnMapping) -> list[list[str]]:
    """The groups of columns that could identify an item, likeliest first."""
    others = [
        column
        for column in (*mapping.unassigned(), *mapping.strata.values())
        if column != mapping.rater and not _RATER.fullmatch(column_key(column))
    ]
    attempt = [c for c in others if names_attempt(c) or c in mapping.strata.values()]
    keys = [[mapping.parts["id"], *attempt]] if mapping.parts["id"] else []
    if mapping.parts["output"]:
        texts = (mapping.parts[part] for part in (*_TEXTS, "family"))
        keys.append([*filter(None, texts), *attempt])
    keys += [[column, *attempt] for column in others if column_key(column).endswith("id")]
    return keys


def _outputs_repeat(mapping: ColumnMapping) -> bool:
    """Whether over a tenth of the outputs are repeats. This one pass rules out most tables."""
    table = mapping.table
    if not mapping.parts["output"]:
        return True
    at = table.index[mapping.parts["output"]]
    outputs = [hash(text_of(cells[at])) for _, cells in table.records()]
    return len(set(outputs)) < 0.9 * len(outputs)


def _numbered(table: Table, key: Sequence[str]) -> list[int]:
    """A number for each row, which is the same for rows that agree in the columns `key`."""
    places = [table.index[column] for column in key]
    numbers: dict[int, int] = {}
    hashes = (hash(tuple(text_of(cells[at]) for at in places)) for _, cells in table.records())
    return [numbers.setdefault(value, len(numbers)) for value in hashes]


def _varying(table: Table, items: list[int], columns: list[str]) -> list[str]:
    """The columns that differ between an item's rows. Rows after its first may leave one empty."""
    first: dict[tuple[int, str], int] = {}
    varying = set()
    for item, row in zip(items, table, strict=True):
        for column in columns:
            text = row.text(column)
            if first.setdefault((item, column), hash(text)) != hash(text) and text:
                varying.add(column)
    return [column for column in columns if column in varying]


def _names_raters(mapping: ColumnMapping, column: str, items: list[int]) -> bool:
    """Whether the column differs between an item's rows while the output does not. Unless it is
    named like a rater, the verdicts must not differ either, and it must hold a few names, each at
    most once per item. That tells raters from users who happen to ask the same question."""
    table = mapping.table
    names = [row.text(column) for row in table]
    pairs = len(set(zip(items, names, strict=True)))
    if pairs < 0.9 * len(items):  # allows for a few items that one rater rated twice
        return False
    outputs = [*filter(None, [mapping.parts["output"]])]
    if _RATER.fullmatch(column_key(column)):
        return not _varying(table, items, outputs)
    if pairs < len(items) or 2 * len(set(names)) > len(items) or time_of(names[0]):
        return False
    return not _varying(table, items, [*outputs, *mapping.judges.values()])


def _holds_names(table: Table, column: str) -> bool:
    names: set[str] = set()
    for text in (row.text(column) for row in table):
        if text not in names and not is_unresolved(text):
            if binary_answer(text) or pairwise_answer(text) or number_of(text) is not None:
                return False
            names.add(text)
    return bool(names)


def check_copied_rows(mapping: ColumnMapping) -> None:
    """Refuse many exact copies of rows, where no input makes the copies a family."""
    table, parts, output = mapping.table, mapping.parts, mapping.parts["output"]
    grouped = mapping.rater or parts["id"] or parts["family"] or mapping.options.family
    if grouped or not (output and mapping.humans):
        return
    if parts["input"] and any(a != b for a, b in pairwise(r.text(parts["input"]) for r in table)):
        return
    rows = Counter(
        hash(tuple(map(text_of, row.cells)))
        for row in table
        if len(row.text(output)) >= _LONG_OUTPUT
    )
    copied = sum(count > 1 for count in rows.values())
    if copied >= max(_FEWEST_COPIES, _LEAST_COPIED_SHARE * len(rows)):
        raise InputError(
            f"{table.name}: {copied:,} rows come more than once, so their labels would count "
            f"twice. Delete the copies, or pass --family {shlex.quote(output)}. If each was "
            "generated and graded on its own, pass --family none."
        )
