"""What the labels given since the baseline say about the judge's limits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.estimates import estimate
from judgeops.calibration.results import Stratum
from judgeops.calibration.wording import FIGURE_NAMES, amount, counted, where
from judgeops.drift.findings import Finding
from judgeops.holdout.visibility import SMALLEST_STRATUM
from judgeops.model.limit import Limit
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING
from judgeops.stats.estimate import Estimate

Mask = NDArray[np.bool_]
Limited = Literal["false_pass", "false_failure", "kappa"]
LIMITED: tuple[Limited, ...] = get_args(Limited)
CONTRADICTED = "Fresh labels contradict the certificate."


@dataclass(frozen=True)
class Reading:
    """One limit in one stratum, on the fresh labels alone, weighted for how they were drawn."""

    criterion: str
    stratum: Stratum
    name: Limited
    limit: Limit
    fresh: Estimate

    @property
    def value(self) -> float | None:
        return self.fresh.figure(self.name).value

    @property
    def beyond(self) -> bool:
        """Whether the estimate itself is on the wrong side of the limit."""
        return self.value is not None and not self.limit.allows(self.value)

    def p_within(self) -> float:
        """The p-value of the claim that the limit holds."""
        tail = self.fresh.tail(self.name, self.limit.good_side) if self.beyond else None
        return tail.beyond(self.limit.threshold) if tail else 1.0

    def sentence(self) -> str:
        return (
            f"On {counted(self.fresh.labelled, 'fresh label')} {where(self.stratum)}, "
            f"{FIGURE_NAMES[self.name]} is {amount(self.name, self.value or 0)}, and the limit is "
            f"{amount(self.name, self.limit.threshold)} ({self.criterion})."
        )


def labelled(pool: Pool) -> Mask:
    return np.asarray(np.any([each.reference != MISSING for each in pool.labels.values()], axis=0))


def fresh_items(pool: Pool, reference_labels: Sequence[int]) -> Mask:
    """The items whose labels, if they have any, are fresh."""
    fresh = np.ones(pool.size, dtype=np.bool_)
    fresh[list(reference_labels)] = False
    return fresh


def readings(pool: Pool, judge: str, within: Mask) -> list[Reading]:
    """Every limit, over all items and in each stratum that has a few labels with verdicts."""
    definition = pool.definition
    return [
        Reading(criterion, stratum, name, definition.limit(name, criterion, stratum), fresh)
        for criterion, spec in definition.criteria.items()
        for stratum, fresh in _groups(pool, judge, criterion, within)
        for name in (LIMITED if spec.passing else LIMITED[-1:])
        if fresh.counts[:-1, :-1].sum() >= SMALLEST_STRATUM
        and not definition.waived(name, criterion, stratum)
    ]


def contradictions(read: Sequence[Reading], level: float) -> list[Finding]:
    """The clearest broken limit of each stratum. Half of `level` goes to the figures over all
    items, which have the most labels, and the strata share the rest."""
    overall = sum(not reading.stratum for reading in read)
    found: dict[str, Finding] = {}
    for p, reading in sorted(((each.p_within(), each) for each in read), key=lambda pair: pair[0]):
        own = level / 2 / (len(read) - overall if reading.stratum else overall)
        if p <= own:
            summary = f"{CONTRADICTED} {reading.sentence()}"
            finding = Finding(
                kind="top_up",
                summary=reading.sentence() if found else summary,
                stratum=reading.stratum,
                size=reading.value,
                p=p,
                level=own,
            )
            found.setdefault(str(reading.stratum), finding)
    return list(found.values())


def _groups(
    pool: Pool, judge: str, criterion: str, within: Mask
) -> Iterator[tuple[Stratum, Estimate]]:
    version = pool.version(judge, criterion)
    if version is None or not (within & (pool.labels[criterion].reference != MISSING)).any():
        return
    estimates = estimate(pool, criterion, version, within)
    yield {}, estimates.overall
    for field in pool.definition.strata:
        for name, fresh in estimates.by(field).items():
            yield {field: name}, fresh
