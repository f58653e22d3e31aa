"""A rater's marks, from the exchange to every place that shows them."""

import json
import uuid

import pytest

from judgeops.access import OPERATOR
from judgeops.errors import InputError
from judgeops.holdout.items import show_item
from judgeops.improving.prompt_examples import TuneExamples
from judgeops.judges.examples import ShownExample, with_notes
from judgeops.judges.prompts import example_parts
from judgeops.labelling.adjudication import docket
from judgeops.labelling.consent import withdraw
from judgeops.labelling.exchange import earlier_items
from judgeops.model.additions import Example
from judgeops.model.marks import Mark
from judgeops.model.records import Contents, Item
from judgeops.model.transcript.steps import steps_of
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from tests.support.rating import FAIL, PASS, Rater, draw, exported, stored_labels, unlabelled_pairs
from tests.support.sets import definition
from tests.support.transcripts import FORMATS, Conversation, agent_run, calling, returning

WORDS = {"part": "output", "step": 3, "start": 2, "end": 10}
STEP = {"part": "output", "step": 2}


def one_run(workspace, raters=1, **changes):
    run = [
        calling("a", "find_order", '{"id": 7}'),
        returning("a", "paid 40"),
        calling("b", "refund", '{"sum": 400}'),
        returning("b", "done"),
        {"role": "assistant", "content": "🙂 Refunded 40."},
    ]
    made = definition(strata=[], holdout=0, **changes)
    import_contents(workspace, OPERATOR, Contents(made, [Item("i1", "question 1", run)]))
    draw(workspace, 1, raters=raters, split="tune")


def send(rater, card, marks, seen=()):
    uid = uuid.uuid4().hex
    reply = rater.send({"uid": uid, "handle": card.handle, "marks": marks, "seen": {"marks": seen}})
    return reply.refused.get(uid)


def test_steps_and_their_texts_are_those_that_stored_marks_count():
    both = calling("a", "look", '{"q":1}')
    both["tool_calls"] += calling("b", "ask", "{}")["tool_calls"]
    transcript = [
        {"role": "user", "content": "Hi", "mood": {"calm": True}},
        both | {"content": "Wait"},
        returning("b", "B"),
        {"role": "user", "content": "Well?"},
        returning("a", "A"),
    ]
    assert [(step.number, step.title, step.text) for step in steps_of(transcript)] == [
        (1, "user", 'Hi\n{"calm": true}'),
        (2, "assistant", "Wait"),
        (3, "Tool call 1: look", '{"q":1}'),
        (4, "Tool call 2: ask", "{}\nB"),
        (5, "user", "Well?"),
        (6, "Result of call 1: look", "A"),
    ]
    assert [(step.number, step.text) for step in steps_of("plain")] == [(None, "plain")]
    assert len(steps_of(agent_run(1, 20))) == 23


@pytest.mark.parametrize("write", FORMATS, ids=lambda write: write.__name__)
def test_each_result_stands_with_its_call(write):
    texts = {step.title: step.text for step in steps_of(write(Conversation()))}
    assert "sleet" in texts["Tool call 1: weather"] and "delayed" in texts["Tool call 2: trains"]


def test_marks_outlast_a_stale_device_an_undo_and_a_correction(any_workspace):
    one_run(any_workspace)
    rater = Rater(any_workspace)
    card = rater.take()
    assert send(rater, card, [WORDS]) is None
    assert send(rater, card, [STEP]) is None  # from a device that never saw the first
    both = [Mark(**STEP), Mark(**WORDS)]
    assert rater.send(want=1).remarks[card.handle].marks == both
    rater.answer(card, PASS)
    rater.send({"uid": "undo", "handle": card.handle, "answers": {}})
    rater.answer(card, FAIL)
    assert earlier_items(any_workspace, rater.actor).items[0].marks == both
    send(rater, card, [], seen=[STEP])
    (label,) = stored_labels(any_workspace)
    assert (label.value, label.marks) == ("fail", (Mark(**WORDS),))


@pytest.mark.parametrize(
    "mark",
    [
        {"part": "output", "step": 4},
        {"part": "output"},
        {"part": "input", "step": 1},
        {"part": "input", "start": 0, "end": 11},
        {"part": "output_b"},
        {"part": "fields.system"},
    ],
)
def test_a_mark_outside_what_the_rater_sees_is_refused(workspace, mark):
    one_run(workspace)
    rater = Rater(workspace)
    assert "mark" in send(rater, rater.take(), [mark])


