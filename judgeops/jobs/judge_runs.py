"""Queued judge runs, which a worker performs and which survive a restart."""

import logging
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from sqlmodel import Session, col, select

from judgeops.access import ROLES, Actor
from judgeops.errors import JudgeopsError, UnavailableError
from judgeops.judges.calls import JudgeStopped
from judgeops.judges.run import JudgeRun, RunRequest, run_judge
from judgeops.probes.probe import probe_set
from judgeops.probes.results import ProbeReport, ProbeRequest
from judgeops.results import Result
from judgeops.sets.opening import stored_set
from judgeops.store.sets import get_set
from judgeops.store.tables.judges import JudgeRunRow
from judgeops.validation import validated
from judgeops.workspace import Workspace

_UNFINISHED = col(JudgeRunRow.state).in_(["queued", "running"])
_LATEST = 20


class JudgeRunJob(Result):
    id: str
    judge: str
    by: str
    state: Literal["queued", "running", "done", "failed"]
    requested: datetime
    result: dict[str, Any] | None
    error: str | None


def enqueue_judge_run(
    workspace: Workspace, actor: Actor, set_name: str, judge: str, options: Mapping[str, Any]
) -> str:
    """`options` are those of `_perform`, checked now by a dry run. Asking again for a run
    that has not finished returns its id."""
    actor.require("developer", "run a judge")
    stored = stored_set(workspace, set_name)
    judge = stored.definition.judge_name(judge)
    _perform(workspace, actor, set_name, judge, {**options, "dry_run": True})
    columns: dict[str, Any] = {"set_id": stored.id, "judge": judge, "by": actor.name}
    row = JudgeRunRow(**columns, role=actor.role, options=dict(options))
    with workspace.db.write() as session:
        for earlier in session.exec(select(JudgeRunRow).filter_by(**columns).where(_UNFINISHED)):
            if earlier.options == row.options:
                return earlier.id
        session.add(row)
    return row.id


def judge_runs(
    workspace: Workspace, actor: Actor, set_name: str, judge: str | None = None
) -> list[JudgeRunJob]:
    """The latest runs, newest first. A lead's run may quote the holdout in its result, so a
    developer sees only developers' runs."""
    actor.require("developer", "see judge runs")
    stored = stored_set(workspace, set_name)
    query = select(JudgeRunRow).filter_by(set_id=stored.id)
    query = query.where(col(JudgeRunRow.role).in_([role for role in ROLES if actor.has(role)]))
    if judge is not None:
        query = query.filter_by(judge=stored.definition.judge_name(judge))
    with workspace.db.read() as session:
        rows = session.exec(query.order_by(col(JudgeRunRow.requested).desc()).limit(_LATEST)).all()
    return [JudgeRunJob(**row.model_dump(include=set(JudgeRunJob.model_fields))) for row in rows]


def unfinished_runs(session: Session) -> list[str]:
    """The id of each judge's oldest unfinished run, since a judge does one run at a time."""
    query = select(JudgeRunRow).where(_UNFINISHED).order_by(col(JudgeRunRow.requested).desc())
    return list({(row.set_id, row.judge): row.id for row in session.exec(query)}.values())


def perform_judge_run(workspace: Workspace, job_id: str) -> None:
    """Safe to repeat, since items that already have a verdict cost no call."""
    with workspace.db.write() as session:
        row = session.get_one(JudgeRunRow, job_id)
        if row.state not in ("queued", "running"):
            return
        row.state, name = "running", get_set(session, row.set_id).name
    try:
        actor = Actor(row.by, next(role for role in ROLES if role == row.role))
        outcome = _perform(workspace, actor, name, row.judge, row.options)
        row.result, row.state = outcome.to_dict(), "done"
        if outcome.failure:
            row.state, row.error = "failed", outcome.finding
    except JudgeopsError as error:
        if isinstance(error, UnavailableError) and not isinstance(error, JudgeStopped):
            raise  # the database is down or the judge is busy, so the worker tries again
        row.state, row.error = "failed", str(error)
    except Exception as error:  # otherwise it would be retried, and paid for, for ever
        logging.getLogger(__name__).exception("The judge run %s crashed", job_id)
        crash = f"The run crashed with {type(error).__name__}. The server's log has the details."
        row.state, row.error = "failed", crash
    with workspace.db.write() as session:
        session.add(row)


def _perform(
    workspace: Workspace, actor: Actor, name: str, judge: str, options: Mapping[str, Any]
) -> JudgeRun | ProbeReport:
    """Do what a job's options say: a `RunRequest`, or a `ProbeRequest` with `"job": "probe"`."""
    fields = dict(options)
    if fields.pop("job", "run") == "probe":
        return probe_set(workspace, actor, name, judge, validated(ProbeRequest, fields, ""))
    return run_judge(workspace, actor, name, judge, **dict(validated(RunRequest, fields, "")))
