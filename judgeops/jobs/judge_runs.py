"""Queued judge runs, which a worker performs and which survive a restart."""

import logging
import time
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from sqlmodel import Session, col, select

from judgeops.access import ROLES, Actor
from judgeops.errors import JudgeopsError, NotFoundError, UnavailableError, quoted
from judgeops.improving.improve import improve_judge
from judgeops.improving.results import Improvement, ImproveRequest
from judgeops.judges.calls import JudgeStopped, Progress
from judgeops.judges.endpoint_caller import HaltError
from judgeops.judges.run import run_judge
from judgeops.judges.run_request import JudgeRun, RunRequest
from judgeops.model.identity import fold
from judgeops.probes.probe import probe_set
from judgeops.probes.results import ProbeReport, ProbeRequest
from judgeops.results import Result
from judgeops.sets.opening import stored_set
from judgeops.store.sets import get_set
from judgeops.store.tables.accounts import PersonRow
from judgeops.store.tables.judges import JudgeRunRow
from judgeops.validation import validated
from judgeops.workspace import Workspace

MAX_STARTS = 3
"""A run resumes after a restart, but one that keeps killing its process must end."""
REPORT_SECONDS = 0.5
_UNDER_WAY = ("queued", "running")
_UNFINISHED = col(JudgeRunRow.state).in_(_UNDER_WAY)
_LATEST = 20
_KEPT = "The verdicts so far are kept, and another run resumes from them."
_KILLED = f"The server's process ended {MAX_STARTS} times during this run. Check its log. {_KEPT}"


class JudgeRunJob(Result):
    """While it runs, `done` of its `total` calls have been made."""

    id: str
    judge: str
    by: str
    state: Literal["queued", "running", "done", "failed", "stopped"]
    requested: datetime
    result: dict[str, Any] | None
    error: str | None
    done: int = 0
    total: int = 0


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
    return list(map(_job, rows))


def stop_run(workspace: Workspace, actor: Actor, set_name: str, job_id: str) -> JudgeRunJob:
    """Anyone who can see a run can stop it. Its worker notices with the next replies."""
    actor.require("developer", "stop a judge run")
    stored = stored_set(workspace, set_name)
    with workspace.db.write() as session:
        row = session.get(JudgeRunRow, job_id, with_for_update=True) if job_id.isalnum() else None
        if row is None or row.set_id != stored.id or not actor.has(_owner(row).role):
            raise NotFoundError(f"There is no judge run {quoted(job_id)}.")
        if row.state in _UNDER_WAY:
            row.state, row.error = "stopped", f"Stopped by {actor.name}. {_KEPT}"
        return _job(row)


def _job(row: JudgeRunRow) -> JudgeRunJob:
    return JudgeRunJob(**row.model_dump(include=set(JudgeRunJob.model_fields)))


def unfinished_runs(session: Session) -> list[str]:
    """The id of each judge's oldest unfinished run, since a judge does one run at a time."""
    query = select(JudgeRunRow).where(_UNFINISHED).order_by(col(JudgeRunRow.requested).desc())
    return list({(row.set_id, row.judge): row.id for row in session.exec(query)}.values())


def perform_judge_run(workspace: Workspace, job_id: str) -> None:
    """Safe to repeat, since items that already have a verdict cost no call."""
    with workspace.db.write() as session:
        row = session.get_one(JudgeRunRow, job_id, with_for_update=True)
        if not _may_continue(session, row):
            return
        if row.starts >= MAX_STARTS:
            row.state, row.error = "failed", _KILLED
            return
        if row.done and (cap := row.options.get("max_calls")):
            # The cap is for all starts together. At 0, an improvement would skip its prompts.
            row.options, row.done = {**row.options, "max_calls": max(cap - row.done, 1)}, 0
        row.state, row.starts, name = "running", row.starts + 1, get_set(session, row.set_id).name
    try:
        progress = _reporter(workspace, job_id)
        outcome = _perform(workspace, _owner(row), name, row.judge, row.options, progress)
        ending: dict[str, Any] = {"state": "done", "result": outcome.to_dict(), "error": None}
        if outcome.failure:
            ending |= {"state": "failed", "error": outcome.finding}
    except HaltError:
        return
    except JudgeopsError as error:
        if isinstance(error, UnavailableError) and not isinstance(error, JudgeStopped):
            _save(workspace, job_id, starts=row.starts - 1)
            raise  # the database is down or the judge is busy, so the worker tries again
        ending = {"state": "failed", "error": str(error)}
    except Exception as error:  # otherwise it would be retried, and paid for, for ever
        logging.getLogger(__name__).exception("The judge run %s crashed", job_id)
        crash = f"The run crashed with {type(error).__name__}. The server's log has the details."
        ending = {"state": "failed", "error": crash}
    _save(workspace, job_id, **ending)


def _save(workspace: Workspace, job_id: str, **columns: Any) -> None:
    with workspace.db.write() as session:
        session.get_one(JudgeRunRow, job_id).sqlmodel_update(columns)


def _owner(row: JudgeRunRow) -> Actor:
    return Actor(row.by, next(role for role in ROLES if role == row.role))


def _may_continue(session: Session, row: JudgeRunRow) -> bool:
    """A run has its owner's rights, so it stops when they lose them."""
    owner = session.get(PersonRow, fold(row.by))
    allowed = ROLES[ROLES.index(_owner(row).role) :]
    if row.state in _UNDER_WAY and owner and (owner.disabled or owner.role not in allowed):
        row.state, row.error = "stopped", f"Stopped, since {row.by} may no longer run it. {_KEPT}"
    return row.state in _UNDER_WAY


def _reporter(workspace: Workspace, job_id: str) -> Progress:
    """Stores the run's progress, and ends the run if it has been stopped."""
    due = 0.0

    def report(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() < due and done < total:
            return
        with workspace.db.write() as session:
            row = session.get_one(JudgeRunRow, job_id)
            row.done, row.total = done, max(done, total)
            may_continue = _may_continue(session, row)
        if not may_continue:
            raise HaltError
        due = time.monotonic() + REPORT_SECONDS

    return report


def _perform(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str,
    options: Mapping[str, Any],
    progress: Progress | None = None,
) -> JudgeRun | ProbeReport | Improvement:
    """Do what a job's options say: a `RunRequest`, or with `"job": "probe"` a `ProbeRequest`, or
    with `"job": "improve"` an `ImproveRequest`."""
    fields = dict(options)
    if (job := fields.pop("job", "run")) == "improve":
        if fields.pop("dry_run", False):
            fields |= {"max_calls": None, "save_as": None}
        asked = validated(ImproveRequest, fields | {"judge": judge}, "")
        return improve_judge(workspace, actor, name, asked, progress)
    if job == "probe":
        request = validated(ProbeRequest, fields, "")
        return probe_set(workspace, actor, name, judge, request, progress=progress)
    fields = dict(validated(RunRequest, fields, ""))
    return run_judge(workspace, actor, name, judge, progress=progress, **fields)
