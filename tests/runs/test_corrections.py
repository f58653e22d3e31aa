import random

import pytest
from pytest import approx

from benchmarks.statistics import scores
from judgeops import compare, score
from judgeops.access import OPERATOR
from judgeops.files.options import read_options
from judgeops.files.runs import read_run, rows_of
from judgeops.runs.scoring import Terms, score_run
from judgeops.runs.stored import stored_terms
from judgeops.sets.opening import open_pool
from tests.support.calibration import DEVELOPER, GOOD, add, answer, rows, store, verdicts_of
from tests.support.power import assert_covers
from tests.support.runs import own_run, run_of, saved, scored


def cheap(passes, fails, **columns):
    return run_of(passes, fails, judge="cheap", **columns)


def as_seen_by(actor, workspace, run):
    return score_run(read_run(run), stored_terms(workspace, actor, Terms(), "tickets", None))


@pytest.mark.parametrize("stored", [False, True])
def test_the_judges_lead_for_zero_shot_is_corrected_to_one_for_few_shot(public_sets, cli, stored):
    folder = public_sets / "nq301"
    if stored:
        answer(cli("import", folder, "--json"))
    runs = (folder / f"runs/{name}-shot.csv" for name in ("few", "zero"))
    found = answer(cli("compare", *runs, "--set", "nq301" if stored else folder, "--json"))
    [paired] = found["comparisons"]
    assert paired["difference"]["value"] == approx(27 / 300)
    assert paired["corrected_difference"]["value"] == approx(-14 / 300)
    assert [each["pass_rate"]["value"] for each in found["scores"]] == approx([227 / 300, 0.71])
    [judge] = found["scores"][0]["judges"]
    assert (judge["role"], judge["evidence"]) == ("development", "own")
    assert judge["false_pass"]["value"] == approx(93 / 674)


@pytest.mark.parametrize(("errors", "reads"), [(80, 0.0672), (220, 0.0448)])
def test_a_noisy_judge_shrinks_a_gap_of_eight_points(workspace, errors, reads):
    store(workspace, rows(1000, 1000, errors, errors))
    higher = 625 + round(reads * 1250)
    found = compare(cheap(625, 625), cheap(higher, 1250 - higher), set="tickets").comparisons[0]
    assert (found.difference.value, found.corrected_difference.value) == approx((reads, 0.08))
    assert "cannot be ruled out" in found.corrected_difference.reason


def test_rates_are_borrowed_from_each_cell_of_several_fields(workspace):
    table = rows(100, 100, 10, 40, topic="a", size="long") + rows(100, 100, 10, 0, size="short")
    store(workspace, table + rows(100, 100, topic="b", size="long"), strata=["topic", "size"])
    found = score(cheap(70, 30, Topic="A", size="long"), set="tickets")
    assert found.pass_rate.value == approx((0.7 - 0.4) / 0.5)
    assert found.judges[0].evidence == "borrowed" and "borrows" in found.notes[0]
    assert score(cheap(70, 30, topic="a"), set="tickets").pass_rate.value == approx(0.5 / 0.7)
    unseen = score(cheap(70, 30, topic="new", size="long"), set="tickets").pass_rate
    assert unseen.value is None and "new" in unseen.reason


def test_thin_strata_are_pooled_at_the_runs_mix(workspace):
    table = rows(14, 14, 0, 7, topic="b") + rows(14, 14, topic="c") + rows(200, 200)
    store(workspace, table)
    assert score(cheap(80, 20, topic="b"), set="tickets").pass_rate.value == approx(0.6)


def test_each_system_gets_its_own_error_rates(workspace):
    store(workspace, rows(100, 100, system="old") + rows(100, 100, 0, 50, system="new"))
    found = compare(cheap(60, 40, system="old"), cheap(70, 30, system="new"), set="tickets")
    corrected = found.comparisons[0].corrected_difference
    assert (corrected.value, corrected.reason) == (approx(0.4 - 0.6), None)


def test_fewer_labels_give_a_wider_interval(workspace):
    store(workspace, rows(900, 900, 90, 90))
    store(workspace, rows(30, 30, 3, 3), name="few")
    many, few = (score(cheap(1400, 600), set=name).pass_rate for name in ("tickets", "few"))
    assert many.value == approx(few.value) and few.high - few.low > 2.5 * (many.high - many.low)


@pytest.mark.parametrize(("tasks", "at_most"), [(5, 0.6), (300, 0.97)])
def test_a_run_that_the_judge_passes_throughout_is_not_certain(workspace, tasks, at_most):
    store(workspace, rows(200, 200, 30, 30))
    found = score(cheap(tasks, 0), set="tickets").pass_rate
    assert found.value == 1 and found.low < at_most


