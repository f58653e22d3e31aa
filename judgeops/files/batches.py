"""Which import brought each item, as `batches.jsonl`, and back."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated

from pydantic import Field

from judgeops.files.datafile import DataFile
from judgeops.model.definition import Spec
from judgeops.model.records import Arrival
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
    numbers = {batch: n for n, batch in enumerate(sorted({each.batch for each in item_ids}))}
    for (batch, own_split), ids in sorted(item_ids.items()):
        for start in range(0, len(ids), _IDS_PER_LINE):
            part = ids[start : start + _IDS_PER_LINE]
            yield {"batch": numbers[batch], "own_split": own_split, "items": part}


def read_batches(path: Path) -> dict[str, Arrival]:
    listed: dict[str, Arrival] = {}
    for number, values in DataFile(path).objects():
        line = validated(_Line, values, f"{path}, row {number}")
        listed |= dict.fromkeys(line.items, Arrival(line.batch, line.own_split))
    return listed
