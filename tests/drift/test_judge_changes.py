"""A changed judge, from `drift check` alone: no server or worker runs here."""

import json
import re
from itertools import count

import pytest
from sqlalchemy.exc import IntegrityError
from sqlmodel import select

from judgeops.access import OPERATOR
from judgeops.files.items import item_json
from judgeops.sets.importing import edit_definition
from judgeops.sets.opening import open_pool
from judgeops.store.tables.drift import IncidentRow, MonitorRow
from tests.support.drift import add, erring, store_tickets, tickets, timeline, true_labels
from tests.support.judge_server import Raw, Say
from tests.support.judged_sets import PAIRWISE, honest, store_set


def kinds(check):
    return [finding["kind"] for finding in check["findings"]]


def test_a_check_without_a_baseline_says_how_to_take_one(workspace, server, cli):
    store_tickets(workspace, 20, 20)
    done = cli("drift", "check", "tickets", "--judge", "cheap")
    assert done.exit_code == 2
    assert "judgeops drift baseline tickets --judge cheap" in done.stderr
    assert not server.requests


def test_an_unchanged_judge_is_clear_and_its_canary_adds_no_verdict(
    workspace, monitored, server, receiver, run
):
    monitored()
    assert len(server.requests) == 200 + 3 * 60
    status, check = run("drift check")
    assert (status, check["status"], check["canary"]["changed"]) == (0, "clear", 0)
    assert len(server.requests) == 200 + 4 * 60
    pool = open_pool(workspace, "tickets")
    assert [len(pool.verdicts(version).rows) for version in pool.versions] == [200]
    assert run("check")[0] == 0
    assert not receiver.requests


def test_a_silent_change_becomes_a_new_certified_version(
    any_workspace, monitored, server, receiver, run
):
    monitored(into=any_workspace)
    old = run("check")[1]["certificate"]["versions"]["correct"]
    server.answer = erring(23, 1)
    status, check = run("drift check")
    assert (status, kinds(check), check["incident"]["stage"]) == (4, ["behaviour"], "fit")
    paired = check["incident"]["outcome"]["comparison"]["results"]
    assert [(row["stratum"], row["fixed"], row["broken"]) for row in paired] == [
        ({}, 9, 9),
        ({"topic": "a"}, 5, 4),
        ({"topic": "b"}, 4, 5),
    ]
    status, gate = run("check")
    assert status == 0
    assert gate["certificate"]["versions"]["correct"] != old
    assert run("drift check")[1]["status"] == "clear"
    assert receiver.types == ["incident.opened", "incident.ended"]
    opened = receiver.accepted[0]["data"]
    assert "canary verdicts" in opened["summary"]
    assert "where topic = " in opened["summary"]
    assert opened["link"] == "http://127.0.0.1:8000/sets/tickets/drift/cheap"
    assert not open_pool(any_workspace, "tickets").rounds


def test_an_unfit_upgrade_is_called_unfit(monitored, server, receiver, run):
    monitored()
    server.answer = lambda request: "pass"
    status, check = run("drift check")
    assert (status, check["incident"]["stage"]) == (4, "unfit")
    assert receiver.accepted[-1]["data"]["outcome"] == "unfit"
    assert run("check")[0] == 1
    assert "no certificate" in run("drift check")[1]["notes"][0]


def test_an_undecided_upgrade_asks_for_labels_and_is_decided_on_them(
    workspace, monitored, server, receiver, run
):
    monitored(size=800, labelled=150)
    server.answer = erring(7, 1)
    assert run("drift check")[1]["incident"]["stage"] == "labelling"
    assert run("check")[1]["status"] == "stale"
    assert run("drift check")[0] == 4
    assert len(open_pool(workspace, "tickets").rounds) == 1
    for _ in range(5):
        pool = open_pool(workspace, "tickets")
        add(workspace, labels=true_labels(item.id for item in pool.items(pool.rounds[-1].drawn)))
        if run("drift check")[1]["incident"]["ended"]:
            break
    assert run("check")[0] == 0
    assert receiver.types == ["incident.opened", "incident.ended"]


