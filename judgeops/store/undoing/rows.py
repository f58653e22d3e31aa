"""Delete an import's rows, inside the caller's transaction."""

from collections.abc import Collection, Mapping

import numpy as np
from sqlalchemy import bindparam, delete, select, update
from sqlmodel import Session, col

from judgeops.model.definition import SetDefinition
from judgeops.model.deleted_judges import DeletedJudge, packed_codes
from judgeops.model.identity import fold
from judgeops.model.pool import Round
from judgeops.model.pool_building import field_names
from judgeops.store.imports import IMPORTS, ImportChanges
from judgeops.store.items import ITEMS, SAME_AS, among, chunks, positions_of
from judgeops.store.labels import LABELS
from judgeops.store.pools import SNAPSHOTS
from judgeops.store.rounds import ROUNDS
from judgeops.store.search.forgetting import forget_items
from judgeops.store.sets import SETS
from judgeops.store.tables import all_tables
from judgeops.store.tables.base import pack, table, unpack
from judgeops.store.tables.changes import DeletedJudgeRow
from judgeops.store.tables.imports import ImportRow, RetiredItemsRow
from judgeops.store.tables.labelling import (
    FIRST_REFERRED,
    ExampleChange,
    LeaseRow,
    QueueRow,
    QueueStampRow,
    ReviewRow,
)
from judgeops.store.tables.mappings import MappingRow
from judgeops.store.undoing.dependants import Mask, Undo
from judgeops.store.undoing.renumbering import delete_runs, runs_of
from judgeops.store.verdicts import VERDICTS, VERSIONS

_OUTLAST_THE_SET = ("holdout_", "tombstones", "imports", "deleted_sets")
"""How the names of these tables begin. The ledger must go on counting against the next import."""


def unpublish_set(session: Session, undo: Undo) -> None:
    """Undo a set's only import. The next import of that name takes over its id and its ledger."""
    execute, set_id = session.connection().execute, undo.stored.id
    for rows in reversed(all_tables().sorted_tables):
        if rows.name.startswith(_OUTLAST_THE_SET):
            continue
        if "set_id" in rows.c:
            execute(delete(rows).filter_by(set_id=set_id))
            continue
        for key in (key for key in rows.foreign_keys if "set_id" in key.column.table.c):
            execute(delete(rows).where(key.parent.in_(select(key.column).filter_by(set_id=set_id))))
    _forget_import(session, undo)
    emptied = {"definition": {}, "field_names": [], "item_count": 0, "batch_count": 0}
    _update_set(session, undo, **emptied, revision=-SETS.c.revision - 1)


def take_out(
    session: Session,
    undo: Undo,
    definition: SetDefinition,
    verdicts: Mapping[str, Mask],
    rounds: Collection[str],
) -> None:
    """`verdicts` and `rounds` are those that go, and `definition` is the one that follows."""
    execute, set_id, cut = session.connection().execute, undo.stored.id, undo.cut
    execute(delete(LABELS).filter_by(set_id=set_id).where(undo.labels_going))
    _take_out_verdicts(session, undo, verdicts)
    _restore_fields(session, undo)
    _take_out_rounds(session, undo, rounds)
    if cut.size:
        _forget_ids(session, undo)
        _take_out_items(session, undo)
    retirements = col(RetiredItemsRow.id).in_(undo.changes.retirements)
    execute(delete(RetiredItemsRow).filter_by(set_id=set_id).where(retirements))
    execute(delete(MappingRow).filter_by(set_id=set_id, time=undo.row.time))
    execute(delete(SNAPSHOTS).filter_by(set_id=set_id))
    execute(delete(QueueStampRow).filter_by(set_id=set_id))
    _renumber_later_imports(session, undo, definition, verdicts)
    _forget_import(session, undo)
    _update_set(
        session,
        undo,
        definition=definition.model_dump(mode="json"),
        field_names=remaining_fields(undo),
        item_count=undo.stored.item_count - cut.size,
        batch_count=SETS.c.batch_count - undo.changes.batches,
        revision=SETS.c.revision + 1,
    )


def remaining_fields(undo: Undo) -> tuple[str, ...]:
    later = {fold(name) for row in undo.later for name in row.changes["field_names"]}
    gone = set(map(fold, undo.changes.new["fields"])) - later
    return field_names({name for name in undo.stored.field_names if fold(name) not in gone})


def _update_set(session: Session, undo: Undo, **values: object) -> None:
    statement = update(SETS).filter_by(id=undo.stored.id)
    session.connection().execute(statement.values(undos=SETS.c.undos + 1, **values))
    forget_items(session, undo.stored.id)


