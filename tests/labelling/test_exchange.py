import random
import time
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select, update

from judgeops.access import OPERATOR, Actor
from judgeops.campaigns.item_labels import StoredLabel, current_labels
from judgeops.campaigns.rounds import set_closed
from judgeops.errors import ForbiddenError
from judgeops.labelling.consent import give_consent, withdraw
from judgeops.labelling.exchange import earlier_items, exchange, leave
from judgeops.labelling.leases import Offer, offer_items
from judgeops.labelling.messages import HAND, RESERVE, Exchange
from judgeops.labelling.queue import LEASES
from judgeops.model.definition import Criterion
from judgeops.model.labels import LabelFacts, Labels
from judgeops.model.records import Contents, Item, Label
from judgeops.sets.importing import edit_definition, import_contents
from judgeops.sets.opening import open_pool, stored_set
from tests.support.rating import (
    FAIL,
    PASS,
    Rater,
    add_labels,
    draw,
    id_of,
    stored_labels,
    submission,
    unlabelled,
    unlabelled_pairs,
)
from tests.support.sets import definition

TWO_CRITERIA = {"correct": {"question": "Is it right?"}, "kind": {"question": "Is it kind?"}}


def team(workspace, size):
    return [Rater(workspace, f"rater-{n + 1}") for n in range(size)]


def expire_leases(workspace, rater):
    with workspace.db.write() as session:
        session.execute(update(LEASES).where(LEASES.c.rater == rater.actor.name).values(expires=1))


def undo(card):
    return submission(card, None) | {"answers": {}}


def reword(workspace, labels_stand):
    def edit(before):
        reworded = Criterion(question="Is it wholly right?")
        return before.model_copy(update={"criteria": {"correct": reworded}})

    edit_definition(workspace, OPERATOR, "tickets", edit, labels_stand=labels_stand)


def test_a_round_is_served_in_its_order_with_a_fifth_rated_twice(any_workspace):
    unlabelled(any_workspace)
    items = draw(any_workspace, 20, overlap=0.2)
    first, second, third = team(any_workspace, 3)
    assert (first.work(), second.work(), third.work()) == (items, items[::5], [])


def test_nobody_labels_before_consenting(workspace):
    unlabelled(workspace)
    draw(workspace, 5)
    with pytest.raises(ForbiddenError, match="consent"):
        exchange(workspace, Actor("rater-1", "rater"), Exchange())


def test_an_item_meant_for_several_stays_open_for_distinct_raters(workspace):
    unlabelled(workspace)
    draw(workspace, 1, raters=3)
    raters = team(workspace, 4)
    card = raters[0].take()
    for choice in (FAIL, PASS, FAIL, PASS):
        raters[0].answer(card, choice)
    assert [len(each.work(lambda _: PASS)) for each in raters] == [0, 1, 1, 0]


def test_held_is_told_from_finished_and_an_abandoned_item_comes_back(any_workspace):
    unlabelled(any_workspace)
    items = draw(any_workspace, 1)
    first, second = team(any_workspace, 2)
    first.take()
    waiting = second.send(want=6)
    assert (waiting.state, waiting.progress.held) == ("held", 1)
    expire_leases(any_workspace, first)
    assert second.work() == items
    assert first.send(want=6).state == "finished"


def test_leaving_shortens_leases_and_coming_back_renews_them(workspace):
    unlabelled(workspace)
    draw(workspace, 1)
    rater = Rater(workspace)

    def seconds_left():
        with workspace.db.read() as session:
            return session.scalar(select(LEASES.c.expires)) - time.time()

    card = rater.take()
    leave(workspace, rater.actor)
    assert seconds_left() <= 60
    assert rater.take() == card
    assert seconds_left() > 600


@pytest.mark.parametrize("size", [3, 5, 12])
def test_loading_ahead_leaves_work_for_others(workspace, size):
    unlabelled(workspace)
    draw(workspace, size)
    hands = [each.send(want=6).hand for each in team(workspace, 3)]
    assert all(hands)
    assert len(hands[0]) > 1 or size == 3