def test_another_served_model_is_a_change_and_a_fingerprint_is_not(monitored, server, run):
    monitored()
    server.fingerprint = "fp_2"
    assert run("drift check")[0] == 0
    server.model = "small-2027"
    status, check = run("drift check")
    assert (status, kinds(check), check["incident"]["stage"]) == (4, ["served_model"], "fit")
    assert run("drift check")[0] == 0
    server.model = None
    assert run("drift check")[1]["incident"]["stage"] == "fit"
    assert run("drift check")[0] == 0


def naming_a_fallback(answer, every):
    """`answer`, with each `every`th reply from another model."""
    replies = count(1)
    return lambda r: Say(answer(r), model="fallback" if next(replies) % every == 0 else None)


def test_one_reply_from_a_fallback_model_is_no_change(monitored, server, receiver, run):
    monitored()
    honest = server.answer
    server.answer = naming_a_fallback(honest, 60)
    assert run("drift check")[0] == 0
    fallback = naming_a_fallback(honest, 5)
    server.answer, server.requests = (
        lambda r: fallback(r) if len(server.requests) < 9 else Raw(503),
        [],
    )
    status, check = run("drift check")
    assert (status, check["findings"], receiver.types) == (3, [], [])


def test_a_fallback_that_the_baseline_saw_is_a_change_once_it_takes_over(monitored, server, run):
    monitored()
    honest = server.answer
    server.answer = naming_a_fallback(honest, 60)
    assert run("drift baseline")[1]["status"] == "baseline"
    server.answer = naming_a_fallback(honest, 8)
    assert run("drift check")[0] == 0
    server.answer = naming_a_fallback(honest, 1)
    assert kinds(run("drift check")[1]) == ["served_model"]


def test_a_new_fingerprint_in_a_run_brings_the_check_forward(workspace, monitored, server, run):
    monitored()
    scheduled = timeline(workspace).due
    run("judge run", "--repeats", 2, "--max-calls", 5)
    assert timeline(workspace).due == scheduled
    server.fingerprint = "fp_2"
    run("judge run", "--repeats", 2, "--max-calls", 5)
    assert timeline(workspace).due < scheduled


def test_an_edited_configuration_is_recalibrated(workspace, monitored, run):
    monitored()

    def edit(stated):
        judge = stated.judges["cheap"].model_copy(update={"parameters": {"temperature": 0.5}})
        return stated.model_copy(update={"judges": {"cheap": judge}})

    edit_definition(workspace, OPERATOR, "tickets", edit)
    status, check = run("drift check")
    assert (status, kinds(check), check["incident"]["stage"]) == (4, ["configuration"], "fit")
    assert "parameters" in check["finding"]
    assert (run("drift check")[0], run("check")[0]) == (0, 0)


def test_an_endpoint_that_points_elsewhere_is_recalibrated(home, monitored, server, run):
    monitored()
    config = home / "config.toml"
    config.write_text(config.read_text().replace(server.url, f"{server.url}/other"))
    status, check = run("drift check")
    assert (status, kinds(check), check["incident"]["stage"]) == (4, ["configuration"], "fit")
    assert "endpoint" in check["finding"]
    assert (run("drift check")[0], run("check")[0]) == (0, 0)


def test_a_fallback_that_answers_last_in_a_run_is_no_change(workspace, monitored, server, run):
    monitored()
    add(workspace, items=tickets(range(200, 260)))
    honest = server.answer
    server.answer = naming_a_fallback(honest, 60)
    run("judge run", "--split", "all", "--concurrency", 1)
    server.answer = honest
    assert (run("drift check")[0], run("check")[0]) == (0, 0)


def test_a_return_to_earlier_settings_does_not_revive_their_verdicts(
    workspace, monitored, server, run
):
    def use(**parameters):
        def edit(stated):
            judge = stated.judges["cheap"].model_copy(update={"parameters": parameters})
            return stated.model_copy(update={"judges": {"cheap": judge}})

        edit_definition(workspace, OPERATOR, "tickets", edit)
        return run("drift check")[1]["incident"]["stage"]

    monitored()
    assert use(temperature=0.5) == "fit"
    server.answer = lambda request: "pass"
    assert (use(), run("check")[0]) == ("unfit", 1)


