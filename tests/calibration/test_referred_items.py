"""A judge that refers items to people is measured as the rule and people together."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

import judgeops
from benchmarks.statistics.gate import ErrorRates
from benchmarks.statistics.labels_worlds import CRITERION, next_round
from benchmarks.statistics.referral import BORDERLINE, SAMPLED, Referring
from judgeops.access import OPERATOR
from judgeops.calibration.compare_judges import compare_pool
from judgeops.calibration.estimates import estimate
from judgeops.holdout.check import check_set
from judgeops.holdout.ledger import read_ledger
from judgeops.holdout.report import report_set
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.model.verdicts import UNRESOLVED
from judgeops.render.check import certificate_sentence
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from tests.support.calibration import DEVELOPER, add
from tests.support.power import assert_covers, assert_error_rate
from tests.support.runs import run_of
from tests.support.sets import definition

JUDGE = Referring(ErrorRates(0.3, 0.15, 0.05, strata=2))
FLIP = {"pass": "fail", "fail": "pass"}


def judges(cut_off=0.1):
    stage = {"rule": "threshold", "members": "cheap", "threshold": 0.5, "unsure_below": cut_off}
    return {"cheap": {}, "careful": {"combination": {"criterion": "correct", "stages": [stage]}}}


def store(workspace, labelled=400, unsure=lambda n: n % 5 == 0, topic=lambda n: "ab"[n % 2]):
    """Of 400 items people fail every third. `cheap` is wrong wherever it is unsure, and on four
    other items: it passes 3 and 6, and fails 1 and 2."""
    items, labels, verdicts = [], [], []
    for n in range(400):
        truth = "pass" if n % 3 else "fail"
        verdict = FLIP[truth] if unsure(n) or n in (1, 2, 3, 6) else truth
        score = 0.5 + (0.05 if unsure(n) else 0.4) * (1 if verdict == "pass" else -1)
        items.append(Item(f"i{n}", f"question {n}", f"answer {n}", fields={"topic": topic(n)}))
        verdicts.append(Verdict(f"i{n}", "correct", "cheap", verdict, score=score))
        if n < labelled:
            labels.append(Label(f"i{n}", "correct", "rater-1", truth))
    declared = definition(holdout=1.0, judges=judges())
    import_contents(workspace, OPERATOR, Contents(declared, items, labels, verdicts))


def test_a_fully_labelled_set_has_the_plain_counts_of_the_rule_with_people(workspace):
    store(workspace)
    report = report_set(workspace, OPERATOR, "tickets")
    row = report.result("careful")
    assert (row.false_pass.count, row.false_pass.of) == (2, 134)
    assert (row.false_failure.value, row.referred) == (pytest.approx(2 / 266), 0.2)
    truth = [bool(n % 3) for n in range(400)]
    answers = [passes != (n in (1, 2, 3, 6)) for n, passes in enumerate(truth)]
    assert row.kappa.value == pytest.approx(cohen_kappa_score(truth, answers))
    assert report.result("careful", topic="b").referred == 0.2
    assert report.result("cheap").referred == 0
    assert any("careful refers 20% of the items to people" in it for it in report.findings)

    comparison = compare_pool(open_pool(workspace, "tickets"), "cheap", "careful")
    overall = comparison.results[0]
    assert (overall.fixed, overall.broken, overall.changed, overall.referred) == (80, 0, 80, 0.2)
    assert "a rater's own errors are not in its figures" in comparison.finding


def test_a_certificate_says_what_is_referred_and_how_often_raters_differ_there(workspace):
    store(workspace)
    truth = {n: "pass" if n % 3 else "fail" for n in range(400)}
    second = {n: FLIP[truth[n]] if n % 100 == 0 else truth[n] for n in truth}
    add(workspace, labels=[Label(f"i{n}", "correct", "rater-2", second[n]) for n in truth])
    check = check_set(workspace, OPERATOR, "tickets", "careful")
    assert check.status == "fit"
    assert "20% of the items referred to people" in check.finding
    assert check.results[0].raters_differ.value == pytest.approx(4 / 80)
    assert "Two raters disagree on 5% " in certificate_sentence(check.certificate)
    # The four ties have no answer: they lower coverage, and at worst they are false passes.
    assert check.results[0].coverage == 0.99
    assert check.results[0].false_pass.worst == pytest.approx((2 + 4) / (132 + 4))


def test_new_labels_cost_no_try_and_a_new_cut_off_does(workspace):
    store(workspace, labelled=300)

    def tries():
        check_set(workspace, DEVELOPER, "tickets", "careful")
        return len(read_ledger(workspace, OPERATOR, "tickets").entries)

    assert tries() == 1
    later = [(f"i{n}", "pass" if n % 3 else "fail") for n in range(300, 400)]
    add(workspace, labels=[Label(key, "correct", "rater-1", value) for key, value in later])
    assert tries() == 1
    # The member's verdict stays, and its new score only stops this item from being referred.
    add(workspace, verdicts=[Verdict("i5", "correct", "cheap", "fail", score=0.1)])
    assert check_set(workspace, OPERATOR, "tickets", "careful").status == "stale"
    moved = definition(holdout=1.0, judges=judges(0.2))
    import_contents(workspace, OPERATOR, Contents(moved))
    check_set(workspace, OPERATOR, "tickets", "careful", renew=True)
    assert len(read_ledger(workspace, OPERATOR, "tickets").entries) == 2


def test_referred_items_do_not_hide_the_few_that_the_rule_answers(workspace):
    store(workspace, unsure=lambda n: n % 4 == 0 and n > 8, topic=lambda n: "abbc"[n % 4])
    strata = [row.stratum for row in check_set(workspace, DEVELOPER, "tickets", "careful").results]
    assert {} in strata
    assert {"topic": "a"} not in strata


def test_score_corrects_only_the_verdicts_of_the_rule(workspace):
    """Of the items that it answers, the rule passes 2 of 107 failing, and fails 2 of 213 good."""
    store(workspace)
    by_rule = run_of(60, 20, judge="careful", verdict_by="judge")
    by_people = run_of(5, 15, prefix="p", judge="careful", verdict_by="people")
    passing = 80 * (60 / 80 - 2 / 107) / (1 - 2 / 107 - 2 / 213) + 5
    result = judgeops.score(by_rule + by_people, set="tickets")
    assert result.pass_rate.value == pytest.approx(passing / 100)
    assert result.judges[0].referred == 0.2
    unmarked = judgeops.score(run_of(65, 35, judge="careful"), set="tickets").pass_rate
    assert unmarked.value is None
    assert "verdict_by" in unmarked.reason


def test_the_weights_do_not_depend_on_the_referred_items_labels():
    rng = np.random.default_rng(0)
    world = JUDGE.world(rng, 2000)
    referred, labelled = world.columns.judges["v0"].referred, rng.choice(2000, 150, replace=False)
    weights = []
    for truth in (world.truth, np.where(referred, 1 - world.truth, world.truth)):
        pool = replace(world, truth=truth).pool(labelled)
        weights.append(estimate(pool, CRITERION, pool.versions[0]).weights)
    assert np.allclose(*weights)


def test_unlabelled_referred_items_widen_the_intervals():
    world = JUDGE.world(np.random.default_rng(1), 20_000)
    pool = world.pool(np.flatnonzero(~world.columns.judges["v0"].referred)[:8000])
    overall = estimate(pool, CRITERION, pool.versions[0]).overall
    assert overall.coverage == 1
    for name, truth in JUDGE.truth.items():
        assert overall.figure(name).low < truth < overall.figure(name).high
        assert "No referred item has a label" in overall.figure(name).reason


def test_ties_on_referred_items_count_against_the_judge_by_their_weight():
    rng = np.random.default_rng(2)
    world = JUDGE.world(rng, 20_000)
    tied = world.columns.judges["v0"].referred & (rng.random(20_000) < 0.5)
    pool = replace(world, truth=np.where(tied, UNRESOLVED, world.truth)).pool(np.arange(4000))
    overall = estimate(pool, CRITERION, pool.versions[0]).overall
    assert overall.coverage == pytest.approx(1 - tied.mean(), abs=0.01)
    assert overall.tail("false_pass", "high", "worst").bound(0.05) > 0.35


@pytest.mark.parametrize("aim", ["strata", "decision"])
def test_a_round_spends_few_labels_on_referred_items(aim):
    rng = np.random.default_rng(3)
    world = JUDGE.world(rng, 3000)
    referred = world.columns.judges["v0"].referred
    drawn = next_round(world.pool(rounds=[]), rng, aim, 200).drawn
    assert 0 < referred[drawn].mean() < referred.mean() / 2


def test_intervals_cover():
    seeds = count()
    assert_covers(lambda: SAMPLED[0].covered(next(seeds)))


def test_a_judge_just_beyond_a_limit_is_rarely_called_fit():
    seeds = count()
    assert_error_rate(lambda: BORDERLINE[0].is_called_fit(next(seeds)), faulty=0.2)
