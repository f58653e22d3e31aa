"""The limits on weighted kappa, Spearman and the alternative annotator test."""

import re

import numpy as np
import pytest
from pydantic import ValidationError
from sklearn.metrics import cohen_kappa_score

import judgeops
from benchmarks.statistics.ratings import BORDERLINE, is_wrongly_fit
from judgeops.access import OPERATOR
from judgeops.campaigns.costs.forecast import forecast_cost
from judgeops.campaigns.drawing import draw_round
from judgeops.campaigns.rounds import RoundOrder
from judgeops.drift.triggers.fresh_labels import contradictions, fresh_figures
from judgeops.gate.decision import check_pool
from judgeops.holdout.check import check_set
from judgeops.model.definition import Limits
from judgeops.sets.importing import edit_definition
from judgeops.sets.opening import open_pool, stored_set
from tests.support.power import assert_error_rate
from tests.support.rated_sets import (
    NUMERIC,
    ORDINAL,
    noisy,
    rated_contents,
    rated_pool,
    store_rated,
)
from tests.support.rating import Rater, number_in
from tests.support.web import client


def check(*args, **options):
    return check_pool(rated_pool(*args, **options))


def by_name(result):
    return {limit.limit: limit for limit in result.limits if not limit.stratum}


def restate(workspace, **limits):
    update = {"limits": Limits(**limits)}
    edit_definition(workspace, OPERATOR, "tickets", lambda old: old.model_copy(update=update))


def test_near_misses_pass_by_default_and_a_stated_kappa_stays_cohens():
    ratings, judge = noisy(600, noise=0.45, top=4)
    classes = ratings[:, 0].astype(int), judge.astype(int)
    default = check(ratings, judge, scale=ORDINAL)
    assert default.status == "fit" and list(by_name(default)) == ["weighted_kappa", "coverage"]
    weighted = cohen_kappa_score(*classes, weights="quadratic")
    assert by_name(default)["weighted_kappa"].value == pytest.approx(weighted)
    stated = check(ratings, judge, scale=ORDINAL, limits={"kappa": 0.6})
    assert stated.status == "unfit" and list(by_name(stated)) == ["kappa", "coverage"]
    assert by_name(stated)["kappa"].value == pytest.approx(cohen_kappa_score(*classes))
    both = check(ratings, judge, scale=ORDINAL, limits={"kappa": 0.2, "weighted_kappa": 0.9})
    assert [limit.outcome for limit in both.limits] == ["met", "broken", "met"]


@pytest.mark.parametrize(
    ("scale", "limit"), [(NUMERIC, "kappa"), (NUMERIC, "weighted_kappa"), ({}, "spearman")]
)
def test_a_limit_on_a_figure_that_the_scale_lacks_is_refused(scale, limit):
    with pytest.raises(ValidationError, match=f"scale has no {limit}"):
        rated_contents(*noisy(1), scale=scale, limits={limit: 0.5})


def test_one_badly_ranked_stratum_is_unfit_and_so_is_a_constant_judge():
    ratings, judge = noisy(400)
    topics = np.repeat(["a", "b"], [320, 80])
    assert check(ratings, judge, topics).status == "fit"
    for wrong in (judge[:80], 5):
        judge[320:] = wrong
        result = check(ratings, judge, topics)
        assert result.status == "unfit" and "where topic = b" in result.reasons[0]


def test_missing_verdicts_count_against_the_judge():
    ratings, judge = noisy(1000, raters=3, noise=1.2, rater_noise=1.2)
    limits = {"spearman": 0.7, "alt_test": 0.5, "epsilon": 0.15, "coverage": 0.5}
    assert check(ratings, judge, limits=limits).status == "fit"
    judge[::5] = np.nan
    result = check(ratings, judge, limits=limits)
    assert {limit.limit for limit in result.limits if not limit.holds} == {"spearman", "alt_test"}
    assert result.status == "undecided" and "missing verdicts" in result.next_step


def test_the_certifiable_limit_is_the_tightest_that_holds():
    ratings, judge = noisy(60, noise=1.3)
    tightest = check(ratings, judge, limits={"spearman": 0.8}).certifiable["spearman"]
    assert check(ratings, judge, limits={"spearman": tightest}).status == "fit"
    assert check(ratings, judge, limits={"spearman": tightest + 0.002}).status == "undecided"


def test_noisy_raters_can_certify_a_judge_as_good_as_they_are():
    ratings, judge = noisy(600, raters=3, noise=2, rater_noise=2.5)
    assert check(ratings, judge).status != "fit"
    assert check(ratings, judge, limits={"alt_test": 0.5}).status == "fit"
    assert check(ratings, judge, limits={"alt_test": 0.5, "rater_alpha": 0.6}).status == "undecided"


def test_raters_who_guess_certify_nothing_and_careful_ones_expose_a_judge():
    guesses = np.random.default_rng(0).uniform(0, 10, (600, 3)).round(1)
    result = check(guesses, noisy(600)[1] / 10 + 4.5, limits={"alt_test": 0.5})
    assert by_name(result)["alt_test"].outcome == "met" and result.status == "unfit"
    result = check(*noisy(300, raters=3), limits={"alt_test": 0.5})
    assert [limit.limit for limit in result.limits if limit.outcome == "broken"] == ["alt_test"]


