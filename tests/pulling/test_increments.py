"""A pull takes what is new or changed, once, whenever it arrived."""

from datetime import timedelta

import pytest

import judgeops
from judgeops.access import OPERATOR
from judgeops.errors import InputError
from judgeops.model.identity import now
from judgeops.pulling import gathering
from judgeops.sets.importing import edit_definition
from tests.support.images import asking, data_url
from tests.support.pulled_sets import Pulled, counts


def test_each_trace_and_score_is_stored_once(any_workspace, langfuse, graded, pull, home):
    langfuse.configure(home, page_size=4)
    graded(range(9))
    langfuse.annotate("t1", "helpful", False)
    first = pull(by="topic")
    assert first.created and counts(first) == (9, 9, 1)

    langfuse.requests.clear()
    assert counts(pull()) == (0, 0, 0)
    assert not any("io" in query["fields"].split(",") for _, query in langfuse.requests)

    graded(range(9, 12))
    assert counts(pull()) == (3, 3, 0)
    stored = Pulled(any_workspace)
    assert stored.ids == [f"t{n}" for n in range(12)]
    assert stored.verdicts("helpful") == {f"t{n}": "pass" if n % 3 else "fail" for n in range(12)}
    assert stored.pool.definition.strata == ("topic",)
    assert stored.items["t11"].fields["topic"] == "b"


def test_late_and_changed_scores_and_running_traces(workspace, langfuse, graded, pull, large):
    graded([1])
    langfuse.trace("ungraded")
    running = langfuse.trace("running", endTime=None)
    note = langfuse.annotate("t1", "helpful", True)
    assert "1 trace still running" in " ".join(pull().notes)

    running["endTime"] = running["startTime"]
    langfuse.trace("late", days_ago=3)
    langfuse.score("ungraded", "helpful", False, model="judge-1")
    langfuse.change(langfuse.scores["t1"][0], False)
    langfuse.change(note, False)
    assert counts(pull()) == (2, 2, 1)
    langfuse.change(note, True)
    assert counts(pull()) == (0, 0, 1)
    stored = Pulled(workspace)
    assert stored.verdicts("helpful") == {"t1": "fail", "ungraded": "fail"}
    assert stored.labels() == {("t1", "user-1", "assisted"): "pass"}


@pytest.mark.parametrize("how", ["a week passes", "all", "new settings"])
def test_a_sweep_finds_what_is_older_than_the_lookback(
    langfuse, graded, pull, large, monkeypatch, how
):
    graded([1], days_ago=40)
    graded([2])
    pull()
    langfuse.annotate("t1", "helpful", False)
    langfuse.trace("backfilled", days_ago=30)
    recent = pull()
    assert (recent.traces, counts(recent)) == (1, (0, 0, 0))
    assert "or now with --all" in recent.notes[-1]

    if how == "a week passes":
        monkeypatch.setattr("judgeops.pulling.pull.now", lambda: now() + timedelta(days=7))
    options = {"all": {"all": True}, "new settings": {"keep": "topic"}}.get(how, {})
    assert counts(pull(**options)) == (1, 0, 1)


def test_traffic_that_repeats_itself_is_no_duplicate(workspace, langfuse, pull):
    for day in range(2):
        for number in range(12):
            langfuse.trace(f"d{day}-{number}", f"Where is my parcel {number}?", "It is on its way.")
        assert pull().added.items == 12
    assert len(set(Pulled(workspace).pool.family)) == 12


def test_a_sample_depends_on_ids_alone(workspace, langfuse, graded, pull):
    graded(range(400))
    pull("small", sample=0.25)
    for (score,) in langfuse.scores.values():
        langfuse.change(score, not score["value"])
    pull("again", sample=0.25)
    pull("larger", sample=0.5)
    small, again, larger = (set(Pulled(workspace, it).ids) for it in ("small", "again", "larger"))
    assert small == again < larger
    assert 70 < len(small) < 130 and 165 < len(larger) < 235
    assert 0.5 < Pulled(workspace, "small").pool.holdout.mean() < 0.9


def test_a_stored_trace_keeps_getting_scores_after_the_filter_changes(langfuse, graded, pull):
    graded(range(6))
    assert pull(where={"topic": "A"}).added.items == 3
    langfuse.annotate("t0", "helpful", True)
    changed = pull(where={"topic": "b"})
    assert counts(changed) == (3, 3, 1) and "mixes the two" in " ".join(changed.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": {"helpful": "false"}}, "No trace has the field 'helpful'"),
        ({"where": {"topci": "a"}}, "No trace has the field 'topci'.*'topic'"),
        ({"where": {"topic": "z"}}, "no set was created"),
        ({"since": "yesterday"}, "write a date such as"),
        ({"by": "team"}, "No trace has the field 'team'"),
        ({"input": "query"}, "No trace's input has 'query'"),
        ({"judge": "helpfull"}, "no score 'helpfull' from a judge"),
        ({"threshold": {"helpfull": 0.5}}, "No score is called"),
        ({"source": "staging"}, "no source 'staging'"),
    ],
)
def test_a_mistake_stores_nothing(graded, pull, options, message):
    graded(range(4))
    with pytest.raises(InputError, match=message):
        pull(**options)
    with judgeops.Client() as client:
        assert not client.list_sets().sets


