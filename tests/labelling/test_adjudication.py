import json

import krippendorff
import numpy as np
import pytest

from judgeops.access import OPERATOR, Actor
from judgeops.campaigns.progress import campaign_progress
from judgeops.campaigns.rounds import set_closed
from judgeops.errors import ForbiddenError, InputError, NotFoundError
from judgeops.labelling import claims
from judgeops.labelling.adjudication import Ruling, docket, rule
from judgeops.labelling.consent import withdraw
from judgeops.labelling.examples import seed_known, start_practice
from judgeops.labelling.guide import read_guide
from judgeops.labelling.leases import Offer, offer_items
from judgeops.labelling.quality import label_quality
from judgeops.model.records import Label
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool, stored_set
from tests.support.rating import (
    FAIL,
    PASS,
    Rater,
    add_labels,
    draw,
    id_of,
    number_in,
    stored_labels,
    truthful,
    unlabelled,
    unlabelled_pairs,
)
from tests.support.sets import contents
from tests.support.web import client


def decide(workspace, position, value, actor=OPERATOR, **options):
    rule(workspace, actor, "tickets", Ruling(position=position, value=value, **options))


def reasons(workspace):
    return {f"i{it.position}": it.reason for it in docket(workspace, OPERATOR, "tickets").disputes}


def half_labelled(workspace):
    """Items 0 to 29 have labels. Item n shares a family with item n + 30 when n is even."""
    made = contents(60)
    made.labels = made.labels[:30]
    for n, item in enumerate(made.items):
        item.family = f"family-{n if n % 2 else n % 30}"
    import_contents(workspace, OPERATOR, made)
    return open_pool(workspace, "tickets")


def test_the_queue_lists_what_needs_a_ruling_most_pressing_first(any_workspace):
    unlabelled(any_workspace)
    items = draw(any_workspace, 6, raters=2)
    answers = {
        "majority": ["pass", "fail", "pass"],
        "waiting": ["pass", "fail"],
        "cannot_tell": [None, None, None],
        "split": ["pass", "fail", None],
        "flagged": ["pass", "pass"],
        "agreed": ["fail", "fail"],
    }
    cases = dict(zip(answers, items, strict=True))
    add_labels(
        any_workspace,
        [
            Label(
                cases[case], "correct", f"rater-{n}", value, flagged=case == "flagged", note="why"
            )
            for case, values in answers.items()
            for n, value in enumerate(values)
        ],
    )
    order = ["split", "cannot_tell", "flagged", "waiting", "majority"]
    assert list(reasons(any_workspace).items()) == [(cases[case], case) for case in order]
    shown = docket(any_workspace, OPERATOR, "tickets").model_dump_json()
    assert ("why" in shown, "sealed" in shown, "cheap" in shown) == (True, False, False)


def test_a_ruling_settles_the_item_and_keeps_the_originals(any_workspace):
    unlabelled(any_workspace)
    (item,) = draw(any_workspace, 1, raters=2)
    at = int(item[1:])
    Rater(any_workspace).work(lambda _: PASS)
    Rater(any_workspace, "rater-2").work(lambda _: FAIL)
    third = Rater(any_workspace, "rater-3")
    assert third.take()

    def reference():
        return open_pool(any_workspace, "tickets").labels["correct"].reference[at]

    decide(any_workspace, at, "fail")
    assert (reference(), reasons(any_workspace), third.take()) == (FAIL, {}, None)
    decide(any_workspace, at, "pass", Actor("lead", "lead"))
    assert reference() == PASS
    assert [label.value for label in stored_labels(any_workspace)] == ["pass", "fail"]
    decide(any_workspace, at, None, remove=True)
    assert (reasons(any_workspace), third.work()) == ({item: "waiting"}, [item])


