"""Divide records into batches that stay small in memory, however long their texts are."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from judgeops import size_limits
from judgeops.model.records import Item, Verdict

BATCH_BYTES = 8 * size_limits.MIB
BATCH_ROWS = 2000

Element = TypeVar("Element")


def batches(
    elements: Iterable[Element], size_of: Callable[[Element], int], rows: int = BATCH_ROWS
) -> Iterator[list[Element]]:
    """A batch ends with its `rows`-th element, or with the one that takes it to BATCH_BYTES."""
    batch: list[Element] = []
    size = 0
    for element in elements:
        batch.append(element)
        size += size_of(element)
        if len(batch) == rows or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def item_size(item: Item) -> int:
    """About how many bytes its texts and fields take."""
    parts = (item.input, item.output, item.output_b, item.reference, *item.fields.values())
    return sum(map(len, map(str, parts)))


def verdict_size(verdict: Verdict) -> int:
    return len(verdict.rationale) + len(str(verdict.details or ""))
