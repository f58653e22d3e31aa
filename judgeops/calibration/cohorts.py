"""Which items a set's labels represent: those that they could have been drawn from.

A cohort is a group of items that had the same opportunities to be labelled. Imported labels are
taken to be a sample of the import that brought their items, and a round's labels are a sample of
the items that it could draw. Only the numbers of labels decide anything here, never their values.
"""

from collections.abc import Iterator
from datetime import datetime

import numpy as np

from judgeops.model.pool import CELLS, NOT_ELIGIBLE, Pool, Round, in_holdout
from judgeops.model.verdicts import MISSING
from judgeops.stats.grouping import Codes, Floats, Mask, crossed, renumbered, totals
from judgeops.stats.inclusion import CHANCE_LABELS

UNSAMPLED, MAIN = 0, 1
"""The items that no label represents, and the cohort with the most labels. Others follow."""

OWN_LABELS = 20
"""With fewer labels, a sparsely labelled cohort would only make every interval useless."""
_OWN_LABELS_IN_STRATUM = 4
"""With fewer, one verdict often has none, and the main cohort's labels would stand in for them."""
_SMALL_BATCH = 100
"""Smaller imports, such as items posted one at a time, are too small to be sampled apart."""
_PASSED_OVER = 8
"""In a random sample, about 1 gap in 2^8 between labels is this many times the median gap."""
_NOTABLE_SHARE = 0.05
"""A round that could not draw this share of an import's items has too few labels from it."""


def cohorts_of(pool: Pool, criterion: str, usable: Mask, described: Mask) -> Codes:
    """Each item's cohort, given the labels on the `usable` items. Only `described` ones get one."""
    labelled = (pool.labels[criterion].reference != MISSING) & usable & described
    period = _periods(pool)
    presence = _presences(pool, period)
    if not labelled.any() or not presence.any():
        return described.astype(np.int8)

    imported = labelled.copy()
    for drawn in pool.rounds:
        imported[drawn.drawn] = False
    block = _apart_from_retired(
        pool, _import_blocks(period, imported, described), imported, described
    )
    first_round = _first_rounds(
        pool, criterion, presence, labelled, described, whole=not imported.any()
    )
    cohort = np.where(block > 0, block + first_round.max(), first_round) * described

    sizes = np.bincount(cohort)
    labels = np.bincount(cohort[labelled], minlength=len(sizes))
    main = int(labels.argmax())
    # A sparse cohort has few labels, at less than half of the main cohort's sampling rate.
    sparse = (labels < OWN_LABELS) & (sizes * labels[main] > 2 * sizes[main] * labels)
    joins = (labels > 0) & (~sparse | (labels[sparse].sum() >= OWN_LABELS))
    joins[UNSAMPLED] = False

    others = joins[cohort] & (cohort != main)
    for field in map(pool.field, pool.definition.strata):
        sizes, labels, main_sizes, main_labels = (
            np.bincount(field.codes[items], minlength=len(field.names))
            for items in (others, others & labelled, cohort == main, (cohort == main) & labelled)
        )
        sparse = (labels < _OWN_LABELS_IN_STRATUM) & (sizes * main_labels > 2 * main_sizes * labels)
        others &= ((labels > 0) & ~sparse)[field.codes]
    numbered = np.where(others, cohort + MAIN, cohort == main)
    return renumbered(np.append(numbered, UNSAMPLED))[:-1]


def domains_of(pool: Pool, drawn: Round, criterion: str) -> Codes | None:
    """Groups of items that a round labelled at different rates within its cells, or None. Its
    labels are a random sample of a cell only within each of them."""
    parts: list[Mask | Codes] = [*_passed_while_retired(pool, drawn, criterion)]
    parts += _closed_by_lost_labels(pool, drawn)
    return crossed(parts, pool.size) if parts else None


def _passed_while_retired(pool: Pool, drawn: Round, criterion: str) -> Iterator[Mask]:
    """The items of each reinstated retirement that raters went past, until they have caught up."""
    for was_out in _reinstated(pool, since=drawn.info.time):
        unlabelled = pool.labels[criterion].reference[drawn.drawn] == MISSING
        reached = np.flatnonzero(~unlabelled).max(initial=0)
        if (unlabelled & (was_out & ~pool.erased & ~pool.dropped)[drawn.drawn])[:reached].any():
            yield was_out


def _closed_by_lost_labels(pool: Pool, drawn: Round) -> Iterator[Codes]:
    """Like any imported labels, the lost ones were a sample of their own import only."""
    if (lost := lost_labels(pool, drawn)).any():
        eligible = np.zeros(pool.size, dtype=np.bool_)
        eligible[: len(drawn.cells)] = drawn.cells != NOT_ELIGIBLE
        block = _import_blocks(_periods(pool), lost, eligible)
        notable = totals(block, lost) >= _NOTABLE_SHARE * totals(block, eligible & ~pool.dropped)
        if (block := block * notable[block]).any():
            yield block


def lost_labels(pool: Pool, drawn: Round) -> Mask:
    """The items that a round could not draw because they had labels, which have since been undone
    or withdrawn."""
    count, guide = drawn.info.design.get(CELLS), pool.labels.get(drawn.info.criteria[0])
    lost = np.zeros(pool.size, dtype=np.bool_)
    if not isinstance(count, int) or guide is None:
        return lost
    lost[: len(drawn.cells)] = drawn.cells >= count
    lost &= guide.reference == MISSING
    for other in pool.rounds:
        lost[other.drawn] = False
    if lost.any():
        moved_to_tune = in_holdout(pool.split_key, pool.definition.holdout) & ~pool.holdout
        lost &= ~(moved_to_tune | pool.set_aside | pool.erased | pool.dropped)
    return lost


