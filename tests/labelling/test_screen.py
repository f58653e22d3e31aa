"""The rater's screen in a real browser, against a real server."""

import re
from collections import defaultdict
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from sklearn.metrics import cohen_kappa_score
from sqlalchemy import update

from judgeops.access import OPERATOR
from judgeops.accounts.people import invite
from judgeops.labelling.leases import Offer, offer_items
from judgeops.labelling.queue import LEASES
from judgeops.model.records import Contents, Item, Verdict
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import stored_set
from tests.support.rating import (
    FAIL,
    Rater,
    draw,
    exported,
    stored_labels,
    unlabelled,
    unlabelled_pairs,
)
from tests.support.screen import (
    in_each_browser,
    label,
    saved,
    set_number,
    set_offline,
    shown,
    start,
)
from tests.support.sets import contents, definition
from tests.support.web import assert_accessible, serving, signed_in_page, spawn_server

pytestmark = [in_each_browser, pytest.mark.usefixtures("closing_pages")]

# Playwright cannot replay a request of Firefox's, so these wrap the page's own `fetch`.
LOSE_REPLIES = """() => {
  const send = fetch;
  window.fetch = (...request) => send(...request).then(() => Promise.reject(new TypeError("lost")));
}"""
RECORD_REPLIES = """() => {
  const send = fetch;
  const read = async (reply) => `${[...reply.headers]}${await reply.clone().text()}`;
  window.replies = [];
  window.fetch = (...request) => {
    const reply = send(...request);
    replies.push(reply.then(read).catch(() => ""));
    return reply;
  };
}"""


def load_ahead(page):
    """Once a later exchange has been answered, the hand is full."""
    item = label(page)
    saved(page)
    return item


def values(workspace):
    return {it.item_id: it.value for it in stored_labels(workspace)}


def test_three_raters_and_a_lead_produce_the_report_that_the_export_implies(
    any_workspace, browser, cli, tmp_path
):
    workspace = any_workspace
    unlabelled(workspace, 24, holdout=1)
    items = draw(workspace, 24, judge="cheap", overlap=0.5)
    hard = {item: iter("120") for item in items[0:8:2]}

    def rate(page):
        """The first two raters of a hard item split, and the third cannot tell."""
        item = shown(page)
        label(page, next(hard[item]) if item in hard else "1" if int(item[1:]) % 3 else "2")

    with serving(workspace) as url:
        pages = {f"rater-{n}": start(browser, workspace, url, f"rater-{n}") for n in (1, 2, 3)}
        offline = pages["rater-1"]
        rate(offline)
        saved(offline)
        set_offline(offline, True)
        for _ in range(3):
            rate(offline)
        expect(offline.locator("#saving")).to_have_text("Offline, 3 kept here")
        rate(pages["rater-2"])
        set_offline(offline, False)
        saved(offline)
        for page in [*pages.values()] * 3:
            page.reload()
            ready = page.locator("#item, [data-state=finished], [data-state=held]")
            while ready.filter(visible=True).get_attribute("id") == "item":
                rate(page)
                saved(page)
        expect(page.get_by_text("All done")).to_be_visible()

        lead = signed_in_page(browser, workspace, url, "lead")
        lead.goto("/sets/tickets/adjudication")
        expect(lead.get_by_text("Raters split: 4")).to_be_visible()
        assert_accessible(lead)
        for left in range(4, 0, -1):
            expect(lead.get_by_role("button", name="Rule: fail")).to_have_count(left)
            lead.get_by_role("button", name="Rule: fail").first.click()
        expect(lead.get_by_text("Nothing to adjudicate")).to_be_visible()
        report = lead.request.get("/api/v1/sets/tickets/report?judge=cheap").json()

    assert cli("export", "tickets", tmp_path / "out").exit_code == 0
    given = defaultdict(lambda: defaultdict(list))
    for row in exported(tmp_path / "out" / "labels.csv"):
        given[row["item_id"]][row["kind"] or "rating"].append(row["label"])
    assert [len(given[item]["rating"]) for item in items] == [3, 1] * 4 + [2, 1] * 8
    human = {item: (each["adjudication"] or each["rating"])[0] for item, each in given.items()}
    verdicts = exported(tmp_path / "out" / "verdicts.csv")
    judge = {row["item_id"]: row["verdict"] for row in verdicts if row["judge"] == "cheap"}
    results = [result for result in report["results"] if result["judge"] == "cheap"]
    assert len(results) == 3
    for result in results:
        topic = result["stratum"].get("topic")
        own = [item for item in items if topic in (None, "ab"[int(item[1:]) % 5 == 0])]
        people, judged = [human[item] for item in own], [judge[item] for item in own]
        pairs = list(zip(people, judged, strict=True))
        expected = {
            "false_pass": pairs.count(("fail", "pass")) / people.count("fail"),
            "false_failure": pairs.count(("pass", "fail")) / people.count("pass"),
            "pass_rate": people.count("pass") / len(own),
            "kappa": cohen_kappa_score(people, judged),
        }
        assert {name: result[name]["value"] for name in expected} == pytest.approx(expected)


