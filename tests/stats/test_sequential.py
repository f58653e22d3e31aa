import numpy as np
import pytest
from scipy import optimize, stats

from judgeops.gate.error_budget import RISK, risk_of_try, try_share
from judgeops.stats.bootstrap import Tail
from judgeops.stats.proportions import proportion_tail
from judgeops.stats.sequential import Bets, BettingTest, Trials


def follow(rate, null, risk, first=0, trials=1000):
    """The chance of rejecting `null` with a look after every trial from the `first`, and the mean
    number of trials. It enumerates the counts, so it has no sampling error."""
    going_on, bets, spent = np.ones(1), Bets(null, risk, first), 0
    for size in range(1, trials + 1):
        spent += going_on.sum()
        going_on = np.convolve(going_on, [1 - rate, rate])
        if size >= first:
            events = np.arange(int(null * size) + 1)
            going_on[events[bets.lead(events, size) >= 0]] = 0
    return 1 - going_on.sum(), spent


@pytest.mark.parametrize("first", [0, 7, 20, 100, 400])
@pytest.mark.parametrize("null", [0.05, 0.2, 0.5, 0.8])
def test_a_rate_at_the_null_is_rejected_within_the_risk_and_uses_much_of_it(null, first):
    assert 0.02 < follow(null, null, 0.04, first)[0] <= 0.04


def test_twenty_versions_checked_after_every_label_are_wrongly_fit_at_most_5_percent():
    chances = [follow(0.2, 0.2, risk_of_try(earlier), trials=500)[0] for earlier in range(20)]
    assert 0.035 < sum(chances) <= RISK


@pytest.mark.parametrize("rate", [0.02, 0.05, 0.1])
def test_it_needs_hardly_more_trials_than_any_test_must(rate):
    """Wald's lower bound on the mean is log(1 / risk) over the Kullback-Leibler divergence."""
    least = np.log(1 / 0.04) / stats.entropy([rate, 1 - rate], [0.2, 0.8])
    assert least < follow(rate, 0.2, 0.04)[1] < 1.2 * least


def test_the_capital_has_a_mean_of_one_under_the_null():
    events = np.arange(61)
    capital = np.exp(Bets(0.3, 0.05).lead(events, 60)) / 0.05
    assert stats.binom.pmf(events, 60, 0.3) @ capital == pytest.approx(1)


@pytest.mark.parametrize("size", [300, 3000, 300_000])
def test_a_large_first_look_has_about_half_of_the_risk_and_keeps_most_of_it_just_after(size):
    def level(first_look):
        bound = BettingTest(0.04, first_look).bound(proportion_tail(0.1, size, "high"))
        return stats.binom.cdf(size // 10, size, bound)

    assert 0.02 < level(1) < 0.04
    assert level(0.98) > 0.7 * level(1)


@pytest.mark.parametrize("first_look", [0, 0.5, 1])
@pytest.mark.parametrize(("events", "size"), [(0, 20), (3, 40), (30, 300), (2000, 50_000)])
def test_the_bound_is_the_null_at_which_the_capital_reaches_its_threshold(events, size, first_look):
    def lead(null):
        return Bets(null, 0.04, int(first_look * size)).lead(events, size)

    test, share = BettingTest(0.04, first_look), events / size
    high = test.bound(proportion_tail(share, size, "high"))
    assert high == pytest.approx(optimize.brentq(lead, share + 1e-6, 0.9), rel=2e-3)
    assert high > stats.beta.isf(0.04, events + 1, size - events)
    assert test.bound(proportion_tail(1 - share, size, "low")) == pytest.approx(1 - high)


@pytest.mark.parametrize(
    "tail", [Tail(1, 1e-12, "high"), Tail(31, 1e-12, "high"), Tail(0.4, 1e-3, "high")]
)
def test_a_bound_without_evidence_is_the_end_of_the_range(tail):
    assert BettingTest(0.04, 1).bound(tail) == pytest.approx(1)


def test_kappas_trials_count_its_distance_from_one():
    trials = Trials.of(Tail(45, 6, "low", floor=-1))
    assert (trials.events, trials.size) == (5, 50)
    assert (trials.rate_at(0.6), trials.figure_at(0.2)) == pytest.approx((0.2, 0.6))


def test_the_shares_of_any_number_of_tries_sum_to_less_than_one():
    assert sum(map(try_share, range(10_000))) < 1
    assert 3 * try_share(2, together=3) == pytest.approx(sum(map(try_share, (2, 3, 4))))


@pytest.mark.parametrize("old_tries", [1, 2, 5, 30])
def test_a_ledger_of_an_earlier_format_stays_within_the_risk(old_tries):
    """There the k-th try had the share 1 / (k (k + 1))."""
    old = sum(1 / (k * (k + 1)) for k in range(1, old_tries + 1))
    assert old + sum(map(try_share, range(old_tries, 10_000))) < 1


@pytest.mark.parametrize("size", [1, 20_000, 1_000_000])
def test_nothing_but_events_bounds_a_rate_at_its_end(size):
    test = BettingTest(0.04, first_look=1)
    assert test.bound(proportion_tail(1.0, size, "high")) == 1
    assert test.bound(proportion_tail(0.0, size, "low")) == 0
