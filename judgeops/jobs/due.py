"""What is due, and doing it once.

There is no stored queue. A job is due for as long as the tables say so, and saving its result ends
that. So a job that was missed during downtime, or whose worker was killed, is simply still due.
Every job is safe to repeat, and checks and recalibrations count their own attempts.
"""

from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

from sqlmodel import Session, col, select

from judgeops.alerts.outbox import CHANNEL_LOCK, deliver, due_channels
from judgeops.curation.purging import PURGE_LOCK, due_purges, purge
from judgeops.drift.check import run_scheduled_check
from judgeops.drift.recalibration import continue_incident, set_stamp
from judgeops.drift.stored_monitor import MONITOR_LOCK
from judgeops.errors import UnavailableError
from judgeops.jobs.judge_runs import perform_judge_run, unfinished_runs
from judgeops.jobs.open_rounds import look_at_set, sets_to_look_at
from judgeops.model.identity import now
from judgeops.store.tables.drift import IncidentRow, MonitorRow
from judgeops.workspace import Workspace

_LOCK_SECONDS = 2
"""A monitor's check and recalibration share a lock. If neither waited, one that is due at every
poll, as while labels keep arriving, could take the lock first every time."""


class Job(NamedTuple):
    """`subject` is a channel's name, or the id of a monitor, a judge run or a set."""

    kind: str
    subject: str


class JobKind(NamedTuple):
    """`run` is called while the lock `(lock, subject)` is held. Commands take the same locks."""

    due: Callable[[Session], list[str]]
    lock: str
    run: Callable[[Workspace, str], None]


def _due_monitors(session: Session) -> list[str]:
    query = select(MonitorRow.id).where(~col(MonitorRow.paused), MonitorRow.due <= now())
    return list(session.exec(query.order_by(col(MonitorRow.due))))


def _resumable_incidents(session: Session) -> list[str]:
    """The monitors whose open incident is to be retried now, or waits on a set that has changed."""
    query = (
        select(MonitorRow.id, MonitorRow.set_id, IncidentRow.resume, IncidentRow.stamp)
        .join(IncidentRow)
        .where(col(IncidentRow.ended).is_(None), ~col(MonitorRow.paused))
    )
    return [
        monitor_id
        for monitor_id, set_id, resume, stamp in session.exec(query).all()
        if (resume and resume <= now()) or (stamp and stamp != set_stamp(session, set_id))
    ]


JOBS = {
    "deliver": JobKind(due_channels, CHANNEL_LOCK, deliver),
    "recalibrate": JobKind(_resumable_incidents, MONITOR_LOCK, continue_incident),
    "check": JobKind(_due_monitors, MONITOR_LOCK, run_scheduled_check),
    "judge-run": JobKind(unfinished_runs, "queued-judge-run", perform_judge_run),
    "purge": JobKind(due_purges, PURGE_LOCK, purge),
    "stop-round": JobKind(sets_to_look_at, "open-rounds", look_at_set),
}


def due_jobs(workspace: Workspace) -> list[Job]:
    with workspace.db.read() as session:
        return [Job(name, subject) for name, kind in JOBS.items() for subject in kind.due(session)]


def perform(workspace: Workspace, job: Job) -> None:
    """Do the job, unless another process is doing it or has just done it."""
    kind = JOBS[job.kind]
    lock = workspace.db.exclusive(
        kind.lock, job.subject, doing="doing this job", wait=_LOCK_SECONDS
    )
    with ExitStack() as held:
        try:
            held.enter_context(lock)
        except UnavailableError:
            return
        with workspace.db.read() as session:
            still_due = job.subject in kind.due(session)
        if still_due:
            kind.run(workspace, job.subject)
