import re

import pytest

from judgeops.access import OPERATOR
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import stored_set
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