def test_a_criterion_that_joins_later_is_named_until_the_canary_has_it(workspace, monitored, run):
    def edit(stated):
        criteria = {**stated.criteria, "sound": stated.criteria["correct"]}
        return stated.model_copy(update={"criteria": criteria})

    monitored()
    edit_definition(workspace, OPERATOR, "tickets", edit)
    run("judge run", "--split", "all")
    assert "no question on 'sound'" in run("drift check")[1]["notes"][0]
    run("drift baseline")
    assert "no question" not in " ".join(run("drift check")[1]["notes"])


def test_a_rise_in_unresolved_verdicts_is_a_change(monitored, server, run):
    monitored()
    before = server.answer
    server.answer = lambda r: Say(text="Hmm.") if r.part("input")[-1] in "0123" else before(r)
    status, check = run("drift check")
    assert status == 4
    assert kinds(check) == ["unresolved"]
    assert run("check")[0] != 0


def test_a_judge_that_was_unreadable_is_recalibrated_once_mended(
    workspace, monitored, server, receiver, run
):
    monitored()
    before, server.answer = server.answer, lambda request: Say(text="Hmm.")
    status, check = run("drift check")
    assert (status, kinds(check), run("check")[0]) == (4, ["unresolved"], 4)
    assert "no readable verdict" in check["cause"]
    server.answer = before
    assert (run("drift check")[1]["incident"]["stage"], run("check")[0]) == ("fit", 0)
    assert (timeline(workspace).status, receiver.types[1:]) == ("watching", ["incident.ended"])


def test_a_regrade_that_stops_without_verdicts_asks_for_them_again(monitored, server, run):
    monitored()
    upgraded, server.requests = erring(23, 1), []
    server.answer = lambda r: upgraded(r) if len(server.requests) <= 240 else Say(text="Hmm.")
    assert "Regrading stopped" in run("drift check")[1]["cause"]
    server.answer = upgraded
    assert run("drift check")[1]["incident"]["stage"] == "fit"
    assert {row["unresolved"] for row in run("check")[1]["results"]} == {0}


def test_no_version_is_certified_without_its_baseline(monitored, server, run):
    monitored()
    upgraded, server.requests = erring(23, 1), []
    server.answer = lambda request: upgraded(request) if len(server.requests) < 150 else Raw(503)
    assert (run("drift check")[1]["incident"]["stage"], run("check")[0]) == ("recalibrating", 4)
    server.answer = upgraded
    assert run("drift check")[1]["incident"]["stage"] == "fit"
    assert run("drift check")[1]["canary"]["answered"] == 60


@pytest.mark.parametrize("reply", [Raw(503), Raw(None), Raw(401)])
def test_an_outage_is_neither_drift_nor_all_clear(monitored, server, receiver, run, reply):
    monitored()
    before, server.answer = server.answer, lambda request: reply
    for alerts in ([], ["monitor.outage"], ["monitor.outage"]):
        status, check = run("drift check")
        assert (status, check["status"], check["incident"]) == (3, "outage", None)
        assert receiver.types == alerts
    assert "outage" in " ".join(run("check")[1]["notes"])
    server.answer = before
    assert run("drift check")[0] == 0


def test_a_partial_outage_is_not_a_rise_in_unresolved(monitored, server, run):
    monitored()
    before = server.answer
    server.answer = lambda r: Raw(503) if r.part("input")[-1] in "012" else before(r)
    status, check = run("drift check")
    assert (status, check["findings"]) == (3, [])


def test_a_baseline_cut_short_is_taken_by_the_next_check(workspace, server, run):
    store_tickets(workspace, 40, 40)
    before, server.answer = server.answer, lambda request: Raw(503)
    assert run("drift baseline")[0] == 3
    server.answer = before
    assert [run("drift check")[1]["status"] for _ in range(2)] == ["baseline", "clear"]