def test_rulings_that_would_mislead_are_refused(workspace):
    pool = half_labelled(workspace)
    held = int(np.flatnonzero(pool.holdout)[0])
    with pytest.raises(InputError, match="picked by hand"):
        decide(workspace, 59, "pass")
    with pytest.raises(InputError, match="not an answer"):
        decide(workspace, held, "maybe")
    with pytest.raises(InputError, match="Only a tune item"):
        decide(workspace, held, "pass", uses=("practice",))
    with pytest.raises(NotFoundError):
        decide(workspace, 60, "pass")
    with pytest.raises(ForbiddenError):
        decide(workspace, held, "pass", Actor("developer", "developer"))


def test_precedents_leak_no_holdout_to_developers_and_spoil_no_open_item(workspace):
    pool = half_labelled(workspace)
    for at in range(30):
        decide(workspace, at, "fail", uses=("precedent",), note="because")
    draw(workspace, 30)

    def precedents(rater):
        guide = read_guide(workspace, rater.actor, 1)
        return {number_in(each.parts[0].content) for each in guide.precedents}

    rater, developer = Rater(workspace), Rater(workspace, "developer", "developer")
    with pytest.raises(NotFoundError):
        precedents(rater)
    rater.take()
    assert precedents(rater) == set(range(1, 30, 2))
    developer.work(most=1)
    rater.work()
    decide(workspace, 0, "pass")
    assert precedents(rater) == set(range(1, 30))
    assert precedents(developer) == {at for at in range(1, 30) if not pool.holdout[at]}


def test_practice_gives_feedback_on_tune_items_that_spoil_nothing(any_workspace):
    pool = half_labelled(any_workspace)
    draw(any_workspace, 30)
    rater = Rater(any_workspace, mode="practice")
    start_practice(any_workspace, rater.actor)
    start_practice(any_workspace, rater.actor)
    practised = []
    while card := rater.take():
        (feedback,) = rater.answer(card, PASS).feedback[card.handle]
        assert feedback.choice == truthful(card)
        practised.append(number_in(card.parts[0].content))
    assert 0 < len(practised) == len(set(practised)) <= 4
    assert all(at % 2 and at < 30 and not pool.holdout[at] for at in practised)
    assert open_pool(any_workspace, "tickets").labels["correct"].raters == ("rater-1",)
    assert len(stored_labels(any_workspace)) == 30


def test_a_closed_campaign_counts_its_splits_as_the_queue_does(workspace):
    unlabelled(workspace)
    (item,) = draw(workspace, 1, raters=2)
    add_labels(workspace, [Label(item, "correct", it, it) for it in ("pass", "fail")])
    for closed, reason in ((False, "waiting"), (True, "split")):
        set_closed(workspace, OPERATOR, "tickets", "calibration", closed)
        (campaign,) = campaign_progress(workspace, OPERATOR, "tickets").campaigns
        assert (reasons(workspace), campaign.to_adjudicate) == ({item: reason}, closed)


def test_a_note_on_a_pair_is_read_in_the_order_in_which_it_was_written(workspace):
    unlabelled_pairs(workspace, 30, holdout=0)
    draw(workspace, 29)
    rater, swapped = Rater(workspace), {}
    for _ in range(28):
        card = rater.take()
        swapped[number_in(card.parts[0].content)] = card.parts[1].content == "good"
        rater.answer(card, 0, note="Response 1 is clearer", flagged=True)
    lead = client(workspace, "lead")
    pages = "".join(lead.get(f"/sets/tickets/adjudication?page={n}").text for n in (1, 2, 3))
    assert pages.count("the other way round") == sum(swapped.values()) > 0

    for at in swapped:
        decide(workspace, at, "b", uses=("practice",), note="Response 2 is clearer")
    learner = Rater(workspace, "rater-2", mode="practice")
    start_practice(workspace, learner.actor)
    assert [card.parts[2].content for card in learner.send(want=28).cards] == ["good"] * 28


