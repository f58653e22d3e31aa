"""Where labels narrow intervals most: Neyman's allocation, and the cuts between cells."""

import numpy as np
from numpy.typing import NDArray

from judgeops.stats.weights import Codes, Floats

_CELL_COST = 2.0
"""The labels that one more cell wastes on its own uncertainty."""


def spread_labels(worth: Floats, least: Floats, most: Floats, total: float) -> tuple[Floats, float]:
    """Numbers in proportion to `worth`, within their bounds, that add up to `total`; and the
    factor of that proportion."""
    worth = np.maximum(worth, 1e-12 * max(float(worth.max()), 1e-100))
    # The sum is piecewise linear in the factor, with a bend wherever a bound starts or stops.
    bends = np.concatenate([least / worth, most / worth])
    order = np.argsort(bends, kind="stable")
    slopes = np.maximum(np.cumsum(np.concatenate([worth, -worth])[order])[:-1], 0)
    sums = least.sum() + np.append(0, np.cumsum(slopes * np.diff(bends[order])))
    factor = float(np.interp(total, sums, bends[order]))
    return np.clip(factor * worth, least, most), factor


def whole_numbers(wanted: Floats, most: Codes, total: int) -> NDArray[np.intp]:
    """Round so that the sum is `total`, the largest remainders first."""
    counts = np.minimum(np.floor(wanted + 1e-9), most).astype(np.intp)
    while short := total - int(counts.sum()):
        able = np.flatnonzero(counts < most if short > 0 else counts > 0)
        step = np.sign(short)
        counts[able[np.argsort(step * (counts - wanted)[able], kind="stable")[: abs(short)]]] += (
            step
        )
    return np.asarray(counts)


def cut(sizes: Floats, risks: Floats, stakes: Floats, fewest: float) -> NDArray[np.intp]:
    """Join neighbouring bins into the cells that cost least, in variance plus labels.

    A bin holds `sizes` items of one risk. A cell with n labels has a variance of its size, times
    its summed `stakes`, times its risk's variance, over n; the stakes are scaled so that a label
    costs 1. Every cell gets at least `fewest` labels.
    """

    def spans(values: Floats) -> Floats:
        running = np.append(0, np.cumsum(values))
        return np.asarray(np.maximum(running[None, :] - running[:, None], 1e-12))

    size = spans(sizes)
    risk = np.minimum(spans(sizes * risks) / size, 1)
    variance = size * spans(stakes) * risk * (1 - risk)
    labels = np.clip(np.sqrt(variance), np.minimum(fewest, size), size)
    cost = variance / labels + labels + _CELL_COST

    best, start = np.zeros(len(size)), np.zeros(len(size), dtype=np.intp)
    for stop in range(1, len(size)):
        totals = best[:stop] + cost[:stop, stop]
        start[stop] = totals.argmin()
        best[stop] = totals[start[stop]]
    begins, stop = np.zeros(len(sizes), dtype=np.intp), len(sizes)
    while stop := int(start[stop]):
        begins[stop] = 1
    return np.cumsum(begins)


def systematic(rng: np.random.Generator, sizes: Codes, counts: Codes) -> NDArray[np.intp]:
    """Evenly spaced places in consecutive cells of these sizes, each from a random start. Every
    item of a cell is as likely as any other."""
    cell = np.repeat(np.arange(len(sizes)), counts)
    rank = np.arange(len(cell)) - (np.cumsum(counts) - counts)[cell]
    start = rng.integers(np.maximum(sizes, 1))
    return np.asarray(
        (np.cumsum(sizes) - sizes)[cell] + (start[cell] + rank * sizes[cell]) // counts[cell]
    )
