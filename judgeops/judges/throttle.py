"""Hold calls back: to the endpoint's rate limits, to a cap on their number, and to bound memory."""

import math
import threading
import time
from collections.abc import Iterator, Sequence

from judgeops import size_limits
from judgeops.judges.calls import Call
from judgeops.judges.endpoints import Endpoint
from judgeops.model.records import item_size

BACKLOG_BYTES = 16 * size_limits.MIB
"""Memory use is a few times this, since a call also holds its item as a prompt and a request."""


class RateLimiter:
    """Shared by a caller's threads. `calls` counts the requests that it has let through."""

    def __init__(self, endpoint: Endpoint, max_calls: int | None) -> None:
        self.max_calls = max_calls
        self.calls = 0
        self.capped = False
        self.halted = threading.Event()
        self._seconds_per_request = 60 / (endpoint.requests_per_minute or math.inf)
        self._seconds_per_token = 60 / (endpoint.tokens_per_minute or math.inf)
        self._next_by_requests = self._next_by_tokens = 0.0
        self._lock = threading.Lock()

    @property
    def is_closed(self) -> bool:
        return self.capped or self.halted.is_set()

    def admit(self) -> bool:
        """Wait until a request may start. False once the cap is reached, or after a halt."""
        while not self.halted.is_set():
            with self._lock:
                if self.max_calls is not None and self.calls >= self.max_calls:
                    self.capped = True
                    return False
                now = time.monotonic()
                wait = max(self._next_by_requests, self._next_by_tokens) - now
                if wait <= 0:
                    self.calls += 1
                    self._next_by_requests = now + self._seconds_per_request
                    return True
            self.halted.wait(wait)
        return False

    def count_tokens(self, tokens: int, started: float) -> None:
        """Count the tokens of a request that began at `started` against the rate limit."""
        with self._lock:
            earliest = max(self._next_by_tokens, started)
            self._next_by_tokens = earliest + tokens * self._seconds_per_token

    def pause(self, seconds: float) -> None:
        """A rate limit applies to the whole account, so every thread waits when one is told to."""
        with self._lock:
            self._next_by_requests = max(self._next_by_requests, time.monotonic() + seconds)


class Backlog:
    """Gives calls to threads. A thread waits while the calls that are taken and not yet stored
    number `size`, or their items exceed BACKLOG_BYTES."""

    def __init__(self, calls: Iterator[Call], size: int) -> None:
        self._calls, self._free, self._is_closed = calls, size, False
        self._bytes = self._last_bytes = 0
        self._changed = threading.Condition()

    def take(self, thread: int) -> Call | None:
        """The next call, or None if there is no more. Threads are numbered from 0. Long items go
        only to the first few, since the allocator keeps each thread's peak memory."""

        def has_room() -> bool:
            return self._free > 0 and max(self._bytes, thread * self._last_bytes) < BACKLOG_BYTES

        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or has_room())
            call = None if self._is_closed else next(self._calls, None)
            if call is not None:
                self._free -= 1
                self._last_bytes = item_size(call.item)
                self._bytes += self._last_bytes
            return call

    def release(self, calls: Sequence[Call]) -> None:
        released = sum(item_size(call.item) for call in calls)
        with self._changed:
            self._free += len(calls)
            self._bytes -= released
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
