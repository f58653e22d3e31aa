"""One criterion's labels over a pool, and the reference label that they give each item."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from judgeops.model.definition import Criterion
from judgeops.model.verdicts import MISSING, UNRESOLVED


class LabelFacts(NamedTuple):
    """What the engine needs of a label."""

    position: int
    rater: str
    kind: str
    value: str | None
    retracted: bool
    rubric: str | None
    tie_break: bool = False


@dataclass(frozen=True, slots=True)
class Labels:
    """The current ratings as parallel arrays, sorted by item and rater, and the reference.

    `value` indexes the scale, and is UNRESOLVED for "cannot tell". `reference[position]` is the
    adjudicated label, else the raters' majority: UNRESOLVED for a tie or when nobody could tell,
    and MISSING for an unlabelled item.
    """

    raters: tuple[str, ...]
    position: NDArray[np.int32]
    rater: NDArray[np.int32]
    value: NDArray[np.int8]
    reference: NDArray[np.int8]
    adjudicated: NDArray[np.bool_]

    @classmethod
    def of(cls, history: Iterable[LabelFacts], criterion: Criterion, size: int) -> Self:
        """`history` is every label of the criterion, oldest first."""
        codes: dict[str | None, int] = {value: code for code, value in enumerate(criterion.values)}
        codes[None] = UNRESOLVED
        latest = {(row.kind, row.position, row.rater): row for row in history}
        stands = {
            rubric: criterion.stands(rubric) for rubric in {r.rubric for r in latest.values()}
        }
        standing = [
            row
            for row in latest.values()
            if not row.retracted and stands[row.rubric] and row.value in codes
        ]
        ratings = sorted(row for row in standing if row.kind == "rating")
        rulings = [row for row in standing if row.kind == "adjudication"]
        raters = {name: code for code, name in enumerate(sorted({row.rater for row in ratings}))}

        def columns(rows: list[LabelFacts]) -> tuple[NDArray[np.int32], NDArray[np.int8]]:
            return (
                np.array([row.position for row in rows], dtype=np.int32),
                np.array([codes[row.value] for row in rows], dtype=np.int8),
            )

        position, value = columns(ratings)
        reference = _majority(position, value, len(criterion.values), size)
        ruled = _majority(*columns(rulings), len(criterion.values), size)
        adjudicated = ruled != MISSING
        reference[adjudicated] = ruled[adjudicated]
        rater = np.array([raters[row.rater] for row in ratings], dtype=np.int32)
        return cls(tuple(raters), position, rater, value, reference, adjudicated)


def _majority(
    position: NDArray[np.int32], value: NDArray[np.int8], classes: int, size: int
) -> NDArray[np.int8]:
    """The value that more than half of those who could tell gave each item."""
    items, item = np.unique(position, return_inverse=True)
    votes = np.zeros((len(items), classes), dtype=np.int32)
    told = value != UNRESOLVED
    np.add.at(votes, (item[told], value[told]), 1)
    result = np.full(size, MISSING, dtype=np.int8)
    result[items] = np.where(
        2 * votes.max(axis=1) > votes.sum(axis=1), votes.argmax(axis=1), UNRESOLVED
    )
    return result
