"""Detect a rater's labels imported under a second name, which would inflate agreement."""

from collections import Counter, defaultdict
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import select

from judgeops.errors import InputError, quoted
from judgeops.model.identity import fold
from judgeops.model.records import Label
from judgeops.store.labels import LABELS
from judgeops.store.staging.area import StagingArea

_MIN_LABELS, _MIN_MINORITY = 30, 10
"""Two raters rarely agree on all of 30 labels, of which 10 are not the commonest answer."""


class _Answer(NamedTuple):
    value: str | None
    time: datetime


_Answers = dict[tuple[str, int], _Answer]
"""A rater's answers by criterion and position."""


class RaterNames:
    """Applies only to a file that repeats stored items, as a table that is imported again does."""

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
                answer = _Answer(row["value"], row["time"])
                new[row["rater"]][row["criterion"], row["position"]] = answer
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
        with self._area.database.read() as session:
            return set(session.connection().scalars(query))

    def _answers_of(self, raters: set[str]) -> dict[str, _Answers]:
        answers: dict[str, _Answers] = defaultdict(dict)
        query = select(*LABELS.c["rater", "criterion", "position", "value", "time"])
        query = query.where(LABELS.c.set_id == self._area.set.id, LABELS.c.rater.in_(raters))
        with self._area.database.read() as session:
            for row in session.connection().execute(query.order_by(LABELS.c.id)):
                answers[row.rater][row.criterion, row.position] = _Answer(row.value, row.time)
        return answers


def _is_copy(new: _Answers, stored: _Answers) -> bool:
    values = Counter(answer.value for answer in stored.values())
    if len(stored) < _MIN_LABELS or len(stored) - max(values.values()) < _MIN_MINORITY:
        return False
    if any(key not in new or new[key].value != answer.value for key, answer in stored.items()):
        return False
    # Undated labels share their import's time. If both raters' labels are dated, as in Label
    # Studio's exports, different times show that they are different ratings.
    new_times, stored_times = ({answers[key].time for key in stored} for answers in (new, stored))
    return 2 * min(len(new_times - stored_times), len(stored_times - new_times)) <= len(stored)


def _key(name: str) -> str:
    return fold(name.replace("_", " "))
