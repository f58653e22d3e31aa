"""A candidate: one system's outputs, frozen by their content before any judge sees them."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import zstandard
from sqlmodel import col, select

from judgeops.errors import InputError, NotFoundError, quoted
from judgeops.files.cells import number_of
from judgeops.files.runs import status_of
from judgeops.model.categories import as_text
from judgeops.model.identity import fold, now
from judgeops.model.memory import field_value
from judgeops.model.records import Item
from judgeops.model.runs import Status
from judgeops.store.items import BODY
from judgeops.store.tables.judges import CandidateRow, GradeRow
from judgeops.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Candidate:
    """`items` are sorted, and each has a `task` and a `trial`. `hash` depends on neither the file's
    format nor its row order. `frozen` holds the items as JSON, as they were at `started`."""

    hash: str
    items: Sequence[Item]
    frozen: bytes
    started: datetime

    @property
    def gradable(self) -> list[tuple[int, Item]]:
        """The items that need a verdict, each with its place."""
        return [(place, item) for place, item in enumerate(self.items) if not trial_fault(item)]


def trial_fault(item: Item) -> Status | None:
    """The harness's word that the agent failed or the trial is void, which no judge overrules."""
    status = status_of(as_text(field_value(item.fields, "status")))
    return status if status in ("agent_failure", "invalid") else None


def freeze(outputs: Iterable[Item]) -> Candidate:
    """An output without a task is a task of its own, and those without a trial are numbered."""
    items: dict[tuple[str, str, str], Item] = {}
    trials: Counter[str] = Counter()
    previous = None
    for item in sorted(outputs, key=lambda each: each.id):
        if previous and previous.id == item.id:
            raise item.origin.error(
                f"the id {quoted(item.id)} was already used in row {previous.origin.row}. "
                "Give each output its own id, and put what they share in `task`."
            )
        task, previous = as_text(item.fields.get("task")) or item.id, item
        trials[task] += 1
        trial = as_text(item.fields.get("trial")) or str(trials[task])
        key = (task, trial, as_text(field_value(item.fields, "attempt")))
        if first := items.get(key):
            raise item.origin.error(
                f"task {quoted(task)} has another trial {quoted(trial)} in row {first.origin.row}. "
                "Give each its own `trial`, or a retry its own `attempt`."
            )
        items[key] = replace(item, fields=item.fields | {"task": task, "trial": trial})
    if not items:
        raise InputError("There are no outputs to grade.")
    if not any(item.output for item in items.values()):
        raise InputError(
            "No row has an `output`. Name the column or key with the text to grade so."
        )
    ordered = [items[key] for key in sorted(items, key=lambda k: (k[0], number_of(k[1]) or 0, k))]
    rows = [{name: getattr(item, name) for name in ("id", *BODY, "fields")} for item in ordered]
    content = json.dumps(
        [row | {"fields": _as_cells(row["fields"])} for row in rows], sort_keys=True
    )
    content_hash = hashlib.sha256(content.encode()).hexdigest()
    return Candidate(content_hash, ordered, json.dumps(rows).encode(), now())


def _as_cells(fields: dict[str, Any]) -> dict[str, str]:
    """Fields as a CSV file would hold them, where 3 is "3" and an empty one is absent."""
    return {fold(name): text for name, value in fields.items() if (text := as_text(value))}


def keep_candidate(workspace: Workspace, set_id: int, candidate: Candidate) -> Candidate:
    """The candidate with the time at which its content was first frozen."""
    own = (CandidateRow.set_id == set_id, CandidateRow.hash == candidate.hash)
    with workspace.db.read() as session:
        if started := session.exec(select(CandidateRow.time).where(*own)).first():
            return replace(candidate, started=started)
    packed = zstandard.compress(candidate.frozen)
    with workspace.db.write() as session:
        session.add(
            CandidateRow(set_id=set_id, hash=candidate.hash, items=packed, time=candidate.started)
        )
    return candidate


def kept_candidate(workspace: Workspace, set_id: int, content_hash: str) -> Candidate:
    with workspace.db.read() as session:
        row = session.get(CandidateRow, (set_id, content_hash)) if content_hash.isalnum() else None
    if row is None:
        raise NotFoundError(
            f"No outputs with the hash {quoted(content_hash, 70)} were graded here."
        )
    frozen = zstandard.decompress(row.items)
    return Candidate(row.hash, [Item(**each) for each in json.loads(frozen)], frozen, row.time)


class Grades:
    """What one judge version has said about a candidate. `latest` is by place and order."""

    def __init__(self, workspace: Workspace, set_id: int, candidate: str, version_id: str) -> None:
        self._key: dict[str, Any] = {"set_id": set_id, "hash": candidate, "version_id": version_id}
        query = select(GradeRow).filter_by(**self._key).order_by(col(GradeRow.sequence))
        with workspace.db.read() as session:
            rows = session.exec(query).all()
        self._count = len(rows)
        self.latest = {(row.item, row.answer["order"]): row.answer for row in rows}

    def row(self, place: int, answer: dict[str, Any]) -> GradeRow:
        """Note an answer, and give the row that stores it."""
        self.latest[place, answer["order"]] = answer
        self._count += 1
        return GradeRow(**self._key, sequence=self._count, item=place, answer=answer)
