"""The figures of ratings: against SciPy, on the public sets, and as a developer sees them."""

import numpy as np
import pytest
from scipy import stats

import judgeops
from benchmarks.statistics.ratings import SAMPLINGS, covered, true_figures
from judgeops.access import OPERATOR
from judgeops.calibration.compare_judges import compare_pool
from judgeops.calibration.report import report_pool
from judgeops.calibration.results import ReportRequest
from judgeops.holdout.report import report_set
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.stats.ratings import RatedSample
from tests.support.calibration import DEVELOPER, answer
from tests.support.power import assert_covers
from tests.support.rated_sets import NUMERIC, noisy, rated_pool, store_rated
from tests.support.sets import definition
from tests.support.web import client


def expected(people, judge):
    return {
        "spearman": stats.spearmanr(people, judge).statistic,
        "kendall": stats.kendalltau(people, judge).statistic,
        "pearson": stats.pearsonr(people, judge).statistic,
        "mae": np.abs(judge - people).mean(),
        "bias": (judge - people).mean(),
    }


def report(*args, **options):
    return report_pool(rated_pool(*args, **options))


def values(row, names=("spearman", "kendall", "pearson", "mae", "bias")):
    return {name: getattr(row, name).value for name in names}


@pytest.mark.parametrize("digits", [0, 1, 6])
def test_a_weight_counts_as_that_many_copies(digits):
    rng = np.random.default_rng(digits)
    people, judge = (3 * rng.normal(size=700) + rng.normal(size=(2, 700))).round(digits)
    copies = rng.integers(1, 5, 700)
    sample = RatedSample(people, judge, copies * 1.0, np.arange(700))
    for name, value in expected(people.repeat(copies), judge.repeat(copies)).items():
        assert sample.figure(name).value == pytest.approx(value, abs=1e-10)


def test_each_stratum_equals_scipy_in_any_row_order():
    ratings, judge = noisy(300, raters=2)
    topics = np.array(["a", "b", "c"])[np.arange(300) % 3]
    result, people = report(ratings, judge, topics), ratings.mean(axis=1).round(9)
    for row in result.results:
        inside = np.isin(topics, list(row.stratum.values()) or topics)
        assert values(row) == pytest.approx(expected(people[inside], judge[inside]))
    order = np.random.default_rng(0).permutation(300)
    shuffled = report(ratings[order], judge[order], topics[order])
    assert (shuffled.results, shuffled.curves) == (result.results, result.curves)


def test_labels_drawn_by_verdict_are_weighted():
    """Every low rating has a label, and one in ten of the others."""
    ratings, judge = noisy(4000)
    ratings[judge < 4] += 2
    truth = expected(ratings[:, 0], judge)
    ratings[(judge >= 4) & (np.arange(4000) % 10 > 0)] = np.nan
    bias = report(ratings, judge).result().bias
    assert bias.low < truth["bias"] < bias.high < bias.low + 0.4
    assert np.nanmean(judge - ratings[:, 0]) < truth["bias"] - 0.6


def test_a_task_mix_counts_as_that_many_copies_of_each_stratum():
    ratings, judge = noisy(200)
    judge[100:] = noisy(100, seed=1)[1]
    pool, copies = rated_pool(ratings, judge, np.repeat(["a", "b"], 100)), np.repeat([3, 1], 100)
    mixed = report_pool(pool, ReportRequest(mix={"a": 3, "b": 1})).mixes[0]
    assert values(mixed) == pytest.approx(
        expected(ratings[:, 0].repeat(copies), judge.repeat(copies))
    )


def test_an_undefined_figure_says_why_and_no_stratum_borrows():
    ratings, judge = noisy(90)
    judge[:30], ratings[30:60], ratings[60:] = 5, 5, np.nan
    result = report(ratings, judge, np.repeat(["judge", "people", "none"], 30))
    for topic, reason in (("judge", "The judge gave"), ("people", "People gave")):
        row = result.result(topic=topic)
        assert row.spearman.value is None and row.kendall.reason.startswith(reason)
        assert row.mae.value > 0
    for row in (result.result(topic="none"), result.result()):
        assert set(values(row).values()) == {None} and "label" in row.bias.reason


def test_a_numeric_scale_shows_nothing_of_its_bands():
    ratings, judge = noisy(200)
    row = report(ratings, judge, scale=NUMERIC | {"pass_mark": 5}).result()
    fails = ratings[:, 0] < 5
    assert row.false_pass.value == pytest.approx((judge[fails] >= 5).mean())
    assert (row.kappa.value, row.agreement.value, row.weighted_kappa, row.recall) == (
        None,
        None,
        None,
        {},
    )
    assert row.confusion.values == ["pass", "fail"] and row.compared == 200
    assert list(row.limits) == ["false_pass", "false_failure", "spearman", "coverage"]


def test_disagreements_lead_with_the_widest():
    ratings, judge = noisy(200, noise=2)
    gaps = [abs(float(it.label) - float(it.verdict)) for it in report(ratings, judge).disagreements]
    wide = np.sort(np.abs(ratings[:, 0] - judge))[::-1]
    assert gaps == pytest.approx(wide[wide > 1.25])


