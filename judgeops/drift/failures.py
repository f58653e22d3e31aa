"""Keep an error in one part of a monitor's work from stopping the other parts, and report it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from judgeops.errors import JudgeopsError

MAX_ATTEMPTS = 3
"""Calls cost money, so work that fails this many times in a row waits for the schedule."""
RETRY_AFTER = timedelta(minutes=15)


@dataclass
class Failures:
    """`sentences` name the parts that failed, and anyone may read them. `cause` is the first
    error. It may quote an item, so only a lead sees it and it is never stored."""

    sentences: list[str] = field(default_factory=list)
    cause: str | None = None

    @property
    def summary(self) -> str | None:
        return " ".join(self.sentences) or None

    @contextmanager
    def caught(self, part: str) -> Iterator[None]:
        """Record any error in the block as a failure of `part`, and go on after the block."""
        try:
            yield
        except Exception as error:
            expected = isinstance(error, JudgeopsError)
            if not expected:
                logging.getLogger(__name__).exception("%s failed.", part)
            if f"{part} failed." not in self.sentences:
                self.sentences.append(f"{part} failed.")
            self.cause = self.cause or (str(error) if expected else repr(error))
