"""A field's values over a pool, as integer codes."""

import json
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from judgeops import size_limits
from judgeops.errors import shortened
from judgeops.model.identity import digest, fold


@dataclass(frozen=True, slots=True)
class Categories:
    """`names[codes[position]]` is an item's value. Names are sorted, whatever the row order."""

    names: tuple[str, ...]
    codes: NDArray[np.int32]

    @classmethod
    def of(cls, values: Iterable[object]) -> Self:
        spellings = Spellings()
        for value in values:
            spellings.add(value)
        return cls.merged(list(spellings.seen), np.asarray(spellings.codes, dtype=np.int32))

    @classmethod
    def merged(cls, spellings: Sequence[str], codes: NDArray[np.int32]) -> Self:
        """Join spellings that differ only in case or spacing, under the commonest one."""
        counts = np.bincount(codes, minlength=len(spellings)).tolist()
        spellings = [category_name(spelling) for spelling in spellings]
        folded = [fold(spelling) for spelling in spellings]
        names: dict[str, str] = {}
        for index in sorted(range(len(spellings)), key=lambda i: (-counts[i], spellings[i])):
            if counts[index]:
                names.setdefault(folded[index], spellings[index])
        rank = {key: place for place, key in enumerate(sorted(names))}
        recode = np.array([rank.get(key, 0) for key in folded], dtype=np.int32)
        return cls(tuple(names[key] for key in rank), recode[codes])

    def equals(self, *values: str) -> NDArray[np.bool_]:
        """Which items have one of `values`, whatever its case or spacing."""
        wanted = set(map(fold, values))
        matches = np.array([fold(name) in wanted for name in self.names], dtype=np.bool_)
        return matches[self.codes]


class Spellings:
    """Collects a field's values as they are written, one item at a time."""

    def __init__(self, known: Sequence[str] = ()) -> None:
        self.seen = {spelling: code for code, spelling in enumerate(known)}
        self.codes = array("i")

    def add(self, value: object) -> None:
        text = as_text(value)
        if len(text) > size_limits.NAME_LENGTH:
            text = category_name(text)
        self.codes.append(self.seen.setdefault(text, len(self.seen)))


def grouped(codes: NDArray[np.integer], groups: int) -> list[NDArray[np.intp]]:
    """For each code, the indices at which it occurs, in ascending order."""
    narrow = codes.astype(np.min_scalar_type(groups))  # NumPy sorts small integers in linear time
    ends = np.cumsum(np.bincount(codes, minlength=groups))
    return np.split(np.argsort(narrow, kind="stable"), ends[:-1])


def category_name(spelling: str) -> str:
    """A value as reports print it. A long one is cut, and ends in a hash that keeps it distinct."""
    name = " ".join(spelling.split())
    if len(name) <= size_limits.NAME_LENGTH:
        return name
    return f"{shortened(name, 60)} {digest(fold(name))[:8]}"


def as_text(value: object) -> str:
    """A field's value as a category's name, empty for None. 3 and 3.0 are one category."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
