import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from judgeops.access import OPERATOR, Actor
from judgeops.calibration.results import ReportRequest
from judgeops.campaigns.drawing import draw_round
from judgeops.campaigns.rounds import RoundOrder
from judgeops.errors import ForbiddenError, NotFoundError
from judgeops.holdout.check import check_set, standings
from judgeops.holdout.compare import compare_set
from judgeops.holdout.disagreements import list_disagreements
from judgeops.holdout.ledger import read_ledger, retire_round, untried
from judgeops.holdout.report import report_set
from judgeops.model.records import Label
from judgeops.sets.opening import open_pool
from judgeops.workspace import Workspace
from tests.support.calibration import DEVELOPER, GOOD, add, answer, rows, store, verdicts_of

BOTH = ("cheap", "sealed")


def report(workspace, actor=DEVELOPER, **request):
    return report_set(workspace, actor, "tickets", ReportRequest(**request))


def tries(workspace):
    return read_ledger(workspace, OPERATOR, "tickets").entries


def tune_ids(workspace):
    pool = open_pool(workspace, "tickets")
    return {item.id for item in pool.items(pool.within("tune").nonzero()[0])}


def test_only_showing_the_holdout_costs_a_try(any_workspace):
    workspace = any_workspace
    store(workspace, rows(**GOOD), holdout=0.7)
    assert report(workspace, split="tune").split == "tune"
    assert [each.status for each in standings(workspace, DEVELOPER, "tickets")] == [
        None,
        "undecided",
    ]
    assert (untried(workspace, DEVELOPER, "tickets"), tries(workspace)) == (["cheap"], [])

    assert report(workspace).split == "holdout"
    check_set(workspace, DEVELOPER, "tickets", "cheap")
    report(workspace, split="all")
    assert [(each.judge, each.by, each.looks) for each in tries(workspace)] == [
        ("cheap", "developer", 1)
    ]
    assert standings(workspace, DEVELOPER, "tickets")[0].status == "fit"


def test_a_version_with_only_tune_verdicts_is_reported_on_tune(workspace):
    table = rows(**GOOD)
    store(workspace, table, judges=(), holdout=0.7)
    tune = tune_ids(workspace)
    add(workspace, verdicts=[each for each in verdicts_of(table) if each.item_id in tune])
    assert (report(workspace).split, report(workspace).result().items) == ("tune", len(tune))
    assert check_set(workspace, DEVELOPER, "tickets", "cheap").status == "undecided"
    assert tries(workspace) == []


def test_changed_verdicts_take_a_new_share_of_the_risk_and_added_ones_do_not(workspace):
    table = [*rows(**GOOD), {"human": "pass", "judge": None}]
    store(workspace, table)
    report(workspace)
    store(workspace, table)
    store(workspace, rows(5, 5), start=400)
    add(workspace, verdicts=verdicts_of([*rows(**GOOD), {"judge": "pass"}]))
    report(workspace)
    assert [(each.looks, each.risk) for each in tries(workspace)] == [(2, 0.04), (1, 0)]

    add(workspace, verdicts=verdicts_of(rows(150, 150)))
    report(workspace)
    first, _, second = tries(workspace)
    assert (first.version, first.risk) == (second.version, pytest.approx(8 * second.risk))


def test_many_tries_overuse_the_holdout(workspace, cli):
    table = rows(100, 100, 0, 9)
    store(workspace, table, judges=[f"v{n}" for n in range(20)], limits={"kappa": 0.3})
    assert check_set(workspace, DEVELOPER, "tickets", "v0").status == "fit"
    report(workspace, OPERATOR, judges=[f"v{n}" for n in range(19)])
    last = answer(cli("check", "tickets", "--judge", "v19", "--json"), 3)
    assert (last["tries"], last["worn_out"]) == (20, True)
    assert "fresh round" in last["reasons"][-1]
    assert sum(each.risk for each in tries(workspace)) < 0.05
    assert "overused" in cli("holdout", "ledger", "tickets").stdout


def test_looks_make_the_gate_stricter(workspace):
    def bound(name):
        return check_set(workspace, OPERATOR, name, "cheap").limits[0].bound

    batch = rows(5, 5, 0, 1)
    for start in range(0, 100, 10):
        store(workspace, batch, start=start)
        watched = bound("tickets")
    store(workspace, batch * 10, name="once")
    assert watched > bound("once") + 0.01


@pytest.mark.parametrize(("false_passes", "inherits"), [(3, True), (90, True), (30, False)])
def test_a_vendors_change_inherits_the_risk_of_a_settled_try(workspace, false_passes, inherits):
    store(workspace, rows(150, 150, 0, false_passes))
    check_set(workspace, OPERATOR, "tickets", "cheap")
    add(workspace, verdicts=verdicts_of(rows(150, 150), served_model="m-2"))
    report(workspace, judges="cheap")
    first, second = tries(workspace)
    assert second.risk == pytest.approx(first.risk if inherits else first.risk / 8)


def test_processes_that_look_at_once_make_one_try(any_workspace):
    store(any_workspace, rows(**GOOD))

    def look(_):
        with Workspace(any_workspace.settings) as own:
            return check_set(own, DEVELOPER, "tickets", "cheap").status

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(look, range(4))) == {"fit"}
    assert len(tries(any_workspace)) == 1


def test_the_ledger_and_the_certificate_travel_with_an_export(workspace, cli, tmp_path):
    store(workspace, rows(**GOOD))
    certificate = check_set(workspace, OPERATOR, "tickets", "cheap").certificate
    assert cli("export", "tickets", tmp_path / "out").exit_code == 0
    assert cli("import", tmp_path / "out", "--set", "copy").exit_code == 0
    assert check_set(workspace, OPERATOR, "copy", "cheap").certificate == certificate
    assert read_ledger(workspace, OPERATOR, "copy").entries == tries(workspace)


