"""One rater's labels under a second name would count twice, as two raters who always agree."""

from collections import defaultdict
from functools import cached_property
from typing import Any

from sqlalchemy import select

from judgeops.errors import InputError, quoted
from judgeops.model.identity import fold
from judgeops.model.records import Label
from judgeops.store.labels import LABELS
from judgeops.store.staging.area import Area

_TELLING = 30
"""Two raters rarely label the same items, and so many, without one difference."""

Answers = dict[tuple[str, int], str | None]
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
                new[row["rater"]][row["criterion"], row["position"]] = row["value"]
        if not new:
            return
        for name, answers in self._answers_of(self._stored - self._named).items():
            if len(answers) < _TELLING or len(set(answers.values())) < 2:
                continue
            for other in [other for other in new if answers.items() <= new[other].items()]:
                raise InputError(
                    f"{quoted(other)} repeats all {len(answers):,} labels of {quoted(name)}, so "
                    f"they would count twice. If this is one rater, call them {quoted(name)}. If "
                    "they are two, import both raters' labels in one file."
                )

    @cached_property
    def _stored(self) -> set[str]:
        query = select(LABELS.c.rater).where(LABELS.c.set_id == self._area.set.id).distinct()
        with self._area.database.read() as session:
            return set(session.connection().scalars(query))

    def _answers_of(self, raters: set[str]) -> dict[str, Answers]:
        answers: dict[str, Answers] = defaultdict(dict)
        query = select(*LABELS.c["rater", "criterion", "position", "value"]).order_by(LABELS.c.id)
        query = query.where(LABELS.c.set_id == self._area.set.id, LABELS.c.rater.in_(raters))
        with self._area.database.read() as session:
            for rater, criterion, position, value in session.connection().execute(query):
                answers[rater][criterion, position] = value
        return answers


def _key(name: str) -> str:
    return fold(name.replace("_", " "))
