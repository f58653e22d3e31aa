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
    passing = np.isin(criterion.values, criterion.passing)
    return np.where(passing[:, None] == passing, 2, passing[:, None] * 1)


def mistakes(pool: Pool, version: JudgeVersion, within: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Their positions: false passes first, and otherwise in no order that depends on the rows'."""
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
    found = [
        Disagreement(
            judge=name,
            criterion=version.criterion,
            item_id=item.id,
            stratum={field: each.names[each.codes[at]] for field, each in strata.items()},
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
    return sorted(found, key=lambda each: (KINDS.index(each.kind), each.item_id))


def reason_of(verdicts: Sequence[Verdict]) -> str:
    """The reasons of an item's first repeat, one for each order in which a pair was shown."""
    first = [each for each in verdicts if each.repeat == verdicts[0].repeat]
    if len(first) > 1 and len({each.value for each in first}) > 1:
        said = (f"Shown {each.order}: {each.value}. {each.rationale}".strip() for each in first)
        return _excerpt("\n".join(said))
    return _excerpt(next((each.rationale for each in first if each.rationale), ""))
