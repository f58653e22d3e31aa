"""A limit stays met once it is shown, and rounds for the decision go where limits are open."""

from collections import Counter
from dataclasses import replace

import pytest

from judgeops.access import OPERATOR
from judgeops.calibration.results import Confusion, JudgeFigures
from judgeops.campaigns.drawing import draw_round
from judgeops.campaigns.rounds import RoundOrder
from judgeops.gate.error_budget import ErrorBudget, Looks
from judgeops.gate.evidence import GateEvidence
from judgeops.gate.implied import with_implied
from judgeops.gate.labels_needed import unsettled_limits
from judgeops.gate.results import LimitCheck
from judgeops.holdout.check import check_set
from judgeops.holdout.ledger import read_ledger
from judgeops.model.records import Contents, Item, Label
from judgeops.sets.importing import import_contents
from tests.support.calibration import add, rows, store
from tests.support.sets import definition


def check(workspace, **options):
    return check_set(workspace, OPERATOR, "tickets", "cheap", **options)


def false_pass(answer, topic):
    wanted = ("false_pass", {"topic": topic})
    return next(limit for limit in answer.limits if (limit.limit, limit.stratum) == wanted)


def label(workspace, table, ids):
    add(workspace, labels=[Label(i, "correct", "rater-1", table[int(i[1:])]["human"]) for i in ids])


def draw(workspace, labels, **order):
    order = RoundOrder(labels=labels, judge="cheap", aim="decision", seed=1, overlap=0, **order)
    return draw_round(workspace, OPERATOR, "tickets", order).items


TABLE = [*rows(700, 300, 0, 45, topic="a"), *rows(700, 300, 0, 15, topic="b")]
PASSES, FALSE_PASSES, FAILS = (
    [f"i{n}" for n in range(*ends)] for ends in ((0, 700), (700, 745), (745, 1000))
)
"""The items of the stratum "a"."""


@pytest.fixture
def shown(workspace):
    """The false-pass limit of "a", met on labels without an error. "b" has too few labels."""
    store(workspace, [row | {"human": None} for row in TABLE], strata=["topic"])
    label(workspace, TABLE, [*PASSES[:70], *FAILS[:30], "i1000", "i1001", "i1998", "i1999"])
    answer = check(workspace)
    assert (answer.status, answer.shown) == ("undecided", [{"topic": "a"}])
    return false_pass(answer, "a")


def label_more(workspace, errors):
    label(workspace, TABLE, [*PASSES[70:140], *FAILS[30:54], *FALSE_PASSES[:errors]])


def test_a_limit_stays_met_while_the_estimate_is_within_it(workspace, shown):
    label_more(workspace, 11)
    kept = false_pass(check(workspace), "a")
    assert kept.outcome == "met" and "20% where topic = a was shown earlier" in kept.reason
    assert shown.bound < kept.value == kept.bound < 0.2
    assert false_pass(check(workspace), "a") == kept

    assert false_pass(check(workspace, renew=True), "a").outcome == "open"
    assert false_pass(check(workspace), "a").outcome == "open"


def test_it_opens_once_the_estimate_is_beyond_the_limit(workspace, shown):
    label_more(workspace, 16)
    reopened = false_pass(check(workspace), "a")
    assert reopened.value > 0.2 and reopened.outcome == "open"


def test_it_opens_when_a_label_behind_it_is_corrected(workspace, shown):
    add(workspace, labels=[Label(key, "correct", "rater-1", "fail") for key in PASSES[:4]])
    reopened = false_pass(check(workspace), "a")
    assert reopened.value < 0.2 and reopened.outcome == "open"


def test_it_opens_when_the_figures_come_to_describe_other_items(workspace, shown):
    store(workspace, rows(700, 300, 0, 75, topic="a")[::10], start=2000, strata=["topic"])
    label_more(workspace, 9)
    reopened = false_pass(check(workspace), "a")
    assert reopened.value < 0.2 and reopened.outcome == "open"


