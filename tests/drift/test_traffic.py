"""A moved mix, a new stratum, a new style and fresh labels, in the set and in a run."""

import json

import pytest

from judgeops.drift import check as checking
from judgeops.files.items import item_json
from judgeops.sets.opening import open_pool
from tests.support.drift import (
    FLORID,
    add,
    erring,
    label_last_round,
    label_until_it_ends,
    tickets,
    timeline,
    true_labels,
)


def test_like_traffic_is_quiet_even_from_a_sorted_file(workspace, monitored, run):
    monitored()
    add(workspace, items=sorted(tickets(range(200, 900)), key=lambda item: item.fields["topic"]))
    status, check = run("drift check")
    assert (status, check["notes"]) == (0, [])


def test_a_moved_mix_shows_the_rates_at_that_mix(workspace, monitored, receiver, run):
    monitored()
    add(workspace, items=tickets(range(200, 400), topic=lambda n: "ab"[n % 10 == 0]))
    status, check = run("drift check")
    (finding,) = check["findings"]
    assert (status, finding["kind"], finding["mix"]) == (4, "mix", {"a": 0.9, "b": 0.1})
    # Each stratum has 40 wrong answers, of which the judge passes 2 (0 and 46; 115 and 161).
    assert finding["rates"][0]["false_pass"]["value"] == pytest.approx(0.05)
    assert "topic = a went from 50% to 90%" in receiver.accepted[0]["data"]["summary"]
    assert run("check")[0] == 4
    assert label_until_it_ends(workspace, run)["stage"] == "fit"
    add(workspace, items=tickets(range(400, 700), topic=lambda n: "ab"[n % 10 == 0]))
    assert (run("drift check")[0], run("check")[0]) == (0, 0)


def test_a_new_stratum_gets_labels_and_a_decision(workspace, monitored, run):
    monitored()
    add(workspace, items=tickets(range(200, 400), topic=lambda n: "refunds"))
    status, check = run("drift check")
    assert (status, check["findings"][0]["stratum"]) == (4, {"topic": "refunds"})
    assert label_until_it_ends(workspace, run)["stage"] == "fit"
    assert {"topic": "refunds"} in [row["stratum"] for row in run("check")[1]["results"]]


def test_a_style_that_the_judge_copes_with_is_accepted_once(workspace, monitored, receiver, run):
    monitored()
    add(workspace, items=tickets(range(200, 400), style=FLORID))
    status, check = run("drift check")
    assert (status, {finding["kind"] for finding in check["findings"]}) == (4, {"style"})
    assert "are longer" in check["finding"]
    assert label_until_it_ends(workspace, run)["stage"] == "fit"
    add(workspace, items=tickets(range(400, 600), style=FLORID))
    assert run("drift check")[0] == 0
    assert receiver.types == ["incident.opened", "incident.ended"]


def test_a_style_that_fools_the_judge_is_not_hidden_by_older_labels(
    workspace, monitored, server, run
):
    monitored(size=600, labelled=600)
    honest = server.answer
    server.answer = lambda r: "pass" if "Certainly" in r.part("output") else honest(r)
    add(workspace, items=tickets(range(600, 660), style=FLORID))
    assert run("drift check")[0] == 4
    assert label_until_it_ends(workspace, run)["stage"] == "unfit"
    status, gate = run("check")
    assert status == 4
    assert "unfit on the recent traffic" in gate["reasons"][0]
    assert run("drift check")[0] == 4
    server.answer, server.model = honest, "small-2"
    add(workspace, items=tickets(range(660, 800), style=FLORID))
    assert run("drift check")[1]["incident"]["stage"] == "labelling"
    assert label_until_it_ends(workspace, run)["stage"] == "fit"
    assert run("check")[0] == 0


def test_too_few_labels_on_a_new_style_show_nothing_until_more_traffic_has_some(
    workspace, monitored, receiver, run
):
    monitored(size=600, labelled=600)
    add(workspace, items=tickets(range(600, 650), style=FLORID))
    run("drift check")
    assert label_until_it_ends(workspace, run)["stage"] == "undecided"
    assert "not shown to be fit on the recent traffic" in run("check")[1]["reasons"][0]
    add(workspace, items=tickets(range(650, 850), style=FLORID))
    assert "waits for" in run("drift check")[1]["notes"][0]
    statuses = []
    while 0 not in statuses and len(statuses) < 5:
        label_last_round(workspace)
        statuses.append(run("drift check")[0])
    assert (statuses[-1], run("check")[0]) == (0, 0)
    assert receiver.types == ["incident.opened", "incident.ended"]


def test_later_items_with_other_verdicts_raise_an_alert_and_get_labels(
    workspace, monitored, server, receiver, run
):
    monitored()
    honest = server.answer
    server.answer = lambda r: honest(r) if int(r.part("input").split()[1]) < 200 else "pass"
    add(workspace, items=tickets(range(200, 400)))
    assert run("drift check")[0] == 0
    run("judge run", "--split", "all")
    status, check = run("drift check")
    assert (status, [finding["kind"] for finding in check["findings"]]) == (4, ["verdict_shift"])
    assert "200 items that came without labels" in receiver.accepted[0]["data"]["summary"]
    assert (run("drift check")[1]["findings"], run("check")[0]) == ([], 4)
    assert label_until_it_ends(workspace, run)["stage"] == "unfit"
    assert receiver.types == ["incident.opened", "incident.ended"]


