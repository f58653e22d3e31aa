"""How well the raters agree, and how a judge does beside a second rater.

These figures describe the items that were rated more than once, without their tie-breaks and
without weights for how the items were drawn.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.results import BesideRater, RaterAgreement, RaterPair, Stratum
from judgeops.calibration.wording import counted
from judgeops.model.categories import grouped
from judgeops.model.labels import Panels
from judgeops.model.pool import Pool
from judgeops.results import Figure
from judgeops.stats.agreement import Alpha, beside_rater, bounded_alpha, interval_alpha, pair_kappa
from judgeops.stats.concordance import concordance_beside_rater, pair_concordance
from judgeops.stats.estimate import Tail
from judgeops.stats.grouping import Codes, Floats, Mask

Indices = NDArray[np.intp]

MOST_PAIRS = 190
"""Every pair of 20 raters. In a larger team, the pairs who share the most items are listed."""
_PAIRS_OVER_STRATA = 1500
"""The strata share this many pairs' kappas equally: three each, when there are 500 strata."""
_BUSIEST_RATERS = 200
"""Pairs are sought among these, as counting every pair's items takes the square of the raters."""


class RaterAlpha(NamedTuple):
    """An `Alpha`, over the `items` of a stratum that have two or more independent ratings."""

    stratum: Stratum
    items: int
    figure: Figure
    low: Tail | None
    high: Tail | None


def rater_alphas(pool: Pool, criterion: str, by: Sequence[str], within: Mask) -> list[RaterAlpha]:
    """All items first, then each stratum."""
    ratings = _SharedRatings(pool, criterion, within)
    return [
        RaterAlpha(stratum, ratings.items(chosen), *ratings.alpha(chosen))
        for stratum, _, chosen in ratings.strata(by)
    ]


