"""The alternative annotator test in the report."""

import numpy as np
import pytest
from scipy import stats

import judgeops
from judgeops.calibration.report import report_pool
from judgeops.render.ratings import alt_tests
from judgeops.stats.alt_test import LeftOut
from tests.support.calibration import answer
from tests.support.power import assert_error_rate
from tests.support.rated_sets import ORDINAL, noisy, rated_pool
from tests.support.web import client

PUBLISHED = {
    "gpt-4o": (0.9, 0.899),
    "gemini_pro": (0.8, 0.867),
    "llama-31": (0.6, 0.853),
    "mistral-v03": (0.5, 0.829),
}
NOMINAL = ORDINAL | {"scale": "nominal"}


def alt_test(*args, **options):
    return report_pool(rated_pool(*args, **options)).result().alt_test


def by_definition(ratings, judge, score, epsilon):
    p_values, advantages = [], []
    for rater in range(ratings.shape[1]):
        leads = []
        for row, verdict in zip(ratings, judge, strict=True):
            others = [rating for rating in np.delete(row, rater) if not np.isnan(rating)]
            if others and not np.isnan(row[rater] + verdict):
                leads.append(np.sign(round(score(row[rater], others) - score(verdict, others), 9)))
        p_values.append(stats.ttest_1samp(leads, epsilon, alternative="less").pvalue)
        advantages.append(np.mean(np.array(leads) <= 0))
    return (stats.false_discovery_control(p_values, method="by") <= 0.05).mean(), np.mean(
        advantages
    )


@pytest.mark.parametrize(
    ("scale", "score"),
    [
        (ORDINAL, lambda one, others: -np.mean((one - np.array(others)) ** 2)),
        (NOMINAL, lambda one, others: np.mean(one == np.array(others))),
    ],
    ids=["squared error", "accuracy"],
)
def test_it_follows_the_paper_on_unrelated_items(scale, score):
    ratings, judge = noisy(250, raters=5, noise=0.6, rater_noise=0.6, top=4)
    ratings[np.random.default_rng(1).random(ratings.shape) < 0.4] = np.nan
    ratings[:, 0] = np.where(np.isnan(ratings).all(axis=1), 2, ratings[:, 0])
    judge[:5], rates = np.nan, set()
    for epsilon in (0.05, 0.1, 0.2):
        result = alt_test(ratings, judge, scale=scale, limits={"epsilon": epsilon})
        rates.add(result.winning_rate)
        assert (result.winning_rate, result.advantage_probability) == pytest.approx(
            by_definition(ratings, judge, score, epsilon)
        )
    assert len(rates) > 1


def test_it_needs_two_raters_with_thirty_families_each():
    assert alt_test(*noisy(30, raters=2)).raters == 2
    assert alt_test(*noisy(29, raters=3)) is None
    assert alt_test(*noisy(200)) is None
    assert alt_test(*noisy(200, raters=3), families=np.arange(200) % 29) is None


def test_a_judge_that_skips_what_it_would_lose_does_not_pass():
    ratings, judge = noisy(300, raters=3, noise=2, rater_noise=0.5)
    judge[abs(judge - ratings.mean(axis=1)) > 0.4] = np.nan
    report = report_pool(rated_pool(ratings, judge))
    test = report.result().alt_test
    assert (test.winning_rate, test.worst) == (1, 0)
    (row,) = alt_tests([report.results], every_stratum=False).blocks[0].rows
    assert (row[2].status, row[2].notes) == ("", ["0.00 if missing verdicts lose"])


def test_copies_of_an_item_prove_nothing_more():
    ratings, judge = noisy(60, raters=3, noise=0.6, rater_noise=0.6)
    copies = np.arange(60).repeat(20)
    assert alt_test(ratings[copies], judge[copies], families=copies) == alt_test(ratings, judge)
    assert (
        alt_test(ratings[copies], judge[copies]).winning_rate
        > alt_test(ratings, judge).winning_rate
    )


def test_tie_breaks_are_left_out():
    ratings, judge = noisy(400, raters=3, noise=0.5, rater_noise=0.5, top=4)
    ratings[ratings[:, 0] == ratings[:, 1], 2] = np.nan
    assert alt_test(ratings, judge, scale=ORDINAL) == alt_test(ratings[:, :2], judge, scale=ORDINAL)


def test_labels_are_weighted_by_how_they_were_drawn():
    """The judge is right on the few items that have all the labels, and wrong on the rest."""
    ratings, _ = noisy(2200, raters=3)
    topics = np.repeat(["easy", "hard"], [200, 2000])
    judge = np.where(topics == "easy", ratings.mean(axis=1), 10).round(2)
    everything = alt_test(ratings, judge, topics)
    ratings[240:] = np.nan
    sampled = alt_test(ratings, judge, topics)
    assert sampled.winning_rate == everything.winning_rate == 0
    assert sampled.advantage_probability == pytest.approx(
        everything.advantage_probability, abs=0.01
    )


def test_a_rater_who_leads_by_epsilon_is_rarely_beaten():
    rng, family = np.random.default_rng(0), np.arange(240) // 4

    def is_beaten():
        lead = rng.choice([1.0, 0, -1], 60, p=[0.3, 0.5, 0.2])[family]
        return LeftOut(lead, rng.choice([1.0, 4], 60)[family], family).p(0.1) <= 0.04

    assert_error_rate(is_beaten)


def test_cebab(public_sets, workspace, cli):
    table = public_sets / "cebab" / "stars.csv"
    judges = [word for judge in PUBLISHED for word in ("--judge", judge)]
    result = judgeops.calibrate(table, judge=list(PUBLISHED))
    assert answer(cli("report", table, *judges, "--json")) == result.to_dict()
    assert cli("import", table, *judges).exit_code == 0
    for report in (result, judgeops.calibrate("stars")):
        tests = {row.judge: row.alt_test for row in report.results}
        assert {
            j: (t.winning_rate, round(t.advantage_probability, 3)) for j, t in tests.items()
        } == PUBLISHED
        assert report.result("gpt-4o").spearman.value == pytest.approx(0.8991, abs=5e-5)
    page = client(workspace, "lead").get("/sets/stars?split=all").text
    assert "As good as another rater" in page and "0.829" in page
    for source in (table, "stars"):
        strict = answer(cli("report", source, "--judge", "gpt-4o", "--epsilon", "0", "--json"))
        assert strict["results"][0]["alt_test"]["winning_rate"] < 0.9
    assert cli("report", table, "--judge", "gpt-4o", "--epsilon", "2").exit_code == 2
    assert cli("check", "stars", *judges[:2], "--epsilon", "0.2").exit_code == 2
