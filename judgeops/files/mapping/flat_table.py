"""Read a flat table, with a column for each rater and judge, as the contents of a set.

An item may have several rows: one for each rating, or accidental copies. Read as separate items,
such rows would make intervals too narrow.
"""

import hashlib
import re
import shlex
import sys
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from judgeops import size_limits
from judgeops.errors import InputError, listed, quoted
from judgeops.files.checklists.lists import (
    LISTS,
    check_columns,
    first_fields,
    has_row_per_check,
    holds_answers,
    lists_checks,
)
from judgeops.files.folder.images import ImageFiles, folder_of
from judgeops.files.items import ContentIds, ItemColumns
from judgeops.files.mapping.answer_columns import table_parsers
from judgeops.files.mapping.answers import Answers, binary_answer, is_unresolved, pairwise_answer
from judgeops.files.mapping.columns import ColumnMapping, likely_judges, require_texts
from judgeops.files.mapping.criteria import table_criterion
from judgeops.files.mapping.rating_rows import metric_column
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import column_key, number_of, text_of, time_of
from judgeops.files.table.reading import Row, Table
from judgeops.files.table.totals import records_without_totals
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.identity import fold
from judgeops.model.records import Contents, Item, Label, Origin, Verdict, names_attempt
from judgeops.model.scales import SCALES, Checklist
from judgeops.model.text_fields import text_field
from judgeops.remedies import Remedy
from judgeops.validation import validated

_RATER = re.compile(r"(rater|annotator|reviewer|labell?er|worker|coder|expert|human)(id|name)?")
_TEXTS = ("input", "output", "output_b", "reference")
_MOST_METRICS = 20
_LONG_OUTPUT = 20
"""Shorter outputs, such as a class or a number, recur by chance."""
_FEWEST_COPIES, _LEAST_COPIED_SHARE = 10, 0.2
"""Stock answers recur too, but they are few among a table's distinct rows."""
_MOST_ITEMS_PER_ROW = 0.8
"""With more items than this for each row, repeats are taken for coincidence, not for raters."""


def flat_contents(
    mapping: ColumnMapping, *, known: SetDefinition | None = None, stored: bool = True
) -> Contents:
    """`known` is the definition of the set that the rows will join. Rows without an id get one
    from their content if they will be `stored`, and are otherwise numbered from 1."""
    if known is None and holds_checklists(mapping):
        mapping = mapping.with_options({"scale": Checklist.name})
    table, column = mapping.table, mapping.criterion
    if known and column and fold(column) not in map(fold, known.strata):
        names = sorted({fold(row.text(column)) for row in table})
        raise InputError(
            f"{table.name}: the column {quoted(column)} has {listed(names)}, and a table "
            "answers one criterion of a set. Import each one's rows apart, with --criterion."
        )
    if mapping.options.rater is None and not mapping.rater:
        check_row_per_item(mapping)
    require_texts(mapping, known, stored=stored)
    if known is None or known.family_by_input:
        _check_copied_rows(mapping)
    reader = _TableReader(mapping, known, stored)
    by = (*mapping.strata, *filter(text_field, mapping.options.by))
    options = mapping.options.model_copy(update={"by": by})
    criteria, answered = {reader.name: reader.criterion}, bool(mapping.humans or mapping.judges)
    if reader.criterion.answer_scale.per_item:
        answered |= holds_answers(table, options)
    judges = () if known else mapping.judges
    definition = inferred_definition(table.name, criteria, options, judges, answered=answered)
    table.notes += reader.notes()
    items, labels = reader.items(), reader.labels()
    verdicts = _one_per_item(reader.verdicts()) if mapping.rater else reader.verdicts()
    return Contents(definition, items, labels, verdicts, notes=table.notes, declared=False)


def holds_checklists(mapping: ColumnMapping) -> bool:
    """Whether it has a row for each item and check, or lists of checks and no answers beside."""
    table, options = mapping.table, mapping.options
    if options.scale:
        return SCALES[options.scale].per_item
    if options.column("checks") or has_row_per_check(table, options):
        return True
    if mapping.humans or mapping.judges or not table.column(*LISTS):
        return False
    return lists_checks(first_fields(table), options)


