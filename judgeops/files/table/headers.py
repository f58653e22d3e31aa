"""Find the header among a sheet's first rows, below any title."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from judgeops import size_limits
from judgeops.errors import InputError, LimitError, quoted
from judgeops.files.table.cells import column_key, text_of

HEAD_ROWS = 50
_USUAL = frozenset(
    {"id", "itemid", "input", "output", "criterion", "rater", "label", "human", "judge", "verdict"}
)


class Header(NamedTuple):
    """`place` is the row's index. `known` counts its expected names and its other usual names."""

    place: int
    known: tuple[int, int]
    cells: list[str]


def find_header(head: Sequence[Sequence[object]], expect: Collection[str]) -> Header | None:
    """The first row with the most expected names, or else the first over half as wide as any."""
    wanted = {column_key(name) for name in expect}
    rows = []
    for index, row in enumerate(head):
        cells = [text_of(cell) for cell in row[: size_limits.COLUMNS + 1]]
        keys = {column_key(cell) for cell in cells if len(cell) <= size_limits.NAME_LENGTH}
        if any(cells):
            rows.append(Header(index, (len(keys & wanted), len(keys & _USUAL - wanted)), cells))
    if not rows:
        return None
    widest = max(map(_width, rows))
    first_wide = next(row for row in rows if 2 * _width(row) > widest)
    best = max(rows, key=lambda row: row.known)
    # One matching name is not enough: "human" and "judge" also occur as values.
    convincing = sum(best.known) > 1 or best.known[0] == len(wanted) > 0
    return best if convincing and best.known > first_wide.known else first_wide


def column_names(header: Header, file: str) -> list[str]:
    """The header's names, with one made up for each empty cell before the last name."""
    check_width(len(header.cells), file)
    cells = header.cells[: max(at for at, cell in enumerate(header.cells) if cell) + 1]
    if any("\0" in cell for cell in cells):
        raise InputError(
            f"{file}: this is not text, or it is UTF-16 without a byte-order mark. "
            "Save it as UTF-8, or pass --encoding utf-16-le."
        )
    return [cell or unnamed(at) for at, cell in enumerate(cells)]


def unnamed(index: int) -> str:
    return f"column {index + 1}"


def distinct(names: Sequence[str]) -> tuple[list[str], set[str]]:
    """`names` with repeats numbered, and the names that were repeated."""
    counts: Counter[str] = Counter()
    numbered = []
    for name in names:
        counts[name] += 1
        numbered.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return numbered, {name for name, count in counts.items() if count > 1}


def check_width(columns: int, file: str) -> None:
    if columns > size_limits.COLUMNS:
        raise LimitError(
            f"{file}: this has more than the limit of {size_limits.COLUMNS:,} columns. "
            "Keep one row for each item."
        )


def title_note(head: Sequence[Sequence[object]], header: Header, file: str) -> list[str]:
    above = [text for row in head[: header.place] for cell in row if (text := text_of(cell))]
    if not above:
        return []
    return [f"Left out the text above the header of {file}: {quoted(' '.join(above))}."]


def _width(row: Header) -> int:
    return sum(map(bool, row.cells))
