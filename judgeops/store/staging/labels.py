"""Stage new labels. Importing an old file again adds none, so it cannot undo a correction."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import partial
from typing import Any

from sqlalchemy import func, insert, select
from sqlmodel import Session

from judgeops.errors import quoted
from judgeops.model.pool_building import RecordChecker
from judgeops.model.records import Label
from judgeops.store.items import chunks
from judgeops.store.labels import LABELS, RECORD_FIELDS
from judgeops.store.staging.area import StagingArea
from judgeops.store.staging.raters import RaterNames
from judgeops.store.staging.reverts import Reverts, StoredAnswer, skipped_note

_SOURCE = ("criterion", "rater", "kind")
_ANSWER = ("value", "note", "flagged", "retracted")


class StagedLabels:
    def __init__(self, area: StagingArea, checker: RecordChecker, labels: Iterable[Label]) -> None:
        self._area, self._checker = area, checker
        self._rows: list[dict[str, Any]] = []
        self._under_old_rubric: dict[str, Label] = {}  # the first such label, by criterion
        self._reverts: dict[tuple[str, ...], Reverts[tuple[int, Label]]] = defaultdict(Reverts)
        self._raters = RaterNames(area)
        for chunk in chunks(labels):
            self._collect(area.with_positions(chunk))
        self._raters.check_renamed(self._rows)
        self._resolve_reverts()
        self._check_old_rubrics()
        area.added["labels"] = len(self._rows)

    def publish(self, session: Session) -> None:
        if self._rows:
            session.connection().execute(insert(LABELS), self._rows)

    def _collect(self, labels: list[tuple[int, Label]]) -> None:
        area = self._area
        stored: dict[tuple[object, ...], list[Any]] = defaultdict(list)
        conditions = (
            LABELS.c.set_id == area.set.id,
            LABELS.c.position.in_({position for position, _ in labels}),
        )
        with area.database.read() as session:
            history = session.connection().execute(select(LABELS).where(*conditions))
            for row in sorted(history, key=lambda row: row.id):
                stored[row.position, *_source(row)].append(row)
        for position, label in labels:
            label.rater = self._raters.spelling(label)
            self._checker.label(label)
            assisted = stored.get((position, label.criterion, label.rater, "assisted"), [])
            if label.kind == "rating" and any(row.time == label.time for row in assisted):
                area.known["labels"] += 1  # the same answer, from a file that omits its kind
                continue
            is_valid = self._checker.definition.criteria[label.criterion].stands
            rows = stored.get((position, *_source(label)), [])
            if self._defer_revert(position, label, [row for row in rows if is_valid(row.rubric)]):
                continue
            if rubrics := [row.rubric for row in rows if _equals(label, row)]:
                area.known["labels"] += 1
                if not (label.time or label.rubric or any(map(is_valid, rubrics))):
                    self._under_old_rubric.setdefault(label.criterion, label)
            else:
                self._add(position, label)

    def _defer_revert(self, position: int, label: Label, rows: list[Any]) -> bool:
        """A label that its rater retracted is never reverted to."""
        if label.time or not rows or rows[-1].retracted:
            return False
        answers = [StoredAnswer(row.id, row.time, _equals(label, row)) for row in rows]
        if rows[-1].value == label.value:  # adding a note does not change the answer
            answers[-1] = answers[-1]._replace(equals_row=True)
        return self._reverts[_source(label)].defer((position, label), answers)

    def _add(self, position: int, label: Label) -> None:
        rubric = label.rubric or self._checker.definition.criteria[label.criterion].rubric
        self._rows.append(
            {name: getattr(label, name) for name in RECORD_FIELDS}
            | {"set_id": self._area.set.id, "position": position}
            | {"rubric": rubric, "time": label.time or self._area.time}
        )

    def _resolve_reverts(self) -> None:
        for source, reverts in self._reverts.items():
            deferred = reverts.deferred
            if reverts.are_from_old_file(partial(self._import_size, source)):
                self._area.known["labels"] += len(deferred)
                self._area.notes.append(skipped_note(len(deferred), "labels", deferred[0][1].rater))
                continue
            for position, label in deferred:
                self._add(position, label)

    def _import_size(self, source: tuple[str, ...], time: datetime) -> int:
        conditions = (LABELS.c[name] == value for name, value in zip(_SOURCE, source, strict=True))
        query = select(func.count()).where(LABELS.c.set_id == self._area.set.id, *conditions)
        return int(self._area.database.scalar(query.where(LABELS.c.time == time)))

    def _check_old_rubrics(self) -> None:
        """A label that equals one under an earlier rubric may be that label, or a new one. Storing
        only the labels that differ would be a biased sample of the file."""
        for name, label in self._under_old_rubric.items():
            rubric = self._checker.definition.criteria[name].rubric
            fix = f"If they are new labels, add a column `rubric` that holds {rubric}."
            problem = f"labels of {quoted(name)} equal labels given under its earlier rubric"
            if any(row["criterion"] == name for row in self._rows):
                raise label.origin.error(
                    f"this and other {problem}. If they are the old labels, remove them. {fix}"
                )
            self._area.notes.append(f"The {problem}, and were left out. {fix}")


def _source(label: Any) -> tuple[str, ...]:
    return tuple(getattr(label, name) for name in _SOURCE)


def _equals(label: Label, row: Any) -> bool:
    return (
        all(getattr(label, name) == getattr(row, name) for name in _ANSWER)
        and (row.tie_break or not label.tie_break)  # the file may lack this column
        and label.time in (None, row.time)
        and label.rubric in (None, row.rubric)
    )
