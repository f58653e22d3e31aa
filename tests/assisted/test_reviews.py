import json
import re
from collections import Counter

import numpy as np
import pytest
from playwright.sync_api import expect

from judgeops.access import OPERATOR, Actor
from judgeops.assisted.blocks import Workload, begin_block, next_step, record_workload
from judgeops.assisted.findings import review_findings
from judgeops.assisted.reviews import ReviewOrder, close_review, open_review
from judgeops.errors import ForbiddenError, InputError
from judgeops.labelling.consent import withdraw
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from judgeops.stats.proportions import share_difference
from tests.support.rating import FAIL, PASS, Rater, id_of, truthful
from tests.support.screen import in_each_browser, set_number
from tests.support.sets import contents
from tests.support.web import assert_accessible, serving, signed_in_page


def opened(workspace, size=300, **options):
    """The judge is wrong on every tenth item."""
    made = contents(size)
    for n, verdict in enumerate(made.verdicts[:size]):
        verdict.value = "pass" if (n % 3 > 0) ^ (n % 10 == 0) else "fail"
        verdict.rationale = "It looks so."
    import_contents(workspace, OPERATOR, made)
    order = ReviewOrder(**{"judge": "cheap", "items": 20, "seed": 1} | options)
    return open_review(workspace, OPERATOR, "tickets", order)


def take_part(workspace, name, choose, load=None):
    """Returns each item seen, in order, with whether its verdict was in view."""
    rater, seen = Rater(workspace, name, mode="assisted"), []
    while (step := begin_block(workspace, rater.actor)).task != "none":
        if step.task == "workload":
            scales = load and dict.fromkeys(Workload.model_fields, load[step.assisted])
            record_workload(workspace, rater.actor, scales and Workload(**scales))
        while card := rater.take():
            seen.append((id_of(card), card.suggestion is not None))
            rater.answer(card, choose(card), seconds=3 if card.suggestion else 8)
    return seen


def copies(card):
    return card.suggestion.choice if card.suggestion else truthful(card)


def latest(workspace):
    return review_findings(workspace, OPERATOR, "tickets").reviews[0]


def test_conditions_are_counterbalanced_over_tune_items(any_workspace):
    assert opened(any_workspace).judge_wrong == 6
    seen = [take_part(any_workspace, f"rater-{n}", truthful) for n in range(2, 6)]
    assert set(Counter(trial for each in seen for trial in each).values()) == {2}
    assert [each[0][1] for each in seen] == [True, False, True, False]
    assert len({(frozenset(each[:10]), each[0][1]) for each in seen}) == 4
    pool = open_pool(any_workspace, "tickets")
    assert not pool.holdout[[int(item[1:]) for item, _ in seen[0]]].any()
    assert pool.labels["correct"].raters == ("rater-1",)


def test_raters_who_copy_the_judge_are_found_out(workspace, cli, tmp_path):
    opened(workspace, workload=True)
    take_part(workspace, "rater-2", copies, load=(60, 20))
    assert "not counterbalanced" in latest(workspace).notes[0]
    take_part(workspace, "rater-3", copies)
    found, tune = latest(workspace), np.flatnonzero(~open_pool(workspace, "tickets").holdout)
    judge_right = np.mean(tune % 10 > 0)
    assert found.judge_accuracy.value == found.assisted.accuracy.value == pytest.approx(judge_right)
    assert (found.over_rater.value, found.over_judge.value) == pytest.approx((judge_right - 1, 0))
    assert [
        (
            it.with_judge_when_right.value,
            it.with_judge_when_wrong.value,
            it.median_seconds,
            it.workload["overall"],
        )
        for it in (found.alone, found.assisted)
    ] == [(1, 0, 8, 60), (1, 1, 3, 20)]
    said = " ".join(cli("assisted", "report", "tickets").stdout.split())
    assert re.search(r"right verdicts and 100% \(\d+% to 100%\) of its wrong", said)

    assert cli("export", "tickets", tmp_path / "out").exit_code == 0
    assert cli("import", tmp_path / "out", "--set", "copy").exit_code == 0
    assert json.loads(cli("assisted", "report", "copy", "--json").stdout)["reviews"] == [
        found.to_dict()
    ]
    withdraw(workspace, OPERATOR, "rater-2")
    assert (latest(workspace).raters, latest(workspace).assisted.workload) == (1, {})


