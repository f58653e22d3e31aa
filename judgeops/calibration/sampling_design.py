"""How a pool's labels were sampled: each item's cell, and its inclusion probability.

A round records its cells. Labels without a recorded draw are assumed to be random within the
stratum and the judges' verdicts, at the `raked_rates`. docs/methods/estimates.md derives it all.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.cohorts import MAIN, UNSAMPLED, domains_of, lost_labels
from judgeops.calibration.decision_rounds import stopping_correction
from judgeops.model.pool import CELLS, NOT_ELIGIBLE, Pool, Round, in_holdout
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING
from judgeops.stats.grouping import Codes, Families, Floats, Mask, crossed, per_cell, totals
from judgeops.stats.inclusion import (
    CHANCE_LABELS,
    MIN_LABELS,
    added_probability,
    post_stratified,
    raked_rates,
)
from judgeops.stats.survey import FIRST_CELL, LIKE_THE_REST, UNREPRESENTED, Survey

Positions = NDArray[np.intp] | slice

_MOSTLY_RETIRED = 0.9
"""Where retired rounds took more of the items than this, too few are left to represent them."""


@dataclass(frozen=True, eq=False)
class Frame:
    """The items that the figures describe, and the survey over them, indexed from 0.

    `assumed_random` counts the labels that came without a recorded draw. With `skipped_stratum`,
    the `unlabelled_strata` are too large to have been missed by chance.
    """

    positions: Positions
    survey: Survey
    assumed_random: int
    unlabelled_strata: Sequence[tuple[str, str]]
    skipped_stratum: bool


def population(pool: Pool, split: Split | Mask) -> tuple[Mask, Mask]:
    """The split's items, and the items whose population its labels describe.

    They differ once a round is retired. It took more than its share of the judge's errors out of
    the holdout, so what is left there would flatter the judge. The same holds of items set aside.
    """
    within = pool.within(split) if isinstance(split, str) else split & ~pool.dropped
    any_retired = any(drawn.info.retired for drawn in pool.rounds)
    described = within
    if any_retired or pool.set_aside.any():
        if np.array_equal(within, pool.within("holdout")):
            described = in_holdout(pool.split_key, pool.definition.holdout) & ~pool.dropped
        elif any_retired and np.array_equal(within, pool.within("tune")):
            described = pool.within("all")
    if not pool.erased.any():
        return within, described
    kept = ~_erased_before_any_draw(pool)
    return within & kept, described & kept


def _erased_before_any_draw(pool: Pool) -> Mask:
    """The unlabelled items that every round had to pass over. No label stands for them."""
    passed_over, was_free = np.zeros((2, pool.size), dtype=np.bool_)
    for drawn in pool.rounds:
        eligible, count = drawn.cells != NOT_ELIGIBLE, drawn.info.design.get(CELLS)
        closed = drawn.cells >= count if isinstance(count, int) else np.zeros_like(eligible)
        passed_over[: len(eligible)] |= closed
        was_free[: len(eligible)] |= eligible & ~closed
    unlabelled = np.all([labels.reference == MISSING for labels in pool.labels.values()], axis=0)
    return np.asarray(pool.erased & unlabelled & passed_over & ~was_free)


def classes_of(codes: NDArray[np.int8], classes: int) -> NDArray[np.int8]:
    """Labels or verdicts with all that is unresolved or missing as the class after the scale's,
    and REFERRED as the one after that."""
    return np.where(codes < 0, np.int8(classes), np.minimum(codes, classes + 1))


def graded_only_labelled(ungraded: Mask, labelled: Mask) -> bool:
    """Whether a judge was run on the labelled items in particular: they lack a verdict less than a
    quarter as often as the others. Its verdicts on the other items are then no random sample."""
    expected = labelled.sum() * (ungraded & ~labelled).sum() / max((~labelled).sum(), 1)
    return bool(expected >= CHANCE_LABELS and (ungraded & labelled).sum() < expected / 4)


def cells_of(drawn: Round, size: int) -> NDArray[np.intp]:
    """Each item's cell in a round, from 1, whether or not it was taken before. 0 is no cell."""
    cells = np.zeros(size, dtype=np.intp)
    cells[: len(drawn.cells)] = drawn.cells + 1
    if isinstance(count := drawn.info.design.get(CELLS), int):
        np.subtract(cells, count, out=cells, where=cells > count)
    return cells


