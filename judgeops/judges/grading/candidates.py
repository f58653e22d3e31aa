"""A candidate: one system's outputs, hashed and stored before any judge sees them."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, count, groupby
from typing import Any

import zstandard
from sqlmodel import select

from judgeops.errors import ForbiddenError, InputError, NotFoundError, quoted
from judgeops.files.checklists.rows import listed_rows
from judgeops.files.runs import status_of
from judgeops.files.table.cells import number_of
from judgeops.judges.uses import candidates_graded
from judgeops.model import checks
from judgeops.model.categories import as_text
from judgeops.model.definition import SetDefinition
from judgeops.model.erased import is_erased
from judgeops.model.identity import digest, fold, now
from judgeops.model.item_images import all_images
from judgeops.model.records import Item, batches, field_value, item_size
from judgeops.model.runs import Status
from judgeops.model.transcript.text import content_text
from judgeops.spool import Spool
from judgeops.store.erasure.candidates import output_without_text
from judgeops.store.erasure.tombstones import Tombstones
from judgeops.store.items import BODY
from judgeops.store.sets import get_set
from judgeops.store.tables.judges import CandidateRow
from judgeops.workspace import Workspace

_OUTLINE_FIELDS = ("task", "trial", "attempt", "status", "system", checks.ITEM)

MIN_OUTPUTS = 10
"""Over fewer outputs, an evaluation judge's totals would give away its single verdicts."""


@dataclass(frozen=True, slots=True)
class Candidate:
    """`items` are sorted, and each has a `task` and a `trial`. They may be too large for memory
    together, so `outlines` has each without its texts. `hash` depends on neither the file's format
    nor its row order."""

    hash: str
    items: Sequence[Item]
    outlines: Sequence[Item]
    started: datetime

    @property
    def gradable(self) -> list[tuple[int, Item]]:
        """The outlines of the items that need a verdict, each with its place."""
        return [(place, item) for place, item in enumerate(self.outlines) if not trial_fault(item)]

    def count_outputs(self, *, gradable: bool = False) -> int:
        items = (item for item in self.outlines if not (gradable and trial_fault(item)))
        return len(set(map(checks.item_id_of, items)))


def trial_fault(item: Item) -> Status | None:
    """The harness's status, if the agent failed or the trial is invalid. It is not graded."""
    status = status_of(as_text(field_value(item.fields, "status")))
    return status if status in ("agent_failure", "invalid") else None


def freeze(outputs: Iterable[Item], checklist: SetDefinition | None = None) -> Candidate:
    """An output without a task is a task of its own, and those without a trial are numbered.
    For a set that is a `checklist`, the candidate has an item for each of an output's checks."""
    items = Spool(item_size, outputs)
    outlines = list(map(_outline, items))
    places: dict[tuple[str, str, str], int] = {}
    trials: Counter[str] = Counter()
    previous = None
    for place, item in sorted(enumerate(outlines), key=lambda pair: pair[1].id):
        if previous and previous.id == item.id:
            raise item.origin.error(
                f"the id {quoted(item.id)} was already used in row {previous.origin.row}. "
                "Give each output its own id, and put what they share in `task`."
            )
        task, previous = as_text(item.fields.get("task")) or item.id, item
        trials[task] += 1
        trial = as_text(item.fields.get("trial")) or str(trials[task])
        key = (task, trial, as_text(field_value(item.fields, "attempt")))
        if places.setdefault(key, place) != place:
            raise item.origin.error(
                f"task {quoted(task)} has another trial {quoted(trial)} in row "
                f"{outlines[places[key]].origin.row}. Give each its own `trial`, or a retry its "
                "own `attempt`."
            )
    if not places:
        raise InputError("There are no outputs to grade.")
    if not any(item.output for item in items):
        raise InputError(
            "No row has an `output`. Give that name to the column or key with the text to grade."
        )
    ordered: Spool[Item] = Spool(item_size)
    by_task_and_trial = sorted(places, key=lambda key: (key[0], number_of(key[1]) or 0, key))
    for task, trial, attempt in by_task_and_trial:
        item = items[places[task, trial, attempt]]
        item = replace(item, fields=item.fields | {"task": task, "trial": trial})
        for row in listed_rows(item, checklist) if checklist else [item]:
            ordered.append(row)
    return Candidate(_content_hash(ordered), ordered, list(map(_outline, ordered)), now())


def _outline(item: Item) -> Item:
    fields = {name: value for name, value in item.fields.items() if fold(name) in _OUTLINE_FIELDS}
    mark = item.family if is_erased(item) else None
    return Item(item.id, family=mark, fields=fields, origin=item.origin)


def _content_hash(items: Iterable[Item]) -> str:
    """The SHA-256 of the items as one JSON array. Those with images are marked, so that no grade
    is reused from a release that did not show them."""
    content = hashlib.sha256()
    for number, item in enumerate(items):
        row = _row(item) | {"fields": _as_cells(item.fields)}
        row |= {"images": True} if all_images(item) else {}
        content.update((", " if number else "[").encode())
        content.update(json.dumps(row, sort_keys=True).encode())
    content.update(b"]")
    return content.hexdigest()


def _row(item: Item) -> dict[str, Any]:
    return {name: getattr(item, name) for name in ("id", *BODY, "fields")}


