"""An undo refunds no try and removes no chosen errors, and an honest mistake has a way out."""

import pytest

import judgeops
from judgeops.access import OPERATOR
from judgeops.holdout.ledger import read_ledger
from judgeops.sets.opening import open_pool
from tests.support.simulated_traffic import add_traffic, check, told

ALL = range(900)
MANY = set(range(0, 900, 9))
"""A third of the bad answers."""
FEW = set(range(0, 900, 100))


@pytest.fixture
def team():
    return judgeops.Client()


def risks(workspace):
    return [entry.risk for entry in read_ledger(workspace, OPERATOR, "tickets").entries]


def test_a_wrong_mapping_that_was_checked_costs_one_try(any_workspace, team):
    add_traffic(any_workspace, ALL, set(ALL) - FEW)  # read the wrong way round
    assert check().status == "unfit"
    assert "the next check is a new try" in told(team.undo_import("tickets"))
    add_traffic(any_workspace, ALL, FEW)
    assert check().status == "fit"
    assert risks(any_workspace) == [0.04, 0.005]


def test_an_import_that_nobody_looked_at_costs_nothing(workspace, team):
    add_traffic(workspace, ALL, FEW)
    certificate = check().certificate
    add_traffic(workspace, range(900, 1200), range(900, 1200))
    assert "try" not in told(team.undo_import("tickets"))
    assert (check().certificate, risks(workspace)) == (certificate, [0.04])


def test_unlabelled_traffic_can_go_at_no_cost_even_after_a_look(workspace, team):
    add_traffic(workspace, ALL, FEW)
    certificate = check().certificate
    add_traffic(workspace, range(900, 1200), labelled=False)
    check()
    team.undo_import("tickets")
    assert (check().certificate, risks(workspace)) == (certificate, [0.04])


@pytest.mark.parametrize("key", ["i{}", "renamed-{}"])
@pytest.mark.parametrize("seen_wrong", [MANY, set(ALL) - MANY], ids=["straight", "reversed"])
def test_the_file_without_its_errors_certifies_nothing(workspace, team, key, seen_wrong):
    add_traffic(workspace, ALL, seen_wrong)
    assert check().status == "unfit"
    team.undo_import("tickets")
    add_traffic(workspace, (n for n in ALL if n not in MANY), key=key)
    answer = check()
    assert answer.status == "undecided"
    assert "800 held-out items are set aside" in answer.reasons[0]
    assert not open_pool(workspace, "tickets").within("tune").any()
    add_traffic(workspace, sorted(MANY), MANY, key=key)
    assert check().status == "unfit"


def test_items_that_come_back_without_their_labels_are_still_missing(
    workspace, team, cli, tmp_path
):
    add_traffic(workspace, ALL, MANY)
    check()
    team.undo_import("tickets")
    add_traffic(workspace, (n for n in ALL if n not in MANY))
    add_traffic(workspace, sorted(MANY), MANY, labelled=False)
    cli("export", "tickets", tmp_path / "out")
    cli("import", tmp_path / "out", "--set", "copy")
    assert [check(name).status for name in ("tickets", "copy")] == ["undecided"] * 2


def test_a_file_that_loses_ordinary_rows_still_certifies(workspace, team):
    add_traffic(workspace, ALL, FEW)
    check()
    team.undo_import("tickets")
    add_traffic(workspace, range(20, 880), FEW)
    assert check().status == "fit"


def test_undoing_the_labels_that_broke_a_limit_needs_fresh_ones(workspace, team):
    add_traffic(workspace, ALL, FEW)
    assert check().status == "fit"
    add_traffic(workspace, range(900, 1500), range(900, 1500, 3))
    assert check().status == "unfit"
    assert "more than its share of a judge's errors" in told(team.undo_import("tickets"))
    assert check().status == "undecided"
    add_traffic(workspace, range(2000, 2900), range(2000, 2900, 100))
    assert check().status == "fit"


def test_a_certificate_ends_with_its_evidence(workspace, team):
    add_traffic(workspace, range(30))
    add_traffic(workspace, range(30, 900), FEW)
    assert check().status == "fit"
    assert "The certificate of 'cheap'" in told(team.undo_import("tickets"))
    assert check().status == "stale"


def test_items_that_could_be_studied_on_tune_never_certify(workspace, team):
    add_traffic(workspace, ALL, FEW, holdout=0.5)
    check()
    was_tune = ~open_pool(workspace, "tickets").holdout
    team.undo_import("tickets")
    add_traffic(workspace, ALL, FEW, holdout=1)
    assert open_pool(workspace, "tickets").within("holdout").tolist() == (~was_tune).tolist()
