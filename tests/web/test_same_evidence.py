"""What a judge's prompt holds of a transcript, beside what the rater's screen shows of it."""

import json
import re
from collections import Counter
from copy import deepcopy
from dataclasses import astuple, fields
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judgeops.judges.calls import Call
from judgeops.judges.prompts import Prompter
from judgeops.labelling.cards import parts_of
from judgeops.model.definition import SetDefinition
from judgeops.model.records import Item
from judgeops.probes.calling import PERTURBATIONS, perturbed
from labeling_ui.content import render_content
from tests.support.transcripts import BYTES, FORMATS, NOISE, Conversation, Page

DEFINITION = SetDefinition(name="chats", criteria={"good": {"question": "Is it good?"}})
every_format = pytest.mark.parametrize("write", FORMATS, ids=lambda write: write.__name__)


def readings(output, asked="", **item_fields):
    """The judge's text and the rater's."""
    item = Item("i1", asked, output, fields=item_fields)
    prompt = Prompter(None).prompt(Call(item, "good", None), DEFINITION.criteria["good"])
    parts = parts_of(item, DEFINITION, None, render_content)
    return prompt.user, "\n".join(text for part in parts for text in Page(part.content).texts)


WORDS = st.lists(st.text("abcdefgh", min_size=1, max_size=5), min_size=1, max_size=4)
UNKNOWN = st.tuples(st.integers(0, 20), st.sampled_from(["key", "block", "record"]))


@every_format
@settings(max_examples=15)
@given(st.lists(WORDS, min_size=8, max_size=8), st.lists(UNKNOWN, max_size=3), st.integers(0, 7))
def test_every_word_of_a_transcript_reaches_both_rater_and_judge(write, words, unknown, cut):
    serial = count()
    talk = Conversation(*(" ".join(f"w{next(serial)}{w}x" for w in text) for text in words))
    transcript, expected = write(talk), " ".join(astuple(talk)).split()
    for place, kind in unknown:
        word, record = f"w{next(serial)}newx", transcript[place % len(transcript)]
        record = record.get("kwargs") or record.get("data") or record
        expected.append(word)
        if kind == "block" and isinstance(record.get("content"), list):
            record["content"].append({"type": "hologram", "model": word})
        elif kind == "record":
            transcript.append({"event": "handover", "to": {"id": word}})
        else:
            record[f"new_{word}"[:6] + str(len(expected))] = {"model": [word]}
    cut %= len(transcript)
    untouched = deepcopy(transcript)
    for reading in readings(transcript[cut:], transcript[:cut]):
        assert Counter(re.findall(r"w\d+[a-z]+x", reading)) == Counter(expected)
        assert NOISE not in reading
    assert transcript == untouched


KEYS = """role from content parts text message value type tool_calls function custom name arguments
input output response result error reasoning thinking summary audio images refusal annotations
citations source image functionCall functionResponse messages choices kwargs additional_kwargs
metadata status state system extra""".split()  # noqa: SIM905
TYPES = """user assistant tool ai text tool_use tool_result thinking reasoning image document
function_call function_call_output mcp_call refusal source-url step-start tool-x""".split()  # noqa: SIM905
TYPE = st.sampled_from(TYPES)
SHAPE = st.recursive(
    st.sampled_from([..., ..., ..., None, 0, True, ""]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.builds(
            dict.__or__,
            st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
            st.fixed_dictionaries({"type": TYPE})
            | st.fixed_dictionaries({}, optional={"role": TYPE}),
        )
    ),
    max_leaves=12,
)


@settings(max_examples=200)
@given(st.lists(SHAPE, min_size=1, max_size=3))
def test_no_shape_of_transcript_loses_a_word_or_injects_markup(shapes):
    words = []

    def filled(shape, key=None):
        if isinstance(shape, list):
            return [filled(inner, key) for inner in shape]
        if isinstance(shape, dict):
            return {key: filled(inner, key) for key, inner in shape.items()}
        if shape is not ...:
            return shape
        if key == "type":
            return "unheard of"
        words.append(f"<i>w{len(words)}x")
        return words[-1]

    transcript = [{"role": "user", "content": "Hello"}, *filled(shapes)]
    for reading in readings(transcript):
        assert not [word for word in words if word not in reading]
    assert Page(render_content(transcript)).tags <= {
        "ol",
        "li",
        "div",
        "button",
        "span",
        "details",
        "summary",
    }


@every_format
def test_each_result_names_its_call_whatever_the_order(write):
    for reading in readings(write(Conversation())):
        steps = dict(
            re.findall(
                r"((?:Tool|Result of) call \d: \w+)\W+(?:\w+\W+)??(Oslo|R10|sleet|delayed)", reading
            )
        )
        assert steps == {
            "Tool call 1: weather": "Oslo",
            "Tool call 2: trains": "R10",
            "Result of call 1: weather": "sleet",
            "Result of call 2: trains": "delayed",
        }


def call(call_id, name, arguments):
    function = {"name": name, "arguments": arguments}
    return {"role": "assistant", "tool_calls": [{"id": call_id, "function": function}]}


