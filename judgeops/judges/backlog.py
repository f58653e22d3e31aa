"""Bound the memory that calls take between being drawn and their answers being stored."""

import gc
import threading
from collections.abc import Iterable, Iterator

from judgeops import size_limits
from judgeops.judges.calls import Call
from judgeops.model.chunks import item_size

BACKLOG_BYTES = 16 * size_limits.MIB
"""Each call under way also holds several copies of its item, as prompt and as request."""


class Backlog:
    """Hands calls to threads, and makes them wait while the items under way fill BACKLOG_BYTES."""

    def __init__(self, calls: Iterator[Call]) -> None:
        self._calls, self._bytes, self._is_closed = calls, 0, False
        self._uncollected = self._last_size = 0
        self._changed = threading.Condition()

    def take(self, thread: int) -> Call | None:
        """The next call, or None if there is no more. Threads are numbered from 0. Long items go
        only to the first few, since the allocator keeps what each thread has once needed."""

        def has_room() -> bool:
            return max(self._bytes, thread * self._last_size) < BACKLOG_BYTES

        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or has_room())
            call = None if self._is_closed else next(self._calls, None)
            if call is not None:
                self._last_size = item_size(call.item)
                self._bytes += self._last_size
            return call

    def release(self, calls: Iterable[Call]) -> None:
        """Finished requests are left in reference cycles, which Python collects by their number
        and not by their size. So this collects them too."""
        size = sum(item_size(call.item) for call in calls)
        with self._changed:
            self._bytes -= size
            self._uncollected += size
            if self._uncollected >= BACKLOG_BYTES:
                gc.collect()
                self._uncollected = 0
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
