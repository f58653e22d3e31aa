"""A pull respects what a lead has done to the set since the last one, or does during this one."""

import pytest

import judgeops
from judgeops.errors import ConflictError
from judgeops.pulling.pull import remembered_options
from tests.support.erasure import files_with, tables_with
from tests.support.pulled_sets import Pulled, counts

pytestmark = pytest.mark.usefixtures("large")


@pytest.fixture
def lead(home):
    with judgeops.Client() as client:
        yield client


def judges(workspace):
    return list(Pulled(workspace).pool.definition.judges)


def test_a_renamed_set_and_judge_go_on(workspace, graded, pull, lead):
    graded(range(3))
    pull(by="topic")
    lead.rename("support", judge="helpful", to="grader", preview=False)
    lead.rename("support", to="tickets", preview=False)
    graded([3])
    later = pull("tickets")
    assert counts(later) == (1, 1, 0) and later.since and later.options.by == ("topic",)
    stored = Pulled(workspace, "tickets")
    assert [(it.judge, it.verdicts) for it in stored.pool.versions] == [("grader", 4)]


@pytest.mark.parametrize("renamed", [False, True])
def test_a_deleted_judge_stays_away(workspace, graded, pull, lead, renamed):
    graded(range(3))
    pull()
    if renamed:
        lead.rename("support", judge="helpful", to="grader", preview=False)
    lead.delete_judge("support", judge="grader" if renamed else "helpful", preview=False)
    assert remembered_options(workspace, "support", "prod").judge == ()
    for number, options in enumerate(({}, {"all": True}, {"reset": True}), start=3):
        graded([number])
        assert counts(pull(**options)) == (1, 0, 0) and judges(workspace) == []
    assert counts(pull(judge="helpful")) == (0, 6, 0)


def test_so_does_one_that_was_renamed_to_match_a_score(workspace, langfuse, pull, lead):
    langfuse.trace("t0")
    langfuse.score("t0", "old", True)
    pull(criterion="helpful")
    lead.rename("support", judge="old", to="helpful", preview=False)
    langfuse.trace("t1")
    langfuse.score("t1", "old", False)
    langfuse.score("t1", "helpful", True)
    assert counts(pull(judge="helpful")) == (1, 1, 0)
    assert Pulled(workspace).verdicts("helpful") == {"t0": "pass", "t1": "pass"}
    lead.delete_judge("support", judge="helpful", preview=False)
    for _ in range(2):
        assert counts(pull()) == (0, 0, 0) and judges(workspace) == []


def test_an_undo_takes_back_the_traces_and_the_options(workspace, langfuse, graded, pull, lead):
    graded(range(2), days_ago=40)
    graded([2])
    pull(where={"topic": "a"})
    langfuse.annotate("t0", "helpful", True)
    assert counts(pull(where={"topic": "b"})) == (1, 1, 1)
    assert counts(pull()) == (0, 0, 0)
    lead.undo_import("support", preview=False)
    assert counts(pull()) == (0, 0, 1)
    stored = Pulled(workspace)
    assert stored.verdicts("helpful") == {"t0": "fail", "t2": "pass"}
    assert stored.labels() == {("t0", "user-1", "assisted"): "pass"}


def test_old_traces_return_after_an_earlier_pull_is_undone(workspace, langfuse, graded, pull, lead):
    graded([0], days_ago=50)
    pull()
    graded([1], days_ago=40)
    pull(all=True)
    graded([2])
    assert counts(pull()) == (1, 1, 0)
    lead.undo_import("support", number=2, preview=False)
    assert counts(pull()) == (1, 1, 0)
    assert Pulled(workspace).verdicts("helpful") == {"t0": "fail", "t1": "pass", "t2": "pass"}


def test_a_first_pull_that_was_read_wrongly_is_undone(workspace, graded, pull, lead):
    graded(range(2))
    pull(lower_is_better="helpful")
    lead.undo_import("support", preview=False)
    assert pull().created
    assert Pulled(workspace).verdicts("helpful") == {"t0": "fail", "t1": "pass"}


def test_retired_traces_stay_retired(workspace, graded, pull, lead):
    graded([0], days_ago=40)
    graded([1])
    pull()
    lead.retire_items("support", older_than=30, date_field="time", preview=False)
    assert counts(pull(all=True)) == (0, 0, 0)
    assert Pulled(workspace).pool.retired.tolist() == [True, False]


def test_erased_text_does_not_return(workspace, home, langfuse, graded, pull, lead):
    graded([0])
    asked, reply = "Is Quillon Marsh in arrears?", "Quillon Marsh owes 300."
    langfuse.trace("t1", asked, reply, sessionId="quillon-1", metadata={"customer": "Quillon"})
    langfuse.score("t1", "helpful", True, model="judge-1", comment="It names Quillon.")
    langfuse.annotate("t1", "helpful", False, comment="Quillon has paid.")
    pull(keep="customer")
    assert tables_with(workspace, "quillon")
    lead.erase_items("support", items="t1", preview=False)
    assert counts(pull(all=True)) == (0, 0, 0)

    langfuse.change(langfuse.scores["t1"][0], False)
    langfuse.annotate("t1", "helpful", False, by="user-2", comment="Wrong about Quillon.")
    assert counts(pull()) == (0, 1, 1)
    assert counts(pull("copy", keep="customer")) == (2, 2, 2)
    lead.delete_set("support", preview=False)
    assert counts(pull(keep="customer")) == (2, 2, 2)
    assert counts(pull()) == (0, 0, 0)
    assert not tables_with(workspace, "quillon") and not files_with(home, "quillon")


def test_an_erased_person_does_not_return(workspace, home, langfuse, graded, pull, lead):
    langfuse.configure(home, blind_random=["helpful"])
    graded(range(2))
    first = langfuse.annotate("t0", "helpful", True, by="ysolde", comment="Says Ysolde.")
    pull()
    lead.erase_person(person="ysolde", preview=False)
    assert counts(pull(all=True)) == (0, 0, 0)

    langfuse.change(first, False)
    langfuse.annotate("t1", "helpful", True, by="ysolde", comment="Ysolde again.")
    assert counts(pull()) == (0, 0, 2)
    labels = Pulled(workspace).labels()
    (rater,) = {rater for _, rater, _ in labels}
    assert labels == {("t0", rater, "rating"): "fail", ("t1", rater, "rating"): "pass"}

    langfuse.configure(home)
    pull()
    assert {kind for _, _, kind in Pulled(workspace).labels()} == {"assisted"}
    assert not tables_with(workspace, "ysolde") and not files_with(home, "ysolde")


@pytest.mark.parametrize("change", ["undo", "delete the judge", "rename"])
def test_a_change_during_a_pull_stops_it(workspace, langfuse, graded, pull, lead, change):
    for number in range(2):
        graded([number])
        pull()
    graded([2])
    pending = {
        "undo": [lambda: lead.undo_import("support", preview=False)],
        "delete the judge": [lambda: lead.delete_judge("support", judge="helpful", preview=False)],
        "rename": [lambda: lead.rename("support", to="tickets", preview=False)],
    }[change]

    def meanwhile(number, path):
        if pending and path.endswith("scores"):
            pending.pop()()

    langfuse.fault = meanwhile
    with pytest.raises(ConflictError, match="Pull again"):
        pull()
    name = "tickets" if change == "rename" else "support"
    pull(name)
    stored = Pulled(workspace, name)
    assert stored.ids == ["t0", "t1", "t2"]
    assert [it.verdicts for it in stored.pool.versions] == ([] if "judge" in change else [3])