def test_keys_label_undo_revise_flag_and_take_notes(any_workspace, browser):
    workspace = any_workspace
    unlabelled(workspace)
    items = draw(workspace, 30)
    with serving(workspace) as url:
        page = start(browser, workspace, url)
        load_ahead(page)
        page.keyboard.press("f")
        page.keyboard.press("n")
        page.keyboard.type("1 u 0 fun 好x")
        for key in ("Backspace", "ArrowLeft", "Enter", "9", "Control+1"):
            page.keyboard.press(key)
        assert [label(page, "0"), label(page, "1")] == items[1:3]
        page.keyboard.press("Backspace")
        saved(page)
        assert (shown(page), values(workspace)) == (items[2], {items[0]: "pass", items[1]: None})
        noted = stored_labels(workspace)[1]
        assert (noted.note, noted.flagged, noted.seconds > 0) == ("1 u 0 fun 好", True, True)
        page.get_by_role("button", name="fail").dblclick()
        saved(page)

        elsewhere = signed_in_page(browser, workspace, url, "rater")
        assert shown(elsewhere) == items[3]
        expect(elsewhere.locator("#progress")).to_contain_text("3 done · 27 left")
        for item in reversed(items[:3]):
            elsewhere.keyboard.press("ArrowLeft")
            expect(elsewhere.locator("#item")).to_contain_text(f"question {item[1:]}")
        expect(elsewhere.get_by_role("button", name="pass")).to_have_attribute(
            "aria-pressed", "true"
        )
        assert (label(elsewhere, "2"), shown(elsewhere)) == (items[0], items[1])
        expect(elsewhere.locator("#note")).to_have_value(noted.note)
        saved(elsewhere)
        assert values(workspace) == {items[0]: "fail", items[1]: None, items[2]: "fail"}
        elsewhere.keyboard.press("u")
        saved(elsewhere)
        assert values(workspace)[items[0]] == "pass"


def test_labels_survive_lost_replies_a_reload_a_second_tab_and_a_restart(
    any_workspace, browser, spawn
):
    workspace = any_workspace
    unlabelled(workspace)
    items = draw(workspace, 40)
    server, url = spawn_server(spawn)
    page = start(browser, workspace, url)
    load_ahead(page)
    page.evaluate(LOSE_REPLIES)
    label(page)
    expect(page.locator("#saving")).to_have_text("Offline, 1 kept here")
    assert len(stored_labels(workspace)) == 2
    page.route("**/exchange", lambda route: route.abort())
    label(page)
    page.reload()
    expect(page.locator("#saving")).to_contain_text("kept here")
    page.unroute_all(behavior="wait")
    assert shown(page) == items[3]

    tab = page.context.new_page()
    tab.goto("/rate")
    assert load_ahead(tab) == items[3]
    expect(page.locator("#item")).to_contain_text(f"question {items[4][1:]}")

    server.kill()
    server.wait()
    assert [label(tab), label(tab)] == items[4:6]
    expect(tab.locator("#saving")).to_have_text("Offline, 2 kept here")
    spawn_server(spawn, urlsplit(url).port)
    saved(tab)
    assert [it.item_id for it in stored_labels(workspace)] == items[:6]
    assert len(all_rows(workspace)) == 6


