"""Keep one part of the monitor's work from taking the rest down, and say that it failed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from judgeops.errors import JudgeopsError

MOST_ATTEMPTS = 3
"""Work that calls the judge is started this many times in a row, then waits for the schedule."""


@dataclass
class Failures:
    """`sentences` name the parts that failed, for anyone to read. `cause` is the first error,
    which may quote an item: it is for a lead's eyes, and is not stored."""

    sentences: list[str] = field(default_factory=list)
    cause: str | None = None

    @contextmanager
    def caught(self, part: str) -> Iterator[None]:
        """Record any error in the block as a failure of `part`, and go on after it."""
        try:
            yield
        except Exception as error:
            self.add(part, error)

    def add(self, part: str, error: Exception) -> None:
        expected = isinstance(error, JudgeopsError)
        if not expected:
            logging.getLogger(__name__).error("%s failed.", part, exc_info=error)
        if (sentence := f"{part} failed.") not in self.sentences:
            self.sentences.append(sentence)
        self.cause = self.cause or (str(error) if expected else repr(error))