def test_a_score_is_set_against_pass_or_fail():
    score = np.random.default_rng(0).random(200).round(3)
    passes = score + np.random.default_rng(1).normal(0, 0.3, 200) > 0.5
    rows = [
        {"human": ["fail", "pass"][int(p)], "judge": s}
        for p, s in zip(passes, score.tolist(), strict=True)
    ]
    row = judgeops.calibrate(rows, "human", "judge", threshold=0.5).result()
    assert row.pearson.value == pytest.approx(stats.pointbiserialr(passes, score).statistic)
    assert row.spearman.value == pytest.approx(stats.spearmanr(passes, score).statistic)
    assert (row.mae, row.bias) == (None, None)
    finding = judgeops.calibrate(rows, "human", "judge").finding
    assert finding.endswith(f"follow people's labels at a Spearman of {row.spearman.value:.2f}.")


def test_a_judges_confidence_is_not_taken_for_a_grade():
    passes, sure = np.arange(60) % 2 == 0, np.random.default_rng(0).uniform(0.5, 1, 60)
    answers = np.where(passes, "pass", "fail").tolist()
    items = [Item(f"i{n}", f"question {n}") for n in range(60)]
    labels = [Label(f"i{n}", "correct", "simulated", answer) for n, answer in enumerate(answers)]
    for scores, is_grade in ((sure, False), (np.where(passes, sure, 1 - sure), True)):
        verdicts = [
            Verdict(f"i{n}", "correct", "cheap", answer, score=float(scores[n]))
            for n, answer in enumerate(answers)
        ]
        pool = pool_of(Contents(definition(strata=[]), items, labels, verdicts), "table")
        assert (report_pool(pool).result("cheap").spearman is not None) == is_grade


def test_raters_are_compared_on_their_numbers_however_narrow_their_spread():
    ratings, judge = (8.2 + numbers / 10 for numbers in noisy(200, raters=2, rater_noise=1))
    raters, (first, second) = report(ratings, judge).raters[0], ratings.T

    def lin(x, y):
        return 2 * np.cov(x, y, bias=True)[0, 1] / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)

    assert raters.pairs[0].kappa.value == pytest.approx(lin(first, second))
    beside, both = raters.judges[0], np.append(first, second)
    assert beside.judge_kappa.value == pytest.approx(lin(both, np.tile(judge, 2)))
    assert beside.rater_kappa.value == pytest.approx(lin(both, np.append(second, first)))


def test_two_judges_are_compared_by_the_scales_own_figure():
    ratings, old = noisy(300, noise=2)
    new = (0.9 * old + 0.1 * ratings[:, 0]).round(2)
    result = compare_pool(rated_pool(ratings, {"old": old, "new": new}), "old", "new")
    change = result.results[0].spearman
    gain = np.subtract(*(expected(ratings[:, 0], judge)["spearman"] for judge in (new, old)))
    assert change.difference.value == pytest.approx(gain)
    assert change.difference.low > 0 and change.candidate.low < change.baseline.value
    assert result.finding.startswith("new agrees with people more than old: its Spearman is")


def test_a_developer_gets_no_held_out_label_from_the_plot_or_from_pearson(workspace):
    ratings, judge = noisy(200)
    store_rated(workspace, ratings, judge, holdout=0.2)
    for split in ("holdout", "all"):
        seen = report_set(workspace, DEVELOPER, "tickets", ReportRequest(split=split))
        whole = report_set(workspace, OPERATOR, "tickets", ReportRequest(split=split))
        exact = whole.result()
        assert seen.result().pearson.value == round(exact.pearson.value, 2) != exact.pearson.value
        assert not seen.curves and any("Only a lead sees the plot" in it for it in seen.notes)
        assert sum(row.labelled for row in whole.curves[0].bins) == exact.labelled
    assert report_set(workspace, DEVELOPER, "tickets", ReportRequest(split="tune")).curves


@pytest.mark.parametrize("sampling", [SAMPLINGS[at] for at in (2, 3, 5, 6)], ids=lambda it: it.name)
def test_intervals_cover(sampling):
    rng, truth = np.random.default_rng(0), true_figures(sampling.ratings, 40_000)
    assert_covers(lambda: covered(sampling.rows(rng), truth))


def test_summeval(public_sets, workspace, cli):
    table = public_sets / "summeval" / "coherence.csv"
    result = judgeops.calibrate(table, judge="gpt-4o")
    assert answer(cli("report", table, "--judge", "gpt-4o", "--json")) == result.to_dict()
    row = result.result()
    assert [*values(row).values(), row.weighted_kappa.value] == pytest.approx(
        [0.5345, 0.4443, 0.5506, 0.7310, -0.2456, 0.4590], abs=5e-5
    )
    assert cli("import", table, "--judge", "gpt-4o").exit_code == 0
    assert cli("report", "coherence").exit_code == 0  # a page shows no holdout figure before a try
    page = client(workspace, "lead").get("/sets/coherence?split=all").text
    assert all(text in page for text in ("0.535", "0.444", "-0.246", "People against gpt-4o"))
