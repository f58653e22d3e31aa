"""A quick run of the coverage benchmark, and the properties that hold for any design."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.statistics import coverage
from benchmarks.statistics.labels_worlds import CRITERION, Recipe, true_figures, unrelated
from judgeops.calibration.estimates import estimate
from judgeops.model.pool import Round
from tests.support.power import assert_covers


@pytest.mark.parametrize("case", coverage.CASES, ids=lambda case: f"{case.name}, {case.labels}")
def test_intervals_hold_the_truth(case):
    trials = coverage.trials(case, population=200_000)
    misses = assert_covers(lambda: next(trials))
    assert set(coverage.FIGURES) <= set(misses)


def test_adaptive_rounds_in_many_strata_leave_the_overall_figures_centred():
    """Sending more labels wherever errors were seen makes those errors weigh too little."""
    rng, errors = np.random.default_rng(0), []
    truth = true_figures(coverage.MANY.world(rng, 500_000))
    for _ in range(150):
        pool = coverage.STRATA(coverage.MANY.world(rng, 3000), rng, 300)
        found = estimate(pool, CRITERION, pool.versions[0]).overall
        errors.append([found.figure(name).value - truth["", name] for name in coverage.FIGURES])
    assert (np.abs(np.mean(errors, axis=0)) < 0.3 * np.std(errors, axis=0)).all()


def test_intervals_are_about_as_narrow_as_wilsons():
    assert max(coverage.widths_against_wilson((10, 20, 60, 300))) <= 1.15


def figures(pool):
    found = estimate(pool, CRITERION, pool.version("second", CRITERION))
    groups = [found.overall, *found.by("stratum").values()]
    return [group.figure(name) for group in groups for name in coverage.FIGURES]


@pytest.mark.parametrize("copies", [1, 4])
@pytest.mark.parametrize("size", [600, 12_000])
def test_neither_row_order_nor_ids_change_a_figure(copies, size):
    rng = np.random.default_rng(copies)
    world = Recipe(copies=copies, unresolved=0.03).world(rng, size)
    rounds = world.campaign(rng, "strata", 200)
    labelled = np.union1d(world.pool(rounds=rounds).labels[CRITERION].position, np.arange(40))

    order = rng.permutation(size)
    place = np.argsort(order).astype(np.int32)
    renamed = unrelated(rng, size)[np.unique(world.family, return_inverse=True)[1]]
    moved = [Round(each.info, each.cells[order], place[each.drawn]) for each in rounds]
    shuffled = world.take(order, renamed[order]).pool(place[labelled], moved)
    assert figures(shuffled) == figures(world.pool(labelled, rounds))


def test_a_pool_that_rounds_and_imports_have_fully_labelled_gives_the_plain_counts():
    rng = np.random.default_rng(2)
    world = Recipe().world(rng, 400)
    pool = world.pool(np.arange(400), world.campaign(rng, "false-pass", 120))
    verdict = world.columns.judges["judge"].values
    found = estimate(pool, CRITERION, pool.versions[0])
    assert found.overall.figure("false_pass").value == (verdict[world.truth == 1] == 0).mean()
    assert found.assumed_random == 280


def test_a_round_without_labels_changes_nothing():
    rng = np.random.default_rng(3)
    world = Recipe().world(rng, 1000)
    *done, waiting = world.campaign(rng, "strata", 200)
    before = world.pool(rounds=done)
    assert figures(replace(before, rounds=[*done, waiting])) == figures(before)


def test_items_that_no_round_could_draw_are_named():
    rng = np.random.default_rng(4)
    world = Recipe().world(rng, 1000)
    pool = world.pool(rounds=world.take(np.arange(700)).campaign(rng, "strata", 200))
    found = estimate(pool, CRITERION, pool.versions[0])
    assert "300 items" in found.notes[0]
    assert found.weights.sum() == pytest.approx(700)
