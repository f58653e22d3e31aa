from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.statistics import labels as benchmark
from benchmarks.statistics.labels_worlds import CRITERION, Recipe, next_round, verdicts_of
from judgeops.calibration.estimates import estimate
from judgeops.campaigns.planning.aims import ERROR_RATES
from judgeops.campaigns.planning.far_ends import FarEnds
from judgeops.campaigns.planning.plan import plan_round
from judgeops.campaigns.planning.savings import savings
from judgeops.campaigns.planning.variance import Bins
from judgeops.errors import InputError
from judgeops.model.categories import Categories
from judgeops.model.pool import Round
from judgeops.model.records import Item

AIMS = ("strata", "false-pass", "pass-rate", "strata-false-pass", "decision")
SCALES = (
    {},
    {"scale": "pairwise"},
    {"scale": "nominal", "values": list("xyz"), "passing": ["x"]},
    {"scale": "ordinal", "values": list("12345")},
)


def world_of(size=2000, seed=0, **recipe):
    return Recipe(**recipe).world(np.random.default_rng(seed), size)


def plan(pool, labels, **options):
    guide = pool.versions[0] if pool.versions else None
    return plan_round(pool, [CRITERION], guide, labels, **{"seed": 1} | options)


@given(
    size=st.integers(1, 300),
    strata=st.integers(1, 40),
    asked=st.lists(st.integers(1, 120), min_size=1, max_size=4),
    aim=st.sampled_from(AIMS),
    scale=st.sampled_from(SCALES),
    judges=st.sampled_from([(), ("judge",), ("judge", "second", "third")]),
    labelled=st.booleans(),
)
def test_rounds_draw_what_is_asked_or_left_and_nothing_twice(
    size, strata, asked, aim, scale, judges, labelled
):
    world = world_of(size, size, strata=strata, copies=2, unresolved=0.1).judged_by(*judges)
    world, rng, rounds = replace(world, scale=scale), np.random.default_rng(0), []
    for labels in asked:
        pool = world.pool(None if labelled else np.arange(0), rounds)
        left = size - sum(len(each.drawn) for each in rounds)
        if not left:
            with pytest.raises(InputError, match="no item left"):
                plan(pool, labels, aim=aim)
            break
        rounds.append(next_round(pool, rng, aim, labels))
        assert len(rounds[-1].drawn) == min(labels, left)
    drawn = np.concatenate([each.drawn for each in rounds])
    assert len(set(drawn)) == len(drawn)
    assert (rounds[0].probabilities() > 0).all()
    pool = world.pool(rounds=rounds)
    found = estimate(pool, CRITERION, pool.versions[0] if judges else None)
    assert found.overall.labelled == len(drawn)
    assert found.assumed_random == 0


def test_items_are_drawn_as_often_as_the_round_records():
    pool = world_of(150, copies=3).pool()
    plans = [plan(pool, 40, seed=seed) for seed in range(300)]
    chance = Round(None, plans[0].cells, plans[0].drawn).probabilities()[plans[0].cells]
    times = np.bincount(np.concatenate([each.drawn for each in plans]), minlength=150)
    assert min(stats.binomtest(n, 300, p).pvalue for n, p in zip(times, chance, strict=True)) > 1e-5
    first = np.bincount([plans[0].cells[each.drawn[0]] for each in plans])
    assert (
        stats.chisquare(first, 300 / 40 * np.bincount(plans[0].cells[plans[0].drawn])).pvalue > 1e-3
    )


def test_a_draw_spreads_over_families():
    world = world_of(strata=1, copies=5).judged_by()
    assert len(set(world.family[plan(world.pool(), 200).drawn])) == 200


def test_a_draw_keeps_to_its_split_and_to_recent_items():
    pool = replace(world_of(), settings={"holdout": 0.7}).pool()
    assert pool.holdout[plan(pool, 100, split="holdout").drawn].all()
    assert not pool.holdout[plan(pool, 100, split="tune").drawn].any()
    recent = plan(pool, 100, since=1950)
    assert sorted(recent.drawn) == list(range(1950, 2000))
    named = plan(pool, 30, strata=[{"stratum": "s02"}])
    assert set(pool.field("stratum").codes[named.drawn]) == {2}


def test_released_items_can_be_drawn_again():
    world = world_of(50)
    first = next_round(world.pool(), np.random.default_rng(0), "strata", 50)
    again = plan(world.pool(first.drawn[:30], [first]), 50, released=first.drawn[30:])
    assert set(again.drawn) == set(first.drawn[30:])


