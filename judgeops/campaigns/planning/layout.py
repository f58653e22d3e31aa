"""Cut the bins into cells, and share a round's labels among them."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from judgeops.campaigns.planning.targets import Bins, Targets
from judgeops.stats.allocation import neyman_allocation, optimal_cells, round_to_total
from judgeops.stats.weights import Codes, Floats, crossed, per_cell, totals

_WORST_FIRST = 3.0
"""The sum of variances is minimised at 0, and only the largest at infinity."""
_UNSEEN = 0.7
"""Errors that a verdict's labels are taken to have missed, so that nothing is starved for looking
pure. The estimator's prior widens the intervals by about as much."""
_PROPORTIONAL = 0.08
"""The share of labels that is spread evenly, whatever the model says."""
_FEWEST = 4
_RESERVED = 0.7
_PASSES = 12


@dataclass(frozen=True, slots=True)
class CellLayout:
    """Each bin's cell, and the number of items to draw from each cell."""

    cell: Codes
    draws: Codes


def lay_out(targets: Targets, care: Floats, labels: int, *, by_stratum: bool) -> CellLayout:
    """The finest cells that leave none without a label."""
    bins = targets.bins
    ladder = [[bins.verdict], [bins.column], []]
    if by_stratum:
        ladder = [*([bins.stratum, *each] for each in ladder), *ladder]
    # Labels say nothing of another cohort's items, so cohorts share a cell only as a last resort.
    parents = [crossed([bins.cohort, *columns], len(bins.size)) for columns in ladder]
    parents.append(crossed([], len(bins.size)))
    parent = next(each for each in parents if _needed(each, bins, 1).sum() <= labels)
    balance = partial(_balanced, targets, care, labels, parents[1])
    cell = _cells(parent, bins, balance(np.arange(len(bins.size)), np.zeros(1))[1])
    if _needed(cell, bins, 1).sum() > labels:
        cell = parent
    needs = (_needed(cell, bins, fewest) for fewest in (3, 2))
    needed = next((n for n in needs if n.sum() <= _RESERVED * labels), _needed(cell, bins, 1))
    wanted = balance(cell, needed)[0] - totals(cell, bins.taken)
    return CellLayout(cell, round_to_total(wanted, totals(cell, bins.free).astype(np.intp), labels))


def noise(bins: Bins, cell: Codes, labels: Floats, parent: Codes) -> Floats:
    """Per bin, the variance of its estimated number of errors if the cells have these labels."""
    unlabelled = np.maximum(totals(cell, bins.size) / np.maximum(labels, 0.05) - 1, 0)
    return np.asarray(bins.size * unlabelled[cell] * _spread(bins, cell, labels, parent))


def _spread(bins: Bins, cell: Codes, labels: Floats, parent: Codes) -> Floats:
    """Per bin, the variance of one label of its cell."""
    size = totals(cell, bins.size)
    risk = totals(cell, bins.size * bins.risk) / size
    seen = totals(parent, bins.size * (labels / size)[cell])
    return np.asarray((risk * (1 - risk))[cell] + _UNSEEN / (seen + 3)[parent])


def _needed(cell: Codes, bins: Bins, fewest: int) -> Floats:
    """How many more labels each cell needs to have that many."""
    return np.clip(fewest - totals(cell, bins.taken), 0, totals(cell, bins.free))


def _balanced(
    targets: Targets, care: Floats, labels: int, parent: Codes, cell: Codes, needed: Floats
) -> tuple[Floats, Floats]:
    """The best number of labels for each cell, earlier ones included, and each bin's stake in
    units of a label. Figures with a wider interval count for more, until that settles."""
    bins = targets.bins
    size, taken, free = (totals(cell, each) for each in (bins.size, bins.taken, bins.free))
    total, least, most = taken.sum() + labels, taken + needed, taken + free
    wanted, weight = total * size / size.sum(), care
    even = np.maximum(np.minimum(_PROPORTIONAL * wanted, most) - least, 0)
    least += even * min((total - least.sum()) / max(even.sum(), 1e-9), 1)
    for _ in range(_PASSES if np.count_nonzero(care) > 1 else 3):
        stakes = targets.stakes_of_bins(weight) + 1e-30
        stakes /= stakes.max()
        spread = _spread(bins, cell, wanted, parent)
        worth = np.sqrt(size * totals(cell, bins.size * stakes * spread))
        wanted, factor = neyman_allocation(worth, least, most, total)
        cared = care * targets.variance(noise(bins, cell, wanted, parent))
        better = care * (cared / max(cared.max(), 1e-300)) ** _WORST_FIRST
        weight = weight**0.6 * better**0.4
    return wanted, stakes * factor**2


def _cells(parent: Codes, bins: Bins, stakes: Floats) -> Codes:
    """Cut each parent on risk."""
    step = crossed((parent, bins.level), len(parent))
    size, risk, stake = (totals(step, bins.size * each) for each in (1, bins.risk, stakes))
    own = per_cell(step, parent)
    starts = np.flatnonzero(np.diff(own, prepend=-1))
    parts = [
        optimal_cells(size[a:b], risk[a:b] / size[a:b], stake[a:b], _FEWEST)
        for a, b in zip(starts, [*starts[1:], len(own)], strict=True)
    ]
    return crossed((own, np.concatenate(parts)), len(own))[step]
