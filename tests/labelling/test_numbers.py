"""Raters and leads on ordinal and numeric scales."""

import krippendorff
import numpy as np
import pytest
from playwright.sync_api import expect

from judgeops.access import OPERATOR
from judgeops.assisted.blocks import begin_block
from judgeops.assisted.findings import review_findings
from judgeops.assisted.reviews import ReviewOrder, open_review
from judgeops.errors import InputError
from judgeops.labelling.adjudication import Ruling, docket, rule
from judgeops.labelling.examples import seed_known, start_practice
from judgeops.labelling.quality import label_quality
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from judgeops.stats.agreement import interval_alpha
from tests.support.power import assert_covers
from tests.support.rating import Rater, draw, number_in, stored_labels, submission
from tests.support.screen import in_each_browser, saved, shown, start
from tests.support.sets import definition
from tests.support.web import assert_accessible, serving, signed_in_page

NUMERIC = {"scale": "numeric", "range": (-5, 10), "pass_mark": 6}
GRADES = {"scale": "ordinal", "values": list("12345"), "passing": ["4", "5"]}


def rated_set(workspace, scale, size, labelled=0, holdout=0):
    """Item n deserves n / 10, and the judge gives it 0.25 more, or -5 to every tenth."""
    criteria = {"score": {"question": "How good is it?", **scale}}
    made = Contents(
        definition(strata=[], criteria=criteria, holdout=holdout),
        [Item(f"i{n}", f"question {n}", f"answer {n}") for n in range(size)],
        [Label(f"i{n}", "score", "first", str(n / 10)) for n in range(labelled)],
        [
            Verdict(f"i{n}", "score", "cheap", str(n / 10 + 0.25 if n % 10 else -5))
            for n in range(labelled)
        ],
    )
    import_contents(workspace, OPERATOR, made)


def deserved(card):
    return number_in(card.parts[0].content) / 10


@pytest.mark.parametrize(
    ("scale", "first_two", "tie_break", "listed"),
    [
        (GRADES, (3, 4), False, []),
        (GRADES, (0, 2), False, ["majority"]),
        (GRADES, (2, 3), True, ["waiting"]),
        (NUMERIC, (6, 7.25), False, []),
        (NUMERIC, (-5, 5), False, ["majority"]),
        (NUMERIC, (5.9, 6), True, ["waiting"]),
    ],
)
def test_only_a_wide_split_or_one_on_passing_costs_more_work(
    workspace, scale, first_two, tie_break, listed
):
    rated_set(workspace, scale, 1, holdout=1)
    draw(workspace, 1, overlap=1)
    for name, choice in zip("ab", first_two, strict=True):
        Rater(workspace, name).work(lambda _, choice=choice: choice)
    assert [it.reason for it in docket(workspace, OPERATOR, "tickets").disputes] == listed
    assert bool(Rater(workspace, "c").work(lambda _: first_two[1])) == tie_break
    assert open_pool(workspace, "tickets").labels["score"].reference[0] >= 0


def test_a_number_out_of_range_is_refused_and_a_ruling_replaces_the_mean(workspace):
    rated_set(workspace, NUMERIC, 1, holdout=1)
    draw(workspace, 1)
    rater = Rater(workspace)
    card = rater.take()
    assert "from -5 to 10" in str(rater.send(submission(card, 10.5)).refused)
    rater.answer(card, 7.125)
    assert open_pool(workspace, "tickets").labels["score"].mean[0] == 7.125
    with pytest.raises(InputError, match="from -5 to 10"):
        rule(workspace, OPERATOR, "tickets", Ruling(position=0, value="11"))
    rule(workspace, OPERATOR, "tickets", Ruling(position=0, value=0))
    assert open_pool(workspace, "tickets").labels["score"].mean[0] == 0


def test_practice_known_answers_and_assisted_review_allow_a_near_number(workspace):
    rated_set(workspace, NUMERIC, 90, labelled=50)
    assert seed_known(workspace, OPERATOR, "tickets", 3).known == 3
    draw(workspace, 40, split="tune")
    learner = Rater(workspace, "learner", mode="practice")
    start_practice(workspace, learner.actor)
    for error, agrees in [(0.5, True), (-3, False)]:
        card = learner.take()
        (feedback,) = learner.answer(card, deserved(card) + error).feedback[card.handle]
        assert (feedback.choice, feedback.agrees) == (deserved(card), agrees)

    Rater(workspace, "near").work(lambda card: deserved(card) + 0.1)
    quality = {it.rater: it for it in label_quality(workspace, OPERATOR, "tickets").raters}
    assert quality["near"].known.value == 1

    opened = open_review(workspace, OPERATOR, "tickets", ReviewOrder(judge="cheap", items=90))
    assert 0 < opened.judge_wrong <= 5
    helper = Rater(workspace, "helper", mode="assisted")
    for _ in range(2):
        begin_block(workspace, helper.actor)
        helper.work(lambda card: card.suggestion.choice if card.suggestion else deserved(card))
    (found,) = review_findings(workspace, OPERATOR, "tickets").reviews
    assert (found.alone.accuracy.value, found.assisted.with_judge_when_wrong.value) == (1, 1)