def test_regrading_keeps_to_the_cap_and_goes_on_at_the_next_check(monitored, server, receiver, run):
    monitored("--max-calls", 120)
    server.answer, server.requests = erring(23, 1), []
    assert "cap" in run("drift check")[1]["incident"]["next_step"]
    assert len(server.requests) == 60 + 3 * 60 + 120
    assert run("check")[0] == 4
    assert run("drift check")[1]["incident"]["stage"] == "fit"
    assert len(server.requests) == 2 * 60 + 3 * 60 + 200
    assert receiver.types == ["incident.opened", "incident.ended"]


def test_a_pool_beyond_the_cap_is_recalibrated_on_its_labelled_items(monitored, server, run):
    monitored("--max-calls", 250, size=500)
    server.answer, server.requests = erring(23, 1), []
    assert run("drift check")[1]["incident"]["stage"] == "fit"
    assert len(server.requests) == 60 + 200 + 3 * 60


def test_a_new_baseline_does_not_hide_a_change(monitored, server, run):
    monitored()
    assert run("drift baseline")[1]["status"] == "baseline"
    server.answer = lambda request: "pass"
    assert run("drift baseline")[0] == 4
    assert run("check")[0] == 1


def test_the_database_allows_one_open_incident(any_workspace, monitored):
    monitored(into=any_workspace)
    with any_workspace.db.read() as session:
        monitor = session.exec(select(MonitorRow)).one()
    blank = {"stage": "labelling", "summary": "", "next_step": "", "findings": [], "plan": {}}
    with pytest.raises(IntegrityError), any_workspace.db.write() as session:
        session.add_all(IncidentRow(monitor_id=monitor.id, **blank) for _ in range(2))


def test_an_outage_in_mid_regrade_holds_the_incident_open(monitored, server, receiver, run):
    monitored()
    upgraded, server.requests = erring(23, 1), []
    server.answer = lambda request: upgraded(request) if len(server.requests) < 330 else Raw(503)
    status, check = run("drift check")
    assert (status, check["incident"]["stage"], run("check")[0]) == (4, "recalibrating", 4)
    server.answer = upgraded
    assert run("drift check")[1]["incident"]["stage"] == "fit"
    assert {row["unresolved"] for row in run("check")[1]["results"]} == {0}
    assert receiver.types == ["incident.opened", "incident.ended"]


def test_pairs_and_several_criteria_share_the_calls_of_one_check(workspace, server, run):
    criteria = PAIRWISE | {"clearer": {"question": "Which is clearer?", "scale": "pairwise"}}
    store_set(workspace, 60, pairs=True, criteria=criteria, holdout=0.7)
    server.answer = honest
    run("judge run", "--split", "all")
    run("drift baseline", "--canary", 50)
    assert run("drift check")[1]["canary"]["calls"] == 50
    server.answer = lambda request: "a"
    status, check = run("drift check")
    assert (status, check["canary"]["changed"]) == (4, 25)
    assert run("check")[0] != 0


def test_runs_graded_before_and_after_name_different_judges(monitored, server, run, cli, tmp_path):
    monitored()
    outputs = tmp_path / "outputs.jsonl"
    rows = (item_json(item) | {"task": item.id, "trial": 1} for item in tickets(range(500, 520)))
    outputs.write_text("\n".join(map(json.dumps, rows)))
    before, after = tmp_path / "before.csv", tmp_path / "after.csv"
    grade = ("grade", outputs, "--set", "tickets", "--judge", "cheap", "--out")
    assert cli(*grade, before).exit_code == 0
    server.answer = erring(23, 1)
    run("drift check")
    assert cli(*grade, after).exit_code == 0
    assert re.search("different judge|judge versions", cli("compare", before, after).output)


def test_a_judge_that_breaks_in_mid_regrade_is_reported_and_not_certified(
    monitored, server, receiver, run
):
    monitored("--max-calls", 195)
    server.answer = erring(23, 1)
    assert "cap" in run("drift check")[1]["incident"]["next_step"]
    server.answer = lambda request: "pass"
    assert kinds(run("drift check")[1]) == ["behaviour"]
    assert (run("drift check")[1]["incident"]["stage"], run("check")[0]) == ("unfit", 1)
    assert receiver.types == ["incident.opened", "incident.updated", "incident.ended"]
