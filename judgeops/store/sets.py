"""Read the `sets` table, track when a set has changed, and export and import its history."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any

import orjson
from sqlalchemy import func, select, update
from sqlmodel import Session, col

from judgeops.errors import InputError, NotFoundError, UnavailableError, listed, quoted
from judgeops.model.combination import Combination
from judgeops.model.definition import SetDefinition
from judgeops.model.deleted_judges import DeletedJudge
from judgeops.model.spec import is_name
from judgeops.store.tables import all_tables
from judgeops.store.tables.base import SetHistory, table
from judgeops.store.tables.changes import DeletedJudgeRow
from judgeops.store.tables.sets import DefinitionChange, LabelRow, SetRow, WithdrawalRow
from judgeops.validation import validated

SETS = table(SetRow)


@dataclass(frozen=True, slots=True)
class StoredSet:
    """An immutable copy of a set's row; see `SetRow`."""

    id: int
    name: str
    definition: SetDefinition
    field_names: tuple[str, ...]
    item_count: int
    revision: int
    label_imports: int
    field_edits: int
    batch_count: int = 0
    undos: int = 0


_COLUMNS = [SETS.c[field.name] for field in fields(StoredSet)]
_PUBLISHED = select(*_COLUMNS).where(SETS.c.revision > 0).order_by(SETS.c.name)


def all_sets(session: Session) -> list[StoredSet]:
    return [_stored(row) for row in session.connection().execute(_PUBLISHED)]


def find_set(session: Session, name_or_id: str | int) -> StoredSet | None:
    if isinstance(name_or_id, str) and not is_name(name_or_id):
        return None
    column = SETS.c.name if isinstance(name_or_id, str) else SETS.c.id
    row = session.connection().execute(_PUBLISHED.where(column == name_or_id)).first()
    return _stored(row) if row else None


def get_set(session: Session, name_or_id: str | int) -> StoredSet:
    if stored := find_set(session, name_or_id):
        return stored
    raise NotFoundError(
        f"There is no stored set {quoted(name_or_id)}. "
        f"Stored sets: {listed(other.name for other in all_sets(session))}. "
        "Add one with `judgeops import`."
    )


def require_same_positions(session: Session, set_id: int, undos: int) -> None:
    """For positions that were read when the set had had this many `undos`. A writer calls it in a
    `queue_transaction`, which an undo holds too."""
    if session.connection().scalar(select(SETS.c.undos).filter_by(id=set_id)) != undos:
        raise UnavailableError("An import of this set has just been undone. Try again.")


def touch(session: Session, set_id: int) -> None:
    """Invalidate the set's cached figures. For new labels, `label_stamp` does this."""
    statement = update(SETS).where(SETS.c.id == set_id).values(revision=SETS.c.revision + 1)
    session.connection().execute(statement)


def redefine(session: Session, set_id: int, definition: SetDefinition) -> None:
    """Replace a definition unchecked. Hold the set's lock."""
    statement = update(SETS).filter_by(id=set_id)
    session.connection().execute(statement.values(definition=definition.model_dump(mode="json")))
    touch(session, set_id)


def label_stamp(session: Session, set_id: int) -> tuple[object, ...]:
    """A value that changes when a label is added or a rater withdraws."""
    return (label_count(session, set_id), *withdrawn_raters(session))


def withdrawn_raters(session: Session) -> list[str]:
    return sorted(session.connection().scalars(select(table(WithdrawalRow).c.rater)))


def label_count(session: Session, set_id: int) -> int:
    """Superseded labels count too."""
    count = select(func.count()).where(table(LabelRow).c.set_id == set_id)
    return session.connection().execute(count).scalar_one()


def _stored(row: Any) -> StoredSet:
    values = row._asdict()
    values["definition"] = _definition(orjson.dumps(row.definition))
    values["field_names"] = tuple(row.field_names)
    return StoredSet(**values)


@lru_cache(maxsize=256)
def _definition(stored: bytes) -> SetDefinition:
    return SetDefinition.model_validate(orjson.loads(stored))


def read_history(session: Session, set_id: int) -> dict[str, list[dict[str, Any]]]:
    history: dict[str, list[dict[str, Any]]] = {}
    for name, model in _history_models().items():
        query = select(model).filter_by(set_id=set_id).order_by(col(model.time), model.id)
        for row in session.scalars(query):
            values = row.model_dump(mode="json", exclude={"set_id"}, warnings=False)
            history.setdefault(name, []).append(dict(sorted(values.items())))
    return history


def add_history(
    session: Session, set_id: int, history: Mapping[str, Sequence[dict[str, Any]]]
) -> int:
    """Add the rows whose ids are new, and count them."""
    if not history:
        return 0
    models, added = _history_models(), 0
    if unknown := history.keys() - models.keys():
        raise InputError(
            f"The set's history has a table {quoted(min(unknown))}, and this judgeops knows only "
            f"{listed(models)}. Upgrade judgeops."
        )
    for name, model in models.items():
        known = set(session.scalars(select(col(model.id)).filter_by(set_id=set_id)))
        for number, values in enumerate(history.get(name, ()), start=1):
            row = validated(model, {**values, "set_id": set_id}, f"history {name}, row {number}")
            if row.id not in known:
                known.add(row.id)
                session.add(row)
                added += 1
        session.flush()
    return added


def _history_models() -> dict[str, type[SetHistory]]:
    """By table name, each after the tables that it refers to."""
    order = [table.name for table in all_tables().sorted_tables]
    models = {str(model.__tablename__): model for model in SetHistory.__subclasses__()}
    return {name: models[name] for name in order if name in models}


def earlier_rules(session: Session, stored: StoredSet) -> dict[str, list[Combination]]:
    """For each combined judge, the other rules that it has had and may still have, oldest first."""
    definition = stored.definition
    rules: dict[str, list[Combination]] = {
        name: [] for name, judge in definition.judges.items() if judge.combination
    }
    query = select(col(DefinitionChange.before)).filter_by(set_id=stored.id)
    for before in session.scalars(query.order_by(col(DefinitionChange.time))) if rules else ():
        for name, known in rules.items():
            with suppress(LookupError, TypeError, ValueError):
                rule = Combination.model_validate(before["judges"][name]["combination"])
                definition.check_combination(rule, definition.judges[name].role)
                if rule not in (*known, definition.judges[name].combination):
                    known.append(rule)
    return rules


def earlier_shares(session: Session, set_id: int) -> list[float | None]:
    """The holdout's share before each change of the definition."""
    query = select(col(DefinitionChange.before)).filter_by(set_id=set_id)
    return [before.get("holdout") for before in session.scalars(query)]


def deleted_judges(session: Session, set_id: int) -> list[DeletedJudge]:
    query = select(DeletedJudgeRow).filter_by(set_id=set_id).order_by(col(DeletedJudgeRow.time))
    return [DeletedJudge.model_validate(row.model_dump()) for row in session.scalars(query)]
