"""A stored set as records: all of it for a lead, and what may be studied for a developer."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path

import numpy as np

from judgeops.access import Actor
from judgeops.files.folder.writing import write_folder
from judgeops.holdout.ledger import stored_id
from judgeops.holdout.visibility import sees_holdout, sees_judge, visible_definition
from judgeops.model.pool import NOT_ELIGIBLE
from judgeops.model.records import Arrival, Contents, Draw, Verdict
from judgeops.model.retired_items import RETIRED_ITEMS, as_history
from judgeops.results import Result
from judgeops.sets.opening import open_pool, stored_set
from judgeops.store.items import all_item_ids, stream_items
from judgeops.store.labels import label_records
from judgeops.store.pools import load_lineage, load_verdicts
from judgeops.store.referred_outputs import OUTPUTS, labelled_outputs
from judgeops.store.retired_items import load_retired
from judgeops.store.rounds import load_rounds
from judgeops.store.sets import get_set, read_history, require_same_positions
from judgeops.store.verdicts import (
    stored_versions,
    verdict_batches,
    verdict_history,
    verdict_records,
)
from judgeops.workspace import Workspace


class Exported(Result):
    """`rows` counts the records written, by kind."""

    folder: str
    rows: dict[str, int]


def export_folder(
    workspace: Workspace, actor: Actor, name: str, folder: Path, *, replace: bool = False
) -> Exported:
    with exported(workspace, actor, name) as contents:
        return Exported(folder=str(folder), rows=write_folder(contents, folder, replace=replace))


@contextmanager
def exported(workspace: Workspace, actor: Actor, name: str) -> Iterator[Contents]:
    """The set at one moment. Read the contents inside the block, while raters go on working.

    A developer gets the tune split's items, their labels and the development judges' verdicts.
    Superseded verdicts come before their successors, item by item.
    """
    actor.require("developer", "export a set")
    lead = sees_holdout(actor)
    pool = None if lead else open_pool(workspace, name)
    tune = np.flatnonzero(pool.within("tune")).tolist() if pool else None
    stored_set(workspace, name)
    with workspace.db.read(snapshot=True) as session:
        stored = get_set(session, stored_id(pool) if pool else name)
        if pool:  # after an undo, those positions could be held-out items'
            require_same_positions(session, stored.id, pool.undos)
        definition, item_ids = stored.definition, all_item_ids(session, stored)
        positions = range(stored.item_count) if tune is None else tune
        on_tune = set(tune or ())
        lineage = load_lineage(session, stored)
        arrivals = list(map(cache(Arrival), lineage.batch.tolist(), lineage.own_split.tolist()))
        versions = [
            entry
            for _, entry in sorted(stored_versions(session, stored.id).items())
            if sees_judge(actor, definition, entry.version.judge)
        ]

        def verdicts() -> Iterator[Verdict]:
            for entry in versions:
                graded = np.unique(load_verdicts(session, stored.id, entry).position).tolist()
                wanted = (at for at in graded if lead or at in on_tune)
                for batch in verdict_batches(session, entry, wanted):
                    for at, rows in sorted(verdict_history(session, entry, batch).items()):
                        yield from verdict_records(rows, item_ids[at], entry.version, definition)

        def draws() -> Iterator[Draw]:
            for round_ in load_rounds(session, stored, workspace.columns):
                eligible = np.flatnonzero(round_.cells != NOT_ELIGIBLE)
                yield Draw(
                    round_.info,
                    [item_ids[at] for at in eligible.tolist()],
                    round_.cells[eligible],
                    [item_ids[at] for at in round_.drawn.tolist()],
                )

        history = read_history(session, stored.id) if lead else {}
        if lead and (referred := labelled_outputs(session, stored.id)):
            history[OUTPUTS.name] = referred
        for retired in load_retired(session, stored.id) if lead else ():
            history.setdefault(RETIRED_ITEMS, []).extend(as_history(retired, item_ids))
        yield Contents(
            definition=visible_definition(actor, definition),
            items=stream_items(lambda: nullcontext(session), stored.id, positions),
            labels=[
                label for at, label in label_records(session, stored.id) if lead or at in on_tune
            ],
            verdicts=verdicts(),
            versions=[entry.version for entry in versions],
            draws=draws() if lead else (),
            history=history,
            arrivals={item_ids[at]: arrivals[at] for at in positions},
        )
