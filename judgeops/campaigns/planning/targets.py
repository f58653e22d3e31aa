"""The figures that a round can narrow, and how their variance depends on where labels go."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from judgeops.campaigns.planning.hints import Hints
from judgeops.stats.confusion import MEASURES
from judgeops.stats.weights import Codes, Floats

_DOUBT = 0.85


@dataclass(frozen=True, slots=True)
class Bins:
    """Items that share their cohort, their strata, the guide's verdict and about their risk.

    `groups[0]` is all zeros, for the overall figures; `groups[1:]` number the strata of each
    field on from there. `taken` counts the items that are labelled or waiting for a label,
    and `free` those that can be drawn. Any others have been retired.
    """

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

    def hedged(self) -> Self:
        """With the log odds shrunk. Underrating a risk costs more labels than overrating it."""
        return replace(self, risk=1 / (1 + (1 / self.risk - 1) ** _DOUBT))


@dataclass(frozen=True, slots=True)
class Targets:
    """Each figure in each group, as the risk model expects it: arrays of [figure, group].

    `stakes` adds an axis for the verdict, and is the squared change of the figure when one item
    turns out wrong. `floor` is the variance that remains when every item has a label.
    """

    figures: Sequence[str]
    bins: Bins
    value: Floats
    stakes: Floats
    floor: Floats

    def variance(self, noise: Floats) -> Floats:
        """[figure, group], given the variance of each bin's estimated number of errors."""
        groups, columns = self.stakes.shape[1:]
        places = (self.bins.groups * columns + self.bins.column).ravel()
        total = np.bincount(places, np.tile(noise, len(self.bins.groups)), groups * columns)
        return np.asarray((self.stakes * total.reshape(groups, columns)).sum(axis=2) + self.floor)

    def stakes_of_bins(self, care: Floats) -> Floats:
        """Each bin's stake in all figures, which count by `care`."""
        total = (self.stakes * care[:, :, None]).sum(axis=0)
        return np.asarray(total[self.bins.groups, self.bins.column].sum(axis=0))


def targets_of(bins: Bins, evidence: Hints, clustering: Floats) -> Targets:
    """`clustering` is the factor by which families raise each group's floor."""
    groups, columns = int(bins.groups.max()) + 1, evidence.columns
    places = (bins.column * groups + bins.groups).ravel()
    wrong, right = (
        np.bincount(places, np.tile(bins.size * share, len(bins.groups)), columns * groups).reshape(
            columns, groups
        )
        for share in (bins.risk, 1 - bins.risk)
    )
    if_right = np.eye(columns)
    if_right[:, -1] = if_right[:, 0]
    # A wrong verdict hides the other classes about as often as the judge gives them.
    if_wrong = (1 - if_right) * np.append((right + wrong)[:-1].sum(axis=1) + 1, 0)[:, None]
    if_wrong /= if_wrong.sum(axis=0)
    table = if_right[:, :, None] * right + if_wrong[:, :, None] * wrong

    figures = ["pass_rate"] if evidence.two_sided else ["agreement"]
    if evidence.guided:
        figures += ["kappa", "false_pass", "false_failure"] if evidence.two_sided else ["kappa"]
    value = np.array([MEASURES[name](table) for name in figures])

    def slopes(classes: Floats) -> Floats:
        """[figure, group, verdict]: the change from one more item with these classes."""
        found = np.zeros((len(figures), groups, columns))
        for column in range(columns):
            more = table.copy()
            more[:, column] += 1e-3 * classes[:, column, None]
            found[:, :, column] = [MEASURES[name](more) for name in figures] - value
        return np.nan_to_num(found / 1e-3)

    for_right, for_wrong = slopes(if_right), slopes(if_wrong)
    floor = clustering[:groups] * (for_right**2 * right.T + for_wrong**2 * wrong.T).sum(axis=2)
    return Targets(figures, bins, value, (for_wrong - for_right) ** 2, floor)
