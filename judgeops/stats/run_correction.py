"""The pass rate that people would give a run, from a judge's verdicts and its calibration.

The run is split into parts, by the evidence that each has, and their totals are added. Every total
is an array from `Bootstrap.total`: the estimate, then its draws. Runs that share a `Bootstrap` are
paired. The run's families are assumed independent of each other and of borrowed error rates.

>>> run = WeightedScores(np.arange(100), np.ones(100), np.repeat([1.0, 0], [60, 40]))
>>> bootstrap, rates = Bootstrap(np.arange(100)), (np.full(2001, 0.2), np.full(2001, 0.0))
>>> total = by_error_rates(bootstrap, run, [(run.weight > 0, rates)])
>>> round(corrected_share(bootstrap, total, run).value, 3)
0.5
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from judgeops.results import Figure
from judgeops.stats.bootstrap import Bootstrap, typical_weight
from judgeops.stats.confusion import ratio
from judgeops.stats.grouping import Codes, Floats, Mask, totals
from judgeops.stats.inclusion import CHANCE_LABELS, MIN_LABELS
from judgeops.stats.proportions import proportion_interval
from judgeops.stats.rating_means import MOST_SLOPE

Rates = tuple[Floats, Floats]
"""False pass and false failure, each as its estimate and then its draws."""

_PSEUDO_FAMILIES = 1.5
"""With one, coverage falls to 92% at some rates in simulation; with this it stays at 94%."""
_MIN_YOUDEN = 0.1
"""Youden's J is 1 less both error rates. A correction divides by it: noise grows tenfold here."""


@dataclass(frozen=True, slots=True)
class WeightedScores:
    """`score` runs from 0 to 1, and is NaN where there is none."""

    family: Codes
    weight: Floats
    score: Floats

    def take(self, rows: Codes | Mask) -> Self:
        return type(self)(self.family[rows], self.weight[rows], self.score[rows])

    def unknown(self) -> Self:
        """For verdicts that nothing can correct."""
        return replace(self, score=self.score * np.nan)

    def pseudo_weight(self, bootstrap: Bootstrap) -> Floats:
        weight = typical_weight(totals(self.family, self.weight))
        return bootstrap.pseudo_families(weight, _PSEUDO_FAMILIES)


@dataclass(frozen=True, slots=True)
class RunTotals:
    """People would pass `passing` of the `known` weight. That can run from `floor` to `ceiling`:
    from none to all, or by error rates, from all verdicts being fails to all being passes. Nothing
    can be said of the `unknown` weight. `counted` passes and fails needed no estimate."""

    passing: Floats
    known: Floats
    unknown: Floats
    floor: Floats
    ceiling: Floats
    counted: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, name) + getattr(other, name) for name in self.__slots__))

    @property
    def unknown_share(self) -> float:
        return round(float(self.unknown[0] / (self.known[0] + self.unknown[0])), 12)


def observed(bootstrap: Bootstrap, run: WeightedScores) -> RunTotals:
    """Scores that need no correction: Σ w y.

    >>> run = WeightedScores(np.arange(4), np.ones(4), np.array([1, 1, 0, np.nan]))
    >>> observed(Bootstrap(run.family), run).unknown_share
    0.25
    """
    resolved = ~np.isnan(run.score)
    passing, known, unknown = (
        bootstrap.total(run.family, run.weight * values)
        for values in (np.nan_to_num(run.score), resolved, ~resolved)
    )
    counted = int(np.isin(run.score, (0, 1)).sum())
    return RunTotals(passing, known, unknown, 0 * known, known, counted)


def deducted(bootstrap: Bootstrap, penalties: WeightedScores) -> RunTotals:
    """-Σ w, in both the passing and the known weight. A check with negative points is counted like
    any other and then deducted, so it costs its weight if it fails and earns nothing if it passes.

    >>> run = WeightedScores(np.arange(2), np.array([4.0, 1]), np.array([1.0, 0]))
    >>> bootstrap = Bootstrap(run.family)
    >>> total = observed(bootstrap, run) + deducted(bootstrap, run.take(np.array([1])))
    >>> float(total.passing[0]), float(total.known[0])
    (3.0, 4.0)
    """
    weight = -bootstrap.total(penalties.family, penalties.weight)
    return RunTotals(weight, weight, 0 * weight, weight, weight)


def guessed(bootstrap: Bootstrap, unknown: WeightedScores) -> RunTotals:
    """Add this to count some unknown weight with these scores in the estimate. In the draws it
    stays unknown, so the interval holds however it falls.

    >>> run = WeightedScores(np.arange(2), np.ones(2), np.array([1, np.nan]))
    >>> bootstrap, guess = Bootstrap(run.family), WeightedScores(*np.array([[1], [1], [0]]))
    >>> total = observed(bootstrap, run) + guessed(bootstrap, guess)
    >>> share = corrected_share(bootstrap, total, run)
    >>> share.value, bool((share.best > share.worst).all())
    (0.5, True)
    """
    weight = bootstrap.total(unknown.family, unknown.weight)
    weight[1:] = 0
    passing = np.append(unknown.weight @ unknown.score, weight[1:])
    return RunTotals(passing, weight, -weight, 0 * weight, weight)


