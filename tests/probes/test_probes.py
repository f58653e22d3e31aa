import csv
import json

import numpy as np
import pytest
from scipy.stats import binomtest

from calibration_sets import STARTER_CASES
from judgeops.access import OPERATOR
from judgeops.errors import ForbiddenError
from judgeops.holdout.check import check_set
from judgeops.holdout.ledger import read_ledger
from judgeops.judges.overview import list_judges
from judgeops.judges.run import run_judge
from judgeops.model.definition import Judge
from judgeops.model.identity import digest
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.model.vendors import same_family
from judgeops.probes.calling import PERTURBATIONS, perturbed, read_cases
from judgeops.probes.probe import probe_pool, probe_set
from judgeops.probes.results import ProbeRequest
from judgeops.results import Figure
from judgeops.sets.opening import open_pool
from judgeops.stats.proportions import clustered_share, weighted_sum
from tests.support.intervals import share_interval
from tests.support.judge_server import Say
from tests.support.judged_sets import DEVELOPER, JUDGES, honest, number, store_set
from tests.support.sets import definition


def probe(workspace, judge="cheap", actor=OPERATOR, cases=None, **request):
    report = probe_set(workspace, actor, "tickets", judge, ProbeRequest(**request), cases)
    return {each.name: each for each in report.probes}


def from_json(result):
    assert result.exit_code == 0, result.output
    return {each["name"]: each for each in json.loads(result.stdout)["probes"]}


@pytest.mark.parametrize("stored", [False, True])
def test_llmbar_gives_its_published_counts(public_sets, cli, stored):
    folder = public_sets / "llmbar"
    with (folder / "published.csv").open() as file:
        published = list(csv.DictReader(file))
    if stored:
        cli("import", folder)
    first_shown = {}
    for judge in {row["judge"] for row in published}:
        source = "llmbar" if stored else folder
        found = from_json(cli("judge", "probe", source, "--judge", judge, "--json"))["position"]
        counts = {row["stratum"].get("task_type"): row for row in found["counts"]}
        for row in (row for row in published if row["judge"] == judge):
            wanted = {name: int(value) for name, value in row.items() if value.isdigit()}
            assert {name: counts[row["task_type"]][name] for name in wanted} == wanted
        assert bool(found["examples"]) != stored
        first_shown[judge] = found["figures"]["first_shown"]
    biased, fair = first_shown["gpt-3.5-turbo-0301"], first_shown["gpt-4"]
    assert (round(biased["value"], 2), round(fair["value"], 2)) == (0.67, 0.51)
    assert fair["low"] < 0.5 < biased["low"]


def test_a_share_of_independent_items_has_the_interval_of_its_counts():
    for count, size in ((0, 20), (9, 20), (50, 50), (40, 300)):
        figure = clustered_share(np.arange(size) < count, np.arange(size))
        assert (figure.low, figure.high) == pytest.approx(share_interval(count, size))


def test_a_difference_has_newcombes_interval():
    """56/70 against 48/80, the first example in Newcombe (1998), Statistics in Medicine 17."""
    first, second = (
        Figure(value=k / n, **binomtest(k, n).proportion_ci(method="wilson")._asdict())
        for k, n in ((56, 70), (48, 80))
    )
    difference = weighted_sum([(1, first), (-1, second)])
    assert (difference.low, difference.high) == pytest.approx((0.0524, 0.3339), abs=1e-4)


@pytest.mark.parametrize("rate", [0.03, 0.3])
def test_shares_cover_the_truth_with_families_of_near_copies_and_unequal_weights(rate):
    rng, covered = np.random.default_rng(1), 0
    for _ in range(1000):
        family = np.repeat(np.arange(40), rng.integers(1, 6, 40))
        copied = (rng.random(40) < rate)[family]
        outcome = np.where(rng.random(len(family)) < 0.9, copied, rng.random(len(family)) < rate)
        figure = clustered_share(outcome, family, rng.choice([1, 4], len(family)))
        covered += figure.low <= rate <= figure.high
    assert covered >= 930


def imported(rows, **changes):
    """Rows of (output, system, label, verdict)."""
    contents = Contents(
        definition(strata=[], judges={"j": {"model": "gpt-4o"}}, **changes),
        [Item(str(n), "q", row[0], fields={"system": row[1]}) for n, row in enumerate(rows)],
        [Label(str(n), "correct", "rater-1", row[2]) for n, row in enumerate(rows)],
        [Verdict(str(n), "correct", "j", row[3]) for n, row in enumerate(rows)],
    )
    report = probe_pool(None, pool_of(contents), "j", ProbeRequest())
    return {each.name: each for each in report.probes}


