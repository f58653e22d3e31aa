"""Figures as functions of confusion tables.

A table is [human, judge, ...]: its last row and column are unresolved, and any further axis runs
over draws. A figure that a table does not define is NaN here, and null once it is a `Figure`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from judgeops.stats.grouping import Floats

RatingName = Literal["spearman", "kendall", "pearson", "mae", "bias"]
"""These are read from the numbers themselves, in `ratings.py`."""
FigureName = Literal[
    "false_pass",
    "false_failure",
    "kappa",
    "weighted_kappa",
    "agreement",
    "pass_rate",
    "coverage",
    "mean_rating",
    RatingName,
]
Resolution = Literal["dropped", "worst", "best"]
Table = NDArray[Any]

PASS, FAIL, UNKNOWN = 0, 1, -1
"""Rows and columns of a table with two classes."""


def ratio(part: Table, whole: Table) -> Floats:
    """`part` over `whole`, and NaN where the whole is 0.

    >>> ratio(np.array([1, 0]), np.array([4, 0]))
    array([0.25,  nan])
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(whole > 0, part / whole, np.nan)


def kappa(table: Table, *, weighted: bool = False) -> Floats:
    """Cohen's kappa (1960), or his weighted kappa (1968), over the resolved rows and columns.

        κ = 1 - N Σ d[i, j] T[i, j] / Σ d[i, j] R_i C_j

    R and C are the table's row and column totals, and N its total. The cost d of a disagreement is
    1, or (i - j)² if `weighted`. Kappa is 1 for full agreement and 0 for that of chance, and is
    undefined when both sides give only one class.

    >>> round(float(kappa(np.array([[20, 5, 0], [10, 15, 0], [0, 0, 0]]))), 3)
    0.4
    """
    resolved = table[:-1, :-1]
    steps = np.arange(len(resolved))
    distance = np.subtract.outer(steps, steps) ** 2
    cost = (distance if weighted else distance > 0).astype(np.result_type(table, np.float32))
    human, judge = resolved.sum(axis=1), resolved.sum(axis=0)
    by_chance = (human * (cost @ judge)).sum(axis=0)
    return 1 - ratio(np.tensordot(cost, resolved, 2) * human.sum(axis=0), by_chance)


@dataclass(frozen=True)
class Measure:
    """How a figure is read from a table.

    A share has `parts`, its numerator and denominator; any other figure is a kappa. `undefined`
    says why a table may not define it. `worst_cell` is the worst place for an item that has neither
    a label nor a verdict. A figure that is not `judged` reads the labels alone.

    >>> table = np.array([[9, 1, 0], [2, 8, 0], [1, 0, 0]])
    >>> false_pass = MEASURES["false_pass"]
    >>> float(false_pass(table)), round(float(false_pass(false_pass.resolved(table, "worst"))), 3)
    (0.2, 0.273)
    """

    undefined: str
    parts: Callable[[Table], tuple[Table, Table]] | None = None
    weighted: bool = False
    higher_is_worse: bool = False
    worst_cell: tuple[int, int] = (FAIL, PASS)
    judged: bool = True

    def __call__(self, table: Table) -> Floats:
        return ratio(*self.parts(table)) if self.parts else kappa(table, weighted=self.weighted)

    def resolved(self, table: Table, resolution: Resolution) -> Table:
        """The table with all that is unresolved at its worst or best (Manski, 1990)."""
        if resolution == "dropped":
            return table
        worst, known = resolution == "worst", np.arange(len(table) - 1)
        filled = table.astype(np.result_type(table, np.float32))
        filled[UNKNOWN] = 0
        if not self.judged:
            filled[FAIL if worst else PASS] += table[UNKNOWN]
            return filled
        filled[:, UNKNOWN] = 0
        other = self._farthest(table) if worst else known
        filled[other, known] += table[UNKNOWN, :-1]
        filled[known, other] += table[:-1, UNKNOWN]
        neither = table[UNKNOWN, UNKNOWN]
        if self.parts:
            row, column = self.worst_cell
            filled[row, column if worst else row] += neither
        else:
            # With two classes, kappa is most extreme when these two cells are as even as can be.
            first, last = (0, other[0]), (known[-1], other[-1])
            to_first = np.clip((neither + filled[last] - filled[first]) / 2, 0, neither)
            filled[first] += to_first
            filled[last] += neither - to_first
        return filled

    def extreme_classes(self, table: Table, *, worst: bool) -> NDArray[np.intp]:
        """For each verdict, the human class that makes the figure worst, or best."""
        if not self.judged:
            return np.full(len(table), FAIL if worst else PASS)
        classes = self._farthest(table) if worst else np.arange(len(table) - 1)
        return np.append(classes, self.worst_cell[0])

    def _farthest(self, table: Table) -> NDArray[np.intp]:
        """For each class, the other class whose confusion with it costs most."""
        known = np.arange(len(table) - 1)
        if self.weighted:
            return np.where(2 * known < known[-1], known[-1], 0)
        sizes = table[:-1].reshape(len(known), -1).sum(axis=1)
        rarest, second = np.argsort(sizes, kind="stable")[:2]
        return np.asarray(np.where(known == rarest, second, rarest))


def _share(row: int, column: int) -> Callable[[Table], tuple[Table, Table]]:
    return lambda table: (table[row, column], table[row, :-1].sum(axis=0))


_NO_PAIR = "No item has both a reference label and a verdict."
_ONE_CLASS = "People and the judge gave only one class, so chance alone explains their agreement."

MEASURES: dict[str, Measure] = {
    "false_pass": Measure(
        "People failed none of the labelled items that have a verdict.",
        _share(FAIL, PASS),
        higher_is_worse=True,
    ),
    "false_failure": Measure(
        "People passed none of the labelled items that have a verdict.",
        _share(PASS, FAIL),
        higher_is_worse=True,
        worst_cell=(PASS, FAIL),
    ),
    "pass_rate": Measure(
        "No item has a reference label.",
        lambda table: (table[PASS].sum(axis=0), table[:-1].sum(axis=(0, 1))),
        judged=False,
    ),
    "agreement": Measure(
        _NO_PAIR, lambda table: (np.trace(table[:-1, :-1]), table[:-1, :-1].sum(axis=(0, 1)))
    ),
    "kappa": Measure(_ONE_CLASS),
    "weighted_kappa": Measure(_ONE_CLASS, weighted=True),
}

RECALLS = tuple(
    Measure(
        "People gave this class to none of the labelled items that have a verdict.",
        _share(label, label),
        worst_cell=(label, other),
    )
    for label, other in ((PASS, FAIL), (FAIL, PASS))
)
"""The recall of each class of a table with two."""
