"""Changes that are harmless one by one drop no errors and refund no try when they are combined."""

import pytest

import judgeops
from judgeops.access import OPERATOR, Actor
from judgeops.errors import UnavailableError
from judgeops.holdout import exporting
from judgeops.model.identity import now
from judgeops.model.records import Contents
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import stored_set
from tests.store.test_formats import unpacked
from tests.support.rating import Rater, draw
from tests.support.simulated_traffic import add_answers, add_traffic, check, told

ALL, WRONG = range(900), set(range(0, 900, 12))
"""The judge passes a quarter of the bad answers, all of them in the even lots."""


@pytest.fixture
def team():
    return judgeops.Client()


def lots(n):
    return {"lot": n // 3 % 2, "shelf": n // 12 % 2, "old": n < 900}


def ask(workspace, question):
    definition = stored_set(workspace, "tickets").definition
    before = definition.criteria["correct"]
    criteria = {"correct": before.model_copy(update={"question": question})}
    import_contents(
        workspace, OPERATOR, Contents(definition.model_copy(update={"criteria": criteria}))
    )
    return before.question


def deleting_the_judge(workspace, team):
    team.delete_judge("tickets", judge="cheap")
    return lambda: add_answers(workspace, ALL, WRONG)


def undoing_the_labels(workspace, team):
    team.undo_import("tickets")
    return lambda: add_answers(workspace, ALL)


def rewording_the_rubric(_workspace, _team):
    question = ask(_workspace, "Is it polite?")
    return lambda: ask(_workspace, question)


HIDING = [deleting_the_judge, undoing_the_labels, rewording_the_rubric]


@pytest.mark.parametrize("hide", HIDING)
@pytest.mark.parametrize(("rule", "status"), [("lot=0", "undecided"), ("shelf=0", "unfit")])
def test_errors_cannot_be_retired_while_they_are_out_of_sight(workspace, team, hide, rule, status):
    add_traffic(workspace, range(1800), range(0, 1800, 12), labelled=False, fields=lots)
    add_answers(workspace, ALL)
    assert check().status == "unfit"
    bring_back = hide(workspace, team)
    change = team.retire_items("tickets", where=[rule])
    assert ("flatters" in told(change)) == (rule == "lot=0" and hide is not undoing_the_labels)
    bring_back()
    answer = check()
    assert answer.status == status
    assert ("450 held-out items are set aside" in answer.reasons[0]) == (rule == "lot=0")
    team.reinstate_items("tickets")
    assert check().status == "unfit"


@pytest.mark.parametrize("hide", [deleting_the_judge, rewording_the_rubric])
def test_errors_cannot_be_undone_while_they_are_out_of_sight(workspace, team, hide):
    add_traffic(workspace, ALL)
    add_traffic(workspace, range(900, 1500), range(900, 1500, 3))
    assert check().status == "unfit"
    if hide is deleting_the_judge:
        hide(workspace, team)
        team.undo_import("tickets", number=2)
        add_answers(workspace, ALL, ())
    else:
        bring_back = hide(workspace, team)
        team.undo_import("tickets", number=2)
        bring_back()
    assert "900 held-out items are set aside" in check().reasons[0]


def test_errors_that_were_seen_before_an_export_cannot_be_undone_after_it(
    workspace, team, tmp_path
):
    add_traffic(workspace, ALL)
    team.export("tickets", tmp_path / "older")
    add_traffic(workspace, range(900, 1500), range(900, 1500, 3))
    assert check().status == "unfit"
    team.export("tickets", tmp_path / "newer")
    for folder in ("older", "newer"):
        team.import_files(tmp_path / folder, set="copy")
    team.undo_import("copy")
    assert "900 held-out items are set aside" in check("copy").reasons[0]


def test_a_certificate_does_not_outlast_reinstated_errors(workspace, team):
    add_traffic(workspace, range(600), range(0, 600, 3))
    between = now().isoformat()
    add_traffic(workspace, range(600, 1500))
    team.retire_items("tickets", before=between)
    assert check().status == "fit"
    team.reinstate_items("tickets")
    assert check().status == "unfit"


def test_search_and_retire_read_a_field_alike(workspace, team):
    add_traffic(workspace, range(90), fields=lots, strata=["lot"], holdout=0)
    team.retire_items("tickets", where=["Lot=0"])
    assert team.list_items("tickets", stratum=["Lot=0"]).retired == 45


def counting(team):
    return [entry.risk for entry in team.get_ledger("tickets").entries if entry.counts]


def test_an_undo_refunds_no_try_whose_labels_are_retired(workspace, team):
    add_traffic(workspace, ALL, WRONG, fields=lots)
    check()
    add_traffic(workspace, range(900, 1000), labelled=False, fields=lots)
    team.retire_items("tickets", where=["old=true"])
    add_traffic(workspace, range(1000, 1010), labelled=False, fields=lots)
    team.undo_import("tickets")
    team.reinstate_items("tickets")
    assert counting(team) == [0.04]


def test_retiring_a_round_refunds_no_try_whose_other_labels_can_come_back(workspace, team):
    add_traffic(workspace, ALL, WRONG, fields=lots)
    check()
    add_traffic(workspace, range(900, 1000), labelled=False, fields=lots)
    team.retire_items("tickets", where=["old=true"])
    draw(workspace, 20)
    Rater(workspace).work()
    check()
    team.retire_round("tickets", team.get_ledger("tickets").rounds[0].id)
    team.reinstate_items("tickets")
    assert counting(team) == [0.04]


def test_a_newer_export_reinstates_and_an_older_one_does_not_retire_again(
    workspace, team, tmp_path
):
    add_traffic(workspace, range(90), fields=lots)
    team.retire_items("tickets", where=["lot=0"])
    team.export("tickets", tmp_path / "older")
    team.reinstate_items("tickets")
    team.export("tickets", tmp_path / "newer")
    for folder, items in (("older", 45), ("newer", 90), ("older", 90)):
        team.import_files(tmp_path / folder, set="copy")
        assert team.report("copy").results[0].items == items


def test_a_developers_export_that_an_undo_overtakes_has_no_held_out_item(
    workspace, team, monkeypatch, tmp_path
):
    add_traffic(workspace, range(10), holdout=0.5)
    add_traffic(workspace, range(10, 90), holdout=0.5)
    open_pool = exporting.open_pool

    def overtaken(*arguments):
        pool = open_pool(*arguments)
        team.undo_import("tickets", number=1)
        return pool

    monkeypatch.setattr(exporting, "open_pool", overtaken)
    with pytest.raises(UnavailableError, match="just been undone"):
        exporting.export_folder(workspace, Actor("dev", "developer"), "tickets", tmp_path / "out")


def test_the_fourth_formats_checks_and_referred_labels_are_counted_rightly(tmp_path, monkeypatch):
    monkeypatch.setenv("JUDGEOPS_HOME", str(unpacked("0004", tmp_path)))
    team = judgeops.Client()
    for name in ("steps", "tickets"):
        team.export(name, tmp_path / name)
        team.import_files(tmp_path / name, set=f"{name}-copy")
    assert team.list_imports("steps").unrecorded_items == 2
    assert "with 2 items, 4 checks, 4 labels" in told(team.undo_import("steps-copy"))
    assert "Raters have since" not in told(team.undo_import("tickets-copy"))
