"""Allocate a round for the strata's error rates, by the far ends of their intervals.

A wide interval is decided by the errors that its labels cannot rule out. A false pass near 0
hardly depends on the items that the judge failed, but its upper limit does. So this module predicts
each interval's two ends, and sends labels where they move the widest intervals most.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from judgeops.campaigns.planning.aims import ERROR_RATES
from judgeops.campaigns.planning.cells import Budget, allocate_by
from judgeops.campaigns.planning.variance import Bins, VarianceModel
from judgeops.stats.grouping import Codes, Floats, crossed, per_cell, totals

_Z = 1.96
_UNSEEN = 3.0
"""The estimator's upper limit for no errors in m labels is about 3 / m, where Wilson's has z²."""
_ANGLES = np.linspace(0, np.pi / 2, 7)[1:-1]
"""Steps of 15°, so one of them is within 1% of the farthest point on a circle."""
_DIRECTIONS = np.multiply.outer([1, -1], np.c_[np.cos(_ANGLES), np.sin(_ANGLES)])
"""[end, angle, verdict]: how an end's z is split between the two verdicts."""
_HEDGE = 0.2
"""Each risk moves this far toward the mean of its stratum and verdict, since a fit to a few labels
overrates its hints. Anything from 0.1 to 0.35 did as well on the tuning pools."""
_WEIGHTS = np.array([1.0, 0.2])
"""Of the widest false pass and the widest false failure. A false pass ships a fault, so it counts
more. On the tuning pools, halving this saves 5% of its labels and widens the other by 7%."""
_POWER = 12
"""A stratum weighs as this power of its width. Widths vary by about 10% between samples, and at
that spread the power is roughly proportional to its chance of being the widest."""
_PASSES, _STEP = 8, 0.2
"""Widths fall as labels to the power of 1/2 to 1, so steps over 1 / (1 + power / 3) overshoot.
More passes made no interval narrower."""
_SETTLED = 1.05
"""A width within this factor of a fully labelled pool's does not count as the widest, or one tiny
stratum would hide all the others."""
_LABELS_PER_CELL = 2
"""A stratum's verdict has few labels, so its risky items get a cell of their own early."""