def frame_of(pool: Pool, criterion: str, usable: Mask, cohorts: Codes) -> Frame:
    """The survey of the items that are in `cohorts`, by the labels on the `usable` ones."""
    described = cohorts != UNSAMPLED
    positions = slice(None) if described.all() else np.flatnonzero(described)
    reference = pool.labels[criterion].reference
    has_label, cohort = ((reference != MISSING) & usable)[positions], cohorts[positions]
    labelled, size = np.flatnonzero(has_label), len(has_label)
    strata = {name: pool.field(name).codes[positions] for name in pool.definition.strata}
    draws = list(_draws(pool, criterion, positions, has_label, usable[positions]))

    # An item's cell is that of the latest round that could draw it.
    cell, imported = np.full(size, LIKE_THE_REST), has_label.copy()
    first_round = np.zeros(size, dtype=np.intp)
    for number, draw in enumerate((draw for draw in draws if not draw.retired), 1):
        first_round[(first_round == 0) & (draw.cells > 0)] = number
        np.add(draw.cells, cell.max(), out=cell, where=draw.cells > 0)
        imported[draw.items] = False
    in_round = first_round > 0

    # Items that no round could draw have the cells that are assumed for imported labels.
    probability: Floats = np.zeros(size)
    if imported.any() or not in_round.all():
        columns: list[Codes] = [crossed(strata.values(), size), first_round]
        columns += _guiding_verdicts(pool, criterion, positions, has_label, usable)
        assumed_cell, probability, skipped = _imported_design(columns, cohort, imported, has_label)
        assumed = ~in_round & ((probability > 0) | (not in_round.any()))
        np.add(assumed_cell, cell.max(initial=0) + FIRST_CELL, out=cell, where=assumed)
        cell[skipped & ~in_round] = UNREPRESENTED

    # Each round adds to the probability of a label, or to that of having been retired.
    retired = np.zeros(size)
    for draw in draws:
        total = retired if draw.retired else probability
        total += added_probability(probability + retired, draw.cells, draw.items)
    cell[(retired > _MOSTLY_RETIRED) & ~has_label] = UNREPRESENTED
    by_round, of_labels = in_round[labelled], np.maximum(probability[labelled], 1e-12)
    of_labels[by_round] = post_stratified(of_labels[by_round], cell, labelled[by_round])

    first_later_cell = max(int(cell.max(initial=0)) + 1, FIRST_CELL)
    if (later := (cohort != MAIN) & (cell >= FIRST_CELL)).any():
        cohort_rate = totals(cohort, has_label) / np.maximum(np.bincount(cohort), 1)
        probability = np.where(later & (probability == 0), cohort_rate[cohort], probability)
        cell[later] = first_later_cell + _cohort_cells(
            cell[later], cohort[later], probability[later], has_label[later]
        )
    expected = np.bincount(cell, probability, minlength=FIRST_CELL).astype(np.float32)
    drawn = np.bincount(cell[labelled[by_round]], minlength=len(expected))

    unlabelled_strata: list[tuple[str, str]] = []
    unreached = np.zeros(size, dtype=np.bool_)
    for name, codes in strata.items():
        is_unlabelled = (np.bincount(codes) > 0) & (totals(codes, has_label) == 0)
        unlabelled_strata += [
            (name, pool.field(name).names[c]) for c in np.flatnonzero(is_unlabelled)
        ]
        if is_unlabelled.any():
            unreached |= is_unlabelled[codes] & ~in_round
    cell[unreached] = UNREPRESENTED

    classes = len(pool.definition.criteria[criterion].values)
    items = labelled if isinstance(positions, slice) else positions[labelled]
    correction = stopping_correction(pool, criterion, items, 1 / of_labels)
    not_applicable = pool.labels[criterion].not_applicable
    survey = Survey(
        classes,
        Families.of(pool.family[positions]),
        cell,
        np.where(drawn, drawn, expected) / np.maximum(np.bincount(cell, None, len(drawn)), 1),
        labelled,
        classes_of(reference[positions][labelled], classes),
        of_labels,
        first_later_cell,
        correction,
        None if not_applicable is None else ~not_applicable[items],
    )
    is_skipped = bool(unreached.sum() * len(labelled) >= CHANCE_LABELS * size > 0)
    return Frame(positions, survey, int(imported.sum()), unlabelled_strata, is_skipped)


