"""Examples for a probe's result. A stored set's holdout never supplies one."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from numpy.typing import NDArray

from judgeops.model.pool import Pool
from judgeops.model.probes import ProbeExample
from judgeops.model.records import Item
from judgeops.model.transcript.text import excerpt
from judgeops.model.versions import JudgeVersion

MOST_EXAMPLES = 3
_excerpt = partial(excerpt, longest=1200)


def may_show(pool: Pool, position: int) -> bool:
    return pool.kind != "store" or not pool.holdout[position]


def label_at(pool: Pool, criterion: str, position: int) -> str | None:
    code = pool.labels[criterion].reference[position]
    return pool.definition.criteria[criterion].values[code] if code >= 0 else None


def example(
    item: Item, label: str | None, verdicts: Mapping[str, str | None], reason: str
) -> ProbeExample:
    return ProbeExample(
        item_id=item.id,
        input=_excerpt(item.input),
        output=_excerpt(item.output, item.input),
        output_b=None if item.output_b is None else _excerpt(item.output_b, item.input),
        label=label,
        verdicts=dict(verdicts),
        reason=_excerpt(reason) or None,
    )


def stored_examples(
    pool: Pool, version: JudgeVersion, suspects: NDArray[np.intp]
) -> list[ProbeExample]:
    """A few of `suspects`, each with all its stored verdicts."""
    ordered = suspects[np.argsort(pool.family[suspects], kind="stable")].tolist()
    shown = [position for position in ordered if may_show(pool, position)][:MOST_EXAMPLES]
    records, examples = pool.verdict_records(version, shown), []
    for position, item in zip(shown, pool.items(shown), strict=True):
        verdicts = records[position]
        repeated = len({verdict.repeat for verdict in verdicts}) > 1
        named = {
            ", ".join(
                filter(None, [v.order and f"order {v.order}", repeated * f"repeat {v.repeat}"])
            )
            or "verdict": v.value
            for v in verdicts[:6]
        }
        label = label_at(pool, version.criterion, position)
        examples.append(example(item, label, named, verdicts[0].rationale))
    return examples
