"""A thread-safe LRU cache whose entries are invalidated by a version stamp."""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, TypeVar, cast

Value = TypeVar("Value")


class _Entry:
    def __init__(self) -> None:
        self.lock, self.stamp = threading.Lock(), object()
        self.value: Any = None


class Cache:
    """One value per key, computed once however many threads ask for it."""

    def __init__(self, size: int) -> None:
        self._entry_of = lru_cache(size)(lambda _key: _Entry())
        self._lock = threading.Lock()

    def get(self, key: Hashable, stamp: object, compute: Callable[[], Value]) -> Value:
        """The value of `key`, computed again if `stamp` differs from last time."""
        with self._lock:
            entry = self._entry_of(key)
        with entry.lock:
            if entry.stamp != stamp:
                entry.value, entry.stamp = compute(), stamp
            return cast("Value", entry.value)
