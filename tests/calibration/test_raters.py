import tracemalloc

import krippendorff
import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

import judgeops
from judgeops.calibration.raters import rater_agreement
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Contents, Item, Label
from judgeops.stats.agreement import alpha, bounded_alpha, pair_kappa
from tests.support.power import assert_covers
from tests.support.sets import definition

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
    kappa = cohen_kappa_score(*both.T[:2], weights="quadratic" if scale == "ordinal" else None)
    assert (found.pairs[0].kappa.value, found.weighted) == (
        pytest.approx(kappa),
        scale == "ordinal",
    )


def pool_with(answers, raters, values=2, strata=1, recorded=False):
    """`answers[item, turn]` is a value's index or NaN, and `raters[item, turn]` says whose it is.
    With `recorded`, each item's third rating is marked as a tie-break."""
    scale = {"scale": "ordinal", "values": [str(value) for value in range(values)]}
    made = definition(strata=["part"], criteria={"grade": {"question": "How good?", **scale}})
    items = [Item(f"i{n}", f"q{n}", fields={"part": str(n % strata)}) for n in range(len(answers))]
    labels = [
        Label(
            f"i{item}",
            "grade",
            f"rater-{raters[item, turn]}",
            str(int(answers[item, turn])),
            tie_break=recorded and turn == 2,
        )
        for item, turn in np.argwhere(~np.isnan(answers)).tolist()
    ]
    return pool_of(Contents(made, items, labels))


def team(rng, items, size, turns=3):
    """The same raters in the same turns if `size` is 0, else a random few of `size` raters."""
    if not size:
        return np.tile(np.arange(turns), (items, 1))
    return np.argsort(rng.random((items, size)), axis=1)[:, :turns]


def reference_alpha(answers):
    return krippendorff.alpha(answers.T, level_of_measurement="ordinal")


@pytest.mark.parametrize("size", [0, 3, 40])
@pytest.mark.parametrize(
    ("items", "flips", "broken"), [(1000, 0.12, 1), (1000, 0.12, 0.2), (60, 0.03, 1), (200, 0.4, 1)]
)
def test_tie_breaks_leave_alpha_as_the_first_two_raters_had_it(size, items, flips, broken):
    rng = np.random.default_rng(1)
    answers = noisy(rng, rng.random(items) < 0.4, 3, flips).astype(float)
    asked = (answers[:, 0] != answers[:, 1]) & (rng.random(items) < broken)
    answers[~asked, 2] = np.nan
    row = rater_agreement(pool_with(answers, team(rng, items, size)), "grade")[0]
    assert row.alpha.value == pytest.approx(reference_alpha(answers[:, :2]))
    assert (row.items, row.tie_breaks) == (items, asked.sum())


@pytest.mark.parametrize("size", [0, 5])
@pytest.mark.parametrize("share", [0.1, 0.5, 1])
def test_a_third_rating_of_a_random_part_counts(size, share):
    rng = np.random.default_rng(2)
    answers = noisy(rng, rng.random(400) < 0.5, 3, flips=0.3).astype(float)
    answers[rng.random(400) > share, 2] = np.nan
    row = rater_agreement(pool_with(answers, team(rng, 400, size)), "grade")[0]
    assert (row.alpha.value, row.tie_breaks) == (pytest.approx(reference_alpha(answers)), 0)


def test_another_team_that_rates_in_threes_and_agrees_less_breaks_no_ties():
    rng = np.random.default_rng(3)
    careful, careless = (noisy(rng, rng.random(300) < 0.5, 3, flips) for flips in (0.03, 0.3))
    answers = np.vstack([careful, careless]).astype(float)
    answers[:300, 2] = np.nan
    raters = team(rng, 600, 0) + 3 * (np.arange(600)[:, None] >= 300)
    row = rater_agreement(pool_with(answers, raters), "grade")[0]
    assert row.alpha.value == pytest.approx(reference_alpha(answers))


