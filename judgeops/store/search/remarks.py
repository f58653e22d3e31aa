"""A set's flags and notes, to filter its items by."""

from typing import NamedTuple

from sqlalchemy import exists
from sqlmodel import Session

from judgeops.model.definition import SetDefinition
from judgeops.model.words import comparable
from judgeops.store.labels import LABELS, label_history


class Remark(NamedTuple):
    """`words` is the note as a search compares it."""

    criterion: str
    flagged: bool
    note: str
    words: bytes


def current_remarks(
    session: Session, set_id: int, definition: SetDefinition, size: int
) -> dict[int, list[Remark]]:
    """By position, those that an item's page shows: none that a correction has superseded, or that
    was given under a rubric which no longer stands."""
    later = LABELS.alias()
    same = (
        later.c[it] == LABELS.c[it] for it in ("set_id", "position", "criterion", "rater", "kind")
    )
    columns = LABELS.c["position", "criterion", "rubric", "flagged", "note"]
    query = label_history(set_id, *columns).where(
        LABELS.c.flagged | (LABELS.c.note != ""),
        ~LABELS.c.retracted | (LABELS.c.kind != "adjudication"),
        ~exists().where(*same, later.c.id + 0 > LABELS.c.id),  # + 0: use the index of positions
    )
    remarks: dict[int, list[Remark]] = {}
    for position, criterion, rubric, flagged, note in session.connection().execute(query):
        if position < size and definition.criteria[criterion].stands(rubric):
            remark = Remark(criterion, flagged, note, comparable(note))
            remarks.setdefault(position, []).append(remark)
    return remarks
