"""Close the gaps that deleted rows leave in a numbering."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Column, ColumnElement, Connection, bindparam, delete, update


class Cut(NamedTuple):
    """The positions from `start` to `stop` go, and later ones move down."""

    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    def holds(self, positions: Any) -> Any:
        """For a position, an array of them or a column."""
        return (positions >= self.start) & (positions < self.stop)

    def count(self, before: int) -> int:
        """How many positions remain of the first `before`."""
        return before - min(max(before - self.start, 0), self.size)

    def positions(self, positions: NDArray[np.integer]) -> NDArray[np.int32]:
        """The new positions of those that remain."""
        kept: NDArray[np.int32] = positions[~self.holds(positions)].astype(np.int32)
        kept[kept >= self.stop] -= self.size
        return kept

    def column(self, values: NDArray[Any]) -> NDArray[Any]:
        """An array by position, which may end early."""
        return np.concatenate([values[: self.start], values[self.stop :]])


def delete_runs(
    connection: Connection,
    number: Column[Any],
    among: ColumnElement[bool],
    runs: list[Cut],
    end: int,
) -> None:
    """Delete the rows whose `number` is in one of `runs`, which are in order, and move the others
    below `end` down. They pass through negative numbers, since a unique key is checked row by row.
    """
    if not runs:
        return
    in_range = among, number >= bindparam("low"), number < bindparam("high")
    deleted = [{"low": run.start, "high": run.stop} for run in runs]
    connection.execute(delete(number.table).where(*in_range), deleted)
    moves, shift = [], 0
    for run, until in zip(runs, [*(run.start for run in runs[1:]), end], strict=True):
        shift += run.size
        moves.append({"low": run.stop, "high": until, "mirror": shift - 1})
    mirrored = update(number.table).where(*in_range).values({number: bindparam("mirror") - number})
    connection.execute(mirrored, moves)
    connection.execute(update(number.table).where(among, number < 0).values({number: -1 - number}))


def runs_of(mask: NDArray[np.bool_]) -> list[Cut]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [Cut(*pair) for pair in edges.reshape(-1, 2).tolist()]
