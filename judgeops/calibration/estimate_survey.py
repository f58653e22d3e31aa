"""How a pool's labels came about: each item's cell, and its chance of having been labelled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from judgeops.model.categories import Categories
from judgeops.model.pool import Pool, Round, in_holdout
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING
from judgeops.stats.cells import Codes, Floats, add_draw, crossed, per_cell, split_while_labelled
from judgeops.stats.resampling import Families
from judgeops.stats.survey import FIRST_CELL, GAP, LIKE_THE_REST, Survey

Mask = NDArray[np.bool_]

CELLS = "cells"
"""The key in a round's design of its number of cells, k. An item that was already taken is
recorded in cell c + k, where c is the cell that it would have been in."""
NO_ACCIDENT = 4
"""A cell without labels was passed over on purpose if chance would have given it this many."""


@dataclass(frozen=True, eq=False)
class Frame:
    """The items that the figures describe, and the survey over them, indexed from 0.

    `drawn_from` marks those that a recorded round could reach, and `assumed_random` counts the
    labels that came without one.
    """

    positions: NDArray[np.intp] | slice
    survey: Survey
    drawn_from: Mask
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
            return within, in_holdout(pool.family, pool.definition.holdout)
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


def frame_of(pool: Pool, criterion: str, usable: Mask, described: Mask) -> Frame:
    """The survey of the `described` items by the labels on the `usable` ones."""
    classes = len(pool.definition.criteria[criterion].values)
    reference = pool.labels[criterion].reference
    positions = slice(None) if described.all() else np.flatnonzero(described)
    has_label = ((reference != MISSING) & usable)[positions]
    labelled, size = np.flatnonzero(has_label), len(has_label)
    draws = list(_draws(pool, criterion, positions, has_label))

    drawn_cell, imported, cells = np.zeros(size, dtype=np.intp), has_label.copy(), 0
    for cell, taken in draws:
        np.add(cell, cells, out=drawn_cell, where=cell > 0)
        cells += int(cell.max())
        imported[taken] = False
    drawn_from = drawn_cell > 0

    fields = {name: pool.field(name) for name in pool.definition.strata}
    strata = {name: field.codes[positions] for name, field in fields.items()}
    chance, cell = np.zeros(size), drawn_cell + (FIRST_CELL - 1)
    skipped = np.zeros(size, dtype=np.bool_)
    if imported.any() or not drawn_from.all():
        stratum = crossed(strata.values(), size)
        verdicts = _sorting_verdicts(pool, criterion, positions, has_label)
        pattern = crossed([stratum, *verdicts], size)
        assumed = _assumed_cells(pattern, drawn_from, [stratum, *verdicts], imported)
        add_draw(chance, assumed + 1, np.flatnonzero(imported))
        own = assumed + (cells + FIRST_CELL)
        if draws:
            own[chance == 0] = LIKE_THE_REST
        skipped = _skipped(pattern, stratum, labelled) & ~drawn_from
        cell = np.where(skipped, GAP, np.where(drawn_from, cell, own))
    for drawn_cells, taken in draws:
        add_draw(chance, drawn_cells, taken)

    bare = _unlabelled_strata(fields, strata, labelled)
    lost = np.zeros(size, dtype=np.bool_)
    for name, unlabelled in bare.items():
        lost |= unlabelled[strata[name]] & ~drawn_from
    cell[lost] = GAP
    human = classes_of(reference[positions][labelled], classes)
    families = Families.of(pool.family[positions])
    return Frame(
        positions,
        Survey(classes, families, cell, labelled, human, chance[labelled]),
        drawn_from,
        assumed_random=int(imported.sum()),
        unlabelled_strata=[
            (name, fields[name].names[code]) for name in bare for code in np.flatnonzero(bare[name])
        ],
        skipped_stratum=bool(lost.sum() * len(labelled) >= NO_ACCIDENT * size > 0),
    )


def cells_of(drawn: Round, size: int) -> NDArray[np.intp]:
    """Each item's cell in a round, from 1, whether or not it was taken before. 0 is no cell."""
    cells = np.zeros(size, dtype=np.intp)
    cells[: len(drawn.cells)] = drawn.cells + 1
    if isinstance(count := drawn.info.design.get(CELLS), int):
        np.subtract(cells, count, out=cells, where=cells > count)
    return cells


def _draws(
    pool: Pool, criterion: str, positions: NDArray[np.intp] | slice, has_label: Mask
) -> Iterator[tuple[Codes, Codes]]:
    """The cells and the labelled items of each round that has any, oldest first.

    A label counts toward the last round that drew its item for this criterion, else toward one
    that drew it for another.
    """
    source = np.full(pool.size if pool.rounds else 0, -1, dtype=np.int32)
    numbered = list(enumerate(pool.rounds))
    for number, drawn in sorted(numbered, key=lambda pair: criterion in pair[1].info.criteria):
        source[drawn.drawn] = number
    labelled = np.flatnonzero(has_label)
    sources = source[positions][labelled] if pool.rounds else labelled
    for number, drawn in numbered:
        if len(taken := labelled[sources == number]):
            yield cells_of(drawn, pool.size)[positions], taken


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
    pattern: Codes, drawn_from: Mask, columns: Sequence[Codes], imported: Mask
) -> Codes:
    """The cells within which imported labels count as random. `pattern` crosses `columns`."""
    row = crossed((pattern, drawn_from), len(pattern)) if drawn_from.any() else pattern
    example = per_cell(row, np.arange(len(row)))
    stratum, *verdicts = (column[example] for column in columns)
    labels = np.bincount(row[imported], minlength=len(example))
    return split_while_labelled([2 * stratum + drawn_from[example], *verdicts], labels)[row]


def _skipped(cell: Codes, stratum: Codes, labelled: Codes) -> Mask:
    """The items of cells that have no label, and would have had some at their stratum's lowest
    rate of labelling."""
    sizes = np.bincount(cell)
    labels = np.bincount(cell[labelled], minlength=len(sizes))
    parent = per_cell(cell, stratum)
    lowest: Floats = np.full(int(parent.max(initial=0)) + 1, np.inf)
    np.minimum.at(lowest, parent[labels > 0], (labels / sizes)[labels > 0])
    lowest[np.isinf(lowest)] = len(labelled) / max(len(cell), 1)
    return np.asarray((labels == 0) & (sizes * lowest[parent] >= NO_ACCIDENT))[cell]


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
