"""Mean ratings of a set and of its systems, and systems head to head, as a report gives them."""

import csv

import numpy as np
import pytest
from scipy.stats import kendalltau

from benchmarks.statistics.labels_worlds import next_round
from benchmarks.statistics.systems_worlds import Ratings, set_mean, system_means
from judgeops import calibrate
from judgeops.access import OPERATOR
from judgeops.campaigns.planning.savings import savings
from judgeops.errors import InputError
from judgeops.holdout.report import report_set
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.render import as_markdown
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from tests.support.calibration import DEVELOPER
from tests.support.power import assert_covers
from tests.support.sets import definition

RATERS = ["rater_1", "rater_2", "rater_3"]


def test_summeval_ranks_its_systems_by_the_raters_mean(public_sets):
    path = public_sets / "summeval" / "coherence.csv"
    with path.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    means = {
        system: [
            np.mean([float(row[name]) for row in rows if row["system"] == system for name in names])
            for names in (RATERS, ["gpt-4o"])
        ]
        for system in {row["system"] for row in rows}
    }
    for options in ({}, {"passing": ["4", "5"]}):
        report = calibrate(path, human=RATERS, judge="gpt-4o", scale="ordinal", **options)
        (ranking,) = report.rankings
        for row in ranking.systems:
            assert [row.people_mean.value, row.judge_mean.value] == pytest.approx(means[row.system])
        assert ranking.kendall.value == pytest.approx(kendalltau(*np.array([*means.values()]).T)[0])
        assert report.results[0].mean_rating.value == pytest.approx(3.4125)
        if not options:
            scores = [(row.system, round(row.people.value, 3)) for row in ranking.systems[:2]]
            assert scores == [("M22", 0.795), ("M23", 0.791)]
        assert "tau-b, is 0.63" in (text := as_markdown(report, in_full=True)) and "4.18" in text


def test_the_means_cover_in_rounds_with_families():
    rng = np.random.default_rng(0)
    assert_covers(lambda: set_mean(rng, Ratings(copies=3), 60, "mean-rating", size=400)["mean"])
    assert_covers(lambda: system_means(rng, Ratings(systems=3, copies=3), 150, None))


def test_a_campaign_for_the_mean_needs_fewer_labels():
    rng = np.random.default_rng(0)
    pool = Ratings(noise=0.2).drawn(rng, 4000).sampled(rng, 240, "mean-rating")
    (criterion,), (version,) = pool.definition.criteria, pool.versions[:1]
    saved = savings(pool, criterion, version, aim="mean-rating")
    assert saved.figure == "mean_rating" and saved.times_fewer > 1.5


def pairs(workspace, results):
    """People decide as `results` says, and the judge always prefers the first output."""
    games = [
        (*pair, "ab"[n >= won]) for pair, (won, lost) in results.items() for n in range(won + lost)
    ]
    declared = definition(
        criteria={"correct": {"question": "Which?", "scale": "pairwise"}},
        strata=["system", "system_b"],
        holdout=1.0,
    )
    items = [
        Item(f"i{n}", f"question {n}", "one", output_b="two", fields={"system": a, "system_b": b})
        for n, (a, b, _) in enumerate(games)
    ]
    labels = [Label(f"i{n}", "correct", "rater-1", game[2]) for n, game in enumerate(games)]
    verdicts = [Verdict(item.id, "correct", "cheap", "a") for item in items]
    import_contents(workspace, OPERATOR, Contents(declared, items, labels, verdicts))


def test_a_report_names_cycles_and_unlinked_groups_but_not_to_a_developer(workspace):
    circle = [("rock", "scissors"), ("scissors", "paper"), ("paper", "rock")]
    pairs(workspace, dict.fromkeys(circle, (36, 4)) | {("x", "y"): (8, 0)})
    report = report_set(workspace, OPERATOR, "tickets")
    people, judge = report.rankings[0].tournaments
    assert [(it.systems, it.shown) for it in people.cycles] == [
        (["paper", "rock", "scissors"], True)
    ]
    assert [(row.system, row.group, row.tier) for row in people.systems[3:]] == [
        ("x", 2, 2),
        ("y", 2, 3),
    ]
    assert [row.nash_weight for row in judge.systems[:3]] == pytest.approx([1 / 3] * 3, abs=1e-6)
    text = as_markdown(report, in_full=True)
    assert "paper beats rock, which beats scissors, which beats paper" in text
    assert "No comparison links these groups" in text and "x never lost to y" in text

    held_out = report_set(workspace, DEVELOPER, "tickets")
    assert held_out.rankings[0].tournaments == []
    assert "Only a lead sees held-out ratings of the systems head to head." in held_out.notes
    with pytest.raises(InputError, match="no ratings"):
        next_round(open_pool(workspace, "tickets"), np.random.default_rng(0), "mean-rating", 5)


def test_entering_a_system_twice_moves_no_rank():
    """The best system is weak against the worst, so Bradley-Terry demotes it for each copy."""
    wins = {("top", "mid"): 30, ("top", "low"): 22, ("mid", "low"): 38}
    copies = {(one, f"low{n}"): wins[one, "low"] for one in ("top", "mid") for n in range(3)}

    def ranks(results):
        rows = [
            {"system": one, "system_b": other, "human": "ab"[n >= won], "judge": "a"}
            for (one, other), won in results.items()
            for n in range(40)
        ]
        report = calibrate(rows, human="human", judge="judge", scale="pairwise")
        return [(row.system[:3], row.rank) for row in report.rankings[0].tournaments[0].systems]

    assert ranks(wins) == [("top", 1), ("low", 2), ("mid", 3)]
    assert list(dict.fromkeys(ranks(wins | copies))) == ranks(wins)
