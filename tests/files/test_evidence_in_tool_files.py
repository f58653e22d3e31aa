"""All that a grader or a rater saw in another tool reaches the item, and no output joins twice."""

import json

import pytest

from judgeops.access import OPERATOR
from judgeops.errors import InputError
from judgeops.files.options import read_options
from judgeops.files.runs import read_run
from judgeops.sets.opening import open_pool
from judgeops.sets.uploads import import_paths
from tests.support.files import SAMPLES, read, values
from tests.support.tool_files import (
    graded,
    inspect_log,
    inspect_sample,
    promptfoo_file,
    promptfoo_result,
    studio_export,
    turn,
)

RELEASED = SAMPLES / "released"
QUESTION, REPLY = "Where is locker 1?", "In aisle 1."
PAIRS = [{"prompt": f"Q{n}", "answer1": f"Left {n}", "answer2": f"Right {n}"} for n in range(2)]


def add(workspace, *paths, **options):
    return import_paths(workspace, OPERATOR, paths, name="s", options=read_options(**options))


def item_of(tmp_path, **parts):
    return read(inspect_log(tmp_path / "log.json", [inspect_sample(1, **parts)])).items[0]


def conversation(follow_up):
    reply = turn("assistant", REPLY, model="porter")
    return [turn("user", QUESTION), reply, turn("user", follow_up), reply]


def test_later_turns_are_kept(tmp_path):
    item = item_of(tmp_path, messages=conversation("Are you sure?"))
    assert item.input == QUESTION
    assert item.output == [
        {"role": "assistant", "content": REPLY},
        {"role": "user", "content": "Are you sure?"},
        {"role": "assistant", "content": REPLY},
    ]


def test_choices_are_kept_once(tmp_path):
    choices = ["North", "South"]
    shown = f"{QUESTION}\n\nA) North\nB) South"
    messages = [turn("user", shown), turn("assistant", REPLY)]
    assert item_of(tmp_path, choices=choices, messages=messages).input == shown
    unshown = item_of(tmp_path, choices=choices).input
    assert [message["content"] for message in unshown] == [QUESTION, "A) North\nB) South"]


def test_examples_stay_in_the_input_with_their_images(tmp_path):
    image = {"type": "image", "image": "attachment://1f"}
    given = [turn("user", "Locker 0?"), turn("assistant", "Aisle 0."), turn("user", [image])]
    item = item_of(
        tmp_path,
        input=given,
        messages=[*given, turn("assistant", REPLY)],
        attachments={"1f": "data:image/png;base64,AAAA"},
    )
    assert item.input[2]["content"] == [{"type": "image", "image": "data:image/png;base64,AAAA"}]
    assert (len(item.input), item.output) == (3, REPLY)


def test_an_agents_tool_errors_and_submitted_answer_are_kept(tmp_path):
    call = {"id": "c1", "function": "look", "arguments": {}}
    messages = [
        turn("user", QUESTION),
        turn("assistant", "", tool_calls=[call]),
        turn("tool", "Half a map", tool_call_id="c1", error={"message": "Timed out"}),
    ]
    _, result, answer = item_of(tmp_path, messages=messages).output
    assert (result["content"], result["error"]) == ("Half a map", "Timed out")
    assert answer == {"role": "assistant", "content": REPLY}


def test_an_invalidated_sample_is_an_invalid_trial(workspace, tmp_path):
    samples = [inspect_sample(1), inspect_sample(2)]
    add(workspace, inspect_log(tmp_path / "log.json", samples))
    samples[1]["invalidation"] = {"author": "checker", "reason": "The answer leaked"}
    path = inspect_log(tmp_path / "log.json", samples)
    assert [row.status for row in read_run(path).judgments] == ["judged", "invalid"]
    add(workspace, path)
    pool = open_pool(workspace, "s")
    assert [pool.verdicts(version).values.tolist() for version in pool.versions] == [[0, -1]]


def test_samples_with_one_input_are_a_family(workspace, tmp_path):
    samples = [inspect_sample(1), inspect_sample(2, input=QUESTION, messages=[]), inspect_sample(3)]
    add(workspace, inspect_log(tmp_path / "all.json", samples))
    first, second, third = open_pool(workspace, "s").family
    assert first == second != third
    assert add(workspace, inspect_log(tmp_path / "part.json", samples[1:])).added == {}


