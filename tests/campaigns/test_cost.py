import json
import re
from dataclasses import replace
from statistics import median

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import judgeops
from benchmarks.statistics.cost import Case, compare
from judgeops.access import OPERATOR, Actor
from judgeops.campaigns.costs.forecast import forecast_cost
from judgeops.campaigns.costs.model import CriterionModel
from judgeops.campaigns.costs.results import CostRequest
from judgeops.errors import ForbiddenError, InputError, NotFoundError
from judgeops.holdout.check import check_set
from judgeops.holdout.ledger import read_ledger
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from tests.support.sets import definition
from tests.support.web import client, serving, token

DEVELOPER = Actor("dev", "developer")


def simulated(sizes, *, failing=0.3, labelled=0, copies=1, judge="cheap", seed=0, **changes):
    """`sizes` counts each topic's items. The judge errs 5% of the time."""
    rng = np.random.default_rng(seed)
    topics = [topic for topic, size in sizes.items() for _ in range(size)]
    fails = rng.random(len(topics)) < failing
    judged = fails ^ (rng.random(len(topics)) < 0.05)
    items = [
        Item(f"i{n}", f"ask {n // copies}", f"say {n}", fields={"topic": topic, "half": n % 2})
        for n, topic in enumerate(topics)
    ]
    answers = ("pass", "fail")
    labels = [
        Label(f"i{n}", "correct", "rater-1", answers[int(fails[n])])
        for n in rng.permutation(len(topics))[:labelled]
    ]
    verdicts = [Verdict(f"i{n}", "correct", judge, answers[int(v)]) for n, v in enumerate(judged)]
    return Contents(definition(**changes), items, labels, verdicts if judge else [])


@pytest.fixture
def cost_of(workspace):
    """Store the contents under a new name, and forecast."""
    names = (f"set{number}" for number in range(99))

    def forecast(contents, actor=OPERATOR, **request):
        name = import_contents(workspace, OPERATOR, contents, name=next(names)).set
        return forecast_cost(workspace, actor, name, CostRequest(**request))

    return forecast


def figures(cost):
    return cost.model_dump(exclude={"set": True, "overall": "remedies", "per_stratum": "remedies"})


def advice(scope):
    return {remedy.change: remedy.sentence for remedy in scope.remedies}


@pytest.mark.parametrize(
    "case",
    [
        Case("even", items=1500, failing=0.4),
        Case("two strata", items=2000, strata=2, failing=0.25),
        Case("three classes", items=1000, classes=(0.5, 0.3, 0.2), errors=(0.06, 0.06)),
    ],
    ids=lambda case: case.name,
)
def test_the_forecast_is_near_the_labels_that_following_the_advice_takes(case):
    result = compare(case, campaigns=5, seed=100)
    assert all(result.fit)
    assert 1 / 1.5 <= median(result.spent) / result.forecast.labels <= 1.5


@settings(max_examples=150)
@given(
    st.floats(0.001, 0.999),
    st.floats(0.001, 1),
    st.floats(0.001, 1),
    st.floats(-1, 0.999),
    st.sampled_from([(True, False), (True, True, False), (False, False, False)]),
)
def test_any_limits_give_a_judge_within_them_and_finite_labels(
    fails, false_pass, false_failure, kappa, passes
):
    shares = np.array([[(1 - fails) / (len(passes) - 1)]] * (len(passes) - 1) + [[fails]])
    limits = np.array([[false_pass], [false_failure], [kappa]])
    tested = np.array([[any(passes)], [any(passes)], [True]])
    model = CriterionModel(np.array(passes), shares, 0.3, limits, tested, 0.04)
    sizes = (np.array([size]) for size in (0.0, 1e3, 1e9))
    labels, chances = zip(
        *((model.labels(n, n)[0], model.chance(n)[0]) for n in sizes), strict=True
    )
    assert model.kappa[0] > kappa
    assert np.inf > labels[0] >= max(labels) >= min(labels) > 0
    assert 0 == chances[0] <= chances[1] <= chances[2] <= 1


