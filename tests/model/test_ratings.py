"""Reference labels and numbers on ordinal and numeric scales."""

import random
import statistics

import numpy as np
import pytest
from pydantic import ValidationError

from judgeops.access import OPERATOR
from judgeops.errors import InputError
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool


def grades(passing=""):
    return Criterion(question="?", scale="ordinal", values=list("12345"), passing=list(passing))


def numeric(low=0, high=10, **stated):
    return Criterion(question="?", scale="numeric", range=(low, high), **stated)


def contents(criterion, ratings, verdicts=()):
    return Contents(
        SetDefinition(name="rated", criteria={"score": criterion}),
        [Item(f"i{at}", output=f"text {at}") for at in range(len(ratings))],
        [
            Label(f"i{at}", "score", f"rater {rater}", answer)
            for at, answers in enumerate(ratings)
            for rater, answer in enumerate(answers)
        ],
        [Verdict(f"i{at}", "score", "judge", value) for at, value in enumerate(verdicts)],
    )


@pytest.mark.parametrize(
    ("passing", "answers", "reference", "disputed"),
    [
        ("", "345", "4", False),
        ("", "34", "4", False),
        ("", "23", "2", False),
        ("", "15", None, True),
        ("45", "45", "4", False),
        ("45", "13", "2", True),
        ("45", "34", None, True),
        ("45", "344", "4", False),
        ("12", "125", "2", True),
        ("3", "234", "2", False),  # too short, just right and too long: two of three fail it
        ("3", "24", "2", True),
    ],
)
def test_an_ordinal_reference_is_the_median_on_the_side_of_the_majority(
    passing, answers, reference, disputed
):
    scale = grades(passing).answer_scale
    assert (scale.combine(answers), scale.disputed(answers)) == (reference, disputed)


@pytest.mark.parametrize("lower_is_better", [False, True])
def test_numeric_labels_keep_their_mean_and_pass_by_majority(lower_is_better):
    rng = random.Random(1)
    ratings = [[rng.randint(0, 100) / 10 for _ in range(rng.randint(1, 4))] for _ in range(500)]
    criterion = numeric(pass_mark=6.3, lower_is_better=lower_is_better)
    labels = pool_of(contents(criterion, [map(str, each) for each in ratings])).labels["score"]
    scale = criterion.answer_scale
    assert labels.mean == pytest.approx(list(map(statistics.fmean, ratings)))
    for code, given in zip(labels.reference, ratings, strict=True):
        share = statistics.fmean(x <= 6.3 if lower_is_better else x >= 6.3 for x in given)
        assert (scale.passes[code] if code >= 0 else None) == (
            None if share == 0.5 else share > 0.5
        )
    assert scale.as_score([0, 2.5]).tolist() == ([1, 0.75] if lower_is_better else [0, 0.25])


@pytest.mark.parametrize(
    ("lower_is_better", "answers", "label"),
    [
        (False, ["4", "4.3", "4.5"], "4.27"),
        (False, ["4.5", "4.75"], "4.625"),
        (False, ["6", "6", "1"], "5"),
        (False, ["4.9", "4.9", "9"], "4.99"),
        (False, ["4.999", "4.999", "4.998"], "4.99866666667"),
        (True, ["4", "4", "10"], "5"),
        (True, ["6", "6", "1"], "5.01"),
    ],
)
def test_a_numeric_label_is_short_and_on_the_side_of_the_majority(lower_is_better, answers, label):
    criterion = numeric(pass_mark=5, lower_is_better=lower_is_better)
    labels, scale = pool_of(contents(criterion, [answers])).labels["score"], criterion.answer_scale
    assert labels.answer(0) == scale.combine(answers) == label
    assert scale.code(label) == labels.reference[0]


def test_a_stored_number_keeps_its_decimals_and_follows_a_new_pass_mark(workspace):
    given = ["0.7", "0.123456789012", None]
    for mark, passes in [(0.7, [True, False]), (0.71, [False, False])]:
        rated = contents(numeric(0, 1, pass_mark=mark), [[each] for each in given], given)
        import_contents(workspace, OPERATOR, rated)
        pool = open_pool(workspace, "rated")
        version, labels = pool.version("judge", "score"), pool.labels["score"]
        verdicts = pool.verdicts(version)
        for codes, numbers in [
            (verdicts.values, verdicts.numbers),
            (labels.reference, labels.mean),
        ]:
            np.testing.assert_array_equal(numbers, [0.7, 0.123456789012, np.nan])
            assert [labels.scale.passes[code] for code in codes[:2]] == passes
        assert [each[0].value for _, each in pool.verdict_records(version, range(3))] == given
        assert version.verdicts == 3


@pytest.mark.parametrize("answer", ["-1", "10.5", "nan", "good"])
def test_a_number_out_of_range_is_refused(answer):
    for rated in (contents(numeric(), [[answer]]), contents(numeric(), [["1"]], [answer])):
        with pytest.raises(InputError, match="a number from 0 to 10"):
            pool_of(rated)


@pytest.mark.parametrize(
    "stated", [{"low": 10}, {"pass_mark": 0}, {"pass_mark": 11}, {"passing": ["4"]}]
)
def test_a_numeric_scale_that_makes_no_sense_is_refused(stated):
    with pytest.raises(ValidationError, match="range"):
        numeric(**stated)
