import os
import pty
import subprocess
import sys
import threading

from judgeops import progress

WORK = """
import time
from judgeops import progress
progress.DELAY_SECONDS = {delay}
with progress.shown(), progress.task("Importing"):
    for _ in progress.counted(range(3), "Reading [bold]a.csv", 3000):
        time.sleep(0.3)
    print("the answer")
"""


def run(delay, stderr):
    command = [sys.executable, "-c", WORK.format(delay=delay)]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=stderr, env=environment)


def on_a_terminal(delay):
    screen, terminal = pty.openpty()
    done = run(delay, terminal)
    os.write(terminal, b"END")
    seen = b""
    while not seen.endswith(b"END"):
        seen += os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    return done.stdout, seen.removesuffix(b"END")


def test_long_work_shows_its_innermost_step_on_a_terminal_and_leaves_the_output_alone():
    output, seen = on_a_terminal(delay=0)
    assert output == b"the answer\n"
    assert b"Reading [bold]a.csv: " in seen
    assert b" of 3,000" in seen
    assert b"\x1b[?25h" in seen  # the cursor is back


def test_short_work_shows_nothing():
    assert on_a_terminal(delay=60) == (b"the answer\n", b"")


def test_a_pipe_gets_nothing():
    done = run(0, subprocess.PIPE)
    assert (done.stdout, done.stderr) == (b"the answer\n", b"")


def test_unwatched_work_starts_no_thread_and_wraps_nothing():
    rows, before = [1, 2], threading.active_count()
    with progress.task("Pulling") as step:
        step.advance(5)
        assert progress.counted(rows, "Reading") is rows
        assert threading.active_count() <= before
    assert step.done == 5
