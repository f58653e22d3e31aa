"""What the labels say about a group's confusion table, and the prior that completes it.

A bootstrap never draws what it has not seen. So each verdict gets one more, phantom label, which
weighs as much as the verdict's labels do, and whose class is drawn anew each time. On a plain
sample that gives about the mid-P interval. Many strata share the same few phantoms, so that their
priors do not pile up in the overall figure.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from judgeops.stats.bootstrap import DRAWS, SEED, gammas
from judgeops.stats.confusion import Table
from judgeops.stats.weights import Codes, Floats

_SHIFT = 37
"""Plain posteriors share their random numbers. Shifted against each other, they are independent."""


@dataclass(frozen=True, slots=True)
class Posterior:
    """Tables are [human, judge], with unresolved last. `draw()` adds an axis and has no prior yet.
    It is a function because the draws of all strata together would not fit in memory.

    Per verdict, `squares` is the sum of the families' squared weights, and `gap` the items about
    which the labels say nothing. `family_size` is the size of a typical item's family. The draws
    of a `plain` posterior depend on its counts alone.
    """

    counts: NDArray[np.int64]
    table: Floats
    draw: Callable[[], NDArray[np.float32]]
    squares: Floats
    gap: Floats
    family_size: float = 1.0
    plain: bool = False

    @classmethod
    def of_counts(cls, counts: NDArray[np.int64]) -> Self:
        """Of independent items that are all labelled."""

        def draw() -> NDArray[np.float32]:
            return gammas(np.random.default_rng(SEED), counts.ravel()).reshape(*counts.shape, DRAWS)

        squares = counts.sum(axis=0).astype(np.float64)
        return cls(counts, counts.astype(np.float64), draw, squares, 0 * squares, plain=True)

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        def draw() -> NDArray[np.float32]:
            shifted = (
                np.roll(part.draw(), _SHIFT * place if part.plain else 0, axis=-1)
                for place, part in enumerate(parts)
            )
            return np.asarray(sum(shifted))

        def added(name: str) -> NDArray[np.float32]:
            return np.asarray(sum(getattr(part, name) for part in parts))

        counts = added("counts").astype(np.int64)
        size = max(part.family_size for part in parts)
        return cls(counts, added("table"), draw, added("squares"), added("gap"), size)

    def resized(self, size: float) -> Self:
        """With this many items in every draw."""
        factor = size / (self.table.sum() + self.gap.sum())

        def draw() -> NDArray[np.float32]:
            draws = self.draw()
            factors = size / np.maximum(draws.sum(axis=(0, 1)) + self.gap.sum(), 1e-6)
            return np.asarray(draws * factors.astype(np.float32))

        return replace(
            self,
            table=self.table * factor,
            draw=draw,
            squares=self.squares * factor**2,
            gap=self.gap * factor,
        )

    def widened(self, seed: int) -> Self:
        """With the spread of its own prior, but not its pull. One label alone shows no spread."""

        def draw() -> NDArray[np.float32]:
            draws = replace(self, gap=0 * self.gap).completed(seed=seed + 1)
            draws *= (self.table.sum(axis=0) > 0)[:, None]
            shift = self.table - draws.mean(axis=2)
            return np.asarray(draws + shift[:, :, None].astype(np.float32))

        return replace(self, draw=draw, plain=False)

    def two_sided(self, chosen: NDArray[np.bool_]) -> Self:
        """With the chosen classes as the first class, and all others as the second."""
        if chosen.tolist() == [True, False]:
            return self
        side = np.eye(3, dtype=np.float32)[:, np.append(np.where(chosen, 0, 1), 2)]

        def folded(table: Table) -> Table:
            by_human = np.tensordot(side, table, 1)
            return np.asarray(np.tensordot(side, by_human.swapaxes(0, 1), 1).swapaxes(0, 1))

        return replace(
            self,
            counts=folded(self.counts).astype(np.int64),
            table=folded(self.table),
            draw=lambda: folded(self.draw()),
            squares=side @ self.squares,
            gap=side @ self.gap,
        )

    def with_gap(self, classes: Codes) -> Floats:
        """The table if each verdict's gap held only the given human class."""
        table = self.table.copy()
        table[classes, np.arange(len(table))] += self.gap
        return table

    def completed(self, classes: Codes | None = None, seed: int = 0) -> NDArray[np.float32]:
        """Draws with the prior. `classes` fixes each verdict's phantom, and its gap, to a class."""
        rng = np.random.default_rng((SEED, 1, 0 if self.plain else seed))
        columns = len(self.table)
        mass = self.table.sum(axis=0)
        phantom, newcomer = gammas(rng, np.ones(columns)), gammas(rng, np.ones(columns))
        if columns > 3:
            # A scale of any length gets two phantoms on average.
            present = rng.random((columns, DRAWS)) * (columns - 1) < 2
            phantom, newcomer = phantom * present, newcomer * present
        seen = gammas(rng, mass**2 / np.maximum(self.squares, 1e-300))
        share = np.where(seen > 0, phantom / np.maximum(phantom + seen, 1e-30), np.float32(1))
        if 2 * mass[-1] <= mass.sum():
            # A few unresolved verdicts need a prior only for those of them that have no label.
            newcomer[-1] = 0
            share[-1] *= max(1 - self.counts[:, -1].sum() / max(mass[-1], 1), 0)

        bare = self.draw()
        draws = np.maximum(bare, 0)
        sizes = np.maximum(bare.sum(axis=0), 0) + np.float32(self.family_size) * newcomer
        draws *= (1 - share) * sizes / np.maximum(draws.sum(axis=0), 1e-30)
        chosen = _phantom_classes(rng, columns) if classes is None else classes[:, None]
        places = (chosen, np.arange(columns)[:, None], np.arange(DRAWS))
        draws[places] += share * sizes + self.gap[:, None]
        return np.roll(draws, _SHIFT * seed, axis=-1) if self.plain else draws


def _phantom_classes(rng: np.random.Generator, columns: int) -> Codes:
    """[verdict, draw]: the verdict's own class half of the time, else any other."""
    classes = columns - 1
    step = rng.integers(1, classes, (columns, DRAWS)) * rng.integers(2, size=(columns, DRAWS))
    step[-1] = rng.integers(classes, size=DRAWS)
    return (np.arange(columns)[:, None] + step) % classes
