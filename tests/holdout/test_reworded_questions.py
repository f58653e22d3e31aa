"""Verdicts on one question give no figure against labels on another."""

import pytest

from judgeops.access import OPERATOR
from judgeops.calibration.results import ReportRequest
from judgeops.errors import InputError
from judgeops.holdout.compare import compare_set
from judgeops.holdout.disagreements import list_disagreements
from judgeops.holdout.ledger import read_ledger
from judgeops.holdout.report import report_set
from judgeops.judges.overview import list_judges
from judgeops.model.records import Label
from judgeops.probes.probe import probe_set
from judgeops.probes.results import ProbeRequest
from judgeops.sets.importing import edit_definition
from judgeops.sets.opening import stored_set
from tests.support.calibration import add, answer, rows, store, verdicts_of
from tests.support.web import client

TABLE = rows(60, 60, 6, 12)


def reword(workspace, *, labels_stand):
    def edit(definition):
        reworded = definition.criteria["correct"].model_copy(update={"question": "Is it polite?"})
        return definition.model_copy(update={"criteria": {"correct": reworded}})

    edit_definition(workspace, OPERATOR, "tickets", edit, labels_stand=labels_stand)


def test_no_view_has_a_figure_from_verdicts_on_the_old_question(workspace, cli, tmp_path):
    store(workspace, TABLE, judges=("cheap", "other"), holdout=0.5)
    probes = ProbeRequest(calls=False)
    probe_set(workspace, OPERATOR, "tickets", "cheap", probes)
    assert list_judges(workspace, OPERATOR, "tickets", "cheap").judges[0].probes
    reword(workspace, labels_stand=False)
    polite = ["pass" if number % 4 else "fail" for number in range(len(TABLE))]
    add(workspace, labels=[Label(f"i{n}", "correct", "rater-2", v) for n, v in enumerate(polite)])

    for split in (None, "tune", "holdout", "all"):
        report = report_set(workspace, OPERATOR, "tickets", ReportRequest(split=split))
        assert (report.results, report.disagreements) == ([], [])
        assert "earlier wording" in report.finding
    lead = client(workspace, "lead")
    for path in ("", "?split=tune", "/report.html", "/report.html?split=tune"):
        page = lead.get(f"/sets/tickets{path}").text
        assert "earlier wording" in page and "cheap passes" not in page
    with pytest.raises(InputError, match="earlier wording"):
        compare_set(workspace, OPERATOR, "tickets", "cheap", "other")
    assert list_disagreements(workspace, OPERATOR, "tickets", "cheap").total == 0
    assert list_judges(workspace, OPERATOR, "tickets", "cheap").judges[0].probes == []
    assert read_ledger(workspace, OPERATOR, "tickets").entries == []
    cli("export", "tickets", tmp_path / "out")
    assert answer(cli("report", tmp_path / "out", "--json"))["results"] == []

    add(workspace, verdicts=verdicts_of([{"judge": value} for value in polite], rationale="anew"))
    report = report_set(workspace, OPERATOR, "tickets")
    assert {(row.judge, row.agreement.value) for row in report.results} == {("cheap", 1.0)}
    with pytest.raises(InputError, match="earlier wording"):
        compare_set(workspace, OPERATOR, "tickets", None, "cheap")


def test_the_figures_stay_when_a_lead_says_that_the_meaning_did(workspace):
    store(workspace, TABLE)
    reword(workspace, labels_stand=True)
    report = report_set(workspace, OPERATOR, "tickets")
    assert report.result().false_pass.value == pytest.approx(12 / 60)
    assert any("predate" in note for note in report.notes)


@pytest.mark.parametrize("certified", [False, True])
def test_a_spreadsheets_judge_recovers_from_a_small_rewording(workspace, cli, tmp_path, certified):
    sheet = tmp_path / "grades.csv"

    def write(table):
        lines = (f"i{n},{row['human']},{row['judge']}" for n, row in enumerate(table))
        sheet.write_text("\n".join(["id,human,cheap", *lines]))

    def load(*options):
        columns = ("--human", "human", "--judge", "cheap", "--criterion", "correct")
        return answer(cli("import", sheet, "--set", "tickets", *columns, *options, "--json"))

    def check(*options):
        return answer(cli("check", "tickets", *options, "--json"), 0, 4)

    table = rows(120, 120, 2, 2)
    write(table)
    load("--holdout", 1)
    if certified:
        assert check()["status"] == "fit"
    reword(workspace, labels_stand=True)
    assert check()["status"] == "stale" and "--regraded" in check()["next_step"]
    assert "--regraded" in " ".join(load()["notes"]) and check()["status"] == "stale"

    load("--regraded")
    if certified:  # only a lead can vouch that a certificate outlasts the change
        assert "--renew" in check()["next_step"]
        check("--renew")
    assert check()["status"] == "fit"
    assert stored_set(workspace, "tickets").field_names == ()

    write([*table, *rows(2, 2)])
    assert load()["added"]["verdicts"] == 4 and check()["status"] == "fit"
