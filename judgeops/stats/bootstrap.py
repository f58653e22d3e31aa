"""The Bayesian bootstrap of a weighted, stratified and clustered sample.

Every family gets a Gamma(1) multiplier. Labelled items then give each cell's shares, and all items
its size. Families with the same contents share one Gamma(k) multiplier, which is the same in
distribution, and makes the draws depend on the data alone: not on ids, and not on their order.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from judgeops.stats.weights import Codes, Floats, crossed, per_cell, renumbered

DRAWS = 2000
SEED = 20_250_101
_MULTIPLIERS = 768
"""Beyond this many kinds of family, families share multipliers at random."""
_BLOCK = 500
"""About how many entries are drawn at once."""


@dataclass(frozen=True, slots=True)
class Families:
    """The items that have relatives, family by family. Family f is `members[starts[f]:...]`."""

    members: NDArray[np.intp]
    starts: NDArray[np.intp]
    family: NDArray[np.intp]
    """Per item: its family's number, or -1 if it stands alone."""

    @classmethod
    def of(cls, names: Codes) -> Self:
        family = np.full(len(names), -1, dtype=np.intp)
        ordered = np.sort(names)
        same = ordered[1:] == ordered[:-1]
        if not same.any():
            return cls(family[:0], family[:0], family)
        follows, leads = np.append(False, same), np.append(same, False)
        related = follows | leads
        members = np.argsort(names)[related]
        begins = ~follows[related]
        family[members] = np.cumsum(begins) - 1
        return cls(members, np.flatnonzero(begins), family)

    def squares(self, items: Codes, weights: Floats, group: Codes, groups: int) -> Floats:
        """For each group of these items, the sum over families of their squared total weight."""
        family = self.family[items]
        alone = family < 0
        squares = np.bincount(group[alone], weights[alone] ** 2, minlength=groups)
        part = crossed((group[~alone], family[~alone]), int((~alone).sum()))
        totals = np.bincount(part, weights[~alone]) ** 2
        order = np.argsort(totals)
        shared = np.bincount(per_cell(part, group[~alone])[order], totals[order], minlength=groups)
        return np.asarray(squares + shared, dtype=np.float64)


@dataclass(frozen=True, slots=True)
class Sample:
    """Labelled items in cells. Cell numbers are consecutive, and rise with `parent`.

    `cell` is per item, and `parent` per cell. The rest is per label, sorted by cell, outcome and
    weight. An `entry` is a cell's outcome, and the weights of a cell add up to its size.
    """

    cell: Codes
    parent: Codes
    labelled: Codes
    entry: Codes
    weight: Floats

    @classmethod
    def of(
        cls, cell: Codes, parent: Codes, labelled: Codes, outcome: Codes, chance: Floats
    ) -> Self:
        """`chance` is each label's chance of being one, up to a factor per cell."""
        order = np.lexsort((chance, outcome, cell[labelled]))
        labelled, own = labelled[order], cell[labelled[order]]
        others = np.bincount(cell) - np.bincount(own, minlength=len(parent))
        odds = np.maximum(1 / chance[order] - 1, 1e-6)
        weight = 1 + others[own] * odds / np.bincount(own, odds)[own]
        return cls(cell, parent, labelled, crossed((own, outcome[order]), len(own)), weight)


