"""The labelled items on which a judge and people disagree."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.results import Disagreement, Mistake
from judgeops.model.definition import Criterion
from judgeops.model.pool import Pool
from judgeops.model.records import Verdict
from judgeops.model.transcript.text import excerpt
from judgeops.model.versions import JudgeVersion

KINDS: tuple[Mistake, ...] = ("false_pass", "false_failure", "other")
_excerpt = partial(excerpt, longest=2000)


def mistake_kinds(criterion: Criterion) -> NDArray[np.intp]:
    """[label, verdict]: the index in KINDS of that disagreement."""
    passes = np.array(criterion.answer_scale.passes)
    label_passes, verdict_passes = passes[:, None], passes[None, :]
    return np.select([verdict_passes & ~label_passes, label_passes & ~verdict_passes], [0, 1], 2)


def mistakes(pool: Pool, version: JudgeVersion, within: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Their positions, by kind and then by family, so that the row order does not matter."""
    label, verdict = pool.labels[version.criterion].reference, pool.verdicts(version).values
    wrong = np.flatnonzero(within & (label >= 0) & (verdict >= 0) & (label != verdict))
    kind = mistake_kinds(pool.definition.criteria[version.criterion])[label[wrong], verdict[wrong]]
    return wrong[np.lexsort((pool.family[wrong], kind))]


def described(
    pool: Pool,
    version: JudgeVersion,
    name: str,
    positions: NDArray[np.intp],
    fields: Sequence[str],
) -> list[Disagreement]:
    criterion = pool.definition.criteria[version.criterion]
    labels, verdicts = pool.labels[version.criterion].reference, pool.verdicts(version).values
    kinds, records = mistake_kinds(criterion), pool.verdict_records(version, positions)
    strata = {field: pool.field(field) for field in fields}
    disagreements = [
        Disagreement(
            judge=name,
            criterion=version.criterion,
            item_id=item.id,
            stratum={field: values.names[values.codes[at]] for field, values in strata.items()},
            kind=KINDS[kinds[labels[at], verdicts[at]]],
            label=criterion.values[labels[at]],
            verdict=criterion.values[verdicts[at]],
            reason=reason_of(records.get(at, [])),
            input=_excerpt(item.input),
            output=_excerpt(item.output, item.input),
            output_b=None if item.output_b is None else _excerpt(item.output_b, item.input),
            reference=None if item.reference is None else _excerpt(item.reference),
        )
        for at, item in zip(positions.tolist(), pool.items(positions), strict=True)
    ]
    return sorted(disagreements, key=lambda row: (KINDS.index(row.kind), row.item_id))


def reason_of(verdicts: Sequence[Verdict]) -> str:
    """The reasons of an item's first repeat, with each order's if they disagree."""
    first = [verdict for verdict in verdicts if verdict.repeat == verdicts[0].repeat]
    if len({verdict.value for verdict in first}) > 1:
        lines = (f"Shown {one.order}: {one.value}. {one.rationale}".strip() for one in first)
        return _excerpt("\n".join(lines))
    return _excerpt(next((verdict.rationale for verdict in first if verdict.rationale), ""))
