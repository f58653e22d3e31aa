"""Read a source's traces into temporary storage, with the texts of those that a set lacks."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import orjson
from sqlalchemy import select

from judgeops import progress, size_limits
from judgeops.errors import InputError
from judgeops.files.items import check_size, content_of
from judgeops.files.table.cells import column_key, text_of
from judgeops.files.table.nesting import value_at
from judgeops.files.table.reading import plain_cell
from judgeops.model.identity import digest, fold
from judgeops.model.item_images import all_images
from judgeops.model.pictures import can_be_shown
from judgeops.model.records import Content, Item, Origin, item_size
from judgeops.model.transcript.formats import transcript_records
from judgeops.pulling.api import SourceError, TooLargeError
from judgeops.pulling.options import PullOptions
from judgeops.pulling.traces import Reader, Score, Trace
from judgeops.spool import Spool
from judgeops.store.database import Database
from judgeops.store.items import ITEMS, positions_of
from judgeops.store.sets import StoredSet

SPAN_FIELD = "span_id"
_MOST_FIELDS = 100
_TOO_LARGE = object()
_OBJECT_BYTES = 2000
"""What a record costs in memory beside its texts, set high so that most wait on disk."""


class Scored(NamedTuple):
    """An item's scores, oldest first. `position` is None for an item that the set lacks."""

    item_id: str
    position: int | None
    scores: list[Score]


def is_sampled(trace_id: str, share: float | None) -> bool:
    """The id alone decides, so every pull agrees, and a larger sample contains a smaller one."""
    return share is None or int(digest("sample", trace_id), 16) < share * 16**16


