"""Items that were taken out of a pool, by position and as an export names them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import AwareDatetime

from judgeops.errors import InputError, quoted
from judgeops.model.spec import Spec
from judgeops.validation import validated

RETIRED_ITEMS = "retired_items"
"""Their table in a set's history."""
_IDS_IN_A_ROW = 1000


@dataclass(frozen=True, slots=True)
class RetiredItems:
    """Items that left together, by the `rule` that a sentence states. The labels on the items
    `set_aside` do not certify while these are out. It is kept once they are `reinstated`, since
    the rounds in between could not draw them."""

    id: str
    time: datetime
    by: str
    rule: str
    reinstated: bool
    positions: NDArray[np.int32]
    set_aside: NDArray[np.int32]


class _Row(Spec):
    id: str
    time: AwareDatetime
    by: str
    rule: str
    reinstated: bool
    items: list[str]
    set_aside: list[str]


def as_history(retired: RetiredItems, item_ids: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Rows of bounded length, which share an id."""
    facts = {name: getattr(retired, name) for name in ("id", "time", "by", "rule", "reinstated")}
    for start in range(0, max(len(retired.positions), len(retired.set_aside)), _IDS_IN_A_ROW):
        items, set_aside = (
            [item_ids[at] for at in positions[start : start + _IDS_IN_A_ROW].tolist()]
            for positions in (retired.positions, retired.set_aside)
        )
        yield _Row(**facts, items=items, set_aside=set_aside).model_dump(mode="json")


def from_history(
    rows: Sequence[Mapping[str, Any]], positions_of: Callable[[list[str]], Mapping[str, int]]
) -> list[RetiredItems]:
    """Oldest first."""
    parts: dict[str, list[RetiredItems]] = {}
    for number, values in enumerate(rows, start=1):
        where = f"history {RETIRED_ITEMS}, row {number}"
        row = validated(_Row, values, where)
        known = positions_of([*row.items, *row.set_aside])
        if unknown := [key for key in (*row.items, *row.set_aside) if key not in known]:
            raise InputError(f"{where}: the set has no item {quoted(unknown[0])}.")
        items, set_aside = (
            np.array([known[key] for key in ids], dtype=np.int32)
            for ids in (row.items, row.set_aside)
        )
        part = RetiredItems(row.id, row.time, row.by, row.rule, row.reinstated, items, set_aside)
        parts.setdefault(row.id, []).append(part)
    whole = (
        replace(
            same[0],
            positions=np.concatenate([part.positions for part in same]),
            set_aside=np.concatenate([part.set_aside for part in same]),
        )
        for same in parts.values()
    )
    return sorted(whole, key=lambda retired: retired.time)