def test_verdicts_imply_the_failing_share_and_rare_failures_cost_more(cost_of):
    common, rare = (cost_of(simulated({"a": 3000}, failing=share)) for share in (0.4, 0.1))
    assert common.good_judge[0].failing == pytest.approx(0.4, abs=0.03)
    assert rare.good_judge[0].failing == pytest.approx(0.1, abs=0.02)
    assert (common.good_judge[0].false_pass, common.good_judge[0].verdicts_of) == (0.05, "cheap")
    assert rare.overall.labels > 2.5 * common.overall.labels


def test_without_verdicts_the_failing_share_is_assumed_or_given(cost_of):
    assumed = cost_of(simulated({"a": 300}, judge=None)).good_judge[0]
    assert (assumed.failing, assumed.verdicts_of) == (0.3, None)
    assert cost_of(simulated({"a": 300}), failing=0.02).good_judge[0].failing == 0.02


def test_strata_add_up_and_one_label_serves_every_field_and_criterion(cost_of):
    sizes = dict.fromkeys("abc", 900)
    one = cost_of(simulated(sizes, judge=None), overlap=0)
    assert one.per_stratum.labels == sum(row.labels for row in one.strata) > 2 * one.overall.labels
    criteria = {name: {"question": "Is it?"} for name in ("correct", "polite")}
    more = simulated(sizes, judge=None, strata=["topic", "half"], criteria=criteria)
    two = cost_of(more, overlap=0)
    assert (two.per_stratum.labels, len(two.strata)) == (one.per_stratum.labels, 5)
    assert two.per_stratum.rater_seconds > one.per_stratum.rater_seconds


def test_a_stratum_has_its_own_limits_and_waivers(cost_of):
    own = {"a": {"false_pass": 0.05}, "b": {"waive": ["false_pass", "kappa"]}}
    contents = simulated(dict.fromkeys("abc", 900), judge=None, limits={"strata": {"topic": own}})
    strict, waived, plain = (row.labels for row in cost_of(contents).strata)
    assert strict > 3 * plain > 3 * waived


def test_second_ratings_cost_hours_and_the_raters_limit_can_bind(cost_of):
    contents = simulated({"a": 1500})
    single, usual = (cost_of(contents, overlap=share).overall for share in (0, 0.2))
    assert single.second_ratings == 0
    assert usual.second_ratings > 0.3 * usual.labels
    assert usual.rater_seconds / single.rater_seconds == pytest.approx(
        1 + usual.second_ratings / usual.labels, rel=0.01
    )
    strict = cost_of(simulated({"a": 1500}, limits={"rater_alpha": 0.9})).overall
    assert strict.labels == strict.second_ratings > single.labels
    assert cost_of(simulated({"a": 1500}, limits={"rater_alpha": 0.99})).overall.too_small


def test_labels_that_the_set_has_are_taken_off(cost_of, workspace):
    none, some, enough = (cost_of(simulated({"a": 1000}, labelled=n)) for n in (0, 60, 900))
    pool = open_pool(workspace, some.set)
    assert some.labelled == pool.holdout[pool.labels["correct"].position].sum()
    assert some.overall.labels_left == none.overall.labels - some.labelled
    assert (enough.overall.labels_left, enough.overall.rater_seconds) == (0, 0)


def test_a_later_try_costs_more_and_a_tried_version_keeps_its_risk(workspace):
    judges = {"cheap": {}, "other": {}, "sealed": {"role": "evaluation"}}
    contents = simulated({"a": 1000}, labelled=30, judges=judges)
    contents.verdicts += [replace(verdict, judge="other") for verdict in contents.verdicts]
    import_contents(workspace, OPERATOR, contents)

    def labels():
        requests = (CostRequest(judge=judge) for judge in judges)
        return [forecast_cost(workspace, OPERATOR, "tickets", r).overall.labels for r in requests]

    before = labels()
    check_set(workspace, OPERATOR, "tickets", "cheap")
    after = labels()
    assert (after[0], after[2]) == (before[0], before[2])
    assert after[1] > 1.2 * before[1]