def test_marks_reach_the_lead_and_a_judges_examples_until_their_rater_withdraws(workspace):
    one_run(workspace, raters=3)
    for name, choice, marks in (("ann", FAIL, [WORDS, STEP]), ("bo", FAIL, [])):
        rater = Rater(workspace, name)
        rater.answer(rater.take(), choice, marks=marks)
    outvoted = Rater(workspace, "cy")
    outvoted.answer(card := outvoted.take(), PASS, marks=[{"part": "input"}])
    assert "Refunded" not in card.model_dump_json(exclude={"parts"})
    (dispute,) = docket(workspace, OPERATOR, "tickets").disputes
    for labels in (dispute.labels, show_item(workspace, OPERATOR, "tickets", "i1").labels):
        assert [place.words for place in labels[0].marks] == ['{"sum": 400} done', "Refunded"]

    pool = open_pool(workspace, "tickets")
    (example,) = TuneExamples(workspace, pool, "correct").bank()
    shown = ShownExample(example, pool.items([0])[0], None)
    assert example_parts(shown, "correct", pool.definition.criteria["correct"])["marks"] == (
        "Raters marked where it went wrong:\n"
        'Output (Tool call 2: refund), which begins “{"sum": 400} done”\n'
        "Output (assistant): “Refunded”"
    )
    assert with_notes(pool, "correct", [example])[1] == [example]
    withdraw(workspace, OPERATOR, "ann")
    with pytest.raises(InputError, match="has a mark that the set no longer holds"):
        with_notes(open_pool(workspace, "tickets"), "correct", [example])


def test_an_example_without_marks_is_stored_as_before():
    assert "marks" not in Example(item="i1", label="pass").model_dump()


def test_in_a_pair_a_mark_names_the_output_and_the_rater_learns_only_its_position(workspace):
    unlabelled_pairs(workspace, 24, holdout=0)
    draw(workspace, 24, split="tune")
    rater, sent = Rater(workspace), []
    while card := rater.take():
        (key,) = (part.key for part in card.parts if part.content == "good")
        sent.append(Mark(part=key, start=0, end=2))
        rater.answer(card, 0, marks=[sent[-1]])
    assert {mark.part for mark in sent} == {"first", "second"}
    assert {it.marks for it in stored_labels(workspace)} == {
        (Mark(part="output_b", start=0, end=2),)
    }
    earlier = earlier_items(workspace, rater.actor, most=24)
    assert [item.marks[0] for item in earlier.items] == sent[::-1]
    assert "output" not in earlier.model_dump_json()

    pool = open_pool(workspace, "tickets")
    example = TuneExamples(workspace, pool, "better").bank()[0]
    for order, name in (("ab", "output_b"), ("ba", "output_a")):
        shown = ShownExample(example, pool.items([0])[0], order)
        parts = example_parts(shown, "better", pool.definition.criteria["better"])
        assert (parts[name], parts["marks"].splitlines()[1]) == ("good", f"{name}: “go”")


def test_marks_survive_an_export_and_a_wrong_one_is_refused(workspace, cli, tmp_path):
    one_run(workspace)
    rater = Rater(workspace)
    rater.answer(rater.take(), FAIL, marks=[WORDS, STEP])
    assert cli("export", "tickets", tmp_path / "out").exit_code == 0
    labels = tmp_path / "out" / "labels.csv"
    assert json.loads(exported(labels)[0]["marks"]) == [STEP, WORDS]
    for name in ("tickets", "copy"):
        assert cli("import", tmp_path / "out", "--set", name).exit_code == 0
        (label,) = stored_labels(workspace, name=name)
        assert label.marks == (Mark(**STEP), Mark(**WORDS))
    good = labels.read_text()
    for wrong, problem in ((":900", "a place that its item"), (":ten", "a list of marks")):
        labels.write_text(good.replace('""end"":10', f'""end""{wrong}'))
        result = cli("import", tmp_path / "out", "--set", "wrong")
        assert result.exit_code and "row 2" in result.stderr and problem in result.stderr
