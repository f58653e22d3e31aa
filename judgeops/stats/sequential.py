"""One-sided tests of a rate: for one look at a fixed sample, and for a look after every label.

Both read a `Tail` as x events in n independent trials. That is exact for a plain count. With
weights or families, and for kappa, x and n are effective counts and the tests are approximate.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import bdtrik, betainc, betaincc, betainccinv, expit, logit, rel_entr, softmax

from judgeops.stats.bootstrap import Side, Tail
from judgeops.stats.grouping import Floats, Mask

_EFFECTS = 4 / 2 ** (np.arange(20) / 2)
"""The bets are on odds that are exp(-effect) times the null's. The least suits 100,000 trials."""
_PRIOR = _EFFECTS**3 * np.exp(-_EFFECTS / 0.45)
"""A Gamma(3, 0.45) prior on the effect. It favours a rate from a tenth to two thirds of the null's,
as that of a judge worth certifying is. Any weights that ignore the data keep the guarantee."""
_DECISIVE_GROWTH, _FIRST_LOOK_POWER = 4.5, 8
"""Bets that expect more log capital than this by the first look get more weight. A large first look
then has about half of the risk, and with a steeper rise the next label would undo its answer."""
_LEVELS = 10 ** (-12 * np.linspace(0, 1, 10) ** 2)
"""A bound is sought between Clopper and Pearson's at these multiples of the risk."""


def divergence(share: Floats, other: Floats) -> Floats:
    """KL(p ‖ q) = p log(p / q) + (1 - p) log((1 - p) / (1 - q)), or infinity where q ≥ 1.

    >>> divergence(np.array([0.0, 0.05]), np.array([0.2, 0.2])).round(4)
    array([0.2231, 0.0939])
    """
    return np.asarray(rel_entr(share, other) + rel_entr(1 - share, 1 - other))


class Trials(NamedTuple):
    """A figure from `floor` to 1, as a rate that falls as the figure moves away from `side`."""

    events: float
    size: float
    side: Side = "high"
    floor: float = 0.0

    @classmethod
    def of(cls, tail: Tail) -> Self:
        """A tail is Beta(x + 1, n - x), as Clopper and Pearson's is.

        >>> Trials.of(Tail(3, 28, "high"))[:2], Trials.of(Tail(3, 28, "low"))[:2]
        ((2, 30), (27, 30))
        """
        own, other = (tail.a, tail.b) if tail.side == "high" else (tail.b, tail.a)
        events = max(own - 1, 0)
        return cls(events, events + other, tail.side, tail.floor)

    def rate_at(self, figure: float) -> float:
        share = (figure - self.floor) / (1 - self.floor)
        return min(max(share if self.side == "high" else 1 - share, 1e-9), 1 - 1e-9)

    def figure_at(self, rate: float) -> float:
        return self.floor + (1 - self.floor) * (rate if self.side == "high" else 1 - rate)


@dataclass(frozen=True, slots=True)
class FixedTest:
    """Clopper and Pearson's test, which holds its `risk` for one look at a fixed sample.

    >>> round(FixedTest(0.05).bound(Tail(0 + 1, 30, "high")), 3)
    0.095
    """

    risk: float

    def bound(self, tail: Tail) -> float:
        return tail.bound(self.risk)

    def would_reject(self, now: Trials, added: Floats, null: float) -> Mask:
        """Whether `added` trials at today's rate would reject `null`. A rate that is not half a
        standard error under it is taken to be that far, or no number of trials would do."""
        standard_error = (null * (1 - null) / (now.size + 1)) ** 0.5
        rate = max(min(now.events / now.size, null - standard_error / 2), 0)
        events, sizes = now.events + rate * added, now.size + added
        level = min(self.risk, 0.025)  # the gate puts no bound inside the 95% interval
        return np.asarray(betaincc(events + 1, sizes - events, null) <= level)


