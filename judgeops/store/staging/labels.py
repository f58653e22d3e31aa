"""Collect new labels. One that was ever stored is skipped, so an old file undoes no correction."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from sqlalchemy import insert, select
from sqlmodel import Session

from judgeops.errors import quoted
from judgeops.model.checks import RecordChecker
from judgeops.model.records import Label
from judgeops.store.items import chunks
from judgeops.store.labels import LABELS, RECORD_FIELDS
from judgeops.store.staging.area import Area

_IDENTITY = ("criterion", "rater", "value", "kind", "note", "flagged", "retracted")


class StagedLabels:
    def __init__(self, area: Area, checker: RecordChecker, labels: Iterable[Label]) -> None:
        self._area, self._checker = area, checker
        self._rows: list[dict[str, Any]] = []
        self._doubtful: dict[str, Label] = {}
        for chunk in chunks(labels):
            self._collect(area.located(chunk))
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
            for row in session.connection().execute(select(LABELS).where(*own)):
                stored[_key(row.position, row)].append(row)
        for position, label in located:
            self._checker.label(label)
            criterion = self._checker.definition.criteria[label.criterion]
            rubrics = [
                row.rubric
                for row in stored.get(_key(position, label), ())
                if label.time in (None, row.time) and label.rubric in (None, row.rubric)
            ]
            if rubrics:
                area.known["labels"] += 1
                if not (label.time or label.rubric or any(map(criterion.stands, rubrics))):
                    self._doubtful.setdefault(label.criterion, label)
                continue
            self._rows.append(
                {name: getattr(label, name) for name in RECORD_FIELDS}
                | {"set_id": area.set.id, "position": position}
                | {"rubric": label.rubric or criterion.rubric, "time": label.time or area.time}
            )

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


def _key(position: int, label: Any) -> tuple[object, ...]:
    return (position, *(getattr(label, name) for name in _IDENTITY))
