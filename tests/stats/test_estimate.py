"""The estimator on pools that are small enough to count by hand."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import cohen_kappa_score, recall_score

import judgeops
from judgeops.calibration.estimates import estimate, paired
from judgeops.errors import InputError
from judgeops.model.definition import SetDefinition
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.stats.correction import corrected_pass_rate
from judgeops.stats.estimate import Estimate
from judgeops.stats.posterior import Posterior

P, F, TIE, NONE = "pass", "fail", None, "no answer"
FIGURES = ("false_pass", "false_failure", "kappa", "agreement", "pass_rate", "coverage")


def pool(*groups, scale=None, copies=1):
    """A group is (count, label, verdict), with a topic and a second verdict if they matter."""
    rows = [
        (*group[1:], "a", NONE)[:4] if len(group) == 3 else (*group[1:], NONE)[:4]
        for group in groups
        for _ in range(group[0])
    ]
    definition = SetDefinition.model_validate(
        {
            "name": "made-up",
            "strata": ["topic"],
            "criteria": {"right": {"question": "Is it right?", **(scale or {})}},
            "judges": {"one": {}, "two": {}},
        }
    )
    items, labels, verdicts = [], [], []
    for number, (label, first, topic, second) in enumerate(rows):
        for copy in range(copies):
            key = f"{number}.{copy}"
            items.append(Item(key, family=f"f{number}", fields={"topic": topic}))
            if label != NONE:
                labels.append(Label(key, "right", "rater-1", label))
            given = (("one", first), ("two", second))
            verdicts += [Verdict(key, "right", name, v) for name, v in given if v != NONE]
    return pool_of(Contents(definition, items, labels, verdicts))


def estimates(*groups, **options):
    made = pool(*groups, **options)
    return estimate(made, "right", made.version("one", "right"))


def values(found, names=FIGURES):
    return [found.figure(name).value for name in names]


def width(figure):
    return figure.high - figure.low


def test_a_fully_labelled_table_gives_the_plain_counts():
    found = estimates((9, P, P), (1, P, F), (2, F, P), (8, F, F)).overall
    assert values(found) == pytest.approx([0.2, 0.1, 0.7, 0.85, 0.5, 1])
    figure = found.figure("false_pass")
    assert (figure.value, figure.count, figure.of, figure.worst) == (0.2, 2, 10, None)
    assert figure.low < 0.2 < figure.high


def test_a_judge_that_always_passes_has_no_kappa_above_chance():
    found = estimates((90, P, P), (10, F, P)).overall
    assert values(found)[:4] == pytest.approx([1, 0, 0, 0.9])
    assert 0.6 < found.figure("false_pass").low < 0.8


def test_one_class_gives_null_with_a_reason():
    found = estimates((20, P, P)).overall
    for name in ("kappa", "false_pass"):
        assert found.figure(name).value is None
        assert found.figure(name).reason
        assert found.draws(name) is None
        assert found.tail(name, "low") is None


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=40))
def test_an_ordinal_scale_agrees_with_scikit_learn(pairs):
    pairs = [*pairs, (0, 0), (1, 2), (2, 2), (3, 1)]
    scale = {"scale": "ordinal", "values": list("0123"), "passing": ["2", "3"]}
    found = estimates(*((1, str(h), str(j)) for h, j in pairs), scale=scale).overall
    human, judge = np.array(pairs).T
    assert values(found, ("kappa", "weighted_kappa", "false_pass", "pass_rate")) == pytest.approx(
        [
            cohen_kappa_score(human, judge),
            cohen_kappa_score(human, judge, weights="quadratic"),
            (judge[human < 2] >= 2).mean(),
            (human >= 2).mean(),
        ]
    )
    recalls = [found.recall(index).value for index in range(4)]
    assert recalls == pytest.approx(recall_score(human, judge, average=None))


def test_a_scale_without_passing_values_has_no_error_rates():
    found = estimates((5, "a", "a"), (5, "b", "tie"), scale={"scale": "pairwise"}).overall
    assert found.figure("agreement").value == 0.5
    assert "pass" in found.figure("false_pass").reason


def test_labels_chosen_by_verdict_are_weighted_back():
    found = estimates((18, P, P), (2, F, P), (880, NONE, P), (5, P, F), (15, F, F), (80, NONE, F))
    assert values(found.overall, ("false_pass", "pass_rate")) == pytest.approx([90 / 165, 0.835])
    assert found.assumed_random == 40
    assert sorted(set(found.weights.round(9))) == [5, 45]


def test_labels_chosen_by_another_judges_verdict_are_weighted_back():
    found = estimates(
        (20, P, P, "a", P), (880, NONE, P, "a", P), (20, F, P, "a", F), (80, NONE, P, "a", F)
    )
    assert found.overall.figure("pass_rate").value == pytest.approx(0.9)


@pytest.mark.parametrize(
    "groups",
    [
        [(5, P, F), (25, F, F), (300, NONE, P)],
        [(5, P, P, "a", F), (25, F, P, "a", F), (9, F, F, "a", P), (300, NONE, P, "a", P)],
        [(30, P, P), (9, F, P), (30, F, F), (20, F, F, "b"), (300, NONE, P, "b")],
    ],
    ids=["only judge fails", "only disagreements", "only judge fails in one stratum"],
)
def test_a_cell_that_nobody_labelled_gives_no_number(groups):
    found = estimates(*groups).overall
    for name in ("false_pass", "pass_rate", "kappa"):
        assert found.figure(name).value is None
        assert "300 items" in found.figure(name).reason


def test_a_small_unlabelled_cell_widens_the_interval_by_all_it_could_hold():
    labelled = (4000, P, P), (4000, F, F)
    figure = estimates(*labelled, (400, NONE, None)).overall.figure("pass_rate")
    assert figure.low < 4000 / 8400 and figure.high > 4400 / 8400
    assert "400 items" in figure.reason


def test_an_unlabelled_stratum_has_no_estimate_and_the_overall_figure_says_so():
    found = estimates((45, P, P), (5, F, P), (50, F, F), (20, NONE, P, "new"))
    assert values(found.by("topic")["new"])[:5] == [None] * 5
    assert found.by("topic")["a"].figure("false_pass").value == pytest.approx(5 / 55)
    assert found.overall.figure("false_pass").value is None
    assert "'new'" in found.overall.figure("false_pass").reason
    assert found.mixed("topic", {"a": 1, "new": 1}).figure("agreement").value is None


def test_without_labels_only_coverage_is_known():
    found = estimates((9, NONE, P), (1, NONE, None)).overall
    assert values(found) == [None] * 5 + [0.9]


def test_an_empty_split_has_no_figures():
    made = pool((5, P, P))
    found = estimate(made, "right", made.versions[0], np.zeros(5, dtype=bool))
    assert values(found.overall) == [None] * 6
    assert found.by("topic") == {}


def test_unresolved_items_lower_coverage_and_give_the_best_and_worst_case():
    found = estimates(
        (40, P, P), (2, F, P), (38, F, F), (6, TIE, P), (4, F, None), (10, P, NONE)
    ).overall
    figure = found.figure("false_pass")
    assert (figure.value, figure.best, figure.worst) == pytest.approx((2 / 40, 2 / 44, 12 / 50))
    assert values(found, ("coverage", "pass_rate")) == pytest.approx([0.8, 50 / 94])
    assert (found.labelled, found.unresolved) == (100, 14)
    assert found.tail("false_pass", "high", "worst").bound(0.05) > 12 / 50


def test_a_judge_run_on_the_labelled_items_alone_keeps_their_weights():
    made = pool(
        (20, P, P, "a", P), (880, NONE, P), (20, F, F, "a", P), (20, F, F, "a", F), (60, NONE, F)
    )
    found = estimate(made, "right", made.version("two", "right")).overall
    assert values(found, ("pass_rate", "false_pass", "coverage")) == pytest.approx([0.9, 0.5, 1])


def test_ungraded_traffic_is_left_out_and_named():
    found = estimates((45, P, P), (5, F, P), (50, F, F), (500, NONE, NONE))
    assert values(found.overall, ("pass_rate", "coverage")) == [0.45, 1]
    assert "500 items" in found.notes[0]


def test_without_a_judge_there_is_a_pass_rate():
    found = estimate(pool((30, P, NONE), (10, F, NONE), (60, NONE, NONE)), "right", None).overall
    assert values(found, ("pass_rate", "kappa", "coverage")) == [0.75, None, 1]


def test_copies_of_an_item_add_no_evidence():
    groups = (40, P, P), (10, P, F), (10, F, P), (40, F, F)
    alone, copied = (estimates(*groups, copies=copies).overall for copies in (1, 10))
    for name in FIGURES:
        assert width(copied.figure(name)) == pytest.approx(width(alone.figure(name)), rel=0.1)


def test_thousands_of_unlike_families_have_the_clustered_standard_error():
    rng = np.random.default_rng(1)
    family = np.repeat(np.arange(3000), rng.integers(2, 9, 3000))
    passed = rng.random(len(family)) < rng.beta(1, 1, 3000)[family]
    agreed, topics = rng.random(len(family)) < 0.8, rng.choice(list("abc"), len(family))
    rows = zip(passed, passed == agreed, topics, strict=True)
    made = pool(*((1, P if h else F, P if j else F, topic) for h, j, topic in rows))
    made = replace(made, family=family.astype(np.uint64))
    error = np.sqrt((np.bincount(family, passed - passed.mean()) ** 2).sum()) / len(family)
    figure = estimate(made, "right", made.versions[0]).overall.figure("pass_rate")
    assert width(figure) == pytest.approx(2 * 1.96 * error, rel=0.1)


def test_strata_with_the_same_counts_have_the_same_intervals_and_independent_errors():
    rows = [(30, P, P), (10, F, P), (10, F, F)]
    found = estimates(*((*row, topic) for topic in "abcd" for row in rows))
    first, *others = (each.figure("agreement") for each in found.by("topic").values())
    assert others == [first] * 3
    draws = [each.draws("agreement") for each in found.by("topic").values()]
    assert np.abs(np.corrcoef(draws) - np.eye(4)).max() < 0.1
    mixed = found.mixed("topic", dict.fromkeys("abcd", 1))
    assert mixed.width("agreement") == pytest.approx((first.high - first.low) / 2, rel=0.15)


def test_another_task_mix():
    found = estimates((35, P, P, "fix"), (11, P, P, "refactor"), (4, F, P, "refactor"))
    assert found.overall.figure("agreement").value == pytest.approx(0.92)
    mixed = found.mixed("topic", {"Fix": 30, "refactor": 70})
    assert mixed.figure("agreement").value == pytest.approx(0.8133, abs=1e-4)

    found = estimates((63, P, P, "a"), (7, F, F, "a"), (18, P, P, "b"), (12, F, F, "b"))
    mixed = found.mixed("topic", {"a": 0.4, "b": 0.6})
    assert (mixed.figure("pass_rate").value, mixed.effective_labels) == pytest.approx((0.72, 70))
    with pytest.raises(InputError, match="task mix"):
        found.mixed("topic", {"a": 0})


def test_two_judges_are_compared_item_by_item():
    made = pool((200, P, P, "a", P), (200, F, P, "a", P), (20, F, P, "a", F), (80, F, F, "a", F))
    pair = paired(made, "right", *made.versions)[""]
    difference = pair.difference("agreement")
    assert difference.value == pytest.approx(20 / 500)
    assert 0 < difference.low < difference.high < 0.07
    assert width(difference) < width(pair.first.figure("agreement")) / 2


@pytest.mark.parametrize(("errors", "size"), [(0, 30), (3, 60), (40, 400)])
@pytest.mark.parametrize("alpha", [0.05, 1e-4])
def test_tails_are_clopper_and_pearsons_on_a_plain_sample(errors, size, alpha):
    found = estimates((50, P, P), (errors, F, P), (size - errors, F, F)).overall
    tail = found.tail("false_pass", "high")
    exact = stats.binomtest(errors, size, alternative="less").proportion_ci(1 - alpha).high
    assert tail.bound(alpha) == pytest.approx(exact, rel=0.06)
    assert tail.beyond(tail.bound(alpha)) == pytest.approx(alpha)


def test_the_corrected_pass_rate_of_plain_arrays_is_the_engines():
    labels, verdicts = [1] * 40 + [0] * 10 + [1] * 5 + [0] * 45, [1] * 50 + [0] * 50
    figure = corrected_pass_rate(labels, verdicts, [1] * 750 + [0] * 150)
    groups = (40, P, P), (10, F, P), (5, P, F), (45, F, F), (750, NONE, P), (150, NONE, F)
    engine = estimates(*groups).overall.figure("pass_rate")
    assert figure.value == pytest.approx(0.8 * 0.8 + 0.2 * 0.1)
    assert (figure.low, figure.high) == (engine.low, engine.high)
    assert corrected_pass_rate([1, 0], [0, 0], [1] * 50).value is None
    with pytest.raises(InputError, match="1 for a pass"):
        corrected_pass_rate([0.5], [1], [1])


@pytest.mark.parametrize("table", [[[80, 2], [18, 20]], [[30, 6], [3, 26]], [[9, 1], [1, 70]]])
def test_kappas_best_and_worst_are_the_extremes_over_items_with_neither_answer(table):
    counts = np.zeros((3, 3), dtype=np.int64)
    counts[:2, :2], counts[2, 2] = table, 10
    kappas = [
        cohen_kappa_score([0, 0, 1, 1], [0, 1, 0, 1], sample_weight=np.ravel(table) + added)
        for added in itertools.product(range(11), repeat=4)
        if sum(added) == 10
    ]
    kappa = Estimate(Posterior.of_counts(counts), (True, False)).figure("kappa")
    assert (kappa.worst, kappa.best) == pytest.approx((min(kappas), max(kappas)), abs=2e-4)


def test_thousands_of_families_beside_single_items_have_the_clustered_standard_error():
    rng = np.random.default_rng(0)
    family = np.append(np.arange(3000).repeat(4), 3000 + np.arange(9000))
    wrong = rng.random(len(family)) < np.where(family < 3000, 0.6, 0.02)
    rows = [
        {"family": f, "human": 1, "judge": int(not w)} for f, w in zip(family, wrong, strict=True)
    ]
    figure = judgeops.calibrate(rows, "human", "judge", disagreements=0).result().agreement
    error = np.linalg.norm(np.bincount(family, wrong - wrong.mean())) / len(family)
    assert figure.high - figure.low == pytest.approx(2 * 1.96 * error, rel=0.06)
