"""Take items out of a set's pool, and put them back. Nothing is deleted."""

from collections.abc import Iterator

import numpy as np

from judgeops.access import Actor
from judgeops.calibration.subjects import labelled_holdout
from judgeops.calibration.wording import counted, joined
from judgeops.curation.changes import Log, Proposal, make_change
from judgeops.curation.monitor_positions import loses_reference, monitors_of
from judgeops.curation.results import Change, ChangeRequest
from judgeops.curation.retire_request import RetireRequest
from judgeops.curation.retiring_rules import Selection
from judgeops.errors import InputError, NotFoundError, quoted
from judgeops.holdout.ledger import holdout_lock, stored_id
from judgeops.holdout.removals import has_been_tried, labels_at_stake
from judgeops.labelling.queue import refresh_queues
from judgeops.model.identity import new_id, now
from judgeops.model.pool import Pool
from judgeops.model.retired_items import RetiredItems
from judgeops.model.verdicts import MISSING
from judgeops.sets.opening import open_pool
from judgeops.stats.grouping import Mask
from judgeops.store.holdout import standing_certificates
from judgeops.store.imports import imports_of
from judgeops.store.retired_items import add_retired, mark_reinstated
from judgeops.workspace import Workspace


def retire_items(workspace: Workspace, actor: Actor, name: str, request: RetireRequest) -> Change:
    """A request that finds no items changes nothing and is no error, so it can be scheduled."""

    def propose() -> Proposal:
        pool = open_pool(workspace, name)
        with workspace.db.read() as session:
            selection = Selection(pool, imports_of(session, stored_id(pool)), request)
        leaving, remaining = selection.items, pool.within("all") & ~selection.items
        items = counted(_count(pool, leaving), "item")
        summary = f"Retire {items} of the set {quoted(name)}: those {selection.rule}."
        if not leaving.any():
            return Proposal(summary, ["Nothing changes.", *selection.notes], lambda _: None)
        if not remaining.any():
            raise InputError(f"That would retire all {items} of the set. Import newer ones first.")
        if fields := [*selection.fields, *filter(None, [request.date_field])]:
            selection.refuse_answers(fields)
        # Before any try, a cut-off cannot have been chosen by what the holdout showed.
        is_guarded = bool(selection.fields) or has_been_tried(workspace, pool)
        at_stake = labels_at_stake(workspace, pool, leaving) if is_guarded else leaving & False

        def apply(log: Log) -> None:
            arrays = (np.flatnonzero(mask).astype(np.int32) for mask in (leaving, at_stake))
            retired = RetiredItems(new_id(), now(), actor.name, selection.rule, False, *arrays)
            with holdout_lock(workspace, pool), workspace.db.write() as session:
                add_retired(session, stored_id(pool), [retired])
                for monitor in monitors_of(session, stored_id(pool)):
                    if loses_reference(monitor, remaining):
                        monitor.reference_items, monitor.accepted_from = pool.size, None
                log(session)
            refresh_queues(workspace)

        effects = [*_effects(workspace, pool, leaving, at_stake), *selection.notes]
        return Proposal(summary, effects, apply)

    return make_change(workspace, actor, "retire", name, propose, request)


def reinstate_items(
    workspace: Workspace, actor: Actor, name: str, request: ChangeRequest
) -> Change:
    """Put back the items that were retired last. In another order, what stays retired would be a
    choice that was never checked."""

    def propose() -> Proposal:
        pool = open_pool(workspace, name)
        last = next((it for it in reversed(pool.retirements) if not it.reinstated), None)
        if last is None:
            raise NotFoundError(f"The set {quoted(name)} has no retired items.")

        def apply(log: Log) -> None:
            with workspace.db.write() as session:
                mark_reinstated(session, stored_id(pool), last.id)
                log(session)
            refresh_queues(workspace)

        items = counted(pool.count_items(last.positions), "item")
        effects = ["They are drawn, served, judged and counted again, with their labels."]
        if len(last.set_aside):
            effects.append("The held-out labels that were set aside for them count again.")
        summary = f"Reinstate {items} of the set {quoted(name)}: those {last.rule}."
        return Proposal(summary, effects, apply, last.id)

    return make_change(workspace, actor, "reinstate", name, propose, request)


def _effects(workspace: Workspace, pool: Pool, leaving: Mask, at_stake: Mask) -> Iterator[str]:
    remaining = pool.within("all") & ~leaving
    labelled = np.any([labels.reference != MISSING for labels in pool.labels.values()], axis=0)
    held = np.any([labelled_holdout(pool, criterion) for criterion in pool.labels], axis=0)
    yield (
        f"They are no longer drawn, served, judged or counted. {_count(pool, remaining):,} remain, "
        f"{_count(pool, remaining & held):,} of them held out with a label."
    )
    yield (
        f"{_count(pool, leaving & labelled):,} of them have labels. Nothing is deleted: they stay "
        "in a lead's exports and in backups, and can be reinstated."
    )
    if at_stake.any():
        kept = counted(_count(pool, at_stake & remaining), "held-out item")
        yield (
            "This flatters a judge: it takes more than its share of the errors, or makes the judge "
            f"fit. So the labels of the {kept} that remain are set aside, and certify nothing "
            "unless these items are reinstated. The gate will need labels on other items."
        )
    elif (leaving & held).any() and has_been_tried(workspace, pool):
        yield "The labels that leave take their share of each try's risk: the gate gets stricter."
    with workspace.db.read() as session:
        set_id, judges = stored_id(pool), pool.definition.judges
        certified = [quoted(it) for it in judges if standing_certificates(session, set_id, it)]
        monitors = [it for it in monitors_of(session, set_id) if loses_reference(it, remaining)]
    if certified and ((leaving & held).any() or at_stake.any()):
        yield (
            f"The certificate of {joined(certified)} goes stale if it rests on these labels, until "
            "a lead renews it."
        )
    if monitors:
        yield (
            f"The drift monitor of {joined(quoted(it.judge) for it in monitors)} loses its whole "
            "reference, and takes the remaining items as the new one."
        )


def _count(pool: Pool, items: Mask) -> int:
    return pool.count_items(np.flatnonzero(items))
