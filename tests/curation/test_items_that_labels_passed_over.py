"""Labels say nothing of items that had no chance of a label."""

import numpy as np
import pytest

import judgeops
from judgeops.access import OPERATOR
from judgeops.labelling.consent import withdraw
from judgeops.model.verdicts import MISSING
from judgeops.sets.opening import open_pool
from tests.support.rating import Rater, draw
from tests.support.simulated_traffic import add_answers, add_traffic, check

EARLY, LATE = range(600), range(600, 900)
WRONG = range(600, 900, 3)
"""The judge passes every late bad answer and no early one: a third of all bad answers."""


@pytest.fixture
def team():
    return judgeops.Client()


def described(n):
    return {"topic": "ab"[n in LATE], "day": f"2026-0{1 + (n not in LATE)}-01"}


def overall(team, name="tickets"):
    return team.report(name).results[0]


def assert_left_out(team, name="tickets"):
    assert "leave out 300 items" in str(team.report(name).to_dict())
    assert check(name).status != "fit"


def test_items_that_were_retired_while_it_was_labelled(workspace, team, tmp_path):
    add_traffic(workspace, range(900), range(600, 897, 3), labelled=False, fields=described)
    draw(workspace, 180)
    team.retire_items("tickets", before="2026-02-01", date_field="day")
    rater = Rater(workspace)
    rater.work()
    team.reinstate_items("tickets")
    team.export("tickets", tmp_path / "out")
    team.import_files(tmp_path / "out", set="copy")
    for name in ("tickets", "copy"):
        assert_left_out(team, name)

    team.undo_import("copy")
    rater.work(most=25)  # of 36, and they stand for all the late items
    assert overall(team).false_pass.value == pytest.approx(1 / 3, abs=0.1)
    rater.work()
    assert overall(team).false_pass.value == pytest.approx(1 / 3, abs=0.1)
    assert check().status == "unfit"


@pytest.mark.parametrize("earlier", [(), range(0, 900, 10)], ids=["none before", "some before"])
def test_items_that_were_retired_while_labels_were_imported(workspace, team, earlier):
    add_traffic(workspace, range(900), range(600, 897, 3), labelled=False, fields=described)
    add_answers(workspace, earlier)
    team.retire_items("tickets", before="2026-02-01", date_field="day")
    add_answers(workspace, EARLY)
    assert check().status == "fit"
    team.reinstate_items("tickets")
    assert check().status != "fit"
    if earlier:
        assert overall(team).false_pass.value == pytest.approx(1 / 3, abs=0.02)
    else:
        assert_left_out(team)


@pytest.mark.parametrize("rounds", [1, 2])
def test_items_that_were_erased_before_the_draw_weight_no_label(workspace, team, rounds):
    """The judge passes a quarter of the bad answers that are left. It fails all the erased ones."""
    erased = range(900, 3600, 3)
    add_traffic(workspace, [*range(900), *erased], range(0, 900, 12), labelled=False)
    team.erase_items("tickets", items=[f"i{n}" for n in erased])
    for seed in range(rounds):
        team.draw_round("tickets", labels=400 // rounds, judge="cheap", overlap=0, seed=seed)
        Rater(workspace).work()
    found = overall(team)
    assert (found.items, found.false_pass.value) == (900, pytest.approx(1 / 4, abs=0.06))
    assert check().status == "unfit"

    unlabelled = open_pool(workspace, "tickets").labels["correct"].reference[:900] == MISSING
    team.erase_items("tickets", items=[f"i{n}" for n in np.flatnonzero(unlabelled)[::2]])
    assert overall(team).false_pass == found.false_pass


def test_a_retirement_between_two_labels_changes_no_figure(workspace, team):
    add_traffic(workspace, range(900), range(0, 900, 12), labelled=False, fields=described)
    draw(workspace, 80)
    Rater(workspace).work(most=40)
    before = overall(team)
    team.retire_items("tickets", before="2026-02-01", date_field="day")
    team.reinstate_items("tickets")
    assert overall(team) == before


@pytest.mark.parametrize("lose", ["undo", "withdraw"])
def test_items_that_had_labels_when_it_was_drawn(workspace, team, lose):
    add_traffic(workspace, EARLY, labelled=False)
    add_traffic(workspace, LATE, WRONG, labelled=False)
    add_answers(workspace, LATE)
    draw(workspace, 120)
    if lose == "undo":
        team.undo_import("tickets")
    else:
        withdraw(workspace, OPERATOR, "ann")
    Rater(workspace).work()
    assert_left_out(team)
    draw(workspace, 90, seed=2)
    Rater(workspace).work()
    assert overall(team).false_pass.value == pytest.approx(1 / 3, abs=0.1)


def test_a_stratum_that_had_labels_when_it_was_drawn(workspace, team):
    add_traffic(workspace, range(900), WRONG, labelled=False, fields=described, strata=["topic"])
    add_answers(workspace, LATE)
    draw(workspace, 160)
    team.undo_import("tickets")
    Rater(workspace).work()
    assert check(scope="overall").status == "undecided"
    assert overall(team).false_pass.value is None
