"""How the gate's risk is divided among tries, and which test each limit gets."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import sqrt
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.results import Stratum
from judgeops.calibration.subjects import labelled_holdout
from judgeops.model.identity import digest, fold
from judgeops.model.pool import Pool
from judgeops.stats.sequential import BettingTest, FixedTest, Test

StoredLooks = dict[str, Any]

RISK = 0.05
"""The chance of calling a judge fit that is beyond a limit, and of the opposite mistake."""
_FIRST_SHARE = 0.8
"""Most judges are tried once. With more, a second try would cost over twice the first's labels."""
SECOND_RATINGS: Stratum = {"": "second ratings"}
"""Rater agreement has its own looks, as a stratum of the items that were rated twice."""


def second_ratings(stratum: Stratum) -> Stratum:
    """The same within a stratum, for the alternative annotator test."""
    return stratum | SECOND_RATINGS


def try_share(earlier: int, together: int = 1) -> float:
    """The share of a risk for each of `together` tries that follow `earlier` ones.

    The first k tries get 1 - 0.2 / k between them, which is a weighted Bonferroni correction.
    Tries that are made together share alike.

    >>> [round(try_share(earlier), 3) for earlier in range(4)]
    [0.8, 0.1, 0.033, 0.017]
    """

    def left_after(tries: int) -> float:
        return (1 - _FIRST_SHARE) / tries if tries else 1.0

    return (left_after(earlier) - left_after(earlier + together)) / together


def risk_of_try(earlier: int, together: int = 1) -> float:
    return round(RISK * try_share(earlier, together), 15)


class Looks(NamedTuple):
    """A stratum's `labels` at the latest look, and at the `first` look that found any. It is tested
    with this `share` of the risk."""

    labels: int = 0
    first: int = 0
    share: float = 1.0

    def at(self, labels: int) -> "Looks":
        """After a further look. Labels that were removed take their share of the risk with them, or
        replacing them would give a second chance for nothing."""
        share = self.share
        if labels < self.labels:
            share *= (labels + 1) / (self.labels + 1)
        return Looks(labels, min(self.first or labels, labels), share)

    @classmethod
    def from_stored(cls, stored: dict[str, Any] | list[Any]) -> Self:
        if isinstance(stored, dict):
            return cls(**stored)
        # Formats 0001 and 0002 spent risk as labels arrived. What they left starts a new test.
        labels, labels_ever, _ = stored
        return cls(labels, 0, sqrt(30 / (30 + labels_ever)))


@dataclass(frozen=True)
class ErrorBudget:
    """One try's `risk` of a wrong "fit", and its `looks` by stratum. None for those means the only
    look at a fixed sample."""

    risk: float = RISK
    looks: Mapping[str, Looks] | None = None

    @classmethod
    def from_stored(cls, risk: float, strata: StoredLooks) -> Self:
        return cls(risk, {key: Looks.from_stored(looks) for key, looks in strata.items()})

    def to_stored(self) -> StoredLooks:
        return {key: looks._asdict() for key, looks in (self.looks or {}).items()}

    def test(self, stratum: Stratum | None, risk: float | None = None) -> Test:
        """The test of a stratum's figures, by default at the try's risk. Evidence that grows
        without labels has no stratum, since no look at it is recorded."""
        risk = risk or self.risk
        if self.looks is None:
            return FixedTest(risk)
        looks = Looks() if stratum is None else self.looks.get(_key(stratum), Looks())
        return BettingTest(risk * looks.share, looks.first / max(looks.labels, 1))

    def test_of_run(self, number: int, risk: float | None = None) -> Test:
        """The test of a probe's n-th run. Runs share the risk as tries do, so that probing again
        until it passes gains nothing."""
        return FixedTest((risk or self.risk) * try_share(number - 1))

    def following(
        self, pool: Pool, criterion: str, within: NDArray[np.bool_] | None = None
    ) -> Self:
        """After the next look, at the holdout as it is now, or at its items `within`. A field that
        is no longer declared keeps its looks, since its labels are still there."""
        has_label = labelled_holdout(pool, criterion)
        labelled = np.flatnonzero(has_label if within is None else has_label & within)
        before = self.looks or {}
        counts = {_key({}): len(labelled)}
        ratings = np.bincount(pool.labels[criterion].position, minlength=pool.size)
        rated_twice = labelled[ratings[labelled] > 1]
        counts[_key(SECOND_RATINGS)] = len(rated_twice)
        for field in pool.definition.strata:
            strata = pool.field(field)
            sizes = np.bincount(strata.codes[labelled], minlength=len(strata.names)).tolist()
            counts |= {_key({field: name}): n for name, n in zip(strata.names, sizes, strict=True)}
            sizes = np.bincount(strata.codes[rated_twice], minlength=len(strata.names)).tolist()
            for name, size in zip(strata.names, sizes, strict=True):
                key = _key(second_ratings({field: name}))
                if size or key in before:
                    counts[key] = size
        looks = {key: before.get(key, Looks()).at(labels) for key, labels in counts.items()}
        return type(self)(self.risk, {**before, **looks})


def _key(stratum: Stratum) -> str:
    return digest([(fold(field), fold(value)) for field, value in stratum.items()])