class _Draw(NamedTuple):
    """A round's cells, and the items that it had labelled, or else `retired` from the split."""

    cells: Codes
    items: Codes
    retired: bool


def _draws(
    pool: Pool, criterion: str, positions: Positions, has_label: Mask, usable: Mask
) -> Iterator[_Draw]:
    """Oldest first. A label counts toward the last round that drew its item for this criterion,
    else toward one that drew it for another."""
    if not pool.rounds:
        return
    source = np.full(pool.size, -1, dtype=np.int32)
    numbered = list(enumerate(pool.rounds))
    for number, drawn in sorted(numbered, key=lambda pair: criterion in pair[1].info.criteria):
        source[drawn.drawn] = number
    source = source[positions]
    taken = np.flatnonzero(source >= 0)
    for number, drawn in numbered:
        items = taken[source[taken] == number]
        for part, retired in ((items[has_label[items]], False), (items[~usable[items]], True)):
            if len(part):
                cells = cells_of(drawn, pool.size) if retired else _sampled(pool, drawn, criterion)
                yield _Draw(cells[positions], part, retired)


def _sampled(pool: Pool, drawn: Round, criterion: str) -> Codes:
    """`cells_of`, split by the round's domains. It has no cell for a stratum, or for one of its own
    cells, in which every item had a label that is now lost."""
    cells = cells_of(drawn, pool.size)
    if (lost := lost_labels(pool, drawn)).any():
        others = (cells > 0) & ~lost
        groups: list[Codes] = [pool.field(name).codes for name in pool.definition.strata]
        groups.insert(0, cells.copy())
        for group in groups:
            cells[totals(group, others)[group] == 0] = 0
    if (domains := domains_of(pool, drawn, criterion)) is None:
        return cells
    return np.where(cells > 0, cells + domains * cells.max(), 0)


def guiding_verdicts_of(pool: Pool, judge: str, criterion: str) -> list[NDArray[np.int8]]:
    """Those of a judge's first version and of its current one. A combined judge's follow from its
    members'."""
    history = [version for version in pool.versions_of(judge, criterion) if not version.combination]
    return [pool.verdicts(version).values for version in history[:1] + history[1:][-1:]]


def _guiding_verdicts(
    pool: Pool, criterion: str, positions: Positions, has_label: Mask, usable: Mask
) -> list[Codes]:
    """The verdicts by which someone may have chosen the items to label, even a deleted judge's.

    A developer can read any tune item's weight from a development judge's figures, at no cost. So
    on tune an evaluation judge's verdicts decide no weight, except in its own `Tabulation`.
    """
    classes, judges = len(pool.definition.criteria[criterion].values), pool.definition.judges
    on_tune = pool.kind == "store" and not pool.holdout[usable].any()
    shown = ("development",) if on_tune else ("development", "evaluation")
    guides = [
        (pool.definition.first_name(judge), guiding_verdicts_of(pool, judge, criterion))
        for judge, spec in judges.items()
        if spec.role in shown
    ]
    guides += [
        (gone.judge, gone.columns(criterion, pool.size))
        for gone in pool.deleted_judges
        if gone.role in shown
    ]
    columns = (column[positions] for _, own in sorted(guides, key=itemgetter(0)) for column in own)
    return [
        classes_of(column, classes)
        for column in columns
        if not graded_only_labelled(column == MISSING, has_label)
    ]


