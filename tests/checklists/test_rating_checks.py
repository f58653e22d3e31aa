"""Rounds of whole items, and raters who answer an item's checks together."""

from collections import Counter

import numpy as np
import pytest
from playwright.sync_api import expect

import judgeops
from judgeops.access import OPERATOR
from judgeops.campaigns.drawing import draw_round
from judgeops.campaigns.planning.plan import plan_round
from judgeops.campaigns.progress import campaign_progress
from judgeops.campaigns.rounds import RoundOrder
from judgeops.labelling.adjudication import Ruling, docket, rule
from judgeops.labelling.exchange import earlier_items
from judgeops.labelling.leases import Offer, offer_items
from judgeops.sets.opening import open_pool, stored_set
from tests.support.checklists import (
    CITES,
    MET,
    NOT_APPLICABLE,
    NOT_MET,
    RUDE,
    answer_each,
    item,
    store,
    twelve_items,
)
from tests.support.rating import Rater, draw, stored_labels, submission
from tests.support.screen import in_each_browser
from tests.support.web import assert_accessible, client, serving, signed_in_page


def values(workspace):
    pool = open_pool(workspace, "tickets")
    texts = {row.id: row.fields["check_text"] for row in pool.items(range(pool.size))}
    return Counter((texts[label.item_id], label.value) for label in stored_labels(workspace))


def test_a_round_serves_each_item_once_with_all_its_checks(any_workspace, tmp_path):
    store(any_workspace, tmp_path, twelve_items())
    drawn = draw_round(any_workspace, OPERATOR, "tickets", RoundOrder(labels=26, overlap=0.25))
    assert (drawn.size, drawn.checks, drawn.ratings) == (12, 26, 15)
    assert sorted(drawn.items) == sorted(f"i{n}" for n in range(12))
    cards = []
    for rater in (Rater(any_workspace), Rater(any_workspace, "rater-2")):
        while card := rater.take():
            answer_each(rater, card, lambda _, text: NOT_APPLICABLE if "case" in text else MET)
            cards.append(card)
    assert len(cards) == 15
    assert {tuple(it.question for it in card.questions[:2]) for card in cards} == {
        ("Cites a source", "Is rude")
    }
    given = values(any_workspace)
    assert given["Cites a source", "pass"] == given["Is rude", "fail"] == 15
    (campaign,) = campaign_progress(any_workspace, OPERATOR, "tickets").campaigns
    assert (campaign.finished, campaign.checks, campaign.unsettled) == (12, 26, 0)


def test_a_split_check_alone_goes_to_a_third_rater_or_a_lead(workspace, tmp_path):
    store(workspace, tmp_path, [item(0, [CITES, RUDE, "Is short"])])
    draw(workspace, 3, raters=2)
    first, second, third = (Rater(workspace, name) for name in "abc")
    first.answer(first.take(), MET, flagged=True, note="Odd")
    answer_each(second, second.take(), lambda _, text: NOT_MET if text == "Is rude" else MET)
    assert [question.question for question in third.take().questions] == ["Is rude"]
    flagged, split = docket(workspace, OPERATOR, "tickets").disputes
    assert (flagged.reason, split.question.question) == ("flagged", "Is rude")
    not_met = split.values[split.question.choices.index("Not met")]
    rule(workspace, OPERATOR, "tickets", Ruling(position=split.position, value=not_met))
    assert open_pool(workspace, "tickets").labels["checks"].reference.tolist() == [0, 0, 0]
    assert third.take() is None
    (earlier,) = earlier_items(workspace, second.actor).items
    assert list(earlier.choices.values()) == [MET, NOT_MET, MET]


def test_a_new_rater_reads_of_met_and_not_of_pass(workspace, tmp_path):
    store(workspace, tmp_path, [item(0, [RUDE])])
    draw(workspace, 1)
    page = client(workspace, "rater").get("/rate/about").text
    assert ">Not met<" in page and ">pass<" not in page


def test_each_check_keeps_its_own_flag(workspace, tmp_path):
    store(workspace, tmp_path, [item(0, [CITES, RUDE, "Is short"])])
    draw(workspace, 3)
    rater = Rater(workspace)
    card = rater.take()
    first, second, third = (question.criterion for question in card.questions)

    def flag(question, *, flagged=True):
        said = {"flagged": flagged, "question": question, "seen": {"flagged": not flagged}}
        return rater.send(submission(card, None, **said) | {"answers": None}, want=1)

    flag(first)
    flag(second)
    assert set(flag(third).remarks[card.handle].flagged_checks) == {first, second, third}
    rater.answer(card, MET, note="Two are unclear")
    flag(first, flagged=False)
    disputes = docket(workspace, OPERATOR, "tickets").disputes
    assert [it.question.question for it in disputes] == ["Is rude", "Is short"]
    (earlier,) = earlier_items(workspace, rater.actor).items
    assert set(earlier.flagged_checks) == {second, third}


