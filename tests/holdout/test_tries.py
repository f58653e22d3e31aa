"""What costs a developer a try, how they are told, and how tries run out."""

import io
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlmodel import delete

import judgeops
from judgeops.access import OPERATOR
from judgeops.calibration.results import ReportRequest
from judgeops.campaigns.drawing import draw_round
from judgeops.campaigns.rounds import RoundOrder
from judgeops.errors import ForbiddenError, UnavailableError
from judgeops.holdout.check import check_set, standings
from judgeops.holdout.compare import compare_set
from judgeops.holdout.ledger import allow_more, look, read_ledger
from judgeops.holdout.report import report_set
from judgeops.model.records import Label, Verdict
from judgeops.probes.probe import probe_set
from judgeops.probes.results import ProbeRequest
from judgeops.sets.opening import open_pool
from judgeops.store.tables.holdout import HoldoutView
from judgeops.workspace import Workspace
from tests.support.calibration import DEVELOPER, GOOD, add, answer, rows, store, verdicts_of
from tests.support.judge_server import JudgeServer
from tests.support.judged_sets import calibrate
from tests.support.web import client, serving, token

SET = "/api/v1/sets/tickets"


def report(workspace, actor=DEVELOPER, **request):
    return report_set(workspace, actor, "tickets", ReportRequest(**request))


def ledger(workspace, name="tickets"):
    return read_ledger(workspace, OPERATOR, name)


def risks(workspace):
    return [entry.risk for entry in ledger(workspace).entries]


def test_posting_verdicts_one_at_a_time_costs_a_try_each_until_none_is_left(workspace):
    store(workspace, rows(15, 15), judges=())
    developer, statuses, shown = client(workspace, "developer"), [], []
    for number in range(25):
        verdict = {"item_id": f"i{number}", "criterion": "correct", "judge": "spy"}
        developer.post(f"{SET}/records", json={"verdicts": [verdict | {"verdict": "pass"}]})
        reply = developer.get(f"{SET}/report?judge=spy&spend_try=true")
        statuses.append(reply.status_code)
        shown.append(bool(reply.json.get("results")))
    assert statuses == [200] * 10 + [403] * 15
    assert shown[:10] == [False] * 4 + [True] * 6
    assert risks(workspace) == [0.04] + [0] * 9
    assert "judgeops holdout allow tickets" in reply.json["error"]
    assert developer.get(f"{SET}/report?judge=spy&split=tune").status_code == 200


def test_a_stratum_is_withheld_by_its_items_with_a_label_and_a_verdict(workspace):
    unlabelled = [{"human": None, "judge": "pass", "topic": "thin"}] * 40
    table = rows(40, 40) + rows(10, 10, topic="b") + rows(0, 1, topic="thin") + unlabelled
    store(workspace, table)
    answers = (report(workspace), check_set(workspace, DEVELOPER, "tickets", "cheap"))
    for shown in answers:
        # With `b`, the total less the other strata would be the one item of `thin`.
        assert [row.stratum for row in shown.results] == [{}, {"topic": "a"}]
    assert report(workspace, mix={"thin": 1}).mixes == []
    assert len(report(workspace, mix={"a": 1}).mixes) == 1
    as_lead = check_set(workspace, OPERATOR, "tickets", "cheap")
    same = {"status", "labels_needed", "next_step"}
    assert answers[1].model_dump(include=same) == as_lead.model_dump(include=same)


def test_tune_items_are_no_cover_for_a_single_held_out_one(workspace):
    store(workspace, [row | {"human": None} for row in rows(60, 60)], holdout=0.5)
    held_out = open_pool(workspace, "tickets").holdout
    labelled = [*(~held_out).nonzero()[0], held_out.argmax()]
    add(workspace, labels=[Label(f"i{n}", "correct", "rater-1", "pass") for n in labelled])
    assert report(workspace, judges="cheap", split="all").results == []


def test_labelling_and_grading_a_leads_rounds_costs_one_try_in_all(workspace):
    table = rows(300, 300, 15, 15)
    store(workspace, [row | {"human": None} for row in table], judges=())
    for _ in range(4):
        drawn = draw_round(workspace, OPERATOR, "tickets", RoundOrder(labels=40, split="holdout"))
        answers = {key: table[int(key[1:])] for key in drawn.items}
        labels = [Label(key, "correct", "rater-1", row["human"]) for key, row in answers.items()]
        add(workspace, labels=labels[:20])
        check_set(workspace, DEVELOPER, "tickets", "cheap")
        add(workspace, labels=labels[20:])
        verdicts = [Verdict(key, "correct", "cheap", row["judge"]) for key, row in answers.items()]
        add(workspace, verdicts=verdicts)
        check_set(workspace, DEVELOPER, "tickets", "cheap")
    assert risks(workspace) == [0.04]
    assert ledger(workspace).allowance.tries == 9


