"""A round that is aimed at the decision stops once the gate no longer needs its items."""

import time

import numpy as np
import pytest

from judgeops.access import OPERATOR
from judgeops.campaigns.progress import campaign_progress
from judgeops.holdout.certificates import current_certificate
from judgeops.holdout.check import check_set
from judgeops.holdout.ledger import read_ledger
from judgeops.jobs import open_rounds
from judgeops.jobs.due import due_jobs, perform
from judgeops.sets.importing import edit_definition
from judgeops.sets.opening import open_pool
from tests.support.rating import Rater, draw, id_of, stored_labels
from tests.support.simulated_judges import SimulatedSet
from tests.support.web import client, spawn_server


def check(workspace, **options):
    return check_set(workspace, OPERATOR, "tickets", "cheap", **options)


def start(workspace, errors, labels=300, *, tried=True, **options):
    world = SimulatedSet(workspace, errors).add(1500, labelled=4)
    if tried:
        assert check(workspace).status == "undecided"
    return world, draw(workspace, labels, **{"judge": "cheap", "aim": "decision"} | options)


def last_round(workspace):
    return campaign_progress(workspace, OPERATOR, "tickets").campaigns[0].rounds[-1]


def work_with_worker(workspace, world, rater):
    done = []
    while batch := rater.work(world.answer, most=10):
        done += batch
        for job in due_jobs(workspace):
            perform(workspace, job)
    return done


@pytest.fixture
def no_rest(monkeypatch):
    monkeypatch.setattr(open_rounds, "_REST", 0)


@pytest.mark.parametrize(("error", "answer"), [(0.0, "fit"), (0.4, "unfit")])
def test_the_worker_stops_a_decided_round(any_workspace, no_rest, error, answer):
    workspace = any_workspace
    world, drawn = start(workspace, {"a": error})
    rater = Rater(workspace)
    done = work_with_worker(workspace, world, rater)
    assert len(done) < 150 and done == drawn[: len(done)]
    progress = last_round(workspace)
    assert (progress.stopped, progress.unserved) == (answer, 300 - len(done))
    assert (progress.items, progress.ratings_left) == (len(done), 0)
    assert rater.send(want=1).stopped_early and not due_jobs(workspace)
    page = client(workspace, "lead").get("/sets/tickets/campaigns").text
    assert f"stopped when the gate found cheap {answer}" in page
    assert current_certificate(workspace, "tickets", "cheap") is None
    assert check(workspace).status == answer
    assert len(read_ledger(workspace, OPERATOR, "tickets").entries) == 1


def test_the_worker_spends_no_try_and_rests_while_nothing_changes(workspace, no_rest):
    world, _ = start(workspace, {"a": 0.0}, 120, tried=False)
    Rater(workspace).work(world.answer, most=110)
    (job,) = due_jobs(workspace)
    perform(workspace, job)
    assert read_ledger(workspace, OPERATOR, "tickets").entries == []
    assert last_round(workspace).stopped is None and not due_jobs(workspace)


def test_a_check_stops_it_and_no_label_or_second_rating_is_lost(workspace):
    world, drawn = start(workspace, {"a": 0.0}, overlap=0.2)
    first, second = Rater(workspace), Rater(workspace, "rater-2")
    first.work(world.answer, most=120)
    on_screen = first.take()
    assert check(workspace).status == "fit"
    assert first.take() is None
    first.answer(on_screen, world.answer(on_screen))
    assert id_of(on_screen) in {label.item_id for label in stored_labels(workspace)}
    check(workspace)

    disputed = second.take()
    second.answer(disputed, 1 - world.answer(disputed))
    assert [id_of(disputed), *second.work(world.answer)] == drawn[:121:5]
    assert Rater(workspace, "rater-3").work(world.answer) == [id_of(disputed)]


@pytest.mark.parametrize(
    ("options", "scope"),
    [({"aim": "strata"}, "strata"), ({}, "overall"), ({"judge": "dear"}, "strata")],
)
def test_a_round_for_another_purpose_goes_on(workspace, cli, options, scope):
    world = SimulatedSet(workspace, {"a": 0.0}, judges={"cheap": {}, "dear": {}}).add(
        400, labelled=150
    )
    draw(workspace, 20, **{"judge": "cheap", "aim": "decision"} | options)
    assert check(workspace, scope=scope).status == "fit"
    assert len(Rater(workspace).work(world.answer)) == 20


def test_a_settled_stratum_stops_by_whole_cells(workspace):
    world, _ = start(workspace, {"easy": 0.0, "hard": 0.17}, 700)
    rater = Rater(workspace)
    while {"topic": "easy"} not in (found := check(workspace)).shown or {} not in found.shown:
        assert rater.work(world.answer, most=50)
    assert found.status == "undecided" and last_round(workspace).stopped == "shown"
    pool = open_pool(workspace, "tickets")
    (round_,) = pool.rounds
    waiting = pool.waiting(round_)
    assert {world.topics[at] for at in round_.unserved} == {"easy"}
    assert not np.isin(round_.cells[waiting], round_.cells[round_.unserved]).any()
    assert f"Label the {len(waiting)} items" in found.next_step
    assert {world.topics[int(key[1:])] for key in rater.work(world.answer, most=20)} == {"hard"}


def test_a_round_resumes_if_the_gate_reopens_and_else_its_items_can_be_drawn_again(
    workspace, cli, tmp_path
):
    def limit(false_pass):
        def edit(definition):
            limits = definition.limits.model_copy(update={"false_pass": false_pass})
            return definition.model_copy(update={"limits": limits})

        edit_definition(workspace, OPERATOR, "tickets", edit)

    world, drawn = start(workspace, {"a": 0.0})
    rater = Rater(workspace)
    rater.work(world.answer, most=100)
    assert check(workspace).status == "fit" and rater.take() is None
    cli("export", "tickets", tmp_path / "out")
    cli("import", tmp_path / "out", "--set", "copy")
    assert campaign_progress(workspace, OPERATOR, "copy").campaigns[0].rounds[0].unserved == 200

    limit(0.01)
    assert "Label the 200 items" in check(workspace).next_step
    assert rater.work(world.answer, most=5) == drawn[100:105]
    limit(0.2)
    assert check(workspace).status == "fit"
    again = draw(workspace, 1500, judge="cheap")
    assert len(again) == 1500 - 4 - 105 and set(drawn[105:]) < set(again)
    rater.work(world.answer, most=50)
    assert check(workspace) and len(open_pool(workspace, "tickets").rounds[0].unserved) == 195


def test_a_plain_server_stops_the_round(workspace, spawn):
    world, _ = start(workspace, {"a": 0.0})
    Rater(workspace).work(world.answer, most=100)
    spawn_server(spawn)
    deadline = time.monotonic() + 300
    while not last_round(workspace).stopped and time.monotonic() < deadline:
        time.sleep(0.3)
    assert last_round(workspace).stopped == "fit"