def test_a_corrected_check_replaces_the_old_one_in_the_queue(workspace, tmp_path):
    store(workspace, tmp_path, [item(0, [CITES, RUDE])])
    draw(workspace, 2)
    rater = Rater(workspace)
    stale = rater.take()
    store(workspace, tmp_path, [item(0, ["Cites two sources", RUDE])])
    assert [question.question for question in rater.take().questions] == ["Is rude"]
    draw(workspace, 5)
    card = rater.take()
    rater.send(
        submission(stale, MET) | {"answers": {stale.questions[1].criterion: {"choice": MET}}}
    )
    assert card.handle == stale.handle
    assert [question.question for question in rater.take().questions] == ["Cites two sources"]
    assert values(workspace) == {("Is rude", "fail"): 1}


def test_a_check_whose_verdict_a_rater_saw_gets_no_rating_from_them(workspace, tmp_path):
    store(workspace, tmp_path, [item(0, [CITES, RUDE])])
    draw(workspace, 2)
    offer_items(
        workspace, stored_set(workspace, "tickets"), "rater-1", [Offer(1, "checks", "pass")]
    )
    assisted, rater = Rater(workspace, mode="assisted"), Rater(workspace)
    card = assisted.take()
    assert card.suggestion.choice == NOT_MET
    assisted.answer(card, NOT_MET)
    rater.answer(rater.take(), MET)
    assert values(workspace) == {("Cites a source", "pass"): 1}


def test_items_are_drawn_whole_at_their_cells_rate(workspace, tmp_path):
    lists = [[{"text": f"c{k}", "judge": n % 4 > 0} for k in range(1 + n % 5)] for n in range(60)]
    store(workspace, tmp_path, [item(n, checks) for n, checks in enumerate(lists)])
    pool = open_pool(workspace, "tickets")
    first, times = pool.first_rows(np.arange(pool.size)), np.zeros(pool.size)
    for seed in range(60):
        plan = plan_round(pool, ["checks"], pool.versions[0], 75, seed=seed)
        assert set(plan.drawn) == set(np.flatnonzero(np.isin(first, first[plan.drawn])))
        times[plan.drawn] += 1
    assert (plan.cells == plan.cells[first]).all()
    heads = np.unique(first)
    drawn = np.bincount(plan.cells[np.intersect1d(plan.drawn, heads)])
    expected = 60 * (drawn / np.bincount(plan.cells[heads]))[plan.cells[heads]]
    assert np.abs(times[heads] - expected).max() < 4 * np.sqrt(60 / 4)
    assert times.sum() / 60 == pytest.approx(75, rel=0.1)


@in_each_browser
def test_a_long_checklist_takes_a_key_for_each_check(browser, workspace, tmp_path):
    store(workspace, tmp_path, [item(0, [RUDE, *(f"Step {n}" for n in range(29))])])
    draw(workspace, 30)
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "rater", "rater-1")
        page.get_by_role("button", name="I agree").press("Enter")
        expect(page.locator("#asked")).to_have_text("1/30: Is rude")
        page.keyboard.type("ff1f3fx2u")
        expect(page.locator("#saving")).to_have_text("Saved")
        page.reload()
        expect(page.locator("#asked")).to_have_text("4/30: Step 2")
        expect(page.locator(".folded", has_text="Flagged")).to_contain_text(["2/30", "3/30"])
        expect(page.locator("#flag")).to_have_attribute("aria-pressed", "false")
        painted = page.locator("#item .part").first.element_handle()
        page.keyboard.type("2" * 20)
        expect(page.locator("#questions .choices")).to_be_in_viewport(ratio=1)
        page.set_viewport_size({"width": 390, "height": 800})
        expect(page.locator("#questions .choices")).to_be_in_viewport(ratio=1)
        page.set_viewport_size({"width": 1280, "height": 600})
        expect(page.locator("#questions .choices")).to_be_in_viewport(ratio=1)
        assert painted.evaluate("part => part.isConnected")
        assert_accessible(page)
        page.keyboard.type("2" * 7)
        expect(page.locator("[data-state=finished]")).to_be_visible()
        page.context.close()
    stored = [label.value for label in stored_labels(workspace)]
    assert stored == ["fail", "not applicable", None, *["fail"] * 27]
    flagged = [label.value for label in stored_labels(workspace) if label.flagged]
    assert flagged == ["not applicable", None]


def test_labels_beyond_the_sets_checks_are_said_to_need_new_items(cli, workspace, tmp_path):
    checks = [{"text": text, "human": "met", "judge": "met"} for text in ("Cites", "Is short")]
    store(workspace, tmp_path, [item(n, checks) for n in range(2)], "holdout = 1")
    assert "That takes new items" in " ".join(judgeops.check("tickets").reasons)
    page = client(workspace, "lead").get("/sets/tickets").text
    assert "of rating, with a larger holdout." in page
    assert "--overlap" not in page