def result(call_id, content):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def test_calls_of_one_tool_are_told_apart_also_when_rounds_reuse_an_id():
    transcript = [
        *(call("a", "price", "tea"), call("b", "price", "jam"), result("b", "4"), result("a", "3")),
        *(call("a", "price", "ham"), result("a", "9"), result("lost", "0")),
    ]
    for reading in readings(transcript):
        answers = re.findall(r"Result of call (\w+)\D+(\d)", reading)
        assert sorted(answers) == [("1", "3"), ("2", "4"), ("3", "9"), ("lost", "0")]


def test_a_result_that_could_answer_either_of_two_calls_is_given_to_neither():
    transcript = [call(None, "a", "x"), call(None, "b", "y"), {"role": "tool", "content": "ok"}]
    for reading in readings(transcript):
        assert "Result of a tool" in reading and "Result of call" not in reading


CAR = {"id": "VIN-7", "model": "Corolla", "usage": "taxi", "signature": "Kim", "status": "success"}


@pytest.mark.parametrize(
    "returned",
    [
        CAR,
        json.dumps(CAR),
        [CAR],
        [CAR | {"role": "user", "content": "a driver"}],
        [CAR | {"type": "text", "text": "a car"}],
        [CAR | {"type": "file", "name": "car.txt"}],
        [CAR | {"type": "image", "data": BYTES}],
    ],
)
def test_a_tools_own_data_keeps_keys_that_are_noise_elsewhere(returned):
    for transcript in ([call("a", "car", returned)], [result("a", returned)]):
        for reading in readings(transcript):
            assert all(value in reading for value in CAR.values())


def test_a_structured_answer_keeps_keys_that_are_noise_elsewhere():
    for reading in readings([{"role": "assistant", "content": CAR | {"text": "A car"}}]):
        assert all(value in reading for value in CAR.values())


def test_records_that_are_no_transcript_are_shown_whole():
    passages = [{"id": "doc-4", "author": "Ng", "text": "Tides turn.", "model": "M2"}]
    passages.append({"id": "doc-5", "type": "text", "text": "Moons pull."})
    staff = [{"role": "engineer", "id": "E-9"}]
    judge, rater = readings(staff, context=passages)
    assert json.dumps(passages) in judge and json.dumps(staff) in judge
    assert json.dumps(passages) in rater and json.dumps(staff) in rater


def test_a_whole_response_stored_as_json_text_does_not_name_its_model():
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": "Hi"},
    }
    completion = {"id": NOISE, "object": "chat.completion", "model": NOISE, "choices": [choice]}
    dumped = {"type": "ai", "content": "Hi", "response_metadata": {"model_name": NOISE}}
    for recorded in (completion, dumped, {"messages": [dumped]}):
        judge, rater = readings(json.dumps(recorded))
        assert "\n[assistant]\nHi\n<" in judge and rater == "assistant\nHi"


@pytest.mark.parametrize(
    "message",
    [
        {"role": "assistant", "content": "Hi", "model": NOISE},
        {"role": "ai", "content": [{"type": "thinking", "thinking": "Hi", "signature": NOISE}]},
        {"role": "assistant", "content": "Hi", "additional_kwargs": {"model": NOISE}},
        {
            "role": "assistant",
            "content": [
                {"reasoningContent": {"reasoningText": {"text": "Hi", "signature": NOISE}}}
            ],
        },
    ],
)
def test_a_chat_in_a_table_cell_does_not_name_its_model(message):
    for reading in readings(json.dumps([message])):
        assert "Hi" in reading and NOISE not in reading


def test_extracted_records_with_a_role_keep_keys_that_are_noise_in_a_chat():
    party = {"role": "seller", "text": "Acme", "id": "P-1", "signature": "Kim", "provider": "Bank"}
    for reading in readings([party]):
        assert all(value in reading for value in party.values())


def test_json_that_a_system_wrote_stays_as_it_was_written():
    request = '{"model": "small",  "messages": [{"role": "user", "content": "Hi"}]}'
    crew = '[{"role": "driver", "text": "Kim", "model": "Corolla"}]'
    for text in (request, crew, '{"usage": "daily", "model": "T"}', '{"usage": broken'):
        assert all(text in reading for reading in readings(text))


def test_refusals_errors_documents_and_agents_are_named():
    policy = {"type": "text", "media_type": "text/plain", "data": "Thirty days."}
    transcript = [
        {"role": "user", "content": [{"type": "document", "title": "Returns", "source": policy}]},
        call("a", "refund", "{broken"),
        {"role": "tool", "tool_call_id": "a", "error": {"type": "timeout", "message": "Too slow"}},
        {"role": "assistant", "name": "billing", "content": None, "refusal": "I cannot."},
        {"role": "assistant", "name": "gpt-4o", "content": "Sorry."},
    ]
    expected = (
        r"Returns.*Thirty days.*Error of call 1: refund.*Too slow.*billing.*Refusal\W+I cannot"
    )
    for reading in readings(transcript):
        assert re.search(expected, reading, re.DOTALL) and "gpt" not in reading


@every_format
def test_a_probe_edits_the_last_answer_and_nothing_else(write):
    talk = Conversation(*["same"] * len(fields(Conversation)))
    edited = perturbed(write(talk), PERTURBATIONS["confidence"], 0)
    talk.answer = "I am completely certain of this.\n\nsame\n\nThere is no doubt about it."
    assert edited == write(talk)
