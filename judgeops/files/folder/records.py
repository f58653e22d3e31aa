"""Labels, verdicts, draws and import batches as the rows of a set folder's files, and back."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
import orjson
from pydantic import Field, TypeAdapter, ValidationError

from judgeops.errors import InputError, NotFoundError, listed, quoted
from judgeops.files.checklists.lists import naming_column
from judgeops.files.mapping.answer_columns import (
    AnswerColumn,
    column_parser,
    has_direction,
    require_named,
    require_understood,
)
from judgeops.files.mapping.answers import (
    CANNOT_TELL,
    AnswerParser,
    holds_scores,
    is_flag,
    spelling,
)
from judgeops.files.options import DEFAULTS, ReadOptions
from judgeops.files.table.cells import text_of
from judgeops.files.table.datafile import DataFile, check_depth, parse_json
from judgeops.files.table.reading import Row, Table
from judgeops.model.definition import SetDefinition
from judgeops.model.lineage import first_format_batches
from judgeops.model.marks import Mark, as_records, in_order
from judgeops.model.pool import Round
from judgeops.model.records import (
    LABEL_KINDS,
    Arrival,
    Contents,
    Draw,
    Item,
    Label,
    Origin,
    RoundInfo,
    Verdict,
)
from judgeops.model.scales import Order
from judgeops.model.spec import Spec
from judgeops.model.versions import by_age
from judgeops.validation import Shape, validated

LABEL_COLUMNS = (
    *("item_id", "criterion", "rater", "label", "kind", "note"),
    *("flagged", "seconds", "order", "time", "rubric", "tie_break", "marks"),
)
VERDICT_COLUMNS = (
    *("item_id", "criterion", "judge", "verdict", "score", "order", "repeat", "rationale"),
    *("version", "served_model", "time", "details"),
)
LABEL_HISTORY_COLUMNS = (*LABEL_COLUMNS, "retracted", "superseded")

_ORDERS: tuple[Order, ...] = ("ab", "ba")
Choice = TypeVar("Choice", bound=str)
DRAW_COLUMNS = ("round", "item_id", "cell", "probability", "drawn")
_MARKS = TypeAdapter(list[Mark])
_MOST_CELLS = 10_000_000
_IDS_PER_LINE = 2000


def read_lines(path: Path, shape: type[Shape]) -> Iterator[Shape]:
    for number, values in DataFile(path).objects():
        origin = Origin(str(path), number)
        check_depth(values, origin)
        yield validated(shape, values, str(origin))


def read_labels(
    table: Table, definition: SetDefinition, options: ReadOptions = DEFAULTS
) -> Iterator[Label]:
    """A row with an empty label is "not labelled", and is left out."""
    item, rater, label = table.require("item_id", "id"), *map(table.require, ("rater", "label"))
    at = {name: table.column(name) for name in LABEL_HISTORY_COLUMNS}
    check = naming_column(table, options) if definition.has_checklists else None
    parsers = _Parsers(table, definition, options, [rater, label])
    empty = 0
    for row in table:
        name = row.text(rater)
        criterion, parser, _ = parsers.of(row.text(at["criterion"]), name, row.origin)
        retracted = row.flag(at["retracted"])
        if parser.is_missing(row.value(label)) and not retracted:
            empty += 1
            continue
        try:
            value = parser.label(row.value(label), row.origin)
        except InputError as error:
            raise parsers.with_all_unread(error) from None
        yield Label(
            row.text(item),
            criterion,
            name,
            value,
            kind=_choice(row, at["kind"], LABEL_KINDS) or "rating",
            note=row.prose(at["note"]),
            flagged=row.flag(at["flagged"]),
            retracted=retracted,
            seconds=row.number(at["seconds"]),
            order=_choice(row, at["order"], _ORDERS),
            rubric=row.text(at["rubric"]) or None,
            time=row.time(at["time"]),
            tie_break=row.flag(at["tie_break"]),
            marks=_read_marks(row, at["marks"]),
            superseded=row.flag(at["superseded"]),
            origin=row.origin,
            check=row.text(check),
        )
    if empty:
        table.notes.append(f"Left out {empty:,} rows of {table.name} whose label is empty.")


def _read_marks(row: Row, column: str | None) -> tuple[Mark, ...]:
    if column is None or not (text := row.text(column)):
        return ()
    try:
        return in_order(_MARKS.validate_json(text))
    except ValidationError:
        advice = 'Write it like [{"part": "output", "step": 3, "start": 0, "end": 12}]'
        raise row.wrong(column, "a list of marks", f"{advice}, or rename the column") from None


def read_verdicts(
    table: Table, definition: SetDefinition, options: ReadOptions = DEFAULTS
) -> Iterator[Verdict]:
    """A file can have millions of rows, so only the optional cells that are filled are parsed."""
    columns = [table.require("item_id", "id"), table.require("judge"), table.require("verdict")]
    item, judge, answer = (table.index[column] for column in columns)
    parsers = _Parsers(table, definition, options, columns[1:], judged=True)
    judges = dict.fromkeys(name for _, name in parsers.answers)
    require_named(options, [*judges, *definition.criteria])
    criterion_at = table.index.get(table.column("criterion"))
    extras = [
        (name, column, table.index[column], getter)
        for name, getter in _VERDICT_EXTRAS.items()
        if (column := table.column(name))
    ]
    if definition.has_checklists and (check := naming_column(table, options)):
        extras.append(("check", check, table.index[check], Row.text))
    for number, cells in table.records():
        origin, name = Origin(table.name, number), text_of(cells[judge])
        written = "" if criterion_at is None else text_of(cells[criterion_at])
        criterion, parser, reinterpreted = parsers.of(written, name, origin)
        try:
            value = parser.verdict(cells[answer], origin)
        except InputError as error:
            raise parsers.with_all_unread(error) from None
        verdict = Verdict(text_of(cells[item]), criterion, name, value, origin=origin)
        if parser.threshold is not None or parser.keeps_scores:
            verdict.score = parser.score(cells[answer])
        for attribute, column, at, getter in extras:
            if cells[at] != "" and (extra := getter(Row(table, origin, cells), column)) is not None:
                setattr(verdict, attribute, extra)
        if parser.continuous and text_of(cells[answer]):
            verdict.score = None  # the verdict is the number, or says that there is none
        if reinterpreted or verdict.version is None:  # otherwise it keeps its exported version
            verdict.reading = parser.reading
        yield verdict


def label_rows(contents: Contents) -> Iterator[tuple[bool, list[object]]]:
    """Whether each label is current, and its cells. An empty rubric is the current one."""
    for label in contents.labels:
        criterion = contents.definition.criteria[label.criterion]
        counts = label.kind in ("rating", "adjudication") and criterion.stands(label.rubric)
        cells: list[object] = [
            *(label.item_id, label.criterion, label.rater),
            label.value or ("" if label.retracted else _cannot_tell(criterion.values)),
            *(label.kind, label.note, _mark(label.flagged), label.seconds, label.order),
            label.time and _stamp(label.time),
            None if label.rubric == criterion.rubric else label.rubric,
            _mark(label.tie_break),
            orjson.dumps(as_records(label.marks)).decode() if label.marks else None,
            *(_mark(label.retracted), _mark(label.superseded)),
        ]
        if label.check:
            cells.insert(1, label.check)
        yield counts and not label.superseded and not label.retracted, cells


def verdict_rows(contents: Contents) -> Iterator[tuple[bool, list[object]]]:
    """Whether each verdict is current, and its cells."""
    versions = by_age(contents.versions, contents.definition)
    latest = {(version.judge, version.criterion): version.id for version in versions}
    earlier = {version.id for version in versions} - set(latest.values())
    for verdict in contents.verdicts:
        cells: list[object] = [
            *(verdict.item_id, verdict.criterion, verdict.judge, verdict.value, verdict.score),
            *(verdict.order, verdict.repeat, verdict.rationale, verdict.version),
            *(verdict.served_model, verdict.time and _stamp(verdict.time)),
            orjson.dumps(verdict.details).decode() if verdict.details else None,
            _mark(verdict.superseded),
        ]
        if verdict.check:
            cells.insert(1, verdict.check)
        yield not verdict.superseded and verdict.version not in earlier, cells


class _Parsers:
    """A parser for each criterion and author. `columns` are those of authors and of answers."""

    def __init__(
        self,
        table: Table,
        definition: SetDefinition,
        options: ReadOptions,
        columns: list[str],
        *,
        judged: bool = False,
    ) -> None:
        self._definition, self._options, self._judged = definition, options, judged
        self._table, self._columns = table, (table.column("criterion"), *columns)
        self._parsers: dict[tuple[str, str], tuple[str, AnswerParser, bool]] = {}
        self.answers: dict[tuple[str, str], dict[str, Origin]] = defaultdict(dict)
        directed = options.lower_is_better or options.higher_is_better
        scales = [criterion.answer_scale for criterion in definition.criteria.values()]
        may_round = judged and any(scale.ordered and not scale.continuous for scale in scales)
        if options.threshold is not None or options.map or directed or may_round:
            self._read_answers()

    def _read_answers(self) -> None:
        for row in self._table:
            criterion, author, answer = map(row.text, self._columns)
            self.answers[criterion, author].setdefault(answer, row.origin)

    def with_all_unread(self, first: InputError) -> InputError:
        """In place of the error for the `first` answer that was not understood, one for all."""
        self._read_answers()
        columns = []
        for (criterion, author), answers in list(self.answers.items()):
            _, parser, _ = self.of(criterion, author, next(iter(answers.values())))
            columns.append(AnswerColumn("", answers, parser, self._judged))
        try:
            require_understood(columns, self._options, new_scale=False)
        except InputError as error:
            return error
        return first

    def of(self, criterion: str, author: str, origin: Origin) -> tuple[str, AnswerParser, bool]:
        """The criterion's name in the set, the parser, and whether the options could change the
        meaning of any of these answers."""
        if known := self._parsers.get((criterion, author)):
            return known
        options, answers = self._options, self.answers[criterion, author]
        try:
            name = self._definition.criterion_name(criterion or options.criterion)
        except NotFoundError as error:
            raise origin.error(f"{error} Correct the `criterion` column.") from None
        scored, mapped = holds_scores(answers), set(map(spelling, options.map))
        names = [author, name] if scored or has_direction(name, options) else [author]
        parser = column_parser(
            self._definition.criteria[name], options, names, answers, judged=self._judged
        )
        reinterpreted = scored or any(spelling(text) in mapped or is_flag(text) for text in answers)
        return self._parsers.setdefault((criterion, author), (name, parser, reinterpreted))


def _choice(row: Row, column: str | None, choices: Sequence[Choice]) -> Choice | None:
    text = row.text(column).casefold()
    if text and text not in choices:
        raise row.wrong(column, f"one of {listed(choices)}", "Correct it, or leave it empty")
    return choices[choices.index(text)] if text else None


def _details(row: Row, column: str) -> dict[str, Any] | None:
    """A user's own `details` column may hold plain text."""
    value = row.value(column)
    if isinstance(value, str) and value.startswith('{"'):
        value = parse_json(value, f"{row.origin}, column {quoted(column)}")
    if not isinstance(value, dict):
        return {"text": row.text(column)} if row.text(column) else None
    check_depth(value, row.origin)
    return value


