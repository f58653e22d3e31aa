"""The items on which a judge and people disagree: their order, and what is listed of each."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from judgeops.calibration.results import (
    Disagreement,
    Mistake,
    RaterNote,
)
from judgeops.calibration.subjects import (
    Subject,
)
from judgeops.model.checks import check_line
from judgeops.model.places import places_of
from judgeops.model.pool import Pool
from judgeops.model.records import Item, Label
from judgeops.model.transcript.text import excerpt
from judgeops.model.versions import JudgeVersion
from judgeops.stats.grouping import Codes, Floats, Mask

KINDS: tuple[Mistake, ...] = ("false_pass", "false_failure", "other")
_excerpt = partial(excerpt, longest=2000)


def mistake_kinds(subject: Subject, positions: Codes) -> Codes:
    """For each of these disagreements, its index in KINDS."""
    passes = np.array(subject.scale.passes)
    good, passed = passes[subject.labels[positions]], passes[subject.verdicts[positions]]
    return np.select([passed & ~good, good & ~passed], [0, 1], 2)


def mistakes(subject: Subject, within: Mask) -> Codes:
    """Their positions: the widest first on an ordered scale, then by kind, and then by family,
    so that the row order does not matter."""
    wrong = np.flatnonzero(within & subject.wrong)
    keys = subject.pool.family[wrong], mistake_kinds(subject, wrong), -_gaps(subject, wrong)
    return wrong[np.lexsort(keys)]


def _gaps(subject: Subject, positions: Codes) -> Floats:
    """How far the judge is from the raters' mean. All are 0 unless the scale is ordered."""
    if not subject.scale.ordered:
        return np.zeros(len(positions))
    return np.abs(subject.numbers[positions] - subject.means[positions]).round(6)


def described(subject: Subject, positions: Codes, fields: Sequence[str]) -> list[Disagreement]:
    pool, kinds = subject.pool, mistake_kinds(subject, positions)
    reasons = reasons_of(pool, subject.version, positions)
    remarks = pool.remarks(subject.version.criterion, positions)
    strata = {field: pool.field(field) for field in fields}
    disagreements = [
        Disagreement(
            judge=subject.name,
            criterion=subject.version.criterion,
            item_id=item.id,
            stratum={field: values.names[values.codes[at]] for field, values in strata.items()},
            kind=KINDS[kind],
            label=subject.scale.label(subject.labels[at], subject.means[at]) or "",
            verdict=subject.scale.answer(subject.verdicts[at], round(subject.numbers[at], 6)) or "",
            reason=reasons[at],
            check=check_line(item) if subject.scale.per_item else None,
            notes=[_note(label, item) for label in remarks.get(at, ()) if label.kind != "picked"],
            again=[_note(label, item) for label in remarks.get(at, ()) if label.kind == "picked"],
            input=_excerpt(item.input),
            output=_excerpt(item.output, item.input),
            output_b=None if item.output_b is None else _excerpt(item.output_b, item.input),
            reference=None if item.reference is None else _excerpt(item.reference),
        )
        for at, kind, item in zip(positions.tolist(), kinds, pool.items(positions), strict=True)
    ]
    gaps = dict(zip((row.item_id for row in disagreements), _gaps(subject, positions), strict=True))
    return sorted(
        disagreements, key=lambda row: (-gaps[row.item_id], KINDS.index(row.kind), row.item_id)
    )


def _note(label: Label, item: Item) -> RaterNote:
    return RaterNote(
        rater=label.rater,
        kind=label.kind,
        value=label.value,
        note=_excerpt(label.note),
        order=label.order,
        marks=places_of(item, label.marks) or None,
    )


def reasons_of(pool: Pool, version: JudgeVersion, positions: Codes) -> dict[int, str]:
    """By position, the reason of an item's first repeat, or each order's if they disagree."""
    reasons = dict.fromkeys(positions.tolist(), "")
    for position, verdicts in pool.verdict_records(version, positions):
        first = [verdict for verdict in verdicts if verdict.repeat == verdicts[0].repeat]
        reason = next((verdict.rationale for verdict in first if verdict.rationale), "")
        if len({verdict.value for verdict in first}) > 1:
            reason = "\n".join(f"Shown {v.order}: {v.value}. {v.rationale}".strip() for v in first)
        reasons[position] = _excerpt(reason)
    return reasons
