"""Which ratings are tie-breaks, and the independent ratings that remain.

A tie-break is asked for because an item's first ratings split, and it sides with one of them, so
it would flatter any measure of agreement. The app records its own. Labels from elsewhere do not
say, so one rule recognises them from the answers alone, whatever the order of the rows:

    Extra ratings are tie-breaks if the items that have them are disputed more often than items
    chosen at random would be (`_follows_splits`). Each such item then counts without its extra
    ratings. Where the data cannot show whose those were, every possibility counts with its
    probability (`_first_panel_probabilities`).
"""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer]
Floats = NDArray[np.float64]

_MOST_RATINGS = 7
"""An item with more ratings was given to a whole team. It has too many subsets to weigh."""
_LEVEL = 0.01
"""The test is conservative: random extra ratings reach this level far less often."""
_LEVEL_IF_NONE_UNANIMOUS = 0.2
"""A mistake at this lax level changes only a few items: more would include a unanimous one."""
_DECISIVE_ODDS = 10
"""Odds at which a rater counts as the tie-breaker of an item, or as a tie-breaker throughout."""
_PRIOR_RATINGS = 20
"""A rater's odds are shrunk towards the team's, as if by this many ratings."""
_EM_STEPS = 50


@dataclass(frozen=True, slots=True)
class Panels:
    """Groups of two or more ratings of one item, none of which is a tie-break.

    `position` and `weight` are per panel. An item has one panel of weight 1, or one for each
    possible choice of its first raters, weighted by probability. `panel`, `rater` and `value` are
    per rating, sorted by panel.
    """

    position: Integers
    weight: Floats
    panel: Integers
    rater: Integers
    value: Integers

    @classmethod
    def of(
        cls,
        position: Integers,
        rater: Integers,
        value: Integers,
        recorded: NDArray[np.bool_],
        *,
        ordinal: bool,
    ) -> Self:
        """From ratings sorted by item and rater, of which `recorded` marks known tie-breaks."""
        kept = ~recorded | _stands_in(position, rater, recorded)
        ratings = position[kept], rater[kept], value[kept]
        panels = cls._joined(_without_extra_ratings(_by_size(*ratings), ordinal=ordinal))
        given = np.bincount(rater[_ratings_of_item(position) > 1])
        counted = np.bincount(panels.rater, panels.weight[panels.panel], minlength=len(given))
        # The few other items of a rater who is called in to break ties are no random sample.
        is_tie_breaker = given - counted > _DECISIVE_ODDS * (counted + 1)
        return panels._without(is_tie_breaker[panels.rater])

    def votes(self, classes: int) -> NDArray[np.int32]:
        """[panel, class]: how many raters gave the class."""
        votes = np.zeros((len(self.position), classes), dtype=np.int32)
        np.add.at(votes, (self.panel, self.value), 1)
        return votes

    @classmethod
    def _joined(cls, blocks: list["_Block"]) -> Self:
        none = np.zeros((0, 2), dtype=np.int32)
        blocks = blocks or [_Block(none[:, 0], np.zeros(0), none, none)]
        sizes = np.concatenate([np.full(len(block.position), block.size) for block in blocks])
        position, weight, rater, value = (
            np.concatenate(columns, axis=None) for columns in zip(*blocks, strict=True)
        )
        return cls(position, weight, np.repeat(np.arange(len(sizes)), sizes), rater, value)

    def _without(self, dropped: NDArray[np.bool_]) -> Self:
        remains = np.bincount(self.panel[~dropped], minlength=len(self.position)) > 1
        kept = ~dropped & remains[self.panel]
        panel = (np.cumsum(remains) - 1)[self.panel[kept]]
        return type(self)(
            self.position[remains], self.weight[remains], panel, self.rater[kept], self.value[kept]
        )


class _Block(NamedTuple):
    """Panels of one size. `rater` and `value` are [panel, seat]."""

    position: Integers
    weight: Floats
    rater: Integers
    value: Integers

    @property
    def size(self) -> int:
        return int(self.rater.shape[1])

    def take(self, rows: NDArray[np.bool_]) -> "_Block":
        return _Block(self.position[rows], self.weight[rows], self.rater[rows], self.value[rows])

    def extended(self, other: "_Block") -> "_Block":
        return _Block._make(map(np.concatenate, zip(self, other, strict=True)))


def _ratings_of_item(position: Integers) -> Integers:
    return np.bincount(position)[position]


