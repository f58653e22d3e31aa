"""Figures describe only the items that the labels could have been drawn from."""

from collections import defaultdict

import numpy as np
import pytest
from scipy import stats

from benchmarks.statistics import traffic
from judgeops.access import OPERATOR
from judgeops.campaigns.drawing import draw_round
from judgeops.campaigns.rounds import RoundOrder
from judgeops.holdout.check import check_set
from judgeops.model.records import Label
from judgeops.stats.drift.shift import Shares, shift_p_values
from tests.support.calibration import add, answer, rows, store, verdicts_of
from tests.support.power import assert_covers, assert_error_rate

UNFIT = rows(2400, 600, 48, 210)
FIT = rows(2400, 600, 48, 30)
WORSE_TRAFFIC = rows(1200, 4800, 24, 1680)


def unlabelled(table):
    return [row | {"human": None} for row in table]


def check(workspace):
    return check_set(workspace, OPERATOR, "tickets", "cheap")


def figures(found):
    row = found.results[0]
    return row.false_pass, row.false_failure, row.kappa, row.pass_rate, row.coverage


def label(workspace, table, item_ids):
    labels = [Label(key, "correct", "rater-1", table[int(key[1:])]["human"]) for key in item_ids]
    add(workspace, labels=labels)


def draw(workspace, labels, **order):
    order = RoundOrder(labels=labels, judge="cheap", seed=1, **order)
    return draw_round(workspace, OPERATOR, "tickets", order).items


def test_unlabelled_traffic_leaves_an_unfit_judge_unfit(any_workspace):
    store(any_workspace, UNFIT)
    before = check(any_workspace)
    store(any_workspace, unlabelled(WORSE_TRAFFIC), start=3000)
    after = check(any_workspace)
    assert (after.status, after.results[0].false_pass.value) == ("unfit", 210 / 600)
    assert figures(after) == figures(before)
    assert any("leave out 6,000 items" in note for note in after.notes)


def test_traffic_after_a_round_changes_no_figure(workspace):
    store(workspace, unlabelled(UNFIT))
    label(workspace, UNFIT, draw(workspace, 400, aim="decision"))
    before = check(workspace)
    store(workspace, unlabelled(WORSE_TRAFFIC), start=3000)
    assert figures(check(workspace)) == figures(before)
    assert check(workspace).status == "unfit"


def test_labels_imported_after_the_traffic_speak_only_for_their_own_import(workspace):
    store(workspace, unlabelled(UNFIT))
    store(workspace, unlabelled(WORSE_TRAFFIC), start=3000)
    label(workspace, UNFIT + WORSE_TRAFFIC, [f"i{n}" for n in [*range(3000), 3000, 8999]])
    assert check(workspace).results[0].false_pass.value == 210 / 600


def test_an_exported_copy_knows_which_items_came_later(workspace, cli, tmp_path):
    store(workspace, UNFIT)
    store(workspace, unlabelled(WORSE_TRAFFIC), start=3000)
    cli("export", "tickets", tmp_path / "out")
    cli("import", tmp_path / "out", "--set", "copy")
    for source in (tmp_path / "out", "copy"):
        found = answer(cli("check", source, "--judge", "cheap", "--json"), 1)
        assert found["results"][0]["false_pass"]["value"] == 210 / 600


def test_traffic_like_the_labelled_items_leaves_a_certificate_standing(workspace):
    store(workspace, FIT)
    certificate = check(workspace).certificate
    store(workspace, unlabelled(FIT), start=3000)
    assert check(workspace).certificate.id == certificate.id


def test_differing_traffic_is_drift_until_its_own_labels_settle_it(workspace):
    store(workspace, FIT)
    assert check(workspace).status == "fit"
    store(workspace, unlabelled(WORSE_TRAFFIC), start=3000)
    found = check(workspace)
    assert (found.status, found.certificate) == ("undecided", None)
    assert "Still open: drift" in found.finding and "6,000 items" in found.reasons[0]
    assert "--labels 60 --aim decision" in found.next_step

    table, statuses = FIT + WORSE_TRAFFIC, []
    for size in (60, 300):
        drawn = draw(workspace, size, aim="decision")
        assert min(int(key[1:]) for key in drawn) >= 3000
        for part in (drawn[:5], drawn[5:25], drawn[25:]):
            label(workspace, table, part)
            statuses.append(check(workspace).status)
    assert "fit" not in statuses and statuses[-1] == "unfit"
    false_pass = check(workspace).results[0].false_pass
    assert false_pass.low < (30 + 1680) / (600 + 4800) < false_pass.high


def test_the_report_leads_with_drift_too(workspace, cli):
    store(workspace, FIT)
    assert "Drift" not in answer(cli("report", "tickets", "--json"))["finding"]
    store(workspace, unlabelled(WORSE_TRAFFIC), start=3000)
    assert "Drift" in answer(cli("report", "tickets", "--json"))["finding"]