def by_own_labels(
    bootstrap: Bootstrap,
    run: WeightedScores,
    stratum: Codes,
    label: Floats,
    label_weight: Floats,
    *,
    rated: bool = False,
) -> RunTotals:
    """Post-stratification by verdict, on labels of the run's own outputs.

        passing = Σ_labelled w y + Σ_v W_v p_v,  where p_v = Σ o y / Σ o and o = w (1 / π - 1)

    W_v is the weight of the unlabelled outputs with the verdict v: pass, fail or none. p_v is over
    the labelled ones, with o scaled to each stratum's part of W_v, and a prior in its draws.
    `label_weight` is 1 / π, and o stays above 0 so that a label with π = 1 still counts. Labels are
    assumed random given π, the stratum and the verdict. A verdict without labels is unknown, and so
    is what lies `in_skipped_strata`.

    If the outputs are `rated`, all scores x count as one verdict, and p is the regression estimator
    (Cochran, 1977, chapter 7): it gains β (x̄ of the unlabelled outputs - x̄ of the labelled ones).

    >>> run = WeightedScores(np.arange(4), np.ones(4), np.ones(4))
    >>> label = np.array([1, 0, np.nan, np.nan])
    >>> total = by_own_labels(Bootstrap(run.family), run, 0 * run.family, label, 2 * run.weight)
    >>> float(total.passing[0])
    2.0
    """
    labelled, verdict = ~np.isnan(label), np.nan_to_num(run.score, nan=2)
    if rated:
        verdict = np.isnan(run.score) * 2.0
    skipped = in_skipped_strata(stratum, labelled)
    estimated = ~labelled & ~skipped & np.isin(verdict, verdict[labelled])
    total = observed(bootstrap, replace(run, score=label).take(~estimated))
    for value in np.unique(verdict[estimated]):
        rest, sampled = estimated & (verdict == value), labelled & (verdict == value)
        odds = np.maximum(label_weight - 1, 1e-3) * run.weight * sampled
        odds = _scaled_to_strata(odds, run.weight * rest, stratum)
        sample = WeightedScores(run.family, odds, label).take(sampled)
        labels, pseudo = observed(bootstrap, sample), sample.pseudo_weight(bootstrap)
        share = ratio(labels.passing + pseudo * bootstrap.either_end(), labels.known + pseudo)
        weight = bootstrap.total(run.family[rest], run.weight[rest])
        if rated and not value:
            share += _regression_shift(bootstrap, sample, run.score[sampled], run.take(rest))
        total += RunTotals(share * weight, weight, 0 * weight, 0 * weight, weight)
    return total


def _regression_shift(
    bootstrap: Bootstrap, labels: WeightedScores, judged: Floats, rest: WeightedScores
) -> Floats:
    def mean(values: Floats, of: WeightedScores = labels) -> Floats:
        return bootstrap.total(of.family, of.weight * values) / bootstrap.total(
            of.family, of.weight
        )

    centre = np.average(judged, weights=labels.weight)
    x = judged - centre
    covariance = mean(x * labels.score) - mean(x) * mean(labels.score)
    slope = covariance / np.maximum(mean(x**2) - mean(x) ** 2, 1e-9)
    return np.clip(slope, 0, MOST_SLOPE) * (mean(rest.score - centre, rest) - mean(x))


def in_skipped_strata(stratum: Codes, labelled: Mask) -> Mask:
    """The outputs in strata without a label, unless a random sample could have missed them.

    A stratum that expects e labels gets none with the chance p = exp(-e). It was skipped if e is
    at least CHANCE_LABELS. All the empty ones were if their Σ e is that large, and is also two
    standard deviations, √(Σ e² p (1 - p)), above its mean, Σ e p, where both sums run over all.

    >>> stratum = np.repeat(np.arange(11), [70] + [3] * 10)
    >>> int(in_skipped_strata(stratum, stratum == 0).sum())
    30
    """
    expected = np.bincount(stratum) * labelled.mean()
    empty, chance = totals(stratum, labelled) == 0, np.exp(-expected)
    by_chance = expected @ chance + 2 * np.sqrt(expected**2 @ (chance * (1 - chance)))
    if expected[empty].sum() < max(by_chance, CHANCE_LABELS):
        empty &= expected >= CHANCE_LABELS
    return np.asarray(empty[stratum])


def _scaled_to_strata(odds: Floats, weight: Floats, stratum: Codes) -> Floats:
    """`odds`, scaled to each stratum's total `weight`. Strata with few labels count as one."""
    cell = np.where(totals(stratum, odds > 0)[stratum] >= MIN_LABELS, stratum + 1, 0)
    factor = np.nan_to_num(ratio(totals(cell, weight), totals(cell, odds)))
    return odds * factor[cell] if factor.any() else odds


