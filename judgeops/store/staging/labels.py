"""Collect new labels. An old file adds none, so it undoes no correction."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from typing import Any

from sqlalchemy import func, insert, select
from sqlmodel import Session

from judgeops.errors import quoted
from judgeops.model.record_rules import RecordChecker
from judgeops.model.records import Label
from judgeops.store.items import chunks
from judgeops.store.labels import LABELS, RECORD_FIELDS
from judgeops.store.staging.area import Area
from judgeops.store.staging.raters import RaterNames
from judgeops.store.staging.reversals import Reversals, Stored, left_out

_WHOSE = ("criterion", "rater", "kind")
_SAID = ("value", "note", "flagged", "retracted")


class StagedLabels:
    def __init__(self, area: Area, checker: RecordChecker, labels: Iterable[Label]) -> None:
        self._area, self._checker = area, checker
        self._rows: list[dict[str, Any]] = []
        self._doubtful: dict[str, Label] = {}
        self._reversals: dict[tuple[str, ...], Reversals[tuple[int, Label]]] = defaultdict(
            Reversals
        )
        self._raters = RaterNames(area)
        for chunk in chunks(labels):
            self._collect(area.located(chunk))
        self._raters.check_renamed(self._rows)
        self._settle_reversals()
        self._settle_doubts()
        area.added["labels"] = len(self._rows)

    def publish(self, session: Session) -> None:
        if self._rows:
            session.connection().execute(insert(LABELS), self._rows)

    def _collect(self, located: list[tuple[int, Label]]) -> None:
        area = self._area
        stored: dict[tuple[object, ...], list[Any]] = defaultdict(list)
        own = LABELS.c.set_id == area.set.id, LABELS.c.position.in_({at for at, _ in located})
        with area.database.read() as session:
            found = session.connection().execute(select(LABELS).where(*own))
            for row in sorted(found, key=lambda row: row.id):
                stored[row.position, *_whose(row)].append(row)
        for position, label in located:
            label.rater = self._raters.spelling(label)
            self._checker.label(label)
            assisted = stored.get((position, label.criterion, label.rater, "assisted"), [])
            if label.kind == "rating" and any(row.time == label.time for row in assisted):
                area.known["labels"] += 1  # the same answer, from a file that omits its kind
                continue
            stands = self._checker.definition.criteria[label.criterion].stands
            rows = stored.get((position, *_whose(label)), [])
            if self._is_reversal(position, label, [row for row in rows if stands(row.rubric)]):
                continue
            if rubrics := [row.rubric for row in rows if _equals(label, row)]:
                area.known["labels"] += 1
                if not (label.time or label.rubric or any(map(stands, rubrics))):
                    self._doubtful.setdefault(label.criterion, label)
            else:
                self._add(position, label)

    def _is_reversal(self, position: int, label: Label, rows: list[Any]) -> bool:
        """No file brings back a label that its rater retracted."""
        if label.time or not rows or rows[-1].retracted:
            return False
        answers = [Stored(row.id, row.time, _equals(label, row)) for row in rows]
        if rows[-1].value == label.value:  # a note that was added since is no other answer
            answers[-1] = answers[-1]._replace(same=True)
        return self._reversals[_whose(label)].holds((position, label), answers)

    def _add(self, position: int, label: Label) -> None:
        rubric = label.rubric or self._checker.definition.criteria[label.criterion].rubric
        self._rows.append(
            {name: getattr(label, name) for name in RECORD_FIELDS}
            | {"set_id": self._area.set.id, "position": position}
            | {"rubric": rubric, "time": label.time or self._area.time}
        )

    def _settle_reversals(self) -> None:
        for whose, reversals in self._reversals.items():
            held = reversals.held
            if held and reversals.are_old(partial(self._imported_at, whose)):
                self._area.known["labels"] += len(held)
                self._area.notes.append(left_out(len(held), "labels", held[0][1].rater))
                continue
            for position, label in held:
                self._add(position, label)

    def _imported_at(self, whose: tuple[str, ...], time: datetime) -> int:
        own = (LABELS.c[name] == value for name, value in zip(_WHOSE, whose, strict=True))
        query = select(func.count()).where(LABELS.c.set_id == self._area.set.id, *own)
        with self._area.database.read() as session:
            return session.connection().execute(query.where(LABELS.c.time == time)).scalar_one()

    def _settle_doubts(self) -> None:
        """A label equal to one under an earlier rubric may be that one, or given afresh. Taking
        only the labels that differ would count a skewed part of them."""
        for name, label in self._doubtful.items():
            rubric = self._checker.definition.criteria[name].rubric
            fix = f"If they were given afresh, add a column `rubric` that holds {rubric}."
            said = f"labels of {quoted(name)} equal ones that its rewording set aside"
            if any(row["criterion"] == name for row in self._rows):
                raise label.origin.error(
                    f"this and other {said}. Remove them if they are those. {fix}"
                )
            self._area.notes.append(f"The {said}, and were left out. {fix}")


def _whose(label: Any) -> tuple[str, ...]:
    return tuple(getattr(label, name) for name in _WHOSE)


def _equals(label: Label, row: Any) -> bool:
    return (
        all(getattr(label, name) == getattr(row, name) for name in _SAID)
        and (row.tie_break or not label.tie_break)  # a file without the column unmarks nothing
        and label.time in (None, row.time)
        and label.rubric in (None, row.rubric)
    )