def rater_agreement(
    pool: Pool,
    criterion: str,
    *,
    by: Sequence[str] | None = None,
    within: Mask | None = None,
    judges: Mapping[str, Codes | Floats] | None = None,
) -> list[RaterAgreement]:
    """All items first, then each stratum. `judges` holds verdicts to set beside a second rater:
    numbers on a numeric scale, and otherwise codes."""
    ratings = _SharedRatings(pool, criterion, within)
    strata = list(ratings.strata(by))
    closest, is_complete = ratings.closest_pairs()
    pairs_per_stratum = max(_PAIRS_OVER_STRATA // max(len(strata) - 1, 1), 1)
    rows = []
    for stratum, tie_breaks, chosen in strata:
        notes = []
        if tie_breaks and not stratum:
            notes.append(
                f"Agreement leaves out {counted(tie_breaks, 'tie-break')}: a rating that was "
                "asked for because the first ones split is not an independent rating."
            )
        listed = closest[:pairs_per_stratum] if stratum else closest
        if len(listed) < len(closest) or not is_complete:
            notes.append("Only the pairs of raters who share the most items are listed.")
        rows.append(
            RaterAgreement(
                criterion=criterion,
                stratum=stratum,
                items=ratings.items(chosen),
                tie_breaks=tie_breaks,
                alpha=ratings.alpha(chosen).figure,
                weighted=pool.labels[criterion].scale.ordered,
                pairs=list(ratings.pair_kappas(listed, chosen)),
                judges=list(ratings.beside_a_rater(judges or {}, chosen)),
                notes=notes,
            )
        )
    return rows


def panel_alphas(pool: Pool, criterion: str, panels: Panels) -> Callable[[Indices], Alpha]:
    """A function that gives the alpha of chosen panels, at the scale's level of measurement."""
    labels, family, weight = pool.labels[criterion], pool.family[panels.position], panels.weight
    if (level := labels.scale.alpha_level) != "interval":
        votes = panels.votes(len(labels.scale.values))
        return lambda at: bounded_alpha(votes[at], family[at], level=level, weight=weight[at])
    numbers = labels.numbers_in(panels)

    def alpha_of(at: Indices) -> Alpha:
        ratings, item = _ratings_of(panels, at)
        return interval_alpha(numbers[ratings], item, family[at], weight[at])

    return alpha_of


def _ratings_of(panels: Panels, chosen: Indices) -> tuple[Indices, Indices]:
    """The ratings of the chosen panels, and each one's index in `chosen`."""
    starts, ends = (np.searchsorted(panels.panel, chosen, side) for side in ("left", "right"))
    item = np.repeat(np.arange(len(chosen)), ends - starts)
    return np.arange(len(item)) + (ends - np.cumsum(ends - starts))[item], item


class _Pair(NamedTuple):
    """The indices of two raters' ratings in the panels that they share, in ascending order."""

    raters: tuple[str, str]
    panels: Indices
    first: Indices
    second: Indices


class _SharedRatings:
    """A criterion's panels of independent ratings. Methods take the indices of `chosen` panels."""

    def __init__(self, pool: Pool, criterion: str, within: Mask | None) -> None:
        self._pool, self._labels = pool, pool.labels[criterion]
        self._within = pool.within("all") if within is None else within
        self._panels = self._labels.panels(within)
        self._classes = len(pool.definition.criteria[criterion].values)
        self._votes = self._panels.votes(self._classes)
        self._family = pool.family[self._panels.position]
        self._alpha_of = panel_alphas(pool, criterion, self._panels)
        self._scale = self._labels.scale

    @cached_property
    def _steps(self) -> Floats:
        """Each rating on an ordered scale, as weighted kappa counts it."""
        if self._scale.continuous:
            return self._labels.numbers_in(self._panels)
        return self._panels.value.astype(np.float64)

    def strata(self, by: Sequence[str] | None) -> Iterator[tuple[Stratum, int, Indices]]:
        """All items, then each stratum, with its number of tie-breaks and its panels."""
        pool, rated = self._pool, self._labels.position[self._labels.value >= 0]
        after_first = rated[1:][(rated[1:] == rated[:-1]) & self._within[rated[1:]]]
        groups = np.flatnonzero(self._within), after_first, self._panels.position
        fields = pool.definition.strata if by is None else by
        for stratum, (items, ratings, panels) in pool.by_stratum(fields, *groups):
            if len(items) or not stratum:
                in_panels = self._panels.weight[panels] @ (self._votes[panels].sum(axis=1) - 1)
                yield stratum, len(ratings) - round(float(in_panels)), panels

    def items(self, chosen: Indices) -> int:
        return round(float(self._panels.weight[chosen].sum()))

    def alpha(self, chosen: Indices) -> Alpha:
        if len(self._labels.raters) == 1:
            return Alpha(Figure.undefined("There is a single rater, so agreement is unmeasured."))
        return self._alpha_of(chosen)

    def beside_a_rater(
        self, judges: Mapping[str, Codes | Floats], chosen: Indices
    ) -> Iterator[BesideRater]:
        for judge, verdicts in judges.items():
            verdict = verdicts[self._panels.position[chosen]]
            resolved = ~np.isnan(verdict) if self._scale.continuous else verdict >= 0
            if len(judged := chosen[resolved]):
                judge_kappa, rater_kappa, difference = self._beside(judged, verdict[resolved])
                yield BesideRater(
                    judge=judge,
                    items=self.items(judged),
                    judge_kappa=judge_kappa,
                    rater_kappa=rater_kappa,
                    difference=difference,
                )

    def _beside(self, judged: Indices, verdict: Codes | Floats) -> tuple[Figure, Figure, Figure]:
        family, weight = self._family[judged], self._panels.weight[judged]
        if not self._scale.ordered:
            return beside_rater(self._votes[judged], verdict.astype(np.intp), family, weight)
        ratings, item = _ratings_of(self._panels, judged)
        numbers = verdict.astype(np.float64)
        return concordance_beside_rater(self._steps[ratings], item, numbers, family, weight)

    def closest_pairs(self) -> tuple[list[_Pair], bool]:
        """The pairs who share the most items, most first, and whether those are all the pairs."""
        panels, names = self._panels, self._labels.raters
        ratings_of = grouped(panels.rater, len(names))
        active = [rater for rater in range(len(names)) if len(ratings_of[rater])]
        busiest = sorted(active, key=lambda rater: -len(ratings_of[rater]))[:_BUSIEST_RATERS]
        busiest.sort()
        shared = np.triu(self._shared_items(busiest), 1)
        ones, others = np.nonzero(shared)
        pairs = []
        for index in np.argsort(-shared[ones, others], kind="stable")[:MOST_PAIRS]:
            one, other = busiest[ones[index]], busiest[others[index]]
            first, second = ratings_of[one], ratings_of[other]
            both, in_first, in_second = np.intersect1d(
                panels.panel[first], panels.panel[second], assume_unique=True, return_indices=True
            )
            pairs.append(
                _Pair((names[one], names[other]), both, first[in_first], second[in_second])
            )
        return pairs, len(pairs) == len(ones) and len(busiest) == len(active)

    def pair_kappas(self, pairs: Sequence[_Pair], chosen: Indices) -> Iterator[RaterPair]:
        for pair in sorted(pairs, key=lambda pair: pair.raters):
            places = np.minimum(np.searchsorted(pair.panels, chosen), len(pair.panels) - 1)
            places = places[pair.panels[places] == chosen]
            panels = pair.panels[places]
            if items := self.items(panels):
                weight, note = self._panels.weight[panels], None
                if (weight < 1).any():
                    note = (
                        "The labels do not say who broke each tie, so a disputed item is shared "
                        "among the pairs who may have rated it first."
                    )
                first, second, family = (
                    pair.first[places],
                    pair.second[places],
                    self._family[panels],
                )
                if self._scale.ordered:
                    kappa = pair_concordance(
                        self._steps[first], self._steps[second], family, weight
                    )
                else:
                    codes = self._panels.value
                    kappa = pair_kappa(codes[first], codes[second], family, self._classes, weight)
                yield RaterPair(raters=pair.raters, items=items, kappa=kappa, note=note)

    def _shared_items(self, raters: Sequence[int]) -> NDArray[np.float64]:
        """[rater, rater]: how many items both rated."""
        from scipy.sparse import csr_array

        panels = self._panels
        shape = len(self._labels.raters), len(panels.position)
        weights = np.sqrt(panels.weight)[panels.panel]
        rated = csr_array((weights, (panels.rater, panels.panel)), shape=shape)[raters]
        return np.asarray((rated @ rated.T).toarray().round(6))
