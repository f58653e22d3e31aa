"""When the next request may start, and whether it may start at all."""

import threading
import time

from judgeops.judges.endpoints import Endpoint


class Pacer:
    """Shared by a run's threads. `calls` counts the requests that it has let through."""

    def __init__(self, endpoint: Endpoint, max_calls: int | None) -> None:
        self.calls = 0
        self.capped = False
        self.halted = threading.Event()
        self._max_calls = max_calls
        self._per_request = 60 / (endpoint.requests_per_minute or float("inf"))
        self._per_token = 60 / (endpoint.tokens_per_minute or float("inf"))
        self._not_before = self._tokens_paid = 0.0
        self._lock = threading.Lock()

    def admit(self) -> bool:
        """Wait for a turn. False once the cap is reached or the run has halted."""
        while not self.halted.is_set():
            with self._lock:
                if self._max_calls is not None and self.calls >= self._max_calls:
                    self.capped = True
                    return False
                now = time.monotonic()
                wait = max(self._not_before, self._tokens_paid) - now
                if wait <= 0:
                    self.calls += 1
                    self._not_before = now + self._per_request
                    return True
            self.halted.wait(wait)
        return False

    def spend(self, tokens: int, started: float) -> None:
        """Count the tokens of a request that began at `started` against the rate limit."""
        with self._lock:
            self._tokens_paid = max(self._tokens_paid, started) + tokens * self._per_token

    def hold(self, seconds: float) -> None:
        """A rate limit is the account's, so every thread waits when one is told to."""
        with self._lock:
            self._not_before = max(self._not_before, time.monotonic() + seconds)