@pytest.mark.parametrize(("split", "heard"), [("tune", False), ("all", False), ("holdout", True)])
def test_an_evaluation_judge_guides_only_the_holdout(split, heard):
    roles = {"judge": {"role": "evaluation"}, "second": {}, "third": {}}
    world = replace(world_of(), settings={"holdout": 0.7, "judges": roles})
    other = verdicts_of(world.columns.judges["judge"].values[::-1])
    judges = {**world.columns.judges, "judge": other}
    changed = replace(world, columns=replace(world.columns, judges=judges))
    first, second = (plan(each.pool(), 100, split=split) for each in (world, changed))
    same = np.array_equal(first.cells, second.cells) and first.forecast == second.forecast
    assert same != heard


def test_the_strata_aim_reaches_every_stratum_and_verdict():
    world = world_of(strata=20)
    drawn = plan(world.pool(), 60).drawn
    cells = world.columns.fields["stratum"].codes * 2 + world.columns.judges["judge"].values
    assert set(cells[drawn]) == set(cells)


@pytest.mark.parametrize("aim", AIMS)
def test_a_rare_verdict_on_the_failing_side_gets_a_label(aim):
    world = world_of(strata=1).judged_by("judge")
    values = world.columns.judges["judge"].values.copy()
    values[np.flatnonzero(values == 1)[:8]] = 2
    columns = replace(world.columns, judges={"judge": verdicts_of(values)})
    pool = replace(world, columns=columns, scale=SCALES[2]).pool()
    for seed in range(5):
        assert set(values[plan(pool, 25, aim=aim, seed=seed).drawn]) == {0, 1, 2}


def test_aiming_at_each_false_pass_leaves_out_a_wide_false_failure():
    """People pass few items here, so the false failure's intervals are the widest."""
    world = world_of(8000, failing=0.7)

    def widest(aim):
        pool = world.pool(rounds=world.campaign(np.random.default_rng(0), aim, 400))
        strata = estimate(pool, CRITERION, pool.versions[0]).by("stratum").values()
        return np.max([[each.width(name) for name in ERROR_RATES] for each in strata], axis=0)

    false_pass, false_failure = widest("strata-false-pass") / widest("strata")
    assert false_pass < 0.9
    assert false_failure > 1.3


def test_a_stratum_too_small_to_narrow_does_not_hide_the_others():
    """Its intervals are the widest whatever is labelled. The rest is drawn as if it were absent."""
    world = world_of(6000, strata=1).judged_by("judge")
    verdict = world.columns.judges["judge"].values
    tiny = np.append(np.flatnonzero(verdict == 0)[:9], np.flatnonzero(verdict == 1)[:1])
    codes = np.isin(np.arange(6000), tiny).astype(np.int32)
    columns = replace(world.columns, fields={"stratum": Categories(("large", "tiny"), codes)})
    drawn = plan(replace(world, columns=columns).pool(), 410).drawn
    passed = verdict[drawn[codes[drawn] == 0]] == 0
    assert passed.mean() == pytest.approx((verdict[plan(world.pool(), 400).drawn] == 0).mean(), 0.1)


@pytest.mark.parametrize(("wrong", "labels"), [(0.02, 30), (0.1, 60), (0.4, 200)])
def test_predicted_ends_are_near_those_of_an_exact_posterior(wrong, labels):
    """The reference gives each verdict Jeffreys' posterior, for the expected number of errors."""
    size, zeros, column = np.array([8e6, 2e6]), np.zeros(2, dtype=int), np.arange(2)
    keys = zeros[None], zeros, zeros, column, column, zeros
    bins = Bins(3, *keys, size, np.full(2, wrong), 0 * size, size)
    ends = FarEnds(bins, size[None], np.full((1, 2), wrong), np.zeros((1, 2)))
    shapes = wrong * labels + 0.5, (1 - wrong) * labels + 0.5
    shares = np.random.default_rng(0).beta(*shapes, (100_000, 2))
    rates = size * shares / (size * shares + (size * (1 - shares))[:, ::-1])
    expected = np.ptp(np.quantile(rates, [0.025, 0.975], axis=0), axis=0)
    assert ends.widths(column, np.full(2, labels))[0] == pytest.approx(expected, rel=0.15)


def test_many_thin_strata_are_not_drawn_by_their_own_errors():
    """Two strata swap two errors. Following them would bias the overall figures."""
    world = world_of(4000, strata=20).judged_by("judge")
    first = world.campaign(np.random.default_rng(0), "strata", 120, rounds=1)
    stratum, verdict = world.columns.fields["stratum"].codes, world.columns.judges["judge"].values

    def labels_of_first_stratum(erring):
        truth, drawn = verdict.astype(np.int8), first[0].drawn
        wrong = drawn[(stratum[drawn] == erring) & (verdict[drawn] == 1)][:2]
        truth[wrong] = 0
        pool = replace(world, truth=truth).pool(rounds=first)
        return (stratum[np.append(drawn, plan(pool, 400).drawn)] == 0).sum()

    assert labels_of_first_stratum(0) == pytest.approx(labels_of_first_stratum(1), rel=0.15)


