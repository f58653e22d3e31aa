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

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from judgeops.model.definition import Criterion
from judgeops.model.scales import MISSING, NOT_APPLICABLE, UNRESOLVED, Scale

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


class LabelSource(NamedTuple):
    rater: str
    kind: str
    retracted: bool
    rubric: str | None
    tie_break: bool


@dataclass(frozen=True, slots=True)
class LabelRows:
    """A criterion's `LabelFacts` as parallel arrays, oldest first. `source` and `answer` index
    `sources` and `answers`, which hold what many rows share."""

    position: NDArray[np.int32]
    source: NDArray[np.int32]
    answer: NDArray[np.int32]
    sources: Sequence[LabelSource]
    answers: Sequence[str | None]

    @classmethod
    def of(cls, history: Iterable[LabelFacts]) -> Self:
        sources: dict[tuple[str, str, bool, str | None, bool], int] = {}
        answers: dict[str | None, int] = {}
        position, source, answer = array("i"), array("i"), array("i")
        for at, rater, kind, value, retracted, rubric, tie_break in history:
            position.append(at)
            source.append(
                sources.setdefault((rater, kind, retracted, rubric, tie_break), len(sources))
            )
            answer.append(answers.setdefault(value, len(answers)))
        columns = np.array(position), np.array(source), np.array(answer)
        return cls(*columns, list(map(LabelSource._make, sources)), list(answers))

    def current(self, kind: str, criterion: Criterion) -> NDArray[np.intp]:
        """The rows of a kind that still count, sorted by item and rater."""
        rows = np.flatnonzero(self.where([each.kind == kind for each in self.sources]))
        keys = (self.position[rows].astype(np.int64) << 32) | self.raters(rows)[1]
        order = np.argsort(keys, kind="stable")
        rows = rows[order[np.diff(keys[order], append=-1) != 0]]
        counts = [not each.retracted and criterion.stands(each.rubric) for each in self.sources]
        return np.extract(self.where(counts)[rows], rows)

    def where(self, by_source: Sequence[bool]) -> Mask:
        return np.array(by_source, dtype=np.bool_)[self.source]

    def answered(self, answer: str) -> Mask:
        return np.array([each == answer for each in self.answers], dtype=np.bool_)[self.answer]

    def raters(self, rows: NDArray[np.intp]) -> tuple[tuple[str, ...], NDArray[np.int32]]:
        """The raters of some rows by name, and each row's index among them."""
        source = self.source[rows]
        names = sorted({self.sources[at].rater for at in np.bincount(source).nonzero()[0].tolist()})
        index = {name: code for code, name in enumerate(names)}
        codes = np.array([index.get(each.rater, -1) for each in self.sources], dtype=np.int32)
        return tuple(names), codes[source]


@dataclass(frozen=True, slots=True)
class Labels:
    """The current ratings as parallel arrays, sorted by item and rater, and the reference.

    `value` indexes the scale, and is UNRESOLVED for "cannot tell". `reference[position]` is the
    scale's `reference_label`: UNRESOLVED for a tie or when nobody could tell, and MISSING for an
    unlabelled item. `tie_breaks` indexes the ratings that were recorded as such. `assisted`
    holds the labels given with a verdict in view, while the criterion has no others.

    `number` is each rating's number, and `mean[position]` the raters' mean, or that of the leads'
    rulings if there are any. Both are NaN where there is none. An unresolved item keeps its mean.

    On a checklist, `not_applicable[position]` marks the UNRESOLVED checks that people took out.
    """

    scale: Scale
    raters: tuple[str, ...]
    position: NDArray[np.int32]
    rater: NDArray[np.int32]
    value: NDArray[np.int8]
    reference: NDArray[np.int8]
    adjudicated: Mask
    number: Floats
    mean: Floats
    tie_breaks: tuple[int, ...] = ()
    assisted: "Labels | None" = None
    not_applicable: Mask | None = None

    @classmethod
    def of(cls, history: Iterable[LabelFacts] | LabelRows, criterion: Criterion, size: int) -> Self:
        """`history` is every label of the criterion, oldest first."""
        rows = history if isinstance(history, LabelRows) else LabelRows.of(history)
        labels = cls._of_kind("rating", rows, criterion, size)
        if (labels.reference == MISSING).all():
            in_view = cls._of_kind("assisted", rows, criterion, size)
            return replace(labels, assisted=in_view if len(in_view.position) else None)
        return labels

    @classmethod
    def _of_kind(cls, kind: str, rows: LabelRows, criterion: Criterion, size: int) -> Self:
        scale = criterion.answer_scale
        code, number = (column[rows.answer] for column in scale.read(rows.answers))
        reference, mean = np.full(size, MISSING, dtype=np.int8), np.full(size, np.nan)
        ratings, rulings = (rows.current(each, criterion) for each in (kind, "adjudication"))
        ratings, rulings = (each[code[each] != MISSING] for each in (ratings, rulings))
        not_applicable = np.zeros(size, dtype=np.bool_) if scale.per_item else None
        for labels in (ratings, rulings):  # rulings replace the ratings of their items
            reference[rows.position[labels]], mean[rows.position[labels]] = UNRESOLVED, np.nan
            told = labels[code[labels] >= 0]
            is_first = np.diff(rows.position[told], prepend=-1) != 0
            items, item = rows.position[told][is_first], np.cumsum(is_first) - 1
            reference[items] = scale.references(item, code[told], number[told])
            mean[items] = _means(item, number[told])
            if not_applicable is not None:  # it is a vote like any other, and needs a majority
                at, is_out = rows.position[labels], rows.answered(NOT_APPLICABLE)[labels]
                parts = is_out | (code[labels] >= 0), is_out, code[labels] == reference[at]
                votes, votes_out, agreeing = (np.bincount(at, part)[at] for part in parts)
                not_applicable[at] = 2 * votes_out > votes
                reference[at[2 * agreeing <= votes]] = UNRESOLVED
                mean[not_applicable] = np.nan
        adjudicated = np.zeros(size, dtype=np.bool_)
        adjudicated[rows.position[rulings]] = True
        raters, rater = rows.raters(ratings)
        is_tie_break = rows.where([each.tie_break for each in rows.sources])[ratings]
        return cls(
            scale=scale,
            raters=raters,
            position=rows.position[ratings],
            rater=rater,
            value=code[ratings],
            reference=reference,
            adjudicated=adjudicated,
            number=number[ratings],
            mean=mean,
            tie_breaks=tuple(np.flatnonzero(is_tie_break).tolist()),
            not_applicable=not_applicable,
        )

    def answer(self, position: int) -> str | None:
        """An item's reference label, as a rater would give it."""
        return self.scale.label(self.reference[position], self.mean[position])

    def numbers_in(self, panels: "Panels") -> Floats:
        """The number of each of the panels' ratings."""
        keys = self.position.astype(np.int64) * len(self.raters) + self.rater
        wanted = panels.position[panels.panel].astype(np.int64) * len(self.raters) + panels.rater
        return self.number[np.searchsorted(keys, wanted)]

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


def _means(item: Integers, numbers: Floats) -> Floats:
    """Equal means must tie in a ranking, whichever rater gave which decimal. So the sums, whose
    last bits depend on the order of their terms, are rounded to 12 digits."""
    counts = np.bincount(item)
    means = np.bincount(item, numbers) / counts
    largest = np.nanmax(np.abs(numbers), initial=1e-100)
    rounded = np.round(means, 12 - int(np.floor(np.log10(largest))))
    return np.where((numbers % 1 == 0).all() | (counts == 1), means, rounded)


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
