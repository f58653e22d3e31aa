"""Cut the bins into cells, and share a round's labels among them."""

from dataclasses import dataclass

import numpy as np

from judgeops.campaigns.planning.targets import Bins, Targets
from judgeops.stats.allocation import cut, spread_labels, whole_numbers
from judgeops.stats.cells import Codes, Floats, crossed, per_cell

_WORST_FIRST = 2.0
"""The sum of variances is minimised at 0, and only the largest at infinity."""
_UNSEEN_RISK = 0.015
"""Added to every risk's variance, so that no cell is starved for looking pure."""
_PROPORTIONAL = 0.08
"""The share of labels that is spread evenly, whatever the model says."""
_FEWEST = 4
_PASSES = 12


@dataclass(frozen=True, slots=True)
class Layout:
    """Each bin's cell, and the number of items to draw from each cell."""

    cell: Codes
    draws: Codes


def lay_out(targets: Targets, care: Floats, labels: int, *, by_stratum: bool) -> Layout:
    """The finest cells that leave none without a label."""
    bins = targets.bins
    stakes = _balanced(targets, care, np.arange(len(bins.size)), labels, np.zeros(1))[1]
    ladder = [[bins.stratum, bins.column], [bins.stratum]] if by_stratum else []
    for columns in [*ladder, [bins.column], []]:
        parent = crossed(columns, len(bins.size))
        if _needed(parent, bins, 1).sum() <= labels:
            break
    cell = _cells(parent, bins, stakes)
    if _needed(cell, bins, 1).sum() > labels:
        cell = parent
    needs = (_needed(cell, bins, fewest) for fewest in (3, 2))
    needed = next((n for n in needs if n.sum() <= 0.7 * labels), _needed(cell, bins, 1))
    wanted = _balanced(targets, care, cell, labels, needed)[0]
    taken = np.bincount(cell, bins.taken)
    left = np.bincount(cell, bins.free).astype(np.intp)
    return Layout(cell, whole_numbers(wanted - taken, left, labels))


def noise(bins: Bins, cell: Codes, labels: Floats) -> Floats:
    """Per bin, the variance of its estimated number of errors if the cells have these labels."""
    size = np.bincount(cell, bins.size)
    risk = np.bincount(cell, bins.size * bins.risk) / size
    unseen = np.maximum(size / np.maximum(labels, 0.05) - 1, 0)
    return np.asarray(bins.size * ((risk * (1 - risk) + _UNSEEN_RISK) * unseen)[cell])


def _needed(cell: Codes, bins: Bins, fewest: int) -> Floats:
    """How many more labels each cell needs to have that many."""
    return np.clip(fewest - np.bincount(cell, bins.taken), 0, np.bincount(cell, bins.free))


def _balanced(
    targets: Targets, care: Floats, cell: Codes, labels: int, needed: Floats
) -> tuple[Floats, Floats]:
    """The best number of labels for each cell, earlier ones included, and each bin's stake in
    units of a label. Figures with a wider interval count for more, until that settles."""
    bins = targets.bins
    size, taken = np.bincount(cell, bins.size), np.bincount(cell, bins.taken)
    risk = np.bincount(cell, bins.size * bins.risk) / size
    total = taken.sum() + labels
    weight = care
    for _ in range(_PASSES):
        stakes = targets.stakes_of_bins(weight) + 1e-30
        stakes *= 1 / stakes.max()
        worth = np.sqrt(
            size * np.bincount(cell, bins.size * stakes) * (risk * (1 - risk) + _UNSEEN_RISK)
        )
        most = taken + np.bincount(cell, bins.free)
        even = np.minimum(_PROPORTIONAL * total * size / size.sum(), most)
        least = taken + needed
        least += np.maximum(even - least, 0) * min(
            (total - least.sum()) / max(np.maximum(even - least, 0).sum(), 1e-9), 1
        )
        wanted, factor = spread_labels(worth, least, most, total)
        if np.count_nonzero(care) == 1:
            break
        cared = care * targets.variance(noise(bins, cell, wanted))
        better = care * (cared / max(cared.max(), 1e-300)) ** _WORST_FIRST
        weight = weight**0.6 * better**0.4
    return wanted, stakes * factor**2


def _cells(parent: Codes, bins: Bins, stakes: Floats) -> Codes:
    """Cut each parent on risk."""
    step = crossed((parent, bins.level), len(parent))
    size, risk, stake = (np.bincount(step, bins.size * each) for each in (1, bins.risk, stakes))
    own = per_cell(step, parent)
    starts = np.flatnonzero(np.diff(own, prepend=-1))
    parts = [
        cut(size[a:b], risk[a:b] / size[a:b], stake[a:b], _FEWEST)
        for a, b in zip(starts, [*starts[1:], len(own)], strict=True)
    ]
    return crossed((own, np.concatenate(parts)), len(own))[step]
