"""Comparing and reverting a judge's versions, and its page."""

import json
import re

import pytest

from judgeops.access import OPERATOR
from judgeops.errors import ForbiddenError, InputError
from judgeops.holdout.ledger import read_ledger
from judgeops.judges.editing import save_judge
from judgeops.judges.history import diff_versions, revert_judge
from judgeops.judges.run import run_judge
from judgeops.sets.opening import open_pool, stored_set
from tests.support.judged_sets import DEVELOPER, honest, store_set
from tests.support.web import client

PAGE = "/sets/tickets/judges"
ADDITIONS = {"correct": {"instructions": "Be fair.", "examples": [{"item": "i0", "label": "fail"}]}}


def saved(workspace, judge="cheap"):
    return stored_set(workspace, "tickets").definition.judges[judge]


def change_and_run(workspace, judge="cheap", **changes):
    save_judge(workspace, OPERATOR, "tickets", judge, changes)
    return run_judge(workspace, OPERATOR, "tickets", judge).versions["correct"]


@pytest.fixture
def versions(workspace, server):
    """An honest version with additions, then one that passes everything."""
    store_set(workspace)
    server.answer = honest
    first = change_and_run(workspace, prompt="Be <strict>.", additions=ADDITIONS)
    configuration, server.answer = saved(workspace), lambda _: "pass"
    second = change_and_run(workspace, prompt="Be kind.", parameters={"seed": 1}, additions={})
    return first, second, configuration


def test_reverting_restores_everything_and_needs_no_call(workspace, versions, cli):
    first, _, configuration = versions
    diff = json.loads(cli("judge", "diff", "tickets", "--judge", "cheap", "--json").stdout)["diff"]
    assert {"-Be <strict>.", "-Be fair.", "+Be kind.", '+Parameters: {"seed": 1}'} <= set(diff)
    for _ in range(2):
        assert (
            cli("judge", "revert", "tickets", "--judge", "cheap", "--to", first[:6]).exit_code == 0
        )
    assert saved(workspace) == configuration
    assert open_pool(workspace, "tickets").version("cheap", "correct").id == first
    assert run_judge(workspace, OPERATOR, "tickets", "cheap").calls == 0


def test_the_page_compares_two_versions_and_refuses_a_stale_revert(workspace, versions):
    (first, second, _), developer = versions, client(workspace, "developer")
    page = developer.get(f"{PAGE}/cheap/versions?candidate={second}").text
    assert '<p class="bad">-Be &lt;strict&gt;.</p>' in page and "fixes 0 and breaks 10" in page
    form = {"version": first, "based_on": re.search(r'name="based_on" value="(\w+)"', page)[1]}
    save_judge(workspace, OPERATOR, "tickets", "cheap", {"prompt": "Newer."})
    assert developer.post(f"{PAGE}/cheap/revert", data=form).status_code == 409
    assert saved(workspace).prompt == "Newer."


def test_editing_keeps_additions_until_they_are_removed(workspace, server):
    store_set(workspace)
    save_judge(workspace, OPERATOR, "tickets", "cheap", {"additions": ADDITIONS})
    lead, before = client(workspace, "lead"), saved(workspace).additions
    form = {"judge": "cheap", "editing": "true", "endpoint": "local", "model": "other"}
    assert "Remove its 1 example" in lead.get(f"{PAGE}/cheap").text
    assert lead.post(PAGE, data=form).status_code == 303
    assert (saved(workspace).model, saved(workspace).additions) == ("other", before)
    lead.post(PAGE, data=form | {"instructions-0": "", "no-examples-0": "true"})
    assert saved(workspace).additions == {}
    cleared = lead.post(PAGE, data=form | {"model": ""})
    assert cleared.status_code == 400 and "model" in cleared.text


def test_a_combined_judge_shows_its_members_and_is_reverted_through_them(workspace, versions):
    combination = {"stages": [{"members": ["cheap"]}]}
    save_judge(workspace, OPERATOR, "tickets", "panel", {"combination": combination})
    page = client(workspace, "lead").get(f"{PAGE}/panel").text
    assert f'href="{PAGE}/cheap"' in page and "Revert" not in page and 'name="prompt"' not in page
    change = diff_versions(workspace, DEVELOPER, "tickets", "panel")
    assert "+Be kind." in change.diff
    with pytest.raises(InputError, match="To go further, revert a member"):
        revert_judge(workspace, DEVELOPER, "tickets", "panel", change.baseline.id)


def test_the_page_has_error_rates_and_spends_no_try(workspace, server):
    store_set(workspace, 90, holdout=0.5)
    run_judge(workspace, OPERATOR, "tickets", "cheap", split="all")
    sealed = change_and_run(workspace, "sealed")
    developer = client(workspace, "developer")
    rates = developer.get(f"{PAGE}/cheap").text.split("Error rates on correct")[-1]
    rates = rates.split("</table>")[0]
    assert "100.0%" in rates and "tune" in rates and "holdout" not in rates
    assert read_ledger(workspace, OPERATOR, "tickets").entries == []
    probed = developer.post(f"{PAGE}/cheap/probe", data={"calls": "false"}, follow_redirects=True)
    assert "it needs new calls, and none were allowed" in probed.text
    for action in (diff_versions, revert_judge):
        with pytest.raises(ForbiddenError):
            action(workspace, DEVELOPER, "tickets", "sealed", sealed)