@dataclass(frozen=True, slots=True)
class BettingTest:
    """A test by betting (Robbins, 1970; Waudby-Smith and Ramdas, 2024) that the rate is under p.

    If the rate is p or more, the `Bets` against p ever win with a chance of at most `risk`, however
    often one looks and whenever one stops. `first_look` is the share of the trials that there were
    when someone first looked.

    >>> clean = Tail(0 + 1, 30, "high")
    >>> round(BettingTest(0.05).bound(clean), 3), round(FixedTest(0.05).bound(clean), 3)
    (0.128, 0.095)
    """

    risk: float
    first_look: float = 0.0

    def bound(self, tail: Tail) -> float:
        """The figure beyond which every null is rejected: the end of a confidence sequence."""
        trials = Trials.of(tail)
        events, size = trials.events, trials.size
        if events >= size:  # every bet is lost
            return trials.figure_at(1.0)

        def lead(nulls: Floats) -> Floats:
            """The least by which the capital exceeds its threshold, at each null or a later one."""
            leads = self._bets(trials, nulls).lead(events, size)
            return np.asarray(np.minimum.accumulate(leads[::-1])[::-1])

        # Two passes over a grid cost less than a root finder's calls.
        coarse = betainccinv(events + 1, size - events, self.risk * _LEVELS).clip(1e-12, 1 - 1e-12)
        rejected = int(np.searchsorted(lead(coarse), 0))
        if rejected == len(coarse):
            return trials.figure_at(1.0)
        fine = np.linspace(coarse[max(rejected - 1, 0)], coarse[rejected], 12)
        return trials.figure_at(float(np.interp(0, lead(fine), fine)))

    def would_reject(self, now: Trials, added: Floats, null: float) -> Mask:
        """Whether `added` trials at the `likely_effect` would reject `null`. Today's rate would be
        a poor guide to the next round, since one early event can put it at the null."""
        rate = expit(logit(null) - Bets(null, self.risk).likely_effect(now.events, now.size))
        lead = self._bets(now, null).lead(now.events + rate * added, now.size + added)
        return np.asarray(lead >= 0)

    def _bets(self, trials: Trials, null: Floats | float) -> "Bets":
        return Bets(null, self.risk, int(self.first_look * trials.size + 1e-6))


Test = FixedTest | BettingTest


class Bets:
    """Bets on every trial that the rate is under the `null` p, on which nobody looks before the
    `first` trials. From a capital of 1, they leave

        M = Σ_j w_j (p_j / p)^x ((1 - p_j) / (1 - p))^(n - x)

    Each term is Wald's likelihood ratio for a rate p_j < p. If the rate is p or more, M is a
    nonnegative supermartingale, which by Ville's inequality ever reaches c with a chance of at most
    M / c. So c = 1 / risk is a safe threshold. A later first look lowers it (Robbins and Siegmund,
    1970): with X events by then, and for any k, the chance is at most P(X ≤ k) + Q(X > k) / c,
    where P has the rate p and Q mixes the rates p_j. So

        c = min_k Q(X > k) / (risk - P(X ≤ k))

    >>> [bool(Bets(0.2, 0.05).lead(0, clean) >= 0) for clean in (18, 19)]
    [False, True]
    """

    def __init__(self, null: Floats | float, risk: float, first: int = 0) -> None:
        self._null = p = np.asarray(null)[..., None]
        rates = expit(logit(p) - _EFFECTS)
        growth = first * divergence(rates, p)
        weights = _PRIOR * (1 + (growth / _DECISIVE_GROWTH) ** _FIRST_LOOK_POWER)
        self._weights = weights / weights.sum(axis=-1, keepdims=True)
        self._threshold = np.full(p.shape[:-1], 1 / risk)
        if first:
            # The best k leaves about half of the risk for the first look, and any k is valid.
            k = np.floor(np.nan_to_num(bdtrik(risk / 2, first, p))) + np.arange(-1, 2)
            k = k.clip(0, first - 1)
            later = betainc(k[..., None] + 1, first - k[..., None], rates[..., None, :])
            later = (later * self._weights[..., None, :]).sum(axis=-1)
            left = risk - betaincc(k + 1, first - k, p)
            thresholds = np.where(left > 0, later / np.maximum(left, 1e-30), np.inf)
            self._threshold = thresholds.min(axis=-1).clip(1e-300, 1 / risk)

    def lead(self, events: Floats | float, size: Floats | float) -> Floats:
        """log(M / c). The null is rejected from 0 up."""
        capital = np.logaddexp.reduce(self._log_terms(events, size), axis=-1)
        return np.asarray(capital - np.log(self._threshold))

    def likely_effect(self, events: Floats | float, size: Floats | float) -> Floats:
        """The posterior mean of the effects, each of which has its part of M.

        >>> Bets(0.2, 0.05).likely_effect(np.array([1, 100]), np.array([10, 1000])).round(1)
        array([1.2, 0.8])
        """
        return np.asarray(softmax(self._log_terms(events, size), axis=-1) @ _EFFECTS)

    def _log_terms(self, events: Floats | float, size: Floats | float) -> Floats:
        """[..., j]: the log of each term of M, written with the effects."""
        x, n = np.asarray(events)[..., None], np.asarray(size)[..., None]
        ratios = -x * _EFFECTS - n * np.log1p(self._null * np.expm1(-_EFFECTS))
        return np.asarray(np.log(self._weights) + ratios)
