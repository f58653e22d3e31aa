"""Weighted confusion tables from a stratified, clustered sample of labels, with their draws.

Items are split into cells h by group, verdict and sampling design. Thin cells are `collapsed`, and
each label gets its `cell_weights`. The estimate of a group's table is the post-stratified total

    T[k, v] = Σ_h N_h p_hk,  over the cells with the verdict v,

where N_h counts the cell's items, and p_hk is the weighted share of its labels in the class k.
A bootstrap draw reweights the labels for p*_hk and all the cell's items for N*_h:

    T*[k, v] = Σ_h N*_h (p_hk + s_h (p*_hk - p_hk))

Since the sizes vary too, the draws describe the population from which the pool came. The factor
s_h comes from `_rescaling`. Labels are assumed to be drawn with their stated probabilities.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from judgeops.stats.grouping import Codes, Families, Floats, Mask, crossed, per_cell, totals
from judgeops.stats.inclusion import cell_weights, collapsed
from judgeops.stats.multipliers import DRAWS
from judgeops.stats.posterior import Posterior
from judgeops.stats.referral import answered_by_people
from judgeops.stats.stopping_bias import Correction, pseudo_labels
from judgeops.stats.survey_draws import CellSample, SurveyDraws

UNREPRESENTED, LIKE_THE_REST, FIRST_CELL = 0, 1, 2
"""Two cells of every survey have no labels. Nothing is assumed of the items of the first. Those of
the second are assumed to be like the other items of their group that have the same verdict."""


@dataclass(frozen=True, slots=True)
class Survey:
    """Per item, its `cell`. Per cell, its sampling `rate`. Per label: the item, its class, and its
    inclusion probability. Classes run from 0 to `classes`, which itself means unresolved.

    The cells from `first_later_cell` on hold items that were sampled apart, such as later traffic.
    A sample that stopped on its own labels has a `correction`. A label that is not `applicable`
    keeps its weight, and takes the items that it stands for out of every table (domain estimation).
    """

    classes: int
    families: Families
    cell: Codes
    rate: Floats
    labelled: Codes
    human: Codes
    probability: Floats
    first_later_cell: int
    correction: Correction | None = None
    applicable: Mask | None = None


class Tabulation:
    """Some judges' tables in each group, all from the same bootstrap draws.

    Without `by_verdict`, verdicts do not define cells: that is for judges that ran mainly on the
    labelled items. The verdict `classes` + 1 means that the item is referred to people.
    For speed, items are first counted in `unit`s of equal group, verdicts and cell.

    >>> cell, labelled = np.full(100, FIRST_CELL), np.array([0, 1, 2, 3, 80, 81])
    >>> human, rate = np.array([0, 0, 0, 1, 1, 1]), np.full(3, 0.06)
    >>> survey = Survey(2, Families.of(np.arange(100)), cell, rate, labelled, human, rate[human], 3)
    >>> Tabulation(survey, 0 * cell, [np.repeat([0, 1], [80, 20])]).posterior(0).table[:2, :2]
    array([[60.,  0.],
           [20., 20.]])
    """

    def __init__(
        self, survey: Survey, group: Codes, verdicts: Sequence[Codes], *, by_verdict: bool = True
    ) -> None:
        self._survey, self._verdicts, self._by_verdict = survey, verdicts, by_verdict
        keys = [group, *verdicts] if by_verdict else [group]
        unit = crossed([*keys, survey.cell], len(group))
        self._sizes = np.bincount(unit)
        self._refers = [bool(judge.max(initial=0) > survey.classes) for judge in verdicts]
        self._unit_group, *self._unit_verdicts = (per_cell(unit, key) for key in keys)
        design_cell = per_cell(unit, survey.cell)
        self._later = design_cell >= survey.first_later_cell
        labels = np.bincount(unit[survey.labelled], minlength=len(design_cell))

        # A label never represents items beyond its `parent`: its group and first judge's verdict.
        parent = crossed([self._unit_group, *self._unit_verdicts[:1]], len(design_cell))
        self._represented = (design_cell != UNREPRESENTED) & (totals(parent, labels) > 0)[parent]
        sampled = self._represented & (design_cell != LIKE_THE_REST)
        rate = np.where(sampled, survey.rate[design_cell], 0)
        self._design_squares = np.divide(self._sizes, rate, out=0 * rate, where=rate > 0)
        parent_or_rest = np.where(sampled, parent, parent.max(initial=0) + 1)
        unit_cell = collapsed(parent_or_rest, self._sizes, labels)
        self.cell = cell = unit_cell[unit]

        answers = [survey.human, *(judge[survey.labelled] for judge in verdicts)]
        applies = (
            np.ones(len(survey.human), bool) if survey.applicable is None else survey.applicable
        )
        entry = crossed([cell[survey.labelled], *answers, applies], len(survey.labelled))
        order = np.lexsort((survey.probability, entry))
        labelled, entry = survey.labelled[order], entry[order]
        weight = cell_weights(cell[labelled], np.bincount(cell), survey.probability[order])
        sample = CellSample(cell, labelled, entry, weight, survey.families)
        self._draws = None
        if len(labelled):
            self._draws = SurveyDraws(
                sample, _rescaling(sample, per_cell(unit_cell, parent_or_rest))
            )

        # Each parent's items that are LIKE_THE_REST scale its weights up.
        represented, counted = (
            totals(parent, self._sizes * units) for units in (self._represented, sampled)
        )
        scale_up = (represented / np.maximum(counted, 1))[parent[unit[labelled]]]
        self.labelled, self._order = labelled, order
        self.weights = self._sampled_weights = weight * scale_up
        if survey.correction is not None:
            odds = (survey.correction.factor * (1 / survey.probability - 1))[order]
            self.weights = (
                cell_weights(cell[labelled], np.bincount(cell), 1 / (1 + odds)) * scale_up
            )
        self._group, self._human = group[labelled], survey.human[order]
        self._entry_starts = np.flatnonzero(np.diff(entry, prepend=-1))
        self._applies = applies[order]
        self._scale_up = (scale_up * self._applies)[self._entry_starts].astype(np.float32)

    def posterior(self, group: int, judge: int = 0) -> Posterior:
        posterior = self._posterior(group, judge)
        return answered_by_people(posterior) if self._refers[judge] else posterior

    def _posterior(self, group: int, judge: int) -> Posterior:
        rows, families = self._survey.classes + 1, self._survey.families
        width = rows + self._refers[judge]
        start, stop = np.searchsorted(self._group, [group, group + 1])
        labelled, applies = self.labelled[start:stop], self._applies[start:stop]
        weights, final = (
            each[start:stop] * applies for each in (self._sampled_weights, self.weights)
        )
        verdict = self._verdicts[judge][labelled].astype(np.intp)
        place = self._human[start:stop].astype(np.intp) * width + verdict
        counts = np.bincount(place[applies], minlength=rows * width).reshape(rows, width)
        items = self._sizes[self._unit_group == group].sum()
        squared_sizes = families.squared_weights(labelled, np.ones(len(labelled)), 0 * verdict, 1)
        is_plain = len(labelled) == items == squared_sizes[0]
        if is_plain and len(self._verdicts) == 1 and (families.family[labelled] < 0).all():
            return Posterior.of_counts(counts)
        first, last = np.searchsorted(self._entry_starts, [start, stop])
        places = place[self._entry_starts[first:last] - start]

        def draw() -> NDArray[np.float32]:
            draws = np.zeros((rows * width, DRAWS), dtype=np.float32)
            if self._draws:
                for entry, drawn in enumerate(self._draws.of_entries(first, last)):
                    draws[places[entry]] += self._scale_up[first + entry] * drawn
            return draws.reshape(rows, width, DRAWS)

        table = totals(place, weights, rows * width).reshape(rows, width)
        squares = families.squared_weights(labelled, weights, verdict, width)
        posterior = Posterior(
            counts=counts,
            table=table,
            draw=draw,
            squared_weights=self._cautious_squares(group, judge, squares),
            unrepresented=self._unrepresented(group, judge, table),
            family_size=max(float(squared_sizes[0]) / max(len(labelled), 1), 1.0),
            is_plain=bool(is_plain),
        )
        correction = self._survey.correction
        if correction is None or np.allclose(final, weights):
            return posterior
        corrected = totals(place, final, rows * width).reshape(rows, width)
        stratum = correction.stratum[self._order[start:stop]]
        return posterior.corrected(corrected, pseudo_labels(stratum, verdict, weights, width))

    def _cautious_squares(self, group: int, judge: int, observed: Floats) -> Floats:
        """Per verdict, Σ w² as observed or as the design expects it, Σ N_h / rate_h, whichever is
        more: the sample may have missed the very items that would have weighed most.

        Items that were sampled apart may differ from the rest in any way. If their labels weigh
        more, all the verdict's labels are taken to weigh that much.
        """
        if not self._by_verdict:
            return observed
        in_group = self._unit_group == group

        def by_verdict(values: Floats | Codes, units: Mask) -> Floats:
            return totals(self._unit_verdicts[judge][units], values[units], len(observed))

        expected = by_verdict(self._design_squares, in_group)
        if (later := in_group & self._later).any():
            sizes = by_verdict(self._sizes, later)
            weight = by_verdict(self._design_squares, later) / np.maximum(sizes, 1)
            all_items = by_verdict(self._sizes, in_group & self._represented)
            expected = np.maximum(expected, np.minimum(weight, sizes) * all_items)
        is_more = expected > 1.001 * observed  # beyond the rounding of the rates
        return np.where(is_more & (observed > 0), expected, observed)

    def _unrepresented(self, group: int, judge: int, table: Floats) -> Floats:
        """Per verdict, the group's items that no label represents."""
        units = ~self._represented & (self._unit_group == group)
        if self._by_verdict:
            return totals(self._unit_verdicts[judge][units], self._sizes[units], table.shape[1])
        return np.asarray(self._sizes[units].sum() * table.sum(axis=0) / max(table.sum(), 1))


