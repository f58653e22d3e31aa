"""Requests that are made to read many labels or verdicts from one reply."""

import numpy as np
import pytest

from judgeops.access import OPERATOR
from judgeops.calibration.results import ReportRequest
from judgeops.calibration.subjects import Subject
from judgeops.errors import InputError
from judgeops.holdout.compare import compare_set
from judgeops.holdout.report import report_set
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.operations.transfer import Records, import_records
from judgeops.runs.judge_lines import JudgeLines
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from judgeops.stats.run_correction import WeightedScores
from tests.holdout.test_what_developers_learn import SET, learnt, leaves, two_teams
from tests.support import checklists
from tests.support.calibration import DEVELOPER, add, rows, store
from tests.support.rated_sets import noisy, rated_contents, store_rated
from tests.support.sets import definition


def test_no_figure_has_digits_that_spell_out_ratings(workspace):
    """Item n of the first 30 gets 5 + 2⁻ⁿ, so the exact mean error has each one's side in a bit."""
    ratings = np.random.default_rng(0).choice([4.0, 7.0], (60, 1))
    crafted = 5 + 0.5 ** np.arange(60) * (np.arange(60) < 30)
    made = rated_contents(ratings, {"cheap": crafted, "plain": ratings[:, 0]}, np.arange(60) // 30)
    made.definition = made.definition.model_copy(update={"strata": ("topic", "system")})
    for number, item in enumerate(made.items):
        item.fields["system"] = f"s{number % 3}"
    import_contents(workspace, OPERATOR, made)
    request = ReportRequest(mix={"topic.0": 1.234, "topic.1": 1})

    def most_digits(actor):
        replies = [
            report_set(workspace, actor, "tickets", request).to_dict(),
            compare_set(workspace, actor, "tickets", "plain", "cheap").to_dict(),
        ]
        sums = ("mae", "bias", "mean_rating", "pearson", "people", "people_mean", "error")
        return max(
            len(value.partition(".")[2])
            for path, value in leaves(replies)
            if path.endswith(("/value", "/low", "/high")) and any(f"/{it}[" in path for it in sums)
        )

    assert most_digits(DEVELOPER) <= 3 < 9 < most_digits(OPERATOR)
    at_mix = report_set(workspace, DEVELOPER, "tickets", request).mixes[0]
    assert at_mix.mae.value is at_mix.pearson.value is None and at_mix.spearman.value


def test_runs_with_any_ratings_get_their_lines_from_a_coarse_grid(workspace):
    """A search for the very mean or mix at which a line changes would find sums of the labels."""
    ratings, judge = noisy(200)
    store_rated(workspace, ratings, judge, np.arange(200) % 2)
    pool = open_pool(workspace, "tickets")
    subject = Subject(pool, pool.version("cheap", "correct"), "holdout")

    def line(mean, share):
        run = WeightedScores(np.arange(2), np.ones(2), np.array([mean - 0.1, mean + 0.1]))
        lines = JudgeLines(subject, DEVELOPER, run, new_system=True)
        asked = subject.estimates.overall, np.arange(200) % 2, {0: share, 1: 1 - share}
        rates = np.array(lines.rates(np.ones(2, dtype=np.bool_), *asked))
        assert np.array_equal(rates, rates.round(3))
        return rates.tobytes()

    nudges = np.linspace(-0.0049, 0.0049, 5)
    lines = [{line(mean + by, 0.3 - by) for by in nudges} for mean in (0.3, 0.31, 0.45, 0.6)]
    assert [len(same) for same in lines] == [1] * 4 and len(set.union(*lines)) == 4


def test_a_tune_check_that_does_not_apply_takes_no_held_out_label(tmp_path):
    """Such a check gets the score of its output's other checks, and a run says which those are."""
    checks = [{"text": f"Check {n}"} for n in range(2)]

    def store_team(workspace, _, flipped):
        declared = definition(criteria={"correct": {"scale": "checklist"}}, strata=[])
        items = [Item(f"i{n}", f"q{n}", "a", fields={"checks": checks}) for n in range(120)]
        import_contents(workspace, OPERATOR, Contents(declared, items))
        held = open_pool(workspace, "tickets").holdout[::2]
        pair = [n for n in range(120) if held[n] and n % 7 == 1 and n % 3][:2]
        names.update(tune=np.flatnonzero(~held).tolist(), target=pair[0])
        labels, verdicts = [], []
        for number, check in np.ndindex(120, 2):
            about, met = (f"i{number}", "correct"), "met" if number % 3 else "not met"
            verdicts.append(Verdict(*about, "cheap", met, check=f"Check {check}"))
            if number == pair[flipped(0)] and check:
                met = "not met"
            elif number == names["tune"][0] and not check:
                met = "not applicable"
            labels.append(Label(*about, "rater", met, check=f"Check {check}"))
        add(workspace, labels=labels, verdicts=verdicts)

    def row(task, number, check):
        verdict = "met" if number % 3 else "not met"
        return {"task": task, "item_id": f"i{number}", "check": f"Check {check}"} | {
            "criterion": "correct",
            "judge": "cheap",
            "points": 1,
            "verdict": verdict,
        }

    names = {}
    with two_teams(tmp_path, None, store_team) as (_, send):
        first, *others = names["tune"]
        run = [row(f"t{n}", n, check) for n in others for check in range(2)]
        run += [row("probe", first, 0), row("probe", names["target"], 1)]
        replies = send("/api/v1/score", {"set": "tickets", "run": {"rows": run}}, agrees=True)
        assert replies[0].status_code == 200, replies[0].text
        assert not learnt(replies)


def test_tune_weights_follow_no_evaluation_verdict(tmp_path):
    """A rule that fails a single tune item would show that item's weight, at no cost."""

    def store_team(workspace, _, flipped):
        ids = [f"i{n}" for n in range(300)]
        items = [Item(key, key, "a", fields={"topic": "a"}) for key in ids]
        labels, verdicts = [], []
        for number, key in enumerate(ids):
            sealed = number % 4 == 0 if flipped(0) else number % 5 == 0
            for judge, fails in (("cheap", number % 3 == 0), ("sealed", sealed)):
                verdicts.append(Verdict(key, "correct", judge, "fail" if fails else "pass"))
            if number % 2 == 0:
                labels.append(Label(key, "correct", "rater", "pass" if number % 7 else "fail"))
        made = Contents(definition(holdout=0.3), items, labels, verdicts)
        import_contents(workspace, OPERATOR, made)

    with two_teams(tmp_path, None, store_team) as (_, send):
        for page in (
            "report?judge=cheap&split=tune",
            "cost?judge=cheap",
            "error-slices?judge=cheap",
        ):
            assert not learnt(send(f"{SET}/{page}", None)), page


def test_an_evaluation_judges_tune_figures_allow_for_labels_chosen_by_its_verdict(workspace):
    """Each item that it fails has a label, and a tenth of the others."""
    table = rows(600, 400, false_failures=100, false_passes=200)
    for number, row in enumerate(table):
        row["human"] = row["human"] if row["judge"] == "fail" or number % 10 == 0 else None
    store(workspace, table, judges=("sealed",), holdout=0)
    figures = report_set(workspace, OPERATOR, "tickets", ReportRequest(judges="sealed")).result()
    assert (figures.false_failure.value, figures.false_pass.value) == pytest.approx((1 / 6, 0.5))


@pytest.mark.parametrize(
    "records",
    [
        {"items": [{"id": "i0", "output": "answer 0", "checks": [{"text": "x", "id": "c1"}]}]},
        {"verdicts": [{"item_id": "i0", "check": "c1", "judge": "cheap", "verdict": "pass"}]},
    ],
    ids=["its id on another check", "an answer with two readings"],
)
def test_no_refusal_quotes_a_held_out_check(workspace, tmp_path, records):
    items = [checklists.item(0, [checklists.RUDE | {"id": "c1"}])]
    checklists.store(workspace, tmp_path, items, "holdout = 1\n[judges.cheap]")
    with pytest.raises(InputError, match=r"another check|two readings|id 'c1'") as refusal:
        import_records.function(workspace, DEVELOPER, "tickets", Records(**records))
    assert checklists.RUDE["text"] not in str(refusal.value)


@pytest.mark.parametrize("settings", ["", "family_by_input = false"])
def test_a_new_check_keeps_its_item_held_out(workspace, tmp_path, settings):
    """It takes the item's stored texts, which the developer need not know."""
    items = [checklists.item(n, [checklists.CITES], input=f"q{n // 2}") for n in range(40)]
    checklists.store(workspace, tmp_path, items, settings)
    before = open_pool(workspace, "tickets").holdout
    more = [
        {"id": f"i{n}", "output": "", "checks": [checklists.CITES, "Is short"]} for n in range(40)
    ]
    import_records.function(workspace, DEVELOPER, "tickets", Records(items=more))
    assert open_pool(workspace, "tickets").holdout.tolist() == 2 * before.tolist()
