"""Outputs that a judge refers to people wait for raters, whose labels complete the run."""

import csv
import io
import json

import pytest

from judgeops import Client
from judgeops.access import OPERATOR, Actor
from judgeops.backup import back_up, restore
from judgeops.drift.check import check_drift
from judgeops.drift.monitors import take_baseline
from judgeops.errors import ConflictError, ForbiddenError
from judgeops.files.folder.reading import read_folder
from judgeops.files.items import read_items
from judgeops.holdout.exporting import export_folder
from judgeops.holdout.report import report_set
from judgeops.judges.editing import save_judge
from judgeops.judges.grading.grade import GradeRequest, grade
from judgeops.judges.grading.referred_runs import close_referral, finished_run, list_referrals
from judgeops.judges.run import run_judge
from judgeops.labelling.adjudication import Ruling, docket, rule
from judgeops.labelling.consent import withdraw
from judgeops.labelling.exchange import earlier_items
from judgeops.labelling.quality import label_quality
from judgeops.model.records import Label
from judgeops.probes.probe import probe_set
from judgeops.probes.results import ProbeRequest
from judgeops.sets.importing import import_contents
from judgeops.settings import Settings
from judgeops.workspace import Workspace
from tests.support.calibration import answer
from tests.support.judged_sets import DEVELOPER, honest, number, outputs, store_set
from tests.support.rating import FAIL, PASS, Rater, add_labels, number_in, stored_labels
from tests.support.web import client, serving, token

REFERRED = {0, 5, 10, 15}


def calibrate(workspace, server, role="development"):
    """Two members, of which the first is wrong on every fifth item. People get what they split."""
    stage = {"members": ["hasty", "steady"], "unsure_below": 0.75}
    judges = {name: {"role": role, "endpoint": "local", "model": name} for name in stage["members"]}
    judges["panel"] = {"role": role, "combination": {"criterion": "correct", "stages": [stage]}}
    store_set(workspace, 150, holdout=1, judges=judges, strata=[])

    def reply(request):
        is_wrong = request.body["model"] == "hasty" and number(request) % 5 == 0
        return "pass" if (honest(request) == "pass") != is_wrong else "fail"

    server.answer = reply
    run_judge(workspace, OPERATOR, "tickets", "panel")
    server.requests = []


def graded(workspace, actor=OPERATOR, rows=None, **options):
    items = read_items(rows or [row | {"system": "ours"} for row in outputs()])
    return grade(workspace, actor, "tickets", "panel", items, GradeRequest(**options))


def truthful(card):
    return PASS if "right" in card.parts[-1].content else FAIL


def only_referral(workspace):
    (referral,) = list_referrals(workspace, OPERATOR, "tickets").referrals
    return referral


def test_a_run_waits_for_raters_and_their_labels_enter_nothing_else(any_workspace, server):
    workspace = any_workspace
    calibrate(workspace, server)

    def figures():
        report = report_set(workspace, OPERATOR, "tickets")
        return report, label_quality(workspace, OPERATOR, "tickets"), len(stored_labels(workspace))

    before, waiting = figures(), graded(workspace, DEVELOPER)
    assert (waiting.status, waiting.waiting, waiting.referred) == ("undecided", 4, 0.2)
    assert (waiting.run, waiting.criteria, len(server.requests)) == (None, [], 40)
    with pytest.raises(ConflictError, match="4 of the 4 outputs"):
        finished_run(workspace, OPERATOR, "tickets", only_referral(workspace).id)
    assert Rater(workspace, "developer", "developer").take() is None

    rater = Rater(workspace, "rater-2")
    card = rater.take().model_dump_json()
    assert not any(word in card for word in ("ours", "panel", "hasty", "refer", "because"))
    assert {int(key[1:]) for key in rater.work(truthful)} == REFERRED
    done = graded(workspace, DEVELOPER)
    assert (done.status, done.waiting, done.calls, len(server.requests)) == ("fit", 0, 0, 40)
    rows = {int(row["item_id"][1:]): row for row in done.run}
    assert {n for n, row in rows.items() if row["verdict_by"] == "people"} == REFERRED
    assert all(row["verdict"] == ("pass" if n % 4 else "fail") for n, row in rows.items())
    assert done.criteria[0].score.value == 0.75
    with serving(workspace) as url, Client(url, token(workspace, "lead")) as client:
        assert client.get_referred_run("tickets", only_referral(workspace).id).run == done.run
    assert figures() == before

    # Another file with one new output asks people about that one only.
    more = [*outputs(), {"id": "o", "input": "question 25", "output": "wrong", "task": "new"}]
    assert graded(workspace, rows=more).waiting == 1


