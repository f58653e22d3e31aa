"""Erase items' text. They stay in the set, and their labels and verdicts go on counting."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judgeops.access import Actor
from judgeops.calibration.wording import command, counted, joined
from judgeops.curation.changes import Log, Proposal, make_change
from judgeops.curation.idle_judges import idle, not_grading
from judgeops.curation.purging import purged, request_purge
from judgeops.curation.results import Change, ChangeRequest
from judgeops.errors import NotFoundError, listed, quoted
from judgeops.labelling.queue import queue_transaction
from judgeops.model import checks
from judgeops.model.erased import is_erased
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.records import Item
from judgeops.model.verdicts import MISSING
from judgeops.sets.opening import open_pool, stored_set
from judgeops.store.erasure.candidates import CANDIDATES
from judgeops.store.erasure.copies import Copies
from judgeops.store.erasure.items import kept_fields
from judgeops.store.items import items_at, positions_of
from judgeops.store.pools import refresh_snapshots
from judgeops.store.sets import StoredSet, all_sets
from judgeops.store.staging.area import StagingArea
from judgeops.workspace import Workspace

_SAMPLE = 300
"""Of the other items, and again of the relatives, from which to learn what text is common."""
_IDS_SHOWN = 100
_PLACES = {
    "candidates": "outputs that were graded for a run",
    "referred_outputs": "outputs that were referred to people",
    "probe_cases": "the probes' reviewed cases, which lose that case",
    "probes": "probe results",
    "prompt_trials": "trials of prompts",
    "assisted_reviews": "assisted reviews",
    "judge_versions": "judges' versions",
    "definition_changes": "earlier definitions of the set",
    "verdicts": "judges' reasons about other items",
}


def erase_items(
    workspace: Workspace, actor: Actor, name: str, item_ids: Sequence[str], request: ChangeRequest
) -> Change:
    propose = partial(_propose, workspace, name, sorted(set(item_ids)))
    change = make_change(workspace, actor, "erase", name, propose, request)
    return purged(workspace, change)


def _propose(workspace: Workspace, name: str, item_ids: list[str]) -> Proposal:
    stored, pool = stored_set(workspace, name), open_pool(workspace, name)
    named = _positions(pool, item_ids)
    positions = named[~pool.erased[named]]
    items = dict(zip(positions.tolist(), pool.items(positions), strict=True))
    others = ~pool.erased
    others[named] = False
    related = np.flatnonzero(others & np.isin(pool.family, pool.family[positions]))
    relatives = list(pool.items(_spread(related)))
    sample = [*relatives, *pool.items(_spread(np.flatnonzero(others)))]

    def find_copies() -> Copies:
        with workspace.db.read() as session:
            return Copies(session, stored, items, sample)

    def apply(log: Log) -> None:
        graded = (it.key["hash"] for it in copies.rewrites if it.column.table is CANDIDATES)
        with (
            idle(workspace, stored, stored.definition.judges),
            not_grading(workspace, stored, graded),
        ):
            StagingArea(workspace.db, stored, stored.definition)  # discards a killed import's rows
            latest = find_copies()
            with queue_transaction(workspace) as session:
                latest.erase(session)
                request_purge(session)
                log(session)
        refresh_snapshots(workspace.db, stored.id)

    copies = find_copies()
    effects = [f"The ids, which are kept: {listed(item_ids, _IDS_SHOWN)}."]
    if again := pool.count_items(named[pool.erased[named]]):
        effects.append(f"{counted(again, 'item is', 'items are')} erased already.")
    if items:
        effects += [*_effects(pool, positions), *_on_judges(pool, items, copies)]
        effects += _left(workspace, stored, items, relatives, copies)
    summary = f"Erase the text of {counted(len(item_ids), 'item')} of {quoted(name)}, for good."
    return Proposal(summary, effects, apply, item_ids)


def _positions(pool: Pool, item_ids: list[str]) -> NDArray[np.intp]:
    """On a checklist, those of all the items' checks. A check's id means its item."""
    found = pool.positions(item_ids)
    positions = np.array(sorted(found.values()), dtype=np.intp)
    if pool.definition.has_checklists:
        owners = pool.columns.field(checks.ITEM)
        code_of = {key: code for code, key in enumerate(owners.names)}
        found |= {it: code_of[key] for it in item_ids if (key := checks.item_key(it)) in code_of}
        codes = [code_of.get(checks.item_key(it), -1) for it in item_ids]
        positions = np.flatnonzero(np.isin(owners.codes, [*codes, *owners.codes[positions]]))
    if unknown := [it for it in item_ids if it not in found]:
        raise NotFoundError(
            f"The set has no item with the id {listed(unknown)}, so nothing was erased. "
            "Its Items page finds an item's id from its text."
        )
    return positions


def _spread(positions: NDArray[np.intp]) -> NDArray[np.intp]:
    return positions[:: -(-len(positions) // _SAMPLE) or 1]


def _effects(pool: Pool, positions: NDArray[np.intp]) -> Iterator[str]:
    """They give no label or verdict, since that would be a look at the holdout."""
    kept = [name for name in pool.field_names if fold(name) in kept_fields(pool.definition)]
    but = f" but {joined(kept)}" if kept else ""
    yield (
        f"Gone: the texts, the family's name, every field{but}, raters' notes and marks, and "
        "judges' reasons. A later import or pull leaves them out, in any set."
    )
    yield "Labels and verdicts go on counting, and no try is given back."
    labelled = np.any([it.reference[positions] != MISSING for it in pool.labels.values()], axis=0)
    waiting = np.zeros(pool.size, dtype=np.bool_)
    for round_ in pool.rounds:
        waiting[pool.waiting(round_)] = True
    held_out = pool.holdout[positions]
    if count := pool.count_items(positions[held_out & labelled]):
        yield (
            f"{counted(count, 'labelled item is', 'labelled items are')} in the holdout. No later "
            "judge version can grade an erased item, and the gate counts that against it."
        )
    if count := pool.count_items(positions[held_out & ~labelled & waiting[positions]]):
        yield (
            f"{counted(count, 'held-out item was', 'held-out items were')} drawn and not yet "
            'labelled. The gate counts such an item as "cannot tell", against the judge.'
        )


def _on_judges(pool: Pool, items: dict[int, Item], copies: Copies) -> Iterator[str]:
    definition, ids = pool.definition, {item.id for item in items.values()}
    for name, judge in definition.judges.items():
        for criterion, additions in judge.additions.items():
            if any(example.item in ids for example in additions.examples):
                options = {"criterion": [criterion] if len(definition.criteria) > 1 else []}
                renew = command(
                    "judge add", definition.name, judge=name, **options, examples=additions.shown
                )
                yield (
                    f"{name} has such an item among its examples, and cannot be called until they "
                    f"are renewed with {renew}."
                )
    tables = {it.column.table.name: it for it in copies.rewrites}
    if change := tables.get("sets"):
        before, after = change.before, change.after
        for name in before["criteria"]:
            if before["criteria"][name] != after["criteria"][name]:
                yield (
                    f"The rubric of {name} quotes it, and loses those words. Its labels still "
                    "count, and judges need to be run and checked again."
                )
        for name in before["judges"]:
            if _wording(before["judges"][name]) != _wording(after["judges"][name]):
                yield f"The prompt of {name} quotes it, and loses those words: a new version."
    if places := [place for name, place in _PLACES.items() if name in tables]:
        yield f"Copies go too, from: {'; '.join(places)}."


def _wording(judge: dict[str, Any]) -> object:
    return judge["prompt"], [it["instructions"] for it in judge["additions"].values()]


def _left(
    workspace: Workspace,
    stored: StoredSet,
    items: dict[int, Item],
    relatives: list[Item],
    copies: Copies,
) -> Iterator[str]:
    """Where some of the text will still be."""
    inputs = [item.input for item in items.values() if item.input]
    if same := sorted({checks.item_id_of(it) for it in relatives if it.input in inputs}):
        yield f"Other items have the same input, and keep it unless you erase them: {listed(same)}."
    with workspace.db.read() as session:
        for other in (it for it in all_sets(session) if it.id != stored.id):
            positions = positions_of(session, other, [item.id for item in items.values()])
            namesakes = items_at(session, other.id, list(positions.values()))
            if any(not is_erased(it) and copies.tombstones.covers(it) for it in namesakes):
                yield f"The set {quoted(other.name)} has such an item too. Erase it there as well."