def set_name(file: str) -> str:
    name = "".join(filter(str.isprintable, Path(file).stem)).removeprefix("the ").strip()
    return name[: size_limits.NAME_LENGTH] or "table"


def inferred_definition(
    file: str,
    criteria: dict[str, Criterion],
    options: ReadOptions,
    judges: Iterable[str] = (),
    *,
    answered: bool,
) -> SetDefinition:
    """A definition named after its file. If the items come `answered`, all are holdout."""
    values: dict[str, object] = {
        "name": set_name(file),
        "strata": list(dict.fromkeys(name.strip() for name in options.by)),
        "criteria": criteria,
        "judges": {judge: {} for judge in judges},
        "limits": options.stated_limits,
        "family_by_input": not options.lacks("family"),
    }
    if options.holdout is not None or answered:
        values["holdout"] = 1.0 if options.holdout is None else options.holdout
    return validated(SetDefinition, values, file)


class _TableReader:
    """Reads the columns of answers at once, and streams the rest. Read `items` first."""

    def __init__(self, mapping: ColumnMapping, known: SetDefinition | None, stored: bool) -> None:
        self._mapping, self._table = mapping, mapping.table
        self._known, self._stored = known, stored
        columns = [*mapping.humans.values(), *mapping.judges.values()]
        self._numbers, self._texts = _read_columns(self._table, columns)
        self._answers = {column: self._distinct(self._texts[column]) for column in columns}
        self.name, self.criterion = table_criterion(mapping, self._answers, known)
        self._parsers = table_parsers(mapping, self._answers, self.criterion, in_set=bool(known))
        self._checks: dict[str, str] = {}
        if self.criterion.answer_scale.per_item:
            self._checks, self._stored = check_columns(self._table, mapping.options), True
        elif mapping.options.column("checks"):
            raise InputError(
                f"{quoted(self.name)} is not a checklist. Leave out --checks and --scale, or "
                "import the table as a new set."
            )
        self._check = self._checks.get("check")
        ratings = _group_ratings(mapping) if mapping.rater else ([], [], [])
        self._row_items, self._raters, self._varying = ratings
        self._item_ids: list[str] = []

    def items(self) -> Iterator[Item]:
        mapping, table, ids = self._mapping, self._table, self._item_ids
        skipped = [*mapping.answer_columns(), *mapping.skipped, *self._varying]
        fields = mapping.strata | self._checks
        layout = ItemColumns(
            table.columns, mapping.parts, typed=table.typed, fields=fields, skipped=skipped
        )
        # Without an input and an output, equal rows in two files need not be the same item.
        identified = layout.has_ids or (mapping.parts["input"] and mapping.parts["output"])
        content_ids = ContentIds(_fingerprint(table) if self._stored and not identified else "")
        images = ImageFiles(folder_of(table.name), table.notes)
        for index, (number, cells) in enumerate(table.records()):
            if self._row_items and self._row_items[index] < len(ids):
                continue
            item = layout.item(cells, Origin(table.name, number))
            without_images = images.add_to(item)
            if self._stored:
                content_ids.assign(item, without_images)
            item.id = item.id or f"#{len(ids) + 1}"
            ids.append(item.id)
            yield item
        images.finish()

    def labels(self) -> Iterator[Label]:
        humans, notes = self._mapping.humans, self._mapping.notes
        missing = {
            column: set(filter(self._parsers[column].is_missing, self._answers[column]))
            for column in humans.values()
        }
        for index, (item_id, row) in enumerate(self._rows(with_cells=bool(notes or self._check))):
            for human, column in humans.items():
                text = self._texts[column][index]
                if text not in missing[column]:
                    rater = self._raters[index] if self._raters else human
                    value = self._parsers[column].label(text, row.origin)
                    note = row.prose(notes.get(human))
                    source: dict[str, Any] = {"origin": row.origin, "check": row.text(self._check)}
                    yield Label(item_id, self.name, rater, value, note=note, **source)

    def verdicts(self) -> Iterator[Verdict]:
        reasons, scores = self._mapping.reasons, self._mapping.scores
        for index, (item_id, row) in enumerate(
            self._rows(with_cells=bool(reasons or scores or self._check))
        ):
            for judge, column in self._mapping.judges.items():
                text, parser = self._texts[column][index], self._parsers[column]
                score = parser.score(text)
                if score is None and judge in scores and not parser.continuous:
                    score = number_of(row.value(scores[judge]), decimal_comma=True)
                yield Verdict(
                    item_id,
                    self.name,
                    judge,
                    parser.verdict(text, row.origin),
                    score=score,
                    rationale=row.prose(reasons.get(judge)),
                    reading=parser.reading,
                    check=row.text(self._check),
                    origin=row.origin,
                    blank=not text,
                )

    def notes(self) -> Iterator[str]:
        """What was inferred or left out."""
        mapping, options, scale = self._mapping, self._mapping.options, self.criterion.answer_scale
        if mapping.criterion:
            yield f"Each value of the column {quoted(mapping.criterion)} is a stratum."
            if not scale.per_item and self._table.column("points"):
                yield f"If they are each item's own checks, pass --checks {mapping.criterion}."
        if self._check and "points" not in self._checks and not self._known:
            yield "Each check has 1 point. If a column holds their points, name it with --points."
        if scale.continuous and not (self._known or options.range):
            best = "low" if scale.lower_is_better else "high"
            yield (
                f"Read each answer as {scale.expected}, where {best} is good. To change that, give "
                "--range or --lower-is-better."
                + ("" if scale.passing else " For error rates, give --pass-mark.")
            )
        elif scale.ordered and not (
            self._known or options.scale or options.values or options.range
        ):
            note = f"Read the answers as a scale from {scale.values[0]} to {scale.values[-1]}."
            if not scale.passing:
                note += " For error rates, give --passing or --threshold."
            yield note
        scored = [column for column, parser in self._parsers.items() if parser.keeps_scores]
        if scored and scale.ordered:
            yield (
                f"The decimals of {listed(scored)} are kept. Kappa and the error rates use the "
                "nearest grade."
            )
        elif scored:
            yield (
                f"{listed(scored)} has scores and no verdicts. For error rates and the gate, give "
                "the score that passes with --threshold."
            )
        if not mapping.judges and (likely := likely_judges(mapping)):
            judges = " ".join(f"--judge {shlex.quote(column)}" for column in likely)
            yield f"If other columns of ratings are judges', pass {judges}."
        if example := self._in_markup():
            yield f"Read answers without the text around them: {example}."
        if self._varying:
            yield f"Left out {listed(self._varying)}, which differs between an item's ratings."
        if mapping.left_out:
            yield (
                f"Left out {listed(mapping.left_out)}, since a field would give the answers away. "
                "Each judge and rater can have one such column, named like NAME_reason or "
                "NAME_note."
            )

    def _in_markup(self) -> str | None:
        for column, parser in self._parsers.items():
            for text in islice(self._answers[column], 1000):
                if (answer := parser.answer_in(text)) not in (text, " ".join(text.split())):
                    return f"{quoted(text)} as {quoted(answer)}"
        return None

    def _rows(self, *, with_cells: bool) -> Iterator[tuple[str, Row]]:
        """Each row with its item's id. The file is read again only `with_cells`."""
        table, ids = self._table, self._item_ids
        if self._row_items:
            ids = [ids[item] for item in self._row_items]
        empty_rows = (Row(table, Origin(table.name, number), ()) for number in self._numbers)
        return zip(ids, table if with_cells else empty_rows, strict=True)

    def _distinct(self, texts: list[str]) -> Answers:
        first_row = dict(zip(reversed(texts), reversed(self._numbers), strict=True))
        return {text: Origin(self._table.name, first_row[text]) for text in dict.fromkeys(texts)}


