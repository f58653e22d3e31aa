"""How a pool's labels came about: each item's cell, and its chance of having been labelled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.cohorts import MAIN, UNSAMPLED, Mask
from judgeops.model.categories import Categories
from judgeops.model.pool import Pool, Round, in_holdout
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING
from judgeops.stats.bootstrap import Families
from judgeops.stats.survey import FIRST_CELL, GAP, LIKE_THE_REST, Survey
from judgeops.stats.weights import (
    THIN,
    Codes,
    Floats,
    added_chance,
    calibrated,
    crossed,
    per_cell,
    rates_of_labelling,
    totals,
)

CELLS = "cells"
"""The key in a round's design of its number of cells, k. An item that was already taken is
recorded in cell c + k, where c is the cell that it would have been in."""
NO_ACCIDENT = 4
"""A cell without labels was passed over on purpose if chance would have given it this many."""
_USED_UP = 0.9
"""Where retired rounds took more of the items than this, too few are left to stand for them."""


@dataclass(frozen=True, eq=False)
class Frame:
    """The items that the figures describe, and the survey over them, indexed from 0.

    `assumed_random` counts the labels that came without a recorded draw. A `skipped_stratum` has
    no label, and is too large for that to be an accident.
    """

    positions: NDArray[np.intp] | slice
    survey: Survey
    assumed_random: int
    unlabelled_strata: Sequence[tuple[str, str]]
    skipped_stratum: bool


def population(pool: Pool, split: Split | Mask) -> tuple[Mask, Mask]:
    """The split's items, and the items whose population its labels describe.

    They differ once a round is retired. It took more than its share of the judge's errors out of
    the holdout, so what is left there would flatter the judge.
    """
    within = pool.within(split) if isinstance(split, str) else split
    if any(each.info.retired for each in pool.rounds):
        if np.array_equal(within, pool.holdout):
            return within, in_holdout(pool.split_key, pool.definition.holdout)
        if np.array_equal(within, ~pool.holdout):
            return within, pool.within("all")
    return within, within


def classes_of(codes: NDArray[np.int8], classes: int) -> NDArray[np.int8]:
    """Labels or verdicts with everything unresolved or missing as the last class."""
    return np.where(codes < 0, np.int8(classes), codes)


def follows_labels(ungraded: Mask, labelled: Mask) -> bool:
    """Whether a judge was run on the labelled items in particular. Its lack of a verdict then says
    nothing about the judge, and its verdicts on the other items are no fair sample."""
    labels, others = int(labelled.sum()), int((~labelled).sum())
    expected = labels * int((ungraded & ~labelled).sum()) / max(others, 1)
    return expected >= NO_ACCIDENT and 4 * int((ungraded & labelled).sum()) < expected


def frame_of(pool: Pool, criterion: str, usable: Mask, cohorts: Codes) -> Frame:
    """The survey of the items that are in `cohorts`, by the labels on the `usable` ones."""
    described = cohorts != UNSAMPLED
    classes = len(pool.definition.criteria[criterion].values)
    reference = pool.labels[criterion].reference
    positions = slice(None) if described.all() else np.flatnonzero(described)
    has_label = ((reference != MISSING) & usable)[positions]
    labelled, size = np.flatnonzero(has_label), len(has_label)
    cohort = cohorts[positions]
    fields = {name: pool.field(name) for name in pool.definition.strata}
    strata = {name: field.codes[positions] for name, field in fields.items()}
    draws = list(_draws(pool, criterion, positions, has_label, usable[positions]))

    cell, imported = np.full(size, LIKE_THE_REST), has_label.copy()
    first_round = np.zeros(size, dtype=np.intp)
    for number, draw in enumerate((each for each in draws if each.labelled), 1):
        first_round[(first_round == 0) & (draw.cells > 0)] = number
        np.add(draw.cells, cell.max(), out=cell, where=draw.cells > 0)
        imported[draw.items] = False
    drawn_from = first_round > 0
    chance: Floats = np.zeros(size)
    if imported.any() or not drawn_from.all():
        columns: list[Codes] = [crossed(strata.values(), size), first_round]
        columns += _sorting_verdicts(pool, criterion, positions, has_label)
        assumed, chance, skipped = _assumed_cells(columns, cohort, imported, has_label)
        own = ~drawn_from & ((chance > 0) | (not drawn_from.any()))
        np.add(assumed, cell.max(initial=0) + FIRST_CELL, out=cell, where=own)
        cell[skipped & ~drawn_from] = GAP
    chance, retired = _after_draws(chance, draws)
    cell[(retired > _USED_UP) & ~has_label] = GAP
    by_round = drawn_from[labelled]
    label_chance = np.maximum(chance[labelled], 1e-12)
    label_chance[by_round] = calibrated(label_chance[by_round], cell, labelled[by_round])

    first_apart = max(int(cell.max(initial=0)) + 1, FIRST_CELL)
    if (others := (cohort != MAIN) & (cell >= FIRST_CELL)).any():
        cohort_rate = totals(cohort, has_label) / np.maximum(np.bincount(cohort), 1)
        chance = np.where(others & (chance == 0), cohort_rate[cohort], chance)
        cell[others] = first_apart + _cohort_cells(
            cell[others], cohort[others], chance[others], has_label[others]
        )
    expected = np.bincount(cell, chance, minlength=FIRST_CELL).astype(np.float32)
    drawn = np.bincount(cell[labelled[by_round]], minlength=len(expected))

    bare = _unlabelled_strata(fields, strata, labelled)
    lost = np.zeros(size, dtype=np.bool_)
    for name, unlabelled in bare.items():
        lost |= unlabelled[strata[name]] & ~drawn_from
    cell[lost] = GAP
    human = classes_of(reference[positions][labelled], classes)
    rate = np.where(drawn, drawn, expected) / np.maximum(np.bincount(cell, None, len(drawn)), 1)
    families = Families.of(pool.family[positions])
    return Frame(
        positions,
        Survey(classes, families, cell, rate, labelled, human, label_chance, first_apart),
        assumed_random=int(imported.sum()),
        unlabelled_strata=[
            (name, fields[name].names[code]) for name in bare for code in np.flatnonzero(bare[name])
        ],
        skipped_stratum=bool(lost.sum() * len(labelled) >= NO_ACCIDENT * size > 0),
    )


def _cohort_cells(cell: Codes, cohort: Codes, chance: Floats, has_label: Mask) -> Codes:
    """A cohort has a cell of its own where it was sure to get enough labels, and elsewhere shares
    one and keeps its weights. Going by the labels that it got would leave the unlucky parts of a
    cohort in the shared cell, with too little weight."""
    own = crossed((cell, cohort), len(cell))
    enough = (totals(own, chance) >= 2 * THIN) | (totals(own, has_label) >= 4 * THIN)
    return crossed((cell, cohort * enough[own]), len(cell))


def cells_of(drawn: Round, size: int) -> NDArray[np.intp]:
    """Each item's cell in a round, from 1, whether or not it was taken before. 0 is no cell."""
    cells = np.zeros(size, dtype=np.intp)
    cells[: len(drawn.cells)] = drawn.cells + 1
    if isinstance(count := drawn.info.design.get(CELLS), int):
        np.subtract(cells, count, out=cells, where=cells > count)
    return cells


