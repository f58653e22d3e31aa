"""Developers read what the monitor finds, so its tries run out as theirs do."""

import pytest

from judgeops.access import OPERATOR
from judgeops.holdout import allowances
from judgeops.holdout.ledger import allow_more
from judgeops.model.records import Label, Verdict
from tests.support.drift import add, is_right, store_tickets, tickets
from tests.support.web import app_of, token

SET = "/api/v1/sets/tickets"


def verdict(number, offset=0):
    return "pass" if is_right(number) != (number % 23 == offset) else "fail"


@pytest.fixture
def developer(workspace, receiver, run, monkeypatch):
    """A developer's client, beside a monitor with two tries on a judge that the team calls."""
    monkeypatch.setattr(allowances, "FIRST_TRIES", 2)
    store_tickets(workspace, judges={"cheap": {}})
    add(workspace, verdicts=[Verdict(f"i{n}", "correct", "cheap", verdict(n)) for n in range(200)])
    assert (run("check")[0], run("drift baseline")[0]) == (0, 0)
    client = app_of(workspace).test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token(workspace, 'developer')}"
    return client


def post_version(developer, offset):
    rows = [
        {"item_id": f"i{n}", "criterion": "correct", "judge": "cheap", "version": f"v{offset}"}
        | {"verdict": verdict(n, offset)}
        for n in range(200)
    ]
    assert developer.post(f"{SET}/records", json={"verdicts": rows}).status_code == 200


def use_up_tries(developer, run):
    for offset in (1, 2):
        post_version(developer, offset)
        assert run("drift check")[1]["incident"]["stage"] == "fit"


def test_new_versions_get_no_figures_through_the_monitor_once_its_tries_are_used(
    workspace, developer, receiver, run
):
    use_up_tries(developer, run)
    post_version(developer, 3)
    for _ in range(2):
        status, check = run("drift check")
    assert (status, check["incident"]["stage"]) == (4, "recalibrating")
    assert "judgeops holdout allow tickets" in check["cause"]
    assert receiver.types[-2:] == ["incident.opened", "monitor.failed"]
    assert developer.get(f"{SET}/drift/cheap").json["incidents"][0]["outcome"] is None
    assert developer.get(f"{SET}/report").status_code == 409
    ledger = developer.get(f"{SET}/ledger").json
    assert [entry["by"] for entry in ledger["entries"]] == ["operator", *["drift monitor"] * 2]
    assert ledger["allowance"]["tries"] == 2
    allow_more(workspace, OPERATOR, "tickets", tries=1)
    assert run("drift check")[1]["incident"]["stage"] == "fit"


def test_a_monitor_without_tries_still_reports_a_moved_mix(workspace, developer, run):
    use_up_tries(developer, run)
    add(workspace, verdicts=[Verdict("i0", "correct", "cheap", "pass", version="v2", repeat=2)])
    add(workspace, items=tickets(range(200, 500), topic=lambda n: "a"))
    (finding,) = run("drift check")[1]["findings"]
    assert (finding["kind"], finding.get("rates") or None) == ("mix", None)


def test_a_monitor_without_tries_still_reports_labels_that_contradict(workspace, developer, run):
    use_up_tries(developer, run)
    later = range(200, 260)
    add(
        workspace,
        items=tickets(later),
        verdicts=[Verdict(f"i{n}", "correct", "cheap", verdict(n), version="v2") for n in later],
        labels=[Label(f"i{n}", "correct", "rater-1", "fail") for n in later],
    )
    add(workspace, verdicts=[Verdict("i0", "correct", "cheap", "pass", version="v2", repeat=2)])
    (finding,) = run("drift check")[1]["findings"]
    assert finding == {
        "kind": "top_up",
        "summary": "Fresh labels contradict the certificate.",
        "stratum": {},
        "size": None,
    }