def test_a_long_spell_offline_with_fast_keys_undo_and_key_repeat_loses_nothing(workspace, browser):
    unlabelled(workspace, 400)
    items = draw(workspace, 400)
    with serving(workspace) as url:
        page = start(browser, workspace, url)
        for _ in range(4):
            load_ahead(page)
        set_offline(page, True)
        page.keyboard.type("12" * 12 + "uu" + "00")
        for _ in range(5):
            page.keyboard.down("2")
        page.keyboard.up("2")
        assert shown(page) == items[29]
        set_offline(page, False)
        saved(page)
        assert shown(page) == items[29]
    given = ["pass"] * 4 + ["pass", "fail"] * 11 + [None, None, "fail"]
    assert values(workspace) == dict(zip(items, given, strict=False))


def test_an_unfinished_item_and_a_half_typed_note_survive_a_reload(workspace, browser):
    criteria = {"correct": {"question": "Is it right?"}, "kind": {"question": "Is it kind?"}}
    unlabelled(workspace, criteria=criteria)
    items = draw(workspace, 30)

    def stored():
        saved(page)
        return [(it.item_id, it.value, it.note, it.flagged) for it in stored_labels(workspace)]

    with serving(workspace) as url:
        page = start(browser, workspace, url)
        page.keyboard.type("2fnhalf a thought")
        page.reload()
        expect(page.locator("#note")).to_have_value("half a thought")
        expect(page.locator("#asked")).to_have_text("Is it kind?")
        label(page, "1")
        assert stored() == [(items[0], it, "half a thought", True) for it in ("fail", "pass")]
        for key in ("ArrowLeft", "n", "End", "!"):
            page.keyboard.press(key)
        page.reload()
        assert shown(page) == items[1]
        assert {note for _, _, note, _ in stored()} == {"half a thought!"}
        expect(page.locator("#note")).to_be_hidden()


def test_a_pairs_choices_keep_their_words_whole_on_a_phone(workspace, browser):
    unlabelled_pairs(workspace, 3)
    draw(workspace, 3)
    with serving(workspace) as url:
        page = start(browser, workspace, url, viewport={"width": 360, "height": 700})
        lines = page.locator(".choices span").first.evaluate(
            """span => {
              const word = new Range();
              word.setStart(span.firstChild, 0);
              word.setEnd(span.firstChild, "Response".length);
              return word.getClientRects().length;
            }"""
        )
        assert (lines, page.evaluate("document.documentElement.scrollWidth")) == (1, 360)


def all_rows(workspace):
    with workspace.db.read() as session:
        return session.connection().exec_driver_sql("SELECT * FROM labels").all()


def test_labels_wait_out_an_expired_session_and_never_pass_to_another_rater(workspace, browser):
    unlabelled(workspace)
    items = draw(workspace, 30)
    with serving(workspace) as url:
        page = start(browser, workspace, url)
        load_ahead(page)
        page.context.clear_cookies()
        label(page, "2")
        expect(page.get_by_text("You are signed out")).to_be_visible()
        Rater(workspace, "rater-2")
        for name, count in (("rater-2", 1), ("rater-1", 2)):
            tab = page.context.new_page()
            tab.goto(invite(workspace, OPERATOR, name, "rater").path)
            if name == "rater-1":  # a link asks before it replaces whoever is signed in
                tab.get_by_role("button", name="Sign in").click()
            shown(tab)
            saved(tab)
            expect(tab.locator("#refused")).to_be_hidden()
            assert [(it.item_id, it.rater) for it in stored_labels(workspace)] == [
                (item, "rater-1") for item in items[:count]
            ]