def test_a_reserve_is_held_only_while_items_are_plentiful(any_workspace):
    unlabelled(any_workspace, 400)
    items = draw(any_workspace, 400)
    slow, fast = team(any_workspace, 2)
    reserve = slow.send(want=RESERVE).cards
    assert [id_of(card) for card in reserve] == items[:RESERVE]
    assert len(slow.send(want=HAND).hand) == RESERVE
    add_labels(any_workspace, [Label(item, "correct", "sheet", "pass") for item in items[100:]])
    assert len(slow.send(want=RESERVE).hand) == 20
    assert fast.work() == items[20:100]
    assert slow.send(want=RESERVE).hand == [card.handle for card in reserve[:HAND]]
    slow.answer(reserve[HAND], PASS)
    assert fast.work() == items[HAND + 1 : 20]
    assert stored_labels(any_workspace, "surplus") == []


def test_reserves_leave_a_full_hand_for_each_of_many_raters(workspace):
    unlabelled(workspace, 300)
    draw(workspace, 300)
    sizes = [len(each.send(want=RESERVE).hand) for each in team(workspace, 20)]
    assert (sizes[0] > 30, min(sizes)) == (True, HAND)


@pytest.mark.parametrize(
    ("meanwhile", "counted", "surplus"),
    [
        ("nothing", "rater-1", []),
        ("claimed", "rater-1", ["rater-2"]),
        ("labelled", "rater-2", ["rater-1"]),
    ],
)
def test_a_late_label_is_kept_and_never_exceeds_the_overlap(
    any_workspace, meanwhile, counted, surplus
):
    unlabelled(any_workspace)
    draw(any_workspace, 1)
    late, other = team(any_workspace, 2)
    card = late.take()
    expire_leases(any_workspace, late)
    taken = other.take() if meanwhile != "nothing" else None
    if meanwhile == "labelled":
        other.answer(taken, PASS)
    late.answer(card, FAIL)
    assert other.send(want=1).hand == []
    if meanwhile == "claimed":
        other.answer(taken, PASS)
    assert [label.rater for label in stored_labels(any_workspace)] == [counted]
    assert [label.rater for label in stored_labels(any_workspace, "surplus")] == surplus


def test_resending_is_harmless_even_after_later_changes(any_workspace):
    unlabelled(any_workspace)
    draw(any_workspace, 2)
    rater = Rater(any_workspace)
    card = rater.take()
    sent = [undo(card), submission(card, PASS), undo(card), submission(card, FAIL, note="\0😀")]
    for batch in (sent, sent, sent[:2], sent[:1]):
        assert rater.send(*batch).saved == [each["uid"] for each in batch]
    assert [(it.value, it.note) for it in stored_labels(any_workspace)] == [("fail", "\0😀")]
    assert id_of(rater.take()) != id_of(card)


def test_undo_takes_the_label_back_and_keeps_the_item_for_its_rater(workspace):
    unlabelled(workspace)
    draw(workspace, 1)
    rater, other = team(workspace, 2)
    card = rater.take()
    rater.answer(card, PASS)
    assert rater.send(undo(card)).hand == [card.handle]
    assert (stored_labels(workspace), other.take()) == ([], None)


def test_one_bad_submission_does_not_hold_up_the_rest(workspace):
    unlabelled(workspace)
    draw(workspace, 5)
    rater, other = team(workspace, 2)
    card, foreign = rater.take(), other.take()
    unasked = submission(card, PASS) | {"answers": {"tone": {"choice": 0}}}
    sent = [submission(foreign, PASS), submission(card, 2), unasked, submission(card, PASS)]
    reply = rater.send(*sent)
    assert (list(reply.refused), reply.saved) == ([it["uid"] for it in sent[:3]], [sent[3]["uid"]])
    assert [label.item_id for label in stored_labels(workspace)] == [id_of(card)]


