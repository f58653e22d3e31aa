"""Recorded draws as `rounds.jsonl` and `draws.csv`, and back."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from judgeops.errors import InputError, quoted
from judgeops.files.table.datafile import DataFile
from judgeops.files.table.rows import Table
from judgeops.model.pool import Round
from judgeops.model.records import Draw, Origin, RoundInfo
from judgeops.validation import validated

DRAW_COLUMNS = ("round", "item_id", "cell", "probability", "drawn")
_MOST_CELLS = 10_000_000


@dataclass(slots=True)
class _Rows:
    origin: Origin
    eligible: list[str] = field(default_factory=list)
    cells: "array[int]" = field(default_factory=lambda: array("i"))
    drawn: list[tuple[int, str]] = field(default_factory=list)


def draw_rows(draw: Draw) -> Iterator[Sequence[object]]:
    """A row for each eligible item. `drawn` is its place in the serving order, if it was drawn."""
    places = {item_id: place for place, item_id in enumerate(draw.drawn, start=1)}
    drawn = np.flatnonzero([item_id in places for item_id in draw.eligible]).astype(np.int32)
    probabilities = Round(draw.info, draw.cells, drawn).probabilities().tolist()
    for item_id, cell in zip(draw.eligible, draw.cells.tolist(), strict=True):
        yield draw.info.id, item_id, cell, probabilities[cell], places.get(item_id)


def read_draws(rounds: DataFile, table: Table) -> Iterator[Draw]:
    """Probabilities are not read: they follow from the cells."""
    infos = [
        validated(RoundInfo, values, f"{rounds.name}, row {number}")
        for number, values in rounds.objects()
    ]
    round_id, item_id, cell, drawn = map(table.require, ("round", "item_id", "cell", "drawn"))
    by_round: dict[str, _Rows] = {}
    for row in table:
        rows = by_round.get(row.text(round_id))
        if rows is None:
            rows = by_round[row.text(round_id)] = _Rows(row.origin)
        number = row.integer(cell)
        if number is None or not 0 <= number < _MOST_CELLS:
            raise row.wrong(cell, "a cell's number", "Restore the file as it was exported")
        rows.eligible.append(row.text(item_id))
        rows.cells.append(number)
        if (place := row.integer(drawn)) is not None:
            rows.drawn.append((place, rows.eligible[-1]))
    if unmatched := by_round.keys() ^ {info.id for info in infos}:
        name = min(unmatched)
        raise InputError(
            f"The round {quoted(name)} is in only one of {rounds.name} and {table.name}. "
            "Restore both as they were exported."
        )
    for info in infos:
        rows = by_round[info.id]
        served = [name for _, name in sorted(rows.drawn)]
        yield Draw(info, rows.eligible, np.array(rows.cells, dtype=np.int32), served, rows.origin)