def _stands_in(
    position: Integers, rater: Integers, recorded: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Recorded tie-breaks that take the place of a withdrawn rating.

    When a rater withdraws, the items on which they agreed are rated again, and the disputed ones
    are not, as they still have two ratings. Leaving those out would keep only the easy items.
    """
    others = np.bincount(position, ~recorded)[position]
    return recorded & (others < 2) & np.isin(rater, rater[~recorded])


def _by_size(position: Integers, rater: Integers, value: Integers) -> list[_Block]:
    """Smallest first, and each sorted by its contents, so that no sum depends on the row order."""
    sizes, blocks = _ratings_of_item(position), []
    for size in np.unique(sizes[sizes > 1]):
        items, raters, values = (
            column[sizes == size].reshape(-1, size) for column in (position, rater, value)
        )
        order = np.lexsort((*raters.T, *values.T))
        blocks.append(_Block(items[order, 0], np.ones(len(order)), raters[order], values[order]))
    return blocks


def _without_extra_ratings(blocks: list[_Block], *, ordinal: bool) -> list[_Block]:
    """Compare each size of panel with the smaller ones, and reduce it to the first that it was
    drawn from by splits. Items that share no rater with those, and are not all disputed, belong
    to another study, whose raters may simply agree less."""
    settled: list[_Block] = []
    for block in blocks:
        rest = block
        for index, smaller in enumerate(settled if block.size <= _MOST_RATINGS else ()):
            related = np.asarray(np.isin(block.rater, smaller.rater).any(axis=1))
            related |= _is_split(block.value[~related]).all()
            if related.any() and _follows_splits(block.take(related), smaller):
                first = _first_panels(block.take(related), smaller, ordinal=ordinal)
                settled[index], rest = smaller.extended(first), block.take(~related)
                break
        if len(rest.position):
            settled.append(rest)
    return settled


def _subsets(larger: _Block, smaller: _Block) -> Integers:
    """[subset, seat]: each way to pick a panel of the smaller size from the larger."""
    return np.array(list(combinations(range(larger.size), smaller.size)))


def _is_split(values: Integers) -> NDArray[np.bool_]:
    return np.asarray((values != values[..., :1]).any(axis=-1))


def _follows_splits(larger: _Block, smaller: _Block) -> bool:
    """Whether the items with extra ratings are too often disputed to be a random choice.

    If they are random, a subset of their ratings splits as often as a smaller panel does. Their
    number of splits, of all splits, is then at most binomial with their share of the items.

    Where none of them is unanimous, a few suffice. If two raters agree with probability a, n
    raters are unanimous with probability at least a^(n - 1), by Jensen's inequality.
    """
    from scipy.special import betainc

    items = len(larger.position)
    all_items = items + smaller.weight.sum()
    splits = _is_split(larger.value[:, _subsets(larger, smaller)]).mean(axis=1).sum()
    other_splits = smaller.weight[_is_split(smaller.value)].sum()
    split_share = (splits + other_splits) / all_items
    if splits / items <= split_share:
        return False
    if _is_split(larger.value).all():
        unanimous = (1 - split_share) ** ((larger.size - 1) / (smaller.size - 1))
        if (1 - unanimous) ** items <= _LEVEL_IF_NONE_UNANIMOUS:
            return True
    return bool(betainc(splits, other_splits + 1, items / all_items) <= _LEVEL)


def _first_panels(larger: _Block, smaller: _Block, *, ordinal: bool) -> _Block:
    probability = _first_panel_probabilities(larger, smaller, ordinal=ordinal)
    item, subset = np.nonzero(probability)
    seats = item[:, None], _subsets(larger, smaller)[subset]
    return _Block(
        larger.position[item], probability[item, subset], larger.rater[seats], larger.value[seats]
    )


def _first_panel_probabilities(larger: _Block, smaller: _Block, *, ordinal: bool) -> Floats:
    """[item, subset]: the probability that these raters came first.

    It is proportional to the chance that such answers bring extra ratings, times the odds that
    the remaining raters give extra ratings rather than first ones. The chances are fitted by EM
    (Dempster, Laird and Rubin, 1977): each is the share of first panels with that kind of split
    which got extra ratings.
    """
    subsets = _subsets(larger, smaller)
    raters = max(larger.rater.max(), smaller.rater.max()) + 1
    on_larger = np.bincount(larger.rater.ravel(), minlength=raters)
    on_smaller = np.bincount(smaller.rater.ravel(), smaller.weight.repeat(smaller.size), raters)

    def of_other_raters(odds: Floats) -> Floats:
        seated = odds[larger.rater]
        return np.asarray(seated.prod(axis=1, keepdims=True) / seated[:, subsets].prod(axis=2))

    plain_odds = of_other_raters(on_larger / (on_smaller + 0.5))
    runner_up, best = np.sort(plain_odds, axis=1)[:, -2:].T
    decided = best > _DECISIVE_ODDS * runner_up
    decided &= decided.mean() > 0.5  # in a crowd, a few raters have high odds by chance
    prior = _PRIOR_RATINGS * on_larger.sum() / on_smaller.sum()
    by_rater = of_other_raters((on_larger + prior) / (on_smaller + _PRIOR_RATINGS))

    kind = _kind_of_split(larger.value[:, subsets], ordinal=ordinal)
    kinds = int(kind.max()) + 1
    left_alone = np.bincount(_kind_of_split(smaller.value, ordinal=ordinal), smaller.weight, kinds)
    chance = np.ones(kinds)
    if _is_split(larger.value).all():
        chance[0] = 0
    for _ in range(_EM_STEPS):
        probability = by_rater * chance[kind]
        probability[decided] = plain_odds[decided] == best[decided, None]
        probability /= probability.sum(axis=1, keepdims=True)
        followed = np.bincount(kind.ravel(), probability.ravel(), kinds)
        chance = followed / np.maximum(followed + left_alone[:kinds], 1e-12)
    probability[probability < 1e-4] = 0
    return np.asarray(probability / probability.sum(axis=1, keepdims=True))


def _kind_of_split(values: Integers, *, ordinal: bool) -> Integers:
    """0 for unanimous answers. Splits differ in whether they leave a majority, and on an ordinal
    scale in their width, as a team may break only some kinds."""
    most_votes = (values[..., :, None] == values[..., None, :]).sum(axis=-1).max(axis=-1)
    width = np.ptp(values, axis=-1) if ordinal else _is_split(values)
    return np.asarray(2 * width.astype(np.intp) + (2 * most_votes <= values.shape[-1]))