def _rescaling(sample: CellSample, parent: Codes) -> Floats:
    """Per cell, the factor that gives its draws their unbiased variance, as in Rao and Wu (1988).

        s_h² = 1 + (1 - n_h / N_h) max(c(m_h) / c(m_parent) - 1, 0),  where c(m) = (m + 1) / (m - 1)

    The Bayesian bootstrap of m labels has c(m) times too little variance; m is Kish's effective
    number of families, and at least 2. The prior makes up for what a parent lacks as a whole, and
    a fully labelled cell lacks nothing.
    """
    if len(sample.labelled) == len(sample.cell):
        return np.ones(len(parent))
    cell = sample.cell[sample.labelled]

    def shortfall(group: Codes, groups: int) -> Floats:
        squares = sample.families.squared_weights(sample.labelled, sample.weight, group, groups)
        size = np.maximum(totals(group, sample.weight, groups) ** 2 / np.maximum(squares, 1), 2)
        return np.asarray((size + 1) / (size - 1))

    ratio = shortfall(cell, len(parent)) / shortfall(parent[cell], int(parent.max()) + 1)[parent]
    unlabelled = 1 - np.bincount(cell, minlength=len(parent)) / np.bincount(sample.cell)
    return np.asarray(np.sqrt(1 + unlabelled * np.maximum(ratio - 1, 0)))
