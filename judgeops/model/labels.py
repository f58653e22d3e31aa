"""One criterion's labels over a pool: each item's reference label, and the independent ratings
that show how well the raters agree.

A tie-break is asked for because an item's first ratings split. It is selected on their outcome, so
it would inflate any measure of agreement. The app records its own (`is_tie_break`). Labels from
elsewhere do not say, so one rule recognises them from the answers, whatever the order of the rows:

    Extra ratings are tie-breaks if the items that have them are disputed more often than items
    chosen at random would be (`_follows_splits`). Each such item then counts without its extra
    ratings. Where the data cannot show whose those were, every possibility counts with its
    probability (`_first_panel_probabilities`).
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from judgeops.model.definition import Criterion
from judgeops.model.scales import Scale
from judgeops.model.verdicts import MISSING, value_codes

Integers = NDArray[np.integer]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_MOST_RATINGS = 7
"""An item with more ratings is taken to have gone to a whole team. This also bounds the subsets."""
_LEVEL = 0.01
"""Strict, because taking random extra ratings for tie-breaks discards real information."""
_LEVEL_IF_NONE_UNANIMOUS = 0.2
"""A mistake at this lax level changes only a few items: more would include a unanimous one."""
_DECISIVE_ODDS = 10
"""Odds at which a rater counts as the tie-breaker of an item, or as a tie-breaker throughout.
10 to 1 is the conventional threshold for strong evidence."""
_PRIOR_RATINGS = 20
"""A rater's odds are shrunk towards the team's, as if by this many ratings, so that the chance
counts of a rater with few items do not decide who came first."""
_EM_STEPS = 50
"""A fixed number bounds the time. EM fits only one chance for each kind of split."""
_NEGLIGIBLE = 1e-4
"""Less probable panels are dropped, so that an item whose first raters are clear has one panel."""


class LabelFacts(NamedTuple):
    """The parts of a `Label` that the figures depend on."""

    position: int
    rater: str
    kind: str
    value: str | None
    retracted: bool
    rubric: str | None
    tie_break: bool = False


@dataclass(frozen=True, slots=True)
class Labels:
    """The current ratings as parallel arrays, sorted by item and rater, and the reference.

    `value` indexes the scale, and is UNRESOLVED for "cannot tell". `reference[position]` is the
    scale's `reference_label`: UNRESOLVED for a tie or when nobody could tell, and MISSING for an
    unlabelled item. `tie_breaks` indexes the ratings that were recorded as such. `assisted`
    holds the labels given with a verdict in view, while the criterion has no others.
    """

    scale: Scale
    raters: tuple[str, ...]
    position: NDArray[np.int32]
    rater: NDArray[np.int32]
    value: NDArray[np.int8]
    reference: NDArray[np.int8]
    adjudicated: Mask
    tie_breaks: tuple[int, ...] = ()
    assisted: "Labels | None" = None

    @classmethod
    def of(cls, history: Iterable[LabelFacts], criterion: Criterion, size: int) -> Self:
        """`history` is every label of the criterion, oldest first."""
        scale = criterion.answer_scale
        codes = value_codes(scale)
        latest = {(row.kind, row.position, row.rater): row for row in history}
        counts = cache(criterion.stands)
        current = [
            row
            for row in latest.values()
            if not row.retracted and counts(row.rubric) and row.value in codes
        ]
        ratings = sorted(row for row in current if row.kind == "rating")
        rated = _answers_by_item(ratings)
        ruled = _answers_by_item(row for row in current if row.kind == "adjudication")
        raters = {name: code for code, name in enumerate(sorted({row.rater for row in ratings}))}

        combined = cache(scale.reference_label)  # many items, but few distinct sets of answers
        labelled = list(rated.keys() | ruled.keys())
        reference = np.full(size, MISSING, dtype=np.int8)
        reference[labelled] = [
            codes[combined(tuple(rated.get(at, ())), tuple(ruled.get(at, ())))] for at in labelled
        ]
        adjudicated = np.zeros(size, dtype=np.bool_)
        adjudicated[list(ruled)] = True
        assisted = None
        if not labelled:
            in_view = [row._replace(kind="rating") for row in current if row.kind == "assisted"]
            assisted = cls.of(in_view, criterion, size) if in_view else None
        return cls(
            scale=scale,
            raters=tuple(raters),
            position=np.array([row.position for row in ratings], dtype=np.int32),
            rater=np.array([raters[row.rater] for row in ratings], dtype=np.int32),
            value=np.array([codes[row.value] for row in ratings], dtype=np.int8),
            reference=reference,
            adjudicated=adjudicated,
            tie_breaks=tuple(index for index, row in enumerate(ratings) if row.tie_break),
            assisted=assisted,
        )

    def panels(self, within: Mask | None = None) -> "Panels":
        """The ratings behind every figure of agreement: no tie-break, and no "cannot tell".

        Only the items `within` are read, so that one split's figures reveal nothing of the other.
        """
        used = self.value >= 0
        if within is not None:
            used &= within[self.position]
        recorded = np.isin(np.flatnonzero(used), self.tie_breaks)
        ratings = self.position[used], self.rater[used], self.value[used]
        return Panels.of(*ratings, recorded, ordered=self.scale.ordered)


def _answers_by_item(labels: Iterable[LabelFacts]) -> dict[int, list[str | None]]:
    answers = defaultdict(list)
    for label in labels:
        answers[label.position].append(label.value)
    return answers


def is_tie_break(first_answers: Sequence[str | None], raters: int) -> bool:
    """Whether a further rating counts only because the `raters` planned ones split."""
    return len(first_answers) >= raters and len(set(first_answers) - {None}) > 1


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
        cls, position: Integers, rater: Integers, value: Integers, recorded: Mask, *, ordered: bool
    ) -> Self:
        """From ratings sorted by item and rater, of which `recorded` marks known tie-breaks."""
        # When a rater withdraws, the items on which they agreed are rated again, and the disputed
        # ones are not. Their tie-breaks then count, or only the easy items would remain.
        alone = np.bincount(position, ~recorded)[position] < 2
        used = ~recorded | (alone & np.isin(rater, rater[~recorded]))
        blocks = _by_size(position[used], rater[used], value[used])
        panels = cls._joined(_without_extra_ratings(blocks, ordered=ordered))
        rated = np.bincount(rater[np.bincount(position)[position] > 1])
        counted = np.bincount(panels.rater, panels.weight[panels.panel], minlength=len(rated))
        # The few other items of a rater who is called in to break ties are no random sample.
        is_tie_breaker = rated - counted > _DECISIVE_ODDS * (counted + 1)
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

    def _without(self, dropped: Mask) -> Self:
        remains = np.bincount(self.panel[~dropped], minlength=len(self.position)) > 1
        used = ~dropped & remains[self.panel]
        panel = (np.cumsum(remains) - 1)[self.panel[used]]
        return type(self)(
            self.position[remains], self.weight[remains], panel, self.rater[used], self.value[used]
        )


class _Block(NamedTuple):
    """Panels of one size. `rater` and `value` are [panel, rating]."""

    position: Integers
    weight: Floats
    rater: Integers
    value: Integers

    @property
    def size(self) -> int:
        return int(self.rater.shape[1])

    def take(self, rows: Mask) -> "_Block":
        return _Block(self.position[rows], self.weight[rows], self.rater[rows], self.value[rows])

    def extended(self, other: "_Block") -> "_Block":
        return _Block._make(map(np.concatenate, zip(self, other, strict=True)))


def _by_size(position: Integers, rater: Integers, value: Integers) -> list[_Block]:
    """Smallest first, and each sorted by its contents, so that no sum depends on the row order."""
    sizes, blocks = np.bincount(position)[position], []
    for size in np.unique(sizes[sizes > 1]):
        items, raters, values = (
            column[sizes == size].reshape(-1, size) for column in (position, rater, value)
        )
        order = np.lexsort((*raters.T, *values.T))
        blocks.append(_Block(items[order, 0], np.ones(len(order)), raters[order], values[order]))
    return blocks


def _without_extra_ratings(blocks: list[_Block], *, ordered: bool) -> list[_Block]:
    """Reduce each size of panel to the smallest size whose splits its extra ratings follow.

    Items that share no rater with the smaller panels, and are not all disputed, are left alone:
    they belong to another study, whose raters may simply agree less.
    """
    settled: list[_Block] = []
    for block in blocks:
        rest = block
        for index, smaller in enumerate(settled):
            if block.size > _MOST_RATINGS:
                break
            related = np.asarray(np.isin(block.rater, smaller.rater).any(axis=1))
            related |= _is_split(block.value[~related]).all()
            if related.any() and _follows_splits(block.take(related), smaller):
                first = _first_panels(block.take(related), smaller, ordered=ordered)
                settled[index], rest = smaller.extended(first), block.take(~related)
                break
        if len(rest.position):
            settled.append(rest)
    return settled


def _subsets(larger: _Block, smaller: _Block) -> Integers:
    """[subset, rating]: each way to pick a panel of the smaller size from the larger."""
    return np.array(list(combinations(range(larger.size), smaller.size)))


def _is_split(values: Integers) -> Mask:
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


def _first_panels(larger: _Block, smaller: _Block, *, ordered: bool) -> _Block:
    probability = _first_panel_probabilities(larger, smaller, ordered=ordered)
    item, subset = np.nonzero(probability)
    chosen = item[:, None], _subsets(larger, smaller)[subset]
    return _Block(
        larger.position[item], probability[item, subset], larger.rater[chosen], larger.value[chosen]
    )


def _first_panel_probabilities(larger: _Block, smaller: _Block, *, ordered: bool) -> Floats:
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

    def odds_of_extra_raters(odds: Floats) -> Floats:
        by_rating = odds[larger.rater]
        of_all = by_rating.prod(axis=1, keepdims=True)
        return np.asarray(of_all / by_rating[:, subsets].prod(axis=2))

    plain_odds = odds_of_extra_raters(on_larger / (on_smaller + 0.5))  # so as not to divide by 0
    runner_up, best = np.sort(plain_odds, axis=1)[:, -2:].T
    decided = best > _DECISIVE_ODDS * runner_up
    decided &= decided.mean() > 0.5  # in a crowd, a few raters have high odds by chance
    prior = _PRIOR_RATINGS * on_larger.sum() / on_smaller.sum()
    by_rater = odds_of_extra_raters((on_larger + prior) / (on_smaller + _PRIOR_RATINGS))

    kind = _kind_of_split(larger.value[:, subsets], ordered=ordered)
    kinds = int(kind.max()) + 1
    left_alone = np.bincount(_kind_of_split(smaller.value, ordered=ordered), smaller.weight, kinds)
    chance = np.ones(kinds)
    if _is_split(larger.value).all():
        chance[0] = 0
    for _ in range(_EM_STEPS):
        probability = by_rater * chance[kind]
        probability[decided] = plain_odds[decided] == best[decided, None]
        probability /= probability.sum(axis=1, keepdims=True)
        followed = np.bincount(kind.ravel(), probability.ravel(), kinds)
        chance = followed / np.maximum(followed + left_alone[:kinds], 1e-12)
    probability[probability < _NEGLIGIBLE] = 0
    return np.asarray(probability / probability.sum(axis=1, keepdims=True))


def _kind_of_split(values: Integers, *, ordered: bool) -> Integers:
    """0 for unanimous answers. Splits differ in whether they leave a majority, and on an ordinal
    scale in their width, as a team may break only some kinds."""
    most_votes = (values[..., :, None] == values[..., None, :]).sum(axis=-1).max(axis=-1)
    width = np.ptp(values, axis=-1) if ordered else _is_split(values)
    return np.asarray(2 * width.astype(np.intp) + (2 * most_votes <= values.shape[-1]))
