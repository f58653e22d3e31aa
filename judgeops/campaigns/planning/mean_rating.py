"""Plan a round for the mean rating: cells of items that people will likely rate alike.

A ridge regression predicts each rating from the judges' numbers and the fields. It only steers the
draw. As in `risk.py`, an item's prediction comes from a fit that saw no label of its family.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logit

from judgeops.campaigns.planning.cells import Budget, allocate_by
from judgeops.campaigns.planning.hints import RiskData
from judgeops.campaigns.planning.risk import FOLDS, MOST_ROWS, commonest
from judgeops.campaigns.planning.variance import Bins
from judgeops.stats.grouping import Codes, Floats, crossed, per_cell, totals
from judgeops.stats.inclusion import MIN_LABELS
from judgeops.stats.proportions import Z95

_NOISE, _NOISE_LABELS = 0.04, 15
"""Before any label, a rating from 0 to 1 is taken to lie about 0.2 from its prediction. That guess
weighs as much as this many labels, so that a few close ratings do not starve a verdict."""
_SLOPE, _SLOPE_SD, _GROUP_SD = 0.8, 0.25, 0.08
"""The prior: the judges' slopes add up to the first, and each slope and field effect has these."""
_LABELS_PER_CELL = 1.5 * MIN_LABELS
"""Enough that the estimator will not collapse the cells."""


@dataclass(frozen=True, slots=True)
class RatingModel:
    """Per item, its predicted rating in standard deviations, times 2: as log odds, that is what
    `Bins` are cut by. `spread` is the predictions' deviation, and `noise` each verdict's variance
    around them."""

    log_odds: Floats
    spread: float
    noise: Floats

    @classmethod
    def fitted(
        cls,
        data: RiskData,
        people: Floats,
        judges: Sequence[Floats],
        strata: Sequence[Codes],
        family: Codes,
    ) -> Self:
        """`people` and each of `judges` have a rating from 0 to 1 for each item, or NaN."""
        numbers = [np.nan_to_num(it - np.nanmean(it)) for it in judges if not np.isnan(it).all()]
        factors = [commonest(codes) for codes in (*strata, *data.fields)]
        *starts, count = np.cumsum([1 + len(numbers), *(int(codes.max()) + 1 for codes in factors)])
        prior, sd = np.zeros(count), np.full(count, _GROUP_SD)
        prior[0], sd[0] = 0.5, 1.0
        prior[1 : 1 + len(numbers)] = _SLOPE / max(len(numbers), 1)
        sd[1 : 1 + len(numbers)] = _SLOPE_SD

        labelled = np.flatnonzero(~np.isnan(people))
        rows = labelled[np.argsort(family[labelled], kind="stable")[:MOST_ROWS]]
        indicators = (np.eye(int(codes.max()) + 1)[codes[rows]] for codes in factors)
        x = np.column_stack([np.ones(len(rows)), *(it[rows] for it in numbers), *indicators])
        fold, fits = (family % np.uint64(FOLDS)).astype(np.intp), np.tile(prior, (FOLDS, 1))
        for held_out, fit in enumerate(fits):
            train = fold[rows] != held_out
            precision = x[train].T @ x[train] + np.diag(_NOISE / sd**2)
            fit += np.linalg.solve(precision, x[train].T @ (people[rows] - x @ prior)[train])
        predicted = fits[fold, 0]
        for index, values in enumerate(numbers, 1):
            predicted += values * fits[fold, index]
        for start, codes in zip(starts, factors, strict=True):
            predicted += fits[:, start:][fold, codes]

        squares, verdict = (people - predicted)[labelled] ** 2, data.verdict[labelled]
        overall = (squares.sum() + _NOISE_LABELS * _NOISE) / (len(squares) + _NOISE_LABELS)
        verdicts = int(data.verdict.max()) + 1
        noise = totals(verdict, squares, verdicts) + _NOISE_LABELS * overall
        noise /= np.bincount(verdict, minlength=verdicts) + _NOISE_LABELS
        spread = float(predicted.std())
        return cls(2 * (predicted - predicted.mean()) / max(spread, 1e-6), spread, noise)

    def _variances(self, bins: Bins, cell: Codes) -> Floats:
        """Per bin, the variance of a rating around its cell's mean."""
        predicted = logit(bins.risk) / 2 * self.spread
        means = totals(cell, bins.size * predicted) / totals(cell, bins.size)
        return np.asarray(self.noise[bins.verdict] + (predicted - means[cell]) ** 2)

    def allocate(self, bins: Bins, labels: int, by_stratum: bool) -> tuple[Codes, Codes]:
        """Neyman's allocation for the overall mean, or for the sum of all groups' variances."""
        sizes = bins.tabulate(bins.size).sum(axis=1)[bins.groups[: None if by_stratum else 1]]
        importance = (1 / sizes**2).sum(axis=0)

        def optimise(_: Codes, cell: Codes, budget: Budget) -> tuple[Floats, Floats]:
            variance = totals(cell, bins.size * importance * self._variances(bins, cell))
            quotas = budget.neyman(np.sqrt(totals(cell, bins.size) * variance))[0]
            return quotas, (quotas / totals(cell, bins.size))[cell] * bins.size

        return allocate_by(optimise, bins, labels, by_stratum, cut=_cut_evenly)

    def widths(self, bins: Bins, cell: Codes, labels: Floats, design_effects: Floats) -> Floats:
        """Per group, the expected width of the mean's interval, as a share of the scale."""
        unlabelled = bins.unlabelled_per_label(cell, labels)
        size, sampling, population = (
            bins.tabulate(bins.size * values).sum(axis=1)
            for values in (
                1,
                unlabelled * self._variances(bins, cell),
                self._variances(bins, 0 * cell),
            )
        )
        variance = sampling + design_effects[: len(size)] * population
        return np.asarray(np.minimum(2 * Z95 * np.sqrt(variance) / np.maximum(size, 1), 1))


def _cut_evenly(bins: Bins, parent: Codes, labels: Floats) -> Codes:
    """Cut each parent by the prediction, into cells with equal parts of the bins' `labels`."""
    level = crossed((parent, bins.level), len(parent))
    of_level, owner = totals(level, labels), per_cell(level, parent)
    in_parent = totals(owner, of_level)
    before = np.cumsum(of_level) - of_level / 2 - (np.cumsum(in_parent) - in_parent)[owner]
    cells = np.maximum(in_parent // _LABELS_PER_CELL, 1)
    part = (before * (cells / np.maximum(in_parent, 1e-9))[owner] * (1 - 1e-9)).astype(np.intp)
    return crossed((owner, part), len(owner))[level]
