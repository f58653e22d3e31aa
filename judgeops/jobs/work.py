"""The work that the tables call for. Each job reads its own state, and is harmless to repeat."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from sqlmodel import Session, col, select

from judgeops.alerts.outbox import deliver_due, due_channels
from judgeops.drift.check import check_if_due, continue_incident
from judgeops.drift.recalibration.steps import set_stamp
from judgeops.jobs.judge_runs import perform_judge_run, unfinished_runs
from judgeops.model.identity import now
from judgeops.store.tables.drift import IncidentRow, MonitorRow
from judgeops.workspace import Workspace

JOBS: dict[str, Callable[[Workspace, str], None]] = {
    "check": check_if_due,
    "recalibrate": continue_incident,
    "deliver": deliver_due,
    "judge-run": perform_judge_run,
}

_MISSED = timedelta(seconds=3)
"""A check that has been due for this long has no tick of its schedule coming for it."""


class Job(NamedTuple):
    kind: str
    subject: str


class Schedule(NamedTuple):
    cron: str
    timezone: str


@dataclass(frozen=True)
class DueWork:
    """`schedules` are by monitor id."""

    schedules: dict[str, Schedule]
    jobs: list[Job]


def current_work(session: Session) -> DueWork:
    active = select(MonitorRow.id, MonitorRow.options, MonitorRow.due).filter_by(paused=False)
    monitors = session.exec(active).all()
    return DueWork(
        {key: Schedule(options["schedule"], options["timezone"]) for key, options, _ in monitors},
        [
            *(Job("deliver", channel) for channel in due_channels(session)),
            *(Job("check", key) for key, _, due in monitors if due + _MISSED <= now()),
            *(Job("recalibrate", key) for key in _ready_incidents(session)),
            *(Job("judge-run", key) for key in unfinished_runs(session)),
        ],
    )


def _ready_incidents(session: Session) -> list[str]:
    query = (
        select(MonitorRow.id, MonitorRow.set_id, IncidentRow.resume, IncidentRow.stamp)
        .join(IncidentRow)
        .where(col(IncidentRow.ended).is_(None), ~col(MonitorRow.paused))
    )
    return [
        key
        for key, set_id, resume, stamp in session.exec(query).all()
        if (resume and resume <= now()) or (stamp and stamp != set_stamp(session, set_id))
    ]
