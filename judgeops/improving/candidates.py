"""The labels that a judge is improved on, and a candidate for the better judge."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.cohorts import cohorts_of
from judgeops.calibration.sampling_design import frame_of
from judgeops.model.definition import Judge
from judgeops.model.pool import Pool
from judgeops.stats.grouping import Codes, Floats
from judgeops.stats.survey import Tabulation

Kind = Literal["judge", "threshold", "vote", "model", "cascade", "examples", "instructions"]


@dataclass(frozen=True, eq=False)
class TuneLabels:
    """The tune items that have a resolved reference label, in an order that ignores the rows'.

    `labels` indexes the scale, `weights` are sampling weights with a mean of 1, and `families`
    numbers the items' families from 0.
    """

    positions: Codes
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
        order = np.argsort(pool.family[positions], kind="stable")
        order = order[reference[positions[order]] >= 0]
        positions, weights = positions[order], table.weights[order]
        families = np.unique(pool.family[positions], return_inverse=True)[1]
        return cls(positions, reference[positions], weights / weights.mean(), families)

    def __len__(self) -> int:
        return len(self.positions)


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

    No verdict may rest on a label of its own item's family. It is MISSING where the candidate was
    not tried, or where it learned from that family. `calls`, `tokens` and `dollars` are what
    grading one item takes on average, and None if unknown. `diff` shows a changed prompt.
    """

    kind: Kind
    description: str
    judge: Judge
    verdicts: NDArray[np.int8]
    calls: float = 1.0
    tokens: float | None = None
    dollars: float | None = None
    diff: str | None = None
