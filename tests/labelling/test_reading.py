"""Reading and marking a transcript on the rater's screen, and on a lead's pages."""

import json

import pytest
from playwright.sync_api import expect

from judgeops.access import OPERATOR
from judgeops.labelling.leases import Offer, offer_items
from judgeops.model.marks import Mark
from judgeops.model.places import places_of
from judgeops.model.records import Contents, Item, Verdict
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import stored_set
from tests.support.rating import Rater, draw, stored_labels, unlabelled
from tests.support.screen import in_each_browser, label, saved, set_offline, shown, start, tap
from tests.support.sets import definition
from tests.support.transcripts import POLICY, agent_run, calling, returning
from tests.support.web import assert_accessible, serving, signed_in_page

pytestmark = [in_each_browser, pytest.mark.usefixtures("closing_pages")]

SELECT = """(element, words) => {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  const point = (at) => {
    for (const node of nodes) if (at <= node.length) return [node, at]; else at -= node.length;
  };
  const at = element.textContent.indexOf(words);
  getSelection().setBaseAndExtent(...point(at), ...point(at + words.length));
}"""
HIGHLIGHTED = """(kind) => [...(CSS.highlights.get(kind) ?? [])].map((found) => {
  const range = new Range();
  range.setStart(found.startContainer, found.startOffset);
  range.setEnd(found.endContainer, found.endOffset);
  return range.toString();
})"""
PAIRWISE = {"better": {"question": "Which?", "scale": "pairwise"}}


def draw_all(workspace, items, raters=1, verdicts=(), **changes):
    made = definition(strata=[], holdout=0, **changes)
    import_contents(workspace, OPERATOR, Contents(made, items, verdicts=verdicts))
    draw(workspace, len(items), split="tune", raters=raters)


def runs(count, policy=lambda number: POLICY):
    whole = [agent_run(number, policy=policy(number)) for number in range(count)]
    return [Item(f"i{number}", run[:2], run[2:]) for number, run in enumerate(whole)]


def read_to_the_end(page):
    page.locator("#item [data-shared]").last.scroll_into_view_if_needed()
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done, 100)))")


