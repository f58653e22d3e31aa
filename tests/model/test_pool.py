import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgeops.errors import InputError, LimitError
from judgeops.model.categories import Categories
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Contents, Item, Label, Origin, Verdict
from judgeops.model.verdicts import MISSING, UNRESOLVED
from tests.support.sets import contents, definition

PAIRS = {"correct": {"question": "Which?", "scale": "pairwise"}}


def one_item(labels=(), verdicts=(), **changes):
    return pool_of(Contents(definition(strata=[], **changes), [Item("x")], labels, verdicts))


def rating(rater, value, **more):
    return Label("x", "correct", rater, value, **more)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([], MISSING),
        ([rating("a", "pass"), rating("b", "fail")], UNRESOLVED),
        ([rating("a", "pass"), rating("b", "fail"), rating("c", "fail")], 1),
        ([rating("a", None)], UNRESOLVED),
        ([rating("a", "pass"), rating("b", "pass"), rating("l", "fail", kind="adjudication")], 1),
        ([rating("a", "pass", superseded=True), rating("a", "fail")], 1),
        ([rating("a", "pass", superseded=True), rating("a", None, retracted=True)], MISSING),
        ([rating("a", "pass", kind=kind) for kind in ("assisted", "picked", "known")], MISSING),
        ([rating("a", "pass", rubric="an-earlier-one")], MISSING),
    ],
)
def test_the_reference_label(labels, expected):
    assert one_item(labels).labels["correct"].reference.tolist() == [expected]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([("ab", 1, "b"), ("ba", 1, "b")], 1),
        ([("ab", 1, "a"), ("ba", 1, "b")], 2),
        ([("ab", 1, "a"), ("ba", 1, None)], UNRESOLVED),
        ([("ab", 1, None), ("ba", 1, "a")], UNRESOLVED),
        ([("ab", 2, "b"), ("ab", 1, "a"), ("ba", 2, "b"), ("ba", 1, "a")], 0),
    ],
)
def test_the_verdict_is_the_first_repeat_with_both_orders_merged(given, expected):
    verdicts = [Verdict("x", "correct", "cheap", v, order=o, repeat=r) for o, r, v in given]
    pool = one_item(verdicts=verdicts, criteria=PAIRS)
    assert pool.verdicts(pool.version("cheap", "correct")).values.tolist() == [expected]


def test_contradicting_rows_are_refused_since_their_order_would_decide():
    first, second = Origin("f.csv", 2), Origin("f.csv", 7)
    with pytest.raises(InputError, match=r"f\.csv, row 7: .* in row 2"):
        one_item([rating("a", "pass", origin=first), rating("a", "fail", origin=second)])
    with pytest.raises(InputError, match=r"f\.csv, row 7: .* in row 2"):
        one_item(
            verdicts=[
                Verdict("x", "correct", "cheap", "pass", origin=first),
                Verdict("x", "correct", "cheap", "fail", origin=second),
            ]
        )


def test_strata_that_differ_in_case_or_spacing_are_one():
    found = Categories.of(["Yelp", "yelp", " Yelp ", "Yelp", "NA", None, "", "None", 3, 3.0])
    assert found.names == ("", "3", "NA", "None", "Yelp")
    assert found.codes.tolist() == [4, 4, 4, 4, 2, 0, 0, 3, 1, 1]


def test_strata_that_differ_in_unicode_form_are_one():
    assert Categories.of(["caf\u00e9", "cafe\u0301", "CAF\u00c9"]).codes.tolist() == [0, 0, 0]


@given(st.lists(st.text("aAb ", max_size=3)), st.integers())
def test_strata_do_not_depend_on_row_order(values, seed):
    shuffled = random.Random(seed).sample(values, len(values))
    one, other = Categories.of(values), Categories.of(shuffled)
    assert one.names == other.names
    assert dict(zip(values, one.codes, strict=True)) == dict(
        zip(shuffled, other.codes, strict=True)
    )


def test_families_share_a_split_of_the_stated_size():
    items = [Item(f"i{n}", family=f"f{n // 2}") for n in range(8000)]
    held = pool_of(Contents(definition(strata=[]), items)).holdout
    assert np.array_equal(held[::2], held[1::2])
    assert held.mean() == pytest.approx(0.7, abs=0.025)
    assert pool_of(contents(500, holdout=1.0)).holdout.all()
    assert not pool_of(contents(500, holdout=0.0)).holdout.any()


def test_a_misspelt_stratum_field_is_refused():
    with pytest.raises(InputError, match=r"'topik', which no item has\. Items have: 'topic'"):
        pool_of(contents(strata=["topik"]))


def test_a_field_with_too_many_values_is_refused():
    items = [Item(f"i{n}", fields={"topic": n}) for n in range(501)]
    with pytest.raises(LimitError, match="501 different values"):
        pool_of(Contents(definition(), items)).field("topic")


def test_the_most_specific_limit_wins():
    limited = definition(
        limits={"false_pass": 0.3, "kappa": 0.5, "strata": {"topic": {"B": {"false_pass": 0.4}}}},
        criteria={"correct": {"question": "?", "limits": {"false_pass": 0.1}}},
    )
    assert limited.limit("false_pass", "correct", {"topic": "b"}).threshold == 0.4
    assert limited.limit("false_pass", "correct", {"topic": "a"}).threshold == 0.1
    assert limited.limit("kappa", "correct", {}).threshold == 0.5
    assert limited.limit("coverage", "correct", {}).threshold == 0.95
