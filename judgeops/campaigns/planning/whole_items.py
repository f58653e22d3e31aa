"""Draw whole items from a plan that was made for single checks, since reading is what costs.

Items are sampled at random within cells, and all of an item's checks share its cell, so each check
has its item's inclusion probability.
"""

from typing import NamedTuple

import numpy as np

from judgeops.stats.allocation import neyman_allocation, round_to_total
from judgeops.stats.grouping import Codes, Floats, Mask, crossed, per_cell, renumbered, totals

_ITEMS_PER_CELL = 6
"""Cells are merged until they average this many. An item's checks tend to err together, so the
checks of fewer say little of a cell's variance."""
_RATE_STEPS = 1
"""An item's sampling rate is within this many doublings of the mean. The plan's rates are for
checks, and more extreme weights would fall on the item's other checks too."""


class ItemCells(NamedTuple):
    """`item` is per check. `cell`, `free` and `example`, one of its checks, are per item. `draws`
    is the number of items to take from each cell."""

    item: Codes
    cell: Codes
    free: Mask
    example: Codes
    draws: Codes


def item_cells(
    first_rows: Codes, rate: Floats, free: Mask, cohort: Codes, stratum: Codes, checks: int
) -> ItemCells:
    """Cells and draws for about `checks` checks. The arrays are per check, and `rate` is the chance
    that the plan gives each. An item's rate is their root mean square, as in Neyman's allocation.
    """
    item = renumbered(first_rows)
    example, left = per_cell(item, np.arange(len(item))), totals(item, free)
    is_free = left > 0
    item_rate = np.sqrt(totals(item, rate**2) / np.bincount(item))
    doublings = np.log2(np.maximum(item_rate / item_rate[is_free].mean(), 1e-9))
    step = np.rint(np.clip(doublings, -_RATE_STEPS, _RATE_STEPS)).astype(np.intp) + _RATE_STEPS
    wanted = np.maximum(item_rate, item_rate[is_free].mean() / 2**_RATE_STEPS) * is_free
    items = int(np.clip(round(checks / np.average(left, weights=wanted)), 1, is_free.sum()))
    if checks >= left.sum():
        items = int(is_free.sum())

    cohort, stratum = cohort[example], stratum[example]
    for keys in ([cohort, stratum, step], [cohort, stratum], [cohort, step], [cohort], []):
        cell = crossed(keys, len(example))
        room = totals(cell, is_free)
        if np.count_nonzero(room) * _ITEMS_PER_CELL <= items:
            break
    quotas, _ = neyman_allocation(
        totals(cell, wanted), np.minimum(room, min(items, 2)), room, items
    )
    draws = round_to_total(quotas, room.astype(np.intp), items)
    return ItemCells(item, cell, is_free, example, draws)


def checks_in_turn(item: Codes, drawn_items: Codes, free: Mask) -> Codes:
    """The free checks of the drawn items, item by item in the order of the draw."""
    turn = np.full(int(item.max()) + 1, -1)
    turn[drawn_items] = np.arange(len(drawn_items))
    checks = np.flatnonzero(free & (turn[item] >= 0))
    return checks[np.argsort(turn[item[checks]], kind="stable")]
