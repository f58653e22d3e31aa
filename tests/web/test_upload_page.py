"""A team uploads its own files in a browser: no column and no answer has a stock name."""

import io
import re

import pytest
from playwright.sync_api import expect

from judgeops import Client
from judgeops.files.options import ReadOptions
from judgeops.sets.opening import open_pool
from labeling_ui.controls import name_options
from labeling_ui.sets.upload_form import LABELS
from tests.support.files import csv_text, saved
from tests.support.web import assert_accessible, client, serving, signed_in_page

HEADER = ["Vorgang", "Filiale", "Anliegen", "Entwurf", "Prüfung", "Sterne", "Risiko"]
ROLES = {
    "Vorgang": "Item id",
    "Filiale": "Stratum",
    "Anliegen": "Input",
    "Entwurf": "Output to grade",
    "Prüfung": "People's labels",
    "Sterne": "A judge's verdicts",
    "Risiko": "A judge's verdicts",
}
QUESTION = "Darf der Entwurf so hinaus?"
PASS, FAIL = 0, 1


def drafts(path, start=0, header=HEADER):
    """People release the first two of every four. `Sterne` is out of 10, and `Risiko` of 100."""
    rows = [
        [
            f"V-{n}",
            ("Nord", "Süd")[n % 2],
            f"Wo bleibt meine Bestellung {n}?",
            f"Ihre Bestellung {n} kommt am Montag.",
            ("frei", "frei", "zurück", "zurück")[n % 4],
            (9, 4, 8, 2)[n % 4],
            (5, 20, 70, 95)[n % 4],
        ]
        for n in range(start, start + 12)
    ]
    return saved(path, csv_text([header, *rows], delimiter=";"))


@pytest.fixture
def page(browser, workspace):
    with serving(workspace) as url:
        opened, errors = signed_in_page(browser, workspace, url, "lead"), []
        opened.on("pageerror", errors.append)
        yield opened
        opened.context.close()
    assert errors == []


def settled(page):
    page.wait_for_selector("#preview[aria-busy=false] #more", state="attached")


def choose_file(page, path, address="/new-set"):
    page.goto(address)
    page.get_by_label("File").first.set_input_files(path)
    settled(page)


def choose(page, label, option):
    page.get_by_label(label).first.select_option(label=option)
    settled(page)


def fill(page, label, text):
    control = page.get_by_label(label).first
    control.fill(text)
    control.blur()
    settled(page)


def problem(page):
    text = page.locator("#problem").inner_text()
    assert "--" not in text
    return text


def map_drafts(page):
    for column, role in ROLES.items():
        choose(page, f"What {column} holds", role)
    choose(page, "Scale", "Pass or fail")
    assert "'frei'" in problem(page)
    assert_accessible(page)
    choose(page, "“frei” means", "pass")
    choose(page, "“zurück” means", "fail")
    assert "5 to 95, kept as scores" in page.inner_text("#preview")
    assert "“Score that passes”" in page.inner_text("#preview")
    fill(page, "Score that passes in Sterne", "7,5")
    fill(page, "Score that passes in Risiko", "50")
    choose(page, "Direction of Risiko", "High is bad")


def answers(workspace, name):
    pool = open_pool(workspace, name)
    return {"people": pool.labels["correct"].reference.tolist()} | {
        judge: pool.verdicts(pool.version(judge, "correct")).values.tolist()
        for judge in pool.definition.judges
    }


def expected(fours):
    return {
        "people": [PASS, PASS, FAIL, FAIL] * fours,
        "Sterne": [PASS, FAIL, PASS, FAIL] * fours,
        "Risiko": [PASS, PASS, FAIL, FAIL] * fours,
    }


def test_a_file_is_mapped_once_through_a_reload_back_and_a_double_click(page, workspace, tmp_path):
    path = drafts(tmp_path / "montag.csv")
    choose_file(page, path)
    map_drafts(page)
    fill(page, "Name of the set", "Entwürfe")
    fill(page, "Holdout share", "0.5")
    page.get_by_label("Question").first.fill(QUESTION)  # and the cursor stays in it
    outcome = "It would create the set Entwürfe, with 12 items, 12 labels, 24 verdicts."
    for leave in (page.reload, lambda: (page.goto("/"), page.go_back())):
        leave()
        if not page.get_by_label("File").first.input_value():
            page.get_by_text("Choose montag.csv again. Your choices are kept.").wait_for()
            page.get_by_label("File").first.set_input_files(path)
        expect(page.locator("#outcome")).to_have_text(outcome, timeout=60_000)
        settled(page)
        expect(page.get_by_label("Question").first).to_have_value(QUESTION)
    page.set_viewport_size({"width": 375, "height": 800})
    page.get_by_text("More options").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert_accessible(page)
    page.get_by_role("button", name="Create the set").dblclick()
    page.wait_for_url("**/sets/Entw*")
    assert "Added 12 items" in page.inner_text("main")
    definition = open_pool(workspace, "Entwürfe").definition
    assert (definition.strata, definition.holdout) == (("Filiale",), 0.5)
    assert definition.criteria["correct"].question == QUESTION
    assert answers(workspace, "Entwürfe") == expected(3)

    choose_file(page, drafts(tmp_path / "dienstag.csv", 12), "/sets/Entwürfe/files")
    assert_accessible(page)
    page.get_by_role("button", name="Add to the set").dblclick()
    page.wait_for_url(re.compile(r"/sets/Entw[^/]*$"))
    assert answers(workspace, "Entwürfe") == expected(6)

    renamed = [name.replace("Entwurf", "Antwort") for name in HEADER]
    choose_file(page, drafts(tmp_path / "mittwoch.csv", 24, renamed), "/sets/Entwürfe/files")
    assert "'Entwurf' held the output" in problem(page)
    page.get_by_role("button", name="If 'Antwort' holds the output").click()
    page.wait_for_selector("#outcome")
    page.get_by_role("button", name="Add to the set").click()
    page.wait_for_url(re.compile(r"/sets/Entw[^/]*$"))
    assert answers(workspace, "Entwürfe") == expected(9)
    [item] = open_pool(workspace, "Entwürfe").items([35])
    assert (item.id, item.output) == ("V-35", "Ihre Bestellung 35 kommt am Montag.")
    assert len(Client().list_imports("Entwürfe").imports) == 3