def test_a_draw_learns_that_a_judge_of_pairs_is_wrong_when_it_picks_the_longer_output():
    rng, world = np.random.default_rng(0), world_of(strata=1).judged_by("judge")
    verdict, longer = world.columns.judges["judge"].values, rng.integers(2, size=2000)
    misled = verdict == longer
    truth = (verdict ^ (misled & (rng.random(2000) < 0.5))).astype(np.int8)
    outputs = ("one two three four", "one")
    texts = [Item("", output=outputs[side], output_b=outputs[1 - side]) for side in longer]
    world = replace(
        world, truth=truth, columns=replace(world.columns, texts=texts), scale=SCALES[1]
    )
    assert misled[world.campaign(rng, "strata", 400, rounds=2)[-1].drawn].mean() > 0.75


def test_the_decision_aim_spends_where_a_limit_is_close():
    def share(limit):
        strata = {"stratum": {"s01": {"false_pass": limit}}}
        limits = {"false_pass": 0.6, "false_failure": 0.6, "kappa": 0.1, "strata": strata}
        world = replace(world_of(8000), settings={"limits": limits})
        last = world.campaign(np.random.default_rng(0), "decision", 400, rounds=2)[-1]
        return (world.columns.fields["stratum"].codes[last.drawn] == 1).mean()

    assert share(0.25) > 0.6 > share(0.9)


@pytest.mark.parametrize("aim", AIMS[:4])
def test_the_forecast_is_near_the_widths_that_come_out(aim):
    def ratios(seed):
        world, rng = world_of(5000, seed), np.random.default_rng(seed)
        first = world.campaign(rng, aim, 200, rounds=1)
        planned = plan(world.pool(rounds=first), 400, aim=aim)
        info = first[0].info.model_copy(update={"design": planned.design})
        pool = world.pool(rounds=[*first, Round(info, planned.cells, planned.drawn)])
        row, found = planned.forecast[0], estimate(pool, CRITERION, pool.versions[0]).overall
        assert (row.stratum, row.items, row.labelled, row.drawn) == ({}, 5000, 200, 400)
        return [found.width(name) / width for name, width in row.widths.items()]

    found = np.array([ratios(seed) for seed in range(12)])
    assert found.mean() == pytest.approx(1, abs=0.12)
    assert np.median(found, axis=0) == pytest.approx(np.ones(4), abs=0.2)


def test_the_forecast_promises_nothing_of_a_figure_that_no_label_can_move():
    world = world_of().judged_by("judge")
    lenient = world.columns.fields["stratum"].codes == 3
    judges = {"judge": verdicts_of(world.columns.judges["judge"].values * ~lenient)}
    forecast = plan(
        replace(world, columns=replace(world.columns, judges=judges)).pool(), 60
    ).forecast
    assert set(forecast[-1].widths) == {"pass_rate"}
    assert min(width for each in forecast for width in each.widths.values()) > 0.05


def test_the_forecast_is_the_same_in_any_row_order():
    rng, world = np.random.default_rng(0), world_of(5000)
    scored = verdicts_of(world.columns.judges["judge"].values, rng.random(5000, dtype=np.float32))
    judges = {**world.columns.judges, "judge": scored}
    world = replace(world, columns=replace(world.columns, judges=judges))
    first, second = (plan(each.pool(), 200) for each in (world, world.take(rng.permutation(5000))))
    assert [each.widths for each in first.forecast] == [each.widths for each in second.forecast]


def test_savings_match_a_uniform_sample_of_that_size():
    world, rng = world_of(20_000), np.random.default_rng(0)
    assert savings(world.pool(), CRITERION, world.pool().versions[0]) is None
    pool = world.pool(rounds=world.campaign(rng, "false-pass", 400))
    saved = savings(pool, CRITERION, pool.versions[0], aim="false-pass")
    found = estimate(pool, CRITERION, pool.versions[0]).overall
    figure, failed = found.figure("false_pass"), 1 - found.figure("pass_rate").value
    count = round(saved.uniform_labels * failed)
    wilson = stats.binomtest(round(figure.value * count), count).proportion_ci(method="wilson")
    assert wilson.high - wilson.low == pytest.approx(figure.high - figure.low, rel=0.03)
    assert saved.labels == 400
    assert saved.times_fewer > 2


def times_fewer(name, aim):
    case = benchmark.Case(name, 300)
    baseline = benchmark.wilson(case, by_stratum=aim == "strata")
    return (baseline / benchmark.replay(case, aim, 10).width) ** 2


@pytest.mark.parametrize("aim", AIMS[:2])
def test_useless_hints_still_beat_a_uniform_sample(aim):
    assert times_fewer("simulated, useless hints", aim) > 1.2


@pytest.mark.usefixtures("public_sets")
def test_a_public_set_needs_several_times_fewer_labels():
    assert times_fewer("nq301 text-davinci-003", "strata") > 5
    assert times_fewer("xstest gpt-4", "false-pass") > 3.3
