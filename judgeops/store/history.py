"""The rows of other tables that travel with a set; see `SetHistory`."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import select as core_select
from sqlmodel import Session, col, select

from judgeops.errors import InputError, listed, quoted
from judgeops.store.tables import all_tables
from judgeops.store.tables.base import SetHistory, table
from judgeops.validation import validated


def read_history(session: Session, set_id: int) -> dict[str, list[dict[str, Any]]]:
    found = {
        name: session.exec(
            select(model).where(model.set_id == set_id).order_by(col(model.time), model.id)
        ).all()
        for name, model in _models().items()
    }
    return {
        name: [
            dict(sorted(row.model_dump(mode="json", exclude={"set_id"}, warnings=False).items()))
            for row in rows
        ]
        for name, rows in found.items()
        if rows
    }


def add_history(
    session: Session, set_id: int, history: Mapping[str, Sequence[dict[str, Any]]]
) -> int:
    """Add the rows whose ids are new, and count them."""
    if not history:
        return 0
    models, added = _models(), 0
    for name in history.keys() - models.keys():
        raise InputError(
            f"The set's history has a table {quoted(name)}, and this judgeops knows only "
            f"{listed(models)}. Upgrade judgeops."
        )
    for name, model in models.items():
        columns = table(model).c
        query = core_select(columns.id).where(columns.set_id == set_id)
        known = set(session.connection().scalars(query))
        for number, values in enumerate(history.get(name, ()), start=1):
            row = validated(model, {**values, "set_id": set_id}, f"history {name}, row {number}")
            if row.id not in known:
                known.add(row.id)
                session.add(row)
                added += 1
        session.flush()
    return added


def _models() -> dict[str, type[SetHistory]]:
    """By table name, each after the tables that it refers to."""
    order = [each.name for each in all_tables().sorted_tables]
    models = {str(model.__tablename__): model for model in SetHistory.__subclasses__()}
    return {name: models[name] for name in order if name in models}