def test_a_corrected_file_keeps_the_choices_and_another_file_does_not(page, tmp_path):
    path = saved(tmp_path / "t.csv", "Nr,input,output,Note\na,q,r,no\na,s,t,yes\n")
    choose_file(page, path)
    choose(page, "What Nr holds", "Item id")
    choose(page, "What Note holds", "People's labels")
    assert "'a'" in problem(page)
    saved(path, "Nr,input,output,Note\na,q,r,no\nb,s,t,yes\nc,u,v,no\n")
    page.reload()
    page.get_by_text("Choose t.csv again").wait_for()
    page.get_by_label("File").first.set_input_files(path)
    assert "3 items, 3 labels" in page.inner_text("#outcome")
    page.get_by_label("File").first.set_input_files(saved(tmp_path / "u.csv", "input,output\nq,r"))
    assert "with 1 item." in page.inner_text("#outcome")


def test_outputs_alone_get_a_question_a_scale_and_strata(page, workspace, tmp_path):
    text = "input,output,Haus\n" + "".join(f"q{n},a{n},{'AB'[n % 2]}\n" for n in range(6))
    choose_file(page, saved(tmp_path / "roh.csv", text))
    choose(page, "What Haus holds", "Stratum")
    fill(page, "Question", "Wie höflich?")
    page.get_by_label("Scale").first.select_option("ordinal")
    settled(page)
    fill(page, "Grades or categories", "grob, knapp, herzlich")
    page.get_by_role("button", name="Create the set").click()
    page.wait_for_url("**/sets/roh")
    definition = open_pool(workspace, "roh").definition
    [criterion] = definition.criteria.values()
    assert (criterion.question, criterion.values) == ("Wie höflich?", ("grob", "knapp", "herzlich"))
    assert definition.strata == ("Haus",)


def test_names_and_answers_may_have_quotes_and_line_breaks(page, workspace, tmp_path):
    judge, good = 'Bot "2"\n<b>0:100</b>', 'sehr "gut",\nja'
    rows = [["input", "output", "human", judge], ["q", "a", good, 80], ["r", "b", "fail", 30]]
    choose_file(page, saved(tmp_path / "t.csv", csv_text(rows)))
    choose(page, "What Bot", "A judge's verdicts")
    choose(page, "Scale", "Pass or fail")
    choose(page, "” means", "pass")
    fill(page, "Score that passes in Bot", "50")
    page.get_by_role("button", name="Create the set").click()
    page.wait_for_url("**/sets/t")
    assert list(answers(workspace, "t").values()) == [[PASS, FAIL]] * 2


def test_an_option_with_a_fixed_value_is_named_as_the_page_offers_it():
    assert name_options("If '--id none' is a field, pass --checks none, or --scale numeric.") == (
        "If '--id none' is a field, use “A list of checks is only a field”, or the scale "
        "“A number in a range”."
    )


def test_every_option_has_a_control(workspace):
    form = {"file": (io.BytesIO(b"input,output,human,judge\nq,a,pass,0.9\n"), "t.csv")}
    html = client(workspace, "lead").post("/uploads/preview", data=form).text
    controls = set(re.findall(r'(?:name|data-role|value)="(\w+)', html))
    aliases = {"low": "range", "field": "keep"}
    offered = {aliases.get(name, name) for name in controls} | {"regraded"}  # for a stored set
    assert set(ReadOptions.model_fields) == set(LABELS) <= offered


def test_a_judge_can_be_named_among_the_raters(page, workspace, tmp_path):
    text = "id,output,who,said\n1,x,ann,pass\n1,x,bot,fail\n2,y,ann,fail\n2,y,bot,pass\n"
    choose_file(page, saved(tmp_path / "rows.csv", text))
    choose(page, "What said holds", "People's labels")
    choose(page, "What who holds", "Raters' names")
    fill(page, "Raters that are judges", "bot")
    expect(page.get_by_label("What bot holds")).to_have_value("judge:bot")
    page.get_by_role("button", name="Create the set").click()
    page.wait_for_url("**/sets/rows")
    pool = open_pool(workspace, "rows")
    assert pool.labels["correct"].raters == ("ann",)
    assert pool.verdicts(pool.version("bot", "correct")).values.tolist() == [FAIL, PASS]
