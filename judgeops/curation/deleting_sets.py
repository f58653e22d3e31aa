"""Delete a set. Its tries outlast it, and count against any set that gets its holdout."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sqlalchemy import func, select
from sqlmodel import Session

from judgeops.access import Actor
from judgeops.calibration.subjects import labelled_holdout
from judgeops.calibration.wording import counted, joined
from judgeops.curation.changes import Log, Proposal, make_change
from judgeops.curation.idle_judges import idle, not_grading
from judgeops.curation.purging import purged, request_purge
from judgeops.curation.results import Change, ChangeRequest
from judgeops.errors import quoted
from judgeops.holdout.ledger import active_looks, holdout_lock
from judgeops.holdout.removals import seen_items
from judgeops.judges.run_items import shuffled
from judgeops.labelling.queue import queue_transaction
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING
from judgeops.sets.opening import open_pool, stored_set
from judgeops.store.erasure.candidates import CANDIDATES
from judgeops.store.erasure.deleted_sets import LEDGER, SKETCH_ITEMS, History, unpublish
from judgeops.store.holdout import standing_certificates
from judgeops.store.labels import LABELS
from judgeops.store.sets import StoredSet, label_count, read_history
from judgeops.store.tables.drift import MonitorRow
from judgeops.store.tables.holdout import HoldoutUndo
from judgeops.store.verdicts import stored_versions
from judgeops.workspace import Workspace


def delete_set(workspace: Workspace, actor: Actor, name: str, request: ChangeRequest) -> Change:
    propose = partial(_propose, workspace, actor, name)
    change = make_change(workspace, actor, "delete", name, propose, request)
    return purged(workspace, change)


def _propose(workspace: Workspace, actor: Actor, name: str) -> Proposal:
    stored, pool = stored_set(workspace, name), open_pool(workspace, name)

    def apply(log: Log) -> None:
        graded = workspace.db.rows(select(CANDIDATES.c.hash).filter_by(set_id=stored.id))
        with (
            idle(workspace, stored, stored.definition.judges),
            not_grading(workspace, stored, (row.hash for row in graded)),
            holdout_lock(workspace, pool),
        ):
            tries = _ledger(workspace, actor, pool, stored)
            labelled = np.any([labelled_holdout(pool, it) for it in pool.labels], axis=0)
            first_rows = dict.fromkeys(pool.first_rows(shuffled(pool, labelled & ~pool.erased)))
            held_out = list(pool.items(list(first_rows)[:SKETCH_ITEMS])) if tries else []
            with queue_transaction(workspace) as session:
                log(session)
                session.flush()
                unpublish(session, stored, tries, held_out)
                request_purge(session)

    with workspace.db.read() as session:
        effects = list(_losses(session, stored, pool))
    if tries := len(active_looks(workspace, pool)):
        effects.append(
            f"{counted(tries, 'try', 'tries')} of its holdout will count against any set into "
            "which the same held-out items are imported, whatever its name."
        )
    else:
        effects.append("No judge has been tried on its holdout, so its items can start afresh.")
    effects.append("To keep a copy, export the set first.")
    return Proposal(f"Delete the set {quoted(name)}, for good.", effects, apply, stored.id)


def _losses(session: Session, stored: StoredSet, pool: Pool) -> Iterator[str]:
    verdicts = sum(version.count for version in stored_versions(session, stored.id).values())
    records = {
        "item": pool.count_items(np.arange(pool.size)),
        "label": label_count(session, stored.id),
        "verdict": verdicts,
        "judge": len(stored.definition.judges),
        "round": len(pool.rounds),
    }
    lost = [counted(count, kind) for kind, count in records.items() if count]
    yield f"Gone: {joined(['its rubric', *lost])}."
    in_app = select(func.count()).where(LABELS.c.set_id == stored.id, LABELS.c.uid.is_not(None))
    if count := session.scalar(in_app):
        yield f"Raters gave {counted(count, 'label')} in the app, which no imported file holds."
    judges = stored.definition.judges
    if certified := [it for it in judges if standing_certificates(session, stored.id, it)]:
        yield f"The certificate of {joined(certified)} ends, so a check that relies on it fails."
    monitors = session.scalars(select(MonitorRow).filter_by(set_id=stored.id))
    if watched := sorted(row.judge for row in monitors):
        yield f"Nothing watches {joined(watched)} for drift any more."


def _ledger(workspace: Workspace, actor: Actor, pool: Pool, stored: StoredSet) -> History:
    """No later look can continue these tries, since that would spend their risk a second time.
    As after an undo, held-out labels that come back without the judges' errors are set aside."""
    counting = {look.attempt for look in active_looks(workspace, pool)}
    with workspace.db.read() as session:
        history = read_history(session, stored.id)
    ledger = {name: history.get(name, []) for name in LEDGER}
    ledger["holdout_looks"] = [
        row | {"version": f"deleted-{row['version'].removeprefix('deleted-')}"}
        for row in ledger["holdout_looks"]
        if row["attempt"] in counting
    ]
    ledger["holdout_views"] = [row | {"weights": {}} for row in ledger["holdout_views"]]
    if not any(rows for name, rows in ledger.items() if name != "holdout_grants"):
        return {}
    labelled = np.any([it.reference != MISSING for it in pool.labels.values()], axis=0)
    seen = seen_items(workspace, pool, labelled & ~pool.holdout).model_dump(mode="json")
    undo = HoldoutUndo(set_id=stored.id, by=actor.name, ends_tries=False, seen=seen)
    ledger["holdout_undos"].append(undo.model_dump(mode="json", exclude={"set_id"}))
    return ledger
