"""Judges through the commands, the API and the pages."""

import json

import pytest

from judgeops.access import OPERATOR
from judgeops.jobs.judge_runs import judge_runs, perform_judge_run
from judgeops.judges.run import run_judge
from judgeops.probes.probe import probe_set
from judgeops.probes.results import ProbeRequest
from judgeops.sets.opening import stored_set
from tests.support.judge_server import Raw, Say
from tests.support.judged_sets import calibrate, honest, outputs, store_set, stored_verdicts
from tests.support.web import (
    assert_accessible,
    client,
    serving,
    signed_in_page,
    spawn_server,
    token,
)

API = "/api/v1/sets/tickets"


def judges(workspace):
    return stored_set(workspace, "tickets").definition.judges


def test_add_changes_only_what_it_is_told(workspace, server, cli, tmp_path):
    store_set(workspace)
    add = ("judge", "add", "tickets", "--judge", "new")
    options = ("--parameter", "temperature=0.5", "--parameter", "reasoning_effort=low")
    assert "Added" in cli(*add, "--endpoint", "local", "--model", "m", *options).stdout
    (tmp_path / "prompt.txt").write_bytes("Sévère: {{ output }}\r\n".encode("utf-16"))
    changed = cli(*add, "--prompt-file", tmp_path / "prompt.txt", "--parameter", "temperature=")
    assert "new version" in changed.stdout
    judge = judges(workspace)["new"]
    assert (judge.model, judge.parameters) == ("m", {"reasoning_effort": "low"})
    assert judge.prompt == "Sévère: {{ output }}\n"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("cheap", "--role", "evaluation"), "cannot become an evaluation judge"),
        (("twin", "--endpoint", "local", "--model", "secret-model"), "cannot hold both roles"),
        (("cheap", "--prompt", "{{ answer }}"), "'answer', which it is not given"),
        (("cheap", "--endpoint", "elsewhere"), "it has: 'local'"),
        (("cheap", "--parameter", "api_base=x"), "may not send"),
    ],
)
def test_add_refuses_what_could_not_or_must_not_run(workspace, server, cli, options, said):
    store_set(workspace)
    before, result = judges(workspace), cli("judge", "add", "tickets", "--judge", *options)
    assert (result.exit_code, judges(workspace)) == (2, before) and said in result.stderr


def test_the_terminal_shows_a_servers_words_as_text(workspace, server, cli):
    store_set(workspace, 4)
    server.answer = lambda request: Raw(400, "\x1b[2J[bold]no")
    shown = cli("judge", "run", "tickets", "--judge", "cheap").stdout
    assert "left 4 unresolved" in shown and "\\x1b[2J[bold]no" in shown
    server.answer = honest
    assert "Flip rate" in cli("judge", "run", "tickets", "--judge", "cheap", "--repeats", 2).stdout
    assert "injection: 0.0%" in cli("judge", "probe", "tickets", "--judge", "cheap").stdout
    assert "calibration" in cli("judge", "list", "tickets").stdout


def test_no_route_shows_a_developer_an_evaluation_judges_secrets(workspace, server):
    sealed = {
        "role": "evaluation",
        "endpoint": "local",
        "model": "secret-model",
        "prompt": "secret",
    }
    store_set(workspace, judges={"sealed": sealed}, holdout=0.3)
    server.answer = lambda r: Say("pass" if len(r.part("output")) > 16 else "fail", "secret-why")
    server.model = "secret-served"
    run_judge(workspace, OPERATOR, "tickets", "sealed", split="all", tag="secret-tag")
    probe_set(workspace, OPERATOR, "tickets", "sealed", ProbeRequest())
    lead, developer = client(workspace, "lead"), client(workspace, "developer")
    job = lead.post(f"{API}/judge-runs", json={}).json["id"]
    perform_judge_run(workspace, job)
    for path in (
        f"{API}/judges",
        f"{API}/judge-runs",
        "/sets/tickets/judges",
        "/sets/tickets/judges/sealed",
    ):
        assert "secret" in lead.get(path).text
        answer = developer.get(path)
        assert answer.status_code == 200 and "secret" not in answer.text, path
    assert developer.get(f"{API}/judge-runs/{job}").status_code == 404
    for path in ("judge-runs", "probes", "judges/sealed", "judges/SEALED"):
        assert developer.post(f"{API}/{path}", json={}).status_code == 403
    for path, form in (
        ("", {"judge": "sealed", "editing": "true"}),
        ("/sealed/run", {}),
        ("/sealed/probe", {}),
    ):
        assert developer.post(f"/sets/tickets/judges{path}", data=form).status_code == 403