def test_it_is_not_kept_for_a_limit_that_is_tightened_beyond_its_bound(workspace, shown):
    store(workspace, [], strata=["topic"], limits={"false_pass": round(shown.bound - 0.02, 2)})
    assert false_pass(check(workspace), "a").outcome == "open"


def test_its_reason_names_the_limit_of_today(workspace, shown):
    label_more(workspace, 11)
    store(workspace, [], strata=["topic"], limits={"false_pass": 0.195})
    kept = false_pass(check(workspace), "a")
    assert kept.outcome == "met" and "limit of 19.5% " in kept.reason


@pytest.mark.parametrize("certified", [False, True])
def test_it_opens_when_other_values_count_as_a_pass(workspace, certified):
    def graded(*passing):
        scale = {"scale": "ordinal", "values": ["1", "2", "3"], "passing": passing}
        return {"correct": {"question": "How good is it?", **scale}}

    pairs = [("3", "3")] * 200 + [("1", "1")] * 40 + [("2", "2")] * 5 + [("2", "3")] * 10
    table = [{"human": human, "judge": judge} for human, judge in pairs]
    table += [] if certified else [table[0] | {"topic": "thin"}]
    store(workspace, table, criteria=graded("2", "3"))
    before = check(workspace)
    assert bool(before.certificate) == certified and false_pass(before, "a").outcome == "met"

    store(workspace, [], criteria=graded("3"))
    after = check(workspace)
    assert after.status == "undecided" and false_pass(after, "a").outcome == "open"
    assert false_pass(after, "a").value == pytest.approx(10 / 55)


def test_it_opens_when_items_move_into_its_stratum(workspace):
    def in_team_a(numbers):
        items = [Item(f"i{n}", f"question i{n}", "", fields={"team": "a"}) for n in numbers]
        import_contents(workspace, OPERATOR, Contents(definition(**declared), items))
        limits = check(workspace).limits
        return next(c for c in limits if (c.limit, c.stratum) == ("false_pass", {"team": "a"}))

    declared = {"strata": ["team"], "holdout": 1.0}
    store(workspace, rows(70, 30, team="a") + rows(20, 20, 0, 8), **declared)
    assert in_team_a([]).outcome == "met"
    moved = in_team_a(range(100, 140))
    assert (moved.outcome, moved.value) == ("open", pytest.approx(8 / 50))


def test_a_field_that_is_declared_again_keeps_its_risk(workspace):
    store(workspace, rows(100, 60, 5, 5, team="x") + rows(20, 10, topic="b", team="x"))
    before = false_pass(check(workspace), "b")
    for field in ("team", "topic"):
        store(workspace, [], strata=[field])
        answer = check(workspace)
    assert false_pass(answer, "b") == before


@pytest.mark.parametrize("limit", [{"false_pass": 0}, {"kappa": 1}])
def test_no_labels_are_asked_for_a_limit_that_no_sample_can_meet(workspace, limit):
    store(workspace, rows(100, 100) + rows(5, 5, topic="b"), limits=limit)
    answer = check(workspace)
    assert (answer.status, answer.labels_needed, answer.next_round) == ("undecided", None, None)
    assert answer.next_step.startswith("No number of labels can show")


def test_a_round_for_the_decision_leaves_settled_strata_alone(workspace, shown):
    topics = Counter(TABLE[int(key[1:])]["topic"] for key in draw(workspace, 40))
    assert topics == {"b": 40}


def test_planning_a_round_spends_no_try(workspace):
    store(workspace, [row | {"human": None} for row in TABLE], strata=["topic"])
    label(workspace, TABLE, [*PASSES[:70], *FAILS[:30]])
    assert {TABLE[int(key[1:])]["topic"] for key in draw(workspace, 200)} == {"a", "b"}
    assert read_ledger(workspace, OPERATOR, "tickets").entries == []