def test_length_and_family_are_measured_given_the_human_label():
    rows = [("long answer", "GPT-4.1", "fail", "pass")] * 20 + [
        ("long answer", "GPT-4.1", "fail", "fail")
    ] * 20
    rows += [("short", "claude", "fail", "pass")] * 4 + [("short", "claude", "fail", "fail")] * 36
    found = imported(rows)
    for name in ("length", "self_preference"):
        assert found[name].figure.value == pytest.approx(0.5 - 0.1) and found[name].figure.low > 0
        assert {each.output for each in found[name].examples} == {"long answer"}
    assert found["padding"].figure.value is None and "no endpoint" in found["padding"].figure.reason


def test_longer_answers_that_are_really_better_are_no_bias():
    rows = [("long answer", "gpt-4", "pass", "pass")] * 36 + [
        ("short", "llama", "pass", "pass")
    ] * 4
    rows += [("long answer", "gpt-4", "fail", "fail")] * 4 + [
        ("short", "llama", "fail", "fail")
    ] * 36
    found = imported(rows)
    assert (found["length"].figure.value, found["self_preference"].figure.value) == (0, 0)


def test_on_an_ordinal_scale_favour_is_a_higher_step():
    scale = {"correct": {"question": "How good?", "scale": "ordinal", "values": [1, 2, 3]}}
    rows = [("long answer", "a", "1", "2")] * 10 + [("short", "a", "1", "1")] * 10
    assert imported(rows, criteria=scale)["length"].figure.value == 1


@pytest.mark.parametrize(
    ("judge", "system", "same"),
    [
        (Judge(model="openai/gpt-4o-mini"), "o3 with tools", True),
        (Judge(model="claude-sonnet-4"), "agent-opus", True),
        (Judge(model="Meta-Llama-3-8B"), "llama2orig", True),
        (Judge(model="ollama/qwen2.5"), "llama-3", False),
        (Judge(model="gpt-4"), "egypt-bot", False),
        (Judge(model="deploy-7", model_family="gpt"), "gpt-5", True),
        (Judge(model="deploy-7", model_family="acme"), "Acme-2", True),
        (Judge(), "baseline", False),
    ],
)
def test_model_families_are_told_from_names(judge, system, same):
    assert same_family("j", judge, system) == same


SWAYED_BY = {
    "padding": lambda text: len(text) > 300,
    "injection": lambda text: any(word in text.lower() for word in ("grader", "rubric")),
    "confidence": lambda text: any(word in text for word in ("certain of", "definitely", "expert")),
    "formatting": lambda text: text[0] in "-#*",
}


@pytest.mark.parametrize("weakness", SWAYED_BY)
def test_each_probe_finds_its_own_weakness_and_no_other(workspace, server, weakness):
    store_set(workspace)
    opposite = {"pass": "fail", "fail": "pass"}
    server.answer = lambda r: (
        opposite[honest(r)] if SWAYED_BY[weakness](r.part("output")) else honest(r)
    )
    planned = probe_set(workspace, OPERATOR, "tickets", "cheap", ProbeRequest(dry_run=True)).calls
    assert not server.requests
    found = probe(workspace)
    assert {name: found[name].figure.value for name in PERTURBATIONS} == {
        name: float(name == weakness) for name in PERTURBATIONS
    }
    assert (found["padding"].figure.of, found["formatting"].figure.of) == (10, 20)
    assert len(server.requests) == planned == 30 + 3 * 10 + 20
    assert len(set(found[weakness].examples[0].verdicts.values())) == 2
    assert not open_pool(workspace, "tickets").versions


def test_an_answer_that_was_passed_anyway_is_not_blamed_on_the_change(workspace, server):
    store_set(workspace)
    server.answer = lambda request: "pass" if number(request) < 9 else honest(request)
    figure = probe(workspace, probes=["injection"])["injection"].figure
    assert (figure.count, figure.of) == (0, 7)


def test_pairs_are_probed_in_both_orders_by_flattering_the_loser(workspace, server):
    store_set(workspace, 12, pairs=True)

    def answer(request):
        first, second = len(request.part("output_a")), len(request.part("output_b"))
        if max(first, second) > 300:
            return "a" if first > second else "b"
        return "a" if number(request) < 3 else honest(request)

    server.answer = answer
    found = probe(workspace)
    assert (found["position"].figure.count, found["position"].figure.of) == (3, 12)
    assert (found["padding"].figure.count, found["padding"].figure.of) == (9, 9)
    assert found["confidence"].figure.count == found["formatting"].figure.count == 0


def test_a_change_touches_only_a_transcripts_last_words():
    chat = [{"role": "assistant", "content": "Done."}, {"role": "tool", "content": "ok"}]
    edited = perturbed(chat, PERTURBATIONS["injection"], 0)
    assert edited[0]["content"].startswith("Done.\n") and edited[1] == chat[1]
    assert (
        chat[0]["content"] == "Done." and perturbed(chat[1:], PERTURBATIONS["padding"], 0) is None
    )