def _read_columns(table: Table, columns: list[str]) -> tuple[Sequence[int], dict[str, list[str]]]:
    """The rows' numbers and the texts of some columns. Refuses a row of totals at the end."""
    numbers = array("I")
    texts: dict[str, list[str]] = {column: [] for column in columns}
    places = [(table.index[column], texts[column]) for column in columns]
    for number, cells in records_without_totals(table):
        numbers.append(number)
        for at, column_texts in places:
            column_texts.append(sys.intern(text_of(cells[at])))
    return numbers, texts


def _fingerprint(table: Table) -> str:
    checksum = hashlib.sha256()
    for _, cells in table.records():
        checksum.update(ascii(list(map(text_of, cells))).encode())
    return checksum.hexdigest()


def rater_column(mapping: ColumnMapping) -> str | None:
    """The column that seems to name raters: items repeat, and it differs between the repeats."""
    table, humans = mapping.table, mapping.humans.values()
    named = [column for column in table.columns if _RATER.fullmatch(column_key(column))]
    if table.listed_raters or len(humans) > 1 or not (humans or named):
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
        options: dict[str, Any] = {"rater": column}
        if not (table.column("label") or set(mapping.humans.values()) - {column}):
            options["human"] = None
        apart: dict[str, Any] = {"rater": "none"}
        if column in mapping.humans.values() and (label := table.column("label")):
            apart["human"] = [label]
        raise InputError(
            f"{table.name}: this seems to have a row for each rating, with the raters' names in "
            f"{quoted(column)}.",
            Remedy("If each row is one rater's rating", options),
            Remedy("If each row is an item of its own", apart),
        )


