"""Which items are related, which split each falls in, and which import brought it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from judgeops.model.checks import item_id_of
from judgeops.model.definition import SetDefinition
from judgeops.model.erased import remains_of
from judgeops.model.identity import family_hash, input_hash
from judgeops.model.records import Arrival, Contents, Item

Keys = NDArray[np.uint64]
Integers = NDArray[np.int64]

NO_INPUT = 0
"""The input key of an item whose input is empty, or whose family is named."""


@dataclass(frozen=True, slots=True)
class Lineage:
    """What is recorded of each item when it joins a set. Families and splits follow from it.

    `named_key` is the hash of the item's named family, or else of its id, and `input_key` that
    of its input. `batch` and `own_split` are its `Arrival`.
    """

    named_key: Keys
    input_key: Keys
    batch: NDArray[np.int32]
    own_split: NDArray[np.bool_]

    @classmethod
    def of(cls, keys: Sequence[int], arrivals: Sequence[Arrival]) -> Self:
        """`keys` has each item's `named_key` and then its `input_key`."""
        named, by_input = np.array(keys, dtype=np.uint64).reshape(-1, 2).T.copy()
        batch = np.array([arrival.batch for arrival in arrivals], dtype=np.int32)
        own_split = np.array([arrival.own_split for arrival in arrivals], dtype=np.bool_)
        return cls(named, by_input, batch, own_split)

    def keys(self, *, by_input: bool) -> tuple[Keys, Keys]:
        """Each item's family, and the key that decides its split.

        Items with the same input are a family, unless every item has that input. An item's split
        never changes, so a family takes the split of its earliest members.
        """
        related = _repeated(self.input_key)
        if not len(related):
            return self.named_key, self.named_key
        family = self.named_key.copy()
        if by_input and (self.input_key != self.input_key[0]).any():
            family[related] = self.input_key[related]
        return family, self._split_keys(related)

    def _split_keys(self, related: NDArray[np.intp]) -> Keys:
        # The low bits order a batch's items, since the high bits decide the split.
        low_bits = self.named_key[related].astype(np.uint32)
        members = related[np.lexsort((low_bits, self.batch[related], self.input_key[related]))]
        inputs = self.input_key[members]
        starts = np.flatnonzero(np.append(True, inputs[1:] != inputs[:-1]))
        first, second = members[starts], members[starts + 1]

        alone = self.own_split | (self.batch < self._first_varied_batch())
        # Relatives from one import take the split of their input, which no later row can change.
        together = (self.batch[first] == self.batch[second]) & ~alone[first]
        shared = np.where(together, self.input_key[first], self.named_key[first])
        split_key = self.named_key.copy()
        split_key[members] = np.repeat(shared, np.diff(starts, append=len(members)))
        return np.where(alone, self.named_key, split_key)

    def _first_varied_batch(self) -> int:
        """Until this batch, every item of the set had the same input."""
        earliest = self.input_key[self.batch.argmin()]
        return int(self.batch[self.input_key != earliest].min(initial=self.batch.max() + 1))


def arrivals_in(definition: SetDefinition, contents: Contents) -> Callable[[str], Arrival]:
    """The arrival of an item, by its id. An exported item keeps its own. The rest are a new batch,
    and take their relatives' split only if the set makes families by input."""
    known, own_split = contents.arrivals, not definition.family_by_input
    new = Arrival(max((arrival.batch for arrival in known.values()), default=-1) + 1, own_split)
    return lambda item_id: known.get(item_id, new)


def first_format_batches(size: int, positions: Integers, times: Integers) -> NDArray[np.bool_]:
    """The items with which an import began, in a set of format 0001, which did not record that.

    `times` has the time of the first verdict on each of `positions`, which are in order. An import
    began wherever all earlier items got their first verdict before any later one did.
    """
    latest_before = np.maximum.accumulate(times)[:-1]
    earliest_after = np.minimum.accumulate(times[::-1])[::-1][1:]
    begins = np.zeros(size, dtype=np.bool_)
    begins[positions[1:][latest_before < earliest_after]] = True
    return begins


def named_key(item: Item) -> int:
    remains = remains_of(item)
    return remains.named_key if remains else family_hash(item_id_of(item), item.family)


def input_key(item: Item) -> int:
    if remains := remains_of(item):
        return remains.input_key
    return NO_INPUT if item.family else input_hash(item.input) or NO_INPUT


def _repeated(keys: Keys) -> NDArray[np.intp]:
    """The positions of the keys that occur more than once."""
    ordered = np.sort(keys[keys != NO_INPUT])
    return np.flatnonzero(np.isin(keys, ordered[1:][ordered[1:] == ordered[:-1]]))
