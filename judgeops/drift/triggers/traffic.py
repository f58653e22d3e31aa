"""Recent outputs and the reference that they are compared with."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from judgeops.model.categories import Categories, as_text
from judgeops.model.identity import family_hash, fold
from judgeops.model.pool import Pool
from judgeops.model.records import Item, field_value


@dataclass(frozen=True)
class TrafficSample:
    """Items by index: their code in each stratum field, their family, and a way to read them."""

    codes: Mapping[str, NDArray[np.int32]]
    family: NDArray[np.uint64]
    read: Callable[[NDArray[np.intp]], Iterable[Item]]

    @classmethod
    def between(cls, pool: Pool, fields: Sequence[str], start: int, stop: int) -> Self:
        codes = {field: pool.field(field).codes[start:stop] for field in fields}
        return cls(codes, pool.family[start:stop], lambda indexes: pool.items(indexes + start))

    def __len__(self) -> int:
        return len(self.family)


@dataclass(frozen=True)
class Traffic:
    """`names[field][code]` is a stratum, and the pool's own strata keep their codes.

    The `reference` is what the calibration describes. Its `accepted` part was a change that an
    incident has settled, so outputs like those are not drift, however small that part is.
    """

    names: Mapping[str, Sequence[str]]
    reference: TrafficSample
    accepted: TrafficSample | None
    recent: TrafficSample

    @classmethod
    def in_pool(
        cls, pool: Pool, reference_items: int, accepted_from: int | None, recent_from: int
    ) -> Self:
        names = {field: pool.field(field).names for field in pool.definition.strata}
        recent = TrafficSample.between(pool, list(names), recent_from, pool.size)
        return cls(names, *_references(pool, list(names), reference_items, accepted_from), recent)

    @classmethod
    def of_outputs(
        cls, pool: Pool, reference_items: int, accepted_from: int | None, items: Sequence[Item]
    ) -> Self:
        """Fields that no output has are left out. Trials of one task count as a family."""
        names: dict[str, list[str]] = {}
        codes: dict[str, NDArray[np.int32]] = {}
        for field in pool.definition.strata:
            values = [field_value(item.fields, field) for item in items]
            if any(value is not None for value in values):
                names[field], codes[field] = _aligned(pool.field(field), Categories.of(values))
        family = [
            family_hash(item.id, item.family or as_text(field_value(item.fields, "task")))
            for item in items
        ]
        recent = TrafficSample(
            codes, np.array(family, dtype=np.uint64), lambda at: (items[i] for i in at)
        )
        return cls(names, *_references(pool, list(names), reference_items, accepted_from), recent)


def _references(
    pool: Pool, fields: Sequence[str], stop: int, accepted_from: int | None
) -> tuple[TrafficSample, TrafficSample | None]:
    reference = TrafficSample.between(pool, fields, 0, stop)
    if accepted_from is None:
        return reference, None
    return reference, TrafficSample.between(pool, fields, accepted_from, stop)


def _aligned(known: Categories, new: Categories) -> tuple[list[str], NDArray[np.int32]]:
    names = {fold(name): name for name in known.names}
    names |= {fold(name): name for name in new.names if fold(name) not in names}
    code = {key: place for place, key in enumerate(names)}
    recode = np.array([code[fold(name)] for name in new.names], dtype=np.int32)
    return list(names.values()), recode[new.codes]
