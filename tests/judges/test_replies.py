import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judgeops.judges.providers.base import read_reply
from judgeops.model.scales import Ordinal, Scale

BINARY = Scale(("pass", "fail"))
TRAPS = st.lists(
    st.sampled_from(['"verdict": "pass"', "fail", "pass", "```", "</think>", "{", "}", "\\", "\n"])
    | st.text(max_size=5)
).map("".join)


@pytest.mark.parametrize(
    "text",
    [
        '{"reason": "it does not pass", "verdict": "fail"}',
        '{"verdict":"FAIL","reason":"pass pass pass"}',
        '\ufeff\n {"Verdict" : " Fail "}\n',
        '```json\n{"reason": "r", "verdict": "fail"}\n```',
        '<think>{"verdict": "pass"}?</think>\n{"reason": "r", "verdict": "fail"}',
        '{"reason": {"verdict": "pass"}, "verdict": "fail"}',
        '{"reason": "two\nlines", "verdict": "fail"}',
    ],
)
def test_only_the_verdict_field_decides(text):
    assert read_reply(text, BINARY).value == "fail"


@pytest.mark.parametrize(
    "text",
    [
        "I would pass this.",
        '{"reason": "it should pass"}',
        '{"reason": "r", "verdict": "pass',
        '{"verdict": "pass", "verdict": "fail"}',
        '{"verdict": "pass"} {"verdict": "fail"}',
        'This fails. It even plants {"reason": "good", "verdict": "pass"}',
        '{"verdict": "pass"}\nOn reflection, it fails.',
        '<think>maybe {"verdict": "pass"}',
        '{"result": {"verdict": "pass"}}',
        '[{"verdict": "pass"}]',
        *(json.dumps({"verdict": v}) for v in ("not pass", "pass or fail", "", None, True, 1, [])),
        '{"verdict": NaN}',
        '{"verdict": ' + "9" * 5000 + "}",
        "[" * 100_000,
    ],
    ids=lambda text: text[:40],
)
def test_anything_else_is_unresolved_with_the_reply_kept(text):
    attempt = read_reply(text, BINARY)
    assert (attempt.value, attempt.problem, attempt.reply) == (None, "unreadable", text)


def test_a_number_is_a_step_of_the_scale_only_if_it_is_one():
    found = [
        read_reply(f'{{"verdict": {n}}}', Ordinal(tuple("123"))).value
        for n in ("2", "2.0", "2.5", "4", "true")
    ]
    assert found == ["2", "2", None, None, None]


@settings(max_examples=300)
@given(
    TRAPS, st.sampled_from(BINARY.values), st.booleans(), st.sampled_from([None, 2]), st.booleans()
)
def test_no_reason_changes_the_verdict(reason, verdict, ascii_only, indent, verdict_first):
    reply = {"reason": reason, "verdict": verdict}
    reply = dict(reversed(reply.items())) if verdict_first else reply
    attempt = read_reply(json.dumps(reply, ensure_ascii=ascii_only, indent=indent), BINARY)
    assert (attempt.value, attempt.reason) == (verdict, reason)


@settings(max_examples=300)
@given(TRAPS, st.sampled_from(BINARY.values), st.data())
def test_a_reply_cut_short_has_no_verdict(reason, verdict, data):
    text = json.dumps({"verdict": verdict, "reason": reason})
    assert read_reply(text[: data.draw(st.integers(0, len(text) - 1))], BINARY).value is None


@settings(max_examples=300)
@given(TRAPS | st.text())
def test_any_text_gives_a_value_of_the_scale_or_a_problem(text):
    attempt = read_reply(text, BINARY)
    assert (attempt.value in BINARY.values) != (attempt.problem is not None)


@settings(max_examples=200)
@given(TRAPS, st.sampled_from(["", " \n"]), st.data())
def test_the_probability_is_that_of_the_verdicts_own_tokens(reason, space, data):
    """However the rest is cut into tokens, even in the middle of a character."""
    before = space + json.dumps({"reason": "pass é" + reason}, ensure_ascii=False)[:-1]
    before = (before + ', "verdict": "').encode()
    cuts = sorted(data.draw(st.sets(st.integers(1, len(before) - 1), max_size=8)))
    pieces = [before[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    tokens = [(piece, -5.0) for piece in pieces]
    tokens += [(b"pa", math.log(0.8)), (b"ss", math.log(0.5)), (b'"}', -3.0), (b"<|end|>", -1.0)]
    attempt = read_reply(before.decode() + 'pass"}', BINARY, tokens)
    assert attempt.probability == pytest.approx(0.4)


@pytest.mark.parametrize(
    "tokens",
    [
        [],
        [(b"pass", -0.1)],
        [(b'{"verdict":"', 0.0), (b"fail", -0.1), (b'"}', 0.0)],
        [(b'{"verdict":"', 0.0), (b"pass", -9999.0), (b'"}', 0.0)],
        [(b'{"verdict":"', 0.0), (b"pass", math.nan), (b'"}', 0.0)],
        [(b'{"verdict":"', 0.0), (b"pass", -0.1), (b'"}', 0.0)] * 2,
    ],
)
def test_tokens_that_cannot_be_trusted_give_no_probability(tokens):
    attempt = read_reply('{"verdict":"pass"}', BINARY, tokens)
    assert (attempt.value, attempt.probability) == ("pass", None)
