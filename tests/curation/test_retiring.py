"""Retired items leave every figure and keep their labels, and retiring cannot make a judge fit."""

import json
from datetime import UTC, datetime, timedelta

import pytest

import judgeops
from judgeops.calibration.subjects import Subject
from judgeops.errors import InputError, NotFoundError
from judgeops.model.dates import time_of
from judgeops.model.identity import now
from judgeops.sets.opening import open_pool
from tests.support.rating import Rater, draw, stored_labels
from tests.support.simulated_traffic import add_traffic, check, told

ALL, FEW = range(900), set(range(0, 900, 50))


@pytest.fixture
def team():
    return judgeops.Client()


def described(n):
    day = datetime(2026, 1, 1) + timedelta(days=n // 10)
    return {"created": day.isoformat(), "topic": "abc"[n // 3 % 3], "system": f"v{n // 300}"}


def results(name, **options):
    report = judgeops.Client().report(name, **options).to_dict()
    return report["results"], report.get("systems")


@pytest.mark.parametrize(
    ("rule", "stays"),
    [
        ({"before": "2026-01-31", "date_field": "created"}, lambda n: n >= 300),
        ({"where": ["Topic=B"]}, lambda n: n // 3 % 3 != 1),
        ({"where": ["topic=a", "topic=b", "system=v0"]}, lambda n: n >= 300 or n // 3 % 3 == 2),
    ],
)
def test_the_figures_are_those_of_the_remaining_items(
    any_workspace, team, cli, tmp_path, rule, stays
):
    settings = {"fields": described, "strata": ["topic"], "holdout": 0.8}
    add_traffic(any_workspace, ALL, FEW, **settings)
    add_traffic(any_workspace, filter(stays, ALL), FEW, name="twin", **settings)
    whole = results("tickets", split="all")
    team.retire_items("tickets", **rule)
    for split in ("all", "tune", "holdout"):
        assert results("tickets", split=split) == results("twin", split=split)
    assert [it.items for it in team.list_sets().sets] == [sum(map(stays, ALL))] * 2
    assert [it.stratum for it in check().limits] == [it.stratum for it in check("twin").limits]
    ours, twins = (json.loads(cli("cost", name, "--json").stdout) for name in ("tickets", "twin"))
    assert [(it["stratum"], it["items"]) for it in ours["strata"]] == [
        (it["stratum"], it["items"]) for it in twins["strata"]
    ]

    assert team.export("tickets", tmp_path / "out").rows["labels"] == 900
    team.import_files(tmp_path / "out", set="copy")
    assert results("copy", split="all") == results("twin", split="all")
    offline = json.loads(cli("report", tmp_path / "out", "--json").stdout)
    assert offline["results"][0]["items"] == sum(map(stays, ALL))
    for name in ("tickets", "copy"):
        team.reinstate_items(name)
        assert results(name, split="all") == whole
    with pytest.raises(NotFoundError, match="no retired items"):
        team.reinstate_items("tickets")


def test_age_is_by_the_time_of_import_unless_a_field_is_named(workspace, team, cli):
    add_traffic(workspace, range(30))
    between = now().isoformat()
    add_traffic(workspace, range(30, 70))
    assert "Retire 0 items" in cli("retire", "tickets", "--older-than", 1, "--yes").stdout
    cli("retire", "tickets", "--before", between, "--yes")
    assert open_pool(workspace, "tickets").retired.tolist() == [n < 30 for n in range(70)]
    with pytest.raises(InputError, match="all 40 items"):
        team.retire_items("tickets", before="2999-01-01")
    team.undo_import("tickets", number=1)
    assert not open_pool(workspace, "tickets").retired.any()


def test_an_undated_item_stays_and_an_unclear_date_is_refused(workspace, team):
    days = ["2020-05-01", "", "2030-05-01"]
    add_traffic(workspace, range(6), fields=lambda n: {"day": days[n // 2], "us": "3/4/2020"})
    with pytest.raises(InputError, match="'3/4/2020', which is not a date"):
        team.retire_items("tickets", before="2025-01-01", date_field="us")
    change = team.retire_items("tickets", before="2025-01-01", date_field="day")
    assert "Retire 2 items" in change.summary
    assert "2 items without a day will stay" in told(change)


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-31T12:00:00Z",
        "2026/03/31 14:00+02:00",
        "1774958400",
        "1774958400000",
        "20260331T12",
    ],
)
def test_times_are_read_as_tools_write_them(text):
    assert time_of(text) == datetime(2026, 3, 31, 12, tzinfo=UTC)


def test_retired_items_are_neither_served_nor_drawn(any_workspace, team):
    add_traffic(any_workspace, range(90), labelled=False, fields=described)
    draw(any_workspace, 30)
    rater = Rater(any_workspace)
    early = rater.work(most=5)
    team.retire_items("tickets", where=["topic=a"])
    draw(any_workspace, 20)
    assert "a" not in {described(int(key[1:]))["topic"] for key in rater.work()}
    assert set(early) <= {label.item_id for label in stored_labels(any_workspace)}
    team.reinstate_items("tickets")
    assert {described(int(key[1:]))["topic"] for key in rater.work()} == {"a"}


MANY = set(range(0, 900, 9))


@pytest.mark.parametrize("looks", [True, False])
@pytest.mark.parametrize(
    "value",
    [lambda n: n in MANY, lambda n: n % 3 == 0, lambda n: n % 3 > 0 or n in MANY],
    ids=["error", "label", "verdict"],
)
def test_a_field_that_holds_an_answer_is_refused(workspace, team, value, looks):
    add_traffic(workspace, ALL, MANY, fields=lambda n: {"x": value(n)}, strata=["x"] * looks)
    if looks:
        check()
    with pytest.raises(InputError, match="would pick out the items"):
        team.retire_items("tickets", where=["x=true"])


def test_a_cut_off_that_takes_the_errors_sets_the_other_labels_aside(workspace, team):
    add_traffic(workspace, range(2000), range(0, 900, 6), fields=described)
    add_traffic(workspace, range(2000, 4000), labelled=False, fields=described)
    assert check().status == "unfit"
    assert "flatters" in told(
        team.retire_items("tickets", before="2026-04-01", date_field="created")
    )
    answer = check()
    assert answer.status == "undecided"
    assert "1,100 held-out items are set aside" in answer.reasons[0]
    team.reinstate_items("tickets")
    assert check().status == "unfit"

    team.retire_items("tickets", before="2026-04-01", date_field="created")
    draw(workspace, 250, split="holdout")
    Rater(workspace).work()
    assert check().status == "fit"


def test_errors_cannot_leave_one_at_a_time(workspace, team):
    wrong = set(range(0, 180, 9))
    add_traffic(workspace, range(180), wrong, fields=lambda n: {"ticket": n // 3})
    assert check().status == "unfit"
    for number in sorted(wrong):
        team.retire_items("tickets", where=[f"ticket={number // 3}"])
        assert check().status != "fit"


def test_a_certificate_goes_stale_when_its_labels_are_retired(workspace, team):
    add_traffic(workspace, ALL, FEW, fields=described)
    assert check().status == "fit"
    assert "goes stale" in told(team.retire_items("tickets", where=["system=v0"]))
    assert (check().status, check(renew=True).status) == ("stale", "fit")


def test_labels_say_nothing_of_items_that_were_retired_while_they_were_drawn(workspace, team):
    add_traffic(workspace, ALL, range(300), labelled=False, fields=described)
    team.retire_items("tickets", before="2026-01-31", date_field="created")
    draw(workspace, 100)
    Rater(workspace).work()
    team.reinstate_items("tickets")
    pool = open_pool(workspace, "tickets")
    estimates = Subject(pool, pool.version("cheap", "correct"), "holdout").estimates
    assert estimates.unsampled.tolist() == [n < 300 for n in ALL]
