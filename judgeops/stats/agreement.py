"""Agreement between raters, with the bootstrap's intervals over families.

Each figure is a function of a [class, class] table, to which every item adds. Half of the draws
have a pseudo-family of complete disagreement, and half one of agreement. Tables are sparse, so the
cost follows the number of ratings and not the length of the scale.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from judgeops.results import Figure
from judgeops.stats.bootstrap import Bootstrap, Tail, percentile_interval
from judgeops.stats.confusion import ratio
from judgeops.stats.grouping import Codes, Floats, totals
from judgeops.stats.multipliers import DRAWS, family_keys

Level = Literal["nominal", "ordinal"]
Votes = NDArray[np.integer]
"""[item, class]: how many raters gave the class."""

ONE_CLASS = "The raters gave only one class, so chance alone explains their agreement."
_NO_PAIRS = "No item has two raters' labels."
_LIBRARY_CELLS = 4_000_000
"""The krippendorff package builds arrays of items x classes x classes; this is 100 MB of them."""


class Alpha(NamedTuple):
    """Alpha, and a bound on each side at any level. An undefined alpha has no bounds."""

    figure: Figure
    low: Tail | None = None
    high: Tail | None = None


def alpha(votes: Votes, family: Codes, *, level: Level, weight: Floats | None = None) -> Figure:
    """Krippendorff's alpha. See `bounded_alpha`."""
    return bounded_alpha(votes, family, level=level, weight=weight).figure


def bounded_alpha(
    votes: Votes, family: Codes, *, level: Level, weight: Floats | None = None
) -> Alpha:
    """Krippendorff's alpha, over the items with two or more votes.

        alpha = 1 - (n - 1) * sum(o[c, k] * d[c, k]) / sum(n[c] * n[k] * d[c, k])

    Each ordered pair of an item's m ratings adds 1 / (m - 1) to the coincidences o, whose margins
    are n[c] and whose total is n. The distance d is 1 between different classes, or on an ordinal
    scale the squared difference of their midranks (Krippendorff, Content Analysis, chapter 11).
    The value is the krippendorff package's. That takes neither weights nor very large inputs, so
    those use the formula, as the draws do.

    The upper side takes two pseudo-families: in simulation, one left it short at a level of 0.001.

    >>> votes = np.array([[2, 0], [2, 0], [0, 2], [1, 1]])
    >>> round(bounded_alpha(votes, np.arange(4), level="nominal").figure.value, 3)
    0.533
    """
    ordinal = level == "ordinal"
    weight = np.ones(len(votes)) if weight is None else weight
    pairable = votes.sum(axis=1) > 1
    if not pairable.any():
        return Alpha(Figure.undefined(_NO_PAIRS))
    votes, family, weight = votes[pairable], family[pairable], weight[pairable]
    used = votes.any(axis=0)
    if used.sum() < 2:
        return Alpha(Figure.undefined(ONE_CLASS))
    (resampled,) = _bootstrap([_coincidences(votes[:, used], weight)], family)
    ratings = resampled.observed.mass.sum()
    value, lower, upper = (
        1 - (1 - _alpha(table, ordinal=ordinal)) * (ratings - left_out) / ratings
        for table, left_out in zip(
            (resampled.observed, *resampled.with_pseudo_family(ordinal=ordinal, agreeing=2)),
            # Resampling pairs a family with itself, which understates disagreement by chance.
            (1, 1, resampled.family_size),
            strict=True,
        )
    )
    if (weight == 1).all() and len(votes) * used.sum() ** 2 <= _LIBRARY_CELLS:
        value[0] = _library_alpha(votes[:, used], level)
    return _bounded(value[0], lower, upper)


