"""How each figure's variance depends on where labels go: the delta method, on the risk model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from judgeops.campaigns.planning.hints import RiskData
from judgeops.stats.confusion import MEASURES
from judgeops.stats.grouping import Codes, Floats, crossed, totals
from judgeops.stats.proportions import wilson_width
from judgeops.stats.referral import on_diagonal

_PRIOR_ERRORS, _PRIOR_LABELS = 0.7, 3
"""Added to the labels of a verdict, so that one which shows no error yet still gets labels. The
estimator's prior widens the intervals by about as much."""


@dataclass(frozen=True, slots=True)
class Bins:
    """Items that share their cohort, their strata, the guide's verdict and a `level` of risk.

    `groups[0]` is all zeros, for the overall figures; `groups[1:]` number the strata of each
    field on from there. `taken` counts the items that are labelled or waiting for a label,
    and `free` those that can be drawn. Any others have been retired.
    """

    columns: int
    groups: Codes
    cohort: Codes
    stratum: Codes
    column: Codes
    verdict: Codes
    level: Codes
    size: Floats
    risk: Floats
    taken: Floats
    free: Floats

    def tabulate(self, values: Floats) -> Floats:
        """[group, column]: the sum of the bins' values."""
        places = (self.groups * self.columns + self.column).ravel()
        count = (int(self.groups.max()) + 1) * self.columns
        return totals(places, np.tile(values, len(self.groups)), count).reshape(-1, self.columns)

    def unlabelled_per_label(self, cell: Codes, labels: Floats) -> Floats:
        """Per bin, N / n - 1 of its cell. It is large, but finite, for a cell without labels."""
        return np.maximum(totals(cell, self.size) / np.maximum(labels, 0.05) - 1, 0)[cell]

    def label_variance(self, cell: Codes, labels: Floats, parent: Codes) -> Floats:
        """Per bin, the variance of one label of its cell. The cells have these numbers of `labels`,
        and the bins of one `parent` share a prior."""
        size = totals(cell, self.size)
        risk = totals(cell, self.size * self.risk) / size
        in_parent = totals(parent, self.size * (labels / size)[cell])
        prior = _PRIOR_ERRORS / (in_parent + _PRIOR_LABELS)
        return np.asarray((risk * (1 - risk))[cell] + prior[parent])


@dataclass(frozen=True, slots=True)
class VarianceModel:
    """Arrays of [figure, group], as the risk model expects them.

    `sensitivity` adds an axis for the column, and is the squared change of the figure when one
    verdict turns out wrong. `floor` is the variance that remains when every item has a label.
    """

    figures: Sequence[str]
    bins: Bins
    value: Floats
    sensitivity: Floats
    floor: Floats

    def variance(self, cell: Codes, labels: Floats, parent: Codes) -> Floats:
        """[figure, group]. A cell of N items and n labels adds N (N / n - 1) label variances."""
        bins = self.bins
        unlabelled = bins.unlabelled_per_label(cell, labels)
        errors = bins.size * unlabelled * bins.label_variance(cell, labels, parent)
        return np.asarray((self.sensitivity * bins.tabulate(errors)).sum(axis=2) + self.floor)

    def expected_widths(self, cell: Codes, labels: Floats) -> Floats:
        """[figure, group]: Wilson's width for a share of that variance. It is NaN for a figure that
        no label can move, such as kappa where the judge gives a single verdict."""
        bins = self.bins
        variance = self.variance(cell, labels, crossed((bins.stratum, bins.column), len(cell)))
        variance[:, 0] = self.variance(cell, labels, bins.column)[:, 0]
        span = np.array([[2.0 if name == "kappa" else 1.0] for name in self.figures])
        share = np.clip((self.value + span - 1) / span, 0.01, 0.99)  # 0 or 1 would imply no size
        size = share * (1 - share) * span**2 / np.where(variance > 1e-12, variance, np.nan)
        return np.asarray(span * wilson_width(share, size))


def variance_model(bins: Bins, data: RiskData, design_effects: Floats) -> VarianceModel:
    """`design_effects` are the factors by which families raise each group's floor."""
    wrong, right = (bins.tabulate(bins.size * share) for share in (bins.risk, 1 - bins.risk))
    # [people's class, column]. An item without a verdict counts as right if people pass it.
    if_right = np.eye(bins.columns)
    if_right[:, -1] = if_right[:, 0]
    # Behind a wrong verdict, each other class is about as common as the judge finds it.
    if_wrong = (1 - if_right) * np.append((right + wrong)[:, :-1].sum(axis=0) + 1, 0)[:, None]
    if_wrong /= if_wrong.sum(axis=0)
    table = if_right[:, :, None] * right.T + if_wrong[:, :, None] * wrong.T

    figures = ["pass_rate"] if data.pass_fail else ["agreement"]
    if data.guided:
        figures += ["kappa", "false_pass", "false_failure"] if data.pass_fail else ["kappa"]

    def measured(table: Floats) -> Floats:
        if data.refers:
            table = on_diagonal(np.insert(table, -1, 0, axis=1))
        return np.array([MEASURES[name](table) for name in figures])

    value = measured(table)

    def slopes(classes: Floats, step: float = 1e-3) -> Floats:
        """[figure, group, column]: the change from one more item with these classes."""
        changes = np.zeros((*value.shape, bins.columns))
        for column in range(bins.columns):
            moved = table.copy()
            moved[:, column] += step * classes[:, column, None]
            changes[:, :, column] = measured(moved) - value
        return np.nan_to_num(changes / step)

    for_right, for_wrong = slopes(if_right), slopes(if_wrong)
    floor = design_effects[: len(right)] * (for_right**2 * right + for_wrong**2 * wrong).sum(axis=2)
    return VarianceModel(figures, bins, value, (for_wrong - for_right) ** 2, floor)
