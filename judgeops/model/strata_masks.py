"""Select a pool's items by stratum."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from judgeops.model.identity import fold
from judgeops.model.pool import Pool


def in_strata(pool: Pool, strata: Sequence[Mapping[str, str]]) -> NDArray[np.bool_]:
    """The items in at least one of `strata`, or all if none is named."""
    found = np.full(pool.size, not strata)
    for stratum in strata:
        inside = np.ones(pool.size, dtype=np.bool_)
        for name, value in stratum.items():
            field = pool.field(name)
            inside &= np.array([fold(each) == fold(value) for each in field.names], bool)[
                field.codes
            ]
        found |= inside
    return found
