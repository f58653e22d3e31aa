"""Rounds, raters' labels and paid verdicts that came after an import which is undone."""

import pytest

import judgeops
from judgeops.access import OPERATOR
from judgeops.errors import ConflictError
from judgeops.judges.run import run_judge
from judgeops.model.records import Contents
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from tests.support.judge_server import JudgeServer
from tests.support.judged_sets import honest, judged_contents, stored_verdicts
from tests.support.rating import Rater, draw, id_of, stored_labels, submission, truthful
from tests.support.simulated_traffic import add_traffic, is_good, told


def ids(pool, positions):
    return [item.id for item in pool.items(positions)]


def test_raters_go_on_with_the_other_items_and_the_lead_is_told_what_is_lost(any_workspace):
    workspace, team = any_workspace, judgeops.Client()
    for start in (0, 100, 200):
        add_traffic(workspace, range(start, start + 40), labelled=False)
    draw(workspace, 60)
    pool = open_pool(workspace, "tickets")
    drawn = ids(pool, pool.rounds[0].drawn)
    kept = [key for key in drawn if not 100 <= int(key[1:]) < 200]
    rater = Rater(workspace, "bo")
    done = rater.work(most=20)
    preview = team.undo_import("tickets", number=2, preview=True)
    lost = len(set(done) - set(kept))
    assert f"{lost} labels on its items, which will be lost: {lost} by bo" in told(preview)

    while (done := done + rater.work(most=1))[-1] in kept:
        pass
    with pytest.raises(ConflictError):
        team.undo_import("tickets", number=2, stamp=preview.stamp)
    cards = rater.send(want=8).cards
    team.undo_import("tickets", number=2)
    for card in cards:  # they were on the screen meanwhile
        reply = rater.send(submission(card, truthful(card)))
        assert bool(reply.saved) == (id_of(card) in kept)
    rater.work()
    pool = open_pool(workspace, "tickets")
    assert ids(pool, pool.rounds[0].drawn) == kept
    assert {it.item_id: it.value == "pass" for it in stored_labels(workspace)} == {
        key: is_good(int(key[1:])) for key in kept
    }


def test_paid_verdicts_stay_with_their_items(any_workspace, home):
    workspace, whole = any_workspace, judged_contents(30)
    items = list(whole.items)
    for start in (0, 10, 20):
        import_contents(workspace, OPERATOR, Contents(whole.definition, items[start : start + 10]))
    with JudgeServer(honest) as server:
        server.configure(home)
        run_judge(workspace, OPERATOR, "tickets", "cheap")
        before = stored_verdicts(workspace)
        assert len(judgeops.Client().list_imports("tickets").imports) == 3
        change = judgeops.Client().undo_import("tickets", number=2)
        assert "10 verdicts on its items, which will be lost: 10 by cheap" in told(change)
        assert stored_verdicts(workspace) == {
            key: verdicts for key, verdicts in before.items() if not 10 <= int(key[1:]) < 20
        }
        server.requests = []
        run_judge(workspace, OPERATOR, "tickets", "cheap")
        assert not server.requests