def test_undo_flags_cannot_tell_rulings_and_withdrawal_work_as_for_any_label(workspace, server):
    calibrate(workspace, server)
    graded(workspace)
    rater = Rater(workspace, "rater-2")
    unsure = rater.take()
    rater.answer(unsure, None, flagged=True, note="Cut off")
    rater.work(truthful)
    assert graded(workspace).waiting == 1
    last = earlier_items(workspace, rater.actor).items[0].card
    rater.send({"uid": "undo", "handle": last.handle, "answers": {}})
    assert graded(workspace).waiting == 2
    assert len(rater.work(truthful)) == 1

    (dispute,) = docket(workspace, OPERATOR, "tickets").disputes
    assert (dispute.reason, dispute.referred, dispute.parts) == ("flagged", True, unsure.parts)
    rule(workspace, OPERATOR, "tickets", Ruling(position=dispute.position, value=None))
    done = graded(workspace)
    unresolved = [row["item_id"] for row in done.run if row["status"]]
    assert unresolved == [f"o{number_in(unsure.parts[0].content)}"]

    withdraw(workspace, rater.actor)
    assert graded(workspace).waiting == 3
    assert len(Rater(workspace, "rater-3").work(truthful)) == 3


def test_outputs_get_as_many_raters_as_the_labels_had_and_a_tie_gets_one_more(workspace, server):
    calibrate(workspace, server)
    values = ["pass" if n % 3 else "fail" for n in range(150)]
    add_labels(workspace, [Label(f"i{n}", "correct", "rater-0", v) for n, v in enumerate(values)])
    with pytest.raises(ForbiddenError, match="fewer raters"):
        graded(workspace, DEVELOPER, raters=1)
    graded(workspace)
    Rater(workspace, "a").work(truthful)
    assert graded(workspace).waiting == 4
    Rater(workspace, "b").work(lambda card: PASS)
    assert graded(workspace).waiting == 1
    assert Rater(workspace, "c").work(truthful) == ["i0"]
    assert graded(workspace).criteria[0].score.value == 0.75


def test_a_closed_referral_is_not_served_and_a_backup_keeps_it_all(workspace, server, tmp_path):
    calibrate(workspace, server)
    graded(workspace)
    Rater(workspace, "rater-2").work(truthful, most=3)
    close_referral(workspace, OPERATOR, "tickets", only_referral(workspace).id)
    assert "until a lead reopens" in graded(workspace, DEVELOPER).finding
    assert Rater(workspace, "rater-3").take() is None
    back_up(workspace, OPERATOR, tmp_path / "backup.db")
    with Workspace(Settings(home=tmp_path / "other")) as copy:
        restore(copy, OPERATOR, tmp_path / "backup.db")
        referral = only_referral(copy)
        assert (referral.state, referral.waiting) == ("closed", 1)
        close_referral(copy, OPERATOR, "tickets", referral.id, closed=False)
        assert len(Rater(copy, "rater-3").work(truthful)) == 1
        assert len(finished_run(copy, OPERATOR, "tickets", referral.id).run) == 20


def test_a_developer_cannot_learn_whether_an_evaluation_judge_refers_one_output(workspace, server):
    calibrate(workspace, server, role="evaluation")
    assert graded(workspace, DEVELOPER).waiting == 4
    Rater(workspace, "rater-2").work(truthful)
    done = graded(workspace, DEVELOPER)
    assert (done.status, done.run, done.criteria[0].score.value) == ("fit", None, 0.75)
    replies = []
    for probe in (25, 26):
        extra = {"id": "o", "input": f"question {probe}", "output": "right", "task": "new"}
        reply = graded(workspace, Actor("developer", "developer"), [*outputs(), extra])
        replies.append((reply.status, reply.waiting, reply.referred, reply.finding))
    assert replies[0] == replies[1]