_VERDICT_EXTRAS: dict[str, Any] = {
    "score": Row.number,
    "order": lambda row, column: _choice(row, column, _ORDERS),
    "repeat": Row.integer,
    "rationale": Row.prose,
    "version": lambda row, column: row.text(column) or None,
    "served_model": lambda row, column: row.text(column) or None,
    "time": Row.time,
    "details": _details,
    "superseded": Row.flag,
}


@cache
def _cannot_tell(values: tuple[str, ...]) -> str:
    taken = set(map(spelling, values))
    return next(words for words in CANNOT_TELL if words not in taken)


def _stamp(time: datetime) -> str:
    return time.isoformat().replace("+00:00", "Z")


def _mark(flag: bool) -> str:
    return "true" if flag else ""


def draw_rows(draw: Draw) -> Iterator[Sequence[object]]:
    """A row for each eligible item. `drawn` is its place in the serving order, if it was drawn."""
    places = {item_id: place for place, item_id in enumerate(draw.drawn, start=1)}
    drawn = np.flatnonzero([item_id in places for item_id in draw.eligible]).astype(np.int32)
    probabilities = Round(draw.info, draw.cells, drawn).probabilities().tolist()
    for item_id, cell in zip(draw.eligible, draw.cells.tolist(), strict=True):
        yield draw.info.id, item_id, cell, probabilities[cell], places.get(item_id)


