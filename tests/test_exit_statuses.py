"""A command that gives no answer never exits with the status of one."""

import os
import subprocess
import sys

import pytest

from tests.support.calibration import GOOD, rows, store
from tests.support.runs import run_of, saved
from tests.support.web import serving, token


def raising(error):
    def fail(*args, **kwargs):
        raise error

    return fail


@pytest.fixture
def run(tmp_path):
    return saved(tmp_path / "run.csv", run_of(5))


@pytest.mark.parametrize("error", [MemoryError(), EOFError(), KeyError("x"), RecursionError()])
def test_a_crash_has_a_status_of_its_own(cli, monkeypatch, run, error):
    monkeypatch.setattr("judgeops._api.check", raising(error))
    monkeypatch.setattr("judgeops._scoring.score", raising(error))
    for command in ("check", "score"):
        done = cli(command, run)
        assert (done.exit_code, done.stdout) == (70, "")
        assert type(error).__name__ in done.stderr and "no answer" in done.stderr


@pytest.mark.parametrize("dependency", ["click", "numpy"])
def test_so_has_a_broken_installation(tmp_path, run, dependency):
    (tmp_path / f"{dependency}.py").write_text("raise ImportError('half installed')\n")
    path = os.pathsep.join([str(tmp_path), *sys.path])
    done = subprocess.run(
        [sys.executable, "-m", "judgeops", "score", run],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 70 and "half installed" in done.stderr


def test_and_a_crash_on_the_server(workspace, cli, monkeypatch, run):
    store(workspace, rows(**GOOD))
    monkeypatch.setattr("judgeops.operations.runs.score_run", raising(MemoryError()))
    with serving(workspace) as url:
        monkeypatch.setenv("JUDGEOPS_TOKEN", token(workspace, "developer"))
        monkeypatch.setenv("JUDGEOPS_URL", url)
        done = cli("score", run, "--set", "tickets")
    assert done.exit_code == 70 and "server" in done.stderr


@pytest.mark.parametrize("options", [(), ("--json",), ("--help",)])
def test_a_closed_pipe_is_no_answer(spawn, run, options):
    reader, writer = os.pipe()
    os.close(reader)
    process = spawn("score", run, *options, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (process.stderr.read(), process.wait()) == ("", 141)


def test_nor_is_a_declined_prompt(cli):
    assert cli("campaign", "withdraw", "ann").exit_code == 130
