"""Each group's mean rating by people, from a sample of labels and a judge's numbers on all items.

Ratings run from 0 to 1. The estimate is post-stratified by the survey's cells h, and within them it
is the regression estimator (Cochran, 1977, chapters 5A and 7), on the judge's numbers x:

    μ = (Σ w y + β Σ_h W_h (x̄_h over all items - x̄_h over the labels)) / Σ w

β is the group's slope within cells. The variance is that of the linearised estimate, summed over
families. Each item adds its fitted value, and each label also its weighted residual.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from judgeops.results import Figure
from judgeops.stats.bootstrap import Bootstrap, Side, Tail
from judgeops.stats.confusion import ratio
from judgeops.stats.grouping import Codes, Families, Floats, totals
from judgeops.stats.multipliers import family_keys
from judgeops.stats.proportions import Z95

_LABELS_FOR_SLOPE = 20
"""With fewer, estimating a slope adds about as much variance as it removes."""
MOST_SLOPE = 3.0
"""Of people's ratings on a judge's. A few labels can give any slope, and a steeper is chance."""
_PSEUDO_FAMILIES = 0.6
"""At the end of the scale that a limit faces. It allows for a rare rating that the sample lacks."""


@dataclass(frozen=True, slots=True)
class GroupMeans:
    """Per group: the `mean`, which is NaN without a label, its `variance`, and the effective number
    of labelled `families`. Per item: its `group`, and its `influence` on that group's mean.

    >>> judge, one, labelled = np.arange(100) / 100, np.zeros(100, dtype=int), np.arange(40)
    >>> sample = labelled, np.full(40, 2.5), judge[:40] / 2
    >>> GroupMeans.of(one, one, judge, Families.of(np.arange(100)), *sample).figure(0).value
    0.2475
    """

    mean: Floats
    variance: Floats
    families: Floats
    group: Codes
    influence: Floats

    @classmethod
    def of(
        cls,
        group: Codes,
        cell: Codes,
        judge: Floats,
        families: Families,
        labelled: Codes,
        weight: Floats,
        people: Floats,
    ) -> Self:
        """The first four are per item and the rest per label. A cell that has labels lies in one
        group. A rating of NaN, where nobody could tell, leaves its share of the items out."""
        groups, cells = int(group.max(initial=0)) + 1, int(cell.max(initial=-1)) + 1
        in_group, in_cell, told = group[labelled], cell[labelled], ~np.isnan(people)
        labels, sizes = np.bincount(in_cell, minlength=cells), np.bincount(cell, minlength=cells)
        size = totals(in_group, weight * told, groups)
        mean = ratio(totals(in_group, weight * np.where(told, people, 0), groups), size)
        cell_weight = np.maximum(totals(in_cell, weight, cells), 1e-12)

        def cell_means(values: Floats) -> Floats:
            return totals(in_cell, weight * values, cells) / cell_weight

        x = judge[labelled]
        x_means = cell_means(x)
        x, y = x - x_means[in_cell], np.where(told, people - mean[in_group], 0)
        covariance, spread = (totals(in_group, weight * x * other, groups) for other in (y, x))
        slope = np.clip(covariance / np.maximum(spread, 1e-9), 0, MOST_SLOPE)
        slope *= np.bincount(in_group, minlength=groups) >= _LABELS_FOR_SLOPE
        home = np.zeros(cells, dtype=np.intp)
        home[in_cell] = in_group
        shifts = totals(cell, judge, cells) / np.maximum(sizes, 1) - x_means
        shifts *= cell_weight * slope[home] * (labels > 0)
        # The judge chooses this term's weights, so further digits would give held-out labels away.
        shift = ratio(totals(home, shifts, groups), size).round(4)

        # An item's fitted value is a line in x, whose terms are worked out once for each cell.
        y_means, share = cell_means(y), (labels > 0) / np.maximum(size, 1e-12)[home]
        intercept = y_means - np.nan_to_num(shift)[home] - slope[home] * x_means
        influence = (share * slope[home])[cell]
        influence *= judge
        influence += (share * intercept)[cell]
        residual = y - y_means[in_cell] - slope[in_group] * x
        # A cell's mean takes one degree of freedom from the part of it that is unlabelled.
        inflation = 1 + (1 - labels / np.maximum(sizes, 1)) / np.maximum(labels - 1, 1)
        influence[labelled] += weight * (share * np.sqrt(inflation))[in_cell] * residual
        variance = families.squared_weights(np.arange(len(group)), influence, group, groups)
        squares = families.squared_weights(labelled, weight * told, in_group, groups)
        mean = (mean + shift).clip(0, 1).round(12)
        return cls(mean, variance, ratio(size**2, squares), group, influence)

    def figure(self, group: int, missed: float = 0.0) -> Figure:
        """Each limit is that of a `Tail`. It allows for any rating of the share of the items that
        the sample `missed`."""
        if group >= len(self.mean) or np.isnan(self.mean[group]):
            return Figure.undefined("No item here has a rating.")
        mean, families = float(self.mean[group]), float(self.families[group])
        share = _PSEUDO_FAMILIES / (families + _PSEUDO_FAMILIES)

        def limit(side: Side, end: float) -> float:
            centre = mean + share * (end - mean)
            variance = self.widening[group] ** 2 * self.variance[group]
            variance += (share * (end - centre)) ** 2 / _PSEUDO_FAMILIES
            # Where the missed items are all that is uncertain, this puts them at the end.
            half = missed * (end - centre) / 2
            tail = Tail.of_moments(centre + half, variance + (half / Z95) ** 2, side)
            return round(tail.bound(0.025), 6)

        return Figure(value=mean, low=min(limit("low", 0), mean), high=max(limit("high", 1), mean))

    @property
    def widening(self) -> Floats:
        """Of a standard error from m families, to about that of Student's interval."""
        return np.asarray(1 + 1.5 / np.maximum(self.families - 1, 1))


def joint_draws(estimates: Sequence[GroupMeans], families: Families) -> Floats:
    """[estimate, group, 1 + draw]: each mean, then its draws, with a pseudo-family at either end.
    The estimates are of the same items, and share their families' multipliers.

    >>> items, families = np.arange(9), Families.of(np.arange(9))
    >>> group, ones = items % 3, np.ones(9)
    >>> means = GroupMeans.of(group, group, ones, families, items, ones, items / 8)
    >>> joint_draws([means], families)[0, :, 0]
    array([0.375, 0.5  , 0.625])
    """
    if not len(alone := families.family < 0):
        return np.zeros((len(estimates), 0, 0))
    family = np.where(alone, len(families.starts) + np.cumsum(alone) - 1, families.family)
    influences = [means.influence.round(9) + 0 for means in estimates]
    keys = family_keys(family, int(family.max()) + 1, estimates[0].group, *influences)
    bootstrap = Bootstrap(keys)
    draws = []
    for means in estimates:
        deviations = bootstrap.totals(family, means.influence, means.group, len(means.mean))
        rows = means.mean[:, None] + np.insert(deviations, 0, 0, axis=1) * means.widening[:, None]
        for row, size in zip(rows, means.families, strict=True):
            pseudo = bootstrap.pseudo_families(1)
            row += (bootstrap.either_end() - row) * pseudo / (size + pseudo)
        draws.append(rows)
    return np.array(draws)
