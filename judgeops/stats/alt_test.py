"""The alternative annotator test (Calderon, Reichart and Dror, 2025).

Each rater is left out in turn. On each of their items, they and the judge are scored against the
item's other raters. The rater's lead d is 1 if they score higher, -1 if the judge does, and 0 for
a tie. The judge wins against a rater if a test rejects that the mean lead is ε or more, where ε is
what a team will give up for a judge's lower cost.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from judgeops.stats.bootstrap import Side, Tail
from judgeops.stats.grouping import Codes, Floats, renumbered, totals
from judgeops.stats.inclusion import effective_size

FEWEST_FAMILIES = 30
"""A rater with fewer is not tested. The authors ask for this many items, for the t-test's sake."""
FEWEST_RATERS = 2
"""The authors recommend three."""
_FALSE_DISCOVERY_RATE = 0.05


@dataclass(frozen=True, eq=False)
class LeftOut:
    """One rater's `lead` on each item, which is NaN without a verdict, with its weight and family.

    >>> rater = LeftOut(np.repeat([1.0, 0, -1], [5, 25, 10]), np.ones(40), np.arange(40))
    >>> rater.advantage, round(rater.p(epsilon=0.1), 4)
    (0.875, 0.0121)
    """

    lead: Floats
    weight: Floats
    family: Codes

    def judged(self) -> Self:
        """Without the items that lack a verdict."""
        kept = ~np.isnan(self.lead)
        return type(self)(self.lead[kept], self.weight[kept], self.family[kept])

    def resolved(self, lead: float) -> Self:
        """With this lead on the items that lack a verdict."""
        return replace(self, lead=np.nan_to_num(self.lead, nan=lead))

    @property
    def families(self) -> int:
        return len(self._by_family[0])

    @property
    def mean(self) -> float:
        return round(float(np.average(self.lead, weights=self.weight)), 12)

    @property
    def advantage(self) -> float:
        """The share of the items on which the judge scores at least as high."""
        return round(float(np.average(self.lead <= 0, weights=self.weight)), 12)

    def p(self, epsilon: float) -> float:
        """Student's test, with the cluster-robust variance and Kish's effective number m of
        families. For families with shares a and mean leads d:

            t = (Σ a d - ε) / √(m / (m - 1) Σ a² (d - Σ a d)²),  with m - 1 degrees of freedom

        For unrelated items of equal weight, that is the paper's test.
        """
        from scipy.special import stdtr

        means, weights = self._by_family
        size, shares = max(effective_size(weights), 2), weights / weights.sum()
        variance = size / (size - 1) * shares**2 @ (means - self.mean) ** 2
        return float(stdtr(size - 1, (self.mean - epsilon) / max(variance, 1e-24) ** 0.5))

    def tail(self, side: Side) -> Tail:
        """The mean lead's bounds on one side."""
        return Tail.of_mean(*self._by_family, side, floor=-1.0)

    @cached_property
    def _by_family(self) -> tuple[Floats, Floats]:
        """Each family's mean lead and weight."""
        family = renumbered(self.family)
        weights = totals(family, self.weight)
        return totals(family, self.weight * self.lead) / weights, weights


def leads_by_distance(panel: Codes, rating: Floats, verdict: Floats, tolerance: float) -> Floats:
    """By squared error, which is least for whoever is nearer to the other raters' mean. Ratings
    are sorted into their items' `panel`s, and `verdict` has the judge's number for each rating.

    >>> leads_by_distance(np.zeros(3, int), np.array([1.0, 3, 3]), np.full(3, 3.0), 1e-9)
    array([-1.,  0.,  0.])
    """
    others = (totals(panel, rating)[panel] - rating) / (np.bincount(panel)[panel] - 1)
    lead = np.abs(verdict - others) - np.abs(rating - others)
    return np.asarray(np.sign(lead) * (np.abs(lead) > tolerance))


def leads_by_accuracy(panel: Codes, rating: Codes, verdict: Codes) -> Floats:
    """By the share of the other raters who give the same class. A negative verdict is none.

    >>> leads_by_accuracy(np.zeros(3, int), np.array([0, 1, 1]), np.full(3, 1))
    array([-1.,  0.,  0.])
    """
    classes = int(rating.max(initial=0)) + 1
    with_rater = np.bincount(panel * classes + rating)[panel * classes + rating] - 1
    same = rating == verdict
    with_judge = totals(panel, same)[panel] - same
    return np.where(verdict >= 0, np.sign(with_rater - with_judge), np.nan)


def wins(p_values: Sequence[float]) -> int:
    """How many hypotheses Benjamini and Yekutieli's (2001) procedure rejects. It allows for any
    dependence, as there is between raters who share items.

    >>> wins([0.001, 0.015, 0.03])
    2
    """
    ranks = np.arange(1, len(p_values) + 1)
    levels = _FALSE_DISCOVERY_RATE * ranks / len(ranks) / (1 / ranks).sum()
    return int(ranks[np.sort(p_values) <= levels].max(initial=0))
