"""Killed processes and full disks leave nothing half applied."""

import resource
import subprocess
import sys
import time

import pytest
from sqlalchemy import func, inspect, select

from benchmarks.speed.large_set import write_large_set
from judgeops.access import OPERATOR
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import list_sets, open_pool
from judgeops.store.database import FORMATS, Database, database_url, stored_format
from judgeops.store.verdicts import VERDICTS
from tests.support.sets import contents

KILLED_AT_THE_FIFTH_TABLE = """
import itertools, os, signal
from sqlalchemy import Engine, event
from judgeops.workspace import Workspace

created = itertools.count(1)

@event.listens_for(Engine, "after_cursor_execute")
def die(connection, cursor, statement, *_):
    if "CREATE TABLE" in statement and next(created) == 5:
        os.kill(os.getpid(), signal.SIGKILL)

Workspace().db
"""


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return write_large_set(tmp_path_factory.mktemp("sets") / "large", 30_000, 100)


def verdict_rows(workspace):
    with workspace.db.read() as session:
        return session.connection().scalar(select(func.count()).select_from(VERDICTS))


def test_an_import_that_is_killed_leaves_nothing_and_can_be_run_again(any_workspace, spawn, large):
    assert verdict_rows(any_workspace) == 0
    importing = spawn("import", large)
    while not verdict_rows(any_workspace):
        assert importing.poll() is None
        time.sleep(0.005)
    importing.kill()
    importing.wait()
    assert list_sets(any_workspace, OPERATOR) == []

    assert spawn("import", large).wait() == 0
    pool = open_pool(any_workspace, "large")
    assert (pool.size, len(pool.labels["correct"].value)) == (30_000, 100)
    assert verdict_rows(any_workspace) == 90_000


def test_a_migration_that_is_killed_leaves_no_table(any_workspace):
    settings = any_workspace.settings
    assert subprocess.run([sys.executable, "-c", KILLED_AT_THE_FIFTH_TABLE]).returncode == -9
    raw = Database(database_url(settings.database_url or settings.sqlite_path))
    assert inspect(raw.engine).get_table_names() == []
    raw.close()
    assert stored_format(any_workspace.db) == FORMATS[-1]


def test_an_import_that_runs_out_of_space_says_so_and_loses_nothing(workspace, spawn, large):
    import_contents(workspace, OPERATOR, contents())
    workspace.close()

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000, 3_000_000))

    full = spawn("import", large, preexec_fn=small_disk)
    said, _ = full.communicate()
    assert (full.returncode, "cannot be used" in said, "Traceback" in said) == (2, True, False)
    assert [each.name for each in list_sets(workspace, OPERATOR)] == ["tickets"]
    assert len(open_pool(workspace, "tickets").labels["correct"].value) == 30
    assert spawn("import", large).wait() == 0


def test_processes_that_start_together_create_one_database_and_one_set(
    any_workspace, spawn, tmp_path
):
    folder = write_large_set(tmp_path / "small", 2500, 50)
    racing = [spawn("import", folder) for _ in range(3)]
    said = sorted(each.communicate()[0].split()[0] for each in racing)
    assert said == ["Added", "Added", "Created"]
    assert verdict_rows(any_workspace) == 7500
