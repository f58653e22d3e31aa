import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from judgeops.access import OPERATOR, Actor
from judgeops.campaigns.drawing import draw_round, forecast_round
from judgeops.campaigns.progress import campaign_progress
from judgeops.campaigns.rounds import NothingToDrawError, RoundOrder, set_closed
from judgeops.errors import ForbiddenError
from judgeops.model.overlap import Overlap
from judgeops.model.records import Label
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from tests.support.rating import Rater, add_labels, draw, unlabelled
from tests.support.sets import contents
from tests.support.web import serving, token


def progress(workspace, name="calibration"):
    return campaign_progress(workspace, OPERATOR, "tickets").named(name)


def test_sample_prints_only_the_items_on_standard_output(workspace, cli):
    unlabelled(workspace)
    first = cli("sample", "tickets", "--judge", "cheap", "--labels", 20)
    second = cli("sample", "tickets", "--judge", "cheap", "--labels", 20, "--json")
    assert list(json.loads(first.stdout)) == ["items"]
    assert "Round 1 drew 20 items" in first.stderr
    assert second.stderr == ""
    assert len({*json.loads(first.stdout)["items"], *json.loads(second.stdout)["items"]}) == 40


def test_sample_draws_on_the_server_that_the_settings_name(workspace, cli, monkeypatch, tmp_path):
    unlabelled(workspace)
    with serving(workspace) as url:
        monkeypatch.setenv("JUDGEOPS_HOME", str(tmp_path / "elsewhere"))
        monkeypatch.setenv("JUDGEOPS_URL", url)
        monkeypatch.setenv("JUDGEOPS_TOKEN", token(workspace, "lead"))
        assert "would draw 5" in cli("sample", "tickets", "--labels", 5, "--dry-run").stdout
        drawn = json.loads(cli("sample", "tickets", "--labels", 5).stdout)
    assert Rater(workspace).work() == drawn["items"]


def test_a_dry_run_forecasts_and_records_nothing(workspace, cli):
    unlabelled(workspace, 400)

    def width(labels):
        result = cli(
            "sample", "tickets", "--judge", "cheap", "--labels", labels, "--dry-run", "--json"
        )
        forecast = json.loads(result.stdout)
        assert (forecast["items"], forecast["ratings"]) == ([], labels * 1.2)
        return forecast["forecast"][0]["widths"]["false_pass"]

    assert width(200) < 0.7 * width(50)
    assert "minutes of work" in cli("sample", "tickets", "--labels", 50, "--dry-run").stdout
    assert not open_pool(workspace, "tickets").rounds


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--judge", "cheep"], "no judge 'cheep'"),
        (["--overlap", 20], "overlap"),
        (["--overlap", "nan"], "overlap"),
        (["--raters", 0], "raters"),
        (["--criterion", "tone"], "no criterion 'tone'"),
        (["--seed", -1], "seed"),
    ],
)
def test_bad_options_are_named(workspace, cli, options, message):
    unlabelled(workspace)
    result = cli("sample", "tickets", "--labels", 5, *options)
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_draw_needs_no_judge_and_takes_in_items_that_join_later(workspace):
    made = contents(10, judges={})
    made.labels = made.verdicts = []
    import_contents(workspace, OPERATOR, made)
    assert len(draw(workspace, 50, judge="not-run-yet")) == 10
    with pytest.raises(NothingToDrawError):
        draw(workspace, 1)
    unlabelled(workspace, 5, start=10)
    assert set(draw(workspace, 50)) == {f"i{n}" for n in range(10, 15)}


def test_a_top_up_draws_only_fresh_items_or_one_stratum(workspace):
    unlabelled(workspace, 100)
    assert all(int(item[1:]) >= 80 for item in draw(workspace, 10, judge="cheap", since=80))
    in_one_stratum = draw(workspace, 10, judge="cheap", strata=[{"topic": "b"}])
    assert {int(item[1:]) % 5 for item in in_one_stratum} == {0}