def test_the_command_and_the_page_give_the_run_only_once_it_is_whole(
    workspace, server, cli, tmp_path
):
    calibrate(workspace, server)
    source, run = tmp_path / "outputs.jsonl", tmp_path / "run.csv"
    source.write_text("".join(json.dumps(row) + "\n" for row in outputs()))
    command = ("grade", source, "--set", "tickets", "--judge", "panel", "--out", run, "--json")
    assert answer(cli(*command), 3)["waiting"] == 4
    assert not run.exists()
    (listed,) = answer(cli("judge", "referrals", "tickets", "--json"))["referrals"]
    lead, address = client(workspace, "lead"), f"/sets/tickets/referrals/{listed['id']}/run.csv"
    assert "4 waiting" in lead.get("/sets/tickets/campaigns").text
    assert "There is no run until" in lead.get(address).text

    Rater(workspace, "rater-2").work(truthful)
    answer(cli(*command))
    assert address in lead.get("/sets/tickets/campaigns").text
    assert lead.get(address).data == run.read_bytes()
    rows = list(csv.DictReader(io.StringIO(run.read_text(encoding="utf-8-sig"))))
    assert sum(row["verdict_by"] == "people" for row in rows) == 4


def test_a_probe_counts_a_referred_answer_as_right(workspace, server):
    """Once an answer is changed in any way, `hasty` passes it, so the members split."""
    calibrate(workspace, server)

    def reply(request):
        is_changed = request.part("output") != f"wrong answer {number(request)}."
        return "pass" if request.body["model"] == "hasty" and is_changed else honest(request)

    server.answer = reply
    request = ProbeRequest(probes=["padding"], items=10, split="all")
    fooled, panel = (
        probe_set(workspace, OPERATOR, "tickets", j, request) for j in ("hasty", "panel")
    )
    assert (fooled.probes[0].figure.value, panel.probes[0].figure.value) == (1, 0)


def test_the_monitor_sees_that_other_items_are_referred(workspace, server):
    """`steady` turns around. The tied vote still goes to `hasty`, so no best guess changes."""
    calibrate(workspace, server)
    take_baseline(workspace, OPERATOR, "tickets", "panel", {"canary": 20, "max_calls": 1})
    before = server.answer

    def reply(request):
        turns = request.body["model"] == "steady"
        return "pass" if (before(request) == "pass") != turns else "fail"

    server.answer = reply
    check = check_drift(workspace, OPERATOR, "tickets", "panel")
    assert "behaviour" in [finding.kind for finding in check.findings]


def test_a_developers_own_judge_does_not_show_what_an_evaluation_judge_referred(workspace, server):
    calibrate(workspace, server, role="evaluation")
    graded(workspace, DEVELOPER)
    Rater(workspace, "rater-2").work(truthful)
    save_judge(workspace, DEVELOPER, "tickets", "own", {"endpoint": "local", "model": "own"})
    refers_all = {"combination": {"stages": [{"members": "own", "unsure_below": 2}]}}
    save_judge(workspace, DEVELOPER, "tickets", "probe", refers_all)
    for output in outputs()[:2]:  # the panel referred the first, and not the second
        items, request = read_items([output]), GradeRequest(anyway=True)
        assert grade(workspace, DEVELOPER, "tickets", "probe", items, request).waiting == 1


def test_a_leads_export_carries_the_labels_so_that_nobody_is_asked_again(
    any_workspace, server, tmp_path
):
    workspace = any_workspace
    calibrate(workspace, server)
    graded(workspace)
    Rater(workspace, "rater-2").work(truthful, most=3)
    Rater(workspace, "rater-3").work(truthful)
    withdraw(workspace, Actor("rater-3", "rater"))
    export_folder(workspace, DEVELOPER, "tickets", tmp_path / "tune")
    export_folder(workspace, OPERATOR, "tickets", tmp_path / "whole")
    history = (tmp_path / "whole" / "history.jsonl").read_text()
    assert (history.count("rater-2"), history.count("rater-3")) == (3, 0)
    assert not (tmp_path / "tune" / "history.jsonl").exists()

    server.configure(tmp_path / "other")
    with Workspace(Settings(home=tmp_path / "other")) as copy:
        for _ in range(2):
            import_contents(copy, OPERATOR, read_folder(tmp_path / "whole"))
        export_folder(copy, OPERATOR, "tickets", tmp_path / "again")
        assert (tmp_path / "again" / "history.jsonl").read_text() == history
        assert len(stored_labels(copy)) == 150
        assert Rater(copy, "rater-4").take() is None
        assert graded(copy).waiting == 1
