"""Ratings of systems from their pairwise `Games`: Bradley-Terry, and Nash averaging.

Both are in log odds, with percentile intervals from the games' bootstrap.

>>> one, other = np.repeat([[0, 1, 0], [1, 2, 2]], 40, axis=1)
>>> games = Games.of(3, one, other, np.arange(120) % 4 > 0, np.ones(120), np.arange(120))
>>> [round(rating.value, 2) for rating in bradley_terry(games)]
[0.76, 0.0, -0.76]
>>> averages, mixture = nash_averages(games)
>>> [round(average.value, 2) for average in averages], mixture
([0.0, -1.1, -1.1], array([1., 0., 0.]))
"""

import numpy as np

from judgeops.results import Figure
from judgeops.stats.bootstrap import percentile_interval
from judgeops.stats.games import Games, mutual_groups
from judgeops.stats.grouping import Codes, Floats, Mask

_NEWTON_STEPS, _TOLERANCE = 60, 1e-7
_DRAWS_TOLERANCE = 0.01
"""After a Newton step this short, a draw is within about its square of the solution."""
_NEAR_COPY = 0.25
"""Systems are near copies if their log odds against each other system lie this close: 6 points."""
_CHALLENGERS = 16
"""How many systems join the search for an equilibrium at a time. Most use fewer."""
_SHORTFALL = 3
"""A bootstrap of m families is about this many parts in m narrower than Student's interval."""


def bradley_terry(games: Games) -> list[Figure]:
    """The ratings r of greatest weighted likelihood, if i beats j with the chance
    1 / (1 + exp(r_j - r_i)) (Bradley and Terry, 1952). A tie is half a win.

    They exist only within a group in which every part has taken something from the rest (Ford,
    1957). Each such group is fitted alone and has the mean 0. A system alone in its group has none.
    """
    ratings = [Figure.undefined(_why_unrated(games, system)) for system in range(games.systems)]
    groups = [members for members in mutual_groups(games.wins > 0) if len(members) > 1]
    if not groups:
        return ratings
    draws = games.drawn_wins(prior_per_pair=False)
    for members in groups:
        among = np.ix_(members, members)
        fitted = _fit(games.wins[among][None], np.zeros(len(members)), _TOLERANCE)[0]
        drawn = _fit(_among(draws, members), fitted, _DRAWS_TOLERANCE)
        for index, system in enumerate(members):
            rating = round(fitted[index], 9) + 0
            widening = 1 + _SHORTFALL / games.families_of(system)
            ratings[system] = percentile_interval(
                rating, rating + widening * (drawn[:, index] - rating)
            )
    return ratings


def _among(tables: Floats, systems: Codes) -> Floats:
    return np.asarray(tables[:, systems[:, None], systems])


def _why_unrated(games: Games, system: int) -> str:
    won, lost = games.wins[system].any(), games.wins[:, system].any()
    if won and lost:
        return "It always lost to some systems and always beat the others, so no rating fits best."
    if won or lost:
        return f"It {'won' if won else 'lost'} every comparison, so it has no finite rating."
    return "It was compared with no other system."


def _fit(wins: Floats, start: Floats, tolerance: float) -> Floats:
    """[draw, system], by Newton's method. Steps are cut to 1, since long ones can overshoot."""
    played, won = wins + wins.swapaxes(1, 2), wins.sum(axis=2)
    ratings, moving = np.tile(start, (len(wins), 1)), np.arange(len(wins))
    for _ in range(_NEWTON_STEPS):
        strength = np.exp(ratings[moving])
        chance = strength[:, :, None] / (strength[:, :, None] + strength[:, None, :])
        expected = played[moving] * chance
        step = _centred_solution(expected * (1 - chance), won[moving] - expected.sum(axis=2))
        longest = np.abs(step).max(axis=1)
        ratings[moving] += step / np.maximum(longest, 1)[:, None]
        if not len(moving := moving[longest > tolerance]):
            break
    return ratings


def _centred_solution(weights: Floats, target: Floats) -> Floats:
    """[draw, i]: the r with the mean 0 for which Σ_j weights_ij (r_i - r_j) = target_i."""
    degrees = weights.sum(axis=2)
    laplacian = degrees[:, :, None] * np.eye(degrees.shape[1]) - weights
    centring = degrees.mean(axis=1)[:, None, None]
    return np.asarray(np.linalg.solve(laplacian + centring, target[:, :, None])[:, :, 0])


def nash_averages(games: Games) -> tuple[list[Figure], Floats]:
    """Each system's Nash average A p, and the mixture p (Balduzzi et al., 2018).

    A_ij is the log odds that i beats j. Of the mixtures that no system beats, A p ≤ 0, p has the
    most entropy. So the best systems get 0, and a copy of a system only shares its part of p.
    Systems that no comparisons link are averaged apart.
    """
    averages = [Figure.undefined("It was compared with no other system.")] * games.systems
    mixture = np.zeros(games.systems)
    groups = [members for members in mutual_groups(games.counts > 0) if len(members) > 1]
    if not groups:
        return averages, mixture
    draws = games.drawn_wins(prior_per_pair=True)
    for members in groups:
        among = np.ix_(members, members)
        counts = games.counts[among]
        log_odds = _log_odds(games.wins[among][None], counts)
        distinct, original = np.unique(_originals(log_odds[0], counts), return_inverse=True)
        kept = np.ix_(distinct, distinct)
        weights = _discounted(log_odds[0][kept], counts[kept])
        payoffs = _completed(_among(log_odds, distinct), weights)[0]
        shares = maximum_entropy_equilibrium(payoffs)
        mixture[members] = (shares / np.bincount(original))[original]
        values = (payoffs @ shares)[original].round(6) + 0
        drawn_odds = _log_odds(_among(draws, members), counts)
        drawn_payoffs = _completed(drawn_odds, _discounted(log_odds[0], counts))
        drawn = np.array([matrix @ _equilibrium(matrix) for matrix in drawn_payoffs])
        for index, system in enumerate(members):
            averages[system] = percentile_interval(values[index], drawn[:, index].round(6) + 0)
    return averages, mixture


