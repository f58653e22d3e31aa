"""A reply that a response cache replays is never evidence of no change."""

import random

from sqlmodel import select

from judgeops.store.tables.drift import BaselineRow
from tests.support.drift import erring, store_tickets
from tests.support.judge_server import ResponseCache


class TextCache:
    """Keeps only the verdict for each prompt, so that nothing in a replay gives it away."""

    def __init__(self, answer):
        self.answer, self._stored = answer, {}

    def __call__(self, request):
        return self._stored.setdefault(request.prompt, self.answer(request))


def test_a_judge_that_breaks_behind_a_silent_cache_is_caught_and_regraded_afresh(
    monitored, server, run
):
    cache = server.answer = TextCache(erring(23))
    monitored()
    assert run("drift check")[0] == 0
    cache.answer = lambda request: "pass"
    status, check = run("drift check")
    assert (status, check["incident"]["stage"], run("check")[0]) == (4, "unfit", 1)


def test_a_cache_that_no_prompt_gets_past_is_an_outage(monitored, server, receiver, run):
    monitored()
    cache = server.answer = ResponseCache(server.answer, key=lambda request: request.part("input"))
    assert run("drift check")[0] == 0
    cache.answer = lambda request: "pass"
    for _ in range(2):
        status, check = run("drift check")
        assert (status, check["status"]) == (3, "outage")
    assert "replayed" in receiver.accepted[0]["data"]["summary"]


def test_replays_make_no_baseline(workspace, server, run):
    store_tickets(workspace, 40, 40)
    server.answer = ResponseCache(server.answer, key=lambda request: request.part("input"))
    status, check = run("drift baseline")
    assert (status, check["status"]) == (3, "outage")


def forget_the_salt(workspace):
    """As a baseline of the first format that a cache answered: three copies of one answer."""
    with workspace.db.write() as session:
        for row in session.exec(select(BaselineRow)):
            answers = row.baseline["answers"] and [[a[0]] * 3 for a in row.baseline["answers"]]
            row.baseline = row.baseline | {"answers": answers, "salted": False}


def test_an_earlier_baseline_that_hid_the_noise_is_replaced_without_a_false_alert(
    workspace, monitored, server, run
):
    monitored()
    honest, rng = server.answer, random.Random(0)
    server.answer = lambda r: rng.choice(["pass", "fail"]) if rng.random() < 0.4 else honest(r)
    with workspace.db.write() as session:
        for row in session.exec(select(BaselineRow)):
            row.baseline = row.baseline | {"answers": None}
    assert run("drift check")[1]["status"] == "baseline"
    forget_the_salt(workspace)
    checks = [run("drift check")[1] for _ in range(2)]
    assert [(c["status"], c["canary"]["calls"]) for c in checks] == [("clear", 180), ("clear", 60)]


def test_a_change_since_an_earlier_baseline_is_not_lost_in_replacing_it(
    workspace, monitored, server, run
):
    monitored()
    forget_the_salt(workspace)
    server.answer = lambda request: "pass"
    assert [finding["kind"] for finding in run("drift check")[1]["findings"]] == ["behaviour"]
