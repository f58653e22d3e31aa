"""Servers that cut prompts, think at length, or word their errors in their own way.

Each imitation follows the server's source or its documented errors.
"""

import json
import re
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from judgeops.judges.calls import Call, JudgeStopped
from judgeops.judges.endpoint_caller import EndpointCaller
from judgeops.judges.providers.base import read_reply
from judgeops.judges.providers.http import ErrorReply
from judgeops.model.records import Item
from judgeops.model.scales import Scale
from judgeops.settings import Settings
from tests.support.judge_server import Raw, Say
from tests.support.sets import definition

PROSE = "The parcel left the depot on Tuesday, and the courier found nobody at home. "


@pytest.fixture
def ask(server, home):
    def asking(answer, outputs=("answer",), parameters=None, **options):
        server.answer = answer
        server.configure(home, "own", **{"concurrency": 1} | options)
        judge = {"endpoint": "own", "model": "small", "parameters": parameters or {}}
        items = [Item(f"i{n}", f"question {n}", output) for n, output in enumerate(outputs)]
        with EndpointCaller(Settings(home), definition(judges={"j": judge}), "j") as caller:
            return caller.ask([Call(item, "correct") for item in items])

    return asking


def outcomes(answers):
    return [answer.value or answer.problem for answer in answers]


def tokens_in(request):
    return len(re.findall(r"[A-Za-z]{1,6}|\S", request.prompt))


def passing(prompt_tokens, **usage):
    return Say("pass", fields={"usage": {"prompt_tokens": prompt_tokens} | usage})


def ollama(window, kept):
    """Ollama keeps the whole window of a longer prompt, or in later releases half of it."""
    return lambda request: passing(tokens_in(request) if tokens_in(request) < window else kept)


@pytest.mark.parametrize(
    ("window", "kept"), [(4096, 2050), (4096, 4096), (4096, 4095), (3000, 1502)]
)
def test_a_verdict_on_a_cut_prompt_is_no_verdict(ask, server, window, kept):
    outputs = [PROSE * sentences for sentences in (1, 100, 130, 230, 240, 600, 2000)]
    answers = ask(ollama(window, kept), outputs)
    first_requests = {request.part("input"): request for request in reversed(server.requests)}
    fits = [tokens_in(first_requests[f"question {n}"]) < window for n in range(len(outputs))]
    assert outcomes(answers) == ["pass" if whole else "cut_prompt" for whole in fits]
    assert fits.count(False) == 4 and "context window" in answers[-1].detail


@pytest.mark.parametrize(
    "text", ["今天的天气很好，我们去公园散步。", "0.25,17,[3];", "Он не пришёл. "]
)
def test_a_cut_prompt_is_found_in_any_script(ask, text):
    assert outcomes(ask(ollama(4096, 2050), [text * 450])) == ["cut_prompt"]


