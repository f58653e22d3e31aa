"""A response cache between judgeops and the judge must not pass for the judge."""

import json
import time

import pytest

from judgeops.access import OPERATOR
from judgeops.judges.calls import Call
from judgeops.judges.endpoint_caller import EndpointCaller
from judgeops.judges.run import run_judge
from judgeops.model.records import Item
from judgeops.settings import Settings
from tests.support.judge_server import Raw, ResponseCache, Say
from tests.support.judged_sets import store_set, stored_verdicts
from tests.support.sets import definition

DESCRIBED = definition(judges={"j": {"endpoint": "own", "model": "small"}})
CALLS = [Call(Item(f"i{n}", f"question {n}", "answer"), "correct") for n in range(4)]


def ask_afresh(home, calls=CALLS, earlier=()):
    with EndpointCaller(
        Settings(home), DESCRIBED, "j", fresh=True, earlier_replies=earlier
    ) as caller:
        return [each.value or each.problem for each in caller.ask(calls)], caller.reply_ids


def unless_told(header):
    return lambda request: None if header in request.headers else request.prompt


CACHE_KEYS = {
    "the body's bytes": lambda request: request.content,
    "the parsed body": lambda request: json.dumps(request.body, sort_keys=True),
    "http": unless_told("cache-control"),
    "cloudflare": unless_told("cf-aig-skip-cache"),
    "portkey": unless_told("x-portkey-cache-force-refresh"),
}


@pytest.mark.parametrize("api", ["openai", "anthropic"])
@pytest.mark.parametrize("cache", CACHE_KEYS)
def test_a_judge_that_breaks_behind_a_cache_is_seen_to(server, home, cache, api):
    server.configure(home, "own", api)
    server.answer = ResponseCache(lambda request: "fail", CACHE_KEYS[cache])
    assert ask_afresh(home)[0] == ["fail"] * 4
    server.answer.answer = lambda request: "pass"
    assert ask_afresh(home)[0] == ["pass"] * 4
    assert len({request.prompt for request in server.requests}) == 4


def test_a_server_that_rejects_the_nonce_still_gets_a_body_of_its_own(server, home):
    server.configure(home, "own")
    cache = ResponseCache(lambda request: "fail", CACHE_KEYS["the body's bytes"])
    refusal = Raw(422, {"detail": [{"loc": ["body", "user"], "msg": "Extra inputs"}]})
    server.answer = lambda request: refusal if "user" in request.body else cache(request)
    assert ask_afresh(home)[0] == ["fail"] * 4
    cache.answer = lambda request: "pass"
    assert ask_afresh(home)[0] == ["pass"] * 4


def test_litellm_gets_its_own_switch_once_it_has_replayed(server, home):
    server.configure(home, "own")
    server.answer = ResponseCache(
        lambda request: "fail",
        lambda request: None if request.body.get("cache") == {"no-cache": True} else request.prompt,
        hit={"x-litellm-cache-key": "6b86"},
    )
    ask_afresh(home)
    assert not any("cache" in request.body for request in server.requests)
    server.answer.answer = lambda request: "pass"
    assert ask_afresh(home)[0] == ["pass"] * 4


@pytest.mark.parametrize(
    ("headers", "hours_old", "outcome"),
    [
        ({"X-OpenRouter-Cache-Status": "HIT"}, 0, "replayed"),
        ({"x-portkey-cache-status": "SEMANTIC HIT"}, 0, "replayed"),
        ({"Helicone-Cache": "HIT"}, 0, "replayed"),
        ({"x-cache": "TCP_HIT"}, 0, "replayed"),
        ({"age": "3600"}, 0, "replayed"),
        ({}, 1, "replayed"),
        ({"x-cache": "Miss from cloudfront", "cf-cache-status": "DYNAMIC", "age": "0"}, 0, "pass"),
        ({"x-prompt-cache": "hit"}, 0, "pass"),
        ({}, 400_000, "pass"),
    ],
)
def test_a_reply_that_shows_it_was_replayed_is_no_answer(server, home, headers, hours_old, outcome):
    server.configure(home, "own")
    created = int(time.time()) - 3600 * hours_old
    server.answer = lambda request: Say("pass", headers=headers, fields={"created": created})
    assert ask_afresh(home)[0] == [outcome] * 4


def test_a_silent_cache_gives_itself_away_by_its_ids(server, home):
    server.configure(home, "own", concurrency=1)
    server.answer = ResponseCache(lambda request: "pass")
    outcomes, reply_ids = ask_afresh(
        home, CALLS + [Call(c.item, "correct", None, 2) for c in CALLS]
    )
    assert outcomes == ["pass"] * 4 + ["replayed"] * 4
    assert ask_afresh(home, earlier=reply_ids)[0] == ["replayed"] * 4


@pytest.mark.parametrize("prompt", [None, "Is {{ raw.output }} right for {{ raw.input }}?"])
def test_a_new_version_is_not_graded_from_a_cache_of_the_messages(workspace, server, prompt):
    judge = {"endpoint": "local", "model": "small", "prompt": prompt}
    store_set(workspace, 6, judges={"cheap": judge})
    server.answer = ResponseCache(lambda request: "fail")
    run_judge(workspace, OPERATOR, "tickets", "cheap")
    server.answer.answer = lambda request: "pass"
    run_judge(workspace, OPERATOR, "tickets", "cheap", tag="upgrade")
    assert [calls[0].value for calls in stored_verdicts(workspace).values()] == ["pass"] * 6


def test_a_server_that_gives_every_reply_one_id_is_no_cache(server, home):
    server.configure(home, "own", concurrency=1)
    server.answer = lambda request: Say("pass", fields={"id": "chatcmpl-1"})
    calls = [Call(call.item, "correct", None, repeat) for call in CALLS for repeat in (1, 2)]
    outcomes, reply_ids = ask_afresh(home, calls)
    assert outcomes == ask_afresh(home, calls, reply_ids)[0] == ["pass"] * 8