def _imported_design(
    columns: Sequence[Codes], cohort: Codes, imported: Mask, has_label: Mask
) -> tuple[Codes, Floats, Mask]:
    """Cross the stratum, the first round that could draw the item, and the verdicts.

    Gives each item's cell, its probability of an imported label, and whether its cell was skipped:
    it has no label, and would have had CHANCE_LABELS even at its stratum's lowest sampling rate.
    The probability is the raked rate times the cohort's relative density.
    """
    row = crossed([*columns, cohort], len(imported))
    sizes, example = np.bincount(row), per_cell(row, np.arange(len(row)))
    stratum, first_round, *verdicts = (column[example] for column in columns)
    cohort, rows = cohort[example], len(sizes)
    imports, labels = (np.bincount(row[items], minlength=rows) for items in (imported, has_label))
    density = _relative_density(cohort, stratum, sizes, imports)
    exposure = np.maximum(density, 1e-9) * sizes.astype(np.float64)
    rates = density * raked_rates(
        crossed((stratum, first_round), rows), verdicts, exposure, imports * 1.0
    )

    cell = crossed([stratum, *verdicts, cohort], rows)
    cell_labels, cell_size = totals(cell, labels)[cell], totals(cell, sizes)[cell]
    main = cohort == MAIN
    sampled = main & (cell_labels > 0)
    lowest = np.full(int(stratum.max(initial=0)) + 1, np.inf)
    np.minimum.at(lowest, stratum[sampled], (cell_labels / cell_size)[sampled])
    lowest[np.isinf(lowest)] = labels[main].sum() / max(sizes[main].sum(), 1)
    expected = cell_size * np.where(main, lowest[stratum], rates)
    skipped = (cell_labels == 0) & (expected >= CHANCE_LABELS)
    across_cohorts = crossed((stratum, first_round, *verdicts), rows)
    return across_cohorts[row], np.minimum(rates, 1)[row], skipped[row]


def _relative_density(cohort: Codes, stratum: Codes, sizes: Codes, imports: Codes) -> Floats:
    """For each row, its cohort's sampling rate as a share of the highest. The other cohorts'
    labels may favour other strata than the main one's, so their rates are scaled by stratum."""
    if not imports.any():
        return np.ones(len(sizes))
    density = (totals(cohort, imports) / np.maximum(totals(cohort, sizes), 1))[cohort]

    def observed_over_expected(rows: Mask) -> Floats:
        observed, expected = (
            totals(stratum, imports * rows),
            totals(stratum, density * sizes * rows),
        )
        return np.divide(observed, expected, out=np.ones(len(observed)), where=observed > 0)[
            stratum
        ]

    main = cohort == MAIN
    scaled = density * observed_over_expected(~main) / observed_over_expected(main)
    density = np.where(main, density, scaled)
    return np.asarray(density / density.max())


def _cohort_cells(cell: Codes, cohort: Codes, probability: Floats, has_label: Mask) -> Codes:
    """A cohort has a cell of its own where it was all but sure to get MIN_LABELS. Elsewhere it
    shares one and keeps its weights. A rule on the labels that it happened to get would leave its
    unlucky parts in the shared cell, with too little weight."""
    apart = crossed((cell, cohort), len(cell))
    expected, observed = totals(apart, probability), totals(apart, has_label)
    enough = (expected >= 2 * MIN_LABELS) | (observed >= 4 * MIN_LABELS)
    return crossed((cell, cohort * enough[apart]), len(cell))
