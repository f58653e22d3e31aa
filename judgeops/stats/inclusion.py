"""Inclusion probabilities and weights of a sample that was drawn within cells.

A cell is a group of items within which the labelled ones are a random sample. Only numbers of
labels enter these functions, never the labels' values. Kish, Survey Sampling (1965), has the terms.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from judgeops.stats.grouping import Codes, Floats, crossed, totals

MIN_LABELS = 7
"""A cell needs this many labels to be estimated by itself. With fewer, the bootstrap often sees
no error in it, and gives it no variance."""
CHANCE_LABELS = 4
"""A group without labels was skipped on purpose if a random sample would have given it this many.
Chance leaves such a group empty 2% of the time."""
_RAKING_ROUNDS = 10
"""Further rounds change no rate by as much as its sampling error."""


def effective_size(weights: ArrayLike) -> float:
    """Kish's effective sample size, (Σ w)² / Σ w². Give one total weight for each family.

    >>> effective_size([1, 1, 2])
    2.666...
    """
    weight = np.asarray(weights, dtype=np.float64)
    return float(weight.sum() ** 2 / (weight @ weight))


def added_probability(taken: Floats, cells: Codes, drawn: Codes) -> Floats:
    """Each item's probability of being drawn in one round, given that of being `taken` earlier.

        Δπ_i = (1 - π_i) n_h / Σ_{j in h} (1 - π_j)

    The round is assumed to draw n_h items at random from those of cell h that are not yet taken.
    The denominator is their expected number. Cell 0 holds the items that it could not draw.

    >>> added_probability(np.array([0.5, 0.5, 0, 0]), np.array([1, 1, 1, 0]), np.array([2]))
    array([0.25, 0.25, 0.5 , 0.  ])
    """
    free = 1 - taken
    # Rounding to single precision makes the sum independent of the order of the items.
    available = totals(cells, free).astype(np.float32).astype(np.float64)
    counts = np.bincount(cells[drawn], minlength=len(available))
    counts[0] = 0
    free *= np.minimum(counts / np.maximum(available, 1e-9), 1)[cells]
    return free


def post_stratified(probability: Floats, cells: Codes, labelled: Codes) -> Floats:
    """The labelled items' probabilities, scaled so that Σ 1 / π_i is each cell's number of items.

    >>> post_stratified(np.array([0.1, 0.1]), np.array([0, 0, 0, 0]), np.array([1, 3]))
    array([0.5, 0.5])
    """
    cell, order = cells[labelled], np.argsort(probability)
    estimated_size = totals(cell[order], 1 / probability[order])
    return np.asarray(probability * estimated_size[cell] / np.bincount(cells)[cell])


def raked_rates(stratum: Codes, verdicts: Sequence[Codes], sizes: Floats, labels: Floats) -> Floats:
    """Sampling rates of labels that have no recorded draw, by raking (Deming and Stephan, 1940).

    Each row is a cell of `sizes` items with `labels` labels, and has a stratum and a verdict of
    each judge. Rates start at the stratum's. They are then multiplied, group by group, until they
    give each group its observed number of labels. The groups are:

    - the items with each judge's each verdict, and those on which the judges do and do not agree,
      if the group has MIN_LABELS labels or would at its strata's rates;
    - the same within each stratum, and each combination of all the verdicts, overall and within a
      stratum. There are more of these, so they need that many labels for each judge.

    Smaller groups keep the rate that the larger ones give them. Matching those too would fit noise,
    and would drop the rare cells that chance left unlabelled, where judges err most.

    >>> verdict, sizes, labels = np.array([0, 1]), np.array([900.0, 100]), np.array([45.0, 50])
    >>> raked_rates(np.array([0, 0]), [verdict], sizes, labels)
    array([0.05, 0.5 ])
    """
    rate: Floats = (totals(stratum, labels) / totals(stratum, sizes))[stratum]
    if not verdicts or np.array_equal(labels, sizes):
        return rate
    rows, margins = len(sizes), []
    factors = [*verdicts, np.ptp(verdicts, axis=0).clip(max=1)]
    coarse = [[factor] for factor in factors]
    fine = [*([stratum, factor] for factor in factors), verdicts, [stratum, *verdicts]]
    for groupings, least in ((coarse, MIN_LABELS), (fine, MIN_LABELS * len(verdicts))):
        for columns in groupings:
            group = crossed(columns, rows)
            observed, expected = totals(group, labels), totals(group, rate * sizes)
            matched = (np.maximum(observed, expected) >= least) & (observed > 0)
            margins.append((group, observed, matched))
    for _ in range(_RAKING_ROUNDS):
        for group, observed, matched in margins:
            fitted = np.maximum(totals(group, rate * sizes), 1e-300)
            rate = rate * np.where(matched, observed / fitted, 1)[group]
    return rate


def collapsed(parent: Codes, sizes: Codes, labels: Codes) -> NDArray[np.intp]:
    """For each cell, the cell that it is collapsed into, so that each has MIN_LABELS if it can.

    A parent's thinner cells become one. If that is still too thin, it joins the smallest other.

    >>> collapsed(np.array([0, 0, 0, 0]), np.array([500, 90, 40, 30]), np.array([20, 9, 2, 1]))
    array([0, 1, 1, 1])
    """
    thin = labels < MIN_LABELS
    pooled_labels = totals(parent, labels * thin)
    order = np.lexsort((sizes, thin, parent))
    smallest = order[np.diff(parent[order], prepend=-1) != 0]
    thin[smallest[pooled_labels[parent[smallest]] < MIN_LABELS]] = True
    return crossed((parent, np.where(thin, len(parent), np.arange(len(parent)))), len(parent))


def cell_weights(cell: Codes, sizes: Codes, probability: Floats) -> Floats:
    """Each label's weight: itself, and its part of its cell's unlabelled items.

        w_i = 1 + (N_h - n_h) o_i / Σ_{j in h} o_j,  where o_i = 1 / π_i - 1

    Cell h has N_h items and n_h labels, whose weights add up to N_h. With equal probabilities π
    the weight is N_h / n_h, and in a fully labelled cell it is 1.

    >>> cell_weights(np.array([0, 0]), np.array([7]), np.array([0.5, 0.2]))
    array([2., 5.])
    """
    unlabelled = sizes - np.bincount(cell, minlength=len(sizes))
    odds = np.maximum(1 / probability - 1, 1e-6)
    return np.asarray(1 + unlabelled[cell] * odds / totals(cell, odds)[cell])