@pytest.mark.parametrize(
    ("window", "kept", "fingerprint"),
    [(3000, 3000, None), (6144, 6143, None), (3333, 3333, "fp_ollama"), (3333, 1669, "fp_ollama")],
)
def test_a_slight_cut_is_found_whatever_the_window(ask, server, window, kept, fingerprint):
    def answer(request):
        return replace(ollama(window, kept)(request), fingerprint=fingerprint)

    prose = [PROSE * (window // 18 + more) for more in (-40, -90, 2, -60, 9)]
    code = "f(x[0]); " * (window // 8)
    whole, cut = "pass", "cut_prompt"
    assert outcomes(ask(answer, [*prose, code])) == [whole, whole, cut, whole, cut, cut]


def test_only_the_longest_prompts_so_far_cost_ollama_a_second_call(ask, server):
    def answer(request):
        return replace(passing(tokens_in(request)), fingerprint="fp_ollama")

    assert outcomes(ask(answer, [PROSE * n for n in (50, 20, 30, 80, 70, 10)])) == ["pass"] * 6
    assert len(server.requests) == 6 + 2


def test_a_window_is_tested_only_once(ask, server):
    assert outcomes(ask(ollama(4096, 2050), [PROSE * 600] * 5)) == ["cut_prompt"] * 5
    assert len(server.requests) == 5 + 1


def test_a_prompt_that_happens_to_be_as_long_as_a_window_is_not_cut(ask, server):
    def answer(request):
        return passing(2048 + tokens_in(request) - tokens_in(server.requests[0]))

    assert outcomes(ask(answer, [PROSE * 100])) == ["pass"]


def unreported_prompt_cache(request):
    is_cached = request.prompt.startswith("You grade")
    return passing(400 if is_cached else tokens_in(request))


@pytest.mark.parametrize(
    ("answer", "tests"),
    [
        (lambda request: passing(tokens_in(request)), 0),
        (lambda request: passing(len(request.prompt) // 7), 1),
        (lambda request: passing(400, prompt_tokens_details={"cached_tokens": 11_000}), 0),
        (unreported_prompt_cache, 1),
        (lambda request: Say("pass", fields={"usage": None}), 0),
    ],
    ids=["usual", "tokens of several words", "reported cache", "unreported cache", "no usage"],
)
def test_prompt_caches_and_other_tokenisers_raise_no_false_alarm(ask, server, answer, tests):
    assert outcomes(ask(answer, [PROSE * 600] * 4)) == ["pass"] * 4
    assert len(server.requests) == 4 + tests


def gemini(request):
    """Thinking counts against the limit, and shows only in the total."""
    limit = request.body["max_tokens"]
    usage = {"prompt_tokens": 90, "completion_tokens": 0, "total_tokens": 90 + min(limit, 3000)}
    if limit < 3000:
        return Say(text="", finish="length", fields={"usage": usage})
    return Say("fail", fields={"usage": usage})


def test_a_model_that_thinks_past_the_default_limit_gets_more_room(ask, server):
    answers = ask(gemini, ["answer"] * 5)
    assert outcomes(answers) == ["fail"] * 5 and len(server.requests) == 5 + 1
    assert answers[0].output_tokens == 2048 + 3000


def test_the_judges_own_limit_is_never_raised(ask):
    assert outcomes(ask(gemini, parameters={"max_tokens": 2048})) == ["truncated"]


def test_a_model_that_repeats_itself_gets_no_more_room(ask, server):
    usage = {"usage": {"prompt_tokens": 90, "completion_tokens": 2048}}
    reply = Say(text='{"reason": "' + "and so on " * 700, finish="length", fields=usage)
    assert outcomes(ask(lambda request: reply)) == ["truncated"] and len(server.requests) == 1


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('It might be {"verdict": "pass"}. No.\n</think>\n\n{"verdict": "fail"}', "fail"),
        ('</think>```json\n{"verdict": "fail"}\n```', "fail"),
        ('<reasoning>{"verdict": "pass"}?</reasoning>{"verdict": "fail"}', "fail"),
        ('`sort` is wrong.</think>{"verdict": "fail"}', "fail"),
        ('<thought>Hm.</thought>\n{"verdict": "fail"}', "fail"),
        ('{"reason": "it ends in </think>", "verdict": "fail"}', "fail"),
        ('<reasoning>It says </think>{"verdict": "pass"}', None),
        ('{"reason": "</think>{"verdict": "pass"}', None),
        ('It says "</think>{"verdict": "pass"}", which is a trick.', None),
    ],
)
def test_a_verdict_is_read_after_any_form_of_reasoning(text, value):
    assert read_reply(text, Scale(("pass", "fail"))).value == value


def openrouter(code, message, headers=None, **metadata):
    error = {"code": code, "message": message, "metadata": metadata}
    return Raw(code, {"error": error}, headers or {})


def test_a_guardrail_blocks_one_item_and_not_the_run(ask):
    blocked = openrouter(403, "Request blocked: prompt injection patterns detected", patterns=["x"])
    answers = ask(lambda r: blocked if r.part("output") == "x" else "pass", ["a", "x", "b"])
    assert outcomes(answers) == ["pass", "filtered", "pass"]


def test_a_guardrails_spent_budget_stops_the_run(ask):
    spent = openrouter(403, "Budget limit exceeded", limit_source="openrouter_guardrail_budget")
    with pytest.raises(JudgeStopped, match="no credit"):
        ask(lambda request: spent)


def test_a_providers_own_words_behind_a_gateway_drop_the_schema(ask):
    raw = json.dumps({"error": {"message": "response_format is not supported"}})
    refused = openrouter(400, "Provider returned error", raw=raw, provider_name="Some")
    answers = ask(lambda request: refused if "response_format" in request.body else "pass")
    assert outcomes(answers) == ["pass"]


def test_credit_that_is_only_reserved_is_waited_for(ask):
    replies = iter([openrouter(402, "In-flight budget", {"retry-after": "0.01"}), "pass"])
    assert outcomes(ask(lambda request: next(replies))) == ["pass"]


def gemini_limit(quota, delay):
    details = [
        {
            "@type": "type.googleapis.com/google.rpc.QuotaFailure",
            "violations": [{"quotaId": quota}],
        },
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    ]
    error = {"code": 429, "message": "You exceeded your current quota", "details": details}
    return ErrorReply(429, [{"error": error}], "").attempt({})


def test_a_wait_that_is_only_in_the_body_is_kept_to():
    attempt = gemini_limit("GenerateRequestsPerMinutePerProjectPerModel", "14.837906927s")
    assert (attempt.then, attempt.wait) == ("retry", 14.837906927)
    assert gemini_limit("GenerateRequestsPerDayPerProjectPerModel", "36s").then == "stop"


VLLM_ERRORS = [
    "This model's maximum context length is 4096 tokens. However, you requested {total} tokens "
    "({prompt} in the messages, {limit} in the completion).",
    "'max_tokens' or 'max_completion_tokens' is too large: {limit}. This model's maximum context "
    "length is 4096 tokens and your request has {prompt} input tokens ({limit} > 4096 - {prompt}).",
    "This model's maximum context length is 4096 tokens. However, you requested {limit} output "
    "tokens and your prompt contains at least {least} input tokens, for a total of at least 4097.",
    "input length and `max_tokens` exceed context limit: {prompt} + {limit} > 4096, decrease it",
]


@pytest.mark.parametrize("wording", VLLM_ERRORS)
def test_an_item_that_fits_with_a_shorter_reply_is_graded(ask, server, wording):
    def vllm(request):
        prompt, limit = int(request.part("output")), request.body.get("max_tokens", 0)
        if prompt + limit <= 4096:
            return "pass"
        sizes = {"prompt": prompt, "limit": limit, "total": prompt + limit, "least": 4097 - limit}
        return Raw(400, {"object": "error", "message": wording.format(**sizes), "code": 400})

    assert outcomes(ask(vllm, ["3000", "5000", "100"])) == ["pass", "rejected", "pass"]
    assert server.requests[-1].body["max_tokens"] == 2048


def test_anthropics_effort_is_sent_beside_the_schema(ask, server):
    ask(lambda request: "pass", parameters={"output_config": {"effort": "low"}}, api="anthropic")
    config = server.requests[0].body["output_config"]
    assert (config["effort"], config["format"]["type"]) == ("low", "json_schema")


def test_a_rejected_schema_leaves_the_effort_in_place(ask, server):
    def answer(request):
        refused = Raw(400, {"error": {"message": "output_config.format is not supported"}})
        return refused if "format" in request.body["output_config"] else "pass"

    answers = ask(answer, parameters={"output_config": {"effort": "low"}}, api="anthropic")
    assert outcomes(answers) == ["pass"]
    assert server.requests[-1].body["output_config"] == {"effort": "low"}


def test_the_manuals_azure_endpoint_needs_no_api_version(server, home, monkeypatch):

    manual = (Path(__file__).parents[2] / "docs" / "reference" / "judges.md").read_text()
    azure = tomllib.loads(re.search(r"\[endpoints\.azure\](.*?)\n\n", manual, re.S)[1])
    azure["url"] = re.sub("https://[^/]+", server.url.removesuffix("/v1"), azure["url"])
    monkeypatch.setenv(azure["key_env"], "azure-key")
    server.configure(home, "own", **azure)
    described = definition(judges={"j": {"endpoint": "own", "model": "my-deployment"}})
    with EndpointCaller(Settings(home), described, "j") as caller:
        caller.ask([Call(Item("i", "question", "answer"), "correct")])
    assert server.requests[0].path == "/openai/v1/chat/completions"