def test_known_answers_are_mixed_in_unmarked_and_scored(any_workspace, monkeypatch):
    monkeypatch.setattr(claims, "KNOWN_SHARE", 1)
    import_contents(any_workspace, OPERATOR, contents(60))
    unlabelled(any_workspace, 10, start=60)
    items = draw(any_workspace, 10)
    assert seed_known(any_workspace, OPERATOR, "tickets", 6).known == 6
    done = Rater(any_workspace, "rater-2").work(lambda _: PASS)
    known = [item for item in done if item not in items]
    assert sorted(known) == sorted(it.item_id for it in stored_labels(any_workspace, "known"))
    quality = label_quality(any_workspace, OPERATOR, "tickets").raters[1]
    right = sum(int(item[1:]) % 3 > 0 for item in known)
    assert (quality.items, quality.known.count, quality.known.of) == (10, right, 6)
    assert seed_known(any_workspace, OPERATOR, "tickets", 0).known == 0
    assert label_quality(any_workspace, OPERATOR, "tickets").known_items == 0


def test_an_item_seen_with_its_verdict_is_not_rated_by_that_rater(workspace):
    unlabelled(workspace)
    first, second = draw(workspace, 2)
    offer = Offer(int(first[1:]), "correct", "fail", "It is wrong.")
    offer_items(workspace, stored_set(workspace, "tickets"), "rater-1", [offer])
    blind, assisted = Rater(workspace), Rater(workspace, mode="assisted")
    assert (blind.work(), blind.send(want=1).state) == ([second], "finished")
    card = assisted.take()
    assert (id_of(card), card.suggestion.choice) == (first, FAIL)
    assisted.answer(card, FAIL)
    assert (blind.take(), len(stored_labels(workspace, "assisted"))) == (None, 1)
    assert Rater(workspace, "rater-2").work() == [first]


def test_agreement_by_rater_and_over_time_leaves_out_tie_breaks(workspace, cli):
    unlabelled(workspace)
    items = draw(workspace, 40, raters=2)
    slips = set(items[20:30])
    Rater(workspace).work(seconds=4)
    Rater(workspace, "rater-2").work(
        lambda card: truthful(card) ^ (id_of(card) in slips), seconds=2
    )
    assert set(Rater(workspace, "rater-3").work()) == slips
    decide(workspace, int(items[20][1:]), "pass" if int(items[20][1:]) % 3 else "fail")
    quality = label_quality(workspace, OPERATOR, "tickets")
    rows = [(it.agreement.value, it.median_seconds, it.overruled) for it in quality.raters]
    recorded = {label.item_id: label.rater for label in stored_labels(workspace) if label.tie_break}
    assert recorded == dict.fromkeys(slips, "rater-3")
    assert [pair.raters for pair in quality.agreement[0].pairs] == [("rater-1", "rater-2")]
    assert rows == [(0.75, 4, 0), (0.75, 2, 1), (None, None, 0)]
    assert [(it.items, it.agreement.value) for it in quality.over_time] == [(20, 1), (20, 0.5)]
    truth = [int(item[1:]) % 3 > 0 for item in items[20:]]
    second = [value ^ (item in slips) for value, item in zip(truth, items[20:], strict=True)]
    expected = krippendorff.alpha(np.array([truth, second], float), level_of_measurement="nominal")
    assert quality.over_time[1].alpha.value == pytest.approx(expected)
    assert json.loads(cli("campaign", "raters", "tickets", "--json").stdout) == quality.to_dict()
    assert "75.0%" in cli("campaign", "raters", "tickets").stdout


def test_tie_breaks_stand_in_for_a_withdrawn_rater_once_the_other_items_are_rated_again(workspace):
    unlabelled(workspace)
    items = draw(workspace, 40, raters=2)
    Rater(workspace).work()
    Rater(workspace, "rater-2").work(lambda card: truthful(card) ^ (id_of(card) in items[:10]))
    third = Rater(workspace, "rater-3")
    third.work(lambda card: truthful(card) ^ (id_of(card) in items[:4]))
    withdraw(workspace, OPERATOR, "rater-2")
    assert label_quality(workspace, OPERATOR, "tickets").agreement[0].alpha.value is None
    assert len(third.work()) == 30
    quality = label_quality(workspace, OPERATOR, "tickets")
    assert (quality.agreement[0].items, quality.raters[0].agreement.value) == (40, 0.9)
