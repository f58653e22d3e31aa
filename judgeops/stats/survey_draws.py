"""The draws that `survey.py` defines, made fast enough for a million items.

Items with relatives go through `Bootstrap`. For the others, a sum of multipliers is drawn at once:
k of them are Gamma(k), and with unequal weights k is Kish's effective size (Satterthwaite, 1946).
Cells are drawn a block at a time, so that memory does not grow with their number.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from judgeops.stats.bootstrap import Bootstrap
from judgeops.stats.grouping import Codes, Families, Floats, per_cell, renumbered, totals
from judgeops.stats.multipliers import family_keys, gammas, random_stream

_BLOCK_ENTRIES = 500


@dataclass(frozen=True, slots=True)
class CellSample:
    """`cell` is per item. `labelled`, `entry` and `weight` are per label, sorted by entry. An entry
    is one combination of a label and verdicts within a cell, and entries rise with their cells."""

    cell: Codes
    labelled: Codes
    entry: Codes
    weight: Floats
    families: Families


class SurveyDraws:
    """Draws of how many items of the population fall in each entry."""

    def __init__(self, sample: CellSample, rescaling: Floats) -> None:
        self._sample, families, cells = sample, sample.families, len(rescaling)
        self._cell = per_cell(sample.entry, sample.cell[sample.labelled])
        shares = totals(sample.entry, sample.weight) / np.bincount(sample.cell)[self._cell]
        self._shares = shares.astype(np.float32)
        self._rescaling = rescaling.astype(np.float32)[self._cell]
        self._block = renumbered(np.searchsorted(self._cell, self._cell) // _BLOCK_ENTRIES)
        self._latest: tuple[int, NDArray[np.float32]] | None = None

        self._family = families.family[sample.labelled]
        entry, weight = sample.entry[self._family < 0], sample.weight[self._family < 0]
        self._count, self._total, self._square = (
            totals(entry, weight**power, len(self._cell)) for power in range(3)
        )
        singles = np.bincount(sample.cell[families.family < 0], minlength=cells)
        self._unlabelled = singles - totals(self._cell, self._count, cells)

        self._bootstrap = None
        if len(families.members):
            self._members = families.family[families.members], sample.cell[families.members]
            related, count = self._family >= 0, len(families.starts)
            labels = sample.entry[related], sample.weight[related]
            keys = family_keys(self._members[0], count, self._members[1])
            self._bootstrap = Bootstrap(keys + family_keys(self._family[related], count, *labels))

    def of_entries(self, first: int, stop: int) -> Iterator[NDArray[np.float32]]:
        """The draws of each entry from `first` up to `stop`."""
        for block in np.unique(self._block[first:stop]).tolist():
            latest = self._latest
            if latest is None or latest[0] != block:
                latest = self._latest = block, self._of_block(block)
            start = int(np.searchsorted(self._block, block))
            yield from latest[1][max(first - start, 0) : stop - start]

    def _of_block(self, block: int) -> NDArray[np.float32]:
        entries = slice(*np.searchsorted(self._block, [block, block + 1]))
        cells = slice(self._cell[entries][0], self._cell[entries][-1] + 1)
        cell, rng = self._cell[entries] - cells.start, random_stream("block", block)

        count, total = self._count[entries], self._total[entries]
        effective = total**2 / np.maximum(self._square[entries], 1)
        multiplier = gammas(rng, effective) / np.maximum(effective, 1).astype(np.float32)[:, None]
        weights = multiplier * total.astype(np.float32)[:, None]
        sizes = gammas(rng, self._unlabelled[cells])
        sizes += _sums(multiplier * count.astype(np.float32)[:, None], cell, len(sizes))
        if self._bootstrap:
            entry, (family, home) = self._sample.entry, self._members
            labels = (self._family >= 0) & (entry >= entries.start) & (entry < entries.stop)
            weight, place = self._sample.weight[labels], entry[labels] - entries.start
            weights += self._bootstrap.totals(self._family[labels], weight, place, len(weights))
            items = (home >= cells.start) & (home < cells.stop)
            ones, place = np.ones(items.sum()), home[items] - cells.start
            sizes += self._bootstrap.totals(family[items], ones, place, len(sizes))

        drawn = weights / np.maximum(_sums(weights, cell, len(sizes))[cell], 1e-30)
        shares, rescaling = self._shares[entries, None], self._rescaling[entries, None]
        return np.asarray((shares + rescaling * (drawn - shares)) * sizes[cell], dtype=np.float32)


def _sums(rows: NDArray[np.float32], group: Codes, groups: int) -> NDArray[np.float32]:
    sums = np.zeros((groups, rows.shape[1]), dtype=np.float32)
    for row, place in zip(rows, group.tolist(), strict=True):
        sums[place] += row
    return sums