def test_labels_wanted_after_drift_do_not_grow_with_the_earlier_labels(workspace):
    """The doubt is in the 60 labels on the traffic, and not in the 3,000 earlier ones."""
    traffic = rows(600, 2400, 12, 400)
    store(workspace, FIT)
    store(workspace, unlabelled(traffic), start=3000)
    label(workspace, FIT + traffic, [f"i{n}" for n in range(3025, 6000, 50)])
    found = check(workspace)
    assert found.status == "undecided" and found.labels_needed < 600
    assert found.next_step.startswith("Draw a round")


def test_a_shift_inside_strata_is_drift_though_the_total_hides_it(workspace):
    store(workspace, rows(700, 300, 7, 3, topic="a") + rows(300, 700, 3, 7, topic="b"))
    later = rows(300, 700, 3, 7, topic="a") + rows(700, 300, 7, 3, topic="b")
    store(workspace, unlabelled(later), start=2000)
    found = check(workspace)
    assert found.status == "undecided" and "Still open: drift" in found.finding
    assert "topic = " in found.reasons[0]


def test_a_round_on_a_new_stratum_does_not_speak_for_the_rest_of_its_import(workspace):
    store(workspace, UNFIT)
    later = WORSE_TRAFFIC + rows(50, 50, 1, 1, topic="b")
    store(workspace, unlabelled(later), start=3000)
    label(workspace, UNFIT + later, draw(workspace, 100, strata=[{"topic": "b"}]))
    assert check(workspace).results[0].false_pass.value == pytest.approx(211 / 650)


def test_items_posted_one_at_a_time_are_sampled_together(workspace):
    """Equal labels for each verdict: 9 in 10 items pass, so the plain counts would say 20%."""
    table = rows(85, 15, 2, 7) * 2
    table = [table[n] for n in np.random.default_rng(0).permutation(len(table))]
    for start in range(0, 200, 4):
        store(workspace, unlabelled(table[start : start + 4]), start=start)
    failed = [n for n, row in enumerate(table) if row["judge"] == "fail"]
    passed = [n for n, row in enumerate(table) if row["judge"] == "pass"][::-2]
    label(workspace, table, [f"i{n}" for n in failed + passed])
    wrong = sum(table[n]["human"] == "fail" for n in passed)
    expected = 2 * wrong / (2 * wrong + 16)
    assert check(workspace).results[0].false_pass.value == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize("labelled_first", [True, False])
def test_small_labelled_imports_do_not_speak_for_the_traffic_between_them(
    workspace, labelled_first
):
    imports = [rows(12, 3, 0, 1), unlabelled(rows(12, 48, 0, 16))]
    start = 0
    for table in (imports if labelled_first else imports[::-1]) * 8:
        store(workspace, table, start=start)
        start += len(table)
    found = check(workspace)
    assert found.results[0].false_pass.value == pytest.approx(1 / 3)
    assert any("leave out 480 items" in note for note in found.notes)


def test_a_certificate_is_not_carried_over_items_that_its_labels_did_not_speak_for(workspace):
    """The traffic is there, ungraded, when the judge is certified. Then 20 labels on it happen to
    show few errors, which leaves the figures within the limits and their bounds beyond."""
    traffic = rows(600, 2400, 12, 650)
    store(workspace, FIT)
    store(workspace, unlabelled(traffic), judges=(), start=3000)
    assert check(workspace).status == "fit"
    add(workspace, verdicts=verdicts_of(FIT + traffic)[3000:])
    chosen = [*range(3100, 3107), *range(3600, 3603), *range(5000, 5010)]
    label(workspace, FIT + traffic, [f"i{n}" for n in chosen])
    found = check(workspace)
    assert found.results[0].false_pass.value < 0.2 < found.results[0].false_pass.high
    assert found.status == "undecided"


def test_the_shift_test_is_fishers_on_independent_items():
    def shares(passed, size):
        return Shares.of((np.arange(size) >= passed) * 1, 2, np.arange(size), np.ones(size))

    exact = stats.fisher_exact([[46, 4], [39, 11]], alternative="greater").pvalue
    assert shift_p_values(shares(46, 50), shares(39, 50))[0] == pytest.approx(2 * exact)


@pytest.mark.parametrize("case", traffic.CASES, ids=lambda case: case.name)
def test_simulated_traffic_and_shared_inputs_keep_the_promises(case):
    """A quick run of the benchmark. Stretched labels and uncounted families covered under 30%."""
    rng = np.random.default_rng(list(case.name.encode()))
    unused = []

    def trial():
        check, truth = case.trial(rng)
        held = defaultdict(list)
        for row in check.results:
            for name, value in truth[row.stratum.get("stratum", "")].items():
                if (figure := getattr(row, name)).value is not None:
                    key = f"{name} per stratum" if row.stratum else name
                    held[key].append(figure.low <= value <= figure.high)
        unused.append({name: np.mean(hits) for name, hits in held.items()})
        return check.status == "fit"

    def intervals():
        """Reuses the trials that tested the gate, before it simulates more."""
        if not unused:
            trial()
        return unused.pop()

    assert_error_rate(trial)
    assert sum("false_pass" in held for held in unused) >= 0.9 * len(unused)
    assert_covers(intervals)
