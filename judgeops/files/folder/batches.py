"""Which import brought each item, as `batches.jsonl`, and back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from judgeops.files.table.datafile import DataFile
from judgeops.model.definition import Spec
from judgeops.model.lineage import first_format_batches
from judgeops.model.records import Arrival, Item, Verdict
from judgeops.validation import validated

_IDS_PER_LINE = 2000


class _Line(Spec):
    batch: Annotated[int, Field(ge=0, lt=2**30)]
    own_split: bool = False
    items: list[str]


def batch_lines(arrivals: Mapping[str, Arrival]) -> Iterator[dict[str, object]]:
    """Batches are numbered from 0, so that a copy of a set exports the same lines."""
    item_ids: dict[Arrival, list[str]] = defaultdict(list)
    for item_id, arrival in arrivals.items():
        item_ids[arrival].append(item_id)
    numbers = {batch: n for n, batch in enumerate(sorted({batch for batch, _ in item_ids}))}
    for (batch, own_split), ids in sorted(item_ids.items()):
        for start in range(0, len(ids), _IDS_PER_LINE):
            part = ids[start : start + _IDS_PER_LINE]
            yield {"batch": numbers[batch], "own_split": own_split, "items": part}


def read_batches(path: Path) -> dict[str, Arrival]:
    arrivals: dict[str, Arrival] = {}
    for number, values in DataFile(path).objects():
        line = validated(_Line, values, f"{path}, row {number}")
        arrivals |= dict.fromkeys(line.items, Arrival(line.batch, line.own_split))
    return arrivals


def first_format_arrivals(items: Iterable[Item], verdicts: Iterable[Verdict]) -> dict[str, Arrival]:
    """For an export of format 0001, which has no such file and split every item on its own."""
    item_ids = [item.id for item in items]
    first_time: dict[str, int] = {}
    for verdict in verdicts:
        if verdict.time:
            time = round(verdict.time.timestamp() * 1e6)
            first_time[verdict.item_id] = min(time, first_time.get(verdict.item_id, time))
    graded = [(at, first_time[key]) for at, key in enumerate(item_ids) if key in first_time]
    positions, times = np.array(graded, dtype=np.int64).reshape(-1, 2).T
    batches = np.cumsum(first_format_batches(len(item_ids), positions, times)).tolist()
    return {key: Arrival(batch, True) for key, batch in zip(item_ids, batches, strict=True)}
