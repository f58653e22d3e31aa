"""People's annotations as labels.

The tools show a judge's score beside the annotation form, and people choose which traces to open.
Either would bias the figures, so a label is "assisted" unless the operator has ruled out both.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import cache
from typing import Any

from sqlalchemy import select

from judgeops.model.records import Label, LabelKind, Origin
from judgeops.pulling.gathering import Scored
from judgeops.pulling.scores import ScoreRules, is_blind
from judgeops.store.database import Database
from judgeops.store.erasure.tombstones import Tombstones
from judgeops.store.items import chunks
from judgeops.store.labels import LABELS
from judgeops.store.sets import StoredSet

_TICK = timedelta(microseconds=1)
_SAME_ANNOTATION = timedelta(milliseconds=1)
"""A label has its annotation's time. When the annotation is read in another way, the new label is
one tick later, since a label that was ever stored is not stored again."""


def pulled_labels(
    traces: Iterable[Scored],
    rules: ScoreRules,
    blind_random: Collection[str],
    origin: Origin,
    database: Database,
    stored: StoredSet | None,
) -> Iterator[Label]:
    """Those that the set lacks, or has with another value or kind."""
    with database.read() as session:
        erased = cache(Tombstones(session).person)
    annotated = (trace for trace in traces if any(it.kind == "person" for it in trace.scores))
    for chunk in chunks(annotated):
        history = _history(database, stored, chunk)
        for trace in chunk:
            latest: dict[tuple[str, str], dict[str, Label]] = defaultdict(dict)
            for label in _labels(trace, rules, blind_random, origin):
                if tombstone := erased(label.rater):  # their history is under the pseudonym
                    label.rater, label.note = tombstone["subject"], ""
                latest[label.criterion, label.rater][label.kind] = label
            for key, by_kind in latest.items():
                yield from _changes(by_kind, history.get((trace.position, *key), []))


def _labels(
    trace: Scored, rules: ScoreRules, blind_random: Collection[str], origin: Origin
) -> Iterator[Label]:
    for score in trace.scores:
        column = rules.columns[score.name, score.kind]
        parser, cell = column.parser, column.cell(score)
        if parser and column.criterion and not (column.judged or parser.is_missing(cell)):
            kind: LabelKind = "rating" if is_blind(score, blind_random) else "assisted"
            yield Label(
                trace.item_id,
                column.criterion,
                score.author or f"someone in {origin.file}",
                parser.label(cell, origin),
                kind=kind,
                note=score.text,
                time=score.time,
                origin=origin,
            )


def _changes(by_kind: dict[str, Label], rows: list[Any]) -> Iterator[Label]:
    """For one rater, item and criterion. A correction that was made here since then stands."""
    last = {row.kind: row for row in rows}
    for kind, label in by_kind.items():
        assert label.time
        own = [row for row in rows if timedelta(0) <= row.time - label.time < _SAME_ANNOTATION]
        time = max(row.time for row in own) + _TICK if own else label.time
        row = last.get(kind)
        differs = row in own and row and (row.value != label.value or row.retracted)
        if row is None or row.time < label.time or differs:
            yield replace(label, time=time)
        rating = last.get("rating")
        if "rating" not in by_kind and rating in own and rating and not rating.retracted:
            yield replace(label, kind="rating", value=None, note="", retracted=True, time=time)


def _history(
    database: Database, stored: StoredSet | None, traces: list[Scored]
) -> dict[tuple[int | None, str, str], list[Any]]:
    history: dict[tuple[int | None, str, str], list[Any]] = defaultdict(list)
    positions = [trace.position for trace in traces if trace.position is not None]
    if stored and positions:
        query = select(LABELS).where(LABELS.c.set_id == stored.id, LABELS.c.position.in_(positions))
        for row in sorted(database.rows(query), key=lambda row: row.id):
            history[row.position, row.criterion, row.rater].append(row)
    return history
