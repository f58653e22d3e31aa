"""What an import added, and what came later and rests on it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, func, select
from sqlmodel import Session

from judgeops.model.definition import SetDefinition
from judgeops.model.identity import fold
from judgeops.model.judge_names import renamed_judges
from judgeops.model.pool import Pool, Round
from judgeops.store.imports import NAMED, ImportChanges, VersionChange
from judgeops.store.labels import LABELS
from judgeops.store.sets import StoredSet
from judgeops.store.tables.base import unpack
from judgeops.store.tables.imports import ImportRow
from judgeops.store.tables.labelling import FIRST_REFERRED
from judgeops.store.undoing.renumbering import Cut
from judgeops.store.verdicts import StoredVersion

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Undo:
    """The import in `row`, in the set as it is now. `later` are the imports that follow it."""

    stored: StoredSet
    pool: Pool
    versions: Mapping[str, StoredVersion]
    row: ImportRow
    later: Sequence[ImportRow]

    @cached_property
    def changes(self) -> ImportChanges:
        """With the judges under today's names."""
        changes, today = ImportChanges.model_validate(self.row.changes), self.stored.definition
        if today.former_names:
            changes.before = changes.before and _as_named(changes.before, today)
            changes.after = changes.after and _as_named(changes.after, today)
            changes.new["judges"] = list(map(today.current_name, changes.new.get("judges", ())))
        return changes

    @property
    def cut(self) -> Cut:
        return Cut(self.row.first_item, self.row.first_item + self.row.items)

    @cached_property
    def named_items(self) -> NDArray[np.int32]:
        """The earlier items that its rows named."""
        return unpack(self.row.arrays)[NAMED]

    @property
    def empties_set(self) -> bool:
        """Whether the set itself goes."""
        return "sets" in self.row.added and not self.later

    @cached_property
    def own_verdicts(self) -> dict[str, VersionChange]:
        """By version id. One that was deleted with its judge, and made again, is another."""
        return {
            key: change
            for key, change in self.changes.versions.items()
            if key in self.versions and self.versions[key].created <= self.changes.published
        }

    def blocking(self) -> list[ImportRow]:
        """The later imports that would have stored something else without this one: they name its
        items, or left out records that it may have brought."""
        added, named = self.row.added, self.named_items
        kinds = [kind for kind in ("labels", "verdicts") if kind in added]
        gained = {fold(name) for change in self.changes.fields for name in change.added}

        def depends(later: ImportRow) -> bool:
            theirs = unpack(later.arrays)[NAMED]
            same_fields = "items" in later.known and gained & set(
                map(fold, later.changes["field_names"])
            )
            repeats = (same_fields or later.known.keys() & kinds) and np.isin(theirs, named).any()
            return bool(repeats or self.cut.holds(theirs).any())

        return list(filter(depends, self.later))

    @property
    def labels_going(self) -> ColumnElement[bool]:
        own = func.coalesce(LABELS.c.import_number, 0) == self.row.number
        going: ColumnElement[bool] = own | self.cut.holds(LABELS.c.position)
        return going

    def labels_lost(self, session: Session) -> dict[str, int]:
        """By rater, the labels that no import brought, and that go with the items."""
        query = select(LABELS.c.rater, func.count()).filter_by(set_id=self.stored.id)
        query = query.where(LABELS.c.import_number.is_(None))
        if not self.empties_set:
            query = query.where(self.cut.holds(LABELS.c.position))
        elif "history" in self.row.added:  # an export brings the labels of its referred outputs
            is_referred = LABELS.c.position >= FIRST_REFERRED
            query = query.where(~is_referred | (LABELS.c.time > self.row.time))
        return dict(sorted(session.connection().execute(query.group_by(LABELS.c.rater)).all()))

    def labels_staying(self, session: Session) -> dict[str, NDArray[np.intp]]:
        """By criterion, the positions that keep a rating or a ruling."""
        query = select(LABELS.c.criterion, LABELS.c.position).filter_by(set_id=self.stored.id)
        query = query.where(~self.labels_going, LABELS.c.kind.in_(("rating", "adjudication")))
        positions: dict[str, list[int]] = {name: [] for name in self.stored.definition.criteria}
        for criterion, position in session.connection().execute(query):
            if position < self.pool.size:
                positions[criterion].append(position)
        return {name: np.array(at, dtype=np.intp) for name, at in positions.items()}

    def criteria_labelled(self, session: Session, *, since: bool = False) -> set[str]:
        """Those that keep a label of any kind, or one given `since` the import."""
        query = (
            select(LABELS.c.criterion).filter_by(set_id=self.stored.id).where(~self.labels_going)
        )
        if since:
            given = LABELS.c.import_number.is_(None) & (LABELS.c.time > self.row.time)
            query = query.where(given | (LABELS.c.import_number > self.row.number))
        return set(session.connection().scalars(query.distinct()))

    def rounds_going(self, session: Session) -> list[Round]:
        """Those that drew only its items, and those that it brought, unless raters have since
        labelled what they drew."""
        query = select(LABELS.c.position).filter_by(set_id=self.stored.id, import_number=None)
        query = query.where(LABELS.c.time > self.row.time, ~self.labels_going)
        labelled = session.connection().scalars(query).all() if self.changes.rounds else []
        return [
            round_
            for round_ in self.pool.rounds
            if self.cut.holds(round_.drawn).all()
            or (round_.info.id in self.changes.rounds and not np.isin(round_.drawn, labelled).any())
        ]

    def verdicts_going(self, positions: Mapping[str, NDArray[np.integer]]) -> dict[str, Mask]:
        """By version id and sequence, given each verdict's position."""
        going = {key: self.cut.holds(at) for key, at in positions.items()}
        for key, change in self.own_verdicts.items():
            going[key][change.start : change.stop] = True
        return going

    def verdicts_lost(self, going: Mapping[str, Mask]) -> dict[str, int]:
        """By judge, those that judgeops got by calling it."""
        lost: Counter[str] = Counter()
        for key, mask in going.items():
            own = self.own_verdicts.get(key)
            lost[self.versions[key].version.judge] += int(mask.sum()) - (
                own.stop - own.start if own else 0
            )
        return dict(sorted((+lost).items()))


def _as_named(settings: dict[str, Any], today: SetDefinition) -> dict[str, Any]:
    """A renamed judge may have taken the name of one that has been deleted."""
    then = SetDefinition.model_validate(settings)
    taken = {today.current_name(name) for name in then.judges if today.current_name(name) != name}
    judges = {name: judge for name, judge in then.judges.items() if name not in taken}
    then = then.model_copy(update={"judges": judges})
    return renamed_judges(then, today.current_name).model_dump(mode="json")
