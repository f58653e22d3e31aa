import json

import pytest

from judgeops.access import OPERATOR
from judgeops.judges.editing import save_judge
from judgeops.judges.prices import Cost, cost_of, cost_per_item, money
from judgeops.judges.run import run_judge
from judgeops.model.definition import Judge
from judgeops.sets.opening import open_pool
from judgeops.settings import Settings
from tests.support.judge_server import JudgeServer, configure_endpoint
from tests.support.judged_sets import DEVELOPER, honest, store_set

OPENAI = {"url": "https://api.openai.com/v1"}


@pytest.mark.parametrize(
    ("endpoint", "model", "dollars"),
    [
        (OPENAI, "gpt-4o-mini", 0.15 + 0.06),  # OpenAI's list: $0.15 and $0.60 a million
        (OPENAI | {"price": {"input": 2, "output": 10}}, "gpt-4o-mini", 2 + 1),
        (OPENAI, "a-model-of-ours", None),
        ({"url": "http://127.0.0.1:8080/v1"}, "gpt-4o-mini", None),
        ({"api": "python", "function": "rules:judge"}, "gpt-4o-mini", None),
        ({"url": "http://127.0.0.1:8080/v1", "price": {"input": 0, "output": 0}}, "own", 0),
    ],
)
def test_a_price_is_the_endpoints_or_the_vendors_or_unknown(home, endpoint, model, dollars):
    """Only the configuration is read, and nothing is called."""
    configure_endpoint(home, "e", **endpoint)
    cost = cost_of(Settings(home), Judge(endpoint="e", model=model), 1000, 1000, 100)
    assert (cost.input_tokens, cost.output_tokens) == (1_000_000, 100_000)
    assert cost.dollars == (None if dollars is None else pytest.approx(dollars))


def test_an_unknown_or_small_price_never_reads_as_nothing():
    total = Cost(calls=1, dollars=2.0) + Cost(calls=1, dollars=None)
    assert total.dollars is None and "unknown price" in total.tokens_and_price
    assert [money(it) for it in (0, 0.000042, 1234.5)] == ["$0.00", "$0.000042", "$1,234.50"]


def test_a_dry_run_prices_the_calls_that_are_missing(workspace, home, cli):
    with JudgeServer(honest) as server:
        server.configure(home, price={"input": 0, "output": 1000})
        store_set(workspace, 30, pairs=True)
        run_judge(workspace, OPERATOR, "tickets", "cheap", max_calls=20, concurrency=1)
        dry_run = ("judge", "run", "tickets", "--judge", "cheap", "--dry-run")
        cost = json.loads(cli(*dry_run, "--json").stdout)["cost"]
        # The server reports 100 tokens for every prompt, and 10 for every reply.
        assert (cost["calls"], cost["output_tokens"], cost["dollars"]) == (40, 400, 0.4)
        words = sum(len(request.prompt.split()) for request in server.requests) * 2
        assert words < cost["input_tokens"] < 2.5 * words
        assert "$0.40" in cli(*dry_run).stdout and len(server.requests) == 20
    pool = open_pool(workspace, "tickets")
    each = cost_per_item(workspace.settings, pool, pool.version("cheap", "better"))
    assert (each.calls, each.tokens, each.dollars) == (2, 220, pytest.approx(0.02))


def test_a_developers_dry_run_tells_nothing_of_a_held_out_item(workspace, server):
    pool = store_set(workspace, holdout=0.5)
    held = pool.items([pool.holdout.argmax()])[0]
    tokens = {}
    for guess in (held.input, "no such input"):
        prompt = "{% if raw.input == '" + guess + "' %}" + "word " * 500 + "{% endif %}"
        save_judge(workspace, DEVELOPER, "tickets", "cheap", {"prompt": prompt})
        for actor in (DEVELOPER, OPERATOR):
            run = run_judge(workspace, actor, "tickets", "cheap", split="holdout", dry_run=True)
            tokens.setdefault(actor.role, set()).add(run.cost.input_tokens)
    assert (len(tokens["developer"]), len(tokens["lead"])) == (1, 2)
