"""Commands give the same answers from another machine as on the server's own."""

import json
import os
import subprocess
import sys

import pytest

from judgeops.access import OPERATOR
from judgeops.sets.importing import import_contents
from tests.support.sets import contents
from tests.support.web import serving, token


@pytest.fixture
def remotely(workspace, cli, tmp_path, monkeypatch):
    """Run a command with a token, from a machine that has no database."""
    import_contents(workspace, OPERATOR, contents(240))

    def run(*args, role="lead", **changes):
        given = {"URL": url, "TOKEN": token(workspace, role), "HOME": str(tmp_path / "other")}
        with monkeypatch.context() as patch:
            for name, value in (given | changes).items():
                patch.setenv(f"JUDGEOPS_{name}", value)
            return cli(*args)

    with serving(workspace) as url:
        yield run
    assert not (tmp_path / "other").exists()


def outcome(result):
    return result.exit_code, result.stdout, result.stderr


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("report tickets", 0),
        ("report tickets --judge cheap --by topic --split tune --mix a=0.3 --mix b=0.7 --json", 0),
        ("judge compare tickets --judge cheap --judge sealed --json", 0),
        ("check tickets --judge cheap", 1),
        ("check tickets --judge cheap --json", 1),
        ("check tickets --judge nobody", 2),
        ("check tickets --judge cheap --by topic", 1),
        ("check tickets --judge cheap --by customer", 2),
        ("report tickets --human ours", 2),
        ("sets", 0),
        ("campaign status tickets", 0),
        ("campaign raters tickets --json", 0),
        ("campaign close tickets absent", 2),
        ("campaign withdraw nobody --yes", 2),
        ("assisted report tickets", 0),
        ("assisted close tickets 7", 2),
        ("holdout ledger tickets", 0),
        ("holdout retire tickets calibration/1", 2),
        ("drift status tickets", 0),
    ],
)
def test_the_output_and_status_are_the_local_ones(remotely, cli, command, status):
    local = cli(*command.split())
    assert local.exit_code == status, local.stderr
    assert outcome(remotely(*command.split())) == outcome(local)


def test_a_run_with_a_new_stratum_is_stale_from_afar_too(remotely, cli, tmp_path):
    run = tmp_path / "outputs.jsonl"
    rows = ({"id": n, "input": f"q{n}", "output": f"answer {n}", "topic": "c"} for n in range(200))
    run.write_text("\n".join(map(json.dumps, rows)))
    command = ("check", "tickets", "--judge", "sealed", "--run", run, "--json")
    local = cli(*command)
    assert local.exit_code == 4
    assert outcome(remotely(*command)) == outcome(local)


def test_a_lead_runs_a_campaign_and_a_review_from_another_machine(remotely, tmp_path):
    items = tmp_path / "items.jsonl"
    rows = ({"id": f"n{n}", "input": f"new {n}", "output": "a", "topic": "a"} for n in range(40))
    items.write_text("\n".join(map(json.dumps, rows)))
    assert remotely("import", items, "--set", "tickets").exit_code == 0
    for command, expected in [
        ("sample tickets --labels 10 --split holdout", '{"items": ["n'),
        ("campaign close tickets", "is closed"),
        ("campaign reopen tickets", "is open"),
        ("campaign known tickets --items 0", "Known-answer items: 0"),
        ("assisted open tickets --judge cheap --items 20", "take part at http://127.0.0.1:"),
        ("assisted close tickets 1", "is closed"),
        ("holdout retire tickets calibration/1 --json", '"retired": true'),
    ]:
        assert "Only a lead" in remotely(*command.split(), role="developer").stderr
        result = remotely(*command.split())
        assert expected in result.stdout, result.stderr
    assert "Wrote 280 items" in remotely("export", "tickets", tmp_path / "folder").stdout


def test_a_folder_and_a_table_are_imported(remotely, cli, tmp_path):
    cli("export", "tickets", tmp_path / "folder")
    copied = remotely("import", tmp_path / "folder", "--set", "a/copy", "--json")
    assert json.loads(copied.stdout)["added"] == {"items": 240, "labels": 240, "verdicts": 480}
    assert remotely("check", "a/copy", "--judge", "cheap").exit_code == 1
    part = remotely("import", tmp_path / "folder" / "labels.csv", "--json")
    assert json.loads(part.stdout)["set"] == "tickets"
    table = tmp_path / "grades.csv"
    table.write_text("id,ours,bot\n1,good,0.9\n2,fail,0.2\n")
    command = ("import", table, "--human", "ours", "--judge", "bot", "--threshold", "0.5")
    refused = remotely(*command, "--scale", "binary")
    assert refused.exit_code == 2
    assert "Error: grades.csv, row 2" in refused.stderr
    assert remotely(*command, "--map", "good=pass").exit_code == 0
    assert outcome(remotely(*command, "--map", "good=pass")) == outcome(
        cli(*command, "--map", "good=pass")
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"TOKEN": ""}, "JUDGEOPS_TOKEN"),
        ({"TOKEN": "jo_wrong"}, "unknown or revoked"),
        ({"URL": "judge.example.org"}, "must look like"),
        ({"role": "rater"}, "Only a developer"),
    ],
)
def test_a_wrong_setting_is_bad_input_and_never_a_verdict(remotely, changes, message):
    result = remotely("check", "tickets", "--judge", "cheap", **changes)
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_server_that_has_stopped_is_named(remotely, workspace):
    with serving(workspace) as stopped:
        pass
    result = remotely("report", "tickets", URL=stopped)
    assert result.exit_code == 2
    assert stopped in result.stderr


def test_checking_and_scoring_on_a_server_load_no_database(workspace):
    import_contents(workspace, OPERATOR, contents(30))
    code = (
        "import sys, judgeops; judgeops.check('tickets', judge='cheap'); "
        "judgeops.score([{'task': 'a', 'verdict': 'pass'}], set='tickets', judge='cheap'); "
        "print('sqlalchemy' in sys.modules)"
    )
    with serving(workspace) as url:
        env = os.environ | {"JUDGEOPS_URL": url, "JUDGEOPS_TOKEN": token(workspace, "lead")}
        assert subprocess.check_output([sys.executable, "-c", code], env=env) == b"False\n"
