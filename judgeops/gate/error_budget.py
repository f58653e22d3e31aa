"""The significance level of each test, given earlier tries and looks.

This is the only interface to the spending rule in `stats/sequential.py`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.results import Stratum
from judgeops.calibration.subjects import labelled_holdout
from judgeops.model.identity import digest, fold
from judgeops.model.pool import Pool
from judgeops.stats.sequential import Look, level_at_every_look, next_look, try_share

StoredLooks = dict[str, list[Any]]

RISK = 0.05
"""The chance of calling a judge fit that is beyond a limit, and of the opposite mistake."""
SECOND_RATINGS: Stratum = {"": "second ratings"}
"""Rater agreement has its own sequence of looks, as a stratum of the items rated twice."""


def risk_of_try(earlier: int, together: int = 1) -> float:
    """The part of RISK for each of `together` versions that are tried after `earlier` ones."""
    return RISK * try_share(earlier, together)


@dataclass(frozen=True)
class Levels:
    """The one-sided level at which each stratum is tested, out of one try's `risk`.

    `looks` holds each stratum's latest look. None means the only look at a fixed sample.
    """

    risk: float = RISK
    looks: Mapping[str, Look] | None = None

    @classmethod
    def from_stored(cls, risk: float, strata: StoredLooks) -> Self:
        return cls(risk, {key: Look(*look) for key, look in strata.items()})

    def to_stored(self) -> StoredLooks:
        return {key: list(look) for key, look in (self.looks or {}).items()}

    def now(self, stratum: Stratum) -> float:
        return self.risk if self.looks is None else self.looks.get(_key(stratum), Look()).level

    def later(self, stratum: Stratum, labels: int) -> float:
        """The level of the next look, if that is at `labels` labels."""
        if self.looks is None:
            return self.risk
        return _next_level(self.looks.get(_key(stratum), Look()), labels, self.risk)

    def unrecorded(self, size: int) -> float:
        """The level for `size` observations that grow without labels, so that no look at them is
        recorded."""
        return self.risk if self.looks is None else level_at_every_look(size, self.risk)

    def of_run(self, number: int) -> float:
        """The level for a probe's n-th run. Runs share the risk as tries do, so that probing again
        until it passes gains nothing."""
        return self.risk * try_share(number - 1)

    def following(
        self, pool: Pool, criterion: str, within: NDArray[np.bool_] | None = None
    ) -> Self:
        """The levels of the next look, at the holdout as it is now, or at its items `within`."""
        has_label = labelled_holdout(pool, criterion)
        labelled = np.flatnonzero(has_label if within is None else has_label & within)
        before = self.looks or {}
        counts = dict.fromkeys(before, 0) | {_key({}): len(labelled)}
        ratings = np.bincount(pool.labels[criterion].position, minlength=pool.size)
        counts[_key(SECOND_RATINGS)] = int((ratings[labelled] > 1).sum())
        for field in pool.definition.strata:
            strata = pool.field(field)
            sizes = np.bincount(strata.codes[labelled], minlength=len(strata.names)).tolist()
            counts |= {_key({field: name}): n for name, n in zip(strata.names, sizes, strict=True)}
        looks = {key: next_look(before.get(key, Look()), n, self.risk) for key, n in counts.items()}
        return type(self)(self.risk, looks)


@lru_cache(maxsize=16_384)
def _next_level(last: Look, labels: int, risk: float) -> float:
    """Cached, since every limit of a stratum asks for the same levels."""
    return next_look(last, labels, risk).level


def _key(stratum: Stratum) -> str:
    return digest([(fold(field), fold(value)) for field, value in stratum.items()])
