"""A list of records that may be too large for memory."""

import pickle
import tempfile
import threading
import weakref
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import IO, TypeVar, overload

from judgeops import size_limits

MEMORY_BYTES = 64 * size_limits.MIB

Record = TypeVar("Record")


class Spool(Sequence[Record]):
    """Keeps the first MEMORY_BYTES in memory, and the rest in a private temporary file.

    A record must not be changed once it is added, since those in the file are read as copies.
    """

    def __init__(self, size_of: Callable[[Record], int], records: Iterable[Record] = ()) -> None:
        self._size_of, self._bytes_left = size_of, MEMORY_BYTES
        self._in_memory: list[Record] = []
        self._offsets = array("q")
        self._lock = threading.Lock()
        for record in records:
            self.append(record)

    def append(self, record: Record) -> None:
        if self._bytes_left > 0:
            self._bytes_left -= self._size_of(record)
            self._in_memory.append(record)
            return
        with self._lock:
            self._offsets.append(self._file.seek(0, 2))
            pickle.dump(record, self._file, pickle.HIGHEST_PROTOCOL)

    def __len__(self) -> int:
        return len(self._in_memory) + len(self._offsets)

    def __iter__(self) -> Iterator[Record]:
        yield from self._in_memory
        yield from map(self._read, self._offsets)

    @overload
    def __getitem__(self, index: int) -> Record: ...

    @overload
    def __getitem__(self, index: slice) -> list[Record]: ...

    def __getitem__(self, index: int | slice) -> Record | list[Record]:
        if not self._offsets:
            return self._in_memory[index]
        resolved = range(len(self))[index]
        if isinstance(resolved, range):
            return [self[position] for position in resolved]
        if resolved < len(self._in_memory):
            return self._in_memory[resolved]
        return self._read(self._offsets[resolved - len(self._in_memory)])

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the spool
        weakref.finalize(self, file.close)
        return file

    def _read(self, offset: int) -> Record:
        with self._lock:
            self._file.seek(offset)
            record: Record = pickle.load(self._file)
        return record
