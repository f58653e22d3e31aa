from sqlalchemy import text

from judgeops.access import OPERATOR
from judgeops.sets.importing import import_contents
from judgeops.settings import Settings
from judgeops.store.items import items_at, positions_of
from judgeops.store.sets import get_set
from judgeops.store.verdicts import stored_versions, verdict_history
from judgeops.workspace import Workspace
from tests.support.sets import contents

ROWS_READ = text(
    "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables "
    "WHERE relname IN ('items', 'verdicts')"
)


def test_postgresql_reads_few_rows_of_a_set_newer_than_its_statistics(
    postgres_url, tmp_path, monkeypatch
):
    with Workspace(Settings(tmp_path, postgres_url)) as workspace:
        import_contents(workspace, OPERATOR, contents(4000, name="counted"))
        monkeypatch.setattr(workspace.db, "analyze", lambda tables: None)
        import_contents(workspace, OPERATOR, contents(1500, name="new"))
        with workspace.db.read() as session:
            stored, wanted = get_set(session, "new"), [7, 400, 1200, 31]
            version = next(iter(stored_versions(session, stored.id).values()))
            before = session.connection().scalar(ROWS_READ)
            ids = [item.id for item in items_at(session, stored.id, wanted)]
            assert positions_of(session, stored, ids) == dict(zip(ids, wanted, strict=True))
            assert verdict_history(session, version, wanted).keys() == set(wanted)
            assert session.connection().scalar(ROWS_READ) - before < 100
