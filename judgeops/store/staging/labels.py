"""Stage new labels. Importing an old file again adds none, so it cannot undo a correction."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from operator import attrgetter
from typing import Any

from sqlalchemy import insert, select
from sqlmodel import Session

from judgeops.errors import InputError, quoted
from judgeops.model.identity import fold
from judgeops.model.places import check_marks
from judgeops.model.pool_building import RecordChecker
from judgeops.model.records import Label
from judgeops.store.items import chunks, items_at
from judgeops.store.labels import LABELS, RECORD_FIELDS
from judgeops.store.staging.area import StagingArea
from judgeops.store.staging.reverts import Reverts, StoredAnswer

_source = attrgetter("criterion", "rater", "kind")
_answer = attrgetter("value", "note", "flagged", "retracted")

_MIN_LABELS, _MIN_MINORITY = 30, 10
"""Two raters rarely agree on all of 30 labels, of which 10 are not the commonest answer."""


class StagedLabels:
    def __init__(self, area: StagingArea, checker: RecordChecker, labels: Iterable[Label]) -> None:
        self._area, self._checker = area, checker
        self._rows: list[dict[str, Any]] = []
        self._under_old_rubric: dict[str, Label] = {}  # the first such label, by criterion
        self._reverts: dict[tuple[str, ...], Reverts[tuple[int, Label]]] = defaultdict(Reverts)
        self._raters = _RaterNames(area)
        for chunk in chunks(labels):
            self._collect(area.with_positions(chunk))
        self._raters.check_renamed(self._rows)
        for (criterion, rater, kind), reverts in self._reverts.items():
            source = {"set_id": area.set.id, "criterion": criterion, "rater": rater, "kind": kind}
            for position, label in reverts.resolve(area, LABELS, rater, **source):
                self._add(position, label)
        self._check_old_rubrics()
        area.added["labels"] = len(self._rows)

    def publish(self, session: Session) -> None:
        if self._rows:
            session.connection().execute(insert(LABELS), self._rows)

    def _collect(self, labels: list[tuple[int, Label]]) -> None:
        area = self._area
        stored: dict[tuple[object, ...], list[Any]] = defaultdict(list)
        query = select(LABELS).filter_by(set_id=area.set.id)
        query = query.where(LABELS.c.position.in_({position for position, _ in labels}))
        for row in sorted(area.database.rows(query), key=attrgetter("id")):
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
        if label.marks:
            with self._area.database.read() as session:
                (item,) = items_at(session, self._area.set.id, [position])
            try:
                check_marks(item, label.marks)
            except InputError as error:
                raise label.origin.error(str(error)) from None
        rubric = label.rubric or self._checker.definition.criteria[label.criterion].rubric
        self._rows.append(
            {name: getattr(label, name) for name in RECORD_FIELDS}
            | {
                "set_id": self._area.set.id,
                "position": position,
                "import_number": self._area.number,
            }
            | {"rubric": rubric, "time": label.time or self._area.time}
        )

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


def _equals(label: Label, row: Any) -> bool:
    return (
        _answer(label) == _answer(row)
        and (row.tie_break or not label.tie_break)  # the file may lack this column
        and label.marks in ((), row.marks)  # and this one
        and label.time in (None, row.time)
        and label.rubric in (None, row.rubric)
    )


_Answers = dict[tuple[str, int], Mapping[Any, Any]]
"""A rater's label rows by criterion and position."""


class _RaterNames:
    """Detects a rater's labels imported under a second name, which would inflate agreement.
    Applies only to a file that repeats stored items, as a table that is imported again does."""

    def __init__(self, area: StagingArea) -> None:
        self._area, self._applies = area, bool(area.known["items"])
        self._in_file: set[str] = set()

    def spelling(self, label: Label) -> str:
        """The set's name for the rater, since a column `Rater 1` may be read as `rater_1`."""
        name = label.rater
        if self._applies and label.time is None and name not in self._stored:
            name = next((known for known in self._stored if _key(known) == _key(name)), name)
        self._in_file.add(name)
        return name

    def check_renamed(self, added: list[dict[str, Any]]) -> None:
        """Refuse a new rater who repeats every label of one that the file leaves out."""
        if not self._applies:
            return
        new: dict[str, _Answers] = defaultdict(dict)
        for row in added:
            if row["rater"] not in self._stored:
                new[row["rater"]][row["criterion"], row["position"]] = row
        if not new:
            return
        for name, answers in self._answers_of(self._stored - self._in_file).items():
            other = next((rater for rater in new if _is_copy(new[rater], answers)), None)
            if other is not None:
                raise InputError(
                    f"{quoted(other)} repeats all {len(answers):,} labels of {quoted(name)}, so "
                    f"they would count twice. If this is one rater, call them {quoted(name)}. If "
                    "they are two, import both raters' labels in one file, or the new ones alone "
                    "as a table with the columns item_id, criterion, rater and label."
                )

    @cached_property
    def _stored(self) -> set[str]:
        query = select(LABELS.c.rater).where(LABELS.c.set_id == self._area.set.id).distinct()
        return {row.rater for row in self._area.database.rows(query)}

    def _answers_of(self, raters: set[str]) -> dict[str, _Answers]:
        answers: dict[str, _Answers] = defaultdict(dict)
        query = select(*LABELS.c["rater", "criterion", "position", "value", "time"])
        query = query.where(LABELS.c.set_id == self._area.set.id, LABELS.c.rater.in_(raters))
        query = query.where(LABELS.c.position < self._area.set.item_count)
        for row in self._area.database.rows(query.order_by(LABELS.c.id)):
            answers[row.rater][row.criterion, row.position] = row._mapping
        return answers


def _is_copy(new: _Answers, stored: _Answers) -> bool:
    values = Counter(row["value"] for row in stored.values())
    if len(stored) < _MIN_LABELS or len(stored) - max(values.values()) < _MIN_MINORITY:
        return False
    if any(key not in new or new[key]["value"] != row["value"] for key, row in stored.items()):
        return False
    # Undated labels share their import's time. If both raters' labels are dated, as in Label
    # Studio's exports, different times show that they are different ratings.
    new_times, stored_times = ({rows[key]["time"] for key in stored} for rows in (new, stored))
    return 2 * min(len(new_times - stored_times), len(stored_times - new_times)) <= len(stored)


def _key(name: str) -> str:
    return fold(name.replace("_", " "))
