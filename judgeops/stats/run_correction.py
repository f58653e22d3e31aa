"""What people would score a run, from a judge's verdicts and a calibration of that judge.

It is a Bayesian bootstrap over the run's families. Every quantity is a `Mass`: a sum of weights,
first as it is and then once for each draw. Runs that share a `Bootstrap` are paired.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from judgeops.stats.cells import Codes, Floats
from judgeops.stats.figures import ratio
from judgeops.stats.resampling import DRAWS, SEED

Mass = Floats
Mask = NDArray[np.bool_]

_CLUSTERS = 1000
"""Beyond this many families, several share a multiplier."""
_CELL_LABELS = 8


class Bootstrap:
    def __init__(self, families: int) -> None:
        self._rng = np.random.default_rng(SEED)
        self.clusters = min(families, _CLUSTERS)
        self._cluster = self._rng.permutation(families) % self.clusters
        self._multipliers = np.ones((self.clusters, 1 + DRAWS))
        self._multipliers[:, 1:] = self._rng.standard_exponential((self.clusters, DRAWS))

    def mass(self, family: Codes, weight: Floats) -> Mass:
        return np.bincount(self._cluster[family], weight, self.clusters) @ self._multipliers

    def coin(self) -> Floats:
        """0 or 1 in each draw, equally often: a share about which nothing is known."""
        return np.append(0.5, self._rng.permutation(DRAWS) % 2)

    def share(self, part: Mass, whole: Mass, typical: float) -> Floats:
        """`part` of `whole`, with one phantom of weight `typical` that falls either way. It keeps
        a share of none or all from looking certain, and does not move the estimate."""
        phantom = np.append(0, self._rng.standard_exponential(DRAWS)) * typical
        return ratio(part + phantom * self.coin(), whole + phantom)


@dataclass(frozen=True, slots=True)
class Judged:
    """A run's judgments on one criterion. `verdict` and `label` are 1, 0 or NaN for none.
    `stands_for` is how many items a label was drawn to stand for."""

    family: Codes
    weight: Floats
    stratum: Codes
    verdict: Floats
    label: Floats
    stands_for: Floats


@dataclass(frozen=True, slots=True)
class Part:
    """`passing` of the `known` mass would pass. Nothing can be said of the `unknown` mass."""

    passing: Mass
    known: Mass
    unknown: Mass

    def __add__(self, other: "Part") -> "Part":
        return Part(
            self.passing + other.passing, self.known + other.known, self.unknown + other.unknown
        )

    @property
    def unknown_share(self) -> float:
        return float(self.unknown[0] / (self.known[0] + self.unknown[0]))


def as_given(boot: Bootstrap, family: Codes, weight: Floats, score: Floats) -> Part:
    """Scores that need no correction. NaN is unknown."""
    known = ~np.isnan(score)
    parts = (np.nan_to_num(score), known, ~known)
    return Part(*(boot.mass(family, weight * each) for each in parts))


def from_own_labels(boot: Bootstrap, run: Judged) -> Part:
    """Labelled items count as labelled. The others pass as often as the labelled ones of their
    stratum and verdict do, or of their verdict alone where a stratum has too few."""
    labelled = ~np.isnan(run.label)
    total = as_given(boot, run.family[labelled], run.weight[labelled], run.label[labelled])
    verdict = np.nan_to_num(run.verdict, nan=2).astype(np.intp)
    cell = 3 * (run.stratum + 1) + verdict
    cell = np.where(np.bincount(cell, labelled)[cell] >= _CELL_LABELS, cell, verdict)
    for code in np.unique(cell[~labelled]):
        rest, sample = (cell == code) & ~labelled, (cell == code) & labelled
        mass = boot.mass(run.family[rest], run.weight[rest])
        if not sample.any():
            sample = (verdict == code) & labelled
        if not sample.any():
            total += Part(0 * mass, 0 * mass, mass)
            continue
        odds = np.maximum(run.stands_for[sample] - 1, 1e-3) * run.weight[sample]
        share = boot.share(
            boot.mass(run.family[sample], odds * run.label[sample]),
            boot.mass(run.family[sample], odds),
            _typical(run.family[sample], odds),
        )
        total += Part(share * mass, mass, 0 * mass)
    return total


def from_error_rates(boot: Bootstrap, run: Judged, rates: dict[int, tuple[Floats, Floats]]) -> Part:
    """Rogan and Gladen's correction in each stratum, given draws of its false pass and false
    failure rates. Unlike the share of a verdict that is right, these carry over to a better or a
    worse system. A stratum without rates is unknown."""
    usable = np.isin(run.stratum, list(rates)) & ~np.isnan(run.verdict)
    nothing = np.full(np.count_nonzero(~usable), np.nan)
    total = as_given(boot, run.family[~usable], run.weight[~usable], nothing)
    for code, (false_pass, false_failure) in sorted(rates.items()):
        own = usable & (run.stratum == code)
        part = as_given(boot, run.family[own], run.weight[own], run.verdict[own])
        skill = np.maximum(1 - false_pass - false_failure, 0.01)
        total += Part((part.passing - false_pass * part.known) / skill, part.known, part.unknown)
    return total


def corrected_share(boot: Bootstrap, total: Part, family: Codes, weight: Floats) -> Floats:
    """The estimate, then its draws. The estimate leaves the unknown out; the draws do not."""
    passing = total.passing + total.unknown * boot.coin()
    shares = boot.share(passing, total.known + total.unknown, _typical(family, weight))
    shares[0] = total.passing[0] / total.known[0]
    return np.clip(shares, 0, 1)


def _typical(family: Codes, weight: Floats) -> float:
    totals = np.bincount(family, weight)
    return float(totals @ totals / totals.sum())
