"""A form survives a double click, a reload, Back and a refusal."""

import html
import re
from urllib.parse import urlsplit

import pytest
from werkzeug.datastructures import MultiDict

from judgeops.access import OPERATOR
from judgeops.accounts.credentials import holder
from judgeops.accounts.people import list_tokens
from judgeops.holdout.ledger import read_ledger
from judgeops.sets.importing import edit_definition, import_contents
from judgeops.sets.opening import stored_set
from tests.support.routes import in_use, plant
from tests.support.sets import contents
from tests.support.web import app_of, assert_accessible, client, serving, signed_in_page

RUBRIC = "/sets/tickets/rubric"
SENT_BY_SCRIPT = {"uploads.show_preview", "uploads.create", "uploads.add"}
ANSWERED_IN_PLACE = {"report.check", "report.compare", "runs.score", "improving.improve"}
"""Their results are not stored, so no redirect could show them."""


def from_page(path):
    return {"Referer": f"http://localhost{path}", "Accept": "text/html,*/*;q=0.8"}


def attribute(name, tag, default=None):
    found = re.search(rf'\s{name}="([^"]*)"', tag)
    return html.unescape(found[1]) if found else default


def post_forms(path, page):
    """The action and the prefilled fields of each form."""
    for tag, body in re.findall(r'(<form[^>]* method="post"[^>]*>)(.*?)</form>', page, re.DOTALL):
        assert "/static/forms.js" in page, path
        if re.search(r'<select|<textarea|<input(?! type="hidden")', body) and "no-draft" not in tag:
            assert attribute("autocomplete", tag) == "off", (path, tag)
        inputs = re.findall(r'<input type="(?:hidden|text|number)"[^>]*>', body)
        fields = [(attribute("name", it), attribute("value", it, "")) for it in inputs]
        fields += re.findall(r'(?s)<select name="(\w+)"(?:(?!</select).)*?"([^"]*)" selected', body)
        yield attribute("action", tag, path), MultiDict(fields)


def test_every_post_leaves_the_browser_at_a_page_that_it_can_reload(workspace):
    """Each route gets an empty form, and each form of each page is sent as it stands."""
    planted, lead = plant(workspace), client(workspace, "lead")
    urls, sent, faults, accepted = app_of(workspace).url_map.bind("localhost"), [], [], set()
    with in_use(planted):
        for _, method, path in planted.requests():
            if method == "POST" and not path.startswith("/api/"):
                sent.append((RUBRIC, path, {}))
            elif not path.startswith(("/api/", "/static/", "/join/")):
                with lead.get(path) as page:
                    if page.mimetype == "text/html":
                        sent += [(path, *form) for form in post_forms(path, page.text)]
        assert len(sent) > 90
        for page, action, fields in sent:
            endpoint = urls.match(urlsplit(action).path, "POST")[0]
            if endpoint in SENT_BY_SCRIPT or action.startswith(("/join/", "/sign-out")):
                continue
            answer = lead.post(action, data=fields, headers=from_page(page))
            address = answer.location
            if answer.status_code != 303:
                address = attribute("data-address", answer.text)
                is_result = answer.status_code == 200 and endpoint in ANSWERED_IN_PLACE
                if not is_result and not re.search(r'role="alert"|name="spend_try"', answer.text):
                    faults.append((action, answer.status_code))
            reloaded = lead.get(address, follow_redirects=True)
            if reloaded.status_code != 200:
                faults.append((action, address, reloaded.status_code))
            if answer.status_code == 303 and "data-refusal" not in reloaded.text:
                accepted.add(endpoint)
    assert faults == []
    assert {"people.create_token", "campaigns.record_draw", "drift.save"} <= accepted
    assert len(accepted) > 15


def test_a_refusal_returns_only_to_a_page_of_the_app_and_never_in_a_loop(workspace):
    plant(workspace)
    lead, rename = client(workspace, "lead"), "/sets/tickets/data/rename?to=x&judge=no+one"
    back = lead.get(rename, headers=from_page("/sets/tickets/data"), follow_redirects=True)
    assert (back.request.path, back.status_code) == ("/sets/tickets/data", 200)
    assert re.search("data-refusal>[^<]*no one", back.text)
    assert lead.get(rename, headers=from_page(rename)).status_code == 404
    for referrer in ("http://other.invalid/people", "http://localhost//other.invalid/", "http://["):
        answer = lead.post("/people", headers=from_page("/") | {"Referer": referrer})
        assert (answer.status_code, answer.location) == (400, None)


def test_seeding_without_tune_items_comes_back_with_the_reason(workspace):
    import_contents(workspace, OPERATOR, contents(holdout=1))
    path, lead = "/sets/tickets/agreement", client(workspace, "lead")
    back = lead.post(f"{path}/known", data={"items": 5}, headers=from_page(path)).location
    assert back == path and "data-refusal>No tune item" in lead.get(path).text


def test_the_address_of_a_check_shows_it_and_spends_no_try(workspace):
    plant(workspace)
    lead, path = client(workspace, "lead"), "/sets/tickets/check"
    tries = read_ledger(workspace, OPERATOR, "tickets").entries
    checked = lead.post(path, data={"judge": "cheap", "scope": "overall"}).text
    reloaded = lead.get(attribute("data-address", checked)).text
    assert reloaded.partition("<main")[2] == checked.partition("<main")[2]
    assert lead.get(f"{path}?judge=sealed&spend_try=true").location == "/sets/tickets?judge=sealed"
    assert lead.get(path).location == "/sets/tickets"
    assert read_ledger(workspace, OPERATOR, "tickets").entries == tries