class _Draw(NamedTuple):
    """A round's cells, and the items that it had `labelled`, or else took out of the split."""

    cells: Codes
    items: Codes
    labelled: bool


def _draws(
    pool: Pool, criterion: str, positions: NDArray[np.intp] | slice, has_label: Mask, usable: Mask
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
        own = taken[source[taken] == number]
        for items, labelled in ((own[has_label[own]], True), (own[~usable[own]], False)):
            if len(items):
                yield _Draw(cells_of(drawn, pool.size)[positions], items, labelled)


def _after_draws(chance: Floats, draws: Sequence[_Draw]) -> tuple[Floats, Floats]:
    """Each item's chance of having a label, and of having been retired."""
    retired = np.zeros(len(chance))
    for draw in draws:
        total = chance if draw.labelled else retired
        total += added_chance(chance + retired, draw.cells, draw.items)
    return chance, retired


def _sorting_verdicts(
    pool: Pool, criterion: str, positions: NDArray[np.intp] | slice, has_label: Mask
) -> list[Codes]:
    """The verdicts by which someone may have chosen the items to label: those of each judge's
    first version and of its current one."""
    classes = len(pool.definition.criteria[criterion].values)
    histories = (pool.versions_of(judge, criterion) for judge in sorted(pool.definition.judges))
    ends = {each.id: each for versions in histories for each in versions[:1] + versions[-1:]}
    values = (pool.verdicts(each).values[positions] for each in ends.values())
    return [
        classes_of(each, classes)
        for each in values
        if not follows_labels(each == MISSING, has_label)
    ]


def _assumed_cells(
    columns: Sequence[Codes], cohort: Codes, imported: Mask, has_label: Mask
) -> tuple[Codes, Floats, Mask]:
    """Cross the stratum, the first round that could draw the item, and the verdicts.

    Gives each item's cell, its chance of an imported label, and whether its cell was skipped: it
    has no label, and would have had some even at its stratum's lowest rate of labelling. The chance
    is the rate for the stratum and verdicts, times how densely the item's cohort was labelled.
    """
    cell = crossed([*columns, cohort], len(imported))
    sizes = np.bincount(cell)
    example = per_cell(cell, np.arange(len(cell)))
    stratum, first_round, *verdicts = (column[example] for column in columns)
    cohort = cohort[example]
    imports, labels = (np.bincount(cell[m], minlength=len(sizes)) for m in (imported, has_label))
    density = _density(cohort, stratum, sizes, imports)
    exposure: Floats = 1.0 * sizes * np.maximum(density, 1e-9)
    rates = density * rates_of_labelling(
        crossed((stratum, first_round), len(sizes)), verdicts, exposure, imports * 1.0
    )

    alike = crossed([stratum, *verdicts, cohort], len(sizes))
    found, size = (np.bincount(alike, each)[alike] for each in (labels, sizes))
    main = cohort == MAIN
    lowest = np.full(int(stratum.max(initial=0)) + 1, np.inf)
    np.minimum.at(lowest, stratum[main & (found > 0)], (found / size)[main & (found > 0)])
    lowest[np.isinf(lowest)] = labels[main].sum() / max(sizes[main].sum(), 1)
    skipped = (found == 0) & (size * np.where(main, lowest[stratum], rates) >= NO_ACCIDENT)
    any_cohort = crossed((stratum, first_round, *verdicts), len(sizes))
    return any_cohort[cell], np.minimum(rates, 1)[cell], skipped[cell]


def _density(cohort: Codes, stratum: Codes, sizes: Codes, imports: Codes) -> Floats:
    """For each cell, how densely its cohort was labelled, as a share of the densest. The other
    cohorts' labels may favour other strata than the main one's do."""
    if not imports.any():
        return np.ones(len(sizes))
    density = (totals(cohort, imports) / np.maximum(totals(cohort, sizes), 1))[cohort]

    def favour(cells: Mask) -> Floats:
        seen, expected = (totals(stratum, each * cells) for each in (imports, density * sizes))
        return np.divide(seen, expected, out=np.ones(len(seen)), where=seen > 0)[stratum]

    main = cohort == MAIN
    density = np.where(main, density, density * favour(~main) / favour(main))
    return np.asarray(density / density.max())


def _unlabelled_strata(
    fields: dict[str, Categories], strata: dict[str, NDArray[np.int32]], labelled: Codes
) -> dict[str, Mask]:
    """For each field that has some, the strata with items and no label."""
    found = {}
    for name, codes in strata.items():
        bare = np.bincount(codes, minlength=len(fields[name].names)) > 0
        bare[codes[labelled]] = False
        if bare.any():
            found[name] = bare
    return found
