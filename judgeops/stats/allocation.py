"""Design a stratified sample: cut cells, allocate labels to them, and draw (Cochran, 1977)."""

import numpy as np
from numpy.typing import NDArray

from judgeops.stats.grouping import Codes, Floats

_CELL_COST = 2.0
"""The labels that a further cell must save, since its own error rate has to be estimated."""


def neyman_allocation(a: Floats, low: Floats, high: Floats, total: float) -> tuple[Floats, float]:
    """Neyman's allocation with bounds: the n that minimise Σ a² / n for Σ n = total, and their c.

    They are n = clip(c a, low, high), where a is a cell's size times its standard deviation.

    >>> neyman_allocation(np.array([1.0, 3, 6]), np.zeros(3), np.full(3, 40), 80)[0]
    array([10., 30., 40.])
    """
    a = np.maximum(a, 1e-12 * max(float(a.max()), 1e-100))
    # Σ n is piecewise linear in c, with a knot wherever a cell reaches one of its bounds.
    knots = np.concatenate([low / a, high / a])
    order = np.argsort(knots, kind="stable")
    slopes = np.maximum(np.cumsum(np.concatenate([a, -a])[order])[:-1], 0)
    sums = low.sum() + np.append(0, np.cumsum(slopes * np.diff(knots[order])))
    c = float(np.interp(total, sums, knots[order]))
    return np.clip(c * a, low, high), c


def round_to_total(quotas: Floats, high: Codes, total: int) -> NDArray[np.intp]:
    """The largest remainder method: whole numbers up to `high`, which must have room for `total`.

    >>> round_to_total(np.array([1.2, 2.5, 3.3]), np.full(3, 9), 7)
    array([1, 3, 3])
    """
    counts: NDArray[np.intp] = np.minimum(np.floor(quotas + 1e-9), high).astype(np.intp)
    while missing := total - int(counts.sum()):
        step = np.sign(missing)
        movable = np.flatnonzero(counts < high if missing > 0 else counts > 0)
        order = np.argsort(step * (counts - quotas)[movable], kind="stable")
        counts[movable[order[: abs(missing)]]] += step
    return counts


def optimal_cells(sizes: Floats, risks: Floats, costs: Floats, fewest: float) -> NDArray[np.intp]:
    """Each bin's cell, in the cheapest partition of sorted bins (Fisher's dynamic programme, 1958).

    A cell of N items with mean risk p costs V / n + n + `_CELL_COST`, where V = N p (1 - p) Σ costs
    and n = √V, within `fewest` and N. So `costs` convert variance into labels.

    >>> optimal_cells(np.full(3, 500), np.array([0.01, 0.02, 0.5]), np.full(3, 5), fewest=4)
    array([0, 0, 1])
    """

    def range_sums(values: Floats) -> Floats:
        running = np.append(0, np.cumsum(values))
        return np.asarray(np.maximum(running[None, :] - running[:, None], 1e-12))

    size = range_sums(sizes)
    risk = np.minimum(range_sums(sizes * risks) / size, 1)
    variance = size * range_sums(costs) * risk * (1 - risk)
    labels = np.clip(np.sqrt(variance), np.minimum(fewest, size), size)
    cost = variance / labels + labels + _CELL_COST

    best, start = np.zeros(len(size)), np.zeros(len(size), dtype=np.intp)
    for stop in range(1, len(size)):
        candidates = best[:stop] + cost[:stop, stop]
        start[stop] = candidates.argmin()
        best[stop] = candidates[start[stop]]
    begins_cell, stop = np.zeros(len(sizes), dtype=np.intp), len(sizes)
    while stop := int(start[stop]):
        begins_cell[stop] = 1
    return np.cumsum(begins_cell)


def systematic_sample(rng: np.random.Generator, sizes: Codes, counts: Codes) -> NDArray[np.intp]:
    """Systematic sampling of n of the N items of each consecutive cell, each with chance n / N.

    It takes the places ⌊(r + k N) / n⌋ for k < n, where r is a random whole number under N.

    >>> systematic_sample(np.random.default_rng(0), np.array([2, 9]), np.array([2, 3]))
    array([0, 1, 3, 6, 9])
    """
    cell = np.repeat(np.arange(len(sizes)), counts)
    k = np.arange(len(cell)) - (np.cumsum(counts) - counts)[cell]
    r, first = rng.integers(np.maximum(sizes, 1)), np.cumsum(sizes) - sizes
    return np.asarray(first[cell] + (r[cell] + k * sizes[cell]) // counts[cell])
