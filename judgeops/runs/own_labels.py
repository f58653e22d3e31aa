"""Find people's labels on a run's very outputs."""

from collections.abc import Sequence

import numpy as np

from judgeops.access import Actor
from judgeops.calibration.estimate import estimate
from judgeops.calibration.subjects import Subject
from judgeops.holdout.visibility import is_held_out
from judgeops.model.categories import as_text
from judgeops.model.identity import digest, fold
from judgeops.model.memory import field_value
from judgeops.model.records import Item
from judgeops.model.runs import Judgment
from judgeops.stats.cells import Codes, Floats

_OTHER_VERDICTS = 0.02
"""If more of the run's verdicts differ from the set's, the same ids mean other outputs."""


def own_positions(
    subject: Subject, actor: Actor, rows: Sequence[Judgment], verdict: Floats, notes: list[str]
) -> Codes:
    """Where the set holds each row's output, or -1.

    A developer could read single holdout labels, or an evaluation judge's verdicts, off runs
    made for the purpose, so gets only the tune split of a development judge.
    """
    pool, none = subject.pool, np.full(len(rows), -1, dtype=np.intp)
    ids = [row.item_id for row in rows if row.item_id]
    if ids and not actor.has("lead"):
        notes.append("Only a lead's score can use held-out labels on the run's own items.")
    if not ids or is_held_out(actor, pool, subject.version.judge, "tune"):
        return none
    known = pool.positions(ids)
    positions = np.array([known.get(row.item_id, -1) for row in rows], dtype=np.intp)
    if not actor.has("lead"):
        positions[pool.holdout[positions]] = -1
    found = np.flatnonzero(positions >= 0).tolist()
    for at, item in zip(found, pool.items(positions[found]), strict=True):
        if not _may_be(rows[at], item):
            positions[at] = -1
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


def labels_at(subject: Subject, positions: Codes, notes: list[str]) -> tuple[Floats, Floats]:
    """Each row's reference label as 1, 0 or NaN, and how many items it was drawn to stand for."""
    pool, criterion = subject.pool, subject.version.criterion
    label, weights = np.full(len(positions), np.nan), np.ones(pool.size)
    reference = pool.labels[criterion].reference[positions]
    labelled = (positions >= 0) & (reference >= 0)
    label[labelled] = _passes(subject)[reference[labelled]]
    if labelled.any() and not labelled.all():
        own = np.zeros(pool.size, dtype=np.bool_)
        own[positions[positions >= 0]] = True
        drawn = estimate(pool, criterion, subject.version, own)
        weights[drawn.positions] = drawn.weights
        if drawn.assumed_random:
            notes.append("The run's labelled items are assumed to have been chosen at random.")
    return label, weights[positions]


def _may_be(row: Judgment, item: Item) -> bool:
    """Whether nothing that the row says of its output contradicts the item."""
    if row.content:
        return row.content == digest(item.input, item.output)
    pairs = (("system", field_value(item.fields, "system")), ("output", item.output))
    return all(
        len({fold(row.fields.get(name, "")), fold(as_text(value))} - {""}) < 2
        for name, value in pairs
        if name in row.fields
    )


def _passes(subject: Subject) -> Floats:
    return np.isin(subject.criterion.values, subject.criterion.passing).astype(np.float64)
