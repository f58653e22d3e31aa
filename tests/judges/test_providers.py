"""Every way in which a real server is known to misbehave, played by a loopback server."""

import math
import socket
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from judgeops.errors import InputError
from judgeops.judges.calls import Call, JudgeStopped
from judgeops.judges.endpoint_caller import MAX_OUTAGES, EndpointCaller
from judgeops.judges.providers.http import retry_after
from judgeops.judges.stored_verdicts import as_verdict
from judgeops.model.records import Item
from judgeops.model.versions import JudgeVersion
from judgeops.settings import Settings
from tests.support.judge_server import JudgeServer, Raw, Say, configure_endpoint
from tests.support.sets import definition

PASS = '{"reason": "fine", "verdict": "pass"}'


def stored(result):
    return as_verdict(result, JudgeVersion(judge="j", criterion="correct", rubric=""))


def items(count):
    return [Item(f"i{n}", f"question {n}", "answer") for n in range(count)]


def judged(endpoint="own", **judge):
    return definition(judges={"j": {"endpoint": endpoint, "model": "small"} | judge})


def answers_of(home, described, count):
    with EndpointCaller(Settings(home), described, "j") as caller:
        return caller.ask([Call(item, "correct") for item in items(count)])


@pytest.fixture
def ask(server, home):
    """Ask through an endpoint with the given options."""

    def asking(answer, count=1, judge=None, **options):
        server.answer = answer if callable(answer) else lambda request: answer
        server.configure(home, "own", **options)
        return answers_of(home, judged(**judge or {}), count)

    return asking


def error(status, message="no", headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers or {})


def message(**fields):
    return Say("pass", choice={"message": {"role": "assistant", **fields}})


NON_ANSWERS = {
    "length, though it looks whole": (Say("pass", finish="length"), "truncated"),
    "reasoning used the budget": (Say(text="", finish="length"), "truncated"),
    "native finish reason": (
        Say("pass", choice={"native_finish_reason": "MAX_TOKENS"}),
        "truncated",
    ),
    "empty with stop": (Say(text=""), "empty"),
    "null content": (message(content=None), "empty"),
    "only reasoning": (message(content="", reasoning_content=PASS), "empty"),
    "refusal": (message(content=PASS, refusal="I cannot"), "refusal"),
    "content filter": (Say("pass", finish="content_filter"), "filtered"),
    "tool calls": (Say("pass", finish="tool_calls"), "unreadable"),
    "function call": (Say("pass", finish="function_call"), "unreadable"),
    "unconstrained prose": (Say(text="This should pass."), "unreadable"),
    "json of another shape": (Say(text='{"pass": true}'), "unreadable"),
    "off the scale": (Say("maybe"), "unreadable"),
    "azure prompt filter": (error(400, code="content_filter"), "filtered"),
    "moderation": (error(403, "Your input was flagged by moderation"), "filtered"),
    "item too long": (error(400, "maximum context length: lower max_tokens"), "rejected"),
    "far too large": (Raw(200, " " * 17_000_000), "unreadable"),
    "told not to retry": (error(500, headers={"x-should-retry": "false"}), "server_error"),
    "told to wait a day": (error(429, headers={"retry-after": "86400"}), "rate_limited"),
}
OUTAGES = {
    **{f"status {status}": (error(status), "server_error") for status in (408, 409, 500, 529)},
    "rate limit": (error(429), "rate_limited"),
    "told to retry": (error(418, headers={"x-should-retry": "true"}), "server_error"),
    "error under 200": (Raw(200, {"error": {"code": 502, "message": PASS}}), "server_error"),
    "error in a choice": (Say("pass", choice={"error": {"code": 502}}), "server_error"),
    "finished by an error": (Say("pass", finish="error"), "server_error"),
    "error in an array": (Raw(503, [{"error": {"message": "busy"}}]), "server_error"),
    "a page under 200": (Raw(200, "<html>pass</html>"), "server_error"),
    "no choices": (Raw(200, {"model": "m", "choices": []}), "server_error"),
    "odd types": (Raw(200, {"choices": [{"message": {"content": 7}}]}), "server_error"),
    "a verdict under 500": (
        Raw(500, {"choices": [{"message": {"content": PASS}}]}),
        "server_error",
    ),
    "dropped": (Raw(None), "server_error"),
    "broken gzip": (Raw(200, "plain", {"content-encoding": "gzip"}), "server_error"),
}


