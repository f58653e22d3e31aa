"""Rename a set or a judge. No figure changes, and no try is given back."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import update
from sqlmodel import Session, select

from judgeops.access import Actor
from judgeops.curation.changes import Log, Proposal, make_change
from judgeops.curation.idle_judges import idle, with_dependants
from judgeops.curation.results import Change, ChangeRequest
from judgeops.drift.canary import Baseline
from judgeops.errors import InputError, quoted
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import fold
from judgeops.model.judge_names import Rename, renamed_judges, renamed_version
from judgeops.model.versions import JudgeVersion
from judgeops.sets.opening import open_pool, stored_set
from judgeops.store.erasure.deleted_sets import History, Inheritance, delete_rows, inherited_rows
from judgeops.store.sets import SETS, StoredSet, add_history, find_set, read_history, redefine
from judgeops.store.staging.area import StagingArea
from judgeops.store.tables import all_tables
from judgeops.store.tables.base import table
from judgeops.store.tables.changes import ChangeRow, DeletedJudgeRow
from judgeops.store.tables.drift import BaselineRow, MonitorRow
from judgeops.store.tables.holdout import HoldoutLook
from judgeops.store.tables.labelling import ReferralRow, ReviewRow
from judgeops.store.tables.sets import DefinitionChange, RoundRow, VersionRow
from judgeops.workspace import Workspace


def rename_set(
    workspace: Workspace, actor: Actor, name: str, new: str, request: ChangeRequest
) -> Change:
    def propose() -> Proposal:
        stored = stored_set(workspace, name)
        _require_free(workspace, new)
        effects = [
            "Its items, labels, verdicts, tries, certificates and monitors stay as they are.",
            f"Commands, scripts and links that name {quoted(name)} must name {quoted(new)}. An "
            "import under the old name makes another set.",
        ]
        if _adds_tries(workspace, stored, left := _left_under(workspace, stored, new)):
            effects[0] = (
                f"The tries of the earlier set {quoted(new)} will count against it too, as they "
                "would after an import under that name. Its items, labels and verdicts stay."
            )
        summary = f"Rename the set {quoted(name)} to {quoted(new)}."
        return Proposal(summary, effects, partial(_rename_set, workspace, stored, new, left))

    return make_change(workspace, actor, "rename", name, propose, request)


def _require_free(workspace: Workspace, name: str) -> None:
    with workspace.db.read() as session:
        if find_set(session, name):
            raise InputError(f"There is already a set {quoted(name)}. Choose another name.")


def _left_under(workspace: Workspace, stored: StoredSet, name: str) -> History:
    """What importing the set's items under this name would take over: the ledger and tombstones of
    a set whose only import was undone, and the tries of a deleted one with the same holdout."""
    with workspace.db.read() as session:
        undone = session.connection().scalar(select(SETS.c.id).filter_by(name=name))
        ledgers = [] if undone is None else [read_history(session, undone)]
        inheritance = Inheritance(session, name)
    if inheritance:
        pool = open_pool(workspace, stored.name)
        for item in pool.items(np.arange(pool.size)):
            inheritance.see(item)
        ledgers += [source.tries for source in inheritance.sources()]
    left: History = {}
    for ledger in ledgers:
        for table_name, row in inherited_rows(ledger, stored.definition):
            left.setdefault(table_name, []).append(row)
    return left


def _adds_tries(workspace: Workspace, stored: StoredSet, left: History) -> bool:
    looks = table(HoldoutLook)
    own = {row.id for row in workspace.db.rows(select(looks.c.id).filter_by(set_id=stored.id))}
    return any(row["id"] not in own for row in left.get(looks.name, ()))


def _rename_set(workspace: Workspace, stored: StoredSet, new: str, left: History, log: Log) -> None:
    doing = f"writing to the set {new!r}"
    definition = stored.definition.model_copy(update={"name": new})
    with (
        workspace.db.exclusive("set", new, doing=doing, wait=2),
        idle(workspace, stored, definition.judges),
    ):
        _require_free(workspace, new)
        # A failed first import leaves unpublished rows under its name, which this discards.
        placeholder = StagingArea(workspace.db, None, definition)
        with placeholder.transaction() as session:
            log(session)
            session.flush()
            execute = session.connection().execute
            add_history(session, stored.id, left)
            delete_rows(session, placeholder.set.id)
            execute(update(SETS).filter_by(id=stored.id).values(name=new))
            logged = update(table(ChangeRow)).filter_by(set_name=stored.name, set_deleted=False)
            execute(logged.values(set_name=new))
            redefine(session, stored.id, definition)


def rename_judge(
    workspace: Workspace, actor: Actor, name: str, judge: str, new: str, request: ChangeRequest
) -> Change:
    def propose() -> Proposal:
        stored = stored_set(workspace, name)
        old = stored.definition.judge_name(judge)
        definition = _with_new_name(stored.definition, old, new)
        effects = [
            "Its versions, verdicts, tries, certificates and monitor stay as they are.",
            f"{quoted(old)} still means this judge in files, runs and commands, so no other judge "
            "can take that name.",
        ]
        summary = f"Rename the judge {quoted(old)} of the set {quoted(name)} to {quoted(new)}."

        def apply(log: Log) -> None:
            with (
                idle(workspace, stored, with_dependants(stored, old)),
                workspace.db.write() as session,
            ):
                _rename_in_rows(session, stored.id, old, new)
                redefine(session, stored.id, definition)
                log(session)

        return Proposal(summary, effects, apply)

    return make_change(workspace, actor, "rename", name, propose, request)


def _with_new_name(definition: SetDefinition, old: str, new: str) -> SetDefinition:
    if new == old:
        raise InputError(f"The judge is called {quoted(new)} already.")
    others = {fold(name): name for name in definition.judges if name != old}
    if taken := others.get(fold(definition.current_name(new))):
        raise InputError(
            f"{quoted(new)} means the judge {quoted(taken)} in this set. Choose another name."
        )
    renamed = renamed_judges(definition, _replacing(old, new))
    names = tuple(dict.fromkeys([*definition.former_names.get(old, ()), old]))
    return renamed.model_copy(update={"former_names": renamed.former_names | {new: names}})


def _replacing(old: str, new: str) -> Rename:
    return lambda name: new if name == old else name


def _rename_in_rows(session: Session, set_id: int, old: str, new: str) -> None:
    """Past results, such as alerts and drift checks, keep the name that they were written with."""
    rename = _replacing(old, new)
    for rows in all_tables().sorted_tables:
        if {"set_id", "judge"} <= set(rows.c.keys()) and rows is not table(DeletedJudgeRow):
            statement = update(rows).filter_by(set_id=set_id, judge=old).values(judge=new)
            session.connection().execute(statement)

    def all_of(model: Any) -> list[Any]:
        return list(session.exec(select(model).filter_by(set_id=set_id).with_for_update()))

    for row in (*all_of(VersionRow), *all_of(ReferralRow)):
        version = renamed_version(JudgeVersion.model_validate(row.version), rename)
        row.version = version.model_dump(mode="json", exclude={"used"})
    for row in all_of(RoundRow):
        row.info = row.info | {"judge": rename(row.info["judge"])}
    for row in all_of(ReviewRow):
        row.design = row.design | {"judge": rename(row.design["judge"])}
    for row in all_of(DefinitionChange):  # they hold the earlier rules of combined judges
        with suppress(ValueError):
            before = renamed_judges(SetDefinition.model_validate(row.before), rename)
            row.before = before.model_dump(mode="json")
    for row in session.exec(select(BaselineRow).join(MonitorRow).filter_by(set_id=set_id)):
        baseline = Baseline.model_validate(row.baseline)
        for versions in (baseline.configured, baseline.versions):
            versions.update({key: renamed_version(it, rename) for key, it in versions.items()})
        row.baseline = baseline.model_dump(mode="json")
