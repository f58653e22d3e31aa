import json
import sqlite3
import threading
from contextlib import closing

import pytest
from sqlalchemy import select

from judgeops.access import OPERATOR
from judgeops.backup import back_up, restore
from judgeops.errors import InputError
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from judgeops.settings import Settings
from judgeops.store.tables import all_tables
from judgeops.workspace import Workspace
from tests.support.sets import contents


def every_row(workspace):
    with workspace.db.read() as session:
        return {
            table.name: sorted(map(repr, session.connection().execute(select(table))))
            for table in all_tables().sorted_tables
        }


def test_a_backup_moves_a_team_from_sqlite_to_postgresql_and_back(
    workspace, postgres_url, tmp_path
):
    import_contents(workspace, OPERATOR, contents(2100))
    back_up(workspace, OPERATOR, tmp_path / "one.db")
    with Workspace(Settings(tmp_path / "second", postgres_url)) as second:
        restore(second, OPERATOR, tmp_path / "one.db")
        assert every_row(second) == every_row(workspace)
        import_contents(second, OPERATOR, contents(5, start=2100))
        import_contents(second, OPERATOR, contents(name="another"))
        back_up(second, OPERATOR, tmp_path / "two.db")
        with Workspace(Settings(tmp_path / "third")) as third:
            restore(third, OPERATOR, tmp_path / "two.db")
            assert every_row(third) == every_row(second)
            assert open_pool(third, "tickets").size == 2105


def test_a_backup_taken_during_imports_holds_whole_imports_only(any_workspace, tmp_path):
    import_contents(any_workspace, OPERATOR, contents(300))

    def keep_importing():
        for start in range(300, 6000, 300):
            import_contents(any_workspace, OPERATOR, contents(300, start))

    writer = threading.Thread(target=keep_importing)
    writer.start()
    back_up(any_workspace, OPERATOR, tmp_path / "live.db")
    writer.join()
    with Workspace(Settings(tmp_path / "restored")) as restored:
        restore(restored, OPERATOR, tmp_path / "live.db")
        pool = open_pool(restored, "tickets")
        assert pool.size % 300 == 0
        assert len(pool.labels["correct"].value) == pool.size
        assert len(pool.verdicts(pool.version("cheap", "correct")).rows) == pool.size


def test_restore_never_overwrites(workspace, tmp_path, cli):
    import_contents(workspace, OPERATOR, contents())
    made = cli("backup", tmp_path / "b.db", "--json")
    assert json.loads(made.stdout)["rows"]["labels"] == 30
    before = every_row(workspace)
    for command in ("restore", "backup"):
        refused = cli(command, tmp_path / "b.db")
        assert (refused.exit_code, "already" in refused.stderr) == (2, True)
    assert every_row(workspace) == before


@pytest.mark.parametrize("keep", [0, 10, 50_000])
def test_a_cut_off_backup_is_refused(workspace, tmp_path, keep):
    import_contents(workspace, OPERATOR, contents(300))
    back_up(workspace, OPERATOR, tmp_path / "b.db")
    (tmp_path / "cut.db").write_bytes((tmp_path / "b.db").read_bytes()[:keep])
    with (
        Workspace(Settings(tmp_path / "new")) as new,
        pytest.raises(InputError, match="not a whole"),
    ):
        restore(new, OPERATOR, tmp_path / "cut.db")


def test_a_database_from_a_newer_version_is_refused_untouched(workspace, cli):
    import_contents(workspace, OPERATOR, contents())
    workspace.close()
    file = workspace.settings.sqlite_path
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    before = file.read_bytes()
    refused = cli("backup", file.with_name("b.db"))
    assert (refused.exit_code, "from a newer judgeops" in refused.stderr) == (2, True)
    assert file.read_bytes() == before