@pytest.mark.parametrize("case", NON_ANSWERS)
def test_a_non_answer_is_unresolved_and_not_retried(ask, server, case):
    reply, problem = NON_ANSWERS[case]
    (answer,) = ask(reply)
    assert (answer.value, answer.problem, len(server.requests)) == (None, problem, 1)


@pytest.mark.parametrize("case", OUTAGES)
def test_an_outage_is_retried_twice_and_every_attempt_is_kept(ask, server, case):
    reply, problem = OUTAGES[case]
    (answer,) = ask(reply)
    assert (answer.value, answer.problem, answer.outage) == (None, problem, True)
    assert len(stored(answer).details["attempts"]) == len(server.requests) == 3


@pytest.mark.parametrize(
    "reply", [Say("pass", delay=600), Raw(200, " " * 9999, drip=0.02), Raw(200, drip_headers=0.02)]
)
def test_a_silent_or_dripping_server_times_out(ask, reply):
    assert ask(reply, timeout=0.3, retries=0)[0].problem in ("timeout", "unreachable")


def test_a_call_that_timed_out_is_retried_on_a_new_connection(ask):
    replies = iter([Say("pass"), Raw(200, drip_headers=0.02), Say("fail")])
    first, second = ask(lambda request: next(replies), 2, timeout=2, concurrency=1)
    assert [each.problem for each in second.attempts] == ["timeout", None]
    assert (first.value, second.value) == ("pass", "fail")


def test_a_verdict_ends_the_retries_and_an_unreadable_reply_is_kept(ask):
    replies = iter([error(500), Say("fail"), Say(text="so-so")])
    first, second = ask(lambda request: next(replies), 2, concurrency=1)
    assert (first.value, [each.status for each in first.attempts]) == ("fail", [500, 200])
    assert stored(second).details["attempts"][0]["reply"] == "so-so"


@pytest.mark.parametrize(
    ("finish", "problem"),
    [
        ("max_tokens", "truncated"),
        ("model_context_window_exceeded", "truncated"),
        ("pause_turn", "truncated"),
        ("refusal", "refusal"),
        ("tool_use", "unreadable"),
        ("schema_enforcement_failed", "unreadable"),
    ],
)
def test_anthropics_other_stop_reasons_are_unresolved(ask, finish, problem):
    (answer,) = ask(Say("pass", finish=finish), api="anthropic")
    assert (answer.value, answer.problem) == (None, problem)


def test_anthropic_is_asked_in_its_own_format_and_read_by_block_type(ask, server, monkeypatch):
    monkeypatch.setenv("KEY", "secret-key\n")
    content = [
        {"type": "thinking", "thinking": PASS},
        {"type": "text", "text": '{"verdict":"fail"}'},
    ]
    usage = {"input_tokens": 5, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 100}
    body = {"model": "m-9", "content": content, "stop_reason": "end_turn", "usage": usage}
    (answer,) = ask(Raw(200, body), api="anthropic", key_env="KEY")
    assert (answer.value, answer.served_model, answer.input_tokens) == ("fail", "m-9", 125)
    (request,) = server.requests
    assert (request.path, request.headers["x-api-key"]) == ("/v1/messages", "secret-key")
    assert request.headers["anthropic-version"] and request.body["max_tokens"]
    schema = request.body["output_config"]["format"]["schema"]
    assert schema["properties"]["verdict"]["enum"] == ["pass", "fail"]


def test_openai_is_asked_for_a_strict_schema_and_gives_the_verdicts_probability(ask, server):
    pieces = ['{"reason":"', "pass", '","verdict":"', "fail", '"}']
    logprobs = [{"token": t, "logprob": math.log(0.7 if t == "fail" else 0.2)} for t in pieces]
    (answer,) = ask(Say(text="".join(pieces), choice={"logprobs": {"content": logprobs}}))
    assert (answer.value, stored(answer).score) == ("fail", pytest.approx(0.7))
    (request,) = server.requests
    wanted = request.body["response_format"]["json_schema"]
    assert wanted["strict"] and wanted["schema"]["additionalProperties"] is False
    assert wanted["schema"]["required"] == ["reason", "verdict"]
    assert "authorization" not in request.headers and "seed" not in request.body