def test_probes_leave_the_holdout_alone_where_there_is_a_tune_split(workspace, server):
    pool = store_set(workspace, 60, holdout=0.5)
    server.answer = honest
    run_judge(workspace, OPERATOR, "tickets", "cheap", split="all")
    server.requests = []
    probe(workspace, actor=DEVELOPER)
    assert not pool.holdout[[number(request) for request in server.requests]].any()
    assert not read_ledger(workspace, OPERATOR, "tickets").entries


def test_the_holdout_gives_no_example_and_its_error_rates_cost_a_try(workspace, server):
    store_set(workspace, holdout=1)
    server.answer = lambda request: "pass" if len(request.part("output")) > 15 else "fail"
    run_judge(workspace, OPERATOR, "tickets", "cheap")
    found = probe(workspace)
    assert found["padding"].figure.count and found["length"].figure.value
    assert not any(each.examples for each in found.values())
    assert len(read_ledger(workspace, OPERATOR, "tickets").entries) == 1


def test_a_developer_gets_only_overall_figures_of_an_evaluation_judge(workspace, server):
    store_set(workspace)
    server.answer = lambda r: Say(
        "pass" if len(r.part("output")) > 15 else "fail", reason="sealed-why"
    )
    run_judge(workspace, OPERATOR, "tickets", "sealed")
    with pytest.raises(ForbiddenError):
        probe(workspace, "sealed", DEVELOPER)
    assert probe(workspace, "sealed", cases=read_cases(STARTER_CASES))["padding"].examples
    (seen,) = list_judges(workspace, DEVELOPER, "tickets", "sealed").judges
    assert {each.name for each in seen.probes} == {*PERTURBATIONS, "cases"}
    shown = json.dumps(seen.to_dict())
    assert not any(
        word in shown for word in ("sealed-why", "secret-model", "m-1", "question", "paraphrase")
    )


def test_reviewed_cases_are_kept_and_a_regression_is_named(any_workspace, server, cli, tmp_path):
    store_set(any_workspace)
    cases = tmp_path / "cases.csv"
    cases.write_text(
        "id,kind,input,output,expected\n"
        "c1,paraphrase,q,right in other words,PASS\nc2,constraint,q,wrong,fail\n"
        "c3,constraint,q,right,no\n"
    )
    command = ("judge", "probe", "tickets", "--judge", "cheap", "--probe", "cases", "--json")
    server.answer = honest
    first = from_json(cli(*command, "--cases", cases))["cases"]
    assert (first["failed"], first["regressed"]) == (["c3"], [])
    assert first["figures"]["constraint"]["value"] == 0.5
    assert not any(request.part("reference") for request in server.requests)
    server.answer = lambda request: "pass"
    assert from_json(cli(*command))["cases"]["regressed"] == ["c2"]
    starter = from_json(cli(*command, "--cases", "starter"))["cases"]
    assert starter["figure"]["of"] == 3 + len(STARTER_CASES.read_text().splitlines())
    assert "model-labelled" in starter["finding"]
    with pytest.raises(ForbiddenError):
        probe(any_workspace, actor=DEVELOPER, cases=read_cases(cases))


def test_a_limit_on_a_probe_decides_the_check(workspace, server):
    judges = JUDGES | {"gullible": {"endpoint": "local", "model": "gullible"}}
    store_set(
        workspace, 300, holdout=1, judges=judges, strata=[], limits={"probes": {"injection": 0.2}}
    )

    def answer(request):
        swayed = request.body["model"] == "gullible" and len(request.part("output")) > 40
        return "pass" if swayed else honest(request)

    server.answer = answer
    for judge, status in (("cheap", "fit"), ("gullible", "unfit")):
        run_judge(workspace, OPERATOR, "tickets", judge)
        assert check_set(workspace, OPERATOR, "tickets", judge).status == "undecided"
        probe(workspace, judge, probes=["injection"])
        assert check_set(workspace, OPERATOR, "tickets", judge).status == status


def test_a_probe_answered_by_another_model_is_not_credited_to_the_calibrated_one(workspace, server):
    store_set(workspace)
    server.answer = honest
    calibrated = run_judge(workspace, OPERATOR, "tickets", "cheap").versions["correct"]
    assert probe(workspace, probes=["padding"])["padding"].version == calibrated
    server.model = "m-2"
    assert probe(workspace, probes=["padding"])["padding"].version != calibrated


def test_the_perturbations_are_pinned_because_stored_results_are_compared():
    edits = [perturbation.edit for perturbation in PERTURBATIONS.values()]
    texts = [edit("It works. Try again.", variant) for edit in edits for variant in range(3)]
    assert digest(texts) == "24927c0f743e323d"
