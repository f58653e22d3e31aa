"""Examples for a probe's result. A stored set's holdout never supplies one."""

from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np
from numpy.typing import NDArray

from judgeops.model.pool import Pool
from judgeops.model.probes import ProbeExample
from judgeops.model.records import Item
from judgeops.model.transcript.text import excerpt
from judgeops.model.versions import JudgeVersion

MAX_EXAMPLES = 3
_MAX_VERDICTS = 6
_excerpt = partial(excerpt, longest=1200)


def showable(pool: Pool, positions: Iterable[int]) -> Iterable[tuple[int, Item]]:
    """The first few of `positions` that may be shown, each with its item."""
    shown = [
        position for position in positions if pool.kind != "store" or not pool.holdout[position]
    ]
    return zip(shown[:MAX_EXAMPLES], pool.items(shown[:MAX_EXAMPLES]), strict=True)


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
    in_random_order = suspects[np.argsort(pool.family[suspects], kind="stable")].tolist()
    examples = []
    for position, item in showable(pool, in_random_order):
        verdicts = pool.verdict_records(version, [position])[position]
        has_repeats = len({verdict.repeat for verdict in verdicts}) > 1
        named = {}
        for verdict in verdicts[:_MAX_VERDICTS]:
            conditions = [f"order {verdict.order}"] if verdict.order else []
            if has_repeats:
                conditions.append(f"repeat {verdict.repeat}")
            named[", ".join(conditions) or "verdict"] = verdict.value
        label = label_at(pool, version.criterion, position)
        examples.append(example(item, label, named, verdicts[0].rationale))
    return examples