def test_a_reply_without_model_usage_or_finish_reason_still_counts(ask):
    (answer,) = ask(Raw(200, {"choices": [{"message": {"content": PASS}}], "usage": None}))
    assert (answer.value, answer.served_model, answer.input_tokens) == ("pass", None, 0)


def test_azure_gets_its_key_header_and_query(ask, server, monkeypatch):
    monkeypatch.setenv("KEY", "azure-key")
    url = server.url.replace("/v1", "/openai/deployments/d1/")
    ask("pass", url=url, key_env="KEY", key_header="api-key", query={"api-version": "2024-10-21"})
    (request,) = server.requests
    assert request.path == "/openai/deployments/d1/chat/completions?api-version=2024-10-21"
    assert request.headers["api-key"] == "azure-key" and "authorization" not in request.headers


REJECTIONS = {
    "max_tokens": error(400, "Use 'max_completion_tokens' instead.", param="max_tokens"),
    "temperature": error(400, "Unsupported value: 'temperature' does not support 0"),
    "logprobs": error(403, "You are not allowed to request logprobs from this model"),
    "response_format": Raw(400, [{"error": {"message": 'Unknown name "response_format"'}}]),
}


def picky(request):
    return next((reply for name, reply in REJECTIONS.items() if name in request.body), "fail")


def test_rejected_parameters_are_dropped_once_for_the_whole_run(ask, server):
    assert {answer.value for answer in ask(picky, 10, concurrency=1, retries=0)} == {"fail"}
    assert len(server.requests) == 10 + 5
    assert set(server.requests[-1].body) == {"model", "messages", "max_completion_tokens"}


def test_threads_that_meet_the_same_rejection_drop_no_more_than_it_names(ask, server):
    def answer(request):
        strict = request.body["response_format"]["type"] == "json_schema"
        return error(400, "json_schema is not supported") if strict else "pass"

    server.delay = 0.05
    assert {each.value for each in ask(answer, 16)} == {"pass"}
    assert all("temperature" in request.body for request in server.requests)


def test_a_validation_error_that_echoes_the_request_drops_nothing(ask, server):
    def answer(request):
        return Raw(422, {"detail": [{"loc": ["body"], "msg": "too big", "input": request.body}]})

    assert (ask(answer)[0].problem, len(server.requests)) == ("rejected", 1)


def test_anthropic_goes_on_without_a_rejected_temperature(ask):
    def answer(request):
        return (
            error(400, "`temperature` is deprecated") if "temperature" in request.body else "pass"
        )

    assert ask(answer, api="anthropic")[0].value == "pass"


def test_the_users_own_parameter_is_never_dropped(ask):
    with pytest.raises(JudgeStopped, match="rejects the judge's parameter temperature"):
        ask(picky, judge={"parameters": {"temperature": 0.7, "max_tokens": 99}})


@pytest.mark.parametrize("name", ["messages", "model", "api_base", "api_key", "tools", "n"])
def test_a_set_cannot_redirect_a_request_through_its_parameters(ask, server, name):
    with pytest.raises(InputError, match="may not send"):
        ask("pass", judge={"parameters": {name: "x"}})
    assert not server.requests


def test_the_operator_can_allow_another_parameter(ask, server):
    routing = {"provider": {"require_parameters": True}}
    ask("pass", judge={"parameters": routing}, allow_parameters=["provider"])
    assert server.requests[0].body["provider"] == routing["provider"]


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (error(401), "refused the API key"),
        (error(403), "refused the API key"),
        (Raw(400, [{"error": {"message": "API key not valid."}}]), "refused the API key"),
        (error(402), "no credit"),
        (Raw(200, {"error": {"code": 402, "message": "no"}}), "no credit"),
        (error(429, type="insufficient_quota"), "no credit"),
        (error(429, code="insufficient_quota"), "no credit"),
        (error(429, code="credit_balance_exhausted"), "no credit"),
        (error(429, details={"error_code": "enforced_spend_limit_reached"}), "no credit"),
        (error(400, "Your credit balance is too low to access the API."), "no credit"),
        (error(404), "no such model"),
    ],
)
def test_a_fatal_error_stops_everything_at_once(ask, server, reply, said):
    with pytest.raises(JudgeStopped, match=said):
        ask(reply, 100, concurrency=4)
    assert len(server.requests) <= 4


