"""Refuse the row of totals that a spreadsheet may end with."""

from collections import Counter, deque
from collections.abc import Collection, Iterator
from typing import Any

from judgeops.errors import quoted
from judgeops.files.table.cells import number_of, text_of
from judgeops.files.table.reading import Table
from judgeops.model.records import Origin

_TOTALS = {"total", "totals", "grand total"}
_SUMMARY_WORDS = {*_TOTALS, "sum", "average", "mean"}
_FOOTER_ROWS = 3


def records_without_totals(
    table: Table, verdicts: Collection[str] = ()
) -> Iterator[tuple[int, list[Any]]]:
    """The table's records. After the last, it raises if one of the last few was a row of totals.

    A task may be called `sum` or `mean`, so such a row is data if its `verdicts` are all 0 or 1.
    """
    uses: Counter[str] = Counter()
    summaries: deque[tuple[str, int, list[Any]]] = deque(maxlen=_FOOTER_ROWS)
    last = 0
    for last, cells in table.records():
        first = next(filter(None, map(text_of, cells)), "").lower()
        if first.removesuffix(":") in _SUMMARY_WORDS:
            uses[first] += 1
            summaries.append((first, last, cells))
        yield last, cells
    for word, number, cells in summaries:
        _, *rest = filter(None, map(text_of, cells))
        numeric = all(number_of(text, decimal_comma=True) is not None for text in rest)
        scores = {number_of(cells[table.index[column]]) for column in verdicts}
        is_task = scores and scores <= {0, 1} and word.removesuffix(":") not in _TOTALS
        if numeric and not is_task and uses[word] == 1 and number > last - _FOOTER_ROWS:
            raise Origin(table.name, number).error(
                f"{quoted(word)} looks like a row of totals, which would count as an item. "
                "Delete the row, or rename it if it is one."
            )


def refuse_totals(table: Table, verdicts: Collection[str] = ()) -> None:
    """Only a spreadsheet's cells can hold one."""
    if not table.typed:
        deque(records_without_totals(table, verdicts), maxlen=0)
