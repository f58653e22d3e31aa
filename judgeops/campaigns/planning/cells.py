"""Join bins into cells, and allocate a round's labels to them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from judgeops.campaigns.planning.variance import Bins, VarianceModel
from judgeops.stats.allocation import neyman_allocation, optimal_cells, round_to_total
from judgeops.stats.grouping import Codes, Floats, crossed, per_cell, totals

_PROPORTIONAL = 0.08
"""A cell gets at least this part of its proportional share, in case the risk model is wrong."""
_LABELS_PER_CELL = 4
"""Cells are cut for at least this many labels, since fewer say little of a cell's variance."""
_MOST_RESERVED = 0.7
"""Minimums of 2 or 3 labels a cell may take this part of a round. The rest follows the risks."""
_POWER, _STEP, _PASSES = 3.0, 0.4, 12
"""A figure is reweighted by this power of its variance: 0 would minimise the sum of the variances,
and infinity the largest. Each pass takes only a partial step, since full ones overshoot."""


class Budget(NamedTuple):
    """The fewest and most labels of each cell, and their total, earlier ones included."""

    low: Floats
    high: Floats
    total: float

    def neyman(self, spread: Floats) -> tuple[Floats, float]:
        return neyman_allocation(spread, self.low, self.high, self.total)


Optimiser = Callable[[Codes, Codes, Budget], tuple[Floats, Floats]]
"""From the bins' parents and cells: each cell's labels, and the cost in labels of a bin's variance.
"""


def allocate(
    model: VarianceModel, priority: Floats, labels: int, by_stratum: bool
) -> tuple[Codes, Codes]:
    """For the largest of the figures' variances, each multiplied by its priority."""
    return allocate_by(partial(_optimise, model, priority), model.bins, labels, by_stratum)


def allocate_by(
    optimise: Optimiser,
    bins: Bins,
    labels: int,
    by_stratum: bool,
    labels_per_cell: int = _LABELS_PER_CELL,
    cut: Callable[[Bins, Codes, Floats], Codes] | None = None,
) -> tuple[Codes, Codes]:
    """Each bin's cell, and the items to draw from each: the finest cells that all get a label.
    Parents are cut on the risk of an error, unless another `cut` reads the optimiser's costs."""
    count = len(bins.size)
    partitions = [[bins.verdict], [bins.column], []]
    if by_stratum:
        partitions = [*([bins.stratum, *columns] for columns in partitions), *partitions]
    # Labels say nothing of another cohort's items, so cohorts share a cell only as a last resort.
    parents = [crossed([bins.cohort, *columns], count) for columns in partitions]
    parents.append(crossed([], count))
    parent = next(codes for codes in parents if _shortfall(bins, codes, 1).sum() <= labels)
    single = np.arange(count)
    _, costs = optimise(parents[1], single, _budget(bins, single, labels, np.zeros(1)))
    cell = (cut or partial(_cut_on_risk, labels_per_cell=labels_per_cell))(bins, parent, costs)
    if _shortfall(bins, cell, 1).sum() > labels:
        cell = parent
    for fewest in (3, 2, 1):
        minimum = _shortfall(bins, cell, fewest)
        if minimum.sum() <= _MOST_RESERVED * labels:
            break
    quotas, _ = optimise(parents[1], cell, _budget(bins, cell, labels, minimum))
    free = totals(cell, bins.free).astype(np.intp)
    return cell, round_to_total(quotas - totals(cell, bins.taken), free, labels)


def _shortfall(bins: Bins, cell: Codes, fewest: int) -> Floats:
    """How many more labels each cell needs to have that many."""
    return np.clip(fewest - totals(cell, bins.taken), 0, totals(cell, bins.free))


def _budget(bins: Bins, cell: Codes, labels: int, minimum: Floats) -> Budget:
    size, taken, free = (totals(cell, counts) for counts in (bins.size, bins.taken, bins.free))
    total, low, high = taken.sum() + labels, taken + minimum, taken + free
    extra = np.maximum(np.minimum(_PROPORTIONAL * (total * size / size.sum()), high) - low, 0)
    low += extra * min((total - low.sum()) / max(extra.sum(), 1e-9), 1)
    return Budget(low, high, total)


def _optimise(
    model: VarianceModel, priority: Floats, parent: Codes, cell: Codes, budget: Budget
) -> tuple[Floats, Floats]:
    """Neyman's allocation, repeated with more weight on the figures that come out widest."""
    bins, size = model.bins, totals(cell, model.bins.size)
    quotas, weight = budget.total * size / size.sum(), priority
    # A single figure needs passes only because a label's variance depends on the quotas.
    for _ in range(_PASSES if np.count_nonzero(priority) > 1 else 3):
        by_group = (model.sensitivity * weight[:, :, None]).sum(axis=0)
        costs = by_group[bins.groups, bins.column].sum(axis=0) + 1e-30
        costs /= costs.max()
        variance = totals(cell, bins.size * costs * bins.label_variance(cell, quotas, parent))
        quotas, factor = budget.neyman(np.sqrt(size * variance))
        loss = priority * model.variance(cell, quotas, parent)
        target = priority * (loss / max(loss.max(), 1e-300)) ** _POWER
        weight = weight ** (1 - _STEP) * target**_STEP
    return quotas, costs * factor**2


def _cut_on_risk(bins: Bins, parent: Codes, costs: Floats, labels_per_cell: int) -> Codes:
    level = crossed((parent, bins.level), len(parent))
    size, errors, cost = (totals(level, bins.size * values) for values in (1, bins.risk, costs))
    level_parent = per_cell(level, parent)
    starts = np.flatnonzero(np.diff(level_parent, prepend=-1))
    parts = [
        optimal_cells(size[a:b], errors[a:b] / size[a:b], cost[a:b], labels_per_cell)
        for a, b in zip(starts, [*starts[1:], len(size)], strict=True)
    ]
    return crossed((level_parent, np.concatenate(parts)), len(size))[level]