def test_a_copy_of_a_score_cannot_choose_the_traces(langfuse, pull):
    langfuse.trace("t0", metadata={"helpful": False})
    langfuse.score("t0", "helpful", False)
    with pytest.raises(InputError, match="'helpful' is a score"):
        pull(where={"helpful": "false"})


def test_an_id_may_have_slashes(workspace, langfuse, pull):
    for name, value in {"chat/1": True, "chat/2": False}.items():
        langfuse.trace(name)
        langfuse.score(name, "helpful", value)
    pull()
    assert Pulled(workspace).verdicts("helpful") == {"chat/1": "pass", "chat/2": "fail"}


def test_strata_can_be_added_later(workspace, graded, pull):
    graded(range(4))
    pull()
    assert "topic" not in Pulled(workspace).items["t0"].fields
    assert counts(pull(by="topic")) == (0, 0, 0)
    stored = Pulled(workspace)
    assert stored.pool.definition.strata == ("topic",)
    assert [item.fields["topic"] for item in stored.items.values()] == list("abab")
    assert stored.items["t0"].output == "Reply t0"


def test_chats_sessions_and_odd_traces(workspace, langfuse, pull, monkeypatch):
    chat = [{"role": "user", "content": "Hi"}]
    langfuse.trace("a", {"messages": chat}, {"role": "assistant", "content": "Yes?"}, sessionId="s")
    langfuse.trace("b", {"question": "Why?"}, '"Half \\ud83d"', sessionId="s")
    langfuse.trace("huge", output="x" * 9000)
    langfuse.trace("blank").update(input=None, output=None)
    langfuse.trace("b", output="A second root", id="later-root")
    langfuse.trace("a", id="retriever", name="search", isRootObservation=False)
    langfuse.score("a", "helpful", True, on="root-a")
    langfuse.score("a", "helpful", False, on="retriever")
    monkeypatch.setattr("judgeops.pulling.api.MAX_REPLY_BYTES", 8000)
    notes = " ".join(pull().notes)
    assert all(it in notes for it in ("1 trace too large", "neither input", "an inner span"))
    stored = Pulled(workspace)
    assert [(it.input, it.output, it.family) for it in stored.items.values()] == [
        (chat, [{"role": "assistant", "content": "Yes?"}], "s"),
        ("Why?", "Half ?", "s"),
    ]
    assert stored.verdicts("helpful") == {"a": "pass"}
    assert counts(pull()) == (0, 0, 0)

    pull("searches", span="search")
    assert Pulled(workspace, "searches").verdicts("helpful") == {"a/retriever": "fail"}
    with pytest.raises(InputError, match="pulled without --span"):
        pull(span="search")


def test_a_damaged_image_does_not_stop_every_pull(workspace, langfuse, pull):
    whole = data_url()
    langfuse.trace("whole", asking("What colour?", whole))
    langfuse.trace("cut", asking("What colour?", whole[:-60]))
    assert "1 trace with a damaged image" in " ".join(pull().notes)
    stored = Pulled(workspace)
    assert stored.ids == ["whole"] and stored.items["whole"].input == asking("What colour?", whole)


def test_traces_that_wait_on_disk_come_back_in_order(workspace, graded, pull, monkeypatch):
    monkeypatch.setattr(gathering, "_OBJECT_BYTES", 4_000_000)
    graded(range(30))
    assert counts(pull()) == (30, 30, 0)
    assert Pulled(workspace).ids == [f"t{n}" for n in range(30)]


def test_the_model_of_the_latest_verdict_is_current(workspace, langfuse, graded, pull):
    def current():
        return Pulled(workspace).pool.version("helpful", "helpful").served_model

    graded(range(30), model="model-z")
    graded(range(30, 60), model="model-a")
    pull()
    assert current() == "model-a"
    langfuse.trace("late")
    old = langfuse.scores["t0"][0]["updatedAt"]
    langfuse.score("late", "helpful", True, model="model-z", updatedAt=old)
    assert counts(pull()) == (1, 1, 0)
    assert current() == "model-a"


def test_old_verdicts_are_not_credited_to_a_reworded_rubric(workspace, graded, pull):
    graded(range(5))
    pull()

    def reword(definition):
        asked = definition.criteria["helpful"].model_copy(update={"question": "Is it polite?"})
        return definition.model_copy(update={"criteria": {"helpful": asked}})

    edit_definition(workspace, OPERATOR, "support", reword)
    graded([5])
    assert counts(pull()) == (1, 1, 0)
    stored = Pulled(workspace)
    assert stored.verdicts("helpful") == {"t5": "pass"}
    assert stored.pool.definition.criteria["helpful"].question == "Is it polite?"