def test_later_items_with_like_verdicts_are_quiet(workspace, monitored, run):
    monitored()
    add(workspace, items=tickets(range(200, 400)))
    run("judge run", "--split", "all")
    assert run("drift check")[0] == 0


def test_a_top_up_is_drawn_when_due_and_can_contradict_the_certificate(
    workspace, monitored, server, receiver, run, days_pass
):
    monitored("--top-up", 40)
    known = erring(23)
    server.answer = lambda r: known(r) if int(r.part("input").split()[1]) < 200 else "pass"
    add(workspace, items=tickets(range(200, 400)))
    assert run("drift check")[0] == 0
    assert not open_pool(workspace, "tickets").rounds
    days_pass(31)
    assert "waits for 40 labels" in run("drift check")[1]["notes"][0]
    assert label_last_round(workspace).min() >= 200
    status, check = run("drift check")
    assert (status, check["findings"][0]["kind"]) == (4, "top_up")
    assert receiver.accepted[-1]["data"]["outcome"] == "unfit"
    assert run("check")[0] != 0


def test_fresh_labels_that_agree_are_quiet(workspace, monitored, run):
    monitored(size=300)
    add(workspace, labels=true_labels(f"i{n}" for n in range(200, 300)))
    assert run("drift check")[0] == 0


def test_a_check_divides_each_triggers_level_among_its_tests(workspace, monitored, run):
    """The mix has one field. The style has one stratum in common, and a test over all items."""
    monitored()
    add(workspace, items=tickets(range(200, 400), topic=lambda n: "a", style=FLORID))
    check, daily = run("drift check")[1], 0.05 / 2 / 366
    levels = {finding["kind"]: finding["level"] for finding in check["findings"]}
    assert levels == pytest.approx({"mix": 0.05 * daily, "style": 0.05 * daily / 2})
    assert check["canary"]["level"] == pytest.approx(0.6 * daily)


def test_an_expiring_certificate_sends_one_reminder_and_nothing_else(
    workspace, monitored, receiver, run, monkeypatch
):
    monitored("--top-up", 0)
    monkeypatch.setattr(checking, "REMINDER", 7 * checking.REMINDER)  # longer than a certificate
    assert [run("drift check")[0] for _ in range(2)] == [0, 0]
    assert receiver.types == ["certificate.expiring"]
    assert not timeline(workspace).incidents
    assert run("check")[0] == 0


@pytest.mark.parametrize(
    ("shape", "status", "words"),
    [
        ({}, 0, None),
        ({"style": FLORID}, 4, "changed style"),
        ({"topic": lambda n: "A "}, 4, "topic = a went from 50% to 100%"),
        ({"topic": lambda n: "abc"[n % 3]}, 4, "topic = c is new"),
    ],
)
def test_a_run_is_checked_before_anyone_pays_to_grade_it(
    workspace, monitored, server, run, tmp_path, shape, status, words
):
    monitored()
    outputs, calls = tmp_path / "outputs.jsonl", len(server.requests)
    lines = (json.dumps(item_json(item)) for item in tickets(range(1000, 1150), **shape))
    outputs.write_text("\n".join(lines))
    exit_code, check = run("check", "--run", outputs)
    assert exit_code == status
    assert words is None or words in " ".join(check["reasons"])
    assert len(server.requests) == calls
    assert not timeline(workspace).incidents


def test_a_change_of_style_in_one_stratum_is_labelled_and_judged_there(
    workspace, monitored, server, run
):
    monitored()
    honest = server.answer
    server.answer = lambda r: "pass" if "Certainly" in r.part("output") else honest(r)
    recent = [*tickets(range(200, 400, 2)), *tickets(range(201, 400, 2), style=FLORID)]
    add(workspace, items=recent)
    assert [each["stratum"] for each in run("drift check")[1]["findings"]] == [{"topic": "b"}]
    assert all(label_last_round(workspace) >= 300)
    assert run("drift check")[1]["incident"]["stage"] == "unfit"


def test_an_accepted_mix_does_not_hide_a_later_style(workspace, monitored, run):
    monitored()
    add(workspace, items=tickets(range(200, 400), topic=lambda n: "a"))
    run("drift check")
    assert label_until_it_ends(workspace, run)["stage"] == "fit"
    florid = tickets(range(500, 540), topic=lambda n: "b", style=FLORID)
    add(workspace, items=[*tickets(range(600, 1000), topic=lambda n: "a"), *florid])
    assert [(each["kind"], each["stratum"]) for each in run("drift check")[1]["findings"]] == [
        ("style", {"topic": "b"})
    ]


def test_a_second_change_of_style_is_caught_too(workspace, monitored, run):
    monitored()
    add(workspace, items=tickets(range(200, 400), style=FLORID))
    run("drift check")
    add(workspace, labels=true_labels(f"i{n}" for n in range(200, 400)))
    status, check = run("drift check")
    assert (status, check["status"], check["incident"]["stage"]) == (0, "clear", "fit")
    add(workspace, items=tickets(range(400, 600), style="```json\n[{!r}]\n```"))
    assert {each["kind"] for each in run("drift check")[1]["findings"]} == {"style"}