def _forget_import(session: Session, undo: Undo) -> None:
    """Later imports that added nothing go too, or they would keep the state that this one began."""
    execute, row = session.connection().execute, undo.row
    own = IMPORTS.c.set_id == row.set_id
    query = select(*IMPORTS.c["number", "added", "state"]).where(own, IMPORTS.c.number > row.number)
    for later in execute(query.filter_by(undone=False)).all():
        if not later.added:
            state = {key: value for key, value in later.state.items() if key not in row.state}
            statement = update(IMPORTS).where(own).filter_by(number=later.number)
            execute(statement.values(state={} if undo.empties_set else state))
    blank = {"source": "", "by": "", "changes": {}, "arrays": b"", "state": {}}
    execute(update(IMPORTS).where(own).filter_by(number=row.number).values(undone=True, **blank))


def _forget_ids(session: Session, undo: Undo) -> None:
    """A corrected import may give the same ids to other items, or put these in the holdout."""
    examples = session.scalars(select(ExampleChange).filter_by(set_id=undo.stored.id)).all()
    reviews = session.scalars(select(ReviewRow).filter_by(set_id=undo.stored.id)).all()
    named = {example.item_id for example in examples}
    named |= {trial["item_id"] for review in reviews for trial in review.design["trials"]}
    positions = positions_of(session, undo.stored, named)
    going = {item_id for item_id, position in positions.items() if undo.cut.holds(position)}
    for example in examples:
        if example.item_id in going:
            session.delete(example)
    for review in reviews:
        trials = [trial for trial in review.design["trials"] if trial["item_id"] not in going]
        review.design = review.design | {"trials": trials}


def _take_out_items(session: Session, undo: Undo) -> None:
    connection, set_id, cut = session.connection(), undo.stored.id, undo.cut
    for rows in (ITEMS, table(QueueRow), table(LeaseRow)):
        delete_runs(connection, rows.c.position, rows.c.set_id == set_id, [cut], FIRST_REFERRED)
    versions = select(VERSIONS.c.id).filter_by(set_id=set_id)
    for rows, of_set in (
        (LABELS, LABELS.c.set_id == set_id),
        (VERDICTS, VERDICTS.c.version.in_(versions)),
    ):
        later = update(rows).where(of_set, rows.c.position.between(cut.stop, FIRST_REFERRED - 1))
        connection.execute(later.values(position=rows.c.position - cut.size))
    moved = ITEMS.c.set_id == set_id, ITEMS.c.position >= cut.start
    connection.execute(
        update(ITEMS).where(*moved).values(batch=ITEMS.c.batch - undo.changes.batches)
    )
    if undo.stored.definition.has_checklists:
        bodies = connection.execute(select(ITEMS.c.position, ITEMS.c.body).where(*moved))
        pointers = [
            {"at": at, "body": {SAME_AS: body[SAME_AS] - cut.size}}
            for at, body in bodies
            if SAME_AS in body
        ]
        if pointers:
            statement = update(ITEMS).filter_by(set_id=set_id, position=bindparam("at"))
            connection.execute(statement, pointers)
    for retired in session.scalars(select(RetiredItemsRow).filter_by(set_id=set_id)).all():
        arrays = {name: cut.positions(at) for name, at in unpack(retired.arrays).items()}
        retired.arrays = pack(arrays)
        if not any(map(len, arrays.values())):
            session.delete(retired)
    for judge in session.scalars(select(DeletedJudgeRow).filter_by(set_id=set_id)):
        kept = DeletedJudge.model_validate(judge.model_dump())
        judge.verdicts = {
            name: [packed_codes(cut.column(it)) for it in kept.columns(name, undo.pool.size)]
            for name in judge.verdicts
        }
    session.flush()


def _take_out_verdicts(session: Session, undo: Undo, going: Mapping[str, Mask]) -> None:
    connection = session.connection()
    for key, mask in going.items():
        stored, own = undo.versions[key], undo.own_verdicts.get(key)
        of_version = VERDICTS.c.version == stored.key
        delete_runs(connection, VERDICTS.c.sequence, of_version, runs_of(mask), stored.count)
        if mask.all():
            connection.execute(delete(VERSIONS).filter_by(id=stored.key))
            continue
        # Only the latest use is recorded, so a later one stands unless all its verdicts go.
        is_last_use = own and (
            stored.version.used == undo.row.time
            or (mask[own.stop :].all() and mask[own.stop :].any())
        )
        used = own.used if own and own.used and is_last_use else stored.version.used
        values = {"verdict_count": int((~mask).sum()), "used": used}
        connection.execute(update(VERSIONS).filter_by(id=stored.key).values(values))


