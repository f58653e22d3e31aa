"""Certificates and tries follow a numeric scale's numbers, and not only their bands."""

import pytest

from judgeops.access import OPERATOR
from judgeops.holdout import fingerprints
from judgeops.holdout.check import check_set
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Contents, Label, Verdict
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from tests.model.test_ratings import contents, grades, numeric


def all_holdout(made):
    made.definition = made.definition.model_copy(update={"holdout": 1})
    return made


@pytest.mark.parametrize(
    ("records", "status", "is_new_try"),
    [
        ({"labels": [Label("i50", "score", "rater 0", "2.51")]}, "stale", False),
        ({"labels": [Label("i50", "score", "lead", "2.51", "adjudication")]}, "stale", False),
        ({"labels": [Label("i50", "score", "rater 2", "2.51")]}, "fit", False),
        ({"verdicts": [Verdict("i50", "score", "judge", "2.500000001")]}, "stale", True),
    ],
    ids=["a corrected label", "a ruling", "a further rating", "a corrected verdict"],
)
def test_a_correction_within_a_band_is_a_change(workspace, records, status, is_new_try):
    given = [str(n / 20) for n in range(200)]
    made = all_holdout(contents(numeric(), [[each, each] for each in given], given))
    import_contents(workspace, OPERATOR, made)
    assert check_set(workspace, OPERATOR, "rated", "judge").status == "fit"
    pool = open_pool(workspace, "rated")
    version = pool.version("judge", "score")
    view = fingerprints.view_fingerprint(pool, version)

    import_contents(workspace, OPERATOR, Contents(made.definition, declared=False, **records))
    assert check_set(workspace, OPERATOR, "rated", "judge").status == status
    today = fingerprints.updated_view(view, open_pool(workspace, "rated"), version)
    assert (today is None) == is_new_try


@pytest.mark.parametrize(("answers", "carries_over"), [("344", True), ("345", False)])
def test_limits_shown_without_the_tied_items_do_not_carry_over(answers, carries_over):
    pool = pool_of(all_holdout(contents(grades("45"), ["111", answers])))
    today = fingerprints.label_fingerprint(pool, "score")
    released = {key: value for key, value in today.items() if key != "epsilon"}
    assert fingerprints.same_figures(today, pool, "score")
    assert fingerprints.same_figures(released, pool, "score") == carries_over