def _as_cells(fields: dict[str, Any]) -> dict[str, str]:
    """Fields as a CSV file would hold them, where 3 is "3" and an empty one is absent."""
    return {fold(name): text for name, value in fields.items() if (text := as_text(value))}


def store_candidate(workspace: Workspace, set_id: int, candidate: Candidate) -> Candidate:
    """Store the candidate if it is new. Return it with the time at which it was first stored, and
    without the text of any erased item."""
    candidate = _without_erased(workspace, set_id, candidate)
    query = select(CandidateRow.time).filter_by(set_id=set_id, hash=candidate.hash)
    with workspace.db.read() as session:
        if started := session.exec(query).first():
            return replace(candidate, started=started)
    parts = batches(candidate.items, item_size)
    # The first part is stored last, so that a candidate which can be found is whole.
    first = next(parts)
    for number, items in chain(enumerate(parts, start=1), [(0, first)]):
        packed = zstandard.compress(json.dumps(list(map(_row, items))).encode())
        key = _part_key(candidate.hash, number)
        row = CandidateRow(set_id=set_id, hash=key, items=packed, time=candidate.started)
        with workspace.db.write() as session:
            session.merge(row)
    return candidate


def _without_erased(workspace: Workspace, set_id: int, candidate: Candidate) -> Candidate:
    with workspace.db.read() as session:
        tombstones, definition = Tombstones(session), get_set(session, set_id).definition
    if not (tombstones and any(map(tombstones.covers, candidate.items))):
        return candidate
    outputs = (
        output_without_text(item, definition) if tombstones.covers(item) else item
        for item in candidate.items
    )
    items = Spool(item_size, outputs)
    return replace(candidate, items=items, outlines=list(map(_outline, items)))


def load_candidate(workspace: Workspace, set_id: int, content_hash: str) -> Candidate:
    def part(number: int) -> CandidateRow | None:
        with workspace.db.read() as session:
            return session.get(CandidateRow, (set_id, _part_key(content_hash, number)))

    first = part(0) if content_hash.isalnum() else None
    if first is None:
        raise NotFoundError(
            f"No outputs with the hash {quoted(content_hash, 70)} were graded here."
        )
    items: Spool[Item] = Spool(item_size)
    numbers = count(1)
    for row in chain([first], iter(lambda: part(next(numbers)), None)):
        for values in json.loads(zstandard.decompress(row.items)):
            items.append(Item(**values))
    return Candidate(content_hash, items, list(map(_outline, items)), first.time)


def _part_key(content_hash: str, number: int) -> str:
    """A candidate is stored as a row for each batch of its items."""
    return f"{content_hash}.{number}" if number else content_hash


def require_enough_outputs(candidate: Candidate) -> None:
    weights = _weights(candidate)
    if len({content for content, _ in weights}) < MIN_OUTPUTS:
        raise ForbiddenError(
            f"A developer can have an evaluation judge grade {MIN_OUTPUTS} or more different "
            "outputs at once. Over fewer, the totals would show its single verdicts."
        )
    if any(
        check and MIN_OUTPUTS * weight > sum(weights.values()) + 1e-6
        for (_, check), weight in weights.items()
    ):
        raise ForbiddenError(
            f"One check carries more than 1/{MIN_OUTPUTS} of the score, so the totals would show "
            "an evaluation judge's verdict on it. Grade more outputs at once, or ask a lead."
        )


def near_copy_note(
    workspace: Workspace, set_id: int, judge: str, candidate: Candidate
) -> str | None:
    """Why the totals are withheld, if subtracting an earlier candidate's would reveal verdicts."""
    weights = _weights(candidate)
    for earlier in candidates_graded(workspace, set_id, judge):
        if earlier == candidate.hash:
            break
        other = _weights(load_candidate(workspace, set_id, earlier))
        changed = max(len(weights.items() - other.items()), len(other.items() - weights.items()))
        if 0 < changed < MIN_OUTPUTS:
            return (
                f"Only a lead gets these totals. The outputs differ from the candidate "
                f"{earlier[:12]} in fewer than {MIN_OUTPUTS} places, so the two scores together "
                "would show single verdicts."
            )
    return None


def _weights(candidate: Candidate) -> dict[tuple[str, str], float]:
    """How much each different output counts in the score, or each of its checks. Case and spacing
    make no difference."""
    outputs = groupby(candidate.gradable, lambda pair: checks.item_id_of(pair[1]))
    places = [[place for place, _ in rows] for _, rows in outputs]
    trials = Counter(candidate.outlines[rows[0]].fields["task"] for rows in places)
    weights: dict[tuple[str, str], float] = {}
    for rows in places:
        item, shares = candidate.items[rows[0]], {"": 1.0}
        texts = (content_text(part or "") for part in (item.input, item.output, item.output_b))
        content = digest([text.casefold().split() for text in texts])
        if checks.item_id_of(item) != item.id:
            asked = [checks.Check.of(candidate.items[place].fields) for place in rows]
            weighed = checks.score_weights([check.points for check in asked])
            shares = {it.key: weight for it, (weight, _) in zip(asked, weighed, strict=True)}
        for check, share in shares.items():
            weight = weights.get((content, check), 0) + share / trials[item.fields["task"]]
            weights[content, check] = round(weight, 9)
    return weights