@dataclass(frozen=True, slots=True)
class FarEnds:
    """Arrays of [group, verdict] for the judge's pass and fail. Verdict v's errors make up error
    rate v, so the `floor` of the variance and all widths are [group, error rate] likewise."""

    bins: Bins
    size: Floats
    wrong: Floats
    floor: Floats

    @classmethod
    def of(cls, model: VarianceModel) -> Self:
        bins = model.bins
        parent = crossed((bins.stratum, bins.column), len(bins.size))
        risk = bins.risk + _HEDGE * (_mean_risk(bins, parent) - bins.risk)
        size, errors = (bins.tabulate(bins.size * share)[:, :2] for share in (1, risk))
        floor = model.floor[[model.figures.index(name) for name in ERROR_RATES]].T
        return cls(replace(bins, risk=risk), size, errors / np.maximum(size, 1), floor)

    def widths(self, cell: Codes, labels: Floats) -> Floats:
        """The expected widths of the 95% intervals, if the cells have these labels."""
        return np.asarray(self._widths(*self._spreads(cell, labels)[:, None])[0])

    def allocate(self, scale: Floats, labels: int) -> tuple[Codes, Codes]:
        """As `cells.allocate`. Each width is multiplied by its `scale`, so 0 leaves it out."""
        optimise = partial(self._optimise, scale)
        return allocate_by(optimise, self.bins, labels, True, _LABELS_PER_CELL)

    def _spreads(self, cell: Codes, labels: Floats) -> Floats:
        """The variance V of each share of wrong verdicts, and Q, one over its effective labels."""
        bins, risk = self.bins, _mean_risk(self.bins, cell)
        # The bounds keep a cell without labels finite, and give a full one a slope.
        odds = np.maximum(totals(cell, bins.size) / np.maximum(labels, 0.05) - 1, 1e-3)
        sums = [bins.tabulate(bins.size * odds[cell] * each) for each in (risk * (1 - risk), 1)]
        return np.asarray(np.array(sums)[..., :2] / np.maximum(self.size, 1) ** 2 + 1e-12)

    def _widths(self, variance: Floats, inverse_labels: Floats) -> Floats:
        """For a stack of V and Q. As in Wilson's interval, a share p of wrong verdicts reaches e
        where its distance matches the variance there. Unseen errors may lie in any cell:

            (e - p)² = d² (z² V + 3 Q (e (1 - e) - p (1 - p)))

        The two verdicts' d² add up to 1. An end is the error rate's extreme over such pairs of e,
        and its distance is added to the floor's in quadrature.
        """
        direction = _DIRECTIONS[:, :, None, None]
        unseen = direction**2 * _UNSEEN * inverse_labels
        shift = unseen * (0.5 - self.wrong)
        reach = np.sqrt(shift**2 + (direction * _Z) ** 2 * variance * (1 + unseen))
        ends = self.wrong + (shift + np.sign(direction) * reach) / (1 + unseen)
        highs, lows = self._error_rates(np.clip(ends, 1e-6, 1 - 1e-6))
        distances = np.array([highs.max(axis=0), lows.min(axis=0)]) - self._error_rates(self.wrong)
        return np.asarray(np.sqrt(distances**2 + _Z**2 * self.floor).sum(axis=0))

    def _error_rates(self, wrong: Floats) -> Floats:
        errors, right = self.size * wrong, self.size * (1 - wrong)
        return np.asarray(errors / np.maximum(errors + right[..., ::-1], 1e-12))

    def _optimise(
        self, scale: Floats, parent: Codes, cell: Codes, budget: Budget
    ) -> tuple[Floats, Floats]:
        """V and Q are sums of terms in 1 / n, so given the slopes of the loss in them, Neyman's
        allocation is the best. The passes start from equal labels for each stratum and verdict."""
        bins, risk = self.bins, _mean_risk(self.bins, cell)
        size, squares = totals(cell, bins.size), np.maximum(self.size, 1) ** 2
        shares = size / totals(parent, bins.size)[per_cell(cell, parent)] / (parent.max() + 1)
        quotas = np.maximum(budget.total * shares, budget.low)
        # At first, unseen errors count as much as a risk of about 10% does.
        slopes: Floats = np.array([1 / squares, 0.1 / squares])
        for _ in range(_PASSES):
            found = self._slopes(scale, self._spreads(cell, quotas)) / squares
            slopes = slopes ** (1 - _STEP) * (found / max(found.max(), 1e-300) + 1e-12) ** _STEP
            # No error rate depends on the items without a verdict.
            padded = np.pad(slopes / slopes.max(), ((0, 0), (0, 0), (0, 1)))
            costs, unseen = padded[:, bins.groups, bins.column].sum(axis=1) + 1e-30
            variance = totals(cell, bins.size * (costs * risk * (1 - risk) + unseen))
            quotas, factor = budget.neyman(np.sqrt(size * variance))
        return quotas, costs * factor**2

    def _slopes(self, scale: Floats, spreads: Floats) -> Floats:
        """Of the weighted sum of the two widest intervals, in V and Q, by finite differences."""
        steps = 1 + 0.02 * np.eye(5, 4, -1).reshape(5, 2, 1, 2)
        widths, *moved = scale * self._widths(*(spreads * steps).swapaxes(0, 1))
        movable = widths > scale * _SETTLED * 2 * _Z * np.sqrt(self.floor)
        widest = np.where(movable.any(axis=0), (widths * movable).max(axis=0), widths.max(axis=0))
        chance = np.minimum(widths / np.maximum(widest, 1e-9), 1) ** _POWER
        weight = _WEIGHTS * chance / np.maximum((chance * movable).sum(axis=0), 1)
        changes = (np.maximum(np.array(moved) - widths, 0) * weight).sum(axis=2)
        return np.asarray(changes.reshape(2, 2, -1).swapaxes(1, 2) / spreads)


def _mean_risk(bins: Bins, cell: Codes) -> Floats:
    """For each bin, that of its cell."""
    return np.asarray((totals(cell, bins.size * bins.risk) / totals(cell, bins.size))[cell])