def test_a_limit_that_allows_no_error_is_named_and_the_import_stands(cli, tmp_path):
    (tmp_path / "t.csv").write_text("id,human,judge\n1,pass,pass\n2,fail,pass\n")
    options = "--human", "human", "--judge", "judge", "--limit", "false_pass=0"
    imported = cli("import", tmp_path / "t.csv", *options)
    assert imported.exit_code == 0
    assert "No number of labels can show that false pass is at most 0%" in imported.stdout
    assert cli("cost", "t").exit_code == 2


SMALL = {"a": 900, "b": 100, "c": 90, "d": 80}


def test_adding_the_advised_items_lets_a_good_judge_be_certified(cost_of, workspace):
    def fits(sizes):
        for seed in range(4):
            name = cost_of(simulated(sizes, labelled=9999, seed=seed)).set
            yield check_set(workspace, OPERATOR, name, "cheap").status == "fit"

    cost = cost_of(simulated(SMALL))
    assert cost.per_stratum.too_small and not cost.overall.too_small
    assert f"{cost.strata[3].items_to_add} where topic = d" in advice(cost.per_stratum)["items"]
    assert cost.strata[0].items_to_add == 0
    grown = {
        name: SMALL[name] + row.items_to_add for name, row in zip(SMALL, cost.strata, strict=True)
    }
    assert not cost_of(simulated(grown)).per_stratum.remedies
    assert sum(fits(SMALL)) <= 1
    assert sum(fits(grown)) >= 3


def test_each_other_remedy_works_when_followed(cost_of):
    sizes = {"a": 900, "b": 380, "c": 380, "d": 380}
    said = advice(cost_of(simulated(sizes, judge=None, holdout=0.5)).per_stratum)
    assert "--scope overall" in said["scope"]
    limits = {name: float(n) for name, n in re.findall(r"(\w+) = (0\.\d+)", said["limits"])}
    assert set(re.findall(r"\b[b-d]\b", said["strata"])) == set("bcd")
    for followed in (
        simulated(sizes, judge=None, holdout=0.5, limits=limits),
        simulated({"a": 900, "rest": 1140}, judge=None, holdout=0.5),
    ):
        assert not cost_of(followed).per_stratum.remedies

    said = advice(cost_of(simulated({"a": 400}, holdout=0.3)).overall)
    share = float(re.search(r"--holdout ([\d.]+)`,", said["holdout"])[1])
    assert not cost_of(simulated({"a": 400}, holdout=share)).overall.remedies

    said = advice(cost_of(simulated(SMALL, strata=["topic", "half"])).per_stratum)
    assert "Keep only half" in said["strata"]
    assert not cost_of(simulated(SMALL, strata=["half"])).per_stratum.remedies

    related = cost_of(simulated({"a": 900}, copies=30)).overall
    assert related.too_small and "in new families" in advice(related)["items"]
    assert "--family none" in advice(related)["families"]
    assert not cost_of(simulated({"a": 900}, copies=30, family_by_input=False)).overall.remedies


def test_another_holdout_share_is_not_advised_once_the_holdout_was_tried(cost_of, workspace):
    name = cost_of(simulated({"a": 400}, holdout=0.3, labelled=50)).set
    assert "holdout" in advice(forecast_cost(workspace, OPERATOR, name).overall)
    check_set(workspace, OPERATOR, name, "cheap")
    assert "holdout" not in advice(forecast_cost(workspace, OPERATOR, name).overall)


@pytest.mark.parametrize("actor", [OPERATOR, DEVELOPER], ids=["lead", "developer"])
def test_no_label_value_matters_and_no_try_is_spent(cost_of, workspace, actor):
    contents = simulated(SMALL, labelled=200)
    cost = cost_of(contents, actor)
    contents.labels = [replace(label, value=None) for label in contents.labels[:150]] + [
        replace(label, value="fail") for label in contents.labels[150:]
    ]
    assert figures(cost_of(contents, actor)) == figures(cost)
    assert not read_ledger(workspace, OPERATOR, cost.set).entries


