"""Quadratically weighted kappa between raters' numbers, with intervals over families.

    kappa = 1 - mean((x - y)²) / (mean(x²) + mean(y²) - 2 mean(x) mean(y))

On the steps of an ordinal scale this is Cohen's (1968) weighted kappa, and on any numbers it is
Lin's (1989) concordance correlation. Five sums give it, however many distinct numbers there are.
Half of the draws have a pseudo-family whose two numbers are the lowest and the highest seen, and
half one that agrees on whichever of those is farther from the middle.
"""

import numpy as np

from judgeops.results import Figure
from judgeops.stats.agreement import ONE_CLASS
from judgeops.stats.bootstrap import Bootstrap, percentile_interval
from judgeops.stats.confusion import ratio
from judgeops.stats.grouping import Codes, Floats, renumbered
from judgeops.stats.multipliers import DRAWS, family_keys


def pair_concordance(first: Floats, second: Floats, family: Codes, weight: Floats) -> Figure:
    """Of two raters' numbers on the same items.

    >>> first, second = np.array([1.0, 2, 3, 4]), np.array([2.0, 3, 4, 5])
    >>> round(pair_concordance(first, second, np.arange(4), np.ones(4)).value, 3)
    0.714
    """
    numbers: Floats = np.array([first, second], dtype=np.float64)
    if not np.ptp(numbers):
        return Figure.undefined(ONE_CLASS)
    numbers = _centred(numbers)
    return _figure(*_resampled([weight * _terms(*numbers)], family, numbers)[0])


def concordance_beside_rater(
    ratings: Floats, item: Codes, verdict: Floats, family: Codes, weight: Floats
) -> tuple[Figure, Figure, Figure]:
    """With one rater's number: of the judge, of another rater, and the first less the second.

    Each `item` has two or more of the `ratings`, and a `verdict`, a `family` and a `weight`. As in
    `agreement.beside_rater`, each of its raters is the reference in turn.

    >>> ratings, item = np.array([1.0, 1, 2, 4, 5, 5]), np.arange(3).repeat(2)
    >>> verdict, family = np.array([1.0, 3, 5]), np.arange(3)
    >>> figures = concordance_beside_rater(ratings, item, verdict, family, np.ones(3))
    >>> [round(figure.value, 3) for figure in figures]
    [0.941, 0.778, 0.163]
    """
    if not np.ptp(ratings):
        return (Figure.undefined(ONE_CLASS),) * 3
    numbers = _centred(np.append(ratings, verdict))
    ratings, verdict, size = numbers[: len(item)], numbers[len(item) :], np.bincount(item)
    mean, square = (np.bincount(item, ratings**power) / size for power in (1, 2))
    spread, one = np.maximum(square - mean**2, 0), np.ones(len(size))
    of_judge = [one, mean, verdict, square + verdict**2, spread + (mean - verdict) ** 2]
    of_rater = [one, mean, mean, 2 * square, 2 * spread * size / (size - 1)]
    tables = [weight * np.array(of_judge), weight * np.array(of_rater)]
    (judge, judge_draws), (rater, rater_draws) = _resampled(tables, family, numbers)
    difference = _figure(judge - rater, judge_draws - rater_draws[::-1])
    return _figure(judge, judge_draws), _figure(rater, rater_draws), difference


def _centred(numbers: Floats) -> Floats:
    """Draws have single precision."""
    return np.asarray((numbers - np.median(numbers)) / np.ptp(numbers))


def _terms(x: Floats, y: Floats) -> Floats:
    return np.array([np.ones_like(x), x, y, x**2 + y**2, (x - y) ** 2])


def _kappa(sums: Floats) -> Floats:
    total, x, y, squares, apart = sums
    return np.asarray(1 - ratio(apart, squares - 2 * x * y / total))


def _figure(value: float, draws: Floats) -> Figure:
    return percentile_interval(round(value, 12), draws)


def _resampled(tables: list[Floats], family: Codes, numbers: Floats) -> list[tuple[float, Floats]]:
    """For each table of [term, item]: its kappa, and the joint draws of that as [side, draw]."""
    family = renumbered(family)
    families = int(family.max()) + 1
    keys = family_keys(family, families, *(0 + np.concatenate(tables).round(9)))
    bootstrap = Bootstrap(keys, draws=DRAWS // 2)
    total = bootstrap.summing(family)
    pseudo = bootstrap.pseudo_families(tables[0][0].sum() / families)[1:]
    low, high = numbers.min(), numbers.max()
    far = max(low, high, key=abs)
    ends = _terms(np.array([low, far]), np.array([high, far]))
    ends[1:3, 0] = (low + high) / 2  # either rater may be the one who is low
    results = []
    for terms in tables:
        draws = np.array([total(term) for term in terms])[:, None] + ends[:, :, None] * pseudo
        results.append((float(_kappa(terms.sum(axis=1))), _kappa(draws)))
    return results
