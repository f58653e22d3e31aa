"""Who is served an image, and what a rater and a lead see of it."""

import re

import pytest
from playwright.sync_api import expect

from judgeops import Client
from judgeops.access import OPERATOR
from judgeops.labelling.adjudication import Ruling, docket, rule
from judgeops.model.item_images import images_in
from judgeops.model.records import Contents, Item, Verdict
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool, stored_set
from labeling_ui.content import render_content
from tests.support.erasure import files_with, tables_with
from tests.support.images import GREEN, asking, colour_of, data_url, encoded
from tests.support.rating import PASS, Rater, draw, stored_labels
from tests.support.sets import definition
from tests.support.web import assert_accessible, client, serving, signed_in_page


def shade(n):
    return (10 + n, 0, 0)


def key_of(colour, **options):
    return images_in(data_url(colour, **options))[0].key


def store(workspace, count=6, holdout=1, **options):
    items = [
        Item(
            f"i/{n}",
            asking(f"question {n}", data_url(shade(n), **options), data_url(GREEN, **options)),
            "An answer.",
            fields={"private": data_url((0, 0, 10 + n))},
        )
        for n in range(count)
    ]
    import_contents(workspace, OPERATOR, Contents(definition(strata=[], holdout=holdout), items))


def number_of(card):
    return int(re.search(r"question (\d+)", card.parts[0].content)[1])


def test_a_rater_gets_only_the_shown_images_of_their_own_cards(any_workspace):
    store(any_workspace)
    draw(any_workspace, 6)
    card = Rater(any_workspace).take()
    Rater(any_workspace, "rater-2")
    n, own = number_of(card), client(any_workspace, "rater")
    path = f"/rate/images/card/{card.handle}/"
    reply = own.get(path + key_of(shade(n)))
    assert colour_of(reply.data) == shade(n) and reply.content_type == "image/png"
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    assert reply.headers["Cache-Control"] == "no-store"
    assert own.get(path + key_of(shade((n + 1) % 6))).status_code == 404
    assert own.get(path + key_of((0, 0, 10 + n))).status_code == 404
    assert own.get("/rate/images/card/%00/a").status_code == 404
    other = client(any_workspace, "rater", "rater-2")
    assert other.get(path + key_of(shade(n))).status_code == 404
    assert client(any_workspace, None).get(path + key_of(shade(n))).status_code == 302
    own.post("/rate/withdraw")
    assert own.get(path + key_of(shade(n))).status_code in (302, 403)


def test_a_developer_gets_no_image_of_the_holdout(workspace):
    store(workspace, 12, holdout=0.5)
    developer, lead = client(workspace, "developer"), client(workspace, "lead")
    held = open_pool(workspace, "tickets").holdout.tolist()
    assert 0 < sum(held) < 12
    for n, is_held in enumerate(held):
        page = lead.get(f"/sets/tickets/items/i%252F{n}").text
        path = re.search(r'data-images="(.*?)"', page)[1] + key_of(shade(n))
        assert "iVBOR" not in page and colour_of(lead.get(path).data) == shade(n)
        assert developer.get(path).status_code == (404 if is_held else 200)
        by_position = f"/sets/tickets/images/dispute/{n}/{key_of(shade(n))}"
        assert lead.get(by_position).status_code == 200
        assert developer.get(by_position).status_code == 403


def test_an_erased_or_undone_image_is_neither_served_nor_kept(workspace):
    store(workspace, 3)
    draw(workspace, 3)
    card = Rater(workspace).take()
    n, rater = number_of(card), client(workspace, "rater")
    erased, kept, undone = shade(n), shade((n + 1) % 3), (99, 9, 9)
    later = [Item("later", data_url(undone), "An answer.")]
    import_contents(workspace, OPERATOR, Contents(definition(strata=[], holdout=1), later))
    assert all(tables_with(workspace, encoded(it)) for it in (erased, undone))
    with Client() as team:
        team.undo_import("tickets", number=2)
        assert rater.get(f"/rate/images/card/{card.handle}/{key_of(erased)}").status_code == 200
        team.erase_items("tickets", items=[f"i/{n}"])
    assert rater.get(f"/rate/images/card/{card.handle}/{key_of(erased)}").status_code == 404
    assert not any(tables_with(workspace, encoded(it)) for it in (erased, undone))
    assert not files_with(workspace.settings.home, encoded(erased))
    path = f"/sets/tickets/images/item/i%252F{(n + 1) % 3}/"
    lead = client(workspace, "lead")
    assert [colour_of(lead.get(path + key_of(it)).data) for it in (kept, GREEN)] == [kept, GREEN]