def test_what_a_promptfoo_grader_read_besides_the_output_is_kept(tmp_path):
    measured = {"reason": "Faithfulness 1.00 is >= 0.5", "metadata": {"context": "The floor plan"}}
    checks = [
        graded("context-faithfulness", result=measured),
        graded("llm-rubric", "Helps", rubricPrompt="Rules: {{ rules }} Said: {{ output }}"),
    ]
    row = promptfoo_result(1, *checks, query="Locker?", rules="No guessing", secret="Unread")
    [item] = read(promptfoo_file(tmp_path / "r.json", [row])).items
    assert item.fields["context"] == "The floor plan"
    assert item.fields["evidence"] == "query:\nLocker?\n\nrules:\nNo guessing"


def test_a_pair_has_both_outputs(tmp_path):
    contents = read(studio_export(tmp_path / "e.json", PAIRS, {"selected": "right"}))
    assert [(item.output, item.output_b) for item in contents.items] == [
        ("Left 0", "Right 0"),
        ("Left 1", "Right 1"),
    ]
    assert values(contents.labels) == ["b", "b"]


@pytest.mark.parametrize("answer", [{"selected": "left"}, {"choices": ["Response A"]}])
def test_a_pair_whose_keys_do_not_show_its_order_asks(cli, tmp_path, answer):
    path = studio_export(tmp_path / "e.json", [{"prompt": "Q", "old": "X", "new": "Y"}], answer)
    with pytest.raises(InputError, match="--output-b"):
        read(path)
    assert cli("import", path, "--output", "new", "--output-b", "old").exit_code == 0
    [item] = read(path, output="new", output_b="old").items
    assert (item.output, item.output_b) == ("Y", "X")


def test_a_pair_cannot_join_again_the_other_way_round(workspace, tmp_path):
    path = studio_export(tmp_path / "e.json", PAIRS, {"selected": "right"})
    add(workspace, path)
    with pytest.raises(InputError, match="already has"):
        add(workspace, path, output="answer2", output_b="answer1")
    assert open_pool(workspace, "s").size == 2


def test_an_export_without_outputs_only_labels_stored_items(workspace, tmp_path):
    path = studio_export(
        tmp_path / "e.json", [{"item_id": "7", "summary": "Aisle"}], {"choices": ["pass"]}
    )
    with pytest.raises(InputError, match="--output"):
        add(workspace, path)
    add(workspace, path, output="summary")
    bare = studio_export(path, [{"item_id": "7"}], {"choices": ["fail"]}, completed_by=2)
    assert add(workspace, bare).added == {"labels": 1}


def test_attempts_that_differ_only_in_their_turns_are_different_items(workspace, tmp_path):
    for messages in ([], conversation("Are you sure?"), conversation("Look again.")):
        add(workspace, inspect_log(tmp_path / "log.json", [inspect_sample(1, messages=messages)]))
    assert open_pool(workspace, "s").size == 3


def test_a_released_item_gains_the_turns_that_it_lacked(workspace):
    add(workspace, RELEASED / "turns")
    assert [add(workspace, RELEASED / "turns.json").added for _ in range(2)] == [{"fields": 2}, {}]
    pool = open_pool(workspace, "s")
    assert pool.size == 2
    assert "Are you sure?" in json.dumps(pool.items([0])[0].fields["evidence"])


def test_edits_that_the_release_stored_as_verdicts_are_corrected(workspace):
    add(workspace, RELEASED / "edited")
    add(workspace, RELEASED / "edited.json")
    pool = open_pool(workspace, "s")
    assert [pool.verdicts(version).values.tolist() for version in pool.versions] == [[0, 0]]
    assert add(workspace, RELEASED / "edited.json").added == {}


@pytest.mark.parametrize("name", ["negated.json", "lines.jsonl", "pairs.json"])
def test_what_the_release_misread_is_not_stored_a_second_time(workspace, name):
    add(workspace, RELEASED / name.partition(".")[0])
    with pytest.raises(InputError, match="already has"):
        add(workspace, RELEASED / name)
    assert open_pool(workspace, "s").size == 2