@pytest.mark.parametrize("options", [{"aim": "decision", "judge": "cheap"}, {"judge": "sealed"}])
def test_the_gate_and_an_evaluation_judge_draw_from_the_holdout(workspace, options):
    unlabelled(workspace)
    items = draw(workspace, 30, **options)
    pool = open_pool(workspace, "tickets")
    assert pool.holdout[list(pool.positions(items).values())].all()


def test_concurrent_draws_share_no_item_and_a_key_draws_once(any_workspace):
    unlabelled(any_workspace)
    with ThreadPoolExecutor(6) as threads:
        rounds = list(threads.map(lambda key: draw(any_workspace, 10, key=key), "abcabc"))
    assert rounds[:3] == rounds[3:]
    assert len({item for items in rounds for item in items}) == 30
    assert [each.number for each in progress(any_workspace).rounds] == [1, 2, 3]


def test_only_a_lead_plans_draws_or_follows_rounds(workspace):
    unlabelled(workspace)
    developer, order = Actor("developer", "developer"), RoundOrder(labels=5)
    for operation, rest in (
        (draw_round, [order]),
        (forecast_round, [order]),
        (campaign_progress, []),
        (set_closed, ["calibration"]),
    ):
        with pytest.raises(ForbiddenError):
            operation(workspace, developer, "tickets", *rest)


@pytest.mark.parametrize(
    ("share", "doubled"), [(0, 0), (0.2, 20), (0.07, 7), (0.333, 34), (1, 100)]
)
def test_the_overlap_is_the_stated_share(share, doubled):
    overlap = Overlap(overlap=share)
    assert Counter(map(overlap.raters_at, range(100)))[2] == doubled
    assert overlap.ratings(100) == 100 + doubled


def test_imported_labels_count_toward_their_round(any_workspace):
    unlabelled(any_workspace)
    items = draw(any_workspace, 10, judge="cheap")
    rater = Rater(any_workspace)
    assert rater.work(most=2) == items[:2]
    add_labels(any_workspace, [Label(item, "correct", "sheet", "pass") for item in items[2:7]])
    campaign = progress(any_workspace)
    assert (campaign.items, campaign.labelled, campaign.ratings_left) == (10, 7, 3)
    in_b = [item for item in items[:7] if int(item[1:]) % 5 == 0]
    assert {row.stratum["topic"]: row.labelled for row in campaign.strata}["b"] == len(in_b)
    assert rater.work() == items[7:]


def test_a_closed_campaign_serves_nothing_and_frees_its_items(workspace):
    unlabelled(workspace, 10)
    items = draw(workspace, 10)
    rater = Rater(workspace)
    rater.work(most=3)
    on_screen = rater.take()
    set_closed(workspace, OPERATOR, "tickets", "calibration")
    assert rater.take() is None
    rater.answer(on_screen, 0)
    assert (progress(workspace).closed, progress(workspace).labelled) == (True, 4)
    set_closed(workspace, OPERATOR, "tickets", "calibration", closed=False)
    assert rater.work(most=1) == items[4:5]
    set_closed(workspace, OPERATOR, "tickets", "calibration")
    again = draw(workspace, 10, campaign="second")
    assert (set(again), rater.work()) == (set(items[5:]), again)


def test_an_export_resumes_as_a_campaign(workspace, cli, tmp_path):
    unlabelled(workspace)
    items = draw(workspace, 10, raters=2)
    Rater(workspace).work(most=4)
    assert cli("export", "tickets", tmp_path / "out").exit_code == 0
    set_closed(workspace, OPERATOR, "tickets", "calibration")
    assert cli("import", tmp_path / "out", "--set", "copy").exit_code == 0
    assert Rater(workspace).work() == items[4:]
    assert Rater(workspace, "rater-2").work() == items


def test_status_shows_progress_and_what_the_campaign_saved(workspace, cli):
    unlabelled(workspace, 300)
    assert "judgeops sample" in cli("campaign", "status", "tickets").stdout
    draw(workspace, 60, judge="cheap", overlap=0.2)
    Rater(workspace).work(seconds=30)
    shown = cli("campaign", "status", "tickets").stdout
    assert "60 of 60 items labelled, with about 6 minutes of work left" in shown
    assert "a uniform sample would need about" in shown
    assert cli("campaign", "close", "tickets", "other").exit_code == 2
