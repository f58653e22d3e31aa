"""Read a flat table, with a column for each rater and judge, as the contents of a set."""

import hashlib
import sys
from array import array
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from judgeops import size_limits
from judgeops.errors import InputError, listed, quoted
from judgeops.files.items import ContentIds, ItemColumns
from judgeops.files.mapping import repeated_rows
from judgeops.files.mapping.answer_columns import (
    Answers,
    infer_criterion,
    scale_answers,
    table_parsers,
)
from judgeops.files.mapping.columns import ColumnMapping, require_texts
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import number_of, text_of
from judgeops.files.table.reading import Row, Table
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.identity import fold
from judgeops.model.records import Contents, Item, Label, Origin, Verdict
from judgeops.validation import validated

_SUMMARY_WORDS = {"total", "totals", "grand total", "sum", "average", "mean"}
_FOOTER_ROWS = 3


def flat_contents(
    mapping: ColumnMapping, *, known: SetDefinition | None = None, stored: bool = True
) -> Contents:
    """`known` is the definition of the set that the rows will join. Rows without an id get one
    from their content if they will be `stored`, and are otherwise numbered from 1."""
    table, column = mapping.table, mapping.criterion
    if known and column and fold(column) not in map(fold, known.strata):
        names = sorted({fold(row.text(column)) for row in table})
        raise InputError(
            f"{table.name}: the column {quoted(column)} has {listed(names)}, and a table "
            "answers one criterion of a set. Import each one's rows apart, with --criterion."
        )
    if mapping.options.rater is None:
        repeated_rows.check_row_per_item(mapping)
    require_texts(mapping, known, stored=stored)
    if known is None or known.family_by_input:
        repeated_rows.check_copied_rows(mapping)
    reader = _TableReader(mapping, known, stored)
    options = mapping.options.model_copy(update={"by": tuple(mapping.strata)})
    criteria, answered = {reader.name: reader.criterion}, bool(mapping.humans or mapping.judges)
    judges = () if known else mapping.judges
    definition = inferred_definition(table.name, criteria, options, judges, answered=answered)
    table.notes += reader.notes()
    items, labels = reader.items(), reader.labels()
    verdicts = repeated_rows.one_per_item(reader.verdicts()) if mapping.rater else reader.verdicts()
    return Contents(definition, items, labels, verdicts, notes=table.notes, declared=False)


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
        "limits": options.limits,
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
        answers = scale_answers(mapping, self._answers)
        self.name, self.criterion = _criterion(answers, mapping.options, known)
        self._parsers = table_parsers(mapping, self._answers, self.criterion)
        ratings = repeated_rows.group_ratings(mapping) if mapping.rater else ([], [], [])
        self._row_items, self._raters, self._varying = ratings
        self._item_ids: list[str] = []

    def items(self) -> Iterator[Item]:
        mapping, table, ids = self._mapping, self._table, self._item_ids
        skipped = [*mapping.answer_columns(), *self._varying]
        layout = ItemColumns(
            table.columns, mapping.parts, typed=table.typed, fields=mapping.strata, skipped=skipped
        )
        # Without an input and an output, equal rows in two files need not be the same item.
        identified = layout.has_ids or (mapping.parts["input"] and mapping.parts["output"])
        content_ids = ContentIds(_fingerprint(table) if self._stored and not identified else "")
        for index, (number, cells) in enumerate(table.records()):
            if self._row_items and self._row_items[index] < len(ids):
                continue
            item = layout.item(cells, Origin(table.name, number))
            if self._stored:
                content_ids.assign(item)
            item.id = item.id or f"#{len(ids) + 1}"
            ids.append(item.id)
            yield item

    def labels(self) -> Iterator[Label]:
        humans, notes = self._mapping.humans, self._mapping.notes
        missing = {
            column: set(filter(self._parsers[column].is_missing, self._answers[column]))
            for column in humans.values()
        }
        for index, (item_id, row) in enumerate(self._rows(with_cells=bool(notes))):
            for human, column in humans.items():
                text = self._texts[column][index]
                if text not in missing[column]:
                    rater = self._raters[index] if self._raters else human
                    value = self._parsers[column].label(text, row.origin)
                    note = row.prose(notes.get(human))
                    yield Label(item_id, self.name, rater, value, note=note, origin=row.origin)

    def verdicts(self) -> Iterator[Verdict]:
        reasons, scores = self._mapping.reasons, self._mapping.scores
        for index, (item_id, row) in enumerate(self._rows(with_cells=bool(reasons or scores))):
            for judge, column in self._mapping.judges.items():
                text, parser = self._texts[column][index], self._parsers[column]
                score = parser.score(text)
                if score is None and judge in scores:
                    score = number_of(row.value(scores[judge]), decimal_comma=True)
                yield Verdict(
                    item_id,
                    self.name,
                    judge,
                    parser.verdict(text, row.origin),
                    score=score,
                    rationale=row.prose(reasons.get(judge)),
                    reading=parser.reading,
                    origin=row.origin,
                )

    def notes(self) -> Iterator[str]:
        """What was inferred or left out."""
        mapping, options, scale = self._mapping, self._mapping.options, self.criterion.answer_scale
        if mapping.criterion:
            yield f"Each value of the column {quoted(mapping.criterion)} is a stratum."
        if scale.ordered and not (self._known or options.scale or options.values):
            note = f"Read the answers as a scale from {scale.values[0]} to {scale.values[-1]}."
            if not scale.passing:
                note += " For error rates, give --passing or --threshold."
            yield note
        if rounded := [column for column, parser in self._parsers.items() if parser.rounds]:
            yield f"Rounded the ratings of {listed(rounded)} to the nearest grade."
        if self._varying:
            yield f"Left out {listed(self._varying)}, which differs between an item's ratings."
        if mapping.left_out:
            yield (
                f"Left out {listed(mapping.left_out)}, since a field would give the answers away. "
                "Each judge and rater can have one such column, named like NAME_reason or "
                "NAME_note."
            )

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
    summary_words: Counter[str] = Counter()
    summaries: deque[tuple[str, int, Sequence[Any]]] = deque(maxlen=_FOOTER_ROWS)
    for number, cells in table.records():
        numbers.append(number)
        for at, column_texts in places:
            column_texts.append(sys.intern(text_of(cells[at])))
        first = next(filter(None, map(text_of, cells)), "").lower()
        if first.removesuffix(":") in _SUMMARY_WORDS:
            summary_words[first] += 1
            summaries.append((first, number, cells))
    if not numbers:
        raise InputError(
            f"{table.name}: there are no rows below the header. Add one for each item."
        )
    for word, number, cells in summaries:
        _, *rest = filter(None, map(text_of, cells))
        numeric = all(number_of(text, decimal_comma=True) is not None for text in rest)
        if numeric and summary_words[word] == 1 and number > numbers[-1] - _FOOTER_ROWS:
            raise Origin(table.name, number).error(
                f"{quoted(word)} looks like a row of totals, which would count as an item. "
                "Delete the row, or rename it if it is one."
            )
    return numbers, texts


def _fingerprint(table: Table) -> str:
    checksum = hashlib.sha256()
    for _, cells in table.records():
        checksum.update(ascii(list(map(text_of, cells))).encode())
    return checksum.hexdigest()


def _criterion(
    answers: list[Answers], options: ReadOptions, known: SetDefinition | None
) -> tuple[str, Criterion]:
    """The known set's criterion, unless the options name a new one."""
    name = options.criterion
    if known is None or not (name is None or name.casefold() in map(str.casefold, known.criteria)):
        criterion = infer_criterion(answers, options)
        return name or criterion.answer_scale.default_criterion, criterion
    if answers and name is None and len(known.criteria) > 1:
        raise InputError(
            "Say which criterion the table answers, with --criterion. "
            f"The set has: {listed(known.criteria)}."
        )
    name = known.criterion_name(name) if answers else next(iter(known.criteria))
    return name, known.criteria[name]
