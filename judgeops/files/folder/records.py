"""Labels, verdicts, draws and import batches as the rows of a set folder's files, and back."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
import orjson
from pydantic import Field

from judgeops.errors import InputError, NotFoundError, listed, quoted
from judgeops.files.mapping.answer_columns import column_parser, has_direction, require_named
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
from judgeops.model.definition import Criterion, SetDefinition, Spec
from judgeops.model.lineage import first_format_batches
from judgeops.model.pool import Round
from judgeops.model.records import (
    LABEL_KINDS,
    Arrival,
    Draw,
    Item,
    Label,
    Origin,
    RoundInfo,
    Verdict,
)
from judgeops.model.scales import Order
from judgeops.validation import validated

LABEL_COLUMNS = (
    *("item_id", "criterion", "rater", "label", "kind", "note"),
    *("flagged", "seconds", "order", "time", "rubric", "tie_break"),
)
VERDICT_COLUMNS = (
    *("item_id", "criterion", "judge", "verdict", "score", "order", "repeat", "rationale"),
    *("version", "served_model", "time", "details"),
)
LABEL_HISTORY_COLUMNS = (*LABEL_COLUMNS, "retracted", "superseded")
VERDICT_HISTORY_COLUMNS = (*VERDICT_COLUMNS, "superseded")

_ORDERS: tuple[Order, ...] = ("ab", "ba")
Choice = TypeVar("Choice", bound=str)
DRAW_COLUMNS = ("round", "item_id", "cell", "probability", "drawn")
_MOST_CELLS = 10_000_000
_IDS_PER_LINE = 2000


def read_labels(
    table: Table, definition: SetDefinition, options: ReadOptions = DEFAULTS
) -> Iterator[Label]:
    """A row with an empty label is "not labelled", and is left out."""
    item, rater, label = table.require("item_id", "id"), *map(table.require, ("rater", "label"))
    at = {name: table.column(name) for name in LABEL_HISTORY_COLUMNS}
    parsers = _Parsers(table, definition, options, rater, label)
    empty = 0
    for row in table:
        name = row.text(rater)
        criterion, parser = parsers.of(row.text(parsers.criterion), name, row.origin)
        retracted = row.flag(at["retracted"])
        if parser.is_missing(row.value(label)) and not retracted:
            empty += 1
            continue
        yield Label(
            row.text(item),
            criterion,
            name,
            parser.label(row.value(label), row.origin),
            kind=_choice(row, at["kind"], LABEL_KINDS) or "rating",
            note=row.prose(at["note"]),
            flagged=row.flag(at["flagged"]),
            retracted=retracted,
            seconds=row.number(at["seconds"]),
            order=_choice(row, at["order"], _ORDERS),
            rubric=row.text(at["rubric"]) or None,
            time=row.time(at["time"]),
            tie_break=row.flag(at["tie_break"]),
            superseded=row.flag(at["superseded"]),
            origin=row.origin,
        )
    if empty:
        table.notes.append(f"Left out {empty:,} rows of {table.name} whose label is empty.")


def read_verdicts(
    table: Table, definition: SetDefinition, options: ReadOptions = DEFAULTS
) -> Iterator[Verdict]:
    """A file can have millions of rows, so only the optional cells that are filled are parsed."""
    columns = table.require("item_id", "id"), *map(table.require, ("judge", "verdict"))
    item, judge, answer = (table.index[column] for column in columns)
    parsers = _Parsers(table, definition, options, *columns[1:])
    require_named(options, [*parsers.names, *definition.criteria])
    criterion_at = table.index.get(parsers.criterion)
    extras = [
        (name, column, table.index[column], getter)
        for name, getter in _VERDICT_EXTRAS.items()
        if (column := table.column(name))
    ]
    by_key: dict[tuple[Any, Any], tuple[str, str, AnswerParser, bool]] = {}
    for number, cells in table.records():
        origin = Origin(table.name, number)
        key = ("" if criterion_at is None else text_of(cells[criterion_at]), text_of(cells[judge]))
        if key not in by_key:
            by_key[key] = (key[1], *parsers.of(*key, origin), parsers.is_reinterpreted(*key))
        name, criterion, parser, reinterpreted = by_key[key]
        value = parser.verdict(cells[answer], origin)
        verdict = Verdict(text_of(cells[item]), criterion, name, value, origin=origin)
        if parser.threshold is not None:
            verdict.score = parser.score(cells[answer])
        for attribute, column, at, getter in extras:
            if cells[at] != "" and (extra := getter(Row(table, origin, cells), column)) is not None:
                setattr(verdict, attribute, extra)
        if (
            reinterpreted or verdict.version is None
        ):  # an exported verdict otherwise keeps its version
            verdict.reading = parser.reading
        yield verdict


def label_row(label: Label, criterion: Criterion) -> list[object]:
    """The cells of LABEL_HISTORY_COLUMNS. An empty rubric is the current one."""
    return [
        *(label.item_id, label.criterion, label.rater),
        label.value or ("" if label.retracted else _cannot_tell(criterion.values)),
        *(label.kind, label.note, _mark(label.flagged), label.seconds, label.order),
        label.time and _stamp(label.time),
        None if label.rubric == criterion.rubric else label.rubric,
        *(_mark(label.tie_break), _mark(label.retracted), _mark(label.superseded)),
    ]


def verdict_row(verdict: Verdict) -> list[object]:
    """The cells of VERDICT_HISTORY_COLUMNS."""
    return [
        *(verdict.item_id, verdict.criterion, verdict.judge, verdict.value, verdict.score),
        *(verdict.order, verdict.repeat, verdict.rationale, verdict.version, verdict.served_model),
        verdict.time and _stamp(verdict.time),
        orjson.dumps(verdict.details).decode() if verdict.details else None,
        _mark(verdict.superseded),
    ]


class _Parsers:
    """The criterion and the parser for each rater's or judge's rows."""

    def __init__(
        self,
        table: Table,
        definition: SetDefinition,
        options: ReadOptions,
        author: str,
        answer: str,
    ) -> None:
        self._definition, self._options = definition, options
        self.criterion = table.column("criterion")
        self._parsers: dict[tuple[str, str], tuple[str, AnswerParser]] = {}
        self._answers: dict[tuple[str, str], dict[str, Origin]] = defaultdict(dict)
        directed = options.lower_is_better or options.higher_is_better
        if options.threshold is not None or options.map or directed:
            for row in table:
                key = (row.text(self.criterion), row.text(author))
                self._answers[key].setdefault(row.text(answer), row.origin)
        self.names = list(dict.fromkeys(name for _, name in self._answers))

    def of(self, criterion: str, author: str, origin: Origin) -> tuple[str, AnswerParser]:
        if (criterion, author) not in self._parsers:
            try:
                name = self._definition.criterion_name(criterion or self._options.criterion)
            except NotFoundError as error:
                raise origin.error(f"{error} Correct the `criterion` column.") from None
            answers = self._answers[criterion, author]
            names = [author]
            if holds_scores(answers) or has_direction(name, self._options):
                names.append(name)
            parser = column_parser(self._definition.criteria[name], self._options, names, answers)
            self._parsers[criterion, author] = (name, parser)
        return self._parsers[criterion, author]

    def is_reinterpreted(self, criterion: str, author: str) -> bool:
        """Whether the options could change the meaning of any of these answers."""
        mapped = set(map(spelling, self._options.map))
        return any(
            spelling(answer) in mapped or is_flag(answer) or holds_scores([answer])
            for answer in self._answers[criterion, author]
        )


def _choice(row: Row, column: str | None, choices: Sequence[Choice]) -> Choice | None:
    text = row.text(column).casefold()
    if not text:
        return None
    if text not in choices:
        raise row.wrong(column, f"one of {listed(choices)}", "Correct it, or leave it empty")
    return choices[choices.index(text)]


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


@dataclass(slots=True)
class _Rows:
    origin: Origin
    eligible: list[str] = field(default_factory=list)
    cells: "array[int]" = field(default_factory=lambda: array("i"))
    drawn: list[tuple[int, str]] = field(default_factory=list)


def draw_rows(draw: Draw) -> Iterator[Sequence[object]]:
    """A row for each eligible item. `drawn` is its place in the serving order, if it was drawn."""
    places = {item_id: place for place, item_id in enumerate(draw.drawn, start=1)}
    drawn = np.flatnonzero([item_id in places for item_id in draw.eligible]).astype(np.int32)
    probabilities = Round(draw.info, draw.cells, drawn).probabilities().tolist()
    for item_id, cell in zip(draw.eligible, draw.cells.tolist(), strict=True):
        yield draw.info.id, item_id, cell, probabilities[cell], places.get(item_id)


def read_draws(rounds: DataFile, table: Table) -> Iterator[Draw]:
    """Probabilities are not read: they follow from the cells."""
    infos = [
        validated(RoundInfo, values, f"{rounds.name}, row {number}")
        for number, values in rounds.objects()
    ]
    round_id, item_id, cell, drawn = map(table.require, ("round", "item_id", "cell", "drawn"))
    by_round: dict[str, _Rows] = {}
    for row in table:
        rows = by_round.get(row.text(round_id))
        if rows is None:
            rows = by_round[row.text(round_id)] = _Rows(row.origin)
        number = row.integer(cell)
        if number is None or not 0 <= number < _MOST_CELLS:
            raise row.wrong(cell, "a cell's number", "Restore the file as it was exported")
        rows.eligible.append(row.text(item_id))
        rows.cells.append(number)
        if (place := row.integer(drawn)) is not None:
            rows.drawn.append((place, rows.eligible[-1]))
    if unmatched := by_round.keys() ^ {info.id for info in infos}:
        name = min(unmatched)
        raise InputError(
            f"The round {quoted(name)} is in only one of {rounds.name} and {table.name}. "
            "Restore both as they were exported."
        )
    for info in infos:
        rows = by_round[info.id]
        served = [name for _, name in sorted(rows.drawn)]
        yield Draw(info, rows.eligible, np.array(rows.cells, dtype=np.int32), served, rows.origin)


class _Line(Spec):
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
    for number, values in DataFile(path).objects():
        line = validated(_Line, values, f"{path}, row {number}")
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
