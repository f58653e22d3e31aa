import itertools
import json
import threading
import time

import pytest

from judgeops.access import OPERATOR, Actor
from judgeops.errors import ForbiddenError, InputError
from judgeops.judges.calls import JudgeStopped
from judgeops.judges.run import run_judge
from judgeops.model.definition import Judge
from judgeops.model.verdicts import UNRESOLVED
from judgeops.sets.importing import edit_definition
from judgeops.sets.opening import open_pool
from tests.support.intervals import share_interval
from tests.support.judge_server import Raw, Say
from tests.support.judged_sets import DEVELOPER, JUDGES, honest, number, store_set, stored_verdicts


def run(workspace, judge="cheap", actor=OPERATOR, **options):
    return run_judge(workspace, actor, "tickets", judge, **options)


def versions(workspace):
    return open_pool(workspace, "tickets").versions_of("cheap", "correct")


def set_prompt(workspace, prompt):
    judge = Judge(**JUDGES["cheap"], prompt=prompt)
    edit_definition(
        workspace,
        OPERATOR,
        "tickets",
        lambda was: was.model_copy(update={"judges": was.judges | {"cheap": judge}}),
    )


def test_a_run_stores_every_verdict_and_a_second_one_pays_nothing(any_workspace, server):
    store_set(any_workspace)
    server.answer, server.fingerprint = honest, "fp-1"
    result = run(any_workspace)
    assert (result.graded, result.calls, result.complete) == (30, 30, True)
    assert (result.input_tokens, result.output_tokens) == (3000, 300)
    assert (result.served_models, result.fingerprints) == (["m-1"], ["fp-1"])
    found = stored_verdicts(any_workspace)
    assert [found[f"i{n}"][0].value for n in range(30)] == ["fail", "pass", "pass"] * 10
    assert {(v[0].served_model, v[0].version) for v in found.values()} == {
        ("m-1", result.versions["correct"])
    }
    again = run(any_workspace)
    assert (again.reused, again.calls, len(server.requests)) == (30, 0, 30)


def test_a_dry_run_counts_the_calls_and_makes_none(workspace, server):
    store_set(workspace, pairs=True)
    assert run(workspace, dry_run=True, repeats=3).calls == 30 * 2 * 3
    assert not server.requests


def test_the_cap_counts_retries_and_the_next_run_goes_on(workspace, server):
    store_set(workspace)
    counter = itertools.count()
    server.answer = lambda request: Raw(500) if next(counter) % 4 == 1 else honest(request)
    result = run(workspace, max_calls=11)
    assert (len(server.requests), result.calls, result.stopped) == (11, 11, "cap")
    assert result.remaining == 30 - result.graded
    server.answer = honest
    assert run(workspace).calls == result.remaining


def test_a_cap_that_is_just_enough_is_not_a_stop(workspace, server):
    store_set(workspace)
    result = run(workspace, max_calls=30)
    assert (result.stopped, result.complete) == (None, True)


def test_a_killed_run_resumes_without_paying_for_stored_verdicts(workspace, server, spawn, cli):
    store_set(workspace, 60)
    counter, stalled = itertools.count(), threading.Event()
    server.answer = lambda r: Say(
        honest(r), delay=0 if next(counter) < 25 or stalled.is_set() else 600
    )
    process = spawn("judge", "run", "tickets", "--judge", "cheap")
    deadline = time.monotonic() + 120
    while len(stored_verdicts(workspace)) < 25 or len(server.requests) < 25 + 8:
        assert time.monotonic() < deadline and process.poll() is None
        time.sleep(0.05)
    process.kill()
    process.wait()
    stalled.set()
    kept, before = set(stored_verdicts(workspace)), len(server.requests)
    result = json.loads(cli("judge", "run", "tickets", "--judge", "cheap", "--json").stdout)
    asked = {f"i{number(request)}" for request in server.requests[before:]}
    assert (result["reused"], result["calls"]) == (25, 35)
    assert not asked & kept and len(asked | kept) == 60


def test_outages_are_asked_again_but_the_judges_own_non_answers_are_not(workspace, server):
    store_set(workspace, 6)
    server.answer = lambda r: {0: Raw(503), 1: Say(text="hm")}.get(number(r), "pass")
    first = run(workspace)
    assert (first.unresolved, first.outages, first.remaining) == (2, 1, 1)
    assert len(stored_verdicts(workspace)["i0"][0].details["attempts"]) == 3
    server.answer, server.requests = lambda request: "fail", []
    run(workspace)
    assert [number(request) for request in server.requests] == [0]
    run(workspace, retry_unresolved=True)
    assert [number(request) for request in server.requests] == [0, 1]
    assert stored_verdicts(workspace)["i2"][0].value == "pass"