@pytest.mark.parametrize(("values", "gap", "spot_checks"), [(2, 1, 0.3), (5, 1, 0), (5, 2, 0)])
def test_alpha_is_unbiased_where_nothing_shows_who_broke_a_tie(values, gap, spot_checks):
    rng, errors = np.random.default_rng(4), []
    for _ in range(12):
        noise = np.round(rng.normal(0, 0.2 + values / 8, (600, 3)))
        answers = np.clip(rng.integers(values, size=(600, 1)) + noise, 0, values - 1)
        asked = (abs(answers[:, 0] - answers[:, 1]) >= gap) | (rng.random(600) < spot_checks)
        answers[~asked, 2] = np.nan
        row = rater_agreement(pool_with(answers, team(rng, 600, 4), values), "grade", by=[])[0]
        errors.append(row.alpha.value - reference_alpha(answers[:, :2]))
    assert abs(np.mean(errors)) < 0.006


def test_a_fourth_rating_that_breaks_three_raters_ties_is_left_out():
    rng = np.random.default_rng(5)
    answers = noisy(rng, rng.random(300) < 0.5, 4).astype(float)
    answers[np.ptp(answers[:, :3], axis=1) == 0, 3] = np.nan
    row = rater_agreement(pool_with(answers, team(rng, 300, 0, 4)), "grade")[0]
    assert row.alpha.value == pytest.approx(reference_alpha(answers[:, :3]))


def test_a_recorded_tie_break_needs_no_pattern_to_be_left_out():
    answers = np.array([[0, 1, 0], [1, 0, 0], [0, 1, 1], [0, 1, 1]], dtype=float)
    row = rater_agreement(pool_with(answers, team(None, 4, 0), recorded=True), "grade")[0]
    assert (row.alpha.value, row.tie_breaks) == (pytest.approx(reference_alpha(answers[:, :2])), 4)


@pytest.mark.parametrize("rotating", [False, True])
def test_tie_breaks_enter_no_kappa_in_any_row_order(rotating):
    rng = np.random.default_rng(1)
    truth = rng.random(3000) < 0.4
    ratings = noisy(rng, truth, 3).astype(int)
    expected = cohen_kappa_score(ratings[:, 0], ratings[:, 1])
    ratings[ratings[:, 0] == ratings[:, 1], 2] = 2
    if rotating:
        ratings = rng.permuted(ratings, axis=1)
    row = agreement_of(ratings, truth)
    assert row.judges[0].rater_kappa.value == pytest.approx(expected, abs=0.003)
    kappas = [pair.kappa.value for pair in row.pairs]
    assert kappas == (
        pytest.approx([expected] * 3, abs=0.04) if rotating else [pytest.approx(expected)]
    )
    order = rng.permutation(3000)
    assert agreement_of(ratings[order], truth[order]) == row


def test_one_splits_agreement_does_not_depend_on_the_other_splits_labels():
    answers = np.array([[0, 0, np.nan], [1, 1, np.nan]] * 10 + [[0, 1, 1]] * 4 + [[0, 0, 0]] * 16)
    inside, raters = np.arange(40) < 24, team(None, 40, 0)
    before = rater_agreement(pool_with(answers, raters), "grade", within=inside)
    answers[~inside, 0] = 1
    assert rater_agreement(pool_with(answers, raters), "grade", within=inside) == before


@pytest.mark.parametrize(("items", "failing", "flips"), [(10, 0.5, 0.1), (60, 0.1, 0.04)])
def test_alphas_bounds_err_no_more_often_than_their_level(items, failing, flips):
    rng, levels = np.random.default_rng(6), np.array([0.05, 0.001])
    given = failing * (1 - flips) + (1 - failing) * flips
    true = 1 - flips * (1 - flips) / (given * (1 - given))
    errors = []
    for _ in range(1000):
        votes = np.eye(2, dtype=int)[noisy(rng, rng.random(items) < failing, 2, flips) * 1].sum(1)
        _, low, high = bounded_alpha(votes, np.arange(items), level="nominal")
        if low:
            errors.append([(low.bound(level) > true, high.bound(level) < true) for level in levels])
    most = levels + 2.5 * np.sqrt(levels / len(errors))
    assert (np.mean(errors, axis=0).max(axis=1) <= most).all()


