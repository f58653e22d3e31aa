"""Copies of erased items among the outputs that were graded for a run."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import zstandard
from sqlalchemy import Connection, select

from judgeops.model.definition import SetDefinition
from judgeops.model.erased import is_erased
from judgeops.model.records import Item
from judgeops.store.erasure.items import without_text
from judgeops.store.erasure.rewriting import Rewrite, rewrites_of
from judgeops.store.items import BODY, chunks
from judgeops.store.tables.base import table
from judgeops.store.tables.judges import CandidateRow, GradeRow

CANDIDATES, GRADES = table(CandidateRow), table(GradeRow)


def output_without_text(item: Item, definition: SetDefinition) -> Item:
    """A run is scored by task."""
    erased = without_text(item, definition)
    task = {name: value for name, value in item.fields.items() if name == "task"}
    return replace(erased, fields=erased.fields | task)


def candidate_rewrites(
    connection: Connection, set_id: int, definition: SetDefinition, is_copy: Callable[[Item], bool]
) -> Iterator[Rewrite]:
    """The copies lose their text, and their grades the judge's reasons."""
    keys = connection.scalars(select(CANDIDATES.c.hash).filter_by(set_id=set_id)).all()
    earlier: Counter[str] = Counter()
    for key in sorted(keys, key=lambda key: int(key.partition(".")[2] or 0)):
        part, candidate = {"set_id": set_id, "hash": key}, key.partition(".")[0]
        packed = connection.execute(select(CANDIDATES.c["items"]).filter_by(**part)).scalar_one()
        rows, places = json.loads(zstandard.decompress(packed)), []
        for index, row in enumerate(rows):
            if not is_erased(item := Item(**row)) and is_copy(item):
                erased = output_without_text(item, definition)
                row |= {name: getattr(erased, name) for name in (*BODY, "fields")}
                places.append(earlier[candidate] + index)
        earlier[candidate] += len(rows)
        if places:
            after = zstandard.compress(json.dumps(rows).encode())
            yield Rewrite(CANDIDATES.c["items"], part, None, after)
        for chunk in chunks(places):
            of_copies = (
                GRADES.c.set_id == set_id,
                GRADES.c.hash == candidate,
                GRADES.c.item.in_(chunk),
            )
            yield from rewrites_of(connection, GRADES.c.answer, _without_reason, *of_copies)


def _without_reason(grade: dict[str, Any]) -> dict[str, Any]:
    return grade | {"reason": "", "attempts": []}
