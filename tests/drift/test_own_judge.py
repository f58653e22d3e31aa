"""A team that calls its own judge: the canary goes out, and verdicts come back."""

import json

import pytest

from calibration_sets import DEMO
from judgeops.drift.upgrade_replay import replay_upgrade
from judgeops.model.identity import new_id
from judgeops.model.records import Verdict
from tests.support.drift import add, is_right, store_tickets, timeline
from tests.support.web import serving, token


def says(item_id, offset):
    number = int(item_id[1:])
    return "pass" if is_right(number) != (number % 17 == offset) else "fail"


def import_verdicts(workspace, offset, version=None):
    ids = [f"i{n}" for n in range(200)]
    said = [Verdict(each, "correct", "cheap", says(each, offset), version=version) for each in ids]
    add(workspace, verdicts=said)


@pytest.fixture
def graded(workspace, run, tmp_path):
    """Write a file of verdicts on the current canary."""
    store_tickets(workspace, judges={"cheap": {}})
    import_verdicts(workspace, 0)
    assert run("drift baseline", "--canary", 60)[0] == 0

    def write(offset, repeats=1, extra="", response_id=lambda repeat: new_id()):
        ids = [item["id"] for item in run("drift canary")[1]["items"]]
        rows = [
            f"{each},{says(each, offset)},{n},{response_id(n)}"
            for each in ids
            for n in range(repeats)
        ]
        head = "item_id,verdict,repeat,response_id"
        (tmp_path / "canary.csv").write_text("\n".join([head, *rows, extra]))
        return tmp_path / "canary.csv"

    return write


@pytest.mark.parametrize("remote", [False, True])
def test_a_change_shows_in_verdicts_sent_back(workspace, graded, run, monkeypatch, remote):
    with serving(workspace) as url:
        if remote:
            monkeypatch.setenv("JUDGEOPS_TOKEN", token(workspace, "lead"))
            monkeypatch.setenv("JUDGEOPS_URL", url)
        assert run("drift baseline", "--verdicts", graded(0, 3))[1]["status"] == "baseline"
        assert run("drift check", "--verdicts", graded(0))[0] == 0
        status, check = run("drift check", "--verdicts", graded(1))
        assert (status, check["incident"]["stage"], run("check")[0]) == (4, "importing", 4)
        import_verdicts(workspace, 1, "second")
        assert run("drift check")[1]["incident"]["stage"] == "fit"
        assert run("drift canary")[1]["repeats"] == 3
        assert run("drift baseline", "--verdicts", graded(1, 3))[0] == 0
        assert (run("drift check", "--verdicts", graded(1))[0], run("check")[0]) == (0, 0)


def test_imported_verdicts_of_a_new_version_are_a_change(workspace, graded, run):
    import_verdicts(workspace, 1, "second")
    status, check = run("drift check")
    assert (status, check["findings"][0]["kind"], check["incident"]["stage"]) == (
        4,
        "version",
        "fit",
    )


def test_the_monitor_is_overdue_until_the_team_sends_verdicts(workspace, graded, run, days_pass):
    run("drift baseline", "--verdicts", graded(0, 3))
    days_pass(3)
    assert "not tested" in run("drift check")[1]["finding"]
    assert timeline(workspace).overdue
    run("drift check", "--verdicts", graded(0))
    assert not timeline(workspace).overdue


@pytest.mark.parametrize(
    ("repeats", "extra", "words"),
    [(1, "", "3 times"), (3, "i9999,pass,1,x", "row 182"), (3, "i0,maybe,1,x", "'maybe'")],
)
def test_a_bad_file_is_explained(graded, cli, repeats, extra, words):
    path = graded(0, repeats, extra)
    done = cli("drift", "baseline", "tickets", "--judge", "cheap", "--verdicts", path)
    assert done.exit_code == 2
    assert words in done.stderr


def test_the_canary_holds_no_label_or_verdict(graded, cli):
    lines = cli("drift", "canary", "tickets", "--judge", "cheap").stdout.splitlines()
    assert len(lines) == 60
    assert set(json.loads(lines[0])) == {"id", "input", "output", "topic", "criterion"}


def test_the_bundled_upgrade_is_caught_and_found_unfit(workspace):
    caught = replay_upgrade(workspace, DEMO, "flan-t5-base", DEMO / "upgrade.csv", name="copy")
    assert [finding.kind for finding in caught.findings] == ["behaviour"]
    assert caught.incident.stage == "unfit"
    statuses = [check.status for check in timeline(workspace, "copy", "flan-t5-base").checks]
    assert statuses[::-1] == ["baseline", "clear", "drifted", "drifted", "baseline"]


def test_verdicts_with_the_ids_of_earlier_replies_are_no_evidence(graded, run):
    def with_ids(repeats, name=None):
        return "--verdicts", graded(0, repeats, response_id=lambda repeat: name or repeat)

    assert run("drift baseline", *with_ids(3, "cached"))[1]["status"] == "outage"
    assert run("drift baseline", *with_ids(3))[1]["status"] == "baseline"
    status, check = run("drift check", *with_ids(1))
    assert (status, check["canary"]["answered"]) == (3, 0)
    assert "replayed" in check["finding"]
    assert [run("drift check", *with_ids(1, "monday"))[0] for _ in range(2)] == [0, 3]


def test_verdicts_without_ids_can_show_a_change_and_never_its_absence(graded, run):
    def without_ids(offset, repeats=1):
        return "--verdicts", graded(offset, repeats, response_id=lambda repeat: "")

    assert run("drift baseline", *without_ids(0, 3))[1]["status"] == "baseline"
    status, check = run("drift check", *without_ids(0))
    assert (status, check["status"]) == (3, "outage")
    assert "60 canary verdicts came without `response_id`" in check["finding"]
    status, check = run("drift check", *without_ids(1))
    assert (status, check["notes"]) == (4, [])
