"""Simulated items whose truth, verdict and fields are known."""

import judgeops
from judgeops.access import OPERATOR
from judgeops.model.definition import Judge
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import stored_set
from tests.support.sets import definition

LIMITS = {"false_pass": 0.15, "false_failure": 0.15, "kappa": 0.5}


def is_good(number):
    return number % 3 > 0


def add_traffic(workspace, numbers, wrong=(), *, labelled=True, fields=None, key="i{}", **settings):
    """The judge `cheap` errs on the `wrong` numbers, and `fields` gives more of an item's."""
    stated = {"judges": {"cheap": {}}, "holdout": 1, "strata": [], "limits": LIMITS} | settings
    numbers, answers = list(numbers), ("fail", "pass")
    contents = Contents(
        definition(**stated),
        [
            Item(key.format(n), f"question {n}", f"answer {n}", fields=fields(n) if fields else {})
            for n in numbers
        ],
        [Label(key.format(n), "correct", "ann", answers[is_good(n)]) for n in numbers if labelled],
        [
            Verdict(key.format(n), "correct", "cheap", answers[is_good(n) != (n in wrong)])
            for n in numbers
        ],
    )
    import_contents(workspace, OPERATOR, contents)


def add_answers(workspace, numbers, wrong=None):
    """Labels on stored items, or else verdicts that err on the `wrong` ones."""
    stated, answers = stored_set(workspace, "tickets").definition, ("fail", "pass")
    if wrong is None:
        labels = [Label(f"i{n}", "correct", "ann", answers[is_good(n)]) for n in numbers]
        contents = Contents(stated, labels=labels, declared=False)
    else:
        verdicts = [
            Verdict(f"i{n}", "correct", "cheap", answers[is_good(n) != (n in wrong)])
            for n in numbers
        ]
        contents = Contents(
            stated.model_copy(update={"judges": {"cheap": Judge()}}), verdicts=verdicts
        )
    import_contents(workspace, OPERATOR, contents)


def check(name="tickets", **options):
    return judgeops.Client().check(name, **options)


def told(change):
    return " ".join(change.effects)