def test_keys_and_the_outline_move_between_steps_and_give_no_answer(workspace, browser):
    values = [f"grade {letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    criteria = {"grade": {"question": "Which?", "scale": "ordinal", "values": values}}
    draw_all(workspace, runs(1), criteria=criteria)
    with serving(workspace) as url:
        page = start(browser, workspace, url)
        current = page.locator(".step.current")
        for key, words in (("Shift+J", "on Monday"), ("k", '"try": 4'), ("Shift+K", "my parcel")):
            page.keyboard.press(key)
            expect(current).to_contain_text(words)
            expect(current).to_be_in_viewport()
        page.keyboard.press("j")
        expect(current.get_by_text("depot-1-29")).to_be_hidden()
        page.keyboard.press("Enter")
        expect(current.get_by_text("depot-1-29")).to_be_visible()
        page.keyboard.press("o")
        expect(page.locator(".steps summary")).to_contain_text("1 error")
        expect(page.locator(".steps li")).to_have_count(7)
        expect(page.locator(".steps li:has(.bad)")).to_contain_text("2 track")
        assert_accessible(page)
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        expect(current).to_contain_text("Error: no such parcel")
        keys = page.locator(".choices kbd").all_inner_texts()
        assert not set(keys) & set("JKMO") and len(keys) > 20
        assert page.evaluate("find('depot-4-17')")
        saved(page)
    assert not stored_labels(workspace)


def test_json_is_indented_with_every_token_kept_and_the_raw_view_has_it_as_written(
    workspace, browser
):
    written = (
        r'{"b":12345678901234567890123,"a":1.10,"a":[ ],"s":"x,\": {y}\u00e9\\n","p":"@@\n+z"}'
    )
    long = json.dumps({"rows": list(range(200))})
    draw_all(
        workspace, [Item("i1", "question 1", [calling("a", "f", written), returning("a", long)])]
    )
    with serving(workspace) as url:
        page = start(browser, workspace, url)
        arguments, result = (page.locator("#item [data-json]").nth(index) for index in (0, 1))
        assert arguments.text_content().splitlines() == [
            "{",
            '  "b": 12345678901234567890123,',
            '  "a": 1.10,',
            '  "a": [ ],',
            r'  "s": "x,\": {y}\u00e9\\n",',
            r'  "p": "@@\n+z"',
            "}",
        ]
        assert result.text_content() == json.dumps(json.loads(long), indent=2)
        page.keyboard.press("r")
        expect(result).to_be_visible()
        assert [arguments.text_content(), result.text_content()] == [written, long]
        page.keyboard.press("r")
        expect(result).to_be_hidden()


def test_only_what_every_item_shares_is_folded_and_only_once_it_was_read(workspace, browser):
    draw_all(workspace, runs(4, lambda number: f"Today is day {number}.\n{POLICY}"))
    with serving(workspace) as url:
        page = start(browser, workspace, url, viewport={"width": 1280, "height": 1200})
        fold = page.locator("#item .shared")
        read_to_the_end(page)
        page.reload()
        read_to_the_end(page)
        expect(fold).to_have_count(0)
        label(page)
        expect(fold).to_have_text(POLICY)
        expect(page.get_by_text(f"Today is day {shown(page)[1:]}.")).to_be_visible()
        expect(page.get_by_text("Rule 7")).to_be_hidden()
        assert_accessible(page)
        page.keyboard.press("r")
        expect(page.get_by_text("Rule 7")).to_be_visible()


def test_text_that_was_never_on_the_screen_stays_open(workspace, browser):
    policy = "\n".join(f"Rule {number}: check the parcel first." for number in range(200))
    draw_all(workspace, runs(2, lambda _: policy))
    with serving(workspace) as url:
        page = start(browser, workspace, url)
        page.keyboard.press("Shift+J")
        label(page)
        expect(page.locator("#progress")).to_contain_text("1 done")
        expect(page.get_by_text("Rule 100:")).to_be_visible()


@pytest.mark.parametrize("paired", [False, True])
def test_one_systems_own_prompt_is_never_folded(workspace, browser, paired):
    def run(number, system):
        return agent_run(number, 1, POLICY.replace("check", ("weigh", "shake")[system]))

    items = [
        Item(f"i{n}", "", run(n, 0), run(n, 1)) if paired else Item(f"i{n}", "", run(n, n % 2))
        for n in range(4)
    ]
    draw_all(workspace, items, **({"criteria": PAIRWISE} if paired else {}))
    with serving(workspace) as url:
        page = start(browser, workspace, url, viewport={"width": 1280, "height": 1600})
        for _ in items:
            read_to_the_end(page)
            expect(page.locator("#item .shared")).to_have_count(0)
            label(page)
            saved(page)


def test_marks_by_key_and_mouse_survive_offline_and_reach_another_device_and_the_lead(
    any_workspace, browser
):
    workspace, (item,) = any_workspace, runs(1)
    item.output[-1]["content"] = "It **arrives**\r\non Monday 🙂 at noon."
    draw_all(workspace, [item], verdicts=[Verdict("i0", "correct", "j", "pass")], judges={"j": {}})
    with serving(workspace) as url:
        page = start(browser, workspace, url)
        set_offline(page, True)
        page.get_by_text("no such parcel").click()
        page.get_by_role("button", name="Mark", exact=True).click()
        page.locator("#item .graded .prose").evaluate(SELECT, " at noon")
        page.keyboard.press("m")
        page.locator("#item .fold summary").first.click()
        page.locator("#item .fold [data-json]").first.evaluate(SELECT, '1-3",\n    "hour": 3')
        page.get_by_role("button", name="Mark", exact=True).click()
        for key in ("Shift+K", "Shift+M", "ArrowRight", "ArrowRight", "ArrowLeft"):
            page.keyboard.press(key)
        page.keyboard.press("Shift+ArrowRight")
        page.keyboard.press("m")
        expect(page.locator("#saving")).to_have_text("Offline, 4 kept here")
        set_offline(page, False)
        saved(page)

        phone = signed_in_page(browser, workspace, url, "rater")
        phone.set_viewport_size({"width": 390, "height": 800})
        expect(phone.locator("#marks li")).to_have_count(4)
        assert_accessible(phone)
        phone.get_by_role("button", name="Remove the mark Output, step 2").click()
        saved(phone)
        page.keyboard.type("f2")
        saved(page)
        (stored,) = stored_labels(workspace)
        words = ["is my", '1-3", "hour": 3', "at noon"]
        assert [place.words for place in places_of(item, stored.marks)] == words
        assert stored.marks[2] == Mark(part="output", step=5, start=28, end=35)

        lead = signed_in_page(browser, workspace, url, "lead")
        for path in ("errors?judge=j", "adjudication", "items/i0"):
            lead.goto(f"/sets/tickets/{path}")
            expect(lead.get_by_text("Output, step 5 (assistant): “at noon”")).to_be_visible()
            found = lead.evaluate(HIGHLIGHTED, "mark")
            assert [" ".join(text.split()) for text in found] == words
            assert_accessible(lead)
        lead.get_by_role("button", name="Marked Output, step 1").click()
        expect(lead.get_by_text("depot-1-3").first).to_be_in_viewport()


def test_a_pair_shows_where_it_differs_and_a_mark_names_the_output(workspace, browser):
    outputs = (f"Take the train from the main station at {hour} sharp." for hour in ("nine", "ten"))
    draw_all(workspace, [Item("i1", "question 1", *outputs)], criteria=PAIRWISE)
    with serving(workspace) as url:
        page = start(browser, workspace, url)
        assert sorted(page.evaluate(HIGHLIGHTED, "difference")) == ["nine", "ten"]
        page.get_by_role("button", name="Differences").click()
        assert page.evaluate(HIGHLIGHTED, "difference") == []
        page.get_by_text("at ten sharp").click()
        page.keyboard.type("m1")
        saved(page)
    assert stored_labels(workspace)[0].marks == (Mark(part="output_b"),)


def test_a_step_and_words_are_marked_by_touch(workspace, browser):
    draw_all(workspace, runs(1))
    with serving(workspace) as url:
        page = start(
            browser, workspace, url, viewport={"width": 390, "height": 800}, has_touch=True
        )
        tap(page.get_by_role("button", name="Final answer"))
        tap(page.locator("#mark"))
        page.locator(".step.current").evaluate(SELECT, "Monday")
        tap(page.locator("#mark"))
        tap(page.get_by_role("button", name="fail"))
        saved(page)
    whole, words = stored_labels(workspace)[0].marks
    assert (whole, words.start, words.end) == (Mark(part="output", step=5), 18, 24)


def test_on_a_phone_the_question_its_whole_guidance_and_a_wide_table_can_be_read(
    workspace, browser
):
    guidance = "\n".join(f"Point {number} of the guidance." for number in range(8))
    criteria = {f"c{n}": {"question": f"Question {n}?", "guidance": guidance} for n in range(8)}
    row = "|".join(["", *["departure"] * 12, "\n"])
    table = row + "|-" * 12 + "|\n" + row
    draw_all(workspace, [Item("i1", "question 1", table)], criteria=criteria)
    with serving(workspace) as url:
        page = start(browser, workspace, url, viewport={"width": 390, "height": 700})
        assert page.locator("#item td").first.bounding_box()["height"] < 40
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        for number in range(7):
            expect(page.locator("#asked")).to_have_text(f"Question {number}?")
            for part in ("#asked", ".choices"):
                expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
            label(page)
        page.get_by_role("button", name="All of the guidance").click()
        assert page.locator(".guidance").evaluate("it => it.scrollHeight <= it.clientHeight")


def test_a_returning_rater_gets_the_guidelines_and_can_undo_in_a_review_after_a_reload(
    workspace, browser
):
    Rater(workspace)
    unlabelled(workspace, guidelines="Mind the **dates**.")
    offer_items(workspace, stored_set(workspace, "tickets"), "rater-1", [Offer(9, "correct")])
    earlier = Rater(workspace, mode="assisted")
    earlier.work()
    offer_items(
        workspace,
        stored_set(workspace, "tickets"),
        "rater-1",
        [Offer(at, "correct", "pass") for at in (1, 2)],
    )
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "rater")
        page.goto("/rate?mode=assisted")
        expect(page.locator("#introduction")).to_contain_text("Mind the **dates**.")
        assert_accessible(page)
        assert label(page) == "i1"
        saved(page)
        page.reload()
        assert shown(page) == "i2"
        page.keyboard.press("u")
        expect(page.locator("#item")).to_contain_text("question 1")
        expect(page.locator("#introduction")).to_be_hidden()
        with page.expect_response("**/earlier*"):
            page.keyboard.press("u")
        saved(page)
    assert [it.item_id for it in stored_labels(workspace, "assisted")] == ["i9"]
