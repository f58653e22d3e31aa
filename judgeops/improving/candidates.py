"""The labels that a judge is improved on, and a candidate for the better judge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.cohorts import cohorts_of
from judgeops.calibration.sampling_design import frame_of
from judgeops.improving.results import Kind
from judgeops.model.definition import Judge
from judgeops.model.pool import Pool
from judgeops.model.records import Verdict
from judgeops.stats.grouping import Codes, Floats, Mask
from judgeops.stats.survey import Tabulation

_MOST_LABELS = 20_000
"""Of more, a random part is used: they would slow the fitting, and hardly change it."""


@dataclass(frozen=True, eq=False)
class TuneLabels:
    """The tune items that have a resolved reference label, in an order that ignores the rows'.

    `labels` indexes the scale, `weights` are sampling weights with a mean of 1, and `families`
    numbers the items' families from 0.
    """

    positions: NDArray[np.intp]
    labels: NDArray[np.int8]
    weights: Floats
    families: Codes

    @classmethod
    def of(cls, pool: Pool, criterion: str) -> Self:
        """Neither the holdout nor an evaluation judge's verdicts affect the weights."""
        pool, tune = development_pool(pool), pool.within("tune")
        reference = pool.labels[criterion].reference
        if not (tune & (reference >= 0)).any():
            none = np.zeros(0, dtype=np.intp)
            return cls(none, reference[none], np.zeros(0), none)
        frame = frame_of(pool, criterion, tune, cohorts_of(pool, criterion, tune, tune))
        one_group = np.zeros(len(frame.survey.cell), dtype=np.intp)
        table = Tabulation(frame.survey, one_group, [one_group], by_verdict=False)
        positions = np.arange(pool.size)[frame.positions][table.labelled]
        weights = np.zeros(pool.size)
        weights[positions] = table.weights
        positions = first_families(pool, positions[reference[positions] >= 0], _MOST_LABELS)
        everything = cls(
            positions, reference[positions], weights[positions], pool.family[positions]
        )
        return everything.only(np.ones(len(positions), dtype=np.bool_))

    def only(self, kept: Mask) -> Self:
        weights, families = self.weights[kept], np.unique_inverse(self.families[kept])[1]
        weights = weights / weights.mean() if len(weights) else weights
        return type(self)(self.positions[kept], self.labels[kept], weights, families)

    def __len__(self) -> int:
        return len(self.positions)


def first_families(pool: Pool, positions: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    """At most `most` of these items, in the order of their families' hashes, which is random."""
    return positions[np.lexsort((positions, pool.family[positions]))][:most]


def development_pool(pool: Pool) -> Pool:
    """The pool without its evaluation judges."""
    judges = {name: j for name, j in pool.definition.judges.items() if j.role == "development"}
    return replace(
        pool,
        definition=pool.definition.model_copy(update={"judges": judges}),
        versions=[version for version in pool.versions if version.judge in judges],
    )


@dataclass(frozen=True, eq=False)
class Candidate:
    """A judge that could be saved, with its verdicts on the `TuneLabels`, in their order.

    No verdict may rest on a label of its own item's family, except that a referred item has its
    label. It is MISSING where the candidate was not tried, or where it learned from that family.
    `asked` has the share of the items that each member grades, and `referred` that which people do.
    A new prompt asks itself, under its description, and has the `replies` that were paid for.
    """

    kind: Kind
    description: str
    judge: Judge
    verdicts: NDArray[np.int8]
    asked: Mapping[str, float]
    referred: float = 0.0
    replies: Sequence[Verdict] = ()

    @property
    def fields(self) -> tuple[str, ...]:
        """Those that its rule reads of an item."""
        return self.judge.combination.fields if self.judge.combination else ()
