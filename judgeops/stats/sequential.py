"""One-sided tests of a rate: for one look at a fixed sample, and for a look after every label.

Both read a `Tail` as x events in n independent trials. That is exact for a plain count. With
weights or families, and for kappa, x and n are effective counts and the tests are approximate.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import bdtrik, betainc, betaincc, betainccinv, expit, logit, softmax

from judgeops.stats.bootstrap import Side, Tail
from judgeops.stats.grouping import Floats, Mask

_EFFECTS = 4 / 2 ** (np.arange(20) / 2)
"""The bets are on odds that are exp(-effect) times the null's. The least suits 100,000 trials."""
_WEIGHTS = _EFFECTS**3 * np.exp(-_EFFECTS / 0.55)
_WEIGHTS /= _WEIGHTS.sum()
"""A Gamma(3, 0.55) prior on the effect. It favours a rate from a tenth to two thirds of the null's,
as that of a judge worth certifying is. Any weights that sum to 1 would keep the guarantee."""
_LEVELS = 10 ** (-12 * np.linspace(0, 1, 10) ** 2)
"""A bound is sought between Clopper and Pearson's at these multiples of the risk."""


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

    def would_reject(self, now: Trials, events: Floats, sizes: Floats, null: float) -> Mask:
        level = min(self.risk, 0.025)  # the gate puts no bound inside the 95% interval
        return np.asarray(betaincc(events + 1, sizes - events, null) <= level)


@dataclass(frozen=True, slots=True)
class BettingTest:
    """A test by betting (Robbins, 1970; Waudby-Smith and Ramdas, 2024) that the rate is under p.

    The null is rejected once `log_capital` reaches `log_threshold`. If the rate is p or more, that
    happens with a chance of at most `risk`, however often one looks and whenever one stops.
    `first_look` is the share of the trials that there were when someone first looked.

    >>> clean = Tail(0 + 1, 30, "high")
    >>> round(BettingTest(0.05).bound(clean), 3), round(FixedTest(0.05).bound(clean), 3)
    (0.12, 0.095)
    """

    risk: float
    first_look: float = 0.0

    def bound(self, tail: Tail) -> float:
        """The figure beyond which every null is rejected: the end of a confidence sequence."""
        trials = Trials.of(tail)
        events, size = trials.events, trials.size

        def lead(nulls: Floats) -> Floats:
            """The least by which the capital exceeds its threshold, at each null or a later one."""
            leads = log_capital(events, size, nulls) - self._log_threshold(trials, nulls)
            return np.asarray(np.minimum.accumulate(leads[::-1])[::-1])

        # Two passes over a grid cost less than a root finder's calls.
        coarse = betainccinv(events + 1, size - events, self.risk * _LEVELS).clip(max=1 - 1e-12)
        rejected = int(np.searchsorted(lead(coarse), 0))
        if rejected == len(coarse):
            return trials.figure_at(1.0)
        fine = np.linspace(coarse[max(rejected - 1, 0)], coarse[rejected], 8)
        return trials.figure_at(float(np.interp(0, lead(fine), fine)))

    def would_reject(self, now: Trials, events: Floats, sizes: Floats, null: float) -> Mask:
        """Whether the trials of `now` would reject `null` once they have grown to these counts."""
        return np.asarray(log_capital(events, sizes, null) >= self._log_threshold(now, null))

    def _log_threshold(self, trials: Trials, null: Floats | float) -> Floats:
        return log_threshold(int(self.first_look * trials.size + 1e-6), null, self.risk)


Test = FixedTest | BettingTest


def log_capital(events: Floats | float, size: Floats | float, null: Floats | float) -> Floats:
    """The log of the capital, from 1, of someone who has bet on every trial against the rate p:

        M = Σ_j w_j (p_j / p)^x ((1 - p_j) / (1 - p))^(n - x)

    Each term is Wald's likelihood ratio for a rate p_j < p. If the rate is p or more, M is a
    nonnegative supermartingale.

    >>> round(float(np.exp(log_capital(0, 30, 0.2))))
    215
    """
    return np.asarray(np.logaddexp.reduce(_log_winnings(events, size, null), axis=-1))


def likely_rate(trials: Trials, null: float) -> float:
    """The rate at the posterior mean of the effects, each of which has its part of M.

    >>> round(likely_rate(Trials(1, 10), 0.2), 2), round(likely_rate(Trials(100, 1000), 0.2), 2)
    (0.07, 0.1)
    """
    effect = softmax(_log_winnings(trials.events, trials.size, null)) @ _EFFECTS
    return float(expit(logit(null) - effect))


def log_threshold(first: int, null: Floats | float, risk: float) -> Floats:
    """The log of the capital c that rejects p, where nobody looked before `first` trials.

    By Ville's inequality, capital M ever reaches c with a chance of at most M / c. From the start
    that gives c = 1 / risk. A later first look lowers it (Robbins and Siegmund, 1970): with X
    events by then, and for any k, the chance is at most P(X ≤ k) + Q(X > k) / c, where P has the
    rate p and Q mixes the rates p_j. So

        c = min_k Q(X > k) / (risk - P(X ≤ k))

    >>> [round(float(np.exp(log_threshold(first, 0.2, 0.05))), 1) for first in (0, 100, 1000)]
    [20.0, 3.8, 0.2]
    """
    p = np.asarray(null)[..., None]
    if not first:
        return np.full(p.shape[:-1], -np.log(risk))
    # The best k leaves about a third of the risk for the first look, and any k is valid.
    k = (np.floor(np.nan_to_num(bdtrik(risk / 3, first, p))) + np.arange(2)).clip(0, first - 1)
    rates = expit(logit(p) - _EFFECTS)[..., None, :]
    later = betainc(k[..., None] + 1, first - k[..., None], rates) @ _WEIGHTS
    left = risk - betaincc(k + 1, first - k, p)
    capital = np.where(left > 0, later / np.maximum(left, 1e-300), np.inf).min(axis=-1)
    return np.asarray(np.log(capital.clip(1e-300, 1 / risk)))


def _log_winnings(events: Floats | float, size: Floats | float, null: Floats | float) -> Floats:
    """[..., j]: the log of each term of M, written with the effects."""
    x, n, p = (np.asarray(value)[..., None] for value in (events, size, null))
    return np.asarray(np.log(_WEIGHTS) - x * _EFFECTS - n * np.log1p(p * np.expm1(-_EFFECTS)))
