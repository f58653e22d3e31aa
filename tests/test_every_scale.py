"""A set's whole life on each kind of scale, where features meet each other."""

import json
import re
from statistics import fmean

import pytest

from judgeops import Client
from tests.support.every_scale import (
    Simulated,
    noise,
    quality_of,
    write_lines,
    write_table,
)
from tests.support.judge_server import JudgeServer
from tests.support.rating import Rater, exported
from tests.support.web import app_of, client

INTERNAL = re.compile(r"\d to (<|>|&lt;|&gt;)\d|\bnan\b")
"""A band of a numeric scale, or a missing number."""
LONG_NUMBER = re.compile(r"\d\.\d{7}")
SIZE = 60


@pytest.fixture
def simulated(request, home, tmp_path, monkeypatch):
    """A stored set of the kind that the test names, whose judges can be called."""
    monkeypatch.chdir(tmp_path)
    made = Simulated(request.param)
    with JudgeServer(made) as server, Client() as local:
        server.configure(home, retries=0)
        with (home / "config.toml").open("a") as config:
            config.write(f'\n[alerts.team]\nwebhook = "{server.url}/hook"\n')
        local.import_files(made.write(tmp_path / "folder", SIZE, labelled=SIZE - 10))
        for judge in ("good", "rough"):
            local.run_judge(made.kind, judge=judge, split="all")
        yield made


@pytest.fixture
def run(cli, simulated):
    """Run a command on the set, and give its output, which must be an answer and fit to read."""

    def run(line, statuses=(0, 1, 3)):
        result = cli(*line.replace("SET", simulated.kind).split())
        assert result.exit_code in statuses, (line, result.output)
        assert not INTERNAL.search(result.output), line
        assert "--json" in line or not LONG_NUMBER.search(result.output), line
        return result.output

    return run


def assert_pages_open(workspace, **values):
    app, lead = app_of(workspace), client(workspace, "lead")
    for rule in app.url_map.iter_rules():
        is_page = "GET" in rule.methods and rule.rule.startswith("/sets/")
        if is_page and rule.arguments <= {"name", "judge"}:
            path = app.url_map.bind("").build(rule.endpoint, values)
            response = lead.get(path)
            confirms_a_change = "/data/" in rule.rule  # and may first need to be told which
            assert response.status_code in ((200, 400, 404) if confirms_a_change else [200]), path
            assert not INTERNAL.search(re.sub("<[^>]*>", "", response.text)), path


@pytest.mark.parametrize(
    "simulated", ["best_first", "low_is_good", "checklist", "pairs", "two_scales"], indirect=True
)
def test_every_step_answers_and_a_copy_has_the_same_figures(
    simulated, run, workspace, tmp_path, monkeypatch
):
    criterion = f"--criterion {list(simulated.criteria)[-1]}"
    run("sample SET --judge good --labels 5 --overlap 1 --seed 1")
    assert all(simulated.label(Rater(workspace, name)) for name in ("rater-1", "rater-2"))
    run(f"judge add SET --judge shown --endpoint local --model good --examples 2 {criterion}")
    assert "has since been changed" not in run("judge list SET")
    for line in (
        "check SET --judge good",
        "campaign status SET",
        "judge compare SET --judge rough --judge good",
        f"judge errors SET --judge rough {criterion}",
        "judge probe SET --judge rough --items 2",
        f"assisted open SET --judge rough --items 4 {criterion}",
    ):
        run(line)
    if simulated.kind != "pairs":
        write_lines(tmp_path / "new.jsonl", [simulated.item(n) for n in range(100, 112)])
        run("grade new.jsonl --set SET --judge good --out run.csv --anyway")
        run("score run.csv --set SET --by topic")

    run("drift baseline SET --judge good --canary 20")
    run("drift check SET --judge good", [0])
    simulated.shift = 0.5
    run("drift check SET --judge good", [4])
    assert "answers differently" in simulated.alerts[0]["data"]["summary"]
    assert_pages_open(workspace, name=simulated.kind, judge="rough", criterion="quality")

    run("campaign withdraw rater-2 --yes")
    report = run("report SET --judge rough --json")
    run("export SET exported")
    monkeypatch.setenv("JUDGEOPS_HOME", str(tmp_path / "elsewhere"))
    run("import exported")
    assert run("report SET --judge rough --json") == report