def _log_odds(wins: Floats, counts: Floats) -> Floats:
    """0 where two never met. If one won all n of their games, each side gets half a game more."""
    swept = (wins == 0) | (wins.swapaxes(1, 2) == 0)
    logs = np.log(np.where(swept, (wins > 0) * counts + 0.5, wins))
    return np.asarray(logs - logs.swapaxes(1, 2))


def _alike(log_odds: Floats, counts: Floats, within: float) -> Mask:
    """[i, j]: whether both met the same others, with log odds this close against each."""
    met, own = counts > 0, np.eye(len(counts), dtype=np.bool_)
    same = (met[:, None] == met[None]) & (np.abs(log_odds[:, None] - log_odds[None]) <= within)
    return np.asarray((same | own[:, None] | own[None]).all(axis=2))


def _originals(log_odds: Floats, counts: Floats) -> Codes:
    """For each system, the first that is level with it and has the same results against others."""
    copies = _alike(log_odds, counts, _TOLERANCE) & (np.abs(log_odds) <= _TOLERANCE)
    return np.asarray(copies.argmax(axis=1))


def _discounted(log_odds: Floats, counts: Floats) -> Floats:
    """The pairs' numbers of games, where near copies together count as one system."""
    near = _alike(log_odds, counts, _NEAR_COPY)
    copies = near.sum(axis=1)
    return np.asarray(counts * np.where(near, 1e-6, 1) / np.outer(copies, copies))


def _completed(log_odds: Floats, weights: Floats) -> Floats:
    """Two systems that never met get the difference of the ratings that fit the other pairs' log
    odds by weighted least squares (Jiang et al., 2011)."""
    if np.count_nonzero(weights) == len(weights) * (len(weights) - 1):
        return log_odds
    ratings = _centred_solution(weights[None], (weights * log_odds).sum(axis=2))
    return np.where(weights > 0, log_odds, ratings[:, :, None] - ratings[:, None, :])


def _equilibrium(payoffs: Floats) -> Floats:
    """A mixture p with A p ≤ 0: a system that none beats, else the p ≥ 0 and s ≥ 0 that solve
    A p + s = 0 and Σ p = 1. In a bootstrap draw there is only one. It is sought among the strongest
    systems, and those that beat the result join them until none does."""
    if (unbeaten := payoffs.max(axis=0) <= 0).any():
        return np.asarray(unbeaten / unbeaten.sum())
    from scipy.optimize import nnls

    mixture, lead = np.zeros(len(payoffs)), payoffs.mean(axis=1)
    is_tried = np.zeros(len(payoffs), dtype=np.bool_)
    while not is_tried.any() or (lead[~is_tried] > 0).any():
        is_tried[np.argsort(np.where(is_tried, np.inf, -lead))[:_CHALLENGERS]] = True
        among, size = payoffs[np.ix_(is_tried, is_tried)], int(is_tried.sum())
        equations = np.vstack([np.hstack([among, np.eye(size)]), np.repeat([1.0, 0.0], size)])
        mixture[is_tried] = nnls(equations, np.eye(size + 1)[-1], maxiter=100 * size)[0][:size]
        lead = payoffs @ mixture
    return mixture


def maximum_entropy_equilibrium(payoffs: Floats) -> Floats:
    """Of the mixtures p with A p ≤ 0, for an antisymmetric A, the one with the most entropy.

    >>> cycle = np.array([[0, 1, -1, -1], [-1, 0, 1, 1], [1, -1, 0, 0], [1, -1, 0, 0]])
    >>> (6 * maximum_entropy_equilibrium(cycle)).round(4)
    array([2., 2., 1., 1.])
    """
    size, start = len(payoffs), _equilibrium(payoffs)
    if np.count_nonzero(payoffs @ start > -_TOLERANCE) == 1:
        return start
    from scipy.linalg import null_space
    from scipy.optimize import LinearConstraint, linprog, minimize

    # Some equilibrium has p - A p > 0 (Tucker, 1956), and it uses every system that any can use.
    limits = np.block(
        [[payoffs, np.zeros((size, 1))], [payoffs - np.eye(size), np.ones((size, 1))]]
    )
    least = np.eye(size + 1)[-1]
    inner = np.asarray(linprog(-least, limits, np.zeros(2 * size), [1 - least], [1]).x)[:size]
    used = inner > -(payoffs @ inner)
    free = null_space(np.vstack([payoffs[np.ix_(used, used)], np.ones(used.sum())]), rcond=1e-9)
    directions = np.eye(size)[:, used] @ free
    if not directions.size:
        return np.asarray(inner * used)

    def negative_entropy(move: Floats) -> tuple[float, Floats]:
        shares = np.maximum(inner[used] + free @ move, 1e-15)
        return float(shares @ np.log(shares)), np.log(shares) @ free

    bounds = np.vstack([np.eye(size)[used], -payoffs[~used]])
    feasible = LinearConstraint(bounds @ directions, lb=-bounds @ inner)
    origin = np.zeros(free.shape[1])
    best = minimize(negative_entropy, origin, jac=True, constraints=[feasible], tol=1e-14)
    return np.asarray(inner * used + directions @ best.x)
