import re

import pandas as pd
import pytest

import judgeops
from judgeops.render import as_markdown, html, outline_of, plots
from judgeops.render.html import report_page
from tests.support.calibration import rows, store
from tests.support.web import assert_accessible

HOSTILE = '<img src=x onerror="alert(1)">[bold red]\x1b[2J{{ 7*7 }}'


def body(result, **options):
    return html.write(outline_of(result, detailed=True, **options))


@pytest.fixture
def table():
    made = (
        rows(40, 40, 2, 30, task=HOSTILE) + rows(40, 40, 2, 2, task="plain") + rows(3, 0, task="")
    )
    output = f"</dd><script>alert(1)</script>{HOSTILE}"
    return [
        row
        | {"output": f"{output} {n}", "system": "xy"[n % 2]}
        | dict.fromkeys(["second", "other"], row["human"])
        for n, row in enumerate(made)
    ]


@pytest.fixture
def report(table):
    options = {"human": ["human", "second"], "judge": ["judge", "other"], "by": "task"}
    return judgeops.calibrate(table, **options, mix={"plain": 1})


def test_the_terminal_leads_with_the_finding_and_fits_80_columns(cli, public_sets, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = cli("report", public_sets / "nq301", "--detail").stdout.splitlines()
    assert lines[0].startswith("text-davinci-003 passes 55%")
    assert any(re.match(r"long +250 +! 55\.2% +9\.8% +0\.384", line) for line in lines)
    lines += cli("report", public_sets / "nq301").stdout.splitlines()[1:]
    assert max(len(line) for line in lines[1:] if not line.startswith("- ")) <= 80


@pytest.mark.parametrize("judges", [["judge"], ["judge", "other"]])
def test_the_short_report_has_one_table(table, judges):
    text = as_markdown(judgeops.calibrate(table, ["human", "second"], judges, by="task"))
    assert len(re.findall(r"^\|[ :|-]+\|$", text, re.M)) == 1
    assert "The raters agree at a Krippendorff's alpha of 1.000" in text


def test_figures_about_people_are_shown_once_for_several_judges(table, report):
    passed = f"{sum(row['human'] == 'pass' for row in table) / len(table):.1%}"
    assert as_markdown(report).count(f"People pass {passed}") == 1
    for text in (as_markdown(report, in_full=True), as_markdown(report, detailed=True)):
        headers = re.findall(r"\| (Pass rate|People's pass rate|Judge's pass rate) ", text)
        assert headers == [*["Judge's pass rate"] * 2, "Pass rate", "People's pass rate"]


@pytest.mark.parametrize(
    "command", [["report"], ["check"], ["judge", "compare", "--judge", "other"]]
)
def test_users_text_stays_text_in_the_terminal(cli, table, tmp_path, command):
    pd.DataFrame(table).to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    options = ("--human", "human", "--judge", "judge", "--by", "task")
    shown = cli(*command, tmp_path / "t.jsonl", *options).stdout
    assert "[bold red]\\x1b[2J" in shown
    assert "\x1b" not in shown


def test_fragments_hold_no_markup_of_the_users_and_no_inline_style(table, report):
    options = {"human": "human", "by": "task"}
    fragments = [
        body(report),
        body(judgeops.check(table, judge="judge", **options)),
        body(judgeops.compare_judges(table, judge=["other", "judge"], **options)),
    ]
    for fragment in fragments:
        assert "&lt;img src=x" in fragment
        assert not re.search(r"<(img|script|style)|\sstyle=|\x1b", fragment)


def test_plots_keep_the_names_of_judges_and_strata_as_text(report):
    names = {"judge": HOSTILE, "stratum": {HOSTILE: HOSTILE}}
    svg = plots.draw([row.model_copy(update=names) for row in report.results])
    assert "&lt;img src=x onerror=&quot;" in svg
    assert not re.search('<img|onerror="|\x1b', svg)


def test_only_tune_counts_become_links(workspace):
    store(workspace, rows(50, 50, 20, 20), holdout=0.5)
    bodies = {
        split: body(judgeops.calibrate("tickets", split=split), link=lambda _, k: f"/{k}")
        for split in ("tune", "holdout")
    }
    assert 'href="/false_pass"' in bodies["tune"]
    assert "href" not in bodies["holdout"]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1200), ("dark", 375)])
def test_the_page_stands_alone_and_is_accessible(browser, report, tmp_path, scheme, width):
    path = tmp_path / "report.html"
    path.write_text(report_page(report), encoding="utf-8")
    viewport = {"width": width, "height": 800}
    page = browser.new_page(color_scheme=scheme, viewport=viewport, bypass_csp=True)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    page.get_by_text("disagreements, with the judge's reasons").click()
    assert requests == [path.as_uri()]
    assert page.locator("script, img").count() == 0
    assert page.get_by_role("img", name=re.compile("^False pass of judge .* beyond")).count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert_accessible(page)
    page.close()


def test_a_long_stratum_name_stays_whole_at_80_columns(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    name = "quarterly_change_request"
    pd.DataFrame(rows(40, 40, 9, 9, task=name) + rows(9, 9, task="b")).to_csv(tmp_path / "t.csv")
    shown = cli(
        "report", tmp_path / "t.csv", "--human", "human", "--judge", "judge", "--by", "task"
    )
    assert any(line.startswith(f"{name} ") for line in shown.stdout.splitlines())