def test_a_developer_learns_nothing_of_hidden_verdicts(cost_of, workspace):
    sealed = [simulated(SMALL, judge="sealed", failing=share) for share in (0.1, 0.5)]
    for request in ({}, {"judge": "sealed"}):
        first, second = (figures(cost_of(each, DEVELOPER, **request)) for each in sealed)
        assert first == second
    assert cost_of(sealed[0]).overall.labels > cost_of(sealed[1]).overall.labels

    contents = simulated(SMALL, labelled=200)
    cost = cost_of(contents, DEVELOPER)
    held = open_pool(workspace, cost.set).holdout
    contents.verdicts = [v for v, hidden in zip(contents.verdicts, held, strict=True) if not hidden]
    assert figures(cost_of(contents, DEVELOPER)) == figures(cost)


def test_a_developer_gets_no_count_of_a_withheld_stratum(cost_of):
    def with_labels(counts):
        contents = simulated({"a": 300, "b": 300, "c": 300}, holdout=1)
        numbers = [300 * at + n for at, count in enumerate(counts) for n in range(count)]
        contents.labels = [Label(f"i{n}", "correct", "rater-1", "pass") for n in numbers]
        return contents

    first, second = (cost_of(with_labels(n), DEVELOPER) for n in ((50, 2, 9), (50, 4, 7)))
    assert [row.stratum for row in first.strata] == [{"topic": "a"}]
    assert figures(first) == figures(second)
    assert [row.labelled for row in cost_of(with_labels((50, 2, 9))).strata] == [50, 2, 9]
    assert cost_of(with_labels((1, 2, 0)), DEVELOPER).labelled == 0


def test_bad_requests_are_refused(cost_of, workspace):
    name = cost_of(simulated({"a": 20})).set
    with pytest.raises(ForbiddenError):
        forecast_cost(workspace, Actor("r", "rater"), name)
    with pytest.raises(NotFoundError, match="cheap"):
        judgeops.Client().forecast_cost(name, judge="nobody")
    with pytest.raises(InputError, match="failing"):
        judgeops.Client().forecast_cost(name, failing=30)


@pytest.fixture
def table(tmp_path):
    rows = [f"{n},ask {n},say,{'ab'[n % 9 == 0]},{'pass' if n % 4 else 'fail'}" for n in range(700)]
    path = tmp_path / "answers.csv"
    path.write_text("\n".join(["id,input,output,topic,grader", *rows]))
    return path


def test_creating_a_set_prints_the_forecast_and_adding_to_it_does_not(cli, table):
    options = "--judge", "grader", "--by", "topic"
    created, again = (cli("import", table, *options).stdout for _ in range(2))
    assert "In every stratum: about" in created and "(--scope overall): about" in created
    assert "too small for a certificate in every stratum" in created
    assert len(created.splitlines()) <= 15
    assert "good judge" not in again
    assert "topic = b" in cli("cost", "answers").stdout
    as_json = json.loads(cli("import", table, *options, "--set", "copy", "--json").stdout)
    assert as_json["cost"] == json.loads(cli("cost", "copy", "--json").stdout)
    assert "cost" not in json.loads(cli("import", table, *options, "--json").stdout)


def test_a_server_gives_the_forecast_with_a_definition_and_with_its_first_items(workspace, table):
    with serving(workspace) as url, judgeops.Client(url, token(workspace, "lead")) as remote:
        empty = remote.define_set(**definition().model_dump()).cost
        assert empty.overall.too_small and "Add about" in advice(empty.overall)["items"]
        items = [{"id": n, "input": f"{n}", "output": "x", "topic": "a"} for n in range(40)]
        assert remote.import_records("tickets", items=items[:30]).cost.strata
        assert remote.import_records("tickets", items=items[30:]).cost is None
        uploaded = remote.import_files(table, judge="grader", by="topic").cost
        assert (
            uploaded
            == remote.forecast_cost("answers")
            == judgeops.Client().forecast_cost("answers")
        )


def test_the_page_of_a_set_shows_each_stratum(workspace):
    import_contents(workspace, OPERATOR, simulated(SMALL))
    page = client(workspace, "developer").get("/sets/tickets").text
    assert "Certifying a good judge should take" in page and "topic = d" in page
    assert not read_ledger(workspace, OPERATOR, "tickets").entries
