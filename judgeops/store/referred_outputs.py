"""The outputs that judges have referred to people, and their labels as part of a set's history."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import AwareDatetime
from sqlalchemy import select
from sqlmodel import Session

from judgeops.errors import InputError, quoted
from judgeops.model.definition import SetDefinition
from judgeops.model.marks import Mark
from judgeops.model.records import LabelKind
from judgeops.model.scales import Order
from judgeops.model.spec import Name, Spec
from judgeops.store.items import BODY
from judgeops.store.labels import LABELS, label_history
from judgeops.store.tables.base import table
from judgeops.store.tables.labelling import FIRST_REFERRED, ReferredOutputRow
from judgeops.store.tables.sets import LabelRow
from judgeops.validation import validated

OUTPUTS = table(ReferredOutputRow)
SHOWN_PARTS = tuple(name for name in BODY if name != "family")


class _Label(Spec):
    criterion: Name
    rater: Name
    kind: LabelKind
    value: str | None
    note: str
    flagged: bool
    retracted: bool
    seconds: float | None
    order: Order | None
    rubric: str
    time: AwareDatetime
    tie_break: bool
    marks: tuple[Mark, ...] = ()


class _LabelledOutput(Spec):
    key: Name
    fields: dict[str, Any]
    body: dict[str, Any]
    labels: list[_Label]


class ReferredOutputs:
    """Gives each of a set's outputs one position, within one transaction."""

    def __init__(self, session: Session, set_id: int) -> None:
        self._session, self._set_id = session, set_id
        query = select(OUTPUTS.c.key, OUTPUTS.c.position).filter_by(set_id=set_id)
        self._known: dict[str, int] = dict(session.connection().execute(query).all())

    def position(self, key: str, fields: dict[str, Any], body: dict[str, Any]) -> int:
        """The output is stored if it is new."""
        if key not in self._known:
            self._known[key] = position = FIRST_REFERRED + len(self._known)
            self._session.add(
                ReferredOutputRow(
                    set_id=self._set_id, position=position, key=key, fields=fields, body=body
                )
            )
        return self._known[key]


def labelled_outputs(session: Session, set_id: int) -> list[dict[str, Any]]:
    """A row for each output that has labels, with all of them, oldest first."""
    labels = _labels(session, set_id)
    query = select(OUTPUTS).filter_by(set_id=set_id).order_by(OUTPUTS.c.position)
    return [
        _LabelledOutput(
            key=row.key, fields=row.fields, body=row.body, labels=labels[row.position]
        ).model_dump(mode="json")
        for row in session.connection().execute(query)
        if row.position in labels
    ]


def add_labelled_outputs(
    session: Session, set_id: int, definition: SetDefinition, rows: Sequence[Mapping[str, Any]]
) -> int:
    """Add those of the rows' labels that are new, and count them. No rater gets the outputs until
    a grading refers them again, and then these labels count."""
    if not rows:
        return 0
    outputs, stored, added = (
        ReferredOutputs(session, set_id),
        _labels(session, set_id, withdrawn=True),
        0,
    )
    for number, row in enumerate(rows, start=1):
        where = f"history {OUTPUTS.name}, row {number}"
        output = validated(_LabelledOutput, row, where)
        if unknown := output.body.keys() - set(SHOWN_PARTS):
            raise InputError(f"{where}: an output has no part {quoted(min(unknown))}.")
        position = outputs.position(output.key, output.fields, output.body)
        for label in (label for label in output.labels if label not in stored[position]):
            asked = definition.criteria.get(label.criterion)
            counts = asked and asked.stands(label.rubric) and label.value is not None
            if asked and counts and label.value not in asked.values:
                raise InputError(f"{where}: {quoted(label.value)} is no value of the scale.")
            stored[position].append(label)
            session.add(LabelRow(set_id=set_id, position=position, **dict(label)))
            added += 1
    session.flush()
    return added


def _labels(session: Session, set_id: int, *, withdrawn: bool = False) -> dict[int, list[_Label]]:
    columns = LABELS.c["position", *_Label.model_fields]
    query = (
        select(*columns).filter_by(set_id=set_id) if withdrawn else label_history(set_id, *columns)
    )
    labels: dict[int, list[_Label]] = defaultdict(list)
    for row in session.connection().execute(query.where(LABELS.c.position >= FIRST_REFERRED)):
        labels[row.position].append(
            _Label.model_validate(dict(zip(_Label.model_fields, row[1:], strict=True)))
        )
    return labels
