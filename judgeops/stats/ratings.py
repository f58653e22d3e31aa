"""How a judge's numbers follow the raters' mean, in a weighted sample of families.

Every figure is a function of a few weighted means of pseudo-values (see `correlation.py`), so its
draws come from the bootstrap's totals. Each draw adds one pseudo-family. For an interval, its two
numbers are chosen at random from the distinct ones seen and the scale's ends, and have the same
rank in half of the draws. For a one-sided bound it lies at the worst or the best corner.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import get_args

import numpy as np

from judgeops.results import Figure
from judgeops.stats import correlation
from judgeops.stats.bootstrap import Bootstrap, Side, Tail, percentile_interval, typical_weight
from judgeops.stats.confusion import RatingName, Resolution
from judgeops.stats.correlation import Variable, coefficient
from judgeops.stats.grouping import Codes, Floats, Mask, renumbered, totals
from judgeops.stats.multipliers import DRAWS, family_keys, gammas, random_stream

RATING_FIGURES: tuple[RatingName, ...] = get_args(RatingName)
CORRELATIONS = RATING_FIGURES[:3]

PEOPLE_CONSTANT = "People gave every labelled item the same rating, so there is no correlation."
JUDGE_CONSTANT = "The judge gave every labelled item the same rating, so there is no correlation."

_PRIOR = 1.5
"""An interval's pseudo-family weighs as this many. With 1, a judge that errs grossly on one item in
twenty is covered barely 93% of the time. With 2, intervals are a tenth wider than they need be."""
_PLACES = 400
"""The pseudo-families' numbers are chosen this many times, and shared among the draws."""
_CORNERS, _WORST_CORNERS, _BEST_CORNERS = 4, (0, 1), (2, 3)
"""They are the first of those places."""
_FEWEST_FAMILIES = 4
"""With fewer, the pseudo-family decides the interval, and Student's factor would be huge."""


