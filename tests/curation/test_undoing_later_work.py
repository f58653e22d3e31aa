"""Rounds, labels, paid verdicts and changes to judges that came after an import which is undone."""

import pytest

import judgeops
from judgeops.access import OPERATOR
from judgeops.assisted.findings import review_findings
from judgeops.assisted.reviews import ReviewOrder, open_review
from judgeops.errors import ConflictError
from judgeops.judges.run import run_judge
from judgeops.labelling.picks import pick_item, picks_of
from judgeops.model.records import Contents
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool, stored_set
from tests.support.judge_server import JudgeServer
from tests.support.judged_sets import honest, judged_contents, stored_verdicts
from tests.support.rating import Rater, draw, id_of, stored_labels, submission, truthful
from tests.support.sets import contents, definition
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


def test_a_later_rename_of_a_judge_stays(workspace):
    team = judgeops.Client()
    import_contents(workspace, OPERATOR, contents(10, judges={"cheap": {"model": "a"}}))
    judges = {"cheap": {"model": "b"}, "new": {}}
    import_contents(workspace, OPERATOR, Contents(definition(judges=judges)))
    for judge in judges:
        team.rename("tickets", judge=judge, to=f"{judge}-2")
    effects = told(team.undo_import("tickets"))
    assert "'cheap-2' goes back to what it was" in effects
    assert "'new-2' has been renamed since, and stays" in effects
    today = stored_set(workspace, "tickets").definition
    assert today.judges["cheap-2"].model == "a"
    assert today.former_names == {"cheap-2": ("cheap",), "new-2": ("new",)}
    assert not today.judges.keys() & judges.keys()


def test_a_deleted_judges_verdicts_stay_with_their_items(workspace):
    team = judgeops.Client()
    for start in (0, 100, 200):
        add_traffic(workspace, range(start, start + 40), labelled=False)
    add_traffic(workspace, range(200, 210))
    team.delete_judge("tickets", judge="cheap")
    team.undo_import("tickets", number=2)
    pool = open_pool(workspace, "tickets")
    (codes,) = pool.deleted_judges[0].columns("correct", pool.size)
    values = pool.labels["correct"].scale.values
    assert [values[code] == "pass" for code in codes] == [
        is_good(n) for n in (*range(40), *range(200, 240))
    ]


def test_items_that_take_an_undone_items_id_are_no_examples_and_in_no_review(workspace):
    def traffic(start):
        add_traffic(workspace, range(start, start + 40), holdout=0, judges=judges)

    judges = {"cheap": {"role": "development"}}
    add_traffic(workspace, [0], holdout=0, judges=judges)
    traffic(100)
    open_review(workspace, OPERATOR, "tickets", ReviewOrder(judge="cheap", items=41))
    for item_id in ("i0", "i101"):
        pick_item(workspace, OPERATOR, "tickets", item_id, "judge")
    judgeops.Client().undo_import("tickets")
    traffic(100)
    assert picks_of(workspace, "tickets") == {("i0", "correct"): ["judge"]}
    assert review_findings(workspace, OPERATOR, "tickets").reviews[0].items == 1


def test_a_search_finds_the_items_under_their_new_positions(workspace, monkeypatch):
    monkeypatch.setattr("judgeops.store.search.index.WORTH_SAVING", 0)
    team = judgeops.Client()

    def found(text):
        return [item.id for item in team.list_items("tickets", search=text).items]

    for start in (0, 100, 200):
        add_traffic(workspace, range(start, start + 10), holdout=0)
    assert found("105") == ["i105"]
    team.undo_import("tickets", number=2)
    add_traffic(workspace, range(300, 310), holdout=0)
    assert [found(text) for text in ("105", "205", "305")] == [[], ["i205"], ["i305"]]
