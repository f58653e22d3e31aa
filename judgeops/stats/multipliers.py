"""The bootstrap's random numbers, and the shortcuts that make them fast and repeatable.

None of this changes the mathematics of `bootstrap.py`, beyond its Monte Carlo error.
"""

import zlib
from functools import cache

import numpy as np
from numpy.typing import NDArray

from judgeops.stats.grouping import Codes, Floats, Mask

DRAWS = 2000
"""A 95% limit then has a Monte Carlo error of about 1.5% of its interval's width."""
_SEED = 20_250_101
_ROWS = 1024
"""More families than this share multipliers at random. Cross terms cancel, so the variance of a
draw stays the same, within about 4%."""


def random_stream(*names: str | int) -> np.random.Generator:
    """The same numbers for the same names, and independent ones for any others."""
    return np.random.default_rng([_SEED, *(zlib.crc32(str(name).encode()) for name in names)])


def gammas(rng: np.random.Generator, shapes: Floats | Codes) -> NDArray[np.float32]:
    """[shape, draw]: Gamma(k) is the sum of k families' multipliers, drawn at the cost of one."""
    draws = np.zeros((len(shapes), DRAWS), dtype=np.float32)
    for row in np.flatnonzero(shapes > 0):
        rng.standard_gamma(float(np.float32(shapes[row])), out=draws[row], dtype=np.float32)
    return draws


def family_keys(family: Codes, families: int, *columns: Codes | Floats | Mask) -> Codes:
    """For each family, a hash of its observations' values that ignores their order."""
    hashes = np.zeros(len(family), dtype=np.uint64)
    for column in columns:
        hashes += column.astype(np.float32).view(np.uint32) + np.uint64(1)
        hashes *= np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing
        hashes ^= hashes >> np.uint64(29)
    keys = np.zeros(families, dtype=np.uint64)
    np.add.at(keys, family, hashes)
    return keys


def multiplier_rows(keys: Codes) -> NDArray[np.intp]:
    """Each family's row of `shared_multipliers`, by the rank of its key."""
    rows = np.arange(len(keys))
    if len(keys) > _ROWS:
        rows = random_stream("rows").permutation(rows) % _ROWS
    by_family = np.empty_like(rows)
    by_family[np.argsort(keys)] = rows
    return by_family


def shared_multipliers(stream: str, families: int) -> NDArray[np.float32]:
    """[row, draw]. Every bootstrap of the stream reads the same random numbers."""
    multipliers = _exponentials(stream)
    if families <= _ROWS:
        return multipliers[:families]
    # The grand total must vary as that of all the families does, and not as that of _ROWS.
    total = gammas(random_stream(stream, "total"), np.array([families]))[0] / families
    return np.asarray(multipliers * (total / multipliers.mean(axis=0)))


@cache
def _exponentials(stream: str) -> NDArray[np.float32]:
    return random_stream(stream).standard_exponential((_ROWS, DRAWS), np.float32)