def test_rater_agreement_is_interval_alpha(workspace):
    rated_set(workspace, NUMERIC, 40, holdout=1)
    draw(workspace, 40, overlap=1)
    rng = np.random.default_rng(0)
    given = (np.arange(40) / 10 + rng.uniform(-1.5, 1.5, (2, 40))).round(2)
    for name, row in zip("ab", given, strict=True):
        Rater(workspace, name).work(lambda card, row=row: row[round(10 * deserved(card))])
    quality = label_quality(workspace, OPERATOR, "tickets")
    expected = krippendorff.alpha(given, level_of_measurement="interval")
    assert quality.agreement[0].alpha.value == pytest.approx(expected)
    near = (abs(given[0] - given[1]) <= 15 / 8).mean()
    assert [row.agreement.value for row in quality.raters] == pytest.approx([near, near])


@pytest.mark.parametrize("families", [12, 100])
def test_interval_alpha_covers_the_truth(families):
    rng = np.random.default_rng(families)
    family, item = np.arange(families).repeat(3), np.arange(3 * families).repeat(2)

    def trial():
        quality = rng.exponential(size=families)[family] + rng.normal(size=len(family))
        numbers = quality[item] + rng.normal(size=len(item))
        figure = interval_alpha(numbers, item, family, np.ones(len(family))).figure
        return figure.low <= 2 / 3 <= figure.high

    assert_covers(trial)


@in_each_browser
@pytest.mark.usefixtures("closing_pages")
def test_numbers_are_typed_tapped_revised_and_ruled_on(workspace, browser):
    rated_set(workspace, NUMERIC, 5, holdout=1)
    draw(workspace, 5)
    with serving(workspace) as url:
        page, given = start(browser, workspace, url), {}
        for keys, value in [("7,25", "7.25"), ("-3", "-3"), ("10", "10")]:
            given[shown(page)] = value
            page.keyboard.type("11\n")
            expect(page.locator("#said")).to_contain_text("11 was not saved")
            page.keyboard.type("9")
            for _ in range(2):
                page.keyboard.press("Backspace")
            page.keyboard.type(keys + "\n")
            saved(page)
        assert_accessible(page)
        page.set_viewport_size({"width": 375, "height": 667})
        item = shown(page)
        page.keyboard.press("f")
        for name in ("0", "Decimal point", "5", "5"):
            page.get_by_role("button", name=name, exact=True).click()
        page.get_by_role("button", name="Save").click()
        saved(page)
        page.reload()
        shown(page)
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#number")).to_have_attribute("placeholder", "0.55")
        page.locator("#number").fill("0")
        page.locator("#number").press("Enter")
        saved(page)
        assert {it.item_id: it.value for it in stored_labels(workspace)} == given | {item: "0"}

        lead = signed_in_page(browser, workspace, url, "lead", "lead")
        lead.goto(f"{url}/sets/tickets/adjudication")
        lead.get_by_label("Your number").press_sequentially("6,5")
        lead.get_by_label("Your number").press("Enter")
        expect(lead.get_by_text("The ruling is saved.")).to_be_visible()
    assert [it.value for it in stored_labels(workspace, "adjudication")] == ["6.5"]


@in_each_browser
@pytest.mark.usefixtures("closing_pages")
def test_a_comma_that_may_separate_thousands_saves_nothing(workspace, browser):
    rated_set(workspace, {"scale": "numeric", "range": (0, 5000)}, 2, holdout=1)
    draw(workspace, 2)
    with serving(workspace) as url:
        page = start(browser, workspace, url)
        shown(page)
        page.keyboard.type("1,250\n")
        expect(page.locator("#said")).to_contain_text("without a comma")
        page.keyboard.type("1250\n")
        saved(page)
    assert [it.value for it in stored_labels(workspace)] == ["1250"]