def test_traffic_without_labels_costs_no_try(workspace):
    store(workspace, rows(**GOOD))
    for day in range(3):
        assert check_set(workspace, DEVELOPER, "tickets", "cheap").status == "fit"
        traffic = [row | {"human": None} for row in rows(20, 20)]
        store(workspace, traffic, start=1000 * (day + 1))
    assert len(risks(workspace)) == 1


@pytest.mark.parametrize(("unlabelled", "cost"), [(0, 0), (200, 1)])
def test_another_judges_verdicts_are_a_new_view_where_they_decide_the_weights(
    workspace, unlabelled, cost
):
    table = rows(40, 40, 4, 4) + [{"human": None, "judge": "pass"}] * unlabelled
    store(workspace, table)
    before = report(workspace, judges="cheap").result().agreement.value
    crafted = [{"judge": "fail" if number < 8 or number >= 80 else "pass"} for number in range(280)]
    add(workspace, verdicts=verdicts_of(crafted[: len(table)], "spy"))
    after = report(workspace, judges="cheap").result().agreement.value
    assert (after != before) == bool(cost)
    assert len(risks(workspace)) == 1 + cost


def test_a_try_includes_one_comparison_and_a_further_pair_is_another(workspace):
    store(workspace, rows(**GOOD), judges=("a", "b", "c"))
    for baseline, candidate, tries in ("ac2", "ac2", "bc3", "ab3", "cb4"):
        compare_set(workspace, DEVELOPER, "tickets", baseline, candidate)
        assert len(risks(workspace)) == int(tries)


def test_a_comparison_on_tune_gives_no_evaluation_verdict_away(workspace):
    store(workspace, rows(**GOOD), ("cheap", "sealed"), holdout=0.5)
    on_tune = ("tickets", "sealed", "cheap", ReportRequest(split="tune"))
    assert compare_set(workspace, DEVELOPER, *on_tune).results == []
    assert compare_set(workspace, OPERATOR, *on_tune).results[0].changed == 0


def test_each_probe_that_calls_the_judge_on_the_holdout_is_a_try(workspace, home):
    with JudgeServer(model="m-1") as server:
        server.configure(home)
        calibrate(workspace, server, "cheap")
        for items in (6, 7):
            request = ProbeRequest(probes=("injection",), items=items)
            probe_set(workspace, DEVELOPER, "tickets", "cheap", request)
    assert risks(workspace) == [0.04, 0]


def test_the_home_page_gives_no_status_on_verdicts_that_were_not_paid_for(workspace):
    table = rows(**GOOD)
    store(workspace, table, judges=())
    add(workspace, verdicts=verdicts_of(table[:200]))
    assert check_set(workspace, DEVELOPER, "tickets", "cheap").status == "undecided"
    add(workspace, verdicts=verdicts_of(table))

    def status(actor):
        return standings(workspace, actor, "tickets")[0].status

    assert (status(OPERATOR), status(DEVELOPER)) == ("fit", None)
    assert check_set(workspace, OPERATOR, "tickets", "cheap").certificate
    assert (status(DEVELOPER), len(risks(workspace))) == ("fit", 1)


def test_a_try_from_the_first_format_stays_paid_for(workspace):
    store(workspace, rows(**GOOD))
    check_set(workspace, DEVELOPER, "tickets", "cheap")
    with workspace.db.write() as session:
        session.connection().execute(delete(HoldoutView))
    with Workspace(workspace.settings) as upgraded:
        assert standings(upgraded, DEVELOPER, "tickets")[0].status == "fit"
        add(upgraded, verdicts=[Verdict("i0", "correct", "cheap", "fail", repeat=2)])
        assert standings(upgraded, DEVELOPER, "tickets")[0].status is None