def by_error_rates(
    bootstrap: Bootstrap, run: WeightedScores, parts: Sequence[tuple[Mask, Rates]]
) -> RunTotals:
    """Rogan and Gladen's (1978) correction of each part. What is in no part is unknown.

        p = (q - false pass) / (1 - false pass - false failure)

    Here q is the share that the judge passes. It assumes that the judge errs on this run as on the
    calibration set, and holds for a better or a worse system too. A draw's divisor is kept above
    0.01, where the judge would be no better than chance.
    """
    rest, corrected = np.ones(len(run.weight), dtype=np.bool_), []
    for rows, (false_pass, false_failure) in parts:
        rest &= ~rows
        part = observed(bootstrap, run.take(rows))
        youden = np.maximum(1 - false_pass - false_failure, 0.01)
        passing, floor, ceiling = (
            (passed - false_pass * part.known) / youden
            for passed in (part.passing, part.floor, part.ceiling)
        )
        corrected.append(RunTotals(passing, part.known, part.unknown, floor, ceiling))
    return sum(corrected, observed(bootstrap, run.take(rest).unknown()))


def beats_chance(rates: Rates) -> bool:
    """Whether Youden's J is large enough to divide by, and its interval lies above 0.

    >>> beats_chance((np.full(3, 0.5), np.full(3, 0.45)))
    False
    """
    youden = 1 - rates[0] - rates[1]
    return bool(youden[0] >= _MIN_YOUDEN and np.nanquantile(youden[1:], 0.025) > 0)


def allowing_for_others(rates: Rates, share: float) -> Rates:
    """The error rates of some items, from those of a group in which a `share` s are other items.

    At worst the judge passes all of the others wrongly, or fails them all wrongly. That moves the
    share that it passes, less the share that people do, by about s / (1 - s). So the draws move
    both rates that far, to either side in turn, which leaves Youden's J as it is.

    >>> allowing_for_others((np.full(3, 0.5), np.full(3, 0.25)), 0.2)[0]
    array([0.5 , 0.75, 0.25])
    """
    shift = share / (1 - share) * np.append(0, np.resize([1, -1], len(rates[0]) - 1))
    return rates[0] + shift, rates[1] - shift


@dataclass(frozen=True, slots=True)
class CorrectedShare:
    """An estimate that leaves out what is unknown. Its draws come twice: `worst` if all that is
    unknown fails, and `best` if it all passes. A plain count is out `of` so many tasks, and
    its `figure` has the proportion interval."""

    value: float
    worst: Floats
    best: Floats
    of: int | None = None

    def __sub__(self, other: Self) -> Self:
        difference = self.value - other.value
        return type(self)(difference, self.worst - other.best, self.best - other.worst)

    def bounds(self, alpha: float = 0.05) -> tuple[float, float]:
        low, high = np.quantile(self.worst, alpha / 2), np.quantile(self.best, 1 - alpha / 2)
        return float(low), float(high)

    def figure(self, reason: str | None = None) -> Figure:
        if self.of:
            low, high = proportion_interval(self.value, self.of)
        else:
            low, high = (round(bound, 6) for bound in self.bounds())
        low, high = min(low, self.value), max(high, self.value)
        return Figure(value=self.value, low=low, high=high, reason=reason)

    def one_of(self, claims: int, largest: float = 1) -> Figure:
        """A difference whose interval holds together with those of the other `claims`, by
        Bonferroni's bound. The draws are too few for such a level, so each limit's distance from
        their median grows by z(1 - 0.025 / claims) / z(0.975)."""
        from scipy.special import ndtri

        centre = np.median([self.worst, self.best], axis=1)
        limits = centre + (self.bounds() - centre) * ndtri(0.025 / claims) / ndtri(0.025)
        low, high = limits.clip(-largest, largest).round(6).tolist()
        return Figure(value=self.value, low=min(low, self.value), high=max(high, self.value))

    @property
    def p(self) -> float:
        """The two-sided bootstrap p-value against 0, whichever way the unknown falls."""
        beyond = min(np.sum(self.worst <= 0), np.sum(self.best >= 0))
        return min(2 * (float(beyond) + 1) / (len(self.worst) + 1), 1.0)

    def within(self, least: float, most: float) -> Self:
        """An estimate out of range is moved into it with its draws, which keep their spread."""
        value = min(max(self.value, least), most)
        worst, best = np.clip(np.array([self.worst, self.best]) + value - self.value, least, most)
        return replace(self, value=value, worst=worst, best=best)


def corrected_share(bootstrap: Bootstrap, total: RunTotals, run: WeightedScores) -> CorrectedShare:
    """passing / known, where known is above 0. Borrowed error rates can carry it beyond 0 or 1.

        worst = (passing + G e) / (known + unknown + G),  best = worst + unknown / (the same)

    G is the pseudo-families' weight, and e is floor / known or ceiling / known, at random.
    """
    pseudo = run.pseudo_weight(bootstrap)
    pseudo_share = np.where(bootstrap.either_end() > 0, total.ceiling, total.floor) / total.known
    whole = total.known + total.unknown + pseudo
    worst = (total.passing + pseudo * pseudo_share) / whole
    best = worst + total.unknown / whole
    is_plain = total.counted == len(run.family) == len(np.unique(run.family))
    of = total.counted if is_plain and np.ptp(run.weight) == 0 else None
    return CorrectedShare(float(total.passing[0] / total.known[0]), worst[1:], best[1:], of)