def test_a_rater_is_blind_sees_the_exact_text_and_reaches_no_other_host(workspace, browser):
    text = "**question 7**  <b>kept</b>\n<script>alert(1)</script>\n![x](/x.png)\n" + "long\n" * 200
    chat = [
        {
            "role": "assistant",
            "content": "hello, question 7",
            "model": "SECRET-model",
            "name": "SECRET",
        }
    ]
    criteria = {"correct": {"question": "Is it <right>?", "guidance": "Think."}}
    made = definition(name="SECRET-set", criteria=criteria, judges={"SECRET-judge": {}})
    fields = {"topic": "SECRET-topic", "system": "SECRET-system"}
    ids = [f"SECRET-{n}" for n in range(3)]
    verdicts = [Verdict(it, "correct", "SECRET-judge", "fail", rationale="SECRET") for it in ids]
    items = [Item(it, chat, text, family="SECRET", fields=fields) for it in ids]
    import_contents(workspace, OPERATOR, Contents(made, items, verdicts=verdicts))
    draw(workspace, 3, raters=2, campaign="SECRET", name="SECRET-set")
    Rater(workspace, "SECRET-rater").work(lambda _: FAIL, note="SECRET")
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "rater")
        seen, hosts = [page.content()], set()
        page.on("request", lambda request: hosts.add(urlsplit(request.url).netloc))
        page.add_init_script(f"({RECORD_REPLIES})()")
        page.get_by_role("button", name="I agree").click()
        load_ahead(page)
        page.keyboard.press("r")
        assert page.locator("#item .graded .text").text_content() == text
        for size, scheme in (((390, 700), "dark"), ((1280, 700), "light")):
            page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
            page.emulate_media(color_scheme=scheme)
            for height in (0, 1500):
                page.evaluate("height => scrollTo(0, height)", height)
                for part in ("#asked", ".guidance", ".choices"):
                    expect(page.locator(part)).to_be_in_viewport(ratio=1)
            assert page.locator("html").evaluate("it => it.scrollWidth - it.clientWidth") == 0
            assert_accessible(page)
        with page.expect_response("**/guide*"):
            page.keyboard.press("g")
        seen += [page.content(), page.request.get("/api/v1/rating/earlier").text()]
        replies = page.evaluate("Promise.all(replies)")
        assert any("hello" in reply for reply in replies)
        seen += replies
    assert hosts == {urlsplit(url).netloc}
    assert "hello" in "".join(seen)
    assert "SECRET" not in "".join(seen)


def test_practice_several_criteria_and_withdrawal(any_workspace, browser):
    workspace = any_workspace
    criteria = {
        "correct": {"question": "Is it right?"},
        "tone": {"question": "How kind?", "scale": "ordinal", "values": ["low", "mid", "high"]},
    }
    import_contents(workspace, OPERATOR, contents(30, criteria=criteria))
    unlabelled(workspace, 1, start=30, criteria=criteria)
    draw(workspace, 1)
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "rater", "rater-2")
        assert_accessible(page)
        page.get_by_role("button", name="practise").click()
        for _ in range(4):
            expected = "Right" if int(label(page)[1:]) % 3 else "Not quite"
            expect(page.locator("#feedback")).to_contain_text(expected)
            page.keyboard.press("Enter")
        page.get_by_role("link", name="Start labelling").click()
        page.wait_for_url("**/rate")
        for key in "1u23":
            label(page, key)
        expect(page.get_by_text("All done")).to_be_visible()
        given = [(it.criterion, it.value) for it in stored_labels(workspace)[30:]]
        assert given == [("correct", "fail"), ("tone", "high")]
        page.goto("/rate/about")
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Withdraw").click()
        expect(page.get_by_text("You have withdrawn")).to_be_visible()
    assert len(stored_labels(workspace)) == 30


def test_a_lead_forecasts_draws_and_follows_a_round(any_workspace, browser):
    workspace = any_workspace
    unlabelled(workspace, holdout=0.2)  # so that any draw has tune items to seed from
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "lead")
        page.goto("/sets/tickets/campaigns")
        page.get_by_role("link", name="Draw a round").click()
        set_number(page.get_by_label("Items", exact=True), 25)
        expect(page.get_by_text("would draw 25 items")).to_be_visible()
        assert_accessible(page)
        page.get_by_role("button", name="Draw 25 items").click()
        expect(page.get_by_text("0 of 25")).to_be_visible()
        Rater(workspace).work()
        Rater(workspace, "rater-2").work()
        page.reload()
        expect(page.get_by_text("25 of 25")).to_be_visible()
        assert_accessible(page)
        page.get_by_role("link", name="Agreement").click()
        page.get_by_role("button", name="Seed known answers").click()
        expect(page.get_by_text("Known-answer items:")).to_be_visible()
        assert_accessible(page)


def test_a_flag_and_note_from_a_phone_outlast_an_answer_in_a_stale_tab(workspace, browser):
    unlabelled(workspace)
    items = draw(workspace, 10)
    with serving(workspace) as url:
        laptop = start(browser, workspace, url)
        phone = signed_in_page(browser, workspace, url, "rater")
        assert shown(phone) == shown(laptop) == items[0]
        phone.keyboard.type("fnThe log is cut off")
        phone.keyboard.press("Enter")
        expect(phone.locator("#item")).to_be_focused()
        saved(phone)
        lead = signed_in_page(browser, workspace, url, "lead")
        lead.goto("/sets/tickets/adjudication")
        expect(lead.get_by_text("The log is cut off")).to_be_visible()
        expect(lead.get_by_text("No answer")).to_be_visible()

        label(laptop, "2")
        saved(laptop)
        (stored,) = stored_labels(workspace)
        assert (stored.value, stored.note, stored.flagged) == ("fail", "The log is cut off", True)
        laptop.keyboard.press("u")
        saved(laptop)
        laptop.reload()
        expect(laptop.locator("#note")).to_have_value("The log is cut off")
        laptop.keyboard.type("f1")
        saved(laptop)
        (stored,) = stored_labels(workspace)
        assert (stored.value, stored.note, stored.flagged) == ("pass", "The log is cut off", False)