@pytest.mark.parametrize(
    ("raters", "choices"),
    [
        (2, [PASS, PASS]),
        (2, [PASS, FAIL, FAIL]),
        (2, [PASS, FAIL, None]),
        (1, [None, None]),
        (3, [PASS, FAIL, PASS]),
    ],
)
def test_what_stays_unsettled_goes_to_one_more_rater(workspace, raters, choices):
    unlabelled(workspace)
    draw(workspace, 1, raters=raters)
    *asked, spare = team(workspace, len(choices) + 1)
    for rater, choice in zip(asked, choices, strict=True):
        rater.answer(rater.take(), choice)
    assert spare.send(want=1).state == "finished"


def test_only_the_criteria_that_need_a_rater_are_asked(workspace):
    unlabelled(workspace, criteria=TWO_CRITERIA)
    (item,) = draw(workspace, 1, raters=2)
    add_labels(
        workspace, [Label(item, "correct", "sheet", "pass"), Label(item, "kind", "sheet", "fail")]
    )
    first, second = team(workspace, 2)
    first.answer(first.take(), PASS, seconds=9, flagged=True)
    assert [question.criterion for question in second.take().questions] == ["kind"]
    own = [label for label in stored_labels(workspace) if label.rater == "rater-1"]
    assert (sum(label.seconds for label in own), all(label.flagged for label in own)) == (9, True)


@pytest.mark.parametrize("cause", ["import", "another campaign"])
def test_a_held_item_stops_asking_what_it_no_longer_needs(workspace, cause):
    unlabelled(workspace, 1, criteria=TWO_CRITERIA)
    draw(workspace, 1)
    rater = Rater(workspace)
    held = rater.take()
    if cause == "import":
        add_labels(workspace, [Label("i0", "correct", "sheet", "pass")])
    else:
        set_closed(workspace, OPERATOR, "tickets", "calibration")
        draw(workspace, 1, campaign="second", criteria=["kind"])
    (card,) = rater.send(want=1, have=[held.handle]).cards
    assert [question.criterion for question in card.questions] == ["kind"]


def test_a_pair_is_shown_in_a_random_recorded_order_and_the_label_names_the_output(workspace):
    unlabelled_pairs(workspace, 40)
    draw(workspace, 40)
    rater, first_shown = Rater(workspace), {}

    def pick_good(card):
        first_shown[id_of(card)] = card.parts[1].content
        return [part.content for part in card.parts[1:]].index("good")

    rater.work(pick_good)
    labels = stored_labels(workspace)
    assert {label.value for label in labels} == {"b"}
    assert {(it.order, first_shown[it.item_id]) for it in labels} == {
        ("ab", "poor"),
        ("ba", "good"),
    }
    for earlier in earlier_items(workspace, rater.actor).items:
        assert earlier.choices == {"better": pick_good(earlier.card)}


def test_a_card_has_the_texts_that_the_judge_reads_but_for_telling_fields(workspace):
    prompt = "{{ data }} {{ fields.refund_policy }} {{ fields['log'] }} {{ fields.system }}"
    fields = {"topic": "a", "Evidence": "seen", "refund_policy": "30 days", "log": "l", "gold": "x"}
    item = Item("i1", " in\r\n", "out  好", reference="ref", fields=fields | {"system": "s"})
    import_contents(
        workspace, OPERATOR, Contents(definition(judges={"j": {"prompt": prompt}}), [item])
    )
    draw(workspace, 1)
    assert [(part.title, part.content) for part in Rater(workspace).take().parts] == [
        ("Input", " in\r\n"),
        ("Evidence", "seen"),
        ("Log", "l"),
        ("Refund policy", "30 days"),
        ("Reference", "ref"),
        ("Output", "out  好"),
    ]


def test_a_developer_is_served_no_holdout_item(workspace):
    unlabelled(workspace)
    items = draw(workspace, 30)
    pool = open_pool(workspace, "tickets")
    tune = [item for item in items if not pool.holdout[pool.positions([item])[item]]]
    assert Rater(workspace, "developer", "developer").work() == tune
    Rater(workspace).work()
    demoted = Rater(workspace, role="developer")
    assert earlier_items(workspace, demoted.actor).items == []


