"""Whether the user agrees when a server says that an answer would cost a try of the holdout."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from judgeops import progress

Consent = Callable[[str], bool]
"""Given the server's statement of the cost, says whether to spend it."""

_consent: ContextVar[Consent | None] = ContextVar("consent", default=None)


def spend_tries() -> AbstractContextManager[None]:
    """Inside this block, calls to a team's server may spend the developers' tries of a holdout.
    Each cost is logged as a warning first. Outside it they raise `TryNeededError`."""
    return asking(announce)


@contextmanager
def asking(consent: Consent) -> Iterator[None]:
    token = _consent.set(consent)
    try:
        yield
    finally:
        _consent.reset(token)


def announce(cost: str) -> bool:
    """State the cost, and agree to it."""
    import logging

    logging.getLogger("judgeops").warning("%s Going ahead.", cost)
    return True


def agrees(cost: str, *, by_default: bool) -> bool:
    """`by_default` decides when there is nobody to ask."""
    if consent := _consent.get():
        with progress.hidden():
            return consent(cost)
    return by_default and announce(cost)