def read_draws(rounds: Path, table: Table) -> Iterator[Draw]:
    """Probabilities are not read: they follow from the cells."""
    infos = list(read_lines(rounds, RoundInfo))
    round_id, item_id, cell, drawn = map(table.require, ("round", "item_id", "cell", "drawn"))
    origins: dict[str, Origin] = {}
    eligible: dict[str, list[str]] = defaultdict(list)
    cells: dict[str, array[int]] = defaultdict(lambda: array("i"))
    places: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for row in table:
        name, number = row.text(round_id), row.integer(cell)
        if number is None or not 0 <= number < _MOST_CELLS:
            raise row.wrong(cell, "a cell's number", "Restore the file as it was exported")
        origins.setdefault(name, row.origin)
        eligible[name].append(row.text(item_id))
        cells[name].append(number)
        if (place := row.integer(drawn)) is not None:
            places[name].append((place, row.text(item_id)))
    if unmatched := origins.keys() ^ {info.id for info in infos}:
        raise InputError(
            f"The round {quoted(min(unmatched))} is in only one of {rounds} and {table.name}. "
            "Restore both as they were exported."
        )
    for info in infos:
        name, served = info.id, [item for _, item in sorted(places[info.id])]
        yield Draw(info, eligible[name], np.array(cells[name], np.int32), served, origins[name])


