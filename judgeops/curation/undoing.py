"""List a set's imports, and undo one. The ledger of tries is never taken back."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import numpy as np
from sqlmodel import Session, col, select

from judgeops.access import Actor
from judgeops.calibration.subjects import labelled_holdout
from judgeops.calibration.wording import counted, joined
from judgeops.curation.changes import Log, Proposal, make_change
from judgeops.curation.idle_judges import idle
from judgeops.curation.import_results import ImportList, ListedImport, added_words
from judgeops.curation.monitor_positions import (
    delete_monitor,
    monitors_of,
    renumber_monitor,
    rests_on,
)
from judgeops.curation.purging import purged, request_purge
from judgeops.curation.results import Change, ChangeRequest
from judgeops.curation.undoing_definitions import Uses, earlier_definition
from judgeops.errors import ConflictError, InputError, NotFoundError, quoted
from judgeops.holdout import ledger, removals
from judgeops.labelling.queue import queue_transaction, refresh_queues
from judgeops.model.definition import SetDefinition
from judgeops.model.lineage import Lineage
from judgeops.model.pool import Pool, Round, in_holdout
from judgeops.model.verdicts import MISSING
from judgeops.sets.opening import open_pool
from judgeops.stats.grouping import Mask
from judgeops.store.holdout import standing_certificates
from judgeops.store.imports import imports_of
from judgeops.store.pools import load_lineage, load_verdicts, refresh_snapshots
from judgeops.store.sets import get_set
from judgeops.store.staging.area import StagingArea
from judgeops.store.tables.drift import MonitorRow
from judgeops.store.tables.holdout import HoldoutUndo
from judgeops.store.tables.imports import ImportRow
from judgeops.store.tables.judges import JudgeUseRow
from judgeops.store.tables.labelling import ReferralRow
from judgeops.store.tables.sets import DefinitionChange
from judgeops.store.undoing.dependants import Undo
from judgeops.store.undoing.rows import take_out, unpublish_set
from judgeops.store.verdicts import stored_versions
from judgeops.workspace import Workspace


def list_imports(workspace: Workspace, actor: Actor, name: str) -> ImportList:
    actor.require("lead", "list a set's imports")
    pool = open_pool(workspace, name)
    with workspace.db.read() as session:
        rows = imports_of(session, ledger.stored_id(pool))
    fields = {"number", "time", "by", "source"}
    return ImportList(
        set=name,
        imports=[
            ListedImport(**row.model_dump(include=fields), added=_added(pool, row))
            for row in reversed(rows)
        ],
        unrecorded_items=pool.count_items(np.arange(pool.size - sum(row.items for row in rows))),
    )


def _added(pool: Pool, row: ImportRow) -> dict[str, int]:
    """A checklist is stored as a row for each check."""
    if not (pool.definition.has_checklists and row.items):
        return row.added
    checks = np.arange(row.first_item, min(row.first_item + row.items, pool.size))
    items = int((pool.first_rows(checks) == checks).sum())
    return dict(+Counter(row.added | {"items": items, "checks": row.items}))


def undo_import(
    workspace: Workspace, actor: Actor, name: str, number: int | None, request: ChangeRequest
) -> Change:
    """Undo the import with this `number`, or else the latest."""

    def propose() -> Proposal:
        plan = _UndoPlan(workspace, actor, name, number)
        row = plan.undo.row
        summary = (
            f"Undo import {row.number} of the set {quoted(name)}: {row.source}, by {row.by} on "
            f"{row.time:%Y-%m-%d at %H:%M} UTC."
        )
        return Proposal(summary, plan.effects, plan.apply)

    return purged(workspace, make_change(workspace, actor, "undo", name, propose, request))


def _chosen(rows: list[ImportRow], name: str, number: int | None) -> ImportRow:
    if not rows:
        raise NotFoundError(
            f"The set {quoted(name)} has no import to undo. Imports from before judgeops 0.5.0 "
            "were not recorded: retire their items, or delete the set and import it again."
        )
    if row := next((row for row in reversed(rows) if number in (None, row.number)), None):
        return row
    numbers = joined(str(row.number) for row in reversed(rows))
    raise NotFoundError(f"The set {quoted(name)} has no import {number}. It has {numbers}.")


class _UndoPlan:
    """What an undo would do to the set as it is now."""

    def __init__(self, workspace: Workspace, actor: Actor, name: str, number: int | None) -> None:
        self._workspace, self._actor, self._name = workspace, actor, name
        self._pool = pool = removals.as_tried(workspace, open_pool(workspace, name))
        with workspace.db.read(snapshot=True) as session:
            stored = get_set(session, name)
            rows = imports_of(session, stored.id)
            row, versions = _chosen(rows, name, number), stored_versions(session, stored.id)
            later = [other for other in rows if other.number > row.number]
            self.undo = undo = Undo(stored, pool, versions, row, later)
            if blocking := undo.blocking():
                numbers = joined(str(other.number) for other in reversed(blocking))
                raise InputError(
                    f"Import {row.number} cannot be undone alone, since later imports add to its "
                    f"items or repeat its rows. First undo {numbers}, or retire its items."
                )
            self._verdicts = undo.verdicts_going(
                {
                    key: load_verdicts(session, stored.id, it).position
                    for key, it in versions.items()
                }
            )
            self._rounds, self._lost = undo.rounds_going(session), undo.labels_lost(session)
            self._staying = undo.labels_staying(session)
            emptied = [key for key, going in self._verdicts.items() if going.all()]
            self._monitors = {
                monitor.judge: undo.empties_set or rests_on(session, monitor, undo.cut, emptied)
                for monitor in monitors_of(session, stored.id)
            }
            self._definition, self._redefined = self._earlier_definition(session, emptied)
            self._held_after = self._holdout_after(load_lineage(session, stored))
            self._certified = [
                judge
                for judge in stored.definition.judges
                for certificate in standing_certificates(session, stored.id, judge)
                if undo.empties_set or certificate.time > row.time
            ]
            used = select(JudgeUseRow.id).where(col(JudgeUseRow.time) > row.time)
            self._studied = row.seen or session.scalar(used.filter_by(set_id=stored.id)) is not None

    @cached_property
    def effects(self) -> list[str]:
        undo, lost = self.undo, self._lost
        added = added_words(_added(self._pool, undo.row))
        called = undo.verdicts_lost(self._verdicts)
        thinned = sum(bool(undo.cut.holds(it.drawn).any()) for it in self._rounds_staying)
        drawn_since = [it for it in self._rounds if it.info.id not in undo.changes.rounds]
        stopped = joined(quoted(judge) for judge, goes in self._monitors.items() if goes)
        certified = joined(map(quoted, dict.fromkeys(self._certified)))
        effects = [
            f"It added {added}, which will be deleted. Answers that it superseded count again."
            if not undo.empties_set
            else f"It made the set, with {added}. The set goes, with its "
            "settings, rounds and gradings, and the name is free for a corrected import.",
            lost
            and f"Raters have since given {counted(sum(lost.values()), 'label')} on its items, "
            f"which will be lost: {_shares(lost)}. Export the set first to keep a copy.",
            called
            and f"Judges have since been called for {counted(sum(called.values()), 'verdict')} on "
            f"its items, which will be lost: {_shares(called)}.",
            drawn_since and f"{counted(len(drawn_since), 'round')} of only its items will go.",
            thinned and f"{counted(thinned, 'round')} will lose its items, and keep the others.",
            *self._redefined,
            "history" in undo.row.added
            and "The tries and decisions that it brought stay on record.",
            stopped and f"The drift monitor of {stopped} rests on it, and is deleted.",
            certified and f"The certificate of {certified} is newer, and ends if it rests on it.",
            *self._holdout_effects(),
        ]
        return [effect for effect in effects if isinstance(effect, str) and effect]

    def _holdout_effects(self) -> Iterator[str]:
        if self._ends_tries:
            yield (
                "Holdout figures that rest on it have been shown. Those tries still count, so the "
                "next check is a new try, and a stricter one."
            )
            gone = self._leaving
            keeps = any((labelled_holdout(self._pool, it) & ~gone[it]).any() for it in gone)
            if keeps and removals.undo_takes_errors(self._workspace, self._pool, gone):
                yield (
                    "It holds more than its share of a judge's errors. So the other held-out "
                    "labels are set aside, and certify nothing until its items are imported again "
                    "with labels. Otherwise the gate needs labels on other items."
                )
            elif any(map(np.any, gone.values())):
                yield (
                    "Import all its labelled items again, or none: without a judge's errors, the "
                    "rest would certify nothing."
                )
        if moved := self._pool.count_items(np.flatnonzero(self._moved)):
            yield (
                f"{counted(moved, 'later item')} took the split of one of its items that has the "
                "same input, and will change split."
            )
        if self._tune_studied.any():
            yield "Labelled items that it put in tune cannot certify if they become held out."

    def apply(self, log: Log) -> None:
        workspace, undo = self._workspace, self.undo
        with self._alone():
            record = self._holdout_record()
            tries = [] if self._ends_tries else ledger.open_tries(workspace, self._pool)
            StagingArea(workspace.db, undo.stored, undo.stored.definition)  # discards staged rows
            with queue_transaction(workspace) as session:
                self._require_unchanged(session)
                session.add_all(record)
                self._take_out(session)
                request_purge(session)
                log(session)
            if undo.empties_set:
                return
            refresh_snapshots(workspace.db, undo.stored.id)
            if tries:
                after = open_pool(workspace, self._name)
                ledger.continue_tries(workspace, self._actor, after, tries)
        refresh_queues(workspace)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Runs, draws and looks all hold positions."""
        workspace, stored = self._workspace, self.undo.stored
        doing = f"drawing a round of the set {stored.name!r}"
        with (
            idle(workspace, stored, stored.definition.judges),
            workspace.db.exclusive("round", stored.name, doing=doing),
            ledger.holdout_lock(workspace, self._pool),
        ):
            yield

    def _require_unchanged(self, session: Session) -> None:
        """Raters go on labelling until this transaction begins."""
        undo = self.undo
        row = session.get_one(ImportRow, (undo.stored.id, undo.row.number))
        revision = get_set(session, self._name).revision
        monitors = {monitor.judge for monitor in monitors_of(session, undo.stored.id)}
        then = self._lost, undo.row.seen, undo.stored.revision, set(self._monitors)
        if (undo.labels_lost(session), row.seen, revision, monitors) != then:
            raise ConflictError(
                "The set has just changed, so nothing was undone. Look at what it affects again."
            )

    def _take_out(self, session: Session) -> None:
        undo = self.undo
        if undo.empties_set:
            unpublish_set(session, undo)
            return
        labelled = np.zeros(self._pool.size, dtype=np.bool_)
        labelled[np.concatenate(list(self._staying.values()))] = True
        for monitor in session.exec(select(MonitorRow).filter_by(set_id=undo.stored.id)).all():
            if self._monitors.get(monitor.judge):
                delete_monitor(session, monitor)
            else:
                renumber_monitor(session, monitor, undo.cut, labelled)
        if self._definition != undo.stored.definition:
            before = undo.stored.definition.model_dump(mode="json")
            session.add(DefinitionChange(set_id=undo.stored.id, by=self._actor.name, before=before))
        rounds = [round_.info.id for round_ in self._rounds]
        take_out(session, undo, self._definition, self._verdicts, rounds)

    def _holdout_record(self) -> list[HoldoutUndo]:
        if not (self._ends_tries or self._tune_studied.any()):
            return []
        seen = removals.seen_items(self._workspace, self._pool, self._tune_studied)
        if not self._ends_tries:
            seen.held = {}
        set_id, by, ends = self.undo.stored.id, self._actor.name, self._ends_tries
        return [HoldoutUndo(set_id=set_id, by=by, ends_tries=ends, seen=seen.model_dump())]

    def _earlier_definition(
        self, session: Session, emptied: list[str]
    ) -> tuple[SetDefinition, list[str]]:
        undo = self.undo
        if undo.empties_set:
            return undo.stored.definition, []
        versions = {key: row.version for key, row in undo.versions.items()}
        staying = [version for key, version in versions.items() if key not in emptied]
        since = [
            version
            for key, version in versions.items()
            if key not in emptied and version.used and version.used > undo.changes.published
        ]
        infos = [round_.info for round_ in self._rounds_staying]
        referrals = session.exec(select(ReferralRow).filter_by(set_id=undo.stored.id)).all()
        criteria = {version.criterion for version in staying} | undo.criteria_labelled(session)
        criteria |= {name for info in infos for name in info.criteria}
        judges = {it.judge for it in staying} | {info.judge or "" for info in infos}
        judges |= {judge for judge, goes in self._monitors.items() if not goes}
        uses = Uses(
            staying={
                "criteria": criteria | {row.criterion for row in referrals},
                "judges": judges | {row.version["judge"] for row in referrals},
            },
            since={
                "criteria": {it.criterion for it in since}
                | undo.criteria_labelled(session, since=True),
                "judges": {version.judge for version in since},
            },
            emptied={versions[key].judge for key in emptied},
        )
        return earlier_definition(undo, uses)

    @property
    def _rounds_staying(self) -> list[Round]:
        going = {round_.info.id for round_ in self._rounds}
        return [round_ for round_ in self._pool.rounds if round_.info.id not in going]

    def _holdout_after(self, lineage: Lineage) -> Mask:
        """The items that will be held out, by today's positions."""
        cut, pool = self.undo.cut, self._pool
        remains = ~cut.holds(np.arange(pool.size))
        if cut.stop == pool.size or not cut.size:  # no item takes the split of a later one
            return np.asarray(pool.holdout & remains)
        rest = replace(
            lineage, **{it: cut.column(getattr(lineage, it)) for it in Lineage.__slots__}
        )
        split_key = pool.split_key.copy()
        split_key[remains] = rest.keys(by_input=pool.definition.family_by_input)[1]
        held = in_holdout(split_key, pool.definition.holdout) & remains
        for drawn in (it.drawn for it in self._rounds_staying if it.info.retired):
            held &= ~np.isin(split_key, split_key[drawn[remains[drawn]]])
        return np.asarray(held)

    @cached_property
    def _moved(self) -> Mask:
        remains = ~self.undo.cut.holds(np.arange(self._pool.size))
        return np.asarray(remains & (self._held_after != self._pool.holdout))

    @cached_property
    def _leaving(self) -> dict[str, Mask]:
        """By criterion, the held-out items that will not be held out with a label."""
        leaving = {}
        for name, positions in self._staying.items():
            leaving[name] = labelled_holdout(self._pool, name)
            leaving[name][positions[self._held_after[positions]]] = False
        return leaving

    @cached_property
    def _tune_studied(self) -> Mask:
        """The labelled tune items that may come back held out, after a judge could be fitted."""
        pool = self._pool
        labelled = np.any([it.reference != MISSING for it in pool.labels.values()], axis=0)
        leaves_tune = self.undo.cut.holds(np.arange(pool.size)) | self._moved
        return np.asarray(labelled & ~pool.holdout & leaves_tune & self._studied)

    @cached_property
    def _ends_tries(self) -> bool:
        """Whether it takes evidence that has been seen, and not just unlabelled traffic."""
        undo = self.undo
        if not undo.row.seen:
            return False
        adds_to_earlier = undo.row.added.keys() - {"items", "definitions", "history"}
        named = undo.named_items if adds_to_earlier else undo.named_items[:0]
        labelled = (labelled_holdout(self._pool, name) for name in self._pool.labels)
        return any(map(np.any, self._leaving.values())) or any(it[named].any() for it in labelled)


def _shares(counts: Mapping[str, int]) -> str:
    return joined(f"{count:,} by {name}" for name, count in counts.items())