def test_requests_at_once_cannot_overspend(any_workspace):
    judges = [f"v{number}" for number in range(14)]
    store(any_workspace, rows(6, 6), judges=judges)

    def is_shown(judge):
        with Workspace(any_workspace.settings) as separate:
            try:
                return bool(report(separate, judges=judge).results)
            except ForbiddenError:
                return False

    with ThreadPoolExecutor(7) as threads:
        assert sum(threads.map(is_shown, judges)) == len(risks(any_workspace)) == 10


def test_a_request_that_was_overtaken_by_new_verdicts_gets_no_unpaid_view(workspace):
    table = rows(10, 10)
    store(workspace, table, judges=())
    add(workspace, verdicts=verdicts_of(table[:18]))
    overtaken = open_pool(workspace, "tickets")
    add(workspace, verdicts=verdicts_of(table[:19]))
    report(workspace)
    with pytest.raises(UnavailableError):
        look(workspace, DEVELOPER, overtaken, overtaken.versions)


def test_a_lead_allows_more_and_the_allowance_travels_with_the_set(workspace, cli, tmp_path):
    store(workspace, rows(**GOOD))
    report(workspace)
    with pytest.raises(ForbiddenError):
        allow_more(workspace, DEVELOPER, "tickets", tries=5)
    assert cli("holdout", "allow", "tickets").exit_code == 2
    lead = client(workspace, "lead")
    lead.post("/sets/tickets/holdout/allowance", data={"tries": 1, "gradings": 0})
    lead.post(f"{SET}/allowance", json={"tries": 2, "gradings": 3})
    left = answer(cli("holdout", "allow", "tickets", "--tries", 4, "--json"))["allowance"]
    assert left == {"tries": 16, "gradings": 13}
    assert "Developers have 16 tries left" in lead.get("/sets/tickets/holdout").text
    cli("export", "tickets", tmp_path / "out")
    cli("import", tmp_path / "out", "--set", "copy")
    report_set(workspace, DEVELOPER, "copy")
    assert ledger(workspace, "copy").allowance.to_dict() == left


RUN = "task,criterion,judge,verdict\n" + "".join(f"t{n},correct,cheap,pass\n" for n in range(9))


@pytest.mark.parametrize("role", ["developer", "lead"])
@pytest.mark.parametrize(
    ("path", "form"),
    [
        ("/runs", {"set": "tickets"}),
        ("/sets/tickets/judges/cheap/probe", {"calls": "false"}),
        ("/sets/tickets/check", {"judge": "cheap"}),
        ("/sets/tickets/compare?baseline=cheap&candidate=cheap&split=holdout", {}),
    ],
)
def test_a_page_states_the_cost_before_a_try_is_spent(workspace, role, path, form):
    store(workspace, rows(**GOOD))
    person = client(workspace, role)

    def post(**more):
        files = {"run": (io.BytesIO(RUN.encode()), "run.csv")} if path == "/runs" else {}
        return person.post(path, data=form | files | more)

    asked = post().text
    assert "costs 1 try" in asked and 'name="spend_try"' in asked
    person.get("/sets/tickets/compare?baseline=cheap&candidate=cheap&split=holdout&spend_try=true")
    assert risks(workspace) == []
    assert post(spend_try="true").status_code in (200, 303)
    assert len(risks(workspace)) == 1


def test_the_command_line_and_python_state_the_cost_first(workspace, cli, monkeypatch, caplog):
    store(workspace, rows(**GOOD), judges=("a", "b", "c"))
    with serving(workspace) as url:
        monkeypatch.setenv("JUDGEOPS_URL", url)
        monkeypatch.setenv("JUDGEOPS_TOKEN", token(workspace, "developer"))
        refused = cli("report", "tickets", "--judge", "a")
        assert refused.exit_code == 2
        assert re.search("costs 1 try. Developers have 10 left.*--spend-try", refused.stderr)
        with pytest.raises(judgeops.TryNeededError):
            judgeops.calibrate("tickets", judge="a")
        assert risks(workspace) == []

        assert cli("report", "tickets", "--judge", "a", "--spend-try").exit_code == 0
        with judgeops.spend_tries():
            assert judgeops.calibrate("tickets", judge="b").results
        for _ in range(2):  # as in CI, where nobody can be asked
            assert cli("check", "tickets", "--judge", "c").exit_code == 0
        assert re.findall(r"Developers have (\d+) left", caplog.text) == ["10", "9", "8"]
        assert answer(cli("holdout", "ledger", "tickets", "--json"))["allowance"]["tries"] == 7
