"""Hand the work that the tables call for to the durable engine, for as long as a process lives."""

import logging
import threading
import time
from typing import TYPE_CHECKING

from sqlalchemy import exists, or_, select

from judgeops.store.tables.drift import MonitorRow
from judgeops.store.tables.jobs import JudgeRunRow
from judgeops.workspace import Workspace

if TYPE_CHECKING:
    from judgeops.jobs.durable import Durable

_POLL_SECONDS, _SWEEP_SECONDS = 1, 5
_IN_USE = select(or_(exists(select(MonitorRow.id)), exists(select(JudgeRunRow.id))))  # type: ignore[call-overload]

_log = logging.getLogger(__name__)


class Engine:
    """Until there is a monitor or a judge run, it loads nothing and costs a query a second."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._stopping, self._stopped = threading.Event(), threading.Event()
        self._durable: Durable | None = None
        self._swept = float("-inf")

    def run(self) -> None:
        """Until `stop`. A fault, such as a database that is down, is logged once and outlasted."""
        fault = None
        try:
            while not self._stopping.is_set():
                try:
                    self._relay()
                    fault = None
                except Exception as error:
                    if fault != (fault := type(error)):
                        _log.warning("Background jobs are held up, and will be retried: %r", error)
                self._stopping.wait(_SWEEP_SECONDS if fault else _POLL_SECONDS)
        finally:
            self._stopping.set()
            if self._durable:
                self._durable.stop()
            self._stopped.set()

    def stop(self) -> None:
        self._stopping.set()
        self._stopped.wait(30)

    def _relay(self) -> None:
        if (durable := self._durable or self._launched()) is None:
            return
        from judgeops.jobs.work import current_work

        with self._workspace.db.read() as session:
            work = current_work(session)
        durable.keep_schedules(work.schedules)
        for job in work.jobs:
            durable.enqueue(job)
        if time.monotonic() >= self._swept + _SWEEP_SECONDS:
            durable.sweep()
            self._swept = time.monotonic()

    def _launched(self) -> "Durable | None":
        with self._workspace.db.read() as session:
            if not session.connection().scalar(_IN_USE):
                return None
        from judgeops.jobs.durable import Durable

        durable = Durable(self._workspace, self._stopping)
        try:
            durable.launch()
        except BaseException:
            durable.stop()
            raise
        self._durable = durable
        return durable


def start_in_background(workspace: Workspace) -> Engine:
    engine = Engine(workspace)
    threading.Thread(target=engine.run, name="jobs", daemon=True).start()
    return engine