def test_a_long_grading_pauses_and_shows_a_developer_no_partial_total(workspace, server):
    calibrate(workspace, server)
    server.delay, developer = 0.1, client(workspace, "developer")
    body = {"judge": "sealed", "seconds": 0.05, "concurrency": 1}
    first = developer.post(
        f"{API}/gradings?spend_try=true", json=body | {"outputs": outputs()}
    ).json
    assert (first["paused"], first["criteria"]) == (True, [])
    last = developer.post(
        f"{API}/gradings", json={"judge": "sealed", "candidate": first["candidate"]}
    ).json
    assert (last["paused"], last["criteria"][0]["score"]["value"]) == (False, 0.75)
    assert "run" not in last and len(server.requests) == 20


def test_a_developer_works_against_the_teams_server(
    workspace, server, spawn, cli, monkeypatch, tmp_path
):
    calibrate(workspace, server)
    monkeypatch.setenv("JUDGEOPS_TOKEN", token(workspace, "developer"))
    monkeypatch.setenv("JUDGEOPS_URL", spawn_server(spawn)[1])
    monkeypatch.setenv("JUDGEOPS_HOME", str(tmp_path / "laptop"))

    def remote(*args):
        result = cli(*args, "--json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    own = ("tickets", "--judge", "mine")
    assert remote("judge", "add", *own, "--endpoint", "local", "--model", "m")["created"]
    assert remote("judge", "run", *own, "--dry-run")["calls"] == 240
    assert remote("judge", "run", *own)["graded"] == 240
    assert remote("judge", "probe", *own, "--items", 5, "--spend-try")["calls"] == 30
    assert len(remote("judge", "list", "tickets")["judges"]) == 3
    source, run = tmp_path / "outputs.json", tmp_path / "run.csv"
    source.write_text(json.dumps(outputs()))
    totals = remote(
        "grade", source, "--set", "tickets", "--judge", "sealed", "--out", run, "--spend-try"
    )
    assert totals["criteria"][0]["score"]["value"] == 0.75 and not run.exists()
    remote("grade", source, "--set", "tickets", "--judge", "mine", "--out", run)
    assert len(run.read_text().splitlines()) == 21 and not (tmp_path / "laptop").exists()


def test_a_judge_is_added_run_and_probed_in_the_browser(workspace, server, browser):
    store_set(workspace)
    server.answer = lambda r: Say("pass" if len(r.part("output")) > 99 else honest(r), "<b>why</b>")
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "developer")

        def press(button):
            page.get_by_role("button", name=button, exact=True).click()

        def finish_job():
            page.get_by_role("progressbar").wait_for()
            perform_judge_run(workspace, judge_runs(workspace, OPERATOR, "tickets")[0].id)

        page.on("dialog", lambda dialog: dialog.accept())
        page.goto("/sets/tickets/judges")
        for label, text in (("Name", "a/b"), ("Model", "m"), ("Prompt", "{{ oops }}")):
            page.locator(f"label:has(> span:text-is('{label}')) > :is(input, textarea)").fill(text)
        page.locator("[name=parameters]").fill('{"stop": ["<end>"]}')
        press("Add judge")
        page.get_by_text("which it is not given").wait_for()
        assert_accessible(page)
        page.locator("[name=prompt]").fill("")
        press("Add judge")
        press("Count the calls")
        page.get_by_text("would make 30 calls").wait_for()
        press("Start the run")
        finish_job()
        page.get_by_text("gave 30 verdicts").wait_for()
        press("Probe with new calls")
        finish_job()
        page.get_by_text("Details and 3 examples").first.click()
        page.get_by_text("<b>why</b>").first.wait_for()
        assert_accessible(page)
        press("Save")
        page.get_by_text("Saved.", exact=True).wait_for()
    assert len(stored_verdicts(workspace, "a/b")) == 30
    assert judges(workspace)["a/b"].parameters == {"stop": ["<end>"]}