@pytest.mark.parametrize(
    ("scale", "made", "limits"),
    [
        (NUMERIC, {"noise": 0.9}, {}),
        (ORDINAL, {"noise": 0.2, "rater_noise": 0.15, "top": 4}, {}),
        (NUMERIC, {"noise": 0.7, "rater_noise": 1.8}, {"alt_test": 0.5}),
    ],
    ids=["spearman", "weighted_kappa", "alt_test"],
)
def test_advised_rounds_certify_a_good_judge(workspace, scale, made, limits):
    ratings, judge = noisy(900, raters=2, **made)
    store_rated(workspace, ratings[:, :0], judge, scale=scale, limits=limits)
    forecast, raters = (
        forecast_cost(workspace, OPERATOR, "tickets"),
        [Rater(workspace, n) for n in "ab"],
    )
    for seed in range(12):
        result = check_set(workspace, OPERATOR, "tickets")
        if result.next_action.kind != "draw":
            break
        order = {"overlap": 0, **result.next_action.options, "seed": seed}
        draw_round(workspace, OPERATOR, "tickets", RoundOrder(**order))
        for rater, given in zip(raters, ratings.T.tolist(), strict=True):
            rater.work(lambda card, given=given: given[number_in(card.parts[0].content)])
    assert (
        result.status == "fit"
        and result.certificate.labels["correct"] < 3 * forecast.overall.labels
    )


def test_a_certificate_for_cohens_kappa_does_not_vouch_for_weighted_kappa(workspace):
    """One item in eight goes from one end of the scale to the other."""
    ratings = np.resize([0.0, 4, 1, 2, 3], (1600, 1))
    judge = np.where((np.arange(1600) % 15 < 2), 4 - ratings[:, 0], ratings[:, 0])
    store_rated(workspace, ratings, judge, scale=ORDINAL, limits={"kappa": 0.6})
    assert check_set(workspace, OPERATOR, "tickets").certificate
    restate(workspace)
    result = check_set(workspace, OPERATOR, "tickets")
    assert (result.status, result.certificate) == ("unfit", None)


def test_a_check_says_that_it_tests_another_figure_than_the_certificate_did(workspace):
    store_rated(workspace, *noisy(400, noise=0.1, rater_noise=0.1, top=4), scale=ORDINAL)
    restate(workspace, kappa=0.5)
    assert "kappa" in by_name(check_set(workspace, OPERATOR, "tickets").certificate)
    restate(workspace)
    result = check_set(workspace, OPERATOR, "tickets")
    assert set(by_name(result.certificate)) == {"weighted_kappa", "coverage"}
    assert (
        "weighted kappa in its place" in result.reasons[0] and "`kappa = 0.5`" in result.reasons[0]
    )
    assert "in its place" not in str(check_set(workspace, OPERATOR, "tickets").reasons)


def test_a_form_takes_a_decimal_comma_and_refuses_one_that_may_mean_thousands(workspace):
    store_rated(workspace, *noisy(20))
    lead, path = client(workspace, "lead"), "/sets/tickets/rubric"
    for typed, status in (("6,5", 303), ("1,250", 400)):
        seen = re.search(r'name="seen" value="(\w+)"', lead.get(path).text)[1]
        form = {"pass_mark": typed, "seen": seen}
        assert lead.post(f"{path}/criteria/correct/pass-mark", data=form).status_code == status
        assert stored_set(workspace, "tickets").definition.criteria["correct"].pass_mark == 6.5


def test_scores_without_verdicts_are_sent_to_a_threshold():
    rows = [{"human": ["fail", "pass"][n % 2], "judge": n % 2 / 2 + n / 100} for n in range(40)]
    assert "--threshold" in judgeops.check(rows, human="human", judge="judge").next_step


def test_a_smaller_epsilon_is_tested_afresh(workspace):
    limits = {"alt_test": 0.5, "epsilon": 0.3}
    store_rated(workspace, *noisy(300, raters=3, noise=1, rater_noise=1), limits=limits)
    assert check_set(workspace, OPERATOR, "tickets").status == "fit"
    restate(workspace, alt_test=0.5, epsilon=0.1)
    assert check_set(workspace, OPERATOR, "tickets").status == "undecided"


def test_fresh_labels_that_break_spearman_contradict_a_certificate(workspace):
    ratings, judge = noisy(160)
    judge[80:] = judge[:80]
    store_rated(workspace, ratings, judge)
    pool, fresh = open_pool(workspace, "tickets"), np.arange(160) >= 80
    assert not contradictions(fresh_figures(pool, "cheap", ~fresh), 0.01)
    assert "Spearman is" in contradictions(fresh_figures(pool, "cheap", fresh), 0.01)[0].summary


def test_a_lead_states_the_limits_on_the_rubric_page(workspace):
    store_rated(workspace, *noisy(5))
    lead = client(workspace, "lead")
    page = lead.get("/sets/tickets/rubric").text
    assert 'name="spearman"' in page and 'name="kappa"' not in page
    stated = {"spearman": 0.7, "alt_test": 0.5, "epsilon": 0.2}
    assert lead.post("/sets/tickets/rubric/limits", data=stated).status_code == 303
    assert stored_set(workspace, "tickets").definition.limits == Limits(**stated)
    assert lead.post("/sets/tickets/rubric/limits", data={}).status_code == 303
    assert stored_set(workspace, "tickets").definition.limits == Limits()


@pytest.mark.parametrize("name", ["Spearman, gross errors", "alt_test"])
def test_a_judge_just_beyond_a_limit_is_rarely_fit(name):
    rng = np.random.default_rng(0)
    assert_error_rate(lambda: is_wrongly_fit(*BORDERLINE[name], rng, most=75))
