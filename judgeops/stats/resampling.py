"""The Bayesian bootstrap of a weighted, stratified and clustered sample.

Every family gets a Gamma(1) multiplier. Labelled items then give each cell's shares, and all items
its size. Families with the same contents share one Gamma(k) multiplier, which is the same in
distribution, and makes the draws depend on the data alone: not on ids, and not on their order.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from judgeops.stats.cells import Codes, Floats, crossed, per_cell

DRAWS = 2000
SEED = 20_250_101
_MULTIPLIERS = 768
"""Beyond this many kinds of family, families share multipliers at random."""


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


def resample(sample: Sample, families: Families) -> NDArray[np.float32]:
    """[entry, draw]: how many items of the population each entry stands for."""
    own = sample.cell[sample.labelled]
    cell_of = per_cell(sample.entry, own)
    rng = np.random.default_rng(SEED)
    weights, sizes = _single_totals(sample, families, cell_of, rng)
    if len(families.members):
        totals = _family_totals(sample, families, len(cell_of), rng)
        weights += totals[: len(cell_of)]
        sizes += totals[len(cell_of) :]
    shares = weights / np.maximum(sums(weights, cell_of, len(sizes))[cell_of], 1e-30)
    expected = np.bincount(sample.entry, sample.weight) / np.bincount(sample.cell)[cell_of]
    centre = expected.astype(np.float32)[:, None]
    stretch = _stretch(sample, families).astype(np.float32)[cell_of, None]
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


def _single_totals(
    sample: Sample, families: Families, cell_of: Codes, rng: np.random.Generator
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Draws of the entries' weights and the cells' sizes, from the items without relatives."""
    alone = families.family[sample.labelled] < 0
    entry, weight = sample.entry[alone], sample.weight[alone]
    count, total, square = (
        np.bincount(entry, weight**power, minlength=len(cell_of)) for power in range(3)
    )
    shape = total**2 / np.maximum(square, 1)
    multiplier = gammas(rng, shape) / np.maximum(shape, 1).astype(np.float32)[:, None]
    cells = len(sample.parent)
    unlabelled = np.bincount(sample.cell[families.family < 0], minlength=cells) - np.bincount(
        cell_of, count, minlength=cells
    )
    sizes = gammas(rng, unlabelled)
    sizes += sums(multiplier * count.astype(np.float32)[:, None], cell_of, cells)
    return multiplier * total.astype(np.float32)[:, None], sizes


def _family_totals(
    sample: Sample, families: Families, entries: int, rng: np.random.Generator
) -> NDArray[np.float32]:
    """The same from the items that have relatives: the entries' rows, then the cells'."""
    columns = entries + len(sample.parent)
    signatures = _signatures(sample, families, columns, rng)
    order = np.argsort(signatures)
    kind = np.cumsum(np.diff(signatures[order], prepend=signatures[order[:1]]) != 0)
    exact, rows = kind[-1] < _MULTIPLIERS, min(int(kind[-1]) + 1, _MULTIPLIERS)
    row = np.empty(len(order), dtype=np.intp)
    row[order] = kind if exact else rng.integers(rows, size=len(order))

    related = families.family[sample.labelled] >= 0
    weights = sample.weight[related].astype(np.float32)
    places = sample.entry[related] * rows + row[families.family[sample.labelled[related]]]
    members = np.repeat(row, np.diff(families.starts, append=len(families.members)))
    members += sample.cell[families.members] * rows
    matrix = np.concatenate(
        [
            np.bincount(places, weights, minlength=entries * rows),
            np.bincount(members, minlength=len(sample.parent) * rows),
        ],
        dtype=np.float32,
    ).reshape(columns, rows)
    if exact:
        copies = np.bincount(kind)
        return matrix @ (gammas(rng, copies) / copies.astype(np.float32)[:, None])
    # Centred multipliers on families pooled at random have the covariance of separate ones.
    noise = gammas(rng, np.ones(rows))
    return np.asarray(np.maximum(matrix @ (noise - noise.mean(axis=0) + 1), 0))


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