def test_errors_before_the_first_answer_do_not_split_the_version(workspace, server):
    store_set(workspace, 12)
    counter = itertools.count()
    server.answer = lambda request: Raw(500) if next(counter) < 9 else "pass"
    assert run(workspace, concurrency=1).outages == 3
    assert [version.served_model for version in versions(workspace)] == ["m-1"]
    assert len(stored_verdicts(workspace)) == 12


@pytest.mark.parametrize("options", [{"repeats": 2}, {"tag": "new"}])
def test_an_outage_leaves_the_current_version_current(workspace, server, options):
    store_set(workspace, 40)
    run(workspace)
    before = [version.id for version in versions(workspace)]
    server.answer, server.requests = lambda request: Raw(503), []
    assert run(workspace, concurrency=1, **options).stopped == "outage"
    assert [version.id for version in versions(workspace)] == before
    assert len(server.requests) < 40 * 3


def test_another_served_model_is_another_version(workspace, server):
    store_set(workspace, 10)
    run(workspace, max_calls=4)
    server.model = "m-2"
    result = run(workspace)
    assert [version.served_model for version in versions(workspace)] == ["m-1", "m-2"]
    assert (result.remaining, result.complete) == (4, False)
    assert "'m-1', 'm-2'" in result.notes[0]
    assert run(workspace).calls == 4
    server.model = "m-3"
    assert run(workspace, served_model="m-3").calls == 10


def test_a_tag_starts_a_version_that_later_runs_continue(workspace, server):
    store_set(workspace, 10)
    run(workspace)
    result = run(workspace, tag="upgrade", positions=[7, 2, 5], concurrency=1)
    assert [number(request) for request in server.requests[10:]] == [7, 2, 5]
    rest = run(workspace)
    assert (rest.tag, rest.calls, rest.versions) == ("upgrade", 7, result.versions)


def test_verdicts_keep_their_version_when_the_judge_is_edited_in_mid_run(workspace, server):
    store_set(workspace, 6)

    def answer(request):
        if len(server.requests) == 3:
            set_prompt(workspace, "Be strict.")
        return "pass"

    server.answer = answer
    run(workspace, concurrency=1)
    assert [version.prompt for version in versions(workspace)] == [None]


def test_a_new_development_version_runs_on_tune(workspace, server):
    pool = store_set(workspace, 60, holdout=0.7)
    tune = {n for n in range(60) if not pool.holdout[n]}
    assert run(workspace, actor=DEVELOPER).split == "tune"
    assert {number(request) for request in server.requests} == tune
    run(workspace, actor=DEVELOPER, split="holdout", max_calls=5)
    assert run(workspace).calls == 60 - len(tune) - 5
    set_prompt(workspace, "Be strict.")
    assert run(workspace).calls == len(tune)
    assert run(workspace, "sealed").calls == 60 - len(tune)


def test_a_set_without_a_tune_split_is_graded_whole(workspace, server):
    store_set(workspace, 10, holdout=1)
    assert run(workspace).graded == 10
    with pytest.raises(InputError, match="no items in the tune split"):
        run(workspace, split="tune")


def test_only_a_lead_runs_an_evaluation_judge_or_picks_items(workspace, server):
    store_set(workspace, 10)
    for actor, options in (
        (DEVELOPER, {"judge": "sealed"}),
        (DEVELOPER, {"judge": "SEALED", "dry_run": True}),
        (DEVELOPER, {"positions": [1]}),
        (Actor("rater-1", "rater"), {}),
    ):
        with pytest.raises(ForbiddenError):
            run(workspace, actor=actor, **options)
    assert not server.requests


def test_a_developer_reads_nothing_of_the_holdout_in_notes_or_errors(workspace, server):
    store_set(workspace, 10, holdout=1)
    server.answer = lambda request: Say(request.part("output"))
    result = run(workspace, actor=DEVELOPER)
    assert result.unresolved == 10 and "answer" not in json.dumps(result.to_dict())
    set_prompt(workspace, "{{ raw[raw.output] }}")
    with pytest.raises(InputError) as caught:
        run(workspace, actor=DEVELOPER)
    assert "answer" not in str(caught.value)
    with pytest.raises(InputError, match="answer"):
        run(workspace)


