"""Read the `labels` table. A withdrawn rater's labels are left out, except adjudications."""

from dataclasses import fields
from typing import Any

from sqlalchemy import Select, select
from sqlmodel import Session

from judgeops.model.labels import LabelFacts, Labels
from judgeops.model.records import Label
from judgeops.store.sets import StoredSet
from judgeops.store.tables.base import table
from judgeops.store.tables.sets import ItemRow, LabelRow, WithdrawalRow

LABELS = table(LabelRow)
NOT_WITHDRAWN = LABELS.c.rater.not_in(select(table(WithdrawalRow).c.rater)) | (
    LABELS.c.kind == "adjudication"
)
"""An adjudication is the team's decision, so it stays when its lead withdraws as a rater."""
RECORD_FIELDS = tuple(field.name for field in fields(Label) if field.name in LABELS.c)


def label_history(set_id: int, *columns: Any) -> Select[*tuple[Any, ...]]:
    """A query for a set's labels, oldest first."""
    return select(*columns).where(LABELS.c.set_id == set_id, NOT_WITHDRAWN).order_by(LABELS.c.id)


def load_labels(session: Session, stored: StoredSet) -> dict[str, Labels]:
    columns = [LABELS.c[name] for name in LabelFacts._fields]
    history = label_history(stored.id, *columns).where(LABELS.c.position < stored.item_count)
    labels = {}
    for name, criterion in stored.definition.criteria.items():
        rows = session.connection().execute(history.where(LABELS.c.criterion == name)).all()
        labels[name] = Labels.of(map(LabelFacts._make, rows), criterion, stored.item_count)
    return labels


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