def test_a_precedents_image_is_served_with_the_guide(workspace):
    store(workspace, 2)
    draw(workspace, 2)
    rater = Rater(workspace)
    first = rater.take()
    rater.answer(first, None)
    web, guide = client(workspace, "rater"), stored_set(workspace, "tickets").id
    path = f"/rate/images/guide/{guide}/{key_of(shade(number_of(first)))}"
    assert web.get(path).status_code == 404
    (dispute,) = docket(workspace, OPERATOR, "tickets").disputes
    ruling = Ruling(position=dispute.position, value="pass", note="So.", uses=("precedent",))
    rule(workspace, OPERATOR, "tickets", ruling)
    assert colour_of(web.get(path).data) == shade(number_of(first))


@pytest.mark.parametrize("url", ["https://example.org/a.png", "data:image/svg+xml;base64,PHN2Zy8+"])
def test_an_image_that_cannot_be_shown_says_so_and_loads_nothing(url):
    html = render_content(asking("?", url))
    assert "cannot be shown" in html and not re.search("<img|<item-image|src=|href=", html)


def test_a_rater_sees_enlarges_and_retries_images(browser, workspace):
    store(workspace, 24, size=(1600, 900))
    draw(workspace, 24)
    Rater(workspace)
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "rater", has_touch=True)
        loaded = []
        page.on("requestfinished", lambda it: "/card/" in it.url and loaded.append(it.url))
        page.goto("/rate")
        shown, viewer = page.locator("#item item-image img"), page.locator(".image-viewer")
        expect(shown).to_have_count(2)
        assert_accessible(page)

        page.keyboard.press("z")
        expect(viewer.get_by_role("heading")).to_have_text("Image 1 of 2")
        assert_accessible(page)
        fitted = viewer.locator("img").bounding_box()["width"]
        assert fitted > shown.first.bounding_box()["width"]
        for key in ("1", "ArrowRight", "z"):
            page.keyboard.press(key)
        expect(viewer.get_by_role("heading")).to_have_text("Image 2 of 2")
        assert viewer.locator("img").bounding_box()["width"] == pytest.approx(2 * fitted, abs=2)
        page.keyboard.press("Escape")
        expect(viewer).to_be_hidden()
        shown.last.tap()
        viewer.get_by_role("button", name="Close").click()
        assert not stored_labels(workspace)

        while len(set(loaded)) < 6:  # this item's and the next two's
            page.wait_for_event("requestfinished")
        page.route("**/images/card/**", lambda route: route.abort())
        for _ in range(3):
            expect(shown).to_have_count(2)  # from memory, since the server is out of reach
            handle = page.get_attribute("#item", "data-handle")
            page.keyboard.press(str(PASS + 1))
            expect(page.locator("#item")).not_to_have_attribute("data-handle", handle)
        failed = page.get_by_role("button", name="did not load. Try again")
        expect(failed).to_have_count(2)
        assert_accessible(page)
        page.unroute("**/images/card/**")
        failed.first.click()
        expect(shown).to_have_count(2)


def test_a_lead_sees_images_on_an_item_in_adjudication_and_among_errors(browser, workspace):
    store(workspace, 1, holdout=0, size=(400, 300), compress_level=0)  # of 360 KB each
    judged = definition(strata=[], holdout=0, judges={"j": {}})
    verdicts = [Verdict("i/0", "correct", "j", "fail")]
    import_contents(workspace, OPERATOR, Contents(judged, verdicts=verdicts))
    draw(workspace, 1, split="tune")
    rater = Rater(workspace)
    rater.answer(rater.take(), PASS, flagged=True)
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "lead")
        for path, count in (("items/i%252F0", 3), ("adjudication", 2), ("errors?judge=j", 2)):
            page.goto(f"/sets/tickets/{path}")
            expect(page.locator("item-image img")).to_have_count(count)
            page.locator("item-image button").first.press("Enter")
            expect(page.locator(".image-viewer img")).to_be_visible()