def _periods(pool: Pool) -> Codes:
    """The items' imports, numbered in order. Every round began between two of them."""
    sizes = sorted({len(drawn.cells) for drawn in pool.rounds} - {pool.size})
    if not sizes:
        return renumbered(pool.batch)
    rounds_missed = np.searchsorted(sizes, np.arange(pool.size), side="right")
    return crossed((pool.batch, rounds_missed), pool.size)


def _presences(pool: Pool, period: Codes) -> Codes:
    """The periods, split by when items were out of the pool, where no round could draw them."""
    for was_out in _reinstated(pool):
        period = crossed((period, was_out), pool.size)
    return period


def _import_blocks(period: Codes, imported: Mask, described: Mask) -> Codes:
    """Each item's import, from 1, or 0 if none of that import's items has an imported label.

    Consecutive small imports count as one, until they hold OWN_LABELS labels or the last label.
    Those among them that the labels passed over count as another.
    """
    sizes = np.bincount(period)
    labels = np.bincount(period[imported], minlength=len(sizes))
    earlier = np.cumsum(labels) - labels
    stage = np.where(earlier == labels.sum(), -1, earlier // OWN_LABELS)
    large = sizes >= _SMALL_BATCH
    block = np.cumsum(np.append(True, large[1:] | large[:-1] | (stage[1:] != stage[:-1])))
    block = 2 * block + _passed_over(block, totals(period, described), labels)
    return np.where(np.bincount(block, labels)[block] > 0, block, 0)[period]


def _apart_from_retired(pool: Pool, block: Codes, imported: Mask, described: Mask) -> Codes:
    """Reinstated items are a block of their own where they have under half as many imported labels
    as their strata's other items suggest: the labels were probably chosen while they were out."""
    for was_out in _reinstated(pool):
        cell = crossed((block, *(pool.field(it).codes for it in pool.definition.strata)), pool.size)
        stayed = described & ~was_out
        rate = totals(cell, imported & stayed) / np.maximum(totals(cell, stayed), 1)
        expected = totals(block, rate[cell] * (described & was_out))
        observed = totals(block, imported & was_out & (rate[cell] > 0))
        missed = (expected >= 2 * CHANCE_LABELS) & (observed < expected / 2)
        block = 2 * block + (missed[block] & was_out)
        block = renumbered(np.append(block * (totals(block, imported) > 0)[block], 0))[:-1]
    return block


def _reinstated(pool: Pool, since: datetime | None = None) -> Iterator[Mask]:
    """The items of each retirement that was reinstated."""
    for retired in pool.retirements:
        if retired.reinstated and (since is None or retired.time > since):
            was_out = np.zeros(pool.size, dtype=np.bool_)
            was_out[retired.positions] = True
            yield was_out


def _passed_over(block: Codes, sizes: Floats, labels: Codes) -> Mask:
    """The imports in which labels lie much further apart than is usual in their block, as they do
    in traffic that came between labelled batches. An import's labels count as evenly spaced."""
    has_label = labels > 0
    run = np.cumsum(np.append(True, has_label[:-1] | (block[1:] != block[:-1])))
    unlabelled_run = np.bincount(run, sizes * ~has_label)[run]
    spacing = np.where(has_label, sizes / np.maximum(labels, 1), unlabelled_run)

    gaps = np.repeat(spacing, labels)
    gaps[(np.cumsum(labels) - labels)[has_label]] += unlabelled_run[has_label]
    block_of_gap = np.repeat(block, labels)
    blocks, starts, counts = np.unique(block_of_gap, return_index=True, return_counts=True)
    median_gap = np.full(block.max() + 1, np.inf)
    median_gap[blocks] = gaps[np.lexsort((gaps, block_of_gap))][starts + counts // 2]
    return np.asarray(spacing > _PASSED_OVER * median_gap[block])


def _first_rounds(
    pool: Pool, criterion: str, period: Codes, labelled: Mask, described: Mask, *, whole: bool
) -> Codes:
    """A number from 1 for the first round with labels that could draw from each item's import and
    stratum, and for the item's domain in that round.

    A round on one split reaches the other too, since splits are random. With `whole`, the earliest
    round reaches every stratum, so that one which it passed over is missed from the figures.
    """
    first_round = np.zeros(pool.size, dtype=np.intp)
    rounds = [drawn for drawn in pool.rounds if labelled[drawn.drawn].any()]
    if not rounds:
        return first_round
    strata = (pool.field(name).codes for name in pool.definition.strata)
    by_stratum = crossed((period, *strata), pool.size)
    for number, drawn in enumerate(rounds, start=1):
        unit = period if whole and number == 1 else by_stratum
        eligible = np.flatnonzero(drawn.cells != NOT_ELIGIBLE)
        reached = np.zeros(unit.max() + 1, dtype=np.bool_)
        reached[unit[eligible[described[eligible]]]] = True
        new, domains = (first_round == 0) & reached[unit], domains_of(pool, drawn, criterion)
        first_round[new] = first_round.max() + 1 + (0 if domains is None else domains[new])
    return first_round
