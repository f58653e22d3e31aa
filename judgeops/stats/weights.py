"""Cells: groups of items within which the labelled ones are a random sample."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]

THIN = 7
"""A cell with fewer labels says too little about its own spread."""
_COUNTABLE = 1 << 22


def renumbered(codes: Codes) -> NDArray[np.intp]:
    """Non-negative codes as 0, 1, 2... in the same order, without unused numbers."""
    if codes.max(initial=0) < _COUNTABLE:
        return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
    return np.unique(codes, return_inverse=True)[1]


def crossed(columns: Iterable[Codes | NDArray[np.bool_]], size: int) -> NDArray[np.intp]:
    """A number for each combination of non-negative codes, ordered by the first column first."""
    cells = np.zeros(size, dtype=np.intp)
    bound = 1
    for column in columns:
        width = int(column.max(initial=0)) + 1
        if bound * width >= _COUNTABLE:
            cells = renumbered(cells)
            bound = int(cells.max(initial=0)) + 1
        cells *= width
        cells += column
        bound *= width
    return renumbered(cells)


def totals(cells: Codes, values: Floats | Codes | NDArray[np.bool_], count: int = 0) -> Floats:
    """The sum of the values in each cell, for at least `count` cells."""
    return np.bincount(cells, values, count).astype(np.float64, copy=False)


def per_cell(cells: Codes, values: Codes) -> NDArray[np.intp]:
    """Each cell's value of something that all its items share."""
    shared = np.zeros(int(cells.max(initial=-1)) + 1, dtype=np.intp)
    shared[cells] = values
    return shared


def merged(parent: Codes, sizes: Codes, labels: Codes) -> NDArray[np.intp]:
    """For each cell, the cell that it is merged into. Only the numbers of labels decide.

    A parent's thin cells form one cell. If that is thin too, it joins the parent's smallest.
    """
    parents = int(parent.max(initial=0)) + 1
    thin = labels < THIN
    pooled = np.bincount(parent, labels * thin, minlength=parents)
    # Within a parent the smallest sound cell comes first, if there is one.
    order = np.lexsort((sizes, thin, parent))
    first = order[np.diff(parent[order], prepend=-1) != 0]
    joins = first[pooled[parent[first]] < THIN]
    thin[joins] = True
    place = np.where(thin, len(parent), np.arange(len(parent)))
    return crossed((parent, place), len(parent))


def rates_of_labelling(
    stratum: Codes, columns: Sequence[Codes], sizes: Floats, labels: Floats
) -> Floats:
    """For each row of `sizes` items, the rate at which such items were chosen for a label.

    The rate is that of the row's cell, which crosses its stratum with the columns. Parts without
    a label would drop out of the estimate, and they are the rare ones, where a judge errs most.
    So a column that leaves such parts only splits cells if the labels were chosen by it. Then
    they stay with the part that has the fewest labels.
    """
    cell, unused = renumbered(stratum), list(columns)
    while unused:
        parts = [crossed((cell, column), len(cell)) for column in unused]
        evidence = [_unevenness(cell, part, sizes, labels) for part in parts]
        part = parts[chosen := int(np.argmax(evidence))]
        del unused[chosen]
        found, parent = np.bincount(part, labels), per_cell(part, cell)
        dropped = sizes[(found == 0)[part] & (np.bincount(cell, labels) > 0)[cell]].sum()
        if evidence[chosen] > 2.5 or dropped < 0.005 * sizes.sum():
            order = np.lexsort((found, found == 0, parent))
            rarest = order[np.diff(parent[order], prepend=-1) != 0]
            cell = renumbered(np.where(found > 0, np.arange(len(found)), rarest[parent]))[part]
    return np.asarray(np.bincount(cell, labels) / np.bincount(cell, sizes))[cell]


def _unevenness(cell: Codes, part: Codes, sizes: Floats, labels: Floats) -> float:
    """How far the labels are from even over each cell's parts: Pearson's chi-squared, in standard
    deviations above what chance gives."""
    parent, size, found = per_cell(part, cell), np.bincount(part, sizes), np.bincount(part, labels)
    rate = (np.bincount(cell, labels) / np.bincount(cell, sizes))[parent]
    tested = (rate > 0) & (rate < 1) & (np.bincount(parent) > 1)[parent]
    expected = (size * rate)[tested]
    squares = (found[tested] - expected) ** 2 / (expected * (1 - rate[tested]))
    freedom = int(tested.sum()) - len(np.unique(parent[tested]))
    variance = 2 * freedom + np.minimum(1 / expected, 4).sum()
    return float((squares.sum() - freedom) / max(variance, 1) ** 0.5)


def added_chance(taken: Floats, cells: Codes, drawn: Codes) -> Floats:
    """Each item's chance of being among the `drawn`, given its chance of being `taken` before.

    The draw was random among the items of each cell that were not taken yet. Cell 0 holds the
    items that it could not reach.
    """
    free = 1 - taken
    room = np.bincount(cells, free)
    counts = np.bincount(cells[drawn], minlength=len(room))
    counts[0] = 0
    # Rounding makes the result independent of the order in which the sums were taken.
    room = room.astype(np.float32).astype(np.float64)
    free *= np.minimum(counts / np.maximum(room, 1e-9), 1)[cells]
    return free


def calibrated(chance: Floats, cells: Codes, labelled: Codes) -> Floats:
    """The labels' chances, scaled so that each cell's labels stand for exactly its items."""
    own, order = cells[labelled], np.argsort(chance)
    stand_for = np.bincount(own[order], 1 / chance[order])
    return np.asarray(chance * stand_for[own] / np.bincount(cells)[own])
