"""One judge version's verdicts over a pool, as arrays."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from judgeops.model.scales import MISSING as MISSING
from judgeops.model.scales import NOT_APPLICABLE, Order, Scale
from judgeops.model.scales import UNRESOLVED as UNRESOLVED

REFERRED = 127
"""In `Verdicts.routed`, the code of an item that goes to people. It is beyond every scale."""

ORDER_CODES: dict[Order | None, int] = {None: 0, "ab": 1, "ba": 2}


def value_codes(scale: Scale) -> dict[str | None, int]:
    """The code under which the arrays of labels and verdicts hold each answer."""
    unresolved = dict.fromkeys([None, NOT_APPLICABLE] if scale.per_item else [None], UNRESOLVED)
    return unresolved | {value: code for code, value in enumerate(scale.values)}


@dataclass(frozen=True, slots=True)
class VerdictRows:
    """Parallel arrays, oldest verdict first. `value` indexes the scale, or is UNRESOLVED.

    `order` holds ORDER_CODES, and `score` is NaN where the judge gave none.
    """

    position: NDArray[np.int32]
    value: NDArray[np.int8]
    order: NDArray[np.int8]
    repeat: NDArray[np.int16]
    score: NDArray[np.float64]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = (column.name for column in fields(cls))
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    def __len__(self) -> int:
        return len(self.position)

    def take(self, index: NDArray[np.intp] | NDArray[np.bool_] | slice) -> Self:
        return type(self)(*(getattr(self, column.name)[index] for column in fields(self)))

    def keys(self) -> NDArray[np.int64]:
        """Equal for two rows when the later supersedes the earlier."""
        return (
            (self.position.astype(np.int64) << 20)
            | (self.repeat.astype(np.int64) << 2)
            | self.order
        )

    def current(self) -> Self:
        """The rows that nothing supersedes, sorted by item, repeat and order."""
        keys = self.keys()
        if np.all(keys[1:] > keys[:-1]):
            return self
        order = np.argsort(keys, kind="stable")
        return self.take(order[np.append(keys[order][1:] != keys[order][:-1], True)])

    def starts(self) -> NDArray[np.bool_]:
        """Of `current` rows, each item's first."""
        return np.asarray(np.diff(self.position, prepend=-1) != 0)

    def in_first_repeat(self) -> NDArray[np.bool_]:
        """Of `current` rows, those that decide their item's verdict."""
        starts = self.starts()
        return np.asarray(self.repeat == self.repeat[starts][np.cumsum(starts) - 1])


class VerdictRowsBuilder:
    """Collects verdicts one at a time, in a few bytes each."""

    def __init__(self) -> None:
        self._position, self._value, self._order = array("i"), array("b"), array("b")
        self._repeat, self._score = array("h"), array("d")

    def add(
        self, position: int, value: int, order: Order | None, repeat: int, score: float | None
    ) -> None:
        self._position.append(position)
        self._value.append(value)
        self._order.append(ORDER_CODES[order])
        self._repeat.append(repeat)
        self._score.append(np.nan if score is None else score)

    def rows(self) -> VerdictRows:
        columns = self._position, self._value, self._order, self._repeat, self._score
        return VerdictRows(*map(np.array, columns))


@dataclass(frozen=True, slots=True)
class Verdicts:
    """`values[position]` is the verdict that calibration uses: an index into the scale,
    UNRESOLVED or MISSING. `rows` has every current verdict, with all repeats and orders.

    `numbers[position]` is the judge's number on an ordered scale, and its score on any other. It
    is NaN where there is none. In a pool, a higher one always favours "pass" over "fail".

    A judge that refers items to people marks them in `referred`. Their `values` are its best guess.
    """

    values: NDArray[np.int8]
    scores: NDArray[np.float32]
    rows: VerdictRows
    numbers: NDArray[np.float64]
    referred: NDArray[np.bool_] | None = None

    @classmethod
    def of(cls, rows: VerdictRows, size: int, scale: Scale) -> Self:
        """Take each item's first repeat, and merge its orders as the scale does."""
        rows = rows.current()
        rows = replace(rows, value=scale.judge_codes(rows.value, rows.score))
        values = np.full(size, MISSING, dtype=np.int8)
        scores = np.full(size, np.nan)
        starts = rows.starts()
        values[rows.position[starts]] = rows.value[starts]
        scores[rows.position[starts]] = rows.score[starts]
        if not starts.all():
            further, merged = ~starts & rows.in_first_repeat(), _merge_table(scale)
            for order in ORDER_CODES.values():
                shown = np.flatnonzero(further & (rows.order == order))
                items = rows.position[shown]
                values[items] = merged[values[items], rows.value[shown]]
        return cls(values, scores.astype(np.float32), rows, scale.judge_numbers(values, scores))

    @property
    def routed(self) -> NDArray[np.int8]:
        """`values`, with REFERRED for the referred items. Unlike `with_people`, this depends on no
        label, so it is what cells and fingerprints are made from."""
        if self.referred is None:
            return self.values
        return np.where(self.referred, np.int8(REFERRED), self.values)

    def with_people(self, reference: NDArray[np.int8]) -> NDArray[np.int8]:
        return with_people(self.values, self.referred, reference)


def with_people(
    values: NDArray[np.int8], referred: NDArray[np.bool_] | None, reference: NDArray[np.int8]
) -> NDArray[np.int8]:
    """The answers of a rule and people together. A referred item has its reference label, so it is
    MISSING until it is labelled, and UNRESOLVED if its raters tie."""
    return values if referred is None else np.where(referred, reference, values)


def _merge_table(scale: Scale) -> NDArray[np.int8]:
    """[code, code]: `Scale.merge_orders` of two verdicts. UNRESOLVED indexes the last row."""
    codes, answers = value_codes(scale), (*scale.values, None)
    merged = [[codes[scale.merge_orders((one, other))] for other in answers] for one in answers]
    return np.array(merged, dtype=np.int8)


def is_confidence(of_yes: NDArray[np.floating], of_no: NDArray[np.floating]) -> bool:
    """Whether a judge's scores are its confidence in either verdict. They are, unless nearly every
    no scores below the median yes."""
    return bool(len(of_yes) and len(of_no) and (of_no < np.median(of_yes)).mean() < 0.9)
