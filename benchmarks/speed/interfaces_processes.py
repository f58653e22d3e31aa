"""The commands that run until they are stopped, each timed as a process to its first result."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from urllib.request import urlopen

from benchmarks.speed.interfaces_inputs import SET
from benchmarks.speed.interfaces_timings import Timings
from judgeops.access import OPERATOR
from judgeops.jobs.judge_runs import enqueue_judge_run, judge_runs
from judgeops.workspace import Workspace

_PATIENCE_SECONDS = 120
Process = subprocess.Popen[str]


def time_processes(timings: Timings, workspace: Workspace) -> None:
    """`worker` finishes a queued judge run, and the others answer a request."""
    enqueue_judge_run(workspace, OPERATOR, SET, "live", {"max_calls": 40})
    _time(timings, "worker", lambda worker: _await_run(worker, workspace))
    _time(timings, "serve --port 0", lambda server: _visit(server, "Serving on "))
    _time(timings, "demo --no-browser", lambda server: _visit(server, "Label items"))


def _time(timings: Timings, name: str, result: Callable[[Process], None]) -> None:
    command = [sys.executable, "-m", "judgeops", *name.split()]
    with ExitStack() as stack:

        def start() -> None:
            process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            stack.enter_context(process)
            stack.callback(process.terminate)
            result(process)

        timings.call(f"judgeops {name}", start)


def _await_run(worker: Process, workspace: Workspace) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while (run := judge_runs(workspace, OPERATOR, SET)[0]).state != "done":
        if run.state == "failed" or worker.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"The worker left the judge run {run.state}: {run.error}")
        time.sleep(0.05)


def _visit(server: Process, announcement: str) -> None:
    """Open the address that ends the announcement's line."""
    line = next(line for line in server.stdout or () if line.startswith(announcement))
    urlopen(line.split()[-1], timeout=_PATIENCE_SECONDS).close()