def test_repeats_are_real_calls_and_measure_the_flip_rate(workspace, server):
    store_set(workspace, 40)
    seen = set()

    def answer(request):
        again = number(request) in seen
        seen.add(number(request))
        return "fail" if again and number(request) < 10 else "pass"

    server.answer = answer
    run(workspace)
    figure = run(workspace, repeats=2).flip_rate["correct"]
    assert len(server.requests) == 80
    interval = share_interval(10, 40)
    assert (figure.value, figure.low, figure.high) == pytest.approx((0.25, *interval))


def test_pairs_run_in_both_orders_and_a_contradiction_is_a_tie(workspace, server):
    store_set(workspace, 12, pairs=True)
    server.answer = lambda request: "a" if number(request) < 3 else honest(request)
    result = run(workspace)
    pool = open_pool(workspace, "tickets")
    values = pool.verdicts(pool.version("cheap", "better")).values.tolist()
    assert values == [2] * 3 + [1, 0, 0] * 3  # 2 is "tie"
    assert (result.calls, result.contradictions["better"].count) == (24, 3)


def test_a_pair_cut_in_half_by_the_cap_is_unresolved_until_the_run_resumes(workspace, server):
    store_set(workspace, 6, pairs=True)
    server.answer = honest
    run(workspace, max_calls=1)
    pool = open_pool(workspace, "tickets")
    assert pool.verdicts(pool.version("cheap", "better")).values.max() == UNRESOLVED
    assert run(workspace).calls == 11


def test_a_fatal_error_keeps_what_was_paid_for(workspace, server):
    store_set(workspace, 200)
    counter = itertools.count()
    broke = Raw(429, {"error": {"type": "insufficient_quota", "message": "Out of quota"}})
    server.answer = lambda request: "pass" if next(counter) < 5 else broke
    with pytest.raises(JudgeStopped, match="no credit or quota"):
        run(workspace, concurrency=1)
    assert (len(stored_verdicts(workspace)), len(server.requests)) == (5, 6)


def test_the_key_reaches_neither_database_nor_output_even_when_echoed(
    workspace, server, home, cli, monkeypatch, tmp_path, caplog
):
    key = "sk-live/0123456789abcdef"
    monkeypatch.setenv("JUDGE_KEY", key)
    server.configure(home, "keyed", key_env="JUDGE_KEY")
    store_set(workspace, 5, judges={"cheap": {"endpoint": "keyed", "model": "small"}})
    replies = [
        Say("pass", reason=f"key {key}", fingerprint=key),
        Say(text=f"no {key}"),
        Say("x" * 45 + key),
        Raw(500, json.dumps({"error": f"bad {key}"}).replace("/", "\\/")),
        Raw(400, {"error": {"message": "y" * 580 + key}}),
    ]
    server.answer = lambda request: replies[number(request)]
    caplog.set_level("DEBUG")
    said = cli("judge", "run", "tickets", "--judge", "cheap").output
    server.answer = lambda request: Raw(401, {"error": {"message": f"Wrong key {key}"}})
    refused = cli("judge", "run", "tickets", "--judge", "cheap")
    assert refused.exit_code == 2 and "refused the API key" in refused.stderr
    assert server.requests[0].headers["authorization"] == f"Bearer {key}"
    written = b"".join(path.read_bytes() for path in home.glob("judgeops.db*") if path.is_file())
    assert b"[key]" in written
    assert "sk-live" not in said + refused.output + caplog.text + written.decode(errors="replace")


def test_a_server_that_is_down_starts_no_version(workspace, server, cli):
    store_set(workspace, 3)
    server.__exit__()
    result = cli("judge", "run", "tickets", "--judge", "cheap")
    assert result.exit_code == 2 and "unreachable" in result.stdout and not versions(workspace)


def test_a_leads_export_carries_the_attempts_uses_and_probes(workspace, server, cli, tmp_path):
    store_set(workspace, 6)
    server.answer = lambda request: honest(request) if number(request) else Say(text="so-so")
    run(workspace)
    cli("judge", "probe", "tickets", "--judge", "cheap")
    cli("export", "tickets", tmp_path / "out")
    assert "so-so" in (tmp_path / "out" / "verdicts.csv").read_text()
    assert cli("import", tmp_path / "out", "--set", "copy").exit_code == 0
    first, copy = (
        json.loads(cli("judge", "list", n, "--json").stdout) for n in ("tickets", "copy")
    )
    assert first["judges"] == copy["judges"] and first["judges"][0]["probes"]
    assert run_judge(workspace, OPERATOR, "copy", "cheap").calls == 0
