"""A field's value as a time."""

from datetime import UTC, datetime

_LATEST_SECONDS, _EARLIEST_SECONDS = 1e11, 1e8
"""The years 5138 and 1973. A larger number counts milli-, micro- or nanoseconds."""


def time_of(text: str) -> datetime | None:
    """An ISO 8601 date or time, by default in UTC, or a Unix time. None if it is neither: 3/4/2026
    has two readings."""
    try:
        number = float(text)
    except ValueError:
        number = 0
    if _EARLIEST_SECONDS <= number < _LATEST_SECONDS * 1e9:
        while number >= _LATEST_SECONDS:
            number /= 1000
        return datetime.fromtimestamp(number, UTC)
    try:
        time = datetime.fromisoformat(text.removesuffix(" UTC").replace("/", "-"))
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
