"""What people would score a run, from a judge's verdicts and a calibration of that judge.

It is a Bayesian bootstrap over the run's families. Every quantity is a `Mass`: a sum of weights,
first as it is and then once for each draw. Runs that share a `Bootstrap` are paired.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from judgeops.stats.bootstrap import DRAWS, SEED
from judgeops.stats.confusion import ratio
from judgeops.stats.weights import Codes, Floats

Mass = Floats
Mask = NDArray[np.bool_]
Rates = tuple[Floats, Floats]
"""False pass and false failure, each as its estimate and then its draws."""

_CLUSTERS = 1000
"""Beyond this many families, several share a multiplier."""
_PHANTOM = 1.5
"""With one whole family, coverage falls to 92% at some rates; with this it stays at 94%."""
_CELL_LABELS = 8
_SKIPPED = 5
"""A stratum without labels was passed over, if an even draw would have given it this many."""


class Bootstrap:
    def __init__(self, families: int) -> None:
        self._rng = np.random.default_rng(SEED)
        self.clusters = min(families, _CLUSTERS)
        self._cluster = self._rng.permutation(families) % self.clusters
        self._multipliers = np.ones((self.clusters, 1 + DRAWS))
        self._multipliers[:, 1:] = self._rng.standard_exponential((self.clusters, DRAWS))

    def mass(self, family: Codes, weight: Floats) -> Mass:
        totals = np.bincount(self._cluster[family], weight, self.clusters)
        return totals @ self._multipliers if totals.any() else np.zeros(1 + DRAWS)

    def coin(self) -> Floats:
        """0 or 1 in each draw, equally often: a share about which nothing is known."""
        return np.append(0.5, self._rng.permutation(DRAWS) % 2)

    def phantom(self, weight: float) -> Mass:
        """The weight of families that were not seen. Falling either way, it keeps a share of
        none or all from looking certain. It does not move the estimate."""
        return np.append(0.0, self._rng.gamma(_PHANTOM, weight, DRAWS))


@dataclass(frozen=True, slots=True)
class Judged:
    """Judgments of a run. `verdict` is a score from 0 to 1, or NaN for none."""

    family: Codes
    weight: Floats
    verdict: Floats

    def take(self, rows: Codes | Mask) -> "Judged":
        return Judged(self.family[rows], self.weight[rows], self.verdict[rows])

    @property
    def typical(self) -> float:
        """The weight of the family that a unit of weight is typically in."""
        totals = np.bincount(self.family, self.weight)
        return float(totals @ totals / totals.sum())


@dataclass(frozen=True, slots=True)
class Part:
    """`passing` of the `known` mass would pass: `floor` if all its verdicts were fails, and
    `ceiling` if all were passes. Nothing can be said of the `unknown` mass."""

    passing: Mass
    known: Mass
    unknown: Mass
    floor: Mass
    ceiling: Mass

    def __add__(self, other: "Part") -> "Part":
        return Part(*(getattr(self, name) + getattr(other, name) for name in self.__slots__))

    @property
    def unknown_share(self) -> float:
        return float(self.unknown[0] / (self.known[0] + self.unknown[0]))


def as_given(boot: Bootstrap, run: Judged) -> Part:
    """Scores that need no correction."""
    resolved = ~np.isnan(run.verdict)
    passing, known, unknown = (
        boot.mass(run.family, run.weight * each)
        for each in (np.nan_to_num(run.verdict), resolved, ~resolved)
    )
    return Part(passing, known, unknown, 0 * known, known)


def as_unknown(boot: Bootstrap, run: Judged) -> Part:
    """Verdicts that nothing can correct."""
    return as_given(boot, Judged(run.family, run.weight, run.verdict * np.nan))


def from_own_labels(
    boot: Bootstrap, run: Judged, stratum: Codes, label: Floats, stands_for: Floats
) -> Part:
    """Labelled items count as labelled. The others pass as often as the labelled ones with their
    verdict do, where a label counts for the unlabelled items that it was drawn to stand for."""
    labelled = ~np.isnan(label)
    verdict = np.nan_to_num(run.verdict, nan=2)
    expected = np.bincount(stratum)[stratum] * labelled.mean()
    skipped = (np.bincount(stratum, labelled)[stratum] == 0) & (expected >= _SKIPPED)
    likened = ~labelled & ~skipped & np.isin(verdict, verdict[labelled])
    total = as_given(boot, Judged(run.family, run.weight, label).take(~likened))
    for value in np.unique(verdict[likened]):
        rest, sample = likened & (verdict == value), labelled & (verdict == value)
        odds = np.maximum(stands_for - 1, 1e-3) * run.weight * sample
        odds = _matched(odds, run.weight * rest, stratum)
        seen = Judged(run.family, odds, label).take(sample)
        found, phantom = as_given(boot, seen), boot.phantom(seen.typical)
        share = ratio(found.passing + phantom * boot.coin(), found.known + phantom)
        mass = boot.mass(run.family[rest], run.weight[rest])
        total += Part(share * mass, mass, 0 * mass, 0 * mass, mass)
    return total


def _matched(odds: Floats, wanted: Floats, stratum: Codes) -> Floats:
    """`odds` scaled to the `wanted` weight of each stratum. Strata with few labels count as one."""
    cell = np.where(np.bincount(stratum, odds > 0)[stratum] >= _CELL_LABELS, stratum + 1, 0)
    scale = np.nan_to_num(ratio(np.bincount(cell, wanted), np.bincount(cell, odds)))
    return odds * scale[cell] if scale.any() else odds


def from_error_rates(boot: Bootstrap, run: Judged, parts: Sequence[tuple[Mask, Rates]]) -> Part:
    """Rogan and Gladen's correction of each part of the run. Unlike the share of a verdict that
    is right, error rates carry over to a better or a worse system. What is in no part is unknown.
    """
    left, corrected = np.ones(len(run.weight), dtype=np.bool_), []
    for rows, (false_pass, false_failure) in parts:
        left &= ~rows
        part = as_given(boot, run.take(rows))
        skill = np.maximum(1 - false_pass - false_failure, 0.01)
        passing, floor, ceiling = (
            (each - false_pass * part.known) / skill
            for each in (part.passing, part.floor, part.ceiling)
        )
        corrected.append(Part(passing, part.known, part.unknown, floor, ceiling))
    return sum(corrected, as_unknown(boot, run.take(left)))


@dataclass(frozen=True, slots=True)
class Share:
    """An estimate, which leaves out what is unknown. Its draws come twice: `worst` if all that is
    unknown fails, and `best` if it all passes."""

    value: float
    worst: Floats
    best: Floats

    def __sub__(self, other: "Share") -> "Share":
        return Share(self.value - other.value, self.worst - other.best, self.best - other.worst)

    def bounds(self, alpha: float = 0.05) -> tuple[float, float]:
        low, high = np.quantile(self.worst, alpha / 2), np.quantile(self.best, 1 - alpha / 2)
        return float(low), float(high)

    @property
    def p(self) -> float:
        """Two-sided, against a value of 0, whichever way the unknown falls."""
        beyond = min(np.sum(self.worst <= 0), np.sum(self.best >= 0))
        return min(2 * (float(beyond) + 1) / (len(self.worst) + 1), 1.0)

    def within(self, least: float, most: float) -> "Share":
        """An estimate out of range is moved into it with its draws, which keep their spread."""
        value = min(max(self.value, least), most)
        worst, best = np.clip(np.array([self.worst, self.best]) + value - self.value, least, most)
        return Share(value, worst, best)


def corrected_share(boot: Bootstrap, total: Part, run: Judged) -> Share:
    """Borrowed error rates can carry it beyond 0 or 1."""
    phantom = boot.phantom(run.typical)
    unseen = np.where(boot.coin() > 0, total.ceiling, total.floor) / total.known
    whole = total.known + total.unknown + phantom
    worst = (total.passing + phantom * unseen) / whole
    best = worst + total.unknown / whole
    return Share(float(total.passing[0] / total.known[0]), worst[1:], best[1:])
