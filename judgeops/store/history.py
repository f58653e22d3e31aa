"""Export and import the rows of the `SetHistory` tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlmodel import Session, col, select

from judgeops.errors import InputError, listed, quoted
from judgeops.store.tables import all_tables
from judgeops.store.tables.base import SetHistory
from judgeops.validation import validated


def read_history(session: Session, set_id: int) -> dict[str, list[dict[str, Any]]]:
    history: dict[str, list[dict[str, Any]]] = {}
    for name, model in _models().items():
        query = select(model).where(model.set_id == set_id).order_by(col(model.time), model.id)
        for row in session.exec(query):
            values = row.model_dump(mode="json", exclude={"set_id"}, warnings=False)
            history.setdefault(name, []).append(dict(sorted(values.items())))
    return history


def add_history(
    session: Session, set_id: int, history: Mapping[str, Sequence[dict[str, Any]]]
) -> int:
    """Add the rows whose ids are new, and count them."""
    if not history:
        return 0
    models, added = _models(), 0
    if unknown := history.keys() - models.keys():
        raise InputError(
            f"The set's history has a table {quoted(min(unknown))}, and this judgeops knows only "
            f"{listed(models)}. Upgrade judgeops."
        )
    for name, model in models.items():
        known = set(session.exec(select(model.id).where(model.set_id == set_id)))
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
    order = [table.name for table in all_tables().sorted_tables]
    models = {str(model.__tablename__): model for model in SetHistory.__subclasses__()}
    return {name: models[name] for name in order if name in models}
