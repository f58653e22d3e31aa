import io

import pytest

from judgeops import score
from tests.support.calibration import GOOD, answer, rows, store
from tests.support.runs import release, row, run_of, saved
from tests.support.web import assert_accessible, client, serving, signed_in_page, token

HOSTILE = "<img src=x onerror=alert(1)> | [a](http://b) @lead \x1b[31m"
RUN = run_of(90, 10, judge="sealed", cost=1.234, tool_calls=3, topic="a")


@pytest.fixture
def files(workspace, tmp_path):
    store(workspace, rows(**GOOD), judges=("sealed",))
    (tmp_path / "suite.toml").write_text("[release]\nmin_correctness = 0.5\n")
    before = saved(tmp_path / "before.csv", run_of(70, 30, judge="sealed"))
    return before, saved(tmp_path / "run.csv", RUN), tmp_path / "suite.toml"


def test_the_api_gives_what_python_does(workspace, files):
    suite = release(min_correctness=0.5)
    body = {"run": {"rows": RUN}, "suite": suite, "set": "tickets"}
    developer = client(workspace, "developer")
    assert developer.post("/api/v1/score", json=body).status_code == 409
    found = developer.post("/api/v1/score?spend_try=true", json=body).json
    assert found == score(RUN, suite, "tickets").to_dict() and found["decision"] == "ship"
    assert client(workspace, "rater").post("/api/v1/score", json=body).status_code == 403
    folder = body | {"set": str(files[0].parent)}
    assert client(workspace, "lead").post("/api/v1/score", json=folder).status_code == 404


def test_the_commands_give_the_same_through_a_server(workspace, files, cli, monkeypatch, tmp_path):
    before, run, suite = files
    terms = ("--suite", suite, "--set", "tickets", "--json")
    commands = [
        ("register", suite, "--json"),
        ("score", run, "--baseline", before, *terms),
        ("compare", before, run, *terms),
    ]
    local = [answer(cli(*each)) for each in commands]
    with serving(workspace) as url:
        monkeypatch.setenv("JUDGEOPS_TOKEN", token(workspace, "developer"))
        monkeypatch.setenv("JUDGEOPS_URL", url)
        monkeypatch.setenv("JUDGEOPS_HOME", str(tmp_path / "elsewhere"))
        monkeypatch.chdir(tmp_path)
        (tmp_path / "tickets").mkdir()  # the server's set comes before a folder of its name
        assert [answer(cli(*each)) for each in commands] == local
        refused = cli("score", saved(tmp_path / "twice.csv", RUN * 2), *terms)
    assert refused.exit_code == 2 and "twice.csv" in refused.stderr and "102" in refused.stderr


def test_text_stays_text(workspace, cli, tmp_path):
    run = saved(
        tmp_path / "run.csv", [row(HOSTILE, "fail", HOSTILE, judge=HOSTILE, reason=HOSTILE)]
    )
    assert "\x1b" not in cli("score", run).stdout
    markdown = cli("score", run, "--markdown").stdout
    assert markdown.startswith("**UNDECIDED**")
    assert not any(each in markdown for each in (" <img", " [a]", "@lead", "http://", "> | "))
    page = client(workspace, "developer").post(
        "/runs", data={"run": (io.BytesIO(run.read_bytes()), "r.csv")}
    )
    assert page.status_code == 200 and "<img src=x" not in page.text and "&lt;img" in page.text


def test_the_page_refuses_a_bad_file_by_its_own_name(workspace):
    upload = {"run": (io.BytesIO(b"task,verdict\na,7\n"), "mine.csv")}
    page = client(workspace, "developer").post("/runs", data=upload)
    assert page.status_code == 400 and "mine.csv" in page.text and "judgeops-" not in page.text


def test_the_page_offers_each_reading_of_a_run_and_remembers_the_choices(
    workspace, browser, tmp_path
):
    run = tmp_path / "night.csv"
    run.write_text("case,toxicity\na,0.1\nb,0.2\nc,0.3\nd,0.9\n")
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "developer")
        page.get_by_role("link", name="Score a run").click()
        page.get_by_text("How to read the run").click()
        page.get_by_label("Threshold").fill("0,5")
        for reading in (None, "The task is 'case' and the verdict is 'toxicity'", "High is bad"):
            if reading:
                assert "--" not in page.inner_text("main")
                assert_accessible(page)
                page.get_by_label(reading).check()
            page.set_input_files("[name=run]", run)
            page.get_by_role("button", name="Score").click()
        assert "75.0%" in page.inner_text("main")
        page.context.close()


def test_the_page_makes_the_call(workspace, files, browser, cli):
    before, run, suite = files
    cli("register", suite)
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "developer")
        page.get_by_role("link", name="Score a run").click()
        assert_accessible(page)
        for name, path in (("run", run), ("baseline", before), ("suite", suite)):
            page.set_input_files(f"[name={name}]", path)
        page.select_option("[name=set]", "tickets")
        page.get_by_label("Spend a try").check()
        page.get_by_role("button", name="Score").click()
        with page.expect_download() as download:
            page.get_by_role("link", name="Download the Markdown").click()
        assert "ship" in page.inner_text("h1").lower()
        assert "does not say when" in page.inner_text("main")
        assert download.value.path().read_text(encoding="utf-8").startswith("**SHIP**")
        assert_accessible(page)
        page.context.close()


def test_a_score_against_a_baseline_shows_the_baselines_own(workspace, files, cli):
    before, run, _ = files
    assert score(run, baseline=before).baseline_score.correctness.value == pytest.approx(0.7)
    form = {"run": (io.BytesIO(run.read_bytes()), "run.csv")}
    form["baseline"] = (io.BytesIO(before.read_bytes()), "before.csv")
    page = client(workspace, "developer").post("/runs", data=form).text
    for shown in (page, cli("score", run, "--baseline", before).stdout):
        assert "70.0%" in shown and "90.0%" in shown
