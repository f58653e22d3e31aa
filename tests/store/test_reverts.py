"""A file's rows stand even where they return to an earlier answer, unless the file is old."""

import random

import pytest

from judgeops.access import OPERATOR
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from tests.support.sets import definition

SIZE = 40
ANSWERS = {"p": "pass", "f": "fail"}


class Answers:
    """Imports and reads one rater's labels, or one judge's verdicts, written like "ppf"."""

    def __init__(self, workspace, kind):
        self.workspace, self.kind = workspace, kind
        items = [Item(f"i{n}", "", "", fields={"topic": "a"}) for n in range(SIZE)]
        import_contents(workspace, OPERATOR, Contents(definition(), items))

    def give(self, letters, **details):
        record = Label if self.kind == "labels" else Verdict
        records = [
            record(f"i{n}", "correct", "cheap", ANSWERS[letter], **details)
            for n, letter in enumerate(letters)
            if letter != " "
        ]
        contents = Contents(definition(), **{self.kind: records})
        return import_contents(self.workspace, OPERATOR, contents)

    def standing(self):
        pool = open_pool(self.workspace, "tickets")
        codes = pool.labels["correct"].reference
        if self.kind == "verdicts":
            codes = pool.verdicts(pool.version("cheap", "correct")).values
        return "".join("pf"[code] for code in codes if code >= 0)


@pytest.fixture(params=["labels", "verdicts"])
def answers(request, any_workspace):
    return Answers(any_workspace, request.param)


def test_each_new_file_stands_whole_and_no_old_one_undoes_it(answers):
    rng = random.Random(1)
    files = ["".join(rng.choices("pf", k=SIZE)) for _ in range(6)]
    for letters in files:
        answers.give(letters)
        assert answers.standing() == letters
    for letters in files[:-1]:
        done = answers.give(letters)
        assert (done.added, answers.standing()) == ({}, files[-1])
        assert "column `time`" in done.notes[0]


def test_a_correction_can_be_taken_back(answers):
    for letters in ("ppp", " f", " p"):
        answers.give(letters)
    assert answers.standing() == "ppp"
    assert not answers.give(" f").added


def test_an_old_file_with_more_rows_undoes_no_correction(answers):
    for letters in ("ppp", " f", "pppff"):
        answers.give(letters)
    assert answers.standing() == "pfpff"


def test_no_file_brings_back_a_retracted_label(workspace):
    answers = Answers(workspace, "labels")
    answers.give("ppp")
    answers.give("p", retracted=True)
    answers.give("ppf")
    assert answers.standing() == "pf"
