"""DBOS, which fires the schedules, shares jobs among workers, retries them and resumes them.

Its own tables hold only kinds and ids, and may be lost: the work is found again in ours.
"""

import logging
import threading
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from dbos import DBOS, SetEnqueueOptions

from judgeops.errors import UnavailableError
from judgeops.jobs.work import JOBS, Job, Schedule
from judgeops.model.identity import new_id, now
from judgeops.workspace import Workspace

_AT_ONCE = 4
"""Each kind of job has its own queue, so that a long judge run never holds an alert back."""
_KEPT = timedelta(days=1)
_BRIEFLY: dict[str, Any] = {"load_input": False, "load_output": False}


class Durable:
    """One per process. A worker holds a lock for as long as it lives, which shows the others
    whose jobs to take over."""

    running: "Durable"

    def __init__(self, workspace: Workspace, stopping: threading.Event) -> None:
        self.workspace, self.stopping = workspace, stopping
        self._id, self._alive = new_id(), ExitStack()
        self._schedules: dict[str, Schedule] | None = None

    def launch(self) -> None:
        url = self.workspace.db.url
        turn: AbstractContextManager[None] = nullcontext()  # DBOS has its own on PostgreSQL
        if self.workspace.db.is_sqlite:
            turn = self.workspace.db.exclusive("job-engine", doing="starting the job engine")
            url = url.set(database=str(Path(str(url.database)).with_suffix(".jobs.db")))
        Durable.running = self
        DBOS(
            config={
                "name": "judgeops",
                "system_database_url": url.render_as_string(hide_password=False),
                "application_version": "1",
                "executor_id": self._id,
                "log_level": "ERROR",
                "sys_db_pool_size": 8,
                "use_listen_notify": False,
                "scheduler_polling_interval_sec": 2,
            }
        )
        with turn:
            DBOS.launch()
            self._show_alive()
            for kind in JOBS:
                DBOS.register_queue(kind, worker_concurrency=_AT_ONCE)

    def stop(self) -> None:
        """Jobs under way are dropped as in a crash, for the next worker to resume."""
        logging.getLogger("dbos").disabled = True
        DBOS.destroy()
        with suppress(UnavailableError):
            self._alive.close()

    def keep_schedules(self, wanted: dict[str, Schedule]) -> None:
        if wanted == self._schedules:
            return
        for known in DBOS.list_schedules():
            if known["schedule_name"] not in wanted:
                DBOS.delete_schedule(known["schedule_name"])
        DBOS.apply_schedules(
            [
                {
                    "schedule_name": monitor_id,
                    "workflow_fn": _tick,
                    "schedule": schedule.cron,
                    "cron_timezone": schedule.timezone,
                    "context": monitor_id,
                }
                for monitor_id, schedule in wanted.items()
            ]
        )
        self._schedules = wanted

    def enqueue(self, job: Job) -> None:
        _enqueue(job)

    def sweep(self) -> None:
        """Resume the jobs of workers that have died, and forget finished ones."""
        self._show_alive()
        pending = DBOS.list_workflows(status="PENDING", **_BRIEFLY)
        for worker in {each.executor_id for each in pending if each.executor_id} - {self._id}:
            with suppress(UnavailableError), self._lock_of(worker):
                DBOS.recover_workflows([worker])
        old = DBOS.list_workflows(
            status=["SUCCESS", "ERROR"], end_time=(now() - _KEPT).isoformat(), limit=500, **_BRIEFLY
        )
        if old:
            DBOS.delete_workflows([each.workflow_id for each in old])

    def _show_alive(self) -> None:
        """This succeeds again only if the lock was lost, as when PostgreSQL restarts."""
        with suppress(UnavailableError):
            self._alive.enter_context(self._lock_of(self._id))

    def _lock_of(self, worker: str) -> AbstractContextManager[None]:
        return self.workspace.db.exclusive(
            "worker", str(worker), doing=f"running as worker {worker}", wait=0
        )


def _enqueue(job: Job) -> None:
    """A job that is already queued or under way is not added again."""
    key = f"{job.kind} {job.subject}"
    with SetEnqueueOptions(deduplication_id=key, duplication_policy="return-existing"):
        DBOS.enqueue_workflow(job.kind, _job, job.kind, job.subject)


@DBOS.workflow(name="tick")
def _tick(_: datetime, monitor_id: Any) -> None:
    _enqueue(Job("check", monitor_id))


@DBOS.workflow(name="job", max_recovery_attempts=None)
def _job(kind: str, subject: str) -> None:
    _perform(kind, subject)


@DBOS.step(retries_allowed=True, max_attempts=20, max_interval_seconds=10, durable_retries=True)
def _perform(kind: str, subject: str) -> None:
    """The work has a daemon thread, since Python waits at exit for those of DBOS."""
    engine = Durable.running
    outcome: Future[None] = Future()

    def work() -> None:
        try:
            JOBS[kind](engine.workspace, subject)
            outcome.set_result(None)
        except Exception as error:
            logging.getLogger(__name__).warning("A %s job failed: %r", kind, error)
            outcome.set_exception(UnavailableError(type(error).__name__))

    threading.Thread(target=work, daemon=True).start()
    while not wait([outcome], timeout=0.2).done:
        if engine.stopping.is_set():
            return
    outcome.result()