def test_a_large_team_gets_a_bounded_list_of_its_closest_pairs():
    rng = np.random.default_rng(7)
    answers, raters = noisy(rng, rng.random(2000) < 0.5, 3).astype(float), team(rng, 2000, 200)
    raters[:100] = [7, 8, 9]
    rows = rater_agreement(pool_with(answers, raters, strata=50), "grade")
    assert sum(len(row.pairs) for row in rows) < 2000
    pair = max(rows[0].pairs, key=lambda pair: pair.items)
    first, second = (raters == int(name.removeprefix("rater-")) for name in pair.raters)
    both = (first.any(axis=1) & second.any(axis=1))[:, None]
    shared = answers[first & both], answers[second & both]
    assert pair.kappa.value == pytest.approx(cohen_kappa_score(*shared))
    assert rows[0].notes == ["Only the pairs of raters who share the most items are listed."]


def test_a_long_scale_with_many_strata_needs_little_memory():
    rng = np.random.default_rng(8)
    answers = np.clip(rng.integers(32, size=(10_000, 1)) + rng.integers(-3, 4, (10_000, 3)), 0, 31)
    pool = pool_with(answers.astype(float), team(rng, 10_000, 0), values=32, strata=20)
    tracemalloc.start()
    rows = rater_agreement(pool, "grade", judges={"judge": answers[:, 0].astype(np.int8)})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert rows[0].alpha.value == pytest.approx(reference_alpha(answers))


@pytest.mark.parametrize("level", ["nominal", "ordinal"])
def test_an_item_of_weight_two_counts_as_two_items_do_in_the_library(level):
    rng = np.random.default_rng(9)
    votes, weight = (
        rng.multinomial(rng.integers(2, 6, 50), [0.1, 0.2, 0.3, 0.4]),
        rng.integers(1, 4, 50),
    )
    figure = alpha(votes, np.arange(50), level=level, weight=weight * 1.0)
    expected = krippendorff.alpha(value_counts=votes.repeat(weight, 0), level_of_measurement=level)
    assert figure.value == pytest.approx(expected)


def test_perfect_agreement_on_few_items_is_not_certain():
    same = np.array([0, 1] * 5)
    figure = pair_kappa(same, same, np.arange(10), 2)
    assert (figure.value, figure.low < 0.7) == (1, True)


@pytest.mark.parametrize(("families", "copies"), [(60, 1), (40, 5)])
def test_intervals_cover_the_truth(families, copies):
    rng, flips = np.random.default_rng(3), 0.1
    true, family = (1 - 2 * flips) ** 2, np.arange(families).repeat(copies)

    def trial():
        ratings = noisy(rng, rng.random(families) < 0.5, 2, flips).astype(int)[family]
        votes = np.eye(2, dtype=int)[ratings].sum(axis=1)
        figures = {
            "alpha": alpha(votes, family, level="nominal"),
            "kappa": pair_kappa(*ratings.T, family, 2),
        }
        return {name: figure.low <= true <= figure.high for name, figure in figures.items()}

    assert_covers(trial)


def test_the_terminal_lists_the_weak_strata_of_many(cli, tmp_path):
    rows = ["part,human,second,judge"]
    for part in range(60):
        for answer in ["pass", "fail"] * (10 if part == 59 else 11):
            rows.append(f"part{part:02},{answer},{answer},{'pass' if part == 59 else answer}")
    (tmp_path / "grades.csv").write_text("\n".join(rows))
    options = ["--human", "human", "--human", "second", "--judge", "judge", "--by", "part"]
    lines = cli("report", tmp_path / "grades.csv", *options).stdout.splitlines()
    listed = [line.split()[0] for line in lines if line.strip().startswith("part")]
    judge_table = ["part", *(f"part{part:02}" for part in (*range(39), 59))]
    assert listed == judge_table
    assert sum("20 strata are left out" in line for line in lines) == 1
    lines = cli("report", tmp_path / "grades.csv", *options[:4], "--by", "part").stdout.splitlines()
    assert sum(line.startswith("part") for line in lines) == 41
