"""Pairwise comparisons as a tournament: which system beat which, and in what cycles."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from judgeops.stats.bootstrap import Bootstrap, Tail
from judgeops.stats.grouping import Codes, Floats, Mask, crossed, totals
from judgeops.stats.inclusion import effective_size
from judgeops.stats.multipliers import family_keys

_DRAWS, _FEWER_DRAWS, _MANY_SYSTEMS = 1000, 400, 30
"""Fewer than usual, since each draw needs a fit of its own, whose cost grows with the systems."""


@dataclass(frozen=True, eq=False)
class Games:
    """Weighted comparisons of the systems 0, 1, 2... In each, `first` < `second`, and `outcome` is
    1 if the first won, 0 if it lost and 0.5 for a tie. Families are numbered from 0.

    >>> first, second, outcome = np.array([[0, 1, 1], [1, 0, 1], [1, 0.5, 1]])
    >>> Games.of(2, first, second, outcome, np.ones(3), np.arange(3)).wins
    array([[0. , 1.5],
           [0.5, 0. ]])
    """

    systems: int
    first: Codes
    second: Codes
    outcome: Floats
    weight: Floats
    family: Codes

    @classmethod
    def of(
        cls, systems: int, one: Codes, other: Codes, outcome: Floats, weight: Floats, family: Codes
    ) -> Self:
        """`outcome` is for `one`. A system's games against itself are left out."""
        kept = one != other
        first, second = np.sort([one[kept], other[kept]], axis=0).astype(np.intp)
        outcome = np.where(one < other, outcome, 1 - outcome)[kept]
        family = np.unique(family[kept], return_inverse=True)[1]
        return cls(systems, first, second, outcome, weight[kept], family)

    def _matrix(self, of_first: Floats, of_second: Floats) -> Floats:
        place, shape = self.first * self.systems + self.second, (self.systems, self.systems)
        upper, lower = (totals(place, v, self.systems**2) for v in (of_first, of_second))
        return np.asarray(upper.reshape(shape) + lower.reshape(shape).T)

    @cached_property
    def wins(self) -> Floats:
        """[i, j]: the weight of i's wins over j. A tie is half a win for each."""
        return self._matrix(self.weight * self.outcome, self.weight * (1 - self.outcome)).round(9)

    @cached_property
    def counts(self) -> Floats:
        """[i, j]: how often they met, unweighted."""
        ones = np.ones(len(self.weight))
        return self._matrix(ones, ones)

    def families_of(self, system: int) -> float:
        """Kish's effective number of families among a system's games."""
        played = (self.first == system) | (self.second == system)
        return effective_size(totals(self.family[played], self.weight[played]))

    def drawn_wins(self, *, prior_per_pair: bool) -> Floats:
        """[draw, i, j]: `wins` in the Bayesian bootstrap over families, with a pseudo-family that
        either side wins at random. Each pair has one, or else each system, spread over its pairs.
        """
        pair = crossed((self.first, self.second), len(self.first))
        pairs, families = int(pair.max()) + 1, int(self.family.max()) + 1
        keys = family_keys(self.family, families, pair, self.outcome, self.weight)
        bootstrap = Bootstrap(keys, draws=_FEWER_DRAWS if self.systems > _MANY_SYSTEMS else _DRAWS)
        won, lost = (
            bootstrap.totals(self.family, self.weight * share, pair, pairs)
            for share in (self.outcome, 1 - self.outcome)
        )
        met, opponents = self.counts > 0, np.count_nonzero(self.counts, axis=1)
        part = crossed((pair, self.family), len(pair))
        squares = totals(pair, self.weight * totals(part, self.weight)[part])
        typical = squares / totals(pair, self.weight)
        draws = np.zeros((self.systems, self.systems, bootstrap.draws))
        for index, (i, j) in enumerate(np.argwhere(np.triu(met))):
            count = 1 if prior_per_pair else 1 / min(opponents[i], opponents[j])
            pseudo = bootstrap.pseudo_families(typical[index], count)[1:]
            pseudo_won = pseudo * bootstrap.either_end()[1:]
            draws[i, j] = won[index] + pseudo_won
            draws[j, i] = lost[index] + pseudo - pseudo_won
        return np.moveaxis(draws, -1, 0).copy()

    @cached_property
    def _by_pair(self) -> list[Codes]:
        pair = self.first * self.systems + self.second
        ends = np.cumsum(np.bincount(pair, minlength=self.systems**2))
        return list(np.split(np.argsort(pair, kind="stable"), ends[:-1]))

    def p_of_lead(self, winner: int, loser: int) -> float:
        """The one-sided p-value that `winner` wins at most half of their games, from a `Tail`."""
        games = self._by_pair[min(winner, loser) * self.systems + max(winner, loser)]
        outcome = self.outcome[games] if winner < loser else 1 - self.outcome[games]
        family = np.unique(self.family[games], return_inverse=True)[1]
        weights = totals(family, self.weight[games])
        means = totals(family, self.weight[games] * outcome) / weights
        return Tail.of_mean(means, weights, "low").beyond(0.5)

    def cycles(self) -> list[tuple[list[int], float]]:
        """From each group of systems that beat each other in a circle, the cycle whose weakest lead
        is the clearest: its systems, each beating the next, and its p-value.

        That is the weakest lead's two-sided p-value times the number of pairs that met. If the true
        leads form no cycle, one of these is false, so Bonferroni's bound holds.
        """
        leads, cycles = self.wins > self.wins.T, []
        for members in mutual_groups(leads):
            if len(members) < 3:
                continue
            p = np.full((len(members), len(members)), np.inf)
            for i, j in np.argwhere(leads[np.ix_(members, members)]):
                p[i, j] = self.p_of_lead(members[i], members[j])
            weakest = p.copy()  # over the best path from i to j, by Floyd and Warshall's method
            for via in range(len(members)):
                weakest = np.minimum(weakest, np.maximum(weakest[:, [via]], weakest[[via]]))
            level = float(weakest.diagonal().min())
            cycle = members[_shortest_cycle(p <= level)].tolist()
            cycles.append((cycle, min(level * np.count_nonzero(self.counts), 1.0)))
        return cycles


def mutual_groups(edges: Mask) -> list[Codes]:
    """A directed graph's strongly connected components, each before any that it reaches.

    >>> mutual_groups(np.array([[0, 1, 0], [1, 0, 0], [1, 0, 0]]) > 0)
    [array([2]), array([0, 1])]
    """
    reaches = edges | np.eye(len(edges), dtype=np.bool_)
    for via in range(len(edges)):
        reaches |= reaches[:, [via]] & reaches[[via]]
    leader = (reaches & reaches.T).argmax(axis=1)
    leaders = sorted(set(leader.tolist()), key=lambda node: (-reaches[node].sum(), node))
    return [np.flatnonzero(leader == node) for node in leaders]


def _shortest_cycle(edges: Mask) -> list[int]:
    """By breadth-first search from every node at once. The graph must have a cycle."""
    paths = [[node] for node in range(len(edges))]
    seen = np.eye(len(edges), dtype=np.bool_)
    for path in paths:  # it grows
        if edges[path[-1], path[0]]:
            break
        for node in np.flatnonzero(edges[path[-1]] & ~seen[path[0]]).tolist():
            seen[path[0], node] = True
            paths.append([*path, node])
    return path
