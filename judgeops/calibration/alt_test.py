"""Whether a judge is as good as another rater: the alternative annotator test on a pool.

It reads the items that have two or more independent ratings. `stats/alt_test.py` has the method.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from judgeops.calibration.estimates import Estimates
from judgeops.calibration.results import AltTest, Stratum
from judgeops.model.categories import grouped
from judgeops.model.pool import Pool
from judgeops.model.versions import JudgeVersion
from judgeops.stats import alt_test
from judgeops.stats.alt_test import FEWEST_FAMILIES, FEWEST_RATERS, LeftOut
from judgeops.stats.grouping import Codes, Floats, totals

_TIE = 1e-6
"""Distances that differ by less than this share of the range tie. Scores have single precision."""


class RaterContests:
    """A judge against each rater, on the labelled items behind its `estimates`."""

    def __init__(
        self, pool: Pool, version: JudgeVersion, estimates: Estimates, epsilon: float
    ) -> None:
        self._pool, self._version, self._estimates = pool, version, estimates
        self._labels, self._epsilon = pool.labels[version.criterion], epsilon
        self._groups: dict[str, list[Codes]] = {}

    def raters(self, stratum: Stratum) -> list[LeftOut]:
        """Each rater who shares any item with another."""
        if len(self._labels.raters) < FEWEST_RATERS or not len(self._estimates.positions):
            return []
        position, rater, lead, weight = self._ratings
        chosen = self._within(stratum)
        by_rater = (chosen[own] for own in grouped(rater[chosen], 0) if len(own))
        return [LeftOut(lead[at], weight[at], self._pool.family[position[at]]) for at in by_rater]

    def items(self, stratum: Stratum) -> int:
        """Those with several ratings."""
        return len(np.unique(self._ratings[0][self._within(stratum)]))

    def result(self, stratum: Stratum) -> AltTest | None:
        """Without the items that lack a verdict. None if there are too few raters."""
        everyone = self.raters(stratum)
        raters = tested([rater.judged() for rater in everyone])
        if not raters:
            return None
        rate, worst = self._winning_rate(raters), None
        if any(np.isnan(rater.lead).any() for rater in everyone):
            worst = min(rate, self._winning_rate([rater.resolved(1) for rater in tested(everyone)]))
        return AltTest(
            winning_rate=rate,
            worst=worst,
            advantage_probability=round(sum(rater.advantage for rater in raters) / len(raters), 12),
            epsilon=self._epsilon,
            raters=len(raters),
        )

    def _winning_rate(self, raters: Sequence[LeftOut]) -> float:
        return alt_test.wins([rater.p(self._epsilon) for rater in raters]) / len(raters)

    def _within(self, stratum: Stratum) -> Codes:
        """The indices of a stratum's ratings."""
        position = self._ratings[0]
        if not stratum:
            return np.arange(len(position))
        ((field, value),) = stratum.items()
        strata = self._pool.field(field)
        if field not in self._groups:
            self._groups[field] = list(grouped(strata.codes[position], len(strata.names)))
        return self._groups[field][strata.names.index(value)]

    @cached_property
    def _ratings(self) -> tuple[Codes, Codes, Floats, Floats]:
        """For each independent rating: its item, its rater, its lead over the judge, its weight."""
        pool, labels, scale = self._pool, self._labels, self._labels.scale
        verdicts, weight = pool.verdicts(self._version), np.zeros(pool.size)
        weight[self._estimates.positions] = self._estimates.weights
        panels = labels.panels(weight > 0)
        position = panels.position[panels.panel]
        if scale.ordered:
            rating, tolerance = labels.numbers_in(panels), _TIE * np.abs(scale.range).max()
            verdict = verdicts.numbers[position]
            lead = alt_test.leads_by_distance(panels.panel, rating, verdict, tolerance)
        else:
            lead = alt_test.leads_by_accuracy(panels.panel, panels.value, verdicts.values[position])
        if verdicts.referred is not None:
            lead[verdicts.referred[position]] = 0  # a rater answers those, so it is a tie
        weight = weight[panels.position] * panels.weight
        weight /= self._chance_of_overlap(panels.position, panels.weight)
        return position, panels.rater, lead, weight[panels.panel]

    def _chance_of_overlap(self, position: Codes, weight: Floats) -> Floats:
        """For each panel, the share of its round's labelled items that have one. Rounds draw from
        different strata, and give different shares of their items to a second rater."""
        source = np.zeros(self._pool.size, dtype=np.intp)
        for number, round_ in enumerate(self._pool.rounds, start=1):
            source[round_.drawn] = number
        labelled = np.bincount(source[self._estimates.positions])
        own = source[position]
        return np.asarray(totals(own, weight)[own] / labelled[own])


def tested(raters: Sequence[LeftOut]) -> list[LeftOut]:
    """The raters with enough items, if there are enough of those."""
    enough = [rater for rater in raters if rater.families >= FEWEST_FAMILIES]
    return enough if len(enough) >= FEWEST_RATERS else []
