"""A library call leaves its caller's process as it was. Only the command line tunes its own."""

import gc
import logging
import re
import subprocess
import sys
import tracemalloc
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

import judgeops
from judgeops.deadlines import Connection
from tests.support.calibration import rows
from tests.support.judge_server import JudgeServer, Raw

CALLS = """
import gc, logging, os, signal, sys, threading
import numpy, scipy.linalg, threadpoolctl

def state():
    return (
        gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), sys.getswitchinterval(),
        dict(os.environ), [signal.getsignal(number) for number in signal.valid_signals()],
        threading.enumerate(), [pool["num_threads"] for pool in threadpoolctl.threadpool_info()],
        logging.root.level, list(logging.root.handlers),
    )

before = state()
gc.set_threshold = gc.disable = gc.collect = None  # even a change that is undone fails
import judgeops
from judgeops.access import OPERATOR
from judgeops.sets.importing import import_contents
from judgeops.workspace import Workspace
from tests.support.sets import contents

for name in judgeops.__all__:
    getattr(judgeops, name)
judgeops.calibrate(ROWS, human="human", judge="judge")
judgeops.check(ROWS, human="human", judge="judge")
with Workspace() as workspace:
    import_contents(workspace, OPERATOR, contents())
judgeops.calibrate("tickets")
assert state() == before
"""
PROCESS_WIDE = re.compile(
    r"^\s*(import|from) (gc|signal|threadpoolctl)\b|setswitchinterval|setrecursionlimit|putenv"
    r"|os\.environ(\[[^]]*\] =|\.(update|setdefault|pop))|\.setLevel\(|basicConfig|os\.chdir",
    re.M,
)


def test_public_calls_leave_the_process_as_it_was(home):
    code = f"ROWS = {rows(20, 20)}\n{CALLS}"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1], check=True)


def test_only_the_command_line_has_process_wide_settings():
    package = Path(judgeops.__file__).parent
    library = [path for path in package.rglob("*.py") if path.parent != package / "cli"]
    assert not [path for path in library if PROCESS_WIDE.search(path.read_text())]


@pytest.mark.parametrize("delay", [0, 60], ids=["answered", "late"])
def test_a_request_is_freed_without_the_garbage_collector(delay):
    size = 1_000_000
    with JudgeServer(lambda request: Raw(200), delay=delay) as server, Connection() as connection:
        gc.disable()
        tracemalloc.start()
        try:
            for _ in range(5):
                with suppress(httpx.TimeoutException):
                    connection.post(server.url, b"{}".ljust(size), {}, seconds=0.2 if delay else 60)
            here = tracemalloc.Filter(True, __file__)
            held = sum(
                trace.size for trace in tracemalloc.take_snapshot().filter_traces([here]).traces
            )
        finally:
            tracemalloc.stop()
            gc.enable()
    assert held < 3 * size


def test_only_our_own_requests_are_kept_out_of_the_httpx_log(caplog):
    caplog.set_level(logging.INFO)
    with JudgeServer(lambda request: Raw(200)) as server, Connection() as connection:
        connection.post(f"{server.url}/secret", b"{}", {}, seconds=60)
        httpx.post(f"{server.url}/theirs", content=b"{}")
    assert "/theirs" in caplog.text
    assert "/secret" not in caplog.text
