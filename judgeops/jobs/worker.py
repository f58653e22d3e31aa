"""The worker: once a second, ask what is due and give it to a few threads."""

import logging
import threading
from queue import SimpleQueue
from typing import TYPE_CHECKING

from sqlmodel import select

from judgeops.store.rounds import round_infos
from judgeops.store.tables.drift import MonitorRow
from judgeops.store.tables.erasure import PurgeRow
from judgeops.store.tables.judges import JudgeRunRow
from judgeops.store.tables.labelling import HAS_SEATS, QueueRow
from judgeops.workspace import Workspace

if TYPE_CHECKING:
    from judgeops.jobs.due import Job

_POLL_SECONDS, _RETRY_SECONDS = 1, 5
_THREADS_PER_KIND = 4
"""Each kind of job has its own threads, so that long judge runs never hold an alert back."""

_log = logging.getLogger(__name__)


class Worker:
    """Any number may share a database. A job under way when its process ends stays due."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._stopping = threading.Event()
        self._queues: dict[str, SimpleQueue[Job]] = {}
        self._unfinished: set[Job] = set()

    def run(self) -> None:
        """Poll until `stop`. A lasting fault, such as a database that is down, is logged once."""
        fault = None
        try:
            while not self._stopping.is_set():
                try:
                    self._poll()
                    fault = None
                except Exception as error:
                    if type(error) is not fault:
                        _log.warning("Cannot look for background jobs, and will retry: %r", error)
                    fault = type(error)
                self._stopping.wait(_RETRY_SECONDS if fault else _POLL_SECONDS)
        finally:
            self.stop()

    def stop(self) -> None:
        """Start no more jobs."""
        self._stopping.set()

    def _poll(self) -> None:
        if not self._queues and not self._may_have_jobs():
            return  # so a server with nothing to watch never loads the jobs' modules
        from judgeops.jobs.due import due_jobs

        for job in due_jobs(self._workspace):
            if job not in self._unfinished:
                queue = self._queue_for(job.kind)
                self._unfinished.add(job)
                queue.put(job)

    def _may_have_jobs(self) -> bool:
        with self._workspace.db.read() as session:
            tables = (MonitorRow, JudgeRunRow, PurgeRow)
            if any(session.exec(select(table.id).limit(1)).first() for table in tables):
                return True
            with_work = session.exec(select(QueueRow.set_id).where(HAS_SEATS).distinct()).all()
            rounds = (info for set_id in with_work for info in round_infos(session, set_id))
            return any(info.aim == "decision" for info in rounds)

    def _queue_for(self, kind: str) -> "SimpleQueue[Job]":
        """Its threads are daemons, unlike a ThreadPoolExecutor's, so no job delays the exit."""
        if kind not in self._queues:
            queue = self._queues[kind] = SimpleQueue()
            for _ in range(_THREADS_PER_KIND):
                threading.Thread(target=self._work, args=(queue,), name=kind, daemon=True).start()
        return self._queues[kind]

    def _work(self, queue: "SimpleQueue[Job]") -> None:
        from judgeops.jobs.due import perform

        while True:
            job = queue.get()
            if self._stopping.is_set():
                return
            try:
                perform(self._workspace, job)
            except Exception as error:
                _log.warning("A %s job failed, and will be retried: %r", job.kind, error)
                self._stopping.wait(_RETRY_SECONDS)
            self._unfinished.remove(job)


def start_in_background(workspace: Workspace) -> Worker:
    worker = Worker(workspace)
    threading.Thread(target=worker.run, name="jobs", daemon=True).start()
    return worker