def test_a_redirect_is_never_followed(ask):
    with JudgeServer() as other, pytest.raises(JudgeStopped, match="redirects"):
        ask(Raw(307, "", {"location": other.url + "/chat/completions"}))
    assert not other.requests


def test_a_server_that_is_down_is_given_up_early(home):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        configure_endpoint(home, "own", url=url, retries=0, concurrency=1)
        with EndpointCaller(Settings(home), judged(), "j") as caller:
            answers = caller.ask([Call(item, "correct") for item in items(500)])
    assert all(answer.outage for answer in answers) and caller.stopped == "outage"
    assert MAX_OUTAGES <= caller.calls <= MAX_OUTAGES + 2


def test_retry_after_is_read_in_all_its_forms():
    date = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    assert retry_after({"retry-after-ms": "1500", "retry-after": "9"}) == 1.5
    assert retry_after({"retry-after": "9"}) == 9
    assert retry_after({"retry-after": date}) == pytest.approx(3600, abs=120)
    assert [retry_after({"retry-after": odd}) for odd in ("soon", "nan", "-1")] == [None, None, 0]


def test_a_retry_waits_as_long_as_it_was_told(ask):
    times = []

    def answer(request):
        times.append(time.monotonic())
        return error(429, headers={"retry-after-ms": "400"}) if len(times) == 1 else "pass"

    assert ask(answer)[0].value == "pass"
    assert times[1] - times[0] >= 0.4


@pytest.mark.parametrize(
    "limit", [{"requests_per_minute": 600}, {"tokens_per_minute": 66_000, "concurrency": 1}]
)
def test_rate_limits_space_the_calls(ask, limit):
    start = time.monotonic()
    ask("pass", 5, **limit)
    assert time.monotonic() - start >= 0.4


def test_concurrency_is_reached_and_never_exceeded(ask, server):
    together = threading.Barrier(3, timeout=60)
    ask(lambda request: (together.wait(), "pass")[1], 12, concurrency=3)
    assert server.most_at_once == 3


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"api": "openai"}, "needs `url`"),
        ({"url": "127.0.0.1:9/v1"}, "write an address"),
        ({"url": "http://me:sk-abc@127.0.0.1:9/v1"}, "key out of the address"),
        ({"url": "http://127.0.0.1:9/v1", "key_env": "sk-abc"}, "not the key itself"),
        ({"url": "http://127.0.0.1:9/v1", "key": "sk-abc"}, "no such setting"),
        ({"url": "http://127.0.0.1:9/v1", "key_env": "UNSET_KEY"}, "UNSET_KEY is not set"),
        ({"api": "python", "function": "no_such_module:f"}, "Cannot load"),
    ],
)
def test_a_bad_endpoint_is_explained_without_its_secret(home, options, said):
    configure_endpoint(home, "own", **options)
    with pytest.raises(InputError, match=said) as caught:
        answers_of(home, judged(), 1)
    assert "sk-abc" not in str(caught.value)


def test_a_set_cannot_name_an_address(home, server):
    with pytest.raises(InputError, match="does not have"):
        EndpointCaller(Settings(home), judged(server.url), "j")


def test_a_python_function_can_judge(home, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    configure_endpoint(home, "own", api="python", function="rule_judge:grade", backoff=0)
    (home / "rule_judge.py").write_text(
        "def grade(call):\n"
        "    full = {'verdict': 'fail', 'reason': call['output'], "
        "'probability': 0.8, 'model': 'v2'}\n"
        "    return [True, 'FAIL', full, None, 0.7][int(call['input'].split()[1])]\n"
    )
    answers = answers_of(home, judged(), 6)
    assert [each.value for each in answers] == ["pass", "fail", "fail", None, None, None]
    assert (answers[2].reason, answers[2].probability, answers[2].served_model) == (
        "answer",
        0.8,
        "v2",
    )
    assert answers[5].outage and "IndexError" in answers[5].detail


def test_a_program_can_judge_and_its_failure_is_no_verdict(home):
    script = (
        "import json, sys; call = json.load(sys.stdin); "
        f"print({PASS!r}); sys.exit('broken' if call['id'] == 'i1' else 0)"
    )
    configure_endpoint(
        home, "own", api="program", command=[sys.executable, "-c", script], retries=0
    )
    first, second = answers_of(home, judged(), 2)
    assert (first.value, first.reason, second.value) == ("pass", "fine", None)
    assert "status 1: broken" in second.detail