def interval_alpha(numbers: Floats, item: Codes, family: Codes, weight: Floats) -> Alpha:
    """Krippendorff's alpha with the squared difference of two numbers as their distance. Each
    `item` has two or more of the `numbers`, and its `family` and `weight`.

        alpha = 1 - (n - 1) / n * sum(m * s^2) / sum((x - mean)^2)

    An item's m ratings have the sample variance s^2, and x runs over all n ratings. Four sums give
    this, so the time does not grow with the number of distinct values. As on an ordinal scale, the
    pseudo-families give the lowest and the highest number.

    >>> numbers, item = np.array([1, 1.5, 4, 3.5, 2, 3]), np.repeat(np.arange(3), 2)
    >>> round(interval_alpha(numbers, item, np.arange(3), np.ones(3)).figure.value, 3)
    0.821
    """
    if not len(numbers):
        return Alpha(Figure.undefined(_NO_PAIRS))
    if numbers.min() == numbers.max():
        return Alpha(Figure.undefined(ONE_CLASS))
    centred = (numbers - np.median(numbers)) / np.ptp(numbers)  # draws have single precision
    size, total, squares = (np.bincount(item, centred**power) for power in range(3))
    sums = weight * np.array([size, total, squares, (size * squares - total**2) / (size - 1)])
    names, family = np.unique(family, return_inverse=True)
    keys = family_keys(family, len(names), *(0 + sums.round(9)))
    bootstrap = Bootstrap(keys, draws=DRAWS // 2)
    which = np.repeat(np.arange(len(sums)), len(family))
    draws = bootstrap.totals(np.tile(family, len(sums)), sums.ravel(), which, len(sums))
    observed = sums.sum(axis=1, keepdims=True)
    ratings, family_size = observed[0, 0], observed[0, 0] / len(names)

    def alpha_of(sums: Floats, left_out: float) -> Floats:
        n, total, squares, within = sums
        return np.asarray(1 - ratio(within, squares - total**2 / n) * (1 - left_out / ratings))

    low, high = centred.min(), centred.max()
    far, pseudo = max(low, high, key=abs), family_size * bootstrap.pseudo_families(1)[1:]
    apart = [1, (low + high) / 2, (low**2 + high**2) / 2, (high - low) ** 2 / 2]
    lower = alpha_of(draws + np.outer(apart, pseudo), 1)
    upper = alpha_of(draws + np.outer([1, far, far**2, 0], 2 * pseudo), family_size)
    return _bounded(alpha_of(observed, 1)[0], lower, upper)


def _bounded(value: float, lower: Floats, upper: Floats) -> Alpha:
    figure = percentile_interval(value, np.append(lower, upper))
    return Alpha(figure, Tail.fitted(lower, "low", -1.0), Tail.fitted(upper, "high", -1.0))


def pair_kappa(
    first: Codes, second: Codes, family: Codes, classes: int, weight: Floats | None = None
) -> Figure:
    """Cohen's kappa of two raters' classes on the same items, as `confusion.kappa` defines it.

    >>> pair_kappa(np.array([0, 0, 1, 1]), np.array([0, 0, 1, 0]), np.arange(4), classes=2).value
    0.5
    """
    weight = np.ones(len(first)) if weight is None else weight
    entries = _Entries(classes, np.arange(len(first)), first, second, weight)
    return _kappa_figure(*_bootstrap([entries], family))[0]


def beside_rater(
    votes: Votes, verdict: Codes, family: Codes, weight: Floats
) -> tuple[Figure, Figure, Figure]:
    """Kappa with one rater's label: of the judge, of another rater, and the first less the second.

    Each item has two or more `votes`, and each of its m raters is the reference in turn, with 1 / m
    of the item's weight. So the judge and the other raters are held to the same, single label.

    >>> votes, verdict = np.array([[2, 0], [0, 2], [1, 1], [1, 1]]), np.array([0, 1, 0, 1])
    >>> [figure.value for figure in beside_rater(votes, verdict, np.arange(4), np.ones(4))]
    [0.5, 0.0, 0.5]
    """
    per_rating = weight / votes.sum(axis=1)
    item, label = np.nonzero(votes)
    mass = votes[item, label] * per_rating[item]
    judged = _Entries(votes.shape[1], item, label, verdict[item], mass)
    tables = _bootstrap([judged, _coincidences(votes, per_rating)], family)
    (judge, judge_draws), (rater, rater_draws) = map(_kappa_figure, tables)
    if judge.value is None or rater.value is None:
        return judge, rater, Figure.undefined(ONE_CLASS)
    return (
        judge,
        rater,
        percentile_interval(judge.value - rater.value, judge_draws - rater_draws[::-1]),
    )


class _Entries(NamedTuple):
    """What items add to a table: `mass` in the cell at `row` and `column`."""

    classes: int
    item: Codes
    row: Codes
    column: Codes
    mass: Floats


@dataclass(frozen=True, slots=True)
class _Table:
    """The cells that are not empty. `mass` is [cell, draw], and a cell may be listed twice."""

    classes: int
    row: Codes
    column: Codes
    mass: Floats

    def margins(self) -> tuple[Floats, Floats]:
        """[class, draw]: the sums of the rows, and of the columns."""
        identity = np.eye(self.classes, dtype=self.mass.dtype)
        return identity[:, self.row] @ self.mass, identity[:, self.column] @ self.mass

    def plus(self, row: int, column: int, mass: Floats) -> Self:
        masses = np.vstack([self.mass, mass], dtype=self.mass.dtype)
        return type(self)(
            self.classes, np.append(self.row, row), np.append(self.column, column), masses
        )


class _Resampled(NamedTuple):
    observed: _Table
    draws: _Table
    family_size: float
    pseudo_weight: Floats

    def with_pseudo_family(
        self, *, ordinal: bool = False, agreeing: int = 1
    ) -> tuple[_Table, _Table]:
        """The draws with the pseudo-family that lowers agreement most, and with `agreeing` of
        those that raise it most."""
        margin = np.add(*self.observed.margins())[:, 0]
        by_size = np.argsort(margin, kind="stable")
        worst, best = by_size[-2:], by_size[margin[by_size] > 0][0]
        if ordinal:
            worst = np.array([0, len(margin) - 1])
            best = worst[margin[worst].argmin()]
        lowered = self.draws.plus(worst[0], worst[1], self.pseudo_weight)
        return lowered, self.draws.plus(best, best, agreeing * self.pseudo_weight)


def _coincidences(votes: Votes, weight: Floats) -> _Entries:
    """Each ordered pair of an item's m ratings, with the item's weight over m - 1."""
    item, row = np.nonzero(votes)
    first, column = np.nonzero((votes > 0)[item])
    item, row = item[first], row[first]
    pairs = votes[item, row] * (votes[item, column] - (row == column))
    mass = pairs * (weight / (votes.sum(axis=1) - 1))[item]
    return _Entries(votes.shape[1], *(part[pairs > 0] for part in (item, row, column, mass)))


def _library_alpha(votes: Votes, level: Level) -> float:
    import krippendorff

    ordered = votes[np.lexsort(votes.T)]
    return float(krippendorff.alpha(value_counts=ordered, level_of_measurement=level))


def _alpha(table: _Table, *, ordinal: bool) -> Floats:
    """For a large population, in which n - 1 is n."""
    margin = np.add(*table.margins(), dtype=np.float64) / 2
    total = margin.sum(axis=0)
    if ordinal:
        # Centred midranks, for which the sum of n[c] * n[k] * d[c, k] is 2n * sum(n[c] * rank^2).
        ranks = (np.cumsum(margin, axis=0) - margin / 2 - total / 2).astype(table.mass.dtype)
        observed = (table.mass * (ranks[table.row] - ranks[table.column]) ** 2).sum(axis=0)
        by_chance = 2 * (margin * ranks**2).sum(axis=0)
    else:
        observed = table.mass[table.row != table.column].sum(axis=0)
        by_chance = total - (margin**2).sum(axis=0) / total
    return 1 - ratio(observed, by_chance)


def _kappa(table: _Table) -> Floats:
    """1 - observed disagreement / the disagreement expected from the margins (Cohen, 1960)."""
    rows, columns = table.margins()
    total = rows.sum(axis=0)
    by_chance = (rows * (columns.sum(axis=0) - columns)).sum(axis=0) / total
    return 1 - ratio(table.mass[table.row != table.column].sum(axis=0), by_chance)


def _kappa_figure(resampled: _Resampled) -> tuple[Figure, Floats]:
    """With its draws, [side, draw]."""
    value = float(_kappa(resampled.observed)[0])
    draws = np.array([_kappa(table) for table in resampled.with_pseudo_family()])
    return Figure.undefined(ONE_CLASS) if np.isnan(value) else percentile_interval(
        value, draws
    ), draws


def _bootstrap(tables: list[_Entries], family: Codes) -> list[_Resampled]:
    """Joint draws of several tables over the same items."""
    names, family = np.unique(family, return_inverse=True)
    keys = np.zeros(len(names), dtype=np.uint64)
    for number, (_, item, row, column, mass) in enumerate(tables):
        keys += family_keys(family[item], len(names), 0 * row + number, row, column, mass)
    bootstrap = Bootstrap(keys, draws=DRAWS // 2)
    pseudo_multiplier = bootstrap.pseudo_families(1)[1:]
    resampled = []
    for classes, item, row, column, mass in tables:
        cells, cell = np.unique(row.astype(np.intp) * classes + column, return_inverse=True)
        rows, columns = np.divmod(cells, classes)
        order = np.argsort(mass)  # so that no sum depends on the order of the items
        observed = _Table(classes, rows, columns, totals(cell[order], mass[order])[:, None])
        draws = bootstrap.totals(family[item], mass, cell, len(cells))
        size = float(observed.mass.sum()) / len(names)
        table = _Table(classes, rows, columns, draws)
        resampled.append(_Resampled(observed, table, size, size * pseudo_multiplier))
    return resampled