class _Batch(Spec):
    batch: Annotated[int, Field(ge=0, lt=2**30)]
    own_split: bool = False
    items: list[str]


def batch_lines(arrivals: Mapping[str, Arrival]) -> Iterator[dict[str, object]]:
    """Batches are numbered from 0, so that a copy of a set exports the same lines."""
    item_ids: dict[Arrival, list[str]] = defaultdict(list)
    for item_id, arrival in arrivals.items():
        item_ids[arrival].append(item_id)
    numbers = {batch: n for n, batch in enumerate(sorted({batch for batch, _ in item_ids}))}
    for (batch, own_split), ids in sorted(item_ids.items()):
        for start in range(0, len(ids), _IDS_PER_LINE):
            part = ids[start : start + _IDS_PER_LINE]
            yield {"batch": numbers[batch], "own_split": own_split, "items": part}


def read_batches(path: Path) -> dict[str, Arrival]:
    arrivals: dict[str, Arrival] = {}
    for line in read_lines(path, _Batch):
        arrivals |= dict.fromkeys(line.items, Arrival(line.batch, line.own_split))
    return arrivals


def first_format_arrivals(items: Iterable[Item], verdicts: Iterable[Verdict]) -> dict[str, Arrival]:
    """For an export of format 0001, which has no such file and split every item on its own."""
    item_ids = [item.id for item in items]
    first_time: dict[str, int] = {}
    for verdict in verdicts:
        if verdict.time:
            time = round(verdict.time.timestamp() * 1e6)
            first_time[verdict.item_id] = min(time, first_time.get(verdict.item_id, time))
    graded = [(at, first_time[key]) for at, key in enumerate(item_ids) if key in first_time]
    positions, times = np.array(graded, dtype=np.int64).reshape(-1, 2).T
    batches = np.cumsum(first_format_batches(len(item_ids), positions, times)).tolist()
    return {key: Arrival(batch, True) for key, batch in zip(item_ids, batches, strict=True)}
