"""Agreement between raters, with intervals in which each family counts as one cluster.

Intervals come from a Bayesian bootstrap. Its prior is worth two families, so that a few items of
perfect agreement do not look certain.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from judgeops.results import Figure
from judgeops.stats.cells import Codes, Floats
from judgeops.stats.figures import interval, kappa, ratio
from judgeops.stats.resampling import SEED

Families = NDArray[Any]
DRAWS = 1000
ONE_CLASS = "The raters gave only one class, so chance alone explains their agreement."


def alpha(votes: NDArray[np.int64], family: Families, *, ordinal: bool) -> Figure:
    """Krippendorff's alpha of `votes[item, class]`, over the items with two or more."""
    import krippendorff

    pairable = votes.sum(axis=1) > 1
    if not pairable.any():
        return Figure.undefined("No item has two raters' labels.")
    votes, family = votes[pairable], family[pairable]
    given = votes.any(axis=0)
    if given.sum() < 2:
        return Figure.undefined(ONE_CLASS)
    votes = votes[:, given]
    value = krippendorff.alpha(
        value_counts=votes, level_of_measurement="ordinal" if ordinal else "nominal"
    )
    pairs = votes[:, :, None] * (votes[:, None, :] - np.eye(votes.shape[1]))
    coincidences = pairs / (votes.sum(axis=1) - 1)[:, None, None]
    (draws,) = _bootstrap([coincidences], family)
    return interval(float(value), _alpha(draws + draws.swapaxes(0, 1), ordinal=ordinal))


def pair_kappa(first: Codes, second: Codes, family: Families, classes: int) -> Figure:
    """Cohen's kappa of two raters' classes on the same items."""
    tables = _item_tables(np.eye(classes)[first], np.eye(classes)[second])
    (draws,) = _bootstrap([tables], family)
    return _kappa_figure(tables.sum(axis=0), _kappa(draws))


def beside_rater(
    votes: NDArray[np.int64], verdict: Codes, family: Families
) -> tuple[Figure, Figure, Figure]:
    """Kappa with one rater's label: of the judge, of another rater, and the first less the second.

    Each item has two or more `votes`, and each of its raters takes a turn as the reference.
    """
    classes, raters = votes.shape[1], votes.sum(axis=1, keepdims=True)
    judged = _item_tables(votes / raters, np.eye(classes)[verdict])
    rated = (votes / raters / (raters - 1))[:, :, None] * (votes[:, None, :] - np.eye(classes))
    judge_draws, rater_draws = map(_kappa, _bootstrap([judged, rated], family))
    judge = _kappa_figure(judged.sum(axis=0), judge_draws)
    rater = _kappa_figure(rated.sum(axis=0), rater_draws)
    if judge.value is None or rater.value is None:
        return judge, rater, Figure.undefined(ONE_CLASS)
    return judge, rater, interval(judge.value - rater.value, judge_draws - rater_draws)


def _item_tables(rows: Floats, columns: Floats) -> Floats:
    return rows[:, :, None] * columns[:, None, :]


def _kappa(tables: Floats) -> Floats:
    """Of [class, class, ...] tables with nothing unresolved."""
    padded = np.zeros((len(tables) + 1, len(tables) + 1, *tables.shape[2:]))
    padded[:-1, :-1] = tables
    return kappa(padded)


def _kappa_figure(table: Floats, draws: Floats) -> Figure:
    value = float(_kappa(np.round(table, 9)))
    return Figure.undefined(ONE_CLASS) if np.isnan(value) else interval(value, draws)


def _alpha(coincidences: Floats, *, ordinal: bool) -> Floats:
    """Of symmetric [class, class, draw] tables, for a large population."""
    totals = coincidences.sum(axis=1)
    ranks = np.cumsum(totals, axis=0) - totals / 2
    distance = (ranks[:, None] - ranks) ** 2 if ordinal else 1 - np.eye(len(totals))[:, :, None]
    by_chance = (totals[:, None] * totals * distance).sum(axis=(0, 1)) / totals.sum(axis=0)
    return 1 - ratio((coincidences * distance).sum(axis=(0, 1)), by_chance)


def _bootstrap(tables: list[Floats], family: Families) -> list[Floats]:
    """Joint draws, [class, class, draw], of the sums of several [item, class, class] tables."""
    items, classes = tables[0].shape[:2]
    names, member = np.unique(family, return_inverse=True)
    rows = np.zeros((len(names), len(tables) * classes**2))
    np.add.at(rows, member, np.hstack([table.reshape(items, -1) for table in tables]))
    kinds, copies = _kinds(np.round(rows, 6))
    rng = np.random.default_rng(SEED)
    draws = kinds.T @ rng.standard_gamma(copies[:, None], (len(copies), DRAWS))
    family_size = rows.sum() / len(names) / len(tables)
    draws += family_size * rng.standard_gamma(2 / classes**2, draws.shape)
    return list(draws.reshape(len(tables), classes, classes, DRAWS))


def _kinds(rows: Floats) -> tuple[Floats, Floats]:
    """Equal rows, which can share one multiplier, and how many there are of each."""
    ordered = rows[np.lexsort(rows.T)]
    starts = np.flatnonzero(np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1)))
    return ordered[starts], np.diff(starts, append=len(rows)).astype(np.float64)
