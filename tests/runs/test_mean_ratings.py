"""A run's ratings: how they are read, corrected, compared and shown."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.statistics.systems import JUDGES, left_out
from benchmarks.statistics.systems_worlds import Ratings, own_labels, run_means
from judgeops import compare, score
from judgeops.access import OPERATOR
from judgeops.errors import InputError
from judgeops.files.runs import read_run, read_suite, rows_of
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.render import as_markdown
from judgeops.runs.scoring import Terms, score_run
from judgeops.runs.stored import stored_terms
from judgeops.sets.importing import import_contents
from tests.support.calibration import DEVELOPER
from tests.support.power import assert_covers
from tests.support.runs import release
from tests.support.sets import definition
from tests.support.web import client

NUMERIC = {"scale": "numeric", "range": (1, 5)}
ORDINAL = {"scale": "ordinal", "values": list("12345")}
PEOPLE = np.tile([1, 2, 3, 4, 5], 60)


def compressed(ratings):
    return 2 + np.asarray(ratings) / 2


JUDGE = compressed(PEOPLE)


def store(workspace, scale=NUMERIC, judge=JUDGE, labelled=300, systems=1, **judged):
    criteria = {"correct": {"question": "How good?", **scale}}
    declared = definition(criteria=criteria, strata=[], judges={"cheap": judged})
    items = [
        Item(f"i{n}", f"question {n}", fields={"system": f"s{n // 7 % systems}"})
        for n in range(300)
    ]
    labels = [Label(f"i{n}", "correct", "rater-1", str(PEOPLE[n])) for n in range(labelled)]
    verdicts = [Verdict(f"i{n}", "correct", "cheap", f"{x:g}") for n, x in enumerate(judge)]
    contents = Contents(declared.model_copy(update={"holdout": 1.0}), items, labels, verdicts)
    import_contents(workspace, OPERATOR, contents)


def rated(ratings, column="verdict", **more):
    return [{"task": f"t{n}", column: x, "judge": "cheap", **more} for n, x in enumerate(ratings)]


BETTER, SAME = (compressed(np.tile(grades, 100)).tolist() for grades in ([4, 5], [2, 4]))


@pytest.mark.parametrize("column", ["verdict", "rating"])
def test_a_better_system_gets_back_what_the_judge_compressed(workspace, column):
    store(workspace)
    result = score(rated(BETTER, column), release(min_correctness=0.99), "tickets")
    (rating,) = result.ratings
    assert (rating.judge.value, rating.people.value) == pytest.approx((4.25, 4.5))
    assert result.pass_rate.value == pytest.approx(0.875)
    assert (
        "a mean rating of 4.25; if it errs here as it did on the set, people would give 4.50"
        in result.finding
    )
    assert result.decision == "hold" and "short of the required 4.96" in result.finding
    body = {
        "run": {"rows": rated(BETTER, column)},
        "set": "tickets",
        "suite": release(min_correctness=0.99),
    }
    assert client(workspace, "lead").post("/api/v1/score", json=body).json == result.to_dict()


def test_a_comparison_is_in_the_scales_units_and_direction(workspace):
    store(workspace, NUMERIC | {"lower_is_better": True})
    result = compare(rated(SAME), rated(BETTER), set="tickets")
    (pair,) = result.comparisons
    assert (pair.ratings[0].judge.value, pair.ratings[0].people.value) == pytest.approx((0.75, 1.5))
    assert (pair.outcome, pair.assumed_outcome) == ("undecided", "worse")
    assert "+0.75 on the scale" in pair.finding and "+1.50" in as_markdown(result)


def test_own_labels_correct_a_run_by_regression(workspace):
    store(workspace, labelled=52)
    run = [it | {"item_id": f"i{n}"} for n, it in enumerate(rated(compressed(PEOPLE).tolist()))]
    result = score(run, set="tickets")
    assert result.judges[0].evidence == "own"
    assert result.ratings[0].people.value == pytest.approx(3, abs=1e-6)


def test_a_judge_that_does_not_follow_people_is_not_inverted(workspace):
    store(workspace, judge=np.random.default_rng(0).permutation(compressed(PEOPLE)))
    result = score(rated(BETTER), release(min_correctness=0.1), "tickets")
    assert result.ratings[0].people.value is None and result.decision == "undecided"
    assert "closely enough" in result.pass_rate.reason


def test_a_judges_favour_for_whole_systems_widens_the_interval_and_needs_a_lead(workspace):
    favour = np.array([0.15, -0.15, 0.1, -0.1, 0])[np.arange(300) // 7 % 5]
    store(workspace, judge=compressed(PEOPLE) + favour, systems=5)
    lead = score(rated(SAME), set="tickets").ratings[0].people
    assert lead.high - lead.low > 2 * 2.776 * favour.std() / 0.5
    terms = stored_terms(workspace, DEVELOPER, Terms(), "tickets", None)
    terms = replace(terms, suite=read_suite(release(mean_rating=4.9)))
    withheld = score_run(read_run(rated(SAME)), terms)
    assert withheld.decision == "undecided" and "Ask a lead" in withheld.reasons[-1]
    assert not any("other systems" in note for note in withheld.notes)


def test_scores_from_0_to_1_keep_their_meaning(workspace):
    """As `grade` has written them: the step of the grade, whatever its number."""
    store(workspace, ORDINAL, judge=PEOPLE)
    result = score(rated([1.0, 0.5] * 20), set="tickets")
    assert (result.correctness.value, result.ratings[0].judge.value) == (0.75, 4)
    assert score(rated([1] * 40, "rating"), set="tickets").ratings[0].judge.value == 1
    passes = score(rated(["pass"] * 40), set="tickets")
    assert passes.ratings is None and "column named `rating`" in passes.pass_rate.reason
    assert score(rated(["pass"] * 9, rating=4)).correctness.value == 1


def test_with_a_pass_mark_ratings_give_a_pass_rate_and_a_mean(workspace):
    store(workspace, ORDINAL | {"passing": ["4", "5"]}, judge=PEOPLE)
    result = score(rated([1, 4, 5, 5] * 20), set="tickets")
    assert (result.units, result.correctness.value, result.pass_rate.value) == (None, 0.75, 0.75)
    assert result.ratings[0].people.value == pytest.approx(3.75)


def test_ratings_that_cannot_be_placed_are_refused(workspace):
    store(workspace, {"scale": "numeric", "range": (0, 1), "lower_is_better": True}, [0.5] * 9, 0)
    for run, name, message in (
        (rated([1, 4]), None, "row 2.*'4' is out of range"),
        (rated([1, 4]), "tickets", "'4' is no rating of correct. Use a number from 0 to 1"),
        (rated([0.2, 0.4]), "tickets", "may be a score from 0 to 1"),
    ):
        with pytest.raises(InputError, match=message):
            score(run, set=name)


def test_the_interval_covers_a_better_system_with_noisy_raters():
    rng, panel = np.random.default_rng(0), Ratings(whole=True, raters=3, rater_noise=0.6)
    assert_covers(lambda: run_means(rng, panel, 0.8, 120, None, tasks=60).get("mean", {}))


def test_the_interval_covers_a_run_beyond_the_labels_where_the_judge_bends():
    rng = np.random.default_rng(0)
    assert_covers(lambda: run_means(rng, Ratings(bent=True), -1.6, 400, None).get("mean", {}))


def test_the_interval_from_own_labels_covers_with_families():
    rng = np.random.default_rng(0)
    assert_covers(lambda: own_labels(rng, Ratings(copies=5), 40, None)["mean"])


@pytest.mark.parametrize(
    ("scale", "verdicts"),
    [
        (ORDINAL | {"passing": ["4", "5"]}, [1, 1]),
        (NUMERIC, [1, 1]),
        (NUMERIC | {"range": (0, 10)}, [0.2, 0.9]),
        (NUMERIC | {"range": (0, 10), "pass_mark": 4}, [0, 1]),
    ],
)
def test_the_worst_ratings_are_not_taken_for_the_best_scores(workspace, scale, verdicts):
    store(workspace, scale, judge=PEOPLE)
    lead = client(workspace, "lead")
    for run, status in ((rated(verdicts), 400), (rated(["pass", "fail"]), 200)):
        body = {"run": {"rows": rows_of(read_run(run))}, "set": "tickets"}
        answer = lead.post("/api/v1/score", json=body)
        assert answer.status_code == status
        assert ("may be a score from 0 to 1" in answer.text) == (status == 400)
    assert score(rated(verdicts, "rating"), set="tickets").correctness.value < 0.1


@pytest.mark.parametrize(
    ("scale", "met", "missed"),
    [(NUMERIC, 3.5, 4.9), (NUMERIC | {"lower_is_better": True}, 4.9, 3.5)],
)
def test_a_suite_requires_a_mean_rating_in_the_scales_units(workspace, scale, met, missed):
    store(workspace, scale, role="evaluation")
    shipped = score(rated(BETTER), release(mean_rating=met), "tickets")
    assert shipped.decision == "ship" and f"at worst, and {met:.2f} is required" in shipped.finding
    held = score(rated(BETTER), release(mean_rating={"Correct": missed}), "tickets")
    assert held.decision == "hold" and f"short of the required {missed:.2f}" in held.finding
    assert score(rated(BETTER), release(mean_rating=4.5), "tickets").decision == "undecided"


def test_every_bar_must_be_met(workspace):
    store(workspace, ORDINAL | {"passing": ["4", "5"]}, judge=PEOPLE, role="evaluation")
    for rating, decision in ((3, "ship"), (3.75, "undecided"), (4.5, "hold")):
        terms = release(min_correctness=0.5, mean_rating=rating)
        assert score(rated([1, 4, 5, 5] * 50), terms, "tickets").decision == decision


def test_a_bar_that_cannot_apply_is_refused(workspace):
    store(workspace)
    for run, terms, message in (
        (BETTER, {"min_correctness": 3.5}, "State a rating as `mean_rating`"),
        (BETTER, {"mean_rating": 0.8}, "runs from 1 to 5"),
        (BETTER, {"mean_rating": {"tone": 3}}, "only of .correct"),
        (["pass"], {"mean_rating": 3}, "has no ratings"),
    ):
        with pytest.raises(InputError, match=message):
            score(rated(run), release(**terms), "tickets")


def test_unresolved_ratings_may_be_anywhere_on_the_scale(workspace):
    store(workspace, NUMERIC | {"lower_is_better": True}, role="evaluation")
    result = score(rated([3.0] * 180 + [None] * 20), release(mean_rating=4), "tickets")
    people = result.ratings[0].people
    assert people.value == pytest.approx(2) and people.low < 1.9 and people.high > 2.3
    assert result.decision == "undecided" and "3.00, between 2.80 and 3.20" in result.finding


def test_systems_with_few_labels_each_still_show_the_judges_favour(workspace):
    favour = np.resize([0.2, -0.2], 10)[np.arange(300) // 7 % 10]
    store(workspace, judge=JUDGE + favour, labelled=70, systems=10)
    result = score(rated(SAME), set="tickets")
    assert any("how the judge errs on 10 other systems" in note for note in result.notes)
    assert result.ratings[0].people.high > 3 + 2 * 0.2 / 0.5


@pytest.mark.usefixtures("public_sets")
@pytest.mark.parametrize("named", [True, False])
def test_each_summeval_system_is_corrected_by_the_other_fifteen(named):
    held = [
        rating.people.low <= truth <= rating.people.high
        for rating, truth in left_out(JUDGES[0], named=named)
    ]
    assert len(held) == 16 and sum(held) >= 15
