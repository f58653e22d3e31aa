"""The demo, installed from a built wheel and run outside the checkout, as a new user runs it."""

import json
import os
import re
import subprocess
import sys
import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.needs import ROOT
from tests.support.web import assert_accessible


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    return folder


def start_demo(spawn, installed, folder):
    env = os.environ | {"PYTHONPATH": str(installed)}
    where = [sys.executable, "-c", "import judgeops; print(judgeops.__file__)"]
    assert subprocess.check_output(where, cwd=folder, env=env, text=True).startswith(str(installed))
    demo, said = spawn("demo", "--no-browser", cwd=folder, env=env), ""
    for line in demo.stdout:
        said += line
        if "Ctrl-C" in line:
            return demo, said, re.findall(r"http://127\.0\.0\.1:\S+", said)
    raise AssertionError(said)


def labelled(cli):
    return json.loads(cli("report", "support_ops", "--json").stdout)["results"][0]["labelled"]


def test_a_label_given_in_the_demo_changes_its_report(spawn, installed, browser, cli, tmp_path):
    demo, said, (link, rate, _, drift) = start_demo(spawn, installed, tmp_path)
    assert re.search(r"flan-t5-base passes \d+% .* task_type = change_request", said)
    assert "are simulated" in said
    before = labelled(cli)

    page = browser.new_page()
    page.set_default_timeout(60_000)
    page.goto(link)
    page.wait_for_url("**/sets/support_ops")
    report, first = page.url, page.inner_text("main")
    page.goto(rate)
    page.get_by_role("button", name="I agree").click()
    page.get_by_role("button", name="fail").wait_for()
    with page.expect_response(
        lambda response: bool(response.request.post_data_json and response.json()["saved"])
    ):
        page.keyboard.press("2")
    page.goto(report)
    assert page.inner_text("main") != first
    assert labelled(cli) == before + 1
    page.goto(drift)
    expect(page.locator("main")).to_contain_text("unfit")

    demo.terminate()
    assert demo.wait() == 0
    start_demo(spawn, installed, tmp_path)
    assert labelled(cli) == before + 1


def test_the_demo_takes_its_unfit_judge_to_a_certified_one(spawn, installed, browser, tmp_path):
    _, _, (link, *_) = start_demo(spawn, installed, tmp_path)
    page = browser.new_page()
    page.set_default_timeout(60_000)
    page.goto(link)
    page.get_by_role("link", name="Improve it").first.click()
    page.get_by_role("button", name="Improve and save").click()
    expect(page.locator(".finding")).to_contain_text("No candidate is clearly better")
    page.get_by_role("button", name="Try it with people").click()
    expect(page.locator(".finding")).to_contain_text("Saved flan-t5-base-v2")
    expect(page.locator("main")).to_contain_text("are simulated")
    assert_accessible(page)
    page.get_by_role("button", name="Check (one try)").click()
    expect(page.locator(".finding")).to_contain_text("flan-t5-base-v2 is fit")
    expect(page.locator("main")).to_contain_text("Certified on")
    expect(page.locator("main")).to_contain_text("referred to people")
