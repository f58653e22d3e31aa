"""Find people's labels on a run's very outputs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from judgeops.access import Actor
from judgeops.calibration.estimates import estimate, spoken_for
from judgeops.calibration.subjects import Subject
from judgeops.holdout.visibility import is_held_out
from judgeops.model.categories import as_text
from judgeops.model.identity import digest, fold
from judgeops.model.pool import Pool
from judgeops.model.records import Item, field_value
from judgeops.model.runs import Judgment, compact
from judgeops.stats.weights import Codes, Floats, Mask

_OTHER_VERDICTS = 0.02
"""If more of the run's verdicts differ from the set's, the same ids mean other outputs."""


@dataclass(frozen=True)
class OwnLabels:
    """For each row of a run: its reference label as 1, 0 or NaN, how many items that label was
    drawn to stand for, and whether the run's labels could have been drawn from its output."""

    label: Floats
    stands_for: Floats
    sampled: Mask


def matching_positions(pool: Pool, criteria: Iterable[str], rows: Sequence[Judgment]) -> Codes:
    """Where the set holds each row's output, or -1. An item that joined the set after the labels
    were drawn counts as absent."""
    known = pool.positions(row.item_id for row in rows if row.item_id)
    positions = np.array([known.get(row.item_id, -1) for row in rows], dtype=np.intp)
    if not known:
        return positions
    sampled = np.logical_or.reduce([spoken_for(pool, name, "all") for name in criteria])
    positions[~sampled[positions]] = -1
    matched = np.flatnonzero(positions >= 0).tolist()
    for at, item in zip(matched, pool.items(positions[matched]), strict=True):
        if not _may_be(rows[at], item):
            positions[at] = -1
    return positions


def related_in(pool: Pool, rows: Sequence[Judgment]) -> list[set[str]]:
    """Groups of tasks whose outputs are one family in the set."""
    positions = matching_positions(pool, pool.definition.criteria, rows)
    tasks: dict[int, set[str]] = defaultdict(set)
    for at in np.flatnonzero(positions >= 0).tolist():
        tasks[int(pool.family[positions[at]])].add(rows[at].task)
    return list(tasks.values())


def visible_positions(subject: Subject, actor: Actor, positions: Codes) -> Codes:
    """A developer could read single holdout labels, or an evaluation judge's verdicts, off runs
    made for the purpose, so gets only the tune split of a development judge."""
    pool, judge = subject.pool, subject.version.judge
    hidden = np.where(
        pool.holdout[positions],
        is_held_out(actor, pool, judge, "holdout"),
        is_held_out(actor, pool, judge, "tune"),
    )
    return np.where(hidden, -1, positions)


def confirmed_positions(
    subject: Subject, rows: Sequence[Judgment], positions: Codes, verdict: Floats, notes: list[str]
) -> Codes:
    """Without those that only an id matches, if the verdicts show that it names another output."""
    pool = subject.pool
    by_id_alone = (positions >= 0) & np.array([not row.content for row in rows])
    stored = pool.verdicts(subject.version).values[positions]
    both = by_id_alone & (stored >= 0) & ~np.isnan(verdict)
    differs = both & (_passes(subject)[np.maximum(stored, 0)] != verdict)
    reused = len(np.unique(positions[by_id_alone])) < by_id_alone.sum()
    if reused or differs.sum() > _OTHER_VERDICTS * both.sum():
        notes.append(
            "The run's item ids repeat, or have other verdicts in the set, so they are taken to "
            "name other outputs and their labels are not used."
        )
        differs = by_id_alone
    return np.where(differs, -1, positions)


def labels_at(subject: Subject, positions: Codes, notes: list[str]) -> OwnLabels:
    pool, criterion = subject.pool, subject.version.criterion
    label, weights, sampled = np.full(len(positions), np.nan), np.ones(pool.size), positions >= 0
    reference = pool.labels[criterion].reference[positions]
    labelled = sampled & (reference >= 0)
    label[labelled] = _passes(subject)[reference[labelled]]
    if labelled.any() and (labelled != sampled).any():
        in_run = np.zeros(pool.size, dtype=np.bool_)
        in_run[positions[sampled]] = True
        drawn = estimate(pool, criterion, subject.version, in_run)
        weights[drawn.positions] = drawn.weights
        sampled &= labelled | ~drawn.unsampled[positions]
        if drawn.assumed_random:
            notes.append("The run's labelled items are assumed to have been chosen at random.")
    return OwnLabels(label, weights[positions], sampled)


def _may_be(row: Judgment, item: Item) -> bool:
    """Whether nothing that the row says of its output contradicts the item."""
    if row.content:
        return row.content == digest(item.input, item.output)
    pairs = (("system", field_value(item.fields, "system")), ("output", item.output))
    return all(
        len({fold(row.fields.get(name, "")), fold(compact(as_text(value)))} - {""}) < 2
        for name, value in pairs
        if name in row.fields
    )


def _passes(subject: Subject) -> Floats:
    return np.isin(subject.criterion.values, subject.criterion.passing).astype(np.float64)