@dataclass(frozen=True, eq=False)
class RatedSample:
    """For each labelled item: the raters' mean, the judge's number (either is NaN if unresolved),
    its sampling weight and its family. `range` is the scale's. Without one, the two are in
    different units. No label represents a further weight of `unrepresented` items.

    Samples that have the same `keys` for their items get the same draws, so they can be paired.

    >>> people, judge = np.arange(40) % 5 + 1.0, np.arange(40) % 5 + np.arange(40) % 2 / 2
    >>> bias = RatedSample(people, judge, np.ones(40), np.arange(40), (0, 5)).figure("bias")
    >>> bias.value, bias.low < -0.75 < bias.high
    (-0.75, True)
    """

    people: Floats
    judge: Floats
    weight: Floats
    family: Codes
    range: tuple[float, float] | None = None
    unrepresented: float = 0.0
    keys: tuple[Floats, ...] = ()

    def figure(self, name: RatingName) -> Figure:
        if reason := self._undefined(name):
            return Figure.undefined(reason)
        return self.interval(name)

    def interval(self, name: RatingName) -> Figure:
        """Like `figure`, but a correlation with a constant judge counts as 0."""
        extremes: dict[str, float] = {}
        if name == "spearman" and not self._complete.all():
            extremes = {
                "best": self._resolved("best").value(name),
                "worst": self._resolved("worst").value(name),
            }
        return percentile_interval(self.value(name), self.draws(name), **extremes)

    def value(self, name: RatingName) -> float:
        if self._undefined(name):
            return 0.0
        return round(float(_figure(self._means(name)[0])), 12)

    def draws(self, name: RatingName) -> Floats:
        """With few families a bootstrap is too narrow, so its deviations are stretched to those of
        Student's interval: by t / z √((m + 1) / (m - 1)), for Kish's effective number m. A
        further (m + 1.5) / m undoes their dilution by the pseudo-family."""
        from scipy.special import stdtrit

        families = max(self._weight.sum() / self._typical_weight, _FEWEST_FAMILIES)
        stretch = stdtrit(families - 1, 0.975) / 1.96 * np.sqrt((families + 1) / (families - 1))
        stretch *= 1 + _PRIOR / families
        places = np.resize(np.arange(_CORNERS, _PLACES), DRAWS)
        return self._draws(name, places, _PRIOR, stretch)

    def tail(self, name: RatingName, side: Side, resolution: Resolution = "dropped") -> Tail:
        """A correlation's bounds on one side."""
        sample = self._resolved(resolution)
        corners, extreme = (_WORST_CORNERS, min) if side == "low" else (_BEST_CORNERS, max)
        draws = [sample._draws(name, np.full(DRAWS, corner)) for corner in corners]
        return Tail.fitted(extreme(draws, key=np.nanmean), side, floor=-1.0)

    def _undefined(self, name: RatingName) -> str:
        if not len(self._weight):
            return "No item has both a rating by people and one by the judge."
        return self._constant if name in CORRELATIONS else ""

    @cached_property
    def _constant(self) -> str:
        if not np.ptp(self.people[self._complete]):
            return PEOPLE_CONSTANT
        return "" if np.ptp(self.judge[self._complete]) else JUDGE_CONSTANT

    @cached_property
    def _complete(self) -> Mask:
        return ~np.isnan(self.people + self.judge)

    def _resolved(self, resolution: Resolution) -> "RatedSample":
        """With each missing number at the end that is farthest from the item's other number, or
        at the rank that matches it. Items that lack both go to two corners in turn."""
        if resolution == "dropped" or self._complete.all():
            return self
        people, judge = self.people.copy(), self.judge.copy()
        known = [np.sort(numbers[self._complete]) for numbers in (people, judge)]
        neither = np.flatnonzero(np.isnan(people) & np.isnan(judge))
        neither = neither[np.argsort(self.weight[neither], kind="stable")]
        people[neither] = np.resize(self.range or known[0][[0, -1]], len(neither))
        for numbers, other, (own_known, other_known) in (
            (judge, people, known[::-1]),
            (people, judge, known),
        ):
            missing = np.isnan(numbers)
            if resolution == "best":
                numbers[missing] = np.interp(other[missing], other_known, own_known)
            else:
                ranks = [np.searchsorted(other_known, other[missing], s) for s in ("left", "right")]
                is_low = np.add(*ranks) < len(other_known)
                low, high = self.range or own_known[[0, -1]]
                numbers[missing] = np.where(is_low, high, low)
        return replace(self, people=people, judge=judge)

    @cached_property
    def _family(self) -> Codes:
        """From 0. Finding that no two items are related is faster than numbering them."""
        ordered = np.sort(self.family)
        if (ordered[1:] != ordered[:-1]).all():
            return np.arange(len(ordered))
        return renumbered(self.family)

    @cached_property
    def _weight(self) -> Floats:
        """Of the complete items."""
        return np.asarray(self.weight[self._complete])

    @cached_property
    def _total(self) -> Callable[[Floats], Floats]:
        """From an amount for each complete item to the draws of their total."""
        keys = self.people, self.weight, *(self.keys or [self.judge])
        bootstrap = Bootstrap(family_keys(self._family, int(self._family.max()) + 1, *keys))
        return bootstrap.summing(self._family[self._complete])

    @cached_property
    def _sizes(self) -> Floats:
        return self._total(self._weight)

    @cached_property
    def _typical_weight(self) -> float:
        return typical_weight(totals(self._family, self.weight * self._complete))

    @cached_property
    def _variables(self) -> tuple[Variable, Variable, Floats]:
        """The pseudo-families' places, which have no share, and then the complete items."""
        rng, ends = random_stream("places"), np.array(self.range or ())
        position = rng.random((2, _PLACES))
        position[1, ::2] = position[0, ::2]
        position[:, :_CORNERS] = [[0, 1, 0, 1], [1, 0, 0, 1]]
        variables = []
        for numbers, at in zip((self.people, self.judge), position, strict=True):
            values, code = Variable.of(np.append(ends, numbers[self._complete]))
            places = np.minimum(at * len(values), len(values) - 1).astype(np.intp)
            variables.append(Variable(values, np.append(places, code[len(ends) :])))
        share = np.append(np.zeros(_PLACES), self._weight / self._weight.sum())
        return variables[0], variables[1], share

    @cached_property
    def _computed(self) -> dict[RatingName, tuple[Floats, Floats, Floats]]:
        return {}

    def _means(self, name: RatingName) -> tuple[Floats, Floats, Floats]:
        """For each mean that the figure needs: its value, the draws of its total's deviation, and
        the deviations of the places."""
        if name not in self._computed:
            people, judge, share = self._variables
            if name in CORRELATIONS:
                parts = getattr(correlation, name)(people, judge, share)
            else:
                error = judge.values[judge.code] - people.values[people.code]
                parts = [np.abs(error) if name == "mae" else error]
            means = np.array([share @ part for part in parts])
            deviations = [part - mean for part, mean in zip(parts, means, strict=True)]
            self._computed[name] = (
                means,
                np.array([self._total(self._weight * each[_PLACES:]) for each in deviations]),
                np.array([each[:_PLACES] for each in deviations]),
            )
        return self._computed[name]

    def _draws(
        self, name: RatingName, places: Codes, count: float = 1, stretch: float = 1
    ) -> Floats:
        """`count` pseudo-families are at these `places`, and so are the unrepresented items."""
        means, deviations, of_places = self._means(name)
        added = self._typical_weight * _pseudo_multipliers(count) + self.unrepresented
        moved = (stretch * deviations + added * of_places[:, places]) / (self._sizes + added)
        draws = _figure(means[:, None] + moved)
        return np.maximum(draws, 0) if name == "mae" else draws


@cache
def _pseudo_multipliers(count: float) -> Floats:
    return gammas(random_stream("ratings"), np.array([count])).ravel()


def _figure(means: Floats) -> Floats:
    return coefficient(*means) if len(means) > 1 else np.asarray(means[0])
