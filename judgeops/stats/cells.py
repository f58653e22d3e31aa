"""Cells: groups of items within which the labelled ones are a random sample."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]

THIN = 3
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


def split_while_labelled(columns: Sequence[Codes], labels: Codes) -> NDArray[np.intp]:
    """Cells that cross these columns as far as labels allow. `labels` is per row.

    The first column always splits. At each later one, the parts of a cell that have no label stay
    with the part that has the fewest: what was never seen is most like what was rarely seen.
    """
    cell = renumbered(columns[0])
    for column in columns[1:]:
        part = crossed((cell, column), len(cell))
        found, parent = np.bincount(part, labels), per_cell(part, cell)
        order = np.lexsort((found, found == 0, parent))
        rarest = order[np.diff(parent[order], prepend=-1) != 0]
        cell = renumbered(np.where(found > 0, np.arange(len(found)), rarest[parent]))[part]
    return cell


def add_draw(chance: Floats, cells: Codes, labelled: Codes) -> None:
    """Raise each item's `chance` of having a label by that of one more draw.

    The draw labelled these items, at random among those of each cell that had no label yet.
    Cell 0 holds the items that it could not reach.
    """
    room = np.bincount(cells, 1 - chance)
    taken = np.bincount(cells[labelled], minlength=len(room))
    taken[0] = 0
    # Rounding makes the result independent of the order in which the sums were taken.
    room = room.astype(np.float32).astype(np.float64)
    chance += (1 - chance) * np.minimum(taken / np.maximum(room, 1e-9), 1)[cells]