class Resampler:
    """Draws of how many items of the population each entry stands for.

    They are made a block of cells at a time, so that memory does not grow with the cells. All
    blocks share the families' multipliers, and so belong to the same resamples.
    """

    def __init__(self, sample: Sample, families: Families) -> None:
        own, cells = sample.cell[sample.labelled], len(sample.parent)
        self._cell_of = per_cell(sample.entry, own)
        shares = np.bincount(sample.entry, sample.weight) / np.bincount(sample.cell)[self._cell_of]
        self._centre = shares.astype(np.float32)
        self._stretch = _stretch(sample, families).astype(np.float32)[self._cell_of]

        alone = families.family[sample.labelled] < 0
        entry, weight = sample.entry[alone], sample.weight[alone]
        self._count, self._total, self._square = (
            np.bincount(entry, weight**power, minlength=len(self._cell_of)) for power in range(3)
        )
        singles = np.bincount(sample.cell[families.family < 0], minlength=cells)
        self._unlabelled = singles - np.bincount(self._cell_of, self._count, minlength=cells)

        first_entries = np.searchsorted(self._cell_of, np.arange(cells))
        self._block = renumbered(first_entries // _BLOCK)[self._cell_of]
        entries = len(self._cell_of)
        self._relatives = _Relatives(sample, families, entries) if len(families.members) else None
        self._latest: tuple[int, NDArray[np.float32]] | None = None

    def draws(self, first: int, stop: int) -> Iterator[NDArray[np.float32]]:
        """The draws of each entry from `first` up to `stop`."""
        for block in np.unique(self._block[first:stop]).tolist():
            latest = self._latest
            if latest is None or latest[0] != block:
                latest = self._latest = block, self._draws(block)
            start = int(np.searchsorted(self._block, block))
            yield from latest[1][max(first - start, 0) : stop - start]

    def _draws(self, block: int) -> NDArray[np.float32]:
        """[entry, draw] of one block."""
        entries = slice(*np.searchsorted(self._block, [block, block + 1]))
        cells = slice(self._cell_of[entries][0], self._cell_of[entries][-1] + 1)
        cell_of = self._cell_of[entries] - cells.start
        rng = np.random.default_rng((SEED, 3, block))

        count, total = self._count[entries], self._total[entries]
        shape = total**2 / np.maximum(self._square[entries], 1)
        multiplier = gammas(rng, shape) / np.maximum(shape, 1).astype(np.float32)[:, None]
        sizes = gammas(rng, self._unlabelled[cells])
        sizes += sums(multiplier * count.astype(np.float32)[:, None], cell_of, len(sizes))
        weights = multiplier * total.astype(np.float32)[:, None]
        if self._relatives:
            weights += self._relatives.weights(entries)
            sizes += self._relatives.sizes(cells)

        shares = weights / np.maximum(sums(weights, cell_of, len(sizes))[cell_of], 1e-30)
        centre, stretch = self._centre[entries, None], self._stretch[entries, None]
        return np.asarray((centre + stretch * (shares - centre)) * sizes[cell_of], dtype=np.float32)


def sums(rows: NDArray[np.float32], group: Codes, groups: int) -> NDArray[np.float32]:
    """The sum of the rows of each group."""
    total = np.zeros((groups, rows.shape[1]), dtype=np.float32)
    for row, place in zip(rows, group.tolist(), strict=True):
        total[place] += row
    return total


def gammas(rng: np.random.Generator, shapes: Floats | Codes) -> NDArray[np.float32]:
    """[shape, draw]"""
    draws = np.zeros((len(shapes), DRAWS), dtype=np.float32)
    for row in np.flatnonzero(shapes > 0):
        rng.standard_gamma(float(np.float32(shapes[row])), out=draws[row], dtype=np.float32)
    return draws


class _Relatives:
    """What the items that have relatives add to the entries' weights and to the cells' sizes."""

    def __init__(self, sample: Sample, families: Families, entries: int) -> None:
        rng = np.random.default_rng(SEED)
        signatures = _signatures(sample, families, entries + len(sample.parent), rng)
        order = np.argsort(signatures)
        kind = np.cumsum(np.diff(signatures[order], prepend=signatures[order[:1]]) != 0)
        row = np.empty(len(order), dtype=np.intp)
        if kind[-1] < _MULTIPLIERS:
            row[order], copies = kind, np.bincount(kind)
            self._multipliers = gammas(rng, copies) / copies.astype(np.float32)[:, None]
        else:
            # Centred multipliers on families pooled at random have the covariance of separate ones.
            row[order] = rng.integers(_MULTIPLIERS, size=len(order))
            noise = gammas(rng, np.ones(_MULTIPLIERS))
            self._multipliers = noise - noise.mean(axis=0) + 1

        related = families.family[sample.labelled] >= 0
        rows = len(self._multipliers)
        labels = sample.entry[related] * rows + row[families.family[sample.labelled[related]]]
        self._weights = _sparse_totals(labels, sample.weight[related].astype(np.float32))
        members = np.repeat(row, np.diff(families.starts, append=len(families.members)))
        self._sizes = _sparse_totals(members + sample.cell[families.members] * rows, None)

    def weights(self, entries: slice) -> NDArray[np.float32]:
        return self._multiplied(entries, *self._weights)

    def sizes(self, cells: slice) -> NDArray[np.float32]:
        return self._multiplied(cells, *self._sizes)

    def _multiplied(self, wanted: slice, places: Codes, values: Floats) -> NDArray[np.float32]:
        """The `wanted` rows of a sparse matrix, times the multipliers."""
        columns = len(self._multipliers)
        matrix = np.zeros((wanted.stop - wanted.start, columns), dtype=np.float32)
        inside = slice(*np.searchsorted(places, [wanted.start * columns, wanted.stop * columns]))
        matrix.flat[places[inside] - wanted.start * columns] = values[inside]
        return np.asarray(np.maximum(matrix @ self._multipliers, 0))


def _sparse_totals(places: Codes, values: Floats | None) -> tuple[Codes, Floats]:
    """The places that occur, in order, and the sum of each one's values."""
    numbers = renumbered(places)
    return per_cell(numbers, places), np.bincount(numbers, values).astype(np.float32)


def _signatures(
    sample: Sample, families: Families, columns: int, rng: np.random.Generator
) -> NDArray[np.uint64]:
    """Per family, a hash of its items' cells, outcomes and weights."""
    keys = rng.integers(1 << 63, size=columns, dtype=np.uint64)
    marks = keys[::-1][sample.cell]
    bits = sample.weight.astype(np.float32).view(np.uint32).astype(np.uint64)
    marks[sample.labelled] = keys[sample.entry] * (2 * bits + 1)
    return np.add.reduceat(marks[families.members], families.starts)


def _stretch(sample: Sample, families: Families) -> Floats:
    """Per cell, the factor that restores the spread which a bootstrap of few labels lacks.

    The prior makes up for what a parent lacks as a whole, and a fully labelled cell lacks nothing.
    """
    own = sample.cell[sample.labelled]

    def lack(group: Codes, groups: int) -> Floats:
        squares = families.squares(sample.labelled, sample.weight, group, groups)
        totals = np.bincount(group, sample.weight, minlength=groups)
        effective = np.maximum(totals**2 / np.maximum(squares, 1), 2)
        return np.asarray((effective + 1) / (effective - 1))

    cells = len(sample.parent)
    whole = lack(sample.parent[own], int(sample.parent.max()) + 1)[sample.parent]
    unlabelled = 1 - np.bincount(own, minlength=cells) / np.bincount(sample.cell)
    return np.asarray(np.sqrt(1 + unlabelled * np.maximum(lack(own, cells) / whole - 1, 0)))
