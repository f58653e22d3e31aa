"""Labels that load from a snapshot are those that the rows give."""

import numpy as np
import pytest
from sqlalchemy import delete, insert, select

from judgeops.access import OPERATOR, Actor
from judgeops.labelling.consent import give_consent, withdraw
from judgeops.model.records import Contents, Label
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from judgeops.store import pools
from judgeops.store.labels import LABELS
from tests.model.test_ratings import contents, numeric


@pytest.fixture
def stored(any_workspace, monkeypatch):
    monkeypatch.setattr(pools, "LAG", 4)
    made = contents(numeric(), [["1", "2.5"], ["3", None], ["4", "5"]])
    import_contents(any_workspace, OPERATOR, made)
    with any_workspace.db.read() as session:
        assert (
            pools.read_snapshot(session, open_pool(any_workspace, "rated").set_id, "labels")[0] == 6
        )
    return made.definition


def means(workspace):
    return open_pool(workspace, "rated").labels["score"].mean.tolist()


def test_later_corrections_and_withdrawals_apply(any_workspace, stored):
    later = [
        Label("i0", "score", "rater 0", "1.5"),
        Label("i2", "score", "rater 1", "9", "adjudication"),
    ]
    import_contents(any_workspace, OPERATOR, Contents(stored, labels=later))
    assert means(any_workspace) == [2, 3, 9]
    give_consent(any_workspace, Actor("rater 1", "rater"))
    withdraw(any_workspace, Actor("rater 1", "rater"))
    assert means(any_workspace) == [1.5, 3, 9]


def test_a_label_that_was_committed_after_the_snapshot_is_not_lost(any_workspace, stored):
    with any_workspace.db.write() as session:
        first = session.connection().execute(select(LABELS).order_by(LABELS.c.id)).first()._asdict()
        session.connection().execute(delete(LABELS).filter_by(id=first["id"]))
        session.connection().execute(delete(pools.SNAPSHOTS))
    pools.refresh_snapshots(any_workspace.db, first["set_id"])
    np.testing.assert_array_equal(means(any_workspace), [2.5, 3, 4.5])
    with any_workspace.db.write() as session:
        session.connection().execute(insert(LABELS), first)
    assert means(any_workspace) == [1.75, 3, 4.5]
