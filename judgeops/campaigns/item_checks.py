"""An item's checks as the questions of one piece of work.

Raters are given whole items. So the queue, its leases and a campaign's counts know an item by the
position of its first check, and each check by a key that takes the place of a criterion's name.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from judgeops.campaigns.item_labels import CriterionLabels, ItemLabels
from judgeops.model.pool import Pool

_KEY = re.compile(r"check #(\d+)")


def check_key(first: int, position: int) -> str:
    return f"check #{position - first}"


def position_of(first: int, key: str) -> int:
    """The position that a question of the item at `first` is about."""
    offset = _KEY.fullmatch(key)
    return first + int(offset[1]) if offset else first


def by_item(pool: Pool, positions: Iterable[int]) -> dict[int, dict[str, int]]:
    """For each item of a checklist, the keys and positions of its checks among `positions`."""
    rows = np.fromiter(positions, dtype=np.intp)
    items: dict[int, dict[str, int]] = defaultdict(dict)
    for first, position in zip(pool.first_rows(rows).tolist(), rows.tolist(), strict=True):
        items[first][check_key(first, position)] = position
    return dict(items)


def labels_by_key(first: int, keys: Iterable[str], labels: Mapping[int, ItemLabels]) -> ItemLabels:
    """`labels` are by position, and a checklist's set has one criterion."""
    item: ItemLabels = defaultdict(CriterionLabels)
    for key in keys:
        item[key] = next(iter(labels[position_of(first, key)].values()), CriterionLabels())
    return item


def as_items(
    pool: Pool, wanted: Mapping[int, dict[str, int]], labels: Mapping[int, ItemLabels]
) -> dict[int, tuple[dict[str, int], ItemLabels]]:
    """By item, the raters that each of its questions wants, and their labels."""
    if not pool.definition.has_checklists:
        return {position: (raters, labels[position]) for position, raters in wanted.items()}
    return {
        first: (
            {key: max(wanted[position].values()) for key, position in checks.items()},
            labels_by_key(first, checks, labels),
        )
        for first, checks in by_item(pool, wanted).items()
    }