class Gathering:
    """`fields` names those that items keep. `left_out` counts traces and scores by the reason.
    `field_names` and `score_names` are those of the listed traces. `fields_found` are the fields
    that the options name and a trace has, and `paths_found` the same for `input` and `output`."""

    def __init__(
        self,
        reader: Reader,
        options: PullOptions,
        fields: Sequence[str],
        database: Database | None,
        stored: StoredSet | None,
    ) -> None:
        self._reader, self._options, self._database, self._stored = (
            reader,
            options,
            database,
            stored,
        )
        self._fields = list({column_key(name): name for name in ("name", *fields)}.values())
        self._origin = Origin(reader.api.name, 0)
        self._wanted = {name: set(map(fold, values)) for name, values in options.where.items()}
        self._records: Spool[tuple[Item | None, Scored]] = Spool(_size)
        self._taken: dict[str, tuple[float, int]] = {}  # by id: the start, and the record
        self._unfinished: set[str] = set()
        self.listed, self.is_complete = 0, True
        self.left_out: Counter[str] = Counter()
        self.field_names: set[str] = set()
        self.score_names: set[str] = set()
        self.fields_found: set[str] = set()
        self.paths_found: set[str] = set()

    def read(self, since: datetime | None, most: int | None = None) -> None:
        with progress.task("Pulling traces") as step:
            try:
                for page in self._reader.pages(since):
                    if most is not None and self.listed >= most:
                        self.is_complete = False
                        break
                    self._take(page)
                    step.advance(len(page))
            except (LookupError, TypeError, AttributeError, ValueError) as error:
                api = self._reader.api
                problem = f"its reply is not what {api.source.api} sends. Check its api and url."
                raise SourceError(api.name, problem) from error
        self.left_out["unfinished"] = len(self._unfinished - self._taken.keys())

    def __len__(self) -> int:
        return len(self._taken)

    def items(self) -> Iterator[Item]:
        """New items, and the fields that stored ones lack. Drift needs the oldest first."""
        return (item for item, _ in self._in_order() if item)

    def scored(self) -> Iterator[Scored]:
        return (scored for _, scored in self._in_order())

    def _in_order(self) -> Iterator[tuple[Item | None, Scored]]:
        return (self._records[index] for _, index in sorted(self._taken.values()))

    def _take(self, page: list[Trace]) -> None:
        """A trace can have several roots, of which the first counts. One that the set has is read
        whatever the filters say today, so that its later scores arrive."""
        first = {trace.id: trace for trace in sorted(page, key=lambda it: it.start, reverse=True)}
        self.listed += len(first.keys() - self._taken.keys())
        traces = [
            trace
            for trace in first.values()
            if trace.id not in self._taken or trace.start.timestamp() < self._taken[trace.id][0]
        ]
        for trace in traces:
            if len(self.field_names) < _MOST_FIELDS:
                self.field_names.update(key for key, it in trace.fields.items() if it is not None)
            for name in {*self._fields, *self._wanted} - self.fields_found:
                if value_at(trace.fields, name) is not None:
                    self.fields_found.add(name)
        known = self._known(traces)
        traces = [trace for trace in traces if trace.id in known or self._is_chosen(trace)]
        self._reader.add_scores([trace for trace in traces if trace.finished])
        self.score_names.update(score.name for trace in page for score in trace.scores)
        for trace in traces:
            if trace.id in known:
                trace.span = known[trace.id][1].get(SPAN_FIELD) or trace.span
        self._add_texts(
            [
                trace
                for trace in traces
                if trace.finished and (trace.id not in known or _needs_span(trace))
            ]
        )
        for trace in traces:
            if trace.id in known:
                position, fields = known[trace.id]
                self._keep(trace, self._new_fields(trace, fields), position)
            elif not trace.finished:
                self._unfinished.add(trace.id)
            elif item := self._item(trace):
                self._keep(trace, item, None)

    def _known(self, traces: list[Trace]) -> dict[str, tuple[int, dict[str, Any]]]:
        """The position and the fields of those that the set has."""
        if not (self._database and self._stored and traces):
            return {}
        with self._database.read() as session:
            positions = positions_of(session, self._stored, [trace.id for trace in traces])
        query = select(*ITEMS.c["position", "fields"]).filter_by(set_id=self._stored.id)
        rows = self._database.rows(query.where(ITEMS.c.position.in_(positions.values())))
        fields = {row.position: row.fields or {} for row in rows}
        return {item_id: (at, fields.get(at, {})) for item_id, at in positions.items()}

    def _is_chosen(self, trace: Trace) -> bool:
        for name, wanted in self._wanted.items():
            value = value_at(trace.fields, name)
            values = value if isinstance(value, list) else [value]
            if wanted.isdisjoint(fold(text_of(it)) for it in values):
                return False
        return is_sampled(trace.trace_id, self._options.sample)

    def _add_texts(self, traces: list[Trace]) -> None:
        try:
            self._reader.add_texts(traces)
        except TooLargeError:
            if len(traces) == 1:
                traces[0].input = _TOO_LARGE
                return
            self._add_texts(traces[: len(traces) // 2])
            self._add_texts(traces[len(traces) // 2 :])

    def _keep(self, trace: Trace, item: Item | None, position: int | None) -> None:
        scores = [score for score in trace.scores if score.span in (None, trace.span)]
        self.left_out["other spans"] += len(trace.scores) - len(scores)
        for score in scores:
            score.name, score.text = _name(score.name), _storable(score.text)
            score.author = score.author and _name(score.author)
            score.model = score.model and _name(score.model)
        scores.sort(key=lambda score: score.time)
        self._taken[trace.id] = trace.start.timestamp(), len(self._records)
        self._records.append((item, Scored(trace.id, position, scores)))

    def _item(self, trace: Trace) -> Item | None:
        """None if it cannot be stored. One such trace must not stop every later pull."""
        try:
            if trace.input is _TOO_LARGE:
                raise InputError("too large")
            texts = self._content("input", trace.input), self._content("output", trace.output)
            family = _storable(text_of(trace.session))[: size_limits.ID_LENGTH] or None
            item = Item(trace.id, *texts, family=family, fields=self._fields_of(trace))
            item.origin = self._origin
            check_size(item)
        except InputError:
            self.left_out["too large"] += 1
            return None
        if not any(texts):
            self.left_out["empty"] += 1
            return None
        images = all_images(item)
        if len(images) > size_limits.ITEM_IMAGES or not all(
            can_be_shown(image) for image in images if image.inline
        ):
            self.left_out["images"] += 1
            return None
        return item

    def _content(self, part: str, value: Any) -> Content:
        """A function's one argument or result stands for itself, and a chat is a transcript."""
        value = _storable(plain_cell(value, *self._origin))
        if (path := getattr(self._options, part)) and (inner := value_at(value, path)) is not None:
            self.paths_found.add(part)
            value = inner
        if isinstance(value, dict) and len(value) == 1 and not transcript_records(value):
            (value,) = value.values()
        if isinstance(value, dict) and list(value) == ["messages"]:
            value = value["messages"]
        if value in ([], {}):
            return ""
        return content_of(
            [value] if isinstance(value, dict) and transcript_records(value) else value
        )

    def _fields_of(self, trace: Trace) -> dict[str, Any]:
        """Other metadata stays behind, since it often holds personal data."""
        fields = {"time": trace.start.isoformat(), SPAN_FIELD: trace.span}
        for name in self._fields:
            if (value := value_at(trace.fields, name)) is not None:
                fields[name] = _storable(plain_cell(value, *self._origin))
        return {name: value for name, value in fields.items() if value is not None}

    def _new_fields(self, trace: Trace, stored: dict[str, Any]) -> Item | None:
        had = set(map(fold, stored))
        fields = {key: it for key, it in self._fields_of(trace).items() if fold(key) not in had}
        return Item(trace.id, fields=fields, origin=self._origin) if fields else None


def _needs_span(trace: Trace) -> bool:
    return trace.span is None and any(score.span for score in trace.scores)


def _size(record: tuple[Item | None, Scored]) -> int:
    item, scored = record
    texts = sum(_OBJECT_BYTES + len(score.text) for score in scored.scores)
    return _OBJECT_BYTES + 4 * (texts + (item_size(item) if item else 0))


def _storable(value: Any) -> Any:
    """Tools cut text in the middle of a character, which leaves half of a surrogate pair."""
    try:
        orjson.dumps(value)
    except orjson.JSONEncodeError:
        return orjson.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value


def _name(text: str) -> str:
    name = text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
    return name.strip()[: size_limits.NAME_LENGTH]
