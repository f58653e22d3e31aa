"""The bootstrap distribution of one group's confusion table, and its prior.

The prior gives each verdict v one pseudo-label, as heavy as a typical real one. In a draw, it takes
a share b_v ~ Beta(1, m_v) of the verdict's items, where m_v is the verdict's effective number of
labels. One pseudo-item also joins the verdict, so that a verdict never given remains possible:

    T**[k, v] = (N*_v + f g_v) ((1 - b_v) T*[k, v] / N*_v + b_v [k = c_v]) + U_v [k = c_v]

Here T* is the bootstrap's table with column totals N*, f is a typical family's size, g_v is
Exponential(1), U_v counts the items that no label represents, and c_v is the pseudo-label's class.
A group has one pseudo-label per verdict however many cells it has. One in each cell would pull
the overall figure of 20 strata far toward a half.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from judgeops.stats.confusion import Table
from judgeops.stats.grouping import Codes, Floats, Mask
from judgeops.stats.multipliers import DRAWS, gammas, random_stream

_OFFSET = 37
"""Posteriors of counts share their random numbers. Offset by some draws, they are independent."""


@dataclass(frozen=True, slots=True)
class Posterior:
    """Tables are [human, judge], with unresolved last. `counts` is unweighted and `table` weighted.
    `draw()` gives T* as [human, judge, draw], on demand: all strata's would not fit in memory.

    `squared_weights` and `unrepresented` are per verdict. In a group that `is_plain`, every item
    has a label and no two are related. The draws `from_counts` depend on the counts alone.
    `pseudo_labels` replaces the one of each verdict, and `uncorrected` is set, by `corrected`.

    >>> draws = Posterior.of_counts(np.diag([40, 10, 0])).with_prior()
    >>> draws.shape, round(float(draws[0, 0].mean() / draws.sum(axis=(0, 1)).mean()), 1)
    ((3, 3, 2000), 0.8)
    """

    counts: NDArray[np.int64]
    table: Floats
    draw: Callable[[], NDArray[np.float32]]
    squared_weights: Floats
    unrepresented: Floats
    family_size: float = 1.0
    is_plain: bool = False
    from_counts: bool = False
    pseudo_labels: Floats | None = None
    uncorrected: "Posterior | None" = None

    @classmethod
    def of_counts(cls, counts: NDArray[np.int64]) -> Self:
        def draw() -> NDArray[np.float32]:
            return gammas(random_stream("counts"), counts.ravel()).reshape(*counts.shape, DRAWS)

        table = counts.astype(np.float64)
        none = np.zeros(len(table))
        return cls(counts, table, draw, table.sum(axis=0), none, is_plain=True, from_counts=True)

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        """Of several groups together."""

        def draw() -> NDArray[np.float32]:
            return np.asarray(
                sum(part._offset(part.draw(), number) for number, part in enumerate(parts))
            )

        return cls(
            np.sum([part.counts for part in parts], axis=0),
            np.sum([part.table for part in parts], axis=0),
            draw,
            np.sum([part.squared_weights for part in parts], axis=0),
            np.sum([part.unrepresented for part in parts], axis=0),
            max(part.family_size for part in parts),
            pseudo_labels=_pooled_pseudo_labels(parts),
        )

    def resized(self, size: float) -> Self:
        """With this many items in every draw, as a stratum has in a fixed task mix."""
        factor = size / (self.table.sum() + self.unrepresented.sum())

        def draw() -> NDArray[np.float32]:
            draws = self.draw()
            factors = size / np.maximum(draws.sum(axis=(0, 1)) + self.unrepresented.sum(), 1e-6)
            return np.asarray(draws * factors.astype(np.float32))

        return replace(
            self,
            table=self.table * factor,
            draw=draw,
            squared_weights=self.squared_weights * factor**2,
            unrepresented=self.unrepresented * factor,
        )

    def corrected(self, table: Floats, pseudo_labels: Floats) -> Self:
        """With a `table` that is corrected for `stopping_bias`. The correction is approximate, so
        each draw has it times an Exponential(1) variable, which is the same for every group."""
        scale = np.divide(table, self.table, out=np.ones_like(table), where=self.table > 0)

        def draw() -> NDArray[np.float32]:
            error = gammas(random_stream("correction"), np.ones(1))[0] - 1
            draws = self.draw() * scale[:, :, None] + (table - self.table)[:, :, None] * error
            return np.asarray(draws, dtype=np.float32)

        return replace(self, table=table, draw=draw, pseudo_labels=pseudo_labels, uncorrected=self)

    def widened(self, seed: int) -> Self:
        """With the prior's variance added to the draws, without moving their mean."""

        def draw() -> NDArray[np.float32]:
            draws = replace(self, unrepresented=0 * self.unrepresented).with_prior(seed=seed + 1)
            draws *= (self.table.sum(axis=0) > 0)[:, None]
            shift = self.table - draws.mean(axis=2)
            return np.asarray(draws + shift[:, :, None].astype(np.float32))

        return replace(self, draw=draw, from_counts=False)

    def dichotomised(self, chosen: Mask) -> Self:
        """With the chosen classes as the first class, and all others as the second."""
        if chosen.tolist() == [True, False]:
            return self
        merge = np.eye(3, dtype=np.float32)[:, np.append(np.where(chosen, 0, 1), 2)]

        def merged(table: Table) -> Table:
            by_human = np.tensordot(merge, table, 1)
            return np.asarray(np.tensordot(merge, by_human.swapaxes(0, 1), 1).swapaxes(0, 1))

        counts = self.pseudo_labels
        return replace(
            self,
            counts=merged(self.counts).astype(np.int64),
            table=merged(self.table),
            draw=lambda: merged(self.draw()),
            squared_weights=merge @ self.squared_weights,
            unrepresented=merge @ self.unrepresented,
            pseudo_labels=None if counts is None else (merge * counts).max(axis=1),
        )

    def table_if(self, classes: Codes) -> Floats:
        """The table if each verdict's unrepresented items all had the given human class."""
        table = self.table.copy()
        table[classes, np.arange(len(table))] += self.unrepresented
        return table

    def with_pseudo_labels(self, classes: Codes, counts: Floats) -> Floats:
        """The table with each verdict's `counts` pseudo-labels, at their expected weight."""
        items = self.table.sum(axis=0)
        share = counts / (counts + items**2 / np.maximum(self.squared_weights, 1e-300))
        table = self.table * (1 - share)
        table[classes, np.arange(len(table))] += share * items
        return np.asarray(table)

    def with_prior(
        self, classes: Codes | None = None, seed: int = 0, strength: Floats | float = 1.0
    ) -> NDArray[np.float32]:
        """The draws T**. `classes` fixes each verdict's c_v; else it is drawn anew each time.
        `strength` scales each verdict's pseudo-labels and pseudo-item."""
        rng = random_stream("prior", 0 if self.from_counts else seed)
        columns, items = len(self.table), self.table.sum(axis=0)
        counts = np.ones(columns) if self.pseudo_labels is None else self.pseudo_labels
        pseudo_label = gammas(rng, counts * strength)
        pseudo_item = gammas(rng, np.ones(columns) * strength)
        if columns > 3:
            # A long scale's prior weighs no more than a binary one's: two pseudo-labels on average.
            present = rng.random((columns, DRAWS)) * (columns - 1) < 2
            pseudo_label, pseudo_item = pseudo_label * present, pseudo_item * present
        labels = gammas(rng, items**2 / np.maximum(self.squared_weights, 1e-300))
        share = pseudo_label / np.maximum(pseudo_label + labels, 1e-30)
        share[labels == 0] = 1
        if 2 * items[-1] <= items.sum():
            # Unless most verdicts are unresolved, only the unlabelled ones of those need a prior.
            pseudo_item[-1] = 0
            share[-1] *= max(1 - self.counts[:, -1].sum() / max(items[-1], 1), 0)

        resampled = self.draw()
        sizes = np.maximum(resampled.sum(axis=0), 0) + np.float32(self.family_size) * pseudo_item
        draws = np.maximum(resampled, 0)
        draws *= (1 - share) * sizes / np.maximum(draws.sum(axis=0), 1e-30)
        chosen = _random_classes(rng, columns) if classes is None else classes[:, None]
        places = (chosen, np.arange(columns)[:, None], np.arange(DRAWS))
        draws[places] += share * sizes + self.unrepresented[:, None]
        return self._offset(draws, seed)

    def _offset(self, draws: NDArray[np.float32], number: int) -> NDArray[np.float32]:
        return np.roll(draws, _OFFSET * number, axis=-1) if self.from_counts else draws


def _pooled_pseudo_labels(parts: Sequence[Posterior]) -> Floats | None:
    """Of groups together, if any is corrected: their pseudo-labels' weights add like variances."""
    if all(part.pseudo_labels is None for part in parts):
        return None
    squares = np.array([part.squared_weights for part in parts])
    items = np.maximum([part.table.sum(axis=0) for part in parts], 1e-12)
    counts = [np.ones(len(p.table)) if p.pseudo_labels is None else p.pseudo_labels for p in parts]
    typical = np.maximum(squares.sum(axis=0) / items.sum(axis=0), 1e-12)
    return np.asarray(np.maximum(np.linalg.norm(counts * squares / items, axis=0) / typical, 1))


def _random_classes(rng: np.random.Generator, columns: int) -> Codes:
    """[verdict, draw]: the verdict's own class half of the time, else any other. An unresolved
    verdict gets any class."""
    classes = columns - 1
    step = rng.integers(1, classes, (columns, DRAWS)) * rng.integers(2, size=(columns, DRAWS))
    step[-1] = rng.integers(classes, size=DRAWS)
    return (np.arange(columns)[:, None] + step) % classes
