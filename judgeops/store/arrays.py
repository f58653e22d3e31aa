"""Serialise named NumPy arrays as one compressed blob."""

import io
from typing import Any

import numpy as np
import zstandard
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def pack(arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return zstandard.compress(buffer.getvalue(), 1)


def unpack(packed: bytes) -> Arrays:
    with np.load(io.BytesIO(zstandard.decompress(packed)), allow_pickle=False) as archive:
        return dict(archive)
