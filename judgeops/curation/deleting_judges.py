"""Delete a judge. Its tries still count, and no other judge's figure changes."""

from functools import partial

from sqlalchemy import delete, update
from sqlmodel import Session, col, select

from judgeops.access import Actor
from judgeops.calibration.sampling_design import guiding_verdicts_of
from judgeops.calibration.wording import counted
from judgeops.curation.changes import Log, Proposal, make_change
from judgeops.curation.idle_judges import idle, with_dependants
from judgeops.curation.monitor_positions import delete_monitor
from judgeops.curation.purging import purged, request_purge
from judgeops.curation.results import Change, ChangeRequest
from judgeops.errors import InputError, listed, quoted
from judgeops.holdout.ledger import holdout_lock, read_ledger
from judgeops.holdout.removals import record_of_judge
from judgeops.model.deleted_judges import packed_codes
from judgeops.model.pool import Pool
from judgeops.sets.importing import configuration_key
from judgeops.sets.mappings import forget_judge
from judgeops.sets.opening import open_pool, stored_set
from judgeops.store.holdout import standing_certificates
from judgeops.store.pools import SNAPSHOTS, verdicts_key
from judgeops.store.sets import StoredSet, redefine
from judgeops.store.staging.area import StagingArea
from judgeops.store.tables.base import table
from judgeops.store.tables.changes import DeletedJudgeRow
from judgeops.store.tables.drift import ExportedIncidentRow, MonitorRow
from judgeops.store.tables.holdout import CertificateRow, HoldoutUndo
from judgeops.store.tables.judges import GradeRow, JudgeRunRow, ProbeRow
from judgeops.store.tables.labelling import ReferralRow
from judgeops.store.tables.sets import DefinitionChange, RoundRow
from judgeops.store.verdicts import VERSIONS, stored_versions
from judgeops.workspace import Workspace


def delete_judge(
    workspace: Workspace, actor: Actor, name: str, judge: str, request: ChangeRequest
) -> Change:
    def propose() -> Proposal:
        stored, pool = stored_set(workspace, name), open_pool(workspace, name)
        chosen = stored.definition.judge_name(judge)
        if made := [other for other in with_dependants(stored, chosen) if other != chosen]:
            raise InputError(
                f"{quoted(chosen)} is a member of {listed(made)}. Delete those judges first."
            )
        summary = f"Delete the judge {quoted(chosen)} from the set {quoted(name)}."
        effects = _effects(workspace, actor, stored, pool, chosen)
        return Proposal(summary, effects, partial(_delete, workspace, actor, stored, pool, chosen))

    return purged(workspace, make_change(workspace, actor, "delete", name, propose, request))


def _effects(
    workspace: Workspace, actor: Actor, stored: StoredSet, pool: Pool, judge: str
) -> list[str]:
    versions = [version for version in pool.stored_versions if version.judge == judge]
    with workspace.db.read() as session:
        certified = standing_certificates(session, stored.id, judge)
        monitored, referrals = _monitors(session, stored, judge), _referrals(session, stored, judge)
    entries = read_ledger(workspace, actor, stored.name).entries
    tries = sum(entry.counts and entry.judge == judge for entry in entries)
    verdicts = counted(sum(version.verdicts for version in versions), "verdict")
    effects = [
        f"Its settings and {verdicts} are deleted for good, with its probes and gradings.",
        certified and "Its certificate ends.",
        monitored and "Its drift monitor is deleted, with its incidents and unsent alerts.",
        referrals and "Raters no longer get the outputs that it referred to them.",
        tries and f"Its {counted(tries, 'try', 'tries')} of the holdout will still count.",
        "Every label stays, and the other judges' figures do not change.",
    ]
    return [effect for effect in effects if isinstance(effect, str)]


def _delete(
    workspace: Workspace, actor: Actor, stored: StoredSet, pool: Pool, judge: str, log: Log
) -> None:
    """One short transaction unpublishes the verdicts, which are then deleted in batches."""
    before = stored.definition
    remaining = {
        field: {name: value for name, value in getattr(before, field).items() if name != judge}
        for field in ("judges", "former_names")
    }
    definition, kept = before.model_copy(update=remaining), _kept(stored, pool, judge)
    with idle(workspace, stored, [judge]), holdout_lock(workspace, pool):
        seen = record_of_judge(workspace, open_pool(workspace, stored.name), judge)
        area = StagingArea(workspace.db, stored, before)
        with area.transaction() as session:
            if seen:
                by, record = actor.name, seen.model_dump()
                session.add(HoldoutUndo(set_id=stored.id, by=by, ends_tries=False, seen=record))
            _delete_rows(session, stored, pool, judge)
            forget_judge(session, stored, judge)
            dumped = before.model_dump(mode="json")
            session.add_all(
                [kept, DefinitionChange(set_id=stored.id, by=actor.name, before=dumped)]
            )
            redefine(session, stored.id, definition)
            log(session)
        area.discard()
        with workspace.db.write() as session:
            request_purge(session)


def _kept(stored: StoredSet, pool: Pool, judge: str) -> DeletedJudgeRow:
    spec = stored.definition.judges[judge]
    keys = {configuration_key(spec, it) for it in pool.stored_versions if it.judge == judge}
    return DeletedJudgeRow(
        set_id=stored.id,
        judge=stored.definition.first_name(judge),
        role=spec.role,
        configurations=sorted(filter(None, keys)),
        verdicts={
            criterion: list(map(packed_codes, guiding_verdicts_of(pool, judge, criterion)))
            for criterion in stored.definition.criteria
        },
    )


def _delete_rows(session: Session, stored: StoredSet, pool: Pool, judge: str) -> None:
    execute, in_set = session.connection().execute, {"set_id": stored.id}
    for monitor in _monitors(session, stored, judge):
        delete_monitor(session, monitor)
    for of_judge in (ExportedIncidentRow, CertificateRow, ProbeRow, JudgeRunRow):
        execute(delete(table(of_judge)).filter_by(**in_set, judge=judge))
    for referral in _referrals(session, stored, judge):
        session.delete(referral)
    ids = [version.id for version in pool.versions if version.judge == judge]
    execute(delete(GradeRow).filter_by(**in_set).where(col(GradeRow.version_id).in_(ids)))
    for entry in stored_versions(session, stored.id).values():
        if entry.version.judge == judge:
            execute(update(VERSIONS).filter_by(id=entry.key).values(verdict_count=0))
            execute(delete(SNAPSHOTS).filter_by(**in_set, key=verdicts_key(entry)))
    for round_ in session.exec(select(RoundRow).filter_by(**in_set).with_for_update()):
        if round_.info["judge"] == judge:
            round_.info = round_.info | {"judge": None}


def _monitors(session: Session, stored: StoredSet, judge: str) -> list[MonitorRow]:
    return list(session.exec(select(MonitorRow).filter_by(set_id=stored.id, judge=judge)))


def _referrals(session: Session, stored: StoredSet, judge: str) -> list[ReferralRow]:
    rows = session.exec(select(ReferralRow).filter_by(set_id=stored.id))
    return [row for row in rows if row.version["judge"] == judge]
