"""One criterion's labels over a pool: each item's reference label, and the ratings that show how
well the raters agree."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from judgeops.model.definition import Criterion
from judgeops.model.scales import Scale
from judgeops.model.tie_breaks import Panels
from judgeops.model.verdicts import MISSING, value_codes


class LabelFacts(NamedTuple):
    """The parts of a `Label` that the figures depend on."""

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
    scale's `reference_label`: UNRESOLVED for a tie or when nobody could tell, and MISSING for an
    unlabelled item. `tie_breaks` indexes the ratings that were recorded as such. `assisted`
    holds the labels given with a verdict in view, while the criterion has no others.
    """

    scale: Scale
    raters: tuple[str, ...]
    position: NDArray[np.int32]
    rater: NDArray[np.int32]
    value: NDArray[np.int8]
    reference: NDArray[np.int8]
    adjudicated: NDArray[np.bool_]
    tie_breaks: tuple[int, ...] = ()
    assisted: "Labels | None" = None

    @classmethod
    def of(cls, history: Iterable[LabelFacts], criterion: Criterion, size: int) -> Self:
        """`history` is every label of the criterion, oldest first."""
        scale = criterion.answer_scale
        codes = value_codes(scale)
        latest = {(row.kind, row.position, row.rater): row for row in history}
        counts = cache(criterion.stands)
        current = [
            row
            for row in latest.values()
            if not row.retracted and counts(row.rubric) and row.value in codes
        ]
        ratings = sorted(row for row in current if row.kind == "rating")
        rated = _answers_by_item(ratings)
        ruled = _answers_by_item(row for row in current if row.kind == "adjudication")
        raters = {name: code for code, name in enumerate(sorted({row.rater for row in ratings}))}

        combined = cache(scale.reference_label)  # many items, but few distinct sets of answers
        labelled = list(rated.keys() | ruled.keys())
        reference = np.full(size, MISSING, dtype=np.int8)
        reference[labelled] = [
            codes[combined(tuple(rated.get(at, ())), tuple(ruled.get(at, ())))] for at in labelled
        ]
        adjudicated = np.zeros(size, dtype=np.bool_)
        adjudicated[list(ruled)] = True
        assisted = None
        if not labelled:
            in_view = [row._replace(kind="rating") for row in current if row.kind == "assisted"]
            assisted = cls.of(in_view, criterion, size) if in_view else None
        return cls(
            scale=scale,
            raters=tuple(raters),
            position=np.array([row.position for row in ratings], dtype=np.int32),
            rater=np.array([raters[row.rater] for row in ratings], dtype=np.int32),
            value=np.array([codes[row.value] for row in ratings], dtype=np.int8),
            reference=reference,
            adjudicated=adjudicated,
            tie_breaks=tuple(index for index, row in enumerate(ratings) if row.tie_break),
            assisted=assisted,
        )

    def panels(self, within: NDArray[np.bool_] | None = None) -> Panels:
        """The ratings behind every figure of agreement: no tie-break, and no "cannot tell".

        Only the items `within` are read, so that one split's figures reveal nothing of the other.
        """
        used = self.value >= 0
        if within is not None:
            used &= within[self.position]
        recorded = np.isin(np.flatnonzero(used), self.tie_breaks)
        ratings = self.position[used], self.rater[used], self.value[used]
        return Panels.of(*ratings, recorded, ordered=self.scale.ordered)


def _answers_by_item(labels: Iterable[LabelFacts]) -> dict[int, list[str | None]]:
    answers = defaultdict(list)
    for label in labels:
        answers[label.position].append(label.value)
    return answers