def test_a_pair_that_beats_each_alone_is_recognised(workspace):
    opened(workspace, 800, items=160)
    for name, outcome in (("rater-2", "unclear"), ("rater-3", "beats_both")):
        take_part(workspace, name, lambda card: truthful(card) if card.suggestion else PASS)
        assert latest(workspace).outcome == outcome


def test_who_may_open_and_take_part(workspace):
    opened(workspace, raters=["rater-1", "rater-2"])
    with pytest.raises(InputError, match="evaluation judge"):
        opened(workspace, judge="sealed")
    with pytest.raises(ForbiddenError):
        open_review(workspace, Actor("developer", "developer"), "tickets", ReviewOrder())
    with pytest.raises(ForbiddenError, match="consent"):
        begin_block(workspace, Actor("rater-2", "rater"))
    author, invited, other = (Rater(workspace, f"rater-{n}", mode="assisted") for n in (1, 2, 3))
    tasks = [begin_block(workspace, each.actor).task for each in (author, invited, other)]
    assert tasks == ["none", "label", "none"]
    invited.answer(invited.take(), FAIL)
    close_review(workspace, OPERATOR, "tickets", 1)
    assert (invited.take(), next_step(workspace, invited.actor).task) == (None, "none")
    assert latest(workspace).over_rater.reason


@pytest.mark.parametrize(("first", "second"), [(0.95, 0.9), (0.7, 0.7)])
def test_the_interval_of_a_difference_covers_the_truth(first, second):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        hardness = np.repeat(rng.random(40), 2)
        luck = np.where(rng.random((2, 80)) < 0.5, hardness, rng.random((2, 80)))
        weights = np.tile(np.repeat(rng.choice([1.0, 3.0], 40), 2), (2, 1))
        found = share_difference(1.0 * (luck < [[first], [second]]), weights, np.arange(80) // 2)
        covered += found.low <= first - second <= found.high
    assert covered >= 0.93 * 300


@in_each_browser
def test_a_review_in_the_browser(any_workspace, browser):
    workspace = any_workspace
    import_contents(workspace, OPERATOR, contents(60))
    with serving(workspace) as url:
        lead = signed_in_page(browser, workspace, url, "lead")
        lead.goto("/sets/tickets/campaigns/assisted")
        set_number(lead.get_by_label("Items for each rater"), 4)
        lead.get_by_label("NASA-TLX").check()
        lead.get_by_role("button", name="Open the review").click()
        lead.get_by_text("Review 1 is open").wait_for()
        page = signed_in_page(browser, workspace, url, "rater", "rater-2")
        page.get_by_role("button", name="I agree").click()
        page.get_by_role("link", name="assisted review").click()
        for assisted, button in ((True, "Send"), (False, "Skip")):
            page.get_by_role("button", name="Start").click()
            for _ in range(2):
                page.locator("#item").wait_for()
                expect(page.get_by_text("The judge says")).to_be_visible(visible=assisted)
                handle = page.get_attribute("#item", "data-handle")
                page.keyboard.press("1")
                page.locator(f'#item[data-handle="{handle}"]').wait_for(state="hidden")
            page.get_by_role("link", name="Continue").click()
            page.get_by_role("button", name=button).wait_for()
            assert_accessible(page)
            form = page.locator("form.card").evaluate("it => Object.fromEntries(new FormData(it))")
            page.get_by_role("button", name=button).click()
            page.get_by_role("button", name=button).wait_for(state="detached")
            assert page.request.post("/assisted/workload", form=form).ok  # as a double click does
        page.get_by_text("Nothing is left").wait_for()
        lead.reload()
        assert_accessible(lead)
    found = latest(workspace)
    assert (found.alone.answers, found.assisted.answers) == (2, 2)
    assert (found.alone.workload, found.assisted.workload["overall"]) == ({}, 50)
