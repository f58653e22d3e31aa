"""A remembered mapping has an erased rater's column under their pseudonym. So it does not name
them, and a later table's column of that name is still read as labels, and not kept as a field."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from judgeops.files.mapping.columns import remark_keys
from judgeops.files.mapping.remembered import Mapping
from judgeops.files.table.cells import column_key
from judgeops.files.table.nesting import nested_columns
from judgeops.files.table.reading import Table
from judgeops.model.records import Contents
from judgeops.store.erasure.tombstones import Tombstones
from judgeops.store.tables.base import table
from judgeops.store.tables.mappings import MappingRow
from judgeops.validation import validated

MAPPINGS = table(MappingRow)


def with_pseudonyms(stored: dict[str, Any], tombstones: Tombstones) -> dict[str, Any]:
    mapping = validated(Mapping, stored, "The set's history of column mappings")
    pseudonyms = _pseudonyms((it.name for it in mapping.assignments), tombstones)
    if not pseudonyms:
        return stored
    notes = {key for name in pseudonyms for key in remark_keys(name)}
    notes -= {it.key for it in mapping.assignments}
    assignments = []
    for it in mapping.assignments:
        remarks = tuple(name for name in it.remarks if column_key(name) not in notes)
        assignments.append(it.model_copy(update={"remarks": remarks}))
    mapping = mapping.model_copy(update={"assignments": tuple(assignments)})
    return _renamed(mapping, pseudonyms, set(mapping.columns) - notes).model_dump(mode="json")


def contents_with_pseudonyms(contents: Contents, tombstones: Tombstones) -> Contents:
    """In its own mappings, and in those of an export's history."""
    if not tombstones.has_people:
        return contents
    history = dict(contents.history)
    if rows := history.get(MAPPINGS.name):
        history[MAPPINGS.name] = [
            row | {"mapping": with_pseudonyms(row.get("mapping", {}), tombstones)} for row in rows
        ]
    mappings = [with_pseudonyms(it, tombstones) for it in contents.mappings]
    return replace(contents, history=history, mappings=mappings)


def with_names(mappings: list[Mapping], source: Table, tombstones: Tombstones) -> list[Mapping]:
    """As they were before the erasure of any rater who has a column in this table."""
    if not tombstones.has_people:
        return mappings
    pseudonyms = _pseudonyms([*source.columns, *nested_columns(source)], tombstones)
    keys, restored = set(map(column_key, source.columns)), []
    for mapping in mappings:
        assigned = {it.name for it in mapping.assignments}
        names = {new: name for name, new in pseudonyms.items() if new in assigned}
        notes = keys.intersection(key for name in names.values() for key in remark_keys(name))
        restored.append(_renamed(mapping, names, {*mapping.columns, *notes}))
    return restored


def _pseudonyms(names: Iterable[str], tombstones: Tombstones) -> dict[str, str]:
    return {name: row["subject"] for name in names if (row := tombstones.person(name.strip()))}


def _renamed(mapping: Mapping, names: dict[str, str], columns: set[str]) -> Mapping:
    keys = {column_key(old): column_key(new) for old, new in names.items()}
    assignments = (
        it.model_copy(update={"name": names.get(it.name, it.name)}) for it in mapping.assignments
    )
    renamed = sorted({keys.get(key, key) for key in columns})
    return mapping.model_copy(update={"columns": tuple(renamed), "assignments": tuple(assignments)})
