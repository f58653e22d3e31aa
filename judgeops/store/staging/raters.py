"""One rater's labels under a second name would count twice, as two raters who always agree."""

from collections import Counter, defaultdict
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import select

from judgeops.errors import InputError, quoted
from judgeops.model.identity import fold
from judgeops.model.records import Label
from judgeops.store.labels import LABELS
from judgeops.store.staging.area import Area

_TELLING, _TELLING_MINORITY = 30, 10
"""Two raters rarely give so many labels without one difference, if so many of those are other
than the commonest answer."""


class _Answer(NamedTuple):
    value: str | None
    time: datetime


Answers = dict[tuple[str, int], _Answer]
"""A rater's answers by criterion and position."""


class RaterNames:
    """Applies where a file repeats the set's items, as a table that is imported again does."""

    def __init__(self, area: Area) -> None:
        self._area, self._applies = area, bool(area.known["items"])
        self._named: set[str] = set()

    def spelling(self, label: Label) -> str:
        """The set's name for the rater, since a column `Rater 1` may be read as `rater_1`."""
        name = label.rater
        if self._applies and label.time is None and name not in self._stored:
            name = next((known for known in self._stored if _key(known) == _key(name)), name)
        self._named.add(name)
        return name

    def check_renamed(self, added: list[dict[str, Any]]) -> None:
        """Refuse a new rater who repeats every label of one that the file leaves out."""
        new: dict[str, Answers] = defaultdict(dict)
        for row in added if self._applies else ():
            if row["rater"] not in self._stored:
                answer = _Answer(row["value"], row["time"])
                new[row["rater"]][row["criterion"], row["position"]] = answer
        if not new:
            return
        for name, answers in self._answers_of(self._stored - self._named).items():
            for other in [other for other in new if _is_copy(new[other], answers)]:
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

    def _answers_of(self, raters: set[str]) -> dict[str, Answers]:
        answers: dict[str, Answers] = defaultdict(dict)
        query = select(*LABELS.c["rater", "criterion", "position", "value", "time"])
        query = query.where(LABELS.c.set_id == self._area.set.id, LABELS.c.rater.in_(raters))
        with self._area.database.read() as session:
            for row in session.connection().execute(query.order_by(LABELS.c.id)):
                answers[row.rater][row.criterion, row.position] = _Answer(row.value, row.time)
        return answers


def _is_copy(new: Answers, stored: Answers) -> bool:
    values = Counter(answer.value for answer in stored.values())
    if len(stored) < _TELLING or len(stored) - max(values.values()) < _TELLING_MINORITY:
        return False
    if any(key not in new or new[key].value != answer.value for key, answer in stored.items()):
        return False
    # Labels without a time of their own share their import's. Where both raters' have one, as in
    # Label Studio's exports, other times show that these are other ratings.
    new_times, stored_times = ({answers[key].time for key in stored} for answers in (new, stored))
    return 2 * min(len(new_times - stored_times), len(stored_times - new_times)) <= len(stored)


def _key(name: str) -> str:
    return fold(name.replace("_", " "))
