"""Give part of a holdout to tune, before anyone has learnt from it how a judge does.

A family is held out while its hash is below the set's share. A smaller share therefore moves
families at random and never brings one back, and within each cell of a round the drawn items that
stay are still a simple random sample.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import update

from judgeops.access import Actor
from judgeops.calibration.wording import counted
from judgeops.curation.changes import Log, Proposal, make_change
from judgeops.curation.results import Change, ChangeRequest
from judgeops.errors import InputError, quoted
from judgeops.holdout.ledger import holdout_lock
from judgeops.holdout.share import why_fixed
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING
from judgeops.sets.opening import open_pool, stored_set
from judgeops.store.sets import SETS, touch
from judgeops.store.tables.sets import DefinitionChange
from judgeops.workspace import Workspace


def reduce_holdout(
    workspace: Workspace, actor: Actor, name: str, share: float, request: ChangeRequest
) -> Change:
    """`share` is the share of the set's families that stays held out."""

    def propose() -> Proposal:
        pool = open_pool(workspace, name)
        if share >= pool.definition.holdout:
            raise InputError(
                f"The set holds out a share of {pool.definition.holdout:g}, and items never go "
                "from tune to the holdout. Choose a smaller share."
            )
        if reason := why_fixed(workspace, pool):
            raise InputError(f"{reason} To get a tune split, import its files as a new set.")
        after = replace(pool, definition=pool.definition.model_copy(update={"holdout": share}))
        moved = pool.within("holdout") & ~after.holdout
        if not after.within("holdout").any():
            raise InputError(f"A share of {share:g} would leave no holdout. Choose a larger one.")

        def apply(log: Log) -> None:
            with holdout_lock(workspace, pool):  # no try can begin
                if reason := why_fixed(workspace, open_pool(workspace, name)):
                    raise InputError(reason)
                _store_share(workspace, actor, name, share, log)

        summary = f"Reduce the holdout of the set {quoted(name)} to a share of {share:g}."
        return Proposal(summary, _effects(after, moved), apply)

    return make_change(workspace, actor, "move", name, propose, request)


def _effects(after: Pool, moved: NDArray[np.bool_]) -> list[str]:
    has_label = np.any([labels.reference != MISSING for labels in after.labels.values()], axis=0)

    def sized(items: NDArray[np.bool_]) -> str:
        size, labelled = (after.count_items(it.nonzero()[0]) for it in (items, items & has_label))
        return f"{counted(size, 'item')} ({labelled:,} with labels)"

    effects = [
        f"Tune gains {sized(moved)}, in whole families chosen at random. Developers can then read "
        "them, their labels and the development judges' verdicts.",
        f"The holdout keeps {sized(after.within('holdout'))}. Only those certify a judge.",
    ]
    waiting = np.zeros(after.size, dtype=np.bool_)
    for round_ in after.rounds:
        waiting[after.waiting(round_)] |= not round_.closed
    if drawn := after.count_items((waiting & moved).nonzero()[0]):
        effects.append(
            f"Open rounds have drawn {drawn:,} of the moved items. Raters still get them, and "
            "their labels count on tune."
        )
    return [*effects, "Later imports are split by the new share. No item can ever move back."]


def _store_share(workspace: Workspace, actor: Actor, name: str, share: float, log: Log) -> None:
    stored = stored_set(workspace, name)
    before = stored.definition.model_dump(mode="json")
    with workspace.db.write() as session:
        change = update(SETS).filter_by(id=stored.id).values(definition=before | {"holdout": share})
        session.connection().execute(change)
        touch(session, stored.id)
        session.add(DefinitionChange(set_id=stored.id, by=actor.name, before=before))
        log(session)