def test_a_judge_near_chance_corrects_nothing(workspace):
    table = rows(100, 100, 48, 50)
    store(workspace, table)
    for run in (cheap(70, 30), own_run(table)):
        found = score(run, set="tickets").pass_rate
        assert found.value is None and "chance" in found.reason


def test_nor_does_a_stale_one(workspace, cli, tmp_path):
    store(workspace, rows(**GOOD))
    add(workspace, verdicts=verdicts_of(rows(**GOOD), served_model="new"))
    run = saved(tmp_path / "run.csv", cheap(70, 30, served_model="old"))
    found = answer(cli("score", run, "--set", "tickets", "--json"), 4)
    assert (found["pass_rate"]["value"], found["decision"]) == (None, "undecided")


def test_nor_does_a_set_that_read_the_judges_scores_at_another_threshold(cli, tmp_path):
    table = [
        {"human": each["human"], "cheap": 0.8 if each["judge"] == "pass" else 0.2}
        for each in rows(**GOOD)
    ]
    columns = ("--human", "human", "--judge", "cheap", "--criterion", "correct")
    source = saved(tmp_path / "table.csv", table)
    answer(cli("import", source, "--set", "tickets", *columns, "--threshold", 0.5, "--json"))
    run = scored([0.95] * 60 + [0.6] * 20 + [0.1] * 20, judge="cheap")
    assert score(run, set="tickets", threshold=0.5).pass_rate.value == approx(0.78 / 0.96)
    stricter = score(rows_of(read_run(run, read_options(threshold=0.9))), set="tickets")
    assert stricter.stale and "pass if >= 0.9" in stricter.pass_rate.reason


def test_own_labels_are_weighted_by_stratum_and_verdict(workspace):
    def unlabelled(count, topic):
        return [{"human": None, "judge": "pass", "topic": topic}] * count

    table = rows(20, 20, 0, 20) + unlabelled(60, "a") + rows(0, 20)
    table += rows(20, 0, topic="b") + unlabelled(260, "b")
    store(workspace, table)
    run = own_run(table)
    found = score(run, set="tickets")
    assert (found.pass_rate.value, found.judges[0].own_labels) == (approx((50 + 280) / 400), 80)
    assert score(random.Random(0).sample(run, 400), set="tickets") == found


@pytest.mark.parametrize("change", [{"verdict": "fail"}, {"content": "0" * 16}, {"output": "new"}])
def test_labels_of_other_outputs_under_the_same_ids_are_not_used(workspace, change):
    store(workspace, rows(**GOOD))
    run = own_run(rows(**GOOD))
    run[10:40] = [each | change for each in run[10:40]]
    assert score(run, set="tickets").judges[0].own_labels <= 270


@pytest.mark.parametrize("judge", ["cheap", "sealed"])
def test_a_developer_learns_nothing_of_single_held_out_items(workspace, judge):
    table = rows(**GOOD)
    store(workspace, table, judges=("cheap", "sealed"), holdout=0.7)
    pool = open_pool(workspace, "tickets")
    places = pool.positions(f"i{n}" for n in range(len(table)))
    hidden = [
        each
        for each in own_run(table, judge)
        if pool.holdout[places[each["item_id"]]] or judge == "sealed"
    ]
    for run in (hidden[:1], hidden[-1:], hidden):
        strangers = [each | {"item_id": "x" + each["item_id"]} for each in run]
        assert as_seen_by(DEVELOPER, workspace, run) == as_seen_by(DEVELOPER, workspace, strangers)
    assert as_seen_by(OPERATOR, workspace, hidden).judges[0].evidence == "own"


def test_nor_of_a_tiny_stratum_or_an_undeclared_field(workspace):
    store(workspace, rows(**GOOD, system="s") + rows(2, 2, topic="tiny") + rows(50, 50, 0, 30))
    assert as_seen_by(DEVELOPER, workspace, cheap(7, 3, topic="tiny")).pass_rate.value is None
    named, plain = (
        as_seen_by(DEVELOPER, workspace, cheap(70, 30, system=each)) for each in ("s", "other")
    )
    assert named == plain


@pytest.mark.parametrize("case", [1, 4, 8, 10, 11, 15, 17, 21], ids=lambda n: scores.CASES[n].name)
def test_corrected_intervals_cover_the_truth(case):
    trials = scores.trials(scores.CASES[case])
    assert {"first", "second"} <= set(assert_covers(lambda: next(trials)))
