"""Read the `labels` table. A withdrawn rater's labels are left out, except adjudications."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import orjson
from sqlalchemy import Select, func, select
from sqlmodel import Session

from judgeops.model.identity import digest
from judgeops.model.labels import LabelFacts, LabelRows, Labels, LabelSource
from judgeops.model.records import Label
from judgeops.store.sets import StoredSet
from judgeops.store.tables.base import Arrays, table
from judgeops.store.tables.sets import ItemRow, LabelRow, WithdrawalRow

LABELS = table(LabelRow)
NOT_WITHDRAWN = LABELS.c.rater.not_in(select(table(WithdrawalRow).c.rater)) | (
    LABELS.c.kind == "adjudication"
)
"""An adjudication is the team's decision, so it stays when its lead withdraws as a rater."""
_ARRAYS = ("position", "source", "answer")
RECORD_FIELDS = tuple(field.name for field in fields(Label) if field.name in LABELS.c)


def label_history(set_id: int, *columns: Any) -> Select[*tuple[Any, ...]]:
    """A query for a set's labels, oldest first."""
    return select(*columns).where(LABELS.c.set_id == set_id, NOT_WITHDRAWN).order_by(LABELS.c.id)


def load_labels(
    session: Session, stored: StoredSet, snapshot: tuple[int, Arrays]
) -> dict[str, Labels]:
    withdrawn = set(session.connection().scalars(select(table(WithdrawalRow).c.rater)))
    labels = {}
    for name, rows in _label_rows(session, stored, snapshot)[1].items():
        sources = [
            it._replace(retracted=True)
            if it.rater in withdrawn and it.kind != "adjudication"
            else it
            for it in rows.sources
        ]
        in_pool = rows.position < stored.item_count
        rows = replace(rows, sources=sources, **{it: getattr(rows, it)[in_pool] for it in _ARRAYS})
        labels[name] = Labels.of(rows, stored.definition.criteria[name], stored.item_count)
    return labels


def label_snapshot(
    session: Session, stored: StoredSet, snapshot: tuple[int, Arrays]
) -> tuple[int, Arrays]:
    """An earlier snapshot, brought up to date: the number of labels, and their arrays."""
    last_id, by_criterion = _label_rows(session, stored, snapshot)
    arrays: Arrays = {"last_id": np.array(last_id)}
    for name, rows in by_criterion.items():
        texts = orjson.dumps([list(map(tuple, rows.sources)), rows.answers])
        arrays[digest(name)] = np.frombuffer(texts, dtype=np.uint8)
        arrays |= {digest(name) + column: getattr(rows, column) for column in _ARRAYS}
    return sum(len(rows.position) for rows in by_criterion.values()), arrays


def _label_rows(
    session: Session, stored: StoredSet, snapshot: tuple[int, Arrays]
) -> tuple[int, dict[str, LabelRows]]:
    """The id of the set's last label, and each criterion's rows, the snapshot's first."""
    connection, (covered, arrays) = session.connection(), snapshot
    in_set, start = LABELS.c.set_id == stored.id, int(arrays.get("last_id", 0))
    # On PostgreSQL a label with an earlier id may have been committed after the snapshot was made.
    if start and covered != connection.scalar(
        select(func.count()).where(in_set, LABELS.c.id <= start)
    ):
        start, arrays = 0, {}
    last_id = connection.scalar(select(func.max(LABELS.c.id)).where(in_set)) or 0
    query = select(*LABELS.c[LabelFacts._fields]).order_by(LABELS.c.id)
    query = query.where(in_set, LABELS.c.id > start, LABELS.c.id <= last_id)
    by_criterion = {}
    for name in stored.definition.criteria:
        rows = LabelRows.of(
            map(LabelFacts._make, connection.execute(query.filter_by(criterion=name)))
        )
        if (key := digest(name)) in arrays:
            sources, answers = orjson.loads(arrays[key].tobytes())
            rows = LabelRows(
                np.append(arrays[f"{key}position"], rows.position),
                np.append(arrays[f"{key}source"], rows.source + len(sources)),
                np.append(arrays[f"{key}answer"], rows.answer + len(answers)),
                [*map(LabelSource._make, sources), *rows.sources],
                [*answers, *rows.answers],
            )
        by_criterion[name] = rows
    return last_id, by_criterion


def label_records(
    session: Session, set_id: int, positions: list[int] | None = None
) -> list[tuple[int, Label]]:
    """Labels of every kind with their items' positions, oldest first, superseded ones marked."""
    items = table(ItemRow)
    query = label_history(
        set_id, LABELS.c.position, items.c.item_id, *(LABELS.c[name] for name in RECORD_FIELDS)
    ).join(items, (items.c.set_id == LABELS.c.set_id) & (items.c.position == LABELS.c.position))
    if positions is not None:
        query = query.where(LABELS.c.position.in_(positions))
    records = [(row[0], Label(*row[1:])) for row in session.connection().execute(query)]
    latest: dict[tuple[object, ...], Label] = {}
    for position, label in records:
        key = position, label.criterion, label.rater, label.kind
        if key in latest:
            latest[key].superseded = True
        latest[key] = label
    return records
