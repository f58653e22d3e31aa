"""Fast grouping of large arrays by integer codes. There is no statistics here."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]

_COUNTABLE = 1 << 22
"""Below this, codes are counted in an array, which is faster than sorting them."""
_SPARSE = 8
"""Sorting is faster again where the array would have this many times more places than codes."""


def renumbered(codes: Codes) -> NDArray[np.intp]:
    """Non-negative codes as 0, 1, 2... in the same order, without unused numbers."""
    top, bits = int(codes.max(initial=0)), len(codes).bit_length()
    if top < min(_COUNTABLE, _SPARSE * len(codes) + 1024):
        return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
    if top.bit_length() + bits > 63:
        return np.unique(codes, return_inverse=True)[1]
    # Sorting each code with its index in the low bits is several times faster than argsort.
    packed = codes.astype(np.int64) << bits
    packed |= np.arange(len(codes))
    packed.sort()
    index, numbers = packed & (1 << bits) - 1, np.zeros(len(codes), dtype=np.intp)
    packed >>= bits
    numbers[index[1:]] = np.cumsum(packed[1:] != packed[:-1])
    return numbers


def count_distinct(codes: Codes) -> int:
    """Several times faster than `np.unique` on hashes."""
    return int(np.count_nonzero(np.diff(np.sort(codes)))) + bool(len(codes))


def crossed(columns: Iterable[Codes | Mask], size: int) -> NDArray[np.intp]:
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


def totals(cells: Codes, values: Floats | Codes | Mask, count: int = 0) -> Floats:
    """The sum of the values in each cell, for at least `count` cells."""
    return np.bincount(cells, values, count).astype(np.float64, copy=False)


def per_cell(cells: Codes, values: Codes) -> NDArray[np.intp]:
    """Each cell's value of something that all its items share."""
    shared = np.zeros(int(cells.max(initial=-1)) + 1, dtype=np.intp)
    shared[cells] = values
    return shared


@dataclass(frozen=True, slots=True)
class Families:
    """An index of the items that have relatives. Family f is `members[starts[f] : starts[f + 1]]`.
    `family` has each item's f, or -1 if it has no relative."""

    members: NDArray[np.intp]
    starts: NDArray[np.intp]
    family: NDArray[np.intp]

    @classmethod
    def of(cls, keys: Codes) -> Self:
        family = np.full(len(keys), -1, dtype=np.intp)
        ordered = np.sort(keys)
        repeats = ordered[1:] == ordered[:-1]
        if not repeats.any():
            return cls(family[:0], family[:0], family)
        follows, leads = np.append(False, repeats), np.append(repeats, False)
        related = follows | leads
        members = np.argsort(keys)[related]
        begins = ~follows[related]
        family[members] = np.cumsum(begins) - 1
        return cls(members, np.flatnonzero(begins), family)

    def squared_weights(self, items: Codes, weights: Floats, group: Codes, groups: int) -> Floats:
        """For each group of these items, the sum over families of their squared total weight."""
        family = self.family[items]
        alone = family < 0
        of_singles = totals(group[alone], weights[alone] ** 2, groups)
        if alone.any():
            family, weights, group = family[~alone], weights[~alone], group[~alone]
        if groups == 1 and len(family) > len(self.starts):  # most are there, so keep their numbers
            squares = np.sort(totals(family, weights) ** 2)
            return np.asarray(of_singles + squares.cumsum()[-1])
        part = renumbered(group.astype(np.intp) * len(self.starts) + family)
        squares, home = totals(part, weights) ** 2, per_cell(part, group)
        for own in np.split(squares, np.flatnonzero(np.diff(home)) + 1):
            own.sort()  # so that no sum depends on the families' numbers
        return of_singles + totals(home, squares, groups)
