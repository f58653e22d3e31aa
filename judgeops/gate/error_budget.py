"""How strictly the gate must test, given what has been looked at before."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.results import Stratum
from judgeops.calibration.subjects import labelled_holdout
from judgeops.model.identity import digest, fold
from judgeops.model.pool import Pool
from judgeops.stats.sequential import Look, level_at_every_look, next_look

RISK = 0.05
"""The chance of calling a judge fit that is beyond a limit, and of the opposite mistake."""
SECOND_RATINGS: Stratum = {"": "second ratings"}
"""Rater agreement is looked at as if it were a stratum, of the items that were rated twice."""


@dataclass(frozen=True)
class Levels:
    """The one-sided level at which each stratum may test, out of one try's `risk`.

    `looks` holds each stratum's latest look. None means the only look at a fixed sample.
    """

    risk: float = RISK
    looks: Mapping[str, Look] | None = None

    def now(self, stratum: Stratum) -> float:
        return self.risk if self.looks is None else self.looks.get(_key(stratum), Look()).level

    def later(self, stratum: Stratum, labels: int) -> float:
        """The level of the next look, if that is at `labels` labels."""
        if self.looks is None:
            return self.risk
        return _next_level(self.looks.get(_key(stratum), Look()), labels, self.risk)

    def unrecorded(self, size: int) -> float:
        """The level for `size` observations that grow without labels, and so without a look."""
        return self.risk if self.looks is None else level_at_every_look(size, self.risk)

    def following(
        self, pool: Pool, criterion: str, within: NDArray[np.bool_] | None = None
    ) -> "Levels":
        """The levels of the next look, at the holdout as it is now, or at its items `within`."""
        counted = labelled_holdout(pool, criterion)
        before = self.looks or {}
        labelled = np.flatnonzero(counted if within is None else counted & within)
        counts = dict.fromkeys(before, 0) | {_key({}): len(labelled)}
        ratings = np.bincount(pool.labels[criterion].position, minlength=pool.size)
        counts[_key(SECOND_RATINGS)] = int((ratings[labelled] > 1).sum())
        for field in pool.definition.strata:
            strata = pool.field(field)
            sizes = np.bincount(strata.codes[labelled], minlength=len(strata.names)).tolist()
            counts |= {_key({field: name}): n for name, n in zip(strata.names, sizes, strict=True)}
        looks = {key: next_look(before.get(key, Look()), n, self.risk) for key, n in counts.items()}
        return Levels(self.risk, looks)


@lru_cache(maxsize=16_384)
def _next_level(last: Look, labels: int, risk: float) -> float:
    """Every limit of a stratum asks for the same levels, until that stratum gets a label."""
    return next_look(last, labels, risk).level


def _key(stratum: Stratum) -> str:
    return digest([(fold(field), fold(value)) for field, value in stratum.items()])
