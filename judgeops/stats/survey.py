"""From arrays over a population, some of it labelled, to each group's posterior."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from judgeops.stats.bootstrap import DRAWS, Families, Resampler, Sample
from judgeops.stats.posterior import Posterior
from judgeops.stats.weights import Codes, Floats, crossed, merged, per_cell, totals

GAP, LIKE_THE_REST = 0, 1
"""Two cells of every survey have no labels. Nothing is known of the items of the first. Those of
the second are taken to be like the other items of their group that have the same verdict."""
FIRST_CELL = 2


@dataclass(frozen=True, slots=True)
class Survey:
    """Per item, its `cell`. Per cell, the `rate` at which it was labelled. Per label: the item, its
    class, and the chance that it was labelled.

    The cells from `first_apart` on hold items that were sampled apart from the rest, such as later
    traffic. Classes run from 0 to `classes`, which itself stands for unresolved.
    """

    classes: int
    families: Families
    cell: Codes
    rate: Floats
    labelled: Codes
    human: Codes
    chance: Floats
    first_apart: int


class Tabulation:
    """The posteriors of some judges in each group, from one set of resamples.

    A label stands for items of its own group, cell and verdicts. Pass `sorts=False` if the judges
    were not run on all items: their verdicts are then read from the labelled items alone.
    """

    def __init__(
        self, survey: Survey, group: Codes, verdicts: Sequence[Codes], *, sorts: bool = True
    ) -> None:
        self._survey, self._verdicts, self._sorts = survey, verdicts, sorts
        keys = [group, *verdicts] if sorts else [group]
        atom = crossed([*keys, survey.cell], len(group))
        self._atom_sizes = np.bincount(atom)
        self._atom_group, *self._atom_verdicts = (per_cell(atom, key) for key in keys)
        kind = per_cell(atom, survey.cell)
        self._atom_apart = kind >= survey.first_apart
        labels = np.bincount(atom[survey.labelled], minlength=len(kind))
        parent = crossed([self._atom_group, *self._atom_verdicts[:1]], len(kind))
        self._known = (kind != GAP) & (np.bincount(parent, labels) > 0)[parent]
        counted = self._known & (kind != LIKE_THE_REST)
        rate = np.where(counted, survey.rate[kind], 0)
        self._atom_squares = np.divide(self._atom_sizes, rate, out=0 * rate, where=rate > 0)

        # Items that no label stands for share a last cell, which has no entries.
        home = np.where(counted, parent, parent.max(initial=0) + 1)
        cell = merged(home, self._atom_sizes, labels)
        cell_parent = per_cell(cell, home)
        own = [survey.human, *(each[survey.labelled] for each in verdicts)]
        outcome = crossed(own, len(survey.labelled))
        sample = Sample.of(cell[atom], cell_parent, survey.labelled, outcome, survey.chance)
        known, counts = (np.bincount(parent, self._atom_sizes * m) for m in (self._known, counted))
        growth = (known / np.maximum(counts, 1))[parent[atom[sample.labelled]]]

        self.labelled, self.weights = sample.labelled, sample.weight * growth
        self._group = group[sample.labelled]
        self._human = survey.human[np.searchsorted(survey.labelled, sample.labelled)]
        self._example = np.flatnonzero(np.diff(sample.entry, prepend=-1))
        self._growth = growth[self._example].astype(np.float32)
        self._resampler = Resampler(sample, survey.families) if len(self.labelled) else None

    def posterior(self, group: int, judge: int = 0) -> Posterior:
        width = self._survey.classes + 1
        start, stop = np.searchsorted(self._group, [group, group + 1])
        labelled, weights = self.labelled[start:stop], self.weights[start:stop]
        verdict = self._verdicts[judge][labelled].astype(np.intp)
        place = self._human[start:stop].astype(np.intp) * width + verdict
        counts = np.bincount(place, minlength=width**2).reshape(width, width)
        families = self._survey.families
        whole = len(labelled) == self._atom_sizes[self._atom_group == group].sum()
        if whole and len(self._verdicts) == 1 and (families.family[labelled] < 0).all():
            return Posterior.of_counts(counts)
        first, last = np.searchsorted(self._example, [start, stop])
        places = place[self._example[first:last] - start]

        def draw() -> NDArray[np.float32]:
            draws = np.zeros((width**2, DRAWS), dtype=np.float32)
            if self._resampler:
                for entry, drawn in enumerate(self._resampler.draws(first, last)):
                    draws[places[entry]] += self._growth[first + entry] * drawn
            return draws.reshape(width, width, DRAWS)

        table = totals(place, weights, width**2).reshape(width, width)
        crowd = families.squares(labelled, np.ones(len(labelled)), np.zeros_like(verdict), 1)
        return Posterior(
            counts=counts,
            table=table,
            draw=draw,
            squares=self._squares(
                group, judge, families.squares(labelled, weights, verdict, width)
            ),
            gap=self._gap(group, judge, table),
            family_size=max(float(crowd[0]) / max(len(labelled), 1), 1.0),
        )

    def _squares(self, group: int, judge: int, seen: Floats) -> Floats:
        """Per verdict, the squared weights as they came out or as the design would give them,
        whichever is more. Labels may have missed the very items that would have weighed most.

        Items that were sampled apart may differ from the rest in any way, so if their labels weigh
        more, all labels are taken to weigh that much.
        """
        if not self._sorts:
            return seen
        own = self._atom_group == group

        def by_verdict(values: Floats | Codes, atoms: NDArray[np.bool_]) -> Floats:
            return totals(self._atom_verdicts[judge][atoms], values[atoms], len(seen))

        planned = by_verdict(self._atom_squares, own)
        if (apart := own & self._atom_apart).any():
            sizes = by_verdict(self._atom_sizes, apart)
            weight = np.minimum(by_verdict(self._atom_squares, apart) / np.maximum(sizes, 1), sizes)
            planned = np.maximum(planned, weight * by_verdict(self._atom_sizes, own & self._known))
        return np.where((planned > 1.001 * seen) & (seen > 0), planned, seen)

    def _gap(self, group: int, judge: int, table: Floats) -> Floats:
        """Per verdict, the group's items that no label stands for."""
        lost: NDArray[np.bool_] = ~self._known & (self._atom_group == group)
        sizes = self._atom_sizes[lost].astype(np.float64)
        if self._sorts:
            return totals(self._atom_verdicts[judge][lost], sizes, len(table))
        return np.asarray(sizes.sum() * table.sum(axis=0) / max(table.sum(), 1))
