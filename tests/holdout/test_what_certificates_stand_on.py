"""No certificate of a judge on ratings, on checks or made from judges outlasts what it stood on,
and a judge that is fit in a hollow way is said to be."""

import numpy as np
import pytest

from judgeops.access import OPERATOR
from judgeops.holdout.check import check_set
from judgeops.holdout.strata import stratify
from judgeops.judges.editing import save_judge
from judgeops.model.definition import SetDefinition
from judgeops.model.records import Verdict
from judgeops.sets.importing import edit_definition, import_contents
from tests.support import checklists
from tests.support.calibration import DEVELOPER, GOOD, add, rows, store, verdicts_of
from tests.support.rated_sets import noisy, rated_contents, store_rated

GRADES = {"scale": "ordinal", "values": list("01234"), "passing": list("234")}
MARKED = {"scale": "numeric", "range": [0, 10], "pass_mark": 5}


def check(workspace, judge="cheap", actor=OPERATOR, **options):
    return check_set(workspace, actor, "tickets", judge, **options)


def restate(workspace, criterion=(), **changes):
    def edit(definition):
        stated = definition.model_dump() | changes
        if criterion:
            stated["criteria"] = {"correct": {"question": "How good?", **criterion}}
        return SetDefinition.model_validate(stated)

    edit_definition(workspace, OPERATOR, "tickets", edit, labels_stand=True)


@pytest.mark.parametrize(
    ("scale", "change"),
    [
        (MARKED, {"pass_mark": 8.5}),
        (MARKED, {"range": [0, 20]}),
        (MARKED, {"lower_is_better": True}),
        (GRADES, {"passing": ["4"]}),
    ],
    ids=["pass mark", "range", "direction", "passing"],
)
def test_a_scale_that_means_something_else_ends_fit(workspace, scale, change):
    ratings, judge = noisy(400, noise=0.1, rater_noise=0.1, top=10 if "range" in scale else 4)
    store_rated(workspace, ratings, judge, scale=scale)
    assert check(workspace).status == "fit"
    restate(workspace, scale | change)
    assert check(workspace).status != "fit"
    assert check(workspace).certificate is None


def test_a_smaller_epsilon_is_tested_afresh(workspace):
    ratings, judge = noisy(300, raters=3, noise=0.45, rater_noise=0.5)
    store_rated(workspace, ratings, judge, limits={"alt_test": 0.5, "epsilon": 0.4})
    assert check(workspace).status == "fit"
    restate(workspace, limits={"alt_test": 0.5, "epsilon": 0})
    assert check(workspace).status == "undecided"


def test_a_new_stratum_of_a_word_is_tested_too(workspace):
    ratings, judge = noisy(300, noise=0.2)
    judge[:25] = 10 - judge[:25]
    made = rated_contents(ratings, judge)
    for item in made.items[:25]:
        item.input += " refund"
    import_contents(workspace, OPERATOR, made)
    assert check(workspace).status == "fit"
    stratify(workspace, OPERATOR, "tickets", "input:has-word:refund")
    assert check(workspace).status == "unfit"


def test_a_number_that_moves_within_its_grade_is_a_change(workspace):
    ratings, judge = noisy(300, noise=0.1, rater_noise=0.1, top=4)
    store_rated(workspace, ratings, judge, scale=GRADES)
    assert check(workspace).status == "fit"
    at = int(np.flatnonzero(judge == 2)[0])
    add(workspace, verdicts=[Verdict(f"i{at}", "correct", "cheap", "2", score=2.2)])
    assert check(workspace).status == "stale"


@pytest.mark.parametrize(
    ("edit", "status"),
    [({"text": "Cites a book"}, "stale"), ({"points": -3}, "stale"), ({"points": 5}, "fit")],
    ids=["its words", "its sign", "its points"],
)
def test_a_changed_check_ends_a_certificate_if_its_label_depends_on_it(
    workspace, tmp_path, edit, status
):
    def answered(number):
        answer = "met" if number % 2 else "not met"
        return [checklists.CITES | {"labels": {"rater": answer}, "verdicts": {"cheap": answer}}]

    settings = "holdout = 1\n[judges.cheap]"
    items = [checklists.item(n, answered(n)) for n in range(200)]
    checklists.store(workspace, tmp_path, items, settings)
    assert check(workspace).status == "fit"
    checklists.store(workspace, tmp_path, [checklists.item(0, [checklists.CITES | edit])], settings)
    assert check(workspace).status == status


def panel(workspace, table, **stage):
    rule = {"criterion": "correct", "stages": [{"members": ["cheap", "other"], **stage}]}
    configured = {"cheap": {"prompt": "one"}, "other": {}, "panel": {"combination": rule}}
    store(workspace, table, judges=("cheap", "other"), configured=configured)


def test_a_members_old_verdicts_do_not_certify_its_new_prompt(workspace):
    panel(workspace, table := rows(**GOOD))
    assert check(workspace, "panel").status == "fit"
    save_judge(workspace, DEVELOPER, "tickets", "cheap", {"prompt": "two {{ output }}"})
    assert check(workspace, "panel").status == "stale"
    again = verdicts_of(table, version="two")
    add(workspace, verdicts=again)
    assert check(workspace, "panel").status == "stale"
    again[0].value = None  # graded afresh, although the vote comes out the same
    add(workspace, verdicts=again[:1])
    assert check(workspace, "panel").status == "fit"


@pytest.mark.parametrize("scope", ["strata", "overall"])
def test_a_judge_that_refers_nearly_everything_is_fit_only_in_those_words(workspace, scope):
    table = rows(200, 200)
    panel(workspace, table, unsure_below=0.9)
    contrary = verdicts_of(table, "other")
    for number, verdict in enumerate(contrary):
        verdict.value = (
            verdict.value if number % 20 == 0 else {"pass": "fail"}.get(verdict.value, "pass")
        )
    add(workspace, verdicts=contrary)
    for actor in (OPERATOR, DEVELOPER):
        answer = check(workspace, "panel", actor, scope=scope)
        assert answer.status == "fit" and "95% of the items" in answer.finding
        assert answer.certificate.results[0].referred == 0.95


@pytest.mark.parametrize("answers", ["the same", "none where it would err", "far off"])
def test_hollow_numbers_are_not_plainly_fit(workspace, answers):
    ratings, _ = noisy(400)
    people = ratings[:, 0]
    judge = {
        "the same": np.full(400, 5.0),
        "none where it would err": np.where(np.arange(400) % 4, people, np.nan),
        "far off": 9 + people / 1000,
    }[answers]
    store_rated(workspace, ratings, judge)
    answer = check(workspace, actor=DEVELOPER)
    if answers == "far off":
        assert f"lie {np.mean(judge - people):.2f} from the raters' mean" in answer.finding
    else:
        assert answer.status != "fit"
