"""Apply a stored set's remembered mappings to the files that are to join it."""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from sqlmodel import Session, select

from judgeops.access import Actor
from judgeops.errors import listed, quoted
from judgeops.files.items import TEXTS
from judgeops.files.mapping.columns import ColumnMapping, likely_text_columns
from judgeops.files.mapping.recalling import Recalled, recalled
from judgeops.files.mapping.remembered import Assignment, Mapping
from judgeops.files.options import InputFile
from judgeops.files.recognising import Recognised
from judgeops.files.table.cells import column_key
from judgeops.model.identity import fold
from judgeops.model.records import Item, batches, item_size
from judgeops.remedies import Remedy
from judgeops.sets.erased_raters import with_names
from judgeops.sets.opening import open_pool
from judgeops.store.erasure.tombstones import Tombstones
from judgeops.store.items import positions_of
from judgeops.store.mappings import stored_mappings
from judgeops.store.sets import StoredSet
from judgeops.store.tables.mappings import MappingRow
from judgeops.validation import validated
from judgeops.workspace import Workspace


class Memory:
    """The mappings of a set that hold for an actor. A developer's never hold for a lead, whose
    labels they could turn into a field or into verdicts."""

    def __init__(self, workspace: Workspace, actor: Actor, stored: StoredSet | None) -> None:
        self._workspace, self._actor, self._stored = workspace, actor, stored

    @cached_property
    def mappings(self) -> list[Mapping]:
        """Newest first."""
        if self._stored is None:
            return []
        with self._workspace.db.read() as session:
            rows = stored_mappings(session, self._stored.id, for_leads=self._actor.has("lead"))
        distinct = {json.dumps(row, sort_keys=True): row for row in rows}
        return list(map(_parsed, distinct.values()))

    def recall(self, source: Recognised, *, same_columns: bool = False) -> Recalled | None:
        """None unless it is a table. A file that could be a set's labels or verdicts is one only
        if an earlier table had the `same_columns`."""
        if not (self._stored and self.mappings) or source.kind in ("tool", "definition"):
            return None
        table, known = source.table, {key for it in self.mappings for key in it.columns}
        if known.isdisjoint(map(column_key, table.columns)):  # its header may lie below a title
            table = InputFile(source.file.path, source.options, known).table
        with self._workspace.db.read() as session:
            mappings = with_names(self.mappings, table, Tombstones(session))
        if same_columns or source.kind in ("labels", "verdicts"):
            keys = set(map(column_key, table.columns))
            if not any(keys == set(it.columns) for it in mappings):
                return None
        return recalled(table, source.options, mappings, self._stored.definition, self._raters)

    def _raters(self) -> set[str]:
        assert self._stored is not None
        pool = open_pool(self._workspace, self._stored.name)
        return {rater for labels in pool.labels.values() for rater in labels.raters}

    def only_stored(self, items: Iterable[Item], mapping: ColumnMapping) -> Iterator[Item]:
        """Refuse a new item from a table without texts."""
        assert self._stored is not None
        for batch in batches(items, item_size):
            with self._workspace.db.read() as session:
                stored = positions_of(session, self._stored, [item.id for item in batch])
            if new := next((item for item in batch if item.id not in stored), None):
                likely = likely_text_columns(mapping.table, TEXTS, mapping.unassigned())
                now = " and ".join(f"the {part} is {quoted(it)}" for part, it in likely.items())
                raise new.origin.error(
                    f"the set has no item {quoted(new.id)}, and no column is known to hold its "
                    "input or output. Correct the id, or import the item first. The table has: "
                    f"{listed(mapping.table.columns)}.",
                    *([Remedy(f"If {now}", dict(likely))] if likely else []),
                    Remedy("To add items without texts", dict.fromkeys(TEXTS, "none")),
                )
            yield from batch


def forget_judge(session: Session, stored: StoredSet, judge: str) -> None:
    """Leave a deleted judge's columns out of later tables, even if another judge takes its name.
    `stored` is the set as it was with the judge."""

    def is_its(assignment: Assignment) -> bool:
        name = stored.definition.current_name(assignment.name.strip())
        return assignment.role == "judge" and fold(name) == fold(judge)

    for row in session.exec(select(MappingRow).filter_by(set_id=stored.id).with_for_update()):
        mapping = _parsed(row.mapping)
        assignments = tuple(
            it.model_copy(update={"deleted": True}) if is_its(it) else it
            for it in mapping.assignments
        )
        row.mapping = mapping.model_copy(update={"assignments": assignments}).model_dump(
            mode="json"
        )


def _parsed(row: dict[str, Any]) -> Mapping:
    return validated(Mapping, row, "The set's history of column mappings")
