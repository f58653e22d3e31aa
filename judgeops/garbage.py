"""Keep Python's garbage collector out of the way of work on many records."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS = 200_000


@contextmanager
def rare_collections() -> Iterator[None]:
    """Each chunk of records would set off a search of the whole process for garbage, which
    takes as long as the work itself, and stops every other thread."""
    usual = gc.get_threshold()
    if raised := 0 < usual[0] < _ALLOCATIONS:
        gc.set_threshold(_ALLOCATIONS)
    try:
        yield
    finally:
        if raised:
            gc.set_threshold(*usual)