def draw_three(workspace, criteria):
    items = [Item(f"i{n}", f"question {n}", "an answer") for n in range(3)]
    import_contents(workspace, OPERATOR, Contents(definition(strata=[], criteria=criteria), items))
    draw(workspace, 3)


def test_a_digit_key_stores_the_value_that_it_shows(workspace, browser):
    presses = {
        "0 1 2 3": {"3": "3", "0": "0", "x": None},
        "0 1 2 3 4 5 6 7 8 9 10": {"0": "0", "1": "1", "a": "10"},
        "-2 -1 0 1 2": {"2": "2", "-2": "-2", "b": "-1"},
        "2 3 4 5": {"2": "2", "015": "5", "x": None},
        "5 4 3 2 1": {"1": "1", "5": "5", "3": "3"},
        "0 0.5 1": {"1": "1", "a": "0.5", "0": "0"},
        "P0 P1 P2": {"0": "P0", "1": "P1", "2": "P2"},
    }
    criteria = {
        f"scale-{n}": {"question": "How good?", "scale": "ordinal", "values": scale.split()}
        for n, scale in enumerate(presses)
    }
    draw_three(workspace, criteria)
    with serving(workspace) as url:
        page = start(browser, workspace, url)
        for turn in range(3):
            shown(page)
            for keys in presses.values():
                for button in page.locator(".choices button").all_inner_texts():
                    key, value = button.split(maxsplit=1)
                    assert not key.isdigit() or key == value.removeprefix("P")
                page.keyboard.type([*keys][turn])
        saved(page)
    expected = [[*keys.values()][turn] for turn in range(3) for keys in presses.values()]
    assert [label.value for label in stored_labels(workspace)] == expected


def test_typing_ten_as_two_digits_is_pointed_out(workspace, browser):
    scale = {"question": "How good?", "scale": "ordinal", "values": [str(n) for n in range(11)]}
    draw_three(workspace, {"grade": scale})
    with serving(workspace) as url:
        page = start(browser, workspace, url)
        page.clock.set_fixed_time(0)
        page.keyboard.type("10")
        expect(page.locator("#news")).to_contain_text("If you meant 10, undo with U and press A")


def test_late_and_assisted_flags_reach_a_lead_who_has_withdrawn_as_a_rater(any_workspace, browser):
    workspace = any_workspace
    unlabelled(workspace)
    (item,) = draw(workspace, 1)
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "lead")
        page.goto("/rate")
        page.get_by_role("button", name="I agree").click()
        page.goto("/rate/about")
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Withdraw").click()
        expect(page.get_by_text("you can go on ruling")).to_be_visible()
        rater = start(browser, workspace, url, "rater-2")
        assert shown(rater) == item
        with workspace.db.write() as session:
            session.connection().execute(update(LEASES).values(expires=0))
        assert Rater(workspace).work() == [item]
        rater.keyboard.type("fnCame back late\n1")
        saved(rater)
        offer_items(
            workspace,
            stored_set(workspace, "tickets"),
            "rater-2",
            [Offer(int(item[1:]), "correct", "pass")],
        )
        rater.goto("/rate?mode=assisted")
        shown(rater)
        rater.keyboard.type("fnThe judge misread it\n2")
        saved(rater)

        page.goto("/sets/tickets/adjudication")
        late, assisted = (page.locator(".opinions li").nth(index) for index in (1, 2))
        expect(late).to_contain_text(re.compile("flagged.*too late.*Came back late", re.S))
        expect(assisted).to_contain_text(re.compile("flagged.*assisted.*misread it", re.S))
        page.get_by_role("button", name="Rule: fail").click()
        expect(page.get_by_text("Nothing to adjudicate")).to_be_visible()