@pytest.mark.parametrize("labels_stand", [True, False])
def test_a_new_rubric_reopens_items_unless_their_labels_stand(workspace, labels_stand):
    unlabelled(workspace)
    items = draw(workspace, 4)
    rater = Rater(workspace)
    rater.work(most=2)
    before = rater.send(want=1)
    reword(workspace, labels_stand)
    resent = rater.send(want=1, have=before.hand, edition=before.edition)
    assert resent.cards[0].questions[0].question == "Is it wholly right?"
    rater.answer(before.cards[0], PASS)
    (late,) = stored_labels(workspace, "rating" if labels_stand else "surplus")[-1:]
    assert late.rubric == Criterion(question="Is it right?").rubric
    assert rater.work() == (items[3:] if labels_stand else items)


def test_whoever_saw_an_items_verdict_never_rates_it_even_under_a_new_rubric(workspace):
    unlabelled(workspace, 1)
    draw(workspace, 1)
    Rater(workspace).work()
    offer_items(
        workspace, stored_set(workspace, "tickets"), "rater-2", [Offer(0, "correct", "pass")]
    )
    assert Rater(workspace, "rater-2", mode="assisted").work() == ["i0"]
    reword(workspace, labels_stand=False)
    assert (Rater(workspace, "rater-2").work(), Rater(workspace).work()) == ([], ["i0"])


def test_withdrawal_takes_labels_out_and_reopens_their_items(any_workspace):
    unlabelled(any_workspace)
    items = draw(any_workspace, 5)
    leaver, other = team(any_workspace, 2)
    leaver.work(most=3)
    card = leaver.take()
    withdraw(any_workspace, leaver.actor)
    assert len(open_pool(any_workspace, "tickets").labels["correct"].value) == 0
    assert other.work() == items
    for attempt in (
        lambda: leaver.answer(card, PASS),
        lambda: give_consent(any_workspace, leaver.actor),
        lambda: withdraw(any_workspace, leaver.actor, "rater-2"),
    ):
        with pytest.raises(ForbiddenError):
            attempt()


@pytest.mark.parametrize("seed", range(4))
def test_labels_and_live_leases_never_exceed_the_overlap(workspace, seed):
    """Raters agree, so no item earns an extra rater, whatever else they do."""
    unlabelled(workspace, criteria=TWO_CRITERIA)
    items = draw(workspace, 12, overlap=0.5)
    wanted = {item: 2 - turn % 2 for turn, item in enumerate(items)}
    chance, raters = random.Random(seed), team(workspace, 4)
    seen = {rater: {} for rater in raters}
    for _ in range(120):
        rater, roll = chance.choice(raters), chance.random()
        if roll < 0.15:
            expire_leases(workspace, rater)
        elif roll < 0.5 or not seen[rater]:
            seen[rater] |= {card.handle: card for card in rater.send(want=3).cards}
        else:
            card = chance.choice(list(seen[rater].values()))
            rater.send(undo(card) if roll < 0.65 else submission(card, PASS))
        with workspace.db.read() as session:
            live = session.scalars(select(LEASES.c.position).where(LEASES.c.expires > time.time()))
            taken = Counter(f"i{position}" for position in live)
        taken.update(it.item_id for it in stored_labels(workspace) if it.criterion == "kind")
        assert all(count <= wanted[item] for item, count in taken.items())
    for rater in raters * 2:
        rater.work(lambda _: PASS)
    assert (
        Counter(it.item_id for it in stored_labels(workspace) if it.criterion == "kind") == wanted
    )


@given(
    st.lists(
        st.tuples(
            st.sampled_from("abcd"),
            st.sampled_from(["rating", "rating", "adjudication", "surplus"]),
            st.sampled_from(["pass", "fail", None]),
            st.booleans(),
            st.sampled_from([None, None, "old"]),
        )
    )
)
def test_the_queue_and_the_engine_agree_on_the_reference_label(history):
    criterion = Criterion(question="?")
    standing = current_labels([StoredLabel(0, "c", *row) for row in history], {"c": criterion})["c"]
    code = Labels.of([LabelFacts(0, *row) for row in history], criterion, 1).reference[0]
    assert (standing.labelled, standing.reference) == (code != -2, {0: "pass", 1: "fail"}.get(code))