def test_a_lead_retires_a_whole_round_and_its_tries_stop_counting(workspace, cli):
    table = rows(300, 300, 20, 20)
    store(workspace, [row | {"human": None} for row in table])
    drawn = draw_round(
        workspace, OPERATOR, "tickets", RoundOrder(labels=80, judge="cheap", split="holdout")
    )
    labels = [Label(key, "correct", "rater-1", table[int(key[1:])]["human"]) for key in drawn.items]
    add(workspace, labels=labels)
    assert report(workspace).disagreements == []

    with pytest.raises(ForbiddenError):
        retire_round(workspace, DEVELOPER, "tickets", drawn.round)
    with pytest.raises(NotFoundError, match="calibration/1"):
        retire_round(workspace, OPERATOR, "tickets", drawn.items[0])
    assert read_ledger(workspace, DEVELOPER, "tickets").rounds == []
    ledger = answer(cli("holdout", "retire", "tickets", "calibration/1", "--json"))
    assert [each["counts"] for each in ledger["entries"]] == [False]
    assert tune_ids(workspace) == set(drawn.items)
    assert check_set(workspace, DEVELOPER, "tickets", "cheap").tries == 0


@pytest.mark.parametrize("actor", [DEVELOPER, OPERATOR], ids=lambda actor: actor.role)
def test_no_holdout_item_is_shown_beside_its_verdict(workspace, actor):
    table = rows(60, 60, 30, 30)
    store(workspace, table, holdout=0.5)
    add(workspace, verdicts=verdicts_of(rows(60, 60), "other"))
    listings = [
        *(
            report(workspace, actor, split=split).disagreements
            for split in (None, "holdout", "all")
        ),
        list_disagreements(workspace, actor, "tickets", "cheap", limit=999).disagreements,
        compare_set(workspace, actor, "tickets", "other", "cheap").items,
    ]
    wrong = {f"i{n}" for n, row in enumerate(table) if row["human"] != row["judge"]}
    for listed in listings:
        assert {each.item_id for each in listed} == wrong & tune_ids(workspace)


def test_an_evaluation_judges_items_reach_only_a_lead_who_names_it(workspace):
    store(workspace, rows(60, 60, 30, 30), BOTH, holdout=0.5)
    add(workspace, verdicts=verdicts_of(rows(60, 60), "other"))
    told = [
        report(workspace, judges="sealed", split="tune"),
        report(workspace, OPERATOR),
        compare_set(
            workspace, DEVELOPER, "tickets", "other", "sealed", ReportRequest(split="tune")
        ),
        check_set(workspace, DEVELOPER, "tickets", "sealed"),
    ]
    assert "sealed on" not in json.dumps([each.to_dict() for each in told])
    assert told[2].items == []
    assert "sealed on" in report(workspace, OPERATOR, judges="sealed").disagreements[0].reason
    with pytest.raises(ForbiddenError):
        list_disagreements(workspace, DEVELOPER, "tickets", "SEALED@")


@pytest.mark.parametrize(
    "request_",
    [
        {"judges": "cheap", "by": "customer"},
        {"judges": "cheap", "by": "customer", "split": "all"},
        {"judges": "sealed", "by": "customer", "split": "tune"},
        {"judges": "cheap", "mix": {"customer.x": 1}},
    ],
)
def test_a_developer_gets_held_out_figures_only_by_declared_strata(workspace, request_):
    store(workspace, rows(**GOOD, customer="x"), BOTH, holdout=0.5)
    with pytest.raises(ForbiddenError, match="declared strata"):
        report(workspace, **request_)
    assert tries(workspace) == []
    assert report(workspace, OPERATOR, **request_).results
    assert report(workspace, judges="cheap", by="customer", split="tune").result(customer="x")


def test_a_tiny_stratum_does_not_give_a_verdict_away(workspace):
    store(workspace, rows(**GOOD) + rows(1, 1, 1, topic="mine"), BOTH)
    mine = {"topic": "mine"}
    assert mine in [row.stratum for row in report(workspace, OPERATOR).results]
    assert mine not in [row.stratum for row in report(workspace).results]
    check = check_set(workspace, DEVELOPER, "tickets", "sealed")
    assert mine not in [row.stratum for row in check.results]
    assert {each.value for each in check.limits if each.stratum == mine} == {None}


def test_error_counts_filter_to_their_items(workspace):
    store(workspace, rows(20, 20, 3, 5) + rows(20, 20, 2, 7, topic="b"), holdout=0)
    asked = {"stratum": {"topic": "B"}, "kind": "false_pass", "offset": 5}
    page = list_disagreements(workspace, DEVELOPER, "tickets", "cheap", **asked)
    assert (page.total, len(page.disagreements)) == (7, 2)


@pytest.mark.parametrize("operation", [report_set, check_set, standings, read_ledger, untried])
def test_a_rater_sees_none_of_this(workspace, operation):
    store(workspace, rows(**GOOD))
    with pytest.raises(ForbiddenError):
        operation(workspace, Actor("rater-1", "rater"), "tickets")


def test_an_evaluation_judges_versions_are_not_named_after_its_model(workspace):
    table = rows(**GOOD)
    store(workspace, table, judges=())
    for model in ("secret-1", "secret-2"):
        add(workspace, verdicts=verdicts_of(table, "sealed", served_model=model, version=model))
    compared = compare_set(workspace, DEVELOPER, "tickets", None, "sealed")
    assert "secret" not in json.dumps(compared.to_dict())
    assert report(workspace, judges=compared.baseline).results[0].judge == compared.baseline
    with pytest.raises(NotFoundError) as refusal:
        report(workspace, judges="sealed@other")
    assert "secret" not in str(refusal.value)
