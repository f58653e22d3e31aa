"""Parse one cell as text, a number or a time, however it was typed or saved."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from judgeops.model.categories import as_text

MISSING_MARKS = frozenset(
    {"", "na", "n/a", "<na>", "nan", "null", "none", "-", "–", "—"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
"""What R, pandas, spreadsheets and people write for a missing number or answer. As a name or a
stratum, each of these is ordinary text."""

FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
"""For `str.translate`: the characters that an East Asian keyboard types, as ASCII."""

_SEPARATORS = re.compile(r"[\s_\-\ufeff\u200b]+")
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)
_DECIMAL = re.compile(r"\d+(\.\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,. '’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?", re.ASCII)
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}", re.ASCII)
_NUMERIC_DATE = re.compile(r"(\d{1,4})([./-])(\d{1,2})\2(\d{1,4})(?:[ T,]+(\d)?(\d:.*))?", re.ASCII)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\b\d{1,2}(st|nd|rd|th|\.)?"
_NAMED_MONTH = re.compile(rf"({_DAY}[ -]{_MONTH}|{_MONTH} {_DAY}),?[ -]\d{{4}}\b", re.IGNORECASE)


def column_key(name: str) -> str:
    """The form in which `Item ID`, `item_id` and `itemId` are one column."""
    return _SEPARATORS.sub("", name).casefold()


def on_one_line(column: str) -> str:
    """A wrapped heading as a name that a rater or a judge can have. It means the same column."""
    return re.sub(r"\s*[\t\n\r]\s*", " ", column)


def is_among(name: str, names: Iterable[str]) -> bool:
    return column_key(name) in map(column_key, names)


def words_of(name: str) -> str:
    """A column's name as words: `isToxic` and `is_toxic` are "is toxic"."""
    return _SEPARATORS.sub(" ", re.sub(r"(?<=[a-z])(?=[A-Z])|[./]", " ", name)).casefold().strip()


def json_value(cell: Any) -> Any:
    """A value from a spreadsheet, a DataFrame or Python as JSON would hold it. NaN is None."""
    if cell is None or isinstance(cell, str | bool | int):
        return cell
    if isinstance(cell, float):
        if not math.isfinite(cell):
            return None if math.isnan(cell) else str(cell)
        return float(cell)
    if isinstance(cell, dict):
        return {str(key): json_value(value) for key, value in cell.items()}
    if isinstance(cell, list | tuple):
        return [json_value(value) for value in cell]
    if str(cell) in ("<NA>", "NaT"):
        return None
    if isinstance(cell, date | time):
        return cell.isoformat()
    return json_value(cell.tolist()) if hasattr(cell, "tolist") else str(cell)


def text_of(cell: object) -> str:
    """A cell as a name: without surrounding spaces, and 3 rather than 3.0."""
    if isinstance(cell, str):
        return cell.strip()
    return "" if cell is None else as_text(json_value(cell))


def number_of(cell: object, *, decimal_comma: bool = False) -> float | None:
    """The finite number in a cell, or None.

    `1,234` is ambiguous, and counts as a number only in a file known to use decimal commas.
    """
    if isinstance(cell, bool):
        return None
    if isinstance(cell, str) and len(cell) < 300 and _DECIMAL.fullmatch(cell):
        return float(cell)
    text = " ".join(text_of(cell).translate(FULL_WIDTH).split()).replace("−", "-").lower()
    divisor = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    if _AMBIGUOUS.fullmatch(text):
        if not decimal_comma:
            return None
    elif not _PLAIN.fullmatch(text) and (grouped := _GROUPED.fullmatch(text)):
        text = text.replace(grouped[1], "")
    text = text.replace(",", ".")
    number = float(text) / divisor if _PLAIN.fullmatch(text) else math.nan
    return number if math.isfinite(number) else None


def time_of(cell: object) -> datetime | None:
    """The moment in a cell, or None if it is invalid or ambiguous. Without a zone it is UTC."""
    text = text_of(cell)
    try:
        if (seconds := number_of(text)) is not None and seconds > 1e8:
            if seconds > 1e11:  # Unix time in milliseconds
                seconds /= 1000
            return datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)
        if len(text) < 60 and _NAMED_MONTH.search(text):
            moment = _with_named_month(text)
        else:
            moment = datetime.fromisoformat(_iso(text.removesuffix(" UTC")))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def _with_named_month(text: str) -> datetime:
    """`14 Mar 2026 2:05 PM`. A zone such as CST, which has several meanings, is refused."""
    from dateutil import parser

    def zone(name: str | None, offset: int | None) -> int:
        if name and name != "UTC" and (offset is None or offset):
            raise ValueError(name)
        return offset or 0

    moment: datetime = parser.parse(text, tzinfos=zone)
    return moment


def _iso(text: str) -> str:
    match = _NUMERIC_DATE.fullmatch(text)
    if not match:
        return text
    first, mark, second, third, tens, clock = match.groups()
    if len(first) == 4:
        year, month, day = first, second, third
    elif mark == "." or int(first) > 12 or int(first) == int(second):
        day, month, year = first, second, third
    elif int(second) > 12:
        month, day, year = first, second, third
    else:
        return text
    return f"{year}-{month:0>2}-{day:0>2}" + (f"T{tens or 0}{clock}" if clock else "")