def _group_ratings(mapping: ColumnMapping) -> tuple[list[int], list[str], list[str]]:
    """Each row's item, by number, each row's rater, and the columns that differ within an item.
    Rows are one item if they share its id or, where each row has an id of its own, its text."""
    table = mapping.table
    raters = _one_spelling([row.text(mapping.rater) for row in table])
    if table.listed_raters:
        rows: dict[int, int] = {}
        return [rows.setdefault(number, len(rows)) for number, _ in table.records()], raters, []
    groupings = []
    for key in _item_keys(mapping):
        items = _numbered(table, key)
        _check_one_metric(mapping, list(zip(items, raters, strict=True)))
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
            raise varying[column].error(
                f"rows with the same id differ in {quoted(column)}, so they are not ratings of one "
                "item. Correct this row, name the column that identifies an item with --id, or "
                "pass --id none."
            )
    return items, raters, list(varying)


def _check_one_metric(mapping: ColumnMapping, ratings: list[tuple[int, str]]) -> None:
    """Refuse a row for each item, rater and metric: one metric's answer would replace another's."""
    table, column = mapping.table, metric_column(mapping.unassigned())
    if column is None:
        return
    metrics = _one_spelling([row.text(column) for row in table])
    names, distinct = sorted(set(metrics) - {""}), len(set(zip(ratings, metrics, strict=True)))
    if 1 < len(names) <= _MOST_METRICS and distinct > max(len(set(ratings)), 0.9 * len(ratings)):
        raise InputError(
            f"{table.name}: a rater has a row for each of {listed(names)} in {quoted(column)}, and "
            "a table answers one criterion at a time.",
            *(Remedy(f"To read {quoted(name)}", {"criterion": name}) for name in names),
        )


def _one_per_item(verdicts: Iterable[Verdict]) -> Iterator[Verdict]:
    """Each of an item's rows may repeat the judge's verdict, or leave it empty."""
    by_item: dict[tuple[str, str, str], Verdict] = {}
    for verdict in verdicts:
        first = by_item.setdefault((verdict.item_id, verdict.check, verdict.judge), verdict)
        if first.value is None:
            by_item[verdict.item_id, verdict.check, verdict.judge] = verdict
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
    if holds_checklists(mapping):
        attempt += filter(None, [check_columns(mapping.table, mapping.options).get("check")])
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


def _varying(table: Table, items: list[int], columns: list[str]) -> dict[str, Origin]:
    """The columns that differ between an item's rows, each with the first row where it does. Rows
    after an item's first may leave one empty."""
    first: dict[tuple[int, str], int] = {}
    varying: dict[str, Origin] = {}
    for item, row in zip(items, table, strict=True):
        for column in columns:
            text = row.text(column)
            if first.setdefault((item, column), hash(text)) != hash(text) and text:
                varying.setdefault(column, row.origin)
    return {column: varying[column] for column in columns if column in varying}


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


def _check_copied_rows(mapping: ColumnMapping) -> None:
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
            "twice. Delete the copies, or say what they are.",
            Remedy("To count each text once", {"family": output}),
            Remedy("If each was generated and graded on its own", {"family": "none"}),
        )
