import re

import pytest

import judgeops
from judgeops.access import OPERATOR
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import stored_set
from tests.support.files import saved
from tests.support.sets import contents
from tests.support.web import client

PATH = "/sets/tickets/rubric"


def seen_in(page, action, after=""):
    forms = re.findall(rf'<form [^>]*/{action}">.*?</form>', page, re.DOTALL)
    form = next(form for form in forms if after in form)
    return re.search(r'name="seen" value="(\w+)"', form)[1]


@pytest.mark.parametrize(
    ("action", "after", "common", "first", "second"),
    [
        ("guidelines", "", {}, {"guidelines": "Be fair"}, {"description": "Support"}),
        (
            "criteria/correct",
            "",
            {"question": "Right?", "labels_stand": "true"},
            {"guidance": "Units count"},
            {"question": "Is it true?"},
        ),
        ("limits", "", {}, {"kappa": "0.71"}, {"false_pass": "0.13"}),
        (
            "limits",
            'value="b"',
            {"field": "topic", "value": "b"},
            {"kappa": "0.71"},
            {"kappa": "0.13"},
        ),
    ],
)
def test_a_stale_form_does_not_undo_another_leads_edit(
    workspace, action, after, common, first, second
):
    import_contents(workspace, OPERATOR, contents())
    lead = client(workspace, "lead")
    common = common | {"seen": seen_in(lead.get(PATH).text, action, after)}
    for _ in range(2):  # a double click is no conflict
        assert lead.post(f"{PATH}/{action}", data=common | first).status_code == 303
    saved = stored_set(workspace, "tickets").definition
    refused = lead.post(f"{PATH}/{action}", data=common | second)
    assert refused.status_code == 409
    assert stored_set(workspace, "tickets").definition == saved
    assert all(text in refused.text for text in (*first.values(), *second.values()))
    again = common | second | {"seen": seen_in(refused.text, action, after)}
    assert lead.post(f"{PATH}/{action}", data=again).status_code == 303
    assert stored_set(workspace, "tickets").definition != saved


def test_showing_a_field_makes_a_new_rubric_version(workspace):
    import_contents(workspace, OPERATOR, contents())
    lead = client(workspace, "lead")
    was = stored_set(workspace, "tickets").definition.criteria["correct"]
    assert 'name="show" value="topic"' in lead.get(PATH).text
    edit = {"question": was.question, "guidance": was.guidance, "show": "topic"}
    assert lead.post(f"{PATH}/criteria/correct", data=edit).status_code == 400
    lead.post(f"{PATH}/criteria/correct", data=edit | {"labels_stand": "false"})
    now = stored_set(workspace, "tickets").definition.criteria["correct"]
    assert now.show == ("topic",) and not now.stands(was.rubric)
    assert "also get: topic." in client(workspace, "developer").get(PATH).text


def rated(workspace, cli, tmp_path, *options):
    rows = "".join(f"q{n},a{n},{1 + n % 5},{1.2 + n % 4}\n" for n in range(40))
    path = saved(tmp_path / "tickets.csv", f"input,output,human,judge\n{rows}")
    cli("import", path, "--criterion", "good", "--lower-is-better", "human", *options)
    return client(workspace, "lead")


def test_a_lead_says_which_grades_pass_and_so_which_end_is_best(workspace, cli, tmp_path):
    lead = rated(workspace, cli, tmp_path)
    assert "The best grade is 1. None is said to pass" in lead.get(PATH).text
    form = {"passing": ["5", "4"], "seen": seen_in(lead.get(PATH).text, "good/pass-mark")}
    for _ in range(2):
        assert lead.post(f"{PATH}/criteria/good/pass-mark", data=form).status_code == 303
    assert "The best grade is 5. Those that pass: 5, 4." in lead.get(PATH).text
    (result,) = judgeops.calibrate("tickets").results
    assert (result.pass_rate.value, result.false_pass.count) == (pytest.approx(0.4), 6)


def test_a_lead_turns_a_numeric_scale_round(workspace, cli, tmp_path):
    lead = rated(workspace, cli, tmp_path, "--range", "1,5", "--pass-mark", "4")
    question = stored_set(workspace, "tickets").definition.criteria["good"].question
    form = {"question": question, "labels_stand": "true"}
    assert lead.post(f"{PATH}/criteria/good", data=form).status_code == 303
    assert "higher is better" in lead.get(PATH).text
    (result,) = judgeops.calibrate("tickets").results
    assert (result.pass_rate.value, result.false_pass.count) == (pytest.approx(0.4), 6)


def test_only_a_lead_is_offered_the_report_on_all_items(workspace, cli, tmp_path):
    lead = rated(workspace, cli, tmp_path, "--holdout", "0.5")
    cli("check", "tickets")
    link = 'href="/sets/tickets?split=all"'
    assert link in lead.get("/sets/tickets").text
    page = lead.get("/sets/tickets?split=all").text
    assert f'{link} aria-current="true"' in page
    assert "tickets (stored set), all items." in page
    assert re.search(r">40\s*<small>of 40<", page)
    developer = client(workspace, "developer")
    assert link not in developer.get("/sets/tickets").text


def test_a_lead_adds_and_removes_a_stratum_later(workspace):
    import_contents(workspace, OPERATOR, contents(strata=[]))
    lead, url = client(workspace, "lead"), "/sets/tickets/rubric/strata"
    assert '<option value="topic"' in lead.get("/sets/tickets/rubric").text
    assert client(workspace, "developer").post(url, data={"by": "topic"}).status_code == 403
    lead.post(url, data={"by": "topic"})
    assert stored_set(workspace, "tickets").definition.strata == ("topic",)
    assert "No item has a field" in lead.post(url, data={"by": "x"}, follow_redirects=True).text
    lead.post(url, data={"by": "topic", "remove": "true"})
    assert stored_set(workspace, "tickets").definition.strata == ()


def test_a_rewording_needs_new_words_and_says_what_it_set_aside(workspace):
    import_contents(workspace, OPERATOR, contents(30))
    lead = client(workspace, "lead")

    def reword(question, labels_stand):
        form = {"question": question, "labels_stand": labels_stand}
        return lead.post(f"{PATH}/criteria/correct", data=form, follow_redirects=True).text

    assert "is blank" in reword(" \t ", "true")
    assert "no label was set aside" in reword("Is it right?", "false")
    assert stored_set(workspace, "tickets").definition == contents().definition
    assert ">Saved.<" in reword("Is it true?", "true")
    assert "Saved. 30 earlier labels are set aside" in reword("Is it kind?", "false")
    assert ">Saved.<" in reword("Is it short?", "false")


def test_an_import_that_rewords_says_what_it_set_aside(workspace):
    import_contents(workspace, OPERATOR, contents(12))
    reworded = contents(0, criteria={"correct": {"question": "Is it kind?"}})
    imported = import_contents(workspace, OPERATOR, reworded, labels_stand=False)
    assert imported.labels_set_aside == 12
    assert "12 earlier labels are set aside, and in no figure." in imported.notes