@pytest.mark.parametrize("simulated", ["pass_fail"], indirect=True)
def test_a_judge_with_only_scores_is_led_to_a_threshold(simulated, run, tmp_path):
    rows = [
        {"item_id": item["id"], "criterion": "quality", "judge": "scorer", "verdict": ""}
        | {"score": quality_of(item["output"]) + noise(0.05, item["id"])}
        for item in map(simulated.item, range(SIZE))
    ]
    write_table(tmp_path / "scores.csv", rows)
    run("import scores.csv --set SET")
    assert "cannot be compared" in run("judge compare SET --judge good --judge scorer")
    assert "threshold" in run("assisted open SET --judge scorer", [2])
    step = json.loads(run("check SET --judge scorer --json"))["next_step"]
    run(re.search("`judgeops (.*)`", step)[1], [0])
    report = json.loads(run("report SET --judge scorer-cut --json"))
    assert report["results"][0]["agreement"]["value"] > 0.85

    more = [simulated.item(n) for n in range(SIZE, 2 * SIZE)]
    with Client() as local:
        answers = [pair for item in more for pair in simulated.answers(item, "ann", 0)]
        local.import_records(
            "pass_fail",
            items=more,
            labels=[row | {"rater": "ann", "label": said} for row, said in answers],
            verdicts=[
                rows[0] | {"item_id": item["id"], "score": quality_of(item["output"])}
                for item in more
            ],
        )
    assert "Candidates" in run("judge improve SET --judge scorer --only threshold", [0])


@pytest.mark.parametrize("simulated", ["checklist"], indirect=True)
def test_lists_of_items_name_each_check(simulated, run):
    changed = json.loads(run("judge compare SET --judge rough --judge good --json"))["items"]
    assert changed[0]["check"][:12] in run("judge compare SET --judge rough --judge good")
    probes = json.loads(run("judge probe SET --judge rough --no-calls --json"))["probes"]
    examples = [example for probe in probes for example in probe.get("examples", ())]
    assert examples and all(example["check"] for example in examples)


@pytest.mark.parametrize("simulated", ["checklist"], indirect=True)
def test_a_vote_on_a_check_quotes_whether_its_members_found_it_met(simulated, run):
    run("judge add SET --judge panel --member rough --member good")
    with Client() as local:
        rows = local.grade("checklist", [simulated.item(100)], judge="panel", anyway=True).run
        errors = local.list_disagreements("checklist", judge="panel").disagreements
    assert all(row["rationale"].startswith(f"rough: {row['verdict']}.") for row in rows)
    assert errors and all(re.match("rough: (not )?met", error.reason) for error in errors)


@pytest.mark.parametrize("simulated", ["pass_fail", "grades"], indirect=True)
def test_fields_called_check_and_points_do_not_make_a_graded_run_a_checklist(
    simulated, run, tmp_path
):
    outputs = [simulated.item(n) | {"check": "c", "points": n % 3} for n in range(100, 112)]
    write_lines(tmp_path / "new.jsonl", outputs)
    graded = run("grade new.jsonl --set SET --judge good --out run.csv --anyway --json")
    score = json.loads(run("score run.csv --json"))
    expected = json.loads(graded)["criteria"][0]["score"]["value"]
    assert (score["tasks"], score["correctness"]["value"]) == (12, pytest.approx(expected))


@pytest.mark.parametrize("simulated", ["two_scales"], indirect=True)
def test_a_rating_short_of_the_best_is_no_failed_check(simulated, run, tmp_path):
    rows = [
        {"task": task, "judge": "good", "criterion": name, "verdict": verdict}
        for task in "abc"
        for name, verdict in (("quality", "pass"), ("style", 9))
    ]
    write_table(tmp_path / "run.csv", rows)
    score = json.loads(run("score run.csv --set SET --json"))
    assert (score["failed_checks"], score["complete_tasks"]["value"]) == ([], None)


@pytest.mark.parametrize("simulated", ["numbers"], indirect=True)
def test_a_grading_gives_a_mean_rating_in_the_scales_units(simulated, run, tmp_path):
    write_lines(tmp_path / "new.jsonl", [simulated.item(n) for n in range(100, 112)])
    printed = run("grade new.jsonl --set SET --judge good --out run.csv --anyway")
    mean = fmean(float(row["judge_rating"]) for row in exported(tmp_path / "run.csv"))
    stated = re.search(r"mean rating is ([\d.]+)", printed)[1]
    assert float(stated) == pytest.approx(mean, abs=0.006)