def _restore_fields(session: Session, undo: Undo) -> None:
    connection, arrays = session.connection(), unpack(undo.row.arrays)
    in_set = ITEMS.c.set_id == undo.stored.id
    statement = update(ITEMS).where(in_set, ITEMS.c.position == bindparam("at"))
    for index, change in enumerate(undo.changes.fields):
        for chunk in chunks(arrays[str(index)].tolist()):
            query = select(ITEMS.c.position, ITEMS.c.fields)
            rows = connection.execute(query.where(in_set, among(ITEMS.c.position, chunk))).all()
            connection.execute(
                statement, [{"at": at, "fields": change.reverted(fields)} for at, fields in rows]
            )


def _take_out_rounds(session: Session, undo: Undo, going: Collection[str]) -> None:
    """What remains of a simple random sample within a cell is one of what remains of the cell."""
    execute, set_id, cut = session.connection().execute, undo.stored.id, undo.cut
    execute(delete(ROUNDS).filter_by(set_id=set_id).where(ROUNDS.c.id.in_(going)))
    staying = [round_ for round_ in undo.pool.rounds if round_.info.id not in going]
    for round_ in (round_ for round_ in staying if cut.size and len(round_.cells) > cut.start):
        arrays = pack({"cells": cut.column(round_.cells), "drawn": cut.positions(round_.drawn)})
        values = {"arrays": arrays, "info": _info_without(round_, cut.holds(round_.drawn))}
        execute(update(ROUNDS).filter_by(set_id=set_id, id=round_.info.id).values(values))
    still_drawn = {at for it in staying for at in undo.pool.first_rows(it.drawn).tolist()}
    for round_ in (round_ for round_ in undo.pool.rounds if round_.info.id in going):
        for chunk in chunks(set(undo.pool.first_rows(round_.drawn).tolist()) - still_drawn):
            for rows in (table(QueueRow), table(LeaseRow)):
                execute(delete(rows).filter_by(set_id=set_id).where(rows.c.position.in_(chunk)))


def _info_without(round_: Round, gone: Mask) -> dict[str, object]:
    info = round_.info
    if info.stop:
        unserved = np.isin(np.arange(len(gone)), info.stop.unserved)[~gone]
        stop = info.stop.model_copy(update={"unserved": tuple(np.flatnonzero(unserved).tolist())})
        info = info.model_copy(update={"stop": stop})
    return info.model_dump(mode="json")


def _renumber_later_imports(
    session: Session, undo: Undo, definition: SetDefinition, verdicts: Mapping[str, Mask]
) -> None:
    """They also take over whatever this import made that has to stay, the set included."""
    staying = {
        "fields": set(map(fold, remaining_fields(undo))),
        "criteria": set(map(fold, definition.criteria)),
        "judges": set(map(fold, definition.judges)),
    }
    unclaimed = {
        (kind, name)
        for kind, names in undo.changes.new.items()
        for name in names
        if fold(name) in staying[kind]
    }
    gone_before = {key: np.append(0, np.cumsum(mask)) for key, mask in verdicts.items()}
    for later in undo.later:
        row = session.get_one(ImportRow, (later.set_id, later.number))
        changes = ImportChanges.model_validate(row.changes)
        uses = {("fields", fold(name)) for name in changes.field_names}
        for key, change in changes.versions.items():
            if key not in undo.versions or undo.versions[key].created > changes.published:
                continue
            change.start -= int(gone_before[key][change.start])
            change.stop -= int(gone_before[key][change.stop])
            if change.used == undo.row.time and key in undo.own_verdicts:
                change.used = undo.own_verdicts[key].used
            version = undo.versions[key].version
            uses |= {("judges", fold(version.judge)), ("criteria", fold(version.criterion))}
        for kind, name in sorted(unclaimed):
            if (kind, fold(name)) in uses:
                changes.new.setdefault(kind, []).append(name)
                unclaimed.remove((kind, name))
        if "sets" in undo.row.added and later is undo.later[0]:
            row.added = row.added | {"sets": 1}
        row.changes = changes.model_dump(mode="json")
        row.first_item = undo.cut.count(row.first_item)
        row.arrays = pack({key: undo.cut.positions(at) for key, at in unpack(row.arrays).items()})
    session.flush()
