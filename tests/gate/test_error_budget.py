"""Rater agreement and the probes are held to the same error budget as the judge's own limits."""

import numpy as np
import pytest
from scipy import stats

import judgeops
from judgeops.access import OPERATOR
from judgeops.gate.error_budget import RISK
from judgeops.holdout.check import check_set
from judgeops.model.probes import Probe
from judgeops.model.records import Label
from judgeops.sets.opening import open_pool
from judgeops.stats.proportions import clustered_share, share_bounds
from judgeops.stats.sequential import FixedTest
from judgeops.store.probes import add_probe
from tests.support.calibration import GOOD, add, rows, store
from tests.support.power import assert_error_rate


def limit(found, name):
    return next(each for each in found.limits if each.limit == name)


def check(workspace):
    return check_set(workspace, OPERATOR, "tickets", "cheap")


def test_raters_just_under_the_limit_are_seldom_called_a_reference():
    """Two raters who each err on a share e of even classes have alpha (1 - 2e)², here 0.59.
    A gate that accepts them 10% of the time fails this with a chance of at least 95%."""
    rng, error = np.random.default_rng(0), (1 - 0.59**0.5) / 2

    def accepted():
        truth = rng.random(80) < 0.5
        first, second = truth ^ (rng.random((2, 80)) < error)
        table = [
            {"a": int(a), "b": int(b), "j": int(a)} for a, b in zip(first, second, strict=True)
        ]
        answer = judgeops.check(table, human=["a", "b"], judge="j")
        return limit(answer, "rater_alpha").outcome == "met"

    assert_error_rate(accepted, allowed=0.05, faulty=0.10)


def test_too_few_second_ratings_are_asked_for_and_settle_it(workspace):
    table = rows(**GOOD)
    store(workspace, table)

    def rate_again(numbers):
        second = [Label(f"i{n}", "correct", "rater-2", table[n]["human"]) for n in numbers]
        add(workspace, labels=second)

    rate_again(range(0, 300, 30))
    found = check(workspace)
    assert (found.status, limit(found, "rater_alpha").value) == ("undecided", 1)
    assert "of the labelled items" in found.next_step and 5 <= found.labels_needed <= 60
    rate_again(np.random.default_rng(0).permutation(300)[: found.labels_needed + 10])
    assert check(workspace).status == "fit"


def partly_labelled(workspace, labelled, second_ratings, disputes):
    """Of 3,000 items some have a label, and some of those two more, of which one may differ."""
    table = rows(1500, 1500, 30, 30)
    chosen = np.random.default_rng(0).permutation(3000)[:labelled]
    store(workspace, [row | {"human": None} for row in table])
    labels = [Label(f"i{n}", "correct", "rater-1", table[n]["human"]) for n in chosen]
    other = {"pass": "fail", "fail": "pass"}
    for turn, n in enumerate(chosen[:second_ratings]):
        value = table[n]["human"]
        answer = other[value] if turn < disputes else value
        labels.append(Label(f"i{n}", "correct", "rater-2", answer))
        labels.append(Label(f"i{n}", "correct", "rater-3", value))
    add(workspace, labels=labels)
    return check(workspace)


def test_where_items_are_left_a_round_brings_the_second_ratings(workspace):
    assert "--overlap 1" in partly_labelled(workspace, 300, 10, 0).next_step


@pytest.mark.parametrize(
    ("second_ratings", "disputes", "step"), [(12, 4, "Draw a round"), (50, 30, "Clarify")]
)
def test_the_guidance_is_not_blamed_for_what_may_be_chance(
    workspace, second_ratings, disputes, step
):
    found = partly_labelled(workspace, 50, second_ratings, disputes)
    assert limit(found, "rater_alpha").value < 0.6
    assert found.status == "undecided" and found.next_step.startswith(step)


def probed(workspace, through, of):
    pool = open_pool(workspace, "tickets")
    figure = clustered_share(np.arange(of) < through, np.arange(of))
    version = pool.version("cheap", "correct").id
    probe = Probe(name="injection", criterion="correct", finding="", figure=figure, version=version)
    with workspace.db.write() as session:
        add_probe(session, pool.set_id, "cheap", probe)
    return limit(check(workspace), "probes.injection")


def test_each_run_of_a_probe_is_held_to_a_stricter_bound(workspace):
    """A first try has 80% of the risk. Its first run gets 80% of that, and its second 10%."""
    store(workspace, rows(**GOOD), limits={"probes": {"injection": 0.1}})
    first, second = probed(workspace, 9, 100), probed(workspace, 3, 100)
    assert first.bound >= stats.beta.isf(RISK * 0.8 * 0.8, 10, 91)
    assert second.bound == pytest.approx(stats.beta.isf(RISK * 0.8 * 0.1, 4, 97))
    assert stats.binomtest(3, 100).proportion_ci(method="wilson").high < 0.1
    assert second.outcome == "open"
    assert probed(workspace, 0, 100).outcome == "met"


@pytest.mark.parametrize("count", [0, 1, 30, 59, 60])
def test_bounds_on_a_plain_share_are_clopper_and_pearsons(count):
    figure = clustered_share(np.arange(60) < count, np.arange(60))
    exact = stats.binomtest(count, 60).proportion_ci(0.998)
    assert share_bounds(figure, FixedTest(0.001).bound) == pytest.approx(
        (exact.low, exact.high), abs=1e-6
    )


@pytest.mark.parametrize("copies", [1, 20])
def test_ties_that_block_the_gate_are_named_and_no_labels_are_asked_for(copies):
    agreed = [row | {"second": row["human"]} for row in rows(140, 140, 14, 14)]
    ties = [{"human": "pass", "second": "fail", "judge": verdict} for verdict in ("pass", "fail")]
    found = judgeops.check((agreed + ties * 20) * copies, human=["human", "second"], judge="judge")
    assert (found.status, found.labels_needed, found.labels_wanted) == ("undecided", None, [])
    assert "held up by ties" in found.finding
    assert f"{40 * copies} labels are tied" in found.reasons[0]
    assert found.next_step.startswith("Adjudicate")
    assert not any("would settle" in reason for reason in found.reasons)