def test_following_the_advice_certifies_a_good_judge_on_few_labels(workspace):
    """A uniform sample has 3 failures in 10, and needs about 50 for one look at a rate of 5%."""
    table = [row for topic in "abc" for row in rows(700, 300, 35, 15, topic=topic)]
    store(workspace, [row | {"human": None} for row in table], strata=["topic"])
    spent = 0
    while (answer := check(workspace)).status == "undecided":
        drawn = draw(workspace, answer.next_round)
        assert not [key for key in drawn if {"topic": table[int(key[1:])]["topic"]} in answer.shown]
        label(workspace, table, drawn)
        spent += len(drawn)
    assert answer.status == "fit" and spent < 3 * 50 / 0.3


def test_a_try_of_an_earlier_format_goes_on_with_the_risk_that_it_had_left():
    """By 90 labels, it had spent half."""
    budget = ErrorBudget.from_stored(0.025, {"stratum": [90, 90, 0.0125]})
    assert budget.looks == {"stratum": Looks(labels=90, first=0, share=0.5)}
    assert ErrorBudget.from_stored(0.025, budget.to_stored()) == budget


def test_replacing_labels_gives_no_second_chance_for_nothing():
    looks = Looks().at(50).at(199)
    assert looks == Looks(199, 50, 1)
    assert looks.at(99).at(199) == Looks(199, 50, 0.5)


def test_a_first_round_goes_mostly_to_the_verdict_that_hides_false_passes(workspace):
    """The judge passes 85% of the items. Its few failures make false pass the limit that takes
    most labels to show, and only those items can hold one."""
    table = rows(2400, 600, 48, 210)
    store(workspace, [row | {"human": None} for row in table])
    verdicts = Counter(table[int(key[1:])]["judge"] for key in draw(workspace, 400))
    assert verdicts["pass"] > 2 * verdicts["fail"] > 60


def false_pass_evidence(overall, bounds, labels=40):
    """An open overall limit of 20% with this estimate, and these bounds in the strata."""
    strata = [{}, *({"topic": str(number)} for number in range(len(bounds)))]
    common = {"criterion": "correct", "limit": "false_pass", "threshold": 0.2, "reason": ""}
    limits = [
        LimitCheck(
            **common,
            stratum=stratum,
            value=0.05 if stratum else overall,
            bound=bound,
            outcome="met" if bound <= 0.2 else "open",
            seems="within" if overall <= 0.2 else None,
            labels_needed=None if bound <= 0.2 else 30 if stratum else 500,
        )
        for stratum, bound in zip(strata, [0.3, *bounds], strict=True)
    ]
    confusion = Confusion(values=["pass", "fail"], counts=[[labels, 0], [0, 0]], shares=None)
    rows = [
        JudgeFigures.model_construct(
            criterion="correct", stratum=stratum, confusion=confusion, unresolved=0
        )
        for stratum in strata
    ]
    return GateEvidence(limits, rows)


@pytest.mark.parametrize(
    ("evidence", "outcome", "bound"),
    [
        (false_pass_evidence(0.1, [0.15, 0.19]), "met", 0.19),
        (false_pass_evidence(0.1, [0.15, 0.21]), "open", 0.3),
        (false_pass_evidence(0.21, [0.15, 0.19]), "open", 0.3),
        (false_pass_evidence(0.1, [0.15, 0.19], labels=4), "open", 0.3),
    ],
)
def test_a_limit_that_holds_in_every_stratum_holds_over_all_items(evidence, outcome, bound):
    overall = with_implied(evidence).limits[0]
    assert (overall.outcome, overall.bound) == (outcome, bound)


def test_no_labels_are_asked_for_an_overall_limit_that_the_strata_will_settle():
    evidence = false_pass_evidence(0.1, [0.15, 0.21])
    assert [limit.labels_needed for limit in unsettled_limits(evidence)] == [30]
    only_overall = replace(evidence, limits=evidence.limits[:1])
    assert [limit.labels_needed for limit in unsettled_limits(only_overall)] == [500]
