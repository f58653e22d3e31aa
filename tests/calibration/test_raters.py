import krippendorff
import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

import judgeops
from judgeops.stats.agreement import alpha, pair_kappa

NAMES = ["pass", "fail", None]


def noisy(rng, truth, raters, flips=0.12):
    return truth[:, None] ^ (rng.random((len(truth), raters)) < flips)


def agreement_of(ratings, judge):
    """`ratings[item, rater]` is 0 for a pass, 1 for a fail and 2 for no rating."""
    columns = [f"rater-{n + 1}" for n in range(ratings.shape[1])]
    table = [
        dict(zip([*columns, "judge"], (NAMES[each] for each in (*own, verdict)), strict=True))
        for own, verdict in zip(ratings.astype(int), judge.astype(int), strict=True)
    ]
    return judgeops.calibrate(table, human=columns, judge="judge").raters[0]


@pytest.mark.parametrize("scale", ["ordinal", "nominal"])
def test_alpha_and_kappa_match_the_libraries_with_ratings_missing(scale):
    rng = np.random.default_rng(0)
    grades = np.clip(rng.integers(1, 6, 80)[:, None] + rng.integers(-1, 2, (80, 3)), 1, 5)
    grades = np.where(rng.random(grades.shape) < 0.2, np.nan, grades)
    table = [{"x": x, "y": y, "z": z, "judge": 3} for x, y, z in grades.tolist()]
    options = {"human": list("xyz"), "judge": "judge", "scale": scale, "values": list("12345")}
    found = judgeops.calibrate(table, **options).raters[0]
    expected = krippendorff.alpha(grades.T, level_of_measurement=scale)
    assert found.alpha.low < found.alpha.value == pytest.approx(expected)
    both = grades[~np.isnan(grades[:, :2]).any(axis=1)]
    assert found.pairs[0].kappa.value == pytest.approx(cohen_kappa_score(both[:, 0], both[:, 1]))


@pytest.mark.parametrize("rotating", [False, True])
def test_tie_breaks_do_not_flatter_the_second_rater(rotating):
    rng = np.random.default_rng(1)
    truth = rng.random(900) < 0.4
    ratings = noisy(rng, truth, 3).astype(int)
    expected = cohen_kappa_score(ratings[:, 0], ratings[:, 1])
    ratings[ratings[:, 0] == ratings[:, 1], 2] = 2
    found = agreement_of(rng.permuted(ratings, axis=1) if rotating else ratings, truth)
    assert found.judges[0].rater_kappa.value == pytest.approx(expected, abs=0.003)
    assert [pair.note is not None for pair in found.pairs] == [rotating, True, True]


def test_three_raters_on_every_item_are_no_tie_breakers():
    rng = np.random.default_rng(2)
    truth = rng.random(300) < 0.5
    found = agreement_of(noisy(rng, truth, 3, flips=0.4), truth)
    assert [pair.note for pair in found.pairs] == [None] * 3


def test_perfect_agreement_on_few_items_is_not_certain():
    same = np.array([0, 1] * 5)
    figure = pair_kappa(same, same, np.arange(10), 2)
    assert (figure.value, figure.low < 0.7) == (1, True)


@pytest.mark.parametrize(("families", "copies"), [(60, 1), (40, 5)])
def test_intervals_cover_the_truth(families, copies):
    rng, flips = np.random.default_rng(3), 0.1
    true, family = (1 - 2 * flips) ** 2, np.arange(families).repeat(copies)
    covered = []
    for _ in range(300):
        ratings = noisy(rng, rng.random(families) < 0.5, 2, flips).astype(int)[family]
        votes = np.eye(2, dtype=int)[ratings].sum(axis=1)
        found = alpha(votes, family, ordinal=False), pair_kappa(*ratings.T, family, 2)
        covered.append([each.low <= true <= each.high for each in found])
    assert np.mean(covered, axis=0).min() >= 0.93