@pytest.fixture
def page(browser, workspace):
    """A lead's tab. `posts` has the path of each POST that it sent."""
    plant(workspace)
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "lead")
        page.posts, errors = [], []
        page.on("request", lambda it: it.method == "POST" and page.posts.append(it.url[len(url) :]))
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        page.context.close()
    assert errors == []


def press(page, button):
    with page.expect_navigation():
        page.get_by_role("button", name=button, exact=True).first.click()


def test_a_secret_is_made_once_and_outlives_a_reload(page, workspace):
    page.goto("/account")
    with page.expect_navigation():
        page.get_by_role("button", name="Create a token").dblclick(delay=30)
    token = page.get_by_label("The new token for ci").input_value()
    page.reload(), page.go_back(), page.go_forward()
    assert token not in page.content()
    page.goto("/people")
    page.get_by_label("Name", exact=True).fill("rater-2")
    with page.expect_navigation():  # as when Enter is pressed again while the answer is on its way
        page.locator("form.card").evaluate(
            "form => { form.requestSubmit(); setTimeout(() => form.requestSubmit()) }"
        )
    link = page.get_by_label("Send this link to rater-2").input_value()
    page.reload()
    assert page.get_by_label("Name", exact=True).input_value() == ""
    assert page.posts == ["/account/tokens", "/people"]
    assert len(list_tokens(workspace, OPERATOR).tokens) == 1
    assert holder(workspace, "invitation", link.rpartition("/")[2]).name == "rater-2"
    app, (cookie,) = app_of(workspace), page.context.cookies()
    session = app.session_interface.get_signing_serializer(app).loads(cookie["value"])
    kept = str(session) + page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    assert token not in kept and link not in kept


def test_what_was_typed_outlives_a_reload_back_and_a_refusal(page, workspace):
    page.goto(RUBRIC)
    guidelines, limit = page.get_by_label("Guidelines"), page.locator("[name=false_pass]").last
    guidelines.fill("Be kind.\nBe brief.")
    page.get_by_text("topic: b").click()
    limit.fill("10")
    page.reload()
    assert page.get_by_text("It has not been sent").count() == 2
    assert_accessible(page)
    page.goto("/people"), page.go_back()
    with page.expect_navigation():
        limit.press("Enter")
    assert page.url.endswith(RUBRIC)
    assert page.evaluate("document.activeElement.closest('form').false_pass.value") == "10"
    assert "false_pass" in page.get_by_role("alert").inner_text()
    assert limit.is_visible() and guidelines.input_value() == "Be kind.\nBe brief."
    press(page, "Save the guidelines")
    assert stored_set(workspace, "tickets").definition.guidelines == "Be kind.\nBe brief."
    page.get_by_role("button", name="Discard").click()
    page.reload()
    assert (limit.input_value(), page.locator(".draft").count(), len(page.posts)) == ("", 0, 2)
    guidelines.fill("Private")
    page.goto("/account")
    press(page, "Sign out")
    assert "Private" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")


def test_a_draft_never_replaces_what_someone_else_saved_unasked(page, workspace):
    def other_lead_saves(**changes):
        edit_definition(workspace, OPERATOR, "tickets", lambda it: it.model_copy(update=changes))

    page.goto(RUBRIC)
    guidelines = page.get_by_label("Guidelines")
    guidelines.fill("Mine")
    page.goto("/people")
    other_lead_saves(guidelines="Theirs", description="Their description")
    page.go_back()
    assert guidelines.input_value() == "Theirs"
    page.get_by_role("button", name="Put my edits back").click()
    other_lead_saves(guidelines="Theirs again")
    press(page, "Save the guidelines")
    assert "Someone else changed this" in page.get_by_role("alert").inner_text()
    assert guidelines.input_value() == "Mine"
    page.reload()
    assert guidelines.input_value() == "Theirs again"
    page.get_by_role("button", name="Put my edits back").click()
    press(page, "Save the guidelines")
    saved = stored_set(workspace, "tickets").definition
    assert (saved.guidelines, saved.description) == ("Mine", "Their description")
    assert (len(page.posts), page.locator(".draft").count()) == (2, 0)


def test_an_answer_that_is_no_redirect_is_not_sent_again(page, tmp_path):
    page.goto("/sets/tickets?judge=cheap")
    press(page, "See why")
    page.reload(), page.goto("/people"), page.go_back()
    assert page.title().startswith("Check of cheap")
    (tmp_path / "run.csv").write_text("task,verdict\na,pass\nb,fail\n")
    page.goto("/runs")
    page.locator("[name=run]").set_input_files(tmp_path / "run.csv")
    page.locator("[name=by]").fill("no such column")
    page.locator("[name=spend_try]").check()
    press(page, "Score")
    page.reload()
    assert page.locator("[name=by]").input_value() == "no such column"
    assert not page.locator("[name=spend_try]").is_checked()
    assert page.posts == ["/sets/tickets/check", "/runs"]


def test_the_second_click_of_a_double_click_presses_nothing_on_the_next_page(page):
    page.goto("/sets/tickets/campaigns")
    press(page, "Close")
    page.get_by_role("button", name="Reopen").hover()
    page.mouse.down(click_count=2), page.mouse.up(click_count=2)
    press(page, "Reopen")
    page.get_by_role("button", name="Close").wait_for()
    assert len(page.posts) == 2
